"""What `adapt` did: the moves that it made, and their effect on each class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.axes import Axis
from demarcate.display import Displayed, Summary, facts_under
from demarcate.drift.count_table import CHANGED_MUCH, differ_much
from demarcate.drift.wording import sentences

# A batch fits badly beyond this divergence in some column.
_BAD_FIT = 0.25


@dataclass(frozen=True, eq=False)
class Adaptation(Displayed):
    """What `adapt` did. `print` gives it in words, and `to_dict` for JSON.

    Attributes
    ----------
    rows : int
        The number of the batch's rows.
    matrix, offset : ndarray
        A training row x would be matrix · x + offset in the batch.
    class_moves : ndarray of shape (classes, features)
        How much further each class has moved, in the batch's units.
    prevalences, answered : ndarray of shape (2, classes)
        Before and after: each class's prior, and the number of the batch's rows that it is given.
    misfit_before, misfit_after : float
        How unlike the training rows the batch is without and with the moves: a Kullback-Leibler
        divergence in nats for each row, in the worst column. Under about 0.05 they look alike.
    distance : float
        The farthest that a class was moved in any column, in that column's standard deviations.
    label_weight : float
        The weight in the blend of a model of the batch's labelled rows, if it has one.
    label_error : float
        The fraction of the labelled rows that it still mistakes, if that is more than in training.
    notes : tuple of str
        Why something was left as it was.
    axes : dict
        The axis of each feature whose moves are about positions on it, and not about values.
    """

    features: Sequence[str]
    classes: Sequence[Any]
    rows: int
    matrix: np.ndarray
    offset: np.ndarray
    class_moves: np.ndarray
    prevalences: np.ndarray
    answered: np.ndarray
    misfit_before: float = 0.0
    misfit_after: float = 0.0
    distance: float = 0.0
    label_weight: float = 0.0
    label_error: float = 0.0
    notes: tuple[str, ...] = ()
    axes: Mapping[str, Axis] = field(default_factory=dict)

    @property
    def moved(self) -> bool:
        """Whether any column or class was moved."""
        is_identity = np.array_equal(self.matrix, np.eye(len(self.matrix)))
        return bool(not is_identity or self.offset.any() or self.class_moves.any())

    @property
    def changed(self) -> bool:
        """Whether the answers can differ from those before."""
        return self.moved or self.label_weight > 0 or not np.array_equal(*self.prevalences)

    @property
    def turned(self) -> tuple[str, ...]:
        """The names of the two columns that have turned, if any have."""
        return tuple(self.features[j] for j in self._pair)

    @property
    def angle(self) -> float:
        """By how many degrees they have turned, from the first column toward the second."""
        if not (pair := self._pair):
            return 0.0
        (cos, minus_sin), _ = self.matrix[np.ix_(pair, pair)]
        return float(np.degrees(np.arctan2(-minus_sin, cos)))

    @property
    def columns(self) -> pd.DataFrame:
        """For each column, new = gain × old + offset, after any turn about zero by `angle`."""
        gains = np.diag(self.matrix).copy()
        gains[self._pair] = np.linalg.norm(self.matrix[self._pair], axis=1)
        return pd.DataFrame({"gain": gains, "offset": self.offset}, index=list(self.features))

    @property
    def shifts(self) -> pd.DataFrame:
        """How much further each class has moved in each column, in the batch's units."""
        return pd.DataFrame(self.class_moves, list(self.classes), list(self.features))

    @property
    def shares(self) -> pd.DataFrame:
        """Each class's prior before, and after."""
        return pd.DataFrame(self.prevalences.T, list(self.classes), ["before", "after"])

    @property
    def counts(self) -> pd.DataFrame:
        """The batch's rows in each class or population before and after, and a flag for each."""
        counts = pd.DataFrame(self.answered.T, list(self.classes), ["before", "after"])
        return counts.assign(flag=np.where(differ_much(*self.answered), CHANGED_MUCH, ""))

    @property
    def flags(self) -> list[str]:
        """Reasons to check the whole batch by eye: "moved far", "fits badly", both or neither."""
        found = {
            "moved far": self.distance > 1,
            "fits badly": self.misfit_after > _BAD_FIT or self.label_error > 0,
        }
        return [flag for flag, holds in found.items() if holds]

    def to_dict(self) -> dict[str, Any]:
        """Return all of it in plain lists and numbers."""
        shifts = self.shifts.rename(index=str)
        return {
            "rows": self.rows,
            "changed": self.changed,
            "turned": list(self.turned),
            "angle": self.angle,
            "columns": self.columns.to_dict("index"),
            "shifts": shifts[shifts.any(axis=1)].to_dict("index"),
            "shares": self.shares.rename(index=str).to_dict("index"),
            "counts": self.counts.rename(index=str).to_dict("index"),
            "label_weight": self.label_weight,
            "label_error": self.label_error,
            "misfit_before": self.misfit_before,
            "misfit_after": self.misfit_after,
            "distance": self.distance,
            "flags": self.flags,
            "notes": list(self.notes),
        }

    def sentences(self) -> list[str]:
        """Say what was done, a line for each thing."""
        return sentences(self)

    def to_summary(self) -> Summary:
        """Return the `sentences`."""
        title = f"Adaptation to a batch of {self.rows:,} rows"
        return Summary(title, facts_under("Adapted", self.sentences()))

    def __repr__(self) -> str:
        return "\n".join(self.sentences())

    @property
    def _pair(self) -> list[int]:
        return np.unique(np.argwhere(self.matrix - np.diag(np.diag(self.matrix)))).tolist()
