"""Finding columns by name, for models, sketches, plots and data files alike."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from demarcate.errors import DemarcateError, listed, quoted
from demarcate.problems import Option, Phrase

#: A column as users give it: a name, or a position counted from 1.
ColumnRef = str | int


class Names(list[str]):
    """Column names, some of which also answer to a marker, such as CD4 for the channel FITC-A."""

    def __init__(self, names: Iterable[str] = (), markers: Mapping[str, str] | None = None) -> None:
        super().__init__(names)
        self.markers = {name: markers[name] for name in self if name in markers} if markers else {}


def markers_of(names: Sequence[str]) -> Mapping[str, str]:
    """Return the markers of the names that have one. Those of a plain list have none."""
    return names.markers if isinstance(names, Names) else {}


def with_markers(names: Sequence[str]) -> list[str]:
    """Return names as people read them: FITC-A (CD4)."""
    markers = markers_of(names)
    return [f"{name} ({markers[name]})" if name in markers else name for name in names]


def default_features(count: int) -> list[str]:
    """Return the names of unnamed features: x1, x2, and so on."""
    return [f"x{position}" for position in range(1, count + 1)]


def column_names(X: Any) -> list[str] | None:
    """Return a DataFrame's column labels as text, or None for a table without labels."""
    if not hasattr(X, "columns"):
        return None
    names, markers = [str(name) for name in X.columns], getattr(X, "attrs", {}).get("markers")
    return Names(names, markers) if isinstance(markers, Mapping) else names


def feature_names(X: Any) -> list[str]:
    """Return what a table's columns are called: their own names if any is text, else x1, x2..."""
    if any(isinstance(name, str) for name in getattr(X, "columns", ())):
        return column_names(X) or []
    return default_features(np.shape(X)[1])


def fold(text: str) -> str:
    """Return a name or a label without its differences of case, letter width and spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def find_name(name: str, names: Sequence[str]) -> int | None:
    """Return the position of a name, or else of a marker.

    Case and spacing are ignored if that leaves one match.
    """
    if name in names:
        return names.index(name)
    folded, markers = fold(name), markers_of(names)
    matches = [position for position, other in enumerate(names) if fold(other) == folded]
    matches = matches or [names.index(x) for x in markers if fold(markers[x]) == folded]
    return matches[0] if len(matches) == 1 else None


def find_column(column: ColumnRef, names: Sequence[str], option: str) -> int:
    """Return the position of a column that the user gave to `option`, by name or by position."""
    position = find_name(column, names) if isinstance(column, str) else None
    if position is not None:
        return position
    text = str(column).strip()
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return int(text) - 1
    is_shared = fold(text) in map(fold, markers_of(names).values())
    problem = "Several channels have the marker" if is_shared else "There is no column"
    raise DemarcateError(
        f"{problem} {quoted(text)}.",
        Phrase(
            "Give {} a position from 1 to {}, or one of: {}.",
            Option(option),
            len(names),
            listed(with_markers(names), 40),
        ),
    )


def column_positions(
    wanted: Iterable[str], present: Sequence[str], *advice: str | Phrase
) -> list[int]:
    """Return where each wanted column is among those present, or say which are missing."""
    found = {name: find_name(name, present) for name in map(str, wanted)}
    positions = [position for position in found.values() if position is not None]
    if missing := [name for name, at in found.items() if at is None or positions.count(at) > 1]:
        raise DemarcateError(
            f"The data has no such column. Missing: {listed(missing)}. "
            f"Present: {listed(with_markers(present), 40)}.",
            *advice,
        )
    if repeated := [present[at] for at in positions if present.count(present[at]) > 1]:
        raise DemarcateError(f"More than one column is called {quoted(repeated[0])}. Rename them.")
    return positions


def is_matched_by_order(features: Sequence[str], present: Sequence[str]) -> bool:
    """Tell whether a model was fitted without names, and a table has none of x1, x2 and so on."""
    unnamed = list(features) == default_features(len(features))
    return unnamed and all(find_name(name, present) is None for name in features)


def names_of(names: str | Iterable[str]) -> list[str]:
    """Return one name or several as a list, so that a name is never taken for its letters."""
    return [names] if isinstance(names, str) else [str(name) for name in names]
