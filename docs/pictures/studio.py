"""The screenshots of studio.md and the README."""

import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from demarcate.datasets import catalogue, write_blood_fcs
from demarcate.studio import StudioServer


def settle(page: Page) -> None:
    page.wait_for_function("() => document.body.dataset.version", timeout=60_000)


def spirals(page: Page) -> None:
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    page.get_by_label("Steps", exact=True).fill("150")
    page.keyboard.press("Enter")
    page.get_by_label("Steps", exact=True).blur()
    expect(page.locator("#run-state")).to_have_text("finished")
    page.locator("#set-aside [name=dismiss]").click()


def gates(page: Page) -> None:
    def click(x: float, y: float) -> None:
        box = page.locator("#plot").bounding_box()
        page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])

    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"donor {number}.fcs") for number in (1, 2, 3)]
        for seed, (path, gain) in enumerate(zip(paths, (1, 1.8, 0.6), strict=True)):
            write_blood_fcs(path, 20_000, seed, gain)
        page.set_input_files("#file", paths)
        expect(page.locator("#batches")).to_contain_text("donor 3")
    expect(page.get_by_label("Batch", exact=True)).to_have_value("")
    page.get_by_role("button", name="Polygon").click()
    for corner in (0.15, 0.95), (0.5, 0.95), (0.5, 0.75), (0.17, 0.75), (0.15, 0.95):
        click(*corner)
    settle(page)
    page.get_by_label("The shape's name").fill("lymphocytes")
    page.keyboard.press("Enter")
    page.get_by_title("Show only the rows in lymphocytes").click()
    page.get_by_label("Horizontal").select_option("PE-A")
    page.get_by_label("Vertical").select_option("APC-A")
    settle(page)
    page.get_by_role("button", name="Quadrants").click()
    click(0.54, 0.4)
    page.get_by_role("button", name="Adapt drawing to all").click()
    page.get_by_role("button", name="Move", exact=True).click()
    settle(page)
    page.get_by_title("The next batch").click()
    expect(page.locator("#batches")).to_contain_text("How the drawing moved")


def labels(page: Page) -> None:
    X, truth = catalogue(5000)
    content = X.to_csv(index=False).encode()
    page.set_input_files(
        "#file", {"name": "catalogue.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.locator("#set-aside [name=dismiss]").click()
    page.get_by_role("button", name="Label rows").click()
    for _ in range(22):
        text = page.locator("#asked-row").inner_text()
        page.keyboard.type(f"n{truth[int(text[4:].replace(',', '')) - 1]}\n")
        expect(page.locator("#asked-row")).not_to_have_text(text)
    expect(page.locator("#run-state")).to_have_text(re.compile("finished|converged"))


def make(folder: Path) -> None:
    Thread(target=(studio := StudioServer()).run, daemon=True).start()
    program = shutil.which(os.environ.get("DEMARCATE_CHROMIUM", "chromium"))
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5)
        page.goto(studio.url)
        pictures = {"studio.png": spirals, "studio-gates.png": gates, "studio-labels.png": labels}
        for name, prepare in pictures.items():
            prepare(page)
            settle(page)
            page.screenshot(path=(path := folder / name))
            Image.open(path).quantize(
                method=Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE
            ).save(path, optimize=True)
    studio.stop()
