"""How results are shown. In a notebook, all text is escaped and none is read as a formula."""

import math
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from time import monotonic
from typing import Any, NamedTuple

# Control characters, marks that reorder a line, and the undecodable bytes of a file name.
_UNSAFE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile(r"[-\d…]|$")  # or an empty cell among numbers
_MOST_ROWS, _MOST_COLUMNS, _MOST_LETTERS = 20, 14, 300
_SECONDS_BEFORE_A_BAR, _SECONDS_BETWEEN_FRAMES = 1.0, 0.25
# MathJax 2 and 3 skip elements of these classes, so that a dollar sign stays one.
_NO_FORMULAS = 'class="tex2jax_ignore mathjax_ignore"'


class Summary(NamedTuple):
    """A title, some named facts, and a table whose first row is its header."""

    title: str
    facts: Sequence[tuple[str, object]] = ()
    table: Sequence[Sequence[object]] = ()

    def html(self) -> str:
        """Return it as HTML."""
        left = ' style="text-align: left"'
        facts = [f"<th{left}>{_html(name)}</th><td{left}>{_html(x)}</td>" for name, x in self.facts]
        shown = self._shown()
        sides = [
            left * (not at or not all(_NUMBER.match(str(x)) for x in column[1:]))
            for at, column in enumerate(zip(*shown, strict=True))
        ]
        rows = [
            "".join(f"<{tag}{side}>{_html(x)}</{tag}>" for side, x in zip(sides, row, strict=True))
            for tag, row in zip(["th", *["td"] * len(shown)], shown, strict=False)
        ]
        tables = ("".join(f"<tr>{row}</tr>" for row in part) for part in (facts, rows) if part)
        body = "".join(f'<table style="margin-left: 0">{table}</table>' for table in tables)
        return f"<div {_NO_FORMULAS}><strong>{_html(self.title)}</strong>{body}</div>"

    def text(self) -> str:
        """Return it as plain text."""
        lines = [
            _short(self.title),
            *(f"{name}: {_short(x)}" if name else _short(x) for name, x in self.facts),
        ]
        rows = [[_short(cell) for cell in row] for row in self._shown()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(lines + ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows])

    def _shown(self) -> list[list[object]]:
        rows = [
            [*row[:_MOST_COLUMNS], *["…"] * (len(row) > _MOST_COLUMNS)]
            for row in self.table[: _MOST_ROWS + 1]
        ]
        if (more := len(self.table) - len(rows)) > 0:
            rows.append([f"and {more:,} more", *[""] * (len(rows[0]) - 1)])
        return rows


class Displayed:
    """Gives a class that has a `_summary` its display in Jupyter and IPython."""

    def _summary(self) -> Summary:
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        summary = self._summary()
        return {"text/plain": summary.text(), "text/html": summary.html()}

    def _repr_html_(self) -> str:
        return self._summary().html()


def printable(text: object) -> str:
    """Return the text with terminal control characters escaped."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def percent(share: float | None) -> str:
    """Format a fraction as a percentage, with enough digits not to round to 0% or 100%."""
    if share is None or math.isnan(share):
        return "-"
    nearest_end = 100 * min(share, 1 - share)
    return f"{share:.{max(1, -math.floor(math.log10(nearest_end))) if nearest_end > 0 else 1}%}"


def joined(names: Iterable[object], most: int = 12) -> str:
    """Return the first few of some names."""
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + f" and {len(texts) - most:,} more" * (len(texts) > most)


def error_text(error: float, interval: tuple[float, float]) -> str:
    """Return an error with its interval."""
    low, high = map(percent, interval)
    return f"{percent(error)} (95% interval {low} to {high})"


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
