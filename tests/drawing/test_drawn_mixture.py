import numpy as np
import pytest

from demarcate import MixtureClassifier, load
from demarcate.datasets import hard2d
from demarcate.sketch import Ellipse, Line, Polygon, Sketch
from demarcate.trainers import EM, LBFGS

XY = ("x1", "x2")


def fitted(sketch, X, y=None, **settings):
    return MixtureClassifier(init=sketch, random_state=0, **settings).fit(X, y)


def circles(centres, otherwise=None):
    return Sketch(
        [Ellipse(c, XY, centre + 0.7, (1.5, 1.5)) for c, centre in enumerate(centres)], otherwise
    )


def test_an_ellipse_is_the_two_sigma_contour_and_other_columns_come_from_its_rows(blobs):
    X, y, _ = blobs
    table = np.column_stack([X[:, 1], 100 * y + X[::-1, 0] / 10, X[:, 0]])
    ellipse = Ellipse(1, ("x3", "x1"), (5, -1), (2, 1), 30)
    sketch = Sketch([ellipse, Ellipse(0, ("x3", "x1"), (0, 0), (1, 1))])
    mixture = fitted(sketch, table, trainer=[], other_columns="all")
    offsets = ellipse.outline() - mixture.means_[0, [2, 0]]
    precision = np.linalg.inv(mixture.covariances_[0][np.ix_([2, 0], [2, 0])])
    np.testing.assert_allclose((offsets @ precision * offsets).sum(axis=1), 4)
    inside = table[ellipse.contains(X), 1]
    np.testing.assert_allclose(
        [mixture.means_[0, 1], mixture.covariances_[0, 1, 1]], [inside.mean(), inside.var()]
    )


def test_a_polygon_gets_the_moments_of_its_rows_or_else_its_own(blobs):
    X, square = blobs[0], np.array([(0, 0), (3, 0), (3, 3), (0, 3)])
    full, empty = Polygon("a", XY, square), Polygon("b", XY, square + 50)
    mixture = fitted(Sketch([full, empty]), X, trainer=[])
    inside = X[full.contains(X)]
    np.testing.assert_allclose(mixture.means_[0], inside.mean(axis=0))
    np.testing.assert_allclose(mixture.covariances_[0], np.cov(inside.T, bias=True))
    np.testing.assert_allclose(mixture.means_[1], 51.5, atol=0.05)
    np.testing.assert_allclose(mixture.covariances_[1], 9 / 12 * np.eye(2), atol=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_rough_ellipses_find_the_clusters_without_labels(blobs, seed):
    X, y, centres = blobs
    rng, units = np.random.default_rng(seed), np.array([1e-5, 1e3])
    places = zip(
        centres + rng.uniform(-1.2, 1.2, (3, 2)), rng.uniform(0.5, 3.5, (3, 2)), strict=True
    )
    shapes = [Ellipse(c, XY, at * units, radii * units) for c, (at, radii) in enumerate(places)]
    covariance = "full" if seed % 3 else "diagonal"
    mixture = fitted(Sketch(shapes, 9 if seed % 2 else None), X * units, covariance=covariance)
    assert mixture.score(X * units, y) > 0.98
    np.testing.assert_allclose(mixture.priors_[:3], [1 / 2, 1 / 3, 1 / 6], atol=0.02)


def test_strays_do_not_inflate_the_classes(blobs):
    X, _, centres = blobs
    X = np.vstack([X, np.random.default_rng(1).uniform(-15, 15, (300, 2))])
    hidden, named = (fitted(circles(centres, otherwise), X) for otherwise in (None, 9))
    assert hidden.covariances_.shape == (3, 2, 2)
    assert hidden.covariances_.max() < 1.3
    assert fitted(circles(centres), X, background=False).covariances_.max() > 5
    assert hidden.background_share_ == pytest.approx(300 / 3300, abs=0.02)
    assert hidden.rejects([[12, 12], [0, 0]], min_typicality=0.001).tolist() == [True, False]
    assert named.predict([[12, 12], [0, 0]]).tolist() == [9, 0]


def test_a_cluster_that_is_not_drawn_goes_to_otherwise(blobs):
    X, y, centres = blobs
    assert fitted(circles(centres[:1], otherwise=9), X).score(X, np.where(y, 9, 0)) > 0.98
    np.testing.assert_allclose(fitted(circles(centres[:2]), X).means_, centres[:2], atol=0.1)


def test_a_line_splits_two_clusters(blobs):
    X, y, _ = blobs
    sketch = Sketch([Line(0, XY, [(1, 0), (1, 1)])], otherwise=1)
    assert fitted(sketch, X[y < 2]).score(X[y < 2], y[y < 2]) > 0.98


@pytest.mark.parametrize("unlabelled", [0, 2000])
def test_thirty_labels_do_not_wreck_a_drawing_of_classes_that_are_no_clusters(
    trapezoids, unlabelled
):
    test, scores = hard2d(5000, seed=99), []
    for seed in range(3):
        X, y = hard2d(30 + unlabelled, seed)
        scores.append(fitted(trapezoids, X, np.where(np.arange(len(y)) < 30, y, None)).score(*test))
    assert np.mean(scores) > np.mean(trapezoids.predict(test[0]) == test[1]) - 0.03


def test_the_pull_is_worth_that_many_rows():
    sketch = Sketch([Ellipse("a", XY, (0, 0), (2, 2)), Ellipse("b", XY, (10, 0), (2, 2))])
    X = np.random.default_rng(0).normal(size=(60, 2)) + np.repeat([(1, 1), (11, 1)], 30, axis=0)
    mixture = fitted(sketch, X, np.repeat(["a", "b"], 30), pull=20, components=0)
    np.testing.assert_allclose(mixture.means_[0], X[:30].sum(axis=0) / (30 + 10))


@pytest.mark.parametrize("trainer", [EM(), LBFGS(steps=20, loss="mce")], ids=repr)
def test_a_locked_shape_freezes_its_gaussian(blobs, trainer, tmp_path):
    X, y, centres = blobs
    sketch = Sketch([*circles(centres[:2]).shapes, Ellipse(2, XY, (2, -4), (2, 4), locked=True)])
    fitted(sketch, X, y, trainer=trainer).save(tmp_path / "model.json")
    mixture = load(tmp_path / "model.json").set_params(warm_start=True).fit(X, y)
    own = mixture.weights_[:, 2] > 0
    np.testing.assert_allclose(mixture.means_[own], [[2, -4]])
    np.testing.assert_allclose(mixture.covariances_[own], [np.diag([1, 4])], atol=1e-12)
    assert not np.allclose(mixture.means_[1], centres[0] + 0.7, atol=0.01)


@pytest.mark.parametrize(
    ("components", "counts"), [(0, [1, 1, 1]), (2, [3, 3, 2]), ({1: 1}, [1, 2, 1])]
)
def test_components_are_spare_and_an_undrawn_class_gets_its_own(blobs, components, counts):
    X, y, centres = blobs
    mixture = fitted(circles(centres[:2]), X, y, components=components)
    assert np.count_nonzero(mixture.weights_, axis=0).tolist() == counts
    assert mixture.score(X, y) > 0.98


def test_unlabelled_rows_help_without_a_sketch(blobs):
    X, y, centres = blobs
    mixture = fitted(None, X, np.where(np.arange(len(y)) % 125 == 0, y, None), components=1)
    np.testing.assert_allclose(mixture.means_, centres, atol=0.1)
    np.testing.assert_allclose(mixture.priors_, [1 / 2, 1 / 3, 1 / 6], atol=0.02)
