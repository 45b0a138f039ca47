"""Weights that make labelled rows stand for the unlabelled ones, however they were chosen."""

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.sampling import sampled
from demarcate.data.training_set import TrainingSet

_MOST_ROWS = 1000


def unlabelled_sample(data: TrainingSet) -> np.ndarray:
    """Return some of the unlabelled rows, or none unless they are the majority."""
    rows = data.of_class(UNLABELLED)
    return sampled(rows, _MOST_ROWS) if 2 * len(rows) > len(data) else rows[:0]


def importance_weights(labelled: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """Return a weight for each labelled row, given a model's probabilities for both kinds.

    Rows that were chosen for being doubtful overstate the error. So they are put into bins of
    confidence, and each bin gets the weight of the rows that it holds (post-stratification).
    """
    own, others = labelled.max(axis=1), unlabelled.max(axis=1)
    bins = max(round(np.sqrt(len(own)) / 2), 1)
    edges = np.sort(own)[np.arange(1, bins) * len(own) // bins]
    of_row = np.searchsorted(edges, own, "right")
    counts = np.bincount(of_row, minlength=bins)
    # The labelled rows belong to the table too, which keeps every weight above zero.
    totals = counts + np.bincount(np.searchsorted(edges, others, "right"), minlength=bins)
    weights = totals[of_row] / counts[of_row]
    return weights / weights.mean()
