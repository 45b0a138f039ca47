"""Choosing the rows to learn from."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from demarcate import AutoClassifier, DemarcateError, MixtureClassifier, Sketch, ask
from demarcate.asking import questions
from demarcate.asking.learning import _spread_out
from demarcate.datasets import catalogue
from demarcate.sketch import Line


def blobs(centres, shares, rows=2000, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(centres), rows, p=shares)
    return np.array(centres)[y] + rng.normal(size=(rows, len(centres[0]))), y


def labelled(truth, rows):
    y = np.full(len(truth), None)
    y[rows] = truth[rows]
    return y


@pytest.mark.parametrize("seed", range(5))
def test_the_lazy_choice_is_the_greedy_one(seed):
    rng = np.random.default_rng(seed)
    Z, weights, known = rng.normal(size=(60, 3)), rng.random(60), rng.normal(size=(2, 3))
    nearest, distances, expected = cdist(Z, known).min(axis=1), cdist(Z, Z), []
    for _ in range(8):
        expected.append((np.minimum(distances, nearest) @ weights).argmin())
        nearest = np.minimum(nearest, distances[expected[-1]])
    assert _spread_out(Z, weights, known, 8, rng).tolist() == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_first_rows_find_every_cluster_whatever_the_units(seed):
    X, truth = blobs([[0, 0], [9, 0], [0, 9], [14, 14]], [0.6, 0.25, 0.13, 0.02], seed=seed)
    rows = ask(X * [1e-6, 1e4], n=10, random_state=seed)
    assert len(set(rows)) == 10
    assert set(truth[rows]) == {0, 1, 2, 3}


def test_a_class_of_which_the_model_is_wrongly_sure_is_found():
    X, truth = blobs([[0, 0], [4, 0], [11, 2]], [0.5, 0.48, 0.02], 20_000)
    known = np.flatnonzero(truth < 2)[:40]
    model = MixtureClassifier(1, "tied").fit(X[truth < 2], truth[truth < 2])
    assert model.predict_proba(X[truth == 2]).max(axis=1).min() > 0.999
    assert 2 in truth[ask(X, labelled(truth, known), n=10, model=model, random_state=0)]


def test_rows_are_spread_along_the_border():
    X = np.random.default_rng(0).uniform(-1, 1, (3000, 2))
    X, truth = pd.DataFrame(X, columns=["u", "v"]), np.where(X[:, 0] > 0, "right", "left")
    known = ask(X, n=20, random_state=0)
    model = MixtureClassifier(1, "tied").fit(X, truth)
    found = questions(X, labelled(truth, known), 10, model=model, random_state=0)
    chosen = X.iloc[found.rows]
    near = chosen[chosen.u.abs() < 0.25]
    assert len(near) >= 5
    assert np.ptp(near.v) > 1
    assert not set(found.rows) & set(known)
    assert {"doubtful: left or right", "doubtful: right or left"} & set(found.reasons)


def test_a_sketch_alone_guesses_and_knows_its_border():
    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (3000, 3)), columns=["u", "v", "w"])
    sketch = Sketch([Line("left", ("u", "v"), [(0, -1), (0, 1)])], otherwise="right")
    found = questions(X, n=20, model=sketch, random_state=0)
    assert found.guesses == list(sketch.predict(X.iloc[found.rows]))
    assert (X.u[found.rows].abs() < 0.1).sum() >= 4
    # With labels that contradict it, the guesses follow those.
    flipped = np.where(X.u > 0, "left", "right")
    found = questions(X, labelled(flipped, range(60)), 10, model=sketch, random_state=0)
    assert np.mean(found.guesses == flipped[found.rows]) > 0.7


def test_gates_without_labels_only_say_which_columns_matter():
    X, y = blobs([[0, 0], [9, 0], [0, 9]], None, 300)
    sketch = Sketch([Line(None, ("x1", "x2"), [(4, 0), (4, 1)], name="left")])
    found = questions(X, n=5, model=sketch, random_state=0)
    assert (set(y[found.rows]), set(found.guesses)) == ({0, 1, 2}, {None})


@pytest.mark.filterwarnings("ignore:.*better than chance")
def test_asked_rows_teach_more_than_random_ones():
    X, truth = catalogue(3000)
    y, model = np.full(len(X), None), None
    for _ in range(3):
        rows = ask(X, y, n=10, model=model, random_state=0)
        y[rows] = truth[rows]
        model = AutoClassifier("quick", random_state=0).fit(X, y)
    plain = AutoClassifier("quick", random_state=0).fit(X[:30], truth[:30])
    assert 1 - model.score(X, truth) < min(0.04, 1 - plain.score(X, truth))


def test_asked_rows_settle_a_batch_whose_classes_have_changed_places():
    centres = np.array([[0, 0], [5, 0], [0, 5]])
    model = MixtureClassifier(1).fit(*blobs(centres, [1 / 3] * 3))
    X, truth = blobs(centres[[1, 2, 0]] * 1.5 + 2, [0.6, 0.3, 0.1], seed=1)
    found = questions(X, n=20, model=model, random_state=0)
    assert found.settles_drift
    assert model.adapt(X, labelled(truth, found.rows)).score(X, truth) > 0.95


def test_awkward_tables():
    X, truth = blobs([[0, 0], [9, 0]], [0.9, 0.1], 300)
    table = pd.DataFrame({"id": np.arange(300), "u": X[:, 0], "same": 1.0, "site": "a"})
    table.loc[::7, "u"], table.loc[::2, "site"] = np.nan, "b"
    table.loc[:9, ["u", "same", "site"]] = np.nan
    rows = ask(table, n=400, random_state=0)
    assert sorted(rows) == list(range(10, 300))
    assert set(truth[rows[:8]]) == {0, 1}
    assert len(ask(table, truth, n=5)) == 0
    assert sorted(ask(np.ones((3, 2)), n=5)) == [0, 1, 2]
    assert len(ask(X.tolist(), labelled(truth * 0, [0, 1]), n=5)) == 5


def test_one_seed_gives_one_choice():
    X, _ = catalogue(4000)
    assert ask(X, random_state=3).tolist() == ask(X, random_state=3).tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"purpose": "teach"}, "learn, check or review"),
        ({"n": 0}, "1 or more"),
        ({"n": 2.5}, "whole number"),
        ({"n": 5000}, "several rounds"),
        ({"model": "model.json"}, "fitted classifier or a Sketch"),
        ({"purpose": "check"}, "needs the .model"),
        ({"purpose": "review"}, "two or more classes"),
        ({"y": [1, 2]}, "must match"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(DemarcateError, match=message):
        ask(np.eye(5), **arguments)
