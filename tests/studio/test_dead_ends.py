"""There is a way on from every file and every state, and the page's words are true."""

import io
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import plots
from demarcate.studio.editing.files import Given
from demarcate.tables import Dataset

from .rows import CENTRES, as_file, clouds

ROWS = clouds(0, rows=300).assign(w=np.random.default_rng(1).normal(5, 1, 300))


def with_words():
    rows = ROWS.astype({"w": object})
    rows.loc[::10, "w"], rows.loc[1::10, "w"] = "trace", "high"
    return rows


def test_a_column_is_left_out_and_brought_back_unless_the_start_needs_it(api):
    api.upload(ROWS.to_csv(index=False))
    api.draw({"kind": "box", "features": ["i"], "low": [3], "label": "1"})
    assert "needs it" in api.attempt("leave_out", column="i")["refusal"]
    assert api.act("leave_out", column="w")["table"]["left_out"] == ["w"]
    assert api.classifier.features_ == ["i", "q"]
    assert api.act("use_column", column="w")["shapes"] and api.scene.features == ("i", "q", "w")


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
def test_words_get_their_values_in_the_training_data_its_batches_and_predictions(api, form):
    text = with_words().to_csv(index=False, **form)
    text = text.replace(".", ",") if form else text
    opened = api.attempt("open_file", text, file="a.csv")
    assert (opened["choices"], opened["options"]["words"]) == (
        ["words"],
        [["w", "high"], ["w", "trace"]],
    )
    words = [["w", "trace", "0.25"], ["w", "high", None]]
    api.act("open_file", text, file="a.csv", reading={"words": words})
    api.act("add_batch", text, id="b", file="b.csv")
    api.set(shown=["w", "q"], batch="b")
    assert api.points()[0, 0] == api.scene.table.X.w[0] == 0.25 and len(api.points()) == 270
    expected = api.classifier.predict_proba(api.scene.table.X)[:, 0]
    np.testing.assert_allclose(api.table("predictions.csv").p_0, expected)


def test_a_sheet_can_be_chosen_if_the_first_cannot_be_shown_and_for_a_batch(api):
    with pd.ExcelWriter(content := io.BytesIO()) as book:
        ROWS[["w", "label"]][:60].to_excel(book, sheet_name="Weights", index=False)
        for name, rows in ("May", 50), ("June", 40):
            ROWS[:rows].to_excel(book, sheet_name=name, index=False)
    file = {"content": content.getvalue(), "file": "book.xlsx"}
    assert api.attempt("open_file", **file)["options"] == {"sheet": ["Weights", "May", "June"]}
    api.act("open_file", **file, reading={"sheet": "May"})
    assert api.attempt("add_batch", **file, id="b")["choices"] == ["sheet"]
    api.act("add_batch", **file, id="b", reading={"sheet": "May"})
    api.act("choose_batch_sheet", id="b", sheet="June"), api.act("show_batch", id="b")
    assert api.frame()["counts"][""] == 40


def test_a_batch_that_lacks_a_column_which_was_brought_back_says_so(api):
    api.upload(ROWS.assign(dose=range(300)).to_csv(index=False))
    api.act("add_batch", ROWS.to_csv(index=False), id="b", file="b.csv")
    (batch,) = api.act("use_column", column="dose")["batches"]
    assert "b.csv needs the columns" in api.ask("review", key=batch["review_key"])["problem"]


def test_predictions_are_those_of_the_command(api, tmp_path, run_command):
    rows = ROWS.rename(columns={"i": "% fat"}).assign(id=range(300))
    lines = rows.to_csv(index=False).splitlines()
    (tmp_path / "rows.csv").write_text(text := "\n".join([*lines[:9], ",,,,", *lines[9:]]))
    api.upload(text)
    api.paint([[0, 0]], "0"), api.act("leave_out", column="w"), api.step()
    (tmp_path / "model.json").write_bytes(api.download("model.json"))
    run_command("demarcate predict model.json rows.csv -o expected.csv")
    assert api.download("predictions.csv") == (tmp_path / "expected.csv").read_bytes()
    assert (
        len(api.table("predictions.csv")) == 301 and api.table("held-out.csv").columns[0] == "% fat"
    )

    api.start(Given(Dataset(rows[["% fat", "q"]], rows.label, None, 300, {}, {}, [])))
    assert list(api.table("predictions.csv"))[:4] == ["% fat", "q", "label", "prediction"]


