"""Taking the rows of a table from a grid of lines, and counting every line that is not one."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demarcate.errors import DemarcateError, quoted
from demarcate.tables.cells import COMPLEX, GAPS, find_decimal, is_among, is_word, matches
from demarcate.tables.grid import COMMENT, WHITESPACE, Grid, Line
from demarcate.tables.header import find_header, is_names
from demarcate.tables.shape import Shape
from demarcate.tables.table import Block, RawTable, ReadOptions, SkippedLines

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt):?")
_MEAN = re.compile(r"(?i)(mean|average|avg):?")
_SPREAD = re.compile(r"(?i)(n|count|median|min|max|sd|sem|std|std?\.? ?dev\.?):?")
_NUMBER_START = r"^\s*[-+(]?\.?\d"


def grid_table(
    sample: list[Line], grids: Iterable[tuple[Grid, bool]], separator: str, options: ReadOptions
) -> RawTable:
    """Find the table in a `sample` of the first lines, and read its rows from `grids`."""
    if not (shape := Shape(sample)).numeric:
        raise DemarcateError("It holds no rows of numbers. Save one row for each observation.")
    header, start = find_header(sample, shape, separator, options.header)
    body = _Body(sample, shape, header, start, separator, options.keep_empty_rows)
    names = (header.cells if header else []) + [""] * body.width
    for at in reversed(body.complex):
        names[at : at + 1] = [names[at] and f"{names[at]}_{part}" for part in ("real", "imag")]
    cells = (cell for at in body.shape.numeric for cell in body.shape.columns[at])
    decimal = options.decimal or find_decimal(cells, point_is_usual=separator != ";")
    names = names[: body.width + len(body.complex)]
    table = RawTable(names, body.blocks(grids), bool(header), decimal=decimal, skipped=body.skipped)
    if header and (header.number + 1 < start or COMMENT.match(header.text)):
        table.notes.append(
            f"The column names are from line {header.number}, {quoted(header.text)}. "
            "If it has none, pass --no-header."
        )
    return table


class _Body:
    def __init__(
        self,
        sample: list[Line],
        shape: Shape,
        header: Line | None,
        start: int,
        separator: str,
        keep_empty: bool,
    ) -> None:
        below = Shape([line for line in sample if line.number >= start])
        self.shape = shape = below if below.numeric else shape
        self.header, self.start, self.keep_empty = header, start, keep_empty
        self.aligned = separator == WHITESPACE
        self.width = max(shape.width, len(header.cells) if header else 0)
        self.skipped = SkippedLines()
        # Loggers write their settings and the header again for each segment.
        above = [line for line in sample if line.number < start and line.cells]
        self.repeated = [line.cells for line in above if any(map(is_word, line.cells))]
        self.keys = {x[0] for x in self.repeated if is_word(x[0]) and x[0] not in shape.columns[0]}
        self.complex = [
            at
            for at in shape.numeric
            if sum(map(bool, map(COMPLEX.match, shape.columns[at]))) > len(shape.columns[at]) / 2
        ]

    def blocks(self, grids: Iterable[tuple[Grid, bool]]) -> Iterator[Block]:
        for grid, is_last in grids:
            columns = [grid.column(position) for position in range(self.width)]
            keep = self._rows(grid, self._irregular(grid, columns), is_last)
            for at in reversed(self.complex):
                parts = [
                    pc.replace_substring_regex(columns[at], COMPLEX.pattern, x)
                    for x in (r"\1", r"\2")
                ]
                columns[at : at + 1] = parts
            if keep.any():
                columns = columns if keep.all() else [column.filter(keep) for column in columns]
                yield Block(columns, grid.numbers[keep], grid.lengths[keep] < self.shape.shortest)

    def _irregular(self, grid: Grid, columns: list[pa.Array]) -> np.ndarray:
        """Return a mask of the lines that may not be rows. Only those are looked at one by one."""
        first, last = columns[self.shape.numeric[0]], columns[self.shape.numeric[-1]]
        odd = ~matches(first, _NUMBER_START)
        if odd.any():
            odd &= ~(is_among(first, GAPS) & matches(last, _NUMBER_START))
        if self.shape.numeric[0] > 0:
            odd |= is_among(columns[0], self.keys) | matches(grid.texts, COMMENT.pattern)
        if self.header and not is_word(self.header.cells[0]):
            odd |= is_among(grid.texts, [self.header.text])
        for position in range(self.width, min(self.shape.length, grid.lengths.max())):
            odd |= matches(grid.column(position), r"\S")
        odd |= (grid.lengths < self.shape.shortest) | (grid.numbers < self.start) | grid.unclosed
        return odd | (grid.lengths > max(self.width, self.shape.length))

    def _rows(self, grid: Grid, irregular: np.ndarray, is_last: bool) -> np.ndarray:
        keep = np.ones(len(irregular), dtype=bool)
        end = self._footer_start(grid) if is_last else len(keep)
        irregular[end:] = True
        for at in np.flatnonzero(irregular):
            line = grid.line(at)
            if self.header and line.number == self.header.number:
                keep[at] = False
                continue
            reason = self._reason_to_skip(line)
            if line.number < self.start or at >= end:
                place = "above the table" if line.number < self.start else "below the table"
                reason = (
                    (reason if reason and "comment" in reason else place)
                    if line.cells
                    else "with no content"
                )
            elif not self.shape.is_comment(line) and reason != "repeating the header":
                self._check(line, grid, at, is_row=not reason)
            if reason:
                keep[at] = False
                self.skipped.add(reason, line.number, line.text)
        return keep

    def _reason_to_skip(self, line: Line) -> str | None:
        shape = self.shape
        if not line.cells:
            return None if self.keep_empty and line.text.strip(" ") else "with no content"
        if shape.is_comment(line):
            bare = line._replace(cells=[COMMENT.sub("", line.cells[0]), *line.cells[1:]])
            fits = shape.fits(bare) and len(bare.cells) <= self.width
            return "with a row that is commented out" if fits else "with a comment or a rule"
        if line.cells in self.repeated or line.cells[0] in self.keys:
            return "repeating the header"
        numbers, words = shape.tally(line)
        if (
            shape.has_class(line)
            or not (words or shape.has_caption(line))
            or (
                shape.fits(line)
                and (len(line.cells) <= self.width or is_word(line.cells[0]) is False)
            )
        ):
            return None
        full = len(line.cells) == self.width > 1 or (line.length == shape.length and numbers)
        return None if full and (numbers >= words or not self.aligned) else "of text between rows"

    def _check(self, line: Line, grid: Grid, at: int, is_row: bool) -> None:
        """Refuse a line that cannot be skipped or read without a risk of wrong values."""
        where = f"{line.number:,}, {quoted(line.text)}"
        if grid.unclosed[at]:
            raise DemarcateError(
                f"Line {line.number:,} opens a quote that is not closed. Close or remove it."
            )
        if len(self.shape.numeric) > 1 and is_names(line, self.shape) and at + 1 < len(grid.texts):
            if not (self.aligned and len(line.cells) != self.width) and self.shape.fits(
                grid.line(at + 1)
            ):
                raise DemarcateError(
                    f"Another table seems to begin at line {where}. Save each table as its own file."
                )
        if len(line.cells) > self.width and is_row:
            raise DemarcateError(
                f"Line {line.number:,} has {len(line.cells)} cells, but the table has "
                f"{self.width} columns: {quoted(line.text)}. Correct or remove that line."
            )

    def _footer_start(self, grid: Grid) -> int:
        """Return where the table ends: at a break or a total after which no line is like a row."""
        shape, tail, words = self.shape, list[Line](), Counter[str]()
        for at in reversed(range(len(grid.texts))):
            line = grid.line(at)
            like_rows = shape.has_class(line) or (shape.fits(line) and not shape.has_caption(line))
            if line.number < self.start or (like_rows and not self._reason_to_skip(line)):
                break
            tail.insert(0, line)
        totals = [_TOTAL] * (len(shape.rows) > 2) + [_MEAN] * (len(shape.rows) > 20)
        if any(p.fullmatch(cell) for p in totals for line in tail for cell in line.cells):
            totals.append(_SPREAD)
        for n, line in enumerate(tail):
            is_summary = any(p.fullmatch(cell) for p in totals for cell in line.cells)
            if is_summary or not line.cells or self._reason_to_skip(line):
                return len(grid.texts) - len(tail) + n
        return len(grid.texts)
