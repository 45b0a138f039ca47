"""Everything that the commands print. Results go to stdout and remarks to stderr.

No text is read as markup, and control characters are shown as escapes.
"""

import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from demarcate.cli.wording import for_terminal
from demarcate.display import Summary, Table, printable, shell_line

_HEADING_WIDTH = 19


def say(text: str = "", style: str = "", *, lead: str = "", result: bool = False) -> None:
    """Print to stderr, or to stdout if `result`. With a `lead` prefix, only that is styled."""
    from rich.console import Console
    from rich.text import Text

    line = Text.assemble((lead, style), (printable(text), "" if lead else style))
    Console(stderr=not result).print(line, soft_wrap=True)


def fact(heading: str, text: str, *, result: bool = False) -> None:
    """Print a line of a report, with the heading in a column of fixed width."""
    say(text, "bold", lead=f"{heading} ".ljust(_HEADING_WIDTH), result=result)


def note(*sentences: str) -> None:
    """Print each sentence to stderr, after "Note:"."""
    for sentence in sentences:
        say(for_terminal(sentence), "yellow", lead="Note: ")


def error(message: str) -> None:
    """Say why the command failed."""
    say(for_terminal(message), "bold red", lead="Error: ")


def suggest(*commands: Sequence[object]) -> None:
    """Show what to run next, quoted for a shell."""
    for position, words in enumerate(commands):
        fact("" if position else "Next", shell_line(["demarcate", *map(str, words)]))


def show(summary: Summary, *, result: bool = True) -> None:
    """Print a result's facts and tables."""
    for heading, value in summary.facts:
        fact(heading, str(value), result=result)
    for each in summary.tables:
        table(each)


def table(content: Table) -> None:
    """Print a table of results. Unlike Rich's own, it never cuts a number to fit the screen."""
    from rich.cells import cell_len

    title, header, rows, text_columns = content
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def line(row: list[str]) -> str:
        padded = []
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - cell_len(cell))
            padded.append(cell + gap if column < text_columns else gap + cell)
        return "  " + "  ".join(padded).rstrip()

    say(result=True)
    say(title, "bold", result=True)
    say(line(cells[0]), "dim", result=True)
    print("\n".join(map(line, cells[1:])), flush=True)


def print_json(document: Any) -> None:
    """Print strict JSON, in ASCII. An undefined number becomes null."""
    strict = json.loads(json.dumps(document), parse_constant=lambda _: None)
    print(json.dumps(strict, indent=2), flush=True)


@contextmanager
def guarded_stdout() -> Iterator[None]:
    """Pass lines of data through `printable` if stdout is a terminal. Pipes get them unchanged."""
    with redirect_stdout(
        io.TextIOWrapper(_Screen(sys.stdout)) if sys.stdout.isatty() else sys.stdout
    ):
        yield


class _Screen(io.BytesIO):
    """A binary stream that passes its lines to a terminal with control characters escaped."""

    def __init__(self, screen: TextIO) -> None:
        self.screen = screen

    def write(self, content: Any) -> int:
        lines = bytes(content).decode(errors="replace").split("\n")
        self.screen.write("\n".join(map(printable, lines)))
        return len(content)
