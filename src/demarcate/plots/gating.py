"""A nested sketch as a sequence of density panels, each showing the rows of a parent shape."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from scipy.ndimage import gaussian_filter

from demarcate.data.axes import Axis
from demarcate.data.columns import column_positions, feature_names, find_name, markers_of
from demarcate.data.scales import Scale
from demarcate.display import percent
from demarcate.errors import DemarcateError, listed
from demarcate.limits import MAX_PANELS, check_limit
from demarcate.plots import style
from demarcate.plots.points import Array, padded_range
from demarcate.plots.projections import projection
from demarcate.plots.ticks import set_scale_ticks
from demarcate.problems import Option, Phrase
from demarcate.sketch import Box, Combination, Line, Shape, Sketch

_INCHES = 3.3
_BINS = 200
_MOST_POINTS = 20_000
_OUTLINE = "#b2182b"
_HALO = [withStroke(linewidth=2.6, foreground="white")]


@dataclass(frozen=True)
class _View:
    """How one feature is shown. `display` is applied on top of the axis's own scale."""

    name: str
    caption: str
    values: Array
    scale: Scale
    display: Scale


def gating_figure(
    sketch: Sketch,
    X: Any,
    features: Sequence[str] | None = None,
    *,
    title: str | None = None,
    before: Sketch | None = None,
) -> Figure:
    """Return a panel for each parent and pair of axes, with its rows' density and its shapes.

    Each shape is marked with its fraction of the parent's rows. A range gets a histogram, a shape
    on more than two axes is projected on pairs of them, and combinations get bars.

    Parameters
    ----------
    X : DataFrame, array, or iterator of DataFrames
        The frames of an iterator are pooled, each compensated by its own matrix.
    features : list of str, optional
        Show only the panels whose axes are among these.
    before : Sketch, optional
        The sketch that this one was adapted from. Its shapes are outlined in grey.
    """
    panels = _panels(sketch, features)
    frames = X if isinstance(X, Iterator) else [X]
    first = None
    mask_parts, value_parts = [], []
    for frame in frames:
        if first is None:
            first = frame
        mask_parts.append(sketch.masks(frame))
        value_parts.append(sketch.positions(frame).to_numpy(np.float32))
    if not sum(map(len, mask_parts)):
        raise DemarcateError("There are no rows to plot.")
    masks = np.concatenate(mask_parts)
    values = np.concatenate(value_parts)
    views = {
        axis.name: _view(axis, column, first)
        for axis, column in zip(sketch.feature_axes, values.T, strict=True)
    }

    columns = len(panels) if len(panels) <= 4 else max(3, math.ceil(math.sqrt(len(panels))))
    rows = math.ceil(len(panels) / columns)
    inches = _INCHES if len(panels) > 1 else 1.5 * _INCHES
    figure = style.NotebookFigure((inches * columns, inches * rows + 0.3))
    for place, ((parent, shown), positions) in enumerate(panels.items(), 1):
        ax = figure.add_subplot(rows, columns, place)
        held = np.ones(len(masks), bool) if parent is None else masks[:, parent]
        count = int(held.sum())
        shapes = [(sketch.shapes[at], masks[:, at].sum() / (count or math.nan)) for at in positions]
        if shown:
            earlier = [before.shapes[at] for at in positions] if before else []
            _draw_panel(ax, [views[name] for name in shown], held, shapes, earlier)
        else:
            _draw_bars(ax, shapes)
        name = "All rows" if parent is None else _called(sketch.shapes[parent])
        style.add_title(ax, f"{name} ({count:,})", 36)
    if title:
        figure.suptitle(style.shorten(title, 30 * columns + 20), parse_math=False)
    style.add_note(
        figure,
        "Percentages are of each panel's rows.",
        "Outliers are drawn at the edge.",
        "Grey outlines are the shapes before they moved." if before else "",
    )
    return figure


