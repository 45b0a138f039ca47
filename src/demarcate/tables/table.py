"""A table of any format, as column names and a stream of chunks."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_COLUMNS, MAX_PACKING_RATIO, MAX_UNPACKED_BYTES, check_limit
from demarcate.tables.cells import tidy

CHUNK_CELLS = 250_000


class Chunk(NamedTuple):
    """Consecutive rows, indexed by their number in the file, with columns 0, 1, ..."""

    cells: pd.DataFrame
    short: Sequence[int] = ()  # rows that ended early, so that no cell can be trusted


@dataclass
class Table:
    """An opened table.

    `chunks(numeric)` yields the rows. Text formats yield cells as typed, but may parse the
    columns in `numeric`, which the caller can add to between chunks.
    """

    header: list[str]  # a name for each column, empty where the file gives none
    chunks: Callable[[Container[int]], Iterator[Chunk]]
    named: bool = True  # whether the features have names
    label: int | None = None  # the label column, where the format declares one
    decimal: str | None = None
    row_word: str = "row"
    choices: list[str] = field(default_factory=list)  # which sheet or variables were read
    skipped: list[str] = field(default_factory=list)  # complete once the chunks are read

    def __post_init__(self) -> None:
        check_width(len(self.header))
        self.header = [" ".join(tidy(name).split()) for name in self.header]
        self.names = distinct(
            name or f"column {position}" for position, name in enumerate(self.header, 1)
        )


def check_width(columns: int) -> None:
    """Refuse a table that is too wide."""
    check_limit(columns, MAX_COLUMNS, "columns", "Save each observation as one row.")


def check_unpacked(size: int, packed: Path) -> None:
    """Refuse a compressed file that holds far more bytes than any real table of its size."""
    if size > max(MAX_UNPACKED_BYTES, MAX_PACKING_RATIO * packed.stat().st_size):
        raise DemarcateError(
            f"It unpacks to more than the limit of {MAX_PACKING_RATIO} times its size. "
            "If you trust it, save its table uncompressed."
        )


def complex_names(name: str) -> list[str]:
    """Return the names of the two columns that a complex one becomes."""
    return [name and f"{name}_{part}" for part in ("real", "imag")]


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


def typed_table(
    frames: Callable[[], Iterator[pd.DataFrame]], named: bool = True, label: str | None = None
) -> Table:
    """Make a table of frames whose columns have types. A complex column becomes two."""

    def chunks(numeric: Container[int]) -> Iterator[Chunk]:
        start = 1
        for frame in frames():
            parts = (part.array for _, part in _real_columns(frame))
            rows = pd.RangeIndex(start, start + len(frame))
            yield Chunk(pd.DataFrame(dict(enumerate(parts)), index=rows))
            start = rows.stop

    first = next(frames(), pd.DataFrame())
    if first.empty:
        raise DemarcateError("It has no rows. Check that it is the right file.")
    header = [name for name, _ in _real_columns(first)]
    return Table(header, chunks, named, header.index(label) if label in header else None)


def frame_table(frame: pd.DataFrame, named: bool = True, label: str | None = None) -> Table:
    """Make a table of a frame that is in memory."""
    return typed_table(
        lambda: (frame.iloc[rows] for rows in row_slices(*frame.shape)), named, label
    )


def row_slices(rows: int, columns: int) -> Iterator[slice]:
    """Cut a table's rows into chunks."""
    step = chunk_rows(columns)
    return (slice(start, start + step) for start in range(0, rows, step))


def chunk_rows(columns: int) -> int:
    """Return the number of rows in a chunk of a table that is this wide."""
    check_width(columns)
    return CHUNK_CELLS // max(columns, 1)


def _real_columns(frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    for key, column in frame.items():
        name = str(key)
        if column.dtype.kind == "c":
            parts = pd.Series(np.real(column)), pd.Series(np.imag(column))
            yield from zip(complex_names(name), parts, strict=True)
        elif column.dtype.kind in "SO" and pd.api.types.infer_dtype(column) == "bytes":
            yield name, column.astype(object).str.decode("utf-8")
        else:
            yield name, column
