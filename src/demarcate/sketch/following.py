"""Moving a sketch's shapes from the rows that they were drawn on to a new sample."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from demarcate.batches.adaptation import Adaptation
from demarcate.batches.reference import Reference
from demarcate.batches.student import spread_rows
from demarcate.data.classes import UNLABELLED
from demarcate.errors import DemarcateError
from demarcate.preprocessing.outliers import without_wild_values
from demarcate.sketch.geometry import Array
from demarcate.sketch.shapes import Ellipse, Line, Polygon, Shape
from demarcate.sketch.solids import Box, Ellipsoid

_FEWEST_ROWS, _MOST_ROWS = 30, 50_000
# A row is near a border if a step of this many standard deviations takes it across.
_NEAR = 0.25
# Rows farther inside still count a little, for a border that runs through empty space.
_INNER_WEIGHT = 0.02
# The ridge on a shape's own change of size, beside what all shapes share.
_RIDGE = 0.5
_OUTSIDE = "(outside)"


class Drawn:
    """The sample that a sketch was drawn on, prepared for moving it to any number of others.

    Its populations play the part of a model's classes: a row belongs to the innermost shape that
    holds it. Shapes of one parent that touch are moved by one linear map, so that they keep their
    common borders and their kinds.
    """

    def __init__(self, sketch: Any, X: Any) -> None:
        positions = sketch.positions(X).to_numpy()
        placed = np.flatnonzero(~np.isnan(positions).all(axis=1))
        if len(placed) < _FEWEST_ROWS:
            raise DemarcateError(
                f"The reference has {len(placed)} usable rows. Give the sample that the sketch was "
                f"drawn on, with {_FEWEST_ROWS} or more."
            )
        self.sketch, positions = sketch, positions[placed[spread_rows(len(placed), _MOST_ROWS)]]
        self.masks = sketch.without_axes().masks(positions, sketch.features)
        if sketch.is_flat and sketch.otherwise is None:
            owners = sketch.without_axes().predict_index(positions, sketch.features)
            names = [*map(str, sketch.labels)]
        else:
            owners = np.full(len(positions), UNLABELLED)
            for at in sketch.order:
                owners[self.masks[:, at]] = at
            names = [shape.name or f"{shape.title} {n}" for n, shape in enumerate(sketch.shapes, 1)]
        present, self.labels, counts = np.unique(owners, return_inverse=True, return_counts=True)
        self.names, self.shares = [[*names, _OUTSIDE][at] for at in present], counts / counts.sum()
        self.positions = without_wild_values(positions, self.labels)
        columns = np.arange(len(sketch.features))
        self.reference = Reference.fit(self.positions, self.labels, self.shares, columns)

    def moved_to(self, X: Any) -> Any:
        """Return the sketch for the rows X, with its `adaptation_`."""
        sketch, rows = self.sketch, self.sketch.positions(X).to_numpy()
        unlabelled = np.full(len(rows), UNLABELLED)
        found = Adaptation.fit(
            self.reference, rows, unlabelled, sketch.features, self.names, self.shares, closed=False
        )
        shapes = list(sketch.shapes)
        for group in _groups(sketch) if found.moved else ():
            features = shapes[group[0]].features
            matrix, offset = self._map_of(group, found)
            for at in group:
                order = [features.index(name) for name in shapes[at].features]
                shapes[at] = mapped(shapes[at], matrix[np.ix_(order, order)], offset[order])
        moved = sketch.with_shapes(shapes)
        axes = {axis.name: axis for axis in sketch.axes}
        vars(moved)["adaptation_"] = replace(found, axes=axes)
        return moved

    def _map_of(self, group: Sequence[int], found: Adaptation) -> tuple[Array, Array]:
        """Return the linear map that best follows the rows near some shapes' borders."""
        shapes, parent = [self.sketch.shapes[at] for at in group], self.sketch.parents[group[0]]
        columns = [self.sketch.features.index(name) for name in shapes[0].features]
        whole, shift = found.forward()
        matrix, offset = whole[np.ix_(columns, columns)], shift[columns]
        if any(isinstance(shape, Box) for shape in shapes):
            matrix = np.diag(np.abs(np.diag(matrix)))
        held = ~np.isnan(self.positions[:, columns]).any(axis=1)
        held &= True if parent is None else self.masks[:, parent]
        if not held.any():
            return matrix, offset
        rows = self.positions[held]
        rows = np.where(np.isnan(rows), np.nanmean(self.positions, axis=0), rows)
        targets = rows @ whole.T + shift + found.shifts.to_numpy()[self.labels[held]]
        points = rows[:, columns]
        residuals = targets[:, columns] - points @ matrix.T - offset

        def inside(step: Any) -> np.ndarray:
            features, at = shapes[0].features, points + step
            return np.array([s.contains(at[:, [*map(features.index, s.features)]]) for s in shapes])

        usual, doubts = inside(0), found.uncertainty()[columns]
        for j, step in enumerate(_NEAR * np.diag(points.std(axis=0))):
            crossings = sum((inside(sign * step) != usual).any(axis=0) for sign in (-1, 1))
            weights = crossings + _INNER_WEIGHT * usual.any(axis=0) + 1e-9
            along = points @ matrix[j] + offset[j]
            center = np.average(along, weights=weights)
            mean = np.average(residuals[:, j], weights=weights)
            slope = np.average((along - center) * residuals[:, j], weights=weights)
            slope /= np.average((along - center) ** 2, weights=weights) + _RIDGE * along.var() or 1
            gain = np.clip(1 + slope, 0.5, 2)
            row, start = gain * matrix[j], gain * (offset[j] - center) + center + mean
            # Populations differ between samples, and a move that this could explain is not made.
            move = np.average((points @ row + start - points[:, j]) ** 2, weights=weights)
            trust = max(1 - doubts[j] ** 2 / move, 0) if move else 0
            matrix[j], offset[j] = trust * row + (1 - trust) * np.eye(len(row))[j], trust * start
        return matrix, offset


