"""Drawing a sketch, alone or over a model's regions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike

from demarcate.data.classes import Classes
from demarcate.errors import DemarcateError
from demarcate.plots import style
from demarcate.plots.data import density_note, draw_rows, row_entries, undrawn_note
from demarcate.plots.points import Array, padded_range, read_points
from demarcate.plots.ranking import shown_features
from demarcate.sketch import Line, Shape, Sketch

_FILL = 0.22


def plot_sketch(
    sketch: Sketch,
    X: Any = None,
    y: Any = None,
    features: Sequence[str] | None = None,
    *,
    limits: ArrayLike | None = None,
    title: str | None = None,
    legend: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot the shapes that a sketch has on one pair of columns, over rows if they are given.

    `features` defaults to the first shape's columns. The other parameters are as for `plot_data`.
    """
    if not is_plain(sketch):
        raise DemarcateError("This sketch has axes, nesting or boxes. Plot it with gating_figure.")
    points = read_points(pd.DataFrame(columns=sketch.features) if X is None else X, y, None, sketch)
    shown = shown_features(points, sketch.shapes[0].features if features is None else features)
    reach = np.vstack([points.usual(shown), *(path for _, path in _outlines(sketch, shown))])
    box = padded_range(reach) if limits is None else points.limits(shown, limits)

    ax = style.axes_or_new(ax)
    fills = 1 - _FILL * style.tints(len(points.classes))
    if sketch.otherwise is not None:
        ax.set_facecolor(tuple(fills[points.classes.position(sketch.otherwise)]))
    for shape, path in _paths(sketch, shown, box):
        fill = fills[points.classes.position(shape.label)]
        ax.fill(*path.T, color=tuple(fill), linewidth=0, zorder=0)
    draw_rows(ax, points.places(shown), points.codes, box)
    draw_outlines(ax, sketch, shown, points.classes, box, "solid")
    points.frame(ax, shown, box)
    style.add_title(ax, title or "")
    style.add_note(
        ax, undrawn_note(points, shown, box), hidden_note(sketch, shown), density_note(points)
    )
    if legend:
        style.add_legend(ax, row_entries(points), points.label_name)
    return ax


def is_plain(sketch: Sketch) -> bool:
    """Tell whether a sketch's outlines on the columns themselves say all about it."""
    return sketch.is_unnested and not sketch.axes


def draw_outlines(
    ax: Axes, sketch: Sketch, shown: list[str], classes: Classes, limits: Array, dashes: Any
) -> style.Entries:
    """Outline a sketch's shapes on the shown columns in the colours of their classes."""
    colors = style.class_colors(len(classes))
    for shape, path in _paths(sketch, shown, limits):
        ax.plot(
            *path.T,
            color=style.darker(colors[classes.position(shape.label)]),
            linestyle=dashes,
            linewidth=1.4,
            path_effects=[withStroke(linewidth=2.8, foreground="white")],
            zorder=5,
            gid="drawing",
        )
    return [(Line2D([], [], color=style.MUTED, linestyle=dashes, linewidth=1.4), "drawing")]


def hidden_note(sketch: Sketch, shown: list[str]) -> str:
    """Return a note of how many shapes lie on other columns, if any do."""
    hidden = sum({*shape.features} != {*shown} for shape in sketch.shapes)
    return f"Shapes on other columns, not shown: {hidden}." if hidden else ""


def _outlines(sketch: Sketch, shown: list[str]) -> list[tuple[Shape, Array]]:
    """Return the shapes on the shown columns, each with its outline in the plot's column order."""
    found = [
        (shape, shape.outline()[:, [shape.features.index(name) for name in shown]])
        for shape in sketch.shapes
        if {*shape.features} == {*shown}
    ]
    if not found:
        pairs = dict.fromkeys(" and ".join(shape.features) for shape in sketch.shapes)
        raise DemarcateError(
            f"The sketch has no shape on {' and '.join(shown)}. Plot one of: {'; '.join(pairs)}."
        )
    return found


def _paths(sketch: Sketch, shown: list[str], limits: Array) -> Iterator[tuple[Shape, Array]]:
    """Yield closed outlines. A line's half-plane becomes a box that reaches past the limits."""
    middle, half = limits.mean(axis=1), np.diff(limits).ravel() / 2
    for shape, path in _outlines(sketch, shown):
        if isinstance(shape, Line):
            start, end = (path - middle) / half @ [1, 1j]
            # Swapping the columns mirrors the plane, which turns left into right.
            along = (end - start) / abs(end - start) * (1 if [*shape.features] == shown else -1)
            height = (start / along).imag
            near, far = 1j * height, 1j * (max(height, 0) + 2)
            box = along * np.array([near - 2, near + 2, far + 2, far - 2, near - 2])
            yield shape, middle + half * np.column_stack([box.real, box.imag])
        else:
            yield shape, path
