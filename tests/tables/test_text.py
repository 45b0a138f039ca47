import gzip
import io

import pytest

from demarcate.errors import DemarcateError
from demarcate.tables import read_dataset

ROWS = "1.5,-2,p\n3,4.25,q\n5.5,6,p\n7,8.5,q\n"
CLEAN = "a,b,kind\n" + ROWS
NUMBERS = [[1.5, -2], [3, 4.25], [5.5, 6], [7, 8.5]]
SPACED = CLEAN.replace(",", "  ")
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def each_line(text, change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(text.splitlines()))


NAMED = {
    "clean": CLEAN,
    "no final line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": SPACED,
    "aligned by tabs": "a\t\tb\tkind\n1.5\t-2\tp\n3\t\t4.25\tq\n5.5\t6\t\tp\n7\t\t8.5\tq\n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": SEMICOLONS,
    "aligned decimal commas": SEMICOLONS.replace(";", " "),
    "quoted decimal commas": each_line(SEMICOLONS, lambda _, s: '"' + s.replace(";", '","') + '"'),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "unicode minus": CLEAN.replace("-", "−"),
    "fortran exponent": CLEAN.replace("4.25", "0.425D+01"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Trial of May\n\n" + CLEAN,
    "title with commas": "Trial 3, May, north site\n" + CLEAN,
    "padded title": "Trial,,\n,,\n" + CLEAN,
    "title with commas, aligned": "Trial 3, May\n" + SPACED,
    "settings": "Rate,100,\nGain,2,\n\n" + CLEAN,
    "settings with units": "Device,XR,\nRate,100,Hz\nGain,2,dB\n" + CLEAN,
    "a year as the title": "2020,,\n" + CLEAN,
    "a title as wide as the rows": "Run 12 2020\n" + SPACED,
    "units": "a,b,kind\ncm,kg,\n" + ROWS,
    "bracketed units": "a,b,kind\n[m/s],[counts],[name]\n" + ROWS,
    "dashes for units": "a,b,kind\n-,-,-\n" + ROWS,
    "header in a comment": '# made by "us\n# a,b,kind\n' + ROWS,
    "spaced header in a comment": "# a b kind\n" + ROWS,
    "comments among rows": CLEAN.replace("3,", '% 9,9,"q\n\n,,\n#8,8,p\n3,'),
    "rule": "a b kind\n--- --- ----\n" + ROWS.replace(",", " "),
    "footer": CLEAN + "\nSource: our lab, 2020\n",
    "padded footer": CLEAN + "End of data,,\n",
    "aligned footer": SPACED + "(4 rows)\n",
    "total": CLEAN + "17,16.75,Total\n",
    "header again": CLEAN.replace("5.5", "a,b,kind\n5.5"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators on rows": "a,b,kind\n" + ROWS.replace("\n", ",\n"),
    "pandas index": each_line(CLEAN, lambda n, s: f"{n - 1 if n else ''},{s}"),
    "R row names": each_line(CLEAN, lambda n, s: f'"{n}",{s}' if n else s),
    "R row names, aligned": each_line(SPACED, lambda n, s: f'"r{n}" {s}' if n else s),
    "line ends in cells": each_line(
        CLEAN, lambda n, s: f'"see\n# {n},""x""",{s}' if n else "n," + s
    ),
    "ids that begin with #": each_line(CLEAN, lambda n, s: f"#{n}a,{s}" if n else "part," + s),
    "numbers in text": each_line(CLEAN, lambda n, s: f"room {n} 12,{s}" if n else "at," + s),
}


@pytest.mark.parametrize("text", NAMED.values(), ids=NAMED)
def test_a_form_reads_as_the_clean_table(read, text):
    data = read(text)
    assert data.X.to_numpy().tolist() == NUMBERS
    assert data.y.tolist() == list("pqpq")
    assert (data.features, data.label, data.rows) == (["a", "b"], "kind", 4)


@pytest.mark.parametrize("above", ["", "Trial of May\n", "# a remark\n", "4,2\n", "Trial,,\n"])
def test_the_first_row_of_a_table_without_names_is_kept(read, above):
    data = read(above + ROWS)
    assert data.X.to_numpy().tolist() == NUMBERS
    assert (data.features, data.label) == (["x1", "x2"], "column 3")


@pytest.mark.parametrize("rows", ["x,y,p\n" + ROWS, ROWS + "x,y,r\n"])
def test_a_row_of_words_is_not_taken_for_the_header(read, rows):
    data = read("a,b,kind\n" + rows)
    assert (data.features, data.rows, data.X.to_numpy().tolist()) == (["a", "b"], 5, NUMBERS)


def test_a_label_may_begin_like_a_comment(read):
    rows = "p,1.5\n#f00,2.5\n%,3.5\n#p,9\n# q,9\n"
    assert read("class,a\n" + rows * 2).y.tolist() == ["p", "#f00", "%"] * 2


def test_skipped_lines_are_quoted(read):
    assert read("Trial\n" + CLEAN + "The end\n").notes == [
        'Skipped 1 line above the table: line 1 "Trial".',
        'Skipped 1 line below the table: line 7 "The end".',
    ]


def test_aligned_names_may_hold_spaces(read):
    assert read("leaf width   leaf mass   kind\n" + ROWS.replace(",", " ")).features == [
        "leaf width",
        "leaf mass",
    ]


def test_repeated_and_empty_names_are_told_apart(read):
    data = read("a,a,,kind\n1.5,2.5,3.5,p\n4.5,5.5,6.5,q\n")
    assert data.features == ["a", "a (2)", "column 3"]
    assert data.notes == ['Numbered the repeated names: "a (2)".']


@pytest.mark.parametrize("names", ["0,1,2", "450,550,class"])
def test_a_header_of_numbers_is_not_a_row(read, names):
    data = read(names + "\n" + "1.5,2.5,0\n3.5,4.5,1\n" * 3)
    assert (data.rows, data.features) == (6, names.split(",")[:2])


def test_a_first_line_that_can_be_names_or_data_needs_an_option(read):
    text = "0,1,2\n" + "15,25,0\n35,45,1\n" * 3
    with pytest.raises(DemarcateError, match="`header=True` or `header=False`"):
        read(text)
    assert read(text, label=3, header=True).rows == 6
    assert read(text, label=3, header=False).rows == 7


@pytest.mark.parametrize(
    "cells", [['"1,234.5"', '"2,000"'], ['"1.234,5"', "2.000"], ["1\u00a0234.5", "2'000"]]
)
def test_thousands_separators(read, cells):
    assert read("a,kind\n{},p\n{},q\n".format(*cells)).X["a"].tolist() == [1234.5, 2000]


@pytest.mark.parametrize(("mark", "other"), [("point", "comma"), ("comma", "point")])
def test_a_number_with_two_readings_needs_an_option(read, mark, other):
    text = "a;kind\n1{0}234;p\n2{0}500;q\n".format({"point": ".", "comma": ","}[mark])
    with pytest.raises(DemarcateError, match=r"can mean 1\.234 or 1234.*`decimal="):
        read(text)
    assert read(text, decimal=mark).X["a"].tolist() == [1.234, 2.5]
    assert read(text, decimal=other).X["a"].tolist() == [1234, 2500]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("label", ["crème", "€", "niño"])
def test_encodings(read, encoding, label):
    data = read(CLEAN.replace("p", label).replace("a,b", "µm,°C").encode(encoding))
    assert (data.features, data.y[0]) == (["µm", "°C"], label)


@pytest.mark.parametrize(
    ("encoding", "labels"), [("cp1250", ("šťovík", "Źdźbło")), ("cp1251", ("ђак", "ясень"))]
)
def test_other_code_pages_keep_numbers_and_classes(read, encoding, labels):
    text = SEMICOLONS.replace("p", labels[0]).replace("q", labels[1])
    data = read(text.encode(encoding))
    assert data.X.to_numpy().tolist() == NUMBERS
    assert data.y.factorize()[0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("name", ["≥µ", "é", "€", "Ω", "ť", "длина", "長さ", "✅", "±", "“a”"])
def test_utf8_is_never_taken_for_a_code_page(read, name):
    assert read(name + CLEAN[1:]).features == [name, "b"]


def test_joined_files_each_bring_a_byte_order_mark(read):
    assert read(CLEAN.encode("utf-8-sig") * 2).X.to_numpy().tolist() == NUMBERS * 2


@pytest.mark.parametrize(
    ("end", "rows"),
    [("4,4,Mean\n2,3,SD\n", 24), ("9,9,Total\n,,\n", 24), ("4,4,Max\n2,3,SD\n", 26)],
)
def test_last_rows_of_statistics_need_a_mean_or_a_total(read, end, rows):
    assert read(CLEAN + ROWS * 5 + end).rows == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("utf-16-le"), "`encoding`"),
        (bytes(range(256)) * 4, "Its format"),
        (ROWS.replace("p", "0").replace("q", "1") + "1,2,3,4\n", "Line 5, .* has 4 cells"),
        ("1,5, 2,25, p\n3,5, 4,75, q\n" * 3, "both separator and decimal mark"),
        ("".join(f"[{n}.5 2.5 {n % 2}]\n" for n in range(1, 21)), r'"\[1.5" in "column 1"'),
    ],
)
def test_rows_that_would_be_misread_are_refused(read, text, message):
    with pytest.raises(DemarcateError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(read, small_blocks, encoding):
    assert read((CLEAN + ROWS * 50 + "1,2,é\n").encode(encoding)).y.iloc[-1] == "é"


def test_mixed_encodings_are_refused(read, small_blocks):
    with pytest.raises(DemarcateError, match="`encoding`"):
        read((CLEAN + "1,2,é\n" + ROWS * 50).encode() + "1,2,é\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("encoding", "label"), [("gbk", "橡树"), ("cp1251", "дуб"), ("utf-16-le", "дуб")]
)
def test_the_encoding_can_be_named(read, encoding, label):
    data = read(CLEAN.replace("p", label).encode(encoding), encoding=encoding)
    assert (data.y[0], data.notes) == (label, [])


def test_a_file_that_is_not_utf8_is_said_to_be(read):
    (note,) = read(CLEAN.replace("p", "дуб").encode("cp1251")).notes
    assert "read as cp1252" in note and "`encoding`" in note


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "not all in utf-8"), ("runes", "no encoding"), ("hex", "no encoding")],
)
def test_a_wrong_encoding_is_refused(read, encoding, message):
    with pytest.raises(DemarcateError, match=message):
        read(CLEAN.replace("p", "é").encode("cp1252"), encoding=encoding)


