"""The rows of a plot: their values and classes, and where they lie on its axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from demarcate.data.classes import Classes
from demarcate.data.columns import column_positions, markers_of
from demarcate.data.fitting.outliers import NO_LIMITS, plausible_range
from demarcate.data.inputs import Inputs
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateError, listed
from demarcate.plots import style
from demarcate.plots.ticks import set_scale_ticks
from demarcate.sketch import Sketch

Array = NDArray[np.float64]
Codes = NDArray[np.intp]
#: The categories of each text column, by the column's name. A column that is left out has none.
Categories = Mapping[str, Sequence[str]]

_JITTER = 0.35
# At each end, so few rows are left off a plot if they would stretch it by half or more.
_STRAY_ROWS, _STRAY_FRACTION, _FEWEST_ROWS = 2, 0.002, 30


@dataclass(frozen=True)
class Points:
    """Rows ready to be drawn.

    Attributes
    ----------
    values : ndarray of shape (rows, features)
        Numbers and the codes of categories, with NaN for a gap.
    codes : ndarray of shape (rows,)
        Positions in `classes`, and −1 where unlabelled.
    plausible : ndarray of shape (2, features)
        The lowest and highest plausible value of each column.
    importances : ndarray of shape (features,), optional
        Those of the model that is plotted.
    inputs : Inputs, optional
        Those that made the values, which are positions on their axes if they have any.
    """

    values: Array
    features: list[str]
    codes: Codes
    classes: Classes
    label_name: object
    categories: Categories
    plausible: Array
    importances: Array | None = None
    inputs: Inputs | None = None

    @property
    def scales(self) -> dict[str, Scale]:
        """The scale of each feature that has one."""
        axes = self.inputs.axes.values() if self.inputs and self.inputs.projection else ()
        return {axis.name: axis.scale for axis in axes if axis.scale != Scale()}

    def frame(
        self, ax: Axes, names: Sequence[str], limits: Array | None = None, **look: int
    ) -> None:
        """Do what `style.frame` does, with markers in the labels and ticks in the data's units."""
        captions = [name if name in self.categories else self._caption(name) for name in names]
        # In a small panel, the marker says most.
        markers, width = markers_of(self.features), look.get("width", 44)
        pairs = zip(names, captions, strict=True)
        captions = [x if len(x) <= width else markers.get(name, name) for name, x in pairs]
        style.frame(ax, captions, limits, self.categories, **look)
        for name, axis, ends in zip(
            names, (ax.xaxis, ax.yaxis), (ax.get_xlim(), ax.get_ylim()), strict=True
        ):
            if name in self.scales:
                set_scale_ticks(axis, self.scales[name], np.array(ends))

    def _caption(self, name: str) -> str:
        projection = self.inputs and self.inputs.projection
        axis = projection and next((x for x in projection.axes if x.name == name), None)
        is_mixed = projection and axis and name == axis.column and projection.compensates(axis)
        caption, marker = (
            f"{name}, comp." if is_mixed else name,
            markers_of(self.features).get(name),
        )
        return f"{marker} ({caption})" if marker and marker not in caption else caption

    @property
    def numeric(self) -> list[str]:
        """The names of the columns of numbers."""
        return [name for name in self.features if name not in self.categories]

    @property
    def usable(self) -> list[str]:
        """The names of the columns that are not left out."""
        return [name for name in self.features if self.categories.get(name, True)]

    def columns(self, features: Sequence[str]) -> Array:
        """Return the values of some features, of shape (rows, features)."""
        return self.values[:, column_positions(features, self.features)]

    def cleaned(self, features: Sequence[str]) -> Array:
        """Like `columns`, with gaps for implausible values unless a column has no others."""
        values = self.columns(features)
        low, high = self.plausible[:, column_positions(features, self.features)]
        inside = (values >= low) & (values <= high)
        return np.where(inside | ~inside.any(axis=0), values, np.nan)

    def outliers(self, features: Sequence[str]) -> NDArray[np.bool_]:
        """Mask the few plausible values that lie so far out that they would stretch a plot.

        Most of a class never count as such, however few they are.
        """
        values = self.cleaned(features)
        far, sizes = np.zeros(values.shape, bool), np.bincount(self.codes + 1, minlength=1)
        for column, is_far, name in zip(values.T, far.T, features, strict=True):
            present = column[~np.isnan(column)]
            if name in self.categories or len(present) < _FEWEST_ROWS:
                continue
            few = max(_STRAY_ROWS, int(_STRAY_FRACTION * len(present)))
            low, high = np.partition(present, [few, -1 - few])[[few, -1 - few]]
            is_far[:] = (abs(column - (low + high) / 2) > high - low) & (high > low)
            is_minority = 2 * np.bincount(self.codes + 1, is_far, len(sizes)) <= sizes
            is_far &= is_minority[self.codes + 1]
        return far

    def usual(self, features: Sequence[str]) -> Array:
        """Like `cleaned`, with gaps for the `outliers` too."""
        return np.where(self.outliers(features), np.nan, self.cleaned(features))

    def places(self, features: Sequence[str]) -> Array:
        """Like `columns`, with random jitter on categories, whose rows would hide one another."""
        # Not the seed of a strip plot's heights, which would line the rows up.
        places, rng = self.columns(features), np.random.default_rng(1)
        for column, name in zip(places.T, features, strict=True):
            if name in self.categories:
                column += rng.uniform(-_JITTER, _JITTER, len(column))
        return places

    def typical(self, name: str) -> float | str:
        """Return a column's median or its commonest category; NaN if it has only gaps."""
        values = self.cleaned([name])
        if not len(values := values[~np.isnan(values)]):
            return np.nan
        if name in self.categories:
            return self.categories[name][int(np.bincount(values.astype(int)).argmax())]
        return float(np.median(values))

    def limits(
        self, features: Sequence[str], given: ArrayLike | None = None, with_outliers: bool = False
    ) -> Array:
        """Return (low, high) for each column: as `given`, or its `usual` values and a margin."""
        if given is not None:
            limits = np.atleast_2d(np.asarray(given, dtype=float))
            fits = limits.shape == (len(features), 2) and np.isfinite(limits).all()
            if not (fits and (limits[:, 0] < limits[:, 1]).all()):
                raise DemarcateError("Give limits as one (low, high) pair for each column shown.")
            return limits
        limits = padded_range(self.cleaned(features) if with_outliers else self.usual(features))
        for ends, name in zip(limits, features, strict=True):
            if name in self.categories:
                ends[:] = -0.5, len(self.categories[name]) - 0.5
            elif np.isnan(ends).any():
                raise DemarcateError(
                    f"No row has a value of {name} to take the plot's range from. Give X or limits."
                )
        return limits


