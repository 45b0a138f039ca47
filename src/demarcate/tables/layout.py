"""Choosing the layout of a text table from its first lines."""

import re
from dataclasses import dataclass

from demarcate.errors import DemarcateError
from demarcate.tables.cells import COMPLEX, GAPS, find_decimal, is_number, is_word, quoted
from demarcate.tables.records import (
    COMMENT,
    WHITESPACE,
    Record,
    find_separator,
    split_sample,
    typical_rows,
)
from demarcate.tables.vocabulary import IDENTIFIER, LABEL, LIKELY_LABEL, UNIT

_RULE = re.compile(r"(?=.*(---|===))[-=+|:,;\"\s]+")


@dataclass(frozen=True)
class Layout:
    """How a text table is written."""

    separator: str
    decimal: str | None
    header: list[str]  # a name for each column, empty where there is none
    start: int  # the line on which the rows begin
    numeric: list[int]  # the columns that mostly hold numbers
    complex: list[int]  # those among them whose numbers are complex
    skipped: list[Record]  # titles and units above the rows

    def is_remark(self, record: Record) -> bool:
        """Whether a line among the rows is prose, such as a footer, or the header again."""
        cells = record.cells
        if len(cells) == len(self.header) and cells[-1]:  # nearly every row
            return cells[-1].strip() == self.header[-1] and self._same(cells)
        filled = [position for position, cell in enumerate(cells) if cell.strip()]
        if not filled or not is_word(cells[filled[0]]):
            return False
        captioned = ": " in cells[filled[0]] + " "
        if len(cells) < len(self.header) or filled[-1] >= len(self.header):
            measured = len(cells) > 1 and any(map(is_number, _pick(cells, self.numeric[:1])))
            wordy = sum(map(is_word, cells)) > sum(map(is_number, cells))
            return captioned or (wordy and not measured)
        alone = len(filled) == 1 and filled[0] <= self.numeric[0]
        return self._same(cells) or (alone and (captioned or filled[0] in self.numeric))

    def is_another_header(self, record: Record, after_a_break: bool) -> bool:
        """Whether a line among the rows names the columns of a second table."""
        if len(self.numeric) < 2 or len(record.cells) < len(self.header):
            return False
        # This runs for every row, so the cheapest test comes first.
        if not record.cells[self.numeric[-1]].lstrip()[:1].isalpha():
            return False
        cells = _trimmed(_pick(record.cells, self.numeric))
        return all(map(is_word, cells)) and (after_a_break or bool(set(cells) & set(self.header)))

    def _same(self, cells: list[str]) -> bool:
        return _trimmed(cells) == _trimmed(self.header) and any(map(is_word, cells))


def is_comment(record: Record, width: int, numeric: list[int]) -> bool:
    """Whether a line is a comment or a rule, and not a row that begins with #N/A or "#12"."""
    marker = COMMENT.match(record.text)
    if not marker:
        return bool(_RULE.fullmatch(record.text))
    if len(record.cells) < width or not any(map(is_number, record.cells)):
        return True
    first = record.cells[0].strip()
    return first not in GAPS and (0 in numeric or not first[len(marker[1]) :][:1].strip())