def test_gzip_on_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert read_dataset("-").X.to_numpy().tolist() == NUMBERS


def test_a_complex_column_becomes_two(read):
    data = read("s,kind\n(1+2j),p\n-3e-1-4.5i,q\n,p\n7,q\n")
    assert data.X.to_dict("list") == {"s_real": [1, -0.3, 7], "s_imag": [2, -4.5, 0]}


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,2,p,9", "Line {}, .* has 4 cells"),
        ('1,2,"p', "Line {}, .* opens a quote"),
        ('1,2,"p\n3,4,q\n5,6,"p', "Line {}, .* opens a quote"),
        ("b,a,kind", "Another table seems to begin at line {}"),
    ],
)
def test_a_broken_line_is_named(read, small_blocks, copies, line, message):
    with pytest.raises(DemarcateError, match=message.format(6 + 4 * copies)):
        read(CLEAN + ROWS * copies + line + "\n" + ROWS * copies)


def test_decimal_commas_between_commas_are_refused(read):
    with pytest.raises(DemarcateError, match="3 names, but the rows have 5"):
        read("a,b,kind\n" + "1,5,2,5,p\n1,5,3,5,q\n" * 2)


@pytest.mark.parametrize("separator", [",", " "])
def test_a_short_row_is_never_shifted(read, small_blocks, separator):
    rows = "1.5,2.5,0\n3.5,4.5,1\n" * 30
    data = read(f"a,b,class\n{rows}9.5,1\n{rows}".replace(",", separator))
    assert (data.rows, len(data.X)) == (121, 120)
    assert "Rows with too few cells: 1, the first at line 62." in data.notes
