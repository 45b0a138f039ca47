"""The page in a real Chromium. Any console error fails a test."""

import re
from dataclasses import dataclass
from threading import Event

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from demarcate import Sketch, starts, trainers
from demarcate.settings.setting import setting

MARKUP = "<img src=x onerror=alert(1)>"
TRIANGLE = [(0.3, 0.7), (0.7, 0.7), (0.5, 0.25)]


def disc(inside="in", names=("width", "height")):
    """Return a file whose classes are a disc and its surroundings, in very unequal units."""
    X = np.random.default_rng(0).uniform(-1, 1, (600, 2))
    labels = np.where(np.hypot(*X.T) < 0.6, inside, "out")
    return pd.DataFrame(X * [1e-4, 1e3], columns=names).assign(label=labels).to_csv(index=False)


def upload(page, text, name="disc.csv"):
    page.set_input_files("#file", {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def open_disc(page, **options):
    upload(page, disc(**options))
    expect(page.locator("#rows")).to_have_text("600 rows")
    page.settled()


def train(page, steps):
    page.get_by_label("Steps", exact=True).fill(str(steps))
    page.get_by_label("Speed").select_option(label="Full speed")
    page.press_button("Train")
    expect(page.locator("#run-state")).to_have_text(re.compile("finished|converged|cooled"))


def error(page):
    return float(page.settled().locator("#held-out-error").inner_text().removesuffix("%"))


def test_upload_draw_train_and_predict_with_the_cli(page, tmp_path, run_command):
    open_disc(page)
    page.draw_polygon(TRIANGLE)
    expect(page.locator("#internals")).to_contain_text("The drawing itself")
    drawn = error(page)
    train(page, 60)
    assert error(page) < min(drawn / 2, 5)

    page.download("model.json", tmp_path)
    shown = pd.read_csv(page.download("predictions.csv", tmp_path))
    (tmp_path / "disc.csv").write_text(disc())
    run_command("demarcate predict model.json disc.csv -o again.csv")
    columns = ["prediction", "p_in", "p_out"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "again.csv")[columns], shown[columns])


def test_it_starts_by_itself_and_a_reload_keeps_the_drawing_and_the_run(studio, new_tab):
    page = new_tab(studio.url, reduced_motion="no-preference")
    expect(page.locator("#step-count")).to_have_text(re.compile("Step [1-9]"))
    page.draw_polygon(TRIANGLE)
    for step in 1, 2:
        page.get_by_title("One step").click()
        expect(page.locator("#step-count")).to_have_text(f"Step {step}")
    before = page.settled().locator(".scores").inner_text()
    page.reload()
    expect(page.locator("#step-count")).to_have_text("Step 2")
    expect(page.locator(".shape")).to_have_count(1)
    assert page.locator(".scores").inner_text() == before


def test_the_error_follows_a_handle_before_it_is_let_go(page, tmp_path):
    open_disc(page)
    page.get_by_role("button", name="Ellipse").click()
    page.drag((0.227, 0.227), (0.773, 0.773))
    expect(page.locator("#held-out-error")).to_have_text(re.compile(r"^[01]\.\d%"))
    page.locator(".handle").first.hover()
    page.mouse.down()
    page.mouse.move(*page.at(0.6, 0.4), steps=3)
    expect(page.locator("#held-out-error")).to_have_text(re.compile(r"^\d\d\.\d%"))
    page.mouse.up()

    # What is stored in the data's units is the tilted ellipse that the screen shows.
    ellipse = Sketch.load(page.download("sketch.json", tmp_path)).shapes[0]
    handle = np.array([0.1, 0.1]) * 2.2 * [1e-4, 1e3]
    assert ellipse.contains([0.9 * handle, 1.1 * handle]).tolist() == [True, False]


def test_a_line_keeps_its_side_when_the_axes_are_exchanged(page, tmp_path):
    page.keyboard.press("l")
    page.drag((0.3, 0.5), (0.7, 0.5))
    page.get_by_label("Horizontal").select_option("x2")
    expect(page.get_by_label("Vertical")).to_have_value("x1")
    page.settled()
    page.locator("#overlay").press("ArrowUp")
    line = Sketch.load(page.download("sketch.json", tmp_path))
    assert line.shapes[0].features == ("x2", "x1")
    assert line.predict([[0, 9], [0, -9]]).tolist() == ["0", "1"]


def test_drawing_locking_deleting_and_undoing_by_keyboard(page):
    shape = page.locator(".shape")
    page.keyboard.press("p")
    page.locator("#overlay").press("Enter")
    expect(page.locator(".handle")).to_have_count(4)
    outline = page.locator(".outline").get_attribute("points")
    for key in "Tab", "Tab", "ArrowLeft":
        page.keyboard.press(key)
    expect(page.locator(".outline")).not_to_have_attribute("points", outline)
    expect(page.locator(".handle").first).to_be_focused()
    page.keyboard.press("k")
    expect(shape).to_have_class(re.compile("locked"))
    for keys, count in ("Delete", 0), ("Control+z", 1), ("Control+Shift+z", 0):
        page.keyboard.press(keys)
        expect(shape).to_have_count(count)


def test_a_polygon_that_crosses_itself_stays_to_be_corrected(page):
    page.keyboard.press("p")
    for corner in (0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.7, 0.7), (0.3, 0.3):
        page.mouse.click(*page.at(*corner))
    expect(page.locator("#notice")).to_contain_text("crosses")
    page.drag((0.7, 0.7), (0.1, 0.5))
    expect(page.locator("#notice")).to_be_hidden()
    page.settled().reload()
    expect(page.locator(".shape")).to_have_count(1)


def test_the_arrows_go_through_the_samples_and_undo_brings_the_drawing_back(page):
    page.draw_polygon(TRIANGLE)
    page.get_by_label("Data", exact=True).press("ArrowDown")
    expect(page.get_by_label("Data", exact=True)).to_have_value("hard2d")
    expect(page.locator("#set-aside")).to_contain_text("1 shape")
    page.keyboard.press("Control+z")
    expect(page.locator(".shape")).to_have_count(1)


def test_a_second_tab_follows_by_itself_and_downloads_what_it_shows(
    page, new_tab, studio, tmp_path
):
    other = new_tab(studio.url)
    page.draw_polygon(TRIANGLE)
    other.locator("[name=activation]").select_option("relu")
    expect(other.locator(".shape")).to_have_count(1)
    expect(page.locator("[name=activation]")).to_have_value("relu")
    page.get_by_label("Speed").select_option(label="10 steps/s")
    page.press_button("Train")
    expect(other.locator("#step-count")).to_have_text(re.compile("Step [1-9]"))
    rows = pd.read_csv(other.download("held-out.csv", tmp_path))
    assert 100 * np.mean(rows.prediction != rows.label) == pytest.approx(error(other))
    expect(page.locator("#run-state")).to_contain_text("paused")


def test_actions_made_while_a_request_is_under_way_all_count(page):
    held = []
    page.route("**/api/act", lambda route: held.append(route), times=1)
    page.keyboard.press("e")
    for corner, key in ((0.2, 0.2), "k"), ((0.6, 0.6), "Delete"):
        page.drag(corner, np.add(corner, 0.2))
        page.keyboard.press(key)
    expect(page.locator(".shape")).to_have_class(re.compile("locked"))
    held[0].continue_()
    page.settled().reload()
    expect(page.locator(".shape")).to_have_class(re.compile("locked"))


def test_an_action_whose_answer_is_lost_is_sent_again_and_counts_once(page, console):
    page.route("**/api/act", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_title("Add a layer").click()
    expect(page.settled().locator("#internals")).to_contain_text("2-32-32-32-1")
    assert "Failed to load" in console.pop()


def test_an_unfinished_polygon_is_undone_first_and_given_up_by_training(page):
    page.draw_polygon(TRIANGLE)
    for corner in (0.1, 0.1), (0.2, 0.1):
        page.mouse.click(*page.at(*corner))
    for shapes in 2, 1, 0:
        page.keyboard.press("Control+z")
        expect(page.locator(".shape")).to_have_count(shapes)
    page.mouse.click(*page.at(0.3, 0.3))
    expect(page.locator(".shape")).to_have_count(1)
    page.get_by_title("One step").click()
    expect(page.locator(".shape")).to_have_count(0)


def test_typing_goes_on_while_the_field_before_is_being_stored(page):
    page.get_by_label("Units in layer 1").fill("5")
    page.keyboard.press("Tab")
    page.keyboard.type("1")
    expect(page.locator("#internals")).to_contain_text("2-5-32-1")
    page.keyboard.type("28\n")
    expect(page.locator("#internals")).to_contain_text("2-5-128-1")


def test_a_double_click_removes_one_pin_and_undo_brings_it_back(page):
    for _ in range(3):
        page.press_button("Pin")
    page.settled().locator("#compare").click()
    page.get_by_title("Remove this run").first.dblclick(delay=150)
    expect(page.settled().locator("#cards article")).to_have_count(2)
    page.keyboard.press("Escape")
    page.keyboard.press("Control+z")
    expect(page.locator("#pin-count")).to_have_text("3")


def test_a_refusal_outlasts_train_and_only_what_can_work_is_offered(page):
    page.get_by_label("Steps", exact=True).fill("-5")
    page.press_button("Train")
    expect(page.locator("#step-count")).to_have_text(re.compile("Step [1-9]"))
    expect(page.locator("#notice")).to_contain_text("Steps must be")
    assert "EM" not in page.get_by_label("Trainer of stage 1").inner_text()
    assert page.locator("[name=loss-first] option").all_inner_texts()[-1] == "MCE"


def test_pause_and_edits_are_answered_during_a_step_that_does_not_end(page, monkeypatch):
    released, run = Event(), trainers.LBFGS.run
    monkeypatch.setattr(trainers.LBFGS, "run", lambda *given: released.wait(60) and run(*given))
    page.press_button("Train")
    expect(page.locator("#run-state")).to_have_text("working…")
    page.press_button("Pause")
    page.get_by_title("Remove a layer").click()
    expect(page.settled().locator("#internals")).to_contain_text("2-32-1")
    released.set()


def test_an_ellipses_handle_stays_itself_and_esc_keeps_the_focus(page):
    open_disc(page)
    page.keyboard.press("e")
    page.locator("#overlay").press("Enter")
    first, second = (page.settled().locator(".handle").nth(i) for i in range(2))
    before = first.bounding_box()["x"], second.bounding_box()["y"]
    first.focus()
    for _ in range(6):  # It is the shorter radius by then.
        page.keyboard.press("ArrowLeft")
    page.settled()
    after = first.bounding_box()["x"], second.bounding_box()["y"]
    assert after == pytest.approx((before[0] - 48, before[1]), abs=1)
    page.keyboard.press("Escape")
    expect(page.locator("#overlay")).to_be_focused()


def test_a_corner_under_a_later_shape_is_moved_and_removed(page, tmp_path):
    page.draw_polygon([*TRIANGLE, (0.3, 0.4)])
    page.keyboard.press("e")
    page.drag((0.1, 0.05), (0.9, 0.95))
    page.keyboard.press("v")
    page.mouse.click(*page.at(0.5, 0.6))
    page.drag(TRIANGLE[1], (0.65, 0.65))
    page.mouse.dblclick(*page.at(0.65, 0.65))
    expect(page.locator(".handle")).to_have_count(3)
    assert len(Sketch.load(page.download("sketch.json", tmp_path)).shapes[0].points) == 3


def test_regions_show_in_the_dark_even_where_the_model_is_unsure(page):
    page.emulate_media(color_scheme="dark")
    page.locator("#model-panel summary").click()
    page.get_by_label("Start's scale").fill("0.001")
    page.keyboard.press("Enter")
    pixel = "it => [...it.getContext('2d').getImageData(20, 20, 1, 1).data].slice(0, 3)"
    assert (
        abs(np.subtract(page.settled().locator("#field").evaluate(pixel), [24, 27, 32])).sum() > 25
    )


def test_a_doubt_about_a_file_is_asked_and_paint_does_not_stay_on(page):
    page.keyboard.press("b")
    upload(page, "x;y;label\n1,234;5,678;a\n2,345;1,111;b\n3,456;2,222;a\n")
    expect(page.locator("#question")).to_contain_text("can mean")
    expect(page.locator("#question option:checked")).to_have_text("Choose…")
    page.locator("#question").get_by_label("Decimal mark").select_option("comma")
    page.locator("[name=read]").click()
    expect(page.locator("#rows")).to_have_text("3 rows")
    expect(page.locator("[name=move]")).to_have_attribute("aria-pressed", "true")


def test_a_shape_on_other_columns_is_listed_and_safe_and_a_class_can_be_renamed(page):
    page.get_by_label("Data", exact=True).select_option("iris")
    page.settled().draw_polygon(TRIANGLE)
    page.get_by_label("Horizontal").select_option("sepal_width")
    expect(page.locator(".shape")).to_have_count(0)
    page.locator("#overlay").press("Delete")
    page.press_button("Polygon 1")
    expect(page.locator(".handle")).to_have_count(3)
    page.get_by_title("Rename or remove").click()
    page.keyboard.type("small\n")
    expect(page.get_by_label("The shape's class")).to_have_value("small")


def test_two_studios_in_one_page_share_no_keys_or_elements(page):
    page.evaluate(
        """async () => {
          const { mountStudio } = await import("./static/studio.js");
          const { httpTransport } = await import("./static/transport.js");
          const host = document.documentElement.appendChild(document.createElement("div"));
          const root = Object.assign(document.createElement("div"), { className: "studio second" });
          root.tabIndex = -1;
          root.append(...[...document.body.children].map((it) => it.cloneNode(true)));
          for (const it of root.querySelectorAll(".fields, #tools, #classes")) it.replaceChildren();
          const styles = [...document.querySelectorAll("link")].slice(2);
          host.attachShadow({ mode: "open" }).append(...styles.map((it) => it.cloneNode()), root);
          await mountStudio(root, httpTransport(new URLSearchParams(location.search).get("token")));
        }"""
    )
    page.locator(".second").press("e")
    expect(page.locator(".second #overlay")).to_have_attribute("data-tool", "ellipse")
    expect(page.locator("body #overlay")).to_have_attribute("data-tool", "move")
    page.locator(".second #overlay").press("Enter")
    expect(page.locator(".shape")).to_have_count(2)


def test_painting_on_a_blank_sheet_then_zooming_and_panning(page):
    page.get_by_label("Data", exact=True).select_option("blank sheet")
    expect(page.locator("#problem")).to_contain_text("Paint points")
    for label, x in ("A", 0.2), ("B", 0.8):
        page.locator(f"[name=class-{label}]").click()
        page.drag((x, 0.2), (x, 0.8))
    expect(page.locator("#rows")).to_have_text("12 rows")
    train(page, 10)
    assert error(page) == 0

    axes = page.locator("#axes")
    home = axes.text_content()
    page.keyboard.press("v")
    for move in lambda: page.drag((0.2, 0.2), (0.7, 0.7)), lambda: page.mouse.wheel(0, 500):
        move()
        expect(axes).not_to_have_text(home)
        page.keyboard.press("f")
        expect(axes).to_have_text(home)


def test_a_class_chosen_while_painted_rows_load_stays_chosen(page):
    second = page.locator("[name=class-1]")
    page.route("**/api/points", lambda route: (second.click(), route.continue_()))
    page.keyboard.press("b")
    page.mouse.click(*page.at(0.5, 0.5))
    expect(page.settled().locator("#rows")).to_have_text("401 rows")
    assert second.get_attribute("aria-pressed") == "true"


def test_a_file_can_be_dropped_on_the_page(page):
    carrying = page.evaluate_handle(
        """text => {
          const transfer = new DataTransfer();
          transfer.items.add(new File([text], "dropped.csv"));
          return transfer;
        }""",
        disc(),
    )
    page.dispatch_event("main", "dragover", {"dataTransfer": carrying})
    expect(page.locator("#drop")).to_be_visible()
    page.dispatch_event("#drop", "drop", {"dataTransfer": carrying})
    expect(page.locator("#rows")).to_have_text("600 rows")
    expect(page.locator("#drop")).to_be_hidden()


def test_markup_in_labels_and_column_names_stays_text(page):
    open_disc(page, inside=MARKUP, names=("<b>bold</b>", "</text><script>"))
    page.keyboard.press("e")
    page.drag((0.3, 0.3), (0.7, 0.7))
    page.get_by_role("button", name="Pin").click()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#cards article")).to_have_count(1)
    for part in "#classes", "#confusion", "#selection", "#model-panel":
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("#axes")).to_contain_text("<b>bold</b>")
    expect(page.locator("body script, img[src=x], b:text('bold')")).to_have_count(0)


def test_a_lesson_plays_its_runs_and_sets_them_side_by_side(page):
    page.evaluate("wait = setTimeout; window.setTimeout = (it, ms) => wait(it, ms / 6); null")
    page.get_by_label("Speed").select_option(label="Full speed")
    page.get_by_role("button", name="Descent or Adam").click()
    expect(page.locator("#cards h3")).to_have_text(["Gradient descent", "Adam"])
    descent, adam = page.locator("#cards .held-out strong").all_inner_texts()
    assert float(descent[:-1]) > 25 > 3 > float(adam[:-1])


def test_a_diverged_run_a_bad_file_and_a_lost_server_each_say_so(page, studio, console):
    page.get_by_label("Trainer of stage 1").select_option("gradient-descent")
    page.get_by_label("Learning rate").fill("1e12")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("#problem")).to_contain_text("diverged")

    upload(page, "Dear diary", "diary.txt")
    expect(page.locator("#notice")).to_contain_text("diary.txt")
    expect(page.locator("#rows")).to_have_text("400 rows")

    studio.stop()
    studio.thread.join()
    expect(page.locator("#away")).to_contain_text("server is not answering")
    page.close()
    console[:] = [line for line in console if not line.startswith("Failed to load resource")]


