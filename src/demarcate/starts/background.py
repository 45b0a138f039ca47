"""A mixture's background: Gaussians for the unlabelled rows that belong to no class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from demarcate.data.classes import Classes
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.models.clusters import Cluster, cluster_of, pooled_spread
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage, floored
from demarcate.starts.base import InitialModel
from demarcate.starts.class_samples import ClassSamples
from demarcate.trainers import EM
from demarcate.trainers.loop import trained
from demarcate.trainers.problem import TrainingProblem, mixture_problem

_BROAD_FRACTION = 0.02
_BROAD_VARIANCE = 3.0
_DENSITY_ROWS = 3000
_CLIMBING_STEPS = 50


class MixtureParts(NamedTuple):
    """A mixture under construction: means (K, d), covariances (K, d, d), mass (K, classes)."""

    means: np.ndarray
    covariances: np.ndarray
    mass: np.ndarray

    @classmethod
    def empty(cls, features: int, classes: int) -> Self:
        """Return a mixture without Gaussians."""
        return cls(np.empty((0, features)), np.empty(0), np.empty((0, classes)))

    @classmethod
    def of(cls, mixture: Mixture, parameters: np.ndarray) -> Self:
        """Take a mixture apart."""
        mass = mixture.weights(parameters) * mixture.priors(parameters)
        return cls(mixture.views(parameters).means, mixture.covariances(parameters), mass)

    def plus(self, clusters: Sequence[Cluster], owners: np.ndarray) -> Self:
        """Add a Gaussian for each cluster. `owners` has each class's fraction of their mass.

        If it has one entry more than there are classes, the background is added as a class.
        """
        mass = np.pad(self.mass, ((0, 0), (0, len(owners) - self.mass.shape[1])))
        return type(self)(
            np.array([*self.means, *(c.mean for c in clusters)]),
            np.array([*self.covariances, *(c.scatter / c.mass for c in clusters)]),
            np.array([*mass, *(c.mass * owners for c in clusters)]),
        )

    def with_broad(self, pooled: Cluster, owners: np.ndarray) -> Self:
        """Add a last Gaussian that is wider than the `pooled` rows."""
        mass = _BROAD_FRACTION * self.mass.sum()
        variances = _BROAD_VARIANCE * np.diag(np.diag(pooled.scatter)) / pooled.mass
        return self.plus([Cluster(mass, pooled.mean, mass * variances)], owners)

    def clusters(self, mass: float) -> list[Cluster]:
        """Return the Gaussians as clusters of rows that weigh `mass` in all."""
        parts = zip(mass * self.mass.sum(axis=1), self.means, self.covariances, strict=True)
        return [Cluster(weight, mean, weight * covariance) for weight, mean, covariance in parts]

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """Return each Gaussian's log-density with its mass, (points, K), up to a constant."""
        peaks = np.log(self.mass.sum(axis=1)) - np.linalg.slogdet(self.covariances)[1] / 2
        return peaks - self.distances(points, self.means) / 2

    def modes(self) -> np.ndarray:
        """Return a number for each Gaussian, the same for those under one mode of the density."""
        precisions, modes = np.linalg.inv(self.covariances), self.means
        weighted_means = np.einsum("kij,kj->ki", precisions, self.means)
        # Fixed-point iteration climbs from each mean to a mode.
        for _ in range(_CLIMBING_STEPS):
            posteriors = scipy.special.softmax(self.log_densities(modes), axis=1)
            curvatures = np.tensordot(posteriors, precisions, 1)
            modes = np.linalg.solve(curvatures, (posteriors @ weighted_means)[..., None])[..., 0]
        near = self.distances(modes, modes) < 0.25
        return scipy.sparse.csgraph.connected_components(near, directed=False)[1]

    def distances(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """Return the squared distances to a centre for each Gaussian, in that Gaussian's units."""
        pairs = zip(centres, np.linalg.inv(self.covariances), strict=True)
        return np.column_stack([((points - c) @ p * (points - c)).sum(axis=1) for c, p in pairs])

    def build(self, full: bool, floor: np.ndarray) -> tuple[Mixture, np.ndarray]:
        """Return the mixture and its parameters."""
        mixture, totals = Mixture(self.mass > 0, full, floor), self.mass.sum(axis=0)
        covariances = floored(self.covariances, floor, full)
        return mixture, mixture.pack(
            self.means, covariances, self.mass / totals, totals / totals.sum()
        )


def fit_density(
    X: np.ndarray,
    weights: np.ndarray,
    full: bool,
    rng: np.random.Generator,
    count: int | None = None,
    steps: int = EM.steps,
) -> MixtureParts:
    """Return a mixture that fits the density of some scaled rows. BIC chooses a missing `count`."""
    labels = np.zeros(len(X), np.int16)
    data = TrainingSet(X, labels, weights, Classes([0]), np.arange(len(X)))
    samples, strength = ClassSamples(data, np.asarray, rng, _DENSITY_ROWS), float(X.shape[1])
    counts = np.array([count]) if count else samples.choose_counts(full, strength, rng)
    mixture, start, target = samples.start(counts, 0, full, np.ones(1), rng)
    inputs, weights = samples.groups[0]
    rows = PackedRows.pack(inputs, labels, weights)
    problem = mixture_problem(mixture, rows, Shrinkage(target, strength))
    return MixtureParts.of(mixture, trained(problem, start, EM(steps=steps, tol=1e-4)))


def fit_groups(X: np.ndarray, groups: Sequence[np.ndarray]) -> MixtureParts:
    """Return a mixture fitted to some rows by EM, from a Gaussian on each group of them."""
    clusters = [cluster_of(group, np.ones(len(group))) for group in groups]
    target, floor = pooled_spread(clusters, X.var(axis=0))
    mixture, start = MixtureParts.empty(X.shape[1], 1).plus(clusters, np.ones(1)).build(True, floor)
    rows = PackedRows.pack(X, np.zeros(len(X), np.int16))
    problem = mixture_problem(mixture, rows, Shrinkage(target, float(X.shape[1])))
    return MixtureParts.of(mixture, trained(problem, start, EM(tol=1e-4)))


def with_background(start: InitialModel, samples: ClassSamples) -> InitialModel:
    """Return a mixture's start with a hidden class of one broad Gaussian."""
    mixture = start.model
    assert isinstance(mixture, Mixture)
    hidden = np.eye(mixture.classes + 1)[-1]
    parts = MixtureParts.of(mixture, start.parameters).with_broad(
        cluster_of(*samples.pooled), hidden
    )
    return InitialModel(*parts.build(mixture.full, mixture.floor), start.anchor)


def with_frozen(problem: TrainingProblem, gaussians: Sequence[int]) -> TrainingProblem:
    """Return the problem with the means and covariances of some Gaussians frozen."""
    assert isinstance(problem.model, Mixture)
    free = problem.free.copy()
    views = problem.model.views(free)
    views.means[gaussians] = views.log_variances[gaussians] = views.shears[gaussians] = False
    return replace(problem, free=free)
