"""How responsive the studio is in Chromium: python benchmarks/studio.py [LARGE_FILE]

Without a file, the large data is 150,000 rows in three round clouds. It is also measured in
JupyterLab, which needs the `test` extra.
"""

import os
import runpy
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, Page, expect, sync_playwright

from demarcate.studio import StudioServer
from demarcate.tables import read_dataset

SECONDS = 3
MOVES = 30
LAB = runpy.run_path(str(Path(__file__).parents[1] / "tests/studio/jupyter_lab.py"))
# The step count is rewritten with every frame, in the same task that paints the regions.
COUNT_UPDATES = """(counter, seconds) => new Promise(resolve => {
  const seen = new Set();
  const end = performance.now() + 1000 * seconds;
  const look = now => {
    seen.add(counter.textContent);
    now < end ? requestAnimationFrame(look) : resolve((seen.size - 1) / seconds);
  };
  requestAnimationFrame(look);
})"""
TIME_NEXT_MOVE = """watched => { window.delay = new Promise(resolve =>
  addEventListener("pointermove", ({ timeStamp }) => new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
  }).observe(watched, { childList: true }), { once: true, capture: true }));
}"""


@contextmanager
def opened(browser: Browser, source: str) -> Iterator[Page]:
    studio = StudioServer(read_dataset(source), source)
    (thread := Thread(target=studio.run)).start()
    try:
        with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
            page.goto(studio.url)
            expect(page.locator("#play")).to_have_text("Pause")  # It starts by itself.
            yield page
    finally:
        studio.stop()
        thread.join()


@contextmanager
def in_jupyterlab(browser: Browser, source: str) -> Iterator[Page]:
    """Like `opened`, in a window in which the studio has about the same size."""
    code = (
        "from demarcate.studio import Studio; from demarcate.tables import read_dataset\n"
        f"data = read_dataset({str(Path(source).resolve())!r}); Studio(data.X, data.y)"
    )
    with (
        TemporaryDirectory() as folder,
        LAB["serving"](Path(folder), [code]) as url,
        browser.new_page(viewport={"width": 1460, "height": 900}) as page,
    ):
        LAB["open_notebook"](page, url)
        LAB["settled"](LAB["run_cell"](page, 0)).locator("#play").click()
        yield page


def updates_a_second(page: Page) -> float:
    """Count the different steps that reach the screen while Adam trains at full speed."""
    page.get_by_label("Trainer of stage 1").select_option("adam")
    expect(page.get_by_label("Learning rate")).to_be_visible()
    page.get_by_label("Steps", exact=True).fill("10000000")
    page.keyboard.press("Enter")
    page.get_by_label("Speed").select_option(label="Full speed")
    expect(page.locator("#run-state")).to_have_text("of 10,000,000")
    rate = page.locator("#step-count").evaluate(COUNT_UPDATES, SECONDS)
    page.locator("#play").click()
    return rate


def drag_delays(page: Page, tool: str, watched: str) -> np.ndarray:
    """Return the milliseconds from each move of a drag until `watched` has been repainted."""
    page.get_by_role("button", name=tool, exact=True).click()
    plot = page.locator("#plot").bounding_box()
    page.mouse.move(plot["x"] + 120, plot["y"] + 100)
    page.mouse.down()
    page.wait_for_timeout(1000)
    delays, element = [], page.locator(f"#{watched}").element_handle()
    for move in range(MOVES):
        element.evaluate(TIME_NEXT_MOVE)
        page.mouse.move(plot["x"] + 270 + 4 * move, plot["y"] + 250 + 2 * move)
        delays.append(page.evaluate("window.delay"))
    page.mouse.up()
    return np.array(delays)


def clouds(path: Path) -> str:
    labels = np.arange(150_000) % 3
    X = np.random.default_rng(0).normal(np.array([[0, 0], [4, -1], [1, -4]])[labels])
    pd.DataFrame(X, columns=["i", "q"]).assign(label=labels).to_csv(path, index=False)
    return str(path)


def main() -> None:
    program = shutil.which(os.environ.get("DEMARCATE_CHROMIUM", "chromium"))
    expect.set_options(timeout=60_000)
    print("| data | updates a second | drag to regions, ms | pan, ms |\n| --- | --- | --- | --- |")
    with sync_playwright() as playwright, TemporaryDirectory() as folder:
        browser = playwright.chromium.launch(executable_path=program)
        large = sys.argv[1] if sys.argv[1:] else clouds(Path(folder, "clouds.csv"))
        for source, way in ("spirals", opened), (large, opened), (large, in_jupyterlab):
            with way(browser, source) as page:
                rate = updates_a_second(page)
                drags = drag_delays(page, "Ellipse", "held-out-error")
                pans = drag_delays(page, "Move", "axes")
            cells = (f"{np.median(ms):.0f} (worst {ms.max():.0f})" for ms in (drags, pans))
            name = Path(source).name + ", in JupyterLab" * (way is in_jupyterlab)
            print(f"| {name} | {rate:.0f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
