"""Plane geometry on arrays. A ring is a polygon's corners, of shape (corners, 2), not closed."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

#: In a ring scaled to the unit square, points closer than this count as equal.
TOLERANCE = 1e-10


def cross(u: Array, v: Array) -> Array:
    """Return the cross product of plane vectors: positive when `v` points to the left of `u`."""
    return u[..., 0] * v[..., 1] - u[..., 1] * v[..., 0]


def side(start: Array, end: Array, point: Array) -> Array:
    """Return 1 for a point left of the line, −1 right of it, 0 on it to within `TOLERANCE`."""
    along, out = end - start, point - start
    area = cross(along, out)
    longest = np.maximum(abs(along).max(axis=-1), abs(out).max(axis=-1))
    return np.sign(area) * (abs(area) > TOLERANCE * longest)


def to_unit_square(ring: Array) -> Array:
    """Scale each axis to [0, 1], after which no decision depends on the columns' units."""
    extent = np.ptp(ring, axis=0)
    return (ring - ring.min(axis=0)) / np.where(extent > 0, extent, 1)


def signed_area(ring: Array) -> float:
    """Return the area of a ring, negative when it runs clockwise."""
    spokes = ring - ring[0]
    return float(cross(spokes[:-1], spokes[1:]).sum() / 2)


def turning_points(ring: Array) -> list[int]:
    """Return the indices of a unit-square ring's vertices, except repeated and collinear ones."""
    kept: list[int] = []
    for position, point in enumerate(ring):
        while len(kept) > 1 and not side(ring[kept[-2]], ring[kept[-1]], point):
            kept.pop()
        kept.append(position)
    while len(kept) > 2:
        if not side(*ring[[kept[-2], kept[-1], kept[0]]]):
            kept.pop()
        elif not side(*ring[[kept[-1], kept[0], kept[1]]]):
            kept.pop(0)
        else:
            break
    return kept


def first_crossing(ring: Array) -> tuple[int, int] | None:
    """Return two edges, not neighbours, that cross or touch in a ring in the unit square."""
    ends = np.roll(ring, -1, axis=0)
    low, high = np.minimum(ring, ends) - TOLERANCE, np.maximum(ring, ends)
    for edge, (a, b) in enumerate(zip(ring, ends, strict=True)):
        # The last edge is a neighbour of the first.
        others = np.arange(edge + 2, len(ring) - 1 if edge == 0 else len(ring))
        others = others[((low[others] <= high[edge]) & (high[others] >= low[edge])).all(axis=1)]
        if others.size:
            c, d = ring[others], ends[others]
            meet = (side(a, b, c) * side(a, b, d) <= 0) & (side(c, d, a) * side(c, d, b) <= 0)
            if meet.any():
                return edge, int(others[meet][0])
    return None


def inside_ring(ring: Array, points: Array) -> NDArray[np.bool_]:
    """Return which points lie inside a ring or on it, by ray casting to the right."""
    # Sorted by height, the points level with an edge form one slice.
    order = np.argsort(points[:, 1])
    x, y = points[order, 0], points[order, 1]
    odd, on_edge = np.zeros((2, len(points)), dtype=bool)
    for a, b in zip(ring, np.roll(ring, -1, axis=0), strict=True):
        (x0, y0), (x1, y1) = (a, b) if a[1] <= b[1] else (b, a)
        rows = slice(y.searchsorted(y0, "left"), y.searchsorted(y1, "right"))
        leftness = (x1 - x0) * (y[rows] - y0) - (y1 - y0) * (x[rows] - x0)
        odd[rows] ^= (leftness > 0) & (y[rows] < y1)
        on_edge[rows] |= (leftness == 0) & (x[rows] >= min(x0, x1)) & (x[rows] <= max(x0, x1))
    inside = np.empty_like(odd)
    inside[order] = odd | on_edge
    return inside


def distance_to_ring(ring: Array, points: Array) -> Array:
    """Return each point's distance to the nearest edge of a ring."""
    return nearest_edges(ring, points)[1]


def nearest_edges(ring: Array, points: Array) -> tuple[NDArray[np.intp], Array]:
    """Return the first corner of the edge that is nearest to each point, and the distance to it."""
    x, y = np.ascontiguousarray(points.T)
    nearest, least = np.zeros(len(points), np.intp), np.full(len(points), np.inf)
    for edge, (x0, y0, dx, dy) in enumerate(np.hstack([ring, np.roll(ring, -1, axis=0) - ring])):
        u, v = x - x0, y - y0
        along = np.clip((u * dx + v * dy) / (dx * dx + dy * dy or 1), 0, 1)
        squares = (u - along * dx) ** 2 + (v - along * dy) ** 2
        nearest[squares < least] = edge
        np.minimum(least, squares, out=least)
    return nearest, np.sqrt(least)


def distance_to_ellipse(semi_axes: Array, points: Array) -> Array:
    """Return the distance of outside points to the image of the unit circle under a 2 × 2 matrix.

    Along the principal axes, with radii r, the nearest point to p is r² p / (r² + t) for the t at
    which ‖r p / (r² + t)‖ = 1. The reciprocal of that norm is concave and almost linear in t, so
    Newton's method on it climbs to the root from below in a few steps.
    """
    directions, radii, _ = np.linalg.svd(semi_axes)
    r = np.maximum(radii, TOLERANCE**2)[:, None]
    p = np.maximum(abs(points @ directions).T, TOLERANCE**2)
    t = np.maximum((r * (p - r)).max(axis=0), 0)
    for _ in range(50):
        terms = (r * p / (r**2 + t)) ** 2
        total = terms.sum(axis=0)
        if (total < 1 + 1e-13).all():
            break
        t = np.maximum(t + (np.sqrt(total) - 1) * total / (terms / (r**2 + t)).sum(axis=0), 0)
    return t * np.hypot(*(p / (r**2 + t)))
