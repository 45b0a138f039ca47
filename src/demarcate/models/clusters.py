"""A mixture's start from the data: k-means within each class, and the spread that it finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from demarcate.kernels.clusters import move_centres, seed_centres
from demarcate.models.mixture import Mixture, check_size
from demarcate.models.mixture_objective import floored

_DRAWS = 3
_LLOYD_STEPS = 7
# The variance floor: a fraction of the variance within clusters, at least this of the column's.
_RELATIVE_FLOOR = 1e-6
_LEAST_FLOOR = 1e-18


class Cluster(NamedTuple):
    """The total weight of some rows, their mean, and their weighted sum of squares about it."""

    mass: float
    mean: np.ndarray
    scatter: np.ndarray


def cluster_of(X: np.ndarray, weights: np.ndarray) -> Cluster:
    """Summarise rows of positive weight."""
    mass = float(weights.sum())
    mean = np.einsum("r,ri->i", weights, X) / mass
    residuals = X - mean
    return Cluster(mass, mean, np.einsum("ri,rj->ij", residuals * weights[:, None], residuals))


def nearest_clusters(
    X: np.ndarray, weights: np.ndarray, centres: np.ndarray, steps: int = 1
) -> list[Cluster]:
    """Group the rows by their nearest centre, which then moves to their mean, `steps` times.

    A centre that no row is nearest to is dropped.
    """
    means, (count, features) = np.array(centres, np.float64, order="C"), centres.shape
    mass, scatters = np.empty(count), np.zeros((count, features, features))
    move_centres(*_for_kernels(X, weights), steps, means, mass, scatters, np.zeros((3, len(X))))
    return [Cluster(float(mass[k]), means[k], scatters[k]) for k in np.flatnonzero(mass)]


def k_means(
    X: np.ndarray, weights: np.ndarray, count: int, rng: np.random.Generator
) -> list[Cluster]:
    """Return `count` clusters, or fewer if there are too few distinct rows."""
    if count <= 1:
        return [cluster_of(X, weights)] if count else []
    centres, lots = np.empty((count, X.shape[1])), rng.random((count, _DRAWS))
    found = seed_centres(*_for_kernels(X, weights), lots, centres, np.zeros((3, len(X))))
    return nearest_clusters(X, weights, centres[:found], _LLOYD_STEPS)


def _for_kernels(X: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.ascontiguousarray(X.T, np.float64), np.ascontiguousarray(weights, np.float64)


def pooled_spread(
    clusters: Sequence[Cluster], variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the covariance within clusters, and a variance floor relative to it.

    `variances` are those of the whole columns; weights are taken to average 1.
    With few rows the correlations are damped, so that the result is always invertible.
    """
    freedom = sum(cluster.mass for cluster in clusters) - len(clusters)
    features, constant = len(variances), variances == 0
    if freedom < 1:
        pooled = np.diag(variances / len(clusters) ** 2)
    else:
        pooled = np.sum([cluster.scatter for cluster in clusters], axis=0) / freedom
        damping = features / (features + freedom)
        pooled = (1 - damping) * pooled + damping * np.diag(np.diag(pooled))
    # In a constant column every Gaussian gets the same variance, so it favours no class.
    floor = np.maximum(_RELATIVE_FLOOR * np.diag(pooled), _LEAST_FLOOR * variances)
    floor[constant] = 1.0
    return pooled + np.diag(floor), floor


def from_clusters(
    owned: Sequence[Sequence[Cluster]],
    shared: Sequence[Cluster],
    full: bool,
    spread: tuple[np.ndarray, np.ndarray],
    priors: np.ndarray,
) -> tuple[Mixture, np.ndarray]:
    """Return a mixture with a Gaussian on each class's clusters and on each shared one."""
    target, floor = spread
    clusters = [cluster for group in [*owned, shared] for cluster in group]
    check_size(len(clusters), len(floor), full)
    owners = np.repeat(np.arange(len(owned)), [len(group) for group in owned])
    component_mask = np.ones((len(clusters), len(owned)), bool)
    component_mask[: len(owners)] = owners[:, None] == np.arange(len(owned))
    mass = np.array([cluster.mass for cluster in clusters])
    weights = np.where(component_mask, mass[:, None], 0.0)
    weights[len(owners) :] *= priors
    scatters = np.array([cluster.scatter for cluster in clusters])
    covariances = floored((scatters + target) / (mass[:, None, None] + 1), floor, full)
    mixture = Mixture(component_mask, full, floor)
    means = np.array([cluster.mean for cluster in clusters])
    return mixture, mixture.pack(means, covariances, weights / weights.sum(axis=0), priors)
