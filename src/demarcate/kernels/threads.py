"""The worker threads of one fit or prediction."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from threading import Thread, current_thread
from time import perf_counter
from typing import Any, Self, TypeVar

import numpy as np

from demarcate.kernels import parallel_sum
from demarcate.kernels.backoff import Backoff
from demarcate.kernels.descent import Descent
from demarcate.kernels.lanes import aligned_zeros

Item = TypeVar("Item")
Output = TypeVar("Output")

# Work is counted in vector operations, of which a core does about three million a millisecond.
_WORK_FOR_CHUNKS = {2: 80_000, 4: 600_000, 8: 2_400_000, 16: 10_000_000}
_LONGEST_CHUNK = 10_000_000
_SHORT_CHUNK = 1_000_000
# A call of many steps has about this much work, and less while the workers are being judged.
_BURST, _SHORT_BURST = 50_000_000, 4_000_000
_CHUNKS_PER_CALL = max(_WORK_FOR_CHUNKS)


def _current_core() -> int | None:
    return ctypes.CDLL(None).sched_getcpu() if sys.platform == "linux" else None


def _move_off(core: int | None) -> None:
    """Move this thread to another core, without pinning it there.

    Linux tends to start a thread on its parent's core, and to leave it there for longer than a
    small fit takes.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            allowed = os.sched_getaffinity(0)
            os.sched_setaffinity(0, allowed - {core})
            os.sched_setaffinity(0, allowed)


class ThreadPool:
    """Worker threads that start on demand and are joined at the end of the `with` block.

    Unlike those of `ThreadPoolExecutor` they are daemon threads, so a program that leaves an
    `iter_fit` unfinished can exit without running the queued jobs.
    """

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._workers: list[Thread] = []
        self._queue: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._unfinished: dict[Future[Any], Callable[[], None] | None] = {}
        self._errors: list[BaseException] = []

    def map(self, job: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
        """Yield the job's results in the order of the items."""
        if self.threads == 1:
            return map(job, items)
        futures = [self._submit(partial(job, item)) for item in items][::-1]
        return (futures.pop().result() for _ in range(len(futures)))

    def start(
        self, job: Callable[..., object], *arguments: object, stop: Callable[[], None] | None = None
    ) -> None:
        """Run a job in the background. If it raises, so does the end of the `with` block.

        `stop` is called to make the job return, if it is still running when the block ends.
        """

        def run() -> None:
            try:
                job(*arguments)
            except BaseException as error:
                self._errors.append(error)

        self._submit(run, stop)

    def _submit(
        self, job: Callable[[], Output], stop: Callable[[], None] | None = None
    ) -> Future[Output]:
        future: Future[Output] = Future()
        self._unfinished[future] = stop
        self._queue.put((future, job))
        if len(self._workers) < min(self.threads, len(self._unfinished)):
            worker = Thread(None, self._work, "demarcate", (_current_core(),), daemon=True)
            # Listed first, because Ctrl-C can interrupt `start` after the thread has begun.
            self._workers.append(worker)
            worker.start()
        return future

    def _work(self, parent_core: int | None) -> None:
        _move_off(parent_core)
        for future, job in iter(self._queue.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as error:
                    future.set_exception(error)
            del self._unfinished[future]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for future, stop in self._unfinished.copy().items():
            if not future.cancel() and stop:
                stop()
        for _worker in self._workers:
            self._queue.put(None)
        # The garbage collector can close an abandoned fit on a worker thread, or at exit.
        while self._workers and not sys.is_finalizing():
            worker = self._workers.pop()
            if worker.is_alive() and worker is not current_thread():
                worker.join()
        if self._errors and kind in (None, GeneratorExit):
            raise self._errors[0]


class ParallelSum:
    """Sums a loss kernel over all rows, on the calling thread and the pool's worker threads.

    The kernel's arguments are the four that `parallel_sum` describes, a scratch buffer, `strips`
    and `constants`. Each thread has its own buffer, from ``make_scratch(strips in a chunk)``.
    The rows are cut into chunks in a way that does not depend on the number of threads. One call
    of the kernel does at most 16 chunks, so that Ctrl-C is not kept waiting.
    """

    def __init__(
        self,
        kernel: Callable[..., float],
        strips: np.ndarray,
        constants: tuple[Any, ...],
        size: int,
        work_per_strip: int,
        make_scratch: Callable[[int], np.ndarray],
        pool: ThreadPool,
    ) -> None:
        work = len(strips) * work_per_strip
        chunks = max((n for n, least in _WORK_FOR_CHUNKS.items() if work >= least), default=1)
        chunks = min(max(chunks, work // _LONGEST_CHUNK), len(strips))
        self._kernel, self._pool, self._arguments = kernel, pool, (strips, *constants)
        self._counters = aligned_zeros((parallel_sum.COUNTERS_SIZE,), np.int64)
        self._counters[parallel_sum.CHUNKS] = chunks
        self._sums = aligned_zeros((min(chunks, _CHUNKS_PER_CALL), (size | 15) + 1), strips.dtype)
        self._first_chunks = range(0, chunks, _CHUNKS_PER_CALL)
        self._make_scratch = partial(make_scratch, -(-len(strips) // chunks))
        self._scratch = self._make_scratch()
        # A worker gets its buffer when it first starts, which in a mini-batch it may never do.
        self._unused_scratch: list[Any] = [None] * (min(pool.threads, len(self._sums)) - 1)
        is_short = self._unused_scratch and work < _SHORT_CHUNK * chunks
        self._backoff = Backoff() if is_short else None
        self._error: BaseException | None = None
        #: How many sums a call should do, if the kernel can do several. None if one takes several.
        self.burst = (
            max((_SHORT_BURST if is_short else _BURST) // work, 1)
            if chunks <= _CHUNKS_PER_CALL
            else None
        )

    def run(self, result: np.ndarray, descent: Descent | None = None) -> float:
        """Put the sums in `result`, unless it is empty, and return the summed loss.

        A `descent` replaces the last of the constants, for a kernel that takes steps by itself.
        """
        counters, backoff, value, began = self._counters, self._backoff, 0.0, 0.0
        arguments = self._arguments if descent is None else (*self._arguments[:-1], descent)
        for first_chunk in self._first_chunks:
            while self._unused_scratch and (backoff is None or backoff.shares):
                counters[parallel_sum.STOP] = False
                self._pool.start(self._work, self._unused_scratch.pop(), stop=self._stop_workers)
            began = began or perf_counter()
            value += self._kernel(
                counters, first_chunk, self._sums, result, self._scratch, *arguments
            )
            if self._error is not None:
                raise self._error
        if backoff:
            backoff.record(began, perf_counter(), descent.get("evaluations") if descent else 1)
            if not backoff.shares:
                self._stop_workers()
        return value

    def _stop_workers(self) -> None:
        self._counters[parallel_sum.STOP] = True

    def _work(self, scratch: np.ndarray | None) -> None:
        try:
            scratch = self._make_scratch() if scratch is None else scratch
            no_result, counters = np.empty(0), self._counters
            self._kernel(
                counters, parallel_sum.WORKER, self._sums, no_result, scratch, *self._arguments
            )
        except BaseException as error:
            # Without the flag, the calling thread would wait for ever for this worker's chunk.
            self._error = error
            self._counters[parallel_sum.FAILED] = True
            raise
        self._unused_scratch.append(scratch)
