"""Lines split into cells, before it is known which of them are rows. Arrow is the parser."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from demarcate.tables.cells import matches
from demarcate.tables.table import check_width

#: The separator of a table whose columns are aligned with runs of spaces or tabs.
WHITESPACE = " "
COMMENT = re.compile(r"^[ \t]*(#+|%+|//)")


class Line(NamedTuple):
    """A line of text or a row of a sheet. A quoted cell may continue over further lines."""

    number: int
    text: str
    cells: list[str]  # stripped, and without the empty ones at the end
    length: int  # the number of cells, including those empty ones


class Grid(NamedTuple):
    """Many lines. Cell j of line i is `cells[starts[i] + j * strides[i]]`."""

    numbers: np.ndarray
    texts: pa.Array
    lengths: np.ndarray
    cells: pa.Array
    starts: np.ndarray
    strides: np.ndarray
    unclosed: np.ndarray  # a mask of the lines that open a quote which nothing closes

    def column(self, position: int) -> pa.Array:
        """Return one cell of every line, empty where a line ends before it."""
        indices = pa.array(self.starts + position * self.strides, mask=self.lengths <= position)
        return self.cells.take(indices).fill_null("")

    def line(self, at: int) -> Line:
        """Return one line as Python objects."""
        start, stride, length = int(self.starts[at]), int(self.strides[at]), int(self.lengths[at])
        cells = [self.cells[start + j * stride].as_py().strip() for j in range(length)]
        while cells and not cells[-1]:
            cells.pop()
        return Line(int(self.numbers[at]), self.texts[at].as_py(), cells, length)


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
    # Arrow parses lines of one length at a time, and reports the lengths of the others.
    usual = records[len(records) // 2].as_py().count(separator) + 1
    parsed, lengths = _parse(records, separator, min(usual, 1000))
    cells, starts, strides = [], np.empty_like(lengths), np.empty_like(lengths)
    done = 0
    for length in np.flatnonzero(np.bincount(lengths)):
        check_width(length)
        at = np.flatnonzero(lengths == length)
        same = length == parsed.num_columns
        part = parsed if same else _parse(records.take(at), separator, length)[0]
        cells += [chunk for column in part.columns for chunk in column.chunks]
        starts[at], strides[at] = done + np.arange(len(at)), len(at)
        done += length * len(at)
    return Grid(first + offsets, texts, lengths, pa.concat_arrays(cells), starts, strides, unclosed)


def _parse(records: pa.Array, separator: str, length: int) -> tuple[pa.Table, np.ndarray]:
    """Return the cells of the records that have `length` cells, and the length of every record."""
    lengths = np.full(len(records), length)

    def skip(row: csv.InvalidRow) -> str:
        lengths[row.number - 1] = row.actual_columns
        return "skip"

    ended = pa.concat_arrays([records, pa.array([""])])
    data = pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer()
    names = [str(position) for position in range(length)]
    return csv.read_csv(
        data,
        csv.ReadOptions(use_threads=False, block_size=data.size + 1, column_names=names),
        csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=skip),
        csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
    ), lengths


def _join_quoted(lines: pa.Array, separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Join the lines that a quoted cell spans. Return them, their offsets and the unclosed ones.

    Arrow would let a stray quote swallow all the rows down to the next one, without a word.
    """
    inside, mark = '(?:[^"]|"")*', r" \t" if separator == WHITESPACE else separator
    cell = f' *(?:"{inside}"(?:[^"{mark}][^{mark}]*)?|[^ "{mark}][^{mark}]*)?[{mark}]'
    left_open = f'(?:{cell})* *"{inside}$'
    unclosed, begins = matches(lines, f"^{left_open}"), np.ones(len(lines), dtype=bool)
    if unclosed.any():
        ends = np.flatnonzero(~matches(lines, f'^{inside}(?:$|" *[{mark}]{left_open})'))
        ends_well = matches(lines, f'^{inside}" *(?:[{mark}]|$)')
        for start in np.flatnonzero(unclosed & ~matches(lines, COMMENT.pattern)):
            following = np.searchsorted(ends, start, side="right")
            if begins[start] and following < len(ends) and ends_well[ends[following]]:
                unclosed[start] = begins[start + 1 : ends[following] + 1] = False
    offsets = np.flatnonzero(begins)
    spans = pa.ListArray.from_arrays(np.append(offsets, len(lines)), lines)
    return pc.binary_join(spans, "\n"), offsets, unclosed[offsets]
