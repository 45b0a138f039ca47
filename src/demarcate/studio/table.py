"""The studio's data: the rows that were read, and those that were painted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.data.axes import Axis, axis_values
from demarcate.data.categories import restates_label
from demarcate.data.classes import Classes
from demarcate.data.holdout import with_groups
from demarcate.data.projection import Projection
from demarcate.data.training_set import TrainingSet
from demarcate.datasets import SAMPLES, sample
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, check_limit
from demarcate.plots.points import Array, Codes, Points, padded_range, read_points
from demarcate.plots.ranking import best_features
from demarcate.plots.slices import Held
from demarcate.tables import Dataset, Source, read_dataset
from demarcate.tables.sources import source_name

BLANK = "blank sheet"

_EMPTY_RANGE = (-1.1, 1.1)


@dataclass(frozen=True, eq=False)
class StudioTable:
    """Rows and their classes. A change makes a new table that shares the old one's arrays.

    Attributes
    ----------
    X : DataFrame
        The rows that were read, with their gaps and text.
    rows : Points
        The same rows as numbers, on the default axes if they come from an FCS file. Its
        classes include those added since.
    grouped : TrainingSet
        The same rows with the groups that are held out together, such as copies or stretches.
    typical : mapping
        Each column's median or commonest category, for when it is not plotted.
    leaks : list of str
        The columns that only restate the label, which a model leaves out.
    source : Source, optional
        The file or sample to read again when the user chooses another label column.
    columns : list of str
        The columns that can be chosen as the label.
    strokes : tuple of (DataFrame, ndarray), optional
        The painted rows, in columns like those of `X`, and their classes' positions.
    """

    name: str
    X: pd.DataFrame
    rows: Points
    grouped: TrainingSet
    typical: Held
    leaks: list[str] = field(default_factory=list)
    source: Source | None = None
    columns: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    strokes: tuple[pd.DataFrame, Codes] | None = None

    @classmethod
    def read(cls, source: Source, label: str | None = None) -> Self:
        """Read a source. If it is unclear which column is the label, leave that to the user."""
        try:
            # Whether to use a column that restates the label is a setting of the model.
            return cls._of(
                read_dataset(source, label, drop_leaks=False), source_name(source), source
            )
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
        X = pd.DataFrame(np.empty((0, 2)), columns=["x1", "x2"])
        rows = replace(read_points(X, None), classes=Classes("AB"), label_name="label")
        grouped = TrainingSet(rows.values, rows.codes, None, rows.classes, rows.codes)
        return cls(BLANK, X, rows, grouped, dict.fromkeys(rows.features, 0.0))

    @classmethod
    def _of(cls, dataset: Dataset, name: str, source: Source | None) -> Self:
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
        data = TrainingSet(rows.values, rows.codes, None, rows.classes, order, groups)
        typical = {feature: rows.typical(feature) for feature in rows.usable}
        leaks = [
            feature
            for feature, values in zip(rows.features, rows.values.T, strict=True)
            if restates_label(values, rows.codes, rows.categories.get(feature))
        ]
        others = [*dataset.features, *dataset.left_out_columns] if source else []
        columns = others if dataset.label is None else [dataset.label, *others]
        X, name = dataset.X.reset_index(drop=True), PurePath(name).name
        notes, inputs = dataset.notes, rows.inputs
        if inputs and inputs.projection and (axes := inputs.projection.describe(inputs.used)):
            notes = [*notes, f"Plots, shapes and models are on these axes: {axes}."]
        return cls(name, X, rows, with_groups(data), typical, leaks, source, columns, notes)

    @property
    def projection(self) -> Projection | None:
        """What turns the columns of `X` into those of `rows`, unless they are the same."""
        return self.rows.inputs.projection if self.rows.inputs else None

    def axes(self, names: Iterable[str]) -> list[Axis]:
        """Return the axes of some features. Those that are just columns have none."""
        known, wanted = self.projection.axes if self.projection else (), set(names)
        return [axis for axis in known if axis.name in wanted and not axis.is_plain]

    def columns_for(self, X: pd.DataFrame, features: Sequence[str]) -> pd.DataFrame:
        """Return some features of rows like `X`, and the channels that compensating them takes."""
        detectors = self.X.attrs.get("compensation", {}).get("detectors", [])
        others = [x for x in detectors if x not in features] if {*detectors} & {*features} else []
        chosen = X[[*features, *others]]
        chosen.attrs = self.X.attrs | {"compensation_only": others} if self.X.attrs else {}
        return chosen

    def places(self, X: pd.DataFrame, axes: Sequence[str]) -> Array:
        """Return where rows like `X` lie on two axes."""
        if not self.projection:
            return X[list(axes)].to_numpy(float)
        return axis_values([x for name in axes for x in self.axes([name]) or [Axis(name)]], X)

    @property
    def features(self) -> list[str]:
        """The names of the columns that a model can learn from."""
        return self.rows.features

    @property
    def numeric(self) -> list[str]:
        """The names of the columns of numbers, which can be axes."""
        return self.rows.numeric

    @property
    def classes(self) -> Classes:
        """The class labels, as text."""
        return self.rows.classes

    def best_axes(self) -> tuple[str, str]:
        """Return the two columns of numbers that best separate the classes."""
        used = [name for name in self.numeric if name not in self.leaks] or self.numeric
        x, y, *_ = dict.fromkeys([*best_features(self.rows, 2, used), *self.numeric])
        return x, y

    def home(self, axes: tuple[str, str]) -> Array:
        """Return [[left, right], [bottom, top]] of a view that holds the rows that were read."""
        limits = padded_range(self.rows.cleaned(axes))
        return np.where(np.isnan(limits), _EMPTY_RANGE, limits)

    def with_classes(self, labels: list[Any]) -> Self:
        """Return the table with the new ones among `labels` added to its classes."""
        classes = self.classes.extended(str(label).strip() for label in labels)
        check_limit(len(classes), MAX_CLASSES, "classes", "Use one of the existing classes.")
        return replace(self, rows=replace(self.rows, classes=classes))

    def painted(self, places: Array, axes: tuple[str, str], label: str) -> Self:
        """Return the table with new rows: `places` on the two `axes`, and typical elsewhere."""
        if label not in self.classes:
            raise DemarcateError("Add a class to paint with first.")
        code = self.classes.index(label)
        columns: dict[str, Any] = {name: self.typical.get(name) for name in self.features}
        for name in self.leaks:
            # Any value but the class's own would hide the leak, and a model would then use it.
            columns[name] = next(iter(self.X[name][self.rows.codes == code].dropna()), None)
        rows = pd.DataFrame(columns | dict(zip(axes, places.T, strict=True)))
        if self.projection:  # In the precision of an FCS file, in which they can be downloaded.
            measured = self.projection.inverse(rows.to_numpy(float)).astype(np.float32)
            rows = pd.DataFrame(measured, columns=self.X.columns)
        rows = rows.astype(self.X.dtypes.to_dict() | dict.fromkeys(self.numeric, float))
        codes = np.full(len(rows), code)
        if self.strokes:
            rows, codes = pd.concat([self.strokes[0], rows]), np.append(self.strokes[1], codes)
        return replace(self, strokes=(rows, codes))
