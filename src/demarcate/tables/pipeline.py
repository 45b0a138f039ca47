"""Working on one block of a table while the next is read. Arrow and the kernels release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")

_AHEAD = 2


def pipelined(function: Callable[[Item], Output], items: Iterable[Item]) -> Iterator[Output]:
    """Like `map`, but the function runs on a second thread while this one gets the next items.

    Its calls are made one at a time and in order, so it may keep state. The first is made on this
    thread, where Ctrl-C can interrupt any compiling, and a table of one block needs no other.
    """
    items = iter(items)
    yield from map(function, islice(items, 1))
    pending: list[Future[Output]] = []
    with ThreadPoolExecutor(1, "demarcate") as worker:
        try:
            for item in items:
                pending.append(worker.submit(function, item))
                if len(pending) > _AHEAD:
                    yield pending.pop(0).result()
            while pending:
                yield pending.pop(0).result()
        finally:
            worker.shutdown(cancel_futures=True)
