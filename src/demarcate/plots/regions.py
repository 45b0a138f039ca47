"""A model's decision regions, with the rows that it gets right and wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from demarcate.display import percent
from demarcate.plots import style
from demarcate.plots.data import density_note, draw_mistakes, draw_rows, row_entries, undrawn_note
from demarcate.plots.internals import draw_ellipses, draw_lines
from demarcate.plots.points import Array, Points, read_points
from demarcate.plots.sketches import draw_outlines, hidden_note, is_plain
from demarcate.plots.slices import Held, RegionMap, Slice, map_regions, slice_through
from demarcate.sketch import Sketch

_GRID = 320
# With one column, probabilities fill the height and the rows lie in a strip below zero.
_STRIP = (-0.3, 1.05)


def plot_regions(
    clf: Any,
    X: Any = None,
    y: Any = None,
    features: str | Sequence[str] | None = None,
    *,
    held: Held | None = None,
    lines: bool = False,
    ellipses: bool = False,
    sketch: Sketch | None = None,
    limits: ArrayLike | None = None,
    title: str | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot where a fitted model predicts each class, paler where it is less sure.

    Misclassified rows are circled and the error rate is in the title, as the training error if the
    model was fitted to these rows. Both are computed from all columns,
    even if the plot shows only two, and the rate counts rows that cannot be drawn too.
    With one column, the plot shows each class's probability.

    Parameters
    ----------
    clf : a fitted classifier of this package
    X, y, features, limits, legend, ax
        As for `plot_data`. X may be left out if `limits` and `held` are given. The default
        `features` are the model's two most important columns.
    held : mapping of column name to value, optional
        Numbers, or names of categories, for the columns that are not shown. By default each one's
        median or commonest category in X.
    lines : bool
        Draw, for each first-layer unit of a network, the line on which its input is zero.
    ellipses : bool
        Draw the 2σ contours of a mixture's Gaussians, projected onto the shown columns.
    sketch : Sketch, optional
        Outline a sketch's shapes, and give its error beside the model's.
    title : str, optional
        Replaces the default title. "{error}" in it stands for the error, as in "4.2%".
    """
    hidden = ""
    if sketch is not None and not _can_outline(sketch, clf):
        sketch, hidden = None, "The sketch is not shown, as it has other axes, nesting or boxes."
    sketch = sketch and sketch.without_axes()
    points = read_points(X, y, clf, sketch)
    if features is None and sketch is not None:
        features = sketch.shapes[0].features
    plane = slice_through(points, features, held, points.numeric if lines or ellipses else None)
    box = points.limits(plane.shown, limits)
    ax = style.axes_or_new(ax)
    entries = draw_model(ax, clf, points, plane, box, title, sketch)
    if lines:
        entries += draw_lines(ax, clf.plain(), plane, np.array([ax.get_xlim(), ax.get_ylim()]))
    if ellipses:
        entries += draw_ellipses(ax, clf.plain(), plane)
    hidden = hidden if sketch is None else hidden_note(sketch, plane.shown)
    style.add_note(ax, *slice_notes(points, plane, box), hidden)
    if legend:
        style.add_legend(ax, row_entries(points) + entries, points.label_name)
    return ax


def _can_outline(sketch: Sketch, clf: Any) -> bool:
    """Tell whether a sketch is unnested, and drawn on the axes that the model's plots have."""
    if not (axes := getattr(clf, "axes_", None)):
        return is_plain(sketch)
    return sketch.is_unnested and all(axis in axes for axis in sketch.feature_axes)


