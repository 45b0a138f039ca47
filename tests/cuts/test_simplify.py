import numpy as np
import pandas as pd
import pytest

from demarcate import (
    AutoClassifier,
    DemarcateError,
    MixtureClassifier,
    NetworkClassifier,
    Sketch,
    ask,
    assess,
    plots,
)
from demarcate.data.assessment import Assessment
from demarcate.data.holdout import HeldOutError
from demarcate.datasets import catalogue, sample
from demarcate.errors import DemarcateWarning
from demarcate.simplification import Simplification
from demarcate.simplification.splitting import Splitter
from demarcate.sketch import Box, Line
from demarcate.trainers import LBFGS


@pytest.fixture(autouse=True)
def few_rows(monkeypatch):
    monkeypatch.setattr("demarcate.simplification.imitation._MADE_ROWS", 1500)


def network(**settings):
    return NetworkClassifier((16,), trainer=LBFGS(steps=80), random_state=0, n_jobs=1, **settings)


def overlapping(count, seed=0):
    """A rare class between two common ones."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, count, p=[0.45, 0.1, 0.45])
    return rng.normal(size=(count, 2)) + np.outer(y, [2.5, 1]), y


@pytest.mark.parametrize("by_purity", [False, True])
def test_the_best_threshold_is_that_of_an_exhaustive_search(by_purity):
    rng = np.random.default_rng(0)
    x, weights = np.where(rng.random(60) < 0.2, np.nan, rng.integers(20, size=60)), rng.random(60)
    labels = np.where(x > 12, 0, rng.integers(3, size=60))

    def score(*sides):
        counts = [np.bincount(labels[side], weights[side], 3) for side in sides if side.any()]
        return sum(own @ own / own.sum() if by_purity else own.max() for own in counts)

    best = max(score(side, ~side) for at in range(21) for side in (x >= at, x < at))
    cut, gain = Splitter(x[None], {}, labels, weights, by_purity).best(0)
    assert score(cut.holds(x[None]), ~cut.holds(x[None])) == pytest.approx(best)
    assert gain == pytest.approx(best - score(labels >= 0))


def test_a_line_in_large_units_comes_back_as_one_round_cut():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)) * [1e6, 1e-3, 1], columns=["big", "tiny", "idle"])
    y = np.where(X.tiny > 2e-9 * X.big + 0.001, "above", "below")
    sketch = network().fit(X, y).simplify(X, y)
    (line,) = sketch.shapes
    assert isinstance(line, Line) and {*line.features} == {"big", "tiny"}
    assert sketch.report_.cuts == 1 and len(sketch.rules().splitlines()[0]) < 60
    assert np.mean(sketch.predict(X) != y) < 0.02 > sketch.report_.error


def test_thresholds_join_into_a_box_and_the_sketch_is_an_ordinary_one(tmp_path):
    X = np.random.default_rng(0).random((600, 2))
    y = (abs(X[:, 0] - 0.5) < 0.2).astype(int)
    sketch = network(relevance=True).fit(X, y).simplify(X, cuts=2)
    (box,) = sketch.shapes
    assert isinstance(box, Box) and sketch.labels == [1, 0] and sketch.report_.error is None
    assert box.low == (0.3,) and box.high[0] in (0.699, 0.7, 0.701)
    sketch.save(tmp_path / "gates.xml")
    assert Sketch.load(tmp_path / "gates.xml") == sketch
    assert sketch.count(X)["rows"].tolist() == pytest.approx([y.sum(), 600 - y.sum()], abs=2)


def test_the_simplifier_keeps_to_each_number_of_cuts_and_repeats_itself():
    X, y = sample("wine")
    model = MixtureClassifier(1, "tied").fit(X, y)
    simplifier = model.model_.simplifier(X)
    for cuts in (1, 4):
        sketch = simplifier.sketch(cuts)
        assert len(sketch.shapes) <= sketch.report_.cuts <= cuts
        assert sketch.report_.agreement == np.mean(sketch.predict(X) == model.predict(X))
    assert sketch == model.simplify(X, cuts=4) and sketch.report_.agreement > 0.95
    assert len(plots.cuts_figure(sketch, X, y).axes) == len(sketch.shapes)


def test_categories_are_cuts_and_gaps_go_where_the_model_sends_them():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"colour": rng.choice([*"abcde"], 600), "size": rng.normal(size=600)})
    X.loc[rng.random(600) < 0.2, "size"] = np.nan
    y = np.where(X.colour.isin([*"bd"]) & ~(X["size"] > -0.5), "yes", "no")
    sketch = network().fit(X, y).simplify(X, y, cuts=2)
    assert np.mean(sketch.predict(X) != y) < 0.02 and "colour is one of" in sketch.rules()
    moved = sketch.adapt(X.assign(size=X["size"] + 1), X)
    assert moved.axes == sketch.axes and moved.count(X)["rows"].size


def test_cuts_lie_on_the_models_axes():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    X = pd.DataFrame(150 * np.sinh(rng.normal(size=(400, 2)) / 2 + np.outer(y, [4, 0])))
    X.columns, X.attrs = ["FL1", "FL2"], {"fluorescence": ["FL1", "FL2"]}
    model = MixtureClassifier(1).fit(X, y)
    with pytest.warns(DemarcateWarning, match="no compensation matrix"):
        sketch = model.simplify(X, cuts=1)
        assert np.mean(sketch.predict(X) != y) < 0.01
    assert sketch.axes == (model.axes_[0],) and sketch.bounds()["FL1"] == (2, 2)


def test_a_model_that_knows_its_rows_by_heart_does_not_flatter_the_cuts():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.integers(2, size=60)
    model = NetworkClassifier((32, 32), l2=0, random_state=0).fit(X, y)
    sketch = model.simplify(X, y, cuts=12)
    assert np.mean(sketch.predict(X) != y) < 0.25 and sketch.report_.error > 0.4
    assert not sketch.report_.model_error_is_held_out


def test_a_poor_model_is_not_flattered_by_its_stand_ins():
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X[:, 0] * X[:, 1] + 0.2 * X[:, 0] > 0
    sketch = NetworkClassifier((), random_state=0).fit(X, y).simplify(X, y, cuts=3)
    assert sketch.report_.error >= np.mean(sketch.predict(X) != y) > 0.25


@pytest.mark.parametrize(("aim", "measure"), [("purity", "precision"), ("completeness", "recall")])
def test_gates_reach_their_aim_and_report_what_new_rows_get(aim, measure):
    X, y = overlapping(1500)
    sketch = MixtureClassifier(1).fit(X, y).simplify(X, y, cuts=2, target=1, **{aim: 0.6})
    assert sketch.labels == [1, "not 1"]
    assert 0.6 <= getattr(assess(sketch, X, y), measure)[0] < 0.66
    on_new_rows = assess(sketch, *overlapping(20_000, seed=1))
    assert sketch.report_.purity == pytest.approx(on_new_rows.precision[0], abs=0.1)
    assert sketch.report_.completeness == pytest.approx(on_new_rows.recall[0], abs=0.1)


def test_a_purity_on_the_training_rows_is_not_reported_as_held_out():
    def estimate(confusion):
        assessment = Assessment(["rest", "a"], np.array(confusion), np.zeros(2, int))
        return HeldOutError(assessment, 3, [], "rows")

    unseen, seen = estimate([[90, 10], [10, 90]]), estimate([[100, 0], [50, 50]])
    report = Simplification(1, 1.0, "a", (unseen, seen))
    assert (report.purity, report.completeness, report.error) == (0.9, 0.5, 0.25)


def test_the_rest_of_a_table_sorted_by_class_is_no_drift():
    y = np.repeat([0, 1, 2], 1000)
    X = np.random.default_rng(0).normal(size=(3000, 2)) + np.array([[0, 0], [2, 2], [20, 20]])[y]
    sketch = Sketch([Box(0, ["x1", "x2"], high=[1.5, 1.5])], "not 0")
    assert assess(sketch, X, y).design_effect == 1


def test_gates_that_meet_their_aim_only_on_the_rows_that_they_were_fitted_to_warn():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 2)), rng.integers(2, size=90)
    model = NetworkClassifier((32, 32), l2=0, random_state=0).fit(X, y)
    with pytest.warns(DemarcateWarning, match="on held-out ones their purity is only"):
        model.simplify(X, y, cuts=3, target=1, purity=0.9)


def test_a_cut_names_no_category_that_an_earlier_one_has_ruled_out():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"grade": rng.choice([*"abcd"], 400), "size": rng.normal(size=400)})
    y = X.grade.map({"a": 0, "b": 1, "c": 2, "d": 3}).to_numpy()
    rules = network(drop_leaks=False).fit(X, y).simplify(X, cuts=3).rules()
    for line in rules.splitlines():
        if line.endswith(tuple("0123")) and "if" in line:
            assert "one of" not in line, rules


def test_class_weights_carry_over_and_a_rare_class_survives_many_rows():
    rng = np.random.default_rng(0)
    y = rng.random(30_000) < 0.003
    X = rng.normal(size=(30_000, 1)) + 3 * y[:, None]
    sketch = MixtureClassifier(1, "tied", priors="equal").fit(X, y).simplify(X)
    assert sketch.report_.cuts == 1 and sketch.bounds()["x1"][0] == pytest.approx(1.5, abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cuts": 0}, "whole number above 0"),
        ({"cuts": 1000}, "limit of 100"),
        ({"purity": 0.9}, "Name it as `target`"),
        ({"target": 1, "purity": 90}, "at most 1"),
        ({"target": 1, "purity": 0.9, "completeness": 0.9}, "not both"),
        ({"target": "x"}, "no class"),
    ],
)
def test_refusals(arguments, message):
    X, y = overlapping(100)
    with pytest.raises(DemarcateError, match=message):
        MixtureClassifier(1).fit(X, y).simplify(X, y, **arguments)


@pytest.mark.filterwarnings("ignore:.*usual with few labels")
def test_the_report_holds_for_the_whole_table_after_a_few_asked_labels():
    X, truth = catalogue(2000)
    y, model = np.full(len(X), None), None
    for _ in range(2):
        rows = ask(X, y, n=30, model=model, random_state=0)
        y[rows] = truth[rows]
        model = AutoClassifier("quick", random_state=0).fit(X, y)
    cuts = model.simplify(X, y, cuts=2, target="quasar", purity=0.9)
    passes, is_quasar = cuts.predict(X) == "quasar", truth == "quasar"
    true = {"purity": is_quasar[passes].mean(), "completeness": passes[is_quasar].mean()}
    for name, (figure, (low, high)) in cuts.report_.of_target().items():
        assert low < true[name] < high
        assert figure == pytest.approx(true[name], abs=0.25)
    assert "Error on unlabelled rows" in model.model_.to_summary().text()