def _groups(sketch: Any) -> Iterator[list[int]]:
    """Yield the positions of unlocked shapes that share a parent and axes, and that touch."""
    panels: dict[Any, list[int]] = {}
    for at, shape in enumerate(sketch.shapes):
        if shape.features and not shape.locked:
            panels.setdefault((sketch.parents[at], frozenset(shape.features)), []).append(at)
    for members in panels.values():
        low, high = np.array([_extent(sketch.shapes[at]) for at in members]).swapaxes(0, 1)
        reach = (low[:, None] <= high).all(axis=2)
        count, parts = connected_components(reach & reach.T, directed=False)
        yield from ([members[n] for n in np.flatnonzero(parts == part)] for part in range(count))


def _extent(shape: Shape) -> Array:
    """Return a box around a shape, with its features in sorted order."""
    if isinstance(shape, Line):
        return np.array([[-np.inf] * 2, [np.inf] * 2])
    ends = shape.ends if isinstance(shape, Box) else shape.bounds()
    # An ellipse has no border in common with another, so only its center counts.
    if isinstance(shape, Ellipse | Ellipsoid):
        ends = np.array([shape.center] * 2)
    return ends[:, np.argsort(shape.features)]


def mapped(shape: Shape, matrix: Array, offset: Array) -> Shape:
    """Return a shape's image under x → matrix · x + offset. For a box, `matrix` is diagonal."""
    if np.array_equal(matrix, np.eye(len(matrix))) and not offset.any():
        return shape
    if isinstance(shape, Polygon | Line):
        points: Any = (np.array(shape.points) @ matrix.T + offset).tolist()
        return replace(shape, points=points)
    if isinstance(shape, Box):
        ends = shape.ends * np.diag(matrix) + offset
        low, high = (tuple(None if np.isinf(x) else x for x in own) for own in ends.tolist())
        return replace(shape, low=low, high=high)
    assert isinstance(shape, Ellipse | Ellipsoid)
    center = (matrix @ shape.center + offset).tolist()
    if isinstance(shape, Ellipsoid):
        covariance = (matrix @ shape.covariance @ matrix.T).tolist()
        return replace(shape, center=center, covariance=covariance)
    directions, radii, turn = np.linalg.svd(matrix @ shape.semi_axes)
    # The first radius stays the one that is nearest to the image of the old first radius.
    first = int(np.abs(turn[:, 0]).argmax())
    x, y = directions[:, first] * np.sign(turn[first, 0])
    angle = float(np.degrees(np.arctan2(y, x))) + 0.0
    return replace(shape, center=center, radii=radii[[first, 1 - first]].tolist(), angle=angle)
