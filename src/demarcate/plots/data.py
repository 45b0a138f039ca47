"""Drawing rows: as markers, as a density when there are many, or as histograms of one column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import ArrayLike, NDArray

from demarcate.data.sampling import sampled
from demarcate.display import counted
from demarcate.plots import style
from demarcate.plots.points import Array, Codes, Points, read_points
from demarcate.plots.ranking import shown_features

#: With more rows than this, markers would only hide one another.
MARKER_ROWS = 20_000
_RARE_ROWS = 500
_RINGED_MISTAKES = 2_000
_RINGED_ON_DENSITY = 300
_VECTOR_ROWS = 2_000


def plot_data(
    X: Any,
    y: Any = None,
    features: str | Sequence[str] | None = None,
    *,
    limits: ArrayLike | None = None,
    title: str | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot rows by class: a scatter plot of two columns, or histograms of one.

    Parameters
    ----------
    X : DataFrame or array-like of shape (rows, columns)
        Numbers and categories. A note counts the rows that have a gap in a column shown.
    y : array-like of shape (rows,), optional
        Labels. Rows whose label is None are grey.
    features : one or two column names, optional
        By default, the pair that best separates the classes.
    limits : array-like of shape (len(features), 2), optional
        (low, high) for each column shown. By default, its values but for a few outliers.
    title : str, optional
    legend : bool
    ax : Axes, optional
        By default, the axes of a new pyplot figure.
    """
    points = read_points(X, y)
    shown = shown_features(points, features)
    box = points.limits(shown, limits)
    ax = style.axes_or_new(ax)
    if len(shown) == 1:
        draw_histograms(ax, points, shown[0], box[0])
        points.frame(ax, [*shown, ""])
        ax.set_ylabel("rows")
        style.add_note(ax, undrawn_note(points, shown, box))
    else:
        draw_rows(ax, points.places(shown), points.codes, box)
        points.frame(ax, shown, box)
        style.add_note(ax, undrawn_note(points, shown, box), density_note(points))
    style.add_title(ax, f"{len(points.values):,} rows" if title is None else title)
    if legend:
        style.add_legend(ax, row_entries(points), points.label_name)
    return ax


def row_entries(points: Points) -> style.Entries:
    """Return the legend of the classes, and of unlabelled rows if there are any."""
    entries = style.class_entries(points.classes)
    if entries and (points.codes < 0).any():
        entries.append((style.symbol(".", style.UNLABELLED_COLOR), "unlabelled"))
    return entries


def density_note(points: Points) -> str:
    """Explain the shading, if these rows are drawn as a density."""
    if len(points.codes) <= MARKER_ROWS:
        return ""
    return "Stronger colour means more rows; a cell has the colour of its commonest class."


def undrawn_note(points: Points, shown: Sequence[str], limits: Array) -> str:
    """Count the rows that have a gap in a shown column, or a far value off the plot."""
    values = points.columns(shown)
    gaps = np.isnan(values)
    outside = (values < limits[:, 0]) | (values > limits[:, 1])
    outside &= ~gaps.any(axis=1, keepdims=True)
    rare = gaps[:, [name in points.categories for name in shown]].any()
    kinds = {
        "a gap or a rare category" if rare else "a gap": gaps,
        "an implausible value": outside & np.isnan(points.cleaned(shown)),
        "an outlier": outside & points.outliers(shown),
    }
    parts = []
    for what, marked in kinds.items():
        if count := int(marked.any(axis=1).sum()):
            names = [style.shorten(name) for j, name in enumerate(shown) if marked[:, j].any()]
            parts.append(f"{counted(count, 'row')} with {what} in {' or '.join(names)}")
    return f"Not drawn: {'; '.join(parts)}." if parts else ""


