"""A mixture's starts: from clusters in the data, or from given Gaussians."""

from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from demarcate.classifiers.settings import finite_array
from demarcate.data.classes import Classes
from demarcate.data.inputs import Scaling
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_PARAMETERS
from demarcate.models.clusters import (
    Cluster,
    from_clusters,
    k_means,
    nearest_clusters,
    pooled_spread,
)
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import MixtureObjective, Shrinkage
from demarcate.objective import Penalty
from demarcate.trainers import EM
from demarcate.training.loop import Problem, Run, free_parameters, plan_stages

COUNTS_TO_TRY = (1, 2, 3, 4, 6, 8, 12, 16)


def mixture_problem(
    mixture: Mixture, rows: PackedRows, shrinkage: Shrinkage, frozen: Any = "priors"
) -> Problem:
    """Return the problem of fitting `mixture`."""
    objective = partial(MixtureObjective, mixture=mixture, shrinkage=shrinkage)
    return Problem(
        mixture, objective, rows, Penalty.none(mixture.size), free_parameters(mixture, frozen)
    )


class ClassSamples:
    """Up to `most` scaled rows of each class, from which starts are made."""

    def __init__(
        self, examples: TrainingSet, transform: Any, most: int, rng: np.random.Generator
    ) -> None:
        def draw(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            picks = rows if len(rows) <= most else rng.choice(rows, most, replace=False)
            weights = examples.weights_of(picks)
            return transform(examples.X[picks]), weights / weights.mean()

        self.pooled = draw(examples.order)
        # A class without rows of its own still needs a Gaussian; its prior will be zero.
        rows_of = (examples.of_class(c) for c in range(len(examples.classes)))
        self.groups = [draw(rows) if len(rows) else self.pooled for rows in rows_of]
        together = np.vstack([X for X, _ in self.groups])
        self.variances = (together - together[0]).var(axis=0)

    def start(
        self,
        counts: np.ndarray,
        shared: int,
        full: bool,
        priors: np.ndarray,
        rng: np.random.Generator,
    ) -> tuple[Mixture, np.ndarray, np.ndarray]:
        """Return a mixture on k-means clusters, its parameters, and their pooled covariance."""
        seed = rng.integers(2**63)
        # Every class gets the same random numbers, so that renaming labels changes nothing.
        owned = [
            k_means(*group, min(count, max(len(group[0]) // 2, 1)), np.random.default_rng(seed))
            for group, count in zip(self.groups, counts, strict=True)
        ]
        common = k_means(*self.pooled, min(shared, len(self.pooled[0])), rng)
        spread = pooled_spread([c for group in owned for c in group] + common, self.variances)
        return *from_clusters(owned, common, full, spread, priors), spread[0]

    def spread_around(
        self, means: np.ndarray, members: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pooled covariance of the rows nearest to each mean, and a variance floor."""
        clusters: list[Cluster] = []
        for group, own in zip(self.groups, members.T, strict=False):
            clusters += nearest_clusters(*group, means[own])
        return pooled_spread(clusters, self.variances)

    def choose_counts(
        self, full: bool, shrinkage: float, rng: np.random.Generator, patience: int = 2
    ) -> np.ndarray:
        """Return each class's number of Gaussians by the Bayesian information criterion.

        A class is done after `patience` counts in a row that did not help.
        """
        sizes = np.array([len(X) for X, _ in self.groups])
        labels = np.repeat(np.arange(len(sizes)), sizes)
        X, weights = (np.concatenate(part) for part in zip(*self.groups, strict=True))
        rows, priors = PackedRows.pack(X, labels, weights), sizes / sizes.sum()
        stages = plan_stages([EM(steps=50, tol=1e-3)], Mixture.default_loss)
        best, lowest = np.ones(len(sizes), int), np.full(len(sizes), np.inf)
        misses, each = np.zeros(len(sizes), int), 0
        for count in COUNTS_TO_TRY:
            enough_rows = (count == 1) | (count * (X.shape[1] + 2) <= sizes)
            trying = enough_rows & (misses < patience)
            counts = np.where(trying, count, best)
            if not trying.any() or (count > 1 and (counts.sum() + 1) * each > MAX_PARAMETERS):
                break
            mixture, start, target = self.start(counts, 0, full, priors, rng)
            run = Run(start, rng)
            deque(
                run.steps(mixture_problem(mixture, rows, Shrinkage(target, shrinkage)), stages), 0
            )
            own = mixture.scores(run.parameters, rows)[np.arange(len(X)), labels]
            actual, each = mixture.members.sum(axis=0), mixture.width + 1
            criterion = actual * each * np.log(sizes) - 2 * np.bincount(labels, weights * own)
            better = trying & (criterion < lowest)
            best[better], lowest[better] = actual[better], criterion[better]
            misses = np.where(better, 0, misses + 1)
        return best


@dataclass(eq=False, repr=False)
class Gaussians(BaseEstimator):
    """A mixture's given start, in the data's units. It sets the number of Gaussians.

    Parameters
    ----------
    means : array of shape (K, features)
    covariances : array of shape (K, features, features)
        Or the variances alone: shape (K, features), or (features,) for all Gaussians alike.
    weights : array of shape (K, classes), optional
        Each Gaussian's weight in each class, with the classes in sorted order. A Gaussian with
        weight in several classes is shared by them, and a zero stays zero in training.
    labels : sequence of length K, optional
        Instead of `weights`: each Gaussian's class. A class's Gaussians then weigh the same.
    """

    means: Any
    covariances: Any
    weights: Any = None
    labels: Any = None

    def arrays(
        self, scaling: Scaling, classes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the means, full covariances and weights, checked and in standard units."""
        means, given = (
            finite_array(self.means, "means"),
            finite_array(self.covariances, "covariances"),
        )
        d = len(scaling.scale)
        if means.ndim != 2 or means.shape[1] != d:
            raise DemarcateError(f"means must have shape (Gaussians, {d}), not {means.shape}.")
        if given.shape in {(d,), means.shape}:
            given = np.broadcast_to(given, means.shape)[:, :, None] * np.eye(d)
        if given.shape != (len(means), d, d):
            raise DemarcateError(
                f"covariances must have shape {(len(means), d, d)}, or {means.shape} for "
                f"variances, not {given.shape}."
            )
        covariances = given / np.outer(scaling.scale, scaling.scale)
        for number, covariance in enumerate(covariances, 1):
            if not np.allclose(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] <= 0:
                raise DemarcateError(
                    f"The covariance of Gaussian {number} must be symmetric and positive definite."
                )
        return scaling(means), covariances, self._weights(len(means), classes)

    def _weights(self, count: int, classes: np.ndarray) -> np.ndarray:
        if (self.weights is None) == (self.labels is None):
            raise DemarcateError("Give the Gaussians either labels or weights.")
        if self.labels is None:
            weights = finite_array(self.weights, "weights")
        else:
            owners = Classes(classes).positions(self.labels)
            if (owners < 0).any():
                raise DemarcateError(f"Each Gaussian's label must be one of {classes.tolist()}.")
            weights = (owners[:, None] == np.arange(len(classes))).astype(float)
        if weights.shape != (count, len(classes)) or (weights < 0).any():
            raise DemarcateError(
                f"{count} Gaussians and {len(classes)} classes need {count} labels, or weights of "
                f"shape {(count, len(classes))} that are zero or above."
            )
        if not (weights.any(axis=0).all() and weights.any(axis=1).all()):
            raise DemarcateError("Every class needs a Gaussian, and every Gaussian a class.")
        return weights / weights.sum(axis=0)
