"""What the reader of every format returns: column names, and rows as blocks of Arrow arrays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
import pyarrow as pa

from demarcate.data.cells import tidy
from demarcate.display import counted
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_COLUMNS, MAX_PACKING_RATIO, MAX_UNPACKED_BYTES, check_limit
from demarcate.tables.fcs.channels import Channels, Panel

BLOCK_CELLS = 250_000


class TextOptions(TypedDict, total=False):
    """The user's choices about what a file leaves open."""

    decimal: str | None  #: "point" or "comma".
    header: bool | None  #: Whether the first row holds names.
    encoding: str | None  #: Such as "gbk". By default UTF-8, or else Windows-1252.
    sheet: str | None  #: The sheet of a workbook, by name or position, or an FCS file's data set.
    panel: Panel | None  #: Markers and a matrix in place of the file's own.
    #: Triples of a column, a word in it, and the number that this stands for, or None for a gap.
    words: Sequence[tuple[str, str, float | None]] | None


class ReadOptions(NamedTuple):
    """What the caller needs from a file, and the `TextOptions`."""

    features: Sequence[str] = ()  # the features that a sparse file must have columns for
    keep_empty_rows: bool = False
    label_rows: Sequence[int] = ()  # for a file of labels, the numbers of rows that it may have
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    words: Sequence[tuple[str, str, float | None]] | None = None
    panel: Panel | None = None


class Block(NamedTuple):
    """Consecutive rows of a table."""

    columns: list[pa.Array]
    numbers: np.ndarray  # the line or row number of each row in its file
    short: np.ndarray  # a mask of the rows with too few cells, which may be in the wrong columns

    def head(self, rows: int) -> "Block":
        """Return the first rows."""
        return Block([x[:rows] for x in self.columns], self.numbers[:rows], self.short[:rows])


@dataclass
class RawTable:
    """An opened file whose columns have no roles yet. Text formats give their cells as typed."""

    header: list[str]  # a name for each column, empty where the file gives none
    blocks: Iterator[Block]
    named: bool = True  # whether the features have names
    label: str | None = None  # the label column, if the file declares one
    index: Sequence[str] = ()  # the columns that store the index of a DataFrame
    decimal: str | None = None
    unit: str = "row"  # what a block's numbers count: "line" in text
    channels: Channels | None = None  # if it comes from a cytometer
    sheets: Sequence[str] = ()  # of a workbook: the one that is read, then the others with data

    def __post_init__(self) -> None:
        check_width(len(self.header))
        given = [" ".join(tidy(name).split()) for name in self.header]
        self.names = distinct(name or f"column {at}" for at, name in enumerate(given, 1))
        renamed = [new for old, new in zip(given, self.names, strict=True) if old not in ("", new)]
        self.notes = [f"Numbered the repeated names: {listed(renamed)}."] if renamed else []
        self._skipped, self._examples = Counter[str](), defaultdict[str, list[str]](list)

    def skip(self, reason: str, numbers: Sequence[int] | np.ndarray, text: str) -> None:
        """Count lines of one text that are neither rows nor the header, and keep the first few."""
        for number in numbers[: 3 - len(self._examples[reason])]:
            self._examples[reason].append(f"{self.unit} {number:,} {text and quoted(text)}".strip())
        self._skipped += Counter({reason: len(numbers) * (text.count("\n") + 1)})

    def all_notes(self) -> Iterator[str]:
        """Yield the notes on reading the file. They are complete once all blocks are read."""
        yield from self.notes
        for reason, count in self._skipped.items():
            examples = ", ".join(self._examples[reason])
            if count > 3:
                examples += " and more"
            yield f"Skipped {counted(count, self.unit)} {reason}: {examples}."


def numbered(parts: Iterable[list[pa.Array]]) -> Iterator[Block]:
    """Turn lists of columns into blocks whose rows are numbered from 1."""
    start = 1
    for columns in parts:
        rows = len(columns[0])
        yield Block(columns, np.arange(start, start + rows), np.zeros(rows, dtype=bool))
        start += rows


def row_slices(rows: int, columns: int) -> Iterator[slice]:
    """Cut the rows of a table into blocks."""
    step = max(1, BLOCK_CELLS // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def check_width(columns: int) -> None:
    """Refuse a table that is too wide."""
    check_limit(columns, MAX_COLUMNS, "columns", "Save each observation as one row.")


def check_unpacked(size: int, packed: Path) -> None:
    """Refuse a compressed file that holds far more bytes than any real table of its size."""
    if size > max(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * packed.stat().st_size):
        limit = f"the limit of {MAX_PACKING_RATIO} times its size"
        raise DemarcateError(f"It unpacks to more than {limit}. If you trust it, unpack it first.")


def distinct(names: Iterable[str]) -> list[str]:
    """Number the repeats among some names: a, a (2), a (3)."""
    taken: dict[str, int] = {}
    for name in names:
        free = name
        while free in taken:
            taken[name] += 1
            free = f"{name} ({taken[name]})"
        taken[free] = 1
    return list(taken)
