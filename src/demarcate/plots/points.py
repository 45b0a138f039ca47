"""The rows of a plot: their values and classes, and the columns and limits that show them best."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from demarcate.data.classes import Classes
from demarcate.data.columns import column_positions
from demarcate.data.inputs import Inputs
from demarcate.errors import DemarcateError
from demarcate.sketch import Sketch

Array = NDArray[np.float64]
Codes = NDArray[np.intp]

_RANKED_ROWS = 5_000
_PAIRED_COLUMNS = 30


@dataclass(frozen=True)
class Points:
    """Rows ready to be drawn. `codes` are positions in `classes`, and −1 where unlabelled."""

    values: Array
    features: list[str]
    codes: Codes
    classes: Classes
    label_name: object

    def columns(self, features: Sequence[str]) -> Array:
        """Return the values of some features, of shape (rows, features)."""
        return self.values[:, column_positions(features, self.features)]

    def best_features(self, count: int) -> list[str]:
        """Return the `count` columns that best separate the classes, in the table's order.

        Pairs are scored jointly, because two columns can separate classes that neither does alone.
        """
        if len(self.features) <= count:
            return self.features
        rows = some(np.flatnonzero(self.codes >= 0), _RANKED_ROWS)
        codes = self.codes[rows]
        if len(np.unique(codes)) < 2:
            constant = (self.values == self.values[:1]).all(axis=0)
            return [self.features[i] for i in sorted(np.argsort(constant, stable=True)[:count])]
        bins = int(np.clip(np.sqrt(len(rows) / 8), 2, 8))
        cuts = np.arange(1, bins) / bins
        cells = [np.searchsorted(np.quantile(v, cuts), v) for v in self.values[rows].T]
        ranked = sorted(range(len(cells)), key=lambda i: -_purity(cells[i], codes))
        best: Sequence[int] = ranked[:count]
        if count == 2:
            pairs = combinations(ranked[:_PAIRED_COLUMNS], 2)
            best = max(pairs, key=lambda p: _purity(cells[p[0]] * bins + cells[p[1]], codes))
        return [self.features[i] for i in sorted(best)]

    def shown_features(self, features: str | Sequence[str] | None) -> list[str]:
        """Return the one or two columns that were asked for, or else the best pair."""
        if features is None:
            return self.best_features(2)
        names = [features] if isinstance(features, str) else list(features)
        if not 1 <= len(set(names)) == len(names) <= 2:
            raise DemarcateError("A plot shows one column or two different ones. Name one or two.")
        column_positions(names, self.features)
        return names


def read_points(X: Any, y: Any, clf: Any = None, sketch: Sketch | None = None) -> Points:
    """Prepare rows for a plot. A fitted `clf` fixes the columns and the order of the classes."""
    if clf is not None and not hasattr(clf, "classes_"):
        raise DemarcateError("The model is not fitted. Fit it before plotting it.")
    if clf is not None and X is None:
        X = np.empty((0, len(clf.features_)))
    if clf is None:
        inputs, values = Inputs.of(X, ensure_min_samples=0)
    else:
        inputs, values = clf.inputs_, clf.inputs_.select(X, ensure_min_samples=0)
    classes, codes = Classes(() if clf is None else clf.classes_).encode(y, len(values))
    if sketch is not None:
        sketch.check(inputs.features)
        classes = classes.extended(sketch.labels)
    values, codes = np.asarray(values, float), codes.astype(np.intp)
    return Points(values, inputs.features, codes, classes, getattr(y, "name", None))


def plot_limits(values: Array, given: ArrayLike | None = None) -> Array:
    """Return (low, high) for each column: as `given`, or the values' range with a margin."""
    if given is not None:
        limits = np.atleast_2d(np.asarray(given, dtype=float))
        fits = limits.shape == (values.shape[1], 2) and np.isfinite(limits).all()
        if not (fits and (limits[:, 0] < limits[:, 1]).all()):
            raise DemarcateError("Give limits as one (low, high) pair for each column shown.")
        return limits
    if not len(values):
        raise DemarcateError("There are no rows to take the plot's range from. Give X or limits.")
    low, high = values.min(axis=0), values.max(axis=0)
    margin = 0.05 * np.select([high > low, low != 0], [high - low, abs(low)], 10)
    return np.column_stack([low - margin, high + margin])


def some(rows: NDArray, most: int) -> NDArray:
    """Return `rows`, or a repeatable random sample of them if there are more than `most`."""
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def _purity(cells: Codes, codes: Codes) -> float:
    """Return the expected number of rows that have the class of a random other row in their bin."""
    counts = np.zeros((cells.max() + 1, codes.max() + 1))
    np.add.at(counts, (cells, codes), 1)
    pairs = (counts * (counts - 1)).sum(axis=1)
    return float((pairs / np.maximum(counts.sum(axis=1) - 1, 1)).sum())
