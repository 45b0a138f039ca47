"""How much a fitted classifier depends on each column, measured on some of its training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from demarcate.data.fitting.step_fitting import LEARNABLE_GAPS
from demarcate.data.sampling import sample_rows, sampled
from demarcate.data.training_set import TrainingSet

_FEWEST_ROWS, _MOST_ROWS = 50, 500
_MOST_PREDICTIONS = 6000


@dataclass(frozen=True, eq=False)
class ColumnEffects:
    """What happens to the answers when a column is shuffled, or is missing.

    Attributes
    ----------
    importances : ndarray of shape (features,)
        The mean squared change of the probabilities when the column is shuffled. They sum to 1.
    gap_shrinkage : ndarray of shape (features,)
        How far the probabilities are moved toward `class_shares` when the column is missing. A
        network that has not learnt from such gaps would otherwise trust the filled-in value.
    class_shares : ndarray of shape (classes,)
        The mean probabilities.
    """

    importances: np.ndarray
    gap_shrinkage: np.ndarray
    class_shares: np.ndarray

    @classmethod
    def measure(
        cls, predict: Callable[[np.ndarray], np.ndarray], data: TrainingSet, fills_gaps: bool
    ) -> Self:
        """Measure them for the probabilities that `predict` gives."""
        rng, count = np.random.default_rng(0), data.X.shape[1]
        size = min(int(np.clip(_MOST_PREDICTIONS // count, _FEWEST_ROWS, _MOST_ROWS)), len(data))
        # Sorted, so that renaming the labels cannot change the sample.
        whole = len(data) == len(data.X)
        rows = sample_rows(len(data), size) if whole else sampled(np.sort(data.order), size)
        X = data.X[rng.permutation(rows)].astype(np.float64)
        usual = predict(X)

        def with_each_column(values: np.ndarray) -> np.ndarray:
            """Return the probabilities with one column at a time replaced."""
            changed = np.where(np.eye(count, dtype=bool)[:, None], values, X)
            return predict(changed.reshape(-1, count)).reshape(count, size, -1)

        changes = ((with_each_column(np.roll(X, 1, axis=0)) - usual) ** 2).sum(axis=(1, 2))
        importances = changes / changes.sum() if changes.any() else np.full(count, 1 / count)
        prevalences = usual.mean(axis=0)
        shrinkage = np.zeros(count)
        if fills_gaps:
            # The least-squares step toward the prevalences that best restores the usual answers.
            without = with_each_column(np.full_like(X, np.nan))
            toward_prevalences = prevalences - without
            agreements = ((usual - without) * toward_prevalences).sum(axis=(1, 2))
            squared_lengths = (toward_prevalences**2).sum(axis=(1, 2))
            shrinkage = np.clip(agreements / (squared_lengths + 1e-12), 0, 1)
            shrinkage[np.isnan(data.table()).sum(axis=0) >= LEARNABLE_GAPS] = 0
        return cls(importances, shrinkage, prevalences)

    def shrunk(self, probabilities: np.ndarray, X: np.ndarray) -> np.ndarray:
        """Return the probabilities of the rows X, made less certain for their gaps."""
        kept = np.where(np.isnan(X), 1 - self.gap_shrinkage, 1).prod(axis=1, keepdims=True)
        return kept * probabilities + (1 - kept) * self.class_shares