def read_points(X: Any, y: Any, clf: Any = None, sketch: Sketch | None = None) -> Points:
    """Prepare rows for a plot. A fitted `clf` fixes the columns and the order of the classes."""
    if clf is not None and not hasattr(clf, "classes_"):
        raise DemarcateError("The model is not fitted. Fit it before plotting it.")
    if clf is not None and X is None:
        X = np.empty((0, len(clf.features_)))
    if clf is None:
        inputs, values = Inputs.with_axes(
            X, sketch.feature_axes if sketch else (), ensure_min_samples=0
        )
    else:
        inputs, values = clf.inputs_, clf.inputs_.select(X, ensure_min_samples=0)
    classes, codes = Classes(() if clf is None else clf.classes_).encode(y, len(values))
    categories = {inputs.features[j]: own for j, own in inputs.categories.items()}
    if sketch is not None:
        sketch.check(inputs.features)
        if text := [name for name in sketch.features if name in categories]:
            raise DemarcateError(f"A shape needs columns of numbers, and {listed(text)} is not.")
        classes = classes.extended(sketch.labels)
    values = np.asarray(values, float)
    codes = codes.astype(np.intp)
    plausible = inputs.limits
    if plausible is None:
        ranges = [
            NO_LIMITS if j in inputs.categories else plausible_range(column, codes)
            for j, column in enumerate(values.T)
        ]
        plausible = np.transpose(ranges)
    name = getattr(y, "name", None)
    effects = None if clf is None else clf.fitted_model().effects
    importances = effects.importances if effects else None
    return Points(
        values, inputs.features, codes, classes, name, categories, plausible, importances, inputs
    )


def padded_range(values: Array) -> Array:
    """Return (low, high) for each column, with a margin. They are NaN if it has only gaps."""
    low, high = (end.reduce(values, axis=0, initial=np.nan) for end in (np.fmin, np.fmax))
    margin = 0.05 * np.select([high > low, low != 0], [high - low, abs(low)], 10)
    return np.column_stack([low - margin, high + margin])
