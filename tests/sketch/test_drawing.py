import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_SKETCH_VERTICES
from demarcate.sketch import Ellipse, Line, Polygon, Sketch

XY = ["x1", "x2"]
TRIANGLE = {
    "kind": "polygon",
    "label": "a",
    "features": ["x", "y"],
    "points": [[0, 0], [1, 0], [0, 1]],
}
ELLIPSE = {
    "kind": "ellipse",
    "label": "b",
    "features": ["x", "y"],
    "center": [2, 2],
    "radii": [1, 0.5],
    "angle": 30,
}
LINE = {
    "kind": "line",
    "label": "c",
    "features": ["x", "z"],
    "points": [[0, 0], [1, 1]],
    "locked": True,
}
FILE = {"version": 1, "otherwise": "noise", "shapes": [TRIANGLE, ELLIPSE, LINE]}
ROWS = pd.DataFrame(
    {"z": [-9, -9, 9, -9], "note": list("pqrs"), "y": [0.2, 2, 0.2, 9], "x": [0.2, 2, 0.2, 9]}
)


def circle(vertices):
    turn = np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    return np.column_stack([np.cos(turn), np.sin(turn)]).tolist()


def test_later_shapes_cover_earlier_ones_and_columns_are_matched_by_name():
    sketch = Sketch.from_dict(FILE)
    assert (sketch.labels, sketch.features) == (["a", "b", "c", "noise"], ["x", "y", "z"])
    assert sketch.predict(ROWS).tolist() == ["a", "b", "c", "noise"]
    assert sketch.predict(ROWS.to_numpy(), list(ROWS)).tolist() == ["a", "b", "c", "noise"]
    assert sketch.predict(ROWS[:0]).shape == (0,)


def test_the_nearest_shape_takes_the_rest():
    sketch = Sketch([Ellipse(0, XY, (0, 0), (1, 1)), Ellipse(1, XY, (5, 0), (2, 2))])
    assert sketch.units() == {"x1": 8, "x2": 4}
    x = np.linspace(-5, 10, 70_000)
    np.testing.assert_array_equal(sketch.predict(pd.DataFrame({0: x, 1: 0})), x > 2)


def test_labels_do_not_depend_on_units(rng, ring, units):
    def drawn(scale):
        return Sketch(
            [
                Line("line", XY, np.array([(-1, 2), (2, 3)]) * scale),
                Polygon("polygon", XY, ring * scale),
                Ellipse("ellipse", XY, (2, 0) * scale, (0.5, 0.2) * scale),
            ]
        )

    points = rng.uniform(-2, 3, (500, 2))
    expected = drawn(np.ones(2)).predict(points)
    assert len(set(expected)) == 3
    np.testing.assert_array_equal(drawn(units).predict(points * units), expected)


def test_labels_that_spell_one_number_are_one_class():
    spellings = ["1", 1, 1.0, 2]
    sketch = Sketch([Ellipse(s, XY, (3 * i, 0), (1, 1)) for i, s in enumerate(spellings)], "+1")
    assert sketch.predict([(x, 0) for x in range(0, 15, 3)]).tolist() == ["1", "1", "1", 2, "1"]
    sketch.check(XY, np.array([1.0, 2.0, 3.0]))


@pytest.mark.parametrize(
    ("features", "classes", "message"),
    [
        ("xyw", None, r'shape 3 \(line "c"\).*column. Missing: "z". Present: "x", "y", "w"'),
        ("xyz", "ac", r'shape 2 \(ellipse "b"\).*label. Missing: "b", "noise". Present: "a", "c"'),
        ("xyz", "abc", r'"otherwise".*Missing: "noise"'),
    ],
)
def test_a_mismatch_lists_what_is_missing_and_what_is_present(features, classes, message):
    with pytest.raises(DemarcateError, match=message):
        Sketch.from_dict(FILE).check(features, classes)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (ROWS.assign(x=np.inf), '"x" contains infinity'),
        (ROWS.assign(x=list("word")), '"x" must hold only numbers'),
        (ROWS.rename(columns={"note": "x"}), "More than one column"),
        (np.zeros((2, 3)), 'Present: "x1", "x2", "x3"'),
        (np.zeros(3), "shape"),
    ],
)
def test_bad_rows_are_refused(X, message):
    with pytest.raises(DemarcateError, match=message):
        Sketch.from_dict(FILE).predict(X)


