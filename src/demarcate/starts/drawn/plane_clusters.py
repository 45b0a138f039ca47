"""The clusters that rows form in the plane of two columns.

Gaussians can tell overlapping clusters apart, even in a small sample, so they are used where they
fit. Otherwise clusters are the peaks of a nearest-neighbour density, and may have any shape.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, KDTree
from scipy.special import logsumexp, softmax

from demarcate.starts.background import MixtureParts, fit_density, fit_groups

NO_CLUSTER = -1
_FEWEST_POINTS = 4
_GAUSSIAN_POINTS = 3000
# How far the mean log-likelihood may fall short of that of an unconstrained mixture.
_TOLERATED_DIVERGENCE = 0.03
# The least mean responsibility of a Gaussian for its own points.
_SEPARATION = 0.8
_NEIGHBOURS = 8, 64
_LINKS = 10
# The log of the ratio of a peak to its saddle that sampling noise rarely reaches.
_PROMINENCE = 0.55
# The lower quartile of the points' densities over the top decile: 0.28 if Gaussian, 1 if uniform.
_PLATEAU = 0.5


class PlaneClusters(NamedTuple):
    """The clusters of some points.

    Attributes
    ----------
    labels : ndarray of int, shape (points,)
        Each point's cluster, or `NO_CLUSTER` where the density is flat.
    heights : ndarray of shape (points,)
        The density at each point, from 0 at the foot of its cluster to 1 at the peak.
    """

    labels: np.ndarray
    heights: np.ndarray


def gaussian_clusters(
    points: np.ndarray, groups: list[np.ndarray], rng: np.random.Generator
) -> PlaneClusters | None:
    """Return a cluster for each group if the points are that many distinct Gaussians, else None.

    Parameters
    ----------
    points : ndarray of shape (points, 2)
        In random order.
    groups : list of ndarray of bool, shape (points,)
        The points on which each Gaussian starts.
    """
    sample = points[:_GAUSSIAN_POINTS]
    starts = [sample[group[: len(sample)]] for group in groups]
    if len(starts) < 2 or min(map(len, starts)) < _FEWEST_POINTS:
        return None
    gaussians = fit_groups(sample, starts)
    posteriors = softmax(gaussians.log_densities(sample), axis=1)
    if ((posteriors**2).sum(axis=0) <= _SEPARATION * posteriors.sum(axis=0)).any():
        return None
    free = fit_density(sample, np.ones(len(sample)), True, rng)
    uniform = -np.log(ConvexHull(sample).volume)
    if _log_likelihood(gaussians, sample) < max(
        _log_likelihood(free, sample) - _TOLERATED_DIVERGENCE, uniform
    ):
        return None
    labels = gaussians.log_densities(points).argmax(axis=1)
    distances = gaussians.distances(points, gaussians.means)[np.arange(len(points)), labels]
    return PlaneClusters(labels, np.exp(-distances / 2))


def _log_likelihood(gaussians: MixtureParts, points: np.ndarray) -> float:
    return float(logsumexp(gaussians.log_densities(points), axis=1).mean() - np.log(2 * np.pi))


def density_clusters(points: np.ndarray) -> PlaneClusters:
    """Return the clusters of points, shape (points, 2), whose columns have comparable scales."""
    labels, heights = np.full(len(points), NO_CLUSTER), np.zeros(len(points))
    count = int(np.clip(len(points) ** 0.5, *_NEIGHBOURS))
    if len(points) <= count:
        return PlaneClusters(labels, heights)
    distances, neighbours = KDTree(points).query(points, count + 1)
    links = neighbours[:, : _LINKS + 1]
    log_density = -2 * np.log(np.maximum(distances[:, -1], 1e-9))[links].mean(axis=1)
    peaks, density = _peaks(log_density, links), np.exp(log_density)
    for number, peak in enumerate(np.unique(peaks)):
        own = peaks == peak
        low, high = np.quantile(density[own], [0.25, 0.9])
        # The foot is the highest saddle toward another cluster.
        foot = (np.minimum(density[own, None], density[links[own]]) * ~own[links[own]]).max()
        if own.sum() >= count and low < _PLATEAU * high and foot < density[peak]:
            labels[own] = number
            heights[own] = np.maximum(density[own] - foot, 0) / (density[peak] - foot)
    return PlaneClusters(labels, heights)


def _peaks(log_density: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Return the point at the top of each point's cluster.

    From the densest down, each point joins its densest neighbour. Where clusters meet, one that
    hardly rises above the meeting point is merged into the highest.
    """
    levels, parent = log_density.tolist(), dict[int, int]()

    def top(point: int) -> int:
        while parent[point] != point:
            point = parent[point]
        return point

    for point in np.argsort(-log_density).tolist():
        higher = [other for other in links[point].tolist() if other in parent]
        parent[point] = top(max(higher, key=levels.__getitem__)) if higher else point
        tops = {top(other) for other in higher}
        for other in tops:
            if levels[other] - levels[point] < _PROMINENCE:
                parent[other] = max(tops, key=levels.__getitem__)
    return np.array([top(point) for point in range(len(levels))])
