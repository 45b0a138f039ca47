"""Which columns are related to the class, by Pearson's chi-squared test on binned values."""

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.data.sampling import sampled
from demarcate.data.steps import Scaling

_MOST_ROWS = 10_000
_BINS_ALONE, _BINS_IN_A_PAIR = 10, 4
_MOST_PARTNERS = 128
# The expected number of idle columns that pass as relevant.
_FALSE_POSITIVES = 0.05


def tells_class(marked: np.ndarray, labels: np.ndarray, level: float) -> bool:
    """Tell whether the marked rows differ in class from the others, at a significance level."""
    known = labels != UNLABELLED
    classes = int(labels.max()) + 1
    counts = np.bincount(marked[known] * classes + labels[known], minlength=2 * classes)
    statistic, freedom = _chi_squared(counts.reshape(2, classes))
    return bool(freedom and scipy.special.chdtrc(freedom, statistic) < level)


def enriched_classes(marked: np.ndarray, labels: np.ndarray, level: float) -> list[int]:
    """Return the classes that have more of the marked rows than chance allows, however few.

    This is Fisher's exact test of each class against the rest, with Bonferroni's correction.
    """
    known = labels != UNLABELLED
    if not (marked := marked[known]).any():
        return []
    sizes = np.bincount(labels[known])
    hits = np.bincount(labels[known][marked], minlength=len(sizes))
    p_values = scipy.stats.hypergeom.sf(hits - 1, len(marked), sizes, hits.sum())
    return np.flatnonzero(p_values < level / len(sizes)).tolist()


def relevances(X: np.ndarray, labels: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Return each column's relevance from 0 to 1, shape (features,).

    A column is tested alone, and within the bins of each other column, which finds pairs that
    matter only together. The relevance is its fraction of the largest effect size, or 0 if no test
    is significant. If that would be so for every column, all get 1.
    """
    rows = np.flatnonzero(labels != UNLABELLED)
    rows = sampled(rows, _MOST_ROWS)
    X, labels = X[rows], labels[rows]
    count = X.shape[1]
    classes = int(labels.max(initial=0)) + 1
    level = _FALSE_POSITIVES / count  # Bonferroni's correction
    effects = np.zeros(count)
    significant = np.zeros(count, bool)

    def take_tests(statistics: np.ndarray, freedom: np.ndarray) -> None:
        """Take the tests of shape (features, tests of each)."""
        p_values = scipy.special.chdtrc(np.maximum(freedom, 1), statistics)
        significant[:] |= p_values.min(axis=1) < level / statistics.shape[1]
        excess = statistics - freedom - np.sqrt(4 * freedom * np.log(statistics.shape[1]))
        effects[:] = np.maximum(effects, excess.max(axis=1))

    for bins in (2, int(np.clip(np.sqrt(len(X) / classes / 4), 3, _BINS_ALONE))):
        cells = _cells(X, is_category, bins, np.inf)
        width = cells.max(initial=0) + 1
        places = (np.arange(count) * width + cells) * classes + labels[:, None]
        counts = np.bincount(places.ravel(), minlength=count * width * classes)
        take_tests(*_chi_squared(counts.reshape(count, 1, width, classes)))

    # Bins cannot show that the few rows of a rare class lie far out, but the class means can.
    scaled = Scaling.standard(X)(X)
    membership = labels == np.arange(classes)[:, None]
    sizes = np.array([(~np.isnan(scaled[own])).sum(axis=0) for own in membership])
    sums = np.array([np.nansum(scaled[own], axis=0) for own in membership])
    between = np.where(is_category, 0, (sums**2 / np.maximum(sizes, 1)).sum(axis=0))
    take_tests(between[:, None], (sizes > 0).sum(axis=0)[:, None].clip(1) - 1)

    bins = int(np.clip(np.sqrt(len(X) / classes / 10), 2, _BINS_IN_A_PAIR))
    cells = _cells(X, is_category, bins, bins)
    partners = np.argsort(-effects, stable=True)[: max(_MOST_PARTNERS // classes * 2, 1)]
    one_hot = (cells[:, :, None] == np.arange(bins)).astype(np.float32)
    by_class = (one_hot[labels == label] for label in range(classes))
    counts = np.stack([np.tensordot(own, own[:, partners], (0, 0)) for own in by_class], axis=-1)
    statistics, freedom = _chi_squared(counts.transpose(0, 2, 3, 1, 4))
    take_tests(statistics.sum(axis=2), freedom.sum(axis=2))
    effects = np.where(significant, np.maximum(effects, 1), 0)
    return effects / effects.max() if significant.any() else np.ones(count)


def _cells(X: np.ndarray, is_category: np.ndarray, bins: int, most: float) -> np.ndarray:
    """Return each value's bin: by quantile, or by category from the commonest to the rarest.

    Gaps have the bin after the last. Bins from `most` on are dropped, by being marked as `most`.
    """
    cells = np.empty(X.shape, np.intp)
    for j, values in enumerate(X.T):
        present = ~np.isnan(values)
        distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        if is_category[j] or len(distinct) <= bins:
            cells[:, j] = np.argsort(np.argsort(-counts, stable=True))[codes]
        else:
            # By the middle rank of each value, so that a very common one gets a bin of its own.
            middles = (np.cumsum(counts) - counts / 2) / np.count_nonzero(present)
            cells[:, j] = np.where(present, (middles * bins).astype(int)[codes], bins)
    return np.minimum(cells, most).astype(np.intp)


def _chi_squared(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the statistic and its degrees of freedom for the tables in the last two axes."""
    rows, columns = counts.sum(axis=-1, keepdims=True), counts.sum(axis=-2, keepdims=True)
    expected = rows * (columns / np.maximum(rows.sum(axis=-2, keepdims=True), 1))
    # Where fewer than one row is expected, a single row would look like strong evidence.
    statistic = ((counts - expected) ** 2 / np.maximum(expected, 1)).sum(axis=(-2, -1))
    freedom = [np.maximum((part > 0).sum(axis=(-2, -1)) - 1, 0) for part in (rows, columns)]
    return statistic, freedom[0] * freedom[1]