def draw_model(
    ax: Axes,
    clf: Any,
    points: Points,
    plane: Slice,
    limits: Array,
    title: str | None,
    sketch: Sketch | None = None,
    size: float = 1.0,
) -> style.Entries:
    """Draw regions, rows and title. Return the legend's entries other than the classes."""
    xy = points.places(plane.shown)
    ticks = [np.linspace(low, high, _GRID) for low, high in limits]
    if len(plane.shown) == 1:
        limits = np.vstack([limits, _STRIP])
        ticks.append(limits[1])
        xy = np.column_stack([xy, _strip_heights(points)])
        _draw_probabilities(ax, clf, plane, ticks[0])
    _draw_regions(ax, map_regions(clf, plane, ticks), len(clf.classes_))
    draw_rows(ax, xy, points.codes, limits, size)

    labelled = points.codes >= 0
    wrong = np.zeros(len(xy), dtype=bool)
    if labelled.any():
        wrong[labelled] = (
            clf.predict_index(clf.inputs_.decoded(points.values[labelled]))
            != points.codes[labelled]
        )
    entries = draw_mistakes(ax, xy, wrong, size)
    if sketch is not None:
        entries += draw_outlines(ax, sketch, plane.shown, points.classes, limits, "dashed")
    width = round(44 * size**0.7)
    points.frame(ax, [*plane.shown, ""][:2], limits, width=width)
    if len(plane.shown) == 1:
        ax.set(ylabel="probability", yticks=[0, 0.25, 0.5, 0.75, 1])
    if title is None:
        is_training = clf.fitted_model().was_trained_on(points.values[labelled])
        title = _error_title(points, wrong[labelled], sketch, is_training)
    title = title.replace("{error}", _percent(wrong[labelled]))
    style.add_title(ax, title, width=round(56 * size**0.7))
    return entries


def slice_notes(points: Points, plane: Slice, limits: Array) -> list[str]:
    """Return the notes on the slice, on the rows that are not drawn, and on a density."""
    description = plane.description()
    if description and (points.codes >= 0).any():
        description += " Rows lie off it, so a correct row can be in another class's region."
    return [undrawn_note(points, plane.shown, limits), description, density_note(points)]


def _draw_regions(ax: Axes, regions: RegionMap, classes: int) -> None:
    strength = 0.07 + 0.25 * regions.confidence[..., None]
    image = 1 - strength * style.tints(classes)[regions.winner]
    extent = (regions.x[0], regions.x[-1], regions.y[0], regions.y[-1])
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", zorder=0, gid="regions")
    # The last class's boundary is already drawn by its neighbours.
    for position in np.unique(regions.winner)[:-1]:
        margin = regions.margin(position)
        ax.contour(regions.x, regions.y, margin, [0], colors=style.INK, linewidths=1, zorder=3.5)


def _draw_probabilities(ax: Axes, clf: Any, plane: Slice, x: Array) -> None:
    curves = np.vstack(list(plane.probabilities(clf, x[:, None]))).T
    for curve, color in zip(curves, style.class_colors(len(curves)), strict=True):
        ax.plot(x, curve, color=color, linewidth=1.8)


def _strip_heights(points: Points) -> Array:
    """Return y positions for a strip plot: a band for each class, with random jitter."""
    present, lanes = np.unique(points.codes, return_inverse=True)
    spread = np.random.default_rng(0).uniform(0.15, 0.85, len(lanes))
    return -0.03 - 0.25 * (lanes + spread) / max(len(present), 1)


def _error_title(
    points: Points, wrong: NDArray[np.bool_], sketch: Sketch | None, is_training: bool
) -> str:
    if not len(wrong):
        return ""
    error = "Training error" if is_training else "Error"
    rows = f"{len(wrong):,} {'rows' if len(wrong) == len(points.codes) else 'labelled rows'}"
    if sketch is None:
        return f"{error} {_percent(wrong)} ({wrong.sum():,} of these {rows})"
    labelled = points.codes >= 0
    codes = np.append(points.classes.positions(sketch.labels), -1)
    drawn = codes[sketch.predict_index(points.values[labelled], points.features)]
    before = _percent(drawn != points.codes[labelled])
    return f"{error} on {rows}: drawing {before}, model {_percent(wrong)}"


def _percent(wrong: NDArray[np.bool_]) -> str:
    return percent(wrong.mean()) if len(wrong) else "unknown"
