"""The rows of a fit, with their labels and weights checked and turned into numbers."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED, Classes, label_column, label_key
from demarcate.data.inputs import finite_array
from demarcate.data.packed_rows import PackedRows, row_blocks
from demarcate.data.sampling import sampled
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.limits import MAX_CLASSES, check_limit


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Some of the rows of a table, with their labels, weights and groups.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        The whole table, in the data's units. It is never copied.
    labels : ndarray of shape (rows,)
        Positions in `classes`, or `UNLABELLED`.
    weights : ndarray of shape (rows,), or None for equal weights
    order : ndarray of int
        The numbers of the rows in this set, sorted by label. Their weights are all positive.
    groups : ndarray of int, shape (rows,), optional
        Rows with the same number are held out together.
    grouping : {"rows", "copies", "stretches", "groups"}, optional
        What is held out together, once `holdout.with_groups` has looked for dependent rows.
    """

    X: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    classes: Classes
    order: np.ndarray
    groups: np.ndarray | None = None
    grouping: str | None = None

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        y: Any,
        sample_weight: Any = None,
        class_weight: Any = None,
        groups: Any = None,
        drawn: Sequence[Any] = (),
    ) -> Self:
        """Check and encode the arguments of `fit`. `drawn` lists a sketch's labels."""
        classes, labels = _encoded(y, len(X), drawn)
        weights = _sample_weights(sample_weight, len(X))
        if class_weight is not None:
            mass = np.bincount(labels + 1, weights, len(classes) + 1)[1:]
            if isinstance(class_weight, Mapping):
                factors = classes.per_class(class_weight, "class_weight", default=1.0)
            else:
                factors = np.divide(mass.mean(), mass, out=np.ones(len(mass)), where=mass > 0)
            weights = np.append(factors, 1.0)[labels] * (1 if weights is None else weights)
        order = np.argsort(labels, kind="stable").astype(np.min_scalar_type(-len(X)))
        if weights is not None:
            weights = _relative(weights)
            order = order[weights[order] > 0]
            weights *= len(order) / weights.sum()
        return cls(X, labels, weights, classes, order, group_numbers(groups, len(X)))

    def __len__(self) -> int:
        return len(self.order)

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.searchsorted(self.labels[self.order], np.arange(-1, len(self.classes) + 1))

    def of_class(self, label: int) -> np.ndarray:
        """Return the rows of one class, or the `UNLABELLED` ones."""
        return self.order[self._bounds[label + 1] : self._bounds[label + 2]]

    @property
    def counts(self) -> np.ndarray:
        """The number of rows in each class."""
        return np.diff(self._bounds)[1:]

    @property
    def class_mass(self) -> np.ndarray:
        """The total weight of each class."""
        if self.weights is None:
            return self.counts.astype(float)
        return np.array([self.weights[self.of_class(c)].sum() for c in range(len(self.classes))])

    def table(self) -> np.ndarray:
        """Return the rows of `X` that are in this set."""
        return self.X if len(self) == len(self.X) else self.X[np.sort(self.order)]

    def table_labels(self) -> np.ndarray:
        """Return the labels of the rows of `table`."""
        return self.labels if len(self) == len(self.X) else self.labels[np.sort(self.order)]

    def filled(self) -> Self:
        """Return the set with each gap filled by a random value of its column and class.

        That is good enough to place a start, and adds no false clusters as a constant would.
        """
        if not any(np.isnan(self.X[block]).any() for block in row_blocks(len(self.X))):
            return self
        X = self.X.copy()
        # A column that a whole class lacks is filled from all rows, and an empty one with zeros.
        for rows in [
            *map(self.of_class, range(UNLABELLED, len(self.classes))),
            np.sort(self.order),
        ]:
            row, column = np.nonzero(np.isnan(own := X[rows]))
            present = len(rows) - np.bincount(column, minlength=X.shape[1])
            picks = (np.random.default_rng(0).random(len(row)) * present[column]).astype(int)
            X[rows[row], column] = np.sort(own, axis=0)[picks, column]  # NaN sorts last.
        X[np.isnan(X)] = 0
        return replace(self, X=X)

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the weights of some rows."""
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def labelled(self) -> Self:
        """Return the rows that have a label."""
        return replace(self, order=self.order[self._bounds[1] :])

    def with_few_unlabelled(self, most: int, rng: np.random.Generator) -> Self:
        """Return the labelled rows, and a sample of at most `most` of the others."""
        others = sampled(self.of_class(UNLABELLED), most, rng)
        return replace(self, order=np.concatenate([others, self.labelled().order]))

    def with_unlabelled_mass(self, mass: float) -> Self:
        """Return the set with the weights of its unlabelled rows scaled to this sum."""
        if not (mass and len(rows := self.of_class(UNLABELLED))):
            return self.labelled()
        weights = np.ones(len(self.X)) if self.weights is None else self.weights.copy()
        weights[rows] *= mass / weights[rows].sum()
        return replace(self, weights=weights)

    def subset(self, chosen: np.ndarray) -> Self:
        """Return the rows that a mask or sorted positions choose."""
        return replace(self, order=self.order[chosen])

    def compacted(self) -> Self:
        """Return the same set, with a copy of `X` that has no other rows."""
        rows, weights = self.order, self.weights_of(self.order)
        groups = None if self.groups is None else self.groups[rows]
        order = np.arange(len(rows))
        own: dict[str, Any] = {"X": self.X[rows], "labels": self.labels[rows], "weights": weights}
        return replace(self, **own, order=order, groups=groups)

    def sample(self, most: int, rng: np.random.Generator, least: int = 0) -> Self:
        """Return a stratified sample of about `most` rows, with at least `least` of each class.

        The weights undo any over-representation of a class.
        """
        if len(self) <= most:
            return self
        kept = self.thinned(most, rng, least)
        sample, factors = (
            kept.compacted(),
            np.diff(self._bounds) / np.maximum(np.diff(kept._bounds), 1),
        )
        weights = sample.weights_of(sample.order) * factors[sample.labels + 1]
        return replace(sample, weights=weights / weights.mean())

    def thinned(self, most: int, rng: np.random.Generator, least: int = 0) -> Self:
        """Return the rows that `sample` chooses, with their numbers and weights unchanged."""
        if len(self) <= most:
            return self
        picks = []
        for label in range(UNLABELLED, len(self.classes)):
            rows = self.of_class(label)
            size = min(len(rows), max(-(-most * len(rows) // len(self)), least))
            picks.append(sampled(rows, size, rng))
        return replace(self, order=np.concatenate(picks))

    @classmethod
    def joined(cls, first: Self, second: Self) -> Self:
        """Return two compacted sets as one, with the first's rows on top."""
        X, labels, weights = (
            np.concatenate([getattr(first, name), getattr(second, name)])
            for name in ("X", "labels", "weights")
        )
        groups = (
            None if first.groups is None else np.append(first.groups, np.asarray(second.groups))
        )
        order = np.argsort(labels, kind="stable")
        return cls(X, labels, weights, first.classes, order, groups, first.grouping)

    def pack(self, transform: Any, dtype: Any = np.float64) -> PackedRows:
        """Return the rows as the kernels read them."""
        options = {"dtype": dtype, "order": self.order, "transform": transform}
        return PackedRows.pack(self.X, self.labels, self.weights, **options)


