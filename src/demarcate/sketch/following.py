"""Moving a sketch's shapes from the rows that they were drawn on to a new sample."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from demarcate.data.axes import Axis
from demarcate.data.classes import UNLABELLED
from demarcate.data.corrections import Affine
from demarcate.data.fitting.outliers import without_wild_values
from demarcate.data.sampling import sampled
from demarcate.data.scales import Scale
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.alignment import Alignment
from demarcate.drift.correction import forward_map
from demarcate.drift.explanations import Explanations, too_few_rows
from demarcate.drift.matching import with_new_prevalences
from demarcate.drift.reference import Reference
from demarcate.drift.sizes import FEWEST_ROWS, FITTED_ROWS, TALLIED_ROWS
from demarcate.errors import DemarcateError, listed
from demarcate.sketch.checks import locked_parts
from demarcate.sketch.counting import population_rows, row_count
from demarcate.sketch.geometry import Array
from demarcate.sketch.matching_axes import is_clock, matching_scale
from demarcate.sketch.moving import Limits, mapped
from demarcate.sketch.registration import AxisLandmarks, Drift, memberships
from demarcate.sketch.shapes import Line, Polygon, Shape
from demarcate.sketch.solids import Box

if TYPE_CHECKING:
    from demarcate.sketch.sketch import Sketch


class Drawn:
    """The sample that a sketch was drawn on, prepared for moving it to any number of others.

    Its populations play the part of a model's classes: a row belongs to the innermost shape that
    holds it. All shapes on an axis get the same move, so they keep their common borders.
    """

    def __init__(self, sketch: "Sketch", X: Any) -> None:
        self.sketch = sketch = sketch.without_samples()
        positions = self._positions(X)
        if len(positions) < FEWEST_ROWS:
            raise DemarcateError(
                f"The reference has {len(positions)} usable rows. Give the sample that the sketch "
                f"was drawn on, with {FEWEST_ROWS} or more."
            )
        labels = _populations(sketch, positions)
        self.limits, axes = Limits.of(positions), sketch.feature_axes
        values = self._values(without_wild_values(positions, labels))
        self.scales = [
            matching_scale(x, own, labels) for x, own in zip(axes, values.T, strict=True)
        ]
        rows = self._matching_positions(values)
        measured = [j for j, axis in enumerate(axes) if not is_clock(axis, positions[:, j])]
        prevalences = np.bincount(labels) / len(labels)
        self.reference = Reference.fit(rows, labels, prevalences, np.array(measured, int))
        self.landmarks = {
            j: AxisLandmarks.of(self.reference, column, self.scales[j], rows)
            for column, j in enumerate(self.reference.columns.tolist())
        }

    def on_axes_of(self, gates: "Sketch") -> "Drawn":
        """Return it for the same shapes on a sample's own axes, which have that sample's matrix."""
        other = copy(self)
        other.sketch = gates
        return other

    def moved_to(self, X: Any, lock: Collection[str] = ()) -> "Sketch":
        """Return the sketch for the rows X. The shapes and the axes named in `lock` stay."""
        sketch, positions = self.sketch, self._positions(X)
        staying, still_axes = locked_parts(sketch, lock)
        names, before = population_rows(sketch, X)
        width, rows = len(sketch.features), row_count(sketch, X)
        unchanged = np.eye(width), np.zeros(width), np.zeros((len(names), width))
        counted = np.tile(before / max(rows, 1), (2, 1)), np.tile(before, (2, 1))
        found = Adaptation(sketch.features, names, rows, *unchanged, *counted)
        if len(positions) < FEWEST_ROWS:
            return replace(sketch, adaptation=replace(found, notes=(too_few_rows(len(positions)),)))

        # An axis on which no shape can move still helps to tell the populations apart.
        moving = {x for at, s in enumerate(sketch.shapes) if at not in staying for x in s.features}
        is_still = np.array([x in still_axes or x not in moving for x in sketch.features])
        values = self._values(without_wild_values(positions, np.full(len(positions), UNLABELLED)))
        matrix, offset, disputed = self._drift(values, may_turn=not is_still.any())
        misfits = self._misfit(values), self._misfit(_undone(values, matrix, offset))
        matrix[is_still], offset[is_still] = np.eye(width)[is_still], 0.0

        shapes, limits = list(sketch.shapes), Limits.of(positions)
        for at, shape in enumerate(sketch.shapes):
            if shape.features and at not in staying:
                neighbours = [shapes[n] for n in staying if sketch.parents[n] == sketch.parents[at]]
                move = partial(self._moved, shape, matrix, offset, neighbours, limits)
                shapes[at] = mapped(shape, move)
        moved = replace(sketch, shapes=tuple(shapes))
        left = [sketch.features[j] for j in disputed if not is_still[j]]
        note = f"On {listed(left)}, the populations have not moved alike, so the gates stay."
        found = replace(
            found,
            matrix=matrix,
            offset=offset,
            answered=np.array([before, population_rows(moved, X)[1]]),
            misfit_before=misfits[0],
            misfit_after=misfits[1],
            distance=self._distance(matrix, offset),
            notes=(note,) if left else (),
        )
        return replace(moved, adaptation=found)

    def _positions(self, X: Any) -> Array:
        positions = self.sketch.positions(X).to_numpy()
        return sampled(positions[~np.isnan(positions).all(axis=1)], TALLIED_ROWS)

    def _values(self, positions: Array) -> Array:
        """Undo the axes' scales. Rows at a channel's limit do not move with it, and become gaps."""
        piled = (positions[:, None] == Limits.of(positions).piles).any(axis=1)
        pairs = zip(self.sketch.feature_axes, np.where(piled, np.nan, positions).T, strict=True)
        return np.column_stack([axis.scale.inverse(own) for axis, own in pairs])

    def _matching_positions(self, values: Array) -> Array:
        pairs = zip(self.scales, values.T, strict=True)
        return np.column_stack([scale.forward(own) for scale, own in pairs])

    def _drift(self, values: Array, may_turn: bool) -> tuple[Array, Array, list[int]]:
        """Return the map of the values, and the axes on which the populations disagree."""
        width, rows = values.shape[1], self._matching_positions(values)
        # Only a plain plane can turn, and a box must stay upright.
        may_turn &= self.scales == [Scale(), Scale()]
        may_turn &= not any(isinstance(shape, Box) for shape in self.sketch.shapes)
        likeliest = Explanations.of(
            self.reference, sampled(rows, FITTED_ROWS), may_turn=may_turn
        ).drift
        if likeliest.turn:
            return *forward_map(likeliest, width), []
        guesses = self._guesses(likeliest, width)
        drifts = dict(guesses)
        # Rows are told apart by the other axes, so each round profits from the one before.
        for _ in range(2):
            gains, offsets = np.array([drifts.get(j, Drift()) for j in range(width)]).T
            rows = self._matching_positions((values - offsets) / gains)
            found = {
                j: own.registered(
                    values[:, j], memberships(own.reference, own.column, rows), guesses[j]
                )
                for j, own in self.landmarks.items()
            }
            drifts = {j: own.drift for j, own in found.items()}
        gains, offsets = np.array([drifts.get(j, Drift()) for j in range(width)]).T
        disputed = [j for j, x in found.items() if x.drift == Drift() and x.disagreement > 1]
        return np.diag(gains), offsets, disputed

    def _guesses(self, likeliest: Alignment, width: int) -> dict[int, Drift]:
        """Return the drifts of the values that are most like an alignment of the positions."""
        matrix, offset = forward_map(likeliest, width)
        return {
            j: own.drift_to(
                own.flanks * matrix[j, j] + offset[j], np.ones(len(own.spreads)), Drift()
            )
            for j, own in self.landmarks.items()
        }

    def _misfit(self, values: Array) -> float:
        sample = self.reference.sample(self._matching_positions(sampled(values, FITTED_ROWS)))
        return with_new_prevalences(self.reference, sample).divergence.worst

    def _distance(self, matrix: Array, offset: Array) -> float:
        reference, means = self.reference, self.reference.mixture.means
        positions = np.zeros((len(means), len(offset)))
        positions[:, reference.columns] = reference.scaling.inverse(means)
        values = np.column_stack(
            [x.inverse(own) for x, own in zip(self.scales, positions.T, strict=True)]
        )
        moved = reference.standard(self._matching_positions(values @ matrix.T + offset))
        return float(np.nan_to_num(np.abs(moved - means)).max(initial=0))

    def _moved(
        self,
        shape: Shape,
        matrix: Array,
        offset: Array,
        locked: list[Shape],
        limits: Limits,
        points: Array,
    ) -> Array:
        """Move a shape's points by a linear map of their values, unless they have to stay."""
        columns = [self.sketch.features.index(name) for name in shape.features]
        axes: list[Axis] = [self.sketch.feature_axes[j] for j in columns]
        # A cut at 2 jets means between 1 and 2, and the least move upward must not make it 3.
        is_counted = self.limits.whole[columns] & limits.whole[columns] & isinstance(shape, Box)
        starts = np.where(is_counted, np.ceil(points) - 0.5, points)
        before = np.column_stack(
            [x.scale.inverse(own) for x, own in zip(axes, starts.T, strict=True)]
        )
        after = before @ matrix[np.ix_(columns, columns)].T + offset[columns]
        moved = np.column_stack(
            [x.scale.forward(own) for x, own in zip(axes, after.T, strict=True)]
        )
        stays = (after == before) | ~np.isfinite(moved)
        stays |= is_counted & (np.ceil(moved) == np.ceil(points))
        moved = np.where(stays, points, moved)
        for name, j, old, new in zip(shape.features, columns, points.T, moved.T, strict=True):
            if (old != new).any():
                new[:] = self.limits.kept_on_their_side(j, old, new, limits)
            # A border in common with a locked shape must not open a gap.
            for other in (other for other in locked if name in other.features):
                is_shared = np.isin(old, _corners(other)[:, other.features.index(name)])
                new[is_shared] = old[is_shared]
        return moved


def _populations(sketch: "Sketch", positions: Array) -> np.ndarray:
    """Return the number of each row's population. Those outside all shapes are one too."""
    plain = sketch.without_axes()
    if sketch.is_unnested and sketch.otherwise is None:
        owners = plain.predict_index(positions, sketch.features)
    else:
        masks, owners = plain.masks(positions, sketch.features), np.full(len(positions), UNLABELLED)
        for at in sketch.order:
            owners[masks[:, at]] = at
    return np.unique(owners, return_inverse=True)[1]


def _undone(values: Array, matrix: Array, offset: Array) -> Array:
    return Affine.of(inverse := np.linalg.inv(matrix), -inverse @ offset)(values)


def _corners(shape: Shape) -> Array:
    """Return the vertices of a shape, or the ends of a box."""
    if isinstance(shape, Polygon | Line):
        return np.array(shape.points)
    return shape.ends if isinstance(shape, Box) else np.empty((0, len(shape.features)))
