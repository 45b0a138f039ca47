"""Unlabelled rows help where they can, and do no harm. Nor do labels near the boundary."""

import numpy as np
import pandas as pd
import pytest

from demarcate import AutoClassifier, Clusters, DemarcateError, MixtureClassifier, load
from demarcate.classifiers.held_out import held_out_error
from demarcate.data.importance_weights import importance_weights


def moons(rows, seed=0):
    rng = np.random.default_rng(seed)
    y, angle = rng.integers(2, size=rows), rng.uniform(0, np.pi, rows)
    X = np.column_stack([np.cos(angle) + y, (1 - 2 * y) * np.sin(angle) + y / 2])
    return X + rng.normal(0, 0.07, (rows, 2)), y


def gaussians(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return rng.normal(size=(rows, columns)) + y[:, None] * 3.1 / np.sqrt(columns), y


def only(y, rows):
    labels = np.full(len(y), None)
    labels[rows] = y[rows]
    return labels


def test_clusters_help_the_automatic_choice_and_are_saved(tmp_path):
    X, y = moons(1500)
    alone = AutoClassifier("quick", random_state=0).fit(X[:24], y[:24])
    helped = AutoClassifier("quick", random_state=0).fit(X, only(y, range(24)))
    assert 1 - helped.score(X, y) < (1 - alone.score(X, y)) / 2
    helped.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").predict_proba(X) == pytest.approx(helped.predict_proba(X))


def test_clusters_keep_the_rows_density_however_the_labels_were_chosen():
    rng = np.random.default_rng(0)
    y = (rng.random(2000) < 0.1).astype(int)
    X = rng.normal(size=(2000, 2)) + 12 * y[:, None]
    rows = [*np.flatnonzero(y == 0)[:30], *np.flatnonzero(y == 1)[:60]]
    model = MixtureClassifier(init=Clusters(2), trainer=[], random_state=0).fit(X, only(y, rows))
    assert model.priors_ == pytest.approx([1 - y.mean(), y.mean()], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_clusters_that_cross_the_boundary_do_not_harm_a_mixture(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(2000, 2)) + np.outer(rng.integers(2, size=2000), [8, 0])
    y = (X[:, 1] > np.where(X[:, 0] > 4, 0.7, -0.7)).astype(int)
    alone = MixtureClassifier(1).fit(X[:40], y[:40]).score(X, y)
    assert (
        MixtureClassifier(1, unlabelled_weight="all").fit(X, only(y, range(40))).score(X, y)
        < alone - 0.1
    )
    model = MixtureClassifier(1).fit(X, only(y, range(40)))
    assert model.score(X, y) > alone - 0.01
    assert model.unlabelled_weight_ < 1000


def test_gaussian_classes_gain_from_unlabelled_rows():
    X, y = gaussians(2000, 8)
    model = MixtureClassifier(1).fit(X, only(y, range(30)))
    assert model.unlabelled_weight_ > 0
    assert model.score(X, y) > MixtureClassifier(1).fit(X[:30], y[:30]).score(X, y) + 0.03


def test_a_weight_is_a_number_of_labelled_rows():
    X, y = gaussians(500, 2)
    settings = {"components": 1, "background": False, "scale": False, "random_state": 0}
    model = MixtureClassifier(unlabelled_weight=0, **settings).fit(X, only(y, range(40)))
    assert model.means_ == pytest.approx(MixtureClassifier(**settings).fit(X[:40], y[:40]).means_)
    model = MixtureClassifier(unlabelled_weight=60, **settings).fit(X, only(y, range(40)))
    assert model.priors_ @ model.means_ == pytest.approx(
        0.4 * X[:40].mean(0) + 0.6 * X[40:].mean(0)
    )
    with pytest.raises(DemarcateError, match="unlabelled_weight"):
        MixtureClassifier(unlabelled_weight=-1).fit(X, y)


def test_a_table_that_is_sorted_by_its_hidden_classes_is_not_in_time_order():
    X, y = gaussians(1000, 4)
    X, y = X[np.argsort(y)], np.sort(y)
    model = AutoClassifier("quick", random_state=0).fit(X, only(y, range(0, 1000, 25)))
    assert model.held_out_.grouping == "rows"


@pytest.mark.parametrize("seed", range(3))
def test_labels_near_the_boundary_neither_break_the_fit_nor_set_its_error(seed):
    X, y = gaussians(3000, 6, seed)
    near = 10 + np.argsort(np.abs(X[10:].sum(axis=1) - 3.1 * 6**0.5 / 2))[:800:20]
    model = AutoClassifier("quick", random_state=0).fit(X, only(y, [*range(10), *near]))
    error, (estimate, low, high) = 1 - model.score(X, y), model.held_out_.among_unlabelled
    assert error < 0.12
    assert low < error < high
    assert estimate == model.report_.chosen.error < model.held_out_.assessment.error


def test_any_classifier_gets_an_estimate_for_the_unlabelled_rows():
    X, y = gaussians(3000, 2)
    distances = np.abs(X.sum(axis=1) - 3.1 * 2**0.5 / 2)
    labels = pd.Series(only(y, [*range(40), *np.argsort(distances)[:300:5]]))
    clf = MixtureClassifier(1, "tied", unlabelled_weight="all")
    found = held_out_error(clf, pd.DataFrame(X), labels)
    assert found.assessment.error > 0.2
    assert found.among_unlabelled[0] < 0.12
    assert held_out_error(clf, pd.DataFrame(X), pd.Series(y)).among_unlabelled is None


def test_importance_weights_restore_the_distribution_of_confidence():
    rng = np.random.default_rng(0)
    everywhere, chosen = rng.uniform(0.5, 1, 50_000), 0.5 + rng.beta(1, 2, 2000) / 2
    weights = importance_weights(*(np.column_stack([p, 1 - p]) for p in (chosen, everywhere)))
    assert np.average(chosen, weights=weights) == pytest.approx(0.75, abs=0.012)
