"""Moving a sketch to a new sample, and counting its populations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from demarcate import DemarcateError, Sketch
from demarcate.sketch import Axis, Box, Ellipse, Ellipsoid, Line, Not, Polygon
from demarcate.sketch.moving import mapped

IQ, RS = ("I", "Q"), ("R", "S")
CENTRES = [[0, 0, 0, 0], [6, 0, 0, 0], [6, 0, 5, 0], [6, 0, 5, 5], [1, 6, 2, 2]]
GATES = Sketch(
    [
        Polygon(None, IQ, [(3, -4), (10, -4), (10, 3), (6, 3.5), (3, 3)], name="right"),
        Box("b", RS, high=(2.5, 2.5), name="low", within="right"),
        Box("c", RS, (2.5, None), (None, 2.5), name="half", within="right"),
        Box("d", RS[::-1], low=(2.5, 2.5), name="high", within="right"),
        Ellipse("e", IQ, (1, 6), (3, 2.7), 20, name="top"),
        Not("a", ["right", "top"], name="rest"),
    ]
)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "shape",
    [
        *GATES.shapes[:2],
        GATES.shapes[4],
        Line("a", IQ, [(0, 0), (1, 2)]),
        Ellipsoid("a", IQ, (1, 1), [[9, 2], [2, 4]]),
    ],
)
def test_a_mapped_shape_holds_the_mapped_rows(shape, seed):
    rng = np.random.default_rng(seed)
    matrix = np.diag(rng.uniform(0.5, 2, 2)) + 0.2 * rng.normal(size=(2, 2)) * (
        type(shape) is not Box
    )
    offset, points = rng.normal(size=2), rng.uniform(-5, 12, (2000, 2))
    image = mapped(shape, lambda x: x @ matrix.T + offset)
    assert (image.contains(points @ matrix.T + offset) == shape.contains(points)).all()


def test_gates_follow_a_sample_and_keep_their_form(blobs, tmp_path):
    old, (X, y) = blobs(0, 3000, CENTRES)[0], blobs(1, 3000, CENTRES, [0.1, 0.1, 0.4, 0.3, 0.1])
    new = X * [1.3, 0.8, 1, 0.7] + [2, -1, -2, 3]
    moved = GATES.adapt(new, reference=old)
    assert np.mean(GATES.predict(new) != y) > 0.3
    assert np.mean(moved.predict(new) != y) < np.mean(GATES.predict(X) != y) + 0.005
    for before, after in zip(GATES.shapes, moved.shapes, strict=True):
        same = ("kind", "label", "name", "within", "features", "n_vertices")
        assert all(getattr(before, name) == getattr(after, name) for name in same)
    low, half, high = moved.shapes[1:4]
    assert low.high == (half.low[0], half.high[1]) == high.low[::-1] and low.low == (None, None)
    assert "R: new = " in str(moved.adaptation_) and "fits badly" not in moved.adaptation_.flags
    moved.save(tmp_path / "moved.xml")
    assert Sketch.load(tmp_path / "moved.xml").members(new).equals(moved.members(new))


def test_gates_stay_on_a_like_sample_and_locked_ones_always(blobs):
    old, new = (blobs(seed, 3000, CENTRES)[0] for seed in (0, 1))
    assert GATES.adapt(old, old) == GATES.adapt(new, old) == GATES
    locked = GATES.with_shapes(replace(s, locked=s.name == "top") for s in GATES.shapes)
    moved = locked.adapt(new + 1, old)
    assert moved.named["top"] == locked.named["top"] and moved.named["low"] != locked.named["low"]


def test_ellipses_turn_with_their_clusters(blobs, turned):
    centres = np.array([[8, 0], [14, 0], [10, 6]])
    sketch = Sketch(
        [Ellipse(c, IQ, at.tolist(), (2, 2)) for c, at in zip("abc", centres, strict=True)]
    )
    new = turned(blobs(1, 3000, centres)[0], 25)
    moved = sketch.adapt(new, blobs(0, 3000, centres)[0])
    expected = np.array([8, 14, 10 + 6j]) * np.exp(1j * np.radians(25))
    assert np.abs([complex(*s.center) for s in moved.shapes] - expected).max() < 0.3


def test_shapes_move_on_their_axes(blobs):
    old, new = (10 ** blobs(seed, 2000, [[0], [6]])[0] for seed in (0, 1))
    sketch = Sketch([Box("bright", ["log I"], low=[3])], "dim", [Axis("log I", "I", scale="log")])
    moved = sketch.adapt(100 * new, old)
    assert moved.shapes[0].low[0] == pytest.approx(5, abs=0.15)
    assert moved.adaptation_.columns.loc["log I", "gain"] == pytest.approx(100, rel=0.3)


def raw_channels(seed, gain=1.0, events=3000):
    """Dim and bright cells in a detector's own units, with a pulse's area, height and width."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(3, events, p=[0.5, 0.3, 0.2])
    glow = {
        name: gain * (rng.normal(0, 200, events) + (kind == k) * rng.lognormal(9.5, 0.6, events))
        for k, name in ((1, "A"), (2, "B"))
    }
    height, width = rng.normal(7e4, 2e3, events), rng.normal(8e4, 1e4, events)
    scatter = {"area": height * width / 65536, "height": height, "width": width}
    return pd.DataFrame(glow | scatter | {"Time": np.sort(rng.uniform(0, 60 * gain, events))})


