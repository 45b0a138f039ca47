"""The range of values that a column can plausibly have. A value beyond it is treated as a gap.

Such values are typing errors, overflows, or codes for "missing" such as −999. A single one would
dominate the column's scaling and a Gaussian's variance. Far values that tell the class are signal,
and the range covers them.
"""

from collections.abc import Sequence

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.fitting.association import enriched_classes
from demarcate.data.sampling import sampled

#: The limits of a column that has none.
NO_LIMITS = (-float(np.finfo(float).max), float(np.finfo(float).max))

_FEWEST_ROWS = 30
# A value is far if its distance from the median is this many times that of all nearer ones.
_JUMP = 6.0
_SAMPLED_ROWS = 2000
_MANY_VALUES = 10
# A far value that so many rows share can tell the class as a gap does, without costing the scale.
_ROWS_OF_A_COMMON_CODE = 20
_SIGNIFICANCE = 1e-3


def plausible_ranges(columns: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """Return the `plausible_range` of some columns, shape (columns, 2).

    Their far values are also tested together, since a class may have only a few in each column.
    """
    ranges = np.reshape([plausible_range(values, labels) for values in columns], (-1, 2))
    has_spike, spiked_columns = np.zeros(len(labels), bool), []
    for j, (values, (low, high)) in enumerate(zip(columns, ranges, strict=True)):
        if (far := (values < low) | (values > high)).any():
            has_spike |= far & ~_has_common_code(values, far)
            spiked_columns.append(j)
    if spiking := enriched_classes(has_spike, labels, _SIGNIFICANCE):
        for j in spiked_columns:
            ranges[j] = plausible_range(columns[j], labels, spiking)
    return ranges


def plausible_range(
    values: np.ndarray, labels: np.ndarray, spiking: Sequence[int] = ()
) -> tuple[float, float]:
    """Return the lowest and highest plausible value of a column, given its training rows.

    `spiking` are classes that are known to have far values.
    """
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
            far = np.abs(values - median) > distances[last]
            if not (
                _is_population(values, labels, far) or _is_signal(values, labels, far, spiking)
            ):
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
        return bool(unlabelled) or rows >= 0.1 * len(values)
    return rows >= 0.1 * len(values) and len(np.unique(values[~far])) < _MANY_VALUES


def _is_signal(
    values: np.ndarray, labels: np.ndarray, far: np.ndarray, spiking: Sequence[int]
) -> bool:
    """Tell whether making gaps of the far values would lose what they say about the class."""
    coded = _has_common_code(values, far)
    spikes = far & ~coded
    if 2 * np.isin(labels[spikes], spiking).sum() > spikes.sum():
        return True
    # A code loses nothing as a gap, unless its rows differ from those with real gaps.
    gap_labels = np.where(coded | np.isnan(values), labels, UNLABELLED)
    return bool(
        enriched_classes(spikes, labels, _SIGNIFICANCE)
        or enriched_classes(coded, gap_labels, _SIGNIFICANCE)
    )


def _has_common_code(values: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Mask the rows whose far value is shared by many others."""
    distinct, counts = np.unique(values[far], return_counts=True)
    return np.isin(values, distinct[counts >= _ROWS_OF_A_COMMON_CODE])


def without_wild_values(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return rows with a gap for each value beyond the plausible range of their own column."""
    low, high = np.transpose([plausible_range(column, labels) for column in X.T])
    return np.where((low > X) | (high < X), np.nan, X)
