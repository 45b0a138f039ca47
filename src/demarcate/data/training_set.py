"""The labels and weights of a fit, checked and turned into numbers."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from demarcate.classifiers.settings import finite_array, per_class
from demarcate.data.classes import UNLABELLED, Classes, label_column, label_key
from demarcate.data.holdout import deal
from demarcate.data.packed_rows import PackedRows, row_blocks
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.limits import MAX_CLASSES, check_limit


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Some of the rows of a table, with their class numbers and weights.

    Attributes
    ----------
    X : ndarray of shape (rows, features)
        The whole table, in the data's units. It is never copied.
    labels : ndarray of shape (rows,)
        Positions in `classes`, or `UNLABELLED`.
    weights : ndarray of shape (rows,), or None for equal weights
    order : ndarray of int
        The rows that count, sorted by label. Their weights are positive and average 1.
    groups : ndarray of int, shape (rows,), optional
        Rows with the same number are held out together.
    """

    X: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    classes: np.ndarray
    order: np.ndarray
    groups: np.ndarray | None = None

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
        """Return the rows of `X` that count, so that one of no weight cannot set the scaling."""
        return self.X if len(self) == len(self.X) else self.X[np.sort(self.order)]

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the weights of some rows."""
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]

    def labelled(self) -> Self:
        """Return the examples that have a label."""
        return replace(self, order=self.order[self._bounds[1] :])

    def subset(self, chosen: np.ndarray) -> Self:
        """Return the examples that a mask or sorted positions choose."""
        return replace(self, order=self.order[chosen])

    def compacted(self) -> Self:
        """Return the same examples on a table of their own rows alone."""
        rows, weights = self.order, self.weights_of(self.order)
        groups = None if self.groups is None else self.groups[rows]
        order = np.arange(len(rows))
        return type(self)(self.X[rows], self.labels[rows], weights, self.classes, order, groups)

    def sample(self, most: int, rng: np.random.Generator, least: int = 0) -> Self:
        """Return about `most` examples in the classes' proportions, but `least` or all of each.

        The weights make up for the rows of a class being over-represented.
        """
        if len(self) <= most:
            return self
        picks, factors = [], []
        for label in range(UNLABELLED, len(self.classes)):
            rows = self.of_class(label)
            size = min(len(rows), max(-(-most * len(rows) // len(self)), least))
            picks.append(np.sort(rng.choice(rows, size, replace=False)))
            factors.append(np.full(size, len(rows) / max(size, 1)))
        sample = replace(self, order=np.concatenate(picks)).compacted()
        weights = sample.weights_of(sample.order) * np.concatenate(factors)
        return replace(sample, weights=weights / weights.mean())

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return each example's fold, as `deal` chooses it."""
        groups = None if self.groups is None else self.groups[self.order]
        return deal(self.labels[self.order], groups, count, rng)[0]

    @classmethod
    def joined(cls, first: Self, second: Self) -> Self:
        """Return two sets of compacted examples as one, with the first's rows on top."""
        X, labels, weights = (
            np.concatenate([getattr(first, name), getattr(second, name)])
            for name in ("X", "labels", "weights")
        )
        groups = (
            None if first.groups is None else np.append(first.groups, np.asarray(second.groups))
        )
        return cls(X, labels, weights, first.classes, np.argsort(labels, kind="stable"), groups)

    def pack(self, transform: Any, dtype: Any = np.float64) -> PackedRows:
        """Return the examples as the kernels read them."""
        options = {"dtype": dtype, "order": self.order, "transform": transform}
        return PackedRows.pack(self.X, self.labels, self.weights, **options)


