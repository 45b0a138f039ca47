import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from demarcate import MixtureClassifier, NetworkClassifier, Sketch
from demarcate.prediction.deferred import Deferred
from demarcate.sketch import Ellipse

pytestmark = pytest.mark.filterwarnings("ignore::demarcate.errors.DemarcateWarning")


@pytest.fixture
def show(run):
    def show(clf, options=""):
        clf.save("model.json")
        return run(f"show model.json {options}")

    return show


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["idle", "mass"])
    X = X.assign(colour=rng.choice(["red", "blue"], 300), id=[f"r{i}" for i in range(300)])
    return X, np.where(X.mass + 0.7 * (X.colour == "red") > 0.3, "big", "small")


def readout(scale=(1, 1), offset=(0, 0)):
    """Return two overlapping classes of unequal size, with correlated columns."""
    rng = np.random.default_rng(0)
    y = np.where(rng.random(4000) < 0.3, "excited", "ground")
    X = rng.normal(size=(4000, 2)) @ [[1, 0.5], [0, 1]] + np.outer(y == "excited", [2, -1])
    return pd.DataFrame(X * scale + offset, columns=["I", "Q"]), y


def test_columns_come_with_importances_and_categories(show, table):
    clf = NetworkClassifier((), relevance=True, random_state=0).fit(*table)
    document, text = show(clf, "--json").json, " ".join(show(clf).out.split())
    np.testing.assert_allclose(document["importances"], clf.feature_importances_)
    assert document["categories"] == {"colour": ["blue", "red"]}
    assert document["left_out"] == ["idle", "id"]
    assert document["input_names"] == ["mass", "colour=red"]
    _, mass, colour, _ = clf.feature_importances_
    assert f"importance mass {mass:.1%} colour {colour:.1%}" in text
    assert "Left out idle, id" in text and 'colour "blue", "red"' in text
    (first,), (second,) = clf.weights_[0]
    assert (
        f"small mass {first:.6g} colour=red {second:.6g} constant {clf.biases_[0][0]:.6g}" in text
    )


def test_gaussians_stand_under_the_encoded_columns_with_a_gain_that_is_not_one(show, table):
    clf = MixtureClassifier(1).fit(*table)
    text = " ".join(show(clf).out.split())
    assert "idle mass colour=red mean " + " ".join(f"{x:.6g}" for x in clf.means_[0]) in text
    assert "Gain" not in text
    clf.model_ = replace(
        clf.model_, ensemble=[replace(clf.model_.ensemble[0], inverse_temperature=0.5)]
    )
    assert re.search(r"Gain +0\.5,", show(clf, "--all").out)
    assert show(clf, "--json").json["gain"] == 0.5


def test_a_model_without_importances_or_readable_weights_shows_the_rest(show, table):
    clf = NetworkClassifier((2,), basis="bins", random_state=0).fit(*table)
    clf.model_ = replace(clf.model_, deferred_effects=Deferred(None))
    document, shown = show(clf, "--json").json, show(clf)
    assert document["importances"] is None and "weights" not in document
    assert '"blue", "red"' in shown.out and "--all" not in shown.err


def test_many_columns_are_cut_short_unless_all_are_asked_for(show):
    X = np.random.default_rng(0).normal(size=(200, 40))
    clf = MixtureClassifier(1).fit(X, X[:, 0] > 0)
    short, full = show(clf), show(clf, "--all")
    assert [shown.out.count("%\n") for shown in (short, full)] == [1 + 30, 1 + 40]
    assert "--all" in short.err and "Gaussian 1" in full.out and "Gaussian 1" not in short.out


@pytest.mark.parametrize("units", [{}, {"scale": (1e-5, 1e4)}, {"offset": (3e6, -1e6)}])
@pytest.mark.parametrize(
    "clf",
    [
        NetworkClassifier((), random_state=0),
        MixtureClassifier(1, "tied"),
        MixtureClassifier(1, "tied", priors={"excited": 0.9, "ground": 0.1}),
    ],
)
def test_the_printed_rule_reproduces_predict(show, clf, units):
    X, y = readout(**units)
    clf.fit(X.assign(I=X.I.where(X.index % 50 > 0)), y)
    text, document = show(clf).out, show(clf, "--json").json["boundary"]
    assert '"ground" if I * cos(angle) + Q * sin(angle) > threshold, else "excited"' in text
    printed = map(float, re.search(r"angle (\S+) degrees, threshold (\S+)", text).groups())
    for angle, threshold in printed, (document["angle"], document["threshold"]):
        above = X.I * np.cos(np.radians(angle)) + X.Q * np.sin(np.radians(angle)) > threshold
        np.testing.assert_array_equal(np.where(above, "ground", "excited"), clf.predict(X))


@pytest.mark.parametrize(
    "clf", [NetworkClassifier((), arcsinh=True), MixtureClassifier(1, "tied", arcsinh=True)]
)
def test_printed_coefficients_reproduce_the_probabilities_through_an_arcsinh(show, clf):
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X = pd.DataFrame(np.exp(rng.normal(size=(300, 2)) + np.outer(y, [1, -1])), columns=["u", "v"])
    clf = clf.fit(X, y).with_priors([0.2, 0.3, 0.5])
    scores = np.zeros((300, 3))
    for line in show(clf).out.splitlines()[-3:]:
        term, *coefficients = line.rsplit(maxsplit=2)
        values = eval(term.strip(), {"asinh": np.arcsinh, "constant": np.ones(300), **X})
        scores[:, 1:] += np.outer(values, np.array(coefficients, float))
    assert "asinh(" in show(clf, "--json").json["linear_rule"]["terms"][0]
    np.testing.assert_allclose(softmax(scores, axis=1), clf.predict_proba(X), atol=1e-4)


def test_three_states_get_a_line_for_each_pair(show):
    y = np.arange(900) % 3
    X = np.random.default_rng(0).normal(size=(900, 2)) + np.array([[0, 0], [3, 0], [1, 3]])[y]
    clf = MixtureClassifier(1, "tied").fit(X, y)
    text, probabilities = show(clf).out, clf.predict_proba(X)
    assert "one Gaussian a class (LDA), 9 parameters" in text and "covariance" not in text
    lines = text.split("threshold\n")[2].splitlines()[:3]
    for above, below, angle, threshold in np.loadtxt(lines):
        side = X @ [np.cos(np.radians(angle)), np.sin(np.radians(angle))] > threshold
        assert (side == (probabilities[:, int(above)] > probabilities[:, int(below)])).all()


@pytest.mark.parametrize("clf", [NetworkClassifier((2,), random_state=0), MixtureClassifier(1)])
def test_a_curved_boundary_has_no_rule(show, clf):
    assert "Boundary" not in show(clf.fit(*readout())).out


def test_locked_shapes_are_stated_and_leave_no_rule(show):
    shapes = [
        Ellipse("excited", ("I", "Q"), (2, -1), (1, 1), locked=True),
        Ellipse("ground", ("I", "Q"), (0, 0), (1, 1)),
    ]
    clf = MixtureClassifier(0, "tied", init=Sketch(shapes)).fit(*readout())
    document = show(clf, "--json").json
    assert document["locked"] and "boundary" not in document
    assert "it is locked in the sketch" in show(clf).out