def _panels(
    sketch: Sketch, features: Sequence[str] | None
) -> dict[tuple[int | None, tuple[str, ...]], list[int]]:
    """Return the shapes of each panel, under its parent and its axes. Parents come first."""
    chosen = {sketch.features[at] for at in column_positions(features or (), sketch.features)}
    paths: dict[int | None, tuple[int, ...]] = {None: ()}
    for at in sketch.order:
        paths[at] = (*paths[sketch.parents[at]], at)
    panels: dict[tuple[int | None, tuple[str, ...]], list[int]] = {}
    for at in sorted(sketch.order, key=lambda at: (paths[sketch.parents[at]], at)):
        own, parent = sketch.shapes[at].features, sketch.parents[at]
        pairs = [own[: start + 2][-2:] for start in range(0, len(own), 2)]
        for pair in pairs or [()]:
            if not chosen or (pair and chosen.issuperset(pair)):
                shown = pair[::-1] if (parent, pair[::-1]) in panels else pair
                panels.setdefault((parent, shown), []).append(at)
    if not panels:
        raise DemarcateError(f"No panel lies on {listed(features or ())} alone. Choose other axes.")
    check_limit(
        len(panels), MAX_PANELS, "panels", Phrase("Choose some axes with {}.", Option("columns"))
    )
    return panels


def _view(axis: Axis, values: Array, X: Any) -> _View:
    names = feature_names(X)
    caption = axis.name
    display = Scale()
    at = find_name(axis.column, names) if axis.over is None else None
    column = None if at is None else names[at]
    if (marker := markers_of(names).get(column or "")) and marker not in caption:
        caption = f"{marker} ({caption})"
    # FlowJo gives gates in a channel's own units, in which the dim populations would be a dot.
    if axis.scale == Scale() and column in getattr(X, "attrs", {}).get("fluorescence", ()):
        finite = values[np.isfinite(values)]
        top = float(finite.max(initial=1))
        negative = finite[finite < 0]
        linear = -float(np.quantile(negative, 0.05)) if len(negative) else 0.0
        width = (4.5 - math.log10(top / linear)) / 2 if linear else 0.0
        display = Scale("logicle", T=top, W=min(max(width, 0.25), 2.0), M=4.5)
    return _View(axis.name, caption, values, axis.scale if display == Scale() else display, display)


