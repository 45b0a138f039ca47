"""Workspaces of FlowJo 10: samples, each with its own gates, scales and matrix."""

from demarcate.sketch.flowjo.reading import read
from demarcate.sketch.flowjo.writing import write

__all__ = ["read", "write"]
