"""The automatic choice, on the kinds of data that it has to cope with."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm, skew
from sklearn.base import clone

from demarcate import AutoClassifier, DemarcateError, Sketch
from demarcate.classifiers.loading import load
from demarcate.classifiers.search.candidates import EFFORTS, ColumnView, main_chains, probe_chains
from demarcate.data.fitting.arcsinh import fit_arcsinh
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.datasets import sample, spirals
from demarcate.errors import DemarcateWarning
from demarcate.sketch import Ellipse


def two_gaussians(rows, seed, distance=2.0, rare=0.5):
    rng = np.random.default_rng(seed)
    y = (np.arange(rows) < rare * rows).astype(int)
    return rng.normal(size=(rows, 2)) + distance * y[:, None] * [1, 0], y


def quick(**settings):
    return AutoClassifier("quick", random_state=0, **settings)


def test_a_sharp_boundary():
    model = AutoClassifier(random_state=0).fit(*spirals())
    assert 1 - model.score(*spirals(2000, seed=1)) <= 0.002


def test_noisy_classes_get_calibrated_probabilities():
    model = quick().fit(*two_gaussians(2000, 0, distance=1))
    X, _ = two_gaussians(2000, 1, distance=1)
    assert np.abs(model.predict_proba(X)[:, 1] - expit(X[:, 0] - 0.5)).mean() < 0.03
    assert model.report_.chosen.interval[0] < norm.cdf(-0.5) < model.report_.chosen.interval[1]


@pytest.mark.filterwarnings("ignore:Values far beyond")
@pytest.mark.parametrize("distort", [lambda X: np.exp(3 * X), lambda X: np.sinh(2 * X) ** 3])
def test_skewed_and_heavy_tailed_columns(distort):
    (X, y), (X_new, y_new) = two_gaussians(600, 0), two_gaussians(5000, 1)
    X[0] = 9
    assert 1 - quick().fit(distort(X), y).score(distort(X_new), y_new) < norm.cdf(-1) + 0.03


def test_only_columns_that_need_it_are_transformed():
    rng = np.random.default_rng(0)
    plain = np.column_stack([rng.normal(size=2000), rng.random(2000), rng.random(2000) < 0.01])
    assert not fit_arcsinh(plain)[1].any()
    X = np.column_stack([plain[:, 0], rng.lognormal(size=2000)])
    transformed = fit_arcsinh(X)[0](X)
    assert np.corrcoef(transformed[:, 0], X[:, 0])[0, 1] > 1 - 1e-9
    assert abs(skew(transformed[:, 1])) < skew(X[:, 1]) / 5


def test_twenty_rows():
    models = [quick().fit(*two_gaussians(20, seed, distance=5)) for seed in range(5)]
    assert np.mean([model.score(*two_gaussians(2000, 9, distance=5)) for model in models]) > 0.97
    assert max(model.predict_proba([[0, 0]]).max() for model in models) < 1 - 1e-6


def test_large_data_with_a_rare_class():
    model = quick().fit(*two_gaussians(40_000, 0, distance=6, rare=0.001))
    assert model.predict_proba([[0, 0], [6, 0]]).diagonal().min() > 0.9
    assert (model.held_out_.fits, model.held_out_.assessment.rows) == (1, 8000)
    assert model.held_out_.assessment.counts.tolist() == [7992, 8]


def test_large_data_in_few_groups_holds_out_each():
    X, y = two_gaussians(12_000, 0, distance=6)
    model = quick().fit(X, y, groups=np.arange(len(y)) % 2)
    assert (model.held_out_.fits, model.held_out_.assessment.rows) == (2, 5000)
    assert model.score(X, y) > 0.99


def test_one_wild_value_does_not_cost_its_column():
    X, y = two_gaussians(300, 0, distance=6)
    X[0, 0] = 1e300
    with pytest.warns(DemarcateWarning, match=r'1 in "x1", such as 1e\+300'):
        assert quick().fit(X, y).score(*two_gaussians(2000, 1, distance=6)) > 0.98


def test_a_class_of_one_row_is_learned_but_counts_as_a_mistake():
    X, y = two_gaussians(60, 0, distance=20)
    X[0], y[0] = [10, 30], 2
    model = quick().fit(X, y)
    assert model.predict(X[:1]) == 2
    assert (model.held_out_.stranded, model.held_out_.assessment.mistakes) == ([2], 1)


@pytest.mark.filterwarnings("ignore:No candidate")
@pytest.mark.parametrize("single", [False, True])
def test_selection_does_not_flatter_noise(single):
    reports = [
        quick(single=single).fit(*two_gaussians(60, s, distance=0)).report_ for s in range(12)
    ]
    luckiest = np.mean([min(result.error for result in report.candidates) for report in reports])
    assert luckiest + 0.03 < np.mean([report.chosen.error for report in reports]) > 0.46


def test_chance_is_called_chance():
    with pytest.warns(DemarcateWarning, match=r"better than chance"):
        assert not quick().fit(*two_gaussians(300, 0, distance=0)).report_.beats_chance


@pytest.mark.filterwarnings("ignore:No candidate")
def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    speakers = rng.permutation(240) % 24
    X, y = rng.normal(size=(24, 4))[speakers] + rng.normal(0, 0.25, (240, 4)), speakers % 2
    assert quick().fit(X, y).report_.chosen.error < 0.15
    assert quick().fit(X, y, groups=speakers).report_.chosen.error > 0.25
    with pytest.raises(DemarcateError, match="two or more groups"):
        quick().fit(X, y, groups=np.zeros(240))


def test_single_is_one_small_model():
    model = quick(single=True).fit(*sample("iris"))
    assert len(model.model_.ensemble) == 1
    assert model.summary().startswith(next(r.name for r in model.report_.candidates if r.share))
    assert model.score(*sample("iris")) > 0.95


def test_the_number_of_jobs_changes_nothing():
    files = {quick(n_jobs=jobs).fit(*two_gaussians(800, 0)).to_json() for jobs in (1, 2, 3)}
    assert len(files) == 1


def test_an_interrupted_search_keeps_its_best_candidate():
    model = quick()
    steps = model.iter_fit(*sample("iris"))
    next(steps)
    steps.close()
    assert model.score(*sample("iris")) > 0.9
    assert "network" in model.summary()


@pytest.mark.filterwarnings("ignore:No candidate")
@pytest.mark.parametrize(("labelled", "locked"), [(0, False), (12, False), (12, True)])
def test_a_sketch_adds_candidates(labelled, locked):
    X, y = two_gaussians(300, 0, distance=4)
    shapes = [Ellipse(c, ("x1", "x2"), (4 * c, 0.3), (2, 2), locked=locked) for c in (0, 1)]
    known = np.where(np.arange(300) % 150 < labelled / 2, y, None)
    model = quick(sketch=Sketch(shapes)).fit(X, known)
    assert model.score(X, y) > 0.93
    assert sum("sketch" in name for name in model.candidates_) == (2 if labelled else 0)
    assert (len(model.candidates_) > 2) == bool(labelled)


def test_every_candidate_is_a_classifier_that_users_can_ask_for():
    X, y = sample("wine")
    fitter = StepFitter(Inputs.of(X)[0], TrainingSet.of(X.to_numpy(), y))
    chains = [
        *probe_chains(fitter),
        *main_chains(fitter, EFFORTS["normal"], ColumnView(True, False), True),
    ]
    for candidate in (candidate for chain in chains for candidate in chain):
        assert clone(candidate.for_rows(fitter.data, 1, random_state=0)).fit(X, y).score(X, y) > 0.9


def test_plain_is_a_whole_classifier_before_and_after_saving(tmp_path):
    X, y = sample("iris")
    model = quick(single=True).fit(X, y)
    model.save(tmp_path / "model.json")
    for plain in (model.plain(), load(tmp_path / "model.json").plain()):
        assert not isinstance(plain, AutoClassifier)
        assert plain.trainer.steps < 1000
        np.testing.assert_array_equal(plain.predict_proba(X), model.predict_proba(X))
        assert clone(plain).fit(X, y).score(X, y) > 0.95
        plain.save(tmp_path / "plain.json")
        assert load(tmp_path / "plain.json").score(X, y) == model.score(X, y)


def test_a_last_fit_that_went_wrong_is_not_kept(monkeypatch):
    def spoilt(job, stop):
        training = next(job.fit(stop))
        member = training.member()
        return replace(member, parameters=0 * member.parameters), training.settings

    monkeypatch.setattr("demarcate.classifiers.search.search._fit_last", spoilt)
    assert quick().fit(*sample("iris")).score(*sample("iris")) > 0.9


def test_idle_columns_cost_next_to_nothing():
    X = np.random.default_rng(0).normal(size=(7000, 102))
    y = np.abs(np.hypot(X[:, 40], X[:, 70]) - 1.2) < 0.4
    model = quick().fit(X[:2000], y[:2000])
    assert 1 - model.score(X[2000:], y[2000:]) < 0.02
    assert model.feature_importances_[[40, 70]].sum() > 0.95


def test_a_chequerboard():
    X = np.random.default_rng(0).uniform(0, 8, (13_000, 2))
    y = np.floor(X).sum(axis=1) % 2
    model = AutoClassifier(random_state=0).fit(X[:3000], y[:3000])
    assert 1 - model.score(X[3000:], y[3000:]) <= 0.04


def test_two_spirals_of_widely_spaced_points():
    def arms(steps):
        angles, radii = steps * np.pi / 16, 6.5 * (104 - steps) / 104
        points = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        return np.hstack([points, -points]).reshape(-1, 2), np.tile([1, 0], len(steps))

    model = AutoClassifier(random_state=0).fit(*arms(np.arange(97)))
    assert 1 - model.score(*arms(np.arange(96) + 0.5)) <= 0.02


def test_where_a_line_is_as_good_the_model_is_small():
    assert AutoClassifier(random_state=0).fit(*two_gaussians(3000, 0)).n_parameters_ <= 500


@pytest.mark.parametrize("most", [12, 60, 400])
def test_max_parameters_is_kept_and_used(most):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (600, 2))
    y = X[:, 1] > 0.6 * np.sin(3 * X[:, 0])
    model = AutoClassifier("quick", max_parameters=most, random_state=0).fit(X, y)
    assert model.n_parameters_ == model.report_.chosen.parameters <= most
    assert model.score(X, y) > (0.8 if most < 20 else 0.96)


def test_too_low_a_limit_names_the_least():
    X = np.random.default_rng(0).normal(size=(200, 6))
    with pytest.raises(DemarcateError, match=r"has 7 parameters.*max_parameters"):
        AutoClassifier("quick", max_parameters=5, random_state=0).fit(X, X.sum(axis=1) > 0)


def test_a_race_drops_candidates_and_changes_none_of_the_others():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = np.hypot(*X.T) + rng.normal(0, 0.15, 600) > 1.2
    raced, whole = (
        AutoClassifier("quick", race=x, random_state=0).fit(X, y) for x in (True, False)
    )
    losses = {score.name: score.log_loss for score in whole.report_.candidates}
    finished = {x.name: x.log_loss for x in raced.report_.candidates if not x.dropped}
    assert not any(score.dropped for score in whole.report_.candidates)
    assert "linear, decay 5" in {x.name for x in raced.report_.candidates if x.dropped}
    assert min(losses, key=losses.get) in finished
    assert finished.items() <= losses.items()
    assert raced.report_.chosen.log_loss == pytest.approx(whole.report_.chosen.log_loss, rel=0.05)
