"""The studio's data: the rows that were read, and those that were painted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.data.axes import Axis
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.columns import default_features
from demarcate.data.frames import named_columns
from demarcate.data.holdout import with_groups
from demarcate.data.leaks import why_leaking
from demarcate.data.projection import Projection
from demarcate.data.subjects import find_subjects
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, check_limit
from demarcate.plots.points import Codes, Points, read_points
from demarcate.plots.ranking import best_features
from demarcate.plots.slices import Held
from demarcate.studio.editing.document import Stroke
from demarcate.studio.editing.wording import for_page
from demarcate.tables import Dataset

BLANK = "blank sheet"


@dataclass(frozen=True, eq=False)
class StudioTable:
    """Rows and their classes. A change makes a new table that shares the old one's arrays.

    Attributes
    ----------
    X : DataFrame
        The rows that were read, with their gaps and text.
    rows : Points
        The same rows as numbers, on the default axes if they come from an FCS file.
    grouped : TrainingSet
        The same rows with the groups that are held out together, such as copies or stretches.
    positions : ndarray
        Where each of them is among the file's rows, of which empty ones were left out.
    typical : mapping
        Each column's median or commonest category, for when it is not plotted.
    leaks : list of str
        The columns that could fake a perfect model, which a model leaves out.
    columns : list of str
        The columns that can be chosen as the label.
    unused : list of str
        Those of them that were left out in reading.
    usable : list of str
        Those of `unused` that can be brought back.
    sheets : list of str
        The sheets that can be chosen, if the rows come from a workbook.
    asked : ndarray
        The rows that had no label until the user gave them one.
    strokes : tuple of (DataFrame, ndarray), optional
        The painted rows, in columns like those of `X`, and their classes' positions.
    """

    X: pd.DataFrame
    rows: Points
    grouped: TrainingSet
    positions: Codes
    typical: Held
    leaks: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    usable: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)
    asked: Codes = field(default_factory=lambda: np.arange(0))
    strokes: tuple[pd.DataFrame, Codes] | None = None

    @classmethod
    def blank(cls) -> Self:
        """Return an empty sheet to paint on."""
        X = pd.DataFrame(np.empty((0, 2)), columns=["x1", "x2"])
        rows = replace(read_points(X, None), classes=Classes("AB"), label_name="label")
        grouped = TrainingSet(rows.values, rows.codes, None, rows.classes, rows.codes)
        return cls(X, rows, grouped, np.arange(0), dict.fromkeys(rows.features, 0.0))

    @classmethod
    def of(cls, dataset: Dataset, name: str, columns: list[str], keep: Sequence[str] = ()) -> Self:
        """Return the table of a dataset, which messages call `name`.

        The user has asked for the columns in `keep`, so they name no subjects.
        """
        rows = read_points(dataset.X, dataset.y)
        if len(rows.numeric) < 2:
            raise DemarcateError(
                f"The studio needs two columns of numbers, and {name} has "
                f"{'only one' if rows.numeric else 'none'} besides its label. "
                "Use demarcate fit and demarcate plot."
            )
        rows = replace(rows, classes=Classes(map(str, rows.classes)))
        order = np.argsort(rows.codes, stable=True)
        groups = None if dataset.groups is None else pd.factorize(dataset.groups)[0]
        X, notes = dataset.X.reset_index(drop=True), list(map(for_page, dataset.notes))
        subjects = find_subjects(named_columns(X), rows.codes, keep)
        if subjects and groups is None:
            groups = subjects.groups
            notes.append(subjects.note)
        data = TrainingSet(rows.values, rows.codes, None, rows.classes, order, groups)
        typical = {feature: rows.typical(feature) for feature in rows.usable}
        leaks = [
            feature
            for feature, values in zip(rows.features, rows.values.T, strict=True)
            if (subjects and feature in subjects.identifiers)
            or why_leaking(feature, values, rows.codes, rows.categories.get(feature))
        ]
        if (inputs := rows.inputs) and inputs.projection:
            axes = inputs.projection.describe(inputs.used)
            if axes:
                notes.append(f"Unless you choose others, the axes are: {axes}.")
        unused, usable = [*dataset.left_out_columns], dataset.usable_columns
        grouped, positions, sheets = with_groups(data), dataset.positions, dataset.sheets
        return cls(
            X, rows, grouped, positions, typical, leaks, columns, notes, unused, usable, sheets
        )

    @property
    def projection(self) -> Projection | None:
        """What turns the columns of `X` into those of `rows`, unless they are the same."""
        return self.rows.inputs.projection if self.rows.inputs else None

    @cached_property
    def axes(self) -> dict[str, Axis]:
        """The default axis of each column of numbers."""
        known = {axis.name: axis for axis in self.projection.axes} if self.projection else {}
        return {name: known.get(name) or Axis(name) for name in self.rows.numeric}

    @property
    def features(self) -> list[str]:
        """The names of the columns that a model can learn from."""
        return self.rows.features

    def file_columns(self, present: Sequence[str]) -> list[str]:
        """Return what the columns of `X` are called in a file that has those `present`."""
        own = list(self.X.columns)
        if own != default_features(len(own)) or own[0] in present:
            return own
        # Without names, they are the columns in the same places as in the training data.
        return [x for x in self.columns if x not in [self.rows.label_name, *self.unused]]

    @property
    def classes(self) -> Classes:
        """The class labels, as text."""
        return self.rows.classes

    @cached_property
    def with_painted(self) -> tuple[pd.DataFrame, Codes]:
        """The rows that were read and then the painted ones, and their classes' positions."""
        if not self.strokes:
            return self.X, self.rows.codes
        X = pd.concat([self.X, self.strokes[0]], ignore_index=True)
        X.attrs = self.X.attrs
        return X, np.append(self.rows.codes, self.strokes[1])

    @cached_property
    def groups(self) -> np.ndarray:
        """The group of each row that was read, and then of each painted one, which is its own."""
        own = np.arange(len(self.X)) if self.grouped.groups is None else self.grouped.groups
        painted = np.arange(len(self.with_painted[1]) - len(own))
        return np.append(own, own.max(initial=0) + 1 + painted)

    def columns_for(self, features: Sequence[str]) -> pd.DataFrame:
        """Return some features of all rows, and the channels that compensating them takes."""
        detectors = self.X.attrs.get("compensation", {}).get("detectors", [])
        others = [x for x in detectors if x not in features] if {*detectors} & {*features} else []
        chosen = self.with_painted[0][[*features, *others]]
        chosen.attrs = self.X.attrs | {"compensation_only": others} if self.X.attrs else {}
        return chosen

    def best_axes(self) -> tuple[str, str]:
        """Return the two columns of numbers that best separate the classes."""
        numeric = self.rows.numeric
        used = [name for name in numeric if name not in self.leaks] or numeric
        x, y, *_ = dict.fromkeys([*best_features(self.rows, 2, used), *numeric])
        return x, y

    def edited(
        self,
        first: Sequence[str],
        renamed: Mapping[str, str | None],
        given: Mapping[int, str],
        strokes: Sequence[Stroke],
    ) -> Self:
        """Return the table with the classes `first`, labels `renamed` or `given`, and strokes."""
        labels = [renamed.get(label, label) for label in self.classes]
        classes = Classes(first).extended(label for label in labels if label is not None)
        check_limit(len(classes), MAX_CLASSES, "classes", "Use one of the existing classes.")
        moves = [UNLABELLED if label is None else classes.position(label) for label in labels]
        codes = np.array([*moves, UNLABELLED])[self.rows.codes]
        asked = np.array([row for row in given if codes[row] == UNLABELLED], int)
        codes[list(given)] = classes.positions(given.values())
        table = replace(self, rows=replace(self.rows, classes=classes, codes=codes), asked=asked)
        return replace(table, strokes=table._painted(strokes)) if strokes else table

    def _painted(self, strokes: Sequence[Stroke]) -> tuple[pd.DataFrame, Codes]:
        """Return rows that lie at the strokes' places, and are typical in the other columns."""
        sizes = [len(stroke.places) for stroke in strokes]
        codes = np.repeat(self.classes.positions(stroke.label for stroke in strokes), sizes)
        if (codes < 0).any() or not {x for s in strokes for x in s.features} <= {*self.axes}:
            raise DemarcateError("Add a class to paint with first.")
        columns = {x: np.full(len(codes), self.typical.get(x), object) for x in self.features}
        for name in self.leaks:
            # Any value but the class's own would hide the leak, and a model would then use it.
            columns[name][:] = self.X[name].groupby(self.rows.codes).first().reindex(codes)
        for stroke, end in zip(strokes, np.cumsum(sizes), strict=True):
            for name, values in zip(stroke.features, np.transpose(stroke.places), strict=True):
                columns[name][end - len(values) : end] = values
        rows = pd.DataFrame(columns)
        if self.projection:  # In the precision of an FCS file, in which they can be downloaded.
            measured = self.projection.inverse(rows.to_numpy(float)).astype(np.float32)
            rows = pd.DataFrame(measured, columns=self.X.columns)
        types: dict[Any, Any] = self.X.dtypes.to_dict() | dict.fromkeys(self.rows.numeric, float)
        return rows.astype(types), codes
