"""Sketches with axes, names, nesting, boxes, ellipsoids and combinations."""

import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from demarcate.errors import DemarcateError
from demarcate.sketch import And, Axis, Box, Ellipse, Ellipsoid, Line, Not, Or, Polygon, Sketch

FIXTURE = Path(__file__).parents[1] / "fixtures" / "sketch-2.json"
XY = ("x", "y")
ROWS = pd.DataFrame(
    {"size": [100, 100, 100, 2, np.nan], "A": [1000, 0, 0, 1000, 0], "B": [500, 1000, 0, 500, 0]},
    index=list("abcde"),
)


def test_the_version_2_fixture_keeps_its_meaning():
    sketch = Sketch.load(FIXTURE)
    assert sketch.predict(ROWS).tolist() == ["G", "R", 0, "rest", "rest"]
    held = {name: "".join(ROWS.index[rows]) for name, rows in sketch.members(ROWS).items()}
    assert held == {
        **{"cells": "abc", "green": "a", "red": "b", "red only": "b"},
        **{"stained": "ab", "blank": "c", "bow tie": "d"},
    }
    assert sketch.parents == (None, 0, 0, None, None, 0, None)
    assert sketch.to_dict() == json.loads(FIXTURE.read_text())
    assert pickle.loads(pickle.dumps(sketch)) == sketch
    assert sketch.members(ROWS[:0]).shape == (0, 7)


def test_positions_serve_the_sketch_without_its_axes():
    sketch = Sketch.load(FIXTURE)
    positions = sketch.positions(ROWS)
    assert positions.loc["a", "log size"] == 2
    assert sketch.without_axes().members(positions).equals(sketch.members(ROWS))


@pytest.mark.parametrize("seed", range(3))
def test_random_nestings_agree_with_testing_every_shape_on_every_row(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(70_000, 3)), columns=[*XY, "z"])
    X = X.mask(rng.random(X.shape) < 0.01)
    values = X.assign(z=np.arcsinh(X.z))
    shapes, expected = [], {}
    for number in range(30):
        pair = list(rng.choice(X.columns, 2, replace=False))
        earlier = list(expected)
        common = {"name": f"s{number}", "within": rng.choice([None, *earlier[-4:]])}
        if number % 5 < 4:
            shape = [
                Box(None, pair, [rng.normal(-1), None], [None, rng.normal(1)], **common),
                Polygon(None, pair, rng.normal(0, 3, (3, 2)), **common),
                Ellipse(None, pair, rng.normal(0, 0.5, 2), (2, 1), 30, **common),
                Line(None, pair, rng.normal(size=(2, 2)), **common),
            ][number % 5]
            own = shape.contains(values[pair].fillna(0)) & values[pair].notna().all(axis=1)
        else:
            first, second = map(str, rng.choice(earlier, 2))
            a, b = expected[first], expected[second]
            shape, own = [
                (And(None, first, second, **common), a & ~b),
                (Or(None, first, second, **common), a | ~b),
                (Not(None, [first, second], **common), ~a & ~b),
            ][number % 3]
        shapes.append(shape)
        expected[shape.name] = own & expected.get(shape.within, True)
    members = Sketch(shapes[::-1], axes=[Axis("z", scale="arcsinh")]).members(X)
    assert members[list(expected)].equals(pd.DataFrame(expected))
    assert members.any().sum() > 5


def test_a_box_holds_its_low_end_and_not_its_high_end():
    values = [[-np.inf], [1], [2], [np.inf], [np.nan]]
    assert Box(1, ["x"], [1], [2]).contains(values).tolist() == [0, 1, 0, 0, 0]
    assert Box(1, ["x"], low=[2]).contains(values).tolist() == [0, 0, 1, 1, 0]
    assert Box(1, ["x"], high=[2]).contains(values).tolist() == [1, 1, 0, 0, 0]


