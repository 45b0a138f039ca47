"""Taking the rows of a table from a grid of lines, and counting every line that is not one."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demarcate.data.cells import COMPLEX, GAPS, find_decimal, is_among, is_word, matches
from demarcate.errors import DemarcateError, quoted
from demarcate.problems import Option, Phrase, Problem
from demarcate.tables.layout import REMARK, LineKind, LineShape, find_start, joined_names, word_rows
from demarcate.tables.table import Block, RawTable, ReadOptions
from demarcate.tables.text import COMMENT, WHITESPACE, Grid, TextLine

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")
_MEAN = re.compile(r"(?i)(mean|average|avg):?")
_SPREAD = re.compile(r"(?i)(n|count|median|min|max|sd|sem|std|std?\.? ?dev\.?):?")


def grid_table(
    sample: list[TextLine],
    grids: Iterable[tuple[Grid, bool]],
    separator: str,
    options: ReadOptions,
    unit: str = "line",
) -> RawTable:
    """Find the table in a `sample` of the first lines, and read its rows from `grids`.

    `grids` yields all the lines, and whether each grid is the last.
    """
    if not (rows := word_rows(sample)):
        return _GridReader(sample, separator, options).table(grids, unit)
    # Without numbers, only names differ from the rows: they do not recur in their columns.
    first, width = rows[0], rows[0].length
    recurring = {*enumerate(first.cells)} & {pair for x in rows[1:] for pair in enumerate(x.cells)}
    named = len(recurring) < width / 2 if options.header is None else options.header

    def blocks() -> Iterator[Block]:
        for grid, _ in grids:
            keep = (grid.numbers >= first.number + named) & (grid.lengths >= min(width, 2))
            keep &= ~matches(grid.texts, rf'^[\s"{separator}]*$|{COMMENT.pattern}\s')
            keep &= ~is_among(grid.texts, [first.text] if named else [])
            for at in np.flatnonzero(~keep | (grid.lengths > width) | grid.unclosed).tolist():
                line = grid.line(at)
                if keep[at]:
                    _check_row(line, width, grid.unclosed[at])
                elif not named or line.number != first.number:
                    table.skip("outside the table", [line.number], line.text)
            if keep.any():
                columns = [grid.column(at).filter(keep) for at in range(width)]
                yield Block(columns, grid.numbers[keep], grid.lengths[keep] < width)

    names = [*first.cells * named, *[""] * width][:width]
    table = RawTable(names, blocks(), named, decimal=options.decimal, unit=unit)
    return table


def _check_row(line: TextLine, width: int, is_unclosed: bool) -> None:
    where = f"Line {line.number:,}, {quoted(line.text)},"
    if is_unclosed:
        raise DemarcateError(f"{where} opens a quote that is not closed. Correct it.")
    if len(line.cells) > width:
        counts = f"{len(line.cells)} cells, but the table has {width} columns"
        raise DemarcateError(f"{where} has {counts}. Correct or remove it.")


class _GridReader:
    """Reads a table whose rows are known by their numbers."""

    def __init__(self, sample: list[TextLine], separator: str, options: ReadOptions) -> None:
        if not (shape := LineShape(sample)).numeric:
            raise DemarcateError(
                "It holds no rows of numbers or categories. Save each observation as one row."
            )
        self.separator, self.options = separator, options
        self.empty = rf'^[\s"{separator}]*$'
        self.header, self.start = find_start(sample, shape, separator, options.header)
        self.header_numbers = [self.header.number] if self.header else []
        top = [line for line in sample if line.number < self.start]
        if self.header and (joined := joined_names(self.header, top)):
            self.header, second = joined
            self.header_numbers.append(second.number)
        is_pure = shape.rows[0].number == self.start  # No settings were counted among the rows.
        below = shape if is_pure else LineShape([x for x in sample if x.number >= self.start])
        self.shape = shape = below if below.numeric else shape
        self.width = max(shape.width, len(self.header.cells) if self.header else 0)
        # Loggers repeat their settings and the header. Those lines are known by their first cell.
        above = [line.cells for line in top]
        self.above = [cells for cells in above if any(map(is_word, cells))]
        self.keys = {cells[0] for cells in self.above if is_word(cells[0])}
        self.keys -= set() if 0 in shape.numeric else set(shape.columns[0])
        self.complex = [at for at in shape.numeric if any(map(COMPLEX.match, shape.columns[at]))]

    def table(self, grids: Iterable[tuple[Grid, bool]], unit: str) -> RawTable:
        header, shape = self.header, self.shape
        names = [*(header.cells if header else ()), *[""] * self.width][: self.width]
        for at in reversed(self.complex):
            names[at : at + 1] = [names[at] and f"{names[at]}_{part}" for part in ("real", "imag")]
        cells = (cell for at in shape.numeric for cell in shape.columns[at])
        decimal = self.options.decimal or find_decimal(cells, self.separator != ";")
        table = RawTable(names, self._blocks(grids), bool(header), decimal=decimal, unit=unit)
        # A title may read like a few names, but not like many.
        is_narrow = self.separator == WHITESPACE or self.width < 6
        if header and (
            header.number + 1 < self.start or (is_narrow and REMARK.search(header.text))
        ):
            where = f"{unit} {header.number}, {quoted(header.text)}"
            table.notes.append(
                Problem(
                    f"Column names: {where}.",
                    Phrase("If that is a title, pass {}.", Option("header", False)),
                )
            )
        self.skip = table.skip
        return table

    def _blocks(self, grids: Iterable[tuple[Grid, bool]]) -> Iterator[Block]:
        for grid, is_last in grids:
            columns = list(map(grid.column, range(max(self.width, self.shape.length))))
            end = self._footer_start(grid) if is_last else len(grid.texts)
            in_table = (np.arange(len(grid.texts)) < end) & (grid.numbers >= self.start)
            irregular = self._irregular(grid, columns) | ~in_table
            empty = irregular.copy()
            empty[irregular] = matches(grid.texts.filter(irregular), self.empty)
            keep = ~empty
            if self.options.keep_empty_rows and empty.any():
                keep |= in_table & matches(grid.texts, "[^ ]")  # the rows of bare separators
            self.skip(LineKind.EMPTY.value, grid.numbers[~keep], "")
            for at in np.flatnonzero(irregular & ~empty).tolist():
                keep[at] = self._is_row(grid, at, in_table[at])
            short = self._short(grid, columns)[keep]
            columns = [x if keep.all() else x.filter(keep) for x in columns[: self.width]]
            for at in reversed(self.complex):
                columns[at : at + 1] = _complex_parts(columns[at])
            if keep.any():
                yield Block(columns, grid.numbers[keep], short)

    def _short(self, grid: Grid, columns: list[pa.Array]) -> np.ndarray:
        """Return a mask of the lines that stop before the last number, or have a word for it."""
        if (short := grid.lengths < self.shape.width).any():
            last = columns[self.shape.numeric[-1]]
            short &= ~_begin_as_numbers(last) & ~is_among(last, GAPS)
        return short | (grid.lengths < self.shape.shortest)

    def _irregular(self, grid: Grid, columns: list[pa.Array]) -> np.ndarray:
        """Return a mask of the lines that may not be rows. Only those are looked at one by one."""
        first, last = columns[self.shape.numeric[0]], columns[self.shape.numeric[-1]]
        if (odd := ~_begin_as_numbers(first)).any():
            is_row = _begin_as_numbers(last)
            for at, seen in list(self.shape.texts.items())[-1:]:
                is_row |= is_among(columns[at], [cell for cell in seen if seen[cell] > 1])
            odd &= ~(is_among(first, GAPS) & is_row)
        if self.shape.numeric[0] > 0:
            odd |= matches(columns[0], COMMENT.pattern) | is_among(columns[0], self.keys)
        for beyond_the_table in columns[self.width :]:
            odd |= matches(beyond_the_table, r"\S")
        if self.header:
            odd |= np.asarray(pc.equal(grid.texts, self.header.text))
        odd |= (grid.lengths < self.shape.shortest) | (grid.lengths > len(columns))
        return odd | grid.unclosed

    def _is_row(self, grid: Grid, at: int, in_table: bool) -> bool:
        """Whether a line is a row. Count it if it is skipped; refuse it if either is unsafe."""
        line = grid.line(at)
        kind, where = self.shape.kind(line), f"{line.number:,}, {quoted(line.text)}"
        if line.number in self.header_numbers:
            return False
        if kind in (LineKind.EMPTY, LineKind.COMMENT, LineKind.COMMENTED_ROW):
            reason = kind.value
        elif not in_table:
            reason = "above the table" if line.number < self.start else "below the table"
        elif line.cells in self.above or line.cells[0] in self.keys:
            reason = "with the header or its settings again"
        elif kind is LineKind.HEADING and self._heads_a_table(line, grid, at):
            raise DemarcateError(f"Another table seems to begin at line {where}. Split the file.")
        elif grid.unclosed[at] or self._can_be_row(line, kind):
            _check_row(line, self.width, grid.unclosed[at])
            return True
        else:
            reason = kind.value
        self.skip(reason, [line.number], line.text)
        return False

    def _can_be_row(self, line: TextLine, kind: LineKind) -> bool:
        is_stray = self.separator != WHITESPACE and len(line.cells) == self.width
        return kind in (LineKind.ROW, LineKind.DOUBTFUL) or (kind is LineKind.HEADING and is_stray)

    def _heads_a_table(self, line: TextLine, grid: Grid, at: int) -> bool:
        following = self.shape.kind(grid.line(min(at + 1, len(grid.texts) - 1)))
        is_sentence = self.separator == WHITESPACE and len(line.cells) != self.width
        differ = len(set(line.cells)) == len(line.cells) and len(self.shape.numeric) > 1
        return differ and not is_sentence and following in (LineKind.ROW, LineKind.DOUBTFUL)

    def _footer_start(self, grid: Grid) -> int:
        """Return where the table ends: at the first break or total below its last sure row."""
        filled = np.flatnonzero(~matches(grid.texts, self.empty))
        last = [grid.line(at) for at in filled[-min(100, 10 + 1000 // self.width) :]]
        # The last rows may be of a class that the first ones lack.
        shape = LineShape(self.shape.rows + [line for line in last if line > self.shape.rows[-1]])
        tail = list(takewhile(lambda line: shape.kind(line) is not LineKind.ROW, last[::-1]))[::-1]
        # In a few rows "average" may be a class, and so may "SD" or "Max" without a mean.
        totals = []
        if len(shape.rows) > 2:
            totals.append(_TOTAL)
        if len(shape.rows) > 20:
            totals.append(_MEAN)
        if any(total.fullmatch(cell) for total in totals for line in tail for cell in line.cells):
            totals.append(_SPREAD)
        end = filled[-len(tail) - 1] + 1 if len(filled) > len(tail) else 0
        for at, line in zip(filled[len(filled) - len(tail) :], tail, strict=True):
            is_total = any(total.fullmatch(cell) for total in totals for cell in line.cells)
            is_row = at == end and self._can_be_row(line, shape.kind(line)) and not is_total
            if line.number > self.start and not is_row:
                break
            end = at + 1
        return int(end)


def _complex_parts(cells: pa.Array) -> list[pa.Array]:
    cells = pc.replace_substring_regex(cells, r"^[^ij]*\d$", r"\0+0j")
    return [pc.replace_substring_regex(cells, COMPLEX.pattern, part) for part in (r"\1", r"\2")]


def _begin_as_numbers(cells: pa.Array) -> np.ndarray:
    rest = pc.utf8_ltrim(cells, " +-−(.")  # This is several times as fast as a pattern.
    return np.array(pc.and_(pc.greater_equal(rest, "0"), pc.less(rest, ":")))
