"""The threads of one fit or prediction."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self, TypeVar

import numpy as np

from demarcate.kernels import parallel_sum
from demarcate.kernels.lanes import aligned_zeros

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is counted in vector operations, of which a core does about three million a millisecond.
_WORK_FOR_CHUNKS = {2: 80_000, 4: 600_000, 8: 2_400_000, 16: 10_000_000}
_LONGEST_CHUNK = 10_000_000
_SHORT_CHUNK = 1_000_000
_WAVE = max(_WORK_FOR_CHUNKS)
_FIRST_REST = 100


def _core_leaver() -> Callable[[], None] | None:
    """Return a function that moves the thread that calls it off the core of this one.

    Linux tends to wake a thread on its waker's core, and leaves it there for longer than a small
    fit takes. The move is a nudge: the thread is free to go anywhere afterwards.
    """
    if sys.platform != "linux":
        return None
    busy = ctypes.CDLL(None).sched_getcpu()

    def leave() -> None:
        allowed = os.sched_getaffinity(0)
        with suppress(OSError):
            os.sched_setaffinity(0, allowed - {busy})
            os.sched_setaffinity(0, allowed)

    return leave


class ThreadPool:
    """Threads that are dismissed with their block, so that no pool lives on to break a fork."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._pool = (
            ThreadPoolExecutor(threads, initializer=_core_leaver()) if threads > 1 else None
        )

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield the job's results in the order of the items."""
        return map(job, items) if self._pool is None else self._pool.map(job, items)

    def start(self, job: Callable[..., object], *arguments: object) -> None:
        """Run a job on another thread."""
        assert self._pool
        self._pool.submit(job, *arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(wait=False, cancel_futures=True)


class ParallelSum:
    """Runs a loss kernel over all rows, again and again, with the pool's help.

    The kernel follows `parallel_sum`. It takes the board, the wave, `sums`, `result`, a thread's
    own room, the strips and then `constants`. The chunks depend on the rows and the model alone.
    A wave of them is short enough for Ctrl-C.
    """

    def __init__(
        self,
        kernel: Callable[..., float],
        strips: np.ndarray,
        constants: tuple[Any, ...],
        size: int,
        work_per_strip: int,
        make_room: Callable[[int], np.ndarray],
        pool: ThreadPool,
    ) -> None:
        work = len(strips) * work_per_strip
        chunks = max((n for n, least in _WORK_FOR_CHUNKS.items() if work >= least), default=1)
        chunks = min(max(chunks, work // _LONGEST_CHUNK), len(strips))
        self._kernel, self._thread_pool, self._arguments = kernel, pool, (strips, *constants)
        self._board = aligned_zeros((parallel_sum.BOARD_SIZE,), np.int64)
        self._board[parallel_sum.CHUNKS] = chunks
        self._sums = aligned_zeros((min(chunks, _WAVE), (size | 15) + 1), strips.dtype)
        self._waves = range(0, chunks, _WAVE)
        rooms = (
            make_room(-(-len(strips) // chunks)) for _ in range(min(pool.threads, chunks, _WAVE))
        )
        self._room, *self._idle_rooms = rooms
        self._watches = bool(self._idle_rooms) and work < _SHORT_CHUNK * chunks
        # One short evaluation, such as a mini-batch's, is over before a helper could wake.
        self._resting, self._next_rest = 2 * self._watches, _FIRST_REST

    def run(self, result: np.ndarray) -> float:
        """Put the sums in `result`, unless it is empty, and return the summed loss."""
        board, value = self._board, 0.0
        if self._resting:
            self._resting -= 1
        for wave in self._waves:
            while self._idle_rooms and not self._resting:
                board[parallel_sum.DISMISSED] = False
                self._thread_pool.start(self._help, self._idle_rooms.pop())
            value += self._kernel(board, wave, self._sums, result, self._room, *self._arguments)
        if self._watches and board[parallel_sum.WAITED] > parallel_sum.PATIENT_SPINS:
            # A helper lost its core in mid-chunk. On a busy machine it is faster to work alone.
            board[parallel_sum.DISMISSED] = True
            self._resting, self._next_rest = self._next_rest, min(8 * self._next_rest, 50_000)
        return value

    def _help(self, room: np.ndarray) -> None:
        self._kernel(
            self._board, parallel_sum.HELPING, self._sums, np.empty(0), room, *self._arguments
        )
        self._idle_rooms.append(room)
