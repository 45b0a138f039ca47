"""Plots of tables with gaps, text columns and implausible values."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet

from demarcate import MixtureClassifier, NetworkClassifier, plots
from demarcate.errors import DemarcateError
from demarcate.prediction.deferred import Deferred
from demarcate.sketch import Ellipse, Sketch

pytestmark = pytest.mark.filterwarnings("ignore::demarcate.errors.DemarcateWarning")

SHIFTS = {"$x^$": -1.5, "mid": 0.0, "top": 1.5}
UV = ["u", "v"]


@pytest.fixture(scope="module")
def table():
    """The class follows u + v, shifted by the grade. Every tenth u is a gap."""
    rng = np.random.default_rng(0)
    grades = rng.choice(list(SHIFTS), 600, p=[0.25, 0.25, 0.5])
    idle, u, v, noise = rng.normal(size=(4, 600))
    y = pd.Series(u + v + [SHIFTS[g] for g in grades] + 0.3 * noise > 0).map(str)
    X = pd.DataFrame({"id": [f"r{i}" for i in range(600)], "grade": grades, "idle": idle})
    X = X.assign(u=np.where(np.arange(600) % 10, u, np.nan), v=v)
    X.loc[1:3, "grade"] = None
    return X, y


def note(ax):
    return " ".join(ax.texts[-1].get_text().split())


def markers(ax):
    scatters = [c for c in ax.collections if hasattr(c, "get_sizes") and not c.get_gid()]
    return np.vstack([c.get_offsets() for c in scatters])


def test_rows_with_gaps_are_counted_in_a_note_and_in_the_error(ax, fit, kind, table, drawn):
    X, y = table
    clf = fit(kind, X, y)
    plots.plot_regions(clf, X, y, UV, ax=ax)
    wrong = clf.predict(X) != y
    assert (wrong & X.u.isna()).any()
    assert ax.get_title() == f"Training error {wrong.mean():.1%} ({wrong.sum()} of these 600 rows)"
    assert len(markers(ax)) == 540
    np.testing.assert_array_equal(drawn(ax, "mistakes")[0].get_offsets(), X[UV][wrong].dropna())
    assert note(ax).startswith(
        "Not drawn: 60 rows with a gap in u. Regions on the slice at the median "
        f"idle = {X.idle.median():.6g} and the commonest category grade = top."
    )


@pytest.mark.parametrize("held", [{}, {"grade": "$x^$"}])
def test_the_boundary_is_that_of_the_held_category(ax, fit, kind, table, held):
    X, y = table
    clf = fit(kind, X, y)
    plots.plot_regions(clf, X, y, UV, held=held, ax=ax)
    u, v = ax.findobj(ContourSet)[0].get_paths()[0].vertices.T
    rows = {"id": "", "grade": held.get("grade", "top"), "idle": X.idle.median(), "u": u, "v": v}
    np.testing.assert_allclose(clf.predict_proba(pd.DataFrame(rows)), 0.5, atol=0.01)


def test_a_category_is_an_axis_with_its_names_as_plain_ticks(ax, fit, table):
    X, y = table
    clf = fit("mixture", X, y)
    plots.plot_regions(clf, X, y, "grade", held={"u": 0, "v": 0, "idle": 0}, ax=ax)
    ax.figure.draw_without_rendering()
    assert [tick.get_text() for tick in ax.get_xticklabels()] == list(SHIFTS)
    assert (ax.get_xlim(), ax.get_xticks().tolist()) == ((-0.5, 2.5), [0, 1, 2])
    counts = np.bincount(markers(ax)[:, 0].round().astype(int))
    assert counts.tolist() == X.grade.value_counts()[list(SHIFTS)].tolist()
    rows = pd.DataFrame({"id": "", "grade": list(SHIFTS), "idle": 0, "u": 0, "v": 0})
    curve = np.interp([0.4, 1.4, 1.6], *ax.lines[0].get_data())
    np.testing.assert_allclose(curve, clf.predict_proba(rows)[:, 0])
    assert "3 rows with a gap or a rare category in grade" in note(ax)


def test_a_histogram_has_a_bar_for_each_category(ax, table):
    plots.plot_data(table[0], features="grade", ax=ax)
    assert ax.patches[0].get_data().values.tolist() == [
        (table[0].grade == name).sum() for name in SHIFTS
    ]


@pytest.mark.parametrize("with_model", [False, True])
def test_implausible_values_do_not_set_the_range(ax, fit, table, with_model):
    X, y = table[0].copy(), table[1]
    X.loc[1:4, "v"] = -999
    if with_model:
        plots.plot_regions(fit("mixture", X, y), X, y, UV, ax=ax)
    else:
        plots.plot_data(X, y, UV, ax=ax)
    low, high = X.v[X.v > -999].agg(["min", "max"])
    np.testing.assert_allclose(ax.get_ylim(), [low - (high - low) / 20, high + (high - low) / 20])
    assert "60 rows with a gap in u; 4 rows with an implausible value in v." in note(ax)


def test_lines_follow_the_encoded_columns(ax, table, drawn):
    X, y = table
    clf = NetworkClassifier((4,), l2=1e-3, relevance=True, random_state=0).fit(X, y)
    assert "idle" not in clf.input_names_
    plots.plot_regions(clf, X, y, held={"grade": "mid"}, lines=True, ax=ax)
    segments = drawn(ax, "lines")[0].get_segments()
    assert segments
    for u, v in np.mean(segments, axis=1):
        row = pd.DataFrame([{"id": "", "grade": "mid", "idle": 0, "u": u, "v": v}])
        assert abs(clf.hidden_activations(row)[0]).min() < 1e-9


def test_ellipses_follow_the_encoded_columns(ax, fit, table, drawn):
    clf = fit("mixture", *table)
    plots.plot_regions(clf, *table, ellipses=True, ax=ax)
    centres = [outline[:-1].mean(axis=0) for outline in drawn(ax, "ellipses")[0].get_segments()]
    means = pd.DataFrame(clf.means_, columns=clf.input_names_)
    np.testing.assert_allclose(centres, means[UV], atol=1e-9)


@pytest.mark.parametrize(
    ("importances", "axes"),
    [
        ([0, 0.1, 0.5, 0.1, 0.3], ["idle", "v"]),
        ([0, 0.3, 0.0, 0.25, 0.45], UV),
        ([0, 0.4, 0.0, 0.15, 0.45], UV),
        ([0, 0.54, 0.0, 0.01, 0.45], ["grade", "v"]),
    ],
)
def test_the_default_axes_are_the_most_important_numbers(ax, fit, table, importances, axes):
    clf = fit("mixture", *table)
    effects = replace(clf.model_.effects, importances=np.array(importances))
    clf.model_ = replace(clf.model_, deferred_effects=Deferred(effects))
    plots.plot_regions(clf, *table, ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == axes


def test_importances_are_bars_from_the_largest_down(ax, fit, table):
    X, y = table[0].rename(columns={"v": "$v^$"}), table[1]
    clf = fit("mixture", X, y)
    plots.plot_importances(clf, max_columns=3, ax=ax)
    ax.figure.draw_without_rendering()
    ranked = 100 * pd.Series(clf.feature_importances_, X.columns).sort_values(ascending=False)
    assert [tick.get_text() for tick in ax.get_yticklabels()] == list(ranked.index[:3])
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], ranked[:3])
    assert f"2 more, {ranked[3:].sum():.1f}% in all" in note(ax)


def test_a_fit_figure_has_importances_if_they_exist_for_more_than_two_columns(fit, table):
    def has_bars(clf, X):
        return "importance (%)" in [ax.get_xlabel() for ax in plots.fit_figure(clf, X).axes]

    X, y = table
    clf = fit("mixture", X, y)
    assert has_bars(clf, X) and not has_bars(fit("mixture", X[UV], y), X)
    clf.model_ = replace(clf.model_, deferred_effects=Deferred(None))
    assert not has_bars(clf, X)
    with pytest.raises(DemarcateError, match="no importances"):
        plots.plot_importances(clf)


def test_every_other_figure_takes_the_table(ax, fit, table):
    X, y = table[0].assign(empty=np.nan), table[1]
    grid = plots.data_figure(X, y)
    assert [ax.get_xlabel() for ax in grid.axes[-4:]] == ["grade", "idle", "u", "v"]
    assert "implausible value: 63." in " ".join(grid.get_supxlabel().split())
    gallery = plots.gallery_figure({"one": fit("mixture", X, y)}, X, y, ["v", "grade"])
    assert "empty\xa0=\xa0missing" in gallery.get_supxlabel()
    plots.plot_sketch(Sketch([Ellipse("True", UV, (1, 1), (2, 2))]), X, y, ax=ax)
    assert note(ax) == "Not drawn: 60 rows with a gap in u."
    for figure in grid, gallery, ax.figure:
        figure.draw_without_rendering()


def test_a_row_that_a_drawing_cannot_label_counts_as_its_mistake(ax, fit, table):
    X, y = table
    sketch = Sketch([Ellipse("True", UV, (1, 1), (1, 1)), Ellipse("False", UV, (-1, -1), (1, 1))])
    plots.plot_regions(fit("mixture", X, y), X, y, sketch=sketch, ax=ax)
    wrong = X.u.isna() | (np.where(X.u + X.v > 0, "True", "False") != y)
    assert f"drawing {wrong.mean():.1%}," in ax.get_title()


def test_tracing_passes_over_gaps_and_left_out_columns_and_refuses_categories(fit, table):
    X, y = table
    clf = fit("mixture", X[["id", *UV]], y)
    complete = X.dropna()
    sketch = plots.regions_to_sketch(clf, X)
    assert np.mean(sketch.predict(complete) == clf.predict(complete)) > 0.995
    with pytest.raises(DemarcateError, match='"grade" holds categories'):
        plots.regions_to_sketch(MixtureClassifier(1).fit(X[["grade", "v"]], y), X)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("mixture", {"held": {"grade": "low"}}, 'cannot be held at "low". Give one of: .*"mid"'),
        ("mixture", {"held": {"idle": "top"}}, "Give a finite number"),
        ("mixture", {"features": ["id", "u"]}, '"id" cannot be an axis'),
        ("mixture", {"features": ["grade", "u"], "ellipses": True}, "axes of numbers"),
        ("network", {"features": ["grade", "u"], "lines": True}, "axes of numbers"),
        ("mixture", {"sketch": Sketch([Ellipse(1, ("grade", "u"), (0, 0), (1, 1))])}, "numbers"),
    ],
)
def test_bad_requests_are_explained(ax, fit, table, kind, options, message):
    with pytest.raises(DemarcateError, match=message):
        plots.plot_regions(fit(kind, *table), *table, ax=ax, **options)
