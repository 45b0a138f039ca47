"""Counting a batch's classes, and giving a model new priors."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from demarcate import AutoClassifier, DemarcateError, MixtureClassifier, NetworkClassifier, load
from demarcate.errors import DriftWarning
from demarcate.sketch import Ellipse, Sketch

APART = [[0, 0], [3, 0]]


def counts(make, blobs, fits, rows, centres, share):
    """Return share, low and high of the second class, with new training rows each time."""
    found = []
    for seed in range(fits):
        model = make().fit(*blobs(seed, rows, centres))
        batch, _ = blobs(1000 + seed, 5000, centres, [1 - share, share])
        found.append(model.count(batch).loc["b", ["share", "low", "high"]])
    return np.array(found, float).T


def test_a_rare_class_is_counted_truly(blobs):
    share, low, high = counts(lambda: MixtureClassifier(1), blobs, 40, 2000, APART, 0.02)
    assert share.mean() == pytest.approx(0.02, abs=0.004)
    assert np.mean((low <= 0.02) & (high >= 0.02)) >= 0.9 and np.mean(high - low) < 0.03


@pytest.mark.parametrize(("distance", "widest"), [(2.5, 1), (4, 0.5), (8, 0.05)])
def test_without_labels_the_interval_is_narrow_only_where_classes_lie_apart(distance, widest):
    def skewed(rng, share):
        second = rng.random(2000) < share
        return (rng.gamma(3, size=(2000, 2)) - 3) / np.sqrt(3) + np.outer(second, [distance, 0])

    shapes = [Ellipse(n, ("x1", "x2"), (n * distance, 0), (1.2, 1.2)) for n in (0, 1)]
    covered, widths = 0, []
    for seed in range(10):
        rng, share = np.random.default_rng(seed), (0.05, 0.7)[seed % 2]
        model = MixtureClassifier(init=Sketch(shapes), random_state=0).fit(skewed(rng, 0.4), None)
        low, high = model.count(skewed(rng, share), warn=False).loc[1, ["low", "high"]]
        covered += low <= share <= high
        widths.append(high - low)
    assert covered >= 9 and np.mean(widths) < widest


def test_a_network_that_has_learnt_its_rows_by_heart_does_not_flatter(blobs):
    centres = [[0] * 6, [2] + [0] * 5]
    share, low, high = counts(
        lambda: NetworkClassifier(l2=1e-5, random_state=0), blobs, 10, 300, centres, 0.1
    )
    assert (
        share.mean() == pytest.approx(0.1, abs=0.04) and np.sum((low <= 0.1) & (high >= 0.1)) >= 9
    )


def test_badly_calibrated_probabilities_are_corrected(blobs):
    model = MixtureClassifier(1, priors={"a": 0.05, "b": 0.95}).fit(*blobs(0, 20_000, APART))
    X, y = blobs(1, 20_000, APART, [0.9, 0.1])
    assert model.count(X).loc["b", "share"] == pytest.approx(np.mean(y == "b"), abs=0.01)


def test_the_table_has_the_labelled_rows_and_shares_within_their_intervals(blobs):
    model, (X, _) = (
        AutoClassifier("quick", random_state=0).fit(*blobs(0)),
        blobs(1, shares=[0.9, 0.1, 0]),
    )
    table = model.count(X)
    assert table.index.tolist() == ["a", "b", "c"] and list(table) == [
        "rows",
        "share",
        "low",
        "high",
    ]
    assert table["rows"].tolist() == [np.sum(model.predict(X) == c) for c in "abc"]
    assert table["share"].sum() == pytest.approx(1) and table.loc["c", "low"] == 0
    assert (table["low"] <= table["share"]).all() and (table["share"] <= table["high"]).all()
    assert table.loc["c", "share"] < table.loc["c", "high"] < 0.02
    assert model.with_priors([1, 1, 98]).count(X)["share"].equals(table["share"])
    assert model.count(X[:1])["high"].min() > 0.3


def test_classes_that_cannot_be_told_apart_get_a_wide_interval(blobs):
    model = MixtureClassifier(1).fit(*blobs(0, 500, [[0, 0], [0, 0]]))
    table = model.count(blobs(1, 5000, [[0, 0], [0, 0]])[0])
    assert (table["high"] - table["low"] > 0.8).all()


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize(
    "make", [partial(AutoClassifier, "quick"), MixtureClassifier, partial(NetworkClassifier, ())]
)
def test_new_priors_give_the_true_posterior(blobs, make, class_weight, tmp_path):
    model = make(class_weight=class_weight, random_state=0).fit(*blobs(0, 3000, APART, [0.3, 0.7]))
    X, _ = blobs(1, 500, APART, [0.9, 0.1])
    rare = model.with_priors({"b": 0.1})
    truth = 1 / (1 + 9 * np.exp(4.5 - 3 * X["I"]))
    assert np.abs(rare.predict_proba(X)[:, 1] - truth).mean() < 0.015
    rare.save(tmp_path / "rare.json")
    again = load(tmp_path / "rare.json").with_priors([90, 10])
    np.testing.assert_allclose(again.predict_proba(X), rare.predict_proba(X))
    assert rare.fit(*blobs(0, 100, APART)).model_.prior_ratios is None


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"z": 0.1}, "no class"),
        ({"a": 0}, "above 0"),
        ({"a": 5}, "leave nothing"),
        ([1, 2], "by class"),
    ],
)
def test_bad_priors_are_refused(blobs, priors, message):
    with pytest.raises(DemarcateError, match=message):
        MixtureClassifier(1).fit(*blobs(0, 100)).with_priors(priors)


def test_a_drifted_batch_gets_a_warning_and_an_interval_that_allows_for_it(blobs):
    model, (X, _) = MixtureClassifier(1).fit(*blobs(0, 3000, APART)), blobs(1, 3000, APART)
    for shift in ([0.7, 0], [-1.5, 0], [3, 0]):
        with pytest.warns(DriftWarning):
            table = model.count(X + shift)
        assert table.loc["b", "low"] < 0.5 < table.loc["b", "high"]


def holds(counted, true, widest):
    return counted["low"] <= true <= counted["high"] < counted["low"] + widest


def test_rows_chosen_by_a_column_are_counted_by_their_probabilities():
    rng = np.random.default_rng(0)

    def customers(rows):
        X = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows)})
        X["pay"] = rng.choice(["card", "cheque"], rows)
        return X, rng.random(rows) < 1 / (1 + np.exp(1.5 - X.a - (X.pay == "cheque")))

    model, (X, y) = NetworkClassifier((), random_state=0).fit(*customers(3000)), customers(4000)
    for part in X.pay == "card", X.pay == "cheque", X.a > 0, X.a < -0.4:
        assert holds(model.count(X[part], warn=False).loc[True], y[part].mean(), 0.2)
    found = model.adapt(X[X.a > 0]).adaptation_
    assert not found.changed and 'chosen by "a"' in str(found)


@pytest.mark.parametrize("offset", [-0.2, 0.15, 0.3, 0.45])
def test_a_drift_too_slight_for_a_warning_is_in_the_interval(blobs, offset):
    model = MixtureClassifier(1).fit(*blobs(0, 2000, APART))
    X, y = blobs(1, 3000, APART, [0.9, 0.1])
    counted = model.count(X.assign(I=X["I"] + offset), warn=False)
    assert holds(counted.loc["b"], np.mean(y == "b"), 0.12)


def test_coarse_columns_are_counted_by_a_model_that_has_learnt_its_rows_by_heart():
    rng = np.random.default_rng(0)

    def answers(rows, share):
        y = rng.random(rows) < share
        return np.clip((rng.normal(3, size=(rows, 10)) + 0.45 * y[:, None]).round(), 1, 5), y

    good = 0
    for _ in range(6):
        model, (X, y) = (
            NetworkClassifier(random_state=0).fit(*answers(500, 0.5)),
            answers(2000, 0.1),
        )
        good += holds(model.count(X).loc[True], y.mean(), 0.3)
    assert good >= 5


def test_rows_without_an_answer_may_be_of_any_class(blobs):
    model = MixtureClassifier(1).fit(*blobs(0, 2000, APART))
    X, y = blobs(1, 3000, APART, [0.9, 0.1])
    severe, blank = X["I"] + 150 * (y == "b"), X["I"].mask(X["I"] > 2.5)
    for column in severe, blank:
        assert holds(model.count(X.assign(I=column), warn=False).loc["b"], np.mean(y == "b"), 0.25)
    assert model.count(X.assign(I=severe), warn=False)["rows"].sum() == np.sum(y == "a")


def test_a_drawing_alone_can_count_gaussian_classes(blobs):
    X, y = blobs(0, 2000, APART)
    shapes = [Ellipse(c, ("I", "Q"), at, (2, 2)) for c, at in zip("ab", APART, strict=True)]
    model = MixtureClassifier(init=Sketch(shapes), random_state=0).fit(X, None)
    assert holds(model.count(X).loc["b"], np.mean(y == "b"), 0.2)


def test_no_interval_has_a_width_of_zero(blobs):
    far = [[0, 0], [40, 0]]
    table = MixtureClassifier(1).fit(*blobs(0, 5000, far)).count(blobs(1, 5000, far, [1, 0])[0])
    assert (table["high"] > table["low"]).all()
