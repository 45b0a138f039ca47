"""A nested sketch as a sequence of density panels, each showing the rows of a parent shape."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from demarcate.data.axes import FILE, Axis
from demarcate.data.columns import column_positions, feature_names, find_name, markers_of
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateError, listed
from demarcate.limits import MAX_PANELS, check_limit
from demarcate.plots import style
from demarcate.plots.gate_drawing import GateView, draw_bars, draw_panel, view_limits
from demarcate.plots.points import Array
from demarcate.problems import Option, Phrase
from demarcate.sketch import Not, Sketch
from demarcate.sketch.gating_ml.standard import COMPENSATED

_INCHES = 3.3


class GatePanel(NamedTuple):
    """The name of a parent, or None for all rows, and the axes. A panel of bars has none."""

    parent: str | None
    shown: tuple[str, ...]


class GatedSample:
    """A sample's rows in a sketch, ready to be drawn panel by panel.

    Parameters
    ----------
    sketch, X, features, before
        As for `gating_figure`.
    displays : dict, optional
        The `displays` of another sample, so that both are shown alike.

    Attributes
    ----------
    panels : dict
        The positions of each panel's shapes in the sketch. Parents come first.
    noun : str
        What the rows are called.
    """

    def __init__(
        self,
        sketch: Sketch,
        X: Any,
        features: Sequence[str] | None = None,
        before: Sketch | None = None,
        displays: Mapping[str, Scale] | None = None,
    ) -> None:
        self._sketch, self._before = sketch, before
        self.panels = _panels(sketch, features)
        first, mask_parts, value_parts = None, [], []
        for frame in X if isinstance(X, Iterator) else [X]:
            first = frame if first is None else first
            mask_parts.append(sketch.masks(frame))
            value_parts.append(sketch.positions(frame).to_numpy(np.float32))
        if not sum(map(len, mask_parts)):
            raise DemarcateError("There are no rows to plot.")
        self._masks = np.concatenate(mask_parts)
        self.noun = "events" if "fluorescence" in getattr(first, "attrs", {}) else "rows"
        self.views = {
            axis.name: _view(axis, values, first, (displays or {}).get(axis.name))
            for axis, values in zip(sketch.feature_axes, np.concatenate(value_parts).T, strict=True)
        }

    @property
    def displays(self) -> dict[str, Scale]:
        """The scales that were chosen for fluorescence channels that have none."""
        return {name: x.display for name, x in self.views.items() if x.display != Scale()}

    def title(self, panel: GatePanel) -> str:
        """Return the name of a panel's parent, and the number of its rows."""
        name = style.shorten(panel.parent or f"All {self.noun}", 24)
        return f"{name} ({np.count_nonzero(self._held(panel)):,})"

    def limits(self, panel: GatePanel) -> Array:
        """Return the range of each of a panel's axes that shows its rows and its shapes."""
        shapes, held = [self._sketch.shapes[at] for at in self.panels[panel]], self._held(panel)
        return np.reshape([view_limits(self.views[x], held, shapes) for x in panel.shown], (-1, 2))

    def draw(self, ax: Axes, panel: GatePanel, limits: Array | None = None) -> None:
        """Draw a panel without its title, on its own `limits` unless others are given."""
        held, positions = self._held(panel), self.panels[panel]
        count = np.count_nonzero(held) or math.nan
        shapes = [(self._sketch.shapes[at], self._masks[:, at].sum() / count) for at in positions]
        if not panel.shown:
            draw_bars(ax, shapes, self.noun)
            return
        earlier = [self._before.shapes[at] for at in positions] if self._before else []
        views = [self.views[name] for name in panel.shown]
        limits = self.limits(panel) if limits is None else limits
        draw_panel(ax, views, held, shapes, earlier, limits, self.noun)

    def _held(self, panel: GatePanel) -> np.ndarray:
        parent = self._sketch.parents[self.panels[panel][0]]
        return np.ones(len(self._masks), bool) if parent is None else self._masks[:, parent]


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
    on more than two axes is projected on pairs of them, and combinations get bars. A `Not`
    is named in the panel of a shape that it negates.

    Parameters
    ----------
    X : DataFrame, array, or iterator of DataFrames
        The frames of an iterator are pooled, each compensated by its own matrix.
    features : list of str, optional
        Show only the panels whose axes are among these.
    before : Sketch, optional
        The sketch that this one was adapted from. Its shapes are outlined in grey.
    """
    sample = GatedSample(sketch, X, features, before)
    count = len(sample.panels)
    check_limit(count, MAX_PANELS, "panels", Phrase("Choose some axes with {}.", Option("columns")))
    columns = count if count <= 4 else max(3, math.ceil(math.sqrt(count)))
    rows = math.ceil(count / columns)
    inches = _INCHES if count > 1 else 1.5 * _INCHES
    figure = style.NotebookFigure((inches * columns, inches * rows + 0.3))
    for place, panel in enumerate(sample.panels, 1):
        sample.draw(ax := figure.add_subplot(rows, columns, place), panel)
        style.add_title(ax, sample.title(panel), 36)
    if title:
        figure.suptitle(style.shorten(title, 30 * columns + 20), parse_math=False)
    style.add_note(
        figure,
        f"Percentages are of each panel's {sample.noun}.",
        "Outliers are drawn at the edge.",
        "Grey outlines are the shapes before they moved." if before else "",
    )
    return figure


def _panels(sketch: Sketch, features: Sequence[str] | None) -> dict[GatePanel, list[int]]:
    chosen = {sketch.features[at] for at in column_positions(features or (), sketch.features)}
    paths: dict[int | None, tuple[int, ...]] = {None: ()}
    for at in sketch.order:
        paths[at] = (*paths[sketch.parents[at]], at)
    panels: dict[GatePanel, list[int]] = {}

    def rank(at: int) -> tuple[Any, ...]:
        return paths[sketch.parents[at]], isinstance(sketch.shapes[at], Not), at

    for at in sorted(sketch.order, key=rank):
        shape = sketch.shapes[at]
        own, parent = shape.features, shape.within
        pairs = [own[: start + 2][-2:] for start in range(0, len(own), 2)]
        if isinstance(shape, Not):
            pairs = [
                panel.shown
                for panel, places in panels.items()
                if panel.parent == parent and any(sketch.shapes[x].name in shape.of for x in places)
            ][:1]
        for pair in pairs or [()]:
            if not chosen or (pair and chosen.issuperset(pair)):
                shown = pair[::-1] if (parent, pair[::-1]) in panels else pair
                panels.setdefault(GatePanel(parent, shown), []).append(at)
    if not panels:
        raise DemarcateError(f"No panel lies on {listed(features or ())} alone. Choose other axes.")
    return panels


def _view(axis: Axis, values: Array, X: Any, display: Scale | None) -> GateView:
    names, attrs = feature_names(X), getattr(X, "attrs", {})
    at = find_name(axis.column, names) if axis.over is None else None
    column = None if at is None else names[at]
    caption = axis.name.removeprefix(COMPENSATED) if column and axis.compensation else axis.name
    if (marker := markers_of(names).get(column or "")) and marker not in caption:
        caption = f"{marker} ({caption})"
    if _is_compensated(axis, column, attrs):
        caption = f"{style.shorten(caption, 34)}, compensated"
    # FlowJo's Gating-ML has a channel's own units, in which the dim populations would be a dot.
    if axis.scale != Scale() or column not in attrs.get("fluorescence", ()):
        return GateView(axis.name, caption, values, axis.scale, Scale())
    display = display or _display(values)
    return GateView(axis.name, caption, values, display, display)


def _is_compensated(axis: Axis, column: str | None, attrs: Mapping[str, Any]) -> bool:
    if axis.compensation != FILE:
        return bool(axis.compensation)
    detectors = attrs.get("compensation", {}).get("detectors", ())
    return column in detectors or bool(detectors and axis.over)


def _display(values: Array) -> Scale:
    """Return the logicle whose linear part holds the negative values."""
    finite = values[np.isfinite(values)]
    top, negative = float(finite.max(initial=1)), finite[finite < 0]
    linear = -float(np.quantile(negative, 0.05)) if len(negative) else 0.0
    width = (4.5 - math.log10(top / linear)) / 2 if linear else 0.0
    return Scale("logicle", T=top, W=min(max(width, 0.25), 2.0), M=4.5)
