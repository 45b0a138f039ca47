"""How results are shown. In a notebook, all text is escaped and none is read as a formula."""

import math
import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from time import monotonic
from typing import Any, NamedTuple

# Control characters, marks that reorder a line, and the undecodable bytes of a file name.
_UNSAFE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_ROWS, _MOST_COLUMNS, _MOST_LETTERS = 20, 14, 300
_SECONDS_BEFORE_A_BAR, _SECONDS_BETWEEN_FRAMES = 1.0, 0.25
_LEFT = ' style="text-align: left"'
# MathJax 2 and 3 skip elements of these classes, so that a dollar sign stays one.
_NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'


class Table(NamedTuple):
    """Rows under a header. The first `text_columns` hold text, and the others numbers."""

    title: str
    header: Sequence[object]
    rows: Sequence[Sequence[object]]
    text_columns: int = 1

    def without_empty_columns(self) -> "Table":
        """Return the table with only the columns in which some row has more than a dash."""
        columns = zip(self.header, *self.rows, strict=True)
        kept = [j for j, (_, *cells) in enumerate(columns) if {*map(str, cells)} - {"", "-"}]
        header, *rows = ([row[j] for j in kept] for row in (self.header, *self.rows))
        return Table(self.title, header, rows, sum(j < self.text_columns for j in kept))

    def html(self) -> str:
        """Return the first rows and columns as HTML."""
        header, *rows = self._first_cells()
        lines = [self._html_row("th", header), *(self._html_row("td", row) for row in rows)]
        title = f"<strong>{_html(self.title)}</strong>" if self.title else ""
        return title + _html_table(lines)

    def text(self) -> str:
        """Return the first rows and columns as plain text."""
        rows = [[_short(cell) for cell in row] for row in self._first_cells()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([_short(self.title), *lines] if self.title else lines)

    def _html_row(self, tag: str, cells: Sequence[object]) -> str:
        return "".join(
            f"<{tag}{_LEFT if column < self.text_columns else ''}>{_html(cell)}</{tag}>"
            for column, cell in enumerate(cells)
        )

    def _first_cells(self) -> list[list[object]]:
        ellipsis = ["…"] if len(self.header) > _MOST_COLUMNS else []
        shown = [
            [*row[:_MOST_COLUMNS], *ellipsis] for row in (self.header, *self.rows[:_MOST_ROWS])
        ]
        if (more := len(self.rows) - _MOST_ROWS) > 0:
            shown.append([f"and {more:,} more", *[""] * (len(shown[0]) - 1)])
        return shown


class Summary(NamedTuple):
    """What a result says of itself, for a notebook or a terminal.

    Attributes
    ----------
    facts : list of (heading, value)
        A fact with an empty heading continues the one before it.
    is_abridged : bool
        Whether parts were left out for their length.
    """

    title: str
    facts: Sequence[tuple[str, object]] = ()
    tables: Sequence[Table] = ()
    is_abridged: bool = False

    def html(self) -> str:
        """Return it as HTML."""
        facts = [
            f"<th{_LEFT}>{_html(x)}</th><td{_LEFT}>{_html(y)}</td>"
            for x, y in self.facts[:_MOST_ROWS]
        ]
        body = _html_table(facts) + "".join(x.html() for x in self.tables[:_MOST_ROWS])
        return f"<div {_NO_FORMULAS}><strong>{_html(self.title)}</strong>{body}</div>"

    def text(self) -> str:
        """Return it as plain text."""
        facts = [f"{name}: {_short(x)}" if name else _short(x) for name, x in self.facts]
        return "\n".join([_short(self.title), *facts, *(table.text() for table in self.tables)])


class Displayed:
    """A result. Its `to_summary` is what Jupyter, IPython and the command line show."""

    def to_summary(self) -> Summary:
        """Return the result in words and tables."""
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        summary = self.to_summary()
        return {"text/plain": summary.text(), "text/html": summary.html()}

    def _repr_html_(self) -> str:
        return self.to_summary().html()


def facts_under(heading: str, lines: Iterable[object]) -> list[tuple[str, object]]:
    """Return a fact of several lines."""
    return [("" if number else heading, line) for number, line in enumerate(lines)]


def printable(text: object) -> str:
    """Return the text with terminal control characters escaped."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def percent(fraction: float | None) -> str:
    """Format a fraction as a percentage, with enough digits not to round to 0% or 100%."""
    if fraction is None or math.isnan(fraction):
        return "-"
    nearest_end = 100 * min(fraction, 1 - fraction)
    decimals = max(1, -math.floor(math.log10(nearest_end))) if nearest_end > 0 else 1
    return f"{fraction:.{decimals}%}"


def percent_range(interval: Iterable[float]) -> str:
    """Format an interval of fractions, as in "1.5% to 2.9%"."""
    return " to ".join(map(percent, interval))


def with_interval(text: str, interval: Iterable[float]) -> str:
    """Return a figure followed by its interval."""
    return f"{text}, 95% interval {percent_range(interval)}"


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def joined(names: Iterable[object], most: int = 12) -> str:
    """Return the first few of some names."""
    texts = list(map(str, names))
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


@contextmanager
def notebook_progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, all). In a notebook it shows a bar, if the work takes a while."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if not hasattr(shell, "kernel") or threading.current_thread() is not threading.main_thread():
        yield lambda done, total: None
        return
    display, handle, due = (
        sys.modules["IPython"].display.display,
        None,
        monotonic() + _SECONDS_BEFORE_A_BAR,
    )

    def show(done: int, total: int) -> None:
        nonlocal handle, due
        if monotonic() < due:
            return
        text = f"{doing}: {done:,} of {total:,}"
        bar = f'<progress value="{done}" max="{max(total, 1)}" style="vertical-align: middle">'
        content = {"text/plain": text, "text/html": f"{bar}</progress> {_html(text)}"}
        if handle:
            handle.update(content, raw=True)
        else:
            handle = display(content, raw=True, display_id=True)
        due = monotonic() + _SECONDS_BETWEEN_FRAMES

    try:
        yield show
    finally:
        if handle:
            handle.update({"text/plain": "", "text/html": ""}, raw=True)


def _short(value: object) -> str:
    text = printable(value)
    return text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS - 1]}…"


def _html(value: object) -> str:
    return escape(_short(value))


def _html_table(rows: Sequence[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table style="margin-left: 0">{body}</table>' if rows else ""


def shell_line(words: Iterable[str]) -> str:
    """Return a command, quoted for this system's shell."""
    if sys.platform != "win32":
        return shlex.join(words)
    return " ".join(map(_windows_word, words))


def _windows_word(word: str) -> str:
    """Quote for cmd and PowerShell. `subprocess.list2cmdline` would leave & , ; < > and ( bare."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # Backslashes are doubled only before a quote, and so also before the closing one.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'
