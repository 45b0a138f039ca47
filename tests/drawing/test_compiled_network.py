"""Untrained, a network labels points as its sketch does."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from demarcate import NetworkClassifier
from demarcate.errors import DemarcateError, DriftWarning
from demarcate.sketch import Ellipse, Line, Polygon, Sketch

XY = ("x1", "x2")
ACTIVATIONS = ["tanh", "relu", "sigmoid", "silu"]


def random_ring(rng):
    """A convex, concave or spiky polygon in the square from -1 to 1."""
    count = rng.choice([3, 5, 12, 60])
    turns = (np.arange(count) + rng.uniform(0, 0.45, count)) * 2 * np.pi / count + rng.uniform(0, 7)
    radii = [np.ones(count), rng.uniform(0.3, 1, count), rng.choice([0.05, 1], count)][
        rng.integers(3)
    ]
    return radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])


def random_case(rng, shapes, columns, otherwise):
    """A sketch of all kinds of shapes, and points around it, in very unequal units."""
    units = 10 ** rng.uniform(-7, 7, columns)
    origin = units * rng.uniform(-1000, 1000, columns)
    drawn = []
    for number in range(shapes):
        pair = rng.choice(columns, 2, replace=False)
        label, features = (
            "abcde"[number if number < 2 else rng.integers(5)],
            [f"x{c + 1}" for c in pair],
        )
        centre, size = (
            origin[pair] + units[pair] * rng.uniform(-1, 1, 2),
            units[pair] * rng.uniform(0.2, 0.8, 2),
        )
        ring, kind = centre + size * random_ring(rng), rng.random()
        if kind < 0.6:
            drawn.append(Polygon(label, features, ring))
        elif kind < 0.9:
            drawn.append(Ellipse(label, features, centre, size, rng.choice([0, 180])))
        else:
            drawn.append(Line(label, features, ring[:2]))
    return Sketch(drawn, otherwise), origin + units * rng.uniform(-1.6, 1.6, (4000, columns))


def agreement(sketch, rows, points, **settings):
    network = NetworkClassifier(init=sketch, trainer=[], random_state=0, **settings).fit(rows, None)
    return np.mean(network.predict(points) == sketch.predict(points))


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_random_sketches(seed):
    rng = np.random.default_rng(seed)
    sketch, X = random_case(rng, rng.integers(1, 8), rng.integers(2, 5), rng.choice(["b", "rest"]))
    rows = X[X[:, 0] < np.quantile(X[:, 0], 0.02)] if seed % 7 < 2 else X
    settings = {
        "activation": ACTIVATIONS[seed % 4],
        "scale": seed % 3 > 0,
        "hidden": [None, (5,), (4,) * 4][seed % 5 % 3],
    }
    with nullcontext() if rows is X else pytest.warns(DriftWarning):
        assert agreement(sketch, rows, X, **settings) > 0.997


@pytest.mark.parametrize("seed", range(12))
def test_without_otherwise_the_nearest_shape_wins(seed):
    rng = np.random.default_rng(seed)
    sketch, X = random_case(rng, rng.integers(2, 6), [2, 2, 4][seed // 4], None)
    assert agreement(sketch, X[:20], X, activation=ACTIVATIONS[seed % 4], scale=seed % 3 > 0) > 0.99


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_whole_numbers_on_outlines_and_cuts_belong_to_the_shape(activation):
    comb = [(0, 0), (8, 0), (8, 6), (6, 6), (6, 2), (4, 4), (2, 2), (2, 6), (0, 6)]
    grid = np.mgrid[-1:10, -1:8].reshape(2, -1).T
    sketch = Sketch([Polygon("in", XY, comb)], "out")
    assert agreement(sketch, grid, grid, activation=activation) == 1


def test_many_rings_painted_over_one_another():
    rings = [
        Polygon(n % 2, XY, (60 - n) * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)]))
        for n in range(60)
    ]
    X = np.random.default_rng(0).uniform(-60, 60, (3000, 2))
    assert agreement(Sketch(rings, 2), X, X) == 1


def test_a_turned_ellipse_and_a_gate_that_runs_far_past_the_data():
    gate = Polygon("high", XY, [(1, -1e9), (1e9, -1e9), (1e9, 1e9), (1, 1e9)])
    X = np.random.default_rng(0).uniform(-3, 3, (4000, 2))
    assert agreement(Sketch([gate, Ellipse("cell", XY, (0, 0), (3, 1), 30)], "rest"), X, X) > 0.998


def test_columns_are_found_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 3)), columns=["c", "b", "a"])
    assert agreement(Sketch([Line("up", ("a", "c"), [(0, 0), (1, 2)])], "down"), X, X) == 1


def test_too_many_pieces_are_refused():
    turns = np.linspace(0, 2 * np.pi, 1400, endpoint=False)
    star = np.tile([1, 0.9], 700)[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    with pytest.raises(DemarcateError, match="simpler shapes"):
        agreement(Sketch([Polygon("a", XY, star)], "b"), star, star)
