from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.contour import ContourSet

from demarcate import AutoClassifier, MixtureClassifier, load, plots
from demarcate.errors import DemarcateError
from demarcate.plots import class_colors, plot_regions
from demarcate.prediction.search_report import SearchOutcome
from demarcate.settings.classifiers import AutoSettings
from demarcate.sketch import Ellipse, Sketch

PETALS = ["petal_length", "petal_width"]
SEPALS = {"sepal_length": 6.5, "sepal_width": 2.5}


def on_slice(points, X):
    return pd.DataFrame(points, columns=PETALS).assign(**SEPALS)[X.columns]


def test_twelve_regions_match_their_points_and_the_legend(ax, fit, kind, drawn, legend):
    y = np.repeat(np.arange(12), 20)
    centers = np.column_stack([np.arange(12) % 4, np.arange(12) // 4])
    X = centers[y] + np.random.default_rng(0).normal(0, 0.08, (240, 2))
    plot_regions(fit(kind, X, y), X, y, ax=ax)
    assert legend(ax) == [str(label) for label in range(12)]
    colors = [to_hex(handle.get_color()) for handle in ax.get_legend().legend_handles]
    assert len(set(colors)) == 12
    scatters = {to_hex(c.get_facecolor()[0]): c for c in ax.collections if hasattr(c, "get_sizes")}
    (image,) = drawn(ax, "regions")
    pixels, box = image.get_array(), np.reshape(image.get_extent(), (2, 2))
    for label, color in enumerate(colors):
        np.testing.assert_array_equal(scatters[color].get_offsets(), X[y == label])
        column, row = ((centers[label] - box[:, 0]) / np.ptp(box, axis=1) * len(pixels)).astype(int)
        tint, ink = 1 - pixels[row, column], 1 - np.array(to_rgb(color))
        np.testing.assert_allclose(tint / tint.sum(), ink / ink.sum())


@pytest.mark.parametrize("convert", [lambda X: X * 1e-5, lambda X: (X * 2).round().astype(int)])
def test_margins_and_grid_follow_the_range(ax, fit, kind, iris, drawn, convert):
    X = convert(iris[0][PETALS])
    plot_regions(fit(kind, X, iris[1]), X, iris[1], ax=ax)
    low, high = X.min().to_numpy(), X.max().to_numpy()
    expected = np.column_stack([low - (high - low) / 20, high + (high - low) / 20])
    np.testing.assert_allclose([ax.get_xlim(), ax.get_ylim()], expected)
    np.testing.assert_allclose(drawn(ax, "regions")[0].get_extent(), expected.ravel())


def test_a_slice_states_its_medians_and_judges_with_all_columns(ax, fit, kind, iris, drawn):
    X, y = iris
    y = y.where(np.arange(150) % 30 > 0, "virginica")
    clf = fit(kind, X, iris[1])
    plot_regions(clf, X[X.columns[::-1]], y, ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == PETALS
    assert "medians sepal_length = 5.8, sepal_width = 3." in " ".join(
        ax.texts[0].get_text().split()
    )
    wrong = clf.predict(X) != y
    np.testing.assert_array_equal(drawn(ax, "mistakes")[0].get_offsets(), X[PETALS][wrong])
    assert ax.get_title() == f"Training error {wrong.mean():.1%} ({wrong.sum()} of these 150 rows)"


def test_the_boundary_is_where_the_best_two_classes_tie_on_the_slice(ax, fit, kind, iris):
    clf = fit(kind, *iris)
    plot_regions(clf, *iris, held=SEPALS, ax=ax)
    assert "sepal_length\xa0=\xa06.5" in ax.texts[0].get_text()
    boundary = np.vstack([contour.get_paths()[0].vertices for contour in ax.findobj(ContourSet)])
    ranked = np.sort(clf.predict_proba(on_slice(boundary, iris[0])))
    assert np.quantile(ranked[:, -1] - ranked[:, -2], 0.95) < 0.01


def test_the_default_pair_avoids_held_columns(ax, fit, iris):
    plot_regions(fit("mixture", *iris), *iris, held=dict.fromkeys(PETALS, 1), ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(SEPALS)


def test_a_first_layer_unit_is_silent_on_its_line(ax, fit, iris, drawn):
    clf = fit("network", *iris)
    plot_regions(clf, *iris, held=SEPALS, lines=True, limits=[(-1e4, 1e4)] * 2, ax=ax)
    segments = drawn(ax, "lines")[0].get_segments()
    assert len(segments) == 12
    for unit, ends in enumerate(segments):
        sums = on_slice(ends, iris[0]).to_numpy() @ clf.weights_[0] + clf.biases_[0]
        assert abs(sums[:, unit]).max() < 1e-6


def test_ellipses_lie_two_standard_deviations_out(ax, fit, iris, drawn):
    X = iris[0] * [1, 1, 1e6, 1e-6]
    clf = fit("mixture", X, iris[1])
    plot_regions(clf, X, iris[1], ellipses=True, ax=ax)
    (ellipses,) = drawn(ax, "ellipses")
    assert [to_hex(color) for color in ellipses.get_colors()] == class_colors(3)
    for k, outline in enumerate(ellipses.get_segments()):
        away = outline - clf.means_[k, 2:]
        squared = np.einsum("ni,ij,nj->n", away, np.linalg.inv(clf.covariances_[k, 2:, 2:]), away)
        np.testing.assert_allclose(squared, 4)


def test_one_column_shows_probabilities(ax, fit, kind, iris):
    X = iris[0][["petal_length"]]
    clf = fit(kind, X, iris[1])
    plot_regions(clf, X, iris[1], lines=kind == "network", ellipses=kind == "mixture", ax=ax)
    expected = clf.predict_proba(pd.DataFrame({"petal_length": ax.lines[0].get_xdata()}))
    np.testing.assert_allclose(np.transpose([line.get_ydata() for line in ax.lines]), expected)


def test_unlabelled_rows_are_not_judged_and_unknown_labels_are_mistakes(ax, fit, iris, legend):
    y = ["setosa"] * 9 + ["rose"] + [None] * 140
    plot_regions(fit("mixture", *iris), iris[0], y, ax=ax)
    assert ax.get_title() == "Error 10.0% (1 of these 10 labelled rows)"
    assert legend(ax)[3:] == ["rose", "unlabelled", "mistake"]


def test_labels_are_matched_by_the_number_that_they_spell(ax, fit, iris):
    X = iris[0][:100]
    clf = fit("mixture", X, np.repeat([-1, 1], 50))
    plot_regions(clf, X, ["-1.0"] * 50 + ["+1"] * 50, title="Mine: {error} {x}", ax=ax)
    assert ax.get_title() == "Mine: 0.0% {x}"


def test_many_rows_become_a_density_in_which_a_rare_class_keeps_its_markers(ax, fit, legend):
    y = np.repeat([0, 1, 2], [40_000, 40_000, 30])
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 3 * y[:, None]
    plot_regions(fit("mixture", X[::5], y[::5]), X, y, ax=ax)
    assert [len(c.get_offsets()) for c in ax.collections if hasattr(c, "get_sizes")] == [30, 300]
    assert len(ax.images) == 2
    assert legend(ax)[-1] == "mistake (a sample)"


def test_a_drawing_is_outlined_and_judged_beside_the_model(ax, fit, iris, drawn):
    shape = Ellipse("setosa", PETALS[::-1], (0.25, 1.5), (0.6, 1))
    plot_regions(fit("mixture", *iris), *iris, sketch=Sketch([shape], "virginica"), ax=ax)
    assert ax.get_title().startswith("Training error on 150 rows: drawing 33.3%, model ")
    np.testing.assert_array_equal(drawn(ax, "drawing")[0].get_xydata(), shape.outline())


def test_a_model_can_be_plotted_without_rows(ax, fit, iris):
    plot_regions(fit("mixture", *iris), held=SEPALS, limits=[(0, 7), (0, 3)], ax=ax)
    assert (ax.get_xlim(), ax.get_ylabel(), ax.get_title()) == ((0, 7), "petal_width", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["petal_length", "stem"]}, "Missing: .stem.. Present: .sepal_length"),
        ({"features": ["petal_length"] * 2}, "two different"),
        ({"features": PETALS, "held": {"petal_width": 1}}, "cannot be held"),
        ({"held": {"stem": 1}}, "Missing: .stem"),
        ({"limits": [(1, 0), (0, 1)]}, "limits"),
        ({"lines": True}, "is a mixture"),
        ({"X": np.zeros((150, 3))}, "has 3 features"),
        ({"X": np.full((150, 4), np.nan)}, "No row has a value"),
        ({"X": None, "y": None}, "Give X"),
        ({"y": ["setosa"]}, "150 rows"),
        ({"clf": MixtureClassifier()}, "not fitted"),
    ],
)
def test_bad_requests_are_explained(ax, fit, iris, options, message):
    arguments = {"clf": fit("mixture", *iris), "X": iris[0], "y": iris[1]} | options
    with pytest.raises(DemarcateError, match=message):
        plot_regions(**arguments, ax=ax)


@pytest.mark.parametrize("part", ["lines", "ellipses"])
def test_a_blend_has_neither_lines_nor_ellipses(ax, iris, part):
    blend = AutoClassifier("quick", random_state=0).fit(*iris)
    with pytest.raises(DemarcateError, match="blends several models"):
        plot_regions(blend, iris[0], ax=ax, **{part: True})


@pytest.mark.parametrize(("kind", "part"), [("network", "lines"), ("mixture", "ellipses")])
def test_a_single_choice_has_those_of_its_model(ax, fit, drawn, iris, kind, part):
    model = fit(kind, *iris)
    search = SearchOutcome(chosen=model.model_.settings)
    choice = AutoClassifier().with_model(
        replace(model.model_, settings=AutoSettings(), search=search)
    )
    for clf in (model, choice):
        plot_regions(clf, *iris, ax=ax, **{part: True})
    own, chosen = drawn(ax, part)
    np.testing.assert_array_equal(own.get_segments(), chosen.get_segments())


def test_the_error_is_the_training_error_only_on_the_rows_of_the_fit(ax, tmp_path):
    X, y = np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2
    MixtureClassifier(1).fit(X, y).save(tmp_path / "model.json")
    clf = load(tmp_path / "model.json")
    assert plots.plot_regions(clf, X[::-1], y[::-1], ax=ax).get_title().startswith("Training error")
    assert plots.plot_regions(clf, X + 0.01, y, ax=ax).get_title().startswith("Error")


def test_two_outliers_do_not_stretch_a_plot_unless_they_are_a_class(ax):
    X, y = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200) % 2
    X[:2, 0] = 11, 12
    plots.plot_data(X, y, ax=ax)
    assert ax.get_xlim()[1] < 4 and "2 rows with an outlier" in ax.texts[0].get_text()
    assert plots.plot_data(X, np.append([2, 2], y[2:]), ax=ax).get_xlim()[1] > 12
