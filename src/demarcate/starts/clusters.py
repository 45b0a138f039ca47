"""A mixture's start from the clusters of all rows, which the labelled ones then name."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from demarcate.data.sampling import sampled
from demarcate.models.clusters import pooled_spread
from demarcate.settings.setting import setting
from demarcate.starts.background import MixtureParts, fit_density
from demarcate.starts.base import InitialModel, Start, StartRequest

_MOST_ROWS = 3000
_ROWS_PER_CLUSTER = 8
_EM_STEPS = 20
_NAMING_STEPS = 5
# Each cluster's classes have a prior worth this many labels.
_PRIOR_LABELS = 0.01
# A class with less of a cluster than this gets no term for it, which keeps the model small.
_LEAST_FRACTION = 0.05


@dataclass(eq=False, repr=False)
class Clusters(Start):
    """Gaussians on the clusters of all rows, shared among the classes as their labels say.

    The labels do not move the clusters (Miller and Uyar, 1997), so it does not matter how the
    labelled rows were chosen. Several clusterings are averaged, since no one count is right.
    """

    name = "clusters"
    family = "mixture"

    counts: Any = setting(
        (8, 12, 16, 24, 32),
        "The number of clusters in each clustering.",
        int,
        low=1,
        forms=("list", "one"),
    )

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield mixtures of the clusterings, which are seeded anew each time."""
        data, labelled = request.data, request.data.labelled()
        rows, known = sampled(data.order, _MOST_ROWS, rng), labelled.thinned(_MOST_ROWS, rng).order
        X, weights = request.inputs(data.X[rows]), data.weights_of(rows)
        known_X = request.inputs(data.X[known])
        labels = np.eye(len(data.classes))[data.labels[known]] * data.weights_of(known)[:, None]
        counts = np.minimum(self.counts, max(len(X) // _ROWS_PER_CLUSTER, 1))
        while True:
            clusterings = [
                fit_density(X, weights, request.full, rng, count, _EM_STEPS)
                for count in np.unique(counts)
            ]
            named = [_named(each, known_X, labels) for each in clusterings]
            together = MixtureParts(*map(np.concatenate, zip(*named, strict=True)))
            target, floor = pooled_spread(together.clusters(len(X) / len(named)), X.var(axis=0))
            yield InitialModel(*together.build(request.full, floor), target)


def _named(clusters: MixtureParts, X: np.ndarray, labels: np.ndarray) -> MixtureParts:
    """Share each cluster's mass among the classes, by EM on rows with one-hot, weighted labels."""
    responsibilities = scipy.special.softmax(clusters.log_densities(X), axis=1)
    prior = _PRIOR_LABELS * (labels.sum(axis=0) + 1) / (labels.sum() + labels.shape[1])
    fractions = np.ones((len(clusters.means), labels.shape[1]))
    for _ in range(_NAMING_STEPS):
        explaining = responsibilities * fractions[:, labels.argmax(axis=1)].T
        mass = (explaining / explaining.sum(axis=1, keepdims=True)).T @ labels + prior
        fractions = mass / mass.sum(axis=1, keepdims=True)
    is_largest = (fractions == fractions.max(axis=0)) | (
        fractions == fractions.max(axis=1)[:, None]
    )
    fractions *= is_largest | (fractions >= _LEAST_FRACTION)
    return clusters._replace(mass=clusters.mass * fractions)