def test_an_ellipsoid_is_a_mahalanobis_ball():
    rng = np.random.default_rng(0)
    root, points = rng.normal(size=(3, 3)), rng.normal(size=(500, 3))
    shape = Ellipsoid(1, [*XY, "z"], [0, 1, 0], root @ root.T, 4)
    distances = cdist(points, [shape.center], "mahalanobis", VI=np.linalg.inv(root @ root.T))
    assert shape.contains(points).tolist() == (distances[:, 0] <= 2).tolist()
    assert shape.semi_axes @ shape.semi_axes.T == pytest.approx(4 * root @ root.T)


def test_a_pentagram_has_a_hole_by_the_even_odd_rule():
    turns = np.arange(5) * 4 * np.pi / 5
    star = Polygon(1, XY, np.column_stack([np.cos(turns), np.sin(turns)]), even_odd=True)
    assert star.contains([[0, 0], [0.8, 0], [1, 0], [-0.8, 0]]).tolist() == [0, 1, 1, 0]


def test_only_a_flat_sketch_gives_the_rest_to_the_nearest_shape():
    disc = Ellipse("a", ("x1", "x2"), (0, 0), (1, 1), name="disc")
    assert Sketch([disc]).predict([[5, 5]]).tolist() == ["a"]
    nested = Sketch([disc, Box("b", ["x1"], low=[0], within="disc")])
    assert nested.predict([[5, 5], [0.5, 0], [-0.5, 0]]).tolist() == [None, "b", "a"]
    assert Sketch([replace(disc, label=None)]).predict([[0, 0]]).tolist() == [None]
    assert nested.with_labels({"disc": 1}, 0).predict([[5, 5], [0.5, 0]]).tolist() == [0, 1]


def test_features_match_markers_and_tables_saved_after_compensation():
    frame = pd.DataFrame({"FL1": [1, 9], "Comp-FL2": [9, 9]})
    frame.attrs["markers"] = {"FL1": "CD4"}
    axis = Axis("Comp-FL2", "FL2", compensation="file")
    sketch = Sketch([Box("T", ["CD4", "Comp-FL2"], low=[5, 5])], "other", [axis])
    assert sketch.predict(frame).tolist() == ["other", "T"]
    with pytest.raises(DemarcateError, match=r'shape 1 .*Missing: "CD8".*"FL1 \(CD4\)"'):
        Sketch([Box("T", ["CD8"], low=[5])]).predict(frame)


def box(name, within=None, **more):
    return {"kind": "box", "name": name, "within": within, "features": ["x"], "low": [0], **more}


ELLIPSOID = {"kind": "ellipsoid", "features": XY, "center": [0, 0]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"shapes": [box("a", "b"), box("b", "a")]}, "in a cycle"),
        ({"shapes": [{"kind": "not", "name": "a", "of": "a"}]}, 'in a cycle: "a"'),
        ({"shapes": [box("a", "b")]}, 'no shape is called "b". The names are: "a"'),
        ({"shapes": [box("a"), box("a")]}, "1 and 2 are both called"),
        ({"shapes": [box("0"), *(box(f"{n + 1}", f"{n}") for n in range(900))]}, "901 levels"),
        ({"shapes": [box(f"{n}") for n in range(5000)]}, "past the limit"),
        ({"shapes": [box(" ")]}, "blank"),
        ({"shapes": [box("a", high=[-1])]}, "above its high end"),
        ({"shapes": [box("a", high=[1, 2])]}, "an entry for each feature"),
        ({"shapes": [{"kind": "and"}]}, "combines nothing"),
        ({"shapes": [ELLIPSOID | {"covariance": [[1, 1], [1, 1]]}]}, "invertible"),
        ({"shapes": [ELLIPSOID | {"covariance": [[1, 0]]}]}, "each row and column"),
        ({"axes": [{"name": "x"}, {"name": "x"}]}, "Two axes"),
        ({"axes": [{"name": "x"}] * 501}, "501 axes"),
        ({"axes": [{"name": "x", "compensation": "mine"}]}, '"compensations" lacks'),
        ({"version": 1}, 'set "version" to 2'),
    ],
)
def test_bad_sketches_are_refused(content, message):
    with pytest.raises(DemarcateError, match=message):
        Sketch.from_dict({"version": 2, "shapes": [box("a")], **content})