def test_settings_are_typed_refused_and_kept_across_models(page):
    summary = page.locator("#internals")
    page.get_by_label("Units in layer 2").fill("7")
    page.get_by_title("Add a layer").click()
    expect(summary).to_contain_text("2-32-7-7-1")
    page.get_by_role("button", name="Gaussians").click()
    page.get_by_label("Covariance").select_option("tied")
    page.get_by_label("Per class").fill("0=2,1=3")
    page.keyboard.press("Enter")
    expect(summary).to_contain_text("5 tied Gaussians")
    page.get_by_label("Per class").fill("many")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("Per class must be")
    expect(page.get_by_label("Per class")).to_have_value("0=2,1=3")
    page.get_by_role("button", name="Network").click()
    expect(summary).to_contain_text("2-32-7-7-1")


def test_a_new_start_gets_a_button_and_controls(studio, new_tab, monkeypatch):
    @dataclass(eq=False, repr=False)
    class Tiny(starts.RandomWeights):
        name = "tiny"
        shade: str = setting("light", "A word.", choices=("light", "dark"))

    monkeypatch.setattr(starts, "Tiny", Tiny, raising=False)
    monkeypatch.setattr(starts, "__all__", [*starts.__all__, "Tiny"])
    page = new_tab(studio.url)
    page.get_by_role("button", name="Tiny").click()
    page.locator("#model-panel summary").click()
    page.get_by_label("Shade").select_option("dark")
    page.get_by_role("button", name="Take away").click()
    expect(page.locator("#command")).to_contain_text("--init tiny:shade=dark")