RAW_GATES = Sketch(
    [
        Box(None, ["Time"], [5], [50], name="steady"),
        Box(None, ("area", "height", "width"), (5e4, 6e4, 4e4), (12e4, 8e4, 12e4), name="cells"),
        Box("a", ["A"], [1200], name="a", within="cells"),
        Polygon("b", ("A", "B"), [(-900, 1200), (900, 1200), (900, 2e5), (-900, 2e5)], name="b"),
        Box(None, ["A"], [1e7], name="empty"),
        Box(None, ["B"], [1200], name="in empty", within="empty"),
    ]
)


def test_gates_in_raw_units_stay_on_a_like_sample_and_follow_a_gain():
    old, like, bright = raw_channels(0), raw_channels(1), raw_channels(1, gain=3)
    for same in (old, like):
        moved = RAW_GATES.adapt(same, old)
        assert moved == RAW_GATES and not moved.adaptation_.flags
    moved, truth = RAW_GATES.adapt(bright, old), RAW_GATES.members(like)[["cells", "a", "b"]]
    before, after = ((s.members(bright)[[*truth]] != truth).any(axis=1) for s in (RAW_GATES, moved))
    assert after.mean() < 0.015 < 0.04 < before.mean()
    assert moved.named["steady"] == RAW_GATES.named["steady"]


@pytest.mark.parametrize("gain", [0.8, 1.25])
def test_a_border_at_a_channels_limit_keeps_the_saturated_rows_on_their_side(blobs, gain):
    old, new = (blobs(seed, 3000, [[3], [9], [30]], [0.49, 0.49, 0.02])[0] for seed in (0, 1))
    old, new = old.clip(upper=15.0), (gain * new).clip(upper=15.0)
    sketch = Sketch(
        [
            Box("on", ["I"], [6], [15.01], name="with"),
            Box(None, ["I"], [6], [14.99], name="without"),
        ]
    )
    moved = sketch.adapt(new, old)
    saturated = moved.members(new)[new["I"] == 15]
    assert saturated["with"].all() and not saturated["without"].any()
    assert moved.shapes[0].low[0] == pytest.approx(6 * gain, abs=0.4)


def test_a_cut_on_a_count_does_not_jump_a_whole_number_for_a_small_move(blobs):
    old, new = (blobs(seed, 4000, [[3, 0], [10, 6]])[0] for seed in (0, 1))
    old, new = old.round({"I": 0}), (new + np.array([0.3, 1])).round({"I": 0})
    moved = Sketch([Box("many", IQ, low=(7, 3))], "few").adapt(new, old)
    assert moved.shapes[0].low == (7, pytest.approx(4, abs=0.2))


def test_columns_that_go_together_closely_can_still_drift_apart(blobs):
    old, new = (blobs(seed, 2000, [[0, 0], [20, 20]])[0] for seed in (0, 1))
    sketch = Sketch([Ellipse("a", IQ, (0, 0), (3, 3)), Ellipse("b", IQ, (20, 20), (3, 3))])
    moved = sketch.adapt(new + np.array([0, 4]), old)
    assert np.allclose([s.center for s in moved.shapes], [(0, 4), (20, 24)], atol=0.2)


def test_a_border_in_common_with_a_locked_shape_stays(blobs):
    old, new = (blobs(seed, 2000, [[0], [6], [12]])[0] for seed in (0, 1))
    ends = [(None, 3), (3, 9), (9, None)]
    ranges = Sketch(
        Box(n, ["I"], [low], [high], name=f"range {n}", locked=n == 0)
        for n, (low, high) in enumerate(ends)
    )
    moved = ranges.adapt(new + 1, old)
    assert (moved.members(new + 1).sum(axis=1) == 1).all()
    assert moved.shapes[2].low[0] == pytest.approx(10, abs=0.2)


