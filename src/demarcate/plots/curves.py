"""ROC, precision-recall and calibration curves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from demarcate.data.classes import Classes
from demarcate.data.thresholds import class_position
from demarcate.plots import style

if TYPE_CHECKING:  # A plot of data alone should not have to load the classifiers.
    from demarcate.classifiers.curves import Curves, Cut

_MOST_CLASSES = 8
_LIMITS = np.array([[-0.02, 1.02]] * 2)
_CHANCE: dict[str, Any] = {"linestyle": ":", "linewidth": 1, "zorder": 1}


def plot_roc(
    curves: Curves,
    cuts: Sequence[Cut] = (),
    *,
    classes: Iterable[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each class's recall against its false positive rate, with a ring at each of `cuts`.

    `classes` are those to show. By default they are the classes that have rows; of more than
    eight, those with a cut and those with the lowest average precision.
    """
    ax, points, shown = style.axes_or_new(ax), curves.points(), _shown(curves, cuts, classes)
    ax.plot([0, 1], [0, 1], color=style.MUTED, **_CHANCE)
    for position, color in shown.items():
        own = points[points["class"] == curves.classes[position]]
        ax.plot(np.append(0, own["false_positive_rate"]), np.append(0, own["recall"]), color=color)
    _ring(ax, curves, shown, cuts, "false_positive_rate", "recall")
    style.frame(ax, ["false positive rate", "recall"], _LIMITS)
    style.add_title(ax, "ROC")
    _legend(ax, curves, shown, "area", curves.roc_auc)
    return ax


def plot_precision_recall(
    curves: Curves,
    cuts: Sequence[Cut] = (),
    *,
    classes: Iterable[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot each class's precision against its recall, and dotted, the precision of guessing.

    The arguments are those of `plot_roc`.
    """
    ax, points, shown = style.axes_or_new(ax), curves.points(), _shown(curves, cuts, classes)
    for position, color in shown.items():
        own = points[points["class"] == curves.classes[position]]
        ax.axhline(curves.counts[position] / curves.rows, color=color, **_CHANCE)
        if len(own) and not np.isnan(curves.average_precision[position]):
            precision = own["precision"].to_numpy()
            x, y = np.append(0, own["recall"]), np.append(precision[0], precision)
            ax.step(x, y, where="pre", color=color)  # The area under these steps is the average.
    _ring(ax, curves, shown, cuts, "recall", "precision")
    style.frame(ax, ["recall", "precision"], _LIMITS)
    style.add_title(ax, "Precision and recall")
    _legend(ax, curves, shown, "average precision", curves.average_precision)
    return ax


def plot_calibration(
    curves: Curves, *, classes: Iterable[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot how often a class is the true one against the probability that it was given.

    The bars are 95% intervals. `classes` is as for `plot_roc`.
    """
    ax, bins, shown = style.axes_or_new(ax), curves.calibration(), _shown(curves, (), classes)
    ax.plot([0, 1], [0, 1], color=style.MUTED, **_CHANCE)
    for position, color in shown.items():
        own = bins[bins["class"] == curves.classes[position]]
        ax.vlines(own["probability"], own["low"], own["high"], color=color, alpha=0.35, lw=1)
        marker = style.class_marker(position)
        ax.plot(own["probability"], own["share"], color=color, marker=marker, ms=4, lw=1)
    style.frame(ax, ["predicted probability", "share that is of the class"], _LIMITS)
    style.add_title(ax, f"Calibration (log loss {curves.log_loss:.3f})")
    _legend(ax, curves, shown, "rows", curves.counts, ",")
    return ax


def curves_figure(
    curves: Curves, cuts: Sequence[Cut] = (), *, classes: Iterable[Any] | None = None
) -> Figure:
    """Return `plot_roc`, `plot_precision_recall` and `plot_calibration` side by side."""
    shown = [curves.classes[position] for position in _shown(curves, cuts, classes)]
    figure = style.NotebookFigure((12.6, 5.0 + 0.19 * len(shown)))
    left, middle, right = figure.subplots(1, 3)
    plot_roc(curves, cuts, classes=shown, ax=left)
    plot_precision_recall(curves, cuts, classes=shown, ax=middle)
    plot_calibration(curves, classes=shown, ax=right)
    notes = [f"Each class against the rest, on {curves.rows:,} labelled rows."]
    if len(shown) < len(curves.classes):
        notes.append(f"Showing {len(shown)} of the model's {len(curves.classes)} classes.")
    notes.append("Dotted: guessing, and perfect calibration. Bars: 95% intervals.")
    if cuts:
        notes.append("Rings: the thresholds found.")
    style.add_note(figure, *notes, width=200)
    return figure


def _shown(curves: Curves, cuts: Sequence[Cut], classes: Iterable[Any] | None) -> dict[int, str]:
    """Return the positions of the classes to draw, with their colours."""
    known, colors = Classes(curves.classes), style.class_colors(len(curves.classes))
    if classes is None:
        worst_first = [at for at in np.argsort(curves.average_precision) if curves.counts[at]]
        ranked = dict.fromkeys([*(known.position(cut.label) for cut in cuts), *worst_first])
        positions = sorted(list(ranked)[:_MOST_CLASSES])
    else:
        positions = [class_position(known, label) for label in classes]
    return {position: colors[position] for position in positions}


def _ring(
    ax: Axes, curves: Curves, shown: dict[int, str], cuts: Sequence[Cut], x: str, y: str
) -> None:
    for cut in cuts:
        if color := shown.get(Classes(curves.classes).position(cut.label)):
            at = getattr(cut, x), getattr(cut, y)
            ax.plot(*at, "o", ms=9, mfc="none", mec=style.darker(color), mew=1.5, clip_on=False)


def _legend(
    ax: Axes, curves: Curves, shown: dict[int, str], title: str, values: Any, form: str = ".3f"
) -> None:
    """List the classes with a number each, under the axes, as curves can pass anywhere in them."""
    entries: style.Entries = []
    for position, color in shown.items():
        number = "-" if np.isnan(values[position]) else format(values[position], form)
        name = style.shorten(curves.classes[position], 26 - len(number))
        entries.append((Line2D([], [], color=color), f"{name}: {number}"))
    style.add_legend(ax, entries, title)
    if (legend := ax.get_legend()) and ax.figure.figure.get_layout_engine() is not None:
        legend.set_bbox_to_anchor((0, -0.13))
