"""Measuring how far a batch is from the training classes, beyond what sampling explains."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from demarcate.data.sampling import sample_rows
from demarcate.drift.alignment import Alignment, Family
from demarcate.drift.reference import Reference
from demarcate.drift.student import Sample, StudentMixture, maximised

#: Fewer rows than this are never called a drifted batch.
FEWEST_ROWS_TO_NOTICE = 50
#: More rows than this are not looked at for that.
ROWS_TO_NOTICE = 1000
_STEPS_TO_NOTICE = 3
_STEPS = 12
_MOST_MIXED_COLUMNS = 4
# The mixture is only an approximation, so this much gain for each row is never called drift.
_NEGLIGIBLE_GAIN = 0.005
# An offset of a third of a class's standard deviation gains this much.
_NOTICEABLE_GAIN = 0.05
_ATYPICAL, _MANY_ATYPICAL = 0.001, 0.05
_LEAST_NEW_CLASS = 0.04


def sampling_noise(sample: Sample, reference: Reference) -> float:
    """Return twice the gain for each row that one needless parameter is expected to bring."""
    return 1 / len(sample) + 1 / reference.rows


def threshold(parameters: int, noise: float) -> float:
    """Return the gain in mean log-likelihood that needless parameters hardly ever reach."""
    return 1.5 * noise * (parameters / 2 + 3 * np.sqrt(parameters / 2) + 2) + _NEGLIGIBLE_GAIN


def misfit(state: Alignment, sample: Sample, reference: Reference) -> float:
    """Return the mean log-likelihood that is gained by setting every component free.

    Less what sampling explains, this estimates a Kullback-Leibler divergence, in nats.
    """
    mixture, shares, width = state.in_batch, state.shares, len(state.map)
    found = sample.expect(mixture, shares)
    before, prior = found.log_densities.mean(), mixture.within(shares)
    for _ in range(_STEPS):
        shares = found.shares(mixture.owners, len(shares))
        mixture = maximised(mixture, found, prior, width)
        found = sample.expect(mixture, shares)
    expected = mixture.size * sampling_noise(sample, reference) / 2
    return max(float(found.log_densities.mean() - before - expected), 0.0)


def looks_like_a_new_class(
    states: Sequence[Alignment], sample: Sample, reference: Reference, left: float
) -> float:
    """Return the share of a further cluster that explains most of the misfit `left`, or else 0.

    The cluster is tried with each of the `states`, of which the last is the best without it.
    """
    width, noise = len(states[0].map), sampling_noise(sample, reference)
    share, likelihood = max(
        (_with_a_cluster(s, sample, reference) for s in states), key=lambda x: x[1]
    )
    gain = likelihood - states[-1].likelihood
    clear = gain > max(threshold((width + 1) * (width + 2) // 2, noise), _NOTICEABLE_GAIN, left / 2)
    return share if clear and share >= _LEAST_NEW_CLASS + 2 * reference.undescribed else 0.0


def _with_a_cluster(state: Alignment, sample: Sample, reference: Reference) -> tuple[float, float]:
    """Add a free component, and return the share of its atypical rows and the likelihood."""
    own, classes, width = state.mixture, len(state.shares), len(state.map)
    prior = own.within(state.shares)
    worst = np.argsort(state.expect(sample).log_densities)[: max(len(sample) // 20, 2)]
    seeds = np.nan_to_num(sample.Z[worst]) @ state.matrix.T + state.map[:, -1]
    extra = classes, 1.0, np.median(seeds, axis=0), 4 * prior
    parts = zip((own.owners, own.weights, own.means, own.scales), extra, strict=True)
    mixture = StudentMixture(*(np.concatenate([old, [new]]) for old, new in parts))
    shares, shifts = np.append(0.9 * state.shares, 0.1), np.zeros((classes + 1, width))
    state = replace(state, mixture=mixture, shares=shares, shifts=shifts)
    for _ in range(2 * _STEPS):
        found = state.expect(sample)
        free = maximised(state.in_batch, found, state.in_batch.within(state.shares), width)
        inverse = np.linalg.inv(state.matrix)
        free = free.before(inverse, -inverse @ state.map[:, -1])
        mixture.means[-1], mixture.scales[-1] = free.means[-1], free.scales[-1]
        moved = state.best_map(found.moments, len(sample))[0] if state.family.size else state.map
        state = replace(state, map=moved, shares=found.shares(mixture.owners, classes + 1))
    known = replace(state, mixture=own).in_batch
    far = reference.typicality(sample.Z, known) < 10 * _ATYPICAL
    return float(found.responsibilities[-1] @ far) / len(sample), float(found.log_densities.mean())


def drift(reference: Reference, mixture: StudentMixture, X: np.ndarray, known: float) -> float:
    """Return 0 if rows follow a mixture, in any shares, and else roughly their misfit in nats.

    `known` is the misfit of the rows that the mixture was adapted to.
    """
    if len(Z := _some_rows(reference, X)) < FEWEST_ROWS_TO_NOTICE:
        return 0.0
    sample = reference.sample(Z)
    noise, found = sampling_noise(sample, reference), sample.expect(mixture, reference.shares)
    shares = found.best_shares(mixture.owners, reference.shares)
    atypical = np.mean(reference.p_values(sample, found) < _ATYPICAL)
    # Skewed columns leave up to 2% of the training rows themselves that far out.
    usual = _MANY_ATYPICAL + reference.undescribed
    many = atypical > usual + known / 5 + 3 * np.sqrt(usual * noise)
    gain, clear = _gain_of_a_map(reference, mixture, sample, shares, reference.own_gain + known / 2)
    return max(gain, 10 * float(atypical)) if gain > clear or many else 0.0


def with_own_gain(reference: Reference, X: np.ndarray) -> Reference:
    """Return the reference with what a map gains on its training rows, which is not drift."""
    if len(Z := _some_rows(reference, X)) < FEWEST_ROWS_TO_NOTICE:
        return reference
    gain = _gain_of_a_map(reference, reference.mixture, reference.sample(Z), reference.shares, 0)[0]
    return replace(reference, own_gain=round(max(gain, 0.0), 4))


def _gain_of_a_map(
    reference: Reference, mixture: StudentMixture, sample: Sample, shares: np.ndarray, usual: float
) -> tuple[float, float]:
    """Return what a few steps toward a map gain for each row, and what would be clearly more."""
    mixed = np.flatnonzero(sample.varying)[:_MOST_MIXED_COLUMNS]
    family = Family.of(sample.varying, tuple(mixed.tolist()))
    state = replace(Alignment.identity(mixture, shares), family=family)
    noise = threshold(family.size + state.shifts.size, sampling_noise(sample, reference))
    clear, found = noise + _NOTICEABLE_GAIN + usual, sample.expect(mixture, shares)
    before = found.log_densities.mean()
    for _ in range(_STEPS_TO_NOTICE):
        state = state.improved(found, shift_prior=len(sample) / 20)
        found = state.expect(sample)
        # Every `predict` comes through here, and the first step gains the most.
        if (gain := float(found.log_densities.mean() - before)) < clear / _STEPS_TO_NOTICE:
            break
    return gain, clear


def looks_familiar(reference: Reference, X: np.ndarray) -> bool:
    """Tell whether enough rows show no drift, and too few far rows for a new class."""
    if len(Z := _some_rows(reference, X)) < FEWEST_ROWS_TO_NOTICE:
        return False
    far = np.mean(reference.typicality(Z, reference.mixture) < _ATYPICAL)
    return bool(far < _LEAST_NEW_CLASS + reference.undescribed) and not drift(
        reference, reference.mixture, X, 0
    )


def _some_rows(reference: Reference, X: np.ndarray) -> np.ndarray:
    Z = reference.standard(X[sample_rows(len(X), ROWS_TO_NOTICE)])
    return Z[~np.isnan(Z).all(axis=1)]
