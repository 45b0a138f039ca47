"""Finding rows that are copies of one another, as opposed to rows that are equal by chance.

Coarse measurements repeat by nature, and new rows will repeat them too. Such data fills a grid, so
a row is about as likely to have another in a neighbouring cell as in its own. Copies are not.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from demarcate.data.leaks import is_serial_number
from demarcate.data.packed_rows import row_blocks
from demarcate.data.sampling import sampled
from demarcate.data.training_set import TrainingSet

_SAMPLED_ROWS, _CHECKED_ROWS = 20_000, 1000
# A column with at most this many values is a grid axis, however its values are spaced.
_FEW_LEVELS = 32
# A step to a neighbouring cell changes at most this many columns, as in one-hot columns and sums.
_STEP_COLUMNS, _STEPS_TRIED = 3, 6
# Rows are copies if twice as many, or this fraction more, have a twin than a neighbour on the grid.
_CLEAR_EXCESS = 0.35


def first_copies(data: TrainingSet) -> np.ndarray | None:
    """Return, for each row of `data.X`, the first row that it is a copy of, or else itself.

    Returns None if there are no copies. Rows that differ only in a serial number are copies.
    """
    serial = np.array([is_serial_number(column) for column in data.X.T])
    X = data.X[:, ~serial] if serial.any() and not serial.all() else data.X
    hashes = np.concatenate([row_hashes(X[block]) for block in row_blocks(len(X))])
    if np.diff(np.sort(hashes)).all():
        return None
    rng = np.random.default_rng(0)
    sample = rng.permutation(sampled(np.sort(data.order), _SAMPLED_ROWS))
    grid = _on_grid(X[sample])
    labels = data.labels[sample]
    has_twin = pd.Series(hashes[sample]).duplicated(keep=False).to_numpy()
    moves = _moves_on(grid)

    # Class by class, because oversampling copies the rows of only some.
    checked_labels = labels[:_CHECKED_ROWS]
    overall = _neighbour_rate(moves, np.ones(len(checked_labels), bool))
    copied = np.zeros(len(X), bool)
    for label in np.unique(labels):
        own = checked_labels == label
        neighbours = _neighbour_rate(moves, own) if own.sum() >= 100 else overall
        if has_twin[labels == label].mean() > neighbours + min(neighbours, _CLEAR_EXCESS):
            copied[data.of_class(label)] = True
    rows = np.flatnonzero(copied)
    if not len(rows):
        return None
    _, first_with_hash, hash_numbers = np.unique(
        hashes[rows], return_index=True, return_inverse=True
    )
    first = np.arange(len(X))
    first[rows] = rows[first_with_hash[hash_numbers]]
    return first


class _Move(NamedTuple):
    """Masks of the checked rows that a step keeps within the grid, and takes to another row."""

    stays_inside: np.ndarray
    meets_row: np.ndarray


def _moves_on(grid: np.ndarray) -> list[_Move]:
    """Move the first rows by each of the steps that are common between the grid's cells."""
    cells = row_hashes(grid)
    _, distinct = np.unique(cells, return_index=True)
    low, high = grid.min(axis=0), grid.max(axis=0)
    moves = []
    for step in _common_steps(grid[distinct]):
        moved = grid[:_CHECKED_ROWS] + step
        stays_inside = ((low <= moved) & (moved <= high)).all(axis=1)
        moves.append(_Move(stays_inside, np.isin(row_hashes(moved), cells)))
    return moves


def _neighbour_rate(moves: list[_Move], chosen: np.ndarray) -> float:
    """Return the largest fraction of the `chosen` rows that one step takes to another row."""
    rate = 0.0
    for move in moves:
        counted = move.stays_inside & chosen
        if counted.any():
            rate = max(rate, float(move.meets_row[counted].mean()))
    return rate


def _on_grid(X: np.ndarray) -> np.ndarray:
    """Return each value as a whole number of steps along its column. A gap is at −1."""
    grid = np.empty(X.shape)
    for j, values in enumerate(X.T.astype(np.float64)):
        codes, levels = pd.factorize(values, sort=True)
        if len(levels) > _FEW_LEVELS:
            with np.errstate(over="ignore"):
                places = np.minimum((levels - levels[0]) / np.diff(levels).min(), 1e300).round()
            codes = np.append(places, -1)[codes]
        grid[:, j] = codes
    return grid


def _common_steps(cells: np.ndarray) -> np.ndarray:
    """Return the commonest short steps from one of some distinct cells to the nearest other."""
    distances = scipy.spatial.distance.cdist(cells[:200], cells[:5000], "cityblock")
    np.fill_diagonal(distances, np.inf)
    steps = cells[distances.argmin(axis=1)] - cells[:200]
    changed = np.count_nonzero(steps, axis=1)
    steps, counts = np.unique(
        steps[(changed > 0) & (changed <= _STEP_COLUMNS)], axis=0, return_counts=True
    )
    return steps[np.argsort(-counts, stable=True)[:_STEPS_TRIED]]


def row_hashes(X: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each row. All NaN count as equal, and so do 0 and −0."""
    bits = np.where(np.isnan(X), np.nan, X.astype(np.float64) + 0.0).view(np.uint64)
    salts = np.arange(X.shape[1], dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return pd.util.hash_array((bits + salts).ravel()).reshape(X.shape).sum(axis=1)
