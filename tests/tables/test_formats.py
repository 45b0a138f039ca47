import gzip
import io
import pickle
import random
from contextlib import suppress

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

from demarcate.errors import DemarcateError
from demarcate.tables import read_dataset

X = np.array([[1.5, -2], [3, 4.25], [5.5, 0], [7, 8.5]])
Y = np.array([0, 1, 0, 1])
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": Y})
ROWS = "".join(f"{a}, {b}, {label}\n" for (a, b), label in zip(X, Y, strict=True))


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


CELLS = [list(FRAME), *map(list, FRAME.itertuples(index=False))]
FILES = {
    "a.csv": FRAME.to_csv(index=False).encode(),
    "a.csv.gz": gzip.compress(FRAME.to_csv(index=False).encode()),
    "a.xlsx": workbook(data=CELLS),
    "titled.xlsx": workbook(cover=[["Version", 2]], data=[["Trial"], [], *CELLS]),
    "offset.xlsx": workbook(data=[[], *([None, *row] for row in CELLS), [None, "The end"]]),
    "a.parquet": saved(FRAME.to_parquet),
    "indexed.parquet": saved(FRAME.set_axis([5, 2, 9, 1]).to_parquet),
    "a.npy": saved(np.save, FRAME.to_numpy()),
    "big-endian.npy": saved(np.save, np.asfortranarray(FRAME.to_numpy().astype(">f4"))),
    "records.npy": saved(np.save, FRAME.to_records(index=False)),
    "a.npz": saved(np.savez, X=X, y=Y, Xtest=X[:3]),
    "vectors.npz": saved(np.savez, **FRAME),
    "complex.npz": saved(np.savez, iq=X @ [1, 1j], state=Y),
    "a.mat": saved(savemat, {"X": X, "y": Y, "rate": 5}),
    "v4.mat": saved(savemat, {"X": X, "y": Y}, format="4"),
    "transposed.mat": saved(savemat, {"inputs": X.T, "t": Y}, do_compression=True),
    "struct.mat": saved(savemat, {"trial": {"X": X, "y": Y}}),
    "a.arff": b"% Trial\n@RELATION t\n@ATTRIBUTE a REAL\n@ATTRIBUTE 'b b' NUMERIC\n"
    b"@ATTRIBUTE kind {0, 1}\n@DATA\n" + ROWS.encode(),
    "keel.dat": b"@relation t\n@attribute a real [1.5, 7]\n@attribute b real[-2,9]\n"
    b"@attribute kind {0, 1}\n@inputs a, b\n@outputs kind\n@data\n" + ROWS.encode(),
    "libsvm": b"0 1:1.5 2:-2\n1 1:3 2:4.25 # checked\n0 1:5.5\n1 1:7 2:8.5\n",
}


@pytest.mark.parametrize("name", FILES)
def test_a_format_gives_the_same_table(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    data = read_dataset(tmp_path / name)
    assert data.X.to_numpy().tolist() == X.tolist()
    assert data.y.tolist() == Y.tolist()
    assert data.rows == 4


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in FILES if not name.endswith(".mat")])
def test_a_damaged_file_is_read_or_refused_cleanly(read, name):
    rng = random.Random(name)
    with pytest.raises(DemarcateError):
        read(FILES[name][:9], name)
    for _ in range(8):
        content = bytearray(FILES[name])
        content[rng.randrange(len(content))] = rng.randrange(256)
        with suppress(DemarcateError):
            assert not np.isinf(read(bytes(content), name).X.to_numpy()).any()


def test_complex_arrays_are_a_class_a_file():
    shots = X @ [1, 1j]
    data = read_dataset(
        [("ground.npy", saved(np.save, shots)), ("excited.npy", saved(np.save, -shots))]
    )
    assert data.X.to_numpy().tolist() == [*X.tolist(), *(-X).tolist()]
    assert data.y.tolist() == ["ground"] * 4 + ["excited"] * 4


