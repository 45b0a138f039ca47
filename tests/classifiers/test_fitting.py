"""Starts, stages, stopping, and what can be read from a fitted model."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import chi2
from sklearn.base import clone

from demarcate import (
    DemarcateError,
    Gaussians,
    MixtureClassifier,
    NetworkClassifier,
    RandomWeights,
    Weights,
)
from demarcate.datasets import hard2d, spirals
from demarcate.trainers import EM, LBFGS, Adam


@pytest.mark.parametrize("seed", range(3))
def test_the_default_network_solves_the_spirals(seed):
    X, y = spirals(seed=seed)
    assert NetworkClassifier(random_state=seed).fit(X, y).score(X, y) == 1


def test_weights_are_in_the_datas_units(blobs):
    X, y = blobs[0] * [1e-3, 1, 50] + 7, blobs[1]
    model = NetworkClassifier((5, 4), "silu", trainer=Adam(steps=30), random_state=0).fit(X, y)
    signal = X
    for weights, biases, hidden in zip(
        model.weights_, model.biases_, model.hidden_activations(X), strict=False
    ):
        signal = signal @ weights + biases
        signal *= expit(signal)
        np.testing.assert_allclose(hidden, signal, atol=1e-9)
    expected = expit(signal @ model.weights_[-1] + model.biases_[-1])
    np.testing.assert_allclose(model.predict_proba(X)[:, 1:], expected)
    again = NetworkClassifier(
        activation="silu", init=Weights(model.weights_, model.biases_), trainer=[]
    )
    np.testing.assert_allclose(again.fit(X[:50], y[:50]).predict_proba(X)[:, 1:], expected)


def test_random_start_by_layer(blobs):
    start = RandomWeights(scale=[0.1, 2, 0], bias_mean=[0.5, -9, 3])
    model = NetworkClassifier((300, 200), init=start, trainer=[], scale=False, random_state=0)
    model.fit(*blobs)
    np.testing.assert_allclose([w.std() for w in model.weights_], [0.1, 2, 0], rtol=0.1)
    np.testing.assert_allclose([b.mean() for b in model.biases_], [0.5, -9, 3], rtol=0.1)


def test_the_squared_loss_gives_calibrated_probabilities():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1))
    model = NetworkClassifier((), trainer=LBFGS(loss="squared"), random_state=0)
    model.fit(X, rng.random(len(X)) < expit(X[:, 0]))
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(expit(1), abs=0.02)


def test_automatic_components_find_each_classs_blobs():
    rng = np.random.default_rng(0)
    blob = np.arange(1200) % 4
    X = 8 * np.array([[0, 0], [1, 0], [0, 1], [1, 1]])[blob] + rng.normal(size=(1200, 2))
    model = MixtureClassifier(random_state=0).fit(X, blob == 0)
    assert (model.weights_ > 0).sum(axis=0).tolist() == [3, 1]


@pytest.mark.parametrize("seed", range(3))
def test_automatic_components_follow_the_spirals(seed):
    X, y = spirals(seed=seed)
    assert MixtureClassifier(random_state=seed).fit(X, y).score(X, y) > 0.98


def test_a_zero_weight_stays_zero_through_all_stages(blobs):
    stages = [EM(steps=5), LBFGS(steps=9, loss="mce", frozen=["weights"]), Adam(steps=4)]
    model = MixtureClassifier({0: 2, 1: 0}, shared=2, trainer=stages, random_state=0).fit(*blobs)
    assert (model.weights_ > 0).tolist() == [[True, False]] * 2 + [[True, True]] * 2
    assert np.bincount(model.history_["stage"]).tolist() == [5, 9, 4]


@pytest.mark.parametrize(
    ("priors", "expected"), [("equal", [0.5, 0.5]), ({1: 3, -1: 1}, [0.25, 0.75])]
)
def test_priors(priors, expected):
    np.testing.assert_allclose(
        MixtureClassifier(1, priors=priors).fit(*hard2d(200)).priors_, expected
    )


@pytest.mark.parametrize("trainer", [EM(), LBFGS()])
def test_absolute_variance_floor(trainer, blobs):
    X, y = blobs
    model = MixtureClassifier(2, "diagonal", variance_floor=1e-4, trainer=trainer, random_state=0)
    variances = np.diagonal(model.fit(X * [1e-4, 1, 1], y).covariances_, axis1=1, axis2=2)
    np.testing.assert_allclose(variances[:, 0], 1e-4)


def test_early_stopping_returns_to_the_best_step(blobs):
    model = NetworkClassifier(l2=0, early_stopping=True, patience=10, random_state=0).fit(*blobs)
    best_step = model.history_["validation_loss"].argmin() + 1
    assert (model.stop_reason_, model.n_iter_) == ("early_stopping", best_step + 10)
    shorter = clone(model).set_params(trainer=LBFGS(steps=best_step)).fit(*blobs)
    np.testing.assert_array_equal(model.parameters_, shorter.parameters_)


def test_an_interrupted_fit_keeps_its_best_step(blobs):
    model = NetworkClassifier(trainer=Adam(learning_rate=0.5), l2=1e-3, random_state=0)
    steps = model.iter_fit(*blobs)
    seen = [(next(steps).loss, model.parameters_) for _ in range(40)]
    with pytest.raises(KeyboardInterrupt):
        steps.throw(KeyboardInterrupt)
    assert model.stop_reason_ == "interrupted"
    np.testing.assert_array_equal(model.parameters_, min(seen, key=lambda step: step[0])[1])


def test_rejection():
    start = Gaussians([[0, 0], [4, 0]], [1, 1], labels=["a", "b"])
    model = MixtureClassifier(init=start, trainer=[]).fit([[0, 0], [4, 1]], ["a", "b"])
    queries = [[0, 1], [2, 0], [30, 0]]
    np.testing.assert_allclose(model.typicality(queries), chi2(2).sf([1, 4, 26**2]))
    assert model.predict_or_reject(queries, min_confidence=0.9).tolist() == ["a", None, "b"]
    assert model.rejects(queries, min_typicality=0.001).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (NetworkClassifier((0,)), "whole numbers or a whole number of at least 1"),
        (NetworkClassifier((9000, 9000)), "parameters are more than the limit"),
        (NetworkClassifier(activation="step"), "activation must be"),
        (NetworkClassifier(l2=-1), "l2 must be"),
        (NetworkClassifier(trainer="adam"), "such as Adam"),
        (NetworkClassifier(init=Weights([np.ones((2, 1))], [[0]])), "must have shapes"),
        (NetworkClassifier(init=RandomWeights(scale=[1, 1])), "one number, or 3"),
        (MixtureClassifier(0), "components must be"),
        (MixtureClassifier({7: 1}), "names the class 7"),
        (MixtureClassifier(covariance="round"), ".full., .diagonal. or .tied."),
        (MixtureClassifier(priors=[1]), "priors must"),
        (MixtureClassifier(init=Gaussians(np.eye(3), [1, 0, 1], labels=[0, 1, 1])), "definite"),
        (MixtureClassifier(init=Gaussians(np.eye(3), [1, 1, 1], labels=[0, 0, 0])), "Every class"),
    ],
)
def test_bad_settings(bad, message, blobs):
    with pytest.raises(DemarcateError, match=message):
        bad.fit(*blobs)


def fitted_parameters(n_jobs):
    model = NetworkClassifier(trainer=Adam(steps=5), n_jobs=n_jobs, random_state=0)
    return model.fit(*hard2d(30_000)).parameters_


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_give_one_result():
    expected = fitted_parameters(1)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fitted_parameters, [2, 3, 4]))
    if sys.platform == "linux":
        context = multiprocessing.get_context("fork")
        queue = context.Queue()
        context.Process(target=lambda: queue.put(fitted_parameters(2)), daemon=True).start()
        results.append(queue.get(timeout=120))
    for result in results:
        np.testing.assert_array_equal(result, expected)


def test_a_summary_that_is_made_later_is_of_the_rows_of_the_fit():
    X = np.random.default_rng(0).normal(size=(200, 3))
    y, secret = X[:, 0] > 0, X[17].tobytes()
    expected = NetworkClassifier((), random_state=0).fit(X, y).to_json()
    first, second = (NetworkClassifier((), random_state=0).fit(X, y) for _ in range(2))
    X += 5
    assert first.to_json() == expected
    assert secret not in pickle.dumps(second.model_)