def _encoded(y: Any, rows: int, drawn: Sequence[Any]) -> tuple[Classes, np.ndarray]:
    """Return the sorted classes of y and of a sketch, and each row's position among them."""
    column = None if y is None else label_column(y)
    if column is not None and np.asarray(y).ndim == 2:
        from sklearn.utils.validation import column_or_1d  # Predicting must not load it.

        column_or_1d(y, warn=True)  # scikit-learn's estimators all give this warning.
    if column is not None and column.dtype.kind == "f" and not np.isfinite(column).all():
        raise DemarcateError(
            "Input y contains NaN or infinity. Mark an unlabelled row with None, in a list or an "
            "array of dtype object."
        )
    found, labels = Classes().encode(column, rows)
    if any(isinstance(label, float | np.floating) and label % 1 for label in found):
        raise DemarcateError(
            "Unknown label type: continuous. Labels name classes, so they must be whole "
            "numbers or text. Check that y is the label column."
        )
    if len({isinstance(label, str) for label in found}) > 1:
        raise DemarcateError("The labels mix text and numbers. Make them all text or all numbers.")
    classes = Classes(_of_one_type(found, found.extended(drawn)[len(found) :])).array()
    check_limit(len(classes), MAX_CLASSES, "classes", "Draw fewer.")
    ranks = np.append(np.argsort(np.argsort(classes)), UNLABELLED).astype(np.int16)
    return Classes(np.sort(classes)), ranks[labels]


def _of_one_type(found: Classes, new: Sequence[Any]) -> list[Any]:
    """Return the labels of y, then the `new` ones that only a sketch has, all of y's type."""
    if not new or all(isinstance(label, bool) for label in [*found, *new]):
        return [*found, *new]
    if not all(isinstance(label, str) for label in found or new):
        numbers = [_as_number(label) for label in new]
        if None not in numbers:
            return [*found, *numbers]
        if found:
            warnings.warn(
                f"The sketch's label {new[numbers.index(None)]!r} is text and the data's are not, "
                "so all classes are now text. To keep numbers, give that class a number.",
                DemarcateWarning,
                stacklevel=2,
            )
    return [str(label) for label in [*found, *new]]


def _as_number(label: Any) -> int | float | None:
    key = label_key(label)
    if not isinstance(key, Decimal) or abs(key) >= 2**63:
        return None
    return int(key) if key == int(key) else float(key)


def _sample_weights(sample_weight: Any, rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = finite_array(sample_weight, "sample_weight")
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,):
        raise DemarcateError(f"sample_weight has shape {weights.shape}, but X has {rows} rows.")
    if weights.min() < 0:
        raise DemarcateError("Every sample_weight must be zero or above.")
    return _relative(weights)


def _relative(weights: np.ndarray) -> np.ndarray:
    """Return the weights divided by the largest of them, so that no sum can overflow."""
    if not weights.any():
        raise DemarcateError("All sample weights are zero. At least some must be above zero.")
    return weights / weights.max()


def group_numbers(groups: Any, rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape != (rows,):
        raise DemarcateError(f"groups has shape {values.shape}, but X has {rows} rows.")
    return pd.factorize(values, use_na_sentinel=False)[0]
