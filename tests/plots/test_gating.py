"""The density panels of a nested sketch."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path

from demarcate import plots
from demarcate.errors import DemarcateError
from demarcate.plots.projections import projection
from demarcate.sketch import Axis, Box, Ellipse, Ellipsoid, Line, Not, Polygon, Scale, Sketch

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"mass": 10 ** RNG.uniform(0, 4, 1000), "glow": np.sinh(RNG.uniform(-6, 11, 1000))}
).assign(u=RNG.normal(size=1000))
SKETCH = Sketch(
    [
        Box("a", ["glow", "u"], [0.5, 0], name="$bright$", within="heavy"),
        Box(None, ["log mass"], low=[2], name="heavy"),
        Ellipse("b", ["u", "glow"], (0, 0.2), (1, 0.1), name="dim", within="heavy"),
        Not("c", ["dim", "$bright$"], name="rest", within="heavy"),
    ],
    axes=[Axis("log mass", "mass", scale="log"), Axis("glow", scale="logicle")],
)


def test_each_panel_shows_its_parents_rows_and_its_shapes_shares(drawn, tmp_path):
    figure = plots.gating_figure(SKETCH, X)
    heavy = X[X.mass >= 100]
    titles = ["All rows (1,000)", f"heavy ({len(heavy)})"]
    assert [ax.get_title() for ax in figure.axes] == titles
    bright = np.mean((heavy.glow >= Scale("logicle").inverse(0.5)) & (heavy.u >= 0))
    assert drawn(figure.axes[1], "share")[0].get_text() == f"$bright$ {bright:.1%}"
    assert len(drawn(figure.axes[1], "density")[0].get_offsets()) == len(heavy)
    rest = SKETCH.members(X)["rest"].sum() / len(heavy)
    assert drawn(figure.axes[1], "share")[-1].get_text().endswith(f", {rest:.1%}")
    plots.save_figure(figure, tmp_path / "gates.svg")


@pytest.mark.filterwarnings("ignore:The data has no compensation")
def test_a_cytometers_panels_say_events_and_which_axes_are_compensated():
    events = X.copy()
    events.attrs = {"fluorescence": ["glow", "u"], "markers": {"glow": "CD4"}}
    axes = [Axis("Comp-glow", "glow", scale="biex", compensation="file")]
    gates = Sketch([Box("a", ["Comp-glow", "mass"], [0.5, 0])], axes=axes)
    assert plots.gating_figure(gates, events).axes[0].get_xlabel() == "CD4 (glow)"
    events.attrs["compensation"] = {"detectors": ["glow", "u"], "matrix": [[1, 0.1], [0, 1]]}
    (ax,) = plots.gating_figure(gates, events).axes
    shown = ax.get_title(), ax.get_xlabel(), ax.get_ylabel()
    assert shown == ("All events (1,000)", "CD4 (glow), compensated", "mass")


def test_ticks_are_in_the_columns_own_units():
    histogram, plane = plots.gating_figure(SKETCH, iter([X[:500], X[500:]])).axes
    assert histogram.get_xticks().tolist() == [0, 1, 2, 3, 4]
    values = Scale("logicle").inverse(plane.get_xticks())
    assert values[-4:] == pytest.approx([0, 100, 1000, 10_000], abs=1e-6)
    assert "10^{4}" in plane.get_xticklabels()[-1].get_text()


@pytest.mark.parametrize("shown", [["x", "y"], ["y", "x"]])
@pytest.mark.parametrize(
    "shape",
    [
        Box(1, ["x", "y"], [0, None], [1.5, 1]),
        Line(1, ["x", "y"], [(0, 1), (2, 0.5)]),
        Polygon(1, ["x", "y"], [(0, 0), (2, 0), (0, 1)]),
        Ellipsoid(1, ["x", "y"], [0, 1], [[1, 0.3], [0.3, 0.2]], 2),
    ],
)
def test_an_outline_surrounds_the_rows_that_its_shape_holds(shape, shown):
    rows = pd.DataFrame(np.random.default_rng(1).uniform((-2, -9), (3, 2), (500, 2)), None, [*"xy"])
    limits = rows[shown].agg(["min", "max"]).T.to_numpy()
    inside = Path(projection(shape, shown, limits)).contains_points(rows[shown])
    assert inside.tolist() == shape.contains(rows).tolist()


def test_an_empty_parent_and_many_rows_are_drawn(drawn):
    light = pd.concat([X[X.mass < 50]] * 60).assign(glow=np.nan)
    assert drawn(plots.gating_figure(SKETCH, light).axes[1], "share")[0].get_text().endswith("-")
    figure = plots.gating_figure(SKETCH, pd.concat([X] * 50), ["u", "glow"])
    assert [len(ax.images) for ax in figure.axes] == [1]


def test_outlines_on_the_columns_are_not_drawn_for_a_sketch_with_axes(fit, ax, drawn):
    with pytest.raises(DemarcateError, match="gating_figure"):
        plots.plot_sketch(SKETCH, X, ax=ax)
    plots.plot_regions(fit("mixture", X, X.u > 0), X, sketch=SKETCH, ax=ax)
    assert not drawn(ax, "drawing")
    assert "The sketch is not shown" in " ".join(ax.texts[-1].get_text().split())
