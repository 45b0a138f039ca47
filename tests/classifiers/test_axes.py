"""Models that work on axes: those of a sketch, or the default ones of FCS data."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from demarcate import AutoClassifier, MixtureClassifier, NetworkClassifier, Sketch, load, plots
from demarcate.datasets import write_blood_fcs
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.sketch import Axis, Box
from demarcate.tables import read_dataset, read_for_model

DETECTORS = ["FITC-A", "PE-A", "APC-A", "PerCP-A"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fcs")
    for seed, gains in enumerate([1, [1, 1.2, 0.9, 1]]):
        types = write_blood_fcs(folder / f"{seed}.fcs", 600, seed, gains)
        (folder / f"{seed}.csv").write_text("\n".join(["type", *types]))
    return folder


def read(folder, *numbers, **options):
    files, labels = ([folder / f"{n}.{kind}" for n in numbers] for kind in ("fcs", "csv"))
    return read_dataset(files, label_file=labels, **options)


def by_hand(X, matrix=None, cofactor=150):
    """Return X compensated and scaled with NumPy alone."""
    matrix = X.attrs["compensation"]["matrix"] if matrix is None else matrix
    plain, true = pd.DataFrame(X.to_dict("list")), X[DETECTORS].to_numpy() @ np.linalg.inv(matrix)
    plain[DETECTORS] = np.arcsinh(true / cofactor) if cofactor else true
    return plain


def mixture(**settings):
    return MixtureClassifier(1, random_state=0, **settings)


@pytest.mark.parametrize(
    ("settings", "matrix", "cofactor"),
    [
        ({}, None, 150),
        ({"cofactor": 5}, None, 5),
        ({"compensate": False, "cofactor": 0}, np.eye(4), 0),
    ],
)
def test_a_fit_to_fcs_data_is_one_to_its_compensated_and_scaled_values(
    folder, settings, matrix, cofactor
):
    first, second = read(folder, 0), read(folder, 1)
    model = mixture(**settings).fit(first.X, first.y)
    plain = mixture().fit(by_hand(first.X, matrix, cofactor), first.y)
    expected = plain.predict_proba(by_hand(second.X, matrix, cofactor))
    np.testing.assert_allclose(model.predict_proba(second.X), expected, atol=1e-8)
    np.testing.assert_allclose(model.feature_importances_, plain.feature_importances_, atol=1e-8)
    assert model.features_ == model.feature_names_in_.tolist() == first.features
    assert ("compensated" in model.summary()) == (matrix is None)


def test_a_table_without_a_matrix_gets_the_stored_one(folder, tmp_path):
    first, X = read(folder, 0), read(folder, 1).X
    model = mixture().fit(first.X, first.y)
    model.save(tmp_path / "model.json")
    plain = mixture().fit(by_hand(first.X), first.y)
    expected = plain.predict_proba(by_hand(X, first.X.attrs["compensation"]["matrix"]))
    for copy in model, load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        for table in X.to_numpy(), pd.DataFrame(X.to_dict("list")).iloc[:, ::-1]:
            np.testing.assert_allclose(copy.predict_proba(table), expected, atol=1e-8)
        np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert copy.to_json() == model.to_json()


def test_doubtful_files_give_warnings(folder):
    data = read(folder, 0)
    model, X = mixture().fit(data.X, data.y), data.X.copy()
    X.attrs["markers"]["PE-A"] = "CD25"
    with pytest.warns(DemarcateWarning, match='other markers.*"PE-A"'):
        model.predict_proba(X)
    X.attrs = {key: x for key, x in data.X.attrs.items() if key != "compensation"}
    with pytest.warns(DemarcateWarning, match="no spillover matrix"):
        model.predict_proba(X)


def test_chosen_channels_are_compensated_by_all_detectors(folder):
    data = read(folder, 0, features=["CD4", "FSC-A"])
    model = mixture().fit(data.X, data.y)
    assert model.input_names_ == ["PE-A", "FSC-A"]
    assert model.feature_importances_[2:].tolist() == [0, 0, 0]
    plain = mixture().fit(by_hand(data.X)[data.features], data.y)
    np.testing.assert_allclose(model.means_, plain.means_)
    with pytest.raises(DemarcateError, match="FITC-A"):
        mixture().fit(data.X[data.features], data.y)


@pytest.mark.parametrize("compensate", [True, False])
def test_joined_files_get_the_answers_that_they_get_alone(folder, compensate):
    both = read(folder, 0, 1, compensate=compensate)
    model = mixture(compensate=compensate).fit(both.X, both.y)
    alone = np.vstack([model.predict_proba(read(folder, n).X) for n in (0, 1)])
    joined = read_for_model(
        [folder / "0.fcs", folder / "1.fcs"], model, label_file=[folder / "0.csv", folder / "1.csv"]
    )
    for X in both.X, joined.X:
        np.testing.assert_allclose(model.predict_proba(X), alone, atol=1e-8)


def test_converted_values_are_not_taken_for_measured_ones(folder):
    both = read(folder, 0, 1)
    with pytest.raises(DemarcateError, match="different spillover matrices"):
        mixture(compensate=False).fit(both.X, both.y)
    with pytest.raises(DemarcateError, match="different spillover matrices"):
        Sketch([Box("T", ["CD3"], low=[1000])]).predict(both.X)


@pytest.mark.parametrize(
    "make",
    [
        lambda sketch: NetworkClassifier(init=sketch, trainer=[]),
        lambda sketch: MixtureClassifier(init=sketch),
        lambda sketch: AutoClassifier(sketch=sketch),
    ],
)
def test_a_model_keeps_the_axes_of_its_sketch(folder, make, tmp_path):
    axes = [
        Axis("T", "CD3", scale="logicle", compensation="file"),
        Axis("shape", "SSC-A", over="FSC-A"),
    ]
    gates = [
        Box(None, ["shape"], high=[0.4], name="small"),
        Box("T", ["T"], low=[0.5], within="small"),
    ]
    sketch, X = Sketch(gates, "other", axes), read(folder, 1).X
    make(sketch).fit(read(folder, 0).X, None).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert {*model.axes_} == {*axes}
    assert (model.classes_[model.predict_index(X)] == sketch.predict(X)).all()
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.out_of_range(X).shape == X.shape


def test_a_model_on_axes_adapts_to_a_file_and_counts_it(folder, tmp_path):
    data, types = read(folder, 0), write_blood_fcs(tmp_path / "dim.fcs", 2000, 2, [0.3, 1, 1, 3])
    model, X = mixture().fit(data.X, data.y), read_dataset(tmp_path / "dim.fcs", no_label=True).X
    assert model.drifted(X)
    model.adapt(X).save(tmp_path / "model.json")
    shares = load(tmp_path / "model.json").count(X)["share"]
    np.testing.assert_allclose(shares, pd.Series(types).value_counts(True)[shares.index], atol=0.02)


def test_text_columns_and_gaps_pass_beside_axes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"site": rng.choice(["north", "south"], 300), "mass": rng.lognormal(0, 2, 300)}
    )
    y = np.where((X.mass > 1) & (X.site == "north"), "heavy", "rest")
    sketch = Sketch(
        [Box("heavy", ["log mass"], low=[0])], "rest", [Axis("log mass", "mass", scale="log")]
    )
    model = MixtureClassifier(init=sketch, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    assert model.categories_ == {"site": ["north", "south"]}
    odd = model.predict_proba(pd.DataFrame({"site": "north", "mass": [0, -1, np.nan]}))
    assert np.ptp(odd, axis=0).max() == 0
    with pytest.raises(DemarcateError, match="columns of numbers"):
        MixtureClassifier(init=Sketch(sketch.shapes, "rest", [Axis("log mass", "site")])).fit(X, y)


@pytest.mark.parametrize(
    "change", [{"left_out": [99]}, {"axes": [{"name": "absent"}]}, {"spillover": {}}]
)
def test_damaged_axes_in_a_model_file_are_refused(folder, tmp_path, change):
    data = read(folder, 0)
    document = json.loads(mixture().fit(data.X, data.y).to_json())
    document["projection"] |= change
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(DemarcateError, match=r"model\.json"):
        load(tmp_path / "model.json")


def test_plots_are_on_the_axes_and_marked_in_the_units_of_the_data(folder):
    data = read(folder, 0)
    model = mixture().fit(data.X, data.y)
    figure = plots.fit_figure(
        model, data.X, data.y, ["CD4", "CD8"], held={"CD3": 5000}, ellipses=True
    )
    ax = figure.axes[0]
    assert ax.get_xlabel() == "CD4 (PE-A, comp.)"
    assert np.isclose(ax.get_xticks(), np.arcsinh(1e4 / 150)).any()
    assert f"{1 - model.score(data.X, data.y):.1%}" in ax.get_title()
    assert any("FITC-A\xa0=\xa05000" in text.get_text() for text in ax.texts)


def test_traced_regions_keep_the_axes(folder):
    data = read(folder, 0, features=["CD3", "CD4"])
    model = mixture().fit(data.X, data.y)
    sketch = plots.regions_to_sketch(model, data.X)
    assert np.mean(sketch.predict(data.X) == model.predict(data.X)) > 0.99
