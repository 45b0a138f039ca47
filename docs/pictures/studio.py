"""The screenshot of studio.md and the README."""

import os
import shutil
from pathlib import Path
from threading import Thread

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from demarcate.studio import Studio


def make(folder: Path) -> None:
    path, studio = folder / "studio.png", Studio()
    Thread(target=studio.run, daemon=True).start()
    program = shutil.which(os.environ.get("DEMARCATE_CHROMIUM", "chromium"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, device_scale_factor=1.5)
        page.goto(studio.url)
        page.get_by_label("Steps", exact=True).fill("150")
        page.keyboard.press("Enter")
        page.get_by_label("Steps", exact=True).blur()
        expect(page.locator("#run-state")).to_have_text("finished", timeout=60_000)
        page.wait_for_timeout(500)  # for the finer regions that are drawn once training ends
        page.screenshot(path=path)
    studio.stop()
    Image.open(path).quantize(dither=Image.Dither.NONE).save(path, optimize=True)
