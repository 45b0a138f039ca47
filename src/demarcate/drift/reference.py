"""What a model keeps of its training rows: a small mixture for each class, and never a row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from demarcate.data.sampling import sample_rows
from demarcate.data.steps import Scaling
from demarcate.drift.jitter import jittered, needed_jitter
from demarcate.drift.student import (
    FREEDOM,
    Expectation,
    Sample,
    StudentMixture,
    maximised,
)
from demarcate.models.clusters import Cluster, cluster_of, k_means, pooled_spread

#: Of a wider table, only this many columns are described.
MOST_COLUMNS = 40
#: A column whose range is beyond this or its inverse is not described: its square could overflow.
WIDEST_RANGE = 1e100
#: The odds that a label which comes with a batch is wrong.
WRONG_LABEL = 0.02
_ENOUGH_ROWS, _LEAST_ROWS_OF_A_CLASS = (1500, 4000), 100
# More rows than this for each parameter of one component a class would only cost time.
_ROWS_FOR_A_PARAMETER = 125
_BLOCK_ROWS = 4000
_MOST_COMPONENTS = 6
_MOST_PARAMETERS = 100_000
_MOST_EM_STEPS, _EM_TOLERANCE = 20, 0.004
# The mean and spread of fewer rows than this would give those rows away.
_FEWEST_ROWS = 3
# A column with fewer values is a scale of levels, to which a gain and an offset do not apply.
_FEWEST_VALUES = 10
# The least variance, as a share of that within components, so that ties do not become spikes.
_FLOOR = 1e-3
# A component's prior variance is at most this many times its own.
_WIDEST_PRIOR = 4.0
_PRIOR_DISCOUNT = 0.25
_TAIL_GAIN = 0.01
_MOST_RESCALINGS, _NEGLIGIBLE_RESCALING = 10, 0.01
_DIGITS = 7


@dataclass(frozen=True, eq=False)
class Reference:
    """Where each class's training rows lay, in the columns that are measurements.

    Attributes
    ----------
    columns : ndarray of int
        The positions of those columns.
    scaling : Scaling
        From their own units to the standard units of `mixture`.
    shares : ndarray of shape (classes,)
        Each class's share of the rows.
    rows : int
        The number of rows that `mixture` was fitted to.
    inflation : float
        The factor from its scale matrices to the covariances that `typicality` assumes.
    jitter : ndarray of shape (columns,)
        The noise that was added to the rows, and that a batch needs too. See `needed_jitter`.
    prior_rows : float
        The weight with which each component's scale matrix was shrunk toward the pooled one.
    own_gain : float
        The log-likelihood for each row that a map gains on the training rows themselves.
    """

    columns: np.ndarray
    scaling: Scaling
    mixture: StudentMixture
    shares: np.ndarray
    rows: int
    inflation: float
    jitter: np.ndarray
    prior_rows: float
    own_gain: float = 0.0

    @classmethod
    def fit(
        cls, X: np.ndarray, labels: np.ndarray, shares: np.ndarray, ranked: np.ndarray
    ) -> Self | None:
        """Describe labelled rows, or return None if no column is a measurement.

        `ranked` lists the columns that may be used, the most important first. A class of one
        or two rows is left out.
        """
        classes, rng = len(shares), np.random.default_rng(0)
        by_class = [np.flatnonzero(labels == c) for c in range(classes)]
        enough = np.clip(_ROWS_FOR_A_PARAMETER * classes * _size(len(ranked)), *_ENOUGH_ROWS)
        quota = [max(enough * len(own) // len(X), _LEAST_ROWS_OF_A_CLASS) for own in by_class]
        rows = np.concatenate(
            [own[sample_rows(len(own), n)] for own, n in zip(by_class, quota, strict=True)]
        )
        X, labels = X[rows].astype(np.float64), labels[rows]
        measured = [j for j in ranked if _is_measurement(X[:, j])]
        most = min(MOST_COLUMNS, int(np.sqrt(2 * _MOST_PARAMETERS / classes)))
        if not len(columns := np.sort(measured[:most])):
            return None
        kept = ~np.isnan(X[:, columns]).all(axis=1)
        kept &= np.bincount(labels, kept)[labels] >= _FEWEST_ROWS
        X, labels = X[kept][:, columns], labels[kept]
        if not (filled := ~np.isnan(X).all(axis=0)).any():
            return None
        X, columns = X[:, filled], columns[filled]
        standard = Scaling.standard(X)
        jitter = needed_jitter(Z := standard(X), labels)
        sample = Sample(jittered(Z, jitter), labels)
        clusters = _k_means(sample, 1, rng)
        prior_rows = _prior_rows(clusters[0])
        single = _fitted(sample, *clusters, prior_rows)
        several = _fitted(sample, *_k_means(sample, _MOST_COMPONENTS, rng), prior_rows)
        mixture = _rounded(_rescaled(_simplest(single, several, sample), sample, prior_rows))
        inflation = _inflation(sample, mixture, shares, prior_rows)
        return cls(columns, standard, mixture, shares, len(sample), inflation, jitter, prior_rows)

    @property
    def undescribed(self) -> float:
        """The share of the classes that `mixture` lacks. Their rows may lie anywhere."""
        return float(np.delete(self.shares, self.mixture.owners).sum())

    def standard(self, X: np.ndarray) -> np.ndarray:
        """Return the described columns of a model's rows, in standard units."""
        return self.scaling(X[:, self.columns])

    def sample(
        self, Z: np.ndarray, labels: np.ndarray | None = None, gains: np.ndarray | None = None
    ) -> Sample:
        """Prepare a batch's rows for comparison with `mixture`. Their labels may be wrong."""
        return Sample(jittered(Z, self.jitter, gains), labels, WRONG_LABEL)

    def probabilities(self, Z: np.ndarray, mixture: StudentMixture) -> np.ndarray:
        """Classify rows with a mixture, as if all classes were equally common."""
        equal, owned = np.ones(len(self.shares)), np.eye(len(self.shares))[mixture.owners]
        blocks = np.array_split(Z, 1 + len(Z) // _BLOCK_ROWS)
        return np.vstack(
            [Sample(b).expect(mixture, equal).responsibilities.T @ owned for b in blocks]
        )

    def left_out_probabilities(self, Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Like `probabilities` for the training rows, but with each left out of the fit."""
        mixture, sample, equal = self.mixture, Sample(Z), np.ones(len(self.shares))
        found = sample.expect(mixture, equal)
        own = found.responsibilities * (mixture.owners[:, None] == labels)
        own /= own.sum(axis=0) + 1e-300
        distances, determinants = _left_out(sample, found.distances, own, self.prior_rows)
        ratios = (FREEDOM + distances) / (FREEDOM + found.distances)
        changes = ratios ** (-(FREEDOM + sample.present) / 2) / np.sqrt(determinants)
        joint = (found.responsibilities * changes).T @ np.eye(len(equal))[mixture.owners]
        return joint / joint.sum(axis=1, keepdims=True)

    def typicality(self, Z: np.ndarray, mixture: StudentMixture) -> np.ndarray:
        """Return the chance that the nearest component, as a Gaussian, gives a row this far."""
        blocks = np.array_split(Z, 1 + len(Z) // _BLOCK_ROWS)
        return np.concatenate(
            [self.p_values(s, s.expect(mixture, self.shares)) for s in map(Sample, blocks)]
        )

    def p_values(self, sample: Sample, found: Expectation) -> np.ndarray:
        """Return `typicality` for rows whose distances are known."""
        nearest = found.distances.min(axis=0) / self.inflation
        return scipy.special.chdtrc(np.maximum(sample.present, 1), nearest)


def _size(width: int) -> int:
    """Return the number of one component's parameters."""
    return (width + 1) * (width + 2) // 2


def _is_measurement(values: np.ndarray) -> bool:
    present = values[~np.isnan(values)]
    if not (
        len(present) and 1 / WIDEST_RANGE < present.max() / 2 - present.min() / 2 < WIDEST_RANGE
    ):
        return False
    # Most measurements show it in their first few values, which saves sorting them all.
    return any(len(np.unique(some)) >= _FEWEST_VALUES for some in (present[:50], present))


def _fitted(
    sample: Sample, clusters: list[Cluster], owners: np.ndarray, prior_rows: float
) -> tuple[StudentMixture, np.ndarray]:
    """Run EM from some clusters. Return the components, and each row's log-density."""
    pooled, equal = _pooled(clusters), np.ones(owners.max() + 1)
    mass, means, scatters = map(np.array, zip(*clusters, strict=True))
    scales = (scatters + prior_rows * pooled) / (mass + prior_rows)[:, None, None]
    # That is about the scale matrix which fits a Gaussian of this covariance best.
    scales *= 1 - 2 / (FREEDOM + len(pooled) + 2)
    mixture = StudentMixture(owners, mass / np.bincount(owners, mass)[owners], means, scales)
    variances, before = np.diag(pooled), -np.inf
    for _ in range(_MOST_EM_STEPS):
        found = sample.expect(mixture, equal)
        # In a skewed column, the pooled variance would swamp that of a narrow component.
        ratios = mixture.scales.diagonal(axis1=1, axis2=2) / variances
        narrowing = np.sqrt(np.clip(_WIDEST_PRIOR * ratios, _FLOOR, 1))[:, None]
        better = maximised(
            mixture, found, pooled * narrowing * narrowing.swapaxes(1, 2), prior_rows
        )
        floor = _FLOOR * narrowing * np.diag(variances)
        # A component that is left with a row or two must not close in on them.
        few = found.responsibilities.sum(axis=1, keepdims=True) < _FEWEST_ROWS - 0.5
        means = np.where(few, mixture.means, better.means)
        mixture = replace(better, means=means, scales=better.scales + floor)
        # What is left to gain here would later pass for a batch's drift.
        if (now := found.log_densities.mean()) - before < _EM_TOLERANCE:
            break
        before = now
    return mixture, found.log_densities


def _pooled(clusters: list[Cluster]) -> np.ndarray:
    width = len(clusters[0].mean)
    return pooled_spread(clusters, np.ones(width))[0] + 1e-8 * np.eye(width)


def _prior_rows(classes: list[Cluster]) -> float:
    """Return how many rows the pooled covariance is worth to a class, by empirical Bayes.

    It is worth more, the less the classes' covariances differ beyond what sampling explains. In
    many columns, that noise would otherwise decide which class a batch seems to match.
    """
    mass, _, scatters = map(np.array, zip(*classes, strict=True))
    width = scatters.shape[1]
    ratios = np.linalg.solve(_pooled(classes), scatters / (mass - 1)[:, None, None]) - np.eye(width)
    observed = (ratios * ratios.swapaxes(1, 2)).sum(axis=(1, 2)) / (width * (width + 1))
    excess = np.mean(observed / (1 - mass / (mass.sum() + 1)) - 1 / mass)
    # Classes often differ in only a few directions, which that mean over all of them understates.
    return float(round(max(_PRIOR_DISCOUNT / max(excess, 1 / width**2), width)))


def _simplest(
    single: tuple[StudentMixture, np.ndarray],
    several: tuple[StudentMixture, np.ndarray],
    sample: Sample,
) -> StudentMixture:
    """Give a class several components only if they gain more than Akaike's criterion asks."""
    (first, before), (second, after) = single, several
    extra = (np.bincount(second.owners) - 1) * second.size / len(second.owners)
    # On a Gaussian class, several gain a little merely by lightening the tails.
    gains = np.bincount(sample.labels, after - before - _TAIL_GAIN * sample.present)
    split = gains > extra
    parts = zip(vars(first).values(), vars(second).values(), strict=True)
    return StudentMixture(
        *(np.concatenate([a[~split[first.owners]], b[split[second.owners]]]) for a, b in parts)
    )


def _k_means(
    sample: Sample, most: int, rng: np.random.Generator
) -> tuple[list[Cluster], np.ndarray]:
    """Return at most `most` clusters of each class, and their classes."""
    size, clusters, owners = _size(sample.Z.shape[1]), [], []
    for label in np.unique(sample.labels):
        own = sample.Z[sample.labels == label]
        # Random values of the column, since its mean would start EM with too little variance.
        for j in np.flatnonzero(np.isnan(own).any(axis=0)):
            gaps = np.isnan(own[:, j])
            values = own[:, j] if (~gaps).sum() >= _FEWEST_ROWS else sample.Z[:, j]
            own[gaps, j] = rng.choice(values[~np.isnan(values)], gaps.sum())
        count = int(np.clip(round(np.sqrt(len(own) / size) / 1.3), 1, most))
        found = k_means(own, np.ones(len(own)), count, rng)
        found = [c for c in found if c.mass >= _FEWEST_ROWS] or [cluster_of(own, np.ones(len(own)))]
        clusters += found
        owners += [label] * len(found)
    return clusters, np.array(owners)


def _left_out(
    sample: Sample, distances: np.ndarray, responsibilities: np.ndarray, prior_rows: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's distances if the fit had lacked it, and the ratios of the determinants.

    A row draws its component toward itself. The Sherman-Morrison formula takes that back.
    """
    width = sample.Z.shape[1]
    weights = responsibilities * (FREEDOM + sample.present) / (FREEDOM + distances)
    mass, counts = weights.sum(axis=1, keepdims=True), responsibilities.sum(axis=1, keepdims=True)
    stretch = 1 / np.maximum(1 - weights / (mass + 1e-9), 0.2)
    rescaling = 1 - responsibilities / (counts + prior_rows)
    remaining = np.maximum(1 - weights * stretch * distances / (counts + prior_rows), 0.05)
    return stretch**2 * distances * rescaling / remaining, remaining / rescaling**width


def _rescaled(mixture: StudentMixture, sample: Sample, prior_rows: float) -> StudentMixture:
    """Widen or narrow all components along each column, to fit rows that they were not fitted to.

    The prior and the floor make components too wide, and few rows make them too narrow. Either
    would later pass for a batch's gain.
    """
    equal, owners = np.ones(mixture.owners.max() + 1), mixture.owners
    for _ in range(_MOST_RESCALINGS):
        found = sample.expect(mixture, equal)
        left_out = _left_out(sample, found.distances, found.responsibilities, prior_rows)[0]
        # The weighted squares of a t distribution are in proportion to these.
        seen, fresh = (
            np.sum(found.responsibilities * d / (FREEDOM + d)) for d in (found.distances, left_out)
        )
        centring = np.dstack(
            [np.tile(np.eye(mixture.means.shape[1]), (len(owners), 1, 1)), -mixture.means]
        )
        scatters = centring @ found.moments @ centring.swapaxes(1, 2) * (fresh / seen)
        # The gains a maximise Σ ln a − aᵀ curvature a / 2.
        curvature = (np.linalg.inv(mixture.scales) * scatters).sum(axis=0) / len(sample)
        gains = np.ones(len(curvature))
        for _ in range(3):
            step = np.linalg.solve(curvature + np.diag(gains**-2), 1 / gains - curvature @ gains)
            gains *= np.clip(1 + step / gains, 0.5, 2)
        if np.abs(gains - 1).max() < _NEGLIGIBLE_RESCALING:
            break
        mixture = replace(mixture, scales=mixture.scales / np.outer(gains, gains))
    return mixture


def _inflation(
    sample: Sample, mixture: StudentMixture, shares: np.ndarray, prior_rows: float
) -> float:
    """Return the factor that gives one new row in fifty a typicality below 0.02."""
    found = sample.expect(mixture, shares)
    nearest = _left_out(sample, found.distances, found.responsibilities, prior_rows)[0].min(axis=0)
    usual = scipy.special.chdtri(np.arange(1, sample.Z.shape[1] + 1), 0.02)[sample.present - 1]
    return max(float(np.sort(nearest / usual)[round(0.98 * (len(sample) - 1))]), 1.0)


def _rounded(mixture: StudentMixture) -> StudentMixture:
    """Drop digits that mean nothing, which halves the mixture's part of a model file."""
    scales = (mixture.scales + mixture.scales.swapaxes(1, 2)) / 2
    digits = _DIGITS - int(np.log10(scales.diagonal(axis1=1, axis2=2).min()))
    weights = np.maximum(mixture.weights.round(_DIGITS), 10.0**-_DIGITS)
    return StudentMixture(
        mixture.owners, weights, mixture.means.round(digits), scales.round(digits)
    )
