"""Drawing one panel of a gating figure: the density of some rows, and the shapes on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from scipy.ndimage import gaussian_filter

from demarcate.data.scales import Scale
from demarcate.display import percent
from demarcate.plots import style
from demarcate.plots.points import Array, padded_range
from demarcate.plots.projections import projection
from demarcate.plots.ticks import set_scale_ticks
from demarcate.sketch import Box, Combination, Line, Not, Shape

_BINS = 200
_MOST_POINTS = 20_000
_OUTLINE = "#b2182b"
_HALO = [withStroke(linewidth=2.6, foreground="white")]


@dataclass(frozen=True)
class GateView:
    """How one feature is shown. `display` is applied on top of the axis's own scale."""

    name: str
    caption: str
    values: Array
    scale: Scale
    display: Scale


def draw_panel(
    ax: Axes,
    views: list[GateView],
    held: np.ndarray,
    shapes: list[tuple[Shape, float]],
    earlier: list[Shape],
    limits: Array,
    noun: str,
) -> None:
    """Draw the `held` rows, the shapes with their fractions of them, and `earlier` ones in grey."""
    points = np.column_stack([view.display.forward(view.values[held]) for view in views])
    points = points[np.isfinite(points).all(axis=1)]
    limits = limits.copy()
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
    style.frame(ax, [*(view.caption for view in views), noun][:2], frame, width=48, ticks=4)
    for label in ax.xaxis.label, ax.yaxis.label:
        label.set_fontsize("small" if len(label.get_text()) <= 38 else "x-small")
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

    for number, shape in enumerate(x for x in earlier if x.features):
        ax.plot(*outline(shape, number).T, color=style.MUTED, lw=1, path_effects=_HALO)
    for number, (shape, fraction) in enumerate(shapes):
        if isinstance(shape, Not):  # It has no outline, and comes last.
            rule = "" if _rule(shape) == shape.name else f": {style.shorten(_rule(shape), 20)},"
            _write(ax, f"{called(shape)}{rule} {percent(fraction)}", 0, 0.96, taken)
            continue
        path = outline(shape, number)
        dashes = "solid" if len(shape.features) <= 2 else "dashed"
        ax.plot(*path.T, color=_OUTLINE, ls=dashes, lw=1.2, path_effects=_HALO, gid="drawing")
        if isinstance(shape, Line):  # An outline does not tell which side it is.
            ax.fill(*path.T, color=_OUTLINE, alpha=0.08, linewidth=0)
        _write_fraction(ax, (path - frame[:, 0]) / np.ptp(frame, axis=1), shape, fraction, taken)


def view_limits(view: GateView, held: np.ndarray, shapes: list[Shape]) -> Array:
    """Return a range that holds nearly all rows, and the shapes unless they reach far beyond."""
    values = view.display.forward(view.values[held])
    values = values[np.isfinite(values)]
    drawn = np.concatenate(
        [x.bounds()[:, x.features.index(view.name)] for x in shapes if x.features]
    )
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
    low, high = np.clip([path.min(axis=0, initial=1), path.max(axis=0, initial=0)], 0, 1)
    top = min(high[1] + 0.035, 0.96)
    if isinstance(shape, Box) and len(shape.features) > 1 and high[1] - low[1] > 0.2:
        top = high[1] - 0.04  # Above it lies the next quadrant.
    _write(ax, f"{called(shape)} {percent(fraction)}", (low[0] + high[0]) / 2, top, taken)


def _write(ax: Axes, text: str, x: float, top: float, taken: list[Array]) -> None:
    """Write a text at a place in fractions of the axes, or on the next line that is not `taken`."""
    half_width = min(0.0125 * len(text), 0.48)
    x = np.clip(x, half_width + 0.01, 0.99 - half_width)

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


def draw_bars(ax: Axes, shapes: list[tuple[Shape, float]], noun: str) -> None:
    """Draw the fractions of some combinations."""
    percentages = np.nan_to_num([100 * fraction for _, fraction in shapes])
    ax.barh(range(len(shapes)), percentages, 0.8, color=style.class_colors(1)[0], alpha=0.3)
    for row, (shape, fraction) in enumerate(shapes):
        assert isinstance(shape, Combination)
        text = f"{called(shape)} {percent(fraction)}\n{style.shorten(_rule(shape), 48)}"
        ax.text(
            2, row, text, va="center", size="x-small", parse_math=False, clip_on=True, gid="share"
        )
    style.frame(ax, [f"% of {noun}", ""], np.array([[0, 100], [max(len(shapes), 5) - 0.5, -0.5]]))
    ax.set_yticks([])


def _rule(shape: Combination) -> str:
    operands = [*shape.of, *(f"not {name}" for name in shape.negated)]
    rule = (" and " if shape.kind == "and" else " or ").join(operands)
    if shape.kind != "not":
        return rule
    return f"not ({rule})" if len(operands) > 1 else f"not {rule}"


def called(shape: Shape) -> str:
    """Return what a figure calls a shape."""
    return style.shorten(shape.name or (shape.kind if shape.label is None else shape.label), 24)
