"""Saving and loading."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.base import clone

from demarcate import (
    AutoClassifier,
    DemarcateError,
    Gaussians,
    MixtureClassifier,
    NetworkClassifier,
    RandomWeights,
    load,
)
from demarcate.datasets import sample
from demarcate.trainers import EM, LBFGS, Adam


def reloaded(model, folder):
    model.save(folder / "model.json")
    return load(folder / "model.json")


@pytest.mark.parametrize("names", [["007", "ü\n"], [-1, 1], [0.0, 2.0], [False, True]])
def test_a_model_comes_back_exactly(model, blobs, names, tmp_path):
    X, y = (
        pd.DataFrame(blobs[0], columns=["a b", "=c", "$d$"]),
        pd.Series(np.array(names)[blobs[1]]),
    )
    again = reloaded(model.fit(X, y.rename("kind")), tmp_path)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X), strict=True)
    np.testing.assert_array_equal(again.predict(X), model.predict(X), strict=True)
    assert (again.to_json(), again.summary()) == (model.to_json(), model.summary())
    assert (type(again), again.model_.label_name) == (type(model), "kind")


@pytest.mark.parametrize(
    "model",
    [
        NetworkClassifier(
            (3,), init=RandomWeights([1, 2]), trainer=Adam(steps=9), dtype=np.float64
        ),
        MixtureClassifier(
            {0: 1, 1: 2}, trainer=[EM(), LBFGS(frozen=("means",))], class_weight={0: 2}
        ),
        MixtureClassifier(init=Gaussians(np.eye(3), np.ones(3), labels=[0, 1, 1])),
    ],
)
def test_the_saved_settings_repeat_the_fit(model, blobs, tmp_path):
    again = reloaded(model.set_params(random_state=3).fit(*blobs), tmp_path)
    np.testing.assert_array_equal(clone(again).fit(*blobs).parameters_, model.parameters_)
    again.set_params(warm_start=True).fit(*blobs)
    assert again.score(*blobs) >= model.score(*blobs) - 0.02


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b"\x80\x04\x95pickle", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"version": 1, "shapes": []}', "not a model file"),
        (b'{"format": "demarcate-model", "version": 4}', "Upgrade demarcate"),
    ],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(DemarcateError, match=message):
        load(tmp_path / "model.json")


@pytest.fixture(scope="module")
def sound_files():
    models = [
        NetworkClassifier((2,), trainer=[Adam(steps=2)]),
        MixtureClassifier(1, shared=1),
        AutoClassifier("quick", single=True),
    ]
    return [model.set_params(random_state=0).fit(*sample("iris")).to_json() for model in models]


JUNK = st.sampled_from(
    [None, True, -1, 0, 1e308, 1e-320, 10**400, "x", [], [[]], [1], {}, {"a": 1}]
)


@settings(
    max_examples=600,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_damage_gives_a_clean_error_or_a_sound_model(sound_files, tmp_path, data):
    document = json.loads(sound_files[data.draw(st.integers(0, 2))])
    parent, key = document, data.draw(st.sampled_from([*document, *["members"] * 12]))
    while isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 7)):
        parent = parent[key]
        key = data.draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
    if data.draw(st.integers(0, 3)):
        parent[key] = data.draw(JUNK)
    else:
        del parent[key]
    (tmp_path / "model.json").write_text(json.dumps(document))
    try:
        model = load(tmp_path / "model.json")
        probabilities = model.predict_proba(sample("iris")[0].to_numpy())
        assert model.summary()
    except DemarcateError as error:
        assert len(str(error)) < 1000
    else:
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
