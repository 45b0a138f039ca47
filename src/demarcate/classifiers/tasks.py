"""Independent jobs through joblib: on local threads, or wherever its active backend says."""

import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from joblib import Parallel, delayed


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
        n_jobs, prefer="threads", return_as="generator", pre_dispatch="all", batch_size=1
    )
    results = parallel(delayed(job)(*each, cancellation) for each in arguments)
    try:
        yield results
    finally:
        cancellation.set()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r"\d+ tasks")
            results.close()
