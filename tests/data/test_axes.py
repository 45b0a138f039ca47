"""Scales against their definitions and flowutils, and axes against plain NumPy."""

import json

import numpy as np
import pandas as pd
import pytest
from flowutils import transforms

from demarcate.data.axes import Axis, Compensation, axis_values
from demarcate.data.scales import PARAMETERS, Scale
from demarcate.errors import DemarcateError, DemarcateWarning

SPILL = np.array([[1, 0.2, 0], [0.1, 1, 0], [0, 0, 1]])
TRUE = np.random.default_rng(0).normal(500, 400, (50, 3))


@pytest.fixture
def frame():
    table = pd.DataFrame(TRUE @ SPILL, columns=["A", "B", "C"]).assign(size=np.arange(50.0))
    table.attrs["compensation"] = {"detectors": ["A", "B", "C"], "matrix": SPILL.tolist()}
    table.attrs["markers"] = {"A": "CD4", "B": "dump", "C": "dump"}
    return table


@pytest.mark.parametrize("kind", ["logicle", "hyperlog"])
@pytest.mark.parametrize(("W", "M", "A"), [(0.5, 4.5, 0), (1, 4, 0.5), (2, 4.5, -1)])
def test_scales_agree_with_flowutils(kind, W, M, A):
    x = np.sinh(np.linspace(-9, 11, 500))
    expected = getattr(transforms, kind)(x, None, t=10_000, m=M, w=W, a=A)
    assert Scale(kind, 10_000, W, M, A).forward(x) == pytest.approx(expected, abs=1e-12)


def test_simple_scales_follow_their_formulas():
    x = np.array([0.5, 3, 4000])
    assert Scale().forward(x).tolist() == x.tolist()
    assert Scale("linear", T=100, A=20).forward(x) == pytest.approx((x + 20) / 120)
    assert Scale("log", T=1000, M=5).forward(x) == pytest.approx(np.log10(x / 1000) / 5 + 1)
    assert Scale.arcsinh(5).forward(-x) == pytest.approx(np.arcsinh(-x / 5))
    expected = transforms.asinh(x, None, t=1000, m=4, a=1)
    assert Scale("arcsinh", T=1000, M=4, A=1).forward(x) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["logicle", "hyperlog"])
def test_the_search_converges_for_all_allowed_parameters(kind):
    x = np.geomspace(1e-30, 1e200, 4000)
    for M in 0.01, 1, 4.5, 8, 20:
        for W in 2e-6, M / 20, M / 4, M / 2:
            curve = Scale(kind, W=W, M=M).curve
            assert curve.height(curve.solve(x)) == pytest.approx(x, rel=1e-12, abs=0)


@pytest.mark.parametrize("kind", PARAMETERS)
def test_scales_invert_and_pass_gaps(kind):
    scale, x = Scale(kind), np.array([[0.01, 7], [np.nan, 1e7]])
    assert scale.inverse(scale.forward(x)) == pytest.approx(x, nan_ok=True)
    assert scale.forward(scale.T) == pytest.approx(1, abs=1 / 4096 if kind == "biex" else 1e-6)
    assert scale.forward(np.inf) == np.inf


def test_biex_has_the_values_of_flowjos_table():
    # Entries of the tables that FlowKit 1.3.2 makes for these settings.
    tables = {
        (10, 0): [-132.287321, 491.158128, 261622.336],
        (100, 0): [-1636.27746, 817.268967, 262868.461],
        (1000, 1): [-107779.695, -3172.92976, 270850.788],
        (1, 0): [0.0, 414.448027, 261493.826],
    }
    for (basis, negative), entries in tables.items():
        scale = Scale("biex", W=np.log10(basis) / 2, A=negative)
        assert scale.inverse(np.array([0, 1500, 4096]) / 4096) == pytest.approx(entries, rel=1e-7)


def test_the_low_end_of_a_log_axis_takes_all_smaller_values():
    X = pd.DataFrame({"a": [-5, 0, 0.1, 100, np.nan]})
    found = axis_values([Axis("a", scale="log", clip=(0, None))], X)
    np.testing.assert_array_equal(found[:, 0], [0, 0, 0, 2, np.nan])


@pytest.mark.parametrize("column", ["A", "CD4", "cd4"])
def test_the_tables_own_matrix_is_applied_by_channel_or_marker(frame, column):
    axes = [Axis("x", column, compensation="file"), Axis("size", compensation="file"), Axis("B")]
    expected = np.column_stack([TRUE[:, 0], frame["size"], frame["B"]])
    assert axis_values(axes, frame) == pytest.approx(expected)


def test_a_table_without_a_matrix_is_used_as_it_is_with_a_warning(frame):
    frame.attrs.clear()
    with pytest.warns(DemarcateWarning, match="no compensation matrix"):
        values = axis_values([Axis("A", compensation="file")], frame)
    assert values[:, 0].tolist() == frame["A"].tolist()


def test_more_detectors_than_sources_are_unmixed_by_least_squares(frame):
    spectra = np.array([[1, 0.5, 0.1], [0.2, 0.4, 1]])
    matrix = Compensation(["A", "B", "C"], spectra, ["green", "red"])
    expected = np.linalg.lstsq(spectra.T, frame[["A", "B", "C"]].T)[0][1]
    assert axis_values([Axis("red", compensation=matrix)], frame)[:, 0] == pytest.approx(expected)


def test_gaps_reach_only_the_axes_that_depend_on_them(frame):
    frame.loc[1, "B"] = np.nan
    axes = [Axis(name, compensation="file") for name in "AC"]
    axes += [Axis("log", "size", scale="log"), Axis("ratio", "C", over="size")]
    gaps = np.isnan(axis_values(axes, frame))
    assert np.argwhere(gaps).tolist() == [[0, 2], [0, 3], [1, 0]]


def test_a_ratio_is_scaled_then_clipped_and_survives_json(frame):
    matrix = Compensation(["A", "B", "C"], SPILL)
    axis = Axis(
        "r", "A", over="B", ratio=(2, 1, -3), scale="arcsinh", compensation=matrix, clip=(None, 1)
    )
    expected = np.minimum(np.arcsinh(2 * (TRUE[:, 0] - 1) / (TRUE[:, 1] + 3)), 1)
    assert axis_values([axis], frame)[:, 0] == pytest.approx(expected)
    assert Axis.from_dict(json.loads(json.dumps(axis.to_dict()))) == axis


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"column": "dump"}, 'Missing: "dump"'),
        ({"column": 3}, "needs text"),
        ({"colour": "A"}, "may have"),
        ({"scale": "cubic"}, "no scale"),
        ({"scale": {"kind": "log", "W": 1}}, "not W"),
        ({"scale": {"kind": "log", "T": "1"}}, "finite number"),
        ({"scale": {"kind": "logicle", "W": 3}}, "W ≤ M / 2"),
        ({"compensation": "yes"}, "must be a matrix"),
        ({"compensation": {"detectors": ["A", "B"], "matrix": [[1, 1], [1, 1]]}}, "inverted"),
        ({"compensation": {"detectors": ["A", "B"], "matrix": [[1, 1], [1]]}}, "a row for each"),
        ({"ratio": [2, 0, 0]}, "divide by"),
        ({"clip": [2, 1]}, "low and a high"),
    ],
)
def test_bad_axes_are_refused(frame, entry, message):
    with pytest.raises(DemarcateError, match=message):
        axis_values([Axis.from_dict({"name": "A", **entry})], frame)
