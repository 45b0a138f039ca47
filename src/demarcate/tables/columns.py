"""The typed columns of one or several files. Every format arrives here before roles are given."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from demarcate.data.categories import find_categories
from demarcate.data.cells import (
    BOOLEANS,
    GAPS,
    SURE_GAPS,
    TEXT_GAPS,
    is_among,
    is_word,
    tidy,
    to_categorical,
    to_texts,
)
from demarcate.data.classes import label_key
from demarcate.data.columns import ColumnRef, Names, find_column, find_name
from demarcate.data.numbers import FEW_VALUES, NumberReader, are_strays
from demarcate.data.sampling import sample_rows, sampled
from demarcate.errors import DemarcateError, listed
from demarcate.limits import MAX_CELLS, MAX_CLASSES, check_limit
from demarcate.tables.table import Block, RawTable

_MOST_SPELLINGS = 4 * MAX_CLASSES
_SAMPLED_ROWS = 10_000
_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{1,4}.*|\d{1,2}:\d\d.*|\d{1,2} \w{3,9} \d{4}.*")
_QUANTITY = re.compile(r"[-−]?[$€£<>≤≥~([]* ?[-−]?\d[\d.,]*( ?[-%€)]| ?°.?| [^\d\s]{1,6})?")


class Kind(StrEnum):
    """What a column holds, as a note calls it if the column is left out."""

    EMPTY = "empty"
    NUMBERS = "numbers"
    QUANTITIES = "numbers with units"
    BOOLEANS = "true or false"
    DATES = "dates"
    TEXT = "text that hardly repeats"


class Column:
    """A column's values as numbers and, unless they are many different numbers, as text."""

    def __init__(self, name: str, has_name: bool = True, is_index: bool = False) -> None:
        self.name, self.has_name, self.is_index = name, has_name, is_index
        self.keep_text = self.is_categorical = False
        self.spellings: set[str] | None = set()  # None once there are too many
        self.reader = NumberReader()
        self.numbers = self.words = 0  # Here a number with a unit or a bound counts as a word.
        self.first_words: list[tuple[str, str]] = []  # (place, text)
        self.gap_spellings: set[str] = set()
        # One growing buffer goes back to the system when it is freed; many arrays would not.
        self.value_bytes = bytearray()
        self._chunks: list[pa.DictionaryArray] | None = []

    def add(self, cells: pa.Array, rows: np.ndarray, decimal: str | None, place: str) -> None:
        """Append cells. `place` and a cell's number in `rows` tell the user where it is."""
        self.is_categorical |= pa.types.is_dictionary(cells.type)
        if self._chunks is not None:
            self._chunks.append(chunk := to_texts(cells).dictionary_encode())
        values, words = self.reader.read(cells, decimal)
        self.value_bytes += np.ascontiguousarray(values).data
        lacking = np.isnan(values)
        self.numbers = self.reader.numbers - self.reader.quantities
        self.words = self.reader.words + self.reader.quantities
        for at in np.flatnonzero(words)[: 5 - len(self.first_words)]:
            self.first_words.append(
                (f"{place} {rows[at]:,}", to_texts(cells[at : at + 1])[0].as_py())
            )
        if (gaps := lacking & ~words).any():
            self.gap_spellings.update(map(tidy, to_texts(cells.filter(gaps)).unique().to_pylist()))
        if self.spellings is not None:
            self.spellings.update(map(tidy, chunk.dictionary[: _MOST_SPELLINGS + 1].to_pylist()))
            if max(len(self.spellings), len(chunk.dictionary)) > _MOST_SPELLINGS:
                self.spellings = None
                if self.reader.numbers > self.reader.words and not (
                    self.keep_text or self.is_categorical
                ):
                    self._chunks = None

    def values(self) -> np.ndarray:
        """Return the number in each row, NaN where there is none."""
        return np.frombuffer(self.value_bytes)

    def _text_chunks(self) -> list[pa.DictionaryArray]:
        return self._chunks or [to_texts(pa.array(self.values())).dictionary_encode()]

    def texts(self, most: int | None = None) -> pd.Categorical:
        """Return the text in each row, or in a sample of at `most` so many."""
        chunks = self._text_chunks()
        if most is None or (rows := len(self.values())) <= most:
            return to_categorical(pa.concat_arrays(chunks))
        # Chunk by chunk, since joining them would merge all of their dictionaries.
        picks = (sample_rows(len(chunk), math.ceil(most * len(chunk) / rows)) for chunk in chunks)
        parts = [x.take(own).dictionary_decode() for x, own in zip(chunks, picks, strict=True)]
        return to_categorical(pa.concat_arrays(parts).dictionary_encode())

    def categorical(self, most: int | None = None) -> pd.Series:
        """Return `texts` with NaN for the gaps, and with sorted categories."""
        texts = self.texts(most)
        return pd.Series(texts.set_categories(sorted(set(texts.categories) - TEXT_GAPS)))

    def identities(self) -> pd.Series:
        """Return categories that are equal where the text is. It is fast for a million names."""
        cells = pa.concat_arrays(self._text_chunks())
        names = pc.utf8_trim_whitespace(cells.dictionary).dictionary_encode()
        codes = np.where(
            is_among(names.dictionary, TEXT_GAPS), -1, np.arange(len(names.dictionary))
        )
        codes = codes[np.asarray(names.indices.take(cells.indices))]
        return pd.Series(pd.Categorical.from_codes(codes, pd.RangeIndex(len(names.dictionary))))

    @property
    def has_many_words(self) -> bool:
        """Whether the words are too many to be strays among numbers."""
        return not are_strays(self.words, self.numbers)

    @cached_property
    def categories(self) -> tuple[str, ...] | None:
        """What a classifier's `find_categories` gives for the column: None for numbers."""
        if self.kind in (Kind.EMPTY, Kind.BOOLEANS) or not self._chunks:
            return None
        if not self.is_categorical:
            is_measured = self.kind is Kind.QUANTITIES and self.distinct > FEW_VALUES
            if (
                is_measured
                or self._has_measurements()
                or not self.has_many_words
                or self._is_numbers_and_words()
            ):
                return None
        # A sample is enough to rule out a million identifiers.
        sample = self.categorical(_SAMPLED_ROWS)
        return find_categories(sample) and find_categories(self.categorical())

    @property
    def is_usable(self) -> bool:
        """Whether it holds numbers or categories, and so can be a feature if it is chosen."""
        is_text = self.kind in (Kind.TEXT, Kind.DATES)
        return (
            bool(self.categories)
            if is_text
            else self.categories != () and self.kind is not Kind.EMPTY
        )

    def _is_numbers_and_words(self) -> bool:
        """Tell 0.31, 0.72, <LOD from the categories 2, 4, more and 2, 3, >3."""
        rows = sample_rows(len(self.values()), _SAMPLED_ROWS)  # The file may be sorted by it.
        values = self.values()[rows]
        if np.isnan(values).all() or self.kind is Kind.QUANTITIES:
            return False
        texts = self.categorical().iloc[rows].astype(object)
        # Only plain numbers give way to their values, which follow the file's decimal mark.
        words = [text for text in texts.dropna().unique() if is_word(text)]
        found = find_categories(texts.where(np.isnan(values) | texts.isin(words), values))
        return found is None or (not found and self.kind is Kind.NUMBERS)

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
            return Kind.TEXT if self.is_categorical else Kind.NUMBERS
        if not self.is_categorical and self._has_measurements():
            return Kind.NUMBERS
        if self.reader.quantities > self.reader.words:
            return Kind.TEXT if self.is_categorical else Kind.QUANTITIES
        for kind, pattern in ((Kind.DATES, _DATE), (Kind.QUANTITIES, _QUANTITY)):
            if all(pattern.fullmatch(text.strip()) for _, text in self.first_words):
                return Kind.TEXT if self.is_categorical and kind is Kind.QUANTITIES else kind
        return Kind.TEXT

    def _has_measurements(self) -> bool:
        """Whether it has many different numbers, among any count of cells such as n.d. or <0.5."""
        if not (self.reader.numbers and self.reader.has_gap_words):
            return False
        return len(np.unique(sampled(self.values(), _SAMPLED_ROWS))) > FEW_VALUES + 1

    @cached_property
    def is_whole(self) -> bool:
        """Whether this is a column of whole numbers."""
        return self.kind is Kind.NUMBERS and not np.any(np.floor(self.values()) < self.values())


