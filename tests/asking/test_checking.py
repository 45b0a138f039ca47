"""Counts from checked labels, and the review of given ones."""

import numpy as np
import pytest
from scipy import optimize, stats

from demarcate import DemarcateError, MixtureClassifier, NetworkClassifier, Sketch, ask, load
from demarcate.asking import questions
from demarcate.data.assessment import wilson_interval
from demarcate.drift.checking import checked_counts, rows_to_check, stratified_interval
from demarcate.sketch import Line


def blobs(centres, shares, rows, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(centres), rows, p=shares)
    return np.array(centres)[y] + rng.normal(size=(rows, 2)), y


def labelled(truth, rows):
    y = np.full(len(truth), None)
    y[rows] = truth[rows]
    return y


@pytest.fixture(scope="module")
def model():
    return MixtureClassifier(1).fit(*blobs([[0, 0], [4, 0], [0, 4]], None, 900))


@pytest.fixture(scope="module")
def batch():
    """Everything has drifted, and a part of the last class has gone over to the second."""
    X, part = blobs([[0.6, 0.6], [4.6, 0.6], [0.6, 4.6], [4.5, 3]], [0.3, 0.3, 0.25, 0.15], 3000, 1)
    return X, part.clip(0, 2)


@pytest.mark.parametrize("hits", [0, 1, 17, 50])
def test_one_large_stratum_has_wilsons_interval(hits):
    expected = stats.binomtest(hits, 50).proportion_ci(method="wilsoncc")
    found = stratified_interval(np.array([[hits]]), np.array([50]), np.array([1e12]), np.eye(1))
    assert np.ravel(found) == pytest.approx([hits / 50, *expected], abs=1e-6)


def test_the_ends_are_where_the_score_test_begins_to_reject():
    hits, labels, weights = np.array([3, 20, 0]), np.array([30, 25, 10]), np.array([0.5, 0.3, 0.2])
    share, *ends = stratified_interval(hits[:, None], labels, 1e12 * weights, np.zeros((3, 1)))
    for end in np.ravel(ends):
        likeliest = optimize.minimize(
            lambda p: -stats.binom.logpmf(hits, labels, p).sum(),
            np.full(3, end),
            bounds=[(1e-9, 1 - 1e-9)] * 3,
            constraints=optimize.LinearConstraint(weights, end, end),
            tol=1e-10,
        ).x
        deviation = np.sqrt(weights**2 @ (likeliest * (1 - likeliest) / labels))
        distance = abs(share[0] - end) - weights**2 @ (0.5 / labels)
        assert distance / deviation == pytest.approx(1.96, abs=0.01)


def test_intervals_cover_and_are_narrower_than_those_of_random_labels(model, batch):
    X, truth = batch
    answers, rng = model.model_.answer(X), np.random.default_rng(0)
    true = np.append(np.bincount(truth) / len(X), np.mean(answers.index != truth))
    covered, widths, plain = [], [], []
    for _ in range(300):
        rows = rows_to_check(answers, np.zeros(len(X), bool), 100, rng)
        table = checked_counts(model.classes_, answers, labelled(truth, rows))
        low, high = (
            np.append(table.low, table.error_low[0]),
            np.append(table.high, table.error_high[0]),
        )
        covered.append((low <= true) & (true <= high))
        widths.append((high - low)[:3])
        random = np.bincount(rng.choice(truth, 100, replace=False)) / 100
        plain.append([np.ptp(wilson_interval(share, 100)) for share in random])
    assert true[-1] > 0.15
    assert np.mean(covered, axis=0).min() >= 0.93
    assert (np.mean(widths, axis=0) < 0.9 * np.mean(plain, axis=0)).all()


def test_all_rows_of_an_answer_have_one_chance_and_a_rare_answer_a_larger_one(model):
    X, _ = blobs([[0, 0], [4, 0]], [0.98, 0.02], 200)
    answers, rng = model.model_.answer(X), np.random.default_rng(0)
    draws = [rows_to_check(answers, np.zeros(200, bool), 30, rng) for _ in range(600)]
    chances = np.bincount(np.ravel(draws), minlength=200) / 600
    common = chances[answers.index == 0]
    assert np.abs(common - common.mean()).max() < 0.06
    assert chances[answers.index == 1].min() > 2 * common.mean()


