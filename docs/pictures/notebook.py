"""The screenshot of notebook.md."""

import os
import runpy
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from PIL import Image
from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).parents[2]
LAB = runpy.run_path(str(ROOT / "tests/studio/jupyter_lab.py"))


def make(folder: Path) -> None:
    example = nbformat.read(ROOT / "examples/drawing-to-counts.ipynb", 4)
    cells = [cell.source for cell in example.cells if cell.cell_type == "code"][:3]
    program = shutil.which(os.environ.get("DEMARCATE_CHROMIUM", "chromium"))
    with (
        TemporaryDirectory() as work,
        LAB["serving"](Path(work), cells) as url,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1400, "height": 1030})
        LAB["open_notebook"](page, url)
        LAB["run_cell"](page, 0)
        studio = LAB["settled"](LAB["run_cell"](page, 1))
        studio.get_by_label("Steps", exact=True).fill("30")
        page.keyboard.press("Enter")
        studio.locator("#play").click()
        expect(studio.locator("#run-state")).to_have_text("finished", timeout=60_000)
        LAB["run_cell"](page, 2)
        page.locator(".jp-CodeCell").nth(1).evaluate("cell => cell.scrollIntoView()")
        page.mouse.move(0, 0)
        LAB["settled"](studio)
        page.screenshot(path=(path := folder / "notebook.png"))
    Image.open(path).quantize(dither=Image.Dither.NONE).save(path, optimize=True)
