"""Sketches with nesting, boxes, ellipsoids and combinations as the start of a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, Sketch
from demarcate.errors import DemarcateWarning
from demarcate.sketch import And, Box, Ellipse, Ellipsoid, Line, Not, Or, Polygon
from demarcate.trainers import LBFGS

COLUMNS = list("abcde")
GATES = Sketch(
    [
        Box(None, ["a"], low=[-1], name="cells"),
        Box("low", ["b"], high=[-0.3], name="negative", within="cells"),
        Polygon("high", ["b", "c"], [(0.3, -3), (4, -3), (4, 3), (2, 0), (0.3, 3)], within="cells"),
    ],
    otherwise="rest",
)


def table(rows=1500, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 5)), columns=COLUMNS)


def random_shape(rng, earlier):
    names = rng.permutation(COLUMNS).tolist()
    kind, center = rng.integers(9 if len(earlier) > 1 else 6), rng.normal(0, 0.4, 4)
    if kind == 0:
        low, high = ([x if rng.random() < 0.6 else None for x in center + d] for d in (-1.5, 1.5))
        return Box(None, names[:4], low, high)
    if kind == 1:
        root = rng.normal(size=(4, 4))
        return Ellipsoid(None, names[:4], center, root @ root.T / 4 + np.eye(4), 3.0)
    if kind == 2:
        turns = np.linspace(0, 2 * np.pi, 7, endpoint=False)
        star = rng.uniform(0.5, 3, (7, 1)) * np.c_[np.cos(turns), np.sin(turns)]
        return Polygon(None, names[:2], star)
    if kind == 3:
        return Polygon(None, names[:2], rng.uniform(-3, 3, (6, 2)), even_odd=True)
    if kind == 4:
        return Ellipse(None, names[:2], center[:2], (2, 1), rng.uniform(0, 180))
    if kind == 5:
        return Line(None, names[:2], rng.normal(size=(2, 2)))
    first, second = rng.choice(earlier, 2, replace=False).tolist()
    return [And, Or, Not][kind - 6](None, [first], negated=[second])


def random_sketch(seed):
    rng, shapes = np.random.default_rng(seed), []
    for number in range(7):
        earlier = [shape.name for shape in shapes]
        within = str(rng.choice(earlier)) if earlier and rng.random() < 0.6 else None
        label = [None, "p", "q", "r"][rng.integers(number == 6, 4)]
        shapes.append(
            replace(random_shape(rng, earlier), label=label, name=f"s{number}", within=within)
        )
    return Sketch([shapes[at] for at in rng.permutation(7)], otherwise="rest")


@pytest.mark.parametrize("seed", range(24))
def test_an_untrained_network_gives_the_answers_of_a_random_sketch(seed):
    sketch, X = random_sketch(seed), table(seed=seed)
    activation = ["tanh", "sigmoid", "relu", "silu"][seed % 4]
    network = NetworkClassifier(activation=activation, init=sketch, trainer=[]).fit(X, None)
    assert np.mean(network.predict(X) == sketch.predict(X)) >= 0.997


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        lambda sketch: MixtureClassifier(init=sketch, random_state=0),
        lambda sketch: MixtureClassifier(init=sketch, trainer=[], random_state=0),
        lambda sketch: AutoClassifier(sketch=sketch, random_state=0),
    ],
)
def test_without_labels_the_gates_stay(seed, make):
    everything = Box(None, ["a"], low=[-9], name="all")
    gates = [replace(x, within=x.within or "all") for x in random_sketch(seed).shapes]
    sketch, new = Sketch([everything, *gates], otherwise="rest"), table(seed=9)
    model = make(sketch).fit(table(400), None)
    assert (
        np.mean(
            model.predict_proba(new).argmax(axis=1)
            == model.classes_.searchsorted(sketch.predict(new))
        )
        >= 0.997
    )


def test_a_box_holds_its_low_ends_and_not_its_high_ones():
    X = pd.concat([table().round(), table().round() - 1e-7])
    sketch = Sketch([Box("in", ["a", "b"], (-1, 0), (1, None))], otherwise="out")
    network = NetworkClassifier(init=sketch, trainer=[]).fit(X, None)
    assert (network.predict(X) == sketch.predict(X)).all()


def moved(X):
    """The truth: the border of "low" is really at 0.2."""
    shapes = [GATES.shapes[0], replace(GATES.shapes[1], high=[0.2]), GATES.shapes[2]]
    return GATES.with_shapes(shapes).predict(X)


@pytest.mark.parametrize(
    "model",
    [
        NetworkClassifier((8,), init=GATES, trainer=LBFGS(steps=150), random_state=0),
        MixtureClassifier(init=GATES, random_state=0),
    ],
)
def test_labels_move_a_wrong_gate_and_leave_a_good_one(model):
    X, new = table(600), table(seed=1)
    answers = model.fit(X, moved(X)).predict(new)
    assert np.mean(answers != moved(new)) < 0.6 * np.mean(GATES.predict(new) != moved(new))
    assert ((answers == "high") == (moved(new) == "high")).all()


def test_a_class_cannot_leave_a_locked_parent():
    locked = GATES.with_shapes([replace(GATES.shapes[0], locked=True), *GATES.shapes[1:]])
    X = table(600)
    y = np.where(X.b < 0.2, "low", GATES.predict(X))
    outside = table(seed=1).query("a < -1")
    free, held = (MixtureClassifier(init=s, random_state=0).fit(X, y) for s in (GATES, locked))
    assert np.mean(free.predict_index(outside) == 1) > 0.3
    assert (held.predict_proba(outside)[:, 2] == 1).all()


@pytest.mark.parametrize(
    ("choice", "matters", "used"),
    [
        ("auto", False, "abc"),
        ("auto", True, "abcd"),
        ("none", True, "abc"),
        ("all", False, "abcde"),
    ],
)
def test_other_columns_are_used_where_labels_show_a_gain(choice, matters, used):
    X = table(600)
    y = np.where(matters & (X.d > 0.5), "rest", GATES.predict(X))
    model = MixtureClassifier(init=GATES, other_columns=choice, random_state=0).fit(X, y)
    assert (model.features_, model.input_names_) == (COLUMNS, list(used))
    assert list(model.categories_) == COLUMNS[len(used) :]


def test_without_labels_only_the_drawn_columns_are_used():
    sketch = Sketch([Ellipse("in", ["a", "b"], (0, 0), (1, 1))], otherwise="out")
    assert MixtureClassifier(init=sketch).fit(table(200), None).input_names_ == ["a", "b"]


def test_gates_without_labels_get_their_names_or_the_classes_of_their_rows():
    bare, X = GATES.with_labels({}), table(300)
    assert MixtureClassifier(init=bare).fit(X, None).classes_.tolist() == [
        "negative",
        "shape 3",
        "ungated",
    ]
    named = Sketch([*bare.shapes[:2], replace(bare.shapes[2], name="positive")])
    with pytest.warns(DemarcateWarning, match='"negative" is "low"'):
        model = MixtureClassifier(init=named).fit(X, GATES.predict(X))
    assert (model.sketch_.predict(X) == GATES.predict(X)).all()


def test_naming_many_gates_by_few_labels_does_not_flatter_the_error():
    cells = [Box(None, ["a"], [n], [n + 1], name=f"gate {n}") for n in range(30)]
    X = pd.DataFrame({"a": np.arange(90) / 3 + 0.1}).sample(frac=1, random_state=0)
    noise = np.random.default_rng(0).choice(["p", "q", "r"], len(X))
    model = AutoClassifier(sketch=Sketch(cells), effort="quick", random_state=0)
    with pytest.warns(DemarcateWarning):
        model.fit(X, noise)
    assert np.mean(model.sketch_.predict(X) != noise) < 0.45
    assert model.held_out_.assessment.error > 0.55
    assert model.classes_.tolist() == ["p", "q", "r"]


@pytest.mark.parametrize("unlabelled", [0, 1500])
def test_a_mixture_keeps_gates_that_it_cannot_improve(unlabelled):
    X, test, rng = table(1500 + unlabelled), table(3000, seed=1), np.random.default_rng(0)
    y = GATES.predict(X).astype(object)
    y[(y == "high") & (rng.random(len(y)) < 0.15)] = "rest"
    y[1500:] = None
    model = MixtureClassifier(init=GATES, random_state=0).fit(X, y)
    assert np.mean(model.predict(test) != GATES.predict(test)) < 0.003


def test_a_background_class_may_have_a_gate_too_beside_unlabelled_rows():
    X = table()
    y = np.where(X.a > 1, "bright", "unnamed").astype(object)
    y[300:] = None
    gates = Sketch([Box(None, ["a"], [1], name="one"), Box(None, ["a"], None, [-1], name="two")])
    with pytest.warns(DemarcateWarning, match="other names"):
        model = MixtureClassifier(init=gates, random_state=0).fit(X, y)
    assert model.classes_.tolist() == ["bright", "unnamed"] and model.score(X, y) == 1


def test_the_search_tries_the_sketch_as_drawn():
    X, new = table(150), table(seed=1)
    model = AutoClassifier("quick", sketch=GATES, random_state=0).fit(X, GATES.predict(X))
    assert "the sketch as drawn" in model.candidates_
    assert model.score(new, GATES.predict(new)) > 0.995


def test_a_search_keeps_the_rows_outside_the_gates_if_none_has_a_label():
    X = table(400)
    y = np.where((truth := GATES.predict(X)) == "rest", None, truth)
    assert AutoClassifier(sketch=GATES, random_state=0).fit(X, y).score(X, truth) == 1
