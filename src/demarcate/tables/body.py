"""Taking the rows of a table from a grid of lines, and counting every line that is not one."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demarcate.errors import DemarcateError, quoted
from demarcate.tables.cells import COMPLEX, GAPS, find_decimal, is_among, is_word, matches
from demarcate.tables.layout import SENTENCE, LineKind, Shape, find_start
from demarcate.tables.table import Block, RawTable, ReadOptions
from demarcate.tables.text import COMMENT, WHITESPACE, Grid, Line

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")
_MEAN = re.compile(r"(?i)(mean|average|avg):?")
_SPREAD = re.compile(r"(?i)(n|count|median|min|max|sd|sem|std|std?\.? ?dev\.?):?")


class GridReader:
    """Finds the table in a `sample` of the first lines, and reads its rows from grids."""

    def __init__(self, sample: list[Line], separator: str, options: ReadOptions) -> None:
        if not (shape := Shape(sample)).numeric:
            raise DemarcateError("It holds no rows of numbers. Save one row for each observation.")
        self.separator, self.options = separator, options
        self.header, self.start = find_start(sample, shape, separator, options.header)
        below = Shape([line for line in sample if line.number >= self.start])
        self.shape = shape = below if below.numeric else shape
        self.width = max(shape.width, len(self.header.cells) if self.header else 0)
        # Loggers repeat their settings and the header. Those lines are known by their first cell.
        self.above = [
            x.cells for x in sample if x.number < self.start and any(map(is_word, x.cells))
        ]
        self.keys = {x[0] for x in self.above if is_word(x[0])}
        self.keys -= set() if 0 in shape.numeric else set(shape.columns[0])
        self.complex = [at for at in shape.numeric if any(map(COMPLEX.match, shape.columns[at]))]

    def table(self, grids: Iterable[tuple[Grid, bool]], unit: str = "line") -> RawTable:
        """Return the table. `grids` yields all the lines, and whether each grid is the last."""
        header, shape = self.header, self.shape
        names = [*(header.cells if header else ()), *[""] * self.width][: self.width]
        for at in reversed(self.complex):
            names[at : at + 1] = [names[at] and f"{names[at]}_{part}" for part in ("real", "imag")]
        cells = (cell for at in shape.numeric for cell in shape.columns[at])
        decimal = self.options.decimal or find_decimal(cells, self.separator != ";")
        table = RawTable(names, self._blocks(grids), bool(header), decimal=decimal, unit=unit)
        if header and (
            header.number + 1 < self.start
            or COMMENT.match(header.text)
            or SENTENCE.search(header.text)
        ):
            where = f"{unit} {header.number}, {quoted(header.text)}"
            table.notes.append(f"The column names are from {where}. If not, pass --no-header.")
        self.skip = table.skip
        return table

    def _blocks(self, grids: Iterable[tuple[Grid, bool]]) -> Iterator[Block]:
        for grid, is_last in grids:
            columns = list(map(grid.column, range(max(self.width, self.shape.length))))
            lengths, keep = grid.lengths, np.ones(len(grid.texts), dtype=bool)
            end = self._footer_start(grid) if is_last else len(keep)
            irregular = self._irregular(grid, columns, lengths) | (np.arange(len(keep)) >= end)
            for at in np.flatnonzero(irregular):
                keep[at] = self._is_row(grid, at, in_footer=at >= end)
            columns = [x if keep.all() else x.filter(keep) for x in columns[: self.width]]
            for at in reversed(self.complex):
                full = pc.replace_substring_regex(columns[at], r"^[^ij]*\d$", r"\0+0j")
                columns[at : at + 1] = [
                    pc.replace_substring_regex(full, COMPLEX.pattern, x) for x in (r"\1", r"\2")
                ]
            if keep.any():
                yield Block(columns, grid.numbers[keep], lengths[keep] < self.shape.shortest)

    def _irregular(self, grid: Grid, columns: list[pa.Array], lengths: np.ndarray) -> np.ndarray:
        """Return a mask of the lines that may not be rows. Only those are looked at one by one."""
        first, last = columns[self.shape.numeric[0]], columns[self.shape.numeric[-1]]
        if (odd := ~_begin_as_numbers(first)).any():
            odd &= ~(is_among(first, GAPS) & _begin_as_numbers(last))
        if self.shape.numeric[0] > 0:
            odd |= matches(columns[0], COMMENT.pattern) | is_among(columns[0], self.keys)
        for beyond_the_table in columns[self.width :]:
            odd |= matches(beyond_the_table, r"\S")
        odd |= is_among(grid.texts, [self.header.text] if self.header else []) | grid.unclosed
        return (
            odd
            | (lengths < self.shape.shortest)
            | (lengths > len(columns))
            | (grid.numbers < self.start)
        )

    def _is_row(self, grid: Grid, at: int, in_footer: bool) -> bool:
        """Whether a line is a row. Count it if it is skipped; refuse it if either is unsafe."""
        line = grid.line(at)
        kind, where = self.shape.kind(line), f"{line.number:,}, {quoted(line.text)}"
        reason = kind.value
        if self.header and line.number == self.header.number:
            return False
        if kind in (LineKind.COMMENT, LineKind.COMMENTED_ROW):
            pass
        elif in_footer or line.number < self.start:
            reason = f"{'below' if in_footer else 'above'} the table" if line.cells else reason
        elif line.cells in self.above or (line.cells and line.cells[0] in self.keys):
            reason = "with the header or its settings again"
        elif grid.unclosed[at]:
            raise DemarcateError(f"Line {where}, opens a quote that is not closed. Correct it.")
        elif kind is LineKind.HEADING and self._heads_a_table(line, grid, at):
            raise DemarcateError(f"Another table seems to begin at line {where}. Save it apart.")
        elif self._can_be_row(line, kind):
            if len(line.cells) > self.width:
                counts = f"{len(line.cells)} cells, but the table has {self.width} columns"
                raise DemarcateError(f"Line {where}, has {counts}. Correct or remove it.")
            return True
        self.skip(reason, line.number, line.text)
        return False

    def _can_be_row(self, line: Line, kind: LineKind) -> bool:
        if kind is LineKind.EMPTY:  # of bare separators
            return self.options.keep_empty_rows and bool(line.text.strip(" "))
        is_stray = self.separator != WHITESPACE and len(line.cells) == self.width
        return kind in (LineKind.ROW, LineKind.DOUBTFUL) or (kind is LineKind.HEADING and is_stray)

    def _heads_a_table(self, line: Line, grid: Grid, at: int) -> bool:
        following = self.shape.kind(grid.line(min(at + 1, len(grid.texts) - 1)))
        is_sentence = self.separator == WHITESPACE and len(line.cells) != self.width
        differ = len(set(line.cells)) == len(line.cells) and len(self.shape.numeric) > 1
        return differ and not is_sentence and following in (LineKind.ROW, LineKind.DOUBTFUL)

    def _footer_start(self, grid: Grid) -> int:
        """Return where the table ends: at the first break or total below its last sure row."""
        start, rows = len(grid.texts), len(self.shape.rows)
        # The last rows may be of a class that the first ones lack.
        last = map(grid.line, np.flatnonzero(matches(grid.texts, r"\d"))[-100:])
        shape = Shape(self.shape.rows + [x for x in last if x > self.shape.rows[-1]])
        while start and shape.kind(grid.line(start - 1)) is not LineKind.ROW:
            start -= 1
        tail = [grid.line(at) for at in range(start, len(grid.texts))]
        # In a few rows "average" may be a class, and so may "SD" or "Max" without a mean.
        totals = [_TOTAL] * (rows > 2) + [_MEAN] * (rows > 20)
        totals += [_SPREAD] * any(
            x.fullmatch(y) for x in totals for line in tail for y in line.cells
        )
        for at, line in enumerate(tail, start):
            is_total = any(total.fullmatch(cell) for total in totals for cell in line.cells)
            is_row = line.cells and self._can_be_row(line, self.shape.kind(line)) and not is_total
            if line.number > self.start and not is_row:
                return at
        return len(grid.texts)


def _begin_as_numbers(cells: pa.Array) -> np.ndarray:
    rest = pc.ascii_ltrim(cells, " +-(.")  # This is several times as fast as a pattern.
    return np.array(pc.and_(pc.greater_equal(rest, "0"), pc.less(rest, ":")))
