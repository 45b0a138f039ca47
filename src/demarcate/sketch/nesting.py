"""Shapes that depend on one another: in what order they are evaluated, and on which rows."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from demarcate.data.axes import AxisReader
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_SKETCH_DEPTH, check_limit
from demarcate.sketch.combinations import Combination, Mask
from demarcate.sketch.geometry import Array
from demarcate.sketch.shapes import Shape


def evaluation_order(shapes: Sequence[Shape]) -> tuple[int, ...]:
    """Return the shapes' positions, each after those that it refers to. Refuse bad references."""
    places: dict[str, int] = {}
    for at, shape in enumerate(shapes):
        if shape.name is not None and places.setdefault(shape.name, at) != at:
            raise DemarcateError(
                f"Shapes {places[shape.name] + 1} and {at + 1} are both called "
                f"{quoted(shape.name)}. Rename one."
            )
    for number, shape in enumerate(shapes, 1):
        if unknown := [name for name in shape.references if name not in places]:
            advice = f"The names are: {listed(places)}." if places else 'Give one that "name".'
            raise DemarcateError(
                f"shape {number} ({shape.title}): no shape is called {quoted(unknown[0])}. {advice}"
            )
    needs = {at: [places[name] for name in shape.references] for at, shape in enumerate(shapes)}
    try:
        order = tuple(TopologicalSorter(needs).static_order())
    except CycleError as error:
        circle = listed(shapes[at].name for at in error.args[1][1:])
        raise DemarcateError(
            f"These shapes depend on themselves, in a cycle: {circle}. Remove one reference."
        ) from None
    depths: dict[int, int] = {}
    for at in order:
        depths[at] = 1 + max((depths[other] for other in needs[at]), default=0)
    check_limit(max(depths.values()), MAX_SKETCH_DEPTH, "levels of nesting", "Use fewer.")
    return order


class GatedRows:
    """Which of up to `size` rows, from row `start` on, each shape holds.

    A shape is tested on its parent's rows only, and a row is placed on an axis at most once.

    Attributes
    ----------
    count : int
        The number of rows.
    masks : ndarray of bool, of shape (shapes, count)
    off_axis : ndarray of int, of shape (shapes,)
        How many of its parent's rows have no position on a shape's features.
    """

    def __init__(
        self,
        shapes: Sequence[Shape],
        order: Sequence[int],
        reader: AxisReader,
        start: int,
        size: int,
    ) -> None:
        self.count = min(size, reader.rows - start)
        self.masks = np.zeros((len(shapes), self.count), dtype=bool)
        self.off_axis = np.zeros(len(shapes), dtype=int)
        self._reader, self._start = reader, start
        self._positions: dict[str, tuple[Array, Mask]] = {}
        membership = {shape.name: self.masks[at] for at, shape in enumerate(shapes) if shape.name}
        every = np.arange(self.count)
        for at in order:
            shape = shapes[at]
            rows = every if shape.within is None else np.flatnonzero(membership[shape.within])
            if isinstance(shape, Combination):
                self.masks[at][rows] = shape.combine(membership)[rows]
            else:
                points = self.points(shape, rows)
                self.off_axis[at] = np.count_nonzero(np.isnan(points.T).any(axis=0))
                # Gaps and infinite positions make NaN, which fails every test for being inside.
                with np.errstate(invalid="ignore", over="ignore"):
                    self.masks[at][rows] = shape.contains(points)

    def points(self, shape: Shape, rows: NDArray[np.intp]) -> Array:
        """Return the positions of some rows on a shape's features, of shape (rows, features)."""
        points = np.empty((len(shape.features), len(rows)))
        for place, name in enumerate(shape.features):
            if name not in self._positions:
                self._positions[name] = np.empty(self.count), np.zeros(self.count, dtype=bool)
            values, known = self._positions[name]
            if (new := rows[~known[rows]]).size:
                values[new], known[new] = self._reader.read(name, new + self._start), True
            points[place] = values[rows]
        return points.T
