"""Each kind of shape as some numbers, and how deep a point lies inside it as a function of them.

A shape's numbers are an array with a column for each of its features: a box's two ends, the points
of a polygon or a line, or an ellipsoid's center followed by its semi-axes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from demarcate.sketch import geometry
from demarcate.sketch.geometry import Array
from demarcate.sketch.shapes import Ellipse, Line, Polygon, Shape
from demarcate.sketch.solids import Box, Ellipsoid

#: Rounding moves a border by at most about this fraction of its shape's size.
RESOLUTION = 0.005
_TURNS = np.linspace(0, 2 * np.pi, 32, endpoint=False)
# Times an ellipse's numbers, it gives a polygon of the same area.
_CIRCLE = np.column_stack([np.ones(32), 1.003 * np.cos(_TURNS), 1.003 * np.sin(_TURNS)])


class Depths(NamedTuple):
    """The distance of each point from a shape's border: positive inside, and negative outside.

    `pull_back` turns a gradient with respect to them into one for the shape's numbers.
    """

    values: Array
    pull_back: Callable[[Array], Array]


def numbers_of(shape: Shape) -> Array:
    """Return a shape's numbers. The open ends of a box are infinite, and a combination has none."""
    if isinstance(shape, Box):
        return shape.ends
    if isinstance(shape, Polygon | Line):
        return np.array(shape.points)
    if isinstance(shape, Ellipse | Ellipsoid):
        return np.vstack([shape.center, shape.semi_axes.T])
    return np.empty((0, 0))


def with_numbers(shape: Shape, numbers: Array) -> Shape:
    """Undo `numbers_of`. This raises if the numbers make no such shape."""
    if np.array_equal(numbers, numbers_of(shape)):
        return shape
    values: Any = [[None if np.isinf(x) else x for x in row] for row in numbers.tolist()]
    if isinstance(shape, Box):
        return replace(shape, low=values[0], high=values[1])
    if isinstance(shape, Polygon | Line):
        return replace(shape, points=values)
    semi_axes = numbers[1:].T
    if isinstance(shape, Ellipsoid):
        exact = semi_axes @ semi_axes.T / shape.distance_square
        covariance: Any = [[float(f"{x:.12g}") for x in row] for row in exact]
        return replace(shape, center=values[0], covariance=covariance)
    assert isinstance(shape, Ellipse)
    return _rounded(shape.with_semi_axes(values[0], semi_axes))


def _rounded(ellipse: Ellipse) -> Ellipse:
    """Give the radii and the angle the fewest digits that leave the outline where it is."""
    outline = ellipse.outline()
    for digits in range(2, 17):
        first, second, angle = (float(f"{x:.{digits}g}") for x in (*ellipse.radii, ellipse.angle))
        near = replace(ellipse, radii=(first, second), angle=angle)
        if (abs(near.outline() - outline) <= RESOLUTION * np.ptp(outline, axis=0) / 2).all():
            break
    return near


def depths(shape: Shape, numbers: Array, points: Array) -> Depths:
    """Return the depths of points (rows, features), in a shape of this kind with these numbers."""
    if isinstance(shape, Box):
        return _box_depths(numbers, points)
    if isinstance(shape, Polygon):
        return _polygon_depths(numbers, points)
    if isinstance(shape, Line):
        return _line_depths(numbers, points)
    if isinstance(shape, Ellipse):
        # As a polygon, so that these are true distances, by which the nearest shape is found.
        values, pull_back = _polygon_depths(_CIRCLE @ numbers, points)
        return Depths(values, lambda slopes: _CIRCLE.T @ pull_back(slopes))
    return _ellipsoid_depths(numbers, points)


def _box_depths(ends: Array, points: Array) -> Depths:
    """Measure to the nearest end from inside, and to the one that is most exceeded from outside."""
    margins = np.hstack([points - ends[0], ends[1] - points])
    nearest = margins.argmin(axis=1)

    def pull_back(slopes: Array) -> Array:
        return np.bincount(nearest, slopes, ends.size).reshape(ends.shape) * [[-1], [1]]

    return Depths(margins[np.arange(len(points)), nearest], pull_back)


def _line_depths(ends: Array, points: Array) -> Depths:
    direction, offsets = ends[1] - ends[0], points - ends[0]
    normal = np.array([-direction[1], direction[0]]) / np.hypot(*direction)
    along = offsets @ direction / (direction @ direction)
    return Depths(
        offsets @ normal, lambda slopes: -np.outer([slopes @ (1 - along), slopes @ along], normal)
    )


def _polygon_depths(ring: Array, points: Array) -> Depths:
    nearest = geometry.nearest_edges(ring, points)[0]
    following = (nearest + 1) % len(ring)
    edges, offsets = ring[following] - ring[nearest], points - ring[nearest]
    along = np.clip((offsets * edges).sum(axis=1) / ((edges**2).sum(axis=1) + 1e-300), 0, 1)
    offsets -= along[:, None] * edges
    distances, signs = np.hypot(*offsets.T), np.where(geometry.inside_ring(ring, points), 1, -1)

    def pull_back(slopes: Array) -> Array:
        # The nearest point of the border moves with the two ends of its edge.
        pulls = offsets.T * (-signs * slopes / (distances + 1e-300))
        ends, fractions = np.append(nearest, following), np.append(1 - along, along)
        return np.transpose(
            [np.bincount(ends, np.tile(x, 2) * fractions, len(ring)) for x in pulls]
        )

    return Depths(signs * distances, pull_back)


def _ellipsoid_depths(numbers: Array, points: Array) -> Depths:
    """Measure along the ray from the center, in units of the geometric mean of the radii."""
    center, inverse = numbers[0], np.linalg.pinv(numbers[1:])
    mean_radius = abs(np.linalg.det(numbers[1:])) ** (1 / len(center))
    whitened = (points - center) @ inverse
    radii = np.linalg.norm(whitened, axis=1)
    values = mean_radius * (1 - radii)

    def pull_back(slopes: Array) -> Array:
        pulls = (whitened * (mean_radius * slopes / (radii + 1e-300))[:, None]) @ inverse.T
        by_size = slopes @ values / len(center) * inverse.T
        return np.vstack([pulls.sum(axis=0), whitened.T @ pulls + by_size])

    return Depths(values, pull_back)
