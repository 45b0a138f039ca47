"""The mathematics of the reference mixture, the map and the two-sample test, against SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import multivariate_t, norm

from demarcate.drift.alignment import Alignment
from demarcate.drift.landmarks import nearest_peaks
from demarcate.drift.matching import with_new_prevalences
from demarcate.drift.mixture_fitting import fit_mixture
from demarcate.drift.reference import Reference
from demarcate.drift.student import StudentMixture

PREVALENCES = np.array([0.3, 0.7])


def random_mixture(rng, width=3):
    roots = rng.normal(size=(3, width, width)) / 2 + np.eye(width)
    means, weights = 3 * rng.normal(size=(3, width)), np.array([1, 0.4, 0.6])
    return StudentMixture(np.array([0, 1, 1]), weights, means, roots @ roots.swapaxes(1, 2))


def log_density(mixture, rows, present=slice(None), prevalences=PREVALENCES):
    masses = mixture.weights * prevalences[mixture.owners]
    terms = [
        np.log(mass)
        + multivariate_t(mean[present], scale[present][:, present], mixture.freedom).logpdf(rows)
        for mass, mean, scale in zip(masses, mixture.means, mixture.scales, strict=True)
    ]
    return logsumexp(terms, axis=0)


def draw(mixture, rng, rows):
    parts = zip(mixture.means, mixture.scales, strict=True)
    return np.vstack([multivariate_t(*part, mixture.freedom).rvs(rows, rng) for part in parts])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("present", [[True] * 3, [False, True, True], [False, False, True]])
def test_densities_are_scipys_up_to_a_constant_with_and_without_gaps(seed, present):
    rng = np.random.default_rng(seed)
    mixture = random_mixture(rng)
    Z = np.where(present, draw(mixture, rng, 10), np.nan)
    found = mixture.expect(Z, np.log(PREVALENCES)[:, None]).log_densities
    assert np.ptp(found - log_density(mixture, Z[:, present], present)) < 1e-9


@pytest.mark.parametrize("freedom", [8, 100])
def test_em_recovers_a_component_and_its_tails_from_rows_with_gaps(freedom):
    scale = np.array([[1, 0.8], [0.8, 2]])
    Z = multivariate_t([3, -1], scale, freedom).rvs(3000, np.random.default_rng(0))
    Z[:900, 0] = np.nan
    fitted = fit_mixture(Z, np.zeros(len(Z), int), 1)
    assert fitted.freedom == freedom and len(fitted.owners) == 1
    np.testing.assert_allclose(fitted.means[0], [3, -1], atol=0.08)
    np.testing.assert_allclose(fitted.scales[0], scale, atol=0.15)


@pytest.mark.parametrize("with_shifts", [False, True])
def test_em_ends_where_scipy_finds_the_highest_posterior(with_shifts):
    rng = np.random.default_rng(1)
    truth = random_mixture(rng)
    X, labels = draw(truth, rng, 300), np.repeat(truth.owners, 300)
    reference = Reference.fit(X, labels, PREVALENCES, np.arange(3))
    sample = reference.sample(draw(truth, rng, 100) * [1.1, 0.9, 1.2] + 0.3)
    state = replace(Alignment.unmoved(reference, sample, 200), free=np.ones(3, bool))
    state = replace(state, shifts=np.zeros((2, 3)) if with_shifts else None)
    for _ in range(100):
        state = state.fitted(1)

    def moved(x):
        shifts = x[6:].reshape(2, 3) if with_shifts else None
        return replace(state, gains=np.exp(x[:3]), offsets=x[3:6], shifts=shifts)

    best = minimize(lambda x: -moved(x).log_posterior, np.zeros(12 if with_shifts else 6))
    assert state.log_posterior == pytest.approx(-best.fun, abs=1e-5)
    if not with_shifts:
        own = log_density(reference.mixture, state.mapped, prevalences=state.prevalences)
        assert np.ptp(state.log_densities - own) < 1e-9


def test_the_two_sample_test_keeps_its_level_and_measures_a_move_in_nats(blobs):
    def divergence(seed, offset):
        (X, y), (Z, _) = (
            blobs(seed, 600, [[0, 0], [8, 0]]),
            blobs(999 + seed, 400, [[0, 0], [8, 0]]),
        )
        reference = Reference.fit(X.to_numpy(), (y == "b") * 1, np.full(2, 0.5), np.arange(2))
        sample = reference.sample(Z.to_numpy() + np.array([0, offset]))
        return with_new_prevalences(reference, sample).divergence

    assert sum(divergence(seed, 0).is_significant.any() for seed in range(100)) <= 1
    moved = np.mean([divergence(seed, 0.5).by_column for seed in range(10)], axis=0)
    np.testing.assert_allclose(moved, [0, 0.5**2 / 2], atol=0.03)


def test_a_peak_is_found_with_its_half_maximum_whatever_lies_beside_it():
    own = norm.ppf(np.linspace(0, 1, 2001)[1:-1])
    values = np.r_[own + 1, np.repeat(own, 5) + 9]
    peaks = nearest_peaks(values, np.ones((1, len(values))), np.zeros(1), np.ones(1))
    half_width = np.sqrt(2 * np.log(2) * (1 + 0.5**2))
    np.testing.assert_allclose(peaks.flanks[0], [1 - half_width, 1 + half_width], atol=0.03)
