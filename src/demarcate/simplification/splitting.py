"""Finding the one cut that best separates some weighted rows by their labels."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from demarcate.kernels.splits import score_directions
from demarcate.simplification.cuts import Cut, Inequality, Membership

# Lines are sought among the pairs of this many columns: those that split best on their own.
_PAIRED_COLUMNS = 12
# All pairs are screened on a few rows at a few angles. The best are then tried on all rows.
_SCREENING_ROWS, _SCREENING_ANGLES = 1000, 6
_KEPT_PAIRS, _ANGLES = 3, 24
_COARSE_BINS, _FINE_BINS = 32, 128
_SCALING_ROWS = 200


class Split(NamedTuple):
    """A cut, and by how much it raises the score."""

    cut: Cut
    gain: float


class Splitter:
    """The search for a cut on one set of rows, which must be in random order.

    Parameters
    ----------
    columns : ndarray of shape (features, rows)
    categories : mapping
        The number of categories of each text column, by its position.
    by_purity : bool
        Whether to score by Gini's purity, which also rewards a cut that only prepares for later
        ones. Otherwise the score is the weight that is right if each side takes one label.
    """

    def __init__(
        self,
        columns: np.ndarray,
        categories: Mapping[int, int],
        labels: np.ndarray,
        weights: np.ndarray,
        by_purity: bool,
    ) -> None:
        is_present = np.bincount(labels, minlength=1) > 0
        self._labels, self._classes = (is_present.cumsum() - 1)[labels], int(is_present.sum())
        self._weights, self._by_purity = weights, by_purity
        self._columns, self._categories = columns, categories

    def best(self, price: float) -> Split | None:
        """Return the best cut, if there is anything to separate. A second column costs `price`."""
        if self._classes < 2:
            return None
        columns, rates = self._with_rates()
        standard, scale = _standardised(columns)
        alone = np.arange(len(columns)).repeat(2).reshape(-1, 2)
        ranking = np.argsort(-self._scores(standard, alone, np.zeros(len(alone)), _FINE_BINS))
        first = int(ranking[0])
        split = self._placed(Inequality(first, 0.0, True), columns)
        if first in rates:
            holds = split.cut._replace(column=0).holds(rates[first][None])
            inside, outside = (tuple(np.flatnonzero(x).tolist()) for x in (holds, ~holds))
            split = Split(Membership(first, inside, outside), split.gain)
        numeric = [j for j in ranking.tolist() if j not in rates][:_PAIRED_COLUMNS]
        if len(numeric) > 1:
            line = self._placed(self._best_direction(standard, scale, numeric), columns)
            if line.gain - price > split.gain:
                split = Split(line.cut, line.gain - price)
        return split if np.isfinite(split.gain) else None

    def _with_rates(self) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Replace each category by its rate of the commonest label, and return those rates too.

        With two labels, the best set of categories is then a threshold (Breiman and others, 1984).
        """
        if not self._categories:
            return self._columns, {}
        columns, rates = self._columns.copy(), {}
        is_commonest = self._labels == np.bincount(self._labels, self._weights).argmax()
        for j, count in self._categories.items():
            present = ~np.isnan(columns[j])
            codes, weights = columns[j, present].astype(int), self._weights[present]
            totals = np.bincount(codes, weights, count) + 1e-300
            rates[j] = np.bincount(codes, weights * is_commonest[present], count) / totals
            columns[j, present] = rates[j][codes]
        return columns, rates

    def _best_direction(
        self, standard: np.ndarray, scale: np.ndarray, numeric: list[int]
    ) -> Inequality:
        pairs = np.array(list(combinations(numeric, 2)))
        if len(pairs) > _KEPT_PAIRS:
            few = np.ascontiguousarray(standard[:, :_SCREENING_ROWS])
            scores = self._grid_scores(few, pairs, _slants(_SCREENING_ANGLES), _COARSE_BINS)
            pairs = pairs[np.argsort(-scores.max(axis=1))[:_KEPT_PAIRS]]
        angles = _slants(_ANGLES)
        scores = self._grid_scores(standard, pairs, angles, _COARSE_BINS)
        pair, angle = np.unravel_index(scores.argmax(), scores.shape)
        angles = angles[angle] + np.pi / _ANGLES * np.linspace(-0.9, 0.9, 10)
        best = angles[self._grid_scores(standard, pairs[[pair]], angles, _FINE_BINS).argmax()]
        # The column with the larger factor is the one that the line bounds.
        terms = zip(pairs[pair].tolist(), (np.cos(best), np.sin(best)), strict=True)
        (other, small), (column, large) = sorted(terms, key=lambda term: abs(term[1]))
        slope = -small / large * scale[column] / scale[other]
        return Inequality(column, 0.0, True, other, float(slope))

    def _grid_scores(
        self, standard: np.ndarray, pairs: np.ndarray, angles: np.ndarray, bins: int
    ) -> np.ndarray:
        """Return the scores of shape (pairs, angles)."""
        every = pairs.repeat(len(angles), axis=0), np.tile(angles, len(pairs))
        return self._scores(standard, *every, bins).reshape(len(pairs), -1)

    def _scores(
        self, standard: np.ndarray, pairs: np.ndarray, angles: np.ndarray, bins: int
    ) -> np.ndarray:
        rows, scores = standard.shape[1], np.empty(len(pairs))
        score_directions(
            standard,
            self._labels[:rows],
            self._weights[:rows],
            pairs,
            np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32),
            self._by_purity,
            np.empty(rows, np.int32),
            np.empty((bins + 1, self._classes)),
            np.empty((4, self._classes)),
            scores,
        )
        return scores

    def _placed(self, cut: Inequality, columns: np.ndarray) -> Split:
        """Give a cut its best offset, and the side that leaves the rows with gaps best off."""
        heights = cut.heights(columns)
        order, present = np.argsort(heights), np.count_nonzero(~np.isnan(heights))
        if not present:
            return Split(cut, -np.inf)
        counts = np.zeros((self._classes, len(order)))
        counts[self._labels[order], np.arange(len(order))] = self._weights[order]
        running, heights = counts.cumsum(axis=1), heights[order[:present]]
        below, total = running[:, :present], running[:, -1:]
        sides = [below] if present == len(order) else [below, below + total - below[:, -1:]]
        scores = np.array([self._score(side) + self._score(total - side) for side in sides])
        scores[:, np.flatnonzero(heights[1:] == heights[:-1])] = -np.inf
        gaps_are_below, last = np.unravel_index(scores.argmax(), scores.shape)
        # A cut beyond the highest value tells only whether there is a gap.
        beyond = heights[-1] + (np.ptp(heights) or abs(heights[-1]) or 1)
        offset = (heights[last] + np.append(heights, beyond)[last + 1]) / 2
        gain = scores[gaps_are_below, last] - self._score(total)[0]
        return Split(cut._replace(offset=float(offset), is_above=bool(gaps_are_below)), float(gain))

    def _score(self, counts: np.ndarray) -> np.ndarray:
        if self._by_purity:
            return (counts**2).sum(axis=0) / (abs(counts).sum(axis=0) + 1e-300)
        return counts.max(axis=0)


def _slants(steps: int) -> np.ndarray:
    """Return angles that divide a half turn evenly, without those of the two axes."""
    return np.pi * np.delete(np.arange(steps), [0, steps // 2]) / steps


def _standardised(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns in robust standard units, in float32, and those units."""
    few = np.sort(columns[:, :_SCALING_ROWS], axis=1)  # NaN sorts last.
    ranks = np.outer(np.count_nonzero(~np.isnan(few), axis=1), [0.1, 0.5, 0.9]).astype(int)
    low, center, high = np.nan_to_num(np.take_along_axis(few, ranks, axis=1).T)
    offsets, scale = columns - center[:, None], (high - low) / 2
    is_flat = scale == 0
    scale[is_flat] = np.fmax.reduce(abs(offsets[is_flat]), axis=1)
    scale = np.where(scale > 0, scale, 1)
    return (offsets / scale[:, None]).clip(-1e9, 1e9).astype(np.float32, order="C"), scale
