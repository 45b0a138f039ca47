"""Samples of each class, and the Gaussians and numbers of Gaussians that they suggest."""

from typing import Any

import numpy as np

from demarcate.data.packed_rows import PackedRows
from demarcate.data.sampling import sampled
from demarcate.data.training_set import TrainingSet
from demarcate.limits import MAX_PARAMETERS
from demarcate.models.clusters import (
    Cluster,
    from_clusters,
    k_means,
    nearest_clusters,
    pooled_spread,
)
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage
from demarcate.trainers.em import EM
from demarcate.trainers.loop import trained
from demarcate.trainers.problem import mixture_problem

COUNTS_TO_TRY = (1, 2, 3, 4, 6, 8, 12, 16)
_START_ROWS = 2000


class ClassSamples:
    """Up to `most` scaled rows of each class, from which starts are made."""

    def __init__(
        self, data: TrainingSet, transform: Any, rng: np.random.Generator, most: int = _START_ROWS
    ) -> None:
        def draw(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            picks = sampled(rows, most, rng)
            weights = data.weights_of(picks)
            return transform(data.X[picks]), weights / weights.mean()

        self.pooled = draw(data.order)
        # A class without rows of its own still needs a Gaussian; its prior will be zero.
        rows_of = (data.of_class(c) for c in range(len(data.classes)))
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
        self, means: np.ndarray, component_mask: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pooled covariance of the rows nearest to each mean, and a variance floor."""
        clusters: list[Cluster] = []
        for group, own in zip(self.groups, component_mask.T, strict=False):
            clusters += nearest_clusters(*group, means[own])
        return pooled_spread(clusters, self.variances)

    def choose_counts(
        self, full: bool, shrinkage: float, rng: np.random.Generator, patience: int = 2
    ) -> np.ndarray:
        """Return each class's number of Gaussians by the Bayesian information criterion.

        The search for a class ends after `patience` counts in a row that did not help.
        """
        sizes = np.array([len(X) for X, _ in self.groups])
        labels = np.repeat(np.arange(len(sizes)), sizes)
        X, weights = (np.concatenate(part) for part in zip(*self.groups, strict=True))
        rows = PackedRows.pack(X, labels, weights)
        priors = sizes / sizes.sum()
        best = np.ones(len(sizes), int)
        lowest_bic = np.full(len(sizes), np.inf)
        misses = np.zeros(len(sizes), int)
        parameters_each = 0  # of one Gaussian, known after the first fit
        for count in COUNTS_TO_TRY:
            enough_rows = (count == 1) | (count * (X.shape[1] + 2) <= sizes)
            trying = enough_rows & (misses < patience)
            counts = np.where(trying, count, best)
            is_too_large = count > 1 and (counts.sum() + 1) * parameters_each > MAX_PARAMETERS
            if is_too_large or not trying.any():
                break
            mixture, start, target = self.start(counts, 0, full, priors, rng)
            problem = mixture_problem(mixture, rows, Shrinkage(target, shrinkage))
            fitted = trained(problem, start, EM(steps=50, tol=1e-3))
            own_scores = mixture.scores(fitted, rows)[np.arange(len(X)), labels]
            log_likelihoods = np.bincount(labels, weights * own_scores)
            components = mixture.component_mask.sum(axis=0)
            parameters_each = mixture.width + 1
            bic = components * parameters_each * np.log(sizes) - 2 * log_likelihoods
            better = trying & (bic < lowest_bic)
            best[better] = components[better]
            lowest_bic[better] = bic[better]
            misses = np.where(better, 0, misses + 1)
        return best
