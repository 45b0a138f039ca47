"""The Python and the command that the studio prints give the very model that it trained."""

import shlex
import sys

import numpy as np
import pandas as pd
import pytest

from demarcate import cli, load

ELLIPSE = {"kind": "ellipse", "features": ["x1", "x2"], "center": [0, 0], "radii": [2, 1]}
ADAM = {"trainer": "adam", "values": {"steps": "20", "batch_size": "64", "frozen": "biases"}}
EM = {"trainer": "em", "values": {"steps": "5"}}
MCE = {"trainer": "lbfgs", "values": {"steps": "5", "loss": "mce"}}


@pytest.fixture
def check_repeats(api, tmp_path, monkeypatch):
    def by_command(text):
        monkeypatch.setattr(sys, "argv", shlex.split(text))
        with pytest.raises(SystemExit) as ending:
            cli.main()
        assert not ending.value.code

    def check():
        monkeypatch.chdir(tmp_path)
        assert api.train()["run"]["problem"] == ""
        trained, repeat = api.workspace.run.classifier(), api.get("repeat").json()
        for name in repeat["inputs"]:
            (tmp_path / name).write_bytes(api.get(f"downloads/{name}").content)
        for run, text in (exec, repeat["python"]), (by_command, repeat["command"]):
            run(text)
            again = load("model.json")
            np.testing.assert_array_equal(again.parameters_, trained.parameters_)
            assert again.classes_.tolist() == trained.classes_.tolist()
            assert again.features_ == trained.features_
            (tmp_path / "model.json").unlink()

    return check


@pytest.mark.parametrize(
    "recipe",
    [
        {"hidden": [5], "activation": "relu", "l2": 0, "init_scale": 0.3, "bias_mean": -0.5},
        {"hidden": [], "scale": False, "early_stopping": True, "seed": 3},
        {"drawn": True, "hidden": [4], "pull": 5},
        {"drawn": True, "stages": []},
        {"model": "mixture", "covariance": "diagonal", "shared": 1, "priors": "equal"},
        {"model": "mixture", "drawn": True, "components": 0, "stages": [EM, MCE]},
    ],
)
def test_recipes_with_painted_rows(api, check_repeats, recipe):
    api.post("paint", places=[[0.1, 1 / 3], [1, 2]], label="1")
    api.set(
        {"stages": [EM if "model" in recipe else ADAM]} | recipe, shapes=[ELLIPSE | {"label": "1"}]
    )
    check_repeats()


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ('it\'s "$(kind)"; `x`', ["a'b", 'c,"d"', "é\\n"]),
        ("--help", ["-ve", "+ve", "=1+1"]),
        ("1", ["0.5", "1", "2"]),
    ],
)
def test_awkward_names_stay_as_they_are(api, check_repeats, column, labels):
    X = np.random.default_rng(0).normal(size=(60, 3))
    rows = pd.DataFrame(X, columns=["x1", "x2", "x 3"]).assign(**{column: labels * 20})
    api.upload(rows.to_csv(index=False))
    api.post("label", name=column)
    api.post("class", name="NA")
    api.post("paint", places=[[0, 0], [1, 1]], label="NA")
    api.set({"drawn": True, "stages": [ADAM]}, shapes=[ELLIPSE | {"label": labels[0]}])
    check_repeats()


def test_rows_without_labels(api, check_repeats):
    X = np.random.default_rng(0).normal(size=(200, 2))
    api.upload(pd.DataFrame(X, columns=["x1", "x2"]).to_csv(index=False))
    shapes = [ELLIPSE | {"label": label, "center": [x, 0]} for label, x in [("1", -2), ("2", 2)]]
    api.post("sketch", content={"version": 1, "shapes": shapes})
    api.set({"model": "mixture", "stages": [EM]})
    check_repeats()
