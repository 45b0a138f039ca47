"""Axes: named functions of a table's columns, on which shapes are drawn and models are fitted.

Two entries of a DataFrame's ``attrs`` are used if they are there: "markers" gives some columns a
second name, and "compensation" is the table's own matrix, as `Compensation.to_dict` gives it.
"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Any, Final, Literal, Self

import numpy as np
import pandas as pd

from demarcate.data.categories import as_codes, as_numbers
from demarcate.data.columns import Names, feature_names, find_name, with_markers
from demarcate.data.frames import as_table
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateError, DemarcateWarning, listed, quoted
from demarcate.limits import MAX_FEATURES, check_limit
from demarcate.problems import Option, Phrase

#: As an axis's compensation: the matrix that each table brings with it.
FILE: Final = "file"
#: A weighted sum of a table's columns, as {position: weight}.
Weights = dict[int, float]


@dataclass(frozen=True)
class Compensation:
    """A linear unmixing of columns: measured = true @ matrix, solved by least squares.

    Parameters
    ----------
    detectors : list of str
        The measured columns.
    matrix : array-like of shape (outputs, detectors)
        The spillover matrix. Each row is one source's spectrum.
    outputs : list of str, optional
        The sources' names. By default those of the first detectors.
    """

    detectors: tuple[str, ...]
    matrix: tuple[tuple[float, ...], ...]
    outputs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        detectors = _names(self.detectors, "detectors")
        check_limit(len(detectors), MAX_FEATURES, "detectors", "Use a smaller matrix.")
        matrix = _numbers(self.matrix)
        outputs = _names(self.outputs, "outputs") or detectors[: len(np.atleast_1d(matrix))]
        if matrix.shape != (len(outputs), len(detectors)) or not np.isfinite(matrix).all():
            raise DemarcateError(
                "A compensation matrix needs a row for each output, with a finite number for "
                "each detector."
            )
        if not 0 < len(outputs) <= len(detectors) or np.linalg.matrix_rank(matrix) < len(outputs):
            raise DemarcateError("The compensation matrix cannot be inverted. Check its numbers.")
        rows = tuple(map(tuple, matrix.tolist()))
        vars(self).update(detectors=detectors, matrix=rows, outputs=outputs)

    def __hash__(self) -> int:
        return hash((self.detectors, self.outputs, self.matrix[0]))

    @cached_property
    def unmixing(self) -> np.ndarray:
        """The matrix of shape (detectors, outputs) for which true = measured @ unmixing."""
        matrix = np.array(self.matrix)
        # The plain inverse keeps exact zeros, so that a gap spreads no further than it must.
        square = len(self.outputs) == len(self.detectors)
        return np.linalg.inv(matrix) if square else np.linalg.pinv(matrix)

    def to_dict(self) -> dict[str, Any]:
        """Return the compensation as plain data."""
        entry = {"detectors": list(self.detectors), "matrix": [list(row) for row in self.matrix]}
        return entry if self.outputs == self.detectors else entry | {"outputs": list(self.outputs)}

    @classmethod
    def from_dict(cls, entry: Any) -> Self:
        """Build a compensation from `to_dict`'s result."""
        if not (isinstance(entry, dict) and entry.keys() - {"outputs"} == {"detectors", "matrix"}):
            raise DemarcateError(
                'A compensation needs "detectors" and "matrix", and may have "outputs".'
            )
        return cls(**entry)


