"""Finding out whether rows are in time order, and cutting such rows into consecutive stretches.

Measurements that follow one another are often nearly the same. A random split then tests a model
on near copies of its training rows.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
import scipy

from demarcate.data.sampling import sampled

_FEWEST_ROWS = 50
_CHECKED_ROWS = 2000
_NEIGHBOUR_ROWS = 1000
_STRETCHES = 10
_STRETCHES_OF_A_CLASS = 4
# Sources that are logged in turn resemble a later row than the next.
_LAGS = (1, 2, 3, 4, 5, 6, 8, 12)
# Rows are in time order if the columns' autocorrelations, less their noise, sum to this.
_ENOUGH_AUTOCORRELATION = 0.7
_LEFT_BY_SORTING = 0.2
_LEAST_RANK_VARIANCE = 0.02
_FEW_LEVELS = 32
# A near copy is at most this far away, relative to the nearest row elsewhere in the table.
_NEAR_COPY = 0.5


def in_time_order(X: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether a row is far more like the next ones of its class than like the others."""
    classes = [rows for rows in _rows_by_class(labels) if len(rows) >= 5]
    if (count := sum(map(len, classes))) < _FEWEST_ROWS:
        return False
    # For some rows of each class: the row, two half a stretch away from it, and the next ones.
    windows = []
    for rows in classes:
        far = max(len(rows) // (2 * _STRETCHES), 2)
        middle = np.arange(far, len(rows) - far, 1 + count // _CHECKED_ROWS)
        lags = [lag if lag < far else 1 for lag in _LAGS]
        windows.append(rows[middle + np.array([0, -far, far, *lags])[:, None]])
    is_key = _sort_keys(X, np.hstack(windows)[[0, 3]].T)
    # Sums of squares of the ranks: between near rows, between far ones, and about the mean.
    near = np.zeros((len(_LAGS), X.shape[1]))
    usual = np.zeros(X.shape[1])
    variance = np.zeros(X.shape[1])
    for rows in filter(np.size, windows):
        used, places = np.unique(rows, return_inverse=True)
        ranks = _ranks(X[used])
        ranks -= ranks.mean(axis=0)
        variance += rows.shape[1] * ranks.var(axis=0)
        # Sorting gives a trend to every column that is correlated with the key. Regression takes
        # out its linear part, and second differences take out most of the rest.
        if is_key.any():
            ranks -= ranks[:, is_key] @ np.linalg.lstsq(ranks[:, is_key], ranks)[0]
        now, before, after, *later = ranks[places.reshape(rows.shape)]
        near += ((np.array(later) - now) ** 2).sum(axis=1) / 2
        usual += ((before - 2 * now + after) ** 2).sum(axis=0) / 6
    if not is_key.any():
        usual = variance
    checked = sum(rows.shape[1] for rows in windows)
    # A column that is nearly constant can look alike in consecutive rows by chance.
    counted = ~is_key & (variance > _LEAST_RANK_VARIANCE * checked) & (usual > 1e-6 * variance)
    noise = 3 / np.sqrt(checked)
    if is_key.any():
        noise += _LEFT_BY_SORTING
    excess = np.maximum(1 - near[:, counted] / usual[counted] - noise, 0)
    return bool(excess.sum(axis=1).max() > _ENOUGH_AUTOCORRELATION) and _can_leak(X, labels)


def _sort_keys(X: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that the rows are sorted by, given pairs of consecutive rows."""
    used, places = np.unique(pairs, return_inverse=True)
    # Categories can be sorted in any order, so their first appearances give another ranking.
    appearances = np.column_stack([pd.factorize(column)[0] for column in X[used].T])
    appearances[:, appearances.max(axis=0) >= _FEW_LEVELS] = 0
    first, second = places.reshape(-1, 2).T
    # For each ranking, whether each column rises (1) or falls (−1) within each pair.
    directions = [
        np.sign(np.nan_to_num(ranking[second] - ranking[first]))
        for ranking in (X[used], appearances)
    ]
    differs = np.any(directions, axis=0)
    is_key = np.zeros(X.shape[1], bool)
    tied = np.ones(len(pairs), bool)
    while True:
        is_monotonic = np.zeros(X.shape[1], bool)
        for direction in directions:
            rises = (direction[tied] > 0).any(axis=0)
            falls = (direction[tied] < 0).any(axis=0)
            is_monotonic |= rises != falls
        if not is_monotonic.any():
            return is_key
        is_key |= is_monotonic
        # The next key orders only the rows that are tied in the earlier ones.
        tied &= ~differs[:, is_monotonic].any(axis=1)


def _can_leak(X: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether rows have near copies nearby, or can be classified by their nearest neighbour.

    Neither holds for rows that are merely listed along a curve, with wide spaces between them.
    """
    if len(X) > _NEIGHBOUR_ROWS:
        return True
    center, spread = _middle_range(X)
    scaled = np.nan_to_num((X - center) / np.where(spread > 0, spread, np.inf))
    distances = scipy.spatial.distance.cdist(scaled, scaled, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    positions = np.arange(len(X))
    apart = np.abs(positions[:, None] - positions) > len(X) // (2 * _STRETCHES)
    ratios = distances.min(axis=1) / (np.where(apart, distances, np.inf).min(axis=1) + 1e-300)
    guessing = 1 - ((np.unique(labels, return_counts=True)[1] / len(labels)) ** 2).sum()
    error = np.mean(labels[distances.argmin(axis=1)] != labels)
    return bool(np.median(ratios) < _NEAR_COPY**2 or error < guessing / 3)


def stretches(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the number of each row's stretch.

    There are about ten, or more if that is what it takes to have each class in several. Each cut
    is moved to the largest nearby jump between rows, where one run ends and another begins.
    """
    jumps, spreads = np.zeros(len(X)), _middle_range(X)[1]
    for rows in _rows_by_class(labels):
        scaled = X[rows] / np.where(spreads > 0, spreads, np.inf)
        # The distance to the nearest of the last few rows, in case sources are logged in turn.
        nearest = np.full(len(rows), X.shape[1], float)
        for lag in range(1, min(5, len(rows))):
            steps = np.nansum(np.minimum(np.abs(scaled[lag:] - scaled[:-lag]), 1), axis=1)
            nearest[lag:] = np.minimum(nearest[lag:], steps)
        jumps[rows] = nearest
    count = _STRETCHES
    while True:
        bounds = np.linspace(0, len(X), 2 * count + 1).astype(int)[1::2]
        starts = np.zeros(len(X), np.int32)
        starts[[a + jumps[a:b].argmax() for a, b in pairwise(bounds)]] = 1
        numbers = starts.cumsum()
        spread_out = all(
            len(np.unique(numbers[rows])) >= min(_STRETCHES_OF_A_CLASS, len(rows) // 10)
            for rows in _rows_by_class(labels)
        )
        if spread_out or 20 * count > len(X):
            return numbers
        count *= 2


def _middle_range(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's 10th percentile, and the distance from there to its 90th."""
    low, high = pd.DataFrame(sampled(X, _CHECKED_ROWS)).quantile([0.1, 0.9]).fillna(0).to_numpy()
    return low, high - low


def _rows_by_class(labels: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, 1 + np.flatnonzero(np.diff(labels[order])))


def _ranks(X: np.ndarray) -> np.ndarray:
    """Return each column as ranks between 0 and 1, with gaps in the middle."""
    ranks = np.full(X.shape, 0.5)
    for own, values in zip(ranks.T, X.T, strict=True):
        is_present = ~np.isnan(values)
        _, places, counts = np.unique(values[is_present], return_inverse=True, return_counts=True)
        own[is_present] = (counts.cumsum() - (counts - 1) / 2)[places] / max(len(places), 1)
    return ranks
