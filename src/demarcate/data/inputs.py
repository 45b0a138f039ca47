"""From the data's units to the standard units that models work in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from demarcate.data.packed_rows import row_blocks

# Keeps the square of any distance, even in units of a tiny variance, inside float64.
FARTHEST = 1e100


def _columns(X: np.ndarray) -> np.ndarray:
    """Return a float64 copy with each column contiguous, which NumPy works through far faster."""
    return np.array(X.T, dtype=np.float64, order="C")


@dataclass(frozen=True, eq=False)
class Scaling:
    """z = (x − center) / scale, column by column."""

    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def identity(cls, features: int) -> Self:
        """Return the scaling that changes nothing."""
        return cls(np.zeros(features), np.ones(features))

    @classmethod
    def standard(cls, X: np.ndarray) -> Self:
        """Return the scaling to mean 0 and standard deviation 1. A constant column becomes 0."""
        origin, blocks = X[0].astype(np.float64)[:, None], row_blocks(len(X))
        # Offsets from a row, over the largest of them, neither cancel nor overflow when squared.
        reach = np.max(
            [np.abs(_columns(X[block]) - origin).max(axis=1) for block in blocks], axis=0
        )
        unit = np.where(reach > 0, reach, 1)
        first, second = np.zeros((2, X.shape[1]))
        for block in blocks:
            offsets = (_columns(X[block]) - origin) / unit[:, None]
            first += offsets.sum(axis=1)
            second += np.einsum("ir,ir->i", offsets, offsets)
        mean = first / len(X)
        deviation = np.sqrt(np.maximum(second / len(X) - mean**2, 0)) * unit
        center = origin[:, 0] + mean * unit
        return cls(center, np.where(deviation > 0, deviation, np.where(center, np.abs(center), 1)))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the rows in standard units, in float64."""
        columns = _columns(X)
        with np.errstate(over="ignore"):
            columns -= self.center[:, None]
            columns /= self.scale[:, None]
        return np.clip(columns, -FARTHEST, FARTHEST, out=columns).T


@dataclass(frozen=True, eq=False)
class Inputs:
    """The whole way from raw rows to a model's inputs.

    With a `warp`, a column x enters `scaling` as asinh((x − warp.center) / warp.scale), which
    tames long tails.
    """

    scaling: Scaling
    warp: Scaling | None = None

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the rows as the model sees them."""
        return self.scaling(X if self.warp is None else np.arcsinh(self.warp(X)))
