"""The features and labels of a table, with an account of what was left out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.categories import unknown_categories_note
from demarcate.data.columns import Names
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_CLASSES, MAX_FEATURES, check_limit
from demarcate.problems import Option, Phrase
from demarcate.tables.classes import NAME_THE_LABEL, lookalike_note, model_categories
from demarcate.tables.columns import Column, Columns

#: Takes the number of rows for each spelling of a label, and returns the class of each spelling.
Classify = Callable[[dict[str, int]], list[Any]]


@dataclass(frozen=True)
class Dataset:
    """What was read, and what was left out. A row is left out only if it has no feature."""

    X: pd.DataFrame  #: The features: float64, or categorical for text. NaN is a gap.
    y: pd.Series | None  #: Their labels, named after the label column. None where a row has none.
    groups: pd.Series | None  #: The group of each, to be held out whole: a column, or its file.
    rows: int  #: The number of all rows, with those left out.
    classes: dict[Any, int]  #: The number of all rows in each class, in sorted order.
    left_out_columns: dict[str, str]  #: The reason for each column that is not used.
    notes: list[str]  #: Sentences for the user about everything that was left out or decided.
    #: Those of `left_out_columns` that could be features all the same.
    usable_columns: list[str] = field(default_factory=list)
    #: The sheet of a workbook that was read, and then its others.
    sheets: list[str] = field(default_factory=list)
    #: The position among all `rows` of each row of X, if some were left out.
    kept: np.ndarray | None = None
    #: The "label", "guess" and "why" of what was filled in after `ask`, by position in all `rows`.
    answers: pd.DataFrame | None = None

    @property
    def positions(self) -> np.ndarray:
        """The position among all `rows` of each row of X."""
        return np.arange(self.rows) if self.kept is None else self.kept

    @property
    def features(self) -> list[str]:
        """The names of the features, without the channels that only serve to compensate them."""
        others = self.X.attrs.get("compensation_only", ())
        return Names((x for x in self.X.columns if x not in others), self.X.attrs.get("markers"))

    @property
    def label(self) -> str | None:
        """The name of the label column."""
        return None if self.y is None else str(self.y.name)

    @property
    def group(self) -> str | None:
        """The name of the column of groups."""
        return None if self.groups is None else str(self.groups.name)

    @property
    def left_out_rows(self) -> int:
        """The number of rows that have no feature at all."""
        return self.rows - len(self.X)

    def describe(self) -> dict[str, Any]:
        """Return the rows, features, label and class counts, ready for JSON."""
        counts = {str(label): count for label, count in self.classes.items()}
        summary = {"rows": self.rows, "features": self.features, "label": self.label}
        channels = {x: self.X.attrs[x] for x in ("markers", "compensation") if x in self.X.attrs}
        return summary | {"classes": counts} | channels


def read_labels(column: Column, classify: Classify, notes: list[str]) -> pd.Series:
    """Return the class of each row, as a categorical of the sorted classes."""
    if column.spellings is None:
        raise DemarcateError(
            f"{quoted(column.name)} has more values than the limit of {MAX_CLASSES} classes.",
            NAME_THE_LABEL,
        )
    texts = column.texts()
    counts = dict(zip(texts.categories, np.bincount(texts.codes).tolist(), strict=True))
    labels = classify(counts)
    if gaps := {x: counts[x] for x, label in zip(counts, labels, strict=True) if label is None}:
        spelling = f", written as {listed(gaps)}" if any(gaps) else ""
        notes.append(f"Rows without a label: {sum(gaps.values()):,}{spelling}.")
    notes += lookalike_note([label for label in dict.fromkeys(labels) if label is not None])
    classes = pd.Index(sorted({*labels} - {None}, key=lambda x: (isinstance(x, str), x)), object)
    codes = classes.get_indexer(pd.Index(labels, object))[texts.codes]
    return pd.Series(pd.Categorical.from_codes(codes, classes), name=column.name)


def assemble(
    columns: Columns,
    features: Mapping[str, Column | None],
    labels: pd.Series | None,
    categories: Mapping[str, Sequence[str]] | None = None,
) -> tuple[Dataset, np.ndarray]:
    """Return the rows that have a feature, and a mask of them.

    `categories` are a model's. A feature that it does not use has no column, and is all gaps.
    """
    check_limit(
        len(features), MAX_FEATURES, "features", Phrase("Choose some with {}.", Option("features"))
    )
    features, attrs = columns.with_detectors(features)
    X, notes = _frame(columns, features, categories), columns.notes
    X.attrs = attrs
    present = X.notna().to_numpy()[:, [column is not None for column in features.values()]]
    kept = present.any(axis=1)
    if short := columns.short_rows:
        notes.append(f"Rows with too few cells: {len(short):,}, the first at {short[0]}.")
    if not kept.any():
        raise DemarcateError(
            f"No row has a value in {listed(features)}.", Phrase("Check {}.", Option("features"))
        )
    if not kept.all():
        notes.append(f"Left out {np.sum(~kept):,} of {len(X):,} rows, which have no feature.")
        X = X[kept].reset_index(drop=True)
    if gaps := np.sum(kept & ~present.all(axis=1)):
        notes.append(f"Rows with gaps, which are used all the same: {gaps:,}.")
    positions = None if kept.all() else np.flatnonzero(kept)
    if labels is None:
        return Dataset(X, None, None, columns.rows, {}, {}, notes, kept=positions), kept
    counts, left = labels.value_counts(sort=False).to_dict(), labels[kept].value_counts(sort=False)
    if lost := listed(map(str, left.index[left == 0])):
        notes.append(f"Classes that have no feature in any row, and so are left out: {lost}.")
    is_whole = all(type(label) is int for label in counts) and not labels.hasnans
    classes = np.array([*counts], int) if is_whole else np.array([*counts, None], object)
    y = pd.Series(classes[labels.cat.codes.to_numpy()[kept]], name=labels.name, dtype=classes.dtype)
    return Dataset(X, y, None, columns.rows, counts, {}, notes, kept=positions), kept


def _frame(
    columns: Columns,
    features: Mapping[str, Column | None],
    categories: Mapping[str, Sequence[str]] | None,
) -> pd.DataFrame:
    values, texts, notes = np.empty((len(features), columns.rows)), {}, columns.notes
    for row, (name, column) in zip(values, features.items(), strict=True):
        if column is None:
            row[:] = np.nan
        elif categories and name in categories:
            texts[name], unknown = model_categories(own := column.texts(), categories[name])
            if unknown.any():
                notes.append(unknown_categories_note(name, [*own[unknown].unique()]))
        elif categories is None and column.categories is not None:
            texts[name] = _categories(column)
        else:
            row[:] = _numbers(column, notes)
            column.value_bytes = bytearray()  # so that the table is never in memory twice
    X = pd.DataFrame(values.T, columns=list(features), copy=False)
    for name, categorical in texts.items():
        X[name] = categorical
    return X


def _categories(column: Column) -> pd.Series:
    if not column.categories:
        raise DemarcateError(
            f"The values of {quoted(column.name)} hardly repeat, so nothing can be learnt from "
            "them.",
            Phrase("Leave it out of {}.", Option("features")),
        )
    return column.categorical()


def _numbers(column: Column, notes: list[str]) -> np.ndarray:
    name, values = quoted(column.name), column.values()
    words = [f"{quoted(x)} in {name}, {at}, is not a number." for at, x in column.first_words]
    column.reader.check(column.name)
    if column.reader.loses_values:
        raise DemarcateError(
            f"{words[0]} Such cells in that column: {column.reader.words:,}.",
            "Correct or empty them, or give them all one unit.",
            Phrase("Or choose other columns with {}.", Option("features")),
        )
    if words:
        notes.append(f"{words[0]} Such cells in that column are gaps: {column.reader.words:,}.")
    notes += column.reader.notes(column.name)
    if (infinite := np.isinf(values)).any():
        notes.append(f"Infinite values in {name} are gaps: {infinite.sum():,}.")
        values[infinite] = np.nan
    return values