def make_examples(
    X: np.ndarray, y: Any, sample_weight: Any, class_weight: Any, drawn: list[Any]
) -> TrainingSet:
    """Check and encode the arguments of `fit`. `drawn` lists a sketch's labels."""
    found: list[Any] = []
    if y is None:
        labels = np.full(len(X), UNLABELLED, np.int16)
    else:
        found, labels = _encode(_checked_labels(y, len(X)))
    classes = _as_classes(found, drawn)
    ranks = np.argsort(np.argsort(classes)).astype(np.int16)
    labels, classes = np.append(ranks, np.int16(UNLABELLED))[labels], np.sort(classes)

    weights = _sample_weights(sample_weight, len(X))
    if class_weight is not None:
        mass = np.bincount(labels + 1, weights, len(classes) + 1)[1:]
        factors = np.append(_class_factors(class_weight, classes, mass), 1.0)[labels]
        weights = factors if weights is None else weights * factors
    order = np.argsort(labels, kind="stable")
    if weights is not None:
        weights = _relative(weights)
        order = order[weights[order] > 0]
        weights *= len(order) / weights.sum()
    examples = TrainingSet(X, labels, weights, classes, order.astype(np.min_scalar_type(-len(X))))
    present = len(classes) if drawn else np.count_nonzero(examples.counts)
    if present < 2:
        problem = (
            f"only one class, {classes.tolist()[np.argmax(examples.counts)]!r}"
            if present
            else "no labels"
        )
        raise DemarcateError(
            f"The data has {problem}. A boundary needs rows of two or more classes."
        )
    return examples


def _checked_labels(y: Any, rows: int) -> np.ndarray:
    column = label_column(y)
    if np.ndim(y) == 2:
        column_or_1d(column[:, None], warn=True)
    if len(column) != rows:
        raise DemarcateError(f"X has {rows} rows but y has {len(column)} labels. They must match.")
    if column.dtype.kind == "f" and not np.isfinite(column).all():
        raise DemarcateError(
            "Input y contains NaN or infinity. Mark an unlabelled row with None, in a list or an "
            "array of dtype object."
        )
    return column


def _encode(column: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """Return the labels in order of appearance, and each row's position among them."""
    positions: dict[Any, int] = {}
    labels = np.empty(len(column), np.int16)
    for block in row_blocks(len(column)):
        codes, found = pd.factorize(column[block])
        if any(isinstance(label, float | np.floating) and label % 1 for label in found):
            raise DemarcateError(
                "Unknown label type: continuous. Labels name classes, so they must be whole "
                "numbers or text. Check that y is the label column."
            )
        known = [positions.setdefault(label, len(positions)) for label in found]
        check_limit(len(positions), MAX_CLASSES, "classes", "Check that y is the label column.")
        labels[block] = np.array([*known, UNLABELLED])[codes]
    return list(positions), labels


def _as_classes(found: list[Any], drawn: list[Any]) -> np.ndarray:
    """Return the labels `found` in y, then those that only a sketch has, all of y's type."""
    if len({isinstance(label, str) for label in found}) > 1:
        raise DemarcateError("The labels mix text and numbers. Make them all text or all numbers.")
    new = [d for d, at in zip(drawn, Classes(found).positions(drawn), strict=True) if at < 0]
    check_limit(len(found) + len(new), MAX_CLASSES, "classes", "Draw fewer.")
    if not new or all(isinstance(label, bool) for label in [*found, *new]):
        return np.array([*found, *new])
    if not all(isinstance(label, str) for label in found or new):
        numbers = [_as_number(label) for label in new]
        if None not in numbers:
            return np.array([*found, *numbers])
        if found:
            warnings.warn(
                f"The sketch's label {new[numbers.index(None)]!r} is text and those of y are not, "
                "so all classes are now text. To keep y's type, give that class a number.",
                DemarcateWarning,
                stacklevel=2,
            )
    return np.array([str(label) for label in [*found, *new]])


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
    """Return the weights over the largest of them, so that no sum can overflow."""
    if not weights.any():
        raise DemarcateError("All sample weights are zero. At least some must be above zero.")
    return weights / weights.max()


def _class_factors(class_weight: Any, classes: np.ndarray, mass: np.ndarray) -> np.ndarray:
    if isinstance(class_weight, Mapping):
        factors = per_class(class_weight, classes, "class_weight", default=1.0)
        if factors.min() >= 0:
            return factors
    elif str(class_weight) == "balanced":
        return np.divide(mass.mean(), mass, out=np.ones(len(mass)), where=mass > 0)
    raise DemarcateError(
        'class_weight must be "balanced", or map labels to numbers, zero or above.'
    )
