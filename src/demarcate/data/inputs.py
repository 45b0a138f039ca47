"""The way from the columns of a user's table to the numbers that a model works on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.data.axes import Axis
from demarcate.data.categories import as_codes, as_numbers, find_categories, proven_decimal
from demarcate.data.classes import label_key
from demarcate.data.columns import (
    column_names,
    column_positions,
    feature_names,
    is_matched_by_order,
)
from demarcate.data.corrections import Affine, ClassShifts
from demarcate.data.frames import as_table, frame_with_text
from demarcate.data.packed_rows import row_blocks
from demarcate.data.projection import Projection
from demarcate.data.steps import NUMBER, Arcsinh, Bins, Encoding, Imputation, Scaling, Step, Waves
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_FEATURES, check_limit

#: The steps that a model file can name.
STEPS: dict[str, Any] = {
    step.kind: step
    for step in (Affine, ClassShifts, Encoding, Arcsinh, Scaling, Imputation, Bins, Waves)
}
_ON_AXES = "on_axes"  # in the attrs of a DataFrame that holds positions and not a table's columns


class NonlinearInputsError(DemarcateError, AttributeError):
    """Parameters have no form in the data's units. `hasattr` takes this for a missing attribute."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """Which columns a model takes, and how it transforms them.

    Attributes
    ----------
    features : list of str
        The columns' names; x1, x2 and so on if they had no names, or numbers for names.
    columns : list of str or None
        The column labels of the fit's DataFrame as text, numbers too. None for an array.
    categories : dict
        For each text column, by position, its categories. A category's code is its position in
        that tuple. A column that is left out has an empty one.
    limits : ndarray of shape (2, features), optional
        The lowest and highest plausible value of each column. Others are treated as gaps.
    decimals : dict
        By a column's position, the decimal mark of its numbers, if they were text in the fit.
    gap_codes : dict
        By a column's position, the implausible values that recurred in training, such as −999.
    steps : tuple of Step
        The transforms, in the order in which they are applied.
    projection, source : Projection and Inputs, optional
        A first stage, which computes axes from the table that `source` reads. All the other
        attributes are then about those axes, and `table` is about the table's columns.
    """

    features: list[str]
    columns: list[str] | None = None
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    limits: np.ndarray | None = None
    steps: tuple[Step, ...] = ()
    projection: Projection | None = None
    source: "Inputs | None" = None
    decimals: Mapping[int, str] = field(default_factory=dict)
    gap_codes: Mapping[int, Sequence[float]] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Any, notes: list[str] | None = None, **options: Any) -> tuple[Self, np.ndarray]:
        """Return the inputs of all columns of X, without steps, and X as `select` gives it.

        `notes` is told how text was read as numbers.
        """
        X = as_table(X)
        frame = frame_with_text(X)
        table = _as_array(X, options) if frame is None else frame
        check_limit(table.shape[1], MAX_FEATURES, "features", "Choose the columns that matter.")
        found = [] if frame is None else [find_categories(column) for _, column in frame.items()]
        categories = {position: own for position, own in enumerate(found) if own is not None}
        inputs = cls(
            feature_names(X if hasattr(X, "columns") else table), column_names(X), categories
        )
        if frame is None:
            return inputs, inputs.select(table, **options)
        numbers = {j: frame.iloc[:, j] for j, own in enumerate(found) if own is None}
        marks = {j: mark for j, column in numbers.items() if (mark := proven_decimal(column))}
        for j, column in numbers.items() if notes is not None else ():
            as_numbers(column, inputs.features[j], notes=notes)  # A rare category needs no note.
        return replace(inputs, decimals=marks), inputs.select(X, **options)

    @classmethod
    def with_axes(
        cls, X: Any, drawn: Sequence[Axis] = (), *settings: Any, **options: Any
    ) -> tuple[Self, np.ndarray]:
        """Like `of`, but on axes if some are `drawn` or X is FCS data. See `Projection.of`."""
        inputs, table = cls.of(X, **options)
        projection = Projection.of(inputs.features, getattr(X, "attrs", {}), drawn, *settings)
        if projection is None:
            return inputs, table
        inputs = inputs.on_axes(projection)
        return inputs, projection(table, inputs.used, X)

    @property
    def axes(self) -> dict[str, Axis]:
        """The axis of each feature, by its name. A column stands as the plain axis of its name."""
        found = self.projection.axes if self.projection else map(Axis, filter(None, self.features))
        return {axis.name: axis for axis in found}

    def on_axes(self, projection: Projection) -> Self:
        """Return inputs that take the same table, and work on some axes of it."""
        sources = (projection.sources([j]) for j in range(len(projection.axes)))
        texts = ([self.categories[at] for at in own if at in self.categories] for own in sources)
        categories = {j: own[0] for j, own in enumerate(texts) if own}
        names = projection.names
        return type(self)(names, names, categories, projection=projection, source=self)

    def without(self, columns: Iterable[int]) -> Self:
        """Return the inputs with some further features left out."""
        return replace(self, categories={**self.categories, **dict.fromkeys(columns, ())})

    @property
    def used(self) -> list[int]:
        """The positions of the features that are not left out."""
        return [j for j in range(len(self.features)) if self.categories.get(j) != ()]

    @property
    def table(self) -> "Inputs":
        """The inputs whose features are the table's columns. Those of no used axis are left out."""
        if not (self.source and self.projection):
            return self
        needed = self.projection.sources(self.used)
        return self.source.without(j for j in self.source.used if j not in needed)

    def by_column(self, values: np.ndarray) -> np.ndarray:
        """Hand on numbers or marks for each feature, (..., features), to the table's columns."""
        if not self.projection:
            return values
        fractions = self.projection.column_fractions
        return values @ (fractions > 0 if values.dtype == bool else fractions)

    def select(
        self, X: Any, owner: str = "the model", notes: list[str] | None = None, **options: Any
    ) -> np.ndarray:
        """Return the model's columns of X, in its order, as floats with NaN for a gap.

        A DataFrame's columns are matched by name, and an array's by position. Categories become
        their codes. In an array of numbers, a column whose categories are all words is taken to
        hold codes already. `notes` is told of unknown categories, and how text was read as numbers.
        `options` go to scikit-learn's `check_array`.
        """
        if self.projection and not getattr(X, "attrs", {}).get(_ON_AXES):
            return self.projection(self.table.select(X, owner, notes, **options), self.used, X)
        X = self._matched(as_table(X))
        frame = X if self.categories and isinstance(X, pd.DataFrame) else frame_with_text(X)
        if frame is not None and frame.shape[1] == len(self.features):
            X = np.array(
                [self._floats(j, column, notes) for j, (_, column) in enumerate(frame.items())]
            ).T
        table = _as_array(X, options)
        if table.shape[1] != len(self.features):
            raise DemarcateError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.features)} features as input: {', '.join(self.features)}."
            )
        if frame is None and self._numbered:
            table = table.astype(np.float64)
            for j in self._numbered:
                table[:, j] = self._floats(j, pd.Series(table[:, j]), notes)
        for block in row_blocks(len(table)):
            if np.isinf(table[block]).any():
                row, column = np.argwhere(np.isinf(table[block]))[0]
                raise DemarcateError(
                    f"X contains infinity, first in row {block.start + row} of column "
                    f"{self.features[column]!r}. Replace it by NaN, which marks a gap."
                )
        return table

    @cached_property
    def _numbered(self) -> list[int]:
        """The columns in which a number could be a category itself, and so cannot be a code."""
        keys = {j: map(label_key, own) for j, own in self.categories.items()}
        return [j for j, own in keys.items() if not all(isinstance(key, str) for key in own)]

    def decoded(self, table: np.ndarray) -> Any:
        """Return rows with codes in a form that `select` turns back into the same rows."""
        if not (self._numbered or self.projection):
            return table
        frame = pd.DataFrame(table, columns=self.columns)
        frame.attrs = {_ON_AXES: True} if self.projection else {}
        for j, own in self.categories.items():
            codes = np.nan_to_num(table[:, j], nan=-1).round().clip(-1, len(own) - 1).astype(int)
            frame.isetitem(j, pd.Categorical.from_codes(codes, own))
        return frame

    def _floats(self, j: int, column: pd.Series, notes: list[str] | None) -> np.ndarray:
        if j in self.categories:
            return as_codes(column, self.categories[j], self.features[j], notes)
        return as_numbers(column, self.features[j], self.decimals.get(j), notes)

    def _matched(self, X: Any) -> Any:
        """Return a named table with the fit's columns. Those that were left out may be absent."""
        names = column_names(X)
        if names is None or names == self.columns:
            return X
        if feature_names(X) == names:
            if is_matched_by_order(self.features, names):
                return X
            used = X.iloc[:, column_positions([self.features[j] for j in self.used], names)]
            return used.set_axis(self.used, axis=1).reindex(columns=range(len(self.features)))
        # Numbers are names too, unless they are only the 0, 1, 2... that pandas gives by default.
        numbered = self.columns if self.columns != self.features else None
        if numbered and (set(names) == set(numbered) or list(X.columns) != [*range(len(names))]):
            return X.iloc[:, column_positions(numbered, names)]
        return X

    def implausible(self, X: np.ndarray) -> np.ndarray:
        """Return a mask of the values of X that lie beyond `limits`."""
        if self.limits is None:
            return np.zeros(X.shape, bool)
        # Column by column, which NumPy does far faster than it broadcasts a short row.
        outside = [(x < low) | (x > high) for x, low, high in zip(X.T, *self.limits, strict=True)]
        return np.array(outside).T

    def unfamiliar(self, X: np.ndarray) -> np.ndarray:
        """Return a mask of the implausible values that are not among the `gap_codes`."""
        unfamiliar = self.implausible(X)
        for j, codes in self.gap_codes.items():
            for code in codes:  # to single precision, in which the rows of either side may be
                unfamiliar[:, j] &= ~np.isclose(X[:, j], code, rtol=1e-7, atol=0)
        return unfamiliar

    def cleaned(self, X: np.ndarray) -> np.ndarray:
        """Return X with a gap in place of every implausible value."""
        implausible = self.implausible(X)
        return np.where(implausible, np.nan, X) if implausible.any() else X

    def __call__(self, X: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
        """Apply the steps to rows that `select` returned. Bins and waves are of `dtype`."""
        for step in self.steps:
            X = step(X.astype(dtype, copy=False) if isinstance(step, Bins | Waves) else X)
        return X

    @cached_property
    def width(self) -> int:
        """The number of values that the steps make of a row."""
        width = len(self.features)
        for step in self.steps:
            width = step.output_width(width)
        return width

    @property
    def encoding(self) -> Encoding:
        """The `Encoding` among the steps, or else one that keeps every column as it is."""
        found = next((step for step in self.steps if isinstance(step, Encoding)), None)
        return found or Encoding.of(range(len(self.features)))

    @property
    def correction(self) -> tuple[Step, ...]:
        """The first steps, if they carry a drifted batch's rows back to the training conditions."""
        return tuple(step for step in self.steps if isinstance(step, Affine | ClassShifts))

    def corrected(self, correction: tuple[Step, ...]) -> Self:
        """Return the inputs with these steps first, in place of any earlier correction of drift."""
        return replace(self, steps=(*correction, *self.steps[len(self.correction) :]))

    @property
    def drift(self) -> tuple[np.ndarray, np.ndarray]:
        """The matrix M and offset c with which x · M + c corrects a row of encoded columns."""
        sources, is_number = self.encoding.sources, self.encoding.codes == NUMBER
        matrix, offset = np.eye(len(sources)), np.zeros(len(sources))
        if self.steps and isinstance(first := self.steps[0], Affine):
            numbers = sources[is_number]
            matrix[np.ix_(is_number, is_number)] = first.matrix[np.ix_(numbers, numbers)].T
            offset[is_number] = first.offsets[numbers]
        return matrix, offset

    def after_encoding(self) -> Self:
        """Return the inputs that take the columns which `encoding` makes, all of them numbers."""
        names = self.encoding.names(self.features, self.categories)
        steps = tuple(step for step in self.corrected(()).steps if not isinstance(step, Encoding))
        return type(self)(names, steps=steps)

    @property
    def is_linear(self) -> bool:
        """Whether the steps are a linear function of the encoded columns of a complete row."""
        steps = [step for step in self.steps if not isinstance(step, Encoding | Imputation)]
        used = self.encoding.sources
        if steps and isinstance(steps[0], Affine) and np.isin(steps[0].sources[used], used).all():
            steps = steps[1:]
        return [type(step) for step in steps] == [Scaling]

    @property
    def scaling(self) -> Scaling:
        """The step by which parameters are converted to and from the data's units."""
        if not self.is_linear and self.corrected(()).is_linear:
            raise NonlinearInputsError(
                "This adapted model moves each row before it applies its parameters, so they have "
                "no form in the batch's units. Read those of the model that it was adapted from."
            )
        if not self.is_linear:
            raise NonlinearInputsError(
                "With arcsinh, bins or Fourier features, a model's parameters cannot be given, "
                "drawn or read in the data's units. Turn those off."
            )
        return next(step for step in self.steps if isinstance(step, Scaling))


def finite_array(values: Any, name: str) -> np.ndarray:
    """Return the argument `name` as an array of finite floats."""
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DemarcateError(f"{name} must be numbers, in rows of equal length.") from error
    if not np.isfinite(numbers).all():
        raise DemarcateError(f"{name} must be finite numbers.")
    return numbers


def _as_array(X: Any, options: dict[str, Any]) -> np.ndarray:
    if isinstance(X, pd.DataFrame) and all(dtype == np.float64 for dtype in X.dtypes) and X.size:
        return X.to_numpy()
    if type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size:
        return X
    # The rows of a data file never get here, so `demarcate predict` is spared this slow import.
    from sklearn.utils import check_array

    try:
        return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False, **options)
    except ValueError as error:
        raise DemarcateError(str(error)) from error
