"""Tables with gaps, categories and wild values, for every classifier."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import logsumexp
from scipy.stats import chi2, multivariate_normal, norm
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, load
from demarcate.data.packed_rows import PackedRows
from demarcate.datasets import sample, spirals
from demarcate.errors import DemarcateWarning
from demarcate.models.losses import Loss
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import Shrinkage
from demarcate.trainers import EM, LBFGS, Annealing
from demarcate.trainers.problem import mixture_problem

DEFAULTS = [NetworkClassifier(), MixtureClassifier(), AutoClassifier("quick")]


@pytest.fixture(params=DEFAULTS, ids=lambda model: model.name)
def default(request):
    return clone(request.param).set_params(random_state=0)


def with_gaps(X, share):
    return np.where(np.random.default_rng(1).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("covariance", ["full", "diagonal", "tied"])
def test_a_mixtures_density_is_scipys_on_the_present_columns(blobs, covariance):
    X, y = blobs
    model = MixtureClassifier(2, covariance, shared=1, random_state=0).fit(with_gaps(X, 0.2), y)
    for present in map(np.array, list(product([False, True], repeat=3))[1:]):
        pairs = zip(model.means_, model.covariances_, strict=True)
        gaussians = [multivariate_normal(m[present], c[present][:, present]) for m, c in pairs]
        each = np.array([gaussian.logpdf(X[:9, present]) for gaussian in gaussians])
        expected = logsumexp(each[:, :, None], axis=0, b=model.weights_[:, None])
        rows = np.where(present, X[:9], np.nan)
        np.testing.assert_allclose(model.log_densities(rows), expected, rtol=1e-9)
        distances = 2 * (np.array([g.logpdf(g.mean) for g in gaussians])[:, None] - each)
        np.testing.assert_allclose(model.typicality(rows), chi2.sf(distances.min(0), present.sum()))
    np.testing.assert_allclose(model.predict_proba([[np.nan] * 3])[0], model.priors_)


@pytest.mark.parametrize("loss", ["likelihood", "cross_entropy", "mce", "squared"])
@pytest.mark.parametrize("full", [True, False])
def test_the_gradient_with_gaps_matches_finite_differences(blobs, loss, full):
    X, y = with_gaps(blobs[0][:60], 0.3), np.sort(blobs[1][:60])
    mixture = Mixture(np.array([[1, 0], [0, 1], [1, 1]], bool), full, np.full(3, 1e-6))
    parameters = np.random.default_rng(0).normal(0, 0.4, mixture.size)
    problem = mixture_problem(mixture, PackedRows.pack(X, y), Shrinkage(np.eye(3), 2), ())
    objective = problem.objective(problem.rows, Loss(loss), problem.penalty, problem.free)
    expected = approx_fprime(parameters, objective.value, 1e-7)
    np.testing.assert_allclose(objective.value_and_gradient(parameters)[1], expected, atol=1e-5)


def test_em_with_gaps_is_unbiased_where_dropping_rows_is_not():
    rng, covariance = np.random.default_rng(0), [[1, 0.8], [0.8, 1]]
    X = rng.multivariate_normal([0, 0], covariance, 20_000)
    X[X[:, 0] > 0, 1] = np.nan
    model = MixtureClassifier(1, trainer=EM(tol=1e-9)).fit(X, np.arange(len(X)) % 2)
    assert (np.diff(model.history_["loss"]) < 1e-12).all()
    np.testing.assert_allclose(model.means_, 0, atol=0.05)
    np.testing.assert_allclose(model.covariances_, [covariance] * 2, atol=0.06)


@pytest.mark.parametrize("trainer", [EM(), LBFGS(steps=20, loss="mce"), Annealing(steps=3)])
@pytest.mark.parametrize("share", [0, 0.2])
def test_tied_covariances_stay_equal_under_every_trainer(blobs, trainer, share):
    X, y = with_gaps(blobs[0], share), blobs[1]
    model = MixtureClassifier(2, "tied", trainer=trainer, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.covariances_, [model.covariances_[0]] * 4, rtol=1e-9)
    assert model.history_["loss"].min() <= model.initial_loss_
    assert model.score(*blobs) > 0.85


def test_one_tied_gaussian_a_class_is_linear_discriminant_analysis():
    X, y = sample("iris")
    model = MixtureClassifier(1, "tied", shrinkage=0).fit(X, y)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-8)


def test_rows_with_gaps_are_learnt_from(default):
    X, y = sample("wine")
    X = with_gaps(X.to_numpy(), 0.2)
    assert default.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.88


def test_that_a_value_is_missing_can_tell_the_class(default):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 2)), rng.integers(2, size=900)
    X[rng.random(900) < np.where(y, 0.9, 0.1), 0] = np.nan
    assert default.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.84


def test_a_gap_first_met_at_predict_gets_a_less_certain_answer(default):
    X, y = spirals(2000, seed=1)
    probabilities = default.fit(*spirals()).predict_proba(X * [1, np.nan])
    assert np.mean((probabilities.max(axis=1) > 0.9) & (probabilities.argmax(axis=1) != y)) < 0.02
    X, y = sample("iris")
    assert default.fit(X, y).score(X.assign(petal_length=np.nan), y) > 0.9


def mixed_table(rows, seed):
    rng = np.random.default_rng(seed)
    colour, size = rng.choice(["red", "green", "blue"], rows), rng.normal(size=rows)
    frame = pd.DataFrame({"colour": colour, "size": size, "shape": rng.choice(["x", "y"], rows)})
    return frame, np.where(size + 3 * (colour == "green") > 1, "big", "small")


@pytest.mark.filterwarnings("ignore:Categories of")
def test_categories_are_features_and_survive_saving(default, tmp_path):
    (X, y), (X_new, y_new) = mixed_table(600, 0), mixed_table(1000, 1)
    assert default.fit(X, y).score(X_new, y_new) > 0.93
    assert default.categories_ == {"colour": ["blue", "green", "red"], "shape": ["x", "y"]}
    assert default.feature_importances_[2] < 0.05 < default.feature_importances_[:2].min()
    default.save(tmp_path / "model.json")
    again, unseen = load(tmp_path / "model.json"), X_new.assign(colour="mauve")
    np.testing.assert_array_equal(again.predict_proba(unseen), default.predict_proba(unseen))
    np.testing.assert_array_equal(again.feature_importances_, default.feature_importances_)
    certainty = [again.predict_proba(rows).max(axis=1).mean() for rows in (unseen, X_new)]
    assert certainty[0] < certainty[1] - 0.05


def test_identifiers_and_restated_labels_are_left_out_and_named(default):
    X, y = mixed_table(300, 0)
    X = X.assign(name=[f"row {n}" for n in X.index], code=y == "big", file=y + X["shape"] + ".csv")
    with pytest.warns(DemarcateWarning) as caught:
        default.fit(X, y)
    first, second = (str(warning.message) for warning in caught)
    assert ('"name"' in first, '"code" (restates the label), "file"' in second) == (True, True)
    assert not default.feature_importances_[3:].any()
    with warnings.catch_warnings(action="ignore"):
        assert default.set_params(drop_leaks=False).fit(X, y).feature_importances_[4:].any()


@pytest.mark.parametrize("wild", [[-999] * 5, [99999]])
def test_wild_cells_do_not_ruin_the_spirals(default, wild):
    X, y = spirals()
    usual = 1 - clone(default).fit(X, y).score(*spirals(2000, seed=1))
    X[: len(wild), 0] = wild
    with pytest.warns(DemarcateWarning, match="far beyond the rest"):
        assert 1 - default.fit(X, y).score(*spirals(2000, seed=1)) < usual + 0.02


def test_one_wild_cell_outside_the_searchs_sample(default):
    y = np.arange(70_000) % 2
    X = np.random.default_rng(0).normal(size=(70_000, 2)) * (1 + 2 * y[:, None])
    X[12_346, 0] = 1e6
    with pytest.warns(DemarcateWarning, match="far beyond the rest"):
        default.fit(X[:60_000], y[:60_000])
    assert 1 - default.score(X[60_000:], y[60_000:]) < 0.175


def test_a_wild_value_at_predict_gets_no_confident_answer(default, tmp_path):
    y = np.arange(600) % 2
    X = np.random.default_rng(0).normal(size=(600, 2)) + 4 * y[:, None] * [1, 0]
    default.fit(X, y).save(tmp_path / "model.json")
    model, wild = load(tmp_path / "model.json"), X * [0, 1] + [-999, 0]
    assert np.quantile(model.predict_proba(wild).max(axis=1), 0.99) < 0.7
    assert model.rejects(wild).all()
    assert not model.rejects(X).any()
    assert model.score(X, y) > norm.cdf(2) - 0.02


def test_fluxes_with_a_long_tail_are_all_answered(default):
    y = np.arange(6000) % 2
    X = np.exp(np.random.default_rng(0).normal(size=(6000, 2)) * 2 + y[:, None])
    assert not default.fit(X[:1000], y[:1000]).rejects(X).any()


@pytest.mark.parametrize("constant", [0.0, 7.0, np.nan])
def test_a_column_that_was_constant_changes_nothing_later(default, blobs, constant):
    X = np.column_stack([blobs[0], np.full(len(blobs[0]), constant)])
    usual = default.fit(X, blobs[1]).predict_proba(X)
    X[:, -1] = -1e12
    np.testing.assert_allclose(default.predict_proba(X), usual, atol=1e-6)
    assert not default.rejects(X).any()


def test_a_row_counter_in_a_sorted_table_fakes_nothing(default):
    X = np.column_stack([np.arange(200), np.random.default_rng(0).normal(size=200)])
    with warnings.catch_warnings(record=True, action="always") as caught:
        default.fit(X, X[:, 0] >= 100)
    assert '"x1" (row numbers)' in str(caught[0].message)
    assert default.feature_importances_[0] == 0 or not np.ptp(default.predict_proba(X)[:, 0])


@pytest.mark.filterwarnings("ignore:Left out", "ignore:No candidate")
def test_nothing_but_noise_is_left_beside_a_restated_label():
    y = np.random.default_rng(0).integers(2, size=200)
    X = np.column_stack([y, np.random.default_rng(1).normal(size=200)])
    assert AutoClassifier("quick", random_state=0).fit(X, y).held_out_.assessment.error > 0.35


def test_a_warm_start_widens_the_plausible_range():
    X = np.random.default_rng(0).uniform(size=(600, 1))
    model = NetworkClassifier(warm_start=True, random_state=0).fit(X, X[:, 0] > 0.5)
    X += 6 * (np.arange(600)[:, None] % 3 - 1)
    assert not model.fit(X, X[:, 0] > 0.5).rejects(X).any()
    assert model.score(X, X[:, 0] > 0.5) > 0.97
