"""Gathering the columns of one or several tables, without keeping their text."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from demarcate.data.classes import label_key
from demarcate.data.columns import ColumnRef, find_column, find_name
from demarcate.errors import DemarcateError, listed
from demarcate.limits import MAX_CELLS, MAX_CLASSES, check_limit
from demarcate.tables.cells import GAPS, SURE_GAPS, are_booleans, tidy, to_numbers, to_texts
from demarcate.tables.table import Chunk, Table
from demarcate.tables.vocabulary import DATE

_MOST_SPELLINGS = 4 * MAX_CLASSES
_WORDS_KEPT = 5
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}\b.*|\d{1,2}:\d\d.*|\d{1,2} \w{3,9} \d{4}.*")
_DRESSED_NUMBER = re.compile(r"[-−]?[$€£<>≤≥~([]* ?[-−]?\d[\d.,]*( ?[-%€)]| ?°.?| [^\d\s]{1,6})?")


class Column:
    """A column's values as numbers and, while they are few, as codes of their spellings."""

    def __init__(self, name: str, titled: bool) -> None:
        self.name = name
        self.titled = titled  # whether the file gave the name
        self.most_spellings: float = _MOST_SPELLINGS
        self.spellings: dict[str, int] | None = {}
        self.numbers = 0
        self.words = 0
        self.first_words: list[tuple[str, str]] = []  # (place, text)
        self.gap_spellings: set[str] = set()
        # One growing buffer goes back to the system when freed; many small arrays would not.
        self._values = bytearray()
        self._codes = bytearray()

    def add(self, cells: pd.Series, decimal: str | None, place: str) -> None:
        """Append cells. `place` and a cell's index tell the user where it is."""
        if cells.dtype.kind == "b":
            cells = pd.Series(to_texts(cells), index=cells.index)
        values, words = to_numbers(cells, decimal)
        self._values += values.tobytes()
        self.numbers += int(np.sum(~np.isnan(values)))
        self.words += int(words.sum())
        if words.any():
            examples = cells[words].iloc[: _WORDS_KEPT - len(self.first_words)]
            self.first_words += [(f"{place} {row:,}", str(text)) for row, text in examples.items()]
        self.gap_spellings.update(map(str.strip, to_texts(cells[np.isnan(values) & ~words])))
        if self.spellings is not None:
            self._add_codes(cells, self.spellings)

    def add_runs(self, texts: list[str], lengths: list[int]) -> None:
        """Fill a new column with runs of equal labels."""
        codes, spellings = pd.factorize(np.array(texts, dtype=object))
        self.spellings = {text: code for code, text in enumerate(spellings)}
        self._codes += np.repeat(codes.astype(np.int32), lengths).tobytes()

    def _add_codes(self, cells: pd.Series, spellings: dict[str, int]) -> None:
        typed = pd.api.types.is_numeric_dtype(cells)
        codes, found = pd.factorize(cells if typed else to_texts(cells), use_na_sentinel=False)
        if len(found) <= self.most_spellings:
            texts = [
                text.removesuffix(".0") if typed else tidy(text)
                for text in to_texts(pd.Series(found))
            ]
            known = [spellings.setdefault(text, len(spellings)) for text in texts]
            self._codes += np.array(known, dtype=np.int32)[codes].tobytes()
        if max(len(found), len(spellings)) > self.most_spellings:
            self.spellings, self._codes = None, bytearray()

    def values(self) -> np.ndarray:
        """Return the number in each row, NaN where there is none."""
        return np.frombuffer(self._values)

    def release(self) -> None:
        """Free the numbers, once they have been copied."""
        self._values = bytearray()

    def codes(self) -> np.ndarray:
        """Return the position of each row's text among `spellings`."""
        return np.frombuffer(self._codes, dtype=np.int32)

    @cached_property
    def distinct(self) -> float:
        """The number of different values, or infinity if they were too many to keep."""
        if self.spellings is None:
            return np.inf
        gaps = GAPS if self.kind == "numbers" else SURE_GAPS  # "none" and "-" can be classes
        return len({label_key(text) for text in self.spellings if text not in gaps})

    @cached_property
    def kind(self) -> str:
        """One of: empty, true or false, numbers, dates, numbers with units, text."""
        if not self.numbers and not self.words:
            return "empty"
        if self.spellings is not None and are_booleans(self.spellings):
            return "true or false"
        if self.numbers >= self.words:
            return "dates" if DATE.fullmatch(self.name) else "numbers"
        for kind, pattern in (("dates", _DATE), ("numbers with units", _DRESSED_NUMBER)):
            if all(pattern.fullmatch(text.strip()) for _, text in self.first_words):
                return kind
        return "text"

    @cached_property
    def whole(self) -> bool:
        """Whether this is a column of whole numbers."""
        values = self.values()
        return self.kind == "numbers" and not np.any(np.floor(values) < values)


class Columns:
    """The columns of the tables read so far, joined by name."""

    def __init__(self, first: Table) -> None:
        self.names = first.names
        self.named = first.named
        self.declared_label = first.label
        self.all = [Column(n, bool(t)) for n, t in zip(first.names, first.header, strict=True)]
        self.rows = 0
        self.short: list[str] = []  # the places of rows that ended early

    def get(self, column: ColumnRef, option: str) -> Column:
        """Return the column that the user gave to `option`."""
        return self.all[find_column(column, self.names, option)]

    def features(self, given: Sequence[ColumnRef] | None) -> list[Column]:
        """Return the columns that the user gave as features, each once."""
        return list(dict.fromkeys(self.get(column, "--features") for column in given or ()))

    def read(self, table: Table, prefix: str = "") -> None:
        """Append a table's rows. `prefix` names its file in notes."""
        columns = self._in_order_of(table)
        numeric: set[int] = set()
        for chunk in table.chunks(numeric):
            self.add(chunk, table, columns, prefix)
            numeric.update(
                position
                for position, column in enumerate(columns)
                if column.spellings is None and column.numbers > column.words
            )

    def add(self, chunk: Chunk, table: Table, columns: list[Column], prefix: str = "") -> None:
        """Append a chunk whose columns are `columns`."""
        cells = chunk.cells
        blank = _blank_rows(cells)
        if blank.any():
            cells = cells[~blank]
        place = prefix + table.row_word
        if short := cells.index.intersection(chunk.short).tolist():
            self.short += [f"{place} {row:,}" for row in short]
            cells = cells.copy()
            cells.loc[short] = ""
        for position, column in enumerate(columns):
            column.add(cells[position], table.decimal, place)
        self.rows += len(cells)
        check_limit(self.rows * len(columns), MAX_CELLS, "cells", "Use a part of the rows.")

    def _in_order_of(self, table: Table) -> list[Column]:
        positions = [find_name(name, self.names) for name in table.names]
        found = [position for position in positions if position is not None]
        if not len(set(found)) == len(positions) == len(self.names):
            raise DemarcateError(
                f"Its columns are {listed(table.names)}, but those of the first file are "
                f"{listed(self.names)}. Give files with the same columns."
            )
        return [self.all[position] for position in found]


def _blank_rows(cells: pd.DataFrame) -> np.ndarray:
    blank = np.ones(len(cells), dtype=bool)
    for _, column in cells.items():
        if column.dtype != object:
            return np.zeros(len(cells), dtype=bool)
        blank[blank] = [not text.strip() for text in to_texts(column[blank])]
    return blank
