"""Shapes cut into convex pieces, each given by the flat faces that bound it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from demarcate.sketch import Box, Ellipse, Ellipsoid, Line, Polygon, Shape
from demarcate.starts.drawn.circuit import check_size


class Faces(NamedTuple):
    """A convex piece.

    Attributes
    ----------
    normals, midpoints : ndarray of shape (faces, features)
        Each face's outward unit normal, and a point in its middle.
    sizes : ndarray of shape (faces,)
    cuts : ndarray of bool, shape (faces,)
        The faces that it shares with other pieces of its shape.
    closed : ndarray of bool, shape (faces,)
        The faces whose points belong to it.
    middle : ndarray of shape (features,)
        A point well inside.
    """

    normals: np.ndarray
    midpoints: np.ndarray
    sizes: np.ndarray
    cuts: np.ndarray
    closed: np.ndarray
    middle: np.ndarray


def piece_count(shape: Shape) -> int:
    """Return the number of a shape's convex pieces. A combination of other shapes has none."""
    return len(_rings(shape)) if isinstance(shape, Polygon) else int(bool(shape.features))


def faces_of(shape: Shape, center: np.ndarray, unit: np.ndarray, sides: int) -> list[Faces]:
    """Return a shape's pieces in the coordinates (x − center) / unit.

    An ellipse becomes a polygon of some `sides` and the same area, and an ellipsoid a box of the
    same volume.
    """
    if isinstance(shape, Box):
        return [_box(*(shape.ends - center) / unit)]
    if isinstance(shape, Ellipsoid):
        return [_box_for_ellipsoid((shape.center - center) / unit, shape.semi_axes / unit[:, None])]
    return [_outline((path - center) / unit, cuts) for path, cuts in _paths(shape, sides)]


def _outline(path: np.ndarray, cuts: np.ndarray) -> Faces:
    along = np.diff(path, axis=0)
    lengths = np.hypot(*along.T)
    normals = along[:, ::-1] * [1, -1] / lengths[:, None]
    midpoints = path[:-1] + along / 2
    middle = midpoints.mean(axis=0) if len(along) > 1 else midpoints[0] - normals[0]
    return Faces(normals, midpoints, lengths, cuts, np.ones(len(along), bool), middle)


def _box(low: np.ndarray, high: np.ndarray) -> Faces:
    if np.isinf(low).all() and np.isinf(high).all():  # A piece needs a face, however far away.
        low = np.full(len(low), -1e12)
    first = np.where(np.isinf(low), np.where(np.isinf(high), 0, high - 2), low)
    middle = (first + np.where(np.isinf(high), first + 2, high)) / 2
    normals = np.vstack([-np.eye(len(low)), np.eye(len(low))])
    ends, is_low = np.append(low, high), np.repeat([True, False], len(low))
    kept = np.isfinite(ends)
    midpoints = np.where(normals == 0, middle, ends[:, None])[kept]
    ones = np.ones(len(midpoints))
    return Faces(normals[kept], midpoints, ones, ones < 0, is_low[kept], middle)


def _box_for_ellipsoid(center: np.ndarray, semi_axes: np.ndarray) -> Faces:
    directions, radii, _ = np.linalg.svd(semi_axes)
    reach = radii * np.sqrt(np.pi) / 2 / np.exp(gammaln(len(radii) / 2 + 1) / len(radii))
    normals, ones = np.vstack([-directions.T, directions.T]), np.ones(2 * len(radii))
    return Faces(
        normals, center + np.tile(reach, 2)[:, None] * normals, ones, ones < 0, ones > 0, center
    )


def _paths(shape: Shape, sides: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return paths with a convex piece on their left, and which of their edges are cuts."""
    if isinstance(shape, Polygon):
        paths = [np.vstack([ring, ring[:1]]) for ring in _rings(shape)]
        edges = {(*start, *end) for path in paths for start, end in pairwise(path)}
        marked = []
        for path in paths:
            # The two pieces beside a cut run along it in opposite directions.
            is_cut = [(*end, *start) in edges for start, end in pairwise(path)]
            marked.append((path, np.array(is_cut)))
        return marked
    if not isinstance(shape, Ellipse | Line):
        return []
    path = shape.outline()
    if isinstance(shape, Ellipse):
        turns, step = np.linspace(0, 2 * np.pi, sides + 1, retstep=True)
        same_area = np.sqrt(step / np.sin(step))
        circle = same_area * np.column_stack([np.cos(turns), np.sin(turns)])
        path = shape.center + circle @ shape.semi_axes.T
    return [(path, np.zeros(len(path) - 1, bool))]


def _rings(polygon: Polygon) -> list[np.ndarray]:
    return _trapezoids(np.array(polygon.points)) if polygon.even_odd else polygon.convex_pieces()


def _trapezoids(ring: np.ndarray) -> list[np.ndarray]:
    """Cut a polygon that may cross itself into upright strips, in which no edges cross."""
    edges = np.array([ring, np.roll(ring, -1, axis=0)])
    start, end = edges[:, edges[0, :, 0] != edges[1, :, 0]]
    left, right = np.sort([start[:, 0], end[:, 0]], axis=0)
    slopes = (end[:, 1] - start[:, 1]) / (end[:, 0] - start[:, 0])
    with np.errstate(all="ignore"):
        intercepts = start[:, 1] - slopes * start[:, 0]
        meetings = (intercepts[:, None] - intercepts) / (slopes - slopes[:, None])
    within = (meetings > np.maximum.outer(left, left)) & (meetings < np.minimum.outer(right, right))
    least, pieces = 1e-9 * np.ptp(ring, axis=0), list[np.ndarray]()
    for ends in pairwise(np.unique([*ring[:, 0], *meetings[within]])):
        spans = (left <= ends[0]) & (right >= ends[1])
        heights = start[spans, 1:] + slopes[spans, None] * (ends - start[spans, :1])
        for lower, upper in heights[heights.sum(axis=1).argsort()].reshape(-1, 2, 2):
            tall = upper - lower > least[1]
            if tall.any() and ends[1] - ends[0] > least[0]:
                corners = np.array([[*ends, *ends[::-1]], [*lower, *upper[::-1]]]).T
                pieces.append(corners[[True, True, tall[1], tall[0]]])
        check_size(3 * len(pieces) ** 2)
    return pieces
