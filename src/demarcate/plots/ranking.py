"""Choosing the columns that a plot shows."""

from collections.abc import Sequence
from itertools import combinations, compress

import numpy as np

from demarcate.data.columns import column_positions
from demarcate.data.sampling import sampled
from demarcate.errors import DemarcateError, quoted
from demarcate.plots.points import Array, Codes, Points, padded_range

_RANKED_ROWS = 5_000
_PAIRED_COLUMNS = 30
# A boundary shows along numbers, so they come before text unless a model all but ignores them.
_LEAST_IMPORTANCE = 0.02


def shown_features(
    points: Points, features: str | Sequence[str] | None, among: list[str] | None = None
) -> list[str]:
    """Return the one or two columns that were asked for, or else the best pair `among` some."""
    if features is None:
        return best_features(points, 2, among)
    names = [features] if isinstance(features, str) else list(features)
    if not 1 <= len(set(names)) == len(names) <= 2:
        raise DemarcateError("A plot shows one column or two different ones. Name one or two.")
    return checked_features(points, names)


def checked_features(points: Points, features: Sequence[str]) -> list[str]:
    """Return the columns' names as the table spells them. Refuse one that is left out."""
    names = [points.features[j] for j in column_positions(features, points.features)]
    for name in names:
        if name not in points.usable:
            raise DemarcateError(
                f"{quoted(name)} cannot be an axis. It is left out, as identifiers, dates, free "
                "text and copies of the label are. Choose another column."
            )
    return names


def best_features(points: Points, count: int, among: list[str] | None = None) -> list[str]:
    """Return the `count` most telling columns in the table's order, by default among all.

    They are a model's most important ones, or else those that best separate the classes.
    """
    if not (names := among or points.usable):
        raise DemarcateError("No column holds numbers or categories, so there is nothing to plot.")
    ranges = padded_range(points.values)[column_positions(names, points.features)]
    names = list(compress(names, ~np.isnan(ranges[:, 0]))) or names
    if len(names) <= count:
        return names
    positions = column_positions(names, points.features)
    rows = sampled(np.flatnonzero(points.codes >= 0), _RANKED_ROWS)
    is_category = np.array([name in points.categories for name in names])
    if points.importances is not None:
        scores = points.importances[positions]
        is_preferred = ~is_category & (scores >= _LEAST_IMPORTANCE)
        best = np.lexsort((is_category, -scores, ~is_preferred))[:count].tolist()
    elif len(np.unique(points.codes[rows])) < 2:
        low, high = (end.reduce(points.values, initial=np.nan) for end in (np.fmin, np.fmax))
        best = np.argsort(~(high > low)[positions], stable=True)[:count].tolist()
    else:
        values = points.values[rows][:, positions]
        best = _separating(values, is_category, points.codes[rows], count)
    return [names[i] for i in sorted(best)]


def _separating(values: Array, is_category: np.ndarray, codes: Codes, count: int) -> Sequence[int]:
    """Score pairs jointly, because two columns can separate classes that neither does alone."""
    bins = int(np.clip(np.sqrt(len(values) / 8), 2, 8))
    cells = values.T.copy()
    for i in np.flatnonzero(~is_category):
        if (present := ~np.isnan(cells[i])).any():
            edges = np.quantile(cells[i, present], np.arange(1, bins) / bins)
            cells[i, present] = np.searchsorted(edges, cells[i, present])
    ranked = sorted(range(len(cells)), key=lambda i: -_purity(cells[i], codes))
    if count != 2:
        return ranked[:count]
    sizes = 1 + np.nan_to_num(cells).max(axis=1)
    numeric = [i for i in ranked if not is_category[i]]
    pairs = combinations((numeric if len(numeric) > 1 else ranked)[:_PAIRED_COLUMNS], 2)
    return max(pairs, key=lambda p: _purity(cells[p[0]] * sizes[p[1]] + cells[p[1]], codes))


def _purity(cells: Array, codes: Codes) -> float:
    """Return the expected number of rows that have the class of a random other row in their bin.

    A row with a gap cannot be drawn, so it matches only by chance.
    """
    present = ~np.isnan(cells)
    bins = cells[present].astype(np.intp)
    counts = np.zeros((bins.max(initial=0) + 1, codes.max() + 1))
    np.add.at(counts, (bins, codes[present]), 1)
    pairs = (counts * (counts - 1)).sum(axis=1)
    by_chance = (np.bincount(codes) / len(codes))[codes[~present]].sum()
    return float((pairs / np.maximum(counts.sum(axis=1) - 1, 1)).sum() + by_chance)
