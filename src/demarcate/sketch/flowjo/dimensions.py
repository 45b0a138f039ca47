"""Reading a sample's parameters as axes, with their scales and the sample's matrix."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from demarcate.data.axes import FILE, Axis, Compensation
from demarcate.data.scales import PARAMETERS, Scale
from demarcate.errors import DemarcateError, quoted
from demarcate.sketch.flowjo.channels import FileChannels, is_time, stretched
from demarcate.sketch.gating_ml.document import children, number, text, values
from demarcate.sketch.gating_ml.standard import COMPENSATED
from demarcate.sketch.shapes import Shape

_KINDS = {"logicle": "logicle", "hyperlog": "hyperlog", "fasinh": "arcsinh"}


class Parameter(NamedTuple):
    """An axis, FlowJo's own scale for it, and the positions of the edges of FlowJo's plot."""

    axis: Axis
    scale: Scale
    edges: tuple[float, float]

    def positions(self, given: Any) -> np.ndarray:
        """Return the positions of a gate's values. On a log scale, the edge stands for 0."""
        found = self.scale.forward(given)
        return np.where(np.isfinite(found), found, self.edges[0])


class Parameters:
    """The parameters of a sample, each made when a gate first asks for it."""

    def __init__(self, sample: Element, channels: FileChannels) -> None:
        self._channels = channels
        self._transforms = {
            parameter.get("name"): transform
            for transform in sample.findall("Transformations/*")
            for parameter in children(transform, "parameter")
        }
        self._derived = {x.get("name") for x in sample.iter("DerivedParameter")}
        self._made: dict[str, Parameter] = {}
        self._outputs: dict[str, str] = {}
        self.matrix: Compensation | None = None
        self.has_acquired_matrix = False
        if (element := sample.find("spilloverMatrix")) is not None:
            self._read_matrix(element)

    def __getitem__(self, name: str) -> Parameter:
        if name not in self._made:
            self._made[name] = self._parameter(name)
        return self._made[name]

    def axes(self, shapes: Sequence[Shape]) -> list[Axis]:
        """Return the axes. FlowJo puts the events beyond a plot on its edge, where gates take them.

        So an axis is clipped at each edge that a gate reaches.
        """
        if self._outputs and not any(x.axis.compensation for x in self._made.values()):
            name, channel = next(iter(self._outputs.items()))  # Medians need the matrix anyway.
            unused = Axis(name, channel, compensation=self.matrix)
            self._made[name] = Parameter(unused, Scale(), (-math.inf, math.inf))
        reached: dict[str, list[float]] = {x.axis.name: [] for x in self._made.values()}
        for shape in shapes:
            for name, ends in zip(shape.features, shape.bounds().T.tolist(), strict=True):
                reached[name] += ends
        found = []
        for axis, scale, (low, high) in self._made.values():
            is_low = scale.kind == "log" or any(x <= low for x in reached[axis.name])
            is_high = any(x >= high for x in reached[axis.name])
            clip = low if is_low else None, high if is_high else None
            # The plot of the time spans the recording, whose length is the sample's own.
            found.append(axis if is_time(axis.column) else replace(axis, clip=clip))
        return [axis for axis in found if not axis.is_plain]

    def _parameter(self, name: str) -> Parameter:
        if name in self._derived:
            raise DemarcateError(
                f"It is drawn on {quoted(name)}, which FlowJo derives and the file does not hold."
            )
        column = self._channels.channel(name)
        compensation: Any = None
        if name in self._outputs:
            column, compensation = self._outputs[name], self.matrix
        elif name.startswith(COMPENSATED) and column not in self._channels.names:
            column, compensation = self._channels.channel(name.removeprefix(COMPENSATED)), FILE
        transform = self._transforms.get(name, self._transforms.get(column))
        scale, edges, gain = Scale(), (-math.inf, math.inf), 1.0
        if transform is not None:
            scale, edges = _scale(transform)
            gain = number(transform.get("gain", "1")) or 1.0
        own = stretched(scale, self._channels.unit(column) / gain)
        called = COMPENSATED + column if compensation else column
        return Parameter(Axis(called, column, scale=own, compensation=compensation), scale, edges)

    def _read_matrix(self, element: Element) -> None:
        method = element.get("weightOptAlgorithmType", "OLS")
        if element.get("spectral") == "1" and method != "OLS":
            raise DemarcateError(
                f"Its matrix unmixes by {quoted(method)}. Choose ordinary least squares in FlowJo."
            )
        if not (rows := children(element, "spillover")):
            return
        outputs = [text(row, "parameter") for row in rows]
        detectors = [text(x, "parameter") for x in children(rows[0], "coefficient")]
        spectra: Any = [values(row, "coefficient") for row in rows]
        channel = self._channels.channel
        stored = Compensation((*map(channel, detectors),), spectra, (*map(channel, outputs),))
        self.matrix = self._channels.converted(stored, to_stored=False)
        self.has_acquired_matrix = element.get("name") == "Acquisition-defined"
        prefix, suffix = element.get("prefix", ""), element.get("suffix", "")
        self._outputs = {prefix + name + suffix: channel(name) for name in outputs}


def _scale(transform: Element) -> tuple[Scale, tuple[float, float]]:
    """Return a scale, and the positions of the edges of its plot."""

    def given(name: str) -> float:
        return number(text(transform, name))

    if transform.tag == "linear":
        low, high = given("minRange"), given("maxRange")
        return Scale(), (low, high) if low < high else (-math.inf, math.inf)
    if transform.tag == "log":
        decades = given("decades")
        scale = Scale("log", T=given("offset") * 10 ** min(decades, 100), M=decades)
    elif transform.tag == "biex":
        width = math.log10(max(-given("width"), 1)) / 2
        scale = Scale("biex", T=given("maxRange"), W=width, M=given("pos"), A=max(given("neg"), 0))
    elif kind := _KINDS.get(transform.tag):
        scale = Scale(kind, **{name: given(name) for name in PARAMETERS[kind]})
    else:
        raise DemarcateError(
            f"Its scale {quoted(transform.tag)} is not known. In FlowJo, choose linear, log, biex, "
            "logicle, arcsinh or hyperlog."
        )
    return scale, (0.0, 1.0)
