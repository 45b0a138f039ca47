import pytest

from demarcate.errors import DemarcateError
from demarcate.tables import read_for_model

NUMBERS = [[1.5, 2.5], [4.5, 3.5]] * 6


def table(header, template):
    rows = [template.format(a=a, b=b, n=row % 2) for row, (a, b) in enumerate(NUMBERS)]
    return ("data.csv", "\n".join([header, *rows]).encode())


@pytest.mark.parametrize(
    ("features", "label", "header", "template"),
    [
        (["a", "b"], "kind", "kind,extra,B,a", "{n},7,{b},{a}"),
        (["a", "b"], "kind", "a,b,truth", "{a},{b},{n}.0"),
        (["a", "b"], "kind", "", "{a},{b},{n}"),
        (["x1", "x2"], "column 1", "", "{n},{a},{b}"),
        (["x1", "x2"], "column 1", "", "{a},{b},{n}"),
        (["x1", "x2"], None, "p,q,kind", "{a},{b},{n}"),
        (["x1", "x2"], None, "x2,x1,kind", "{b},{a},{n}"),
    ],
)
def test_columns_are_matched(model, features, label, header, template):
    data = read_for_model(table(header, template), model(features, [0, 1], label))
    assert (data.features, data.X.to_numpy().tolist()) == (features, NUMBERS)
    assert data.y.tolist() == [0, 1] * 6


def test_a_file_may_lack_the_label(model):
    source, fitted = table("", "{a},{b}"), model(["x1", "x2"], [0, 1], "column 1")
    data = read_for_model(source, fitted, require_label=False)
    assert (data.X.to_numpy().tolist(), data.y) == (NUMBERS, None)
    with pytest.raises(DemarcateError, match="`label`"):
        read_for_model(source, fitted)


@pytest.mark.parametrize(
    ("features", "header", "template", "message"),
    [
        (["a", "b"], "a,c,kind", "{a},{b},{n}", 'Missing: "b". Present: "a", "c"'),
        (["x1", "x2"], "x2,q,kind", "{a},{b},{n}", 'Missing: "x1"'),
        (["x1", "x2"], "", "{a},{b},{a},{n}", "names do not tell"),
        (["x1", "x2"], "", "{a},{b},{a}", "names do not tell"),
        (["x1", "x2"], "", "{n},{a},{n}", "names do not tell"),
        (["x1", "x2"], "", "{n},{a}", "looks like the label"),
    ],
)
def test_doubt_is_refused(model, features, header, template, message):
    with pytest.raises(DemarcateError, match=message):
        read_for_model(table(header, template), model(features, [0, 1], None))


def test_features_can_be_given(model):
    data = read_for_model(table("q,p,kind", "{b},{a},{n}"), model(classes=[0, 1]), None, ["p", 1])
    assert data.X.to_numpy().tolist() == NUMBERS


def test_labels_are_spelled_as_the_classes(model):
    source = ("data.csv", b"a,b,kind\n1,2,7\n1,2,NA\n1,2,\n1,2,new\n")
    data = read_for_model(source, model(classes=["007", "NA"]))
    assert data.y.tolist() == ["007", "NA", None, "new"]
    assert 'The model was not trained on the labels "new".' in data.notes
    with pytest.raises(DemarcateError, match="the model's classes are"):
        read_for_model(source, model())


def test_one_file_of_a_class_is_labelled_by_its_name(model):
    data = read_for_model(("low.csv", b"a,b\n1.5,2.5\n"), model(label="file"))
    assert data.y.tolist() == ["low"]


def test_a_sparse_file_may_lack_the_last_features(model):
    data = read_for_model(("data", b"+1 1:2\n-1 2:3\n"), model(["x1", "x2", "x3"], [-1, 1]))
    assert (data.X.to_numpy().tolist(), data.y.tolist()) == ([[2, 0, 0], [0, 3, 0]], [1, -1])


@pytest.mark.parametrize(
    ("training", "test", "expected"),
    [
        (b"1 0:1 1:2 2:3\n0 1:4\n", b"1 1:5 2:6\n0 1:7\n", [[0, 5, 6], [0, 7, 0]]),
        (b"1 1:2 2:3\n0 1:4\n", b"1 0:9 1:5 2:6\n0 1:7\n", [[5, 6], [7, 0]]),
        (b"1 1:2 2:3\n0 1:4\n", b"1 1:5 7:6\n0 2:7\n", [[5, 0], [0, 7]]),
    ],
)
def test_sparse_files_are_matched_by_index(model, read, training, test, expected):
    fitted = model(read(training).features, [0, 1], "label")
    assert read_for_model(("test", test), fitted).X.to_numpy().tolist() == expected


def test_a_model_with_default_names_reads_indices_from_0(model):
    fitted = model(["x1", "x2", "x3"], [0, 1], "label")
    data = read_for_model(("test", b"1 0:1 2:3\n0 1:4\n"), fitted)
    assert data.X.to_numpy().tolist() == [[1, 0, 3], [0, 4, 0]]
    without_0 = ("test", b"1 2:3\n0 1:4\n")
    assert "`features` as x0,x1" in read_for_model(without_0, fitted).notes[0]
    data = read_for_model(without_0, fitted, features=["x0", "x1", "x2"])
    assert data.X.to_numpy().tolist() == [[0, 0, 3], [0, 4, 0]]


@pytest.mark.parametrize("count", [2, 3])
def test_a_clock_is_matched_by_position_only_if_the_model_has_room_for_it(model, count):
    text = "".join(f"{n / 4},{a},{b},{n % 2}\n" for n, (a, b) in enumerate(NUMBERS))
    data = read_for_model(("data", text.encode()), model(["x1", "x2", "x3"][:count], [0, 1], None))
    assert data.X.to_numpy()[:, -2:].tolist() == NUMBERS
