import csv
import io
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from demarcate.errors import DemarcateError
from demarcate.tables import read_batches, write_predictions, write_table

MESSY = b'id,b,a\n007,1.50,2\n"x, ""y""",NA,2\nc,oops,inf\nd,1\ne,3,-1\n'
HOSTILE = b"=name,a,b\n=1+1,-1,2\n@sum,2,-1e-3\n-2+3,+1,0\n-1,1,0\n"


def rows_of(path, separator=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=separator))


@pytest.mark.parametrize(("name", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_every_row_is_kept_as_typed(model, tmp_path, name, separator):
    report = write_predictions(("in.csv", MESSY), model(), tmp_path / name)
    assert rows_of(tmp_path / name, separator) == [
        ["id", "b", "a", "prediction", "p_high", "p_low", "reason"],
        ["007", "1.50", "2", "high", "0.75", "0.25", ""],
        ['x, "y"', "NA", "2", "low", "0.25", "0.75", ""],
        ["c", "oops", "inf", "", "", "", "every feature is missing"],
        ["d", "1", "", "", "", "", "the row has too few cells"],
        ["e", "3", "-1", "low", "0.25", "0.75", ""],
    ]
    assert (report.rows, report.unanswered) == (5, 2)
    assert report.notes == [
        'Cells of "a" that are not finite numbers are gaps: 1, such as "inf".',
        'Cells of "b" that are not finite numbers are gaps: 1, such as "oops".',
        "Rows answered in spite of gaps: 1.",
        "Rows without an answer: 2. The first is row 3 of the output: every feature is missing.",
    ]


def test_standard_output_and_unnamed_columns(model, capsys):
    write_predictions(("in", b"1 2.5 1.5\n-1 0.5 1.5\n"), model(["x1", "x2"], [1, -1], "column 1"))
    assert capsys.readouterr().out.splitlines() == [
        "column 1,x1,x2,prediction,p_1,p_-1,reason",
        "1,2.5,1.5,1,0.75,0.25,",
        "-1,0.5,1.5,-1,0.25,0.75,",
    ]


def test_one_row_is_enough(model, capsys):
    write_predictions(("in", b"2,1"), model())
    assert capsys.readouterr().out.splitlines()[1] == "2,1,high,0.75,0.25,"


def test_formulas_stay_text_in_csv(model, tmp_path):
    write_predictions(("in", HOSTILE), model(classes=["=A1", "+cmd"]), tmp_path / "out.csv")
    assert [row[:4] for row in rows_of(tmp_path / "out.csv")] == [
        ["'=name", "a", "b", "prediction"],
        ["'=1+1", "-1", "2", "'+cmd"],
        ["'@sum", "2", "-1e-3", "'=A1"],
        ["'-2+3", "+1", "0", "'=A1"],
        ["-1", "1", "0", "'=A1"],
    ]


def test_formulas_stay_text_in_excel(model, tmp_path):
    write_predictions(("in", HOSTILE), model(classes=["=A1", "007"]), tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet.rows for cell in row} == {"s", "n"}
    assert list(sheet.values)[1] == ("=1+1", -1, 2, "007", 0.25, 0.75, None)


def test_an_input_column_gives_way_to_a_new_one(model, tmp_path):
    write_predictions(("in", b"a,b,prediction\n1,2,old\n"), model(), tmp_path / "out.csv")
    names, row = rows_of(tmp_path / "out.csv")
    assert (names[2:4], row[2:4]) == (["prediction (input)", "prediction"], ["old", "low"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize("form", ["to_csv", "to_parquet"])
def test_many_chunks_keep_their_order(model, tmp_path, small_blocks, monkeypatch, form, suffix):
    monkeypatch.setattr("demarcate.tables.table.BLOCK_CELLS", 60)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    frame.loc[:49, "b"] = frame.loc[:39, "a"] = np.nan
    frame["day"] = pd.date_range("2020-01-01", periods=200)
    source = io.BytesIO()
    getattr(frame.round({"a": 6, "b": 6}), form)(source, index=False)
    output = tmp_path / f"out{suffix}"
    write_predictions(("in", source.getvalue()), model(classes=[1, 0]), output)
    result = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}[suffix](
        output
    )
    np.testing.assert_allclose(result["a"].astype(float), frame["a"], atol=1e-6)
    expected = np.where(frame["a"].isna(), np.nan, frame["a"] > frame["b"])
    np.testing.assert_array_equal(result["prediction"].astype(float), expected)


def test_memory_does_not_grow_with_the_rows(model, tmp_path, monkeypatch):
    monkeypatch.setattr("demarcate.tables.text.BLOCK", 2**14)
    peaks = []
    for rows in (10_000, 50_000):
        (tmp_path / "in.csv").write_text("a,b\n" + "1.2345678,2.3456789\n" * rows)
        tracemalloc.start()
        write_predictions(tmp_path / "in.csv", model(), tmp_path / "out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_late_fault_leaves_the_old_output_whole(model, tmp_path, small_blocks, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(DemarcateError, match="Line 502"):
        write_predictions(("in", b"a,b\n" + b"1,2\n" * 500 + b"1,2,3\n"), model(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "message"), [("in.csv", "is an input"), ("a.json", r"\.csv")])
def test_bad_outputs_are_refused(model, tmp_path, name, message):
    (tmp_path / "in.csv").write_bytes(MESSY)
    with pytest.raises(DemarcateError, match=message):
        write_predictions(tmp_path / "in.csv", model(), tmp_path / name)
    assert (tmp_path / "in.csv").read_bytes() == MESSY


def test_empty_rows_are_kept_except_under_the_table(model, tmp_path):
    report = write_predictions(("in", b"a,b\n1,2\n,\n3,4\n,\n,\n"), model(), tmp_path / "out.csv")
    assert (report.rows, report.unanswered) == (3, 1)


def test_floats_are_written_exactly(tmp_path):
    rng = np.random.default_rng(0)
    values = [*rng.normal(size=500) * 10.0 ** rng.integers(-320, 300, 500), -np.inf, np.nan]
    write_table([pd.DataFrame({"x": values, "n": 1})], tmp_path / "out.csv")
    cells = [row[0] for row in rows_of(tmp_path / "out.csv")[1:]]
    assert ([*map(float, cells[:-2])], cells[-2:]) == (values[:-2], ["-inf", ""])


@pytest.mark.parametrize("formula", ["-2-3", "+-5", "-nan", "\tx", " =1", "\f@1", "-0x1", "-1e"])
def test_a_formula_among_numbers_stays_text(tmp_path, formula):
    cells = pa.array(["=cut off", "-1.5", "", formula, "4", "-inf", ""])[1:]
    write_table([pa.table({"x": cells, "y": range(6)})], tmp_path / "out.csv")
    written = [row[0] for row in rows_of(tmp_path / "out.csv")[1:]]
    assert written == ["-1.5", "", f"'{formula}", "4", "-inf", ""]


def test_excel_keeps_every_digit(tmp_path):
    values = np.random.default_rng(0).normal(size=50).tolist()
    write_table([pd.DataFrame({"x": values, "typed": map(repr, values)})], tmp_path / "out.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:]
    assert rows == list(zip(values, values, strict=True))


def test_a_formula_after_another_separator_is_quoted(tmp_path):
    write_table([pd.DataFrame({"x": ["a;=1+1"]})], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == 'x\n"a;=1+1"\n'


def test_batches_hold_the_cells_as_typed(model):
    (batch,) = read_batches(("in", b"# leaves\nid,b,a\n007,1.50,2\n008,,\n"), model())
    assert batch.cells.loc[3].tolist() == ["007", "1.50", "2"]
    assert (batch.X.loc[3].tolist(), batch.positions) == ([2, 1.5], [2, 1])
    assert batch.reasons.tolist() == ["", "every feature is missing"]
