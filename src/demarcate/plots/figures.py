"""Whole figures, made without pyplot, and saving them."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from demarcate.errors import DemarcateError
from demarcate.plots import style
from demarcate.plots.data import density_note, draw_histograms, draw_rows, plot_data, row_entries
from demarcate.plots.fonts import add_missing_fonts
from demarcate.plots.history import has_history, plot_history
from demarcate.plots.importances import plot_importances
from demarcate.plots.points import read_points
from demarcate.plots.ranking import best_features, checked_features
from demarcate.plots.regions import draw_model, plot_regions, slice_notes
from demarcate.plots.slices import Held, slice_through
from demarcate.storage import PathLike, atomic_write

_FORMATS = ("png", "svg", "pdf")
_SINGLE = (7.0, 5.2)
_SMALL_MARKERS = 0.5


def figure_format(path: PathLike) -> str:
    """Return the format for a file name's extension. Call it early, to fail before any work."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise DemarcateError(f"Cannot save a figure as {path}. End the name in .png, .svg or .pdf.")
    return suffix


def save_figure(figure: Figure | Axes, path: PathLike, dpi: float = 150) -> None:
    """Save a figure, or the figure of some axes, atomically as PNG, SVG or PDF."""
    kind = figure_format(path)
    whole = figure if isinstance(figure, Figure) else figure.figure.figure
    add_missing_fonts(whole)
    with atomic_write(path) as file:
        whole.savefig(file, format=kind, dpi=dpi)


def fit_figure(clf: Any, X: Any = None, y: Any = None, *args: Any, **options: Any) -> Figure:
    """Return a model's regions, beside its importances and its loss curve if it has them.

    Importances are shown for more than two columns. The arguments are those of `plot_regions`.
    """
    # Each panel with the inches that it adds, and its width relative to the regions'.
    panels: list[tuple[Any, float, float]] = []
    if hasattr(clf, "feature_importances_") and len(clf.features_) > 2:
        panels.append((plot_importances, 3.8, 0.5))
    if has_history(clf):
        panels.append((plot_history, 4.0, 0.69))
    width = _SINGLE[0] + sum(inches for _, inches, _ in panels)
    # The note that lists the held columns needs room.
    held = min(len(getattr(clf, "features_", ())), 40) // 3
    figure = style.NotebookFigure((width, _SINGLE[1] + 0.15 * held))
    ratios = [1, *(ratio for *_, ratio in panels)]
    ax, *others = figure.subplots(1, len(ratios), width_ratios=ratios, squeeze=False)[0]
    for (plot, *_), beside in zip(panels, others, strict=True):
        plot(clf, ax=beside)
    plot_regions(clf, X, y, *args, ax=ax, **options)
    return figure


def data_figure(
    X: Any, y: Any = None, features: Sequence[str] | None = None, *, max_columns: int = 6
) -> Figure:
    """Return a figure of a table: `plot_data` for one or two columns, a pair grid for more.

    By default the grid shows the `max_columns` columns that best separate the classes.
    """
    points = read_points(X, y)
    shown = (
        best_features(points, max_columns)
        if features is None
        else checked_features(points, features)
    )
    if len(shown) <= 2:
        figure = style.NotebookFigure(_SINGLE)
        plot_data(X, y, shown, ax=figure.subplots())
        return figure

    values, limits = points.places(shown), points.limits(shown)
    side = 2.5 + 1.25 * len(shown)
    figure = style.NotebookFigure((side + 1, side))
    grid = figure.add_gridspec(len(shown), len(shown))
    for row, column in np.transpose(np.tril_indices(len(shown))).tolist():
        ax, pair = figure.add_subplot(grid[row, column]), [column, row]
        if row == column:
            draw_histograms(ax, points, shown[row], limits[row])
        else:
            draw_rows(ax, values[:, pair], points.codes, limits[pair], _SMALL_MARKERS)
        names = [shown[column], shown[row]]
        box = None if row == column else limits[pair]
        points.frame(ax, names, box, width=17, ticks=4)
        if row == column:
            ax.set(yticks=[], ylabel="")
            ax.set_yticks([], minor=True)
            ax.spines[["top", "right", "left"]].set_visible(False)
        ax.label_outer()
    figure.align_labels()
    note = undrawn = ""
    if count := np.isnan(points.usual(shown)).any(axis=1).sum():
        undrawn = (
            "Rows with a gap, a rare category, an outlier or an implausible value: "
            f"{count:,}. They are drawn only in the panels of their other columns."
        )
    if features is None and len(shown) < len(points.features):
        which = "best separate the classes" if len(points.classes) > 1 else "come first and vary"
        note = f"Showing the {len(shown)} of {len(points.features)} columns that {which}."
    style.add_note(figure, note, undrawn, density_note(points), width=round(13 * side))
    style.add_legend(figure, row_entries(points), points.label_name)
    return figure


def gallery_figure(
    models: Mapping[str, Any],
    X: Any,
    y: Any = None,
    features: str | Sequence[str] | None = None,
    *,
    held: Held | None = None,
    limits: ArrayLike | None = None,
) -> Figure:
    """Return the regions of several models side by side, on one slice and with one legend.

    `models` maps each panel's title to a fitted model; all must have the same columns and
    classes. The titles and the other parameters are as for `plot_regions`.
    """
    kinds = [
        (clf.features_, clf.axes_, clf.categories_, list(clf.classes_)) for clf in models.values()
    ]
    if not kinds or any(kind != kinds[0] for kind in kinds):
        raise DemarcateError(
            "A gallery needs one or more models with the same columns and classes, and the "
            "same categories in text columns."
        )
    points = read_points(X, y, next(iter(models.values())))
    plane = slice_through(points, features, held)
    box = points.limits(plane.shown, limits)
    columns = len(models) if len(models) < 4 else math.ceil(math.sqrt(len(models)))
    rows = math.ceil(len(models) / columns)
    figure = style.NotebookFigure((3.1 * columns + 1.6, 2.9 * rows + 0.7))
    marks: style.Entries = []
    for place, (title, clf) in enumerate(models.items()):
        ax = figure.add_subplot(rows, columns, place + 1)
        marks = draw_model(ax, clf, points, plane, box, title, size=_SMALL_MARKERS) or marks
        if place % columns:
            ax.set(ylabel="", yticklabels=[])
        if place + columns < len(models):
            ax.set(xlabel="", xticklabels=[])
    style.add_note(figure, *slice_notes(points, plane, box), width=50 * columns)
    style.add_legend(figure, row_entries(points) + marks, points.label_name)
    return figure
