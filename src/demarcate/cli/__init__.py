"""The command line, one command a file.

Commands import the library inside their functions, so that `--help` answers at once.
"""

import io
import sys
import warnings
from collections.abc import Sequence
from functools import cache

import typer

from demarcate.cli import (
    describe,
    evaluate,
    export,
    fit,
    lab,
    plot,
    predict,
    show,
    studio,
    terminal,
    trainers,
)
from demarcate.errors import DemarcateError, DemarcateWarning

app = typer.Typer(
    help="Find the boundary between classes with small neural networks and Gaussian mixtures.",
    epilog="Try: demarcate fit spirals --plot spirals.png",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    describe.describe,
    fit.fit,
    evaluate.evaluate,
    predict.predict,
    plot.plot,
    show.show,
    export.export,
    studio.studio,
    lab.lab,
    trainers.trainers,
):
    app.command()(_command)


def main(args: Sequence[str] | None = None) -> None:
    """Run a command and exit. Typer itself ends quietly on Ctrl-C and on a closed pipe."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    note_once = cache(terminal.note)
    with warnings.catch_warnings():
        warnings.simplefilter("always", DemarcateWarning)
        warnings.showwarning = lambda message, *_, **__: note_once(str(message))
        try:
            typer.main.get_command(app).main(args, prog_name="demarcate")
        except (DemarcateError, OSError, MemoryError) as error:
            terminal.error(_explanation(error))
            sys.exit(1)


def _explanation(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns, or a smaller model."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)