def test_text_labels_in_typed_formats(read):
    words = ["été", "a b", "été", "a b"]
    arff = (
        "@relation t\n@attribute a real\n@attribute k {été,'a b'}\n@data\n" + "1,été\n2,'a b'\n" * 2
    )
    for content in (
        saved(savemat, {"X": X, "y": np.array(words, dtype=object)}),
        saved(FRAME.assign(kind=pd.Categorical(words)).to_parquet),
        saved(np.savez, X=X, y=np.char.encode(words)),
        arff,
    ):
        assert read(content).y.tolist() == words


def test_gaps_in_parquet(read):
    frame = FRAME.assign(a=[1.5, None, 2, 3], kind=pd.array([1, 2, None, 2], dtype="Int64"))
    assert read(saved(frame.to_parquet)).y.tolist() == [1, 2, None, 2]


def test_numbers_in_excel_are_not_reread_by_the_decimal_mark_of_text(read):
    data = read(workbook(data=[["a", "kind"], ["2,5", "007"], [1.234, "010"], ["3,5", "007"]]))
    assert (data.X["a"].tolist(), data.y[0]) == ([2.5, 1.234, 3.5], "007")


def test_other_sheets_are_named(read):
    assert read(workbook(may=CELLS, june=CELLS)).notes == [
        'Read the sheet "may", not "june". Choose another with `sheet`.'
    ]


def test_a_file_wins_over_a_sample_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_dataset("iris").rows == 150
    (tmp_path / "iris").write_bytes(FILES["a.csv"])
    assert read_dataset("iris").rows == 4
    with pytest.raises(DemarcateError, match=r"There is no file iris\.csv"):
        read_dataset("iris.csv")
    with pytest.raises(DemarcateError, match="folder"):
        read_dataset(tmp_path)


