"""predict, evaluate and plot with a sketch as MODEL."""

import io
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pytest

from demarcate.sketch import Axis, Box, Compensation, Sketch

TRUE = np.random.default_rng(0).uniform(0, 100, (300, 2))


@pytest.fixture
def gates(run, blobs):
    shapes = [
        Box(None, ["u"], low=[-1], name="right"),
        Box("low", ["v"], high=[2], name="bottom", within="right"),
        Box("high", ["v"], low=[2], name="top", within="right"),
    ]
    Sketch(shapes).save("gates.xml")


def write_fcs(name, spill):
    measured = TRUE @ [[1, spill], [0, 1]]
    with Path(name).open("wb") as file:
        keywords = {"spillover": f"2,FL1,FL2,1,{spill},0,1"}
        flowio.create_fcs(file, measured.ravel(), ["FL1", "FL2"], ["CD4", "CD8"], keywords)
    return measured


def table(outcome):
    return pd.read_csv(io.StringIO(outcome.out))


def test_predict_gives_labels_and_members(run, blobs, gates):
    out, right = table(run("predict gates.xml blobs.csv --members")), blobs.u >= -1
    assert list(out) == [*blobs, "prediction", "in_right", "in_bottom", "in_top", "reason"]
    assert out.in_top.tolist() == (right & (blobs.v >= 2)).astype(int).tolist()
    assert out.prediction[right].tolist() == np.where(blobs.v < 2, "low", "high")[right].tolist()
    assert set(out.reason[~right]) == {"outside every labelled shape"}
    run("predict gates.xml blobs.csv -o out.parquet")
    assert list(pd.read_parquet("out.parquet")) == [*blobs, "prediction", "reason"]


def test_evaluate_names_gates_by_the_labels_without_flattering_them(run):
    Sketch(Box(f"g{n}", ["x"], [n], [n + 1], name=f"g{n}") for n in range(40)).save("ids.json")
    x, rng = np.random.default_rng(0).permutation(160) / 4, np.random.default_rng(1)
    pd.DataFrame(
        {"x": x, "half": np.where(x < 20, "a", "b"), "noise": rng.choice([*"ab"], 160)}
    ).to_csv("rows.csv", index=False)
    assert run("evaluate ids.json rows.csv --label half --json").json["error"] == 0
    assert run("evaluate ids.json rows.csv --label noise --json").json["error"] > 0.42


def test_show_lists_a_sketchs_shapes(run, gates):
    assert "bottom right box v low" in " ".join(run("show gates.xml").out.split())
    assert Sketch.from_dict(run("show gates.xml --json").json) == Sketch.load("gates.xml")


def test_evaluate_counts_mistakes_and_rows_outside(run, blobs, gates):
    right = blobs[blobs.u >= -1]
    report = run("evaluate gates.xml blobs.csv --json").json
    assert report["coverage"] == len(right) / len(blobs)
    assert report["error"] == np.mean((right.v < 2) != (right.kind == "low"))
    assert (
        f'"don\'t know" for {len(blobs) - len(right)} of' in run("evaluate gates.xml blobs.csv").out
    )


@pytest.mark.parametrize("name", ["gates.xml", "sketch.json"])
def test_plot_draws_a_sketch(run, gates, sketch, name):
    run(f"plot {name} blobs.csv -o out.svg")
    assert ("All rows (80)" in Path("out.svg").read_text()) == (name == "gates.xml")


def test_one_channel_serves_raw_and_compensated_axes_of_several_files(run):
    measured = [write_fcs("a.fcs", 0.5), write_fcs("b.fcs", 0.1)]
    given = Compensation(["FL1", "FL2"], [[1, 0.5], [0, 1]], ["green", "red"])
    axes = [Axis("own", "CD8", compensation="file"), Axis("red", compensation=given)]
    shapes = [Box(name, [name], low=[50], name=name) for name in ("red", "own", "FL2")]
    Sketch(shapes, "none", axes).save("gates.json")
    out = table(run("predict gates.json a.fcs --members"))
    assert out.in_own.tolist() == out.in_red.tolist() == (TRUE[:, 1] >= 50).tolist()
    labels = np.where(np.vstack(measured)[:, 1] >= 50, "FL2", "none")
    pd.DataFrame({"label": labels}).to_csv("labels.csv", index=False)
    assert run("evaluate gates.json a.fcs b.fcs --label-file labels.csv --json").json["error"] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict gates.xml blobs.csv --min-confidence 0.9", "needs a fitted model"),
        ("evaluate gates.xml blobs.csv --plot roc.png", "needs a fitted model"),
        ("plot gates.xml blobs.csv --ellipses", "needs a fitted model"),
        ("predict sketch.json blobs.csv --members", "shapes have names"),
        ("predict gates.xml iris", 'Missing: "u", "v"'),
        ("predict gates.xml blobs.csv -o gates.xml", "is an input"),
    ],
)
def test_what_a_sketch_cannot_do_is_refused(run, gates, sketch, line, message):
    assert message in " ".join(run(line, code=1).err.split())
