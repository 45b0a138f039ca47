"""From any model to a sketch of a few cuts, each in one or two columns.

The model labels the given rows and more like them (`imitation`). A tree of cuts (`trees`), or for
one class a chain of them (`gates`), is fitted to those labels, rounded (`rounding`) and drawn
(`drawing`). `simplifier` runs these steps, and again under cross-validation for the `report`.
"""

from demarcate.simplification.report import Simplification
from demarcate.simplification.simplifier import Simplifier
from demarcate.simplification.teachers import Teacher

__all__ = ["Simplification", "Simplifier", "Teacher"]
