"""The steps of `Inputs` that carry a drifted batch's rows back to the training conditions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from demarcate.data.steps import Step


@dataclass(frozen=True, eq=False)
class Affine(Step):
    """zⱼ = gainsⱼ · xⱼ + crosstalkⱼ · xₛ + offsetsⱼ, where s = sourcesⱼ.

    A column that is not mixed with another is its own source, so that other gaps do not reach it.
    """

    kind = "affine"

    gains: np.ndarray
    sources: np.ndarray
    crosstalk: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray, offsets: np.ndarray) -> Self:
        """Return x → matrix · x + offsets, for a matrix that mixes columns only in pairs."""
        own, mixing = np.arange(len(matrix)), matrix - np.diag(np.diag(matrix))
        sources = np.where(mixing.any(axis=1), np.abs(mixing).argmax(axis=1), own)
        return cls(np.diag(matrix).copy(), sources, mixing[own, sources], offsets)

    @property
    def matrix(self) -> np.ndarray:
        """The matrix that multiplies a row from the left."""
        matrix = np.diag(self.gains)
        matrix[np.arange(len(matrix)), self.sources] += self.crosstalk
        return matrix

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the mapped rows."""
        return X * self.gains + X[:, self.sources] * self.crosstalk + self.offsets

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        """Return the complete rows that this step turns into Z."""
        return np.linalg.solve(self.matrix, (Z - self.offsets).T).T

    def output_width(self, width: int) -> int:
        """Return `width`."""
        self._check({part.shape for part in vars(self).values()} == {(width,)}, self.sources, width)
        return width


@dataclass(frozen=True, eq=False)
class ClassShifts(Step):
    """Moves a row back by the mean of `shifts`, weighted by how likely each cluster is for it.

    Those weights are softmax((xₛ − center) · weights + biases), where s = sources. A gap counts as
    a value at the center.
    """

    kind = "shifts"

    sources: np.ndarray
    center: np.ndarray
    weights: np.ndarray
    biases: np.ndarray
    shifts: np.ndarray

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the moved rows."""
        offsets = X[:, self.sources] - self.center
        offsets[np.isnan(offsets)] = 0
        # Not BLAS, whose results can depend on its number of threads.
        scores = np.einsum("ri,ik->rk", offsets, self.weights) + self.biases
        chances = scipy.special.softmax(scores, axis=1)
        return X - np.einsum("rk,ki->ri", chances, self.shifts)

    def output_width(self, width: int) -> int:
        """Return `width`."""
        count, clusters = self.sources.size, self.biases.size
        shapes = [(count,), (count,), (count, clusters), (clusters,), (clusters, width)]
        fits = [part.shape for part in vars(self).values()] == shapes and clusters
        self._check(fits, self.sources, width)
        return width
