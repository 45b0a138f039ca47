"""A model's axes as plain arrays, and their computation in ONNX."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from demarcate.data.axes import Axis
from demarcate.data.inputs import Inputs
from demarcate.data.scales import HALLEY_STEPS
from demarcate.export.model_steps import Elementwise
from demarcate.export.onnx_builder import Graph
from demarcate.export.onnx_steps import translate

LINEAR, LOG, ARCSINH, BIEXPONENTIAL = range(4)
_LARGEST = float(np.finfo(float).max)


@dataclass(frozen=True, eq=False)
class AxisArrays:
    """Each axis is clip(zero + f(v) / rate), where v = a · (x · over − b) / (x · under − c).

    By the axis's kind, f is the identity, the logarithm, or the inverse of `Biexponential.height`.
    An axis that is left out has no weights.

    Attributes
    ----------
    over, under : ndarray of shape (columns, axes)
    kinds : ndarray of int, shape (axes,)
    numbers : ndarray of shape (axes, 9)
        a, b, c, zero, rate, slope, decay, and the low and the high end of the clip.
    """

    over: np.ndarray
    under: np.ndarray
    kinds: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, inputs: Inputs) -> Self | None:
        """Return the axes of some inputs, with the stored compensation, if they have any."""
        if not (projection := inputs.projection):
            return None
        numerators = np.zeros((len(projection.columns), len(projection.axes)))
        denominators = np.zeros_like(numerators)
        used = inputs.used
        kinds, numbers = [], []
        for j, (axis, sums) in enumerate(zip(projection.axes, projection.weights, strict=True)):
            if j in used:
                # Only a ratio has a second sum.
                for matrix, weights in zip((numerators, denominators), sums, strict=False):
                    matrix[list(weights), j] = list(weights.values())
            factor, numerator_offset, denominator_offset = axis.ratio
            if axis.over is None:
                denominator_offset = -1  # The denominator is then 1.
            kind, unit, *curve = _coefficients(axis)
            low, high = axis.clip
            ends = [-_LARGEST if low is None else low, _LARGEST if high is None else high]
            kinds.append(kind)
            numbers.append([factor / unit, numerator_offset, denominator_offset, *curve, *ends])
        return cls(numerators, denominators, np.array(kinds), np.array(numbers))

    @property
    def needed(self) -> np.ndarray:
        """A mask of the columns that some axis has a weight for."""
        return np.any((self.over != 0) | (self.under != 0), axis=1)

    def terms(self) -> tuple[list[int], list[float]]:
        """Return the integers and the weights that the C header's code reads."""
        integers, weights = list[int](), list[float]()
        for kind, *sides in zip(self.kinds.tolist(), self.over.T, self.under.T, strict=True):
            integers.append(kind)
            for side in sides:
                integers += [int(np.count_nonzero(side)), *np.flatnonzero(side).tolist()]
                weights += side[side != 0].tolist()
        return integers, weights


def _coefficients(axis: Axis) -> tuple[float, ...]:
    """Return the kind, unit, zero, rate, slope and decay of an axis's scale."""
    scale = axis.scale
    if axis.has_floor:
        # Above the floor this arcsinh equals the logarithm, and it takes negative values too.
        unit, rate = 1e-7 * float(scale.inverse(axis.clip[0] or 0)), scale.M * np.log(10)
        return ARCSINH, unit, float(scale.forward(unit / 2)), rate, 1, 1
    if scale.kind == "linear":
        return LINEAR, 1, scale.A / (scale.T + scale.A), scale.T + scale.A, 1, 1
    if scale.kind == "log":
        return LOG, scale.T, 1, scale.M * np.log(10), 1, 1
    curve = scale.curve
    kind, unit = (ARCSINH, 2 * curve.unit) if curve.decay == 1 else (BIEXPONENTIAL, curve.unit)
    return kind, unit, curve.zero, curve.rate, curve.slope, curve.decay


def onnx_axes(graph: Graph, raw: str, axes: AxisArrays) -> str:
    """Add the nodes that turn rows of the table into positions, with NaN where there is none."""
    used = np.flatnonzero(axes.needed)
    over, under, values = axes.over[used], axes.under[used], graph.add("Gather", raw, used, axis=1)
    a, b, c, zero, rate, slope, decay, low, high = axes.numbers.T
    # A gap must reach only the axes that have a weight for its column.
    gaps = graph.is_nan(values)
    reached = graph.add("MatMul", graph.cast(gaps, graph.real), 1.0 * ((over != 0) | (under != 0)))
    values = graph.add("Where", gaps, 0.0, values)
    top, bottom = (
        graph.add("Sub", graph.add("MatMul", values, w), x) for w, x in ((over, b), (under, c))
    )
    ratio = scaled = graph.add("Div", graph.add("Mul", top, a), bottom)
    functions = {
        LOG: lambda: graph.add("Log", ratio),
        ARCSINH: lambda: translate(graph, ratio, Elementwise("arcsinh")),
        BIEXPONENTIAL: lambda: _onnx_halley(graph, ratio, slope, decay),
    }
    for kind in sorted({*axes.kinds.tolist()} - {LINEAR}):
        scaled = graph.add("Where", axes.kinds == kind, functions[kind](), scaled)
    positions = graph.add("Add", graph.add("Div", scaled, rate), zero)
    positions = graph.add("Where", graph.add("Less", positions, low), low, positions)
    positions = graph.add("Where", graph.add("Greater", positions, high), high, positions)
    is_finite = graph.add("Less", graph.add("Abs", positions), _LARGEST)
    return graph.add(
        "Where", graph.add("And", is_finite, graph.add("Equal", reached, 0.0)), positions, np.nan
    )


def _onnx_halley(graph: Graph, values: str, slope: np.ndarray, decay: np.ndarray) -> str:
    """Do what `Biexponential.solve` does, and keep the values' signs."""
    add, heights = graph.add, graph.add("Abs", values)
    t = add("Min", add("Log", add("Add", heights, 1.0)), add("Div", heights, 1 + slope))
    for _ in range(HALLEY_STEPS):
        rising, falling = add("Exp", t), add("Mul", add("Exp", add("Mul", t, -decay)), slope)
        bent = add("Div", add("Sub", slope, falling), np.where(decay, decay, 1))
        bent = add("Where", decay == 0, add("Mul", t, slope), bent)
        first, second = add("Add", rising, falling), add("Sub", rising, add("Mul", falling, decay))
        newton = add("Div", add("Sub", add("Add", add("Sub", rising, 1.0), bent), heights), first)
        bend = add("Mul", add("Mul", newton, add("Div", second, first)), 0.5)
        t = add("Sub", t, add("Div", newton, add("Sub", 1.0, bend)))
    return add("Where", add("Equal", heights, np.inf), values, add("Mul", add("Sign", values), t))
