import io
import json
import os
import shlex
import shutil
import sys
from contextlib import ExitStack
from itertools import count
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from demarcate import cli
from demarcate.studio import StudioServer
from demarcate.studio.editing.files import Files, Given
from demarcate.studio.workspace import Workspace, encoded
from demarcate.tables import Dataset


class Api:
    """Makes the page's requests, without a browser or a transport."""

    def __init__(self):
        self.numbers = count()
        self.start()

    def start(self, given=None, folder=None):
        """Stop the server, if there is one, and start another."""
        if hasattr(self, "workspace"):
            self.workspace.close()
        self.workspace = Workspace(given, folder)
        return self.state

    def open(self, rows, folder=None, path=None):
        X, y = rows.drop(columns="label"), rows["label"]
        return self.start(Given(Dataset(X, y, None, len(X), {}, {}, []), path), folder)["doc"]

    def ask(self, request, content=None, /, **body):
        answer = self.workspace.answer(request, json.loads(json.dumps(body)), content)
        return answer if isinstance(answer, bytes) else json.loads(encoded(answer))

    def attempt(self, name, content=None, **details):
        """Send an action, and return the answer."""
        body = {"page": "test", "number": next(self.numbers), "action": {"name": name, **details}}
        return self.ask("act", content.encode() if isinstance(content, str) else content, **body)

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
        return np.frombuffer(self.ask("points", key=self.state["points_key"])).reshape(-1, 4)

    def step(self):
        self.act("step")
        while self.state["stepping"]:
            pass
        return self.frame()

    def train(self, steps=None):
        """Train to the end, which `steps` brings forward."""
        if steps:
            self.act("set_value", setting="steps", text=str(steps), of="first")
        self.act("set_speed", speed=1e7)
        self.act("play")
        while self.state["playing"]:
            pass
        return self.frame()

    def answer(self, purpose, truth, count):
        """Label so many of the rows that are asked for, and return their labels by row."""
        given, doc = {}, self.state["doc"]
        while len(given) < count:
            asking = doc["asking"]
            if not (asking and asking["purpose"] == purpose and asking["questions"]):
                asking = self.act("ask", purpose=purpose)["asking"]
            row = asking["questions"][0]["row"]
            given[row] = str(truth[row])
            doc = self.act(
                "label_row", row=row, label=given[row], purpose=purpose, batch=doc["batch"]
            )
            while self.state["stepping"]:
                pass
        return given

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


@pytest.fixture(autouse=True, scope="module")
def samples_are_read_once():
    read, tables = Files._table, {}

    def table(files, source):
        if source.kind != "sample":
            return read(files, source)
        if source not in tables:
            tables[source] = read(files, source)
        return tables[source]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Files, "_table", table)
        yield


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
    """The command line, as the first words of a command. It lacks the notebook extra."""
    code = "import sys; sys.modules['anywidget'] = None; from demarcate.cli import main; main()"
    return [sys.executable, "-c", code]


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Runs a command line, such as "demarcate fit iris", in this process and in `tmp_path`."""

    def run(text):
        monkeypatch.setattr(sys, "argv", shlex.split(text))
        with pytest.raises(SystemExit) as ending:
            cli.main()
        assert not ending.value.code

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture(scope="module")
def browser():
    # The shell is Chromium without its windows, and opens a page in little over half the time.
    usual = shutil.which("chromium-headless-shell") or "chromium"
    path = shutil.which(os.environ.get("DEMARCATE_CHROMIUM", usual))
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Install chromium, or name its program in DEMARCATE_CHROMIUM.")
    # The first fit on a machine compiles the kernels.
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as it:
        yield it


@pytest.fixture
def start_studio():
    def start(**options):
        server = StudioServer(**options)
        server.thread = Thread(target=server.run)
        server.thread.start()
        stack.callback(server.thread.join)
        stack.callback(server.stop)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def studio(start_studio):
    return start_studio()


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

    def open_rows(self, file, rows):
        self.set_input_files("#file", file)
        expect(self.locator("#rows")).to_have_text(f"{rows:,} rows")
        return self.settled()

    def step_to(self, step):
        self.get_by_title("One step").click()
        expect(self.locator("#step-count")).to_have_text(f"Step {step}")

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
    """Opens a studio. With reduced motion it does not start by itself, and stays at step 0."""

    def open_tab(url, script="", reduced_motion="reduce"):
        # A window each, because a tab in the background paints only once a second.
        size = {"width": 1280, "height": 720}
        page = stack.enter_context(browser.new_page(viewport=size, reduced_motion=reduced_motion))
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
