"""Runs independent jobs on local threads, on a Dask cluster, or on another joblib backend."""

import os
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache, partial
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.parallel import ThreadingBackend, get_active_backend

from demarcate.errors import DemarcateError, import_extra
from demarcate.kernels.threads import ThreadPool

_Call = Callable[["Cancellation"], Any]

_SECONDS_TO_CONNECT = 10

_cores = cache(cpu_count)


def local_threads(n_jobs: int | None) -> int:
    """Return how many threads `n_jobs` means on this machine, even if a cluster has more."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    # joblib sets this in its workers, so that a parallel grid search does not oversubscribe.
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(_cores() + 1 + n_jobs, int(allowed) if allowed.isdecimal() else _cores()), 1)


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Within the block, send jobs to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise DemarcateError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError as error:
            raise DemarcateError(
                f"The cluster has no worker. Start one with `dask worker {address}`."
            ) from error
        with parallel_config(backend="dask"):
            yield


class Cancellation(threading.Event):
    """A flag that asks running jobs to return early, since a thread cannot be killed."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cancellation, ()

    def exhaust(self, steps: Generator[Any, None, None]) -> None:
        """Run a training loop to its end, or until this is set."""
        with closing(steps):
            for _ in steps:
                if self.is_set():
                    break


class _DaskCancellation(Cancellation):
    """On a Dask worker: set once the running task is cancelled, or its client has gone."""

    def __init__(self, worker: Any) -> None:
        super().__init__()
        self._task = worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        if self._task.state == "cancelled":
            self.set()
        return super().is_set()


@contextmanager
def started(
    job: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Iterator[Any]]:
    """Start ``job(*each, cancellation)`` for each tuple, and yield an iterator of the results.

    The jobs run where joblib's active backend says, and the results keep their order. Leaving the
    block drops the queued jobs and cancels the running ones. It waits for those on local threads.
    """
    backend, configured_jobs = get_active_backend(prefer="threads")
    # One by one, so that the first jobs run while the arguments of later ones are being made.
    calls: Iterable[_Call] = (partial(job, *each) for each in arguments)
    # joblib neither joins its threads nor cancels Dask tasks, and skips a cluster of one thread.
    if isinstance(backend, ThreadingBackend):
        running = _on_threads(calls, local_threads(n_jobs or configured_jobs))
    elif type(backend).__name__ == "DaskDistributedBackend":
        running = _on_dask(calls, backend)
    else:
        running = _on_joblib(calls, n_jobs)
    with running as results:
        yield results


@contextmanager
def _on_threads(calls: Iterable[_Call], threads: int) -> Iterator[Iterator[Any]]:
    cancellation = Cancellation()
    with ThreadPool(threads) as pool:
        try:
            yield pool.map(
                lambda call: None if cancellation.is_set() else call(cancellation), calls
            )
        finally:
            cancellation.set()


@contextmanager
def _on_dask(calls: Iterable[_Call], backend: Any) -> Iterator[Iterator[Any]]:
    # This raises if no worker appears, where waiting for a result would hang.
    backend.effective_n_jobs(-1)
    client, futures = backend.client, deque[Any]()

    def results() -> Iterator[Any]:
        while futures:
            yield futures[0].result()
            futures.popleft()

    try:
        for call in calls:
            # Inside a partial, the arguments are not searched for Dask's own keys and tasks.
            task, key = partial(_run_on_worker, call), f"demarcate-{uuid.uuid4().hex}"
            futures.append(client.submit(task, key=key, **backend.submit_kwargs))
        # If this fit is itself a Dask task, its jobs may need the worker thread that it occupies.
        with backend.retrieval_context():
            yield results()
    finally:
        if futures and client.status == "running":
            client.cancel(list(futures))


def _run_on_worker(call: _Call) -> Any:
    distributed = import_extra("distributed", "dask")
    cancellation = _DaskCancellation(distributed.get_worker())
    result = None if cancellation.is_set() else call(cancellation)
    if cancellation.is_set():
        # Dask can resume a cancelled task, and must not take a partial result for a complete one.
        raise distributed.Reschedule
    return result


@contextmanager
def _on_joblib(calls: Iterable[_Call], n_jobs: int | None) -> Iterator[Iterator[Any]]:
    cancellation = Cancellation()
    parallel = Parallel(n_jobs or None, return_as="generator", pre_dispatch="all", batch_size=1)
    results = parallel(delayed(call)(cancellation) for call in calls)
    try:
        yield results
    finally:
        cancellation.set()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r"\d+ tasks")
            results.close()
