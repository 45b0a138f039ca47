"""Drawings of where the classes lie: plain data that can label points."""

from demarcate.data.axes import Axis, Compensation
from demarcate.data.scales import Scale
from demarcate.sketch.combinations import And, Combination, Not, Or
from demarcate.sketch.samples import Sample
from demarcate.sketch.shapes import Ellipse, Label, Line, Polygon, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box, Ellipsoid

__all__ = [
    "And",
    "Axis",
    "Box",
    "Combination",
    "Compensation",
    "Ellipse",
    "Ellipsoid",
    "Label",
    "Line",
    "Not",
    "Or",
    "Polygon",
    "Sample",
    "Scale",
    "Shape",
    "Sketch",
]
