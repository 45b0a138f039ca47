"""The mathematics of the reference mixture and of the map, against SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import multivariate_t

from demarcate.drift.alignment import Alignment, Family
from demarcate.drift.student import FREEDOM, Sample, StudentMixture, maximised

SHARES = np.array([0.3, 0.7])


def random_mixture(rng, width=3):
    roots = rng.normal(size=(3, width, width)) / 2 + np.eye(width)
    means, weights = 3 * rng.normal(size=(3, width)), np.array([1, 0.4, 0.6])
    return StudentMixture(np.array([0, 1, 1]), weights, means, roots @ roots.swapaxes(1, 2))


def log_density(mixture, rows, present=slice(None)):
    parts = zip(
        mixture.weights * SHARES[mixture.owners], mixture.means, mixture.scales, strict=True
    )
    terms = [
        np.log(mass)
        + multivariate_t(mean[present], scale[present][:, present], FREEDOM).logpdf(rows)
        for mass, mean, scale in parts
    ]
    return logsumexp(terms, axis=0)


def draw(mixture, rng, rows):
    parts = zip(mixture.means, mixture.scales, strict=True)
    return np.vstack([multivariate_t(*part, FREEDOM).rvs(rows, rng) for part in parts])


@pytest.mark.parametrize("seed", range(3))
def test_densities_are_scipys_with_and_without_gaps(seed):
    rng = np.random.default_rng(seed)
    mixture = random_mixture(rng)
    Z = np.where(rng.random((30, 3)) < [0.3, 0.3, 0], np.nan, draw(mixture, rng, 10))
    expected = [log_density(mixture, row[~np.isnan(row)], ~np.isnan(row)) for row in Z]
    np.testing.assert_allclose(Sample(Z).expect(mixture, SHARES).log_densities, expected)


def test_em_recovers_a_component_from_rows_with_gaps():
    rng = np.random.default_rng(0)
    scale = np.array([[1, 0.8], [0.8, 2]])
    Z = multivariate_t([3, -1], scale, FREEDOM).rvs(20_000, rng)
    Z[:6000, 0] = np.nan
    fitted = StudentMixture(np.zeros(1, int), np.ones(1), np.zeros((1, 2)), np.eye(2)[None])
    sample = Sample(Z)
    for _ in range(25):
        fitted = maximised(fitted, sample.expect(fitted, np.ones(1)), np.eye(2), 0)
    np.testing.assert_allclose(fitted.means[0], [3, -1], atol=0.04)
    np.testing.assert_allclose(fitted.scales[0], scale, atol=0.06)


@pytest.mark.parametrize("kind", ["diagonal", "pair", "rigid"])
def test_the_fitted_map_maximises_the_likelihood_with_its_jacobian(kind):
    rng = np.random.default_rng(1)
    mixture = random_mixture(rng)
    Z = draw(mixture, rng, 100) @ [[1.1, 0.2, 0], [-0.1, 0.9, 0], [0, 0, 1.2]] + 0.3
    family = Family.of(np.ones(3, bool), () if kind == "diagonal" else (0, 1))
    family = family.rigid(np.array([1.0, 2.0, 1.0])) if kind == "rigid" else family
    start = replace(Alignment.identity(mixture, SHARES), family=family)
    state = start
    for _ in range(300):
        state = replace(state, map=state.best_map(state.expect(Sample(Z)).moments, len(Z))[0])

    def loss(parameters):
        full = start.map.copy()
        full[family.rows, family.columns] += family.basis @ parameters
        mapped = Z @ full[:, :-1].T + full[:, -1]
        return -log_density(mixture, mapped).mean() - np.linalg.slogdet(full[:, :-1])[1]

    best = minimize(loss, np.zeros(family.size))
    assert state.fitted(Sample(Z), 0).likelihood == pytest.approx(-best.fun, abs=1e-6)
