"""Placing a table's rows in a sketch: which shapes hold each row, and which one labels it."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from demarcate.data.axes import AxisReader, MissingColumnsError
from demarcate.errors import DemarcateError
from demarcate.sketch.checks import first_user
from demarcate.sketch.nesting import GatedRows

if TYPE_CHECKING:
    from demarcate.sketch.sketch import Sketch

_BLOCK_ROWS = 65_536


def masks(sketch: "Sketch", X: Any, features: Sequence[str] | None) -> NDArray[np.bool_]:
    """Return which shapes hold each row, of shape (rows, shapes)."""
    return masks_and_off_axis(sketch, X, features)[0].T


def masks_and_off_axis(
    sketch: "Sketch", X: Any, features: Sequence[str] | None
) -> tuple[NDArray[np.bool_], np.ndarray]:
    """Return the `masks` of shape (shapes, rows), and how many rows each shape could not place."""
    parts, off_axis = zip(
        *((x.masks, x.off_axis) for x in _blocks(sketch, X, features)), strict=True
    )
    return np.hstack(parts), np.sum(off_axis, axis=0)


def owners(sketch: "Sketch", X: Any, features: Sequence[str] | None) -> NDArray[np.intp]:
    """Return the position of the shape that labels each row, or else the number of shapes."""
    return np.concatenate([_owners(sketch, block) for block in _blocks(sketch, X, features)])


def _blocks(sketch: "Sketch", X: Any, features: Sequence[str] | None) -> Iterator[GatedRows]:
    """Yield the rows in blocks that stay in the processor's cache. There is at least one."""
    try:
        reader = AxisReader(sketch.feature_axes, X, features)
    except MissingColumnsError as error:
        problem = str(error).replace("The data", "the data", 1)
        raise DemarcateError(f"{first_user(sketch, error.missing)}: {problem}") from error
    for start in range(0, reader.rows or 1, _BLOCK_ROWS):
        yield GatedRows(sketch.shapes, sketch.order, reader, start, _BLOCK_ROWS)


def _owners(sketch: "Sketch", block: GatedRows) -> NDArray[np.intp]:
    no_shape = len(sketch.shapes)
    found = np.full(block.count, no_shape)
    for position, shape in enumerate(sketch.shapes):
        if shape.label is not None:
            found[block.masks[position]] = position
    if sketch.otherwise is None and sketch.is_unnested:
        outside = np.flatnonzero(found == no_shape)
        found[outside] = _nearest_shapes(sketch, block, outside)
    return found


def _nearest_shapes(sketch: "Sketch", block: GatedRows, rows: np.ndarray) -> NDArray[np.intp]:
    """Return each row's nearest shape, among those whose features it has. The last wins a tie."""
    units = sketch.units()
    nearest = np.full(len(rows), len(sketch.shapes))
    shortest = np.full(len(rows), np.inf)
    for position, shape in enumerate(sketch.shapes):
        points = block.points(shape, rows)
        placed = np.flatnonzero(np.isfinite(points).all(axis=1))
        distances = shape.distance(points[placed], [units[name] for name in shape.features])
        is_farther = distances > shortest[placed]
        nearest[placed[~is_farther]] = position
        shortest[placed] = np.fmin(shortest[placed], distances)
    return nearest
