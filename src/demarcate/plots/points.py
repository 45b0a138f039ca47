"""The rows of a plot: their values and classes, and the columns and limits that show them best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from demarcate.data.classes import Classes, label_key
from demarcate.data.columns import default_features
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, check_limit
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
    classes: list[Any]
    label_name: object

    def columns(self, features: Sequence[str]) -> Array:
        """Return the values of some features, of shape (rows, features)."""
        return self.values[:, positions(features, self.features)]

    def telling_features(self, count: int) -> list[str]:
        """Return the `count` columns that best separate the classes, in the table's order.

        A pair is judged as a pair, so that it may be two columns that tell nothing alone.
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
        """Return the one or two columns that were asked for, or else the most telling pair."""
        if features is None:
            return self.telling_features(2)
        names = [features] if isinstance(features, str) else list(features)
        if not 1 <= len(set(names)) == len(names) <= 2:
            raise DemarcateError("A plot shows one column or two different ones. Name one or two.")
        positions(names, self.features)
        return names


def read_points(X: Any, y: Any, clf: Any = None, sketch: Sketch | None = None) -> Points:
    """Prepare rows for a plot. A fitted `clf` fixes the columns and the order of the classes."""
    if clf is not None and not hasattr(clf, "classes_"):
        raise DemarcateError("The model is not fitted. Fit it before plotting it.")
    if clf is not None and X is None:
        X = np.empty((0, len(clf.features_)))
    values, features = _read_values(X, clf)
    codes, classes = encode(y, [] if clf is None else clf.classes_, len(values))
    if sketch is not None:
        sketch.check(features)
        classes = encode(sketch.labels, classes, len(sketch.labels))[1]
    return Points(values, features, codes, classes, getattr(y, "name", None))


def encode(y: Any, classes: Iterable[Any], rows: int) -> tuple[Codes, list[Any]]:
    """Return each label's position, −1 for None, in `classes` extended by any that they lack."""
    known = list(classes)
    if y is None:
        return np.full(rows, -1), known
    labels = y if isinstance(y, np.ndarray | pd.Series) else np.array(y, dtype=object)
    if labels.shape != (rows,):
        raise DemarcateError(f"X has {rows:,} rows, but y has the shape {labels.shape}.")
    codes, distinct = pd.factorize(labels, sort=True)
    check_limit(len(distinct), MAX_CLASSES, "classes", "Check which column holds the labels.")
    found = Classes(known).positions(distinct)
    new = {label_key(label): label for label, at in zip(distinct, found, strict=True) if at < 0}
    known += new.values()
    return np.array([*Classes(known).positions(distinct), -1])[codes], known


def positions(names: Iterable[str], features: Sequence[str]) -> list[int]:
    """Return where each name stands among `features`."""
    if missing := [str(name) for name in names if name not in features]:
        raise DemarcateError(
            f"There is no column {', '.join(missing)}. The columns are: {', '.join(features)}."
        )
    return [features.index(name) for name in names]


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


def _read_values(X: Any, clf: Any) -> tuple[Array, list[str]]:
    features = None if clf is None else list(clf.features_)
    if isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns):
        present = [str(name) for name in X.columns]
        if features is None:
            features = present
        elif features != default_features(len(present)) or set(features) <= set(present):
            X = X.iloc[:, positions(features, present)]
    try:
        values = np.asarray(X, dtype=float)
    except (TypeError, ValueError) as error:
        raise DemarcateError(f"X must be a table of numbers: {error}.") from error
    if values.ndim != 2 or not values.shape[1] or (features and len(features) != values.shape[1]):
        wanted = ", ".join(features) if features else "one for each feature"
        raise DemarcateError(
            f"X has the shape {values.shape}. It needs rows, and columns: {wanted}."
        )
    if not np.isfinite(values).all():
        raise DemarcateError("X has missing or infinite values. Leave those rows out.")
    return values, features or default_features(values.shape[1])


def _purity(cells: Codes, codes: Codes) -> float:
    """Return how many rows would share their class with another row drawn from their cell."""
    counts = np.zeros((cells.max() + 1, codes.max() + 1))
    np.add.at(counts, (cells, codes), 1)
    return float(
        ((counts * (counts - 1)).sum(axis=1) / np.maximum(counts.sum(axis=1) - 1, 1)).sum()
    )
