import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from demarcate import DemarcateError, MixtureClassifier, assess
from demarcate.classifiers.held_out import held_out_error
from demarcate.data.assessment import wilson_interval


def overlapping(rows, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.integers(classes, size=rows))
    return pd.DataFrame(rng.normal(size=(rows, 2)) + y.to_numpy()[:, None], columns=["u", "v"]), y


@pytest.fixture
def splits(monkeypatch):
    """The index of the training rows and of the test rows of each fit."""
    seen = {"iter_fit": [], "predict_proba": []}
    for name, calls in seen.items():

        def spy(self, X, *args, calls=calls, method=getattr(MixtureClassifier, name)):  # noqa: B008
            calls.append(X.index)
            return method(self, X, *args)

        monkeypatch.setattr(MixtureClassifier, name, spy)
    return seen.values()


@pytest.mark.parametrize(("wrong", "rows"), [(0, 1), (0, 50), (3, 7), (50, 50), (1, 10**6)])
def test_wilson_interval_is_scipys(wrong, rows):
    expected = binomtest(wrong, rows).proportion_ci(method="wilson")
    assert wilson_interval(wrong / rows, rows) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seed", range(4))
def test_scores_are_scikit_learns(seed):
    X, y = overlapping(200, classes=2 + seed, seed=seed)
    clf = MixtureClassifier(1).fit(X, y)
    got, predicted = assess(clf, X, y), clf.predict(X)
    assert got.confusion.tolist() == metrics.confusion_matrix(y, predicted).tolist()
    assert got.row_shares == pytest.approx(metrics.confusion_matrix(y, predicted, normalize="true"))
    assert got.error == pytest.approx(1 - metrics.accuracy_score(y, predicted))
    assert got.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert got.precision == pytest.approx(metrics.precision_score(y, predicted, average=None))
    assert got.recall == pytest.approx(metrics.recall_score(y, predicted, average=None))
    assert got.baseline == pytest.approx(1 - y.value_counts(normalize=True).max())
    assert got.majority == y.value_counts().idxmax()


def test_rejected_rows_lower_coverage_and_recall_but_not_the_error():
    X, y = overlapping(300)
    clf = MixtureClassifier(1).fit(X, y)
    sure = clf.predict_proba(X).max(axis=1) >= 0.8
    got = assess(clf, X, y, min_confidence=0.8)
    assert got.coverage == pytest.approx(sure.mean())
    assert got.error == pytest.approx((clf.predict(X) != y)[sure].mean())
    answers = np.where(sure, clf.predict(X), -1)
    assert got.recall == pytest.approx(
        metrics.recall_score(y, answers, labels=[0, 1, 2], average=None)
    )


def test_unknown_labels_are_mistakes_and_unlabelled_rows_are_passed_over():
    clf = MixtureClassifier(1).fit(*overlapping(300))
    got = assess(clf, [[-5, -5]] * 4, ["0.0", 0, None, "new"])
    assert (got.rows, got.mistakes, got.unknown, got.labels) == (3, 1, 1, [0, 1, 2, "new"])
    assert got.balanced_accuracy == 0.5
    with pytest.raises(DemarcateError, match="No row has a label"):
        assess(clf, [[0, 0]], [None])


def test_cross_validation_tests_each_row_once_on_a_model_that_never_saw_it(splits):
    X, y = overlapping(103)
    got = held_out_error(MixtureClassifier(1), X, y)
    trained, tested = (list(calls) for calls in splits)
    assert sorted(np.concatenate(tested)) == list(range(103))
    assert np.ptp([np.bincount(y[test]) for test in tested], axis=0).max() <= 1
    mistakes = 0
    for train, test in zip(trained, tested, strict=True):
        assert train.intersection(test).empty
        clf = MixtureClassifier(1).fit(X.loc[train], y[train])
        mistakes += (clf.predict(X.loc[test]) != y[test]).sum()
    assert (got.fits, got.assessment.mistakes) == (5, mistakes)


def test_large_data_gets_one_split_of_bounded_size(splits, monkeypatch):
    monkeypatch.setattr("demarcate.classifiers.held_out._MOST_TRAINING_ROWS", 5000)
    got = held_out_error(MixtureClassifier(1), *overlapping(20_000, classes=2))
    assert (got.fits, got.assessment.rows) == (1, 4000)
    (train,), (test,) = splits
    assert len(train) == pytest.approx(5000, rel=0.05)
    assert train.intersection(test).empty
    low, high = got.assessment.interval
    assert low < 0.2398 < high  # The Bayes error of unit Gaussians √2 apart


def test_groups_stay_together_and_unlabelled_rows_only_train(splits):
    X, y = overlapping(120)
    y = y.astype(object).where(y.index % 3 > 0, None)
    groups = pd.Series(np.arange(120) // 10)
    got = held_out_error(MixtureClassifier(1), X, y, groups)
    assert got.assessment.rows == 80
    for train, test in zip(*splits, strict=True):
        assert set(groups[train]).isdisjoint(groups[test])
        assert y[train].isna().any()
        assert y[test].notna().all()


def test_copies_of_a_row_in_its_group_do_not_narrow_the_interval():
    X, y = overlapping(60)
    copies = np.repeat(np.arange(60), 20)
    got = held_out_error(MixtureClassifier(1), X.loc[copies], y[copies], pd.Series(copies))
    expected = wilson_interval(got.assessment.error, 60 / (1 + 5 / 4))
    assert got.assessment.interval == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("classes", [1, 2])
def test_a_class_of_one_row_is_a_mistake_however_easy(classes):
    X, y = overlapping(40, classes)
    X.loc[40], y[40] = [50, 50], 9
    got = held_out_error(MixtureClassifier({9: 1}), X, y)
    assert got.stranded == [9]
    assert got.assessment.recall[got.assessment.labels.index(9)] == 0
