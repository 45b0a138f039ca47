"""Drawings of where the classes lie: plain data that can label points."""

from demarcate.sketch.shapes import Ellipse, Label, Line, Polygon, Shape
from demarcate.sketch.sketch import Sketch

__all__ = ["Ellipse", "Label", "Line", "Polygon", "Shape", "Sketch"]
