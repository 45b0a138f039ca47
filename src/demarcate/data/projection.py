"""The first stage of `Inputs`: from a table's columns to the axes that a model works on."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from demarcate.data.axes import (
    FILE,
    Axis,
    Compensation,
    Weights,
    axis_values,
    axis_weights,
    is_stored,
)
from demarcate.data.columns import Names, feature_names, fold, markers_of
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateWarning, listed

# The usual cofactor in flow cytometry, and the range of the instruments for which it is usual.
_COFACTOR, _RANGE = 150, 2**18
_MASS_COFACTOR = 5


@dataclass(frozen=True, eq=False)
class Projection:
    """Some axes, with all that it takes to compute them from the columns of a table.

    Attributes
    ----------
    axes : tuple of Axis
    columns : list of str
        The table's columns, with their markers.
    compensation : Compensation or None
        The matrix of the training data. It serves tables that have none of their own.
    """

    axes: tuple[Axis, ...]
    columns: list[str]
    compensation: Compensation | None = None

    @classmethod
    def of(
        cls,
        columns: list[str],
        attrs: Mapping[str, Any],
        drawn: Sequence[Axis] = (),
        compensate: bool = True,
        cofactor: float | str | None = "auto",
    ) -> Self | None:
        """Return the `drawn` axes and one for each other column, or None if all are just columns.

        `attrs` are the table's. The other arguments are a classifier's settings.
        """
        if all(axis.is_plain for axis in drawn) and not {"fluorescence", "compensation"} & {*attrs}:
            return None
        own = Compensation.from_dict(attrs["compensation"]) if "compensation" in attrs else None
        fluorescence = {*attrs.get("fluorescence", ())}
        mixed = {*own.detectors} if own else fluorescence
        if cofactor == "auto" and attrs.get("mass"):
            cofactor = _MASS_COFACTOR
        elif cofactor == "auto":
            cofactor = float(f"{_COFACTOR * attrs.get('range', _RANGE) / _RANGE:.2g}")
        scale = Scale.arcsinh(float(cofactor)) if cofactor else Scale()
        axes: dict[int, list[Axis]] = {at: [] for at in range(len(columns))}
        taken = {*attrs.get("compensation_only", ())}
        for axis, sums in zip(drawn, axis_weights(drawn, columns, attrs), strict=True):
            place = _main(sums[0], axis.column, columns)
            axes[place].append(Axis(axis.name) if is_stored(axis, columns) else axis)
            taken.add(axis.name)
            if axis.over is None:  # A ratio does not stand for its numerator.
                taken.add(columns[place])
        for at, name in enumerate(columns):
            if name not in taken:
                matrix: Any = FILE if compensate and name in mixed else None
                own_scale = scale if name in fluorescence else Scale()
                axes[at].append(Axis(name, scale=own_scale, compensation=matrix))
        found = tuple(axis for group in axes.values() for axis in group)
        return cls(found, columns, own if any(x.compensation == FILE for x in found) else None)

    @cached_property
    def names(self) -> Names:
        """The axes' names. An axis of one column has that column's marker."""
        markers, pairs = markers_of(self.columns), zip(self.axes, self.main_columns, strict=True)
        own = {x.name: markers.get(self.columns[at], x.name) for x, at in pairs if x.over is None}
        names = (axis.name for axis in self.axes)
        return Names(names, {name: x for name, x in own.items() if fold(x) != fold(name)})

    @cached_property
    def weights(self) -> list[list[Weights]]:
        """For each axis, the sums of columns that give its `columns`, by the stored matrix."""
        stored = self.compensation
        axes = [replace(x, compensation=stored) if x.compensation == FILE else x for x in self.axes]
        return axis_weights(axes, self.columns, {"markers": markers_of(self.columns)})

    @cached_property
    def main_columns(self) -> list[int]:
        """For each axis, the position of the column that it mainly shows."""
        pairs = zip(self.axes, self.weights, strict=True)
        return [_main(sums[0], axis.column, self.columns) for axis, sums in pairs]

    @cached_property
    def column_fractions(self) -> np.ndarray:
        """How far each axis stands for each column, shape (axes, columns). Rows sum to 1."""
        column_fractions = np.zeros((len(self.axes), len(self.columns)))
        for row, axis, sums in zip(column_fractions, self.axes, self.weights, strict=True):
            for name, weights in zip(axis.columns, sums, strict=True):
                row[_main(weights, name, self.columns)] += 1 / len(sums)
        return column_fractions

    def sources(self, used: Sequence[int]) -> list[int]:
        """Return the columns that some axes are computed from."""
        return sorted({at for j in used for weights in self.weights[j] for at in weights})

    def __call__(self, table: np.ndarray, used: Sequence[int], X: Any = None) -> np.ndarray:
        """Return the positions of rows on the `used` axes, with gaps on the others.

        `table` has the `columns`. X is the DataFrame that it came from, whose own matrix comes
        before the stored one.
        """
        values = np.full((len(table), len(self.axes)), np.nan, order="F")
        by_own = self._by_own_matrix(X, used)
        if by_own:
            values[:, by_own] = axis_values([self.axes[j] for j in by_own], X)
        for j in sorted({*used} - {*by_own}):
            with np.errstate(over="ignore", invalid="ignore"):
                sums: Any = [
                    sum(np.float64(w) * table[:, at] for at, w in x.items())
                    for x in self.weights[j]
                ]
            values[:, j] = self.axes[j].positions(*sums)
        values[np.isinf(values)] = np.nan
        return values

    def inverse(self, values: np.ndarray) -> np.ndarray:
        """Return rows of `columns` that have these positions, or come closest to having them.

        A gap is taken for a value of 0. A ratio decides only the columns that no other axis does,
        and is taken to have a denominator of 1.
        """
        # Each sum of columns is an equation, and they are solved by weighted least squares.
        sums: list[Weights] = []
        targets = []
        equation_weights = []
        for axis, own, positions in zip(self.axes, self.weights, values.T, strict=True):
            factor, numerator_offset, denominator_offset = axis.ratio
            sums += own
            targets.append(axis.scale.inverse(positions) / (factor or 1) + numerator_offset)
            if axis.over is None:
                equation_weights.append(1.0)
            else:
                targets.append(np.full(len(positions), denominator_offset + 1))
                equation_weights += [1e-6, 1e-6]
        matrix = np.zeros((len(self.columns), len(sums)))
        for equation, weights in enumerate(sums):
            matrix[list(weights), equation] = list(weights.values())
        known = np.nan_to_num(np.column_stack(targets), posinf=0, neginf=0)
        return (known * equation_weights) @ np.linalg.pinv(matrix * equation_weights)

    def describe(self, used: Sequence[int]) -> str:
        """Say in a few words what is done to the columns of the `used` axes, if anything."""
        kinds = dict[str, int]()
        for axis in (self.axes[j] for j in used):
            if words := self.formula(axis, "x", "y"):
                kinds[words] = kinds.get(words, 0) + 1
        return "; ".join(f"{count} × {words}" for words, count in kinds.items() if words != "x")

    def compensates(self, axis: Axis) -> bool:
        """Tell whether one of the axes is compensated in a table without a matrix of its own."""
        return bool(self.compensation if axis.compensation == FILE else axis.compensation)

    def formula(self, axis: Axis, column: str, over: str | None) -> str:
        """Return how an axis is computed, such as "asinh(compensated x / 150)"."""
        return formula(axis, column, over, self.compensates(axis))

    def _by_own_matrix(self, X: Any, used: Sequence[int]) -> list[int]:
        """Return the axes that X's matrix makes otherwise than the stored one. Warn of risks."""
        attrs = getattr(X, "attrs", {})
        compensated = [j for j in used if self.axes[j].compensation == FILE]
        if attrs.get("converted"):  # Refuses axes that need the values as they were measured.
            axis_weights([self.axes[j] for j in used], feature_names(X), attrs)
        fitted_markers = markers_of(self.columns)
        markers = attrs.get("markers", {})
        names = dict.fromkeys(self.columns[self.main_columns[j]] for j in used)
        in_both = [name for name in names if name in fitted_markers and name in markers]
        changed = [name for name in in_both if fold(markers[name]) != fold(fitted_markers[name])]
        if changed:
            _warn(f"These channels have other markers than in the fit: {listed(changed)}.")
        if not compensated:
            return []
        if "compensation" in attrs:
            is_same = self.compensation and self.compensation.to_dict() == attrs["compensation"]
            return [] if is_same else compensated
        if self.compensation and "fluorescence" in attrs:
            _warn(
                "This FCS file has no spillover matrix, so that of the fit is applied. That is "
                "wrong if its values are compensated already."
            )
        return []


