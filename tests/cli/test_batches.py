"""adapt and count, and the options of predict and evaluate for a new batch."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from demarcate import MixtureClassifier, Sketch, count_files, load
from demarcate.data.sampling import Reservoir
from demarcate.sketch import Box


def batch(seed, share=0.5, offset=0.0, rows=800):
    rng = np.random.default_rng(seed)
    high = rng.random(rows) < share
    X = rng.normal(size=(rows, 2)) + np.outer(high, [4, 1]) + offset
    return pd.DataFrame(X, columns=["u", "v"]).assign(kind=np.where(high, "=high", "low"))


@pytest.fixture(autouse=True)
def files(run):
    first = batch(0)
    first.to_csv("first.csv", index=False)
    MixtureClassifier(1).fit(first[["u", "v"]], first["kind"]).save("model.json")
    gates = [
        Box(None, ["v"], low=[-2.5], name="all"),
        Box("=high", ["u"], low=[2], name="right", within="all"),
    ]
    Sketch(gates, otherwise="low").save("gates.xml")
    Path("days").mkdir()
    batch(1, 0.1)[["u", "v"]].to_csv("days/1.csv", index=False)
    batch(2, 0.3, offset=3).to_csv("days/2.csv", index=False)


def test_drift_is_noticed_and_followed(run):
    assert "adapt" not in run("predict model.json days/1.csv").err
    assert "use adapt" in run("predict model.json days/2.csv").err
    unchanged = run("evaluate model.json days/2.csv --json")
    assert "use adapt" in unchanged.err and unchanged.json["error"] > 0.4
    adapted = run("adapt model.json days/2.csv --no-label --plot moved.svg")
    assert "u: new = " in adapted.out and "After" in Path("moved.svg").read_text()
    followed = run("evaluate model-adapted.json days/2.csv --json")
    assert followed.json["error"] < 0.04 and not followed.json["drifted"]
    assert run("evaluate model.json days/2.csv --adapt --json").json == followed.json
    assert "u: new = " in run("show model-adapted.json").out


def test_predict_adapts_to_a_pipe(run, monkeypatch):
    run("adapt model.json days/2.csv --no-label -o moved.json")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("days/2.csv").read_bytes())))
    assert run("predict model.json - --adapt").out == run("predict moved.json days/2.csv").out


def test_a_batch_that_cannot_be_followed_is_still_answered(run):
    batch(3, rows=10).to_csv("few.csv", index=False)
    told = run("predict model.json few.csv --adapt")
    assert "cannot show" in told.err and told.out == run("predict model.json few.csv").out


def test_locks_and_kept_priors(run):
    found = run("adapt model.json days/2.csv --no-label --lock v --keep-priors --json").json
    assert found["columns"]["v"] == {"gain": 1, "offset": 0} and found["columns"]["u"]["offset"] > 1
    assert found["shares"]["low"]["before"] == found["shares"]["low"]["after"]
    line = "count gates.xml days/2.csv --reference first.csv --json --lock"
    everything, right = run(f"{line} all --adapt").json
    assert everything["rows"] == everything["rows_unadapted"] and "changed much" in right["flag"]
    assert "--adapt" in run(f"{line} all", code=1).err
    assert 'no shape or axis "nope"' in run(f"{line} nope --adapt", code=1).err


@pytest.mark.parametrize("predictor", ["model.json", "gates.xml --reference first.csv"])
def test_a_controls_move_is_applied_to_its_group(run, predictor):
    batch(4, offset=3).to_csv("control.csv", index=False)
    raised = batch(5, share=0, offset=3)
    raised.assign(u=raised.u + 4).to_csv("raised.csv", index=False)
    table = run(f"count {predictor} raised.csv days/2.csv --control control.csv --json").json
    shares = [row["share"] for row in table if row["class"] in ("=high", "right")]
    np.testing.assert_allclose(shares, [1, 0.3], atol=0.05)
    assert run(f"evaluate {predictor} days/2.csv --control control.csv --json").json["error"] < 0.05


def test_a_reference_without_adapt_checks_the_files_while_the_gates_stay(run):
    checked = pd.DataFrame(run("count gates.xml days --reference first.csv --json").json)
    plain = pd.DataFrame(run("count gates.xml days --json").json)
    assert checked["rows"].equals(plain["rows"])
    assert checked["flag"].tolist() == ["", "", "drifted", "drifted"]


def test_a_folder_can_be_counted_into_itself_again_but_no_batch_is_replaced(run):
    for _ in range(2):
        run("count model.json days -o days/counts.csv")
        assert len(pd.read_csv("days/counts.csv")) == 4
    assert "is an input" in run("count model.json days -o days/1.csv", code=1).err


def test_priors(run):
    answers = pd.read_csv(io.StringIO(run("predict model.json days/1.csv --priors low=0.99").out))
    expected = load("model.json").with_priors({"low": 0.99}).predict_proba(answers[["u", "v"]])
    np.testing.assert_allclose(answers["p_low"], expected[:, 1])


def test_count_gives_one_table_and_keeps_the_good_files(run):
    Path("days/bad.csv").write_text("a,b\n1,2\n")
    batch(3, rows=10).to_csv("days/few.csv", index=False)
    outcome = run(
        "count model.json days ./days/2.csv missing.csv --adapt --json -o counts.csv", code=1
    )
    assert outcome.err.count("Not counted") == 2 and "cannot show" in outcome.err
    table = pd.DataFrame(outcome.json)
    assert list(table) == [
        "file",
        "class",
        "rows",
        "share",
        "low",
        "high",
        "rows_unadapted",
        "flag",
    ]
    high = table[table["class"] == "=high"]
    np.testing.assert_allclose(high["share"][:2], [0.1, 0.3], atol=0.03)
    assert high["flag"].tolist() == ["", "moved far, changed much", ""]
    assert "'=high" in Path("counts.csv").read_text()
    assert "2.csv (drifted)" in run("count model.json days/2.csv", terminal=True).out


def test_a_sketch_is_moved_and_counted(run):
    run("adapt gates.xml days/2.csv --reference first.csv -o moved.xml --plot moved.png")
    assert Sketch.load("moved.xml").named["right"].low[0] == pytest.approx(5, abs=0.2)
    direct = run("count gates.xml days/2.csv --adapt --reference first.csv --json").json
    for column, gates in ("rows", "moved.xml"), ("rows_unadapted", "gates.xml"):
        plain = run(f"count {gates} days/2.csv --json").json
        assert [row[column] for row in direct] == [row["rows"] for row in plain]
    assert direct[1]["parent"] == "all" and direct[1]["share"] == pytest.approx(0.3, abs=0.03)
    assert "of parent" in run("count gates.xml days").out
    assert (
        run("evaluate gates.xml days/2.csv --adapt --reference first.csv --json").json["error"]
        < 0.05
    )


def test_threads_and_dask_count_alike(run):
    alone = count_files(load("model.json"), "days", adapt=True, n_jobs=1).table
    cluster = LocalCluster(processes=False, n_workers=1, dashboard_address=None)
    with cluster, Client(cluster):
        shared = run("count model.json days --adapt --json --scheduler", cluster.scheduler_address)
    assert (
        shared.json == alone.to_dict("records") == run("count model.json days --adapt --json").json
    )


def test_a_reservoir_samples_all_blocks_evenly():
    sample = Reservoir(1000)
    for start in range(0, 50_000, 700):
        sample.add(pd.DataFrame({"row": range(start, start + 700)}))
    assert len(sample.rows) == 1000 and sample.rows["row"].is_monotonic_increasing
    assert sample.rows["row"].mean() == pytest.approx(25_200, abs=1500)
