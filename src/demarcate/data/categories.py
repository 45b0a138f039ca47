"""Telling numbers from categories in a user's table, and turning both into floats."""

import re
from collections.abc import Hashable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.data.cells import (
    BOOLEANS,
    GAPS,
    SURE_GAPS,
    TEXT_GAPS,
    find_decimal,
    is_among,
    is_word,
    readings_of,
    tidy,
)
from demarcate.data.classes import Classes, label_key
from demarcate.data.columns import fold
from demarcate.data.numbers import FEW_VALUES, NumberReader, are_strays, may_have_meaning
from demarcate.errors import DemarcateError, listed, quoted

_MOST_CATEGORIES = 200
# A value is a category of its own if at least two rows have it, and this fraction of the rows.
_RAREST_FRACTION = 1 / 2000
# Text is a column of numbers with a few stray words if this fraction of its cells are numbers.
_NUMERIC_FRACTION = 0.9
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")
_DIGITS = re.compile(r"\d[\d.,]*\d")
_NUMBER_TYPES = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


def find_categories(column: pd.Series) -> tuple[str, ...] | None:
    """Return a column's categories in sorted order, or None if it holds numbers.

    Rare values are not categories. A column that consists mostly of rare values, as identifiers,
    dates and free text do, has no categories at all.
    """
    if holds_numbers(column):
        return None
    if column.dtype.kind in "mM" or (counted := _counted(column)) is None:
        return ()
    counts, texts = counted
    # pandas has its own NaN, so an NA that is still text may well be North America.
    counts = counts[(counts > 0) & ~is_among(texts, SURE_GAPS)]
    common = counts[counts >= max(2, _RAREST_FRACTION * counts.sum())].iloc[:_MOST_CATEGORIES]
    if 2 * common.sum() < counts.sum():
        return ()
    return tuple(sorted(Classes().extended(tidy(str(value)) for value in common.index)))


def _has_only_numbers(column: pd.Series) -> bool:
    is_numeric = pd.api.types.is_numeric_dtype(column)
    return is_numeric or pd.api.types.infer_dtype(column) in _NUMBER_TYPES


def _counted(column: pd.Series) -> tuple[pd.Series, pa.Array] | None:
    """Return the count and the text of each value, or None for a column of lists or dicts."""
    try:
        counts = column.value_counts()
    except (TypeError, NotImplementedError):
        return None
    return counts, pa.array([str(value).strip() for value in counts.index], pa.string())


def holds_numbers(column: pd.Series) -> bool:
    """Tell 0.31, 0.72, n.d. and 12%, 38%, … from the categories 2, 3, >3 and 1, …, 22, X, Y."""
    if "categor" in str(column.dtype) or "dictionary" in str(column.dtype):
        return False
    if _has_only_numbers(column) or column.isna().all():
        return True
    if column.dtype.kind in "mM" or (counted := _counted(column)) is None:
        return False
    counts, texts = counted[0].to_numpy(), counted[1]
    reader = NumberReader()
    is_number = ~np.isnan(reader.read(texts, ".")[0])
    is_value = ~is_among(texts, GAPS)
    if not is_number.any():
        return bool(is_among(texts, TEXT_GAPS).all())
    if is_value.sum() <= FEW_VALUES and 2 * reader.quantities > is_number.sum():
        return False
    if _has_levels(texts.filter(is_value), counts[is_value], is_number[is_value]):
        return False
    of_values, of_cells = (
        is_number[is_value].mean(),
        counts[is_number].sum() / counts[is_value].sum(),
    )
    is_measured = is_number.sum() > FEW_VALUES and reader.has_gap_words
    return bool(is_measured or max(of_values, of_cells) >= _NUMERIC_FRACTION)


def _has_levels(texts: pa.Array, counts: np.ndarray, is_number: np.ndarray) -> bool:
    """Whether some values are recurring levels, of which numbers would lose some.

    Among a few values, any limit or word is such a level. Among more, a limit is a measurement and
    one word can be the gap, but several words would be merged.
    """
    repeats = 2 * counts[is_number & (counts > 1)].sum() >= counts[is_number].sum()
    if not repeats or np.count_nonzero(counts > 1) > _MOST_CATEGORIES:
        return False
    is_level = may_have_meaning(texts)
    if len(texts) <= FEW_VALUES:
        is_level &= np.array([is_word(text) for text in texts.to_pylist()], bool)
    else:
        is_level &= ~is_number
        if np.count_nonzero(is_level & (counts > 1)) < 2:
            return False
    return not are_strays(counts[is_level].sum(), counts[~is_level].sum())


