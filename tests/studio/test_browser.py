"""The page in a real Chromium. Any console error fails a test."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from demarcate import Sketch, starts
from demarcate.settings.setting import setting

MARKUP = "<img src=x onerror=alert(1)>"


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
    expect(page.locator("#held-out-error")).to_contain_text("%")


def at(page, x, y):
    box = page.locator("#plot").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def drag(page, start, end):
    page.mouse.move(*at(page, *start))
    page.mouse.down()
    page.mouse.move(*at(page, *end), steps=5)
    page.mouse.up()


def draw_polygon(page, corners):
    page.get_by_role("button", name="Polygon").click()
    for corner in [*corners, corners[0]]:
        page.mouse.click(*at(page, *corner))
    expect(page.get_by_role("button", name="Drawing")).to_have_attribute("aria-pressed", "true")


def train(page):
    page.get_by_label("Speed").select_option(label="Full speed")
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("#run-state")).to_have_text(re.compile("finished|converged"))


def error(page):
    return float(page.locator("#held-out-error").inner_text().removesuffix("%"))


def download(page, name, folder):
    page.get_by_role("button", name="Take away").click()
    with page.expect_download() as arrival:
        page.locator(f'[name="{name}"]').click()
    arrival.value.save_as(folder / name)
    page.keyboard.press("Escape")
    return folder / name


def test_upload_draw_train_and_predict_with_the_cli(page, tmp_path, run_cli):
    open_disc(page)
    draw_polygon(page, [(0.3, 0.7), (0.7, 0.7), (0.5, 0.25)])
    expect(page.locator("#internals")).to_contain_text("The drawing itself")
    drawn = error(page)
    train(page)
    assert error(page) < min(drawn / 2, 5)

    download(page, "model.json", tmp_path)
    shown = pd.read_csv(download(page, "predictions.csv", tmp_path))
    (tmp_path / "disc.csv").write_text(disc())
    run_cli("predict", "model.json", "disc.csv", "-o", "again.csv")
    columns = ["prediction", "p_in", "p_out"]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "again.csv")[columns], shown[columns])


def test_it_starts_by_itself_and_a_reload_keeps_the_drawing_and_the_run(page):
    page.emulate_media(reduced_motion="no-preference")
    page.reload()
    expect(page.locator("#step-count")).to_have_text(re.compile("Step [1-9]"))
    draw_polygon(page, [(0.3, 0.7), (0.7, 0.7), (0.5, 0.25)])
    for step in 1, 2:
        page.get_by_title("One step").click()
        expect(page.locator("#step-count")).to_have_text(f"Step {step}")
    before = page.locator(".scores").inner_text()
    page.reload()
    expect(page.locator("#step-count")).to_have_text("Step 2")
    expect(page.locator(".shape")).to_have_count(1)
    assert page.locator(".scores").inner_text() == before


def test_the_error_follows_a_handle_before_it_is_let_go(page, tmp_path):
    open_disc(page)
    page.get_by_role("button", name="Ellipse").click()
    drag(page, (0.227, 0.227), (0.773, 0.773))
    expect(page.locator("#held-out-error")).to_have_text(re.compile(r"^[01]\.\d%"))
    page.locator(".handle").first.hover()
    page.mouse.down()
    page.mouse.move(*at(page, 0.6, 0.4), steps=3)
    expect(page.locator("#held-out-error")).to_have_text(re.compile(r"^\d\d\.\d%"))
    page.mouse.up()

    # What is stored in the data's units is the tilted ellipse that the screen shows.
    ellipse = Sketch.load(download(page, "sketch.json", tmp_path)).shapes[0]
    handle = np.array([0.1, 0.1]) * 2.2 * [1e-4, 1e3]
    assert ellipse.contains([0.9 * handle, 1.1 * handle]).tolist() == [True, False]


def test_a_line_keeps_its_side_when_the_axes_are_exchanged(page, tmp_path):
    page.keyboard.press("l")
    drag(page, (0.3, 0.5), (0.7, 0.5))
    page.get_by_label("Horizontal").select_option("x2")
    expect(page.get_by_label("Vertical")).to_have_value("x1")
    page.locator("#overlay").press("ArrowUp")
    line = Sketch.load(download(page, "sketch.json", tmp_path))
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


def test_a_polygon_that_crosses_itself_stays_to_be_corrected(page, console):
    page.keyboard.press("p")
    for corner in (0.3, 0.3), (0.7, 0.3), (0.3, 0.7), (0.7, 0.7), (0.3, 0.3):
        page.mouse.click(*at(page, *corner))
    expect(page.locator("#notice")).to_contain_text("crosses")
    assert "400" in console.pop()
    drag(page, (0.7, 0.7), (0.1, 0.5))
    expect(page.locator("#notice")).to_be_hidden()
    page.reload()
    expect(page.locator(".shape")).to_have_count(1)


def test_training_gives_up_an_unfinished_polygon(page):
    page.keyboard.press("p")
    page.mouse.click(*at(page, 0.3, 0.3))
    train(page)
    expect(page.locator(".shape")).to_have_count(0)


def test_the_arrows_go_through_the_samples_and_undo_brings_the_drawing_back(page):
    draw_polygon(page, [(0.3, 0.7), (0.7, 0.7), (0.5, 0.25)])
    page.get_by_label("Data", exact=True).press("ArrowDown")
    expect(page.get_by_label("Data", exact=True)).to_have_value("hard2d")
    expect(page.locator("#notice")).to_contain_text("Undo brings both back")
    page.keyboard.press("Control+z")
    expect(page.locator(".shape")).to_have_count(1)


def test_a_tab_that_is_out_of_date_catches_up_and_erases_nothing(page, browser, studio):
    with browser.new_page(reduced_motion="reduce") as other:
        other.goto(studio.url)
        expect(other.locator("#held-out-error")).to_contain_text("%")
        draw_polygon(page, [(0.3, 0.7), (0.7, 0.7), (0.5, 0.25)])
        other.locator("[name=activation]").select_option("relu")
        expect(other.locator(".shape")).to_have_count(1)
        other.locator("[name=activation]").select_option("silu")
        expect(other.locator("#notice")).to_be_hidden()
    page.dispatch_event("html", "pointerenter")
    expect(page.locator("[name=activation]")).to_have_value("silu")
    expect(page.locator(".shape")).to_have_count(1)


def test_painting_on_a_blank_sheet_then_zooming_and_panning(page):
    page.get_by_label("Data", exact=True).select_option("blank sheet")
    expect(page.locator("#problem")).to_contain_text("Paint points")
    for label, x in ("A", 0.2), ("B", 0.8):
        page.locator(f"[name=class-{label}]").click()
        drag(page, (x, 0.2), (x, 0.8))
    expect(page.locator("#rows")).to_have_text("12 rows")
    train(page)
    assert error(page) == 0

    axes = page.locator("#axes")
    home = axes.text_content()
    page.keyboard.press("v")
    for move in lambda: drag(page, (0.2, 0.2), (0.7, 0.7)), lambda: page.mouse.wheel(0, 500):
        move()
        expect(axes).not_to_have_text(home)
        page.keyboard.press("f")
        expect(axes).to_have_text(home)


def test_a_class_chosen_while_painted_rows_load_stays_chosen(page):
    second = page.locator("[name=class-1]")
    page.route("**/api/points", lambda route: (second.click(), route.continue_()))
    page.keyboard.press("b")
    page.mouse.click(*at(page, 0.5, 0.5))
    expect(page.locator("#rows")).to_have_text("401 rows")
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
    drag(page, (0.3, 0.3), (0.7, 0.7))
    page.get_by_role("button", name="Pin").click()
    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#cards article")).to_have_count(1)
    for part in "#classes", "#confusion", "#selection":
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("#axes")).to_contain_text("<b>bold</b>")
    expect(page.locator("body script, img[src=x], b:text('bold')")).to_have_count(0)


def test_a_lesson_plays_its_runs_and_sets_them_side_by_side(page):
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
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.locator("#notice")).to_contain_text("server is not answering")
    page.close()
    console[:] = [line for line in console if not line.startswith("Failed to load resource")]


def test_settings_are_typed_refused_and_kept_across_models(page, console):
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
    expect(page.locator("#notice")).to_contain_text("components must be")
    expect(page.get_by_label("Per class")).to_have_value("0=2,1=3")
    assert "400" in console.pop()
    page.get_by_role("button", name="Network").click()
    expect(summary).to_contain_text("2-32-7-7-1")


def test_a_new_start_gets_a_button_and_controls(page, monkeypatch):
    @dataclass(eq=False, repr=False)
    class Tiny(starts.RandomWeights):
        name = "tiny"
        shade: str = setting("light", "A word.", choices=("light", "dark"))

    monkeypatch.setattr(starts, "Tiny", Tiny, raising=False)
    monkeypatch.setattr(starts, "__all__", [*starts.__all__, "Tiny"])
    page.reload()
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
    # Three numbers and a mark for the gaps of x3, three colours and their gaps, and 256 waves.
    expect(page.locator("#internals")).to_contain_text("264-32-32-1")
