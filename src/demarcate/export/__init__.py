"""A fitted classifier as an ONNX model or a C header, with its scaling and labels built in."""

from demarcate.export.c_header import Footprint, export_c, to_c
from demarcate.export.onnx_graph import export_onnx, to_onnx

__all__ = ["Footprint", "export_c", "export_onnx", "to_c", "to_onnx"]