def test_a_second_round_adds_new_rows_and_all_rows_give_the_truth(model, batch):
    X, truth = (part[:150] for part in batch)
    first = ask(X, n=40, model=model, purpose="check", random_state=0)
    second = ask(X, labelled(truth, first), n=500, model=model, purpose="check", random_state=0)
    assert sorted([*first, *second]) == list(range(150))
    table = model.count(X, checked=truth)
    for column in ("share", "low", "high"):
        assert table[column].tolist() == pytest.approx(np.bincount(truth) / 150)
    assert table.error_high[0] == pytest.approx(1 - model.score(X, truth))


def test_an_answer_that_nobody_checked_may_be_anything(model, batch):
    X, truth = batch
    answers = model.predict_index(X)
    rows = ask(X, n=90, model=model, purpose="check", random_state=0)
    table = model.count(X, checked=labelled(truth, rows[answers[rows] != 1]))
    assert (table.high - table.low).min() > np.mean(answers == 1)


def test_a_new_class_gets_its_own_line(model, batch):
    X, truth = batch
    truth = np.where(X[:, 1] > 5.5, 7, truth)
    rows = ask(X, n=200, model=model, purpose="check", random_state=0)
    table = model.count(X, checked=labelled(truth, rows))
    assert table.loc[7, "rows"] == 0
    assert table.loc[7, "low"] < np.mean(truth == 7) < table.loc[7, "high"]
    assert "Error on this batch" in table.to_summary().text()


def test_doubtful_rows_are_no_check(model, batch):
    X, truth = batch
    doubtful = np.argsort(model.predict_proba(X).max(axis=1))[:60]
    with pytest.raises(DemarcateError, match="not a random sample"):
        model.count(X, checked=labelled(truth, doubtful))
    with pytest.raises(DemarcateError, match="No row has a checked label"):
        model.count(X, checked=labelled(truth, []))


def test_a_sketch_is_checked_by_label(batch):
    X, truth = batch[0], np.where(batch[1] == 1, "right", "left")
    sketch = Sketch([Line("left", ("x1", "x2"), [(2, 0), (2, 1)])])
    rows = ask(X, n=100, model=sketch, purpose="check", random_state=0)
    table = sketch.count(X, checked=labelled(truth, rows))
    assert table.low["right"] < np.mean(truth == "right") < table.high["right"]


@pytest.mark.parametrize("overfitted", [False, True])
def test_a_review_finds_flipped_labels(overfitted):
    X, y = blobs([[0, 0], [6, 0], [0, 6]], None, 400)
    flipped = np.random.default_rng(1).choice(400, 10, replace=False)
    y[flipped] = (y[flipped] + 1) % 3
    model = NetworkClassifier(l2=1e-5, random_state=0).fit(X, y) if overfitted else None
    rows = ask(X, y, n=15, model=model, purpose="review", random_state=0)
    assert len(set(rows) & set(flipped)) >= (8 if overfitted else 10)


def test_a_class_that_nobody_found_has_an_interval_from_zero():
    hits, labels, sizes = np.array([[0], [1]]), np.array([30, 4]), np.array([1600, 27])
    assert stratified_interval(hits, labels, sizes, np.zeros((2, 1)))[1] == 0


def test_a_review_finds_and_names_a_mistyped_label():
    X, y = blobs([[0, 0], [3, 0]], None, 200)
    typed = np.array(["low", "high"])[y]
    typed[5] = "hgih"
    found = questions(X, typed, 1, model=MixtureClassifier(1).fit(X, y), purpose="review")
    assert (found.rows, found.reasons) == ([5], ["its label, hgih, is 0% likely"])


def test_the_labels_of_the_fit_do_not_flatter_a_check(tmp_path):
    X, truth = blobs([[0, 0], [1, 0]], None, 2000)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(2000, 10))])
    learnt = np.arange(100)
    fitted = NetworkClassifier(l2=1e-4, random_state=0).fit(X, labelled(truth, learnt))
    assert fitted.score(X[learnt], truth[learnt]) > 0.95
    fitted.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    checks = (ask(X, n=100, model=model, purpose="check", random_state=x) for x in range(20))
    errors = [model.count(X, checked=labelled(truth, [*learnt, *x])).error[0] for x in checks]
    assert np.mean(errors) == pytest.approx(1 - model.score(X, truth), abs=0.03)
    alone = MixtureClassifier(1).fit(X[learnt], truth[learnt])
    for each in (model, alone):
        with pytest.raises(DemarcateError, match="fitted to these labels"):
            each.count(X, checked=labelled(truth, learnt))
    assert MixtureClassifier(1).fit(X, truth).count(X, checked=truth).high[0] == pytest.approx(
        np.mean(truth == 0)
    )
