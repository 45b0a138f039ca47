"""Scoring the best split of some rows along each of many directions, from histograms."""

import numpy as np

from demarcate.kernels.compilation import kernel, routine


@routine
def _score(counts: np.ndarray, by_purity: bool) -> float:
    """Return the weight that is right if the side takes its commonest class, or a random row's."""
    total, largest, squares = 1e-300, 0.0, 0.0
    for label in range(len(counts)):
        total += counts[label]
        largest = max(largest, counts[label])
        squares += counts[label] * counts[label]
    return squares / total if by_purity else largest


@kernel
def score_directions(
    columns: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    pairs: np.ndarray,
    factors: np.ndarray,
    by_purity: bool,
    places: np.ndarray,
    histogram: np.ndarray,
    sides: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Write the score of each direction's best split. Rows with a gap may join either side.

    `columns` is (features, rows), in standard units. A direction is a pair of columns and a factor
    for each. A position t falls in the bin of t / (1 + |t|), so that no tail is cut off. The
    scratch arrays are `places` (rows,), `histogram` (bins + 1, classes) and `sides` (4, classes).
    """
    bins, classes = len(histogram) - 1, histogram.shape[1]
    middle, one, for_gaps = np.float32(bins / 2), np.float32(1), np.float32(bins)
    below, above, below_or_gap, above_or_gap = sides[0], sides[1], sides[2], sides[3]
    for direction in range(len(pairs)):
        x, y = columns[pairs[direction, 0]], columns[pairs[direction, 1]]
        a, b = factors[direction, 0], factors[direction, 1]
        for row in range(len(labels)):
            t = a * x[row] + b * y[row]
            place = min(middle + middle * t / (one + abs(t)), for_gaps - one)
            places[row] = np.int32(place if t == t else for_gaps)
        for place in range(bins + 1):
            for label in range(classes):
                histogram[place, label] = 0.0
        for row in range(len(labels)):
            histogram[np.uint32(places[row]), np.uint64(labels[row])] += weights[row]
        gaps = 0.0
        for label in range(classes):
            gaps += histogram[bins, label]
            below[label] = above[label] = 0.0
            for place in range(bins):
                above[label] += histogram[place, label]
        best = 0.0
        for place in range(bins):
            for label in range(classes):
                below[label] += histogram[place, label]
                above[label] = max(above[label] - histogram[place, label], 0.0)
                below_or_gap[label] = below[label] + histogram[bins, label]
                above_or_gap[label] = above[label] + histogram[bins, label]
            best = max(best, _score(below_or_gap, by_purity) + _score(above, by_purity))
            if gaps > 0:
                best = max(best, _score(below, by_purity) + _score(above_or_gap, by_purity))
        scores[direction] = best