def _draw_panel(
    ax: Axes,
    views: list[_View],
    held: np.ndarray,
    shapes: list[tuple[Shape, float]],
    earlier: list[Shape],
) -> None:
    points = np.column_stack([view.display.forward(view.values[held]) for view in views])
    points = points[np.isfinite(points).all(axis=1)]
    limits = np.array(
        [_limits(view, column, shapes) for view, column in zip(views, points.T, strict=True)]
    )
    limits[1:, 1] += 0.04 * np.ptp(limits[1:], axis=1)  # Room for a name above the top shape.
    inset = 0.004 * np.ptp(limits, axis=1)
    points = np.clip(points, limits[:, 0] + inset, limits[:, 1] - inset)
    if len(views) == 1:
        counts, edges = np.histogram(points, min(_BINS, 20 + len(points) // 50), limits[0])
        ax.stairs(counts, edges, fill=True, color=style.class_colors(1)[0], alpha=0.6)
        frame = np.vstack([limits, [0, 1.3 * max(counts.max(), 1)]])
    else:
        frame = limits
        _draw_density(ax, points, frame)
    style.frame(ax, [*(view.caption for view in views), "rows"][:2], frame, width=36, ticks=4)
    for view, axis, ends in zip(views, (ax.xaxis, ax.yaxis), limits, strict=False):
        set_scale_ticks(axis, view.scale, ends)

    box = np.array([view.display.inverse(ends) for view, ends in zip(views, limits, strict=True)])
    taken: list[Array] = []

    def outline(shape: Shape, number: int) -> Array:
        path = projection(shape, [view.name for view in views], box)
        path = np.column_stack(
            [view.display.forward(column) for view, column in zip(views, path.T, strict=True)]
        )
        if len(views) == 1:
            # A range is a bracket over the histogram, at a height of its own.
            height = frame[1, 1] * (0.88 - 0.13 * (number % 6))
            path = np.column_stack(
                [path[[0, 0, 0, 1, 1, 1], 0], height * np.array([0, 1, 1, 1, 1, 0])]
            )
        return path

    for number, shape in enumerate(earlier):
        ax.plot(*outline(shape, number).T, color=style.MUTED, lw=1, path_effects=_HALO)
    for number, (shape, fraction) in enumerate(shapes):
        path = outline(shape, number)
        dashes = "solid" if len(shape.features) <= 2 else "dashed"
        ax.plot(*path.T, color=_OUTLINE, ls=dashes, lw=1.2, path_effects=_HALO, gid="drawing")
        if isinstance(shape, Line):  # An outline does not tell which side it is.
            ax.fill(*path.T, color=_OUTLINE, alpha=0.08, linewidth=0)
        _write_fraction(ax, (path - frame[:, 0]) / np.ptp(frame, axis=1), shape, fraction, taken)


def _limits(view: _View, values: Array, shapes: list[tuple[Shape, float]]) -> Array:
    """Return a range that holds nearly all rows, and the shapes unless they reach far beyond."""
    drawn = np.concatenate([x.bounds()[:, x.features.index(view.name)] for x, _ in shapes])
    drawn = view.display.forward(drawn)
    if len(values):
        low, high = np.quantile(values, [0.001, 0.999])
        near = drawn[abs(drawn - (low + high) / 2) <= 2 * (high - low)] if high > low else drawn
        drawn = np.append(near, [low, high])
    return padded_range(drawn[:, None])[0]


def _draw_density(ax: Axes, points: Array, limits: Array) -> None:
    counts, *edges = np.histogram2d(points[:, 0], points[:, 1], _BINS, limits)
    density = np.sqrt(gaussian_filter(counts, 2 if len(points) > _MOST_POINTS else 4))
    look: dict[str, Any] = {"cmap": "viridis", "vmin": 0, "gid": "density"}
    if len(points) > _MOST_POINTS:
        image = np.where(counts > 0, density, np.nan).T
        (left, right), (bottom, top) = limits
        ax.imshow(image, extent=(left, right, bottom, top), origin="lower", aspect="auto", **look)
    elif len(points):
        cells = (np.searchsorted(e[1:-1], x) for e, x in zip(edges, points.T, strict=True))
        own = density[tuple(cells)]
        order, size = own.argsort(), np.clip(6000 / len(points), 1, 12)
        x, y = points[order].T
        ax.scatter(x, y, s=size, c=own[order], linewidths=0, rasterized=True, **look)


def _write_fraction(
    ax: Axes, path: Array, shape: Shape, fraction: float, taken: list[Array]
) -> None:
    """Write a shape's name and percentage atop its outline, which is in fractions of the axes."""
    text = f"{_called(shape)} {percent(fraction)}"
    half_width = min(0.0125 * len(text), 0.48)
    low, high = np.clip([path.min(axis=0, initial=1), path.max(axis=0, initial=0)], 0, 1)
    x = np.clip((low[0] + high[0]) / 2, half_width + 0.01, 0.99 - half_width)
    top = min(high[1] + 0.035, 0.96)
    if isinstance(shape, Box) and len(shape.features) > 1 and high[1] - low[1] > 0.2:
        top = high[1] - 0.04  # Above it lies the next quadrant.

    def is_free(y: float) -> bool:
        return all(
            abs(x - other_x) > half_width + other_half_width or abs(y - other_y) > 0.06
            for other_x, other_y, other_half_width in taken
        )

    # Line by line downward, and on from the top of the panel.
    heights = (top - 0.065 * np.arange(14) - 0.03) % 0.94 + 0.03
    y = next(filter(is_free, heights), top)
    taken.append(np.array([x, y, half_width]))
    ax.text(
        x,
        y,
        text,
        transform=ax.transAxes,
        ha="center",
        va="center",
        fontsize="x-small",
        color=style.INK,
        bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
        parse_math=False,
        in_layout=False,
        gid="share",
    )


def _draw_bars(ax: Axes, shapes: list[tuple[Shape, float]]) -> None:
    percentages = np.nan_to_num([100 * fraction for _, fraction in shapes])
    ax.barh(range(len(shapes)), percentages, 0.8, color=style.class_colors(1)[0], alpha=0.3)
    for row, (shape, fraction) in enumerate(shapes):
        assert isinstance(shape, Combination)
        operands = [*shape.of, *(f"not {name}" for name in shape.negated)]
        rule = (" and " if shape.kind == "and" else " or ").join(operands)
        rule = f"not ({rule})" if shape.kind == "not" else rule
        text = f"{_called(shape)} {percent(fraction)}\n{style.shorten(rule, 48)}"
        ax.text(
            2, row, text, va="center", size="x-small", parse_math=False, clip_on=True, gid="share"
        )
    style.frame(ax, ["% of rows", ""], np.array([[0, 100], [max(len(shapes), 5) - 0.5, -0.5]]))
    ax.set_yticks([])


def _called(shape: Shape) -> str:
    return style.shorten(shape.name or (shape.kind if shape.label is None else shape.label), 24)
