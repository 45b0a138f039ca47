"""Decoding a text file and splitting its lines into cells. Arrow is the only parser."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_LINE_CHARACTERS
from demarcate.tables.cells import matches
from demarcate.tables.table import check_width

WHITESPACE = " "  # the separator of columns that are aligned with runs of spaces or tabs
COMMENT = re.compile(r"^[ \t]*(#+|%+|//)")
BLOCK, FOOTER, SAMPLE = 2**20, 2**14, 2**16  # in characters
SAMPLE_LINES = 1000


class Line(NamedTuple):
    """A line of text or a row of a sheet. A quoted cell may continue over further lines."""

    number: int
    text: str
    cells: list[str]  # stripped, and without the empty ones at the end
    length: int  # the number of cells, including those empty ones


class Grid(NamedTuple):
    """Many lines, before it is known which of them are rows."""

    numbers: np.ndarray
    texts: pa.Array
    cells: pa.ListArray
    unclosed: np.ndarray  # a mask of the lines that open a quote which nothing closes

    def line(self, at: int) -> Line:
        """Return one line as Python objects."""
        cells = [cell.strip() for cell in self.cells[at].as_py()]
        end = max((position for position, cell in enumerate(cells, 1) if cell), default=0)
        return Line(int(self.numbers[at]), self.texts[at].as_py(), cells[:end], len(cells))

    def sample(self) -> list[Line]:
        """Return the first lines, from which the layout is found."""
        return [self.line(at) for at in range(min(len(self.texts), SAMPLE_LINES))]


def find_encoding(path: Path) -> str:
    """Return the first of UTF-8, UTF-16, UTF-32, Windows-1252 and Latin-1 that is valid."""
    block = b""
    with path.open("rb") as file:
        while block.isascii() and (following := file.read(BLOCK)):
            block = following
        while not block[-1:].isascii() and len(block) < 2 * BLOCK and (rest := file.read(4)):
            block += rest  # Never stop inside a character.
    # These settings turn off the letter statistics, which mislead in a table of numbers.
    known = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
    match = from_bytes(block, 1, 1, 100, cp_isolation=known, preemptive_behaviour=False).best()
    if match is None:
        raise UnicodeError
    return match.encoding


def read_lines(stream: TextIO, size: int) -> str:
    """Read `size` characters and the rest of the line that they end in."""
    start, rest = stream.read(size), stream.readline(MAX_LINE_CHARACTERS)
    if len(start) - start.rfind("\n") + len(rest) > MAX_LINE_CHARACTERS:
        limit = f"the limit of {MAX_LINE_CHARACTERS:,} characters"
        raise DemarcateError(f"A line is longer than {limit}. Save each observation as one row.")
    return (start + rest).replace("\ufeff", "")  # Concatenated files each have a byte-order mark.


def read_grids(stream: TextIO, separator: str) -> Iterator[tuple[Grid, bool]]:
    """Yield blocks of lines, and whether each is the last. The last holds the whole footer."""
    first, is_last, text = 1, False, ""
    while not is_last:
        text += read_lines(stream, BLOCK) + (tail := read_lines(stream, FOOTER))
        grid, is_last = split(text, separator, first), len(tail) < FOOTER
        # An open quote may close in the next block.
        if is_last or not grid.unclosed.any() or len(text) > BLOCK + MAX_LINE_CHARACTERS:
            yield grid, is_last
            first, text = first + text.count("\n"), ""


def split(text: str, separator: str, first: int = 1) -> Grid:
    """Split text into lines, numbered from `first`, and those into cells."""
    texts = records = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
    offsets, unclosed = np.arange(len(texts)), np.zeros(len(texts), dtype=bool)
    if '"' in text:
        texts, offsets, unclosed = _join_quoted(texts, separator)
        records = pc.binary_join_element_wise(texts, pc.if_else(unclosed, '"', ""), "")
    if separator == WHITESPACE:
        records = pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(records)), " ")
    elif ' "' in text:  # Arrow sees a quote only at the very start of a cell.
        records = pc.replace_substring_regex(records, f'(?:(^|[{separator}]) +)?("[^"]*")', r"\1\2")
    return Grid(first + offsets, texts, _parse(records, separator), unclosed)


def _parse(records: pa.Array, separator: str, length: int = 0) -> pa.ListArray:
    """Return the cells of each record. Arrow parses the records of one `length` at a time."""
    length = length or min(records[len(records) // 2].as_py().count(separator) + 1, 1000)
    check_width(length)
    lengths, names = np.full(len(records), length), list(map(str, range(length)))

    def put_off(row: csv.InvalidRow) -> str:
        lengths[row.number - 1] = row.actual_columns
        return "skip"

    ended = pa.ListArray.from_arrays(
        [0, len(records) + 1], pa.concat_arrays([records, pa.array([""])])
    )
    data = pc.binary_join(ended, "\n")[0].as_buffer()
    table = csv.read_csv(
        data,
        csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=names),
        csv.ParseOptions(
            delimiter=separator, ignore_empty_lines=False, invalid_row_handler=put_off
        ),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    )
    by_row = np.arange(len(table) * length).reshape(length, -1).T.ravel()
    cells = pa.concat_arrays([x.combine_chunks() for x in table.columns]).take(by_row)
    parts = [pa.ListArray.from_arrays(np.arange(len(table) + 1) * length, cells)]
    for other in np.unique(lengths[lengths != length]):
        parts.append(_parse(records.filter(lengths == other), separator, other))
    order = np.argsort(np.argsort(np.where(lengths == length, 0, lengths), stable=True))
    return pa.concat_arrays(parts).take(order) if len(parts) > 1 else parts[0]


def _join_quoted(lines: pa.Array, separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Join the lines that a quoted cell spans. Return them, their offsets and the unclosed ones.

    Arrow would silently let a stray quote swallow all the rows down to the next quote.
    """
    inside, mark = '(?:[^"]|"")*', r" \t" if separator == WHITESPACE else separator
    cell = f' *(?:"{inside}"(?:[^"{mark}][^{mark}]*)?|[^ "{mark}][^{mark}]*)?[{mark}]'
    left_open = f'(?:{cell})* *"{inside}$'
    unclosed, begins = matches(lines, f"^{left_open}"), np.ones(len(lines), dtype=bool)
    if unclosed.any():
        ends = np.flatnonzero(~matches(lines, f'^{inside}(?:$|" *[{mark}]{left_open})'))
        ends_a_cell = matches(lines, f'^{inside}" *(?:[{mark}]|$)')
        for start in np.flatnonzero(unclosed & ~matches(lines, COMMENT.pattern)):
            following = np.searchsorted(ends, start, side="right")
            if begins[start] and following < len(ends) and ends_a_cell[ends[following]]:
                unclosed[start] = begins[start + 1 : ends[following] + 1] = False
    offsets = np.flatnonzero(begins)
    spans = pa.ListArray.from_arrays(np.append(offsets, len(lines)), lines)
    return pc.binary_join(spans, "\n"), offsets, unclosed[offsets]
