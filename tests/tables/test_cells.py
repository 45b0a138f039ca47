"""A cell means the same in a file, in a DataFrame and for a sketch."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from demarcate import MixtureClassifier, NetworkClassifier, Sketch, load
from demarcate.data.inputs import Inputs
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.sketch import Box
from demarcate.tables import read_batches

RNG = np.random.default_rng(0)
VALUES, OTHER = RNG.uniform(1, 2000, 60).round(1), RNG.normal(size=60).round(2)
LABELS = np.where(VALUES > 1000, "oak", "ash")
SPELLINGS = {
    "thousands": ([f"{x:,.1f}" for x in VALUES], VALUES),
    "minus": ([f"−{x}" for x in VALUES], -VALUES),
    "percent": ([f"{x}%".replace(".", ",") for x in VALUES], VALUES),
    "dollars": ([f"-${x:,.2f}" for x in VALUES], -VALUES),
    "some euros": ([f"{x} €" if x > 1500 else f"{x}" for x in VALUES], VALUES),
    "a code": ([f"USD {x}" for x in VALUES], VALUES),
    "length": ([f"{x} cm" for x in VALUES], VALUES),
    "limits": (
        ["<400" if x < 400 else "> 1800" if x > 1800 else f"{x}" for x in VALUES],
        np.where(VALUES < 400, 200, np.where(VALUES > 1800, 1800.5, VALUES)),
    ),
    "a word": (np.where(VALUES < 400, "n.d.", VALUES), np.where(VALUES < 400, np.nan, VALUES)),
    "mostly a word": (np.where(OTHER < 0.3, "n.d.", VALUES), np.where(OTHER < 0.3, np.nan, VALUES)),
}


def frame(cells):
    return pd.DataFrame({"it": cells, "other": OTHER})


@pytest.mark.filterwarnings("ignore::demarcate.errors.DemarcateWarning")
@pytest.mark.parametrize(("cells", "values"), SPELLINGS.values(), ids=SPELLINGS)
def test_numbers_are_read_alike_on_every_way_in(read, model, cells, values):
    text = frame(cells).assign(kind=LABELS).to_csv(index=False, sep="\t")
    (batch,) = read_batches(("in", text.encode()), model(["it", "other"]))
    sketch = Sketch([Box("in", ["it"], low=[0])])
    for found in (
        read(text).X["it"],
        batch.X["it"],
        Inputs.of(frame(cells))[1][:, 0],
        Inputs.of(frame(values))[0].select(frame(cells))[:, 0],
        sketch.positions(frame(cells))["it"],
    ):
        np.testing.assert_allclose(found, values)


@pytest.mark.parametrize(
    ("kind", "told"), [("limits", '"<400" is read as 200'), ("a word", "n.d."), ("percent", '"%"')]
)
def test_what_is_not_read_as_written_is_told(read, kind, told):
    X = frame(SPELLINGS[kind][0])
    assert told in " ".join(read(X.assign(kind=LABELS).to_csv(index=False, sep="\t")).notes)
    with pytest.warns(DemarcateWarning, match=told):
        MixtureClassifier(1).fit(X, LABELS)


@pytest.mark.parametrize(("decimal", "cells"), [("point", "1,262 0,117"), ("comma", "1.262 0.117")])
def test_a_mark_that_cannot_group_thousands_throughout_is_refused(read, decimal, cells):
    text = "a;b;kind\n" + "".join(f"{x};{n};p\n" for n, x in enumerate(cells.split() * 3))
    with pytest.raises(DemarcateError, match="cannot group thousands"):
        read(text, decimal=decimal)


def test_a_model_remembers_the_decimal_mark_of_its_text(tmp_path):
    X = frame([f"{x / 1000:.3f}".replace(".", ",") for x in VALUES])
    MixtureClassifier(1).fit(X, LABELS).save(tmp_path / "model.json")
    rows = load(tmp_path / "model.json").inputs_.select([{"it": "1,262", "other": 0}])
    assert rows[0, 0] == 1.262


def test_categories_match_in_any_case_and_unknown_ones_are_told():
    X = frame(np.where(VALUES > 1000, "high", RNG.choice(["low", "mid"], 60)))
    model = NetworkClassifier(random_state=0).fit(X, LABELS)
    np.testing.assert_array_equal(model.predict(X.assign(it=X["it"].str.title())), LABELS)
    for method in model.predict, model.predict_proba, model.predict_or_reject:
        with pytest.warns(DemarcateWarning, match='"it" that the model lacks are gaps: "huge"'):
            method([["huge", 0], ["NA", 0]])


def test_every_kind_of_table_gives_the_same_answers():
    X = frame(VALUES)
    with pytest.warns(DemarcateWarning, match="hardly repeat"):
        model = MixtureClassifier(1).fit(X.assign(name=[f"n{n}" for n in X.index]), LABELS)
    expected = model.predict_proba(X.assign(name="new"))
    sketch, swapped = Sketch([Box("in", ["it"], low=[1000], name="in")]), X[["other", "it"]]
    for table in swapped, pa.table(swapped), swapped.to_dict("records"), swapped.to_dict("list"):
        np.testing.assert_array_equal(model.predict_proba(table), expected)
        np.testing.assert_array_equal(sketch.members(table)["in"], VALUES > 1000)
    with pytest.raises(DemarcateError, match="Put a single row in a list"):
        model.predict({"it": 1, "other": 2})


def test_a_masked_value_is_a_gap():
    masked = np.ma.masked_less(frame(VALUES).to_numpy(), -1)
    np.testing.assert_array_equal(Inputs.of(masked)[1], masked.filled(np.nan))
    sketch = Sketch([Box("in", ["x2"], low=[0])])
    np.testing.assert_array_equal(sketch.positions(masked)["x2"].isna(), OTHER < -1)


class PolarsSeries:
    """What matters of one: NumPy gets floats from it, and Arrow its integers."""

    def __init__(self, labels):
        self.labels = labels

    def __array__(self, dtype=None, copy=None):
        return np.array(self.labels, float)

    def to_arrow(self):
        return pa.array(self.labels)


@pytest.mark.parametrize(
    "kind", [pa.array, PolarsSeries, lambda y: np.ma.masked_equal([x or 0 for x in y], 0)]
)
def test_whole_labels_may_have_nulls(kind):
    labels = [None, *((VALUES[1:] > 1000) + 1).tolist()]
    classes = MixtureClassifier(1).fit(frame(VALUES), kind(labels)).classes_
    assert (classes.tolist(), classes.dtype.kind) == ([1, 2], "i")


def test_a_subclass_saves_a_file_that_loads(tmp_path):
    class Own(MixtureClassifier):
        pass

    model = Own(1).fit(frame(VALUES), LABELS)
    model.save(tmp_path / "own.json")
    assert load(tmp_path / "own.json").to_json() == model.to_json()
    assert model.__sklearn_tags__().input_tags.categorical


@pytest.mark.parametrize("cell", ["n.d.", "<0.5", "3 €"])
@pytest.mark.parametrize("header", [True, False])
def test_such_cells_in_the_first_and_last_rows_cost_no_row(read, cell, header):
    table = frame(VALUES).astype(object).assign(label=(VALUES > 1000) * 1)
    table.iloc[[0, 1, 20, 30, 59], 0] = cell
    table.iloc[[0, 20, 40, 59], 1] = "<0.1"
    data = read(table.to_csv(index=False, header=header), label=3)
    assert (len(data.X), data.features) == (60, ["it", "other"] if header else ["x1", "x2"])


def numbered(first, last, *others):
    return [*map(str, range(first, last + 1)), *others]


def both_ways(read, cells, rows=600):
    """Return a column as a file gives it, and the `Inputs` and values of the same DataFrame."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"it": np.resize(cells, rows), "other": rng.normal(size=rows)})
    text = X.assign(label=rng.integers(2, size=rows)).to_csv(index=False, sep="\t")
    inputs, values = Inputs.of(X)
    return read(text).X["it"], inputs, values[:, 0]


