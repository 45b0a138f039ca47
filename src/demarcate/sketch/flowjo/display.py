"""The scales and the matrix with which FlowJo is to plot a sample, and its gates on those."""

import math
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from demarcate.data.axes import FILE, Axis, Compensation
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateError, quoted
from demarcate.sketch.flowjo.channels import FileChannels, is_time, spelt, stretched
from demarcate.sketch.gating_ml.elements import add, add_channels, attributes
from demarcate.sketch.gating_ml.standard import COMPENSATED
from demarcate.sketch.shapes import Polygon
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box

_LN10 = math.log(10)
#: The remedy for all that a workspace cannot hold.
USE_ANOTHER_FORMAT = "Save the sketch as JSON or Gating-ML."


class Side(NamedTuple):
    """One of a sketch's axes in FlowJo: the parameter's name, and the scale for FlowJo's values."""

    parameter: str
    channel: str
    scale: Scale


class Display:
    """A sample's axes. FlowJo has one matrix for a sample, and one scale for a parameter."""

    def __init__(self, gates: Sketch, channels: FileChannels) -> None:
        self._gates, self._channels = gates, channels
        matrices = {x.compensation for x in gates.axes if x.compensation}
        if len(matrices) > 1:
            raise DemarcateError("FlowJo has one matrix for a sample.", USE_ANOTHER_FORMAT)
        self._matrix = next((x for x in matrices if isinstance(x, Compensation)), None)
        self.sides = {axis.name: self._side(axis) for axis in gates.feature_axes}
        # A box is the same on every scale, so the other shapes choose first.
        self._shown: dict[str, str] = {}
        for shape in sorted(gates.shapes, key=lambda shape: isinstance(shape, Box)):
            for name in shape.features:
                self._shown.setdefault(self.sides[name].parameter, name)

    def keeps_edges(self, polygon: Polygon) -> bool:
        """Tell whether a polygon's edges are straight on FlowJo's scales too."""
        return all(
            side.scale == self.sides[self._shown[side.parameter]].scale
            and side.scale.kind != "hyperlog"
            for side in (self.sides[name] for name in polygon.features)
        )

    def add_matrix(self, parent: Element, name: str) -> None:
        """Add the matrix, unless it is left to each file."""
        if not self._matrix:
            return
        detectors = [self._channels.channel(x) for x in self._matrix.detectors]
        outputs = detectors[: len(self._matrix.outputs)]
        own = Compensation(tuple(detectors), self._matrix.matrix)
        element = add(parent, "transforms:spilloverMatrix", id=name)
        element.attrib |= {"prefix": COMPENSATED, "suffix": "", "name": name, "editable": "1"}
        element.attrib |= {"status": "FINALIZED", "spectral": str(int(outputs != detectors))}
        element.attrib |= {"weightOptAlgorithmType": "OLS"}
        add_channels(add(element, "data-type:parameters"), map(spelt, outputs), "parameter")
        stored = self._channels.converted(own, to_stored=True)
        for output, spectrum in zip(outputs, stored.matrix, strict=True):
            row = SubElement(element, "transforms:spillover", _naming(output))
            for detector, value in zip(detectors, spectrum, strict=True):
                add(row, "transforms:coefficient", value=value).attrib |= _naming(detector)

    def add_scales(self, parent: Element) -> None:
        """Add a scale for each parameter. An uncompensated one is shown like its twin."""
        shown = dict(self._shown)
        for name in self._shown.values():
            shown.setdefault(spelt(self.sides[name].channel), name)
        for parameter, name in shown.items():
            kind, numbers = self._transform(name)
            element = add(parent, f"transforms:{kind}", **numbers)
            if kind == "linear":
                channel = self.sides[name].channel
                element.set("gain", str(self._channels.unit(channel) if is_time(channel) else 1))
            add_channels(element, [parameter], "parameter")

    def _side(self, axis: Axis) -> Side:
        if axis.over is not None:
            raise DemarcateError(
                f"FlowJo has no ratio like {quoted(axis.name)}.", USE_ANOTHER_FORMAT
            )
        channel, matrix = self._channels.channel(axis.column), axis.compensation
        is_compensated = matrix == FILE
        if isinstance(matrix, Compensation):
            # FlowJo names each output after a detector, and the matrix is written so.
            for output, detector in zip(matrix.outputs, matrix.detectors, strict=False):
                if channel == self._channels.channel(output):
                    channel, is_compensated = self._channels.channel(detector), True
                    break
        parameter = spelt(COMPENSATED + channel if is_compensated else channel)
        return Side(parameter, channel, stretched(axis.scale, self._factor(channel)))

    def _factor(self, channel: str) -> float:
        """Return FlowJo's value for our value 1."""
        return 1.0 if is_time(channel) else 1 / self._channels.unit(channel)

    def _transform(self, name: str) -> tuple[str, dict[str, Any]]:
        """Return the element and the numbers of a scale."""
        scale = self.sides[name].scale
        if scale.kind == "biex":
            width = float(f"{-(100**scale.W):.12g}")
            numbers = {"maxRange": scale.T, "neg": scale.A, "width": width, "pos": scale.M}
            return "biex", {"length": 256, **numbers}
        edges = self._edges(name)
        low, high = scale.inverse(edges).tolist()
        if scale.kind in ("logicle", "hyperlog"):
            # More decades at either end leave the curve as it is.
            above = scale.M + max(edges[1] - 1, 0) * (scale.M + scale.A)
            below = min(scale.A - min(edges[0], 0) * (scale.M + scale.A), above - 2 * scale.W)
            top = high if edges[1] > 1 else scale.T
            return "logicle", {"length": 256, "T": top, "A": below, "W": scale.W, "M": above}
        if scale.kind == "linear":
            return "linear", {"minRange": low, "maxRange": high}
        if scale.kind == "log":
            return "log", {"offset": low, "decades": math.log10(high / low)}
        cofactor = scale.T / math.sinh(scale.M * _LN10)
        above = math.asinh(high / cofactor) / _LN10
        below = min(max(math.asinh(-low / cofactor) / _LN10, 0), above)
        return "fasinh", {
            "length": 256,
            "maxRange": high,
            "T": high,
            "A": below,
            "M": above,
            "W": -10,
        }

    def _edges(self, name: str) -> list[float]:
        """Return the positions of a plot's edges: the axis's clip, or else clear of all gates.

        A gate that reached an edge would hold all the events beyond it.
        """
        side, reached = self.sides[name], []
        for other, ends in self._gates.bounds().items():
            if (twin := self.sides[other]).parameter == side.parameter:
                reached += side.scale.forward(twin.scale.inverse(ends)).tolist()
        top = side.scale.forward(self._channels.top(side.channel) * self._factor(side.channel))
        low, high = min(np.nanmin(reached), 0.0), max(np.nanmax(reached), 1.0, float(top))
        margin = 0.02 * (high - low)
        free = low - margin * (low in reached), high + margin * (high in reached)
        clip = self._gates.axes_by_name[name].clip
        return [other if end is None else end for end, other in zip(clip, free, strict=True)]


def _naming(channel: str) -> dict[str, str]:
    return attributes("data-type", {"parameter": spelt(channel)})
