"""Text columns as features, and tables that have no numbers."""

import numpy as np
import pandas as pd
import pytest

from demarcate.errors import DemarcateError
from demarcate.tables import read_batches, read_for_model

RNG = np.random.default_rng(0)
A, LABEL = RNG.normal(size=60).round(3), RNG.choice(["ash", "oak"], 60)


def csv(it, name="it", **options):
    return pd.DataFrame({"a": A, name: np.resize(it, 60), "label": LABEL}).to_csv(
        index=False, **options
    )


@pytest.mark.parametrize(
    ("cells", "categories", "gaps"),
    [
        (["red", " red ", "none", "NA", "?", ""], ["none", "red"], 30),
        (["2", "4", "more"], ["2", "4", "more"], 0),
        (["<3", ">=3"], ["<3", ">=3"], 0),
        (["yes", ""], ["yes"], 30),
    ],
)
def test_text_is_categorical(read, small_blocks, cells, categories, gaps):
    column = read(csv(cells)).X["it"]
    assert (list(column.cat.categories), column.isna().sum()) == (categories, gaps)


def test_true_and_false_are_numbers(read):
    np.testing.assert_array_equal(read(csv(["TRUE", "false", ""])).X["it"][:3], [1, 0, np.nan])


def test_common_categories_are_found_among_many_rare_ones(read, small_blocks):
    cells = [f"village {n}" if n % 3 == 0 else "Paris" for n in range(60)]
    assert read(csv(cells)).X["it"].tolist() == cells


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("it", ["2024-05-01", "2024-05-02"], "dates"),
        ("it", ["leaf"], "the same in every row"),
        ("it", np.char.upper(LABEL), "restates the label"),
        ("it", (LABEL == "oak") * 7, "restates the label"),
        ("Remark", ["bent", "", ""], "remarks on some rows"),
    ],
)
def test_a_column_is_left_out_unless_it_is_chosen(read, name, cells, reason):
    assert read(csv(cells, name)).left_out_columns == {name: reason}
    assert read(csv(cells, name), features=["a", name]).features == ["a", name]


def test_leaks_are_kept_on_request_or_if_nothing_else_is_left(read):
    assert read(csv(np.char.upper(LABEL)), drop_leaks=False).features == ["a", "it"]
    assert read(csv(np.char.upper(LABEL), columns=["it", "label"])).features == ["it"]


def test_identifiers_cannot_be_chosen(read):
    with pytest.raises(DemarcateError, match='"it" hardly repeat'):
        read(csv([f"s{n}" for n in range(60)]), features=["a", "it"])


def test_neither_a_group_nor_an_ignored_label_is_a_feature(read):
    assert read(csv(["p", "q"]), group="it").features == ["a"]
    assert read(csv(["p", "q"]), no_label=True).features == ["a", "it"]


def test_only_a_row_without_any_feature_is_left_out(read):
    data = read(csv(["p", "q"]) + ",p,ash\n,,oak\n1.5,,oak\n")
    assert (len(data.X), data.left_out_rows, data.y[-2:].tolist()) == (62, 1, ["ash", "oak"])


def test_a_row_whose_cells_have_shifted_is_not_read_as_one_with_a_gap(model):
    (batch,) = read_batches(
        ("in", b"a b kind\n" + b"1.5 2.5 low\n" * 5 + b"3.5 low\n1 2 low\n"), model()
    )
    assert batch.reasons[-2:].tolist() == ["the row has too few cells", ""]


def test_a_column_that_the_model_does_not_use_may_be_absent(model):
    fitted = model(["id", "a", "it"], ["ash", "oak"], "label")
    fitted.categories = {"id": [], "it": ["p", "q"]}
    for source in (csv(["q", "P", "r"]), csv(["q", "P", "r"], header=False)):
        data = read_for_model(("in", source.encode()), fitted, label=3)
        assert (data.features, data.X["a"].tolist()) == (["id", "a", "it"], list(A))
        assert data.X["it"][:3].tolist() == ["q", "p", np.nan]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_words(read, small_blocks, separator, header):
    frame = pd.DataFrame(
        {"bark": np.resize(["rough", "smooth", "?"], 60), "bud": np.resize([*"pq"], 60)}
    )
    rows = frame.assign(label=LABEL).to_csv(index=False, sep=separator, header=header)
    data = read(f"# Trees\n{rows}\nEnd\n", label=3)
    assert (data.features, data.y.tolist()) == (
        ["bark", "bud"] if header else ["x1", "x2"],
        [*LABEL],
    )
    assert data.X.iloc[:, 0].isna().sum() == 20
    assert data.notes[0].startswith("Skipped 3 lines")


def test_numbers_within_words_do_not_make_spaces_the_separator(read):
    rows = "".join(f"room {n % 3} east,{'pq'[n % 2]},{y}\n" for n, y in enumerate(LABEL))
    assert read("place,bud,label\n" + rows).features == ["place", "bud"]


def test_a_long_row_among_words_is_refused(read):
    with pytest.raises(DemarcateError, match=r"Line 6, .* has 3 cells"):
        read("bud,label\n" + "p,ash\nq,oak\n" * 2 + "p,q,oak\n")
