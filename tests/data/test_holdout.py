"""Which rows are held out together."""

import numpy as np
import pandas as pd
import pytest

from demarcate.data.holdout import Holdout, with_groups
from demarcate.data.training_set import TrainingSet

SEEDS = range(5)


def grouped(X, y, groups=None):
    return with_groups(TrainingSet.of(np.asarray(X, float), y, groups=groups))


def holdouts(data, rng):
    return (
        Holdout.k_fold(data, 5, rng),
        Holdout.fraction(data, 0.2, rng),
        Holdout.fraction(data, 0.2),
    )


def assert_kept_together(data, units, rng):
    for holdout in holdouts(data, rng):
        for fold in range(holdout.count):
            tested, trained = (
                units[part(fold).order] for part in (holdout.testing, holdout.training)
            )
            assert len(tested)
            assert set(tested).isdisjoint(trained)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("columns", "decimals"), [(1, 9), (2, 2), (5, 1), (20, 0)])
def test_copies_stay_on_one_side(seed, columns, decimals):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(300, columns)).round(decimals), rng.integers(2, size=300)
    X[rng.random(X.shape) < 0.02 * (columns > 2)] = np.nan
    picks = rng.permutation(1200) % 300 if seed else np.arange(1200) // 4
    data = grouped(X[picks], y[picks])
    assert data.grouping == "copies"
    assert_kept_together(data, picks, rng)


def test_the_copies_of_an_oversampled_class_stay_on_one_side():
    rng = np.random.default_rng(0)
    X, picks = rng.normal(size=(520, 3)), np.append(np.arange(500), rng.integers(500, 520, 500))
    assert_kept_together(grouped(X[picks], picks >= 500), picks, rng)


def test_a_copy_in_another_group_joins_its_original():
    rng = np.random.default_rng(0)
    X, picks = rng.normal(size=(200, 3)), np.append(np.arange(200), np.arange(50))
    assert_kept_together(grouped(X[picks], picks % 2, np.arange(250) // 25), picks, rng)


@pytest.mark.parametrize("levels", [2, 4, 10])
@pytest.mark.parametrize("rows", [200, 3000])
def test_rows_that_repeat_by_nature_are_independent(levels, rows):
    rng = np.random.default_rng(0)
    X, y = rng.integers(levels, size=(rows, 3)), rng.integers(2, size=rows)
    assert grouped(X, y).grouping == "rows"
    assert grouped(np.eye(4)[X[:, 0] % 4], y).grouping == "rows"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("clock", [False, True])
def test_runs_of_alike_rows_are_not_cut(seed, clock):
    rng = np.random.default_rng(seed)
    run = np.repeat(np.arange(40), rng.integers(60, 140, 40))
    X = rng.normal(size=(40, 4))[run] + rng.normal(0, 0.05, (len(run), 4))
    X = np.column_stack([X, rng.random(len(run)).cumsum()]) if clock else X
    data = grouped(X, rng.integers(2, size=40)[run])
    assert data.grouping == "stretches"
    assert_kept_together(data, run, rng)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("keys", ["label", "column", "label, column", "two columns"])
def test_sorted_rows_are_not_in_time_order(seed, keys):
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=2000)
    X = rng.normal(size=(2000, 1)) + rng.normal(0, 0.2, (2000, 4)) + 3 * y[:, None]
    X[:, 3] = rng.integers(6, size=2000)
    by = {"label": [y], "column": [-X[:, 0]], "label, column": [X[:, 1], y], "two columns": X.T[2:]}
    order = np.lexsort(by[keys])
    assert grouped(X[order], y[order]).grouping == "rows"


def test_classes_that_come_one_after_another_are_in_several_stretches():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 3)).cumsum(axis=0), np.arange(3000) // 100
    data = grouped(X, y)
    assert data.grouping == "stretches"
    assert not Holdout.k_fold(data, 5, rng).stranded.any()


@pytest.mark.parametrize("share", [0.1, 0.25, 0.5])
def test_a_fraction_is_stratified_and_more_rows_move_no_earlier_one(share):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)), rng.choice(3, 600, p=[0.7, 0.2, 0.1])
    few, many = (Holdout.fraction(grouped(X[:n], y[:n]), share).rows for n in (400, 600))
    assert set(few) == set(many[many < 400])
    np.testing.assert_allclose(np.bincount(y[many]), share * np.bincount(y), atol=2)


@pytest.mark.parametrize(
    ("levels", "columns", "serial"), [(5, 10, False), (2, 30, False), (999, 3, True)]
)
def test_copies_in_a_sparse_grid_or_beside_a_serial_number(levels, columns, serial):
    rng = np.random.default_rng(0)
    picks = rng.permutation(2000) % 200
    X = rng.integers(levels, size=(200, columns))[picks]
    X = np.column_stack([X, 3 * np.arange(2000)]) if serial else X
    assert_kept_together(grouped(X, picks % 2), picks, rng)


@pytest.mark.parametrize("seed", SEEDS)
def test_one_hot_columns_and_sums_repeat_by_nature(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(6, size=(1500, 3)), rng.integers(2, size=1500)
    assert grouped(np.eye(6)[X].reshape(1500, -1), y).grouping == "rows"
    assert grouped(np.column_stack([X, X.sum(axis=1)]), y).grouping == "rows"


@pytest.mark.parametrize("kind", ["in turn", "one column", "many noisy columns"])
def test_less_obvious_time_order(kind):
    rng, row = np.random.default_rng(0), np.arange(2000)
    run = row // 200 * 4 + row % 4 if kind == "in turn" else row // 50
    noise = {"in turn": [0.1] * 5, "one column": [0.01] + [99] * 4}.get(kind, [1.6] * 20)
    X = rng.normal(size=(40, len(noise)))[run] + rng.normal(0, noise, (2000, len(noise)))
    data = grouped(X, rng.integers(2, size=40)[run])
    assert data.grouping == "stretches"
    if kind == "in turn":
        assert pd.Series(data.groups).groupby(run).agg(lambda g: g.value_counts().max()).min() >= 48


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("originals", "each", "columns"), [(40, 8, 4), (150, 4, 5), (300, 2, 40)])
def test_near_copies_stay_together(seed, originals, each, columns):
    rng = np.random.default_rng(seed)
    picks = rng.permutation(originals * each) % originals
    X = rng.normal(size=(originals, columns))[picks] + rng.normal(0, 0.01, (len(picks), columns))
    data = grouped(np.column_stack([X, picks % 3, rng.permutation(len(X))]), picks % 2)
    assert data.grouping == "copies"
    assert pd.Series(data.groups).groupby(picks).nunique().mean() < 1.03
    assert len(np.unique(data.groups)) > 0.95 * originals


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["one column", "skewed", "blurred levels", "tight classes"])
def test_rows_that_are_close_by_nature_are_independent(seed, kind):
    rng = np.random.default_rng(seed)
    y = rng.integers(25 if kind == "tight classes" else 2, size=300)
    X = {
        "one column": rng.normal(size=(300, 1)),
        "skewed": rng.lognormal(0, 2, (300, 3)),
        "blurred levels": rng.integers(4, size=(300, 3)) + rng.normal(0, 0.02, (300, 3)),
        "tight classes": rng.normal(size=(25, 4))[y] + rng.normal(0, 0.02, (300, 4)),
    }[kind]
    assert grouped(X, y).grouping == "rows"
