"""The studio as a widget: in Python alone, in a kernel, and in JupyterLab."""

import json
import re
import sys
from ast import literal_eval
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

from demarcate import Sketch, load
from demarcate.errors import DemarcateError
from demarcate.sketch import Polygon
from demarcate.studio import Studio

from .jupyter_lab import FOLDERS, command, open_notebook, run_cell, serving, settled
from .rows import label_on_page

EXAMPLE = Path(__file__).parents[2] / "examples" / "drawing-to-counts.ipynb"
RIGHT = [(0, -9), (9, -9), (9, 9), (0, 9)]
ROWS = np.random.default_rng(0).normal(size=(200, 2))


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 10], ["3", "10"], [False, True]])
def test_results_have_the_labels_of_y(labels):
    y = np.array(labels)[(ROWS[:, 0] > 0).astype(int)]
    sketch = Sketch([Polygon(labels[1], ("x1", "x2"), RIGHT)], labels[0])
    studio = Studio(ROWS, y, sketch)
    assert studio.sketch == sketch
    assert (studio.classifier.predict(ROWS) == y).mean() > 0.9


def test_a_frame_keeps_its_text_and_gaps_and_is_copied(mixed):
    X, y = mixed.drop(columns="label").astype({"colour": object}), mixed["label"]
    studio = Studio(X, y.where(y.index > 9))
    rows, X["x2"] = X.copy(), 0.0
    shown = studio._workspace.scene.table.X
    pd.testing.assert_frame_equal(shown.astype({"colour": object}), rows)
    assert studio.classifier.categories_ == {"colour": ["blue", "green", "red"]}
    studio.classifier.classes_[:] = "x"
    assert studio.classifier.classes_.tolist() == ["no", "yes"]


def test_a_sketch_is_set_refused_and_removed():
    studio, sketch = Studio(ROWS), Sketch([Polygon("a", ("x1", "x2"), RIGHT)], "b")
    assert studio.sketch is None
    with pytest.raises(DemarcateError, match="no model yet"):
        studio.classifier  # noqa: B018
    studio.sketch = sketch
    for wrong in "sketch.json", Sketch([Polygon("a", ("u", "v"), RIGHT)]):
        with pytest.raises(DemarcateError):
            studio.sketch = wrong
    assert studio.sketch == sketch
    studio.sketch = None
    assert studio.sketch is None


@pytest.mark.parametrize(
    ("X", "y", "words"), [(ROWS[:, :1], None, "two columns"), (ROWS, [0, 1], "must match")]
)
def test_bad_data_is_refused(X, y, words):
    with pytest.raises(DemarcateError, match=words):
        Studio(X, y)


def test_the_widget_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", None)
    monkeypatch.delitem(sys.modules, "demarcate.studio.notebook")
    with pytest.raises(DemarcateError, match=r"\[notebook\]"):
        from demarcate.studio import Studio  # noqa: F401


def test_the_example_runs(tmp_path, monkeypatch):
    for name in FOLDERS:
        monkeypatch.setenv(name, str(tmp_path / name))
    notebook = nbformat.read(EXAMPLE, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    check = "assert counts.low['excited'] < 0.2 < counts.high['excited'] < 0.25"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 2
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]


FIRST = """\
import sys
sys.modules.update(fastapi=None, uvicorn=None, platformdirs=None)
import numpy as np
from demarcate.studio import Studio
X = np.random.default_rng(0).normal(size=(150_000, 2))
y = (X[:, 0] > 0).astype(int)
studio = Studio(X[:400], y[:400])
studio"""
CELLS = [
    FIRST,
    "print([studio.sketch.to_dict(), studio.classifier.predict_proba(X[:50]).tolist()])",
    "large = Studio(X, y)\nlarge",
    "large.sketch = studio.sketch",
    "bare = Studio(X[:400])\nbare",
    "print([(row, label) for row, label in enumerate(bare.labels) if label])",
]


