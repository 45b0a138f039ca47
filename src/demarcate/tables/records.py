"""Splitting lines into cells, and choosing the separator to split them at."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from demarcate.errors import DemarcateError
from demarcate.tables.cells import is_number
from demarcate.tables.table import check_width

WHITESPACE = " "
COMMENT = re.compile(r"^[ \t]*(#+|%+|//)", re.MULTILINE)
_SEPARATORS = "\t;,|"
_SPACED_NUMBERS = re.compile(r"[-+.,\deE]+( +[-+.,\deE]+)+")


class Record(NamedTuple):
    """One row of a text file: its first line's number and text, and its cells."""

    line: int
    text: str
    cells: list[str]


def pick(cells: list[str], positions: list[int]) -> list[str]:
    """Return the cells at those positions that a row has."""
    return [cells[position] for position in positions if position < len(cells)]


def trimmed(cells: list[str]) -> list[str]:
    """Return cells without their padding, and without the empty ones at the end."""
    kept = [cell.strip() for cell in cells]
    while kept and not kept[-1]:
        kept.pop()
    return kept


def split_records(
    lines: Iterable[str], separator: str, line: int = 1, more: Iterable[str] = ()
) -> Iterator[Record]:
    """Split lines, numbered from `line`. A quoted cell may run over lines, and on into `more`."""
    remaining = iter(lines)
    for text in remaining:
        if '"' in text:
            # A quote in a comment must not swallow the lines below it.
            below = None if COMMENT.match(text) else chain(remaining, more)
            cells, count = _split_quoted(text, below, separator, line)
        elif separator == WHITESPACE:
            cells, count = text.split(), 1
        else:
            cells, count = text.rstrip("\n").split(separator), 1
        yield Record(line, text, cells)
        line += count


def _split_quoted(
    text: str, below: Iterable[str] | None, separator: str, line: int
) -> tuple[list[str], int]:
    unclosed = f'Line {line:,} opens a quote (") that is not closed. Close or remove it.'

    taken = []

    def lines() -> Iterator[str]:
        for part in chain([text], below or ()):
            taken.append(
                part.replace("\t", " ").strip() + "\n" if separator == WHITESPACE else part
            )
            yield taken[-1]
        if below is not None:
            raise DemarcateError(unclosed)

    try:
        cells = next(csv.reader(lines(), delimiter=separator, skipinitialspace=True))
        if len(taken) > 1:  # two stray quotes must not swallow the rows between them
            next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise DemarcateError(unclosed) from error
    return cells, len(taken)


def split_sample(lines: list[str], separator: str) -> list[Record]:
    """Split the top of a file, which may end inside a quoted cell."""
    records: list[Record] = []
    with suppress(DemarcateError):
        records.extend(split_records(lines, separator))
    return records


def typical_rows(records: list[Record]) -> list[Record]:
    """Return the records that hold a number and have the usual count of cells."""
    rows = [row for row in records if any(map(is_number, row.cells))]
    rows = [row for row in rows if not COMMENT.match(row.text)] or rows
    # Weighing rows by their cells keeps a long preamble from outvoting a short table.
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=lambda width: widths[width] * min(width, 4), default=0)
    check_width(usual)
    return [row for row in rows if len(row.cells) == usual]


def find_separator(lines: list[str]) -> str:
    """Return the separator that leaves the most digits in cells that are numbers."""
    declared = re.match(r'"?sep=(.)', lines[0], re.IGNORECASE) if lines else None
    if declared and declared[1] in _SEPARATORS:
        return declared[1]
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    records = {mark: split_sample(lines, mark) for mark in [*present, WHITESPACE]}
    rows = {mark: typical_rows(split) for mark, split in records.items()}
    digits = {mark: _digits(typical) for mark, typical in rows.items()}
    splitting = [mark for mark in present if rows[mark] and len(rows[mark][0].cells) > 1]
    best = max(splitting, key=digits.__getitem__, default=WHITESPACE)
    if best == WHITESPACE or digits[WHITESPACE] < digits[best] or best in ";|":
        return best
    # Spaces also cut numbers out of text such as "room 12", so more digits prove nothing.
    if best == ",":
        aligned = _commas_are_decimal(records[","], len(rows[","][0].cells), rows[WHITESPACE])
    else:
        aligned = digits[WHITESPACE] > digits[best] and _tabs_pad(rows[best], rows[WHITESPACE])
    in_a_title = len(rows[best]) < len(rows[WHITESPACE]) / 2
    return WHITESPACE if aligned or in_a_title else best


def _digits(rows: list[Record]) -> int:
    numbers = "".join(cell for row in rows for cell in row.cells if is_number(cell))
    return sum(map(str.isdigit, numbers))


def _commas_are_decimal(records: list[Record], width: int, spaced: list[Record]) -> bool:
    if not spaced or len(spaced[0].cells) < 2:
        return False
    rows = [row for row in records if len(row.cells) == width and not COMMENT.match(row.text)]
    pieces = [piece for row in rows for piece in row.text.split()]
    # A title's commas are followed by spaces; a header's or a row's seldom are.
    return all(is_number(piece) for piece in pieces if "," in piece.rstrip(",")) and not any(
        piece.endswith(",") or piece.startswith(",") for row in spaced for piece in row.cells
    )


def _tabs_pad(tabbed: list[Record], spaced: list[Record]) -> bool:
    cells = (cell.strip() for row in tabbed for cell in row.cells)
    return len(tabbed) < 0.9 * len(spaced) or any(
        _SPACED_NUMBERS.fullmatch(cell) and not is_number(cell) for cell in cells
    )
