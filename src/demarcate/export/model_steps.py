"""The parts of a network and a mixture, as steps like those that preprocess the rows.

Each computes in the precision of its arrays and rows, which lets `rounding` run it in float32.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr
from scipy.special import expit

from demarcate.data.steps import FARTHEST, Step

#: Where scaled values are clipped in each precision, so that squared distances stay finite.
CLIP_AT = {np.float64: FARTHEST, np.float32: 1e9}


@dataclass(frozen=True, eq=False)
class Elementwise(Step):
    """Applies the named function to every value: a network's activation, or arcsinh."""

    function: str

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the function's values."""
        return {
            "relu": lambda: np.maximum(X, 0),
            "tanh": lambda: np.tanh(X),
            "sigmoid": lambda: expit(X),
            "silu": lambda: X * expit(X),
            "arcsinh": lambda: np.arcsinh(X),
        }[self.function]()

    def output_width(self, width: int) -> int:
        """Return `width`."""
        return width


@dataclass(frozen=True, eq=False)
class Dense(Step):
    """A fully connected layer without its activation. `weights` has the shape (inputs, units)."""

    weights: np.ndarray
    biases: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return each unit's weighted sum."""
        return X @ self.weights + self.biases

    def output_width(self, width: int) -> int:
        """Return the number of units."""
        return len(self.biases)


@dataclass(frozen=True, eq=False)
class Distances(Step):
    """For each Gaussian, |W (x − mean)|²: how far the log-density is below that at the mean.

    A row with gaps gets the marginal Gaussian of its other columns. With Wₘ the columns of W at
    the gaps, that is the least distance over all values of the gaps, plus ½ ln det WₘᵀWₘ. A
    constant that is the same for every Gaussian is left out, since the softmax cancels it.

    Attributes
    ----------
    means : ndarray of shape (Gaussians, features)
    whiteners : ndarray of shape (Gaussians, features, features)
        The lower triangular matrices W, for which WᵀW is half the inverse covariance.
    handles_gaps : bool
        If not, a row with a gap gets NaN.
    """

    means: np.ndarray
    whiteners: np.ndarray
    handles_gaps: bool = True

    @property
    def is_tied(self) -> bool:
        """Whether all Gaussians have the same W, which an export then holds only once."""
        return bool((self.whiteners == self.whiteners[0]).all())

    @property
    def diagonals(self) -> np.ndarray:
        """The diagonal of each W, shape (Gaussians, features)."""
        return self.whiteners.diagonal(axis1=1, axis2=2)

    @property
    def is_diagonal(self) -> bool:
        """Whether all covariances are diagonal."""
        return np.count_nonzero(self.whiteners) == np.count_nonzero(self.diagonals)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the distances, shape (rows, Gaussians)."""
        distances = np.empty((len(X), len(self.means)), X.dtype)
        is_gap = np.isnan(X) & self.handles_gaps
        patterns, pattern_of_row = np.unique(is_gap, axis=0, return_inverse=True)
        for number, gaps in enumerate(patterns):
            rows = pattern_of_row.ravel() == number
            for k, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
                whitened, log_volume = np.where(gaps, 0, X[rows] - mean) @ whitener.T, 0
                if gaps.any():
                    basis, triangle = qr(whitener[:, gaps], mode="economic", check_finite=False)
                    whitened -= whitened @ basis @ basis.T
                    log_volume = np.log(np.abs(triangle.diagonal())).sum()
                distances[rows, k] = (whitened**2).sum(axis=1) + log_volume
        return distances

    def output_width(self, width: int) -> int:
        """Return the number of Gaussians."""
        return len(self.means)


@dataclass(frozen=True, eq=False)
class ClassScores(Step):
    """Turns `Distances` into each class's log-density, ln Σ exp(peak − distance) over its terms.

    A term is one Gaussian in one class.

    Attributes
    ----------
    bounds : ndarray of shape (classes + 1,)
        Class c has the terms from ``bounds[c]`` up to ``bounds[c + 1]``.
    gaussians : ndarray of shape (terms,)
        Each term's Gaussian.
    peaks : ndarray of shape (terms,)
        Each term's log-density at its mean, including its weight and its class's prior.
    """

    bounds: np.ndarray
    gaussians: np.ndarray
    peaks: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the scores, shape (rows, classes)."""
        return np.logaddexp.reduceat(self.peaks - X[:, self.gaussians], self.bounds[:-1], axis=1)

    def output_width(self, width: int) -> int:
        """Return the number of classes."""
        return len(self.bounds) - 1
