import os
import shutil
import subprocess
import sys
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from demarcate.studio import Studio
from demarcate.studio.guards import RequestGuard
from demarcate.studio.routes import make_app
from demarcate.studio.table import StudioTable
from demarcate.studio.workspace import Workspace
from demarcate.tables import Dataset


class Api:
    """Makes the page's requests, without a browser or a socket."""

    def __init__(self):
        self.guard, self.workspace = RequestGuard(8123), Workspace(StudioTable.sample("spirals"))
        self.http = TestClient(
            make_app(self.workspace, self.guard),
            "http://127.0.0.1:8123",
            headers={"X-Token": self.guard.token},
        )

    def get(self, path):
        return self.http.get(f"/api/{path}").raise_for_status()

    def post(self, path, **body):
        return self.http.post(f"/api/{path}", json=body).raise_for_status().json()

    def upload(self, content, name="rows.csv"):
        return self.http.post("/api/upload", params={"name": name}, content=content)

    def open(self, rows):
        X, y = rows.drop(columns="label"), rows["label"]
        self.workspace.open(StudioTable.given(Dataset(X, y, None, len(X), {}, {}, []), None))
        return self.get("state").json()

    def attempt(self, classifier=(), **changes):
        state = self.get("state").json()
        settings = state["settings"] | changes
        settings["classifier"] |= classifier
        return self.http.post(f"/api/settings?revision={state['revision']}", json=settings)

    def set(self, classifier=(), **changes):
        return self.attempt(classifier, **changes).raise_for_status().json()

    def frame(self, **body):
        return self.post("frame", view=self.get("state").json()["home"], **body)

    def train(self):
        while not self.workspace.run.finished:
            self.workspace.run.advance(1000)
        return self.frame()


@pytest.fixture
def api():
    return Api()


@pytest.fixture
def mixed():
    """A table with gaps. The class follows x1, in one way for "red" and in the other if not."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x1", "x2", "x3"])
    colours = rng.choice(["blue", "green", "red"], 400, p=[0.2, 0.2, 0.6])
    rows.insert(1, "colour", pd.Categorical(colours))
    rows["label"] = np.where((rows.x1 > 0) == (colours == "red"), "yes", "no")
    for name, step in ("x1", 40), ("x3", 5), ("colour", 37):
        rows.loc[1::step, name] = np.nan
    return rows


@pytest.fixture
def program():
    """The command line, as the first words of a command."""
    return [sys.executable, "-c", "from demarcate.cli import main; main()"]


@pytest.fixture
def run_cli(program, tmp_path):
    return lambda *words: subprocess.run([*program, *words], cwd=tmp_path, check=True)


@pytest.fixture(scope="module")
def browser():
    path = shutil.which(os.environ.get("DEMARCATE_CHROMIUM", "chromium"))
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Install chromium, or name its program in DEMARCATE_CHROMIUM.")
    # The first fit on a machine compiles the kernels.
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as it:
        yield it


@pytest.fixture
def studio():
    server = Studio()
    server.thread = Thread(target=server.run)
    server.thread.start()
    yield server
    server.stop()
    server.thread.join()


@pytest.fixture
def console():
    """The page's errors. A test that causes some has to remove them."""
    errors = []
    yield errors
    assert not errors


@pytest.fixture
def page(browser, studio, console):
    """The studio at step 0: for those who ask for reduced motion, it does not start by itself."""
    with browser.new_page(viewport={"width": 1280, "height": 720}, reduced_motion="reduce") as it:
        it.on("pageerror", lambda error: console.append(error.stack))
        it.on("console", lambda line: line.type == "error" and console.append(line.text))
        it.goto(studio.url)
        expect(it.locator("#held-out-error")).to_contain_text("%")
        yield it
