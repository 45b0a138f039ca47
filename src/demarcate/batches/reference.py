"""What a model keeps of its training rows: a small mixture for each class, and never a row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import chdtrc, chdtri

from demarcate.batches.student import Sample, StudentMixture, maximised, spread_rows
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
        mixture, pooled = _k_means(sample, rng)
        own_shares, floor = (
            np.bincount(sample.labels, minlength=classes) / len(sample),
            _FLOOR * np.diag(np.diag(pooled)),
        )
        for _ in range(_EM_STEPS):
            found = sample.expect(mixture, own_shares)
            mixture = maximised(mixture, found, pooled, len(columns))
            mixture = replace(mixture, scales=mixture.scales + floor)
        mixture = _rounded(mixture)
        return cls(
            columns, standard, mixture, shares, len(sample), _inflation(sample, mixture, own_shares)
        )

    def standard(self, X: np.ndarray) -> np.ndarray:
        """Return the described columns of a model's rows, in standard units."""
        return self.scaling(X[:, self.columns])

    def perturbed(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return new rows near these, with each component's mean and spread unchanged.

        This is Silverman's smoothed bootstrap, with Scott's bandwidth.
        """
        Z, mixture, rng = self.standard(X), self.mixture, np.random.default_rng(0)
        components = Sample(Z, labels).expect(mixture, self.shares).responsibilities.argmax(axis=0)
        for k, (mean, scale) in enumerate(zip(mixture.means, mixture.scales, strict=True)):
            own = Z[components == k]
            bandwidth = max(len(own), 1) ** (-1 / (len(mean) + 4))
            noise = rng.standard_normal(own.shape) @ np.linalg.cholesky(scale).T
            Z[components == k] = mean + np.sqrt(1 - bandwidth**2) * (own - mean) + bandwidth * noise
        X = X.astype(np.float64)
        X[:, self.columns] = self.scaling.inverse(Z)
        return X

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


def _k_means(sample: Sample, rng: np.random.Generator) -> tuple[StudentMixture, np.ndarray]:
    """Return a start for EM, and the covariance within its components."""
    width, clusters, owners = sample.Z.shape[1], [], []
    size = (width + 1) * (width + 2) / 2
    for label in np.unique(sample.labels):
        own = sample.Z[sample.labels == label]
        if (gaps := np.isnan(own)).any():
            own = np.where(gaps, np.nansum(own, axis=0) / np.maximum((~gaps).sum(axis=0), 1), own)
        count = int(np.clip(round(np.sqrt(len(own) / size) / 1.3), 1, _MOST_COMPONENTS))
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


def _inflation(sample: Sample, mixture: StudentMixture, shares: np.ndarray) -> float:
    """Return the factor that gives one training row in fifty a typicality below 0.02."""
    found = sample.expect(mixture, shares)
    counts = found.responsibilities.sum(axis=1, keepdims=True) + mixture.means.shape[1]
    # A row has drawn its own component toward itself. This is its distance if it were left out.
    left_out = found.distances / np.maximum(1 - (found.distances + 1) / counts, 0.3)
    return max(float(np.quantile(left_out.min(axis=0) / chdtri(sample.present, 0.02), 0.98)), 1.0)


def _rounded(mixture: StudentMixture) -> StudentMixture:
    """Drop digits that mean nothing, which halves the mixture's part of a model file."""
    scales = (mixture.scales + mixture.scales.swapaxes(1, 2)) / 2
    digits = _DIGITS - int(np.log10(scales.diagonal(axis1=1, axis2=2).min()))
    weights = np.maximum(mixture.weights.round(_DIGITS), 10.0**-_DIGITS)
    return StudentMixture(
        mixture.owners, weights, mixture.means.round(digits), scales.round(digits)
    )