@pytest.mark.parametrize(
    "cells",
    [
        numbered(0, 3, ">3"),
        numbered(1, 5, "<1", ">5"),
        numbered(1, 10, "≥10"),
        numbered(30, 45, "S", "M", "L"),
        numbered(1, 22, "X", "Y", "MT"),
        numbered(1, 22, "X", "Y"),
        numbered(1, 14, *"ABC" * 10),
        numbered(18, 80, "child", "retired"),
    ],
    ids=lambda cells: f"{cells[0]} to {cells[-1]}",
)
def test_levels_among_numbers_stay_apart(read, cells):
    column, inputs, _ = both_ways(read, cells)
    assert set(column.cat.categories) == set(inputs.categories[0]) == set(cells)


@pytest.mark.parametrize("words", [["n.d."], ["n.d.", "ND", "not detected", "<LOD"], ["broken"]])
def test_coarse_measurements_with_words_for_a_gap_are_numbers(read, words):
    column, _, values = both_ways(read, numbered(1, 20, *words))
    expected = np.resize([*range(1, 21), *[np.nan] * len(words)], 600)
    np.testing.assert_array_equal([column, values], [expected, expected])


@pytest.mark.parametrize(
    ("limit", "value"), [(">20", 20.5), ("> 20,5", 20.55), ("<0", -0.5), ("<1", 0.5), ("≥20", 20)]
)
def test_a_measurement_beyond_a_limit_is_not_at_the_limit(read, limit, value):
    column, _, values = both_ways(read, numbered(0, 20, limit))
    assert column[21] == values[21] == pytest.approx(value)


def test_a_file_is_refused_rather_than_have_different_words_merged(read):
    with pytest.raises(DemarcateError, match="is not a number"):
        both_ways(read, [*map(str, VALUES), *["low", "high"] * 5], rows=70)
