"""Deciding which column is the label and which are the features."""

import numpy as np

from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_CLASSES
from demarcate.tables.columns import Column, Columns
from demarcate.tables.vocabulary import IDENTIFIER, LABEL, LIKELY_LABEL

_MOST_NUMBERED_CLASSES = 30
_FEW = 12


def find_label(columns: Columns, free: list[Column], advice: str) -> Column | None:
    """Return the label among the `free` columns, or None if nothing looks like one.

    Where several columns could be, the error lists them and ends with `advice`.
    """
    if columns.declared_label is not None and columns.all[columns.declared_label] in free:
        return columns.all[columns.declared_label]
    named = [column for column in free if LABEL.fullmatch(column.name)]
    candidates = named or [column for column in free if _holds_classes(column, columns)]
    likely = named or [column for column in free if _has_likely_name(column, columns)]
    if len(likely) == 1:
        return likely[0]
    informative = [
        column
        for column in free
        if column in candidates
        or (column.kind == "numbers" and column.distinct > 1 and not is_row_number(column, columns))
    ]
    rivals = likely or _by_place(candidates, informative)
    if len(rivals) == 1 and (rivals[0].kind != "numbers" or _at_edge(rivals[0], informative)):
        return rivals[0]
    if rivals:
        described = ", ".join(f"{quoted(c.name)} ({c.distinct:g} values)" for c in rivals[:_FEW])
        raise DemarcateError(f"It is not plain which column is the label: {described}. {advice}")
    return None


def _holds_classes(column: Column, columns: Columns) -> bool:
    if column.kind in ("empty", "dates") or is_row_number(column, columns):
        return False
    if column.kind == "numbers":
        most = min(_MOST_NUMBERED_CLASSES, max(2, columns.rows // 2))
        return column.whole and 2 <= column.distinct <= most
    if column.kind == "numbers with units":
        return 2 <= column.distinct <= min(_FEW, columns.rows // 2)
    tiny = columns.rows <= _FEW and column is columns.all[-1]
    return 2 <= column.distinct <= (_FEW if tiny else min(MAX_CLASSES, columns.rows * 2 // 3))


def _has_likely_name(column: Column, columns: Columns) -> bool:
    if column.name.lower() == "y":
        is_coordinate = "x" in map(str.lower, columns.names)
        return column is columns.all[-1] and not is_coordinate and _holds_classes(column, columns)
    is_plausible = column.distinct < 2 or _holds_classes(column, columns)
    return bool(LIKELY_LABEL.fullmatch(column.name)) and is_plausible


def _at_edge(column: Column, informative: list[Column]) -> bool:
    return column is informative[0] or column is informative[-1]


def _by_place(candidates: list[Column], informative: list[Column]) -> list[Column]:
    """Narrow the candidates by the habit of putting the label last or first."""
    texts = [column for column in candidates if column.kind != "numbers"]
    counts = [column for column in candidates if column.kind == "numbers"]
    fewest = min((column.distinct for column in counts), default=0)
    # Where most columns are small whole numbers, only one with far fewer values stands out.
    common = len(counts) > max(2, len(informative) / 2)
    most = 2 * fewest if common else max(_FEW, 2 * fewest)
    counts = [column for column in counts if column.distinct <= most]
    if texts:
        if len(texts) == 1 and texts[0] is informative[-1]:
            return texts
        return texts + [c for c in counts if _at_edge(c, informative) and c.distinct <= _FEW]
    edges = [column for column in counts if _at_edge(column, informative)]
    return edges if len(edges) == 1 and edges[0].distinct == fewest else counts


def is_row_number(column: Column, columns: Columns) -> bool:
    """Whether a column of whole numbers only tells the rows apart."""
    if not column.whole:
        return False
    if IDENTIFIER.fullmatch(column.name):
        return True
    if column is columns.all[0] and columns.named and not column.titled:
        # The index of pandas, or the row names of R.
        return column.distinct > min(_MOST_NUMBERED_CLASSES, columns.rows - 1)
    # A count may stand second, behind a sample's name or the row names of a later save.
    if column not in columns.all[:2] or column.distinct < 10 or len(columns.all) < 4:
        return False
    values = column.values()
    restarts = values[1:] == values[0]  # as in the next of several files
    counts_up = bool(np.all((np.diff(values) == 1) | restarts))
    return counts_up and column.distinct > restarts.sum() ** 2


def find_features(columns: Columns, free: list[Column]) -> tuple[list[Column], dict[str, str]]:
    """Return the numeric columns among the `free` ones, and why each other is left out."""
    features, left_out = [], {}
    for column in free:
        if is_row_number(column, columns):
            left_out[column.name] = "row numbers"
        elif columns.named and not column.titled and 0 < column.numbers < columns.rows / 2:
            left_out[column.name] = "no name, and mostly empty"  # sums beside a sheet's table
        elif column.kind in ("numbers", "numbers with units"):
            features.append(column)
        elif column.titled or column.kind != "empty":
            left_out[column.name] = column.kind
    if not features:
        raise DemarcateError(
            f"No column of numbers is left to be a feature among {listed(columns.names)}. "
            "Check the file, or name the columns with --label and --features."
        )
    return features, left_out
