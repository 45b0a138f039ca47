"""A candidate's models for the folds, and how they did on the held-out rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from demarcate.classifiers.search.candidates import Candidate
from demarcate.data.holdout import Holdout
from demarcate.models.member import Member, softmax_rows


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate's model for each fold, and their calibrated scores on the held-out rows.

    Attributes
    ----------
    scores : ndarray of shape (held-out rows, classes)
        Already multiplied by the models' inverse temperature.
    previous : Trial, optional
        The trial whose models this one continued from.
    """

    candidate: Candidate
    holdout: Holdout
    fold_models: list[Member]
    scores: np.ndarray
    seconds: float
    previous: "Trial | None"

    @cached_property
    def ensemble(self) -> tuple[Member, ...]:
        """The folds' models, with equal weights."""
        return tuple(replace(x, blend_weight=1 / len(self.fold_models)) for x in self.fold_models)

    @cached_property
    def size(self) -> int:
        """The number of parameters of the largest of the folds' models."""
        return max(member.n_parameters(self.scores.shape[1]) for member in self.fold_models)

    def on(self, holdout: Holdout) -> "Trial":
        """Return the trial as it stood after the first folds."""
        models, scores = self.fold_models[: holdout.count], self.scores[: len(holdout.rows)]
        return replace(self, holdout=holdout, fold_models=models, scores=scores)

    def fold_scores(self, fold: int, X: np.ndarray) -> np.ndarray:
        """Return the calibrated scores that one fold's model gives some other rows."""
        member = self.fold_models[fold]
        return member.inverse_temperature * member.scores(X)[:, : self.scores.shape[1]]

    @cached_property
    def probabilities(self) -> np.ndarray:
        return softmax_rows(self.scores.copy(order="K"))

    @cached_property
    def residuals(self) -> np.ndarray:
        """The probabilities minus the truth, scaled so that their squares sum to `brier`."""
        residuals = self.probabilities.copy(order="K")
        residuals[np.arange(len(residuals)), self.holdout.truth] -= 1
        return residuals * np.sqrt(self.holdout.weights)[:, None]

    @cached_property
    def row_errors(self) -> np.ndarray:
        """Each held-out row's part of `brier`."""
        return (self.residuals**2).sum(axis=1)

    @cached_property
    def brier(self) -> float:
        """The Brier score: the summed squared error of the probabilities."""
        return float(self.row_errors.sum())

    def clearly_beats(self, other: "Trial") -> bool:
        """Tell whether its Brier score is lower than another's by over a standard error."""
        gains = other.row_errors - self.row_errors
        return bool(gains.sum() > np.sqrt(len(gains)) * gains.std())
