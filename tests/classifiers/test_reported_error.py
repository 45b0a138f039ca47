"""The error that a fit reports is the error that new rows will show."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from demarcate import AutoClassifier, Curves, MixtureClassifier, NetworkClassifier, assess
from demarcate.classifiers.held_out import held_out_error

pytestmark = pytest.mark.filterwarnings("ignore:No candidate")
MODELS = [AutoClassifier("quick"), NetworkClassifier(l2=1e-4), MixtureClassifier(8)]


def noisy(rows, rng):
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, 5)) + 0.6 * y[:, None] * np.eye(5)[0], y


def repeated(rng):
    (X, y), picks = noisy(300, rng), rng.permutation(1200) % 300
    return X[picks], y[picks]


def oversampled(rng):
    X, y = noisy(800, rng)
    picks = np.where(y, rng.choice(np.flatnonzero(y)[:40], 800), np.arange(800))
    return X[picks], y[picks]


def runs(rng):
    (X, y), run = noisy(40, rng), np.arange(1600) // 40
    return X[run] + rng.normal(0, 0.05, (1600, 5)), y[run]


def reported(model, X, y):
    own = getattr(model, "held_out_", None)
    return (own or held_out_error(model, pd.DataFrame(X), pd.Series(y))).assessment


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@pytest.mark.parametrize("make", [repeated, oversampled, runs])
def test_dependent_rows_do_not_flatter(model, make):
    rng = np.random.default_rng(0)
    X, y = make(rng)
    model = clone(model).set_params(random_state=0).fit(X, y)
    low, high = reported(model, X, y).interval
    assert low < 1 - model.score(*noisy(10_000, rng)) < high


def test_rows_that_repeat_by_nature_are_not_made_pessimistic():
    rng = np.random.default_rng(0)
    X, table = rng.integers(3, size=(2000, 3)), rng.integers(2, size=(3, 3, 3))
    model = AutoClassifier("quick", random_state=0).fit(X, table[*X.T])
    assert model.held_out_.assessment.error < 0.01


@pytest.mark.parametrize("settings", [{}, {"early_stopping": True, "l2": 0, "patience": 10}])
def test_copies_do_not_make_a_network_overfit(settings):
    rng = np.random.default_rng(0)
    model = NetworkClassifier(random_state=0, **settings).fit(*repeated(rng))
    assert model.predict_proba(noisy(2000, rng)[0]).max(axis=1).mean() < 0.8


def test_the_interval_covers_the_error_of_noise():
    covered = 0
    for rng in map(np.random.default_rng, range(100)):
        X, y = rng.normal(size=(100, 2)), rng.integers(2, size=100)
        low, high = reported(MixtureClassifier(1, n_jobs=1), X, y).interval
        covered += low < 0.5 < high
    assert covered >= 94


def test_copies_in_a_test_file_do_not_narrow_its_interval():
    rng = np.random.default_rng(0)
    model, (X, y) = MixtureClassifier(1).fit(*noisy(500, rng)), noisy(200, rng)
    again = assess(model, X.repeat(10, axis=0), y.repeat(10))
    assert again.interval == pytest.approx(assess(model, X, y).interval, abs=0.002)


def test_copies_do_not_narrow_the_bars_of_a_calibration_curve():
    rng = np.random.default_rng(0)
    model, (X, y) = MixtureClassifier(1).fit(*noisy(500, rng)), noisy(400, rng)
    once = Curves(model, X, y).calibration()
    again = Curves(model, X.repeat(10, axis=0), y.repeat(10)).calibration()
    np.testing.assert_allclose(again[["low", "high"]], once[["low", "high"]], atol=0.02)
