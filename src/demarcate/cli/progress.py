"""A progress bar that shows only on a terminal, and costs training next to nothing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from demarcate.display import printable

if TYPE_CHECKING:
    from demarcate.trainers.loop import Progress

_SECONDS_BETWEEN_FRAMES = 0.1

#: Takes what is being done and, if known, how far it has come: a training step, or (done, all).
Show = Callable[[str, "Progress | tuple[int, int] | None"], None]


@contextmanager
def progress_bar() -> Iterator[Show]:
    """Yield a function to call after every step. The bar vanishes at the end."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn
    from rich.progress import Progress as Bar

    bar = Bar(
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        TextColumn("{task.fields[state]}"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    task, due = bar.add_task("Starting", total=None, state=""), 0.0

    def show(doing: str, progress: "Progress | tuple[int, int] | None") -> None:
        nonlocal due
        if progress:
            if monotonic() < due:
                return
            done, total = progress[:2]
            state = f"{done:,} of {total:,}"
            if (loss := getattr(progress, "loss", None)) is not None:
                state = f"step {done:,}, loss {loss:.4g}"
            bar.update(task, completed=done, total=total, state=state)
        bar.update(task, description=printable(doing), refresh=True)
        due = monotonic() + _SECONDS_BETWEEN_FRAMES

    with bar:
        yield show
