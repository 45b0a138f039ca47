"""A mixture's background: Gaussians for the unlabelled rows that belong to no class."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from demarcate.classifiers.examples import Examples
from demarcate.classifiers.mixture_starts import ClassSamples, mixture_problem
from demarcate.classifiers.training import Run, plan_stages
from demarcate.models.clusters import Cluster
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage, floored
from demarcate.rows import Rows
from demarcate.trainers import EM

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
    examples = Examples(X, labels, weights, np.zeros(1), np.arange(len(X)))
    samples, strength = ClassSamples(examples, np.asarray, _SURVEY_ROWS, rng), float(X.shape[1])
    counts = samples.choose_counts(full, strength, rng)
    mixture, start, target = samples.start(counts, 0, full, np.ones(1), rng)
    inputs, weights = samples.groups[0]
    rows, run = Rows.pack(inputs, labels, weights), Run(start, rng)
    problem = mixture_problem(mixture, rows, Shrinkage(target, strength))
    deque(run.steps(problem, plan_stages([EM(tol=1e-4)], mixture.default_loss)), 0)
    return Blobs.of(mixture, run.parameters)


def apart_from(density: Blobs, places: np.ndarray) -> np.ndarray:
    """Return which Gaussians lie on a hill of the density on which none of the `places` does."""
    precisions = np.linalg.inv(density.covariances)
    heights = np.log(density.mass[:, 0]) + np.linalg.slogdet(precisions)[1] / 2

    def distances(points: np.ndarray, to: np.ndarray) -> np.ndarray:
        offsets = points[:, None] - to
        return np.einsum("pki,kij,pkj->pk", offsets, precisions, offsets, optimize=True)

    # Each step goes to the top of the parabola that touches the log-density from below.
    tops = np.vstack([density.means, places])
    pulls = np.einsum("kij,kj->ki", precisions, density.means)
    for _ in range(_CLIMBING_STEPS):
        shares = softmax(heights - distances(tops, density.means) / 2, axis=1)
        curvatures = np.tensordot(shares, precisions, 1)
        tops = np.linalg.solve(curvatures, (shares @ pulls)[..., None])[..., 0]
    own, taken = np.split(tops, [len(heights)])
    return distances(taken, own).min(axis=0) > 1
