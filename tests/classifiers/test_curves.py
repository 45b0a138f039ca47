import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, norm
from sklearn import metrics

from demarcate import (
    AutoClassifier,
    Curves,
    DemarcateError,
    MixtureClassifier,
    NetworkClassifier,
    assess,
)
from demarcate.classifiers.curves import _round_number_between
from demarcate.data.thresholds import apply_thresholds
from demarcate.errors import DemarcateWarning


def overlapping(rows, classes=3, seed=0, apart=1.0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows)
    return rng.normal(size=(rows, 2)) + apart * y[:, None], y


@pytest.fixture(scope="module")
def clf():
    return MixtureClassifier(1).fit(*overlapping(600))


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (MixtureClassifier(1), 2),
        (NetworkClassifier((3,), random_state=0), 4),
        (AutoClassifier(effort="quick", random_state=0), 3),
    ],
)
def test_areas_and_log_loss_are_scikit_learns_and_cuts_come_true(model, classes):
    model.fit(*overlapping(90, classes))
    X, y = overlapping(400, classes, seed=1)
    X = X.round(1)  # So that probabilities tie.
    curves, scores = Curves(model, X, y), model.predict_proba(X)
    assert curves.log_loss == pytest.approx(metrics.log_loss(y, scores))
    shares = np.tile(np.bincount(y) / len(y), (len(y), 1))
    assert curves.baseline_log_loss == pytest.approx(metrics.log_loss(y, shares))
    for label, own in enumerate(scores.T):
        assert curves.roc_auc[label] == pytest.approx(metrics.roc_auc_score(y == label, own))
        expected = metrics.average_precision_score(y == label, own)
        assert curves.average_precision[label] == pytest.approx(expected)
        cut = curves.cut(label, recall=0.99)
        precision, recall, _ = metrics.precision_recall_curve(y == label, own)
        assert cut.precision == precision[recall >= 0.99].max()
        found = model.predict_or_reject(X, cut.min_confidence) == label
        assert cut.threshold < 0.5
        assert cut.recall == found[y == label].mean() >= 0.99
        assert cut.precision == (y == label)[found].mean()


@pytest.mark.parametrize("seed", range(8))
def test_every_point_and_cut_comes_true_on_messy_rows(seed):
    rng, apart = np.random.default_rng(seed), [1, 6][seed % 2]
    model = MixtureClassifier(1).fit(*overlapping(200, seed=seed, apart=apart))
    X, y = overlapping(60, seed=seed + 1, apart=apart)
    y = np.where(rng.random(60) < 0.3, rng.choice(np.array([0, 1, "new", None]), 60), y)
    X[:3, 0], X[3:6, 1], typicality = -1e9, np.nan, 0.05 * (seed > 3)
    curves = Curves(model, X, y, typicality)
    for label, threshold, precision, recall, _ in curves.points().dropna().to_numpy()[::7]:
        got = assess(model, X, y, {label: threshold}, typicality)
        assert (got.precision[label], got.recall[label]) == (precision, recall)
    cut = curves.cut(seed % 3, recall=0.5)
    got = assess(model, X, y, cut.min_confidence, typicality)
    assert (got.precision[seed % 3], got.recall[seed % 3]) == (cut.precision, cut.recall)


def test_a_precision_is_reached_with_the_most_recall_and_has_wilson_intervals(clf):
    X, y = overlapping(500, seed=2)
    cut, scores = Curves(clf, X, y).cut("2.0", precision=0.9), clf.predict_proba(X)[:, 2]
    precision, recall, _ = metrics.precision_recall_curve(y == 2, scores)
    assert (cut.label, cut.reached, cut.recall) == (2, True, recall[precision >= 0.9].max())
    found = scores >= cut.threshold
    for interval, rows in [(cut.precision_interval, found), (cut.recall_interval, y == 2)]:
        expected = binomtest((found & (y == 2)).sum(), rows.sum()).proportion_ci(method="wilson")
        assert interval == pytest.approx(tuple(expected))
    copied = Curves(clf, X.repeat(10, axis=0), y.repeat(10)).cut(2, precision=0.9)
    assert copied.recall_interval == pytest.approx(cut.recall_interval, abs=0.005)


def test_the_intervals_cover_what_new_rows_give():
    X, y = overlapping(2000, 2)
    model, covered = MixtureClassifier(1, covariance="tied").fit(X[:, :1], y), []
    grid = np.linspace(-6, 7, 2000)
    scores = model.predict_proba(grid[:, None])[:, 1]
    for seed in range(60):
        X, y = overlapping(400, 2, seed + 1)
        cut = Curves(model, X[:, :1], y).cut(1, precision=0.75)
        right, wrong = norm.sf(np.interp(cut.threshold, scores, grid) - np.array([1, 0]))
        low, high = cut.precision_interval
        covered.append(low < right / (right + wrong) < high)
    assert np.mean(covered) >= 0.9


