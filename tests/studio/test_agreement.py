"""Random actions from two tabs, over a slow connection to a server that is killed on the way."""

import json
import random
import subprocess
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import Sketch, load
from demarcate.datasets import sample

from .rows import as_file

SEED, ACTIONS = 0, 9
BATCH = sample("spirals")[0] + 0.3
BATCH_BUTTONS = ["next", "adapt-drawing", "restore"]
LABELLING = ["learn", "check"]
# Requests and answers are each held back, so that they overtake one another.
DELAYS = """
  let state = %d;
  const random = () => (state = state * 48271 %% 2147483647);
  const delay = () => new Promise((done) => setTimeout(done, random() %% 60));
  const send = fetch;
  window.fetch = async (...request) => {
    await delay();
    const answer = await send(...request);
    await delay();
    return answer;
  };
"""
SHOWN = """() => {
  const all = (query) => [...document.querySelectorAll(query)];
  const texts = (query) => all(query).map((it) => it.value || it.textContent);
  return {
    version: Number(document.body.dataset.version),
    rows: texts("#rows")[0],
    classes: texts("#classes .chip"),
    shapes: texts("#shape-list .chip"),
    counts: all("#shape-list .chip + span").map((it) => Number(it.firstChild.data)),
    locked: all(".shape").map((it) => it.matches(".locked")),
    layers: texts(".layers input"),
    activation: texts("[name=activation]")[0],
    pins: Number(texts("#pin-count")[0]),
    labels: (texts("#labelling h2 small")[0]?.match(/\\d+/g) ?? []).map(Number),
    step: texts("#step-count")[0],
    error: texts("#held-out-error")[0],
  };
}"""
ASK = """body => fetch("api/frame", {
  method: "POST",
  body,
  headers: { "X-Token": new URLSearchParams(location.search).get("token") },
}).then((answer) => answer.json())"""


@contextmanager
def server(program):
    with subprocess.Popen([*program, "studio", "--no-browser"], stderr=subprocess.PIPE) as process:
        try:
            yield next(line.split()[-1].decode() for line in process.stderr if b"http://" in line)
        finally:
            process.kill()


def act(tab, rng, kind):
    """Do something that a user might, without waiting for its effect."""
    place = rng.uniform(0.1, 0.6), rng.uniform(0.1, 0.6)
    tab.locator("#overlay").focus()
    if kind in ("draw", "lock", "delete", "move"):
        tab.keyboard.press(rng.choice("12"))
        tab.keyboard.press("e")
        tab.drag(place, np.add(place, rng.uniform(0.15, 0.3)))
    if kind == "paint":
        tab.keyboard.press("b")
        tab.mouse.click(*tab.at(*place))
    elif kind == "width":
        tab.get_by_label("Units in layer 1").fill(str(rng.randint(2, 9)))
        tab.keyboard.press("Enter")
    elif kind == "activation":
        tab.locator("[name=activation]").select_option(rng.choice(["relu", "tanh", "silu"]))
    elif kind == "add batch":
        tab.set_input_files("#batch-files", as_file(BATCH, "batch.csv"))
    elif kind in BATCH_BUTTONS:  # The other tab may have taken the button away.
        tab.locator(f'#batches [name="{kind}"]').evaluate_all("all => all[0]?.click()")
    elif kind in LABELLING:  # It may be refused, as for want of a model.
        for name in "label-rows", f"ask-{kind}":
            tab.locator(f'[name="{name}"]').evaluate_all("all => all[0]?.click()")
        tab.settled().keyboard.type("1" + rng.choice(["0", "01", "11"]))
    elif kind == "pin":
        tab.locator("#pin").click()
    elif kind != "draw":
        keys = {"lock": "k", "delete": "Delete", "move": "ArrowLeft", "step": "s", "reset": "r"}
        keys |= {"play": " ", "undo": "Control+z", "redo": "Control+Shift+z"}
        tab.keyboard.press(keys[kind])
    tab.keyboard.press("Escape")


