"""A lock means the same for every model: inside it, that class."""

import warnings

import numpy as np
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, Sketch, load
from demarcate.errors import DriftWarning
from demarcate.sketch import Ellipse, Polygon

AXES = ("x1", "x2")
MODELS = {
    "network": lambda sketch: NetworkClassifier(init=sketch, random_state=0),
    "mixture": lambda sketch: MixtureClassifier(init=sketch, random_state=0),
    "auto": lambda sketch: AutoClassifier("quick", sketch=sketch, random_state=0),
}


def rows():
    """Tight classes, whose labels contradict half of each locked shape."""
    X = np.random.default_rng(0).uniform(-1, 1, (600, 3))
    return X, np.where(X[:, 0] > 0, "right", "left")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "locked",
    [
        Polygon(
            "right", AXES, [(-0.6, 0.2), (0.5, 0.2), (0, 0.5), (0.5, 90), (-0.6, 90)], locked=True
        ),
        Ellipse("right", AXES, (0, 0.5), (0.7, 0.3), 20, locked=True),
    ],
    ids=["polygon", "ellipse"],
)
def test_inside_a_locked_shape_is_its_class(model, locked, tmp_path):
    free = [Ellipse(c, AXES, (x, -0.5), (0.3, 0.3)) for c, x in (("left", -0.5), ("right", 0.5))]
    fitted = MODELS[model](Sketch([*free, locked])).fit(*rows())
    fitted.save(tmp_path / "model.json")
    points = np.random.default_rng(1).uniform(-1, 1, (40_000, 3))
    inside = locked.contains(points[:, :2])
    points[::2, 2] = np.nan
    for clf in (fitted, load(tmp_path / "model.json")):
        assert (clf.predict_proba(points[inside])[:, 1] > 1 - 1e-9).all()
        away = points[points[:, 1] < -0.2]
        with pytest.warns(DriftWarning):
            assert np.mean((clf.predict(away) == "right") == (away[:, 0] > 0)) > 0.9


@pytest.mark.parametrize("model", MODELS)
def test_a_class_of_locked_shapes_cannot_grow_beyond_them(model):
    box = Polygon("right", AXES, [(0.3, -0.5), (0.8, -0.5), (0.8, 0.5), (0.3, 0.5)], locked=True)
    sketch, (X, y) = Sketch([box], otherwise="left"), rows()
    with warnings.catch_warnings(action="ignore"):
        fitted = MODELS[model](sketch).fit(X, y)
    assert (fitted.predict(X) == sketch.predict(X)).all()
    if model == "auto":
        assert fitted.held_out_.assessment.error == np.mean(sketch.predict(X) != y)
