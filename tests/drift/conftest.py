import numpy as np
import pandas as pd
import pytest

TRIANGLE = [[0, 0], [5, 0], [1, 4]]


@pytest.fixture(scope="session")
def blobs():
    """A function that draws unit Gaussians around some centres, as a DataFrame and labels."""

    def draw(seed, rows=1500, centres=TRIANGLE, shares=None):
        rng, centres = np.random.default_rng(seed), np.array(centres, float)
        y = rng.choice(len(centres), rows, p=shares)
        X = centres[y] + rng.normal(size=(rows, centres.shape[1]))
        return pd.DataFrame(X, columns=list("IQRSTU")[: X.shape[1]]), np.array(list("abcdef"))[y]

    return draw


@pytest.fixture(scope="session")
def turned():
    """A function that turns the columns I and Q about zero."""

    def turn(X, degrees):
        z = (X["I"] + 1j * X["Q"]).to_numpy() * np.exp(1j * np.radians(degrees))
        return X.assign(I=z.real, Q=z.imag)

    return turn
