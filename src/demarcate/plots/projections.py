"""The outline of any shape on one or two of its features."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from demarcate.plots.points import Array
from demarcate.sketch import Box, Ellipsoid, Line, Polygon, Shape
from demarcate.sketch.geometry import cross

# The points along an edge. They crowd toward its ends, where a scale tends to bend it most.
_STEPS = np.linspace(0, 1, 60)


def projection(shape: Shape, shown: Sequence[str], limits: Array) -> Array:
    """Return a path of shape (points, len(shown)). Open ends reach just beyond `limits`.

    On one feature the path is the two ends of a range.
    """
    places = [shape.features.index(name) for name in shown]
    low, high = (limits + np.outer(np.ptp(limits, axis=1), [-1, 1])).T
    if isinstance(shape, Box):
        ends = np.clip(shape.ends[:, places], low, high)
        if len(shown) == 1:
            return ends
        return np.column_stack([ends[[0, 1, 1, 0, 0], 0], ends[[0, 0, 1, 1, 0], 1]])
    if isinstance(shape, Ellipsoid):
        block = np.array(shape.covariance)[np.ix_(places, places)] * shape.distance_square
        variances, directions = np.linalg.eigh((block + block.T) / 2)
        turn = np.linspace(0, 2 * np.pi, 361)
        circle = np.column_stack([np.cos(turn), np.sin(turn)]) * np.sqrt(variances.clip(0))
        return np.array(shape.center)[places] + circle @ directions.T
    if isinstance(shape, Line):
        return _densified(_half_plane(shape, *np.array([low, high])[:, places])[:, places])
    if isinstance(shape, Polygon):
        return _densified(np.array([*shape.points, shape.points[0]])[:, places])
    return shape.outline()[:, places]


def _half_plane(line: Line, low: Array, high: Array) -> Array:
    """Return the closed outline of the part of a rectangle that lies on a line's side."""
    start, end = line.outline()
    corners = np.array([low, (high[0], low[1]), high, (low[0], high[1]), low])
    heights = cross(end - start, corners - start)
    kept = []
    for (a, b), (first, second) in zip(pairwise(corners), pairwise(heights), strict=True):
        if first >= 0:
            kept.append(a)
        if (first >= 0) != (second >= 0):
            kept.append(a + (b - a) * first / (first - second))
    return np.reshape([*kept, *kept[:1]], (-1, 2))


def _densified(path: Array) -> Array:
    """Add points along each edge, so that it bends truly when it is shown on another scale."""
    fractions = np.sin(np.sin(_STEPS * np.pi / 2) ** 2 * np.pi / 2) ** 2
    return (path[:-1, None] + fractions[:, None] * np.diff(path, axis=0)[:, None]).reshape(-1, 2)