def test_a_file_without_names_is_predicted_from_the_columns_that_the_model_uses(api):
    api.upload(ROWS[["i", "q", "w", "label"]].to_csv(index=False, header=False))
    api.act("leave_out", column="x1"), api.step()
    expected = api.classifier.predict_proba(api.scene.split.X)[:, 0]
    np.testing.assert_allclose(api.table("predictions.csv").p_0, expected)


def test_the_loss_is_that_of_the_restart_that_has_won(api):
    notes = []
    for seed in range(3):
        api.set({"seed": seed, "values": {"hidden": "4", "restarts": "3"}})
        run = api.train(8)["run"]
        losses = [point["loss"] for point in run["curves"] if "loss" in point]
        assert losses[-1] == api.classifier.history_["loss"][-1]
        notes += run["notes"]
    assert any("Another restart" in note for note in notes)


def test_the_figure_of_a_search_does_not_call_its_errors_held_out(api):
    api.upload(ROWS[:60].to_csv(index=False))
    api.set({"model": "auto", "values": {"effort": "quick"}}), api.train()
    panel = plots.fit_figure(api.classifier, ROWS).axes[-1]
    assert panel.get_xlabel().startswith("cross-validated")


@pytest.mark.parametrize("shapes", [1, 3])
def test_shapes_on_rows_without_labels_train_and_the_rows_take_the_models_classes(api, shapes):
    api.upload(ROWS[["i", "q"]].to_csv(index=False))
    ellipse = {"kind": "ellipse", "features": ["i", "q"], "radii": [2, 2]}
    api.draw(*(ellipse | {"center": centre} for centre in CENTRES[:shapes].tolist()))
    assert set(api.points()[:, 2]) == {-1} and not api.train()["run"]["problem"]
    points = api.points()
    assert set(points[:, 3]) == {4}
    assert np.mean(points[:, 2] == np.minimum(ROWS.label, shapes)) > 0.95


def test_refusals_are_sentences(api):
    refusals = {
        "Seed must be 0 or more.": ("set_value", {"setting": "seed", "text": "-1"}),
        "The width must be a whole number.": ("set_layer", {"layer": 0, "width": ""}),
        "The width must be a number, such as 0.5.": (
            "show_scale",
            {"side": 0, "kind": "arcsinh", "width": "wide"},
        ),
        "A name must not be empty.": ("add_class", {"label": " "}),
        "A name must have 200 characters at most.": ("add_class", {"label": "x" * 201}),
    }
    for sentence, (name, details) in refusals.items():
        assert api.attempt(name, **details)["refusal"] == sentence


def test_in_the_browser_words_are_asked_about_and_long_names_stay_whole_and_apart(page):
    names = [f"Lymphocytes of the subset number {n}" for n in range(3)]
    page.set_input_files("#file", as_file(with_words().replace({"label": dict(enumerate(names))})))
    page.get_by_label("“trace” in w").fill("0")
    page.keyboard.press("Enter")
    expect(page.locator("#rows")).to_have_text("300 rows")
    page.settled().press_button("Quadrants")
    page.mouse.click(*page.at(0.03, 0.02))
    page.settled().get_by_label("The shape's name").fill(names[0])
    page.locator(".handle").drag_to(page.locator("#plot"), target_position={"x": 9, "y": 9})
    expect(page.settled().locator("#shape-list")).to_contain_text(names[0])
    cut = "all => all.filter((it) => it.scrollWidth > it.clientWidth).length"
    assert page.locator(".chip span, #confusion th").evaluate_all(cut) == 0
    boxes = [text.bounding_box() for text in page.locator(".captions text").all()]
    assert len(boxes) == 4
    for a, b in combinations(boxes, 2):
        ends = [(x["x"], x["x"] + x["width"]) for x in (a, b)]
        assert abs(a["y"] - b["y"]) > 12 or max(ends)[0] >= min(ends)[1]


def test_in_the_browser_the_keys_reach_the_plot_and_add_a_corner_and_compare_is_resized(page):
    for key in "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#overlay")).to_be_focused()
    for key in "p", "Enter", "Tab", "Tab", "a", "ArrowUp":
        page.settled().keyboard.press(key)
    expect(page.locator(".handle")).to_have_count(5)
    expect(page.locator(".handle").nth(1)).to_be_focused()

    page.press_button("Pin")
    page.settled().locator("#compare").click()
    canvas = page.locator("#cards canvas").first
    expect(canvas).to_have_attribute("width", "416")
    page.set_viewport_size({"width": 400, "height": 720})
    page.wait_for_function(
        "it => it.width < 400 && it.width === it.clientWidth", arg=canvas.element_handle()
    )