def test_unlabelled_rows_change_nothing_and_unknown_labels_are_negatives(clf):
    X, y = overlapping(300, 4, seed=3)
    labels = np.where(np.arange(300) < 250, y, None)
    curves, scores = Curves(clf, X, labels), clf.predict_proba(X[:250])
    assert curves.roc_auc[2] == pytest.approx(metrics.roc_auc_score(y[:250] == 2, scores[:, 2]))
    expected = metrics.log_loss(y[:250], np.pad(scores, [(0, 0), (0, 1)]))
    assert curves.log_loss == pytest.approx(expected)
    assert curves.calibration().groupby("class")["rows"].sum().tolist() == [250] * 3


def test_rows_without_an_answer_are_never_found_and_are_no_true_negatives(clf):
    X, y = overlapping(300, seed=4)
    wild = np.flatnonzero(y == 0)[:20]
    rest = Curves(clf, np.delete(X, wild, axis=0), np.delete(y, wild))
    X[wild, 0] = 1e9
    curves, answered = Curves(clf, X, y), np.array([1 - 20 / (y == 0).sum(), 1, 1])
    assert curves.roc_auc == pytest.approx(rest.roc_auc * answered)
    assert curves.average_precision == pytest.approx(rest.average_precision * answered)
    with pytest.warns(DemarcateWarning, match="recall of 99%. The best is"):
        cut = curves.cut(0, recall=0.99)
    assert (cut.reached, cut.recall) == (False, pytest.approx(answered[0]))
    nothing = Curves(clf, [[1e9, 0], [0, 1e9]], [0, 1])
    assert nothing.roc_auc[:2].tolist() == [0, 0]
    with pytest.raises(DemarcateError, match="No threshold finds"):
        nothing.cut(0, recall=0.5)


def test_a_precision_out_of_reach_gives_the_best(clf):
    with pytest.warns(DemarcateWarning, match="The best is 66.66%"):
        cut = Curves(clf, [[4, 4], [3, 3], [2, 2], [0, 0]], [0, 2, 2, 0]).cut(2, precision=0.9)
    assert (cut.reached, cut.precision, cut.recall) == (False, 2 / 3, 1)


def test_a_class_has_no_areas_without_rows_of_it_and_of_others(clf):
    curves = Curves(clf, overlapping(30)[0], [1] * 30)
    assert np.isnan([curves.roc_auc, curves.average_precision]).all()
    assert curves.cut(1, recall=0.9).recall >= 0.9
    for label, target, cause in [
        (0, {"recall": 0.9}, "No row is labelled"),
        (1, {"precision": 0.9}, "other classes"),
        (7, {"recall": 0.9}, "no class"),
        (1, {"recall": 95}, "at most 1"),
        (1, {"recall": 0.9, "precision": 0.9}, "either"),
        (1, {}, "either"),
    ]:
        with pytest.raises(DemarcateError, match=cause):
            curves.cut(label, **target)


def test_many_rows_give_few_points_with_the_same_area_and_true_bins(clf):
    X, y = overlapping(30_000, seed=5)
    curves, scores = Curves(clf, X, y), clf.predict_proba(X)[:, 1]
    points, bins = (t[t["class"] == 1] for t in (curves.points(), curves.calibration()))
    assert len(points) <= 1000
    area = metrics.auc(points["false_positive_rate"], points["recall"])
    assert area == pytest.approx(curves.roc_auc[1], abs=1e-4)
    expected = pd.Series(y == 1).groupby(np.floor(10 * scores)).agg(["size", "mean"])
    assert bins[["rows", "share"]].to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (0.001, 0.999, 0.5),
        (0.01234, 0.01263, 0.0125),
        (0, 3e-200, 2e-200),
        (np.nextafter(1, 0), 1.0, 1.0),
        (0, 5e-324, 5e-324),
    ],
)
def test_a_threshold_has_few_digits_and_separates_its_neighbours(low, high, expected):
    assert low < _round_number_between(low, high) <= high
    assert _round_number_between(low, high) == pytest.approx(expected, rel=0.5, abs=0)
    assert len(repr(_round_number_between(low, high))) <= len(repr(expected))


@pytest.mark.parametrize("level", [0, 0.1, 0.4, 0.9, 1])
def test_one_threshold_for_all_rejects_by_the_likeliest_class(level):
    scores = np.random.default_rng(0).multinomial(10, [0.4, 0.3, 0.3], 500) / 10
    expected = np.where(scores.max(axis=1) < level, -1, scores.argmax(axis=1))
    assert apply_thresholds(scores, np.full(3, level)).tolist() == expected.tolist()


def test_thresholds_by_class():
    rows = [[0.1, 0.1, 0.8], [0.02, 0.68, 0.3], [0.02, 0.18, 0.8], [0.08, 0.92, 0], [0.05, 0.95, 0]]
    assert apply_thresholds(np.array(rows), np.array([0.05, 0.9, 0])).tolist() == [0, -1, 2, 0, 1]


def test_rejects_takes_a_mapping_and_checks_it(clf):
    X, _ = overlapping(200)
    doubtful = (clf.predict(X) == 2) & (clf.predict_proba(X)[:, 2] < 0.8)
    assert clf.rejects(X, {"2": 0.8, 0: 0}).tolist() == doubtful.tolist()
    for wrong in [{5: 0.5}, {1: 1.5}, {1: np.nan}, {1: "0.5"}, {1: 0.5, "1.0": 0.6}, [0.5], -1]:
        with pytest.raises(DemarcateError):
            clf.rejects(X, wrong)
