"""Finding the table among settings, titles, units, rulers and footers."""

import re

import numpy as np
import pytest

from demarcate.errors import DemarcateError

X = np.random.default_rng(0).normal(10, 2, size=(30, 2)).round(3).tolist()
Y = ["ash", "oak"] * 15


def rows(template):
    pairs = enumerate(zip(X, Y, strict=True))
    return "".join(
        template.format(a=a, b=b, y=y, code=n % 2, n=n, t=f"12:00:{n:02}") + "\n"
        for n, ((a, b), y) in pairs
    )


LAST, FIRST, CODED = rows("{a},{b},{y}"), rows("{y},{a},{b}"), rows("{a},{b},{code}")
SPACED, SPACED_CODES = rows("{a} {b} {y}"), rows("{a} {b} {code}")
MANY_SETTINGS = "".join(f"Option {chr(65 + n % 26)}{n},{n * 3},\n" for n in range(90))

NAMED = {
    "settings for each channel": "Scope,X1\nGain,2,2\nOffset,0.5,0.25\nUnit,V,V\nPoints,30,30\n"
    "a,b,kind\n" + CODED,
    "settings shaped like rows": "Range,0,10\nGain,1,2\nDelay,3.5,4\nkind,a,b\n" + FIRST,
    "repeated keys": "Channel,1,5\nChannel,2,5\nChannel,3,5\n\nkind,a,b\n" + FIRST,
    "more settings than rows": MANY_SETTINGS + "a,b,kind\n" + LAST,
    "settings under the names": "a,b,kind\nGain,1,1\nOffset,0,0\n" + CODED,
    "a table of settings": "Rate,Gain,Mode\n100,2,1\n\na,b,kind\n" + CODED,
    "sections": "[Setup]\nrate=100\nmode=fast\n\n[Data]\na\tb\tkind\n" + LAST.replace(",", "\t"),
    "station, names, units, methods": '"TOA5","Hill","CR300","1234","OS9","prog","7","Min"\n'
    '"TIMESTAMP","RECORD","a","b","kind"\n"TS","RN","Deg C","%",""\n"","","Avg","Smp","Smp"\n'
    + rows('"2024-05-01 {t}",{n},{a},{b},"{y}"'),
    "settings above times": "Rate,1,1,1\nX0,0,0,0\nat,a,b,kind\n" + rows("{t},{a},{b},{code}"),
    "an optional last column": "a\tb\tkind\tComment\n" + CODED.replace(",", "\t"),
    "optional remarks, aligned": "a b kind note\n" + SPACED.replace("oak\n", "oak bent\n", 3),
    "mostly remarks": "a,b,kind,note\n" + LAST.replace("\n", ",bent\n", 25),
    "types": "a,b,kind\nfloat64,int32,string\n" + LAST,
    "types and roles": "a\tb\tkind\ncontinuous\tcontinuous\tash oak\n\t\tclass\n"
    + LAST.replace(",", "\t"),
    "unknown units": "a,b,kind\nfurlongs,stones,\n" + LAST,
    "descriptions": "a,b,kind\nWidth of the leaf,Mass of the leaf,Kind of tree\n" + LAST,
    "groups of names": "Leaf,,Tree\na,b,kind\n" + LAST,
    "a ruler under the names": "a b kind\n1 2 3\n" + SPACED_CODES,
    "a ruler above the names": "1,2,3\na,b,kind\n" + LAST,
    "a ruler in brackets": "a b kind\n(1) (2) (3)\n--- --- ---\n" + SPACED,
    "a ruler of dashes": "a b kind\n---1--- ---2--- ---3---\n" + SPACED,
    "names between bars": "| a | b | kind |\n| double | double | char |\n" + SPACED,
    "widths and types": "a,b,kind\n14n,12n,10s\n" + LAST,
    "a long list of gains": "".join(f"Gain {n} 1.5 2.5\n" for n in range(60))
    + "a b kind\n"
    + SPACED,
    "a title of three words": "Leaves of May\n\na b kind\n" + SPACED,
    "a date above the names": "Spring leaf survey\n2024 5 1\na b kind\n" + SPACED_CODES,
    "a markdown table": "| a | b | kind |\n|---|---|---|\n" + rows("| {a} | {b} | {y} |"),
    "a code fence": "```csv\na,b,kind\n" + LAST + "```\n",
    "other comment marks": "! one\n; two, three\n* four\na,b,kind\n" + LAST,
    "a stray quote in the title": '"Trial of May\na,b,kind\n' + LAST,
    "a number sign as a name": "#,a,b,kind\n" + rows("{n},{a},{b},{y}"),
    "blank lines between rows": ("a,b,kind\n" + LAST).replace("\n", "\r\r\n"),
    "statistics": "kind,a,b\n" + FIRST + "Min,1,2\nMean,3,4\nSD,1,1\n",
    "statistics after a break": "kind,a,b\n" + FIRST + "\nSkew,1,2\nKurtosis,3,4\n",
    "settings at the end": "a,b,kind\n" + CODED + "Elapsed,12\nErrors,0\n",
    "a summary table": "a,b,kind\n" + LAST + "\nstatistic,of a,of b\nlow,1,2\nhigh,3,4\n",
    "a footer as wide as the rows": "a b kind\n" + SPACED + "Measured by Ann\n",
    "a count at the end": "a,b,kind\n" + LAST + "\n30\n",
    "an end-of-file mark": "a,b,kind\n" + LAST + "\x1a",
    "a remark between rows": "a,b,kind\n" + LAST.replace("oak\n", "oak\nBattery changed\n", 2),
    "segments": "".join(
        f"Gain,{n},{n}\na,b,kind\ncm,kg,\n" + "".join(CODED.splitlines(True)[n : n + 15])
        for n in (0, 15)
    ),
}
UNNAMED = {
    "a title of three words": "Leaves of May\n" + SPACED,
    "a key and a value": "Operator: Ann Lee\n\n" + SPACED,
    "a comment of three words": "# made by Ann\n" + SPACED,
    "a ruler": "1 2 3\n" + SPACED_CODES,
    "a ruler in brackets": "[1],[2],[3]\n" + LAST,
    "a ruler in a comment": "# 1 2 3\n" + SPACED,
    "counts": "30 2\n" + SPACED_CODES,
    "settings": "Logger 7\nGain,2,2\nOffset,0.5,0.25\n" + CODED,
    "settings shaped like rows": "Range,0,10\nGain,1,2\n\n" + FIRST,
}


