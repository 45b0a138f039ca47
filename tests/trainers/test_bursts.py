"""Many steps in one compiled call give what single steps give."""

from collections import deque

import numpy as np
import pytest

from demarcate import NetworkClassifier
from demarcate.datasets import hard2d
from demarcate.models.network import NetworkObjective
from demarcate.models.objective import Objective
from demarcate.trainers import LBFGS, Adam, GradientDescent

TRAINERS = [
    Adam(steps=70),
    Adam(steps=70, schedule="cosine", bias_correction=False, frozen=["biases"]),
    GradientDescent(steps=70, schedule="halving", period=20),
    LBFGS(steps=70),
    LBFGS(tol=0.02),
]


def network(trainer, n_jobs=1):
    return NetworkClassifier((24,), l2=1e-3, trainer=trainer, n_jobs=n_jobs, random_state=0)


@pytest.mark.parametrize("trainer", TRAINERS, ids=lambda trainer: trainer.spec())
def test_bursts_single_steps_and_threads_agree(trainer, monkeypatch):
    X, y = hard2d(3000)
    whole, stepwise = network(trainer).fit(X, y), network(trainer)
    steps = [progress.step for progress in stepwise.iter_fit(X, y)]
    assert steps == list(range(1, whole.n_iter_ + 1))
    for other in (stepwise, network(trainer, 2).fit(X, y)):
        assert other.stop_reason_ == whole.stop_reason_
        assert np.array_equal(other.history_["loss"], whole.history_["loss"])
        assert np.array_equal(other.parameters_, whole.parameters_)
    monkeypatch.setattr(NetworkObjective, "descend", Objective.descend)
    in_python = network(trainer).fit(X, y).history_["loss"]
    assert in_python[:10] == pytest.approx(whole.history_["loss"][:10], rel=1e-6)


def test_a_burst_is_short_enough_to_interrupt(monkeypatch):
    lengths, descend = [], NetworkObjective.descend

    def recorded(*arguments):
        lengths.append(len(losses := descend(*arguments)))
        return losses

    monkeypatch.setattr(NetworkObjective, "descend", recorded)
    network(Adam(steps=100)).fit(*hard2d(100))
    assert lengths == [100]
    network(Adam(steps=100)).fit(*hard2d(50_000))
    assert max(lengths[1:]) < 100
    lengths.clear()
    deque(network(Adam(steps=5)).iter_fit(*hard2d(100)))
    assert lengths == [1] * 5
