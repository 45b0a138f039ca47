import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from demarcate import MixtureClassifier, NetworkClassifier
from demarcate.cli import main
from demarcate.datasets import sample


class Stream(io.TextIOWrapper):
    def __init__(self, is_terminal):
        super().__init__(io.BytesIO(), encoding="utf-8", write_through=True)
        self.is_terminal = is_terminal

    def isatty(self):
        return self.is_terminal

    def text(self):
        return self.buffer.getvalue().decode()


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(line, *words, code=0, terminal=False):
        out, err = Stream(terminal), Stream(terminal)
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
            main([*line.split(), *words])
        outcome = Outcome(stop.value.code, out.text(), err.text())
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def blobs(tmp_path):
    """Write blobs.csv, in which "low" lies around (0, 0) and "high" around (4, 4)."""
    points = np.random.default_rng(0).normal(size=(80, 2)) + np.repeat([0, 4], 40)[:, None]
    table = pd.DataFrame(points, columns=["u", "v"]).assign(kind=np.repeat(["low", "high"], 40))
    table.to_csv(tmp_path / "blobs.csv", index=False)
    return table


@pytest.fixture
def models(tmp_path, blobs):
    """Write network.json and mixture.json, fitted to the blobs, and iris.json."""
    X, y = blobs[["u", "v"]], blobs["kind"]
    fitted = {
        "network": NetworkClassifier((3,), random_state=0).fit(X, y),
        "mixture": MixtureClassifier(1, random_state=0).fit(X, y),
        "iris": MixtureClassifier(1, random_state=0).fit(*sample("iris")),
    }
    for name, model in fitted.items():
        model.save(tmp_path / f"{name}.json")
    return fitted


@pytest.fixture
def sketch(tmp_path):
    """Write sketch.json, with an ellipse near each blob."""
    shapes = [
        {"kind": "ellipse", "label": label, "features": ["u", "v"], "center": at, "radii": [2, 2]}
        for label, at in [("low", [0.5, 0]), ("high", [3, 4])]
    ]
    (tmp_path / "sketch.json").write_text(json.dumps({"version": 1, "shapes": shapes}))
