"""Gating-ML's names, and the forms that shapes and axes take in it.

The standard has no labels, locks, lines or ellipses with an angle. A file holds equivalents that
other programs can read, and the originals as JSON in ``custom_info``. An original is taken back
only while the equivalent is unchanged, so that an edit in another program counts.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.data.axes import Axis, Compensation
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateError
from demarcate.sketch.combinations import And, Combination, Not
from demarcate.sketch.shapes import Ellipse, Line, Polygon, Shape
from demarcate.sketch.solids import Box, Ellipsoid

NAMESPACES = {
    "gating": "http://www.isac-net.org/std/Gating-ML/v2.0/gating",
    "transforms": "http://www.isac-net.org/std/Gating-ML/v2.0/transformations",
    "data-type": "http://www.isac-net.org/std/Gating-ML/v2.0/datatypes",
}
#: The element of each kind of scale.
TRANSFORMS = {
    "linear": "flin",
    "log": "flog",
    "arcsinh": "fasinh",
    "logicle": "logicle",
    "hyperlog": "hyperlog",
}
#: The element in ``custom_info`` that holds the originals.
OWN_ELEMENT = "demarcate"
#: What FlowJo puts before a channel's name once it is compensated.
COMPENSATED = "Comp-"
# A line becomes a polygon that follows it for this many times the distance between its points.
# Further would cost digits near the line; a power of two keeps whole numbers exact.
_LINE_REACH = 2.0**24
_FAR = 1e30


def polygon(features: Any, points: Any, **common: Any) -> Polygon:
    """Return a polygon by Gating-ML's rules, which allow edges to cross."""
    common = {"label": None, "features": features, "points": points, **common}
    try:
        return Polygon(**common)
    except DemarcateError:
        return Polygon(**common, even_odd=True)


def standard_shape(shape: Shape) -> Shape:
    """Return a shape that holds the same rows and that Gating-ML can express."""
    common: dict[str, Any] = {k: getattr(shape, k) for k in ("label", "name", "within", "locked")}
    if isinstance(shape, Line):
        return _half_plane(shape, common)
    if isinstance(shape, Polygon):
        return polygon(shape.features, shape.points, **common) if shape.even_odd else shape
    if isinstance(shape, Ellipse):
        covariance: Any = shape.semi_axes @ shape.semi_axes.T
        spreads = np.sqrt(np.diag(covariance))
        # The covariance of a needle is singular to within rounding.
        if abs(covariance[0, 1]) / spreads.prod() > 1 - 1e-12 or spreads.max() > _FAR:
            return polygon(shape.features, shape.outline()[:-1], **common)
        return Ellipsoid(
            features=shape.features, center=shape.center, covariance=covariance, **common
        )
    if isinstance(shape, Not):
        single = len(shape.of) == 1 and not shape.negated
        return (
            shape if single else standard_shape(And(of=shape.negated, negated=shape.of, **common))
        )
    if isinstance(shape, Combination) and len(shape.of + shape.negated) == 1:
        return replace(shape, of=shape.of * 2, negated=shape.negated * 2)
    return shape


def standard_axis(axis: Axis) -> Axis:
    """Return the axis on one of Gating-ML's scales, with outputs named unlike the detectors."""
    if axis.scale.kind == "biex":
        axis = replace(axis, scale=_nearest_logicle(axis.scale))
    matrix = axis.compensation
    if not isinstance(matrix, Compensation) or not {*matrix.outputs} & {*matrix.detectors}:
        return axis
    renamed = {name: COMPENSATED + name for name in matrix.outputs}
    return replace(
        axis,
        column=renamed.get(axis.column, axis.column),
        over=renamed.get(axis.over or "", axis.over),
        compensation=replace(matrix, outputs=tuple(renamed.values())),
    )


def _nearest_logicle(biex: Scale) -> Scale:
    """Return the logicle with the same 0, top and width. Positions differ by less than 0.0002."""
    decades = biex.curve.rate / math.log(10)
    below = decades * biex.curve.zero - biex.W
    return Scale("logicle", T=float(biex.inverse(1)), W=biex.W, M=decades - below, A=below)


def _half_plane(line: Line, common: dict[str, Any]) -> Shape:
    start, end = line.outline()
    along = end - start
    inward = np.sign([-along[1], along[0]])
    if not along.all():
        # The line belongs to its side, while a box lacks its high ends.
        ends = list(zip(start.tolist(), inward, strict=True))
        low = tuple(at if side > 0 else None for at, side in ends)
        high = tuple(math.nextafter(at, math.inf) if side < 0 else None for at, side in ends)
        across = int(along[0] != 0)
        return Box(
            features=(line.features[across],), low=(low[across],), high=(high[across],), **common
        )
    first, last = start - _LINE_REACH * along, end + _LINE_REACH * along
    x, y = corner = inward * max(_FAR, 2 * abs(np.array([first, last])).max())
    if along[0] * inward[0] > 0:
        around = [(x, last[1]), corner, (first[0], y)]
    else:
        around = [(last[0], y), corner, (x, first[1])]
    return polygon(line.features, np.array([first, start, end, last, *around]), **common)
