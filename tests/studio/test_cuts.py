"""Refining the drawing, simplifying the model, and the rules of both."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import Sketch

from .rows import as_file, clouds

ROWS = clouds(0, rows=400)
ASKEW = {"kind": "box", "features": ["i", "q"], "low": [5.5, -4], "high": [10, 3], "label": "1"}


def drawing(api):
    return Sketch.from_dict(json.loads(api.download("sketch.json")))


def test_refining_is_the_librarys_on_the_training_rows_and_keeps_corrections(api):
    api.upload(ROWS.to_csv(index=False))
    (shape,) = api.draw(ASKEW)["shapes"]
    api.act("add_batch", ROWS.to_csv(index=False), id="b", file="b.csv")
    api.act("move_shapes", shapes=[ASKEW | {"id": shape["id"]}], batch="b")
    drawn, error = drawing(api), api.frame()["scores"]["held_out"]
    assert api.act("refine_drawing")["batches"][0]["corrected"] == ["Box 1"]
    assert drawing(api) == drawn.refine(*api.scene.split.training_rows())
    assert api.frame()["scores"]["held_out"] < error and api.state["set_aside"] == "1 shape"


def test_the_cuts_are_scored_on_rows_that_they_have_not_seen_and_change_no_work(api):
    api.upload(ROWS.to_csv(index=False))
    assert "Press Train" in api.frame(simplified=2)["cuts"]["problem"]
    api.act("choose_model", model="mixture")
    api.train()
    version, model, split = api.workspace.version, api.classifier, api.scene.split
    shown = api.frame(simplified=1)["cuts"]
    assert api.workspace.version == version
    api.act("draw_cuts", simplified=1)
    training, held_out = ROWS.iloc[split.training], ROWS.iloc[split.held_out]
    answers = [drawing(api).predict(rows).astype(int) for rows in (training, held_out)]
    assert shown["agreement"] == pytest.approx(np.mean(answers[0] == model.predict(training)))
    assert shown["held_out"] == pytest.approx(np.mean(answers[1] != held_out.label))


def test_cuts_on_categories_have_a_rule_but_do_not_replace_the_drawing(api):
    kind = pd.Categorical(np.where(ROWS.index % 2, "odd", "even"))
    api.open(ROWS.assign(kind=kind, label=(ROWS.index % 2 == 1) ^ (ROWS.index % 9 == 0)))
    api.act("choose_model", model="mixture")
    api.train()
    assert "kind is" in api.frame(simplified=1)["cuts"]["rule"]
    assert "categories" in api.attempt("draw_cuts", simplified=1)["refusal"]


def test_in_the_browser_a_slider_sets_the_cuts_whose_rule_runs_and_which_can_be_refined(page):
    page.open_rows(as_file(ROWS), 400).press_button("Gaussians")
    page.settled().step_to(1)
    page.press_button("Simplify to cuts")
    expect(page.locator("#cuts h2")).to_contain_text("2 cuts")
    page.press_button("Copy the rule…")
    page.press_button("Python")
    expect(page.locator("#rule-code")).to_contain_text("def classify")
    exec(page.locator("#rule-code").inner_text(), names := {})
    assert np.mean([names["classify"](x) == x["label"] for x in ROWS.to_dict("records")]) > 0.97
    page.keyboard.press("Escape")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator("#cuts h2")).to_have_text("Cuts1 cut")
    page.press_button("Use as drawing")
    expect(page.locator("#set-aside")).to_contain_text("the previous model")
    page.press_button("Refine")
    expect(page.locator("#notice")).to_contain_text("The drawing stays")
    page.press_button("Copy the rule…")
    expect(page.locator("#rule-code")).to_contain_text("if ")
