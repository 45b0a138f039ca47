"""Finding rows that are copies of one another, as opposed to rows that are equal by chance.

Coarse measurements repeat by nature, and new rows will repeat them too. Such data fills a grid, so
a row is about as likely to have another in the next grid cell as in its own. Copies are not.
"""

import numpy as np
import pandas as pd

from demarcate.data.packed_rows import row_blocks
from demarcate.data.training_set import TrainingSet

_CHECKED_ROWS = 2000
_ROWS_FOR_LEVELS = 100_000
# A column with at most this many values is a grid axis, however its values are spaced.
_FEW_LEVELS = 32
# If all columns are like that, this many rows for each distinct one is also natural.
_NATURAL_REPEATS = 10
# Rows are copies if twice as many, or this share more, have a twin than a neighbour on the grid.
_CLEAR_EXCESS = 0.35


def first_copies(data: TrainingSet) -> np.ndarray | None:
    """Return, for each row of `data.X`, the first row that it is a copy of, or else itself.

    Returns None if there are no copies.
    """
    X = data.X
    hashes = np.concatenate([_row_hashes(X[block]) for block in row_blocks(len(X))])
    ordered = np.sort(hashes)
    if (distinct := 1 + np.count_nonzero(np.diff(ordered))) == len(X):
        return None
    levels = [np.unique(x[~np.isnan(x)]) for x in X[:: 1 + len(X) // _ROWS_FOR_LEVELS].T]
    if max(map(len, levels)) <= _FEW_LEVELS and len(X) >= _NATURAL_REPEATS * distinct:
        return None

    def count(wanted: np.ndarray) -> np.ndarray:
        return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)

    # Class by class, because oversampling copies the rows of only some.
    copied = np.zeros(len(X), bool)
    for label in range(-1, len(data.classes)):
        rows = data.of_class(label)
        if len(some := rows[:: 1 + len(rows) // _CHECKED_ROWS]):
            in_next_cell = max(
                np.mean(count(hashes[some] - _hashes(x, j) + _hashes(_next_level(x, own), j)) > 0)
                for j, (x, own) in enumerate(zip(X[some].T, levels, strict=True))
            )
            in_own_cell = np.mean(count(hashes[some]) > 1)
            copied[rows] = in_own_cell > in_next_cell + min(float(in_next_cell), _CLEAR_EXCESS)
    rows, first = np.flatnonzero(copied), np.arange(len(X))
    numbers = pd.factorize(hashes[rows])[0]
    first[rows] = rows[np.unique(numbers, return_index=True)[1]][numbers]
    return first if len(rows) > numbers.max(initial=-1) + 1 else None


def _next_level(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return a neighbouring value on the column's grid, or infinity where there is none."""
    if len(levels) < 2:
        return np.full(len(values), np.inf)
    above = np.searchsorted(levels, values, "right")
    found = levels[np.where(above < len(levels), above, len(levels) - 2)].astype(np.float64)
    if len(levels) > _FEW_LEVELS:
        found[~(np.abs(found - values) < 1.5 * np.diff(levels).min())] = np.inf
    return found


def _row_hashes(X: np.ndarray) -> np.ndarray:
    return np.sum([_hashes(values, column) for column, values in enumerate(X.T)], axis=0)


def _hashes(values: np.ndarray, column: int) -> np.ndarray:
    """Hash one column's values. A row's hash is their sum, so one column can be exchanged in it."""
    canonical = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0)
    return pd.util.hash_array(
        canonical.view(np.uint64) + np.uint64(column * 0x9E3779B97F4A7C15 % 2**64)
    )
