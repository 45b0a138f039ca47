"""Drawings of where the classes lie: plain data that can label points."""

from demarcate.sketch.drawing import Sketch
from demarcate.sketch.shapes import Ellipse, Label, Line, Polygon, Shape

__all__ = ["Ellipse", "Label", "Line", "Polygon", "Shape", "Sketch"]