def test_the_page_fits_a_small_and_a_wide_window(page):
    for width, height in (1280, 720), (2200, 1200):
        page.set_viewport_size({"width": width, "height": height})
        for part in "#take-away", "#compare", "#plot", "[name=add]", "#internals":
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
        assert page.locator("#plot").bounding_box()["height"] > 0.6 * height


def test_gaps_text_and_copies_are_explained_and_extra_inputs_can_be_chosen(page, mixed):
    upload(page, pd.concat([mixed, mixed]).to_csv(index=False))
    expect(page.locator("#rows")).to_have_text("800 rows")
    assert page.get_by_label("Horizontal").locator("option").all_inner_texts() == ["x1", "x2", "x3"]
    page.get_by_label("Horizontal").select_option("x1")
    panel = page.locator("#data-panel")
    expect(panel).to_contain_text(re.compile(r"Not drawn: \d+ rows with a gap in x1"))
    expect(panel).to_contain_text("A row and its copies are held out together")
    page.locator("#model-panel summary").click()
    expect(page.get_by_label("Frequency")).to_have_count(0)
    page.get_by_label("Extra inputs").select_option("fourier")
    expect(page.get_by_label("Frequency")).to_have_count(1)
    train(page, 3)
    page.get_by_role("button", name="Take away").click()
    expect(page.locator("#repeat")).to_contain_text("--basis fourier")
