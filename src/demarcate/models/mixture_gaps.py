"""A mixture's densities and moments on rows with gaps, by marginalising the missing columns."""

from dataclasses import dataclass

import numpy as np

from demarcate.data.packed_rows import row_blocks
from demarcate.kernels.mixture_gaps import marginal_gaussians

# The log-density of a term that was not evaluated. Unlike −∞, it causes no NaN.
_NEGLIGIBLE = -1e150


@dataclass(frozen=True, eq=False)
class Marginals:
    """Gaussians that can be evaluated on any subset of the columns.

    Attributes
    ----------
    peaks : ndarray of shape (Gaussians,)
        The log-density at the mean, with any weight and prior included.
    means : ndarray of shape (Gaussians, features)
    precisions : ndarray of shape (Gaussians, features, features)
    """

    peaks: np.ndarray
    means: np.ndarray
    precisions: np.ndarray

    def log_densities(self, X: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
        """Return shape (rows, Gaussians). Only the entries that a mask `wanted` marks are valid."""
        weights = np.ones((len(X), len(self.peaks))) if wanted is None else wanted.astype(float)
        (distances, offsets), _ = self._evaluate(X, weights, False)
        return np.where(weights > 0, self.peaks + offsets - distances / 2, _NEGLIGIBLE)

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distances, shape (rows, Gaussians)."""
        return self.distances_and_offsets(X)[0]

    def distances_and_offsets(self, X: np.ndarray) -> np.ndarray:
        """Return the squared distances, and what marginalising adds to each log-density."""
        return self._evaluate(X, np.ones((len(X), len(self.peaks))), False)[0]

    def moments(self, X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each Gaussian's weighted sums of the expected r and r rᵀ, with r = x − mean."""
        # Most Gaussians are far from most rows, and leaving those pairs out changes no digit.
        matters = np.abs(weights) > 1e-16 * np.abs(weights).max(axis=0)
        moments = self._evaluate(X, weights * matters, True)[1]
        return moments[:, -1], moments[:, :-1]

    def _evaluate(
        self, X: np.ndarray, weights: np.ndarray, with_moments: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        count, d = self.means.shape
        moments, parts = np.zeros((count * with_moments, d + 1, d)), []
        scratch = np.zeros(d, np.int64), np.empty(d * (d + 2))
        # In blocks that are short enough for Ctrl-C.
        for block in row_blocks(len(X), max(10**8 // self.precisions.size, 1)):
            rows, own = (np.ascontiguousarray(part[block], np.float64) for part in (X, weights))
            parts.append(np.zeros((2, *own.shape)))
            marginal_gaussians(rows, self.means, self.precisions, own, parts[-1], moments, *scratch)
        return np.concatenate(parts, axis=1), moments