def proven_decimal(column: pd.Series) -> str | None:
    """Return the decimal mark that the text in a column proves, as 1,5 does and 1,234 does not."""
    if _has_only_numbers(column):
        return None
    texts = dict.fromkeys(cell for cell in column if isinstance(cell, str))
    return find_decimal((x for text in texts for x in _DIGITS.findall(text)), point_is_usual=True)


def as_numbers(
    column: pd.Series, name: str, decimal: str | None = None, notes: list[str] | None = None
) -> np.ndarray:
    """Return a column's numbers, with NaN for a gap or a word, and append to `notes`.

    `decimal` is the mark to assume if the cells do not prove one.
    """
    if _has_only_numbers(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    cells = column.to_numpy(object, na_value=np.nan)
    # A stored 1.234 has one meaning, whatever the text beside it uses as its decimal mark.
    is_stored = np.array([isinstance(cell, float | np.floating) for cell in cells], bool)
    spellings = [str(cell).strip() for cell in cells[~is_stored]]
    reader, decimal = NumberReader(), proven_decimal(column) or decimal
    numbers = np.where(is_stored, cells, np.nan).astype(np.float64)
    numbers[~is_stored], words = reader.read(pa.array(spellings, pa.string()), decimal or ".")
    reader.check(name)
    strays = list(dict.fromkeys(compress(spellings, words)))
    # One word may be a spelling of "missing", but several mean that it is another column.
    if len(strays) > 1 and np.isnan(numbers).all():
        raise DemarcateError(
            f"The column {quoted(name)} must hold only numbers, but has text, "
            f"such as {quoted(strays[0])}."
        )
    if notes is not None:
        notes += reader.notes(name)
        if strays:
            notes.append(
                f"Cells of {quoted(name)} that are not numbers are gaps: {reader.words:,}, "
                f"such as {quoted(strays[0])}."
            )
        if decimal is None and (doubtful := _first_doubtful(spellings)):
            notes.append(
                f"In {quoted(name)}, {quoted(doubtful)} is read as {readings_of(doubtful)['.']:g}. "
                "If its comma is a decimal mark, convert the column to numbers first."
            )
    return numbers


def _first_doubtful(spellings: list[str]) -> str | None:
    digits = (x for text in spellings if "," in text for x in _DIGITS.findall(text))
    return next((x for x in digits if "," in x and len(readings_of(x)) == 2), None)


def as_codes(
    column: pd.Series, categories: Sequence[str], name: str = "", notes: list[str] | None = None
) -> np.ndarray:
    """Return each value's position among `categories`, or NaN, and append to `notes`."""
    if not categories:
        return np.full(len(column), np.nan)
    codes, values = pd.factorize(column)
    spellings = [tidy(str(value)) for value in values]
    positions, is_unknown = category_positions(spellings, categories)
    if notes is not None and is_unknown.any():
        notes.append(
            unknown_categories_note(name, np.array(spellings, object)[is_unknown].tolist())
        )
    return np.append(np.where(positions < 0, np.nan, positions), np.nan)[codes]


def unknown_categories_note(name: str, unknown: Sequence[str]) -> str:
    """Return the sentence that reports the categories which a model has not learnt."""
    return f"Categories of {quoted(name)} that the model lacks are gaps: {listed(unknown, 5)}."


def category_positions(spellings: list[str], known: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return each spelling's position among some categories or −1, and a mask of the unknown ones.

    Case and spacing count only between categories that differ in nothing else.
    """
    positions = value_positions(spellings, known)
    folded = value_positions([*map(fold, spellings)], [*map(fold, known)])
    positions = np.where(positions >= 0, positions, folded)
    is_gap = np.array([text in TEXT_GAPS and text not in known for text in spellings], bool)
    return np.where(is_gap, -1, positions), (positions < 0) & ~is_gap


def value_positions(spellings: list[str], known: Sequence[Any]) -> np.ndarray:
    """Return the position of each spelling among a model's values, or −1. TRUE matches 1."""
    names = Classes(tidy(str(value)) for value in known)
    keys = Classes(BOOLEANS.get(name.lower(), spelling_key(name)) for name in names)
    found = keys.positions(BOOLEANS.get(text.lower(), spelling_key(text)) for text in spellings)
    return np.where((exact := names.positions(spellings)) >= 0, exact, found)


def spelling_key(text: str) -> Hashable:
    """Return `label_key`, for which a decimal comma and a typographic minus make no difference."""
    text = text.replace("−", "-")
    return label_key(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
