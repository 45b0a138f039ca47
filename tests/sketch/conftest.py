import numpy as np
import pytest


def _untangled(points):
    """Reverse stretches of a tour while that shortens it, which leaves no crossing."""
    improved = True
    while improved:
        improved = False
        for i in range(len(points) - 2):
            for j in range(i + 2, len(points)):
                a, b, c, d = points[i], points[i + 1], points[j], points[(j + 1) % len(points)]
                if abs(a - c) + abs(b - d) < abs(a - b) + abs(c - d) - 1e-12:
                    points[i + 1 : j + 1] = points[j:i:-1]
                    improved = True
    return np.array([[point.real, point.imag] for point in points])


@pytest.fixture(params=range(25))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def ring(rng):
    """A random simple polygon in the unit square, winding and seldom star-shaped."""
    return _untangled(list(rng.random((rng.integers(3, 40), 2)) @ [1, 1j]))


@pytest.fixture
def units(rng):
    return rng.permutation([1e-6, 1e6])
