"""The typed columns of one or several files. Every format arrives here before roles are given."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demarcate.data.classes import label_key
from demarcate.data.columns import ColumnRef, find_column, find_name
from demarcate.errors import DemarcateError, listed
from demarcate.limits import MAX_CELLS, MAX_CLASSES, check_limit
from demarcate.tables.cells import BOOLEANS, GAPS, SURE_GAPS, tidy, to_numbers, to_texts
from demarcate.tables.table import Block, RawTable

_MOST_SPELLINGS = 4 * MAX_CLASSES
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}.*|\d{1,2}:\d\d.*|\d{1,2} \w{3,9} \d{4}.*")
_QUANTITY = re.compile(r"[-−]?[$€£<>≤≥~([]* ?[-−]?\d[\d.,]*( ?[-%€)]| ?°.?| [^\d\s]{1,6})?")


class Kind(StrEnum):
    """What a column holds, as notes call it."""

    EMPTY = "empty"
    NUMBERS = "numbers"
    QUANTITIES = "numbers with units"
    BOOLEANS = "true or false"
    CATEGORIES = "categories"
    DATES = "dates"
    TEXT = "text"


class Column:
    """A column's values as numbers and, while its spellings are few, as categorical codes."""

    def __init__(self, name: str, has_name: bool = True, is_index: bool = False) -> None:
        self.name, self.has_name, self.is_index = name, has_name, is_index
        self.keep_all_spellings = self.is_categorical = False
        self.spellings: dict[str, int] | None = {}  # the code of each, or None if there are many
        self.numbers = self.words = 0
        self.first_words: list[tuple[str, str]] = []  # (place, text)
        self.gap_spellings: set[str] = set()
        # One growing buffer goes back to the system when it is freed; many arrays would not.
        self.value_bytes, self._code_bytes = bytearray(), bytearray()

    def add(self, cells: pa.Array, rows: np.ndarray, decimal: str | None, place: str) -> None:
        """Append cells. `place` and a cell's number in `rows` tell the user where it is."""
        self.is_categorical |= pa.types.is_dictionary(cells.type)
        values, words = to_numbers(cells, decimal)
        self.value_bytes += np.ascontiguousarray(values).data
        self.numbers += len(values) - int(np.count_nonzero(lacking := np.isnan(values)))
        self.words += int(np.count_nonzero(words))
        for at in np.flatnonzero(words)[: 5 - len(self.first_words)]:
            self.first_words.append(
                (f"{place} {rows[at]:,}", to_texts(cells[at : at + 1])[0].as_py())
            )
        if (gaps := lacking & ~words).any():
            self.gap_spellings.update(map(tidy, to_texts(cells.filter(gaps)).unique().to_pylist()))
        if (spellings := self.spellings) is not None:
            encoded = to_texts(cells).dictionary_encode()
            most = None if self.keep_all_spellings else _MOST_SPELLINGS + 1
            texts = encoded.dictionary[:most].to_pylist()
            codes = [spellings.setdefault(tidy(text), len(spellings)) for text in texts]
            if most and max(len(texts), len(spellings)) >= most:
                self.spellings, self._code_bytes = None, bytearray()
            else:
                self._code_bytes += np.array(codes, np.int32)[np.asarray(encoded.indices)].tobytes()

    def values(self) -> np.ndarray:
        """Return the number in each row, NaN where there is none."""
        return np.frombuffer(self.value_bytes)

    def codes(self) -> np.ndarray:
        """Return the position of each row's text among `spellings`."""
        return np.frombuffer(self._code_bytes, dtype=np.int32)

    @cached_property
    def distinct(self) -> float:
        """The number of different values, or infinity if they were too many to keep."""
        gaps = GAPS if self.kind is Kind.NUMBERS else SURE_GAPS  # "none" and "-" can be classes.
        keys = {label_key(text) for text in self.spellings or () if text not in gaps}
        return np.inf if self.spellings is None else len(keys)

    @cached_property
    def kind(self) -> Kind:
        """What most cells hold, unless the file declares the column categorical."""
        if not self.numbers and not self.words:
            return Kind.EMPTY
        if self.spellings and all(x.lower() in BOOLEANS or x in GAPS for x in self.spellings):
            return Kind.BOOLEANS
        if self.numbers >= self.words:
            return Kind.CATEGORIES if self.is_categorical else Kind.NUMBERS
        for kind, pattern in ((Kind.DATES, _DATE), (Kind.QUANTITIES, _QUANTITY)):
            if all(pattern.fullmatch(text.strip()) for _, text in self.first_words):
                return Kind.TEXT if self.is_categorical and kind is Kind.QUANTITIES else kind
        return Kind.TEXT

    @cached_property
    def is_whole(self) -> bool:
        """Whether this is a column of whole numbers."""
        return self.kind is Kind.NUMBERS and not np.any(np.floor(self.values()) < self.values())


class Columns:
    """The columns of the files read so far, joined by name."""

    def __init__(self, first: RawTable) -> None:
        self.names, self.named = first.names, first.named
        pairs = zip(first.names, first.header, strict=True)
        self.all = [Column(name, bool(given), name in first.index) for name, given in pairs]
        self.declared_label = next((c for c in self.all if c.name == first.label), None)
        self.rows, self.notes = 0, list[str]()
        self.files: list[tuple[str, int]] = []  # the name and the number of rows of each
        self.short_rows: list[str] = []  # the places of the rows that have too few cells

    def get(self, column: ColumnRef, option: str) -> Column:
        """Return the column that the user gave to `option`."""
        return self.all[find_column(column, self.names, option)]

    def features(self, given: Sequence[ColumnRef] | None) -> list[Column]:
        """Return the columns that the user gave as features, each once."""
        return list(dict.fromkeys(self.get(column, "--features") for column in given or ()))

    def add(self, table: RawTable, blocks: Iterable[Block], name: str, prefix: str = "") -> None:
        """Append some blocks of the file called `name`. `prefix` goes before places in notes."""
        found = [find_name(other, self.names) for other in table.names]
        columns = [self.all[position] for position in found if position is not None]
        if not len(set(columns)) == len(found) == len(self.names):
            raise DemarcateError(
                f"Its columns are {listed(table.names)}, but those of the first file are "
                f"{listed(self.names)}. Give files with the same columns."
            )
        before, place = self.rows, prefix + table.unit
        for block in blocks:
            self.short_rows += [f"{place} {number:,}" for number in block.numbers[block.short]]
            for column, cells in zip(columns, block.columns, strict=True):
                cells = pc.if_else(block.short, "", cells) if block.short.any() else cells
                column.add(cells, block.numbers, table.decimal, place)
            self.rows += len(block.numbers)
            check_limit(self.rows * len(columns), MAX_CELLS, "cells", "Use a part of the rows.")
        if self.rows == before:
            raise DemarcateError("It has no rows. Check that it is the right file.")
        self.files.append((name, self.rows - before))

    def file_column(self, texts: Sequence[str] = ()) -> Column:
        """Return a new column called "file", with each file's name, or its text in `texts`."""
        column = Column("file")
        column.keep_all_spellings = True
        for at, (name, rows) in enumerate(self.files):
            column.add(pa.repeat(texts[at] if texts else name, rows), np.arange(rows), ".", "row")
        return column
