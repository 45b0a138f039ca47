"""A fitted classifier as an ONNX model or a C header, with its preprocessing and labels built in.

`pipeline` turns each member of a classifier into one list of steps. `c_steps` and `onnx_steps`
translate the steps, so a new kind of step needs one entry in each of those two files.
"""

from demarcate.export.c_header import Footprint, export_c, to_c
from demarcate.export.onnx_graph import export_onnx, to_onnx

__all__ = ["Footprint", "export_c", "export_onnx", "to_c", "to_onnx"]
