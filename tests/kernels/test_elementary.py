"""The vector approximations against NumPy's functions in float64."""

import numpy as np
import pytest
from numba import njit
from scipy.special import expit

from demarcate.kernels.elementary import exp, log, sigmoid, tanh
from demarcate.kernels.lanes import lane_count, total, vectors


@njit
def tabulate(x, positive, lanes, out, sums):
    count = len(x) // lanes
    for i in range(count):
        vectors(out)[i] = exp(vectors(x)[i])
        vectors(out)[count + i] = tanh(vectors(x)[i])
        vectors(out)[2 * count + i] = sigmoid(vectors(x)[i])
        vectors(out)[3 * count + i] = log(vectors(positive)[i])
    for i in range(len(sums)):
        sums[i] += total(vectors(x)[i])


def evaluate(x, positive):
    out, sums = np.empty((4, len(x)), x.dtype), np.ones(6, x.dtype)
    tabulate(x, positive, lane_count(x.dtype), out, sums)
    return out, sums


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_errors_are_a_few_roundings(dtype):
    x = np.linspace(-30, 30, 2**16).astype(dtype)
    positive = np.geomspace(1, 1e6, len(x)).astype(dtype)
    (exps, tanhs, sigmoids, logs), sums = evaluate(x, positive)
    exact, few = x.astype(float), 4 * np.finfo(dtype).eps
    np.testing.assert_allclose(exps, np.exp(exact), rtol=few)
    np.testing.assert_allclose(tanhs, np.tanh(exact), rtol=0, atol=few)
    np.testing.assert_allclose(sigmoids, expit(exact), rtol=few)
    np.testing.assert_allclose(logs, np.log(positive.astype(float)), rtol=few)
    strips = exact.reshape(-1, lane_count(dtype))[:6]
    np.testing.assert_allclose(sums, 1 + strips.sum(axis=1), rtol=few)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_extremes_saturate_and_nan_comes_through(dtype):
    x = np.resize(np.array([-np.inf, np.inf, np.nan], dtype), 6 * 32)
    (exps, tanhs, sigmoids, _), _ = evaluate(x, np.ones_like(x))
    assert 0 < exps[0] < 1e-16
    np.testing.assert_allclose(tanhs[:3], [-1, 1, np.nan], atol=1e-6)
    np.testing.assert_allclose(sigmoids[:3], [0, 1, np.nan], atol=1e-6)
