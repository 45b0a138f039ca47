"""What a model keeps of its training rows: a small mixture for each class, and never a row."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.data.sampling import sample_rows, sampled
from demarcate.data.steps import Scaling
from demarcate.drift.divergence import Divergence, Scores
from demarcate.drift.histograms import BINS, Histogram
from demarcate.drift.mixture_fitting import PRIVATE_ROWS, fit_mixture, left_out_distances
from demarcate.drift.sizes import FEWEST_ROWS, FITTED_ROWS
from demarcate.drift.student import Expectation, StudentMixture, gaussian_tail, label_priors

#: Standard values are clipped here, and a column's range must lie within this factor of 1, so that
#: squares cannot overflow.
FARTHEST, WIDEST_RANGE = 1e9, 1e100
#: A rare class gives at least this many rows to a sample, if it has them.
LEAST_ROWS_OF_A_CLASS = 100
_MOST_PARAMETERS = 500_000


class ScaledRows(NamedTuple):
    """Rows of a batch, prepared for comparison with a `Reference`.

    Attributes
    ----------
    Z : ndarray of shape (rows, columns)
        The measurements, in standard units.
    level_logs : ndarray of shape (classes, rows)
        The log-likelihood of the text and coarse columns.
    labels : ndarray of int, shape (rows,)
    """

    Z: np.ndarray
    level_logs: np.ndarray
    labels: np.ndarray

    def log_priors(self, prevalences: np.ndarray) -> np.ndarray:
        """Return all that is known about each row's class, apart from its measurements."""
        return label_priors(self.labels, prevalences) + self.level_logs

    def thinned(self, most: int) -> "ScaledRows":
        """Return at most `most` random rows, and as many again of the labelled ones."""
        labelled = sampled(np.flatnonzero(self.labels != UNLABELLED), most)
        return self.subset(np.union1d(sample_rows(len(self.Z), most), labelled))

    def subset(self, rows: np.ndarray) -> "ScaledRows":
        """Return some rows, given by position or by a mask."""
        return ScaledRows(self.Z[rows], self.level_logs[:, rows], self.labels[rows])