def agreed(tabs, folder):
    """Check that the tabs, the document and the downloads agree, and return what they show."""
    for tab in tabs:  # Each opens the downloads, which waits for its own actions and pauses.
        tab.press_button("Take away")
        expect(tab.locator("#downloads")).to_be_visible()
    state = tabs[0].evaluate(ASK, "{}")
    state = tabs[0].evaluate(ASK, json.dumps({"box": state["doc"]["home"]}))
    doc, frame = state["doc"], state["frame"]
    expected = {
        "version": state["version"],
        "rows": f"{doc['table']['rows']} rows",
        "classes": doc["classes"],
        "shapes": [shape["name"] for shape in doc["shapes"]],
        "counts": [frame["counts"][shape["id"]] for shape in doc["shapes"]],
        "locked": [shape.get("locked", False) for shape in doc["shapes"]],
        "layers": doc["classifier"]["layers"],
        "activation": doc["classifier"]["values"].get("activation", "tanh"),
        "pins": len(doc["pins"]),
        "labels": [rows for rows in (doc["labelled"], doc["checked"]) if rows],
        "step": f"Step {frame['run']['step']}",
        "error": f"{frame['scores']['held_out']:.1%}",
    }
    names = ["model.json", "predictions.csv", "held-out.csv"]
    if doc["shapes"]:
        names += ["sketch.json", "shape-counts.csv"] if doc["batches"] else ["sketch.json"]
    forms = {"labels.csv": doc["labelled"], "check.csv": doc["checked"]}
    names += [name for name, rows in forms.items() if rows]
    for tab in tabs:
        expect(tab.locator("body")).to_have_attribute("data-version", str(state["version"]))
        assert tab.evaluate(SHOWN) == expected
    for name, tab in zip(names, tabs * 4, strict=False):
        with tab.expect_download() as arrival:
            tab.locator(f'#files [name="{name}"]').click()
        arrival.value.save_as(folder / name)
    for tab in tabs:
        tab.keyboard.press("Escape")

    model, rows = load(folder / "model.json"), pd.read_csv(folder / "predictions.csv")
    assert (model.activation, len(rows)) == (expected["activation"], 400)
    assert list(map(str, model.hidden)) == expected["layers"]
    np.testing.assert_allclose(model.predict_proba(rows)[:, 1], rows.p_1, atol=1e-9)
    for name in forms.keys() & names:
        assert pd.read_csv(folder / name).label.count() == forms[name]
    unseen = pd.read_csv(folder / "held-out.csv")
    answers = unseen.prediction
    if doc["shapes"]:
        sketch = Sketch.load(folder / "sketch.json")
        assert [shape.locked for shape in sketch.shapes] == expected["locked"]
        assert sketch.masks(rows).sum(axis=0).tolist() == expected["counts"]
        answers = answers if frame["run"]["step"] else sketch.predict(unseen).astype(int)
    if "shape-counts.csv" in names:
        shown = "batch.csv" if doc["batch"] else "spirals"
        table = pd.read_csv(folder / "shape-counts.csv")
        assert table.rows[table.file == shown].tolist() == expected["counts"]
    if frame["run"]["step"] or not doc["batch"]:  # Else the sketch that was taken is the batch's.
        assert np.mean(answers != unseen.label) == pytest.approx(frame["scores"]["held_out"])
    return expected | {"version": None}


def test_the_pages_the_document_and_the_downloads_agree(
    program, start_studio, state_folder, new_tab, console, tmp_path
):
    rng = random.Random(SEED)
    edits = ["draw", "lock", "delete", "move", "paint", "width", "activation", "pin"]
    others = ["step", "play", "reset", "undo", "redo"]

    def play(tabs, kinds, last=()):
        for kind in [*rng.sample(kinds, len(kinds)), *last]:
            act(rng.choice(tabs), rng, kind)
        return agreed(tabs, tmp_path)

    with server(program) as url:
        tabs = [new_tab(url, DELAYS % (SEED + number)) for number in (1, 2)]
        shown = play(tabs, [*edits, "step", "paint"])
        # Without undo, the outcome is known whatever the order: no action is lost or doubled.
        assert (shown["rows"], shown["pins"]) == ("402 rows", 1)
        assert sorted(shown["locked"]) == [False, False, True]
        act(tabs[0], rng, "add batch")
        for tab in tabs:
            expect(tab.locator("#batches")).to_be_visible()
        kinds = [*BATCH_BUTTONS, *rng.choices(edits + 2 * others, k=ACTIONS)]
        shown = play(tabs, kinds, last=["step", "step", "adapt-drawing", "next", "check"])
        assert shown["labels"]
    for tab in tabs:
        expect(tab.locator("#away")).to_contain_text("Your work until then is saved")
        tab.close()

    url = start_studio(folder=state_folder).url
    tabs = [new_tab(url, DELAYS % (SEED + number)) for number in (3, 4)]
    expect(tabs[0].locator("#greeting")).to_contain_text("Your earlier work is back")
    assert agreed(tabs, tmp_path) == shown
    more = rng.choices(edits + others, k=ACTIONS - len(others))
    play(tabs, [*others, *BATCH_BUTTONS, *LABELLING, *more])
    tabs[0].press_button("Take away")
    tabs[0].locator("#saving [name=forget]").click()
    tabs[0].press_button("Forget it")
    expect(tabs[1].locator("#rows")).to_have_text("400 rows")
    expect(tabs[1].locator("#undo")).to_be_disabled()
    for tab in tabs:
        tab.close()
    console[:] = [line for line in console if not line.startswith("Failed to load resource")]
