"""Following a batch: what is found, what is left alone, and what is refused."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal

from demarcate import AutoClassifier, DemarcateError, MixtureClassifier, NetworkClassifier, load
from demarcate.errors import DriftWarning
from demarcate.prediction.boundary import linear_boundary
from demarcate.prediction.readable import readable
from demarcate.sketch import Ellipse, Sketch

QUBIT, CENTRED = [[6, 2], [6, 6]], [[-2, 0], [2, 0]]
WIDE = [[0, 0, 0, 0], [4, 0, 1, 0], [0, 4, -2, 3], [5, 5, 3, 0]]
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
    np.testing.assert_allclose(found.shares["after"], [0.7, 0.2, 0.1], atol=0.03)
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
    assert moved.adaptation_.angle == pytest.approx(degrees, abs=4)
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
    new = X.assign(I=X["I"] - 1.5 * (y == "b"))
    moved = model.adapt(new)
    assert error(moved, new, y) < 0.85 * error(model, new, y)
    assert moved.adaptation_.shifts.loc["b", "I"] == pytest.approx(-1.5, abs=0.4)
    assert "Class b moved by -1." in str(moved.adaptation_)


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
        return pd.DataFrame({"test": np.where(y ^ (rng.random(2000) < 0.2), "+", "-")}), y

    model, (X, _) = NetworkClassifier(random_state=0).fit(*table(0.5)), table(0.1)
    assert model.adapt(X).adaptation_.shares.loc[True, "after"] == pytest.approx(0.1, abs=0.05)
    assert (model.typicality(X) == 1).all()


def test_adapting_again_starts_from_the_training_rows(mixture, blobs):
    first, second = blobs(1, shares=[0.8, 0.1, 0.1])[0] + 3, blobs(2)[0] * 1.2
    chained = mixture.adapt(first).adapt(second)
    assert chained.to_json() == mixture.adapt(second).to_json()


@pytest.mark.parametrize(("centres", "degrees"), [(CENTRED, 90), (CENTRED, -100), (QUBIT, 180)])
def test_two_matchings_are_refused_and_a_few_labels_decide(blobs, turned, centres, degrees):
    model = MixtureClassifier(1).fit(*blobs(0, centres=centres))
    X, y = blobs(1, centres=centres)
    new = turned(X, degrees)
    with pytest.raises(DemarcateError, match="Two different matchings"):
        model.adapt(new)
    few = np.where(np.arange(len(y)) < 8, y.astype(object), None)
    assert error(model.adapt(new, few), new, y) < 0.04


@pytest.mark.parametrize("drift", [0, 1])
@pytest.mark.parametrize("share", [0.1, 0.3])
@pytest.mark.parametrize("centres", [[*QUBIT, [11, 4]], [*QUBIT, [6, 12]], WIDE])
def test_a_new_class_is_refused(blobs, centres, share, drift):
    known = len(centres) - 1
    model = MixtureClassifier(1).fit(*blobs(0, centres=centres[:known]))
    X, _ = blobs(1, centres=centres, shares=[(1 - share) / known] * known + [share])
    with pytest.raises(DemarcateError, match="new class"):
        model.adapt(X + drift)


@pytest.mark.parametrize("centres", [[[0, 0], [5, 0], [1, 3], [8, 2]], WIDE, [[9, 0], [9, 4]]])
def test_swapped_columns_are_refused(blobs, centres):
    model = MixtureClassifier(1).fit(*blobs(0, centres=centres))
    X, _ = blobs(1, centres=centres)
    with pytest.raises(DemarcateError, match=r'"I" and "Q" seem to be swapped'):
        model.adapt(X.rename(columns={"I": "Q", "Q": "I"}))


def test_other_refusals_name_their_cause(mixture, blobs):
    X, y = blobs(1)
    angles = np.linspace(0, 7, len(X))
    ring = X.assign(I=np.cos(angles), Q=np.sin(angles))
    for rows, labels, cause in [
        (X[:20], None, "too small"),
        (X * np.nan, None, "too small"),
        (X, np.where(y == "a", "z", y), 'no class "z"'),
        (ring, None, "No map fits|Two different"),
        (X.assign(Q=1.0), None, '"Q" has only one value'),
    ]:
        with pytest.raises(DemarcateError, match=cause):
            mixture.adapt(rows, labels)


def test_parameters_are_given_in_the_batchs_units(blobs, turned):
    (X, y), new = blobs(0, centres=QUBIT), turned(blobs(1, 1500, QUBIT, [0.8, 0.2])[0], 30)
    network = NetworkClassifier(()).fit(X, y).adapt(new)
    odds = new.to_numpy() @ network.weights_[0] + network.biases_[0]
    np.testing.assert_allclose(1 / (1 + np.exp(-odds[:, 0])), network.predict_proba(new)[:, 1])
    mixture = MixtureClassifier(1, "tied").fit(X, y).adapt(new)
    angle, threshold, *_ = linear_boundary(readable(mixture.model_))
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


def test_typicality_is_about_a_p_value_for_every_model(model, blobs):
    X, _ = blobs(1, 5000)
    for fitted, rows in [(model, X), (model.adapt(X + 7), X + 7)]:
        assert 0.002 < np.mean(fitted.typicality(rows) < 0.02) < 0.04
        assert fitted.rejects(rows[:1] * 0 + [7, 16], min_typicality=0.001).all()
