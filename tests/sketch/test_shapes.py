import numpy as np
import pytest
from matplotlib.path import Path
from scipy.spatial import ConvexHull, KDTree

from demarcate.errors import DemarcateError
from demarcate.sketch import Ellipse, Line, Polygon

XY = ("x", "y")
SQUARE = [(0, 0), (2, 0), (2, 2), (0, 2)]
COMB = [
    (0, 0),
    (5, 0),
    (5, 3),
    (4, 3),
    (4, 1),
    (3, 1),
    (3, 3),
    (2, 3),
    (2, 1),
    (1, 1),
    (1, 3),
    (0, 3),
]


def sampled_distance(outline, points, per_edge):
    dense = np.linspace(outline[:-1], outline[1:], per_edge).reshape(-1, 2)
    return KDTree(dense).query(points)[0]


def test_a_polygon_agrees_with_matplotlib_in_any_units(rng, ring, units):
    points = rng.uniform(-0.3, 1.3, (500, 2))
    polygon = Polygon("a", XY, (ring + 100) * units)
    inside = Path(ring).contains_points(points)
    np.testing.assert_array_equal(polygon.contains((points + 100) * units), inside)
    expected = np.where(inside, 0, sampled_distance(np.vstack([ring, ring[0]]), points, 500))
    np.testing.assert_allclose(polygon.distance((points + 100) * units, units), expected, atol=2e-3)


def test_points_on_the_outline_are_inside():
    grid = np.mgrid[-1:4, -1:4].reshape(2, -1).T
    expected = ((grid >= 0) & (grid <= 2)).all(axis=1)
    for points in SQUARE, SQUARE[::-1]:
        np.testing.assert_array_equal(Polygon("a", XY, points).contains(grid), expected)


def test_repeated_closing_and_collinear_vertices_change_nothing(rng, ring, units):
    thirds = np.linspace(ring, np.roll(ring, -1, axis=0), 4, axis=1).reshape(-1, 2)
    padded = np.roll(thirds, rng.integers(8), axis=0) * units
    corners = Polygon("a", XY, np.vstack([padded, padded[0]])).corners
    np.testing.assert_allclose(np.sort(corners / units, axis=0), np.sort(ring, axis=0))


def test_crossing_is_found_exactly_when_matplotlib_finds_it(rng, units):
    for _ in range(10):
        ring = rng.random((5, 2))
        edges = [Path(ring[[i - 1, i]]) for i in range(5)]
        if any(edges[i].intersects_path(edges[i - 2], filled=False) for i in range(5)):
            with pytest.raises(DemarcateError, match="crosses"):
                Polygon("a", XY, ring * units)
        else:
            assert len(Polygon("a", XY, ring * units).corners) == 5


def test_convex_pieces_tile_the_polygon_in_any_units(rng, ring, units):
    pieces = Polygon("a", XY, ring).convex_pieces()
    points = rng.random((2000, 2))
    cover = sum(Path(piece).contains_points(points).astype(int) for piece in pieces)
    np.testing.assert_array_equal(cover, Path(ring).contains_points(points))
    for piece in pieces:
        anticlockwise = ConvexHull(piece).vertices
        assert np.roll(anticlockwise, -anticlockwise.argmin()).tolist() == list(range(len(piece)))
    scaled = Polygon("a", XY, ring * units).convex_pieces()
    np.testing.assert_allclose(np.vstack(scaled) / units, np.vstack(pieces))


@pytest.mark.parametrize("degrees", [0, 30, 45, 90])
@pytest.mark.parametrize(
    ("points", "count"),
    [(SQUARE, 1), ([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], 2), (COMB, 4)],
)
def test_plain_shapes_are_cut_into_the_fewest_pieces(points, count, degrees):
    turned = np.array(points) @ [1, 1j] * np.exp(1j * np.radians(degrees))
    polygon = Polygon("a", XY, np.column_stack([turned.real, turned.imag]))
    assert len(polygon.convex_pieces()) == count


def test_an_ellipse_holds_what_its_outline_holds(rng):
    ellipse = Ellipse(
        "a", XY, rng.normal(size=2), 10 ** rng.uniform(-2, 0.5, 2), rng.normal() * 200
    )
    points, units = rng.normal(size=(300, 2)) * 2, rng.uniform(0.5, 2, 2)
    outline = ellipse.outline()
    inside = Path(outline).contains_points(points)
    np.testing.assert_array_equal(ellipse.contains(points), inside)
    expected = np.where(inside, 0, sampled_distance(outline / units, points / units, 30))
    np.testing.assert_allclose(ellipse.distance(points, units), expected, atol=2e-3)
    np.testing.assert_allclose(ellipse.bounds(), [outline.min(0), outline.max(0)], atol=1e-3)


def test_an_ellipses_angle_is_anticlockwise_in_data_units():
    ellipse = Ellipse("a", XY, (0, 0), (2, 0.1), angle=45)
    assert ellipse.contains([(1, 1), (1, -1), (1.5, 1.5)]).tolist() == [True, False, False]


@pytest.mark.parametrize(("radii", "angle"), [((1e6, 1e-6), 180), ((1e-6, 1e6), -90)])
def test_an_ellipse_in_very_unequal_units(radii, angle):
    ellipse, units = Ellipse("a", XY, (0, 0), radii, angle), np.array([1e6, 1e-6])
    points = np.random.default_rng(0).normal(size=(200, 2))
    expected = np.maximum(np.hypot(*points.T) - 1, 0)
    np.testing.assert_allclose(ellipse.distance(points * units, units), expected, atol=1e-9)


def test_a_line_claims_its_left():
    line = Line("a", XY, [(0, 0), (1e6, 1e-6)])
    points = [(0, 1e-6), (1e6, 0)]
    assert line.contains(points).tolist() == [True, False]
    np.testing.assert_allclose(line.distance(points, (1e6, 1e-6)), [0, np.sqrt(0.5)])


def test_a_shape_built_in_python_names_itself():
    with pytest.raises(DemarcateError, match='ellipse "a": it has a radius of 0'):
        Ellipse("a", XY, (0, 0), (1, 0))


def test_numpy_values_become_plain_ones():
    assert Polygon(np.int64(1), np.array(XY), np.array(SQUARE)) == Polygon(1, XY, SQUARE)
