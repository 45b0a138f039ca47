"""Independent jobs through joblib: on local threads, or wherever its active backend says."""

import os
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

from joblib import Parallel, cpu_count, delayed, parallel_config

from demarcate.errors import DemarcateError, import_extra

_SECONDS_TO_CONNECT = 10


_cores = cache(cpu_count)


def local_threads(n_jobs: int | None) -> int:
    """Return how many threads `n_jobs` means on this machine, even if a cluster has more."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    # joblib sets this in its workers, so that a parallel grid search does not crowd the cores.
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
    """Tells running jobs to give up. Threads cannot be stopped from outside, as workers can."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cancellation, ()

    def exhaust(self, steps: Generator[Any, None, None]) -> None:
        """Run a training loop to its end, or until this is set."""
        with closing(steps):
            for _ in steps:
                if self.is_set():
                    break


@contextmanager
def started(
    job: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Iterator[Any]]:
    """Start ``job(*each, cancellation)`` for each, and give their results in order.

    Leaving the block early cancels the jobs that remain.
    """
    cancellation = Cancellation()
    parallel = Parallel(
        n_jobs or None, prefer="threads", return_as="generator", pre_dispatch="all", batch_size=1
    )
    results = parallel(delayed(job)(*each, cancellation) for each in arguments)
    try:
        yield results
    finally:
        cancellation.set()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r"\d+ tasks")
            results.close()
