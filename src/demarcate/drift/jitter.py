"""Noise for the columns that have no density: those with ties, or that others determine.

A likelihood grows without bound on a spike of equal values, or along an exact linear relation,
and would take either for drift. The same slight noise on the training rows and on a batch removes
both, and is also known as dequantisation.
"""

import numpy as np

# The noise on a spike or a linear relation, in standard deviations within classes.
_JITTER = 0.4
# A spike holds this share of the rows, and this many times as many as the values beside it.
_SPIKE_SHARE, _SPIKE_HEIGHT = 0.05, 5
# Rounding matters from steps of this many standard deviations within classes.
_COARSE = 0.25
# A column is determined if the others leave less than this share of its variance.
_DETERMINED = 2e-3
# A batch whose spread is outside these multiples of the usual one is in other units.
_LEAST_SPREAD, _MOST_SPREAD = 0.25, 4.0


def needed_jitter(Z: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the noise's standard deviation for each column of standardised rows. Most get 0."""
    present = ~np.isnan(Z)
    residuals = np.where(present, Z, 0)
    for column, known in zip(residuals.T, present.T, strict=True):
        column -= known * (np.bincount(labels, column) / np.bincount(labels, known).clip(1))[labels]
    within = np.sqrt((residuals**2).sum(axis=0) / present.sum(axis=0)).clip(0.02)
    jitter = np.array([_for_ties(*each) for each in zip(Z.T, within, strict=True)])
    complete = residuals[present.all(axis=1)] / within
    if len(complete) >= 2 * len(within) + len(np.unique(labels)):
        covariance = complete.T @ complete / len(complete) + 1e-9 * np.eye(len(within))
        determined = np.diag(np.linalg.inv(covariance)) > 1 / _DETERMINED
        jitter = np.maximum(jitter, determined * _JITTER * within)
    return jitter.round(4)


def jittered(Z: np.ndarray, jitter: np.ndarray, gains: np.ndarray | None = None) -> np.ndarray:
    """Return rows with that noise, the same each time. It grows with the columns' `gains`."""
    if not (jitter.any() and len(Z)):
        return Z
    if gains is None:
        spreads = np.ma.masked_invalid(Z.clip(-1e100, 1e100)).std(axis=0).filled(0)
        usual = (spreads > _LEAST_SPREAD * jitter) & (spreads < _MOST_SPREAD)
        gains = np.where(usual | (spreads < 1e-12), 1, spreads)
    return Z + gains * jitter * np.random.default_rng(0).normal(size=Z.shape)


def _for_ties(column: np.ndarray, within: float) -> float:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if counts.max() < 3 or len(values) < 2:
        return 0.0
    beside = np.maximum(np.append(counts[1:], 1), np.append(1, counts[:-1]))
    spike = (counts > np.maximum(_SPIKE_SHARE * counts.sum(), _SPIKE_HEIGHT * beside)).any()
    step = np.median(np.diff(values))
    coarse = step > _COARSE * within and 2 * len(values) < counts.sum()
    return float(max(spike * _JITTER * within, coarse * step / 2))
