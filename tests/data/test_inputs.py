"""From a user's columns to numbers: categories, plausible ranges, relevance and the steps."""

import numpy as np
import pandas as pd
import pyarrow
import pytest
from scipy.stats import chi2_contingency

from demarcate import DemarcateError
from demarcate.data.fitting.association import relevances, tells_class
from demarcate.data.fitting.outliers import plausible_range
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.inputs import Inputs
from demarcate.data.leaks import why_leaking
from demarcate.data.training_set import TrainingSet

COLOURS = ["red", "blue", "red", None, "green", "blue", "mauve", "green"]


@pytest.mark.parametrize("dtype", [object, "string", "category", "string[pyarrow]", "dictionary"])
def test_categories_become_codes_and_rare_ones_gaps(dtype):
    if dtype == "dictionary":
        dtype = pd.ArrowDtype(pyarrow.dictionary(pyarrow.int8(), pyarrow.string()))
    inputs, table = Inputs.of(
        pd.DataFrame({"colour": pd.Series(COLOURS, dtype=dtype), "n": range(8)})
    )
    assert inputs.categories == {0: ("blue", "green", "red")}
    np.testing.assert_array_equal(table[:, 0], [2, 0, 2, np.nan, 1, 0, np.nan, 1])
    for rows in (
        pd.DataFrame({"n": [5, 6], "colour": ["green", "new"]}),
        [["green", 5], ["new", 6]],
    ):
        np.testing.assert_array_equal(inputs.select(rows), [[1, 5], [np.nan, 6]])


def test_each_kind_of_column_is_recognised():
    rows = np.arange(40)
    frame = pd.DataFrame(
        {
            "flag": pd.array([True, False, None, True] * 10),
            "count": pd.array([1, None] * 20, dtype="Int64"),
            "typed": [*map(str, rows[1:] / 8), "n/a"],
            "grade": pd.Categorical(rows % 3),
            "name": [f"row {n}" for n in rows],
            "day": pd.date_range("2020", periods=40),
        }
    )
    inputs, table = Inputs.of(frame)
    assert inputs.categories == {3: ("0", "1", "2"), 4: (), 5: ()}
    np.testing.assert_array_equal(table[2, :4], [np.nan, 1, 0.375, 2])
    np.testing.assert_array_equal(inputs.select(frame.assign(grade=rows % 3 * 1.0)), table)
    with pytest.raises(DemarcateError, match=r'"count" must hold only numbers.*such as "row 0"'):
        inputs.select(frame.assign(count=frame["name"]))


def test_only_a_column_that_is_the_label_again_restates_it():
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 3
    six, words = np.arange(120.0) % 6, list("abcdef")
    assert why_leaking("x", 10.0 - labels, labels, None)
    assert why_leaking("x", 1.0 * labels, labels, words[:3])
    assert why_leaking("x", six, labels, [f"{word}.csv" for word in words])
    assert why_leaking("x", np.sort(six), np.sort(six).astype(int) % 3, words)
    assert not why_leaking("x", six, labels, words)
    assert not why_leaking("x", six, labels, None)
    assert not why_leaking("x", labels + rng.random(120) / 2, labels, None)
    assert not why_leaking("x", 1.0 * (labels > 0), labels, words[:2])


@pytest.mark.parametrize("categories", [[3, 1, 2], ["1", "2", "other"]])
def test_a_category_that_is_a_number_is_never_read_as_a_code(categories):
    frame = pd.DataFrame({"grade": pd.Categorical(categories * 5), "n": 0.5})
    inputs, table = Inputs.of(frame)
    for rows in (
        frame[:2].to_numpy(float),
        frame[:2].to_numpy().tolist(),
        inputs.decoded(table[:2]),
    ):
        np.testing.assert_array_equal(inputs.select(rows), table[:2])


def test_arrow_tables_and_columns_of_lists():
    table = pyarrow.table({"colour": COLOURS, "parts": [[1, 2]] * 8, "n": range(8)})
    for X in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        assert Inputs.of(X)[0].categories == {0: ("blue", "green", "red"), 1: ()}


