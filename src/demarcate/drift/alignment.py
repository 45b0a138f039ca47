"""Fitting a map that carries a batch's rows back onto the training classes, by EM."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from demarcate.drift.student import Expectation, Sample, StudentMixture

_NEWTON_STEPS = 2


class Family(NamedTuple):
    """The maps that a fit may choose from: linear combinations of some changes to [A | b].

    Attributes
    ----------
    rows, columns : ndarray of int, shape (entries,)
        The entries of [A | b] that can change.
    basis : ndarray of shape (entries, parameters)
    pair : tuple of int
        The two columns that may be mixed, if any.
    """

    rows: np.ndarray
    columns: np.ndarray
    basis: np.ndarray
    pair: tuple[int, ...] = ()

    @classmethod
    def of(cls, moving: np.ndarray, pair: tuple[int, ...] = ()) -> Self:
        """Return a gain and an offset for each column of a mask, and any mixing within `pair`."""
        free = np.column_stack([np.diag(moving), moving])
        free[np.ix_(pair, (*pair, -1))] = True
        rows, columns = np.nonzero(free)
        return cls(rows, columns, np.eye(len(rows)), pair)

    def rigid(self, units: np.ndarray) -> Self:
        """Return only the maps that turn the pair, and scale both of its columns alike.

        That is meant in the data's units, of which `units` make one standard unit.
        """
        first, second = self.pair
        at = {entry: n for n, entry in enumerate(zip(self.rows, self.columns, strict=True))}
        basis, aspect = self.basis.copy(), units[second] / units[first]
        basis[at[second, second], at[first, first]] = 1
        basis[[at[first, second], at[second, first]], at[first, second]] = -aspect, 1 / aspect
        return self._replace(basis=np.delete(basis, [at[second, second], at[second, first]], 1))

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.basis.shape[1]


@dataclass(frozen=True, eq=False)
class Alignment:
    """A state of EM: for a row z of class c, A · z + b − shifts[c] follows the training class.

    Attributes
    ----------
    map : ndarray of shape (columns, columns + 1)
        [A | b], in standard units.
    likelihood : float
        The mean log-likelihood of the rows, with the map's Jacobian.
    """

    mixture: StudentMixture
    family: Family
    map: np.ndarray
    shares: np.ndarray
    shifts: np.ndarray
    likelihood: float = -np.inf

    @classmethod
    def identity(cls, mixture: StudentMixture, shares: np.ndarray) -> Self:
        """Return the state in which nothing has moved, or can."""
        width = mixture.means.shape[1]
        family, shifts = Family.of(np.zeros(width, bool)), np.zeros((len(shares), width))
        return cls(mixture, family, np.eye(width, width + 1), shares, shifts)

    @property
    def matrix(self) -> np.ndarray:
        """A."""
        return self.map[:, :-1]

    @property
    def shifted(self) -> StudentMixture:
        """The mixture that the mapped rows follow."""
        return replace(self.mixture, means=self.mixture.means + self.shifts[self.mixture.owners])

    @property
    def in_batch(self) -> StudentMixture:
        """The mixture that the batch's own rows follow."""
        return self.shifted.before(self.matrix, self.map[:, -1])

    def expect(self, sample: Sample) -> Expectation:
        """Assign the batch's rows to the components."""
        return sample.expect(self.in_batch, self.shares)

    def fitted(
        self, sample: Sample, steps: int, tolerance: float = 2e-4, shift_prior: float = np.inf
    ) -> Self:
        """Run EM on the map, the shares and the shifts.

        The prior that keeps the shifts small is worth `shift_prior` rows. By default they stay.
        """
        state, before = self, -np.inf
        for step in range(steps + 1):
            found = state.expect(sample)
            likelihood = float(found.log_densities.mean())
            if step == steps or abs(likelihood - before) < tolerance:
                break
            state, before = state.improved(found, shift_prior), likelihood
        return replace(state, likelihood=likelihood)

    def improved(self, found: Expectation, shift_prior: float = np.inf) -> Self:
        """Do the second half of a step of EM."""
        state = replace(self, shares=found.shares(self.mixture.owners, len(self.shares)))
        if self.family.size:
            state = replace(state, map=state.best_map(found.moments, len(found.log_densities))[0])
        if shift_prior < np.inf:
            state = replace(state, shifts=state._best_shifts(found.moments, shift_prior))
        return state

    def best_map(self, moments: np.ndarray, rows: int) -> tuple[np.ndarray, float]:
        """Return the map that the moments call for, and the gain for each row that it promises.

        The expected log-likelihood is quadratic in the map, apart from the Jacobian's ln det A.
        """
        (i, j, basis, _), mixture = self.family, self.shifted
        precisions, width = np.linalg.inv(mixture.scales), len(self.map)
        curvature = (precisions[:, i][:, :, i] * moments[:, j][:, :, j]).sum(axis=0)
        same_column = (j[:, None] == j) & (j < width)
        current, gain = self.map.copy(), 0.0
        for _ in range(_NEWTON_STEPS):
            residual_maps = np.tile(current, (len(moments), 1, 1))
            residual_maps[:, :, -1] -= mixture.means
            inverse = np.linalg.inv(current[:, :-1])
            slope = -(precisions @ residual_maps @ moments).sum(axis=0)
            slope[:, :-1] += rows * inverse.T
            # A positive definite bound on the curvature of −ln det A, exact for a diagonal A.
            bound = curvature + rows * same_column * (inverse.T @ inverse)[i][:, i]
            along = basis.T @ slope[i, j]
            step = np.linalg.solve(basis.T @ bound @ basis + 1e-9 * np.eye(len(along)), along)
            change = np.zeros_like(current)
            change[i, j] = basis @ step
            # A short enough step cannot make A singular, or turn a column round.
            length = min(1.0, 0.7 / max(np.abs(inverse @ change[:, :-1]).sum(axis=1).max(), 1e-9))
            current += length * change
            gain += length * (1 - length / 2) * float(step @ along) / rows
        return current, gain

    def _best_shifts(self, moments: np.ndarray, prior_rows: float) -> np.ndarray:
        mixture, mass = self.mixture, moments[:, -1, -1]
        precisions = np.linalg.inv(mixture.scales)
        residuals = moments[:, -1] @ self.map.T - mass[:, None] * mixture.means
        owned = np.eye(len(self.shares))[mixture.owners].T
        mass = mass + prior_rows * mixture.weights
        curvatures = np.tensordot(owned * mass, precisions, 1) + 1e-9 * np.eye(len(self.map))
        slopes = owned @ (precisions @ residuals[:, :, None])[:, :, 0]
        return np.linalg.solve(curvatures, slopes[:, :, None])[:, :, 0]
