"""The automatic decay, and telling a collapsed or runaway fit from a sound one."""

import numpy as np
import pytest

from demarcate import NetworkClassifier
from demarcate.errors import DemarcateWarning, DivergedError
from demarcate.trainers import LBFGS, Adam, Annealing, GradientDescent


def test_overlap_gets_more_decay_than_an_intricate_boundary():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 5, (250, 2))
    board = X.astype(int).sum(axis=1) % 2
    blurred = X[:, 0] + rng.normal(0, 0.8, len(X)) > 2.5
    sharp, smooth = (
        NetworkClassifier(trainer=[], random_state=0).fit(X, y).l2_ for y in (board, blurred)
    )
    assert smooth > 2 * sharp


@pytest.mark.parametrize("l2", [1e4, 1e9, 1e300])
@pytest.mark.parametrize(
    "trainer",
    [LBFGS(), Adam(steps=20), GradientDescent(), Annealing(steps=5, loss="cross_entropy")],
)
def test_an_enormous_penalty_is_an_error(trainer, l2, blobs):
    with pytest.raises(DivergedError, match=r"diverged.*Lower.* `l2`"):
        NetworkClassifier((4,), trainer=trainer, l2=l2, random_state=0).fit(*blobs)


@pytest.mark.parametrize("trainer", [LBFGS(), Adam()])
def test_a_collapse_is_not_silent(trainer, blobs):
    with pytest.warns(DemarcateWarning, match="collapsed.*Lower `l2`"):
        NetworkClassifier((4,), trainer=trainer, l2=1, random_state=0).fit(*blobs)


def test_large_weights_that_a_line_search_found_are_no_divergence():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = (rng.normal(size=(400, 1)) + y[:, None] - 0.5) * 1e-5
    model = NetworkClassifier((), l2=0, scale=False, dtype="float64", trainer=LBFGS(tol=0))
    assert model.set_params(random_state=0).fit(X, y).score(X, y) > 0.6
    assert model.weights_[0][0, 0] > 5e4