def accounted_lines(data, has_header):
    skipped = [int(n) for note in data.notes for n in re.findall(r"^Skipped (\d+) line", note)]
    return data.rows + has_header + sum(skipped)


@pytest.mark.parametrize("text", NAMED.values(), ids=NAMED)
def test_the_names_and_the_rows_are_found(read, text):
    data = read(text)
    assert (data.features, data.label, data.rows) == (["a", "b"], "kind", 30)
    assert data.X.to_numpy().tolist() == X
    assert accounted_lines(data, True) == len(text.splitlines())


@pytest.mark.parametrize("text", UNNAMED.values(), ids=UNNAMED)
def test_no_line_is_taken_for_names_or_a_row(read, text):
    data = read(text)
    assert (data.features, data.rows, data.X.to_numpy().tolist()) == (["x1", "x2"], 30, X)
    assert accounted_lines(data, False) == len(text.splitlines())


@pytest.mark.parametrize("names", ["%a,%b,kind", "%a,b,kind", "% a,% b,kind"])
def test_a_percent_sign_is_part_of_a_name(read, names):
    assert read(f"{names}\n{LAST}").features == names.split(",")[:2]


def test_a_ruler_above_whole_numbers_is_no_row(read):
    data = read(
        "a b kind\n1 2 3\n" + "".join(f"{n * n % 53} {n * 7 % 40} {n % 2}\n" for n in range(30))
    )
    assert (data.rows, data.classes) == (30, {0: 15, 1: 15})


