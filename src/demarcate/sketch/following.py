"""Moving a sketch's shapes from the rows that they were drawn on to a new sample."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.data.fitting.outliers import without_wild_values
from demarcate.data.sampling import sample_rows
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.matching import MOST_ROWS
from demarcate.drift.reference import Reference
from demarcate.drift.student import maximised
from demarcate.errors import DemarcateError
from demarcate.sketch.geometry import Array
from demarcate.sketch.matching_axes import MatchingAxes, independent_axes
from demarcate.sketch.moving import Limits, mapped
from demarcate.sketch.shapes import Ellipse, Line, Polygon, Shape
from demarcate.sketch.solids import Box, Ellipsoid

_FEWEST_ROWS, _MOST_ROWS = 30, 50_000
# A row is near a border if a step of this many standard deviations takes it across.
_NEAR = 0.25
# Rows farther inside still count a little, for a border that runs through empty space.
_INNER_WEIGHT = 0.02
# The ridge on a shape's own change of size, beside what all shapes share.
_RIDGE = 0.5
_REFINING_STEPS = 12
_OUTSIDE = "(outside)"


class Drawn:
    """The sample that a sketch was drawn on, prepared for moving it to any number of others.

    Its populations play the part of a model's classes: a row belongs to the innermost shape that
    holds it. Shapes of one parent that touch are moved by one linear map of the `MatchingAxes`, so
    that they keep their common borders and their kinds.
    """

    def __init__(self, sketch: Any, X: Any) -> None:
        positions = sketch.positions(X).to_numpy()
        placed = np.flatnonzero(~np.isnan(positions).all(axis=1))
        if len(placed) < _FEWEST_ROWS:
            raise DemarcateError(
                f"The reference has {len(placed)} usable rows. Give the sample that the sketch was "
                f"drawn on, with {_FEWEST_ROWS} or more."
            )
        self.sketch, positions = sketch, positions[placed[sample_rows(len(placed), _MOST_ROWS)]]
        self.masks = sketch.without_axes().masks(positions, sketch.features)
        if sketch.is_unnested and sketch.otherwise is None:
            owners = sketch.without_axes().predict_index(positions, sketch.features)
            names = [*map(str, sketch.labels)]
        else:
            owners = np.full(len(positions), UNLABELLED)
            for at in sketch.order:
                owners[self.masks[:, at]] = at
            names = [shape.name or f"{shape.title} {n}" for n, shape in enumerate(sketch.shapes, 1)]
        present, self.labels, counts = np.unique(owners, return_inverse=True, return_counts=True)
        self.names, self.shares = [[*names, _OUTSIDE][at] for at in present], counts / counts.sum()
        positions = without_wild_values(positions, self.labels)
        self.scales = MatchingAxes.fit(sketch.feature_axes, positions, self.labels)
        self.limits, self.positions = Limits.of(positions), self.scales.forward(positions)
        means = pd.DataFrame(self.positions).mean().fillna(0).to_numpy()
        self.filled = np.where(np.isnan(self.positions), means, self.positions)
        kept, self.follows = independent_axes(sketch.feature_axes, self.filled, self.labels)
        self.reference = Reference.fit(
            self.positions, self.labels, self.shares, np.array(kept, int)
        )
        self.own_misfit = 0.0
        self._calibrate()

    def _calibrate(self) -> None:
        """Keep faults of the reference's description from passing for changes in every sample."""
        with suppress(DemarcateError):  # Any refusal comes again with the first sample.
            own = self._compare(self.positions)
            if own.moved and (reference := self.reference):
                rows = reference.standard(self.positions[sample_rows(len(self.labels), MOST_ROWS)])
                sample, mixture = reference.sample(rows), reference.mixture
                prior = mixture.scales
                for _ in range(_REFINING_STEPS):
                    found = sample.expect(mixture, self.shares)
                    mixture = maximised(mixture, found, prior, len(reference.columns))
                self.reference = replace(reference, mixture=mixture)
                own = self._compare(self.positions)
            if own.moved and own.reference and own.alignment:
                # The description takes in the change that is still found in its own rows.
                self.reference = replace(own.reference, mixture=own.alignment.in_batch)
                own = self._compare(self.positions)
            self.own_misfit = own.misfit_after

    def _compare(self, rows: Array) -> Adaptation:
        unlabelled, features = np.full(len(rows), UNLABELLED), self.sketch.features
        found = Adaptation.fit(
            self.reference, rows, unlabelled, features, self.names, self.shares, closed=False
        )
        misfits = np.maximum([found.misfit_before, found.misfit_after], self.own_misfit)
        before, after = (misfits - self.own_misfit).tolist()
        axes = {axis.name: axis for axis in self.scales.axes}
        return replace(found, misfit_before=before, misfit_after=after, axes=axes)

    def moved_to(self, X: Any) -> Any:
        """Return the sketch for the rows X, with its `adaptation_`."""
        sketch, positions = self.sketch, self.sketch.positions(X).to_numpy()
        found = left = self._compare(self.scales.forward(positions))
        # On an arcsinh, a gain widens dim populations and shifts bright ones. So it is taken out
        # first, and the shapes follow what is left on the axes that undo it.
        scales = self.scales.with_gains(self.filled, self._moves(found))
        if scales.axes != self.scales.axes:
            left = self._compare(scales.forward(positions))
            found = replace(found, misfit_after=left.misfit_after)
        shapes, limits = list(sketch.shapes), Limits.of(positions)
        for group in _groups(sketch) if found.moved else ():
            columns = self._columns(shapes[group[0]])
            matrix, offset = self._map_of(group, left)
            locked = [shapes[at] for at in group if shapes[at].locked]
            for at in (at for at in group if not shapes[at].locked):
                order = [*map(columns.index, self._columns(shapes[at]))]
                linear = matrix[np.ix_(order, order)], offset[order]
                move = partial(self._moved, shapes[at], *linear, scales, locked, limits)
                shapes[at] = mapped(shapes[at], move)
        return replace(sketch, shapes=shapes, adaptation=found)

    def _moves(self, found: Adaptation) -> Array:
        """Return how far each row of the reference has moved on the matching axes."""
        whole, shift = found.forward()
        shared = self.filled @ (whole - np.eye(len(whole))).T + shift
        return (shared + found.shifts.to_numpy()[self.labels]) @ self.follows.T

    def _columns(self, shape: Shape) -> list[int]:
        return [*map(self.sketch.features.index, shape.features)]

    def _moved(
        self,
        shape: Shape,
        matrix: Array,
        offset: Array,
        scales: MatchingAxes,
        locked: Sequence[Shape],
        limits: Limits,
        points: Array,
    ) -> Array:
        """Move a shape's points by a linear map of the matching axes, unless they have to stay."""
        columns = self._columns(shape)
        # A cut at 2 jets means between 1 and 2, and the least move upward must not make it 3.
        counted = self.limits.whole[columns] & limits.whole[columns] & isinstance(shape, Box)
        starts = np.where(counted, np.ceil(points) - 0.5, points)
        after = self.scales.forward(starts, columns) @ matrix.T + offset
        moved = scales.inverse(after, columns)
        # The way there and back would round a point that has not moved.
        stays = after == scales.forward(starts, columns)
        moved = np.where(stays | counted & (np.ceil(moved) == np.ceil(points)), points, moved)
        for name, j, old, new in zip(shape.features, columns, points.T, moved.T, strict=True):
            new[:] = self.limits.kept_on_their_side(j, old, new, limits)
            for other in locked:  # A border in common with a locked shape must not open a gap.
                shared = np.isin(old, _corners(other)[:, other.features.index(name)])
                new[shared] = old[shared]
        return moved

    def _map_of(self, group: Sequence[int], found: Adaptation) -> tuple[Array, Array]:
        """Return the linear map that best follows the rows near some shapes' borders."""
        shapes, parent = [self.sketch.shapes[at] for at in group], self.sketch.parents[group[0]]
        columns, (whole, shift) = self._columns(shapes[0]), found.forward()
        matrix, offset, moves = whole[np.ix_(columns, columns)], shift[columns], self._moves(found)
        if any(isinstance(shape, Box) for shape in shapes):
            matrix = np.diag(np.abs(np.diag(matrix)))
        for n, j in enumerate(columns):
            if not self.follows[j, j] and self.follows[j].any():
                slope, offset[n] = np.polyfit(self.filled[:, j], moves[:, j], 1)
                matrix[n, n] = max(1 + slope, 0.1)
        held = ~np.isnan(self.positions[:, columns]).any(axis=1)
        held &= True if parent is None else self.masks[:, parent]
        if not held.any():
            return matrix, offset
        points = self.filled[held][:, columns]
        residuals = points + moves[held][:, columns] - points @ matrix.T - offset

        def inside(step: Any) -> np.ndarray:
            features, at = shapes[0].features, self.scales.inverse(points + step, columns)
            return np.array([s.contains(at[:, [*map(features.index, s.features)]]) for s in shapes])

        usual, doubts = inside(0), found.uncertainty()[columns]
        piles = self.scales.forward(self.limits.piles)[:, columns]
        for j, step in enumerate(_NEAR * np.diag(points.std(axis=0))):
            crossings = sum((inside(sign * step) != usual).any(axis=0) for sign in (-1, 1))
            # Saturated rows stay at their limit, and do not show where the other borders go.
            piled = np.isclose(points[:, j], piles[:, j, None]).any(axis=0)
            weights = (crossings + _INNER_WEIGHT * usual.any(axis=0)) * ~piled + 1e-9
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
    """Yield the positions of shapes that share a parent and axes, and that touch."""
    panels: dict[Any, list[int]] = {}
    for at, shape in enumerate(sketch.shapes):
        if shape.features:
            panels.setdefault((sketch.parents[at], frozenset(shape.features)), []).append(at)
    for members in panels.values():
        low, high = np.array([_extent(sketch.shapes[at]) for at in members]).swapaxes(0, 1)
        reach = (low[:, None] <= high).all(axis=2)
        count, parts = scipy.sparse.csgraph.connected_components(reach & reach.T, directed=False)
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


def _corners(shape: Shape) -> Array:
    """Return the vertices of a shape, or the ends of a box."""
    if isinstance(shape, Polygon | Line):
        return np.array(shape.points)
    return shape.ends if isinstance(shape, Box) else np.empty((0, len(shape.features)))
