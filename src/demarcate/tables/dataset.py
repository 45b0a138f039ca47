"""The complete rows of some columns, with an account of what was left out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_CLASSES, MAX_FEATURES, check_limit
from demarcate.tables.classes import lookalike_note
from demarcate.tables.columns import Column, Columns

#: Takes the number of rows for each spelling of a label, and returns the class of each spelling.
Classify = Callable[[dict[str, int]], list[Any]]


@dataclass(frozen=True)
class Dataset:
    """What was read, and what was left out. A row is complete if it has every feature."""

    X: pd.DataFrame  #: The features of the complete rows, as float64.
    y: pd.Series | None  #: Their labels, named after the label column. None where a row has none.
    groups: pd.Series | None  #: The group of each, to be held out whole: a column, or its file.
    rows: int  #: The number of all rows, complete or not.
    classes: dict[Any, int]  #: The number of all rows in each class, in sorted order.
    left_out_columns: dict[str, str]  #: The reason for each column that is not used.
    notes: list[str]  #: Sentences for the user about everything that was left out or decided.

    @property
    def features(self) -> list[str]:
        """The names of the features."""
        return list(self.X.columns)

    @property
    def label(self) -> str | None:
        """The name of the label column."""
        return None if self.y is None else str(self.y.name)

    @property
    def left_out_rows(self) -> int:
        """The number of rows that lack a feature."""
        return self.rows - len(self.X)

    def describe(self) -> dict[str, Any]:
        """Return the rows, features, label and class counts, ready for JSON."""
        counts = {str(label): count for label, count in self.classes.items()}
        summary = {"rows": self.rows, "features": self.features, "label": self.label}
        return summary | {"classes": counts}


def assemble(
    columns: Columns, features: dict[str, Column], label: Column | None, classify: Classify
) -> tuple[Dataset, np.ndarray]:
    """Return the complete rows and a mask of them."""
    check_limit(len(features), MAX_FEATURES, "features", "Choose some with --features.")
    complete = _complete_rows(list(features.values()), columns)
    y, classes = (None, {}) if label is None else _labels(label, classify, complete, columns.notes)
    values = np.empty((len(features), int(complete.sum())))
    for row, column in zip(values, features.values(), strict=True):
        row[:] = column.values() if complete.all() else column.values()[complete]
        column.value_bytes = bytearray()  # so that the table is never in memory twice
    X = pd.DataFrame(values.T, columns=list(features), copy=False)
    return Dataset(X, y, None, columns.rows, classes, {}, columns.notes), complete


def _complete_rows(features: list[Column], columns: Columns) -> np.ndarray:
    complete, lacking, notes = np.ones(columns.rows, dtype=bool), [], columns.notes
    for column in features:
        name = quoted(column.name)
        words = [f"{quoted(x)} in {name}, {at}, is not a number." for at, x in column.first_words]
        # Many words, such as <0.5, are not missing at random: leaving them out would bias the fit.
        if column.words > min(column.numbers, max(3, column.numbers / 50)):
            raise DemarcateError(
                f"{words[0]} Such cells in that column: {column.words:,}. "
                "Correct or empty them, or choose other columns with --features."
            )
        notes += words
        complete &= (present := np.isfinite(column.values()))
        lacking += [] if present.all() else [f"{name} ({np.sum(~present):,})"]
    if short := columns.short_rows:
        notes.append(f"Rows with too few cells: {len(short):,}, the first at {short[0]}.")
    where = f"no finite number in {', '.join(lacking)}"
    if not complete.any():
        raise DemarcateError(f"No row is complete: {where}. Choose others with --features.")
    if lacking:
        notes.append(f"Left out {np.sum(~complete):,} of {columns.rows:,} rows: {where}.")
    return complete


def _labels(
    column: Column, classify: Classify, complete: np.ndarray, notes: list[str]
) -> tuple[pd.Series, dict[Any, int]]:
    if column.spellings is None:
        raise DemarcateError(
            f"{quoted(column.name)} has more values than the limit of {MAX_CLASSES} classes. "
            "Name the label column with --label."
        )
    counts = dict(zip(column.spellings, np.bincount(column.codes()).tolist(), strict=True))
    labels, codes, totals = classify(counts), column.codes()[complete], Counter[Any]()
    for label, count in zip(labels, counts.values(), strict=True):
        totals[label] += count
    if unlabelled := totals.pop(None, 0):
        gaps = [text for text, label in zip(counts, labels, strict=True) if label is None]
        notes.append(f"Rows without a label: {unlabelled:,}, written as {listed(gaps)}.")
    kept = {labels[code] for code in np.flatnonzero(np.bincount(codes))}
    if lost := [str(label) for label in totals if label not in kept]:
        notes.append(
            f"Classes that have no complete row, and so are left out: {listed(lost)}. "
            "Fill their gaps, or choose columns that they have with --features."
        )
    notes += lookalike_note(list(totals))
    y = np.array(labels, dtype=int if all(type(x) is int for x in labels) else object)[codes]
    ordered = sorted(totals.items(), key=lambda item: (isinstance(item[0], str), item[0]))
    return pd.Series(y, name=column.name, dtype=y.dtype), dict(ordered)
