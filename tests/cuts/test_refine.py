import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

from demarcate import DemarcateError, Sketch
from demarcate.datasets import hard2d
from demarcate.errors import DemarcateWarning
from demarcate.sketch import Axis, Box, Ellipse, Line, Polygon
from demarcate.sketch.geometry import cross
from demarcate.sketch.refining.coordinates import Coordinates
from demarcate.sketch.refining.soft_sketch import SoftSketch
from demarcate.sketch.samples import Sample

XY = ("x1", "x2")
TRUE_BOX = Sketch([Box("in", XY, (0.3, 0.2), (0.7, 0.6))], "out")
ROUGH_BOX = Box("in", XY, (0.2, 0.3), (0.6, 0.75))


def rows(count, truth=TRUE_BOX, seed=0):
    X = np.random.default_rng(seed).random((count, 2))
    return X, truth.predict(X)


def error(sketch, X, y):
    return np.mean(sketch.predict(X) != y)


def test_the_gradient_matches_finite_differences(random_sketches, table):
    rng = np.random.default_rng(0)
    for sketch in (x for x in random_sketches[:11] if x.otherwise or x.is_unnested):
        units = [rng.uniform(1, 2, len(shape.features)) for shape in sketch.shapes]
        positions, labels = sketch.positions(table[:80]).to_numpy(), rng.integers(3, size=80)
        soft = SoftSketch(sketch, units, positions, labels, rng.random(80))
        coordinates = Coordinates(sketch, units, ())
        moves = 0.02 * rng.normal(size=coordinates.size)

        def loss(moves, soft=soft, coordinates=coordinates):
            return soft.loss(coordinates.numbers(moves), 0.3)

        expected = approx_fprime(moves, lambda moves: loss(moves)[0], 1e-7)
        np.testing.assert_allclose(coordinates.pull_back(loss(moves)[1]), expected, 1e-3, 1e-3)


@pytest.mark.parametrize(
    "rough",
    [
        ROUGH_BOX,
        Box("in", XY, (0.45, 0.35), (0.55, 0.45)),
        Polygon("in", XY, [(0.2, 0.3), (0.62, 0.1), (0.8, 0.7), (0.35, 0.5)]),
    ],
)
def test_a_rough_shape_finds_a_true_box(rough):
    refined = Sketch([rough], "out").refine(*rows(500))
    assert error(refined, *rows(20_000, seed=1)) < 0.02
    assert type(refined.shapes[0]) is type(rough) and refined.report_.error < 0.03


def test_four_trapezoids_improve_and_stay_quadrilaterals():
    lobes = [
        Polygon(1, XY, [(-0.1, c - 0.25), (0.92, c - 0.08), (0.92, c + 0.08), (-0.1, c + 0.25)])
        for c in (-0.75, -0.25, 0.25, 0.75)
    ]
    refined = Sketch(lobes, -1).refine(*hard2d(1000))
    assert error(refined, *hard2d(20_000, seed=1)) < 0.08
    assert [len(shape.points) for shape in refined.shapes] == [4] * 4
    # Neighbouring lobes begin at one point.
    assert refined.shapes[0].points[3] == refined.shapes[1].points[0] != lobes[1].points[0]


def test_units_and_axes_do_not_matter_and_numbers_are_round():
    X, y = rows(300)
    table = pd.DataFrame({"mass": 10 ** X[:, 0], "time": 1e9 + 1e6 * X[:, 1]})
    drawn = Box("in", ("log", "time"), (0.2, 1e9 + 3e5), (0.6, 1e9 + 7.5e5))
    (box,) = Sketch([drawn], "out", [Axis("log", "mass", scale="log")]).refine(table, y).shapes
    np.testing.assert_allclose(box.ends - [0, 1e9], [[0.3, 2e5], [0.7, 6e5]], rtol=0.1)
    assert (box.ends[:, 1] % 1000 == 0).all() and round(box.low[0], 3) == box.low[0]


