import pytest

from demarcate.errors import DemarcateError
from demarcate.tables import read_dataset, read_for_model

DATA = "a.csv", b"a,b\n1.5,7\n0.2,3\n4.1,9\n2.2,1\n3.3,4\n"
LABELS = ["high", "low", "low", "high", "low"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("high\nlow\nlow\nhigh\nlow\n", "label"),
        ('"high"\r\n"low"\r\n"low"\r\n"high"\r\n"low"', "label"),
        ("kind\nhigh\nlow\nlow\nhigh\nlow\n\n", "kind"),
        ("id,kind\n1,high\n2,low\n3,low\n4,high\n5,low\n", "kind"),
    ],
)
def test_labels_come_from_their_own_file(text, name, model):
    labels = "labels.csv", text.encode()
    for data in (
        read_dataset(DATA, label_file=labels),
        read_for_model(DATA, model(), label_file=labels),
    ):
        assert (data.y.tolist(), data.label, data.features) == (LABELS, name, ["a", "b"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kind\nx\n\ny\nx\ny\n", ["x", None, "y", "x", "y"]),
        ("kind\n\nx\ny\nx\n\n", [None, "x", "y", "x", None]),
        ("0\n1\n1\n0\n2\n", [0, 1, 1, 0, 2]),
        (
            "kind\nB cell\nCD4 T\nB cell\nCD4 T\nNK cell\n",
            ["B cell", "CD4 T", "B cell", "CD4 T", "NK cell"],
        ),
    ],
)
def test_empty_lines_numbers_and_spaces_keep_their_rows(text, expected):
    assert read_dataset(DATA, label_file=("l.csv", text.encode())).y.tolist() == expected


def test_label_chooses_among_the_columns():
    labels = "l.csv", b"coarse,fine\nx,p\ny,q\nx,r\ny,q\nx,p\n"
    assert read_dataset(DATA, "fine", label_file=labels).y.tolist() == list("pqrqp")


def test_each_file_must_have_its_number_of_rows():
    short, long = ("short.csv", b"k\nx\ny\nx\ny\n"), ("long.csv", b"k\nx\ny\nx\ny\nx\ny\n")
    with pytest.raises(DemarcateError, match=r"4 rows in short\.csv, but 5 in a\.csv"):
        read_dataset([DATA, DATA], label_file=[short, long])


def test_files_with_label_files_are_groups():
    labels = "l.csv", "\n".join(LABELS).encode()
    data = read_dataset([DATA, ("b.csv", DATA[1])], label_file=[labels, labels])
    assert data.groups.tolist() == ["a.csv"] * 5 + ["b.csv"] * 5
