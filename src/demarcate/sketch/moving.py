"""A shape's image under a map of its axes, as a shape of the same kind."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.sketch.geometry import Array
from demarcate.sketch.shapes import Ellipse, Line, Polygon, Shape
from demarcate.sketch.solids import Box, Ellipsoid

# A border within this share of a column's range from its limit is meant to lie at that limit.
_AT_LIMIT = 0.01
_NEIGHBOURS, _PILE = 5, 3


@dataclass(frozen=True, eq=False)
class Limits:
    """The ends of a sample's columns at which rows pile up, as where a detector saturates.

    Attributes
    ----------
    piles : ndarray of shape (2, columns)
        The lowest and highest value, or NaN if it is not much commoner than its neighbours.
    ranges : ndarray of shape (columns,)
    whole : ndarray of bool, shape (columns,)
        Which columns have only whole numbers.
    """

    piles: Array
    ranges: Array
    whole: np.ndarray

    @classmethod
    def of(cls, rows: Array) -> Self:
        """Find the limits of some rows."""
        piles, ranges = np.full((2, rows.shape[1]), np.nan), np.zeros(rows.shape[1])
        for j, column in enumerate(rows.T):
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if len(values) > 2 * _NEIGHBOURS:
                ranges[j] = np.ptp(values)
                for end, inward in ((0, counts), (-1, counts[::-1])):
                    if inward[0] >= _PILE * inward[1 : 1 + _NEIGHBOURS].mean():
                        piles[end, j] = values[end]
        return cls(piles, ranges, np.count_nonzero(rows % 1 > 0, axis=0) == 0)

    def kept_on_their_side(self, j: int, old: Array, new: Array, later: "Limits") -> Array:
        """Correct moved positions in column j, so that no border passes a `later` sample's pile.

        A gain does not move a limit, so a border at or beyond one keeps its distance from it.
        """
        for side, was, now in zip((-1, 1), self.piles[:, j], later.piles[:, j], strict=True):
            if not np.isnan(now):
                was = now if np.isnan(was) else was
                at_limit = side * (old - was) >= -_AT_LIMIT * self.ranges[j]
                inner = side * np.minimum(side * new, side * (now + _AT_LIMIT * (old - was)))
                new = np.where(at_limit, old + (now - was), inner)
        return new


def mapped(shape: Shape, move: Callable[[Array], Array]) -> Shape:
    """Return the shape with its vertices, or the ends of its diameters, moved by a function.

    That is its exact image if the function is linear. A box needs one that keeps the axes apart.
    """
    if isinstance(shape, Polygon | Line):
        points: Any = move(np.array(shape.points)).tolist()
        try:
            return replace(shape, points=points)
        except DemarcateError:  # A map that is not linear can push a vertex across a nearby edge.
            return (
                replace(shape, points=points, even_odd=True)
                if isinstance(shape, Polygon)
                else shape
            )
    if isinstance(shape, Box):
        ends = np.where(np.isinf(shape.ends), shape.ends, move(shape.bounds()))
        ends[1] = ends.max(axis=0)
        low, high = (tuple(None if np.isinf(x) else x for x in own) for own in ends.tolist())
        return replace(shape, low=low, high=high)
    assert isinstance(shape, Ellipse | Ellipsoid)
    reach = np.ptp(shape.bounds(), axis=0) / 2
    starts = shape.center + np.vstack([np.diag(reach), -np.diag(reach)])
    if np.array_equal(ends := move(starts), starts) or not reach.all():
        return shape
    ahead, behind = np.split(ends, 2)
    matrix, center = (ahead - behind).T / (2 * reach), (np.diag(ahead + behind) / 2).tolist()
    if isinstance(shape, Ellipsoid):
        covariance = (matrix @ shape.covariance @ matrix.T).tolist()
        return replace(shape, center=center, covariance=covariance)
    return shape.with_semi_axes(center, matrix @ shape.semi_axes)
