"""Batches whose columns, classes or labels are far from the textbook's."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles

from demarcate import DemarcateError, MixtureClassifier, NetworkClassifier, load
from demarcate.trainers import Adam

CENTRES, UNEVEN = [[0, 0, 0], [4, 0, 1], [1, 4, -2]], [0.8, 0.1, 0.1]
COLUMNS = {
    "rounded": lambda X: X.round(),
    "saturated": lambda X: X.clip(-0.5, 4),
    "duplicated": lambda X: X.assign(S=X["I"]),
    "summed": lambda X: X.assign(S=X["I"] + X["Q"]),
    "skewed": lambda X: np.exp(X),
    "mostly empty": lambda X: X.assign(R=X["R"].where(X.index % 40 == 0)),
}


def network(**settings):
    return NetworkClassifier((8,), trainer=Adam(steps=200), random_state=0, **settings)


@pytest.fixture(scope="module")
def mixture(blobs):
    return MixtureClassifier(1).fit(*blobs(0))


@pytest.mark.parametrize("kind", COLUMNS)
def test_an_awkward_column_is_not_drift_and_its_drift_is_followed(blobs, kind):
    (X, y), (new, truth) = (blobs(seed, 1500, CENTRES) for seed in (0, 1))
    model, new = network().fit(COLUMNS[kind](X), y), COLUMNS[kind](new)
    assert not model.drifted(new) and not model.adapt(new).adaptation_.changed
    moved = model.adapt(drifted := 1.25 * new + 1)
    # A log-normal column, or one that others determine, says little about its own gain.
    if kind not in ("skewed", "duplicated", "summed"):
        assert moved.adaptation_.columns.loc["I", "gain"] == pytest.approx(1.25, abs=0.08)
    assert moved.score(drifted, truth) > model.score(new, truth) - 0.015


def test_new_shares_in_many_columns_are_not_taken_for_a_move():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(3, 60)) * 0.37
    y, truth = rng.integers(3, size=1000), rng.choice(3, 1500, p=UNEVEN)
    X, new = (centres[labels] + rng.normal(size=(len(labels), 60)) for labels in (y, truth))
    moved = MixtureClassifier(1, covariance="diagonal").fit(X, y).adapt(new)
    assert not moved.adaptation_.moved and moved.score(new, truth) > 0.94
    np.testing.assert_allclose(moved.count(new)["share"], UNEVEN, atol=0.03)


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_other_units_do_not_turn_the_classes(blobs, factor):
    centres = [[3, 3], [6, 3], [4.5, 5.6]]
    model = MixtureClassifier(1).fit(*blobs(0, 900, centres))
    new, truth = blobs(1, 1500, centres, UNEVEN)
    moved = model.adapt(factor * new)
    assert not moved.adaptation_.turned and moved.score(factor * new, truth) > 0.9


@pytest.mark.parametrize("labels", ["of one class", "a third wrong"])
def test_partial_or_wrong_labels_do_not_mislead(mixture, blobs, labels):
    new, truth = blobs(1, 1500, shares=UNEVEN)
    y = np.where(truth == "b", truth, None)
    if labels == "a third wrong":
        y = np.where(np.arange(1500) % 3, truth, np.where(truth == "a", "b", "a"))
    moved = mixture.adapt(1.2 * new + 1, y)
    assert moved.score(1.2 * new + 1, truth) > 0.96
    assert mixture.adapt(new, y).score(new, truth) > 0.96


@pytest.mark.parametrize("rows", [1, 2])
def test_a_tiny_class_is_not_stored_and_is_no_new_class(blobs, rows):
    (X, y), (new, _) = blobs(0, 30), blobs(1, 600)
    X.iloc[:rows], y[:rows], new.iloc[: 20 * rows] = 20.5, "z", new.iloc[: 20 * rows] / 4 + 20
    model = network().fit(X, y)
    reference = model.model_.training_summary.reference
    assert reference.scaling.inverse(reference.mixture.means).max() < 10
    np.testing.assert_allclose(reference.scaling.center, X[rows:].mean())
    assert not model.drifted(new) and not model.adapt(new).adaptation_.moved


def test_a_model_with_one_answer_cannot_count_and_keeps_its_priors():
    model = MixtureClassifier(1).fit(np.zeros((80, 1)), np.arange(80) < 8)
    counted = model.count(np.zeros((200, 1)))
    np.testing.assert_allclose(counted["share"], [0.9, 0.1], atol=0.01)
    assert counted["low"].max() < 0.05 and counted["high"].min() > 0.95
    assert model.adapt(np.zeros((200, 1))).model_.prior_ratios is None


def test_a_column_that_only_the_batch_lacks_widens_the_intervals(blobs):
    counted = network().fit(*blobs(0)).count(blobs(1, shares=UNEVEN)[0].assign(Q=np.nan))
    assert (counted["low"] < UNEVEN).all() and (counted["high"] > UNEVEN).all()


def test_a_code_for_missing_is_not_drift(mixture, blobs):
    new, _ = blobs(1)
    assert not mixture.drifted(new.assign(I=new["I"].mask(new.index % 8 == 0, -999)))
    assert mixture.drifted(new - 999)


def test_the_batchs_shares_replace_priors_and_keep_class_weights(blobs):
    (X, y), (new, _) = blobs(0, shares=[0.1, 0.3, 0.6]), blobs(1, 3000, shares=UNEVEN)
    fitted = {
        "equal": (MixtureClassifier(1, priors="equal").fit(X, y), UNEVEN),
        "sampled": (MixtureClassifier(1).fit(X, y, np.where(y == "a", 8, 1)), UNEVEN),
        "costs": (MixtureClassifier(1, class_weight={"b": 11}).fit(X, y), [0.4, 0.55, 0.05]),
        "balanced": (MixtureClassifier(1, class_weight="balanced").fit(X, y), [1 / 3] * 3),
    }
    for name, (model, priors) in fitted.items():
        np.testing.assert_allclose(model.adapt(new).priors_, priors, atol=0.06, err_msg=name)
    given = MixtureClassifier(1).fit(X, y).with_priors(UNEVEN)
    np.testing.assert_allclose(given.adapt(X).priors_, [0.1, 0.3, 0.6], atol=0.03)


def test_a_reference_with_other_shares_does_not_change_what_priors_mean(blobs):
    model, (X, y) = network().fit(*blobs(0)), blobs(1, shares=UNEVEN)
    first, second = (m.with_priors(UNEVEN) for m in (model, model.with_reference(X, y)))
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("training_summary reference scale 0", 1e308),
        ("training_summary reference rows 0 0", 10**400),
        ("training_summary reference means 0 0", 1e308),
        ("training_summary priors 0", 1e-320),
        ("adaptation label_weight", 1.0),
        ("adaptation misfit_after", 1e308),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_damaged_record_is_refused(mixture, blobs, tmp_path, path, value):
    entry = document = json.loads(mixture.adapt(blobs(1, 200)[0] + 1).to_json())
    *parents, last = (int(key) if key.isdigit() else key for key in path.split())
    for key in parents:
        entry = entry[key]
    entry[last] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(DemarcateError):
        load(tmp_path / "model.json")


def test_a_pulses_area_height_and_width_are_not_taken_for_drift():
    """Each class fills a thin, curved sheet, which regularised components overstate."""

    def pulses(seed):
        rng = np.random.default_rng(seed)
        y = rng.choice(4, 4000, p=[0.55, 0.3, 0.1, 0.05])
        spreads, sizes = np.array([0.03, 0.05, 0.3, 0.8])[y], np.array([1, 1.5, 3, 6])[y]
        heights, widths = sizes * rng.lognormal(0, spreads, (2, 3, 4000))
        return np.vstack(
            [part for h, w in zip(heights, widths, strict=True) for part in (h * w, h, w)]
        ).T, y

    (X, y), new = pulses(0), pulses(1)[0]
    model = MixtureClassifier(1).fit(X, y)
    assert not (model.drifted(X) or model.drifted(new) or model.adapt(new).adaptation_.changed)
    assert model.drifted(1.3 * new)


@pytest.mark.parametrize("noise", ["none", "rounding", "two rows"])
def test_a_stuck_column_is_as_unknown_as_an_empty_one(mixture, blobs, noise):
    X, y = blobs(1, 400)
    stuck = {
        "none": np.full(400, 5.3),
        "rounding": 5.3 + 1e-13 * X["I"],
        "two rows": np.r_[0.1, 7, np.zeros(398)],
    }
    new, true = X.assign(I=stuck[noise]), [np.mean(y == c) for c in "abc"]
    for model in mixture, mixture.adapt(new):
        counted = model.count(new, warn=False)
        assert (
            model.drifted(new) and (counted["low"] < true).all() and (counted["high"] > true).all()
        )


def test_a_class_of_two_training_rows_is_not_taken_for_drift(blobs):
    (X, y), (new, truth) = blobs(0, 900, CENTRES), blobs(1, 400, CENTRES)
    rows = np.r_[np.flatnonzero(y != "c"), np.flatnonzero(y == "c")[:2]]
    model = NetworkClassifier(random_state=0).fit(X.iloc[rows], y[rows])
    assert not model.adapt(new).adaptation_.changed
    assert model.adapt(new, truth).score(new, truth) > 0.9


@pytest.mark.parametrize("kind", [float, str])
def test_labels_teach_a_model_of_coarse_or_text_columns(blobs, kind):
    def table(seed):
        X, y = blobs(seed, 600, CENTRES)
        levels = (X / 1.5).round().clip(-2, 2)
        return (levels if kind is float else "level " + levels.astype(str)), y

    model, (X, y) = network().fit(*table(0)), table(1)
    renamed = np.array(list("bca"))[model.classes_.searchsorted(y)]
    assert model.adapt(X, renamed).score(X, renamed) > 0.85


def test_locked_columns_still_serve_the_labels(mixture, blobs):
    X, y = blobs(1, 600, [[5, 5], [-3, 2], [4, -3]])
    moved = mixture.adapt(X, y, lock=["I", "Q"])
    assert not moved.adaptation_.moved and moved.score(X, y) > 0.95


def test_three_labels_a_class_can_exchange_the_classes(mixture, blobs):
    X, y = blobs(1, 400)
    y = np.array(list("bca"))[mixture.classes_.searchsorted(y)]
    few = np.where(pd.Series(y).groupby(y).cumcount() < 3, y, None)
    assert mixture.adapt(X, few).score(X, y) > 0.85


def test_labels_that_cannot_be_followed_are_flagged_and_widen_the_intervals():
    (X, y), (new, truth) = (
        make_circles(400, noise=0.08, factor=0.5, random_state=s) for s in (0, 1)
    )
    moved = network().fit(X, y).adapt(new, 1 - truth)
    counted = moved.count(new, warn=False)
    assert "fits badly" in moved.adaptation_.flags and "still mistakes" in str(moved.adaptation_)
    assert (counted["low"] <= 0.5).all() and (counted["high"] >= 0.5).all()


def test_one_cluster_that_has_moved_could_be_any_class(mixture, blobs):
    found = mixture.adapt(1.2 * blobs(1, 400, shares=[0, 0, 1])[0] + 20).adaptation_
    assert not found.changed and "two ways" in str(found)
