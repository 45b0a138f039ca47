"""The studies' deterministic steps, against plain NumPy written from their equations."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from demarcate.datasets import HARD2D_U, HARD2D_V, hard2d, spirals
from demarcate.labs.hard2d_mixtures import CONVERGED_EM, MCE_STAGES, mixture, published_em_step
from demarcate.labs.hard2d_networks import fit_network
from demarcate.labs.report import LabReport
from demarcate.labs.scoring import LabData
from demarcate.labs.spirals_trials import recipe
from demarcate.labs.starts import PLACED_GAUSSIANS, STUDY_WEIGHTS
from demarcate.trainers import EM, GradientDescent

X, Y = hard2d(600)
OWNERS = np.array([1] * 4 + [-1] * 5)
MEANS = np.column_stack([OWNERS < 0, [-0.75, -0.25, 0.25, 0.75, -1, -0.5, 0, 0.5, 1]])
DEVIATIONS = np.tile([0.5, 0.12], (9, 1))
PLACED = PLACED_GAUSSIANS.start()


def with_ones(rows):
    return np.column_stack([np.ones(len(rows)), rows])


def densities(deviations=DEVIATIONS):
    """Each placed Gaussian's density at each row, times its weight in its class."""
    return norm.pdf(X[:, None], MEANS, deviations).prod(axis=2) / np.where(OWNERS > 0, 4, 5)


def log_ratio(deviations=DEVIATIONS):
    plus, minus = (densities(deviations)[:, c == OWNERS].sum(1) * np.mean(c == Y) for c in (1, -1))
    return np.log(plus / minus)


def test_the_spirals_recipe_is_adam_without_bias_correction():
    points, labels = spirals()
    start = recipe(0).set_params(trainer=[]).fit(points, labels)
    layers = [np.vstack([b, w]) for w, b in zip(start.weights_, start.biases_, strict=True)]
    first, second = [0] * 4, [0] * 4
    for _ in range(25):
        inputs = [with_ones(points)]
        for layer in layers[:-1]:
            inputs.append(with_ones(np.maximum(inputs[-1] @ layer, 0)))
        delta = (expit(inputs[-1] @ layers[-1]) - labels[:, None]) / len(labels)
        for n in reversed(range(4)):
            gradient = inputs[n].T @ delta
            gradient[1:] += 0.01 * layers[n][1:]
            delta = delta @ layers[n][1:].T * (inputs[n][:, 1:] > 0)
            first[n] = 0.9 * first[n] + 0.1 * gradient
            second[n] = 0.999 * second[n] + 0.001 * gradient**2
            layers[n] = layers[n] - 0.001 * first[n] / (np.sqrt(second[n]) + 1e-4)
    clf = recipe(0).set_params(trainer__steps=25).fit(points, labels)
    for layer, weights, biases in zip(layers, clf.weights_, clf.biases_, strict=True):
        np.testing.assert_allclose(np.vstack([biases, weights]), layer, atol=1e-9)


def test_the_spirals_recipe_gets_every_point_on_nine_of_ten_seeds():
    scores = [
        recipe(seed).fit(*spirals(200, seed)).score(*spirals(200, seed)) for seed in range(10)
    ]
    assert scores.count(1.0) >= 9


@pytest.mark.parametrize("steps", [0, 40])
def test_the_hand_built_network_descends_the_squared_error(steps, tmp_path):
    U, V = HARD2D_U.copy(), HARD2D_V.copy()
    for step in range(steps + 1):
        hidden = with_ones(np.tanh(with_ones(X) @ U.T))
        z = np.tanh(hidden @ V)
        if step < steps:
            delta = 2 * (z - Y) * (1 - z**2) / len(Y)
            U -= 0.1 * (np.outer(delta, V) * (1 - hidden**2))[:, 1:].T @ with_ones(X)
            V -= 0.1 * delta @ hidden
    descent = GradientDescent(steps=steps, learning_rate=0.1, loss="squared")
    clf = fit_network(
        LabData(LabReport("hard2d", 0, tmp_path), X, Y), STUDY_WEIGHTS.start(), descent
    )
    np.testing.assert_allclose(np.vstack([clf.biases_[0], clf.weights_[0]]).T, U, atol=1e-9)
    # The output's weights give the logit, and (1 + tanh z) / 2 is the sigmoid of 2z.
    np.testing.assert_allclose(
        np.append(clf.biases_[1], clf.weights_[1]), (2 if steps else 1) * V, atol=1e-9
    )
    np.testing.assert_array_equal(clf.predict(X), np.sign(z))


def test_the_placed_gaussians_follow_bayes_rule():
    probabilities = mixture(PLACED, []).fit(X, Y).predict_proba(X)
    np.testing.assert_allclose(probabilities[:, 1], expit(log_ratio()), atol=1e-9)


@pytest.mark.parametrize("published", [False, True])
def test_one_step_of_em(published):
    shares = densities()
    for label in 1, -1:
        shares[:, label == OWNERS] /= shares[:, label == OWNERS].sum(axis=1, keepdims=True)
    if not published:
        shares *= Y[:, None] == OWNERS
    mass = shares.sum(axis=0)[:, None]
    means = shares.T @ X / mass
    weights = mass * (OWNERS[:, None] == [-1, 1])
    clf = published_em_step(PLACED, X, Y) if published else mixture(PLACED, EM(steps=1)).fit(X, Y)
    np.testing.assert_allclose(clf.means_, means, atol=1e-9)
    variances = np.diagonal(clf.covariances_, axis1=1, axis2=2)
    np.testing.assert_allclose(variances, shares.T @ X**2 / mass - means**2, atol=1e-9)
    np.testing.assert_allclose(clf.weights_, weights / weights.sum(axis=0), atol=1e-9)
    np.testing.assert_allclose(clf.priors_, [np.mean(Y == -1), np.mean(Y == 1)])


def test_a_step_of_mce_on_the_variances_alone():
    def loss(log_variances):
        return (1 - np.mean(Y * np.tanh(0.7 * log_ratio(np.exp(log_variances / 2))))) / 2

    start, nudges = 2 * np.log(DEVIATIONS), 1e-5 * np.eye(18).reshape(18, 9, 2)
    gradient = np.reshape([loss(start + n) - loss(start - n) for n in nudges], (9, 2)) / 2e-5
    descent = GradientDescent(
        steps=1, learning_rate=2.0, loss="mce", slope=0.7, frozen=("means", "weights")
    )
    clf = mixture(PLACED, descent).fit(X, Y)
    variances = np.diagonal(clf.covariances_, axis1=1, axis2=2)
    np.testing.assert_allclose(np.log(variances), start - 2 * gradient, atol=1e-7)
    np.testing.assert_array_equal(clf.means_, MEANS)


def test_mce_after_em_reaches_its_target():
    test, stages = hard2d(20_000, seed=99), [CONVERGED_EM, *MCE_STAGES]
    scores = [mixture(PLACED, stages).fit(*hard2d(seed=seed)).score(*test) for seed in range(3)]
    assert np.median(scores) >= 0.975