def test_a_line_of_counts_as_wide_as_the_rows_is_asked_about(read):
    with pytest.raises(DemarcateError, match="`header=True` or `header=False`"):
        read("30 2 2\n" + SPACED_CODES)


def test_doubtful_names_are_quoted_with_the_option(read):
    assert 'line 1, "# spring leaf survey"' in read("# spring leaf survey\n" + SPACED).notes[0]
    assert read("# spring leaf survey\n" + SPACED, header=False).features == ["x1", "x2"]


def test_rows_that_are_commented_out_are_counted_apart(read):
    notes = read("# Leaves\na,b,kind\n#1,2,ash\n" + LAST + "% 3,4,oak\n").notes
    assert any(note.startswith("Skipped 2 lines with a row that is commented") for note in notes)


@pytest.mark.parametrize("at", [0, 30])
def test_a_class_of_one_row_is_kept_at_either_end(read, at):
    lines = FIRST.splitlines(True)
    lines.insert(at, "elm,1.5,2.5\n")
    assert read("kind,a,b\n" + "".join(lines)).classes == {"ash": 15, "elm": 1, "oak": 15}


def test_a_column_may_be_named_as_one_of_its_classes(read):
    data = read("a,b,oak\n" + LAST)
    assert (data.features, data.label, data.rows) == (["a", "b"], "oak", 30)


@pytest.mark.parametrize("between", ["\n", ""])
def test_a_second_table_is_refused(read, between):
    with pytest.raises(DemarcateError, match=r"Another table seems to begin at line 3\d"):
        read("a,b,kind\n" + LAST + between + "c,d,sort\n" + LAST)


def test_rows_without_their_last_text_are_unlabelled(read):
    data = read("a,b,kind\n" + LAST + "1.5,2.25\n" * 50)
    assert (len(data.X), data.y.isna().sum()) == (80, 50)


def test_a_quoted_cell_may_span_blocks(read, small_blocks):
    data = read("note,a,b,kind\n" + rows('"see' + "\nmore, 1, 2" * 9 + '",{a},{b},{y}'), label=4)
    assert (data.X.to_numpy().tolist(), data.y.tolist()) == (X, Y)


def test_a_class_that_begins_late_and_after_a_break_is_no_footer(read):
    text = "kind,a,b\n" + "ash,1.5,2.5\nash,2.5,3\n" * 600 + "\n" + "oak,3.5,4\noak,4.5,5\n" * 20
    assert read(text).classes == {"ash": 1200, "oak": 40}


@pytest.mark.parametrize(
    ("top", "features"),
    [
        ("% fat,mass,kind", ["% fat", "mass"]),
        ("% Trees\n% fat,mass,kind", ["fat", "mass"]),
        ("Nuclei,Cells,Cells\nArea,Area,Class", ["Nuclei Area", "Cells Area"]),
        ("Nuclei,Cells,\nArea,Area,kind", ["Nuclei Area", "Cells Area"]),
        ("Cells,Cells,Tube\nArea,Mean,Mean", ["Cells Area", "Cells Mean"]),
        ("Trial 3\nArea,Area,kind", ["Area", "Area (2)"]),
    ],
)
def test_names_keep_their_sign_and_the_row_that_tells_them_apart(read, top, features):
    rows = "".join(f"{n % 7}.5,{n % 5}.25,{'pq'[n % 2]}\n" for n in range(30))
    assert read(f"{top}\n{rows}").features == features


def test_the_upper_header_row_may_have_more_names_than_the_lower(read):
    rows = "".join(f"{n % 7}.5,{n % 5}.25,{n % 3}.1,{'pq'[n % 2]}\n" for n in range(30))
    data = read(f"Nuclei,Cells,Cells,Tube\nArea,Area,Mean,Area\n{rows}")
    assert data.features == ["Nuclei Area", "Cells Area", "Cells Mean"]
