"""The deterministic trainers against plain NumPy and scikit-learn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from demarcate import Gaussians, MixtureClassifier, NetworkClassifier, Weights
from demarcate.trainers import EM, LBFGS, Adam, GradientDescent

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = (X @ [1, -2, 0.5] + RNG.normal(size=200) > 0.5).astype(int)
L2 = 0.03


def trained(trainer):
    start = Weights([np.full((3, 1), 0.1)], [[0.1]])
    model = NetworkClassifier(init=start, trainer=trainer, l2=L2, scale=False, dtype="float64")
    model.fit(X, Y)
    return np.append(model.weights_[0], model.biases_[0]), model


def gradient(w):
    miss = expit(X @ w[:3] + w[3]) - Y
    return np.append(X.T @ miss / len(X) + L2 * w[:3], miss.mean())


@pytest.mark.parametrize(
    ("schedule", "factor"),
    [
        ("constant", lambda t: 1),
        ("halving", lambda t: 0.5 ** (t // 10)),
        ("inverse", lambda t: 1 / (1 + t / 10)),
        ("cosine", lambda t: np.cos(np.pi * t / 70) ** 2),
    ],
)
def test_descent(schedule, factor):
    w = np.full(4, 0.1)
    for t in range(35):
        w -= 0.4 * factor(t) * gradient(w)
    trainer = GradientDescent(steps=35, learning_rate=0.4, schedule=schedule, period=10)
    np.testing.assert_allclose(trained(trainer)[0], w, rtol=1e-11)


@pytest.mark.parametrize("corrected", [True, False])
def test_adam(corrected):
    w, m, v = np.full(4, 0.1), 0, 0
    for t in range(1, 31):
        m, v = 0.9 * m + 0.1 * gradient(w), 0.999 * v + 0.001 * gradient(w) ** 2
        first, second = (1 - 0.9**t, 1 - 0.999**t) if corrected else (1, 1)
        w -= 0.02 * m / first / (np.sqrt(v / second) + 1e-4)
    trainer = Adam(steps=30, learning_rate=0.02, epsilon=1e-4, bias_correction=corrected)
    np.testing.assert_allclose(trained(trainer)[0], w, rtol=1e-10)


@pytest.mark.parametrize(
    ("trainer", "closeness"),
    [
        (LBFGS(tol=0), 1e-5),
        (Adam(steps=100_000, tol=1e-9), 1e-3),
        (GradientDescent(steps=3000, batch_size=32, learning_rate=0.5, schedule="cosine"), 0.01),
    ],
)
def test_the_optimum_is_that_of_logistic_regression(trainer, closeness):
    peer = LogisticRegression(C=1 / (L2 * len(X)), tol=1e-12).fit(X, Y)
    w, model = trained(trainer)
    np.testing.assert_allclose(w, np.append(peer.coef_, peer.intercept_), atol=closeness)
    assert model.stop_reason_ == ("steps" if trainer.steps == 3000 else "converged")


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_em_step_with_a_shared_gaussian(covariance):
    means, weights = X[:3].copy(), np.array([[0.5, 0], [0, 0.7], [0.5, 0.3]])
    start = Gaussians(means, np.ones(3), weights)
    model = MixtureClassifier(covariance=covariance, init=start, trainer=EM(steps=1), shrinkage=0)
    model.fit(X, Y)
    shares = np.column_stack([multivariate_normal(m).pdf(X) for m in means]) * weights[:, Y].T
    shares /= shares.sum(axis=1, keepdims=True)
    for k, share in enumerate(shares.T):
        spread = np.cov(X.T, aweights=share, bias=True) * (1 if covariance == "full" else np.eye(3))
        np.testing.assert_allclose(model.means_[k], np.average(X, axis=0, weights=share))
        np.testing.assert_allclose(model.covariances_[k], spread)
    by_class = np.column_stack([shares[c == Y].mean(axis=0) for c in (0, 1)])
    np.testing.assert_allclose(model.weights_, by_class, rtol=1e-10, atol=0)


@pytest.mark.filterwarnings("ignore:Few rows")
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    features=st.integers(1, 4),
    rows=st.integers(12, 150),
    covariance=st.sampled_from(["full", "diagonal"]),
    shared=st.integers(0, 3),
    shrinkage=st.sampled_from([0, "auto"]),
    frozen=st.sampled_from([(), ("means",), ("variances",), ("weights",)]),
)
def test_em_never_lowers_the_likelihood(
    seed, features, rows, covariance, shared, shrinkage, frozen
):
    rng = np.random.default_rng(seed)
    points = rng.standard_t(4, (rows, features)) * 10.0 ** rng.integers(-4, 4, features)
    labels = np.arange(rows) % 3
    model = MixtureClassifier(
        2, covariance, shared=shared, shrinkage=shrinkage, frozen=frozen, random_state=seed
    ).set_params(trainer=EM(steps=15, tol=0))
    likelihoods = [
        model.log_densities(points)[np.arange(rows), labels].mean()
        for _ in model.iter_fit(points, labels)
    ]
    assert len(likelihoods) == 15
    assert np.diff([model.initial_loss_, *model.history_["loss"]]).max() < 1e-8
    if shrinkage == 0:
        assert np.diff(likelihoods).min() > -1e-8
