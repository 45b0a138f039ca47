"""The rule behind a network's l2="auto"."""

import numpy as np
from scipy.spatial.distance import cdist

from demarcate.data.holdout import with_groups
from demarcate.data.inputs import Inputs
from demarcate.data.sampling import sampled
from demarcate.data.training_set import TrainingSet

_ASKED_ROWS = 200
_KNOWN_ROWS = 2000
_VOTERS = 31
_MOST_ROWS_TO_GROUP = 200_000
_LEAST_DECAY = 0.01
# The decay for each unit of overlap: where the boundary has fine detail, and where it has none.
_INTRICATE, _PLAIN = 3.0, 10.0


def automatic_l2(data: TrainingSet, transform: Inputs, rng: np.random.Generator) -> float:
    """Choose the decay from the fraction of rows whose nearest neighbour is of another class.

    Classes that overlap need a smooth boundary; classes that do not can afford a sharp one. Too
    few rows on an intricate boundary look like overlap too, but there a vote among many
    neighbours does worse than the nearest alone, whereas under true overlap it does better.
    """
    if len(data) < 2:
        return 1.0
    # Among very many rows, a sample has few dependent ones, and the decay is next to nothing.
    data = with_groups(data) if len(data) <= _MOST_ROWS_TO_GROUP else data
    known = rng.permutation(sampled(np.sort(data.order), _KNOWN_ROWS, rng))
    inputs, labels = transform(data.X[known]), data.labels[known]
    distances, truth = cdist(inputs[:_ASKED_ROWS], inputs, "sqeuclidean"), labels[:_ASKED_ROWS]
    # A row's own group would make any boundary look clean.
    groups = known if data.groups is None or np.ptp(data.groups[known]) == 0 else data.groups[known]
    distances[groups[:_ASKED_ROWS, None] == groups] = np.inf
    overlap = np.mean(labels[distances.argmin(axis=1)] != truth)
    factor = _INTRICATE
    if overlap and len(known) > 2 * _VOTERS:
        plainness = overlap / max(_vote_error(distances, labels), overlap)
        factor = max(_PLAIN * plainness**3, _INTRICATE)
    # Copies of a row are no further evidence.
    rows = len(data)
    if data.groups is not None and data.grouping == "copies":
        rows = len(np.unique(data.groups[data.order]))
    return float(_LEAST_DECAY + factor * overlap) / rows


def _vote_error(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return the error of a majority vote among each row's neighbours. A tie counts as right."""
    is_voter = distances <= np.partition(distances, _VOTERS - 1, axis=1)[:, _VOTERS - 1, None]
    (rows, voters), classes = np.nonzero(is_voter), labels.max() + 1
    votes = np.bincount(rows * classes + labels[voters], minlength=len(distances) * classes)
    votes = votes.reshape(-1, classes)
    return float(np.mean(votes[range(len(votes)), labels[: len(votes)]] < votes.max(axis=1)))
