"""Gating-ML 2.0, the format in which cytometry programs exchange gates."""

from demarcate.sketch.gating_ml.document import is_xml, parse
from demarcate.sketch.gating_ml.reading import read
from demarcate.sketch.gating_ml.writing import write

__all__ = ["is_xml", "parse", "read", "write"]
