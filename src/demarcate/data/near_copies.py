"""Finding rows that are copies of one another but for some noise.

Among independent rows, the distances r₁ ≤ r₂ ≤ … from a row to its neighbours grow smoothly: in d
dimensions, each j · d · ln(rⱼ₊₁ / rⱼ) is a standard exponential variable (Levina and Bickel, 2004).
A row with j near copies has a leap after rⱼ that this law cannot explain.
"""

import numpy as np
import pandas as pd
import scipy

from demarcate.data.copies import row_hashes
from demarcate.data.leaks import is_serial_number
from demarcate.data.sampling import sample_rows, sampled

_FEWEST_ROWS = 50
_FIRST_CHECKED_ROWS, _CHECKED_ROWS, _SEARCHED_ROWS, _BLOCK_ROWS = 80, 300, 20_000, 20_000
_SAMPLED_ROWS, _NEIGHBOURS = 2000, 50
_FARTHEST = 1e6
# So many columns tell copies from other rows, and a k-d tree is slow in more.
_MOST_COLUMNS = 12
_SIGNIFICANCE = 0.02
_LEAST_LEAP = 2.0
_LEAST_COPIED_FRACTION = 0.15
# Fewer clumps than this for each class are the classes' own clusters, which new rows will join.
_FEWEST_CLUMPS_OF_A_CLASS = 8
_FEW_LEVELS, _FEW_BLURRED_LEVELS = 32, 10


def first_near_copies(X: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """Return, for each row, the first of its near copies or itself. None if few rows have any."""
    if len(X) < _FEWEST_ROWS:
        return None
    sample = sampled(X, _SAMPLED_ROWS)
    has_levels = np.array([len(pd.unique(values)) <= _FEW_LEVELS for values in sample.T])
    continuous = [
        j
        for j in np.flatnonzero(~has_levels)
        if not (_has_blurred_levels(sample[:, j]) or is_serial_number(sample[:, j]))
    ]
    if not continuous:
        return None
    columns = sampled(np.array(continuous), _MOST_COLUMNS)
    low, middle, high = np.nanquantile(sample[:, columns], [0.1, 0.5, 0.9], axis=0)

    def placed(rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Return some rows' positions, and a number for their class and coarse values together."""
        with np.errstate(over="ignore"):
            positions = (X[rows][:, columns] - middle) / (high - low)
        cells = pd.factorize(row_hashes(np.column_stack([X[rows][:, has_levels], labels[rows]])))[0]
        return np.nan_to_num(positions).clip(-_FARTHEST, _FARTHEST), cells

    searched = placed(_slab(X[:, columns[0]]))
    # A few rows nearly always settle it, as in a sequential test.
    if np.mean(_clump_radii(*searched, _FIRST_CHECKED_ROWS) > 0) < _LEAST_COPIED_FRACTION / 3:
        return None
    radii = _clump_radii(*searched, _CHECKED_ROWS)
    # Chance has more room among few rows.
    if np.mean(radii > 0) < _LEAST_COPIED_FRACTION + 1.5 / np.sqrt(len(radii)):
        return None
    radius, (positions, cells) = 1.25 * np.quantile(radii[radii > 0], 0.9), placed(slice(None))
    first = _first_within(np.column_stack([positions, 2 * radius * cells]), radius)
    clumps = len(np.unique(first))
    return first if clumps >= _FEWEST_CLUMPS_OF_A_CLASS * len(np.unique(labels)) else None


def _has_blurred_levels(values: np.ndarray) -> bool:
    """Tell whether a column's values gather at a few levels, on which rows clump by nature."""
    values = np.sort(values[~np.isnan(values)]).astype(np.float64)
    middle = values[len(values) // 10 : len(values) - len(values) // 10]
    steps = np.sort(np.diff(middle))
    return bool(steps[1 - _FEW_BLURRED_LEVELS :].sum() >= 0.75 * steps.sum())


def _slab(values: np.ndarray) -> np.ndarray:
    """Return the rows in the middle of a column. A random sample would part rows from copies."""
    if len(values) <= _SEARCHED_ROWS:
        return np.arange(len(values))
    distances = np.abs(values - np.nanmedian(sampled(values, _SAMPLED_ROWS)))
    return np.sort(np.argpartition(distances, _SEARCHED_ROWS)[:_SEARCHED_ROWS])


def _clump_radii(positions: np.ndarray, cells: np.ndarray, most: int) -> np.ndarray:
    """Return, for a sample of rows, the distance to the farthest near copy, or 0 without any."""
    # Equal rows are no evidence: `copies.first_copies` has judged those.
    distinct = np.sort(np.unique(row_hashes(positions), return_index=True)[1])
    positions, cells = positions[distinct], cells[distinct]
    checked, count = sample_rows(len(cells), most), min(_NEIGHBOURS, len(cells) // 4)
    distances = scipy.spatial.distance.cdist(positions[checked], positions)
    distances[np.arange(len(checked)), checked] = np.inf
    # A copy has its original's class and coarse values.
    is_alike = cells[distances.argmin(axis=1)] == cells[checked]
    distances.partition(count, axis=1)
    distances = np.sort(distances[:, : count + 1], axis=1).clip(1e-300)
    ranks = np.arange(1, count + 1)
    leaps = np.diff(np.log(distances), axis=1)
    # The largest term is the one in question, so the dimension is estimated from the others.
    inverse_dimension = np.sort(ranks * leaps, axis=1)[:, :-1].mean(axis=1, keepdims=True)
    levels = _SIGNIFICANCE / (ranks * (ranks + 1))  # They sum to the significance.
    surplus = ranks * leaps + inverse_dimension * np.log(levels)
    leaps = np.where((surplus > 0) & (leaps > np.log(_LEAST_LEAP)), leaps, 0)
    radii = distances[np.arange(len(checked)), leaps.argmax(axis=1)]
    return np.where(is_alike & leaps.any(axis=1), radii, 0)


def _first_within(rows: np.ndarray, radius: float) -> np.ndarray:
    """Link each row to the first one near it. Linking all near pairs would chain dense regions."""
    tree, first = scipy.spatial.KDTree(rows), np.arange(len(rows))
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        near = tree.query(rows[block], _NEIGHBOURS + 1, distance_upper_bound=radius)[1]
        first[block] = np.minimum(first[block], near.min(axis=1))
    while (first[first] != first).any():
        first = first[first]
    return first
