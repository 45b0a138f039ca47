"""The Python and the command that the studio prints give the very model that it trained."""

import json

import numpy as np
import pandas as pd
import pytest

from demarcate import Sketch, load
from demarcate.datasets import write_blood_fcs
from demarcate.tables import read_dataset

ELLIPSE = {"kind": "ellipse", "features": ["x1", "x2"], "center": [0, 0], "radii": [2, 1]}
ADAM = {"name": "adam", "values": {"steps": "6", "batch_size": "64", "frozen": "biases"}}
EM = {"name": "em", "values": {"steps": "5"}}
MCE = {"name": "lbfgs", "values": {"steps": "5", "loss": "mce"}}


@pytest.fixture
def check_repeats(api, tmp_path, run_command):
    def check():
        assert api.train()["run"]["problem"] == ""
        trained, repeat = api.classifier, api.repeat()
        for name in repeat["inputs"]:
            (tmp_path / name).write_bytes(api.download(name))
        for run, text in (exec, repeat["python"]), (run_command, repeat["command"]):
            run(text)
            again = load("model.json")
            for one, other in zip(again.model_.ensemble, trained.model_.ensemble, strict=True):
                np.testing.assert_array_equal(one.parameters, other.parameters)
            assert again.classes_.tolist() == trained.classes_.tolist()
            assert again.features_ == trained.features_
            (tmp_path / "model.json").unlink()

    return check


MIXTURE = {"model": "mixture", "stages": [EM]}
RANDOM = {"name": "random", "values": {"scale": "0.3, 0.2", "bias_mean": "-0.5"}}


@pytest.mark.parametrize(
    ("choices", "values"),
    [
        ({"starts": {"network": RANDOM}}, {"hidden": "5", "activation": "relu", "l2": "0"}),
        ({"seed": 3}, {"hidden": "none", "scale": "false", "early_stopping": "true", "pull": "5"}),
        ({}, {"restarts": "3", "class_weight": "0=2,1=1", "dtype": "float64", "frozen": "layer1"}),
        ({"stages": []}, {"restarts": "3", "arcsinh": "true", "components": "2"}),
        ({"drawn": True}, {"hidden": "4", "pull": "5"}),
        ({"drawn": True, "stages": []}, {}),
        (MIXTURE, {"covariance": "diagonal", "shared": "1", "priors": "equal"}),
        (MIXTURE, {"covariance": "tied", "components": "0=2,1=3", "background": "false"}),
        (MIXTURE, {"priors": "0.9,0.1", "shrinkage": "0", "variance_floor": "1e-3"}),
        (MIXTURE | {"drawn": True, "stages": [EM, MCE]}, {"components": "0"}),
    ],
)
def test_settings_with_painted_rows(api, check_repeats, choices, values):
    api.paint(places=[[0.1, 1 / 3], [1, 2]], label="1")
    classifier = {"stages": [ADAM], "values": values} | choices
    drawn = classifier.pop("drawn", False)
    api.set(classifier, drawn=drawn, shapes=[ELLIPSE | {"label": "1"}])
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
    api.act("read_again", reading={"label": column})
    api.act("add_class", label="NA")
    api.paint(places=[[0, 0], [1, 1]], label="NA")
    api.set({"stages": [ADAM]}, drawn=True, shapes=[ELLIPSE | {"label": labels[0]}])
    check_repeats()


def test_rows_without_labels(api, check_repeats):
    X = np.random.default_rng(0).normal(size=(200, 2))
    api.upload(pd.DataFrame(X, columns=["x1", "x2"]).to_csv(index=False))
    shapes = [ELLIPSE | {"label": label, "center": [x, 0]} for label, x in [("1", -2), ("2", 2)]]
    api.act("open_sketch", json.dumps({"version": 1, "shapes": shapes}), file="sketch.json")
    api.set({"model": "mixture", "stages": [EM]})
    check_repeats()


@pytest.mark.parametrize(
    "classifier",
    [
        {"values": {"basis": "fourier", "frequency": "2", "hidden": "4"}},
        {"values": {"basis": "bins", "relevance": "true", "drop_leaks": "false"}},
        MIXTURE,
    ],
)
@pytest.mark.filterwarnings("ignore:Left out")
def test_gaps_and_text_columns(api, check_repeats, mixed, classifier):
    rows = mixed.assign(code=1.0 * (mixed.label == "no")).rename(columns={"colour": 'a, "b"'})
    api.upload(rows.to_csv(index=False))
    assert "code" in api.scene.features
    api.set({"stages": [ADAM]} | classifier)
    check_repeats()
    kept = "drop_leaks" in classifier.get("values", {})
    assert ("code" in api.classifier.input_names_) == kept


@pytest.mark.parametrize("names", [["-ve", "=1", "@x"], ["+", "a,b", "-"]])
def test_awkward_categories_and_painted_rows(api, check_repeats, mixed, names):
    api.open(mixed.assign(colour=mixed.colour.cat.rename_categories(names)))
    api.paint(places=[[0, 0], [1, 1]], label="no")
    # A drawn start does without the extra inputs.
    classifier = {"stages": [ADAM], "values": {"basis": "bins", "relevance": "true"}}
    api.set(classifier, drawn=True, shapes=[ELLIPSE | {"label": "yes"}])
    check_repeats()


@pytest.mark.parametrize("all_columns", [True, False])
def test_an_fcs_file_is_drawn_on_and_fitted_on_its_axes(api, check_repeats, tmp_path, all_columns):
    write_blood_fcs(tmp_path / "blood.fcs", 400)
    state = api.upload((tmp_path / "blood.fcs").read_bytes(), "blood.fcs")
    assert "asinh(compensated x / 150)" in state["table"]["notes"][-1]
    assert dict(state["axes"])["PE-A"] == "CD4 (PE-A)"
    axes = ["FITC-A", "PE-A"]
    api.set(shown=axes, all_columns=all_columns)
    for label, place in ("T", [4.5, 5.0]), ("other", [0.0, 0.5]):
        api.act("add_class", label=label)
        api.paint(places=[place], label=label)
        np.testing.assert_allclose(api.points()[-1, :2], place, atol=1e-4)
    gate = ELLIPSE | {"label": "T", "features": axes, "center": [4.8, 5], "radii": [1.2, 1.2]}
    api.set({"stages": []}, drawn=True, shapes=[gate])
    assert len(api.frame()["regions"]["areas"]) == 2
    api.set(MIXTURE)
    check_repeats()
    X, sketch = read_dataset("blood.fcs", no_label=True).X, Sketch.load("sketch.json")
    assert 0.2 < np.mean(sketch.predict(X) == "T") < 0.5
    assert api.classifier.score(X, sketch.predict(X)) > 0.98
    api.act("open_sketch", api.download("sketch.json"), file="sketch.json")
    assert api.scene.sketch == sketch
    for name in "figure.png", "predictions.csv":
        assert api.download(name)


def test_the_automatic_choice(api, check_repeats):
    api.act("open_sample", sample="iris")
    api.act("choose_model", model="auto")
    api.act("set_value", setting="effort", text="quick")
    check_repeats()
