"""The way from the columns of a user's table to the numbers that a model works on."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from demarcate.data.columns import column_names, column_positions, feature_names, match_columns
from demarcate.data.packed_rows import row_blocks
from demarcate.data.transforms import Arcsinh, Scaling
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_FEATURES, check_limit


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
    steps : tuple of Scaling or Arcsinh
        The transforms, in the order in which they are applied.
    """

    features: list[str]
    columns: list[str] | None = None
    steps: tuple[Scaling, ...] = ()

    @classmethod
    def of(cls, X: Any, **options: Any) -> tuple[Self, np.ndarray]:
        """Return the inputs of all columns of X, without steps, and X as `select` gives it."""
        table = _as_floats(X, options)
        check_limit(table.shape[1], MAX_FEATURES, "features", "Choose the columns that matter.")
        inputs = cls(feature_names(X if hasattr(X, "columns") else table), column_names(X))
        return inputs, inputs.select(table, **options)

    def select(self, X: Any, owner: str = "the model", **options: Any) -> np.ndarray:
        """Return the model's columns of X, in its order, as an array of finite floats.

        A DataFrame's columns are matched by name, and an array's by position. `options` go to
        scikit-learn's `check_array`.
        """
        positions = self._positions(X)
        table = _as_floats(X if positions is None else X.iloc[:, positions], options)
        if table.shape[1] != len(self.features):
            raise DemarcateError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.features)} features as input: {', '.join(self.features)}."
            )
        for block in row_blocks(len(table)):
            if not np.isfinite(table[block]).all():
                row, column = np.argwhere(~np.isfinite(table[block]))[0]
                raise DemarcateError(
                    f"X contains NaN or infinity, first in row {block.start + row} of column "
                    f"{self.features[column]!r}. Drop or fill those rows."
                )
        return table

    def _positions(self, X: Any) -> list[int] | None:
        names = column_names(X)
        if names is None or names == self.columns:
            return None
        if feature_names(X) == names:
            return match_columns(self.features, names)
        # Numbers are names too, unless they are only the 0, 1, 2... that pandas gives by default.
        numbered = self.columns if self.columns != self.features else None
        if numbered and (set(names) == set(numbered) or list(X.columns) != [*range(len(names))]):
            return column_positions(numbered, names)
        return None

    def fitted(self, X: np.ndarray, scale: bool = True, arcsinh: Arcsinh | None = None) -> Self:
        """Return these inputs with an `arcsinh` step, if one is given, and then standardised."""
        if not scale:
            scaling = Scaling.identity(X.shape[1])
        else:
            scaling = Scaling.standard(arcsinh(X) if arcsinh else X)
        return replace(self, steps=(arcsinh, scaling) if arcsinh else (scaling,))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Apply the steps to rows that `select` returned."""
        for step in self.steps:
            X = step(X)
        return X

    @property
    def is_linear(self) -> bool:
        """Whether the only step is a shift and a scale of each column."""
        return [type(step) for step in self.steps] == [Scaling]

    @property
    def scaling(self) -> Scaling:
        """The only step, by which parameters are converted to and from the data's units."""
        if not self.is_linear:
            raise NonlinearInputsError(
                "With arcsinh, a model's parameters cannot be given, drawn or read in the data's "
                "units. Turn arcsinh off, or transform the columns yourself."
            )
        return self.steps[0]


def finite_array(values: Any, name: str) -> np.ndarray:
    """Return the argument `name` as an array of finite floats."""
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DemarcateError(f"{name} must be numbers, in rows of equal length.") from error
    if not np.isfinite(numbers).all():
        raise DemarcateError(f"{name} must be finite numbers.")
    return numbers


def _as_floats(X: Any, options: dict[str, Any]) -> np.ndarray:
    try:
        return check_array(X, dtype=[np.float64, np.float32], ensure_all_finite=False, **options)
    except ValueError as error:
        raise DemarcateError(str(error)) from error