@pytest.mark.parametrize(
    "wild",
    [
        [1e6],
        [-999] * 5,
        [-999] * 150,
        np.linspace(1e5, 1e6, 15),
        [-999, 99999, 1e300],
        [-1e308, 1e308],
    ],
)
@pytest.mark.parametrize("draw", ["normal", "random", "exponential"])
def test_wild_values_lie_beyond_the_plausible_range(wild, draw):
    rng = np.random.default_rng(0)
    values, new = np.split(getattr(rng, draw)(size=100_500), [500])
    values[: len(wild)] = wild
    low, high = plausible_range(values, rng.integers(2, size=500))
    assert not ((low <= np.array(wild)) & (np.array(wild) <= high)).any()
    assert low < new.min() < new.max() < high


def test_one_stray_value_makes_no_room_for_others():
    values = np.append(np.random.default_rng(0).normal(size=995), [15, 120, 999, 9999, 99999])
    assert plausible_range(values, np.arange(1000) % 2)[1] < 999


def test_far_values_that_each_make_a_class_are_plausible():
    values = np.append(np.arange(460) % 40 + 20.0, [3306, 8080] * 20)
    assert plausible_range(values, (values > 99) * 1 + (values > 4000))[1] > 8080


@pytest.mark.parametrize("levels", [2, 5])
def test_a_code_among_a_few_levels_is_wild(levels):
    values = np.append(np.arange(300) % levels + 1.0, [99, 99])
    assert levels < plausible_range(values, np.arange(302) % 2)[1] < 99


@pytest.mark.parametrize("seed", range(5))
def test_long_tails_are_plausible(seed):
    rng = np.random.default_rng(seed)
    for values in (
        rng.lognormal(0, 2.5, 22_000),
        rng.pareto(1, 22_000),
        rng.standard_cauchy(22_000),
    ):
        low, high = plausible_range(values[:2000], rng.integers(2, size=2000))
        assert np.count_nonzero((values < low) | (values > high)) <= 2


@pytest.mark.parametrize(("rows", "own_class"), [(1, True), (5, True), (100, False)])
def test_a_far_class_or_cluster_is_plausible(rows, own_class):
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=1000), rng.integers(2, size=1000)
    values[:rows] += 9999
    labels[: rows * own_class] = 2
    assert plausible_range(values, labels)[1] > values.max()


def test_the_association_test_is_pearsons():
    marked, labels = np.arange(300) % 10 < 3, np.random.default_rng(0).integers(3, size=300)
    p_value = chi2_contingency(pd.crosstab(marked, labels)).pvalue
    assert tells_class(marked, labels, p_value * 1.001)
    assert not tells_class(marked, labels, p_value * 0.999)


@pytest.mark.parametrize(
    "rule",
    [
        lambda a, b: a + b > 0,
        lambda a, b: a * b > 0,
        lambda a, b: np.hypot(a, b) > 1.2,
        lambda a, b: (a > 0) + 2 * (b > 6),
    ],
    ids=["line", "xor", "disc", "rare class"],
)
def test_relevance_finds_the_columns_that_matter(rule):
    X = np.random.default_rng(0).normal(size=(1000, 40))
    X[:3, 17] = 9
    found = relevances(X, rule(X[:, 5], X[:, 17]).astype(int), np.zeros(40, bool))
    assert np.flatnonzero(found).tolist() == [5, 17]


def test_the_steps_give_a_network_complete_rows():
    rng = np.random.default_rng(0)
    size = rng.normal(10, 2, 400)
    frame = pd.DataFrame({"size": size, "mass": 3 * size, "colour": rng.choice(COLOURS[:5], 400)})
    inputs, table = Inputs.of(frame)
    inputs = StepFitter(inputs, TrainingSet.of(table, size > 10)).fit(for_network=True)
    names = ["size", "mass", "colour=blue", "colour=green", "colour=red", "colour is missing"]
    assert inputs.after_encoding().features == names
    filled = inputs.scaling.inverse(inputs(inputs.select([[None, 36, "red"], [8, 24, "new"]])))
    np.testing.assert_allclose(filled, [[12, 36, 0, 0, 1, 0], [8, 24, 0, 0, 0, 1]], atol=0.05)
