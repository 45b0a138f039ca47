import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from itertools import count
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect, sync_playwright

from demarcate.editing.files import Given
from demarcate.studio import StudioServer
from demarcate.studio.guards import RequestGuard
from demarcate.studio.routes import make_app
from demarcate.studio.workspace import Workspace
from demarcate.tables import Dataset


class Api:
    """Makes the page's requests, without a browser or a socket."""

    def __init__(self):
        self.guard, self.numbers = RequestGuard(8123), count()
        self.start()

    def start(self, given=None, folder=None):
        """Stop the server, if there is one, and start another."""
        if hasattr(self, "workspace"):
            self.workspace.close()
        self.workspace = Workspace(given, folder)
        app, headers = make_app(self.workspace, self.guard), {"X-Token": self.guard.token}
        self.http = TestClient(app, "http://127.0.0.1:8123", headers=headers)
        return self.state

    def open(self, rows, folder=None, path=None):
        X, y = rows.drop(columns="label"), rows["label"]
        return self.start(Given(Dataset(X, y, None, len(X), {}, {}, []), path), folder)["doc"]

    def ask(self, request, /, **body):
        response = self.http.post(f"/api/{request}", json=body).raise_for_status()
        return response.json() if "json" in response.headers["content-type"] else response.content

    def attempt(self, name, content=None, **details):
        """Send an action, and return the answer."""
        body = {"page": "test", "number": next(self.numbers), "action": {"name": name, **details}}
        if content is None:
            return self.ask("act", **body)
        query = {"body": json.dumps(body)}
        return self.http.post("/api/upload", params=query, content=content).json()

    def act(self, name, content=None, **details):
        """Send an action that must be accepted, and return the document's description."""
        answer = self.attempt(name, content, **details)
        assert "refusal" not in answer, answer["refusal"]
        return answer["doc"]

    def upload(self, content, file="rows.csv"):
        return self.act("open_file", content, file=file)

    def paint(self, places, label, **details):
        features = self.scene.document.shown
        return self.act("paint", places=places, label=label, features=features, **details)

    def draw(self, *shapes, within=None):
        shapes = [{"id": f"shape-{next(self.numbers)}"} | shape for shape in shapes]
        return self.act("add_shapes", shapes=shapes, within=within)

    def set(self, classifier=(), shapes=(), **changes):
        """Make in one go what would take many actions."""
        scene = self.scene
        choice = scene.document.classifier.but(**dict(classifier))
        self.workspace.edit(scene.but(classifier=choice, **changes))
        if shapes:
            self.draw(*shapes)
            self.workspace.edit(self.scene.but(**changes))
        return self.state["doc"]

    @property
    def scene(self):
        return self.workspace.scene

    @property
    def state(self):
        return self.ask("frame")

    @property
    def classifier(self):
        return self.workspace.run.classifier(self.workspace.run.snapshot)

    def frame(self, **body):
        return self.ask("frame", box=self.state["doc"]["home"], **body)["frame"]

    def points(self):
        return np.frombuffer(self.ask("points", key=self.state["doc"]["points"])).reshape(-1, 4)

    def step(self):
        self.act("step")
        while self.state["stepping"]:
            pass
        return self.frame()

    def train(self):
        self.act("set_speed", speed=1e7)
        self.act("play")
        while self.state["playing"]:
            pass
        return self.frame()

    def download(self, name):
        content = self.ask("download", name=name, version=self.workspace.version)
        assert isinstance(content, bytes), content
        return content

    def table(self, name):
        return pd.read_csv(io.BytesIO(self.download(name)))

    def repeat(self):
        return self.ask("repeat", version=self.workspace.version)


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    """Keeps every studio that a test starts out of the user's own state folder."""
    monkeypatch.setenv("DEMARCATE_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def api():
    yield (it := Api())
    it.workspace.close()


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
    server = StudioServer()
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


class Tab:
    """A browser's page, with the gestures of the studio."""

    def __init__(self, page):
        self._page = page

    def __getattr__(self, name):
        return getattr(self._page, name)

    def settled(self):
        """Wait until all that the page shows is of the latest version that it knows of."""
        self.wait_for_function(
            "() => document.body.dataset.version",
            polling=10,
            timeout=60_000,
        )
        return self

    def press_button(self, name):
        self.get_by_role("button", name=name, exact=True).click()

    def at(self, x, y):
        box = self.locator("#plot").bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def drag(self, start, end):
        self.mouse.move(*self.at(*start))
        self.mouse.down()
        self.mouse.move(*self.at(*end), steps=5)
        self.mouse.up()

    def draw_polygon(self, corners):
        self.press_button("Polygon")
        for corner in [*corners, corners[0]]:
            self.mouse.click(*self.at(*corner))
        self.settled()

    def download(self, name, folder):
        self.press_button("Take away")
        with self.expect_download() as arrival:
            self.locator(f'[name="{name}"]').click()
        arrival.value.save_as(folder / name)
        self.keyboard.press("Escape")
        return folder / name


@pytest.fixture
def new_tab(browser, console):
    """Opens a studio at step 0: with reduced motion, it does not start by itself."""

    def open_tab(url, script=""):
        # A window each, because a tab in the background paints only once a second.
        size = {"width": 1280, "height": 720}
        page = stack.enter_context(browser.new_page(viewport=size, reduced_motion="reduce"))
        page.add_init_script(script)
        page.on("pageerror", lambda error: console.append(error.stack))
        page.on("console", lambda line: line.type == "error" and console.append(line.text))
        page.goto(url)
        return Tab(page).settled()

    with ExitStack() as stack:
        yield open_tab


@pytest.fixture
def page(studio, new_tab):
    return new_tab(studio.url)
