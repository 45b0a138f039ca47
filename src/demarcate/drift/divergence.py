"""How unlike the training rows a batch is: a two-sample test of each component in each column."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from demarcate.drift.student import LEAST_FREEDOM, StudentMixture

#: How often sampling alone may make a batch seem to have changed.
FALSE_ALARMS = 0.002
#: A smaller divergence is left to the intervals, however significant it is.
NOTABLE = 0.05
#: An explanation is ruled out if another is this much likelier: odds of 20 to 1.
DECISIVE = 3.0


class Scores(NamedTuple):
    """Which way some rows would move and widen each component, in each column.

    Attributes
    ----------
    means : ndarray of shape (2, components, columns)
        The mean score of the location, and of the scale. One row's score has a variance of 1.
    rows : ndarray of shape (components, columns)
        The number of rows behind each mean.
    """

    means: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, mixture: StudentMixture, Z: np.ndarray, responsibilities: np.ndarray) -> Self:
        """Score rows that are assigned to the components. Stray rows count for little."""
        is_present = ~np.isnan(Z.T)
        columns, rows = (
            np.where(is_present, Z.T, 0.0).copy(),
            responsibilities @ is_present.T + 1e-9,
        )
        sums = np.empty((2, *mixture.means.shape))
        for k, (mean, spread) in enumerate(zip(mixture.means, mixture.spreads, strict=True)):
            z = (columns - mean[:, None]) / spread[:, None] * is_present
            pull = (LEAST_FREEDOM + 1) * z / (LEAST_FREEDOM + z * z)
            sums[:, k] = pull @ responsibilities[k], (z * pull) @ responsibilities[k] - rows[k]
        # The Fisher information of Student's t for its location, and for ln of its scale.
        information = np.array([LEAST_FREEDOM + 1, 2 * LEAST_FREEDOM]) / (LEAST_FREEDOM + 3)
        return cls(sums / rows / np.sqrt(information)[:, None, None], rows)


class Divergence(NamedTuple):
    """The difference between two samples' `Scores`. Flaws of the mixture affect both, and cancel.

    Attributes
    ----------
    by_column : ndarray of shape (columns,)
        Nats for each row, beyond what sampling explains: about a Kullback-Leibler divergence.
    is_significant : ndarray of bool, shape (columns,)
    """

    by_column: np.ndarray
    is_significant: np.ndarray

    @classmethod
    def between(cls, training: Scores, batch: Scores) -> Self:
        """Compare a batch with the training rows."""
        squares = ((batch.means - training.means) ** 2).sum(axis=0)
        variances = 1 / np.maximum(batch.rows, 1) + 1 / np.maximum(training.rows, 1)
        # Each component counts by its rows, so that one that is absent says nothing.
        fractions = batch.rows / batch.rows.sum(axis=0)
        statistic = (fractions * squares).sum(axis=0)
        # That is a weighted sum of chi-squared variables, with Satterthwaite's degrees of freedom.
        noise = 2 * (fractions * variances).sum(axis=0)
        freedom = noise**2 / (2 * (fractions * variances) ** 2).sum(axis=0)
        p_values = scipy.special.chdtrc(freedom, freedom * statistic / noise)
        is_significant = p_values * len(p_values) < FALSE_ALARMS
        return cls((statistic - noise) / 2, is_significant)

    @property
    def total(self) -> float:
        """The sum over the columns."""
        return max(float(self.by_column.sum()), 0.0)

    @property
    def worst(self) -> float:
        """The largest of those that are significant, or else zero."""
        return float(self.by_column[self.is_significant].max(initial=0))
