"""The command line, one command a file.

Commands import the library inside their functions, so that `--help` answers at once.
"""

import atexit
import gc
import io
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import typer
from typer.core import TyperCommand

from demarcate.cli import (
    adapt,
    ask,
    compare,
    count,
    describe,
    evaluate,
    export,
    fit,
    lab,
    plot,
    predict,
    refine,
    show,
    simplify,
    studio,
    terminal,
    trainers,
)
from demarcate.errors import DemarcateError, DemarcateWarning, problem_of


class _SectionedCommand(TyperCommand):
    """Keeps the options' sections in plain help, which loads much faster than Rich's."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            usual = f"{parameter.param_type_name.title()}s"
            title = getattr(parameter, "rich_help_panel", None) or usual
            if record := parameter.get_help_record(ctx):
                names = record[0] if usual == "Options" else str(parameter.metavar)
                sections.setdefault(title, []).append((names, record[1]))
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


app = typer.Typer(
    help="Find the boundary between classes with small neural networks and Gaussian mixtures.",
    epilog="Try: demarcate fit spirals --plot spirals.png",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    describe.describe,
    ask.ask,
    fit.fit,
    compare.compare,
    evaluate.evaluate,
    predict.predict,
    adapt.adapt,
    count.count,
    plot.plot,
    show.show,
    simplify.simplify,
    refine.refine,
    export.export,
    studio.studio,
    lab.lab,
    trainers.trainers,
    trainers.starts,
):
    app.command(cls=_SectionedCommand)(_command)


def main(args: Sequence[str] | None = None) -> None:
    """Run a command and exit. Typer itself ends quietly on Ctrl-C and on a closed pipe."""
    # By default the garbage collector walks the libraries' objects over and over while they are
    # imported, and again at exit, which is a third of a small fit's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt(3)).
    # Otherwise a wide model spends half of its time on getting the same pages back.
    bytes(16 * 2**20)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    note_once = cache(terminal.note)
    with warnings.catch_warnings(), _exiting_on_signals():
        warnings.simplefilter("always", DemarcateWarning)
        warnings.showwarning = lambda message, *_, **__: note_once(problem_of(message))
        try:
            typer.main.get_command(app).main(args, prog_name="demarcate")
        except (DemarcateError, OSError, MemoryError) as error:
            terminal.error(_explanation(error))
            try:
                sys.stdout.flush()
            except OSError:  # Or Python tries again at exit, and prints the error a second time.
                sys.stdout = None
            sys.exit(1)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Let a request to end unwind the stack, so that drafts and temporary files are removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # One that is ignored, as under nohup, stays so.
    numbers = [number for number in numbers if signal.getsignal(number) is signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _explanation(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns, or a smaller model."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return problem_of(error)