def test_in_jupyterlab(browser, tmp_path, state_folder):
    def download(name):
        with page.expect_download() as arrival:
            studio.locator(f'[name="{name}"]').click()
        return arrival.value.path()

    size = {"width": 1280, "height": 720}
    with serving(tmp_path, CELLS) as url, browser.new_page(viewport=size) as page:
        open_notebook(page, url)
        errors = []
        page.on("pageerror", lambda error: "blob:" in error.stack and errors.append(error.stack))
        style = "[document.body, document.querySelector('.jp-Cell')].map(getComputedStyle)"
        style += ".map(it => [it.font, it.margin, it.color, it.boxSizing])"
        before = page.evaluate(style)
        studio = settled(run_cell(page, 0))

        # To JupyterLab, B would add a cell and 2 make this one a heading.
        studio.evaluate("it => it.scrollIntoView()")
        studio.locator("#plot").click()
        for key in "b2p":
            page.keyboard.press(key)
        box = studio.locator("#plot").bounding_box()
        for x, y in (0.55, 0.1), (0.9, 0.15), (0.9, 0.8), (0.45, 0.8), (0.55, 0.1):
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
        expect(studio.locator("#shapes [data-shape]").first).to_be_attached()
        expect(page.locator(".jp-CodeCell")).to_have_count(len(CELLS))
        settled(studio).get_by_label("Steps", exact=True).fill("20")
        page.keyboard.press("Enter")
        expect(studio.locator("#run-state")).to_have_text("of 20")
        studio.get_by_label("Speed").select_option(label="Full speed")
        studio.locator("#play").click()
        expect(studio.locator("#run-state")).to_have_text(re.compile("finished|converged"))
        assert studio.locator("#progress").bounding_box()["width"] > 80  # for "Step 1,000"
        assert studio.bounding_box()["height"] < 600  # which JupyterLab's bars leave
        studio.locator("#take-away").click()
        drawn, model = Sketch.load(download("sketch.json")), load(download("model.json"))
        page.keyboard.press("Escape")

        printed = run_cell(page, 1).locator('[data-mime-type$="stdout"]').inner_text()
        sketch, probabilities = literal_eval(printed)
        (polygon,) = Sketch.from_dict(sketch).shapes
        assert (polygon.label, len(polygon.points)) == (1, 4)
        assert polygon.points == drawn.shapes[0].points
        np.testing.assert_allclose(probabilities, model.predict_proba(ROWS[:50]), atol=1e-9)

        step = studio.locator("#step-count").inner_text()
        large = settled(run_cell(page, 2))
        expect(large.locator("#rows")).to_contain_text("150,000")
        expect(large.locator("#shapes [data-shape]")).to_have_count(0)
        run_cell(page, 3)
        expect(large.locator("#shapes [data-shape]").first).to_be_attached()
        large.locator("#plot").click()
        page.keyboard.press("Control+z")
        expect(large.locator("#shapes [data-shape]")).to_have_count(0)
        expect(studio.locator("#shapes [data-shape]").first).to_be_attached()
        expect(studio.locator("#step-count")).to_have_text(step)
        assert page.evaluate(style) == before

        for source, rows in ("iris", "150 rows"), ("data", "400 rows"):
            studio.get_by_label("Data", exact=True).select_option(label=source)
            expect(studio.locator("#rows")).to_have_text(rows)
        expect(studio.locator("#shapes [data-shape]").first).to_be_attached()
        expect(studio.locator("#step-count")).to_have_text(step)

        bare = settled(run_cell(page, 4))
        bare.locator("[name=label-rows]").click()
        truth = np.where(np.random.default_rng(0).normal(size=(400, 2))[:, 0] > 0, "yes", "no")
        rows = label_on_page(page, bare, truth, 3)
        settled(bare)
        printed = run_cell(page, 5).locator('[data-mime-type$="stdout"]').inner_text()
        assert dict(literal_eval(printed)) == {row: truth[row] for row in rows}

        command(page, "docmanager:save")
        saved = (tmp_path / "work.ipynb").read_text()
        assert json.loads(saved)["metadata"]["widgets"]
        assert len(saved) < 40_000
        assert not errors
        assert not state_folder.exists()
