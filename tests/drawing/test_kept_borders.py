"""Unlabelled rows move a drawn border only where it cuts through a cluster."""

import numpy as np
import pytest

from demarcate import AutoClassifier, MixtureClassifier, load
from demarcate.datasets import hard2d
from demarcate.sketch import Ellipse, Line, Polygon, Sketch
from demarcate.trainers import EM

XY = ("x1", "x2")


def fitted(sketch, X, y=None, **settings):
    return MixtureClassifier(init=sketch, random_state=0, **settings).fit(X, y)


def box(label, left, right, bottom, top):
    return Polygon(label, XY, [(left, bottom), (right, bottom), (right, top), (left, top)])


def agreement(model, sketch, X):
    return np.mean(model.predict(X) == sketch.predict(X))


@pytest.fixture
def cells():
    """Two populations with long tails. Two further columns divide each of them again."""
    rng = np.random.default_rng(0)
    drawn = rng.standard_t(4, (4000, 2)) + np.repeat([(0, 0), (10, 0)], 2000, axis=0)
    return np.hstack([drawn, rng.normal(size=(4000, 2)) + 8 * rng.integers(2, size=(4000, 2))])


@pytest.mark.parametrize("labels", [0, 5])
@pytest.mark.parametrize("rows", [300, 3000])
def test_polygons_on_evenly_spread_rows_are_kept(trapezoids, rows, labels):
    X, y = hard2d(rows)
    model = fitted(trapezoids, X, np.where(np.arange(rows) < labels, y, None))
    assert agreement(model, trapezoids, hard2d(5000, seed=1)[0]) > 0.99


def test_the_automatic_classifier_and_its_file_keep_them_too(trapezoids, tmp_path):
    X, _ = hard2d(1000)
    AutoClassifier(sketch=trapezoids, random_state=0).fit(X, None).save(tmp_path / "model.json")
    assert agreement(load(tmp_path / "model.json"), trapezoids, X) > 0.99


def test_a_warm_start_from_a_file_keeps_them_too(trapezoids, tmp_path):
    X, _ = hard2d(1000)
    fitted(trapezoids, X).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json").set_params(warm_start=True).fit(X, None)
    assert agreement(model, trapezoids, X) > 0.99


@pytest.mark.parametrize("columns", [2, 4])
@pytest.mark.parametrize("otherwise", [0, None])
@pytest.mark.parametrize("rare", [box(3, -2, 2, 3.5, 8), Ellipse(3, XY, (0, 6), (2.5, 2.5))])
def test_gates_are_kept_and_a_rare_population_keeps_its_size(cells, rare, otherwise, columns):
    X = cells[:, :columns]
    sketch = Sketch([box(1, -3, 3, -3, 3), box(2, 7, 13, -3, 3), rare], otherwise)
    model = fitted(sketch, X)
    assert agreement(model, sketch, X) > 0.99
    inside, given = rare.contains(X[:, :2]).sum(), np.sum(sketch.predict(X) == 3)
    assert inside <= np.sum(model.predict(X) == 3) <= 1.25 * given


def test_a_line_through_the_only_cluster_is_kept(cells):
    X, sketch = cells[:2000], Sketch([Line(1, XY, [(0.5, 0), (0.5, 1)])], otherwise=0)
    assert agreement(fitted(sketch, X), sketch, X) > 0.99


def test_one_drawing_may_have_borders_of_both_kinds(trapezoids):
    even, cluster = hard2d(3000)[0], np.random.default_rng(0).normal((2.5, 0), 0.2, (1000, 2))
    sketch = Sketch([*trapezoids.shapes, box(2, 2.4, 3.1, -0.3, 0.5)], otherwise=-1)
    model = fitted(sketch, np.vstack([even, cluster]))
    assert agreement(model, sketch, even) > 0.99
    assert np.mean(sketch.predict(cluster) == 2) < 0.7
    assert np.mean(model.predict(cluster) == 2) > 0.97


@pytest.mark.parametrize("otherwise", [9, None])
def test_rough_polygons_on_clusters_are_refined_beside_a_good_one(blobs, otherwise):
    X, y, _ = blobs
    shapes = [box(0, -0.5, 2, -0.5, 2), box(1, 2.6, 9, -4, 3), box(2, -1, 1.3, -7, -4)]
    assert fitted(Sketch(shapes, otherwise), X).score(X, y) > 0.98


def test_a_gate_that_moves_keeps_the_subpopulations_of_undrawn_columns(cells):
    model = fitted(Sketch([box(1, -0.7, 3, -3, 3)], otherwise=0), cells)
    assert model.score(cells, np.repeat([1, 0], 2000)) > 0.93


def test_many_labels_against_a_border_move_it(blobs):
    X, y, _ = blobs
    sketch = Sketch([box(1, 7.5, 9, -3, 1)], otherwise=0)
    partial = np.where(np.arange(len(y)) % 30 == 0, 1 * (y == 1), None)
    assert fitted(sketch, X, partial).score(X, y == 1) > 0.97


@pytest.mark.parametrize("settings", [{"trainer": EM()}, {"pull": 10}], ids=str)
def test_an_explicit_trainer_or_pull_refines_every_shape(trapezoids, settings):
    X, _ = hard2d(1000)
    assert agreement(fitted(trapezoids, X, **settings), trapezoids, X) < 0.95