def choose_layout(
    lines: list[str],
    decimal: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
) -> Layout:
    """Choose the separator, decimal mark, names and first row of a table.

    Parameters
    ----------
    lines : list of str
        The top of the file.
    decimal : {".", ",", None}
    header : bool or None
    separator : str or None
        What is known already. None is found from the lines.
    """
    separator = separator or find_separator(lines)
    records = split_sample(lines, separator)
    rows = typical_rows(records)
    if not rows or not (body := _Body(rows)).numeric:
        raise DemarcateError(
            "It holds no rows of numbers. Save a table with one row for each observation "
            "and plain numbers in its cells."
        )
    plain = [
        record
        for record in records
        if _trimmed(record.cells) and not is_comment(record, body.width, body.numeric)
    ]
    heading = [] if header is False else _heading(plain, body, forced=bool(header))
    if heading:
        named_by = _names_row(heading)
        names, start = _trimmed(named_by.cells), _line_after(heading[-1], records)
    else:
        named_by, start = None, next((r for r in plain if body.fits(r)), rows[0]).line
        above = [record for record in records if record.line < start]
        names = [] if header is False else _names_above(above, body, separator)
    data = [row for row in plain if row.line >= start]
    numbers = (cell for row in data for cell in _pick(row.cells, body.numeric))
    return Layout(
        separator,
        decimal or find_decimal(numbers, point_is_usual=separator != ";"),
        body.aligned(names),
        start,
        body.numeric,
        [position for position in body.numeric if body.is_complex(position)],
        [
            row
            for row in plain
            if row.line < start and row is not named_by and not row.text.startswith("sep=")
        ],
    )


class _Body:
    """The typical rows, against which the lines above them are judged."""

    def __init__(self, rows: list[Record]) -> None:
        self.cell_count = len(rows[0].cells)
        self.width = max(len(_trimmed(row.cells)) for row in rows)
        # The first row may yet turn out to be a header of numbers.
        self.columns = [
            [row.cells[position].strip() for row in rows[1:] or rows]
            for position in range(self.width)
        ]
        self.used = sum(map(any, self.columns))
        self.numeric = [
            position
            for position, cells in enumerate(self.columns)
            if sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))
        ]

    def fits(self, record: Record) -> bool:
        """Whether a line could be a row."""
        cells = _pick(record.cells, self.numeric)
        prose = any(map(is_word, cells)) or len(_trimmed(record.cells)) == 1 < self.width
        return self.spans(record) and (any(map(is_number, cells)) or not prose)

    def spans(self, record: Record) -> bool:
        return len(record.cells) >= self.width and len(_trimmed(record.cells)) <= self.cell_count

    def has_a_class_of(self, record: Record) -> bool:
        """Whether a line's text recurs in the column below it."""
        return any(
            is_word(cell) and cell.strip() in column
            for position, (cell, column) in enumerate(zip(record.cells, self.columns, strict=False))
            if position not in self.numeric
        )

    def is_complex(self, position: int) -> bool:
        cells = self.columns[position]
        return sum(bool(COMPLEX.match(cell)) for cell in cells) > sum(map(is_number, cells)) / 2

    def has_row_names(self) -> bool:
        first = self.columns[0]
        return len(set(first)) == len(first) and all(c.isdigit() or is_word(c) for c in first)

    def is_heading(self, record: Record) -> bool:
        """Whether a line has words where the rows have numbers, over most of their width."""
        cells = record.cells
        if len(cells) == self.width - 1 and self.has_row_names():
            cells = ["", *cells]
        elif not self.spans(record):
            return False
        over_numbers = _pick(cells, self.numeric)
        words = sum(map(is_word, over_numbers))
        filled = sum(bool(cell.strip()) for cell in cells) + (not cells[0].strip())
        return words > sum(map(is_number, over_numbers)) and filled > self.used / 2

    def aligned(self, names: list[str]) -> list[str]:
        """Return a name for every column. R leaves out the one over its row names."""
        missing = [""] * (self.width - len(names))
        shifted = len(missing) == 1 and names and names[0] and self.has_row_names()
        return missing + names if shifted else names + missing


def _heading(plain: list[Record], body: _Body, forced: bool) -> list[Record]:
    """Return the adjacent lines of names and units above the rows."""
    heading: list[Record] = []
    first_row = None
    for record in plain:
        if body.is_heading(record) and not ((first_row or heading) and body.has_a_class_of(record)):
            if first_row and heading and record.cells == heading[0].cells:
                break
            adjacent = heading and record.line - heading[-1].line == 1
            heading = [*heading, record] if adjacent or _is_units(record) else [record]
            first_row = None
        elif heading and not first_row and _is_dashes(record):
            heading.append(record)
        elif body.fits(record):
            first_row = first_row or record
            # Only settings such as "Rate,100" may look like rows and yet stand above the names.
            if len(_trimmed(record.cells)) > 2 or not is_word(record.cells[0]):
                break
    if not heading and first_row and (forced or _is_header_of_numbers(first_row, body)):
        return [first_row]
    return heading


