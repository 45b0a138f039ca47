"""Rows packed for the kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.kernels.lanes import aligned_zeros, lane_count

_BLOCK_ROWS = 16_384


def row_blocks(count: int, size: int = _BLOCK_ROWS) -> list[slice]:
    """Cut `count` rows into slices that are small enough to copy freely."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@dataclass(frozen=True, eq=False)
class PackedRows:
    """Rows in strips of as many rows as a SIMD vector has lanes, one vector for each column.

    Attributes
    ----------
    strips : ndarray of shape (strips, features + 2, lanes)
        Features, label and weight. The last strip is padded with copies of a row with weight 0.
    count : int
        The number of real rows.
    weight : float
        The sum of the weights.
    """

    strips: np.ndarray
    count: int
    weight: float

    @classmethod
    def pack(
        cls,
        X: np.ndarray,
        labels: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        *,
        dtype: Any = np.float64,
        order: np.ndarray | None = None,
        transform: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Self:
        """Pack the rows `order` (by default all) of X, a block at a time through `transform`."""
        count = len(X if order is None else order)
        features = (X if transform is None else transform(X[:0])).shape[1]
        lanes = lane_count(dtype)
        strips = aligned_zeros((-(-count // lanes), features + 2, lanes), dtype)
        for block in row_blocks(len(strips) * lanes):
            picks: Any = block
            if block.stop > count:
                picks = np.minimum(np.arange(block.start, block.stop), count - 1)
            if order is not None:
                picks = order[picks]
            target = strips[block.start // lanes : block.stop // lanes]
            # `take` is faster, but would first copy all of a column-major table.
            takes = X.flags.c_contiguous and not isinstance(picks, slice)
            values = X.take(picks, axis=0) if takes else X[picks]
            values = values if transform is None else transform(values)
            target[:, :features] = values.T.reshape(features, -1, lanes).swapaxes(0, 1)
            if labels is not None:
                target[:, -2] = labels[picks].reshape(-1, lanes)
                target[:, -1] = 1 if weights is None else weights[picks].reshape(-1, lanes)
        strips[-1:, -1, (count - 1) % lanes + 1 :] = 0
        return cls(strips, count, float(strips[:, -1].sum(dtype=np.float64)))

    def unpack(self, picks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the features, labels and weights of the rows at the positions `picks`."""
        strip, lane = np.divmod(picks, self.strips.shape[2])
        table = self.strips[strip, :, lane]
        return table[:, :-2], table[:, -2].astype(np.intp), table[:, -1]

    def take(self, picks: np.ndarray) -> Self:
        """Return the rows at the positions `picks`, in the order that they have here."""
        return self.pack(*self.unpack(np.sort(picks)), dtype=self.strips.dtype)

    @cached_property
    def with_gaps(self) -> np.ndarray:
        """The positions of the rows that have a NaN."""
        parts = [np.isnan(self.strips[block]).any(axis=1) for block in row_blocks(len(self.strips))]
        return (
            np.flatnonzero(np.concatenate(parts).ravel()[: self.count])
            if parts
            else np.empty(0, int)
        )

    def labelled(self) -> Self:
        """Return the rows that have a label. Sorted by label, the others come first."""
        if not self.count or self.strips[0, -2, 0] != UNLABELLED:
            return self
        return self.take(np.flatnonzero(self.strips[:, -2].ravel()[: self.count] != UNLABELLED))

    def move_batches(self, moves: int, work_per_strip: int) -> list[slice]:
        """Cut a sweep's moves into batches that are short enough for Ctrl-C."""
        return row_blocks(moves, max(200_000_000 // (len(self.strips) * work_per_strip), 1))


def from_strips(strips: np.ndarray, count: int) -> np.ndarray:
    """Turn a kernel's (strips, columns, lanes) result into (count, columns)."""
    return strips.swapaxes(0, 1).reshape(strips.shape[1], -1)[:, :count].T
