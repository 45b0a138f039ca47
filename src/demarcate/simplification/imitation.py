"""The rows that cuts are fitted to: real ones and more like them, all labelled by a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from demarcate.simplification.splitting import Split, Splitter
from demarcate.simplification.teachers import Teacher

_MOST_REAL_ROWS, _MADE_ROWS = 4000, 8000
_NEIGHBOURS, _NEIGHBOURHOOD_COLUMNS = 8, 8
_LOCAL_FRACTION, _LOCAL_STEP = 0.7, 1.3
_MOST_COLUMNS = 64
_CATEGORY_SWAPS = 0.2
# A cut, a second column and a digit must each earn this fraction of all that there is to gain.
_PRICE = 0.0003


@dataclass(frozen=True, eq=False)
class Imitation:
    """Rows in random order, with what each answer would gain on them.

    Attributes
    ----------
    features : ndarray of int
        The model's features that cuts may use. Cuts refer to positions among these.
    columns : ndarray of shape (features, rows)
    categories : mapping
        The number of categories of each text column.
    gains : ndarray of shape (answers, rows)
    """

    features: np.ndarray
    columns: np.ndarray
    categories: Mapping[int, int]
    gains: np.ndarray

    @classmethod
    def of(
        cls, teacher: Teacher, rows: np.ndarray, probabilities: np.ndarray, rng: np.random.Generator
    ) -> Self:
        """Take some rows and make more like them. The gains are their weighted `probabilities`."""
        chosen, weights = _importance_sample(probabilities, rng)
        real, probabilities = rows[chosen], probabilities[chosen]
        bases = np.resize(rng.permutation(len(real)), _MADE_ROWS)
        made = _jittered(teacher, real, probabilities.argmax(axis=1), bases, rng)
        gains = np.vstack([probabilities, teacher.probabilities(made)]).T
        gains = gains * np.append(weights, weights[bases])
        features = np.sort(teacher.ranking[:_MOST_COLUMNS])
        known = enumerate(map(teacher.inputs.categories.get, features.tolist()))
        categories = {j: len(own) for j, own in known if own}
        whole = cls(features, np.vstack([real, made]).T[features], categories, gains)
        return whole.subset(rng.permutation(gains.shape[1]))

    def __len__(self) -> int:
        return self.gains.shape[1]

    def subset(self, rows: np.ndarray) -> Self:
        """Return the rows with these numbers."""
        columns, gains = self.columns.take(rows, axis=1), self.gains.take(rows, axis=1)
        return replace(self, columns=columns, gains=gains)

    @cached_property
    def baseline(self) -> float:
        """The gain of the best single answer for all rows."""
        return float(self.gains.sum(axis=1).max())

    @cached_property
    def price(self) -> float:
        """What a cut, a second column or a digit must gain."""
        return _PRICE * (float(self.gains.max(axis=0).sum()) - self.baseline)

    def purest_split(self, rows: np.ndarray) -> Split | None:
        """Return the cut that best separates some rows by their best answers."""
        gains = self.gains.take(rows, axis=1)
        labels, weights = gains.argmax(axis=0), gains.max(axis=0) - gains.mean(axis=0)
        columns = self.columns.take(rows, axis=1)
        return Splitter(columns, self.categories, labels, weights, True).best(self.price)

    def best_split(self, rows: np.ndarray, advantages: np.ndarray) -> Split | None:
        """Return the cut that best separates the rows with positive and negative `advantages`."""
        matters = advantages != 0
        columns, advantages = self.columns.take(rows[matters], axis=1), advantages[matters]
        labels = (advantages > 0).astype(np.int64)
        return Splitter(columns, self.categories, labels, abs(advantages), False).best(self.price)


def _importance_sample(
    probabilities: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choose rows, above all those in and near rare classes. Weights undo that preference."""
    count = len(probabilities)
    if count <= _MOST_REAL_ROWS:
        return np.arange(count), np.ones(count)
    interest = 1 / count + (probabilities / (probabilities.sum(axis=0) + 1)).mean(axis=1)
    chances = np.minimum(_MOST_REAL_ROWS * interest / interest.sum(), 1)
    chosen = np.flatnonzero(rng.random(count) < chances)
    return chosen, 1 / chances[chosen]


def _jittered(
    teacher: Teacher,
    real: np.ndarray,
    labels: np.ndarray,
    bases: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move each of the rows `bases` by the difference between two others. Gaps stay gaps.

    For most of them the two are near neighbours, which follows the data's local shape. For the
    rest they are any two of the row's class, with the step shortened by Scott's rule, which also
    explores the directions in which a few rows leave room.
    """
    shape = 2, len(bases)
    leading = real[:, teacher.ranking[:_NEIGHBOURHOOD_COLUMNS]]
    ranks = pd.DataFrame(leading).rank(pct=True).fillna(0.5).to_numpy()
    count = min(_NEIGHBOURS, len(real))
    neighbours = KDTree(ranks).query(ranks, range(1, count + 1))[1]
    near = neighbours[bases, rng.integers(count, size=shape)]
    sizes, own = np.bincount(labels), labels[bases]
    starts = sizes.cumsum() - sizes
    alike = np.argsort(labels, stable=True)[starts[own] + rng.integers(sizes[own], size=shape)]
    is_local = rng.random(len(bases)) < _LOCAL_FRACTION
    first, second = np.where(is_local, near, alike)
    lengths = np.where(
        is_local, _LOCAL_STEP, sizes[own] ** (-1 / (len(teacher.ranking) + 4))
    ) / np.sqrt(2)
    cleaned = teacher.inputs.cleaned(real)
    made = real[bases] + lengths[:, None] * np.nan_to_num(cleaned[first] - cleaned[second])
    text = list(teacher.inputs.categories)
    swaps = rng.random((len(bases), len(text))) < _CATEGORY_SWAPS
    made[:, text] = np.where(swaps, real[:, text][first], real[:, text][bases])
    return made
