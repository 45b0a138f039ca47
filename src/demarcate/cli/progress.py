"""A progress bar that shows only on a terminal, and costs training next to nothing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from demarcate.cli.terminal import printable

_SECONDS_BETWEEN_FRAMES = 0.1

#: Takes what is being done, the steps so far, the most there may be, and the loss if there is one.
Show = Callable[[str, int, int, float | None], None]


@contextmanager
def progress_bar() -> Iterator[Show]:
    """Yield a function to call after every step. The bar vanishes at the end."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[loss]}"),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    task, due = bar.add_task("Starting", total=None, loss=""), 0.0

    def show(doing: str, step: int, steps: int, loss: float | None) -> None:
        nonlocal due
        if monotonic() >= due:
            text = "" if loss is None else f"loss {loss:.4g}"
            bar.update(task, description=printable(doing), completed=step, total=steps, loss=text)
            bar.refresh()
            due = monotonic() + _SECONDS_BETWEEN_FRAMES

    with bar:
        yield show