@dataclass(frozen=True)
class Axis:
    """One column or the ratio of two, compensated or not, on a scale, in that order.

    Parameters
    ----------
    name : str
    column : str, optional
        A column, its marker, or an output of the compensation. By default `name`.
    scale : Scale or str
    compensation : Compensation or "file", optional
        "file" takes each table's own matrix. A column that the matrix lacks stays as it is.
    over : str, optional
        The column to divide by.
    ratio : (a, b, c)
        With `over`, the axis is a · (column − b) / (over − c).
    clip : (low, high)
        Positions beyond these are moved to them. Either may be None. On a log scale, a low end
        also takes the negative values, which otherwise have no position.
    categories : list of str, optional
        For a column of text: a row's position is that of its category in this list, from 0. Any
        other text is a gap.

    Examples
    --------
    >>> axis = Axis("log mass", "mass", scale="log")
    >>> axis_values([axis], pd.DataFrame({"mass": [10, 1000]})).tolist()
    [[1.0], [3.0]]
    """

    name: str
    column: str = ""
    _: KW_ONLY
    scale: Scale = Scale()  # noqa: RUF009
    compensation: Compensation | Literal["file"] | None = None
    over: str | None = None
    ratio: tuple[float, float, float] = (1.0, 0.0, 0.0)
    clip: tuple[float | None, float | None] = (None, None)
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.column == "":
            vars(self)["column"] = self.name
        if not all(isinstance(name, str) and name for name in (self.name, *self.columns)):
            raise DemarcateError("An axis needs text as its name and as the names of its columns.")
        try:
            vars(self).update(self._checked_fields())
        except DemarcateError as error:
            raise DemarcateError(f"axis {quoted(self.name)}: {error}") from error

    @property
    def columns(self) -> tuple[str, ...]:
        """`column`, and `over` if there is one."""
        return (self.column,) if self.over is None else (self.column, self.over)

    @property
    def is_plain(self) -> bool:
        """Whether the axis is just the column of its name."""
        return self == Axis(self.name)

    @property
    def has_floor(self) -> bool:
        """Whether it is a log axis on whose low end all smaller values lie."""
        return self.scale.kind == "log" and self.clip[0] is not None

    def positions(self, column: np.ndarray, over: np.ndarray | None = None) -> np.ndarray:
        """Return the positions on the axis, given the values of `columns` after compensation."""
        if over is not None:
            a, b, c = self.ratio
            with np.errstate(all="ignore"):
                column = a * (column - b) / (over - c)
        if self.has_floor:
            column = np.maximum(column, 0)
        if self.scale != _IDENTITY:
            column = self.scale.forward(column)
        return column if self.clip == (None, None) else np.clip(column, *self.clip)

    def to_dict(self) -> dict[str, Any]:
        """Return the axis as plain data, without the fields that have their defaults."""
        defaults = vars(Axis(self.name))
        entry: dict[str, Any] = {"name": self.name}
        for key, value in vars(self).items():
            if value == defaults[key]:
                continue
            if isinstance(value, Scale | Compensation):
                entry[key] = value.to_dict()
            else:
                entry[key] = list(value) if isinstance(value, tuple) else value
        return entry

    @classmethod
    def from_dict(cls, entry: Any) -> Self:
        """Build an axis from `to_dict`'s result."""
        keys = [field.name for field in fields(cls)]
        if not (isinstance(entry, dict) and "name" in entry and entry.keys() <= set(keys)):
            raise DemarcateError(f'An axis needs a "name", and may have: {", ".join(keys[1:])}.')
        return cls(**entry)

    def _checked_fields(self) -> dict[str, Any]:
        scale = self.scale if isinstance(self.scale, Scale) else Scale.from_dict(self.scale)
        compensation: Any = self.compensation
        if isinstance(compensation, dict):
            compensation = Compensation.from_dict(compensation)
        is_file = isinstance(compensation, str) and compensation == FILE
        if not (is_file or isinstance(compensation, Compensation | None)):
            raise DemarcateError(f'Its compensation must be a matrix or "{FILE}".')
        ratio = _numbers(self.ratio)
        if ratio.shape != (3,) or not np.isfinite(ratio).all():
            raise DemarcateError('Its "ratio" must be three numbers.')
        if self.over is None and ratio.tolist() != [1, 0, 0]:
            raise DemarcateError('A "ratio" needs "over", the column to divide by.')
        ends = _numbers(self.clip)
        if ends.shape != (2,) or np.isinf(ends).any() or ends[0] > ends[1]:
            raise DemarcateError('Its "clip" must be a low and a high end, each a number or None.')
        categories = _names(self.categories, "categories", "Its")
        is_computed = self.over or compensation or scale != Scale() or not np.isnan(ends).all()
        if categories and is_computed:
            raise DemarcateError("With categories, it takes no scale, ratio, compensation or clip.")
        return {
            "categories": categories,
            "scale": scale,
            "compensation": compensation,
            "ratio": tuple(ratio.tolist()),
            "clip": tuple(None if np.isnan(end) else end for end in ends.tolist()),
        }


