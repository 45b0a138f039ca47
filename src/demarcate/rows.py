"""Rows packed for the kernels, and the threads that work through them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from demarcate.kernels.lanes import aligned_zeros, lane_count

UNLABELLED = -1
_BLOCK_ROWS = 16_384

Item = TypeVar("Item")
Result = TypeVar("Result")


def row_blocks(count: int, size: int = _BLOCK_ROWS) -> list[slice]:
    """Cut `count` rows into slices small enough that a copy of one costs no memory to speak of."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows in strips, so that one vector holds one column of consecutive rows.

    Attributes
    ----------
    strips : ndarray of shape (strips, features + 2, lanes)
        Features, label and weight. The last strip is padded with weightless copies of a row.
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
        count, features = len(X if order is None else order), X.shape[1]
        lanes = lane_count(dtype)
        strips = aligned_zeros((-(-count // lanes), features + 2, lanes), dtype)
        for block in row_blocks(len(strips) * lanes):
            picks: Any = block
            if block.stop > count:
                picks = np.minimum(np.arange(block.start, block.stop), count - 1)
            if order is not None:
                picks = order[picks]
            target = strips[block.start // lanes : block.stop // lanes]
            values = X[picks] if isinstance(picks, slice) else X.take(picks, axis=0)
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

    def labelled(self) -> Self:
        """Return the rows that have a label. Sorted by label, the others come first."""
        if not self.count or self.strips[0, -2, 0] != UNLABELLED:
            return self
        return self.take(np.flatnonzero(self.strips[:, -2].ravel()[: self.count] != UNLABELLED))

    def chunks(self, work_per_strip: int) -> list[np.ndarray]:
        """Cut the strips into jobs, given the vector operations that one strip takes.

        A job is long enough to be worth handing to a thread and short enough for Ctrl-C.
        The cut ignores the thread count, so that sums come out the same for any.
        """
        work = len(self.strips) * work_per_strip
        jobs = max(min(work // 400_000, 2), min(work // 2_000_000, 16), work // 50_000_000, 1)
        size = max(-(-len(self.strips) // (jobs + jobs % 2 if jobs > 1 else 1)), 1)
        return [self.strips[block] for block in row_blocks(len(self.strips), size)]

    def move_batches(self, moves: int, work_per_strip: int) -> list[slice]:
        """Cut a sweep's moves into batches that are short enough for Ctrl-C."""
        return row_blocks(moves, max(200_000_000 // (len(self.strips) * work_per_strip), 1))


def from_strips(strips: np.ndarray, count: int) -> np.ndarray:
    """Turn a kernel's (strips, columns, lanes) result into (count, columns)."""
    return strips.swapaxes(0, 1).reshape(strips.shape[1], -1)[:, :count].T


class Crew:
    """Threads that live for one fit or prediction, so that none is left to break a fork."""

    def __init__(self, threads: int = 1) -> None:
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield the job's results in the order of the items."""
        if self._pool is None or len(items) < 2:
            return map(job, items)
        return self._pool.map(job, items)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)


def summed(parts: Iterable[tuple[float, np.ndarray]]) -> tuple[float, np.ndarray]:
    """Add up the chunks' values and arrays, in order."""
    parts = iter(parts)
    value, array = next(parts)
    for part_value, part_array in parts:
        value += part_value
        array += part_array
    return value, array
