"""Plots of a fit: its loss curve, or the errors of `AutoClassifier`'s candidates."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from demarcate.errors import DemarcateError
from demarcate.plots import style

_ACCENT = "#d55e00"
_CURVES = {"loss": ("training", style.INK), "validation_loss": ("validation", _ACCENT)}
_CANDIDATES_SHOWN = 15


def has_history(clf: Any) -> bool:
    """Return whether a model has a loss curve, or the candidates of a search."""
    return len(getattr(clf, "history_", {}).get("loss", ())) > 0 or _is_auto(clf)


def _is_auto(clf: Any) -> bool:
    return bool(getattr(clf, "candidates_", None))


def plot_history(clf: Any, *, title: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the loss against the step, with the validation loss if there is one.

    The curve breaks between stages, since each may have a loss of its own. The scale is
    logarithmic when the loss is positive and spans more than a factor of 30. `AutoClassifier`
    has no single curve, and shows the cross-validated errors of its best candidates instead.
    """
    if not has_history(clf):
        raise DemarcateError(
            "This model has no loss curve. Only a model that has just been trained has one."
        )
    ax = style.axes_or_new(ax)
    if _is_auto(clf):
        _draw_candidates(ax, clf.report_, clf.held_out_.fits, title)
        style.add_note(ax, sample_note(clf), width=50)
        return ax
    stages = np.asarray(clf.history_["stage"])
    steps = np.arange(1, len(stages) + 1)
    starts = [0, *(np.flatnonzero(stages[1:] != stages[:-1]) + 1), len(stages)]
    curves = {key: np.asarray(clf.history_[key]) for key in _CURVES if key in clf.history_}
    entries: style.Entries = []
    for key, values in curves.items():
        name, color = _CURVES[key]
        for start, end in pairwise(starts):
            known = start + np.flatnonzero(np.isfinite(values[start:end]))
            marker = "." if len(known) < 30 else ""
            (curve,) = ax.plot(steps[known], values[known], color=color, lw=1.3, marker=marker)
        entries.append((curve, name))
    style.frame(ax, ["step", "loss"])
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    if len(starts) > 2:
        _mark_stages(ax, starts, stages[starts[:-1]] + 1)

    losses = np.concatenate(list(curves.values()))
    if 0 < 30 * np.nanmin(losses) < np.nanmax(losses):
        ax.set_yscale("log")
    ax.grid(axis="y", color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    style.add_title(ax, f"Final loss {curves['loss'][-1]:.4g}" if title is None else title)
    if len(entries) > 1:
        ax.legend(*zip(*entries, strict=True), fontsize="small", frameon=False, loc="center right")
    return ax


def sample_note(clf: Any) -> str:
    """Return a note if the search trained its candidates on fewer rows than the final model."""
    if clf.held_out_.fits > 1:
        return ""
    return "The candidates learned from a sample of the rows, and the final model from more."


def _draw_candidates(ax: Axes, report: Any, fits: int, title: str | None) -> None:
    results = [report.chosen, *report.candidates[:_CANDIDATES_SHOWN]]
    colors = [_ACCENT, *[style.INK] * (len(results) - 1)]
    places = np.arange(len(results))
    low, high = 100 * np.transpose([result.interval for result in results])
    ax.hlines(places, low, high, colors=colors, linewidth=1)
    ax.scatter([100 * result.error for result in results], places, s=16, c=colors)
    # Not "held-out", which elsewhere means rows that the whole search never saw.
    measured = "cross-validated" if fits > 1 else "validation"
    style.frame(ax, [f"{measured} error (%), 95% interval", ""])
    ax.set_yticks(places, [result.name for result in results], fontsize="x-small")
    ax.invert_yaxis()
    usual = f"The leading {len(results) - 1} of {len(report.candidates)} candidates"
    style.add_title(ax, usual if title is None else title)


def _mark_stages(ax: Axes, starts: list[int], numbers: np.ndarray) -> None:
    ax.margins(y=0.1)
    for number, (start, end) in zip(numbers, pairwise(starts), strict=True):
        if number % 2 == 0:
            ax.axvspan(start + 0.5, end + 0.5, color="#f0f0f0", linewidth=0, zorder=0)
        ax.text(
            (start + end + 1) / 2,
            0.985,
            f"stage {number}" if end - start > 0.15 * starts[-1] else str(number),
            transform=ax.get_xaxis_transform(),
            ha="center",
            va="top",
            fontsize="small",
            color=style.MUTED,
        )
