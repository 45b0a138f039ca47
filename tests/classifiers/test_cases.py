"""Inputs that trip other tools."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import clone

from demarcate import DemarcateError, Gaussians, MixtureClassifier, NetworkClassifier
from demarcate.errors import DemarcateWarning, DivergedError
from demarcate.trainers import EM, LBFGS, Adam, Annealing, GradientDescent


def assert_sound(probabilities):
    assert np.isfinite(probabilities).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    "change",
    [lambda X: X * 1e-5, lambda X: X * [1, 1000, 1], lambda X: X * 1e200, lambda X: X + 1e3],
)
def test_units_do_not_matter(model, blobs, change):
    X, y = blobs
    plain = clone(model).fit(X, y).predict(X)
    np.testing.assert_array_equal(model.fit(change(X), y).predict(change(X)), plain)


@pytest.mark.parametrize("covariance", ["full", "diagonal"])
@pytest.mark.parametrize("components", [1, 2])
def test_tight_groups_far_apart_in_float32(covariance, components):
    rng = np.random.default_rng(0)
    far = np.arange(2000) % 2
    X = (rng.normal(0, 0.05, (2000, 2)) + 9999 * far[:, None]).astype(np.float32)
    y = far if components == 1 else np.arange(2000) // 1000
    model = MixtureClassifier(components, covariance, random_state=0)
    single, double = (clone(model).fit(rows, y).covariances_ for rows in (X, X.astype(float)))
    np.testing.assert_array_equal(single, double)
    np.testing.assert_allclose(np.diagonal(single, axis1=1, axis2=2), 0.05**2, rtol=0.2)


@pytest.mark.parametrize("extra", [lambda X: np.full(len(X), 0.1), lambda X: X[:, 0]])
def test_constant_or_duplicated_column(model, blobs, extra):
    X, y = blobs
    X = np.column_stack([X, extra(X)])
    assert_sound(model.fit(X, y).predict_proba(X))
    assert model.score(X, y) > 0.85


@pytest.mark.parametrize(("components", "words"), [(1, "shrunk"), ("auto", "shrunk"), (5, "fewer")])
def test_a_class_with_two_rows(components, words):
    X = np.random.default_rng(0).normal(size=(62, 7))
    X[:2] += 6
    y = np.array(["rare"] * 2 + ["common"] * 60)
    with pytest.warns(DemarcateWarning, match=f"'rare' has only 2 rows.*{words}"):
        model = MixtureClassifier(components, random_state=0).fit(X, y)
    assert model.score(X, y) == 1


@pytest.mark.filterwarnings("ignore:Few rows", "ignore:No candidate")
def test_one_row_of_each_class(model):
    X = np.array([[0.0, 1], [1, 0]])
    assert model.fit(X, ["a", "b"]).predict(X).tolist() == ["a", "b"]


@pytest.mark.parametrize("distance", [1e6, 1e300])
def test_far_query(model, blobs, distance):
    assert_sound(model.fit(*blobs).predict_proba(distance * np.array([[1, 1, 1], [-1, 0, 1]])))


@pytest.mark.parametrize(
    "names", [["cat", "dog"], [99, 100], [-1, 1], ["100", "99"], [False, True]]
)
def test_labels_are_only_names(single, blobs, names):
    X, y = blobs
    single.set_params(early_stopping=True, patience=5)
    plain = clone(single).fit(X, y)
    single.fit(X, np.array(names)[y])
    np.testing.assert_array_equal(single.predict_proba(X), plain.predict_proba(X))
    np.testing.assert_array_equal(single.predict(X), np.array(names)[plain.predict(X)])


def test_dataframe_columns(model, blobs):
    X, y = blobs
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.fit(frame, pd.Series(y, name="state"))
        np.testing.assert_array_equal(model.predict(frame), model.predict(X))
    assert (model.features_, model.model_.label_name) == (["a", "b", "c"], "state")
    shuffled = frame.assign(remark="text")[["remark", "b", "a", "c"]]
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(X))
    with pytest.raises(DemarcateError, match=r'Missing: "c". Present: "a", "b", "d"'):
        model.predict(frame.rename(columns={"c": "d"}))


@pytest.mark.parametrize(
    "diverging",
    [
        NetworkClassifier(activation="relu", trainer=GradientDescent(learning_rate=1e6)),
        NetworkClassifier(trainer=Adam(learning_rate=1e6, steps=100)),
        NetworkClassifier(trainer=Adam(learning_rate=1e9, steps=50, loss="mce"), l2=0),
        NetworkClassifier(trainer=GradientDescent(), l2=1e9),
        NetworkClassifier(l2=1e308),
        MixtureClassifier(2, trainer=GradientDescent(learning_rate=1e6)),
        MixtureClassifier(2, trainer=Adam(learning_rate=1e6, steps=50)),
    ],
)
def test_divergence_is_reported_and_leaves_no_model(diverging, blobs):
    with pytest.raises(DivergedError, match=r"diverged.*Lower"):
        diverging.set_params(random_state=0).fit(*blobs)
    assert not hasattr(diverging, "n_iter_")


@pytest.mark.parametrize(
    ("family", "trainer"),
    [
        (NetworkClassifier, Adam()),
        (NetworkClassifier, Adam(batch_size=50)),
        (NetworkClassifier, GradientDescent(schedule="halving", period=7)),
        (NetworkClassifier, LBFGS(tol=0)),
        (MixtureClassifier, EM(tol=0)),
        (MixtureClassifier, Adam(loss="mce")),
    ],
)
def test_warm_start_continues_exactly(family, trainer, blobs):
    whole = family(trainer=clone(trainer).set_params(steps=20), random_state=0).fit(*blobs)
    parts = family(trainer=clone(trainer).set_params(steps=1), warm_start=True, random_state=0)
    for _ in range(20):
        parts.fit(*blobs)
    np.testing.assert_array_equal(parts.parameters_, whole.parameters_)
    assert parts.n_iter_ == 20


@pytest.mark.parametrize("trainer", [EM(), Adam(steps=50), LBFGS(loss="mce"), Annealing(steps=30)])
def test_frozen_means(trainer, blobs):
    means = np.array([[0.1, 0.2, 0.3], [3.3, 0.7, 1.1], [4.1, 3.9, 0.1]])
    start = Gaussians(means, np.full(3, 2.0), labels=[0, 1, 0])
    model = MixtureClassifier(init=start, trainer=trainer, frozen=["means"], random_state=0)
    np.testing.assert_array_equal(model.fit(*blobs).means_, means)
    assert np.abs(model.covariances_ - 2 * np.eye(3)).max() > 0.1


@pytest.mark.parametrize("trainer", [[], EM(steps=0)])
def test_given_gaussians_are_scipys(trainer, blobs):
    X, y = blobs
    covariances = [[[2, 0.5, 0], [0.5, 1, -0.2], [0, -0.2, 3]], np.diag([1e-9, 1, 4])]
    model = MixtureClassifier(init=Gaussians(X[:2], covariances, labels=[0, 1]), trainer=trainer)
    densities = model.fit(X, y).log_densities(X)
    for k in (0, 1):
        np.testing.assert_allclose(
            densities[:, k], multivariate_normal(X[k], covariances[k]).logpdf(X)
        )


def test_restarts(single, blobs):
    scores = []
    for restarts in (1, 2, 3, 4, 5, 6):
        single.set_params(restarts=restarts, trainer=Adam(steps=3))
        scores.append(single.fit(*blobs).history_["loss"][-1])
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] < scores[0]
    np.testing.assert_array_equal(
        clone(single).set_params(n_jobs=1).fit(*blobs).parameters_, single.parameters_
    )
    # A step of no length measures the loss of the parameters that were kept.
    single.set_params(warm_start=True, trainer=Adam(steps=1, learning_rate=1e-300)).fit(*blobs)
    assert single.history_["loss"][-1] == pytest.approx(scores[-1])


@pytest.mark.filterwarnings("ignore:No candidate")
@pytest.mark.parametrize("how", ["sample_weight", "class_weight"])
def test_weights_act_like_repeated_rows(model, how):
    X, y = np.tile(np.random.default_rng(0).normal(size=(150, 2)), (2, 1)), np.repeat([0, 1], 150)
    if how == "sample_weight":
        model.fit(X, y, sample_weight=np.where(y, 1, 9))
    else:
        model.set_params(class_weight={0: 9}).fit(X, y)
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(0.9, abs=0.03)
    if isinstance(model, MixtureClassifier):
        np.testing.assert_allclose(model.priors_, [0.9, 0.1])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X, np.zeros_like(y)), "only one class"),
        (lambda X, y: (np.where(X > 5, np.inf, X), y), "infinity, first in row"),
        (lambda X, y: (X, y[1:]), "must match"),
        (lambda X, y: (X, X[:, 0]), "continuous"),
        (lambda X, y: (X, [1, "a"] * 120), "mix text and numbers"),
        (lambda X, y: (np.vstack([X, X]), np.arange(480)), "limit of 250"),
        (lambda X, y: (np.tile(X, 200), y), "limit of 500"),
    ],
)
def test_bad_input(model, blobs, spoil, message):
    with pytest.raises(DemarcateError, match=message):
        model.fit(*spoil(*blobs))
