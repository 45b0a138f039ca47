"""Labelling the rows that are asked for: to learn, to settle or check a batch, and to review."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import load
from demarcate.tables import read_dataset

from .rows import as_file, clouds, label_on_page

ROWS = clouds(0, rows=300).replace({"label": {0: "a", 1: "b", 2: "c"}})
BATCH = clouds(1, 3, 300).replace({"label": {0: "a", 1: "b", 2: "c"}})
UNLABELLED = ROWS.drop(columns="label")


def test_labels_are_all_trained_on_give_no_error_and_come_back_as_a_label_file(api, tmp_path):
    lines = UNLABELLED.to_csv(index=False).splitlines()
    # A row without values is not shown, so the file's row numbers differ from the table's.
    (data := tmp_path / "rows.csv").write_text("\n".join([lines[0], "NA,NA", *lines[1:]]))
    api.upload(data.read_text())
    given = api.answer("learn", ROWS.label, 10)
    assert api.classifier.score(ROWS, ROWS.label) > 0.95 and not api.state["set_aside"]
    api.act("set_option", option="held_out", value=0.9)
    assert {*given} <= {*api.scene.split.training}
    assert api.train()["scores"]["held_out"] is api.frame()["scores"]["training"] is None

    (form := tmp_path / "labels.csv").write_bytes(api.download("labels.csv"))
    assert read_dataset(data, label_file=[form]).y.dropna().to_dict() == given


def test_held_out_labels_stay_the_files_own_and_a_skipped_row_is_not_asked_again(api):
    api.open(ROWS.assign(label=ROWS.label.where(ROWS.index < 40)))
    testing = {row for row in api.scene.split.held_out if row < 40}
    skipped = api.act("ask", purpose="learn")["asking"]["questions"][0]["row"]
    api.act("skip_row", row=skipped, purpose="learn")
    given = api.answer("learn", ROWS.label, 14)
    assert min(given) >= 40 and skipped not in given
    assert np.sum(api.frame()["scores"]["confusion"]) == len(testing)
    again = api.attempt("label_row", row=min(given), label="a", purpose="learn")
    assert "no longer asked" in again["refusal"]


def test_a_batch_is_settled_and_then_checked_as_the_command_line_does(api, tmp_path, run_command):
    api.upload(ROWS.to_csv(index=False))
    api.act("choose_model", model="mixture")
    api.train()
    BATCH.drop(columns="label").to_csv(tmp_path / "b.csv", index=False)
    api.act("add_batch", (tmp_path / "b.csv").read_text(), id="b", file="b.csv")
    api.act("show_batch", id="b")
    settling = api.answer("learn", BATCH.label, 5)
    checked = api.answer("check", BATCH.label.replace("c", "new"), 12)
    assert "no row is skipped" in api.attempt("skip_row", row=0, purpose="check")["refusal"]
    assert api.scene.batch.labels == settling and api.scene.batch.check.labels == checked

    for name in "model.json", "check.csv":
        (tmp_path / name).write_bytes(api.download(name))
    assert load(tmp_path / "model.json").score(BATCH, BATCH.label) > 0.95
    run_command("demarcate count model.json b.csv --checked check.csv -o counts.csv")
    shown, figures = pd.DataFrame(api.frame()["check"]["classes"]), ["share", "low", "error_high"]
    assert shown.label.tolist() == ["a", "b", "c", "new"]
    np.testing.assert_allclose(shown[figures], pd.read_csv(tmp_path / "counts.csv")[figures])
    assert shown.checked.sum() == 12

    api.act("rename_class", label="a", to="z")
    assert pd.DataFrame(api.frame()["check"]["classes"])[figures].equals(shown[figures])
    api.act("restore_batch", id="b")
    assert api.state["set_aside"] == "5 labels"
    assert "another model" in api.frame()["check"]["problem"]
    api.act("ask", purpose="check")
    assert api.state["set_aside"] == "12 checked rows"


@pytest.mark.parametrize(
    "action",
    [
        {"name": "drop_labels"},
        {"name": "rename_class", "label": "a", "to": None},
        {"name": "read_again", "reading": {"header": False}},
        {"name": "open_sample", "sample": "spirals"},
    ],
)
def test_no_label_goes_without_a_notice_and_undo(api, action):
    api.upload(UNLABELLED.to_csv(index=False))
    given = api.answer("learn", ["a"] * 300, 2)
    api.act(**action)
    assert "2 labels" in api.state["set_aside"] and not api.scene.document.labels
    api.act("undo")
    assert api.scene.document.labels == given


def test_labels_wait_for_the_rows_that_they_were_given_to(api, tmp_path):
    rows, path = UNLABELLED.assign(label=None), tmp_path / "rows.csv"
    UNLABELLED.to_csv(path, index=False)
    api.open(rows, tmp_path / "work", str(path))
    given = api.answer("learn", ROWS.label, 3)
    api.draw({"kind": "box", "features": ["i"], "low": [3]})
    UNLABELLED[:2].to_csv(path, index=False)
    np.testing.assert_allclose(api.table("labels.csv").i, ROWS.i[list(given)])
    UNLABELLED.to_csv(path, index=False)
    doc = api.open(rows[::-1].reset_index(drop=True), tmp_path / "work", str(path))
    assert (doc["labelled"], len(doc["shapes"])) == (0, 1)
    assert "labels come back" in api.state["greeting"]
    api.open(rows, tmp_path / "work", str(path))
    assert api.scene.document.labels == given


def test_in_the_browser_keys_label_a_table_without_classes_and_check_the_result(page, tmp_path):
    page.open_rows(as_file(UNLABELLED.assign(id=[f"cell {n}" for n in range(300)])), 300)
    page.press_button("Label rows")
    rows = label_on_page(page, page, ROWS.label, 7)
    expect(page.locator("#labelling .cells")).to_contain_text("cell ")
    expect(page.locator("#asked .ring")).to_be_visible()
    expect(page.locator("#error-figures")).to_be_hidden()
    page.keyboard.press("Control+z")
    expect(page.locator("#asked-row")).to_have_text(f"Row {rows[-1] + 1}")
    page.press_button("Check")
    expect(page.locator("#labelling")).to_contain_text("random check")
    label_on_page(page, page, ROWS.label, 3)
    expect(page.locator("#checked")).to_contain_text("Error0.0%0.0% to")
    page.keyboard.press("Escape")
    expect(page.locator("#asked-row")).to_be_hidden()
    assert (pd.read_csv(page.download("labels.csv", tmp_path)).row - 1).tolist() == rows[:-1]


def test_in_the_browser_a_review_finds_the_wrong_label(page, tmp_path):
    rows = clouds(0, rows=300)
    wrong = rows.index[rows.label == 0][3]
    page.open_rows(as_file(rows.assign(label=rows.label.mask(rows.index == wrong, 1))), 300)
    page.press_button("Gaussians")
    page.press_button("Label rows")
    page.press_button("Review")
    expect(page.locator("#labelling")).to_contain_text("Labelled 1 · Guess: 0")
    page.keyboard.press("0")
    form = pd.read_csv(page.download("labels.csv", tmp_path))
    assert form[["row", "label (current label)", "label"]].to_numpy().tolist() == [
        [wrong + 1, 1, 0]
    ]
