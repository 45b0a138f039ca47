import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.path import Path

from demarcate import MixtureClassifier
from demarcate.errors import DemarcateError, DriftWarning
from demarcate.plots import plot_sketch, regions_to_sketch
from demarcate.sketch import Ellipse, Line, Polygon, Sketch

XY = ("x1", "x2")


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize(
    "shape",
    [
        Ellipse("a", XY, (1, 0), (2, 2)),
        Ellipse("a", XY, (0, 1), (3, 1), angle=30),
        Polygon("a", XY, [(0, 0), (3, 0), (1, 1), (0, 3)]),
        Line("a", XY, [(0, 1), (0.1, 1.2)]),
        Line("a", XY, [(900, -800), (901, -800)]),
    ],
)
def test_the_points_inside_a_drawn_outline_are_its_members(ax, drawn, shape, order):
    points = np.random.default_rng(0).uniform(-4, 4, (2000, 2))
    plot_sketch(Sketch([shape]), features=[XY[i] for i in order], limits=[(-4, 4)] * 2, ax=ax)
    outline = Path(drawn(ax, "drawing")[0].get_xydata())
    np.testing.assert_array_equal(outline.contains_points(points[:, order]), shape.contains(points))


def test_shapes_take_the_colours_of_the_rows_classes(ax, iris, legend):
    petals, sepals = list(iris[0])[2:], list(iris[0])[:2]
    shapes = [Ellipse("virginica", petals, (6, 2), (1, 1)), Ellipse("rose", sepals, (5, 3), (1, 1))]
    plot_sketch(Sketch(shapes), *iris, ax=ax)
    assert legend(ax) == ["setosa", "versicolor", "virginica", "rose"]
    assert np.argmax(ax.patches[0].get_facecolor()[:3]) == 1
    assert to_hex(ax.get_legend().legend_handles[2].get_color()) == "#009e73"
    assert ax.texts[0].get_text() == "Shapes on other columns, not shown: 1."
    with pytest.raises(DemarcateError, match="no shape on sepal_length and petal_width"):
        plot_sketch(Sketch(shapes), *iris, ["sepal_length", "petal_width"], ax=ax)


def agreement(clf, X):
    sketch = Sketch.from_dict(regions_to_sketch(clf, X).to_dict())
    area = np.random.default_rng(1).uniform(X.min(axis=0), X.max(axis=0), (5000, 2))
    return min(np.mean(sketch.predict(places) == clf.predict(places)) for places in (X, area))


@pytest.mark.parametrize("seed", range(3))
def test_a_traced_sketch_agrees_with_an_erratic_model_in_any_units(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(300, 2)) * [1e6, 1e-6], rng.integers(2 + seed, size=300)
    clf = MixtureClassifier(components=5, random_state=0).fit(X, y)
    with pytest.warns(DriftWarning):  # The evenly spread points are not like the normal rows.
        assert agreement(clf, X) > 0.995


@pytest.mark.parametrize("classes", [2, 3])
def test_holes_and_islands_are_traced(classes):
    X = np.random.default_rng(0).uniform(-3.5, 3.5, (3000, 2))
    y = np.hypot(*X.T).astype(int).clip(max=3) % classes
    clf = MixtureClassifier(components=16, random_state=0).fit(X, y)
    along = np.column_stack([np.arange(4) + 0.5, np.zeros(4)])
    np.testing.assert_array_equal(regions_to_sketch(clf, X).predict(along), np.arange(4) % classes)
    assert agreement(clf, X) > 0.995


def test_a_tiny_rare_class_is_traced(fit, kind):
    X, y = np.random.default_rng(0).normal(size=(8010, 2)), np.repeat([0, 1], [8000, 10])
    X[y == 1] = 6 + X[y == 1] / 1000
    assert regions_to_sketch(fit(kind, X, y), X).predict(X[y == 1]).tolist() == [1] * 10


def test_a_single_region_is_one_rectangle(fit, iris):
    clf = fit("mixture", iris[0].iloc[:, 2:], iris[1])
    (shape,) = regions_to_sketch(clf, limits=[(1, 2), (0, 0.4)]).shapes
    assert shape.label == "setosa"
    assert sorted(shape.points) == [(1, 0), (1, 0.4), (2, 0), (2, 0.4)]


def test_only_two_columns_can_be_traced(fit, iris):
    with pytest.raises(DemarcateError, match="this one has 4"):
        regions_to_sketch(fit("mixture", *iris), iris[0])


def test_regions_that_no_sketch_can_hold_are_refused(fit, iris, monkeypatch):
    monkeypatch.setattr("demarcate.plots.tracing.MAX_SKETCH_VERTICES", 8)
    X = iris[0].iloc[:, :2]
    with pytest.raises(DemarcateError, match="too intricate"):
        regions_to_sketch(fit("mixture", X, iris[1]), X)
