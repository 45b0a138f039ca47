"""Files of format version 1 must keep opening, with the same answers. Never save them anew."""

import json
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from demarcate import Sketch, load

FIXTURES = Path(__file__).parents[1] / "fixtures"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())
ROWS = pd.DataFrame(EXPECTED["rows"], columns=["width", "height"])


@pytest.mark.parametrize("name", ["network", "mixture", "blend", "drawn-network"])
def test_a_saved_model_gives_its_stored_probabilities(name):
    model = load(FIXTURES / f"{name}.json")
    assert model.classes_.tolist() == EXPECTED[name]["classes"]
    assert_allclose(model.predict_proba(ROWS), EXPECTED[name]["probabilities"], atol=1e-9)


def test_the_saved_models_keep_their_special_parts():
    mixture, blend = load(FIXTURES / "mixture.json"), load(FIXTURES / "blend.json")
    assert mixture.background_share_ > 0.01
    assert (mixture.weights_ > 0).all(axis=1).sum() == 1
    assert len(blend.model_.ensemble) > 1
    assert not all(member.inputs.is_linear for member in blend.model_.ensemble)
    assert isinstance(load(FIXTURES / "drawn-network.json").init, Sketch)


def test_a_saved_sketch_gives_its_stored_labels():
    sketch = Sketch.load(FIXTURES / "sketch.json")
    kinds = [(shape.kind, shape.locked) for shape in sketch.shapes]
    assert kinds == [("line", False), ("polygon", False), ("ellipse", True)]
    assert sketch.predict(ROWS).tolist() == EXPECTED["sketch"]