_IDENTITY = Scale()


class MissingColumnsError(DemarcateError):
    """A table lacks columns that some axes need. `missing` lists them under each axis's name."""

    def __init__(self, message: str, missing: dict[str, list[str]] | None = None) -> None:
        super().__init__(message)
        self.missing = missing or {}


def axis_weights(
    axes: Iterable[Axis], names: Sequence[str], attrs: Mapping[str, Any]
) -> list[list[Weights]]:
    """Return, for each of each axis's `columns`, the sum of a table's columns that gives it.

    `names` and `attrs` are the table's. If an axis asks for the table's own matrix and there is
    none, its values stay uncompensated, as Gating-ML prescribes, and a warning says so.
    """
    axes = list(axes)
    names = Names(names, attrs.get("markers"))
    own = attrs.get("compensation")
    if any(axis.compensation == FILE and not is_stored(axis, names) for axis in axes):
        if own is None:
            warnings.warn(
                "The data has no compensation matrix of its own, so its values are used as they "
                "are. That is right only if they are compensated already or need no compensation.",
                DemarcateWarning,
                stacklevel=2,
            )
        else:
            own = Compensation.from_dict(own)
    missing: dict[str, list[str]] = {}

    def position(axis: Axis, name: str) -> int:
        found = find_name(name, names)
        if found is None:
            missing.setdefault(axis.name, []).append(name)
        elif names.count(names[found]) > 1:
            raise DemarcateError(f"More than one column is called {quoted(name)}. Rename them.")
        return -1 if found is None else found

    def weights(axis: Axis, column: str) -> Weights:
        if is_stored(axis, names):
            return {position(axis, axis.name): 1.0}
        matrix = own if axis.compensation == FILE else axis.compensation
        output = None if matrix is None else _output(matrix, column, names)
        if matrix is None or output is None:
            return {position(axis, column): 1.0}
        terms = zip(matrix.detectors, matrix.unmixing[:, output].tolist(), strict=True)
        return {position(axis, detector): weight for detector, weight in terms if weight}

    sums = [[weights(axis, column) for column in axis.columns] for axis in axes]
    if attrs.get("converted"):
        _check_unconverted(axes, sums, names, attrs["compensation"]["detectors"])
    if missing:
        absent = dict.fromkeys(name for lacking in missing.values() for name in lacking)
        raise MissingColumnsError(
            f"The data has no such column. Missing: {listed(absent)}. "
            f"Present: {listed(with_markers(names), 40)}.",
            missing,
        )
    return sums


class AxisReader:
    """Computes a table's positions on some axes, for the rows that are asked for.

    Parameters
    ----------
    axes : iterable of Axis
    X : DataFrame or array-like of shape (rows, columns)
    features : list of str, optional
        The names of X's columns. By default a DataFrame's own, or else x1, x2, and so on.
    """

    def __init__(self, axes: Iterable[Axis], X: Any, features: Sequence[str] | None = None) -> None:
        X = as_table(X)
        framed = hasattr(X, "iloc")
        table = X if framed else np.asarray(X)
        if table.ndim != 2 or (features is not None and len(features) != table.shape[1]):
            raise DemarcateError(
                f"X has the shape {table.shape}. Give a table with a column for each feature."
            )
        names = feature_names(table) if features is None else list(features)
        self.rows = len(table)
        self.axes = {axis.name: axis for axis in axes}
        sums = axis_weights(self.axes.values(), names, getattr(X, "attrs", {}))
        self._sums = dict(zip(self.axes, sums, strict=True))
        # Without the attrs, which pandas would copy for each column.
        cells = pd.DataFrame(X, copy=False).iloc if framed else table
        self._codes = {
            name: as_codes(pd.Series(cells[:, min(self._sums.pop(name)[0])]), axis.categories)
            for name, axis in self.axes.items()
            if axis.categories
        }
        used = sorted({at for parts in self._sums.values() for weights in parts for at in weights})
        self._columns = {at: _column(cells[:, at], names[at]) for at in used}

    def read(self, name: str, rows: Any = slice(None)) -> np.ndarray:
        """Return positions on one axis: NaN for a gap, infinite for log(0) or a division by 0."""
        if name in self._codes:
            return self._codes[name][rows]
        parts = []
        for weights in self._sums[name]:
            terms = (np.float64(w) * self._columns[at][rows] for at, w in weights.items())
            total = next(terms)
            for term in terms:
                total += term
            parts.append(total)
        return self.axes[name].positions(*parts)