def draw_rows(ax: Axes, xy: Array, codes: Codes, limits: Array, size: float = 1.0) -> None:
    """Draw rows in their class's colour. Many rows become a density, except in rare classes."""
    colors, many, placed = _colors(codes), len(codes) > MARKER_ROWS, ~np.isnan(xy).any(axis=1)
    xy, codes = xy[placed], codes[placed]
    counts = np.bincount(codes + 1)  # the unlabelled come first
    marked = counts > 0
    if many:
        marked &= counts <= _RARE_ROWS
        dense = ~marked[codes + 1]
        _draw_density(ax, xy[dense], codes[dense] + 1, colors, limits)
    area = size * _marker_area(counts[1:][marked[1:]].sum())
    # Unlabelled rows are drawn first, and small classes on top of large ones.
    groups: list[int] = np.flatnonzero(marked).tolist()
    for group in sorted(groups, key=lambda group: (group > 0, -counts[group])):
        x, y = xy[codes + 1 == group].T
        ax.scatter(
            x,
            y,
            s=area if group else 0.7 * size * _marker_area(len(codes)),
            color=colors[group],
            marker=style.class_marker(max(group - 1, 0)),
            edgecolors=style.darker(colors[group]),
            linewidths=0.4 if group and area > 8 else 0,
            rasterized=len(codes) > _VECTOR_ROWS,
            snap=False,  # Snapped to the pixels, the arms of a tiny cross have no width.
            zorder=3,
        )


def draw_mistakes(ax: Axes, xy: Array, wrong: NDArray[np.bool_], size: float) -> style.Entries:
    """Circle the misclassified rows, or a sample of them if the circles would fill the plot."""
    mistakes = np.flatnonzero(wrong & ~np.isnan(xy).any(axis=1))
    if not len(mistakes):
        return []
    ringed = sampled(mistakes, _RINGED_MISTAKES if len(xy) <= MARKER_ROWS else _RINGED_ON_DENSITY)
    # A few circles among many small markers have to be larger to be seen.
    area = size * _marker_area(min(len(xy), 20 * len(ringed)))
    ax.scatter(
        xy[ringed, 0],
        xy[ringed, 1],
        s=3 * area + 3,
        facecolors="none",
        edgecolors=style.INK,
        linewidths=0.8 if area > 10 else 0.4,
        zorder=4,
        gid="mistakes",
    )
    words = "mistake" if len(ringed) == len(mistakes) else "mistake (a sample)"
    return [(style.symbol("o", style.INK, markerfacecolor="none", markersize=8), words)]


def draw_histograms(ax: Axes, points: Points, name: str, limits: Array) -> None:
    """Draw one column's histogram for each class, over shared bins or over its categories."""
    values, codes = points.columns([name])[:, 0], points.codes
    if name in points.categories:
        edges = np.arange(len(points.categories[name]) + 1) - 0.5
    else:
        bins = int(np.clip(np.sqrt(len(values)) * 1.5, 8, 80))
        edges = np.linspace(limits[0], limits[1], bins + 1)
    colors = _colors(codes)
    for code in np.unique(codes):
        counts, _ = np.histogram(values[codes == code], edges)
        ax.stairs(counts, edges, fill=True, color=colors[code + 1], alpha=0.3, linewidth=0)
        ax.stairs(counts, edges, color=colors[code + 1], linewidth=1.1)
    ax.set_xlim(*limits)


def _colors(codes: Codes) -> list[str]:
    """Return the colour of unlabelled rows (darker if no row has a label), then each class's."""
    classes = codes.max(initial=-1) + 1
    return [style.UNLABELLED_COLOR if classes else style.MUTED, *style.class_colors(classes)]


def _marker_area(rows: int) -> float:
    return float(np.clip(1200 / max(rows, 1) ** 0.65, 2, 30))


def _draw_density(ax: Axes, xy: Array, groups: Codes, colors: list[str], limits: Array) -> None:
    side = int(np.clip(np.sqrt(len(xy) / 4), 100, 240))
    place = (xy - limits[:, 0]) / (limits[:, 1] - limits[:, 0])
    visible = ((place >= 0) & (place < 1)).all(axis=1)
    cells = (place[visible] * side).astype(np.intp) @ [1, side]
    counts = np.bincount(cells * len(colors) + groups[visible], minlength=side**2 * len(colors))
    table = counts.reshape(side, side, len(colors))
    total = table.sum(axis=2)
    # A cell is grey only if none of its rows has a label.
    table[..., 0] = 0
    image = to_rgba_array(colors)[table.argmax(axis=2)]
    image[..., 3] = (total > 0) * (0.35 + 0.65 * np.log1p(total) / np.log1p(max(total.max(), 1)))
    extent = (limits[0, 0], limits[0, 1], limits[1, 0], limits[1, 1])
    ax.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none", zorder=1)
