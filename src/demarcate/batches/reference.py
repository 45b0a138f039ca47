"""What a model keeps of its training rows: a small mixture for each class, and never a row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, chdtri

from demarcate.batches.student import FREEDOM, Sample, StudentMixture, maximised, spread_rows
from demarcate.data.steps import Scaling
from demarcate.models.clusters import cluster_of, k_means, pooled_spread

#: Of a wider table, only this many columns are described.
MOST_COLUMNS = 40
_MOST_ROWS, _LEAST_ROWS_OF_A_CLASS = 4000, 100
_MOST_COMPONENTS = 6
_MOST_PARAMETERS = 100_000
_EM_STEPS = 6
# A column with fewer values is a scale of levels, to which a gain and an offset do not apply.
_FEWEST_VALUES = 10
# The least variance, as a share of that within components, so that ties do not become spikes.
_FLOOR = 1e-3
_TAIL_GAIN = 0.01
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
    """

    columns: np.ndarray
    scaling: Scaling
    mixture: StudentMixture
    shares: np.ndarray
    rows: int
    inflation: float

    @classmethod
    def fit(
        cls, X: np.ndarray, labels: np.ndarray, shares: np.ndarray, ranked: np.ndarray
    ) -> Self | None:
        """Describe labelled rows, or return None if no column is a measurement.

        `ranked` lists the columns that may be used, the most important first.
        """
        classes, rng = len(shares), np.random.default_rng(0)
        by_class = [np.flatnonzero(labels == c) for c in range(classes)]
        quota = [max(_MOST_ROWS * len(own) // len(X), _LEAST_ROWS_OF_A_CLASS) for own in by_class]
        rows = np.concatenate(
            [own[spread_rows(len(own), n)] for own, n in zip(by_class, quota, strict=True)]
        )
        X, labels = X[rows].astype(np.float64), labels[rows]
        measured = [j for j in ranked if _is_measurement(X[:, j])]
        most = min(MOST_COLUMNS, int(np.sqrt(2 * _MOST_PARAMETERS / classes)))
        if not len(columns := np.sort(measured[:most])):
            return None
        standard = Scaling.standard(X[:, columns])
        Z = standard(X[:, columns])
        kept = ~np.isnan(Z).all(axis=1)
        sample = Sample(Z[kept], labels[kept])
        single, several = (_fitted(sample, most, classes, rng) for most in (1, _MOST_COMPONENTS))
        mixture = _rounded(_simplest(single, several, sample))
        return cls(
            columns, standard, mixture, shares, len(sample), _inflation(sample, mixture, shares)
        )

    def standard(self, X: np.ndarray) -> np.ndarray:
        """Return the described columns of a model's rows, in standard units."""
        return self.scaling(X[:, self.columns])

    def probabilities(self, Z: np.ndarray, mixture: StudentMixture) -> np.ndarray:
        """Classify rows with a mixture, as if all classes were equally common."""
        equal, owned = np.ones(len(self.shares)), np.eye(len(self.shares))[mixture.owners]
        blocks = np.array_split(Z, 1 + len(Z) // _MOST_ROWS)
        return np.vstack(
            [Sample(b).expect(mixture, equal).responsibilities.T @ owned for b in blocks]
        )

    def left_out_probabilities(self, Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Like `probabilities` for the training rows, but with each left out of the fit."""
        mixture, sample, equal = self.mixture, Sample(Z), np.ones(len(self.shares))
        found = sample.expect(mixture, equal)
        own = found.responsibilities * (mixture.owners[:, None] == labels)
        own /= own.sum(axis=0) + 1e-300
        distances, log_determinants = _left_out(sample, found.distances, own)
        ratios = (FREEDOM + distances) / (FREEDOM + found.distances)
        changes = np.exp(-((FREEDOM + sample.present) * np.log(ratios) + log_determinants) / 2)
        joint = (found.responsibilities * changes).T @ np.eye(len(equal))[mixture.owners]
        return joint / joint.sum(axis=1, keepdims=True)

    def typicality(self, Z: np.ndarray, mixture: StudentMixture) -> np.ndarray:
        """Return the chance that the nearest component, as a Gaussian, gives a row this far."""
        blocks = np.array_split(Z, 1 + len(Z) // _MOST_ROWS)
        nearest = [
            Sample(block).expect(mixture, self.shares).distances.min(axis=0) for block in blocks
        ]
        present = np.maximum(np.count_nonzero(~np.isnan(Z), axis=1), 1)
        return chdtrc(present, np.concatenate(nearest) / self.inflation)


def _is_measurement(values: np.ndarray) -> bool:
    present = values[~np.isnan(values)]
    # Most measurements show it in their first few values, which saves sorting them all.
    return any(len(np.unique(some)) >= _FEWEST_VALUES for some in (present[:50], present))


def _fitted(
    sample: Sample, most: int, classes: int, rng: np.random.Generator
) -> tuple[StudentMixture, np.ndarray]:
    """Fit at most `most` components to each class. Return them, and each row's log-density."""
    (mixture, pooled), equal = _k_means(sample, most, rng), np.ones(classes)
    floor = _FLOOR * np.diag(np.diag(pooled))
    for _ in range(_EM_STEPS if most > 1 else _EM_STEPS // 2):
        found = sample.expect(mixture, equal)
        mixture = maximised(mixture, found, pooled, len(pooled))
        mixture = replace(mixture, scales=mixture.scales + floor)
    return mixture, found.log_densities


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
) -> tuple[StudentMixture, np.ndarray]:
    """Return a start for EM, and the covariance within its components."""
    width, clusters, owners = sample.Z.shape[1], [], []
    size = (width + 1) * (width + 2) / 2
    for label in np.unique(sample.labels):
        own = sample.Z[sample.labels == label]
        if (gaps := np.isnan(own)).any():
            own = np.where(gaps, np.nansum(own, axis=0) / np.maximum((~gaps).sum(axis=0), 1), own)
        count = int(np.clip(round(np.sqrt(len(own) / size) / 1.3), 1, most))
        found = k_means(own, np.ones(len(own)), count, rng)
        if min(cluster.mass for cluster in found) < 3:  # Its mean would give a row away.
            found = [c for c in found if c.mass >= 3] or [cluster_of(own, np.ones(len(own)))]
        clusters += found
        owners += [label] * len(found)
    pooled = pooled_spread(clusters, np.ones(width))[0] + 1e-8 * np.eye(width)
    mass, means, scatters = map(np.array, zip(*clusters, strict=True))
    weights = mass / np.bincount(owners, mass)[owners]
    scales = (scatters + width * pooled) / (mass + width)[:, None, None]
    return StudentMixture(np.array(owners), weights, means, scales), pooled


def _left_out(sample: Sample, distances: np.ndarray, responsibilities: np.ndarray) -> np.ndarray:
    """Return each row's distances if the fit had lacked it, and the changes in ln det.

    A row draws its component toward itself. The Sherman-Morrison formula takes that back.
    """
    width = sample.Z.shape[1]
    weights = responsibilities * (FREEDOM + sample.present) / (FREEDOM + distances)
    mass, counts = weights.sum(axis=1, keepdims=True), responsibilities.sum(axis=1, keepdims=True)
    stretch = 1 / np.maximum(1 - weights / (mass + 1e-9), 0.2)
    rescaling = 1 - responsibilities / (counts + width)
    remaining = np.maximum(1 - weights * stretch * distances / (counts + width), 0.05)
    return np.array(
        [
            stretch**2 * distances * rescaling / remaining,
            np.log(remaining) - width * np.log(rescaling),
        ]
    )


def _inflation(sample: Sample, mixture: StudentMixture, shares: np.ndarray) -> float:
    """Return the factor that gives one new row in fifty a typicality below 0.02."""
    found = sample.expect(mixture, shares)
    nearest = _left_out(sample, found.distances, found.responsibilities)[0].min(axis=0)
    return max(float(np.quantile(nearest / chdtri(sample.present, 0.02), 0.98)), 1.0)


def _rounded(mixture: StudentMixture) -> StudentMixture:
    """Drop digits that mean nothing, which halves the mixture's part of a model file."""
    scales = (mixture.scales + mixture.scales.swapaxes(1, 2)) / 2
    digits = _DIGITS - int(np.log10(scales.diagonal(axis1=1, axis2=2).min()))
    weights = np.maximum(mixture.weights.round(_DIGITS), 10.0**-_DIGITS)
    return StudentMixture(
        mixture.owners, weights, mixture.means.round(digits), scales.round(digits)
    )
