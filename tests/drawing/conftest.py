import numpy as np
import pytest

from demarcate.sketch import Polygon, Sketch


@pytest.fixture
def trapezoids():
    corners = np.array([(-0.1, -0.25), (0.92, -0.08), (0.92, 0.08), (-0.1, 0.25)])
    lobes = [corners + np.array([0, c]) for c in (-0.75, -0.25, 0.25, 0.75)]
    return Sketch([Polygon(1, ("x1", "x2"), lobe) for lobe in lobes], otherwise=-1)


@pytest.fixture
def blobs():
    """Three round clusters of unit variance, their labels and their centres."""
    centres = np.array([[0.0, 0.0], [5.0, -1.0], [1.0, -5.0]])
    y = np.repeat([0, 1, 2], [1500, 1000, 500])
    return centres[y] + np.random.default_rng(0).standard_normal((len(y), 2)), y, centres
