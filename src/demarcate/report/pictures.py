"""Each tube's panels as pictures, on axes that are the same for all tubes."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from demarcate.data.scales import Scale
from demarcate.plots.gate_drawing import called
from demarcate.plots.gating import GatedSample, GatePanel
from demarcate.tables.study.tubes import Tube

_INCHES, _DOTS_PER_INCH = 2.8, 150
PIXELS = round(_INCHES * _DOTS_PER_INCH)


class Picture(NamedTuple):
    """One panel of one tube: its parent and that one's size, its gates, and a PNG as a URL."""

    title: str
    gates: str
    url: str


def draw_tubes(
    tubes: Sequence[Tube], on_progress: Callable[[int, int], None]
) -> list[dict[GatePanel, Picture]]:
    """Return each tube's pictures. One tube's events are in memory at a time."""
    displays: dict[str, Scale] = {}

    def gated(tube: Tube) -> GatedSample:
        assert tube.gates
        before = tube.drawn if tube.gates.adaptation else None
        sample = GatedSample(tube.gates, tube.events(), None, before, displays)
        displays.update(sample.displays)
        return sample

    def axes_of(sample: GatedSample, panel: GatePanel) -> tuple[object, ...]:
        return panel, *(sample.views[name].scale for name in panel.shown)

    limits: dict[object, np.ndarray] = {}
    for sample in map(gated, tubes):
        for panel in sample.panels:
            own = sample.limits(panel)
            both = np.hstack([own, limits.get(axes_of(sample, panel), own)])
            limits[axes_of(sample, panel)] = np.column_stack([both.min(axis=1), both.max(axis=1)])
    pictures: list[dict[GatePanel, Picture]] = []
    for tube, sample in zip(tubes, map(gated, tubes), strict=True):
        assert tube.gates
        pictures.append({})
        for panel, places in sample.panels.items():
            gates = ", ".join(called(tube.gates.shapes[at]) for at in places)
            url = _png(sample, panel, limits[axes_of(sample, panel)])
            pictures[-1][panel] = Picture(sample.title(panel), gates, url)
        on_progress(len(pictures), len(tubes))
    return pictures


def _png(sample: GatedSample, panel: GatePanel, limits: np.ndarray) -> str:
    figure = Figure((_INCHES, _INCHES), _DOTS_PER_INCH)
    sample.draw(figure.add_axes((0.2, 0.16, 0.77, 0.77)), panel, limits)
    canvas, content = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    # A palette makes the file a third as large.
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(content, "png")
    return "data:image/png;base64," + base64.b64encode(content.getvalue()).decode()
