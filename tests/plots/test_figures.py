import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba_array
from scipy.spatial.distance import pdist

from demarcate import AutoClassifier, NetworkClassifier, load, plots
from demarcate.datasets import sample
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES
from demarcate.trainers import LBFGS, Adam

# Machado, Oliveira and Fernandes (2009), on linear RGB.
PROTANOPIA = [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]]
DEUTERANOPIA = [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]]


@pytest.mark.parametrize("vision", [np.eye(3), PROTANOPIA, DEUTERANOPIA])
def test_twelve_colours_stay_apart_for_colour_blind_readers(vision):
    linear = to_rgba_array(plots.class_colors(12))[:, :3] ** 2.2
    seen = np.clip(linear @ np.transpose(vision), 0, 1) ** (1 / 2.2)
    assert pdist(seen).min() > 0.1


def test_every_class_has_its_own_colour():
    assert len(set(plots.class_colors(MAX_CLASSES))) == MAX_CLASSES


@pytest.mark.filterwarnings("error")
def test_users_words_stay_text_and_leave_room_for_the_plot(fit, iris, tmp_path, legend):
    X = iris[0].set_axis(["$\\bad{$", "b\x00<&", "$x_1$", "long " * 200], axis=1)
    y = pd.Series(np.repeat(["$\\worse{$", "_under", "z" * 500], 50), name="$\\worst{$")
    clf = fit("mixture", X, y)
    figure = plots.fit_figure(clf, X, y, list(X)[2:], title="$\\title{$")
    for made in figure, plots.data_figure(X, y), plots.gallery_figure({"$\\a{$": clf}, X, y):
        plots.save_figure(made, tmp_path / "figure.svg")
        assert ElementTree.parse(tmp_path / "figure.svg").getroot().tag.endswith("svg")
    ax = figure.axes[0]
    assert legend(ax)[:2] == ["$\\worse{$", "_under"]
    assert ax.get_position().width > 0.3


@pytest.mark.filterwarnings("error")
def test_very_many_classes_leave_room_for_the_plot(ax, legend):
    y = np.arange(1000) % MAX_CLASSES
    plots.plot_data(np.random.default_rng(0).random((1000, 2)), y, ax=ax)
    ax.figure.draw_without_rendering()
    assert "and 211 more" in legend(ax)
    assert ax.get_position().width > 0.5


@pytest.mark.parametrize(
    ("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_the_name_decides_the_format(ax, iris, tmp_path, name, start):
    plots.save_figure(plots.plot_data(*iris, ax=ax), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_failed_save_keeps_the_old_file(ax, tmp_path):
    (tmp_path / "a.svg").write_text("old")
    ax.set_title("$\\bad{$")
    with pytest.raises(ValueError, match="bad"):
        plots.save_figure(ax, tmp_path / "a.svg")
    with pytest.raises(DemarcateError, match=r"\.png, \.svg or \.pdf"):
        plots.save_figure(ax, tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_whole_figures_need_no_pyplot_and_change_no_settings(tmp_path):
    program = """
import sys, matplotlib
before = matplotlib.rcParams.copy()
from demarcate import plots
plots.save_figure(plots.data_figure([[0, 1], [1, 0]]), "a.png")
assert "matplotlib.pyplot" not in sys.modules
assert all(before[key] == matplotlib.rcParams[key] for key in before if key != "backend")
"""
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 0


def test_the_default_pair_is_found_though_neither_column_tells_anything_alone(ax):
    X = np.random.default_rng(0).normal(size=(600, 7))
    plots.plot_data(X, X[:, 2] * X[:, 5] > 0, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x3", "x6")


def test_a_constant_column_gets_a_range_of_its_own_size(ax):
    plots.plot_data([[2e-6, 0], [2e-6, 0]], ax=ax)
    np.testing.assert_allclose([ax.get_xlim(), ax.get_ylim()], [(1.9e-6, 2.1e-6), (-0.5, 0.5)])


def test_histograms_count_every_row(ax, iris):
    plots.plot_data(*iris, "petal_width", ax=ax)
    assert {patch.get_data().values.sum() for patch in ax.patches} == {50}


def test_a_pair_grid_says_what_it_leaves_out():
    figure = plots.data_figure(*sample("wine"), max_columns=4)
    assert len(figure.axes) == 10
    assert "4 of 13 columns" in figure.get_supxlabel()
    assert "flavanoids" in [ax.get_xlabel() for ax in figure.axes]


def test_the_loss_curve_breaks_between_stages(ax, iris):
    clf = NetworkClassifier(hidden=(4,), trainer=[Adam(steps=20), LBFGS(steps=10)], random_state=0)
    plots.plot_history(clf.fit(*iris), ax=ax)
    first, second = (line.get_ydata() for line in ax.lines)
    assert len(first) == 20
    np.testing.assert_array_equal([*first, *second], clf.history_["loss"])
    assert [text.get_text() for text in ax.texts] == ["stage 1", "stage 2"]


def test_the_validation_loss_is_drawn(ax, iris, legend):
    clf = NetworkClassifier(trainer=Adam(steps=40), early_stopping=True, random_state=0).fit(*iris)
    plots.plot_history(clf, ax=ax)
    assert legend(ax) == ["training", "validation"]
    assert ax.lines[1].get_ydata().min() == np.nanmin(clf.history_["validation_loss"])


def test_a_loaded_model_has_no_loss_curve(fit, iris, tmp_path):
    clf = fit("network", *iris)
    clf.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert [len(plots.fit_figure(model, *iris).axes) for model in (clf, loaded)] == [3, 2]
    with pytest.raises(DemarcateError, match="no loss curve"):
        plots.plot_history(loaded)


def test_a_gallery_has_a_panel_for_each_model_and_one_legend(fit, iris):
    models = {f"{kind} {{error}}": fit(kind, *iris) for kind in ("network", "mixture")}
    figure = plots.gallery_figure(models, *iris)
    expected = [title.format(error=f"{1 - m.score(*iris):.1%}") for title, m in models.items()]
    assert [ax.get_title() for ax in figure.axes] == expected
    assert len(figure.legends) == 1
    with pytest.raises(DemarcateError, match="same columns and classes"):
        plots.gallery_figure(models | {"two": fit("mixture", iris[0][:100], iris[1][:100])}, *iris)


def test_the_automatic_choice_shows_its_candidates(ax, iris):
    clf = AutoClassifier("quick", random_state=0).fit(*iris)
    plots.plot_history(clf, ax=ax)
    results = [clf.report_.chosen, *clf.report_.candidates[:15]]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == [r.name for r in results]
    errors = ax.collections[-1].get_offsets()[:, 0]
    np.testing.assert_allclose(errors, [100 * result.error for result in results])
