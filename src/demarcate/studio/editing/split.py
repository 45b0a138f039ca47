"""Which of the studio's rows are trained on, and which are held out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from demarcate.data.classes import Classes
from demarcate.data.holdout import Holdout
from demarcate.data.sampling import sampled
from demarcate.data.training_set import TrainingSet
from demarcate.plots.points import Codes
from demarcate.studio.editing.table import StudioTable
from demarcate.tables.classes import own_classes

_SAMPLED_ROWS = 5000


@dataclass(frozen=True, eq=False)
class RowSplit:
    """A table's rows, split into training and held-out rows.

    Attributes
    ----------
    X, y : DataFrame of shape (rows, features), Series of shape (rows,)
        Text stays text, because each model finds its own categories in its training rows.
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

    @cached_property
    def parts(self) -> list[tuple[pd.DataFrame, Codes]]:
        """The rows and class positions of the training part and of the held-out part."""
        return [(self.X.take(rows), self.codes[rows]) for rows in (self.training, self.held_out)]

    @cached_property
    def sample(self) -> "RowSplit":
        """A part that is small enough to score at every frame, or all of a small table."""
        parts = sampled(self.training, _SAMPLED_ROWS), sampled(self.held_out, _SAMPLED_ROWS)
        return replace(self, training=parts[0], held_out=parts[1])

    @property
    def is_large(self) -> bool:
        """Whether `sample` leaves rows out."""
        return max(len(self.training), len(self.held_out)) > _SAMPLED_ROWS


def split_rows(table: StudioTable, features: tuple[str, ...], fraction: float) -> RowSplit:
    """Hold out a fraction of each class. Painting more rows moves no earlier row in or out."""
    codes, held = table.with_painted[1], _held_out(table.grouped, fraction)
    if table.strokes:
        # They are split apart from the rows that were read. Together, they could change which
        # class is the rarest, and so the side of every group that has several classes.
        rows, labels = table.strokes
        order = np.argsort(labels, stable=True)
        painted = TrainingSet(np.empty((len(rows), 0)), labels, None, table.classes, order)
        held = np.append(held, _held_out(replace(painted, grouping="rows"), fraction))
    # A label that was asked for is dear, and its row too hard to stand for the others.
    held &= ~np.isin(table.groups, table.groups[table.asked])
    y = pd.Series(_labels(table.classes, codes), name=_label_name(table), dtype=object)
    return RowSplit(
        table.columns_for(features), y, codes, np.flatnonzero(~held), np.flatnonzero(held)
    )


def _held_out(data: TrainingSet, fraction: float) -> np.ndarray:
    held = np.zeros(len(data), bool)
    if len(data):
        held[Holdout.fraction(data, fraction).rows] = True
    return held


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
