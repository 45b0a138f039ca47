"""Files that released versions saved, beside the answers that those versions gave."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from demarcate import load

MODELS = Path(__file__).parent / "fixtures" / "model-2"
EXPECTED = json.loads((MODELS / "expected.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::demarcate.errors.DriftWarning")


@pytest.mark.parametrize("name", EXPECTED)
def test_a_model_of_version_2_opens_whole_and_is_saved_whole(name, tmp_path):
    rows, expected = pd.read_csv(MODELS / "rows.csv"), EXPECTED[name]
    opened = load(MODELS / f"{name}.json")
    opened.save(tmp_path / "again.json")
    for model in opened, load(tmp_path / "again.json"):
        X = rows[model.features_]
        assert model.classes_.tolist() == expected["classes"]
        np.testing.assert_allclose(model.predict_proba(X), expected["probabilities"], atol=1e-9)
        np.testing.assert_allclose(model.feature_importances_, expected["importances"])
        np.testing.assert_allclose(model.typicality(X), expected["typicality"], atol=1e-6)
        if expected["moved"]:
            assert model.adaptation_.columns.to_dict("index") == expected["moved"]
