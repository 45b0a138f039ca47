"""Following a batch: what is found, and what is left alone."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from demarcate import AutoClassifier, DemarcateError, MixtureClassifier, NetworkClassifier, load
from demarcate.errors import DriftWarning
from demarcate.prediction.boundary import linear_boundaries
from demarcate.prediction.readable import readable
from demarcate.sketch import Ellipse, Sketch

QUBIT, CENTRED = [[6, 2], [6, 6]], [[-2, 0], [2, 0]]
WIDE = [[0, 0, 0, 0], [4, 0, 1, 0], [0, 4, -2, 3], [5, 5, 3, 0]]
UNEVEN = [0.8, 0.1, 0.1]
KINDS = {
    "auto": lambda: AutoClassifier("quick", random_state=0),
    "network": lambda: NetworkClassifier(random_state=0),
    "mixture": lambda: MixtureClassifier(1),
}


def error(model, X, y):
    return 1 - model.score(X, y)


@pytest.fixture(scope="module", params=KINDS)
def model(request, blobs):
    return KINDS[request.param]().fit(*blobs(0))


@pytest.fixture(scope="module")
def mixture(blobs):
    return MixtureClassifier(1).fit(*blobs(0))


def test_gain_offset_and_shares_are_followed_and_named(model, blobs, tmp_path):
    X, y = blobs(1, shares=[0.7, 0.2, 0.1])
    new, before = X * [1.3, 0.8] + [4, -2], model.to_json()
    moved = model.adapt(new)
    assert type(moved) is type(model) and model.to_json() == before
    assert error(model, new, y) > 0.4 and error(moved, new, y) < error(model, X, y) + 0.005
    found = moved.adaptation_
    np.testing.assert_allclose(found.columns, [[1.3, 4], [0.8, -2]], atol=0.15)
    np.testing.assert_allclose(found.shares["after"], [0.7, 0.2, 0.1], atol=0.07)
    assert found.misfit_after < 0.05 < 0.5 < found.misfit_before and "I: new = 1." in str(found)
    moved.save(tmp_path / "moved.json")
    loaded = load(tmp_path / "moved.json")
    np.testing.assert_array_equal(loaded.predict_proba(new), moved.predict_proba(new))
    pd.testing.assert_frame_equal(loaded.count(new), moved.count(new))
    assert loaded.adaptation_.to_dict() == found.to_dict()


def test_nothing_changes_where_nothing_drifted(model, blobs):
    for seed in range(1, 5):
        X, _ = blobs(seed, rows=100 * 3**seed)
        same = model.adapt(X)
        assert not same.adaptation_.changed and not model.drifted(X)
        np.testing.assert_array_equal(same.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("degrees", [-55, 10, 40])
@pytest.mark.parametrize("centres", [QUBIT, CENTRED, WIDE])
def test_a_turn_is_followed(blobs, turned, centres, degrees):
    model = MixtureClassifier(1).fit(*blobs(0, centres=centres))
    X, y = blobs(1, centres=centres)
    moved = model.adapt(turned(X, degrees))
    assert moved.adaptation_.turned == ("I", "Q")
    assert moved.adaptation_.angle == pytest.approx(degrees, abs=5)
    assert error(moved, turned(X, degrees), y) < error(model, X, y) + 0.005


@pytest.mark.parametrize("seed", range(8))
def test_any_moderate_drift_is_undone_in_any_units(blobs, seed):
    rng = np.random.default_rng(seed)
    units, origins = 10.0 ** rng.integers(-9, 9, 4), 10.0 ** rng.integers(0, 5, 4)
    X, y = blobs(0, centres=WIDE)
    model = MixtureClassifier(1).fit((X + origins) * units, y)
    X, y = blobs(1, centres=WIDE, shares=rng.dirichlet([3] * 4))
    X = X.mask(rng.random(X.shape) < 0.1 * (seed % 2))
    new = (X * rng.uniform(0.6, 1.6, 4) + rng.normal(0, 30, 4) + origins) * units
    assert error(model.adapt(new), new, y) < error(model, (X + origins) * units, y) + 0.01


def test_only_the_column_that_moved_is_named(blobs):
    model = MixtureClassifier(1).fit(*blobs(0, centres=WIDE))
    X, _ = blobs(1, centres=WIDE)
    columns = model.adapt(X.assign(R=1000 * X["R"])).adaptation_.columns
    assert columns.index[columns["gain"] != 1].tolist() == ["R"]
    assert columns.loc["R", "gain"] == pytest.approx(1000, rel=0.05)


def test_a_move_of_one_class_is_followed(blobs):
    model = MixtureClassifier(1).fit(*blobs(0, 4000, WIDE))
    X, y = blobs(1, 4000, WIDE)
    new = X - np.outer(y == "b", [1.3, -0.8, 0, 0])
    moved = model.adapt(new)
    assert error(moved, new, y) < 0.85 * error(model, new, y)
    shifts = moved.adaptation_.shifts["I"]
    assert shifts.idxmin() == "b" and -1.3 < shifts["b"] < -0.4
    assert "moved by themselves" in str(moved.adaptation_)


def test_a_batch_of_one_class_is_not_stretched_over_all(mixture, blobs):
    X, y = blobs(1, shares=[0, 1, 0])
    moved = mixture.adapt(X)
    assert not moved.adaptation_.moved and error(moved, X, y) < 0.005
    assert moved.predict([[0, 0]]) == ["a"]


def test_wild_values_and_categories_do_not_disturb_it(blobs):
    def table(seed):
        X, y = blobs(seed)
        return X.assign(site=np.where(X["I"] > 2, "east", "west"), flag=(X["Q"] > 1) * 1.0), y

    model, (X, y) = NetworkClassifier(random_state=0).fit(*table(0)), table(1)
    new = X.assign(I=X["I"].mask(X.index % 50 == 0, -1e6 - 500) + 500)
    moved = model.adapt(new)
    assert error(moved, new, y) < error(model, X, y) + 0.02
    assert moved.out_of_range(new).sum() == 30
    assert moved.adaptation_.columns.loc[["site", "flag"]].to_numpy().tolist() == [[1, 0]] * 2


def test_a_table_of_categories_follows_the_shares():
    rng = np.random.default_rng(0)

    def table(share):
        y = rng.random(2000) < share
        tests = {name: np.where(y ^ (rng.random(2000) < 0.2), "+", "-") for name in "uvw"}
        return pd.DataFrame(tests), y

    model, (X, _) = NetworkClassifier(random_state=0).fit(*table(0.5)), table(0.1)
    assert model.adapt(X).adaptation_.shares.loc[True, "after"] == pytest.approx(0.1, abs=0.05)
    assert (model.typicality(X) == 1).all()


def test_adapting_again_starts_from_the_training_rows(mixture, blobs):
    first, second = blobs(1, shares=[0.8, 0.1, 0.1])[0] + 3, blobs(2)[0] * 1.2
    chained = mixture.adapt(first).adapt(second)
    assert chained.to_json() == mixture.adapt(second).to_json()


@pytest.mark.parametrize("degrees", [90, -100])
def test_two_matchings_change_nothing_and_a_few_labels_decide(blobs, turned, degrees):
    model = MixtureClassifier(1).fit(*blobs(0, centres=CENTRED))
    X, y = blobs(1, centres=CENTRED, shares=[0.3, 0.7])
    new = turned(X, degrees)
    found = model.adapt(new).adaptation_
    assert not found.changed and "two ways" in str(found)
    counted = model.count(new, warn=False)
    assert (counted["low"] < 0.3).all() and (counted["high"] > 0.7).all()
    few = np.where(np.arange(len(y)) < 8, y.astype(object), None)
    assert error(model.adapt(new, few), new, y) < 0.04


@pytest.mark.parametrize("drift", [0, 1])
@pytest.mark.parametrize("share", [0.1, 0.3])
@pytest.mark.parametrize("centres", [[*QUBIT, [11, 4]], [*QUBIT, [6, 12]], WIDE])
def test_a_new_population_is_no_drift_and_is_not_counted_as_known(blobs, centres, share, drift):
    known = len(centres) - 1
    model = MixtureClassifier(1).fit(*blobs(0, centres=centres[:known]))
    X, y = blobs(1, centres=centres, shares=[(1 - share) / known] * known + [share])
    moved, is_known = model.adapt(X + drift), np.isin(y, model.classes_)
    assert moved.adaptation_.moved == bool(drift)
    assert "far from every class" in str(moved.adaptation_)
    assert error(moved, X[is_known] + drift, y[is_known]) < 0.03
    counted, true = moved.count(X + drift, warn=False), [np.mean(y == c) for c in model.classes_]
    assert (counted["low"] <= true).all() and (counted["high"] >= true).all()


def test_what_cannot_be_followed_still_gives_a_model(mixture, blobs):
    X, y = blobs(1)
    for rows in X[:15] + 3, X * np.nan:
        same = mixture.adapt(rows)
        assert not same.adaptation_.changed and "cannot show" in str(same.adaptation_)
    stuck = mixture.adapt(X.assign(Q=1.0)).adaptation_
    assert stuck.columns.loc["Q"].tolist() == [1, 0] and "stuck sensor" in str(stuck)
    with pytest.raises(DemarcateError, match='no class "z"'):
        mixture.adapt(X, np.where(y == "a", "z", y))


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_that_becomes_the_majority_is_not_exchanged(blobs, seed):
    apart = [[0, 0], [3, 0]]
    X, y = blobs(seed, 2000, apart, [0.9, 0.1])
    model = NetworkClassifier((8,), random_state=0).fit(np.exp(X), y)
    Z, z = blobs(10 + seed, 1000, apart, [0.05, 0.95])
    assert error(model.adapt(np.exp(Z)), np.exp(Z), z) <= error(model, np.exp(Z), z)


@pytest.mark.parametrize("seed", range(4))
def test_an_offset_in_an_idle_column_does_not_turn_new_shares_into_drift(blobs, seed):
    near = [[0, 0], [1.5, 0]]
    model = MixtureClassifier(1).fit(*blobs(seed, 2000, near))
    Z, z = blobs(10 + seed, 1000, near, [0.15, 0.85])
    moved = model.adapt(new := Z.assign(Q=Z["Q"] + 0.7))
    assert moved.adaptation_.columns.loc["I"].tolist() == [1, 0]
    assert error(moved, new, z) <= error(model, Z, z) + 0.01


def test_every_column_of_a_wide_table_is_followed():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1200)
    X, Z = rng.normal(size=(2, 1200, 60)) + 0.4 * y[:, None]
    model = MixtureClassifier(1, covariance="diagonal").fit(X, y)
    moved = model.adapt(Z + 0.9)
    assert (moved.adaptation_.columns["offset"] > 0.5).all()
    assert error(moved, Z + 0.9, y) < error(model, Z, y) + 0.02


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("each", [5, 100])
def test_labels_give_a_model_however_the_classes_have_moved(kind, each, tmp_path):
    rng = np.random.default_rng(0)
    means, y = 4 * rng.normal(size=(5, 8)), np.repeat(np.arange(5), 100)
    model = KINDS[kind]().fit(means[y] + rng.normal(size=(500, 8)), y)
    Z = (means + 5 * rng.normal(size=(5, 8)))[y] + rng.normal(size=(500, 8))
    moved = model.adapt(Z, np.where(np.arange(500) % 100 < each, y, None))
    assert error(model, Z, y) > 0.1 and error(moved, Z, y) < 0.01
    moved.save(tmp_path / "moved.json")
    loaded = load(tmp_path / "moved.json")
    np.testing.assert_array_equal(loaded.predict_proba(Z), moved.predict_proba(Z))
    np.testing.assert_array_equal(loaded.adapt(Z).predict_proba(Z), moved.predict_proba(Z))
    later = loaded.adapt(Z + 20)
    np.testing.assert_allclose(later.predict_proba(Z), model.adapt(Z + 20).predict_proba(Z))
    assert "was dropped" in str(later.adaptation_)
    assert not hasattr(moved, "weights_") and "labelled rows" in str(moved.adaptation_)


def test_a_locked_column_stays_and_priors_can_be_kept(mixture, blobs):
    new = blobs(1, shares=UNEVEN)[0] + 1.5
    columns = mixture.adapt(blobs(1)[0] + 1.5, lock="Q").adaptation_.columns
    assert columns.loc["Q"].tolist() == [1, 0] and columns.loc["I", "offset"] > 0.5
    with pytest.raises(DemarcateError, match='no column "Z" to lock'):
        mixture.adapt(new, lock=["Z"])
    given = mixture.with_priors([1, 1, 2])
    np.testing.assert_allclose(given.adapt(new, keep_priors=True).priors_, [0.25, 0.25, 0.5])
    assert given.adapt(new).priors_[0] > 0.7


def test_the_effect_on_each_class_is_counted_and_flagged(mixture, blobs):
    X, _ = blobs(1)
    moved = mixture.adapt(new := X.assign(I=X["I"] + 3))
    counts = moved.adaptation_.counts
    for column, model in ("before", mixture), ("after", moved):
        assert counts[column].tolist() == np.bincount(model.predict_index(new)).tolist()
    assert counts.loc["a", "flag"] == "changed much"


def test_parameters_are_given_in_the_batchs_units(blobs, turned):
    (X, y), new = blobs(0, centres=QUBIT), turned(blobs(1, 1500, QUBIT, [0.8, 0.2])[0], 30)
    network = NetworkClassifier(()).fit(X, y).adapt(new)
    odds = new.to_numpy() @ network.weights_[0] + network.biases_[0]
    np.testing.assert_allclose(1 / (1 + np.exp(-odds[:, 0])), network.predict_proba(new)[:, 1])
    mixture = MixtureClassifier(1, "tied").fit(X, y).adapt(new)
    angle, threshold, *_ = linear_boundaries(readable(mixture.model_))[0, 1]
    above = new.to_numpy() @ [np.cos(np.radians(angle)), np.sin(np.radians(angle))] > threshold
    assert angle == pytest.approx(120, abs=4) and (above == (mixture.predict(new) == "b")).all()
    gaussian = multivariate_normal(mixture.means_[0], mixture.covariances_[0])
    np.testing.assert_allclose(mixture.log_densities(new)[:, 0], gaussian.logpdf(new))


@pytest.mark.parametrize("locked", [False, True])
def test_only_a_locked_shape_stays(blobs, locked):
    shapes = [
        Ellipse(c, ("I", "Q"), at, (2, 1.9), locked=locked)
        for c, at in zip("ab", QUBIT, strict=True)
    ]
    model = MixtureClassifier(init=Sketch(shapes)).fit(blobs(0, centres=QUBIT)[0], None)
    moved = model.adapt(blobs(1, centres=QUBIT)[0] + [0, 3])
    assert moved.predict([[6, 5]]) == ["b" if locked else "a"]


def test_a_model_keeps_no_row_and_does_not_grow_with_them(blobs):
    X, y = blobs(0, 30_000)
    small, large = (NetworkClassifier((), random_state=0).fit(X[:n], y[:n]) for n in (3000, None))
    assert len(large.to_json()) < 1.1 * len(small.to_json()) < 10_000
    stored = pickle.dumps(small.model_.training_summary)
    assert not any(value.tobytes() in stored for value in X.to_numpy()[:3000].ravel())


def test_a_model_of_version_1_needs_its_training_rows():
    old = load(Path(__file__).parents[1] / "fixtures" / "network.json")
    scaling, rng = old.model_.ensemble[0].inputs.scaling, np.random.default_rng(0)
    X, Z = scaling.inverse(rng.uniform(-2, 2, (2, 1000, len(old.features_))))
    with pytest.raises(DemarcateError, match="`reference`"):
        old.adapt(Z)
    moved = old.adapt(Z + 2 * scaling.scale, reference=X)
    assert np.mean(moved.predict(Z + 2 * scaling.scale) == old.predict(Z)) > 0.9


def test_predict_notices_drift_but_not_shares_a_grid_or_an_adapted_batch(model, blobs, turned):
    X, _ = blobs(1)
    for new in [turned(X, 20), X + 0.6, X * 1.3, blobs(1, centres=[[0, 0], [5, 0], [9, 9]])[0]]:
        with pytest.warns(DriftWarning, match="adapt"):
            model.predict(new)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(blobs(2, shares=[0.98, 0.02, 0])[0])
        model.predict(np.mgrid[-9:9:30j, -9:9:30j].reshape(2, -1).T)
        model.adapt(X + 5).predict(X + 5)


def test_drift_in_a_single_column_is_noticed(blobs):
    X, y = blobs(0, 1000, [[0], [4]])
    with pytest.warns(DriftWarning):
        MixtureClassifier(1).fit(X, y).predict(X + 3)


def test_typicality_is_about_a_p_value_for_every_model(model, blobs):
    X, _ = blobs(1, 5000)
    for fitted, rows in [(model, X), (model.adapt(X + 7), X + 7)]:
        assert 0.002 < np.mean(fitted.typicality(rows) < 0.02) < 0.04
        assert fitted.rejects(rows[:1] * 0 + [7, 16], min_typicality=0.001).all()
