import numpy as np
import pytest
from sklearn.base import clone

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier
from demarcate.trainers import Adam

SINGLE = {
    "network": NetworkClassifier((8,), trainer=Adam(steps=150), random_state=0),
    "full mixture": MixtureClassifier(2, random_state=0),
    "diagonal mixture": MixtureClassifier(2, "diagonal", random_state=0),
}
EVERY = {**SINGLE, "automatic": AutoClassifier("quick", random_state=0)}


@pytest.fixture(params=SINGLE)
def single(request):
    """An unfitted classifier of one model."""
    return clone(SINGLE[request.param])


@pytest.fixture(params=EVERY)
def model(request):
    """An unfitted classifier of any kind."""
    return clone(EVERY[request.param])


@pytest.fixture
def blobs():
    """Two overlapping classes of two blobs each, in three columns."""
    rng = np.random.default_rng(0)
    centres = np.array([[0, 0, 0], [3, 0, 1], [4, 4, 0], [0, 3, 1]])
    blob = np.arange(240) % 4
    return centres[blob] + rng.normal(size=(240, 3)), blob % 2
