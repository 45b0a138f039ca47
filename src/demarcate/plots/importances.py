"""A bar chart of how much a model depends on each column."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from demarcate.data.columns import with_markers
from demarcate.errors import DemarcateError
from demarcate.plots import style


def plot_importances(
    clf: Any, *, max_columns: int = 15, title: str | None = None, ax: Axes | None = None
) -> Axes:
    """Plot a fitted model's `feature_importances_`, the largest on top.

    A note gives the total of the columns beyond the first `max_columns`.
    """
    if not hasattr(clf, "feature_importances_"):
        raise DemarcateError(
            "This model has no importances. They are measured when a fit ends: fit it again."
        )
    if max_columns < 1:
        raise DemarcateError("max_columns must be at least 1.")
    percents = 100 * clf.feature_importances_
    shown, others = np.split(np.argsort(-percents, stable=True), [max_columns])
    ax = style.axes_or_new(ax)
    bars = ax.barh(np.arange(len(shown)), percents[shown], height=0.7, color=style.MUTED)
    ax.bar_label(bars, fmt="%.1f", padding=3, fontsize="x-small")
    style.frame(ax, ["importance (%)", ""])
    features = with_markers(clf.features_)
    names = [style.shorten(features[j]) for j in shown]
    ax.set_yticks(np.arange(len(shown)), names, parse_math=False)
    ax.set(xlim=(0, 1.2 * percents.max()), ylim=(len(shown) - 0.4, -0.6))
    style.add_title(ax, "Columns by importance" if title is None else title)
    note = "How much the probabilities change when a column is shuffled."
    if len(others):
        note += f" Not shown: {len(others)} more, {percents[others].sum():.1f}% in all."
    style.add_note(ax, note, width=44)
    return ax
