"""The studio's data: the rows that were read or painted, and which of them are held out."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.data.classes import Classes
from demarcate.data.columns import column_positions
from demarcate.data.holdout import Holdout
from demarcate.data.training_set import TrainingSet
from demarcate.datasets import SAMPLES, sample
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, check_limit
from demarcate.plots.points import Array, Codes, Points, plot_limits, some
from demarcate.tables import Dataset, Source, read_dataset
from demarcate.tables.classes import own_classes
from demarcate.tables.sources import source_name

BLANK = "blank sheet"

_SAMPLED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class StudioTable:
    """Rows and their classes. A change makes a new table that shares the old one's arrays.

    Attributes
    ----------
    rows : Points
        The rows that were read. Its classes include those added since.
    medians : ndarray of shape (features,)
        The values used for the columns that are not plotted.
    source : Source, optional
        The file or sample to read again when the user chooses another label column.
    columns : list of str
        The columns that can be chosen as the label.
    strokes : tuple of (ndarray of shape (rows, features), int)
        Painted rows, with their class's position.
    """

    name: str
    rows: Points
    medians: Array
    source: Source | None = None
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    strokes: tuple[tuple[Array, int], ...] = ()

    @classmethod
    def read(cls, source: Source, label: str | None = None) -> Self:
        """Read a source. If it is unclear which column is the label, leave that to the user."""
        try:
            return cls._of(read_dataset(source, label), source_name(source), source)
        except DemarcateError:
            if label is not None:
                raise
        return cls._of(read_dataset(source, no_label=True), source_name(source), source)

    @classmethod
    def sample(cls, name: str) -> Self:
        """Return a built-in sample, even if a file has the same name."""
        X, y = sample(name)
        return cls.read((name, pd.concat([X, y], axis=1).to_csv(index=False).encode()), y.name)

    @classmethod
    def given(cls, dataset: Dataset, source: str | None) -> Self:
        """Return the table of a dataset that has already been read."""
        readable = source is not None and (source in SAMPLES or Path(source).is_file())
        return cls._of(dataset, source or "data", source if readable else None)

    @classmethod
    def blank(cls) -> Self:
        """Return an empty sheet to paint on."""
        rows = Points(np.empty((0, 2)), ["x1", "x2"], np.empty(0, int), Classes("AB"), "label")
        return cls(BLANK, rows, np.zeros(2))

    @classmethod
    def _of(cls, dataset: Dataset, name: str, source: Source | None) -> Self:
        if len(dataset.features) < 2:
            raise DemarcateError(
                f"The studio needs two columns of numbers, and {name} has only one besides its "
                "label. Use demarcate fit and demarcate plot."
            )
        values = dataset.X.to_numpy()
        classes, codes = Classes().encode(dataset.y, len(values))
        names = Classes(map(str, classes))
        rows = Points(values, dataset.features, codes.astype(np.intp), names, dataset.label)
        others = [*dataset.features, *dataset.left_out_columns] if source else []
        columns = others if dataset.label is None else [dataset.label, *others]
        medians = np.median(values, axis=0)
        return cls(PurePath(name).name, rows, medians, source, columns, dataset.notes)

    @property
    def features(self) -> list[str]:
        """The names of the numeric columns."""
        return self.rows.features

    @property
    def classes(self) -> Classes:
        """The class labels, as text."""
        return self.rows.classes

    def home(self, axes: tuple[str, str]) -> Array:
        """Return [[left, right], [bottom, top]] of a view that holds the rows that were read."""
        values = self.rows.columns(axes)
        return plot_limits(values if len(values) else np.array([[-1, -1], [1, 1]]))

    def with_classes(self, labels: list[Any]) -> Self:
        """Return the table with the new ones among `labels` added to its classes."""
        classes = self.classes.extended(str(label).strip() for label in labels)
        check_limit(len(classes), MAX_CLASSES, "classes", "Use one of the existing classes.")
        return replace(self, rows=replace(self.rows, classes=classes))

    def painted(self, places: Array, axes: tuple[str, str], label: str) -> Self:
        """Return the table with new rows: `places` on the two `axes`, and medians elsewhere."""
        if label not in self.classes:
            raise DemarcateError("Add a class to paint with first.")
        values = np.tile(self.medians, (len(places), 1))
        values[:, column_positions(axes, self.features)] = places
        return replace(self, strokes=(*self.strokes, (values, self.classes.index(label))))


@dataclass(frozen=True, eq=False)
class RowSplit:
    """A table's rows, split into training and held-out rows.

    Attributes
    ----------
    X, y : DataFrame of shape (rows, features), Series of shape (rows,)
    codes : ndarray of shape (rows,)
        Positions in the table's classes, −1 where unlabelled.
    training, held_out : ndarray
        Row numbers.
    """

    X: pd.DataFrame
    y: pd.Series
    codes: Codes
    training: Codes
    held_out: Codes

    def training_rows(self) -> tuple[pd.DataFrame, pd.Series]:
        """Return the arguments of `fit`."""
        return self.X.iloc[self.training], self.y.iloc[self.training]


@lru_cache(maxsize=1)
def split_rows(table: StudioTable, features: tuple[str, ...], share: float) -> RowSplit:
    """Hold out a share of each class. Painting more rows moves no earlier row in or out."""
    values = np.vstack([table.rows.values, *(rows for rows, _ in table.strokes)])
    codes = np.concatenate([table.rows.codes, *([c] * len(rows) for rows, c in table.strokes)])
    held = np.zeros(len(codes), bool)
    if len(codes):
        data = TrainingSet(values, codes, None, table.classes, np.argsort(codes, stable=True))
        held[Holdout.fraction(data, share).rows] = True
    X = pd.DataFrame(values, columns=table.features)[list(features)]
    y = pd.Series(_labels(table.classes, codes), name=_label_name(table), dtype=object)
    return RowSplit(X, y, codes, np.flatnonzero(~held), np.flatnonzero(held))


@lru_cache(maxsize=1)
def subsample(split: RowSplit) -> RowSplit:
    """Return a sample that is small enough to score at every frame, or all of a small table."""
    if max(len(split.training), len(split.held_out)) <= _SAMPLED_ROWS:
        return split
    parts = some(split.training, _SAMPLED_ROWS), some(split.held_out, _SAMPLED_ROWS)
    return replace(split, training=parts[0], held_out=parts[1])


def _labels(classes: Classes, codes: Codes) -> np.ndarray:
    """Return the rows' labels as they would be read back from a file: all numbers or all text."""
    used = np.unique(codes[codes >= 0])
    labels = np.full(len(classes) + 1, None)
    labels[used] = own_classes({classes[code]: 1 for code in used}, gaps=set())
    return labels[codes]


def _label_name(table: StudioTable) -> str:
    name = str(table.rows.label_name or "label")
    while name in table.features:
        name += "_"
    return name