class Columns:
    """The columns of the files read so far, joined by name."""

    def __init__(self, first: RawTable, compensate: bool = True) -> None:
        self._compensate = compensate
        self.channels, self.named, self.sheets = first.channels, first.named, [*first.sheets]
        self.names = Names(first.names, first.channels.markers if first.channels else None)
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
        return list(dict.fromkeys(self.get(column, "features") for column in given or ()))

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
        for block in self._with_first_spillover(table, blocks, prefix):
            self.short_rows += [f"{place} {number:,}" for number in block.numbers[block.short]]
            for column, cells in zip(columns, block.columns, strict=True):
                cells = pc.if_else(block.short, "", cells) if block.short.any() else cells
                column.add(cells, block.numbers, table.decimal, place)
            self.rows += len(block.numbers)
            check_limit(self.rows * len(columns), MAX_CELLS, "cells", "Use a part of the rows.")
        if self.rows == before:
            raise DemarcateError("It has no rows. Check that it is the right file.")
        self.files.append((name, self.rows - before))

    def _with_first_spillover(
        self, table: RawTable, blocks: Iterable[Block], prefix: str
    ) -> Iterator[Block]:
        """Yield blocks that the first file's matrix compensates as their own matrix would."""
        own, first = table.channels, self.channels
        if self.files and not self._compensate:  # No one matrix is right for all the rows.
            self.channels = first and replace(first, detectors=[], spillover=np.eye(0))
            own = first = None
        if set(own.detectors if own else ()) != set(first.detectors if first else ()):
            raise DemarcateError(
                "It and the first file do not both have a spillover matrix for the same channels, "
                "so they cannot be compensated together. Give them one at a time."
            )
        if own and first and own.markers != first.markers:
            self.notes.append(f"{prefix}Its markers differ from those of the first file.")
        if not own or not first or (conversion := own.conversion(first)) is None:
            yield from blocks
            return
        self.channels = replace(first, is_converted=True)
        self.notes.append(
            f"{prefix}Its spillover matrix differs from that of the first file. Its values were "
            "converted, so that compensation gives what its own matrix would."
        )
        for block in blocks:
            cells = dict(zip(table.names, block.columns, strict=True))
            yield block._replace(columns=own.converted(cells, conversion))

    def with_detectors(
        self, features: Mapping[str, Column | None]
    ) -> tuple[dict[str, Column | None], dict[str, Any]]:
        """Return `features`, then the channels that compensating them takes, and their `attrs`."""
        if not self.channels:
            return dict(features), {}
        names = {column.name: name for name, column in features.items() if column}
        others = [x for x in self.channels.other_detectors(names) if x not in features]
        attrs = self.channels.attrs({x: x for x in others} | names)
        attrs |= {"compensation_only": others} if others else {}
        return {**features, **{x: self.all[self.names.index(x)] for x in others}}, attrs

    def file_column(self, texts: Sequence[str] = ()) -> Column:
        """Return a new column called "file", with each file's name, or its text in `texts`."""
        column = Column("file")
        column.keep_text = True
        for at, (name, rows) in enumerate(self.files):
            column.add(pa.repeat(texts[at] if texts else name, rows), np.arange(rows), ".", "row")
        return column
