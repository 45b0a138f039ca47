from dataclasses import replace

import numpy as np
import pytest

from demarcate import NetworkClassifier, load
from demarcate.datasets import hard2d
from demarcate.errors import DemarcateError
from demarcate.sketch import Ellipse, Polygon, Sketch
from demarcate.trainers import LBFGS, Adam, Annealing, GradientDescent

XY = ("x1", "x2")
TEST = hard2d(10_000, seed=99)


def refined(sketch, X, y, **settings):
    return NetworkClassifier(init=sketch, random_state=0, **settings).fit(X, y)


@pytest.mark.parametrize(
    ("labels", "error", "seeds"), [(30, 0.12, 5), (300, 0.06, 3), (3000, 0.015, 1)]
)
def test_labels_improve_a_rough_drawing(trapezoids, labels, error, seeds):
    scores = [refined(trapezoids, *hard2d(labels, seed)).score(*TEST) for seed in range(seeds)]
    assert 1 - np.mean(scores) <= error


@pytest.mark.parametrize(
    "trainer",
    [Adam(steps=200), GradientDescent(steps=200), LBFGS(steps=50, loss="mce"), Annealing(steps=40)],
    ids=repr,
)
def test_every_trainer_refines(trapezoids, trainer):
    drawn = np.mean(trapezoids.predict(TEST[0]) == TEST[1])
    assert (
        refined(trapezoids, *hard2d(500), trainer=trainer, hidden=(4,)).score(*TEST) > drawn + 0.01
    )


@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid", "silu"])
def test_softened_edges_start_close_to_the_drawing(activation):
    bracket = Polygon("a", XY, [(0, 0), (3, 0), (3, 1), (1, 1), (1, 2), (3, 2), (3, 3), (0, 3)])
    sketch = Sketch([bracket, Ellipse("b", XY, (3, 3), (1, 0.7), 20)], "c")
    X = np.random.default_rng(0).uniform(-0.5, 4, (3000, 2))
    y, still = sketch.predict(X), GradientDescent(steps=1, learning_rate=1e-9)
    assert refined(sketch, X, y, activation=activation, trainer=still).score(X, y) > 0.93


def test_spare_units_are_silent_at_first(trapezoids):
    plain, spare = (refined(trapezoids, TEST[0], None, trainer=[], hidden=h) for h in ((), (7, 5)))
    assert [len(b) for b in spare.biases_] == [16 + 7, 4 + 5, 1]
    np.testing.assert_allclose(spare.predict_proba(TEST[0]), plain.predict_proba(TEST[0]))


def test_a_stronger_pull_stays_closer_to_the_drawing(trapezoids):
    drawn = trapezoids.predict(TEST[0])
    weak, strong = (
        refined(trapezoids, *hard2d(100), pull=p).score(TEST[0], drawn) for p in (0, 1000)
    )
    assert strong > weak + 0.02


def test_a_class_without_labels_keeps_its_shape(blobs):
    X, y, centres = blobs
    sketch = Sketch([Ellipse(c, XY, centres[c], (2, 2)) for c in range(3)])
    partial = np.where((np.arange(len(y)) % 100 == 0) & (y < 2), y, None)
    assert refined(sketch, X, partial).score(X[y == 2], y[y == 2]) > 0.9


def test_a_class_that_is_not_drawn_is_learnt(blobs):
    X, y, centres = blobs
    sketch = Sketch([Ellipse(c, XY, centres[c], (2, 2)) for c in range(2)])
    assert refined(sketch, X[::10], y[::10]).score(X, y) > 0.97


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_a_locked_class_keeps_its_region_while_another_moves(blobs, activation, tmp_path):
    X, y, _ = blobs
    gate = Polygon(0, XY, [(-1, -1), (4, -1), (4, 0), (0, 0), (0, 2), (-1, 2)], locked=True)
    sketch = Sketch([gate, Ellipse(1, XY, (4.5, 0), (1.5, 1))], otherwise=2)
    network = refined(sketch, X[::5], y[::5], activation=activation, trainer=LBFGS(steps=100))
    network.save(tmp_path / "model.json")
    resumed = load(tmp_path / "model.json").set_params(warm_start=True).fit(X[::7], y[::7])
    for predicted in network.predict(X), resumed.predict(X):
        assert np.mean((predicted == 0) != (sketch.predict(X) == 0)) < 0.001
        assert np.mean(predicted[y == 1] == 1) > 0.85


def test_a_locked_shape_keeps_its_inside_while_its_class_grows(trapezoids):
    first, *rest = trapezoids.shapes
    network = refined(Sketch([replace(first, locked=True), *rest], -1), *hard2d(500))
    inside = first.contains(TEST[0])
    assert (TEST[1][inside] == -1).any()
    assert (network.predict(TEST[0])[inside] == 1).all()
    assert network.score(*TEST) > 0.93


def test_without_labels_it_says_what_to_do(trapezoids):
    with pytest.raises(DemarcateError, match=r"mixture.*trainer=\[\]"):
        refined(trapezoids, TEST[0], None)


def test_a_drawing_of_many_pieces_that_the_labels_bear_out_is_kept():
    turns = np.linspace(0, 2 * np.pi, 80, endpoint=False)
    star = np.tile([1, 0.6], 40)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    sketch = Sketch([Polygon("star", XY, star)], "sky")
    X = np.random.default_rng(0).uniform(-1.2, 1.2, (3000, 2))
    y = sketch.predict(X)
    network = refined(sketch, X[:30], y[:30], trainer=LBFGS(steps=100))
    assert network.pull_ > 100
    assert network.score(X, y) > 0.93
