"""The steps of `Inputs`. Each transforms every column by itself."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from demarcate.data.packed_rows import row_blocks

# Scaled values are clipped here, so that no squared distance overflows float64.
FARTHEST = 1e100


def _columns(X: np.ndarray) -> np.ndarray:
    """Return a float64 copy with each column contiguous, which NumPy works through far faster."""
    return np.array(X.T, dtype=np.float64, order="C")


@dataclass(frozen=True, eq=False)
class Scaling:
    """z = (x − center) / scale, column by column."""

    kind: ClassVar[str] = "scaling"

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
        # Measuring from the first row avoids cancellation, and dividing by the largest offset
        # avoids overflow in the squares.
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

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        """Return the rows that this step turns into Z."""
        return Z * self.scale + self.center


class Arcsinh(Scaling):
    """z = arcsinh((x − center) / scale): linear near the center, and logarithmic far from it."""

    kind = "arcsinh"

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return the transformed rows, in float64."""
        return np.arcsinh(super().__call__(X))

    def inverse(self, Z: np.ndarray) -> np.ndarray:
        """Return the rows that this step turns into Z."""
        return super().inverse(np.sinh(Z))


#: The steps that a model file can name.
STEPS = {step.kind: step for step in (Scaling, Arcsinh)}
