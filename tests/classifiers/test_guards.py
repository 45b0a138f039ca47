"""The guards remove no signal, and dependent rows do not flatter the reported error."""

import warnings

import numpy as np
import pandas as pd
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, load
from demarcate.classifiers.held_out import held_out_error
from demarcate.datasets import spirals
from demarcate.errors import DemarcateWarning


@pytest.mark.parametrize(("rows", "seed"), [(150, 5), (150, 6), (100, 0), (100, 1)])
def test_columns_that_matter_only_together_stay_in_the_search(rows, seed):
    model = AutoClassifier(random_state=0).fit(*spirals(rows, seed=seed))
    assert model.score(*spirals(2000, seed=1000)) > 0.95


def test_raw_columns_stay_in_the_search_beside_an_arcsinh():
    X = np.random.default_rng(0).lognormal(0, 1.5, (400, 2))
    model = AutoClassifier("quick", random_state=0).fit(X, X.sum(axis=1) > 3)
    assert {"arcsinh" in result.name for result in model.tried_} == {True, False}


def spiked(rows, faults, sensors, rng, height=(80, 120)):
    X, y = rng.normal(size=(rows, sensors + 1)), np.arange(rows) < faults
    X[np.arange(faults), np.arange(faults) % sensors] = rng.uniform(*height, faults)
    order = rng.permutation(rows)
    return X[order], y[order]


@pytest.mark.parametrize(
    ("faults", "sensors", "height"), [(24, 3, (80, 120)), (9, 3, (80, 120)), (24, 3, (999, 999))]
)
def test_spikes_that_tell_the_class_are_learnt(faults, sensors, height):
    rng = np.random.default_rng(0)
    model = AutoClassifier("quick", random_state=0).fit(*spiked(1000, faults, sensors, rng, height))
    X, y = spiked(200, 100, sensors, rng, height)
    assert not model.rejects(X).any()
    assert np.mean(model.predict_index(X) == y) > 0.97


def test_one_spike_in_each_of_many_sensors_is_signal():
    X, y = spiked(300, 12, 12, np.random.default_rng(0))
    assert not NetworkClassifier(()).fit(X, y).inputs_.implausible(X).any()


@pytest.mark.parametrize("model", [NetworkClassifier(random_state=0), MixtureClassifier(1)])
def test_only_a_code_from_training_passes_as_a_gap(model, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = X[:, 1] > 0
    X[rng.random(600) < 0.1, 0], X[rng.random(600) < 0.1, 0] = np.nan, -999.9
    with pytest.warns(DemarcateWarning, match="far beyond the rest"):
        model.fit(X, y).save(tmp_path / "model.json")
    new = np.float32([[np.nan, 1], [-999.9, 1], [5000, 1]])
    for each in model, load(tmp_path / "model.json"):
        assert each.predict_or_reject(new).tolist() == [True, True, None]


@pytest.mark.parametrize("kind", ["temperature", "hosts", "addresses", "age"])
def test_real_causes_are_kept(kind):
    rng = np.random.default_rng(0)
    hosts = rng.choice(["one.org", "two.net", "six.com", "ten.org"], 300)
    degrees, ages = rng.permutation(np.arange(20, 320)), rng.integers(18, 70, 300)
    cause, y = {
        "temperature": (degrees, degrees > 150),
        "hosts": (hosts, np.isin(hosts, ["one.org", "six.com"])),
        "addresses": (np.char.add("https://", hosts), np.isin(hosts, ["one.org", "six.com"])),
        "age": (ages, ages > 40),
    }[kind]
    X = pd.DataFrame({kind: cause, "noise": rng.normal(size=300)})
    model = NetworkClassifier(random_state=0).fit(X, y)
    held_out = held_out_error(model, X, pd.Series(y))
    assert (held_out.grouping, held_out.assessment.error < 0.05) == ("rows", True)


@pytest.mark.parametrize(
    ("name", "is_shuffled", "reason"),
    [("n", False, "row numbers"), ("n", True, "one class after another"), ("id", True, "identif")],
)
def test_a_counter_is_left_out_for_a_true_reason_until_it_is_asked_for(name, is_shuffled, reason):
    rng = np.random.default_rng(0)
    numbers = rng.permutation(200) if is_shuffled else np.arange(200)
    X, y = pd.DataFrame({name: numbers, "noise": rng.normal(size=200)}), pd.Series(numbers >= 100)
    with pytest.warns(DemarcateWarning, match=f"{reason}.*`drop_leaks=False`"):
        model = MixtureClassifier(1).fit(X, y)
    assert held_out_error(model, X, y).assessment.error > 0.3
    assert MixtureClassifier(1, drop_leaks=False).fit(X, y).score(X, y) > 0.9


def patients(count, each, noise, rng):
    y = rng.integers(2, size=count)
    of_row = rng.permutation(count * each) % count
    X = (rng.normal(size=(count, 5)) + 0.5 * y[:, None])[of_row]
    X = pd.DataFrame(X + noise * rng.normal(size=X.shape), columns=list("abcde"))
    return X, pd.Series(y[of_row]), of_row


@pytest.mark.parametrize("model", [AutoClassifier("quick"), NetworkClassifier(l2=1e-4)])
@pytest.mark.parametrize("naming", ["text", "numbers", "none"])
def test_subjects_and_near_copies_do_not_flatter(model, naming):
    rng, noise = np.random.default_rng(0), 0.01 if naming == "none" else 0.5
    X, y, patient = patients(60, 10, noise, rng)
    names = {"text": {"who": [f"P{n}" for n in patient]}, "numbers": {"patient": patient}}
    X = X.assign(**names.get(naming, {}))
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.set_params(random_state=0).fit(X, y)
    is_told = any("held-out groups" in str(warning.message) for warning in caught)
    assert is_told == (naming != "none")
    held_out = getattr(model, "held_out_", None) or held_out_error(model, X, y)
    low, high = held_out.assessment.interval
    assert low < 1 - model.score(*patients(5000, 1, noise, rng)[:2]) < high


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize(("name", "count"), [("product", 30), ("error_id", 10)])
def test_a_category_that_decides_the_class_is_learnt(name, count, noise):
    rng = np.random.default_rng(0)
    kind = rng.integers(count, size=1200)
    X = pd.DataFrame({"a": rng.normal(size=1200), name: [f"k{n}" for n in kind]})
    y = kind % 2 ^ (rng.random(1200) < noise)
    assert NetworkClassifier(random_state=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.94
