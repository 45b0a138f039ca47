"""Mixtures of Student's t distributions, whose heavy tails let stray rows count for little."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.models.mixture_gaps import Marginals

#: The fewest degrees of freedom that a mixture has, and so its heaviest tails.
LEAST_FREEDOM = 8.0
# Stands in for the logarithm of zero, so that differences stay finite.
_IMPOSSIBLE = -1e9


class Expectation(NamedTuple):
    """The result of EM's first half.

    Attributes
    ----------
    log_densities : ndarray of shape (rows,)
        Up to a constant for each row, which depends on the degrees of freedom.
    responsibilities, distances : ndarray of shape (components, rows)
        The chance that a row came from a component, and its squared Mahalanobis distance.
    weights : ndarray of shape (components, rows)
        The responsibilities, lowered for rows that lie far out.
    """

    log_densities: np.ndarray
    responsibilities: np.ndarray
    distances: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Components that each belong to one class (Peel and McLachlan, 2000). Rows may have gaps.

    Attributes
    ----------
    owners : ndarray of int, shape (components,)
        Each component's class.
    weights : ndarray of shape (components,)
        They sum to 1 within a class.
    means : ndarray of shape (components, columns)
    scales : ndarray of shape (components, columns, columns)
        The scale matrices, which play the part of a Gaussian's covariance.
    freedom : float
        The degrees of freedom of every component.
    """

    owners: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    freedom: float = LEAST_FREEDOM

    @cached_property
    def whiteners(self) -> np.ndarray:
        """The triangular matrices W for which (z − mean) · W has the unit scale matrix."""
        return np.linalg.inv(np.linalg.cholesky(self.scales)).swapaxes(1, 2).copy()

    @cached_property
    def precisions(self) -> np.ndarray:
        """The inverses of the scale matrices."""
        return self.whiteners @ self.whiteners.swapaxes(1, 2)

    @property
    def spreads(self) -> np.ndarray:
        """Each component's scale in each column, shape (components, columns)."""
        return np.sqrt(self.scales.diagonal(axis1=1, axis2=2))

    def ownership(self, classes: int) -> np.ndarray:
        """Return the matrix of 0 and 1 that sums components by class."""
        return np.eye(classes)[:, self.owners]

    def centres(self, classes: int) -> np.ndarray:
        """Return each class's mean, shape (classes, columns). One without components has zero."""
        return self.ownership(classes) * self.weights @ self.means

    def within(self, prevalences: np.ndarray) -> np.ndarray:
        """Return the mean scale matrix, for these prevalences of the classes."""
        mass = self.weights * prevalences[self.owners] + 1e-12
        return np.average(self.scales, axis=0, weights=mass)

    def mapped(self, matrix: np.ndarray) -> Self:
        """Return the mixture of matrix · z."""
        return replace(self, means=self.means @ matrix.T, scales=matrix @ self.scales @ matrix.T)

    def draws(self, count: int, prevalences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return random rows from Gaussians with the components' means and scale matrices."""
        mass = self.weights * prevalences[self.owners]
        parts = zip(rng.multinomial(count, mass / mass.sum()), self.means, self.scales, strict=True)
        return np.vstack(
            [rng.multivariate_normal(mean, scale, n, method="cholesky") for n, mean, scale in parts]
        )

    def expect(
        self, Z: np.ndarray, log_priors: np.ndarray, shifts: np.ndarray | None = None
    ) -> Expectation:
        """Assign rows to the components.

        Parameters
        ----------
        log_priors : ndarray of shape (classes, rows) or (classes, 1)
            All else that is known about each row's class.
        shifts : ndarray of shape (classes, columns), optional
            How far each class has moved.
        """
        means = self._means(shifts)
        peaks = np.log(self.weights) + np.log(self.whiteners.diagonal(axis1=1, axis2=2)).sum(axis=1)
        # Column by column in memory, which NumPy handles far faster than short rows.
        columns, distances = np.ascontiguousarray(Z.T), np.empty((len(means), len(Z)))
        for own, mean, whitener in zip(distances, means, self.whiteners, strict=True):
            whitened = whitener.T @ (columns - mean[:, None])
            np.einsum("ir,ir->r", whitened, whitened, out=own)
        terms = np.zeros_like(distances) + (peaks[:, None] + log_priors[self.owners])
        gaps = np.isnan(columns).sum(axis=0)
        if len(rows := np.flatnonzero(gaps)):
            marginals = Marginals(peaks, means, self.precisions)
            present_distances, corrections = marginals.distances_and_offsets(Z[rows])
            distances[:, rows] = present_distances.T
            terms[:, rows] += corrections.T
        freedom = self.freedom + Z.shape[1] - gaps
        terms -= freedom / 2 * np.log(1 + distances / self.freedom)
        highest = terms.max(axis=0)
        responsibilities = np.exp(np.maximum(terms - highest, -100))
        totals = responsibilities.sum(axis=0)
        responsibilities /= totals
        weights = responsibilities * freedom / (self.freedom + distances)
        return Expectation(highest + np.log(totals), responsibilities, distances, weights)

    def moments(
        self, Z: np.ndarray, weights: np.ndarray, shifts: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each component's weighted sums of r and of r rᵀ, where r = z − mean.

        A row with gaps adds their expected values.
        """
        means, has_gaps = self._means(shifts), np.isnan(Z).any(axis=1)
        sums, squares = np.zeros(means.shape), np.zeros(self.scales.shape)
        if has_gaps.any():
            marginals = Marginals(np.zeros(len(means)), means, self.precisions)
            sums, squares = marginals.moments(Z[has_gaps], weights[:, has_gaps].T)
            Z, weights = Z[~has_gaps], weights[:, ~has_gaps]
        columns = np.ascontiguousarray(Z.T)
        for k, (mean, own) in enumerate(zip(means, weights, strict=True)):
            residuals = columns - mean[:, None]
            sums[k] += residuals @ own
            squares[k] += (residuals * own) @ residuals.T
        return sums, squares

    def _means(self, shifts: np.ndarray | None) -> np.ndarray:
        return self.means if shifts is None else self.means + shifts[self.owners]


def label_priors(labels: np.ndarray, prevalences: np.ndarray) -> np.ndarray:
    """Return `log_priors` for rows of which some have labels, and the others these prevalences."""
    certain = np.where(np.arange(len(prevalences))[:, None] == labels, 0.0, _IMPOSSIBLE)
    return np.where(labels == UNLABELLED, np.log(prevalences)[:, None], certain)


def gaussian_tail(distances: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Return the chance that a Gaussian gives each row of Z a squared distance this large."""
    present = np.count_nonzero(~np.isnan(Z), axis=1)
    return scipy.special.chdtrc(np.maximum(present, 1), distances)
