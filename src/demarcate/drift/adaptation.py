"""What moved between the training rows and a batch, and the steps that move it back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.data.axes import Axis
from demarcate.data.classes import UNLABELLED
from demarcate.data.corrections import Affine, ClassShifts
from demarcate.data.fitting.outliers import without_wild_values
from demarcate.data.sampling import sample_rows
from demarcate.data.steps import Step
from demarcate.display import Displayed, Summary, facts_under
from demarcate.drift.alignment import Alignment
from demarcate.drift.matching import MOST_ROWS, Matcher, angle_of
from demarcate.drift.misfit import looks_familiar, misfit
from demarcate.drift.reference import Reference
from demarcate.drift.student import FARTHEST
from demarcate.drift.wording import sentences
from demarcate.errors import DemarcateError, quoted

_FEWEST_ROWS, _ROWS_FOR_EACH_UNKNOWN = 30, 3
# A batch is flagged beyond this `distance`, or this misfit for each column.
_FAR, _BAD_FIT = 1.0, 0.12
_LEAST_SHARE = 0.01
_MOST_LABELS_OF_A_CLASS = 30
_JITTER_ROUNDS, _JITTER_STEPS = 3, 10


@dataclass(frozen=True, eq=False)
class Adaptation(Displayed):
    """What `adapt` found. `print` gives it in words, and `to_dict` for JSON.

    Attributes
    ----------
    rows : int
        The number of the batch's rows.
    misfit_before, misfit_after : float
        How far the batch is from the training classes without and with the change, in nats for
        each row (a Kullback-Leibler divergence). Under about 0.05 they look alike.
    axes : dict
        The axis of each feature, if known. On a scaled one, `columns` and `shifts` are about
        positions, and the words are about values.
    """

    reference: Reference | None
    features: Sequence[str]
    classes: Sequence[Any]
    alignment: Alignment | None
    training_shares: np.ndarray
    batch_shares: np.ndarray
    rows: int
    misfit_before: float = 0.0
    misfit_after: float = 0.0
    axes: Mapping[str, Axis] = field(default_factory=dict)

    @classmethod
    def fit(
        cls,
        reference: Reference | None,
        X: np.ndarray,
        labels: np.ndarray,
        features: Sequence[str],
        classes: Sequence[Any],
        shares: np.ndarray,
        closed: bool = True,
    ) -> Self:
        """Find what moved in the rows X. The shares are left as they were in training.

        If the classes are `closed`, every row must have one, and a bad fit is refused.
        """
        columns = np.arange(0) if reference is None else reference.columns
        fewest = max(_FEWEST_ROWS, _ROWS_FOR_EACH_UNKNOWN * max(len(columns), len(classes)))
        Z, labels = (X, labels) if reference is None else _usable_rows(reference, X, labels)
        if (rows := len(Z)) < fewest:
            raise DemarcateError(
                f"The batch is too small to adapt to: it has {rows:,} usable rows, and this takes "
                f"{fewest} or more. Join it with other rows from the same conditions."
            )
        if reference is None:
            return cls(None, features, classes, None, shares, shares, len(X))
        sample, familiar = reference.sample(Z, labels), looks_familiar(reference, X)
        constant = np.fmax.reduce(Z) == np.fmin.reduce(Z)
        constant &= np.count_nonzero(~np.isnan(Z), axis=0) >= fewest
        # A batch may well have only one value, if that value was common in training too.
        if (constant := constant & ~(familiar & (reference.jitter > 0))).any():
            raise DemarcateError(
                f"No map fits this batch: {quoted(features[columns[constant][0]])} has only one "
                "value in it, as from a stuck sensor. Empty that column to do without it."
            )
        names = [features[j] for j in columns.tolist()]
        if (far := (np.abs(Z) > FARTHEST).mean(axis=0) > 0.25).any():
            raise DemarcateError(
                f"No map fits this batch: {quoted(names[far.argmax()])} is off by over a million "
                "times its spread. Check its units."
            )
        matcher = Matcher(reference, sample, names, closed, familiar)
        try:
            with np.errstate(invalid="raise"):
                best = matcher.best()
                after = misfit(best, sample, reference)
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            raise DemarcateError(
                "No map fits this batch: some of its values are too far from the classes to "
                "compute with. Check its columns and their units."
            ) from error
        before = after + max(best.likelihood - matcher.unmoved.likelihood, 0)
        # The noise has to grow with the gains that were found, or it would draw them toward 1.
        for _ in range(_JITTER_ROUNDS if reference.jitter.any() and best.family.size else 0):
            gains = np.linalg.norm(np.linalg.inv(best.matrix), axis=1)
            best = best.fitted(reference.sample(Z, labels, gains), _JITTER_STEPS)
        return cls(reference, features, classes, best, shares, shares, len(X), before, after)

    @property
    def moved(self) -> bool:
        """Whether any column or class has moved."""
        return bool(self.steps())

    @property
    def changed(self) -> bool:
        """Whether anything has moved, or the shares differ."""
        return self.moved or not np.array_equal(self.training_shares, self.batch_shares)

    def backward(self) -> tuple[np.ndarray, np.ndarray]:
        """Return M and c, for which M · x + c is a batch's row x as it would be in training."""
        matrix, offset = np.eye(len(self.features)), np.zeros(len(self.features))
        if self.reference and self.alignment:
            at, scaling = self.reference.columns, self.reference.scaling
            own = self.alignment.matrix * (scaling.scale[:, None] / scaling.scale)
            matrix[np.ix_(at, at)] = own
            offset[at] = scaling.inverse(self.alignment.map[:, -1]) - own @ scaling.center
        return matrix, offset

    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        """Return M and c, for which M · x + c is a training row x as it would be in the batch."""
        matrix, offset = self.backward()
        inverse = np.linalg.inv(matrix)
        return inverse, -inverse @ offset + 0.0

    @property
    def turned(self) -> tuple[str, ...]:
        """The names of the two columns that have turned, if any have."""
        return tuple(self.features[j] for j in self._pair)

    @property
    def angle(self) -> float:
        """By how many degrees they have turned, from the first column toward the second."""
        pair = self._pair
        return float(np.degrees(angle_of(self.forward()[0][np.ix_(pair, pair)]))) if pair else 0.0

    @property
    def columns(self) -> pd.DataFrame:
        """For each column, new = gain × old + offset, after any turn about zero by `angle`."""
        matrix, offset = self.forward()
        gains = np.diag(matrix).copy()
        gains[self._pair] = np.linalg.norm(matrix[self._pair], axis=1)
        return pd.DataFrame({"gain": gains, "offset": offset}, index=list(self.features))

    @property
    def shifts(self) -> pd.DataFrame:
        """How much further each class has moved in each column, in the batch's units."""
        shifts = self._class_shifts() @ self.forward()[0].T
        return pd.DataFrame(shifts, index=list(self.classes), columns=list(self.features))

    @property
    def shares(self) -> pd.DataFrame:
        """Each class's share in training, and in the batch if that is clearly another."""
        both = {"before": self.training_shares, "after": self.batch_shares}
        return pd.DataFrame(both, index=list(self.classes))

    @property
    def distance(self) -> float:
        """The farthest that a class has moved in any column, in that column's standard deviations.

        Classes of under 1% are left out.
        """
        if self.reference is None or (state := self.alignment) is None:
            return 0.0
        owned = np.eye(len(state.shares))[state.mixture.owners].T * state.mixture.weights
        moves = np.abs(owned @ (state.in_batch.means - state.mixture.means))
        return float(moves[state.shares >= min(_LEAST_SHARE, state.shares.max())].max())

    @property
    def flags(self) -> list[str]:
        """Reasons to check the result by eye: "moved far", "fits badly", both or neither."""
        columns = len(self.reference.columns) if self.reference else 0
        found = {
            "moved far": self.distance > _FAR,
            "fits badly": self.misfit_after > _BAD_FIT * columns,
        }
        return [flag for flag, holds in found.items() if holds]

    def uncertainty(self) -> np.ndarray:
        """Return the offset in each column that would cause that column's part of the misfit."""
        offsets = np.zeros(len(self.features))
        if (reference := self.reference) and (state := self.alignment):
            variances = np.diag(state.in_batch.within(state.shares))
            part = self.misfit_after / len(variances)
            offsets[reference.columns] = np.sqrt(2 * part * variances) * reference.scaling.scale
        return offsets

    def steps(self) -> tuple[Step, ...]:
        """Return the steps that carry the batch's rows back to where they were in training."""
        if self.reference is None or (state := self.alignment) is None:
            return ()
        steps: list[Step] = []
        if not np.array_equal(state.map, np.eye(*state.map.shape)):
            steps.append(Affine.of(*self.backward()))
        if state.shifts.any():
            # With one scale matrix for all components, their responsibilities are a softmax of a
            # linear function. That is nearly as good, and small enough to export.
            mixture, scaling = state.shifted, self.reference.scaling
            weights = np.linalg.solve(mixture.within(state.shares), mixture.means.T)
            biases = np.log(mixture.weights * state.shares[mixture.owners])
            biases -= (mixture.means.T * weights).sum(axis=0) / 2
            weights, shifts = weights / scaling.scale[:, None], self._class_shifts()[mixture.owners]
            steps.append(
                ClassShifts(self.reference.columns, scaling.center, weights, biases, shifts)
            )
        return tuple(steps)

    def to_dict(self) -> dict[str, Any]:
        """Return all of it in plain lists and numbers."""
        shares, shifts = (table.rename(index=str) for table in (self.shares, self.shifts))
        return {
            "rows": self.rows,
            "changed": self.changed,
            "turned": list(self.turned),
            "angle": self.angle,
            "columns": self.columns.to_dict("index"),
            "shifts": shifts[shifts.any(axis=1)].to_dict("index"),
            "shares": shares.to_dict("index"),
            "misfit_before": self.misfit_before,
            "misfit_after": self.misfit_after,
            "distance": self.distance,
            "flags": self.flags,
        }

    def sentences(self) -> list[str]:
        """Say what moved, a line for each thing."""
        return sentences(self)

    def to_summary(self) -> Summary:
        """Return the `sentences`."""
        title = f"Adaptation to a batch of {self.rows:,} rows"
        return Summary(title, facts_under("Adapted", self.sentences()))

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    @property
    def _pair(self) -> list[int]:
        matrix = self.backward()[0]
        return np.unique(np.argwhere(matrix - np.diag(np.diag(matrix)))).tolist()

    def _class_shifts(self) -> np.ndarray:
        """Return the shifts in training's units, shape (classes, features)."""
        shifts = np.zeros((len(self.classes), len(self.features)))
        if self.reference and self.alignment:
            shifts[:, self.reference.columns] = self.alignment.shifts * self.reference.scaling.scale
        return shifts


def _usable_rows(
    reference: Reference, X: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return some of the rows, in standard units and with wild values as gaps, and some labels."""
    by_class = [np.flatnonzero(labels == c) for c in np.unique(reference.mixture.owners)]
    known = np.concatenate(
        [own[sample_rows(len(own), _MOST_LABELS_OF_A_CLASS)] for own in by_class]
    )
    rows = np.union1d(sample_rows(len(X), MOST_ROWS), known)
    Z = reference.standard(X[rows])
    labels = np.where(np.isin(rows, known), labels[rows], UNLABELLED)
    # By the batch's own range: the training rows' limits would cut off a large offset.
    Z = without_wild_values(Z, np.full(len(Z), UNLABELLED)) if len(Z) else Z
    kept = ~np.isnan(Z).all(axis=1)
    return Z[kept], labels[kept]