REFUSALS = {
    "It is empty": lambda: b"",
    "no rows of numbers": lambda: b"a,b,kind\n",
    "pickle, which could run code": lambda: pickle.dumps(FRAME),
    "allow_pickle": lambda: saved(np.savez, X=X.astype(object)),
    "Python objects": lambda: saved(np.save, X.astype(object)),
    "several matrices": lambda: saved(np.savez, train=X, test=X),
    "-v7": lambda: b"MATLAB 7.3 MAT-file",
    "unpacks to more than": lambda: gzip.compress(b"1,2\n" * 2**18) * 80,
    "line is longer than": lambda: b"1," * 2**21,
    "3,000 columns": lambda: b"1.5," * 2999 + b"1\n",
    "2,000,000,000 columns": lambda: b"1 1:1 2000000000:1\n",
    "600 features": lambda: b"1 1:1 600:1\n0 2:1\n",
    "300 classes": lambda: "a,label\n" + "".join(f"0.5,c{n}\n" for n in range(300)),
    "limit of 250 classes": lambda: "a,label\n" + "".join(f"0.5,c{n}\n" for n in range(3000)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(read, message):
    with pytest.raises(DemarcateError, match=message):
        read(REFUSALS[message]())


def arff(attribute, values, label="{0,1}", labels=Y):
    head = f"@relation 'my leaves'\n@attribute\tit {attribute}\n@attribute a numeric % cm\n"
    rows = (f"{it},{a},{b} ,{y}\n" for it, (a, b), y in zip(values, X, labels, strict=True))
    return f"{head}@attribute b integer\n@attribute kind{label}\n@data\n" + "".join(rows)


@pytest.mark.parametrize(
    ("attribute", "values", "reason"),
    [
        ("string", ["'a, b'", '"it\'s"', "'5 % off'", "?"], "text that hardly repeats"),
        ("string", [11, 12, 14, 18], "text that hardly repeats"),
        ("date", ["2024-05-01T10:00:00"] * 4, "dates"),
        ('DATE "yyyy-MM-dd HH:mm"', ['"2024-05-01 10:00"'] * 4, "dates"),
    ],
)
def test_arff_attributes_that_measure_nothing_are_left_out(read, attribute, values, reason):
    data = read(arff(attribute, values))
    assert (data.X.to_numpy().tolist(), data.y.tolist()) == (X.tolist(), Y.tolist())
    assert data.left_out_columns == {"it": reason}


@pytest.mark.parametrize(
    ("attribute", "values", "expected"),
    [
        ("{1, 2, 3}", [1, 2, "?", 1], ["1", "2", np.nan, "1"]),
        (
            "{" + "v," * 60 + "New York}",
            ["v", "New York", "'New York'", "v"],
            ["v", "New York", "New York", "v"],
        ),
    ],
)
def test_a_nominal_attribute_holds_categories(read, attribute, values, expected):
    column = read(arff(attribute, values)).X["it"]
    assert (column.dtype, column.tolist()) == ("category", expected)


def test_arff_quotes_and_comments(read):
    text = arff("real", "1234", r"{'a, b','it\'s'}", ["'a, b' % sure", r"'it\'s'"] * 2)
    data = read(text + "% The end\n")
    assert data.y.tolist() == ["a, b", "it's"] * 2
    assert data.notes == ['Skipped 1 line with a comment: line 11 "% The end".']


def test_sparse_arff(read):
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute k {no,yes}\n@data\n"
    data = read(head + "{0 1.5, 2 yes}\n{1 3}\n")
    assert (data.X.to_numpy().tolist(), data.y.tolist()) == ([[1.5, 0], [0, 3]], ["yes", "no"])


@pytest.mark.parametrize("row", ["1,2,3", "1,2,3,7", "'5%',2"])
def test_a_bad_arff_row_is_refused_with_its_line(read, row):
    with pytest.raises(DemarcateError, match=r"not valid ARFF.*line 11"):
        read(arff("real", "1234") + row)


@pytest.mark.parametrize("index", [["event"], ["run", "event"]])
def test_a_stored_index_is_no_feature(read, index):
    frame = FRAME.assign(run=[3.5, 3.5, 4, 4], event=[70, 12, 55, 3])
    data = read(saved(frame[[*FRAME, *index]].set_index(index).to_parquet), label="kind")
    assert (data.features, list(data.left_out_columns)) == (["a", "b"], index)


def test_a_stored_index_may_be_the_label(read):
    assert read(saved(FRAME.set_index("kind").to_parquet)).y.tolist() == Y.tolist()


@pytest.mark.parametrize("text_type", [pa.string_view(), pa.large_string(), pa.binary()])
def test_arrow_types(read, tmp_path, text_type):
    columns = {"a": pa.array(X[:, 0]).cast(pa.decimal128(5, 2)), "b": X[:, 1].astype("f4")}
    columns |= {"tags": [[1], [], [2, 3], None], "kind": pa.array(list("pqpq"), text_type)}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    data = read_dataset(tmp_path / "a.parquet")
    assert (data.X.to_numpy().tolist(), data.y.tolist()) == (X.tolist(), list("pqpq"))


def test_merged_cells_hold_for_all_their_rows(read):
    book = openpyxl.Workbook()
    for row in [["Trial"], ["a", "b", "kind"], *zip(*X.T, ["p", None, "q", None], strict=True)]:
        book.active.append(row)
    for cells in ("A1:C1", "C3:C4", "C5:C9"):
        book.active.merge_cells(cells)
    data = read(saved(book.save))
    assert (data.features, data.y.tolist()) == (["a", "b"], list("ppqq"))


def test_what_matlab_stores_for_itself_is_no_data(read, monkeypatch):
    content = {"meas": X, "kind": Y, "__function_workspace__": np.ones((1, 900), np.uint8)}
    monkeypatch.setattr("scipy.io.loadmat", lambda *_, **__: content)  # savemat cannot write it
    data = read(FILES["a.mat"])
    assert (data.X.to_numpy().tolist(), data.notes) == (X.tolist(), [])