def test_samples_that_moved_far_or_fit_badly_are_flagged(blobs):
    old, new = (blobs(seed, 2000, CENTRES)[0] for seed in (0, 1))
    stray = blobs(2, 2000, [*CENTRES, [-7, -7, 9, -6]])[0]
    flags = [GATES.adapt(X, old).adaptation_.flags for X in (new + 0.5, new + 9, stray)]
    assert flags == [[], ["moved far"], ["fits badly"]]
    few = GATES.adapt(new[:5] + 9, old)
    assert few == GATES and "cannot show" in str(few.adaptation_)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("positive", [0.1, 0.4, 0.8, 0.95])
def test_a_gate_drawn_on_a_negative_control_stays(blobs, positive, seed):
    gate, apart = Sketch([Box("on", ["I"], low=[2.5], name="on")], "off"), [[0], [4]]
    control = blobs(seed, 2000, apart, [1, 0])[0]
    sample = blobs(10 + seed, 2000, apart, [1 - positive, positive])[0]
    assert gate.adapt(sample, control).shapes[0].low[0] == pytest.approx(2.5, abs=0.25)


def tube(seed, responding=0.0, rise=0.0):
    rng = np.random.default_rng(seed)
    is_t = rng.random(6000) < 0.3
    marker = rng.normal(1, 0.3, 6000) + 2 * (~is_t & (rng.random(6000) < 0.3))
    marker += rise * (is_t & (rng.random(6000) < responding))
    return pd.DataFrame({"CD3": rng.normal(1 + 2 * is_t, 0.25), "CD69": marker})


RESPONSE = Sketch(
    [Box(None, ["CD3"], low=[2], name="T"), Box("on", ["CD69"], low=[1.8], name="on", within="T")]
)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("responding", "rise"), [(0.3, 1.5), (0.7, 0.7), (0.9, 1.2), (1, 1)])
def test_a_response_is_kept_while_another_channels_drift_is_followed(responding, rise, seed):
    X = tube(10 + seed, responding, rise)
    drifted = X.assign(CD3=1.5 * X["CD3"] + 0.6)
    moved = RESPONSE.adapt(drifted, tube(seed))
    assert moved.named["on"] == RESPONSE.named["on"]
    np.testing.assert_allclose(moved.count(drifted)["rows"], RESPONSE.count(X)["rows"], rtol=0.01)


def test_a_gate_or_an_axis_can_be_locked_by_name():
    old, new = tube(0), tube(1) + 0.8
    for name in "on", "CD69":
        moved = RESPONSE.adapt(new, old, lock=name)
        assert moved.named["on"] == RESPONSE.named["on"] and moved.named["T"].low[0] > 2.6
        assert "CD69: new" not in str(moved.adaptation_)
    with pytest.raises(DemarcateError, match='no shape or axis "CD4"'):
        RESPONSE.adapt(new, old, lock=["CD4"])


def test_a_reference_checks_a_sample_while_the_gates_stay():
    checked = RESPONSE.with_reference(tube(0))
    assert checked.drifted(tube(1) + 0.8) and not checked.drifted(tube(1, 0.5, 1.5))
    assert checked.adapt(tube(1) + 0.8).adaptation_.counts.loc["on", "flag"] == "changed much"


def test_a_count_has_each_populations_share_of_its_parent_and_of_all(blobs):
    X, _ = blobs(0, 500, CENTRES)
    table, members = GATES.count(X), GATES.members(X)
    assert table["rows"].tolist() == members.sum().tolist()
    assert table.loc["low", "parent"] == "right"
    assert table.loc["low", "share_of_parent"] == members["low"][members["right"]].mean()
    assert table.loc["top", "share"] == table.loc["top", "share_of_parent"] == members["top"].mean()
    unnamed = Sketch([Ellipse("near", IQ, (0, 0), (2, 2))], otherwise="far")
    near = int((np.hypot(X["I"], X["Q"]) <= 2).sum())
    assert unnamed.count(X)["rows"].to_dict() == {"near": near, "far": 500 - near}


def test_a_dict_of_columns_is_counted_and_followed_as_a_table_is():
    X = tube(1) + 0.8
    columns = {name: X[name].to_numpy() for name in X}
    assert RESPONSE.count(columns).equals(RESPONSE.count(X))
    assert RESPONSE.adapt(columns, tube(0)).adaptation_.rows == len(X)