@pytest.mark.parametrize("dtype", [float, "Float64", object])
@pytest.mark.parametrize(
    ("otherwise", "expected"),
    [("rest", ["b", "a", "rest", "rest", "rest"]), (None, ["b", "a", "a", "b", None])],
)
def test_a_shape_holds_no_row_that_lacks_one_of_its_columns(dtype, otherwise, expected):
    shapes = [Ellipse("a", ("x", "y"), (0, 0), (1, 1)), Line("b", ("x", "z"), [(-1, -1), (1, -1)])]
    rows = [[0, 0, 0], [0, 0, None], [5, 0, None], [0, None, -9], [None, 0, 0]]
    X = pd.DataFrame(rows, columns=["x", "y", "z"]).astype(dtype).assign(note=[*"pqrs", None])
    sketch = Sketch(shapes, otherwise)
    assert sketch.predict(X).tolist() == expected
    assert sketch.predict([[*row, "text"] for row in rows], list(X)).tolist() == expected
    assert (sketch.predict_index(X)[-1] == -1) == (otherwise is None)


def test_a_sketch_survives_its_file_and_pickling(tmp_path):
    sketch = Sketch.from_dict(FILE)
    sketch.save(tmp_path / "gates.json")
    assert json.loads((tmp_path / "gates.json").read_text()) == sketch.to_dict() == FILE
    assert (
        len({sketch, Sketch.load(tmp_path / "gates.json"), pickle.loads(pickle.dumps(sketch))}) == 1
    )


@pytest.mark.parametrize(
    ("shape", "change", "message"),
    [
        (TRIANGLE, {"points": [[0, 0], [1, 1], [1, 0], [0, 1]]}, "from point 1 and from point 3"),
        (TRIANGLE, {"points": [[0, 0], [2, 0], [2, 2], [1, 0], [0, 2]]}, "touches itself"),
        (TRIANGLE, {"points": [[0, 0], [1e5, 1e-7], [3e5, 3e-7]]}, "no area"),
        (TRIANGLE, {"points": []}, "no area"),
        (TRIANGLE, {"points": [[0, 0], [1, 0], [0, np.nan]]}, "finite"),
        (TRIANGLE, {"points": circle(MAX_SKETCH_VERTICES + 1)}, "2,001 vertices"),
        (TRIANGLE, {"points": circle(MAX_SKETCH_VERTICES)}, "past the limit"),
        (TRIANGLE, {"features": ["x", "x"]}, '"x" twice'),
        (TRIANGLE, {"label": ""}, "a label must be"),
        (ELLIPSE, {"radii": [1, 0]}, "radius of 0"),
        (ELLIPSE, {"radii": [1e300, 1]}, "at most"),
        (ELLIPSE, {"angel": 3}, '"angel" is unknown'),
        (LINE, {"points": [[1, 1], [1, 1]]}, "the same"),
        ({"kind": "line", "label": "c"}, {}, '"features" is missing'),
    ],
)
def test_a_bad_shape_is_named(shape, change, message):
    bad = shape | change
    name = rf'^shape 2 \({bad["kind"]} "{bad["label"]}"\): '
    with pytest.raises(DemarcateError, match=f"{name}.*{message}"):
        Sketch.from_dict({"version": 1, "shapes": [LINE, bad]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 4, "new": 1}, "version 4.*Upgrade"),
        ({"shapes": []}, "no shapes"),
        ({"shapes": [{"kind": "star"}]}, "shape 1.*polygon, ellipse, line"),
        ({"otherwize": "a"}, "otherwize"),
    ],
)
def test_a_bad_file_is_named(tmp_path, change, message):
    (tmp_path / "gates.json").write_text(json.dumps(FILE | change))
    with pytest.raises(DemarcateError, match=f"gates.json: .*{message}"):
        Sketch.load(tmp_path / "gates.json")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@st.composite
def damaged_files(draw):
    document = node = copy.deepcopy(FILE)
    while True:
        key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not isinstance(node[key], dict | list) or draw(st.integers(0, 5)) == 0:
            break
        node = node[key]
    damage = draw(st.sampled_from(["replace", "replace", "delete", "bytes"]))
    if damage == "replace":
        node[key] = draw(JSON)
    elif damage == "delete":
        del node[key]
    content = json.dumps(document).encode()
    if damage == "bytes":
        at = draw(st.integers(0, len(content)))
        return content[:at] + draw(st.binary(max_size=2)) + content[at + draw(st.integers(0, 9)) :]
    return content


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(content=damaged_files())
def test_a_damaged_file_is_refused_cleanly_or_still_works(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(content)
    try:
        sketch = Sketch.load(path)
    except DemarcateError as error:
        assert "damaged.json" in str(error)
    else:
        assert Sketch.from_dict(sketch.to_dict()) == sketch
        assert set(sketch.predict(np.eye(len(sketch.features)), sketch.features)) <= {
            *sketch.labels
        }
