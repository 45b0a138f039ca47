"""The range of values that a column can plausibly have. A value beyond it is treated as a gap.

Such values are typing errors, overflows, or codes for "missing" such as −999. A single one would
dominate the column's scaling and a Gaussian's variance.
"""

import numpy as np

from demarcate.data.fitting.association import tells_class
from demarcate.data.sampling import sampled

#: The limits of a column that has none.
NO_LIMITS = (-float(np.finfo(float).max), float(np.finfo(float).max))

_FEWEST_ROWS = 30
# A value is far if its distance from the median is this many times that of all nearer ones.
_JUMP = 6.0
_SAMPLED_ROWS = 2000
_MANY_VALUES = 10


def plausible_range(values: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the lowest and highest plausible value of a column, given its training rows."""
    typical, distinct = _distinct_values(values)
    if len(distinct) < 2:  # Nothing was learnt about any other value.
        return float(distinct.sum()), float(distinct.sum())
    if len(values) < _FEWEST_ROWS:
        return NO_LIMITS
    # On distinct values, so that it does not matter how many rows have a code such as −999.
    median = typical[(len(typical) - 1) // 2] / 2 + typical[len(typical) // 2] / 2
    with np.errstate(over="ignore"):
        spread = np.sort(np.abs(typical - median))[max(len(typical) // 2 - 1, 1)]
        distances = np.sort(np.abs(distinct - median))
        distances, jump = distances[distances >= spread], max(_JUMP, 10 * _JUMP / len(distinct))
        # The longer a tail already is, the farther the next value may lie. Its length is taken
        # some values back, so that one stray value does not make room for the next.
        lengths = distances[np.maximum(np.arange(len(distances)) - _MANY_VALUES // 2, 0)]
        reaches = distances * np.maximum(jump, lengths / spread)
        limit = distances[-1]
        for last in np.flatnonzero(distances[1:] > reaches[:-1]):
            if not _is_population(values, labels, np.abs(values - median) > distances[last]):
                limit = distances[last]
                break
        kept = distinct[np.abs(distinct - median) <= limit]
        sides = np.array([median - kept[0], kept[-1] - median])
        sides = np.maximum(sides * np.maximum(jump, sides / spread), sides + sides.sum() / 2)
        low, high = np.clip(median + sides * [-1, 1], *NO_LIMITS)
    return float(low), float(high)


def _distinct_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct values of a sample, and those together with all in the tails."""
    sample = sampled(values, _SAMPLED_ROWS)
    typical = np.unique(sample[~np.isnan(sample)]).astype(np.float64)
    if len(sample) == len(values):
        return typical, typical
    if len(typical) < 2 * _MANY_VALUES:  # A sample can miss most of a sparse column's values.
        distinct = np.unique(values[~np.isnan(values)]).astype(np.float64)
        return distinct, distinct
    low, high = typical[len(typical) // 200], typical[-1 - len(typical) // 200]
    return typical, np.union1d(typical, values[(values < low) | (values > high)])


def _is_population(values: np.ndarray, labels: np.ndarray, far: np.ndarray) -> bool:
    """Tell whether far values are real: a class, a cluster, or a level of a coarse column."""
    distinct, rows = len(np.unique(values[far])), int(far.sum())
    sizes = np.bincount(labels + 1)
    of_class = np.bincount(labels[far] + 1, minlength=len(sizes))
    if (2 * of_class > sizes).any():
        return True
    if distinct >= _MANY_VALUES:
        # Without labels, nothing shows that a small cluster is of no interest.
        unlabelled = of_class[0] >= 0.02 * len(values)
        return bool(unlabelled) or rows >= 0.1 * len(values) or tells_class(far, labels, 1e-6)
    return rows >= 0.1 * len(values) and len(np.unique(values[~far])) < _MANY_VALUES


def without_wild_values(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return rows with a gap for each value beyond the plausible range of their own column."""
    low, high = np.transpose([plausible_range(column, labels) for column in X.T])
    return np.where((low > X) | (high < X), np.nan, X)
