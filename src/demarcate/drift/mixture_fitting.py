"""Fitting a mixture of Student's t components to each class of some labelled rows."""

from dataclasses import replace

import numpy as np
import scipy

from demarcate.drift.sizes import STEPS, TOLERANCE
from demarcate.drift.student import LEAST_FREEDOM, Expectation, StudentMixture, label_priors
from demarcate.models.clusters import cluster_of, k_means

#: The mean and spread of fewer rows than this would give those rows away.
PRIVATE_ROWS = 3
_MOST_COMPONENTS, _MOST_FREEDOM = 5, 100.0
# Each scale matrix is shrunk toward the pooled one, which is worth this many rows for each column.
_POOLED_ROWS = 0.3
# The least variance, as a fraction of the pooled one, so that tied values do not become spikes.
_FLOOR = 0.003


def fit_mixture(Z: np.ndarray, labels: np.ndarray, classes: int) -> StudentMixture:
    """Describe each class by one component, or by several if they gain what BIC asks."""
    if not Z.shape[1]:
        nothing = np.empty((classes, 0)), np.empty((classes, 0, 0))
        return StudentMixture(np.arange(classes), np.ones(classes), *nothing)
    log_priors = label_priors(labels, np.ones(classes))
    single, several = (_from_k_means(Z, labels, most) for most in (1, _MOST_COMPONENTS))
    can_split, single = len(several.owners) > len(single.owners), _refined(single, Z, log_priors)
    several = _refined(several, Z, log_priors) if can_split else single
    before, after = (x.expect(Z, log_priors).log_densities for x in (single, several))
    added = (np.bincount(several.owners, minlength=classes) - 1) * _size(Z.shape[1])
    rows = np.bincount(labels, minlength=classes)
    is_split = np.bincount(labels, after - before, classes) > added * np.log1p(rows) / 2
    from_single, from_several = ~is_split[single.owners], is_split[several.owners]
    owners, weights, means, scales = (
        np.concatenate([getattr(single, name)[from_single], getattr(several, name)[from_several]])
        for name in ("owners", "weights", "means", "scales")
    )
    mixture = _with_best_freedom(StudentMixture(owners, weights, means, scales), Z, log_priors)
    return replace(mixture, scales=_rounded(mixture.scales))


def left_out_distances(mixture: StudentMixture, found: Expectation) -> np.ndarray:
    """Return the distances that the rows of a fit would have, had each been left out of it.

    A row draws its component toward itself. The Sherman-Morrison formula takes that back.
    """
    rows = found.responsibilities.sum(axis=1, keepdims=True) + _POOLED_ROWS * mixture.means.shape[1]
    leverages = found.weights * (1 + found.distances) / rows
    return found.distances / np.maximum(1 - leverages, 1 / LEAST_FREEDOM)


def _with_best_freedom(
    heavy: StudentMixture, Z: np.ndarray, log_priors: np.ndarray
) -> StudentMixture:
    """Return the mixture, or one with nearly Gaussian tails if that is likelier.

    With tails that are too heavy, two overlapping classes would always seem equally common.
    """
    light = _refined(replace(heavy, freedom=_MOST_FREEDOM), Z, log_priors)
    present = np.count_nonzero(~np.isnan(Z), axis=1)

    def log_likelihood(mixture: StudentMixture) -> float:
        half = mixture.freedom / 2
        constants = scipy.special.gammaln(half + present / 2) - present / 2 * np.log(half)
        logs = mixture.expect(Z, log_priors).log_densities + constants - scipy.special.gammaln(half)
        return float(logs.sum())

    return max(heavy, light, key=log_likelihood)


def _size(width: int) -> int:
    """Return the number of one component's parameters."""
    return (width + 1) * (width + 2) // 2


def _from_k_means(Z: np.ndarray, labels: np.ndarray, most: int) -> StudentMixture:
    """Split each class into as many clusters as its rows can support, and at most `most`."""
    rng, clusters, owners = np.random.default_rng(0), [], []
    for label in np.unique(labels):
        own = Z[labels == label]
        # Random values of the column, since its mean would start EM with too little variance.
        for j in np.flatnonzero(np.isnan(own).any(axis=0)):
            gaps = np.isnan(own[:, j])
            values = own[:, j] if (~gaps).sum() >= PRIVATE_ROWS else Z[:, j]
            own[gaps, j] = rng.choice(values[~np.isnan(values)], gaps.sum())
        count = int(np.clip(np.sqrt(len(own) / _size(Z.shape[1])), 1, most))
        found = [x for x in k_means(own, np.ones(len(own)), count, rng) if x.mass >= PRIVATE_ROWS]
        found = found or [cluster_of(own, np.ones(len(own)))]
        clusters += found
        owners += [label] * len(found)
    rows, means, scatters = map(np.array, zip(*clusters, strict=True))
    return _regularised(np.array(owners), rows, means, scatters)


def _refined(mixture: StudentMixture, Z: np.ndarray, log_priors: np.ndarray) -> StudentMixture:
    """Run EM."""
    before = -np.inf
    for _ in range(STEPS):
        found = mixture.expect(Z, log_priors)
        if abs((now := found.log_densities.mean()) - before) < TOLERANCE:
            break
        before = now
        rows, mass = found.responsibilities.sum(axis=1), found.weights.sum(axis=1)
        sums, squares = mixture.moments(Z, found.weights)
        # A component that is left with a row or two must not close in on them.
        moves = np.where(rows[:, None] > PRIVATE_ROWS - 0.5, sums / mass[:, None], 0.0)
        scatters = squares - sums[:, :, None] * moves[:, None]
        # Dividing by the weights in place of the rows has the same fixed point, and reaches it far
        # sooner (Kent, Tyler and Vardi, 1994).
        scatters *= rows.sum() / mass.sum()
        better = _regularised(mixture.owners, rows, mixture.means + moves, scatters)
        mixture = replace(better, freedom=mixture.freedom)
    return mixture


def _regularised(
    owners: np.ndarray, rows: np.ndarray, means: np.ndarray, scatters: np.ndarray
) -> StudentMixture:
    width = means.shape[1]
    pooled, prior_rows = scatters.sum(axis=0) / rows.sum(), _POOLED_ROWS * width
    # With few rows for each column, even the pooled matrix is narrow in some directions by chance.
    floor = (_FLOOR + (width / (width + rows.sum())) ** 2) * (pooled.diagonal() + 1e-9)
    scales = (scatters + prior_rows * pooled) / (rows + prior_rows)[:, None, None] + np.diag(floor)
    weights = (rows + 1e-6) / np.bincount(owners, rows + 1e-6)[owners]
    return StudentMixture(owners, weights, means, scales)


def _rounded(scales: np.ndarray) -> np.ndarray:
    """Drop digits that mean nothing, which halves the mixture's part of a model file."""
    digits = 7 - int(np.log10(scales.diagonal(axis1=1, axis2=2).min()))
    return ((scales + scales.swapaxes(1, 2)) / 2).round(digits)
