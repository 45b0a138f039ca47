"""Decoding a text file and splitting its lines into cells. Arrow is the only parser."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from charset_normalizer import from_bytes
from pyarrow import csv

from demarcate.data.cells import matches
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_LINE_CHARACTERS
from demarcate.tables.table import check_width

WHITESPACE = " "  # the separator of columns that are aligned with runs of spaces or tabs
COMMENT = re.compile(r"^[ \t]*(#+|%+|//)")
BLOCK, FOOTER, SAMPLE = 2**20, 2**14, 2**16  # in characters
SAMPLE_LINES = 1000
_IN_QUOTES = '(?:[^"]|"")*'


class TextLine(NamedTuple):
    """A line of text or a row of a sheet. A quoted cell may continue over further lines."""

    number: int
    text: str
    cells: list[str]  # stripped, and without the empty ones at the end
    length: int  # the number of cells, including those empty ones


class Grid(NamedTuple):
    """Many lines, before it is known which of them are rows."""

    numbers: np.ndarray
    texts: pa.Array
    unclosed: np.ndarray  # a mask of the lines that open a quote which nothing closes
    cells: pa.Array  # Cell j of line i is cells[starts[i] + j * strides[i]].
    starts: np.ndarray
    strides: np.ndarray
    lengths: np.ndarray

    def column(self, at: int) -> pa.Array:
        """Return one cell of every line, empty where a line ends before it."""
        if self.strides[0] == len(self.texts) and at < self.lengths[0]:  # all of one length
            return self.cells.slice(at * len(self.texts), len(self.texts))
        indices = pa.array(self.starts + at * self.strides, mask=self.lengths <= at)
        return self.cells.take(indices).fill_null("")

    def line(self, at: int) -> TextLine:
        """Return one line as Python objects."""
        start, stride = int(self.starts[at]), int(self.strides[at])
        cells = [self.cells[start + j * stride].as_py().strip() for j in range(self.lengths[at])]
        end = max((position for position, cell in enumerate(cells, 1) if cell), default=0)
        return TextLine(int(self.numbers[at]), self.texts[at].as_py(), cells[:end], len(cells))

    def sample(self) -> list[TextLine]:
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
    first, text = 1, ""
    while True:
        text += read_lines(stream, BLOCK)
        ahead = read_lines(stream, FOOTER)
        if len(ahead) < FOOTER:
            yield split(text + ahead, separator, first), True
            return
        grid = split(text, separator, first)
        # An open quote may close in the next block.
        if not grid.unclosed.any() or len(text) > BLOCK + MAX_LINE_CHARACTERS:
            yield grid, False
            first, text = grid.numbers[-1] + grid.texts[-1].as_py().count("\n") + 1, ""
        text += ahead


def split(text: str, separator: str, first: int = 1) -> Grid:
    """Split text into lines, numbered from `first`, and those into cells."""
    texts = records = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
    offsets, unclosed = np.arange(len(texts)), np.zeros(len(texts), dtype=bool)
    has_quotes = '"' in text  # One character is found many times as fast as two.
    if has_quotes and (unclosed := matches(texts, "^" + _left_open(separator))).any():
        texts, offsets, unclosed = _join_quoted(texts, unclosed, separator)
        records = pc.binary_join_element_wise(texts, pc.if_else(unclosed, '"', ""), "")
    if separator == WHITESPACE:
        records = pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(records)), " ")
    elif has_quotes and ' "' in text:  # Arrow sees a quote only at the very start of a cell.
        records = pc.replace_substring_regex(records, f'(?:(^|[{separator}]) +)?("[^"]*")', r"\1\2")
    # Arrow parses the lines of one length at a time, and reports the lengths of the others.
    guess = min(records[len(records) // 2].as_py().count(separator) + 1, 1000)
    usual, lengths = _parse(records, separator, guess)
    cells, starts, strides, done = [], np.empty_like(lengths), np.empty_like(lengths), 0
    for length in np.flatnonzero(np.bincount(lengths)).tolist():
        at = np.flatnonzero(lengths == length)
        table = usual if length == guess else _parse(records.take(at), separator, length)[0]
        cells += [chunk for column in table.columns for chunk in column.chunks]
        starts[at], strides[at], done = done + np.arange(len(at)), len(at), done + length * len(at)
    return Grid(first + offsets, texts, unclosed, pa.concat_arrays(cells), starts, strides, lengths)


def _parse(records: pa.Array, separator: str, length: int) -> tuple[pa.Table, np.ndarray]:
    """Return the cells of the records that have `length` cells, and the length of each record."""
    check_width(length)
    lengths, names = np.full(len(records), length), list(map(str, range(length)))

    def skip(row: csv.InvalidRow) -> str:
        lengths[row.number - 1] = row.actual_columns
        return "skip"

    ended = pa.concat_arrays([records, pa.array([""])])
    data = pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer()
    read = csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=names)
    parse = csv.ParseOptions(
        delimiter=separator, ignore_empty_lines=False, invalid_row_handler=skip
    )
    convert = csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string()))
    return csv.read_csv(data, read, parse, convert), lengths


def _left_open(separator: str) -> str:
    """Return a pattern for cells of which the last opens a quote and does not close it."""
    mark = r" \t" if separator == WHITESPACE else separator
    cell = f' *(?:"{_IN_QUOTES}"(?:[^"{mark}][^{mark}]*)?|[^ "{mark}][^{mark}]*)?[{mark}]'
    return f'(?:{cell})* *"{_IN_QUOTES}$'


def _join_quoted(lines: pa.Array, unclosed: np.ndarray, separator: str) -> tuple[Any, ...]:
    """Join the lines that a quoted cell spans. Return them, their offsets and the unclosed ones.

    Arrow would silently let a stray quote swallow all the rows down to the next quote.
    """
    closing, begins = f'^{_IN_QUOTES}" *(?:[{separator}]|$)', np.ones(len(lines), dtype=bool)
    ends = np.flatnonzero(~matches(lines, f"^{_IN_QUOTES}$|{closing}{_left_open(separator)}"))
    ends_a_cell = matches(lines, closing)
    for start in np.flatnonzero(unclosed & ~matches(lines, COMMENT.pattern)):
        following = np.searchsorted(ends, start, side="right")
        if begins[start] and following < len(ends) and ends_a_cell[ends[following]]:
            unclosed[start] = begins[start + 1 : ends[following] + 1] = False
    spans = pa.ListArray.from_arrays(np.append(np.flatnonzero(begins), len(lines)), lines)
    return pc.binary_join(spans, "\n"), np.flatnonzero(begins), unclosed[begins]