def axis_values(axes: Sequence[Axis], X: Any, features: Sequence[str] | None = None) -> np.ndarray:
    """Return a table's positions on some axes, of shape (rows, axes).

    A row without a finite position, as for the logarithm of 0, has a gap (NaN) there.
    """
    reader = AxisReader(axes, X, features)
    values = np.empty((reader.rows, len(axes)), order="F")
    for place, axis in enumerate(axes):
        values[:, place] = reader.read(axis.name)
    values[np.isinf(values)] = np.nan
    return values


def _check_unconverted(
    axes: Sequence[Axis], sums: list[list[Weights]], names: Sequence[str], detectors: list[str]
) -> None:
    """Refuse axes on measured values in files that were converted to one matrix when joined."""
    for axis, parts in zip(axes, sums, strict=True):
        if axis.compensation != FILE and any(names[at] in detectors for x in parts for at in x):
            raise DemarcateError(
                f"The files have different spillover matrices, and {quoted(axis.name)} does not "
                "use them.",
                "Give one file at a time.",
                Phrase("Or read and fit them with {}.", Option("compensate", False)),
            )


def needed_columns(axis: Axis, names: Sequence[str] = ()) -> Sequence[str]:
    """Return the columns that an axis needs of a table with these `names`, whatever its matrix."""
    if is_stored(axis, names):
        return [axis.name]
    matrix = axis.compensation
    if not isinstance(matrix, Compensation):
        return axis.columns
    unmixed = [matrix.detectors if name in matrix.outputs else (name,) for name in axis.columns]
    return [name for columns in unmixed for name in columns]


def is_stored(axis: Axis, names: Sequence[str]) -> bool:
    """Tell whether a table was saved after compensation, with the axis in place of its column."""
    in_place = axis.name in names and axis.column not in names and axis.column in axis.name
    return in_place and axis == Axis(axis.name, axis.column, compensation=FILE)


def _output(matrix: Compensation, column: str, names: Sequence[str]) -> int | None:
    """Return the output that a name means: by its own name, or by its detector's."""
    if column in matrix.outputs:
        return matrix.outputs.index(column)
    channel = find_name(column, names)
    output = find_name(column if channel is None else names[channel], matrix.outputs)
    if output is None and channel is not None and len(matrix.outputs) == len(matrix.detectors):
        channels = [find_name(detector, names) for detector in matrix.detectors]
        return channels.index(channel) if channel in channels else None
    return output


def _column(cells: Any, name: str) -> np.ndarray:
    values = np.asarray(cells)
    if values.dtype.kind not in "biuf":
        notes: list[str] = []
        values = as_numbers(pd.Series(values, dtype=object), name, notes=notes)
        for note in notes:
            warnings.warn(note, DemarcateWarning, stacklevel=2)
    values = values if values.dtype == np.float32 else np.asarray(values, dtype=float)
    if np.isinf(values).any():
        raise DemarcateError(
            f"The column {quoted(name)} contains infinity. Replace it by NaN, which marks a gap."
        )
    return values


def _names(names: Any, what: str, whose: str = "A compensation's") -> tuple[str, ...]:
    found = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (0,)
    if not all(isinstance(name, str) and name for name in found) or len(set(found)) < len(found):
        raise DemarcateError(f"{whose} {what} must be a list of different names.")
    return tuple(map(str, found))


def _numbers(values: Any) -> np.ndarray:
    """Return floats, with NaN for None, or an empty array if they are not numbers."""
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError, OverflowError):
        return np.empty(0)
