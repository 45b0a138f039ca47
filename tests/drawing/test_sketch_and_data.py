"""How a sketch's labels and columns meet the data's, for both families."""

import numpy as np
import pytest
from sklearn.base import clone

from demarcate import MixtureClassifier, NetworkClassifier, load
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.sketch import Ellipse, Line, Polygon, Sketch
from demarcate.trainers import LBFGS

XY = ("x1", "x2")


@pytest.fixture(params=[NetworkClassifier, MixtureClassifier])
def family(request):
    return request.param


@pytest.fixture
def classes_of(family, blobs):
    X, _, centres = blobs

    def fit(labels, y, otherwise=None, rows=slice(None, None, 10)):
        shapes = [
            Ellipse(label, XY, at, (2, 2)) for label, at in zip(labels, centres, strict=False)
        ]
        model = family(init=Sketch(shapes, otherwise), trainer=[], random_state=0)
        return repr(model.fit(X[rows], None if y is None else y[rows]).classes_.tolist())

    return fit


def test_classes_keep_the_type_of_y(classes_of, blobs):
    y = blobs[1]
    assert classes_of(["0", 1.0, 2], y, otherwise="7") == "[0, 1, 2, 7]"
    assert classes_of([0, 1.0, "2"], y.astype(str), otherwise=7) == "['0', '1', '2', '7']"
    assert classes_of([0, "1", "2.0"], np.where(y == 1, y, None)) == "[0, 1, 2]"
    assert classes_of([0, "1"], y.astype(float)) == "[0.0, 1.0, 2.0]"
    assert classes_of([0, "1", 2.0], None) == "[0, 1, 2]"
    assert classes_of([0, 1], None, otherwise="noise") == "['0', '1', 'noise']"
    with pytest.warns(DemarcateWarning, match="'noise' is text"):
        assert classes_of([0, 1, 2], y, otherwise="noise") == "['0', '1', '2', 'noise']"


def test_a_misspelt_label_names_its_shape(classes_of, blobs):
    y = np.array(["ant", "bee", "cat"])[blobs[1]]
    for rows in slice(None), slice(None, None, 150):
        with pytest.raises(
            DemarcateError, match=r'shape 2 \(ellipse "be"\).*Present: "ant", "bee"'
        ):
            classes_of(["ant", "be"], y, rows=rows)
    with pytest.raises(DemarcateError, match=r'"otherwise".*Missing: "kat"'):
        classes_of(["ant", "bee"], y, otherwise="kat")


def test_a_drawn_class_may_lack_labels_when_they_are_few_or_partial(classes_of, blobs):
    y, names = np.array(["ant", "bee", "cat"])[blobs[1]], ["ant", "bee", "cat"]
    assert classes_of(names, y, rows=slice(0, 2500, 250)) == repr(names)
    assert classes_of(names, np.where(y == "ant", y, None)) == repr(names)


def test_a_missing_column_is_listed_beside_the_present_ones(family, blobs):
    model = family(init=Sketch([Ellipse(0, ("x1", "mass"), (0, 0), (1, 1))], 1))
    with pytest.raises(DemarcateError, match=r'Missing: "mass". Present: "x1", "x2"'):
        model.fit(*blobs[:2])


@pytest.mark.parametrize("pull", [-1, "strong", np.nan])
def test_a_bad_pull_is_refused(family, trapezoids, pull):
    with pytest.raises(DemarcateError, match="pull must be"):
        family(init=trapezoids, pull=pull).fit([[0, 0], [1, 1]], [1, -1])


@pytest.mark.parametrize("otherwise", [None, 2])
def test_clones_and_saved_files_give_the_same_model(family, blobs, otherwise, tmp_path):
    X, y, centres = blobs
    sketch = Sketch(
        [Ellipse(c, XY, centres[c], (2, 2), locked=c == 1) for c in range(2)], otherwise
    )
    model = family(init=sketch, pull=5, trainer=LBFGS(steps=10), random_state=0)
    partial = np.where(np.arange(len(y)) % 50 == 0, y, None)
    model.fit(X, partial).save(tmp_path / "model.json")
    for other in load(tmp_path / "model.json"), clone(model).fit(X, partial):
        assert (other.init, other.pull) == (sketch, 5)
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("rows", [1, 2, 5, 40])
@pytest.mark.parametrize("otherwise", [None, "c"])
def test_few_rows_odd_columns_and_empty_shapes_give_a_finite_model(family, rows, otherwise):
    X = np.random.default_rng(rows).normal(size=(rows, 2))
    X = np.column_stack([X, X[:, 0], np.full(rows, 3.0)])
    shapes = [
        Line("a", ("x1", "x3"), [(0, 90), (1, 90)]),
        Polygon("b", ("x2", "x4"), [(50, 50), (60, 60), (60, 60.0001)]),
        Ellipse("a", XY, (0, 0), (1, 1)),
    ]
    model = family(init=Sketch(shapes, otherwise), trainer=LBFGS(steps=5), random_state=0)
    model.fit(X, ["a", None, "b", None, "a"] * (rows // 5) or ["a", None][:rows])
    np.testing.assert_allclose(model.predict_proba(np.vstack([X, 1e6 * X])).sum(axis=1), 1)
