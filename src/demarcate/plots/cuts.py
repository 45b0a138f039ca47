"""Any sketch over rows in their classes' colours: its regions, or a panel for each shape."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demarcate.display import counted
from demarcate.plots import style
from demarcate.plots.data import density_note, draw_histograms, draw_rows, row_entries, undrawn_note
from demarcate.plots.points import Points, read_points
from demarcate.plots.projections import projection
from demarcate.sketch import Shape, Sketch

_GRID, _FILL = 600, 0.2
_MOST_PANELS, _PANEL_INCHES = 12, 3.2
_SMALL_MARKERS = 0.6


def cuts_figure(sketch: Sketch, X: Any, y: Any = None, *, title: str | None = None) -> Figure:
    """Return a figure of a sketch, such as `simplify` makes, over rows coloured by their labels.

    Without `y`, the colours are the sketch's own answers.
    A sketch on two features is drawn as its classes' regions. Any other gets a panel for each
    shape, from the top one down, with the rows that are still open when its turn comes.
    """
    points = read_points(sketch.positions(X), sketch.predict(X) if y is None else y)
    categories = {axis.name: axis.categories for axis in sketch.feature_axes if axis.categories}
    points = replace(points, categories=categories)
    if len(sketch.features) == 2:
        figure = style.NotebookFigure((7.0, 5.2))
        notes = [_draw_regions(figure.subplots(), sketch, points)]
    else:
        turns = list(_turns(sketch, sketch.masks(X)))
        columns = min(len(turns), max(3, math.ceil(math.sqrt(min(len(turns), _MOST_PANELS)))))
        rows = math.ceil(min(len(turns), _MOST_PANELS) / columns)
        figure = style.NotebookFigure((_PANEL_INCHES * columns + 1.6, _PANEL_INCHES * rows + 0.4))
        for place, (shape, is_open) in enumerate(turns[:_MOST_PANELS], 1):
            _draw_turn(figure.add_subplot(rows, columns, place), shape, points, is_open)
        more = len(turns) - _MOST_PANELS
        notes = [
            "Each panel has the rows that are still open. The shaded side holds.",
            f"Not shown: {counted(more, 'shape')}." if more > 0 else "",
        ]
    if title:
        figure.suptitle(style.shorten(title, 80), parse_math=False)
    style.add_note(figure, *notes, density_note(points))
    style.add_legend(figure, row_entries(points), points.label_name)
    return figure


def _draw_regions(ax: Axes, sketch: Sketch, points: Points) -> str:
    """Draw the regions and the rows, and return a note of the rows that are not drawn."""
    shown = sketch.features
    box = points.limits(shown)
    x, y = (np.linspace(low, high, _GRID) for low, high in box)
    places = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    index = sketch.without_axes().predict_index(places, shown).reshape(_GRID, _GRID)
    # A label that no row has, such as "not quasar", is white like no label at all.
    tints = np.vstack([style.tints(len(points.classes) or 1), np.zeros(3)])
    colors = 1 - _FILL * tints[np.append(points.classes.positions(sketch.labels), -1)]
    ax.imshow(
        colors[index], extent=(x[0], x[-1], y[0], y[-1]), origin="lower", aspect="auto", zorder=0
    )
    for position in np.unique(index)[1:]:
        ax.contour(x, y, index == position, [0.5], colors=style.INK, linewidths=1.2, zorder=3.5)
    draw_rows(ax, points.places(shown), points.codes, box)
    points.frame(ax, shown, box)
    return undrawn_note(points, shown, box)


def _turns(
    sketch: Sketch, masks: np.ndarray, parent: int | None = None, is_open: Any = True
) -> Iterator[tuple[Shape, np.ndarray]]:
    """Yield each shape with a mask of its parent's rows that no shape above it has labelled."""
    is_open = np.broadcast_to(is_open, len(masks))
    for at in reversed([at for at, own in enumerate(sketch.parents) if own == parent]):
        if (shape := sketch.shapes[at]).features:
            yield shape, is_open
        yield from _turns(sketch, masks, at, is_open & masks[:, at])
        if shape.label is not None:
            is_open = is_open & ~masks[:, at]


def _draw_turn(ax: Axes, shape: Shape, points: Points, is_open: np.ndarray) -> None:
    shown = list(shape.features[:2])
    own = replace(points, values=points.values[is_open], codes=points.codes[is_open])
    has_values = (~np.isnan(own.columns(shown))).any(axis=0).all()
    box = (own if has_values else points).limits(shown)
    path = projection(shape, shown, box)
    look: dict[str, Any] = {"facecolor": (style.INK, 0.08), "edgecolor": style.INK, "zorder": 4}
    if len(shown) == 1:
        draw_histograms(ax, own, shown[0], box[0])
        ax.axvspan(*path[:, 0], **look)
        points.frame(ax, [*shown, ""], width=30, ticks=5)
        ax.set(xlim=box[0], ylabel="rows")
    else:
        draw_rows(ax, own.places(shown), own.codes, box, _SMALL_MARKERS)
        ax.fill(*path.T, **look)
        points.frame(ax, shown, box, width=30, ticks=5)
    rows = counted(len(own.codes), "row") + (f" in {shape.within}" if shape.within else "")
    gives = None if shape.label is None else f'gives "{shape.label}"'
    style.add_title(ax, " ".join(filter(None, [shape.name, gives])) + f"\n{rows}", 36)