def formula(axis: Axis, column: str, over: str | None, is_compensated: bool) -> str:
    """Return how an axis is computed from columns that are called `column` and `over`."""
    if axis.categories:
        return f"the place of {column} among {listed(axis.categories)}, from 0"
    if is_compensated:
        column, over = f"compensated {column}", f"compensated {over}"
    (a, b, c), scale = axis.ratio, axis.scale
    if axis.over is not None:
        is_plain = (a, b, c) == (1, 0, 0)
        column = (
            f"{column} / {over}" if is_plain else f"{a:g} ({column} - {b:g}) / ({over} - {c:g})"
        )
    if scale.kind == "arcsinh" and scale == Scale("arcsinh", T=scale.T):
        column = f"asinh({column} / {scale.T / Scale('arcsinh').T:g})"
    elif scale != Scale():
        given = ", ".join(f"{name}={x:g}" for name, x in scale.parameters.items())
        column = f"log10({column})" if scale == Scale("log") else f"{scale.kind}({column}, {given})"
    return (
        column if axis.clip == (None, None) else f"clip({column}, {axis.clip[0]}, {axis.clip[1]})"
    )


def _main(weights: Weights, name: str, columns: Sequence[str]) -> int:
    """Return the column of a sum that has this name, or else the largest weight."""
    return max(weights, key=lambda at: (columns[at] == name, abs(weights[at])))


def _warn(message: str) -> None:
    warnings.warn(message, DemarcateWarning, stacklevel=2)
