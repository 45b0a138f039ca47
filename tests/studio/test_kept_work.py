"""No action loses work or a typed setting without naming it, and Undo brings it back."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from demarcate import load
from demarcate.sketch import Sketch
from demarcate.studio.editing import history
from demarcate.studio.editing.files import Given
from demarcate.tables import read_dataset

from .rows import clouds

ELLIPSE = {"kind": "ellipse", "features": ["i", "q"], "center": [0, 0], "radii": [2, 2]}
SKETCH = json.dumps({"version": 1, "shapes": [ELLIPSE | {"label": "1"}], "otherwise": "0"})
ROWS = clouds(0, rows=120).assign(w=np.random.default_rng(0).normal(size=120), site=["x", "y"] * 60)


@pytest.fixture
def launch(api, tmp_path, state_folder):
    def start(rows=ROWS):
        rows.to_csv(path := tmp_path / "rows.csv", index=False)
        return api.start(Given(read_dataset(path, "label"), str(path)), state_folder)

    return start


@pytest.fixture
def work(api, launch):
    """Some of every kind of work, with a model that has taken a step."""
    launch()
    stages = [{"name": "adam", "values": {"learning_rate": "0.1", "loss": "mce"}}]
    stages.append({"name": "lbfgs", "id": "second"})
    values = {"hidden": "3", "class_weight": "0=2,1=1"}
    api.set({"values": values, "stages": stages}, held_out=0.5, all_columns=False, shown=["i", "q"])
    api.act("add_shapes", shapes=[ELLIPSE | {"id": "s", "label": "0"}])
    api.paint([[1, 1]], "0")
    api.act("add_batch", ROWS.to_csv(index=False), id="b", file="b.csv")
    api.act("move_shapes", shapes=[ELLIPSE | {"id": "s", "center": [1, 1]}], batch="b")
    assert not api.step()["run"]["problem"]
    return api


def test_every_loss_is_named_and_one_undo_brings_it_back(work):
    losses = [
        ("open_sample", {"sample": "iris"}, "the previous model, 1 shape, 3 classes, 1 painted"),
        ("open_sketch", {"content": SKETCH, "file": "a.json"}, "1 shape and 1 correction"),
        ("read_again", {"reading": {"label": "site"}}, "1 shape"),
        ("start_lesson", {"lesson": 0, "run": 0}, "Hold out, Columns, Layers, Class weight"),
        ("start_afresh", {}, "1 batch, 1 correction, 1 training stage"),
        ("choose_trainer", {"id": "first", "trainer": "lbfgs"}, "the setting Learning rate"),
        ("remove_stage", {"id": "second"}, "1 training stage"),
        ("remove_batch", {"id": "b"}, "1 batch and 1 correction"),
        ("restore_batch", {"id": "b"}, "1 correction"),
        ("rename_class", {"label": "0", "to": None}, "1 painted row"),
        ("add_layer", {}, "the previous model"),
        ("reset", {}, "the previous model"),
    ]
    before = work.scene.document, work.workspace.run.snapshot.curves
    for name, details, words in losses:
        assert words in work.attempt(name, **details)["set_aside"], name
        assert work.attempt("undo")["set_aside"] == ""
        assert (work.scene.document, work.workspace.run.snapshot.curves) == before, name


def test_what_can_be_kept_is_kept(work):
    choice, model = work.scene.document.classifier, work.download("model.json")
    for name in "mixture", "auto", "network":
        work.act("choose_model", model=name)
    assert (work.scene.document.classifier, work.download("model.json")) == (choice, model)
    stages = work.act("choose_trainer", id="first", trainer="lbfgs")["classifier"]["stages"]
    assert stages[0]["values"] == {"loss": "mce"}
    doc = work.act("read_again", reading={"label": "site"})
    assert (doc["held_out"], doc["all_columns"], len(doc["batches"])) == (0.5, False, 1)


def test_looking_around_is_no_step_of_undo(work):
    work.act("add_layer"), work.act("undo")
    steps = len(work.workspace.history.past)
    work.act("show_batch", id="b"), work.act("show_inside", id="s"), work.act("show_shape", id="s")
    work.act("show_scale", side=0, kind="arcsinh")
    assert work.state["can_redo"] and len(work.workspace.history.past) == steps


@pytest.mark.parametrize("model", ["network", "mixture"])
def test_a_renamed_class_keeps_the_model(work, tmp_path, model):
    work.act("choose_model", model=model)
    work.act("set_shape", id="s", key="locked", value=True)
    scores, probabilities = work.step()["scores"], work.classifier.predict_proba(ROWS)
    answer = work.attempt("rename_class", label="0", to="zebra")
    assert (answer["set_aside"], work.frame()["scores"]) == ("", scores)
    assert answer["doc"]["classifier"]["values"]["class_weight"] == "zebra=2.0,1=1.0"
    (tmp_path / "model.json").write_bytes(work.download("model.json"))
    saved = load(tmp_path / "model.json")
    assert saved.classes_.tolist() == ["zebra", "1", "2"]
    assert isinstance(saved.init, Sketch) and "zebra" in saved.init.labels
    np.testing.assert_allclose(saved.predict_proba(ROWS), probabilities)
    assert not work.step()["run"]["problem"]


def test_the_given_data_comes_back_with_its_work_however_long_ago(work, monkeypatch):
    monkeypatch.setattr(history, "_UNDO_STEPS", 2)
    mine = work.scene.document, work.download("model.json")
    work.act("start_lesson", lesson=0, run=0)
    for _ in range(3):
        work.act("add_layer")
    work.act("open_given")
    assert (work.scene.document, work.download("model.json")) == mine


@pytest.mark.parametrize("column", ["i", "w"])
def test_pins_and_runs_are_back_once_a_renamed_column_has_its_name_again(work, launch, column):
    (pin,), model = work.act("pin")["pins"], work.download("model.json")
    assert launch(ROWS.rename(columns={column: "other"}))["doc"]["pins"] == [pin]
    assert "before it changed" in work.attempt("open_pin", id=pin["id"])["refusal"]
    work.act("add_layer")
    assert "the model at step 1" in launch()["greeting"]
    assert work.download("model.json") == model
    assert work.act("open_pin", id=pin["id"]) and work.frame()["run"]["step"] == 1


def test_the_greeting_says_what_is_back_and_goes_when_that_changes(work, launch):
    assert "the model at step 1, 1 shape" in launch()["greeting"]
    assert work.attempt("reset")["greeting"] == ""
    assert launch()["greeting"].endswith("No model is trained.")


def test_in_the_browser_a_loss_offers_undo_and_reset_ends_no_lesson(page):
    page.evaluate("wait = setTimeout; window.setTimeout = (it, ms) => wait(it, ms / 6); null")
    page.draw_polygon([(0.3, 0.7), (0.7, 0.7), (0.5, 0.25)])
    page.step_to(1)
    page.get_by_label("Speed").select_option(label="2 steps/s")
    page.press_button("Descent or Adam")
    expect(page.locator("#play")).to_have_text("Pause")
    expect(page.locator("#step-count")).to_have_text("Step 1")
    page.get_by_title("Back to the start").click()
    expect(page.locator("#step-count")).to_have_text("Step 0")
    expect(page.settled().locator("#lesson")).to_be_visible()
    notice = page.locator("#set-aside")
    expect(notice).to_contain_text("Set aside: the previous model and 1 shape.")
    notice.get_by_role("button", name="Undo").click()
    expect(page.locator(".shape")).to_have_count(1)
    expect(page.locator("#step-count")).to_have_text("Step 1")
    expect(notice).to_be_hidden()
