"""Mixtures of Student's t distributions, whose heavy tails let stray rows count for little."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.sampling import sample_rows
from demarcate.models.mixture_gaps import Marginals

#: The degrees of freedom of every component.
FREEDOM = 8.0
#: Values are clipped here, in standard units, so that the products of two stay precise enough.
FARTHEST = 1e6
_STEPS_FOR_SHARES = 12


@dataclass(frozen=True, eq=False)
class StudentMixture:
    """Components that each belong to one class.

    Attributes
    ----------
    owners : ndarray of int, shape (components,)
        Each component's class.
    weights : ndarray of shape (components,)
        They sum to 1 within a class.
    means : ndarray of shape (components, columns)
    scales : ndarray of shape (components, columns, columns)
        The scale matrices, which play the part of a Gaussian's covariance.
    """

    owners: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    scales: np.ndarray

    def before(self, matrix: np.ndarray, offset: np.ndarray) -> Self:
        """Return the mixture of the rows z for which matrix · z + offset follows this one."""
        inverse = np.linalg.inv(matrix)
        means, scales = (self.means - offset) @ inverse.T, inverse @ self.scales @ inverse.T
        return replace(self, means=means, scales=scales)

    def within(self, shares: np.ndarray) -> np.ndarray:
        """Return the components' mean scale matrix, for these class shares."""
        return np.average(self.scales, axis=0, weights=self.weights * shares[self.owners] + 1e-12)

    @property
    def size(self) -> int:
        """The number of parameters."""
        count, width = self.means.shape
        return count * (width + 1) * (width + 2) // 2

    def moments(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and covariance for these class shares, taking components as Gaussian."""
        mass = self.weights * shares[self.owners]
        mean = mass @ self.means / mass.sum()
        offsets = self.means - mean
        return mean, self.within(shares) + (offsets.T * mass) @ offsets / mass.sum()


class Expectation(NamedTuple):
    """The result of EM's first half.

    Attributes
    ----------
    log_densities : ndarray of shape (rows,)
    responsibilities, distances : ndarray of shape (components, rows)
        The chance that a row came from a component, and its squared Mahalanobis distance.
    moments : ndarray of shape (components, columns + 1, columns + 1)
        The weighted sums of v vᵀ, where v is a row followed by a 1.
    """

    log_densities: np.ndarray
    responsibilities: np.ndarray
    distances: np.ndarray
    moments: np.ndarray

    def shares(self, owners: np.ndarray, classes: int) -> np.ndarray:
        """Return each class's share. One pseudo-observation lets a lost class come back."""
        counts = np.bincount(owners, self.responsibilities.sum(axis=1), classes) + 1 / classes
        return counts / counts.sum()

    def best_shares(self, owners: np.ndarray, assumed: np.ndarray) -> np.ndarray:
        """Run EM on the shares alone, from those that were `assumed`. It needs no new densities."""
        ratios = (np.eye(len(assumed))[owners].T @ self.responsibilities) / assumed[:, None]
        shares = assumed
        for _ in range(_STEPS_FOR_SHARES):
            counts = shares * (ratios @ (1 / (shares @ ratios))) + 1 / len(shares)
            shares = counts / counts.sum()
        return shares


class Sample:
    """Rows in standard units, prepared for many steps of EM.

    A distance is linear in the products of a row's values, and so are the moments. Each step
    therefore takes two matrix products. Rows with gaps are marginalised one by one instead.

    Parameters
    ----------
    labels : ndarray of shape (rows,), optional
    wrong_label : float
        The odds that a labelled row comes from another class's components. By default, none.
    """

    def __init__(
        self, Z: np.ndarray, labels: np.ndarray | None = None, wrong_label: float = 0.0
    ) -> None:
        self.Z = np.clip(Z, -FARTHEST, FARTHEST)
        self.labels = np.full(len(Z), UNLABELLED) if labels is None else labels
        self.wrong_label = wrong_label
        self.present = np.count_nonzero(~np.isnan(Z), axis=1)
        self._gappy = np.flatnonzero(self.present < Z.shape[1])
        self._labelled = np.flatnonzero(self.labels != UNLABELLED)
        self._pairs = np.nonzero(np.tri(Z.shape[1] + 1, dtype=bool).T)
        values = np.vstack([self.Z.T, np.ones(len(Z))])
        values[:, self._gappy] = 0
        self._products = values[self._pairs[0]] * values[self._pairs[1]]
        self._powers = (FREEDOM + self.present) / 2
        by_count = (FREEDOM + np.arange(Z.shape[1] + 1)) / 2
        log_gammas = np.array([*map(math.lgamma, by_count)])
        by_count = log_gammas - (by_count - FREEDOM / 2) * np.log(FREEDOM * np.pi)
        self._constants = by_count[self.present] - math.lgamma(FREEDOM / 2)

    def __len__(self) -> int:
        return len(self.Z)

    @cached_property
    def varying(self) -> np.ndarray:
        """A mask of the columns that have more than one value."""
        return np.fmax.reduce(self.Z) > np.fmin.reduce(self.Z)

    def thinned(self, most: int) -> Self:
        """Return at most about `most` of the rows, and as many again of the labelled ones."""
        rows = np.union1d(
            sample_rows(len(self), most), self._labelled[sample_rows(len(self._labelled), most)]
        )
        if len(rows) == len(self):
            return self
        return type(self)(self.Z[rows], self.labels[rows], self.wrong_label)

    def expect(self, mixture: StudentMixture, shares: np.ndarray) -> Expectation:
        """Assign the rows to the components, given the share of each class."""
        (count, width), (first, second) = mixture.means.shape, self._pairs
        precisions = np.linalg.inv(mixture.scales)
        centring = np.empty((count, width, width + 1))
        centring[:, :, :-1], centring[:, :, -1] = np.eye(width), -mixture.means
        forms = centring.swapaxes(1, 2) @ precisions @ centring
        distances = np.abs((forms[:, first, second] * (2 - (first == second))) @ self._products)
        peaks = np.log(np.maximum(mixture.weights * shares[mixture.owners], 1e-300))
        peaks -= np.linalg.slogdet(mixture.scales)[1] / 2
        marginals, gappy = Marginals(peaks, mixture.means, precisions), self._gappy
        if len(gappy):
            own, offsets = marginals.distances_and_offsets(self.Z[gappy])
            distances[:, gappy] = own.T
        spreads = distances * (1 / FREEDOM)
        spreads += 1
        terms = np.log(spreads)
        terms *= -self._powers
        terms += peaks[:, None]
        if len(gappy):
            terms[:, gappy] += offsets.T - (width - self.present[gappy]) * np.log(2 * np.pi) / 2
        if len(rows := self._labelled):
            penalty = -np.log(self.wrong_label) if self.wrong_label else 1e6
            terms[:, rows] -= penalty * (mixture.owners[:, None] != self.labels[rows])
        top = terms.max(axis=0)
        # In place, since new arrays of this size cost as much as the arithmetic.
        terms -= top
        responsibilities = np.exp(np.maximum(terms, -100, out=terms), out=terms)
        totals = responsibilities.sum(axis=0)
        responsibilities *= 1 / totals
        weights = np.divide(responsibilities, spreads, out=spreads)
        weights *= 2 * self._powers / FREEDOM
        moments = np.empty((count, width + 1, width + 1))
        moments[:, first, second] = moments[:, second, first] = weights @ self._products.T
        if len(gappy):
            moments += _uncentred(marginals, self.Z[gappy], weights[:, gappy].T)
        log_densities = top + np.log(totals) + self._constants
        return Expectation(log_densities, responsibilities, distances, moments)


def _uncentred(marginals: Marginals, Z: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `Expectation.moments` for rows with gaps."""
    sums, squares = marginals.moments(Z, weights)
    count, width = sums.shape
    centred = np.empty((count, width + 1, width + 1))
    centred[:, :-1, :-1], centred[:, -1, -1] = squares, weights.sum(axis=0)
    centred[:, :-1, -1] = centred[:, -1, :-1] = sums
    moving = np.tile(np.eye(width + 1), (count, 1, 1))
    moving[:, :-1, -1] = marginals.means
    return moving @ centred @ moving.swapaxes(1, 2)


def maximised(
    mixture: StudentMixture, found: Expectation, prior: np.ndarray, prior_rows: float
) -> StudentMixture:
    """Return the components that fit `found` best, with a `prior` scale worth some rows."""
    mass, sums = found.moments[:, -1, -1] + 1e-9, found.moments[:, :-1, -1] + 1e-9 * mixture.means
    means, counts = sums / mass[:, None], found.responsibilities.sum(axis=1) + 1e-9
    scatters = found.moments[:, :-1, :-1] - sums[:, :, None] * means[:, None]
    scales = (scatters + prior_rows * prior) / (counts + prior_rows)[:, None, None]
    weights = counts / np.bincount(mixture.owners, counts)[mixture.owners]
    return StudentMixture(mixture.owners, weights, means, scales)