def test_shared_borders_stay_shared():
    def drawing(x, y, top):
        return Sketch(
            [
                Box("left", XY, high=(x, None)),
                Polygon("low", XY, [(x, -1), (2, -1), (2, y), (x, y)]),
                Polygon("tip", XY, [(0.75, y), (1.25, y), (0.9, top)]),
            ],
            "rest",
        )

    left, low, tip = drawing(0.5, 0.5, 0.8).refine(*rows(400, drawing(0.4, 0.4, 1))).shapes
    assert low.points[0][0] == low.points[3][0] == left.high[0] == pytest.approx(0.4, abs=0.02)
    start, end = np.array(low.points[2:])
    assert abs(cross(end - start, tip.points[:2] - start)).max() < 1e-12 < abs(end[1] - 0.5)


def test_locks_hold_with_their_parents_and_on_axes():
    shapes = [
        ROUGH_BOX,
        Box(None, ["x1"], [0.85], name="parent"),
        Ellipse("in", XY, (0.9, 0.9), (0.1, 0.1), within="parent", locked=True),
    ]
    refined = Sketch(shapes, "out").refine(*rows(300), lock="x2")
    assert refined.shapes[1:] == tuple(shapes[1:])
    assert refined.shapes[0].ends[:, 1].tolist() == [0.3, 0.75] and refined.shapes[0].low[0] > 0.25


@pytest.mark.parametrize("count", [1, 6, 200])
def test_a_right_drawing_is_kept_under_few_or_noisy_labels(count):
    X, y = rows(count)
    y = np.where(np.random.default_rng(1).random(count) < 0.2, "in", y)
    refined = TRUE_BOX.refine(X, y)
    assert refined == TRUE_BOX and refined.report_.error == error(TRUE_BOX, X, y)


def test_shapes_without_otherwise_move_their_common_border():
    truth = Sketch([Line("a", XY, [(0, 0.3), (1, 0.5)])], "b")
    drawn = Sketch([Ellipse(x, XY, (0.5, at), (0.3, 0.1)) for x, at in (("a", 0.9), ("b", 0.3))])
    refined = drawn.refine(*rows(300, truth))
    assert error(refined, *rows(2000, truth, 1)) < 0.04 and refined.otherwise is None


def test_other_classes_belong_outside_and_gates_take_the_datas_classes():
    X, y = rows(300)
    y = np.where(y == "in", y, np.where(X[:, 0] > 0.5, "right", "left"))
    assert Sketch([ROUGH_BOX]).refine(X, y).report_.error < 0.04
    gates = Sketch([Box("P1", XY, ROUGH_BOX.low, ROUGH_BOX.high, name="P1")], "ungated")
    with pytest.warns(DemarcateWarning, match='"P1" is "in"'):
        refined = gates.refine(X, y)
    assert refined.labels == gates.labels and refined.report_.error < 0.04


def test_labels_must_match():
    with pytest.raises(DemarcateError, match="Label the shapes as the data does"):
        TRUE_BOX.refine(rows(4)[0], [1, 2, 1, 2])
    with pytest.raises(DemarcateError, match="No row has a label"):
        TRUE_BOX.refine(rows(4)[0], None)


@pytest.mark.parametrize(
    "neighbour",
    [
        Line("left", ("x", "y"), [(0.5, 0), (0.5, 1)]),
        Polygon("left", ("x", "y"), [(-1, -1), (0.5, -1), (0.5, 2), (-1, 2)]),
    ],
)
def test_an_edge_that_is_longer_than_the_side_of_a_box_stays_on_it(neighbour):
    X = pd.DataFrame(np.random.default_rng(0).random((300, 2)), columns=["x", "y"])
    y = np.where(X.x > 0.6 + 0.2 * X.y, "right", "left")
    box = Box("right", ("x", "y"), [0.5, 0.05], [2, 0.95])
    outline, box = Sketch([neighbour, box], "none").refine(X, y).shapes
    assert box.low[0] > 0.6 and [x for x, _ in outline.points].count(box.low[0]) == 2


def test_samples_follow_the_refined_gates_unless_they_have_their_own():
    X = pd.DataFrame({"x": np.linspace(0, 1, 100)})
    drawn, own = (Sketch([Box("high", ["x"], [low])], "low") for low in (0.4, 0.3))
    study = Sketch(drawn.shapes, "low", samples=[Sample("a", drawn), Sample("b", own)])
    refined = study.refine(X, np.where(X.x > 0.6, "high", "low"))
    assert refined.shapes != drawn.shapes
    assert [sample.gates.shapes for sample in refined.samples] == [refined.shapes, own.shapes]
