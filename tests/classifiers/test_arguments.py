"""Labels, columns and weights in the forms that Python users have them in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from demarcate import DemarcateError, MixtureClassifier, NetworkClassifier, load
from demarcate.sketch import Ellipse, Sketch
from demarcate.trainers.lbfgs import LBFGS


@pytest.mark.parametrize("dtype", ["category", "Int64", "boolean", "string"])
@pytest.mark.parametrize("container", [pd.Series, pd.Index, pd.array])
def test_pandas_labels_with_gaps(dtype, container, blobs):
    X, y = blobs
    gaps = np.arange(len(y)) % 7 == 0
    labels = container(pd.Series(y).astype(dtype).mask(gaps))
    model = MixtureClassifier(2, random_state=0)
    plain = clone(model).fit(X, np.where(gaps, None, y))
    np.testing.assert_array_equal(model.fit(X, labels).predict_proba(X), plain.predict_proba(X))
    assert model.score(X, labels) == plain.score(X[~gaps], y[~gaps])


def test_dates_as_labels_are_scored(blobs):
    X, y = blobs
    dates = pd.Series(pd.to_datetime(["2020-01-01", "2021-01-01"])[y])
    assert MixtureClassifier(2, random_state=0).fit(X, dates).score(X, dates) > 0.85


@pytest.mark.parametrize("family", [NetworkClassifier, MixtureClassifier])
def test_true_and_false_are_a_sketchs_one_and_zero(family, blobs, tmp_path):
    X, y = blobs
    sketch = Sketch([Ellipse(1, ("x1", "x2"), (3, 0), (2, 2))], otherwise=0)
    family(init=sketch, trainer=[]).fit(X, y == 1).save(tmp_path / "model.json")
    classes = load(tmp_path / "model.json").classes_
    assert (classes.dtype, len(classes)) == (bool, 2)


def test_numbered_columns_in_another_order_are_matched(model, blobs):
    frame = pd.DataFrame(blobs[0], columns=[7, 0, 1])
    expected = model.fit(frame, blobs[1]).predict_proba(frame)
    np.testing.assert_array_equal(model.predict_proba(frame[[0, 1, 7]]), expected)


def test_a_row_of_no_weight_changes_nothing(single, blobs):
    X, y = blobs
    expected = clone(single).fit(X, y).predict_proba(X)
    single.fit(np.vstack([X, [1e12] * 3]), [*y, 0], sample_weight=[1] * len(y) + [0])
    np.testing.assert_allclose(single.predict_proba(X), expected, atol=1e-6)


def test_extreme_weights(single, blobs):
    X, y = blobs
    expected = clone(single).fit(X, y).predict(X)
    single.set_params(class_weight="balanced").fit(X, y, np.full(len(y), 1e308))
    np.testing.assert_array_equal(single.predict(X), expected)
    with pytest.raises(DemarcateError, match="only one class"):
        single.set_params(class_weight=None).fit(X, y, np.where(y, 1e-200, 1e200))


@pytest.mark.parametrize(
    "settings",
    [{"restarts": 10**400}, {"class_weight": {0: "heavy"}}, {"class_weight": np.ones(2)}],
)
def test_a_bad_setting_is_named(single, blobs, settings):
    with pytest.raises(DemarcateError, match=next(iter(settings))):
        single.set_params(**settings).fit(*blobs)


def test_numbered_columns_are_still_matched_after_saving(single, blobs, tmp_path):
    frame = pd.DataFrame(blobs[0], columns=[7, 0, 1])
    single.fit(frame, blobs[1]).save(tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    np.testing.assert_array_equal(again.predict(frame[[0, 1, 7]]), single.predict(frame))
    with pytest.raises(DemarcateError, match='Missing: "7"'):
        again.predict(frame.rename(columns={7: 8}))


def test_spellings_of_one_number_are_one_class(model, blobs):
    X, y = blobs
    spelt = np.where(y, np.where(np.arange(len(y)) % 4 == 1, "1", "1.0"), "0")
    assert model.fit(X, spelt).classes_.tolist() == ["0", "1"]


@pytest.mark.parametrize("labels", [[2**64 - 1, 2**64 - 2], [5, 2**63 + 1]])
@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist])
def test_very_large_labels_stay_exact(model, blobs, labels, container, tmp_path):
    X, y = blobs[0], container(np.array(labels, np.uint64)[blobs[1]])
    model.fit(X, y).save(tmp_path / "model.json")
    again = load(tmp_path / "model.json")
    assert again.classes_.tolist() == sorted(labels)
    assert again.score(X, y) > 0.85


@pytest.mark.parametrize("loss", ["cross_entropy", "squared"])
def test_the_weights_reproduce_the_probabilities(blobs, loss):
    X, y = blobs
    model = NetworkClassifier((4,), trainer=LBFGS(steps=30, loss=loss), random_state=0).fit(X, y)
    (first, last), (first_biases, last_bias) = model.weights_, model.biases_
    logits = np.tanh(X @ first + first_biases) @ last + last_bias
    np.testing.assert_allclose(model.predict_proba(X)[:, 1:], 1 / (1 + np.exp(-logits)))
