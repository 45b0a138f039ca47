"""Jobs on this machine."""

import threading
import time

import numpy as np
import pytest
from joblib import parallel_config

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier
from demarcate.datasets import hard2d
from demarcate.trainers import Adam
from demarcate.trainers.jobs import started


@pytest.mark.parametrize("backend", ["threading", "sequential", "loky"])
def test_results_keep_their_order_and_errors_reach_the_caller(backend):
    with parallel_config(backend=backend):
        with started(lambda n, _: 6 // n, [(1,), (2,), (3,)], 2) as results:
            assert list(results) == [6, 3, 2]
        with pytest.raises(ZeroDivisionError), started(lambda n, _: 6 // n, [(0,)], 2) as results:
            list(results)


def test_ctrl_c_waits_for_the_running_jobs_and_drops_the_rest():
    before, both_running = set(threading.enumerate()), threading.Barrier(3, timeout=30)
    begun, ended = [], []

    def job(number, cancellation):
        begun.append(number)
        both_running.wait()
        cancellation.wait(30)
        time.sleep(0.05)
        ended.append(number)

    with pytest.raises(KeyboardInterrupt), started(job, [(n,) for n in range(6)], 2):
        both_running.wait()
        raise KeyboardInterrupt
    assert sorted(begun) == sorted(ended) == [0, 1]
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize(
    "model",
    [
        NetworkClassifier((8,), trainer=Adam(steps=20)),
        NetworkClassifier((8,), trainer=Adam(steps=20), restarts=3),
        MixtureClassifier(),
        AutoClassifier(),
    ],
    ids=["network", "restarts", "mixture", "search"],
)
def test_no_thread_outlives_fit_or_predict(model):
    X, y = hard2d(300 if isinstance(model, AutoClassifier) else 20_000)
    before = set(threading.enumerate())
    model.set_params(n_jobs=2, random_state=0).fit(X, y)
    assert set(threading.enumerate()) <= before
    model.predict(np.resize(X, (70_000, 2)))
    assert set(threading.enumerate()) <= before
    steps = model.iter_fit(X, y)
    next(steps)
    steps.close()
    assert set(threading.enumerate()) <= before