@dataclass(frozen=True, eq=False)
class Reference:
    """Where each class's training rows lay.

    Attributes
    ----------
    columns : ndarray of int
        The positions of the columns that are measurements, the most important first.
    scaling : Scaling
        From their own units to the standard units of `mixture`.
    prevalences : ndarray of shape (classes,)
    scores : Scores
        Those of the rows that `mixture` was fitted to.
    inflation : float
        The factor from its scale matrices to the covariances that `typicality` assumes.
    histograms : tuple of Histogram
        For every column that is described, measurement or not.
    """

    columns: np.ndarray
    scaling: Scaling
    mixture: StudentMixture
    prevalences: np.ndarray
    scores: Scores
    inflation: float
    histograms: tuple[Histogram, ...]

    @classmethod
    def fit(
        cls,
        X: np.ndarray,
        labels: np.ndarray,
        prevalences: np.ndarray,
        ranked: np.ndarray,
        text_columns: Collection[int] = (),
    ) -> Self:
        """Describe labelled rows in the columns that are `ranked`, the most important first."""
        classes = len(prevalences)
        quotas = np.maximum(FITTED_ROWS * prevalences, LEAST_ROWS_OF_A_CLASS).astype(int)
        by_class = [sampled(np.flatnonzero(labels == c), quotas[c]) for c in range(classes)]
        rows = np.concatenate([own for own in by_class if len(own) >= PRIVATE_ROWS] or by_class[:1])
        X, labels = X[rows].astype(np.float64), labels[rows]
        histograms = tuple(
            Histogram.of(X, j, labels, classes, j in text_columns) for j in ranked.tolist()
        )
        measured = [j for j in ranked if j not in text_columns and _is_measurement(X[:, j])]
        columns = np.array(measured[: int(np.sqrt(2 * _MOST_PARAMETERS / classes))], int)
        scaling = Scaling.standard(X[:, columns]) if len(columns) else Scaling.identity(0)
        Z = scaling(X[:, columns])
        mixture = fit_mixture(Z, labels, classes)
        inflation = _inflation(mixture, Z, label_priors(labels, prevalences))
        # The rows are scored without their labels, as those of a batch will be.
        drawn = np.bincount(labels, minlength=classes) + 1e-9
        log_priors = np.log(drawn)[:, None] + _level_logs(histograms, columns, X, classes)
        scores = Scores.of(mixture, Z, mixture.expect(Z, log_priors).responsibilities)
        return cls(columns, scaling, mixture, prevalences, scores, inflation, histograms)

    @property
    def rows(self) -> float:
        """The number of rows that `mixture` was fitted to."""
        return float(self.scores.rows.sum(axis=0).max(initial=0) or FITTED_ROWS)

    def standard(self, X: np.ndarray) -> np.ndarray:
        """Return the measurements in a model's rows, in standard units."""
        with np.errstate(over="ignore"):
            return self.scaling(X[:, self.columns]).clip(-FARTHEST, FARTHEST)

    def sample(self, X: np.ndarray, labels: np.ndarray | None = None) -> ScaledRows:
        """Prepare a model's rows."""
        labels = np.full(len(X), UNLABELLED) if labels is None else labels
        logs = _level_logs(self.histograms, self.columns, X, len(self.prevalences))
        return ScaledRows(self.standard(X), logs, labels)

    def stuck_columns(self, X: np.ndarray) -> np.ndarray:
        """Return the measurements that keep one value in a batch, unlike in training."""
        is_stuck = ~varying(self.standard(X)) & (
            np.count_nonzero(~np.isnan(X[:, self.columns]), axis=0) >= FEWEST_ROWS
        )
        for histogram in self.histograms:
            if is_stuck[own := self.columns == histogram.column].any():
                # Bins have equal counts, so a far fuller one holds a value that recurs.
                trained = histogram.counts.sum(axis=0)
                is_stuck[own] = trained[histogram.tally(X).argmax()] < 2 * trained.sum() / BINS
        return self.columns[is_stuck]

    def divergence(self, Z: np.ndarray, found: Expectation) -> Divergence:
        """Compare rows that are assigned to the components with the training rows."""
        return Divergence.between(self.scores, Scores.of(self.mixture, Z, found.responsibilities))

    def probabilities(self, X: np.ndarray) -> np.ndarray:
        """Classify a model's rows, as if all classes were equally common."""
        sample, classes = self.sample(X), len(self.prevalences)
        found = self.mixture.expect(sample.Z, sample.level_logs)
        return (self.mixture.ownership(classes) @ found.responsibilities).T

    def left_out_probabilities(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return `probabilities` for training rows, as if each had been left out of the fit."""
        mixture, Z, classes = self.mixture, self.standard(X), len(self.prevalences)
        own = mixture.expect(Z, label_priors(labels, self.prevalences))
        ratios = (mixture.freedom + left_out_distances(mixture, own)) / (
            mixture.freedom + own.distances
        )
        logs = _level_logs(self.histograms, self.columns, X, classes, labels)
        chances = mixture.expect(Z, logs).responsibilities
        chances *= ratios ** (-(mixture.freedom + Z.shape[1] - 1) / 2)
        joint = mixture.ownership(classes) @ chances + 1e-300
        return (joint / joint.sum(axis=0)).T

    def typicality(self, X: np.ndarray) -> np.ndarray:
        """Return the chance that the nearest component, as a Gaussian, gives a row this far."""
        Z = self.standard(X)
        found = self.mixture.expect(Z, np.log(self.prevalences)[:, None])
        return gaussian_tail(found.distances.min(axis=0) / self.inflation, Z)


def column_means(Z: np.ndarray) -> np.ndarray:
    """Return each standard column's mean without its gaps. An empty column keeps training's, 0."""
    return np.ma.masked_invalid(Z).mean(axis=0).filled(0)


def varying(Z: np.ndarray) -> np.ndarray:
    """Mask the standard columns that have a spread, apart from rounding and a few stray rows."""
    if not Z.size:
        return np.zeros(Z.shape[1], bool)
    is_empty = np.isnan(Z).all(axis=0)
    low, high = np.nanquantile(np.where(is_empty, 0.0, Z), [0.05, 0.95], axis=0)
    return high - low > 1 / np.sqrt(FARTHEST)


def _inflation(mixture: StudentMixture, Z: np.ndarray, log_priors: np.ndarray) -> float:
    """Return the factor that gives one new row in fifty a typicality below 0.02."""
    nearest = left_out_distances(mixture, mixture.expect(Z, log_priors)).min(axis=0)
    present = np.count_nonzero(~np.isnan(Z), axis=1)
    usual = scipy.special.chdtri(np.arange(Z.shape[1] + 1).clip(1), 0.02)[present]
    return max(float(np.quantile(nearest / usual, 0.98)), 1.0)


def _level_logs(
    histograms: tuple[Histogram, ...],
    measured: np.ndarray,
    X: np.ndarray,
    classes: int,
    left_out_of: np.ndarray | None = None,
) -> np.ndarray:
    logs = (x.log_likelihoods(X, left_out_of) for x in histograms if x.column not in measured)
    return sum(logs, np.zeros((classes, len(X))))


def _is_measurement(values: np.ndarray) -> bool:
    """Tell a column to which a gain and an offset apply from a scale of a few levels."""
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) < BINS:
        return False
    return bool(1 / WIDEST_RANGE < levels[-1] / 2 - levels[0] / 2 < WIDEST_RANGE)
