import numpy as np
import pytest
from matplotlib.figure import Figure

from demarcate import Curves, MixtureClassifier, plots


def curves_of(names, rows=400):
    rng = np.random.default_rng(0)
    codes = rng.integers(len(names), size=rows)
    X, y = rng.normal(size=(rows, 2)) + codes[:, None], np.array(names)[codes]
    return Curves(MixtureClassifier(1).fit(X, y), X, y)


def test_the_lines_enclose_the_areas_and_the_ring_is_at_the_cut():
    curves = curves_of(["a", "b"])
    cut = curves.cut("b", recall=0.9)
    roc, steps, _ = plots.curves_figure(curves, [cut], classes=["b"]).axes
    assert np.trapezoid(*roc.lines[1].get_data()[::-1]) == pytest.approx(curves.roc_auc[1])
    x, y = steps.lines[1].get_path().vertices.T
    assert np.trapezoid(y, x) == pytest.approx(curves.average_precision[1])
    assert steps.lines[-1].get_xydata().tolist() == [[cut.recall, cut.precision]]


def test_names_stay_text_and_many_rows_give_a_small_file(tmp_path):
    figure = plots.curves_figure(curves_of([r"$\nope$", "_b"], 50_000))
    plots.save_figure(figure, tmp_path / "curves.svg")
    assert (tmp_path / "curves.svg").stat().st_size < 300_000
    assert figure.axes[0].get_legend().get_texts()[0].get_text().startswith(r"$\nope$: 0.")


def test_of_many_classes_the_hardest_are_shown_and_those_with_a_cut():
    curves = curves_of(range(12))
    easiest = curves.average_precision.argmax()
    ax = plots.plot_roc(curves, [curves.cut(easiest, recall=0.9)], ax=Figure().subplots())
    shown = {int(text.get_text().split(":")[0]) for text in ax.get_legend().get_texts()}
    assert shown == {easiest, *np.argsort(curves.average_precision)[:7]}
