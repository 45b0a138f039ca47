"""The complete rows of some columns, with an account of what was left out."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_CLASSES, MAX_FEATURES, check_limit
from demarcate.tables.cells import GAPS
from demarcate.tables.classes import lookalike_note
from demarcate.tables.columns import Column
from demarcate.tables.files import Files


@dataclass(frozen=True)
class Dataset:
    """What was read, and what was left out.

    Attributes
    ----------
    X : DataFrame of shape (complete rows, features)
        The rows that have every feature, as float64.
    y : Series of shape (complete rows,) or None
        Named after the label column. An unlabelled row holds None.
    groups : Series of shape (complete rows,) or None
    rows : int
        All rows, complete or not.
    classes : dict
        The number of rows in each class, complete or not, in sorted order.
    left_out_columns : dict
        The reason for each column that was passed over.
    notes : list of str
        Sentences for the user about everything that was left out or decided.
    """

    X: pd.DataFrame
    y: pd.Series | None
    groups: pd.Series | None
    rows: int
    classes: dict[Any, int]
    left_out_columns: dict[str, str]
    notes: list[str]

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
        classes = {str(label): count for label, count in self.classes.items()}
        return {
            "rows": self.rows,
            "features": self.features,
            "label": self.label,
            "classes": classes,
        }


def assemble(
    files: Files,
    features: dict[str, Column],
    label: Column | None,
    classify: Callable[[dict[str, int]], list[Any]],
    left_out: dict[str, str],
) -> Dataset:
    """Keep the complete rows. `classify` gives the class of each of the label's spellings."""
    check_limit(len(features), MAX_FEATURES, "features", "Choose some with --features.")
    if left_out:
        reasons = [f"{quoted(name)} ({reason})" for name, reason in left_out.items()]
        files.notes.append(f"Columns left out: {', '.join(reasons)}.")
    complete = _complete_rows(list(features.values()), files)
    y, classes = (None, {}) if label is None else _labels(label, classify, complete, files.notes)
    groups = files.group and _groups(files.group, complete)
    values = np.empty((len(features), int(complete.sum())))
    for row, column in zip(values, features.values(), strict=True):
        row[:] = column.values()[complete]
        column.release()
    X = pd.DataFrame(values.T, columns=list(features), copy=False)
    return Dataset(X, y, groups, files.columns.rows, classes, left_out, files.notes)


def _complete_rows(features: list[Column], files: Files) -> np.ndarray:
    rows = files.columns.rows
    complete = np.ones(rows, dtype=bool)
    lacking = []
    for column in features:
        files.notes += _stray_words(column)
        present = np.isfinite(column.values())
        complete &= present
        if not present.all():
            lacking.append(f"{quoted(column.name)} ({rows - present.sum():,})")
    if short := files.columns.short:
        files.notes.append(f"Rows with too few cells: {len(short):,}, the first at {short[0]}.")
    where = f"no finite number in {', '.join(lacking)}"
    if not complete.any():
        raise DemarcateError(f"No row is complete: {where}. Choose others with --features.")
    if lacking:
        files.notes.append(f"Left out {rows - complete.sum():,} of {rows:,} rows: {where}.")
    return complete


def _labels(
    column: Column,
    classify: Callable[[dict[str, int]], list[Any]],
    complete: np.ndarray,
    notes: list[str],
) -> tuple[pd.Series, dict[Any, int]]:
    if column.spellings is None:
        raise DemarcateError(
            f"{quoted(column.name)} has more values than the limit of {MAX_CLASSES} classes. "
            "Name the label column with --label."
        )
    codes = column.codes()
    counts = dict(zip(column.spellings, np.bincount(codes).tolist(), strict=True))
    labels = classify(counts)
    totals: Counter[Any] = Counter()
    for label, count in zip(labels, counts.values(), strict=True):
        totals[label] += count
    integers = all(type(label) is int for label in labels)
    y = np.array(labels, dtype=int if integers else object)[codes[complete]]
    if unlabelled := totals.pop(None, 0):
        gaps = [text for text, label in zip(counts, labels, strict=True) if label is None]
        notes.append(f"Rows without a label: {unlabelled:,}, written as {listed(gaps)}.")
    notes += lookalike_note(list(totals))
    ordered = sorted(totals.items(), key=lambda item: (isinstance(item[0], str), item[0]))
    return pd.Series(y, name=column.name, dtype=y.dtype), dict(ordered)


def _groups(column: Column, complete: np.ndarray) -> pd.Series:
    names = np.array(list(column.spellings or ()), dtype=object)
    groups = pd.Series(names[column.codes()[complete]], name=column.name, dtype=object)
    if missing := groups.isin(GAPS - {"NA"}).sum():
        raise DemarcateError(
            f"Rows without a group in {quoted(column.name)}: {missing:,}. Fill them in."
        )
    return groups


def _stray_words(column: Column) -> list[str]:
    """Report a few words in a feature; refuse many, as leaving them out would bias the rest."""
    name = quoted(column.name)
    notes = [f"{quoted(text)} in {name}, {at}, is not a number." for at, text in column.first_words]
    if column.words > max(3, column.numbers / 50) or column.words > column.numbers:
        raise DemarcateError(
            f"{notes[0]} Such cells in that column: {column.words:,}. "
            "Correct or empty them, or choose other columns with --features."
        )
    return notes
