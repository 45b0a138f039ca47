"""Jobs on a real Dask cluster of two worker processes on this machine."""

import socket

import pytest

from demarcate import AutoClassifier, DemarcateError, NetworkClassifier, load
from demarcate.cli import main
from demarcate.datasets import hard2d, sample
from demarcate.trainers import Adam
from demarcate.training import jobs

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def jobs_done(cluster):
    return sum(sum(p.state_counts.values()) for p in cluster.scheduler.task_prefixes.values())


def test_a_cluster_gives_the_local_result_even_when_it_loses_a_worker(cluster, tmp_path):
    X, y = hard2d(1500)
    restarted = NetworkClassifier((4,), trainer=Adam(steps=20), restarts=4, random_state=0)
    local = AutoClassifier(random_state=0).fit(X, y).to_json(), restarted.fit(X, y).to_json()
    model, victim = AutoClassifier(random_state=0), cluster.workers[0]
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
        main(["fit", "iris", "--scheduler", cluster.scheduler_address, "-o", str(path)])
    assert load(path).to_json() == AutoClassifier(random_state=0).fit(*sample("iris")).to_json()


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(jobs, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(DemarcateError, match="No Dask scheduler"), jobs.on_cluster(address):
            pass
