"""Fitting a classifier that is already fitted: warm starts, and fits that fail."""

import numpy as np
import pytest
from sklearn.base import clone

from demarcate import DemarcateError, MixtureClassifier, NetworkClassifier, RandomWeights, load
from demarcate.errors import DivergedError
from demarcate.sketch import Ellipse, Sketch
from demarcate.trainers import Adam

SKETCH = Sketch([Ellipse(1, ("x1", "x2"), (3, 0), (2, 2))], otherwise=0)


@pytest.mark.parametrize(
    "spoil", [lambda X, y: (X[:, :2], 0 * y), lambda X, y: (X[:, :2] * np.nan, y + 5)]
)
def test_a_refused_refit_keeps_the_model(model, blobs, spoil):
    before = model.fit(*blobs).to_json()
    with pytest.raises(DemarcateError):
        model.fit(*spoil(*blobs))
    assert model.to_json() == before


def test_a_refit_that_diverges_keeps_the_model(single, blobs):
    X, y = blobs
    before = single.fit(X, y).predict_proba(X)
    with pytest.raises(DivergedError):
        single.set_params(trainer=Adam(learning_rate=1e6, steps=50)).fit(X[:, :2], y + 5)
    np.testing.assert_array_equal(single.predict_proba(X), before)


def test_a_warm_start_recovers_from_divergence(single, blobs):
    single.set_params(warm_start=True, trainer=Adam(steps=100)).fit(*blobs)
    with pytest.raises(DivergedError):
        single.set_params(trainer__learning_rate=1e200).fit(*blobs)
    assert np.isfinite(single.history_["loss"]).all()
    assert single.set_params(trainer__learning_rate=0.01).fit(*blobs).score(*blobs) > 0.85


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("family", "name", "value"),
    [
        (NetworkClassifier, "hidden", (4,)),
        (NetworkClassifier, "activation", "relu"),
        (NetworkClassifier, "init", RandomWeights(0.1)),
        (NetworkClassifier, "scale", False),
        (MixtureClassifier, "components", {0: 2, 1: 3}),
        (MixtureClassifier, "covariance", "diagonal"),
        (MixtureClassifier, "priors", [0.9, 0.1]),
        (MixtureClassifier, "variance_floor", 0.5),
        (MixtureClassifier, "init", SKETCH),
    ],
)
def test_a_warm_start_refuses_another_start(family, name, value, saved, blobs, tmp_path):
    model = family(trainer=Adam(steps=2), warm_start=True, random_state=0).fit(*blobs)
    if saved:
        model.save(tmp_path / "model.json")
        model = load(tmp_path / "model.json")
    with pytest.raises(DemarcateError, match=f"{name} cannot change"):
        model.set_params(**{name: value}).fit(*blobs)
    model.set_params(warm_start=False).fit(*blobs)
    assert model.set_params(warm_start=True).fit(*blobs).n_iter_ == 4


def test_a_warm_start_takes_its_priors_from_the_new_rows(blobs):
    X, y = blobs
    model = MixtureClassifier(2, warm_start=True, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.fit(X, y, np.where(y, 1, 9)).priors_, [0.9, 0.1])


@pytest.mark.parametrize("family", [NetworkClassifier, MixtureClassifier])
def test_a_warm_start_from_a_sketch_continues_exactly(family, blobs):
    whole = family(init=SKETCH, trainer=Adam(steps=3), random_state=0).fit(*blobs)
    parts = clone(whole).set_params(trainer__steps=1, warm_start=True)
    for _ in range(3):
        parts.fit(*blobs)
    np.testing.assert_array_equal(parts.parameters_, whole.parameters_)
