"""Finding columns by name, for models, sketches, plots and data files alike."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from demarcate.errors import DemarcateError, listed, quoted

#: A column as users give it: a name, or a position counted from 1.
ColumnRef = str | int


def default_features(count: int) -> list[str]:
    """Return the names of unnamed features: x1, x2, and so on."""
    return [f"x{position}" for position in range(1, count + 1)]


def column_names(X: Any) -> list[str] | None:
    """Return a DataFrame's column labels as text, or None for a table without labels."""
    return [str(name) for name in X.columns] if hasattr(X, "columns") else None


def feature_names(X: Any) -> list[str]:
    """Return what a table's columns are called: their own names if any is text, else x1, x2..."""
    if any(isinstance(name, str) for name in getattr(X, "columns", ())):
        return [str(name) for name in X.columns]
    return default_features(np.shape(X)[1])


def fold(text: str) -> str:
    """Return a name or a label without its differences of case, letter width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def find_name(name: str, names: Sequence[str]) -> int | None:
    """Return the position of a name, ignoring case and spacing if that leaves one match."""
    if name in names:
        return names.index(name)
    folded = fold(name)
    matches = [position for position, other in enumerate(names) if fold(other) == folded]
    return matches[0] if len(matches) == 1 else None


def find_column(column: ColumnRef, names: Sequence[str], option: str) -> int:
    """Return the position of a column that the user gave to `option`, by name or by position."""
    position = find_name(column, names) if isinstance(column, str) else None
    if position is not None:
        return position
    text = str(column).strip()
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return int(text) - 1
    raise DemarcateError(
        f"There is no column {quoted(text)}. Give {option} a position from 1 to {len(names)}, "
        f"or one of: {listed(names, 40)}."
    )


def column_positions(wanted: Iterable[str], present: Sequence[str], advice: str = "") -> list[int]:
    """Return where each wanted column is among those present, or say which are missing."""
    found = {name: find_name(name, present) for name in map(str, wanted)}
    positions = [position for position in found.values() if position is not None]
    if missing := [name for name, at in found.items() if at is None or positions.count(at) > 1]:
        raise DemarcateError(
            f"The data has no such column. Missing: {listed(missing)}. "
            f"Present: {listed(present, 40)}. {advice}".strip()
        )
    if repeated := [present[at] for at in positions if present.count(present[at]) > 1]:
        raise DemarcateError(f"More than one column is called {quoted(repeated[0])}. Rename them.")
    return positions


def match_columns(
    features: Sequence[str], present: Sequence[str] | None, advice: str = ""
) -> list[int] | None:
    """Return where a model's features are in a table, or None if only their order can tell.

    Order decides if the table has no names (`present` is None), or if the model was fitted
    without names and the table has none of x1, x2 and so on.
    """
    unnamed = list(features) == default_features(len(features))
    if present is None or (unnamed and all(find_name(x, present) is None for x in features)):
        return None
    return column_positions(features, present, advice)
