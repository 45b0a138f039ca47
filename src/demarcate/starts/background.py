"""A mixture's background: Gaussians for the unlabelled rows that belong to no class."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import softmax

from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.models.clusters import Cluster, cluster_of
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage, floored
from demarcate.starts.gaussians import ClassSamples, mixture_problem
from demarcate.trainers import EM
from demarcate.training.loop import Problem, Run, Start, plan_stages

_BROAD_SHARE = 0.02
_BROAD_VARIANCE = 3.0
_SURVEY_ROWS = 3000
_CLIMBING_STEPS = 50


class Blobs(NamedTuple):
    """A mixture under construction: means (K, d), covariances (K, d, d), mass (K, classes)."""

    means: np.ndarray
    covariances: np.ndarray
    mass: np.ndarray

    @classmethod
    def of(cls, mixture: Mixture, parameters: np.ndarray) -> Self:
        """Take a mixture apart."""
        mass = mixture.weights(parameters) * mixture.priors(parameters)
        return cls(mixture.views(parameters).means, mixture.covariances(parameters), mass)

    def plus(self, clusters: Sequence[Cluster], owners: np.ndarray) -> Self:
        """Add Gaussians, of which each class takes the part given in `owners`.

        One more entry there than there are classes opens a class for the background.
        """
        mass = np.pad(self.mass, ((0, 0), (0, len(owners) - self.mass.shape[1])))
        return type(self)(
            np.array([*self.means, *(c.mean for c in clusters)]),
            np.array([*self.covariances, *(c.scatter / c.mass for c in clusters)]),
            np.array([*mass, *(c.mass * owners for c in clusters)]),
        )

    def with_broad(self, pooled: Cluster, owners: np.ndarray) -> Self:
        """Add a last Gaussian that is wider than the `pooled` rows."""
        mass = _BROAD_SHARE * self.mass.sum()
        variances = _BROAD_VARIANCE * np.diag(np.diag(pooled.scatter)) / pooled.mass
        return self.plus([Cluster(mass, pooled.mean, mass * variances)], owners)

    def clusters(self, mass: float) -> list[Cluster]:
        """Return the Gaussians as clusters of rows that weigh `mass` in all."""
        parts = zip(mass * self.mass.sum(axis=1), self.means, self.covariances, strict=True)
        return [Cluster(weight, mean, weight * covariance) for weight, mean, covariance in parts]

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Return each Gaussian's log-density with its mass, (points, K), up to a constant."""
        peaks = np.log(self.mass.sum(axis=1)) - np.linalg.slogdet(self.covariances)[1] / 2
        return peaks - self._distances(points, self.means) / 2

    def hills(self) -> np.ndarray:
        """Number the Gaussians, with one number for all whose means lead up to the same top."""
        precisions, tops = np.linalg.inv(self.covariances), self.means
        pulls = np.einsum("kij,kj->ki", precisions, self.means)
        # Each step goes to the top of the parabola that touches the log-density from below.
        for _ in range(_CLIMBING_STEPS):
            shares = softmax(self.heights(tops), axis=1)
            curvatures = np.tensordot(shares, precisions, 1)
            tops = np.linalg.solve(curvatures, (shares @ pulls)[..., None])[..., 0]
        return connected_components(self._distances(tops, tops) < 0.25, directed=False)[1]

    def _distances(self, points: np.ndarray, centres: np.ndarray) -> np.ndarray:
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


def survey(X: np.ndarray, weights: np.ndarray, full: bool, rng: np.random.Generator) -> Blobs:
    """Return a mixture for the density of some scaled rows, of the size that they support."""
    labels = np.zeros(len(X), np.int16)
    examples = TrainingSet(X, labels, weights, np.zeros(1), np.arange(len(X)))
    samples, strength = ClassSamples(examples, np.asarray, _SURVEY_ROWS, rng), float(X.shape[1])
    counts = samples.choose_counts(full, strength, rng)
    mixture, start, target = samples.start(counts, 0, full, np.ones(1), rng)
    inputs, weights = samples.groups[0]
    rows, run = PackedRows.pack(inputs, labels, weights), Run(start, rng)
    problem = mixture_problem(mixture, rows, Shrinkage(target, strength))
    deque(run.steps(problem, plan_stages([EM(tol=1e-4)], mixture.default_loss)), 0)
    return Blobs.of(mixture, run.parameters)


def with_background(start: Start, samples: ClassSamples) -> Start:
    """Return a mixture's start with a hidden class of one broad Gaussian."""
    mixture = start.model
    assert isinstance(mixture, Mixture)
    hidden = np.eye(mixture.classes + 1)[-1]
    blobs = Blobs.of(mixture, start.parameters).with_broad(cluster_of(*samples.pooled), hidden)
    return Start(*blobs.build(mixture.full, mixture.floor), start.anchor)


def holding(problem: Problem, locked: int, broad: bool) -> Problem:
    """Freeze the first `locked` Gaussians, and a last `broad` one, which would else shrink."""
    assert isinstance(problem.model, Mixture)
    free, held = problem.free.copy(), [*range(locked), *[-1] * broad]
    views = problem.model.views(free)
    views.means[held] = views.log_variances[held] = views.shears[held] = False
    return replace(problem, free=free)
