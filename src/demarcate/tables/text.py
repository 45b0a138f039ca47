"""Reading delimited or aligned text: its encoding, its separator, and its lines in blocks."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_LINE_CHARACTERS
from demarcate.tables.body import grid_table
from demarcate.tables.cells import is_number
from demarcate.tables.grid import WHITESPACE, Grid, Line, split
from demarcate.tables.shape import SAMPLE_LINES, Shape
from demarcate.tables.table import RawTable, ReadOptions

BLOCK = 2**20
_SAMPLE = 2**16
_FOOTER = 2**14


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
        raise DemarcateError("Its encoding is unknown. Name it with --encoding.")
    return match.encoding


def read_lines(stream: TextIO, size: int) -> str:
    """Read `size` characters and the rest of the line that they end in."""
    start, rest = stream.read(size), stream.readline(MAX_LINE_CHARACTERS)
    if len(start) - start.rfind("\n") + len(rest) > MAX_LINE_CHARACTERS:
        raise DemarcateError(
            f"A line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
            "Save each observation as one row."
        )
    return (start + rest).replace("\ufeff", "")  # Concatenated files each have a byte-order mark.


def read_sample(stream: TextIO) -> str:
    """Return the top of a file, from which its format and its layout are chosen."""
    sample = "".join(read_lines(stream, size) for size in [_SAMPLE] + [0] * 10)
    stream.seek(0)
    return "\n".join(sample.split("\n")[:SAMPLE_LINES])


def text_table(stream: TextIO, sample: str, options: ReadOptions) -> RawTable:
    """Open a text table that begins with `sample`."""
    separator, lines = _choose_separator(sample, options.decimal)
    return grid_table(lines, _grids(stream, separator), separator, options)


def _grids(stream: TextIO, separator: str) -> Iterator[tuple[Grid, bool]]:
    """Yield blocks of lines, and whether each is the last. The last holds the whole footer."""
    first, is_last, text = 1, False, ""
    while not is_last:
        text += read_lines(stream, BLOCK)
        is_last = len(tail := read_lines(stream, _FOOTER)) < _FOOTER
        grid = split(text := text + tail, separator, first)
        # The block may have ended inside a quoted cell.
        if is_last or not grid.unclosed.any() or len(text) > BLOCK + MAX_LINE_CHARACTERS:
            yield grid, is_last
            first, text = first + text.count("\n"), ""


def _choose_separator(sample: str, decimal: str | None) -> tuple[str, list[Line]]:
    """Return the separator that leaves the most digits in numbers, and the sample split by it."""
    declared = re.findall(r'(?i)^"?sep=([\t;,|])', sample)
    marks = declared or [*(mark for mark in "\t;,|" if mark in sample), WHITESPACE]
    grids = {mark: split(sample, mark) for mark in marks}
    lines = {mark: list(map(grid.line, range(len(grid.texts)))) for mark, grid in grids.items()}
    shapes = {mark: Shape(lines[mark]) for mark in marks}
    splitting = [mark for mark in marks[:-1] if shapes[mark].length > 1]
    best = max(splitting, key=lambda mark: shapes[mark].digits, default=marks[-1])
    if best != marks[-1] and _is_aligned(best, shapes[best], shapes[WHITESPACE], decimal):
        best = WHITESPACE
    rows = shapes[best].rows if best == "," and decimal != "." else []
    split_numbers = [[x for x in row.text.split(", ") if "," in x and is_number(x)] for row in rows]
    if sum(len(numbers) > 1 for numbers in split_numbers) > len(rows) / 2:
        raise DemarcateError(
            f"Commas seem to be both separator and decimal mark in {quoted(rows[0].text)}. "
            "Save it with semicolons, or pass --decimal point if every comma separates two cells."
        )
    return best, lines[best]


def _is_aligned(mark: str, marked: Shape, spaced: Shape, decimal: str | None) -> bool:
    """Whether spaces separate the cells, and `mark` is padding, a decimal comma or in a title.

    More digits alone do not prove it, because spaces also cut a number out of "room 12".
    """
    if spaced.digits < marked.digits or (spaced.length < 2 and decimal != ","):
        return False
    if mark == "\t":
        cells = chain.from_iterable(row.cells for row in marked.rows)
        unsplit = any(
            re.fullmatch(r"[-+.,\deE]+( +[-+.,\deE]+)+", x) for x in cells if not is_number(x)
        )
        return unsplit or len(marked.rows) < 0.9 * len(spaced.rows)
    if len(marked.rows) < len(spaced.rows) / 2:
        return True
    pieces = (x for row in spaced.rows for x in re.sub(r'"[^"]*"', "", row.text).split())
    return all(is_number(piece) for piece in pieces if mark in piece)