def _is_dashes(record: Record) -> bool:
    """Whether a line is the units of columns that have none."""
    return set(_trimmed(record.cells)) <= {"-", "–", ""}


def _is_units(record: Record) -> bool:
    words = [cell.strip() for cell in record.cells if is_word(cell)]
    return sum(bool(UNIT.fullmatch(word)) for word in words) > len(words) / 2


def _names_row(heading: list[Record]) -> Record:
    """Return the lowest line that names the most columns and is not one of units."""

    def merit(record: Record) -> tuple[bool, int]:
        names = {cell.strip() for cell in record.cells[1:]} - GAPS | {record.cells[0].strip()}
        return record is heading[0] or not _is_units(record), len(names)

    return max(reversed(heading), key=merit)


def _is_header_of_numbers(record: Record, body: _Body) -> bool:
    """Whether a first line such as 0,1,2 or 450,550,class holds names."""
    if body.has_a_class_of(record):
        return False
    cells = _trimmed(record.cells)
    words = [cell for cell in cells if is_word(cell)]
    if any(known.fullmatch(word) for word in words for known in (LABEL, LIKELY_LABEL, IDENTIFIER)):
        return len(body.columns[0]) > 1 and not any(set(words) & set(c) for c in body.columns)
    numbers = [cell for cell in cells if is_number(cell)]
    counts = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    unlike_rows = [
        cell.isdigit() and not any(map(str.isdigit, body.columns[position]))
        for position, cell in enumerate(cells)
        if position in body.numeric and len(body.columns[position]) > 2
    ]
    if counts and any(unlike_rows):
        return True
    rising = all(map(str.isdigit, numbers)) and sorted(set(numbers), key=int) == numbers
    if (
        (counts and len(numbers) > 2 and len(body.columns[0]) > 1)
        or (rising and sum(unlike_rows) > 2)
        or any(map(is_word, _pick(cells, body.numeric)))
    ):
        raise DemarcateError(
            f"Line {record.line}, {quoted(record.text)}, can be column names or a row of data. "
            "Say which with --header or --no-header."
        )
    return False


def _names_above(above: list[Record], body: _Body, separator: str) -> list[str]:
    """Return the names in a comment, or in an aligned header whose names hold spaces."""
    for record in reversed(above):
        text = COMMENT.sub("", record.text).strip(" \n")
        splits = [record.cells for record in split_sample([text], separator)]
        splits.append(re.split(r"\s{2,}|\t", text))
        if COMMENT.match(record.text) and separator not in text:
            splits.append(text.split())
        for cells in map(_trimmed, splits):
            if len(cells) == body.width and body.is_heading(record._replace(cells=cells)):
                return cells
    if above and separator != WHITESPACE and not COMMENT.match(above[-1].text):
        cells = _trimmed(above[-1].cells)
        if len(cells) > 1 and all(map(is_word, cells)):
            raise DemarcateError(
                f"Line {above[-1].line} has {len(cells)} names, but the rows have {body.width} "
                "cells. Correct the file, or pass --no-header if that line is a title."
            )
    return []


def _line_after(record: Record, records: list[Record]) -> int:
    return next((other.line for other in records if other.line > record.line), record.line + 1)


def _pick(cells: list[str], positions: list[int]) -> list[str]:
    return [cells[position] for position in positions if position < len(cells)]


def _trimmed(cells: list[str]) -> list[str]:
    """Return cells without their padding, and without the empty ones at the end."""
    trimmed = [cell.strip() for cell in cells]
    while trimmed and not trimmed[-1]:
        trimmed.pop()
    return trimmed
