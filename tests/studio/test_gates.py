"""Scales, nested shapes, Gating-ML and batches."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import Sketch, count_files, load
from demarcate.datasets import write_blood_fcs
from demarcate.sketch import Axis, Box, Ellipsoid, Not, Polygon, Scale
from demarcate.tables import read_dataset

from .rows import clouds

LOGICLE = Scale("logicle", W=1)
CUT = float(LOGICLE.forward(1500))
OUTLINE = [(45e3, 5e3), (125e3, 12e3), (125e3, 42e3), (70e3, 45e3), (48e3, 25e3)]
GATES = Sketch(
    [
        Box(None, ["Time"], low=[0], name="stable"),
        Polygon(None, ("FSC-A", "SSC-A"), OUTLINE, name="cells", within="stable"),
        Box("T", ["CD3"], low=[CUT], name="T", within="cells"),
        Ellipsoid("B", ("CD3", "CD19"), (0.22, 0.62), np.eye(2) / 45, name="B", within="cells"),
        Not("NK", ["T", "B"], name="neither", within="cells"),
    ],
    otherwise="other",
    axes=[Axis(name, scale=LOGICLE, compensation="file") for name in ("CD3", "CD19")],
)


@pytest.fixture
def files(tmp_path):
    """Two blood samples, the second at a higher gain, and gates for the first."""
    for name, seed, gain in ("first.fcs", 0, 1.0), ("second.fcs", 1, 2.5):
        write_blood_fcs(tmp_path / name, 2000, seed, gain)
    GATES.save(tmp_path / "gates.xml")
    return [tmp_path / name for name in ("first.fcs", "second.fcs", "gates.xml")]


@pytest.fixture
def gated(api, files):
    """The ids of the gates, by name, once they are open on the first sample."""
    api.upload(files[0].read_bytes(), "first.fcs")
    doc = api.act("open_sketch", files[2].read_bytes(), file="gates.xml")
    return {shape["name"]: shape["id"] for shape in doc["shapes"]}


def events(path):
    return read_dataset(path, no_label=True, keep=["Time"]).X


def saved(api, name, folder):
    (folder / name).write_bytes(api.download(name))
    return folder / name


def test_gates_are_counted_shown_and_given_back_as_the_library_has_them(
    api, gated, files, tmp_path
):
    members, counts = GATES.members(events(files[0])), api.frame()["counts"]
    assert {name: counts[id] for name, id in gated.items()} == members.sum().to_dict()
    doc = api.act("show_shape", id=gated["B"])
    assert ([x["name"] for x in doc["shown"]], doc["within"]) == (["CD3", "CD19"], gated["cells"])
    places = GATES.positions(events(files[0]))[["CD3", "CD19"]][members.cells]
    np.testing.assert_allclose(api.points()[:, :2], places)
    frame = api.frame()
    assert {frame["classes"][area["code"]] for area in frame["regions"]["areas"]} == {"T", "B"}
    assert [float(LOGICLE.forward(1e4)), 1e4] in frame["ticks"][0]["major"]
    for name in "gates.xml", "sketch.json":
        assert Sketch.load(saved(api, name, tmp_path)) == Sketch.load(files[2])
    assert api.download("gates.png").startswith(b"\x89PNG")


def test_renaming_and_removing_a_gate_follows_through_to_those_that_need_it(api, gated):
    assert "Another shape" in api.attempt("rename_shape", id=gated["T"], to="B")["refusal"]
    api.act("rename_shape", id=gated["T"], to="CD3+")
    assert api.scene.sketch.named["neither"].of == ("CD3+", "B")
    api.act("show_inside", id=gated["neither"])
    doc = api.act("remove_shape", id=gated["B"])
    assert ([x["name"] for x in doc["shapes"]], doc["within"]) == (
        ["stable", "cells", "CD3+"],
        None,
    )


def test_a_shape_keeps_the_class_of_the_ungated_rows_when_those_get_another(api):
    api.upload(clouds(0).drop(columns="label").to_csv(index=False))
    api.act("add_class", label="cell")
    box = {"kind": "box", "features": ["i"], "low": [0], "label": "cell"}
    assert api.draw(box)["classes"] == ["cell", "ungated"]
    api.draw(box | {"low": [5], "label": "ungated"})
    assert api.act("set_option", option="otherwise", value="cell")["classes"] == ["cell", "ungated"]


def test_gates_start_a_model_that_takes_the_raw_file(api, gated, files, tmp_path):
    api.act("choose_model", model="mixture")
    api.act("show_shape", id=gated["B"])
    frame = api.train(10)
    assert frame["run"]["problem"] == "" and frame["gaussians"]
    model, X = load(saved(api, "model.json", tmp_path)), events(files[0])
    assert model.score(X, GATES.predict(X)) > 0.9
    assert api.table("predictions.csv").prediction.tolist() == model.predict(X).tolist()
    assert api.download("figure.png").startswith(b"\x89PNG")


def test_another_scale_moves_the_picture_and_changes_no_shape_or_model(api):
    X = np.random.default_rng(0).lognormal(0, 1, (300, 2))
    X[:5, 0] *= -1
    api.open(pd.DataFrame(X, columns=["mass", "q"]).assign(label=X[:, 0] > 2))
    api.set({"model": "mixture", "stages": [{"name": "em"}]}, shown=["mass", "q"])
    linear = api.train()
    doc = api.act("show_scale", side=0, kind="log")
    assert "5 rows with a gap" in doc["undrawn"]
    assert [caption for _, caption in doc["axes"]] == ["mass", "q"]
    np.testing.assert_allclose(api.points()[:, 0], np.log10(X[5:, 0]))
    frame = api.frame()
    assert frame["scores"] == linear["scores"]
    (left, right), span = frame["regions"]["box"][0], frame["regions"]["span"]
    (ring, *_) = frame["regions"]["areas"][1]["rings"]
    assert 10 ** (left + np.min(ring[::2]) / span * (right - left)) == pytest.approx(2, rel=0.4)

    api.paint([[2, 1]], "True")
    assert api.scene.split.X.mass.iloc[-1] == pytest.approx(100)
    api.draw({"kind": "box", "label": "True", "features": ["mass (log)"], "low": [np.log10(2)]})
    api.act("show_scale", side=0, kind="arcsinh", width=5)
    (border,) = api.frame()["rescaled"]
    np.testing.assert_allclose(np.array(border)[:, 0], np.arcsinh(2 / 5), atol=0.02)
    assert api.act("show_scale", side=0, kind="linear")["shown"][0]["name"] == "mass"
    sketch = Sketch.from_dict(json.loads(api.download("sketch.json")))
    assert sketch.predict([[1.9], [2.1]], ["mass"]).tolist() == ["False", "True"]


def test_a_workspace_opens_on_its_biex_axes(api, files, tmp_path):
    gates = Sketch(
        [Box("T", ["CD3"], [0.5])], axes=[Axis("CD3", scale="biex", compensation="file")]
    )
    gates.save(tmp_path / "a.wsp")
    api.upload(files[0].read_bytes(), "first.fcs")
    (shape,) = api.act("open_sketch", (tmp_path / "a.wsp").read_bytes(), file="a.wsp")["shapes"]
    assert api.act("show_shape", id=shape["id"])["shown"][0]["scale"] == "biex"
    assert api.frame()["counts"][shape["id"]] == gates.masks(events(files[0])).sum()


def test_ranges_on_a_channels_log_axis_add_up_to_all_events(api, files):
    api.upload(files[0].read_bytes(), "first.fcs")
    api.set({}, shown=["PE-A", "APC-A"])
    name = api.act("show_scale", side=0, kind="log")["shown"][0]["name"]
    for ends in {"low": [2.5]}, {"high": [2.5]}:
        api.draw({"kind": "box", "features": [name], **ends})
    every, *sides = api.frame()["counts"].values()
    assert sum(sides) == every == 2000


def test_the_drawing_follows_a_batch_and_is_counted_as_by_the_library(api, gated, files, tmp_path):
    api.act("add_batch", files[1].read_bytes(), id="b", file="second.fcs")
    batch = api.act("adapt_drawing", id="b")["batches"][0]
    assert api.ask("review", key=batch["review_key"])["moves"]
    api.act("show_batch", id="b")
    expected = count_files(GATES, [files[1]], adapt=True, reference=files[0], n_jobs=1).table
    table = api.table("shape-counts.csv")
    assert list(table) == list(expected) and table.file.unique().tolist() == [
        "first.fcs",
        "second.fcs",
    ]
    assert table.rows[5:].tolist() == expected.rows.tolist()
    assert [api.frame()["counts"][id] for id in gated.values()] == expected.rows.tolist()

    empty = {"id": gated["T"], "kind": "box", "features": ["CD3"], "low": [2]}
    api.act("move_shapes", shapes=[empty], batch="b")
    corrected = api.table("shape-counts.csv")
    assert corrected.rows[7] == 0 and "corrected" in corrected.flag[7]
    assert corrected.rows[:5].tolist() == table.rows[:5].tolist()
    assert Sketch.load(saved(api, "sketch.json", tmp_path)).named["T"].low == (2,)


def test_the_model_follows_a_batch_and_one_that_it_cannot_follow_is_left_as_it_is(api, tmp_path):
    api.upload(clouds(0).to_csv(index=False))
    api.act("choose_model", model="mixture")
    api.train()
    moved = clouds(1, shift=4)
    api.act(
        "add_batch", moved[:8].drop(columns="label").to_csv(index=False), id="few", file="few.csv"
    )
    api.act("add_batch", moved.to_csv(index=False), id="moved", file="moved.csv")
    assert (
        "needs the columns"
        in api.attempt("add_batch", "a,b\n1,2\n", id="x", file="x.csv")["refusal"]
    )
    api.act("show_batch", id="moved")
    before = api.frame()["batch"]
    assert before["error"] > 0.1 and before["classes"][0]["flag"] == "drifted"
    for id in "few", "moved":
        api.act("adapt_model", id=id)
    after = api.frame()["batch"]
    assert after["error"] < 0.02 and after["moves"]
    assert load(saved(api, "model.json", tmp_path)).score(moved, moved.label) == 1 - after["error"]
    assert np.mean(api.table("predictions.csv").prediction != moved.label) == pytest.approx(
        after["error"]
    )
    table = api.table("class-counts.csv").set_index("file")
    assert table.rows["moved.csv"].tolist() == [row["rows"] for row in after["classes"]]
    assert table.rows["few.csv"].equals(table.rows_unadapted["few.csv"])

    shown = [axis["name"] for axis in api.state["doc"]["shown"]]
    api.paint(moved[shown][:1].to_numpy().tolist(), "2", batch="moved")
    assert api.scene.batch.labels == {0: "2"} and api.points()[-1, 2:].tolist() == [2, 2]
    assert api.frame()["run"]["finished"] and api.download("figure.png")


def test_a_batch_without_a_header_is_matched_by_position(api):
    api.upload(clouds(0).to_csv(header=False))  # The first column numbers the rows.
    rows = clouds(1)
    api.act("add_batch", rows.drop(columns="label").to_csv(header=False), id="b", file="b.csv")
    api.set(shown=["x1", "x2"], batch="b")
    np.testing.assert_allclose(api.points()[:, :2], rows[["i", "q"]])


def test_gating_two_samples_in_the_browser(page, files, tmp_path):
    page.set_input_files("#file", files[:2])
    expect(page.locator("#batches")).to_contain_text("second.fcs")
    expect(page.get_by_label("Batch", exact=True)).to_have_value("")
    page.settled().press_button("Box")
    page.drag((0.15, 0.7), (0.55, 1.05))
    page.settled().get_by_label("The shape's name").fill("lymphocytes")
    page.keyboard.press("Enter")
    page.get_by_title("Show only the rows in lymphocytes").click()
    for axis, channel in ("Horizontal", "PE-A"), ("Vertical", "APC-A"):
        page.get_by_label(axis).select_option(channel)
    page.get_by_label("Scale of x").select_option("logicle")
    expect(page.settled().locator("#axes")).to_contain_text("10⁴")
    page.press_button("Quadrants")
    page.mouse.click(*page.at(0.3, 0.3))
    page.settled().drag((0.3, 0.3), (0.6, 0.4))
    page.settled().press_button("Adapt drawing to all")
    page.settled().get_by_title("The next batch").click()
    expect(page.locator("#batches")).to_contain_text("How the drawing moved")

    table = pd.read_csv(page.download("shape-counts.csv", tmp_path)).query("file == 'second.fcs'")
    for name, before, rows in table[["class", "rows_unadapted", "rows"]].to_numpy():
        entry = page.locator("#shape-list .entry", has_text=name)
        was = "" if before == rows else f"was {before:,}"
        expect(entry).to_contain_text(re.compile(rf"{re.escape(name)}{rows:,}{was}\d"))
    assert table.rows.iloc[0] == table.rows.iloc[1:].sum() and "CD4+ CD8−" in {*table["class"]}
    sketch = Sketch.load(page.download("gates.xml", tmp_path))
    assert sketch.named["lymphocytes"].low[1] is None
    assert sketch.members(events(files[1])).sum().tolist() == table.rows.tolist()


def test_a_batch_that_has_drifted_has_a_warning_until_the_model_is_adapted(page, tmp_path):
    for name, rows in ("a.csv", clouds(0)), ("b.csv", clouds(1, shift=4)):
        rows.to_csv(tmp_path / name, index=False)
    page.set_input_files("#file", [tmp_path / "a.csv", tmp_path / "b.csv"])
    expect(page.get_by_label("Batch", exact=True)).to_have_value("")
    page.press_button("Gaussians")
    page.get_by_title("One step").click()
    expect(page.locator("#step-count")).to_have_text("Step 1")
    page.get_by_title("The next batch").click()
    counts = page.locator("#batches .entries")
    expect(page.locator("#batches")).to_contain_text("have drifted")
    page.press_button("Adapt model")
    expect(page.locator("#batches")).to_contain_text("changed much")
    expect(counts).to_contain_text("beforeafter")


def test_the_automatic_choice_in_the_browser(page):
    page.get_by_label("Data", exact=True).select_option("iris")
    page.press_button("Auto")
    page.get_by_label("Effort").select_option("quick")
    page.get_by_title("One step").click()
    expect(page.locator("#candidates .entry")).to_have_count(1)
    page.press_button("Train")
    expect(page.locator("#importances .entry").first).to_contain_text("petal")
    expect(page.locator("#candidates")).not_to_contain_text("_")
