"""Jobs on a real Dask cluster of worker processes on this machine."""

import os
import socket
import time

import pytest
from joblib import parallel_config

from demarcate import AutoClassifier, DemarcateError, NetworkClassifier, load
from demarcate.cli import main
from demarcate.datasets import hard2d, sample
from demarcate.trainers import Adam, jobs

distributed = pytest.importorskip("distributed")

OPTIONS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": 100,
    "threads_per_worker": 1,
}


@pytest.fixture
def cluster():
    with distributed.LocalCluster(n_workers=2, **OPTIONS) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def one_thread():
    with distributed.LocalCluster(n_workers=1, **OPTIONS) as cluster:
        yield cluster.scheduler_address


def quick():
    return AutoClassifier("quick", random_state=0)


def jobs_done(cluster):
    return sum(sum(p.state_counts.values()) for p in cluster.scheduler.task_prefixes.values())


def test_a_cluster_gives_the_local_result_even_when_it_loses_a_worker(cluster, tmp_path):
    X, y = hard2d(1500)
    restarted = NetworkClassifier((4,), trainer=Adam(steps=20), restarts=4, random_state=0)
    local = quick().fit(X, y).to_json(), restarted.fit(X, y).to_json()
    model, victim = quick(), cluster.workers[0]
    with jobs.on_cluster(cluster.scheduler_address):
        assert restarted.fit(X, y).to_json() == local[1]
        before = jobs_done(cluster)
        for progress in model.iter_fit(X, y):
            if progress.step == 1:
                process = victim.process.process
                cluster.sync(process.kill)
    assert not process.is_alive()
    assert jobs_done(cluster) > before > 0
    assert model.to_json() == local[0]

    path = tmp_path / "model.json"
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "fit",
                "iris",
                "--effort",
                "quick",
                "--scheduler",
                cluster.scheduler_address,
                "-o",
                str(path),
            ]
        )
    assert load(path).to_json() == quick().fit(*sample("iris")).to_json()


def test_a_cluster_of_one_thread_is_used(one_thread):
    with jobs.on_cluster(one_thread), jobs.started(lambda _: os.getpid(), [()], None) as results:
        assert next(results) != os.getpid()


def test_a_job_can_start_jobs_and_its_error_reaches_the_caller(one_thread):
    def outer(_):
        with parallel_config(backend="dask"), jobs.started(lambda n, _: 1 / n, [(0,)], -1) as inner:
            return list(inner)

    with (
        jobs.on_cluster(one_thread),
        pytest.raises(ZeroDivisionError),
        jobs.started(outer, [()], -1) as results,
    ):
        next(results)


def test_ctrl_c_stops_the_running_jobs_and_drops_the_rest(cluster, tmp_path):
    def eventually(condition):
        # Only a failing test waits until the deadline.
        deadline = time.monotonic() + 20
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.01)
        return condition()

    def job(number, cancellation):
        (tmp_path / f"{number}.begun").touch()
        if eventually(cancellation.is_set):
            (tmp_path / f"{number}.cancelled").touch()

    def count(suffix):
        return len(list(tmp_path.glob(f"*.{suffix}")))

    with jobs.on_cluster(cluster.scheduler_address):
        with pytest.raises(KeyboardInterrupt), jobs.started(job, [(n,) for n in range(8)], -1):
            assert eventually(lambda: count("begun") == 2)
            raise KeyboardInterrupt
        assert eventually(lambda: count("cancelled") == 2)
        client = distributed.get_client()
        assert eventually(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
        )
    assert count("begun") == 2


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(jobs, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(DemarcateError, match="No Dask scheduler"), jobs.on_cluster(address):
            pass
