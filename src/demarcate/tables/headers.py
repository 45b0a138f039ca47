"""Finding the column names among the lines above a table's rows."""

import re

from demarcate.errors import DemarcateError, quoted
from demarcate.tables.body import Body
from demarcate.tables.cells import GAPS, is_number, is_word
from demarcate.tables.records import (
    COMMENT,
    WHITESPACE,
    Record,
    pick,
    split_sample,
    trimmed,
)
from demarcate.tables.vocabulary import IDENTIFIER, LABEL, LIKELY_LABEL, UNIT


def find_heading(plain: list[Record], body: Body, forced: bool) -> list[Record]:
    """Return the adjacent lines of names and units above the rows."""
    heading: list[Record] = []
    first_row, sure_rows = None, 0
    for record in plain:
        if body.is_heading(record) and not ((first_row or heading) and body.resembles(record)):
            if heading and sure_rows:
                break
            adjacent = heading and record.line - heading[-1].line == 1
            heading = [*heading, record] if adjacent or _is_units(record) else [record]
            first_row, sure_rows = None, 0
        elif heading and not first_row and _is_dashes(record):
            heading.append(record)
        elif body.fits(record):
            first_row = first_row or record
            sure_rows += not body.can_be_a_setting(record)
            if sure_rows > 1:  # one line of numbers, such as a year, may stand above the names
                break
    if not heading and first_row and (forced or _is_header_of_numbers(first_row, body)):
        return [first_row]
    return heading


def _is_dashes(record: Record) -> bool:
    """Whether a line is the units of columns that have none."""
    return set(trimmed(record.cells)) <= {"-", "–", ""}


def _is_units(record: Record) -> bool:
    words = [cell.strip() for cell in record.cells if is_word(cell)]
    return sum(bool(UNIT.fullmatch(word)) for word in words) > len(words) / 2


def names_row(heading: list[Record]) -> Record:
    """Return the lowest line that names the most columns and is not one of units."""

    def merit(record: Record) -> tuple[bool, int]:
        names = {cell.strip() for cell in record.cells[1:]} - GAPS | {record.cells[0].strip()}
        return record is heading[0] or not _is_units(record), len(names)

    return max(reversed(heading), key=merit)


def _is_header_of_numbers(record: Record, body: Body) -> bool:
    """Whether a first line such as 0,1,2 or 450,550,class holds names."""
    if body.has_a_class_of(record):
        return False
    cells = trimmed(record.cells)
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
    rising = all(map(str.isdigit, numbers)) and sorted(set(numbers), key=float) == numbers
    if (
        (counts and len(numbers) > 2 and len(body.columns[0]) > 1)
        or (rising and sum(unlike_rows) > 2)
        or any(map(is_word, pick(cells, body.numeric)))
    ):
        raise DemarcateError(
            f"Line {record.line}, {quoted(record.text)}, can be column names or a row of data. "
            "Say which with --header or --no-header."
        )
    return False


def names_above(above: list[Record], body: Body, separator: str) -> list[str]:
    """Return the names in a comment, or in an aligned header whose names hold spaces."""
    for record in reversed(above):
        text = COMMENT.sub("", record.text).strip(" \n")
        splits = [record.cells for record in split_sample([text], separator)]
        splits.append(re.split(r"\s{2,}|\t", text))
        if COMMENT.match(record.text) and separator not in text:
            splits.append(text.split())
        for cells in map(trimmed, splits):
            if len(cells) == body.width and body.is_heading(record._replace(cells=cells)):
                return cells
    if above and separator != WHITESPACE and not COMMENT.match(above[-1].text):
        cells = trimmed(above[-1].cells)
        if len(cells) > 1 and all(map(is_word, cells)):
            raise DemarcateError(
                f"Line {above[-1].line} has {len(cells)} names, but the rows have {body.width} "
                "cells. Correct the file, or pass --no-header if that line is a title."
            )
    return []
