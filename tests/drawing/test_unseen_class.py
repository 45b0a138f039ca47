"""A class that is drawn, and that no labelled row has."""

import numpy as np
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier
from demarcate.errors import DemarcateError, DriftWarning
from demarcate.sketch import Ellipse, Polygon, Sketch

XY = ("x1", "x2")
NAMES = np.array(["ant", "bee", "cat"])
RARE = Polygon("rare", XY, [(-4, 2), (1, 2), (1, 5), (-4, 5)])


@pytest.fixture(params=[NetworkClassifier, MixtureClassifier])
def family(request):
    return request.param


def circles(names, centres):
    return [Ellipse(name, XY, at, (2, 2)) for name, at in zip(names, centres, strict=False)]


@pytest.mark.parametrize(("drawn", "otherwise"), [(3, None), (2, "cat"), (1, None)])
def test_it_keeps_its_region(family, blobs, drawn, otherwise):
    X, y, centres = blobs
    sketch = Sketch([*circles(NAMES[:drawn], centres), RARE], otherwise)
    model = family(init=sketch, random_state=0).fit(X[::30], NAMES[y[::30]])
    inside = np.random.default_rng(0).uniform(*RARE.bounds(), (500, 2))
    with pytest.warns(DriftWarning):
        assert np.mean(model.predict(inside) == "rare") > 0.99
    assert model.score(X, NAMES[y]) > 0.9


@pytest.mark.parametrize(("unlabelled", "otherwise"), [(False, "cat"), (True, None)])
def test_it_keeps_its_region_through_a_search(blobs, unlabelled, otherwise):
    X, y, centres = blobs
    partial = np.where(np.arange(len(y)) % 60 == 0, NAMES[y], None)
    rows = slice(None, None, 5 if unlabelled else 60)
    sketch = Sketch([*circles(NAMES, centres), RARE], otherwise)
    model = AutoClassifier("quick", sketch=sketch, random_state=0, n_jobs=1)
    model.fit(X[rows], partial[rows])
    assert set(model.predict([[-3.9, 4.9], [0.9, 2.1]])) == {"rare"}


@pytest.mark.parametrize("every", [1, 20])
def test_it_is_misspelt_if_an_undrawn_class_fills_its_region(family, blobs, every):
    X, y, centres = blobs
    partial = np.where(np.arange(len(y)) % every == 0, NAMES[y], None)
    with pytest.raises(DemarcateError, match='Missing: "wasp"'):
        family(init=Sketch(circles(["ant", "wasp"], centres))).fit(X, partial)


def test_it_is_misspelt_if_a_class_of_nearly_its_name_fills_its_region(family, blobs):
    X, y, centres = blobs
    shapes = [*circles(NAMES, centres), Ellipse("Bees", XY, centres[1] + 1, (1, 1))]
    with pytest.raises(DemarcateError, match='Missing: "Bees"'):
        family(init=Sketch(shapes)).fit(X, NAMES[y])
