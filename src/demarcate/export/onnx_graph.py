"""A classifier as an ONNX graph of standard operators that computes in float64."""

import json
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from demarcate.classifiers import Classifier
from demarcate.data.steps import FARTHEST, Arcsinh, Scaling
from demarcate.errors import DemarcateError, import_extra
from demarcate.export.rounding import TOLERANCE, rounding_drift
from demarcate.export.scorers import Densities, Layers, scorer_of
from demarcate.models.member import Member
from demarcate.storage import PathLike, atomic_write

if TYPE_CHECKING:
    from onnx import ModelProto

# Those of ONNX 1.8, from 2020.
_OPSET, _IR_VERSION = 13, 7
_INPUT_TYPES = ("auto", "float32", "float64")
# A peak that adds nothing to a sum of exponentials, and unlike −∞ is safe in every runtime.
_NO_PEAK = -1e300


def export_onnx(classifier: Classifier, path: PathLike, input_type: str = "auto") -> str:
    """Write the model of `to_onnx` to `path`. Return its input's type, "float32" or "float64"."""
    input_type = _input_type(classifier, input_type)
    content = to_onnx(classifier, input_type).SerializeToString()
    with atomic_write(path) as file:
        file.write(content)
    return input_type


def to_onnx(classifier: Classifier, input_type: str = "auto") -> "ModelProto":
    """Return a fitted classifier as an ONNX model.

    Its input "X" has shape (rows, features) and is in the data's units. Its outputs are "label",
    shape (rows,), and "probabilities", shape (rows, classes), which have the input's type.

    Parameters
    ----------
    input_type : {"auto", "float32", "float64"}
        "auto" is float32, as most callers expect, unless rounding rows to float32 could move a
        probability by 1e-4. Then it is float64. The arithmetic is always in float64.
    """
    real, graph = np.dtype(_input_type(classifier, input_type)), _Graph()
    labels, features = _label_array(classifier.classes_), classifier.features_
    rows = graph.add("Cast", "X", to=graph.type_code(np.float64))
    shares = [_weighted_probabilities(graph, rows, m, len(labels)) for m in classifier.members_]
    # x − x is NaN unless x is finite. Without it, clipping would pass a bad row off as a good one.
    flaws = graph.add("ReduceSumSquare", graph.add("Sub", rows, rows), axes=[1])
    total = graph.add("Sum", *shares, flaws)
    graph.add("Gather", labels, graph.add("ArgMax", total, axis=1, keepdims=0), output="label")
    graph.add("Cast", total, to=graph.type_code(real), output="probabilities")

    model = graph.model(
        [graph.declare("X", real, len(features))],
        [graph.declare("label", labels.dtype), graph.declare("probabilities", real, len(labels))],
    )
    model.metadata_props.add(key="features", value=json.dumps(features))
    model.metadata_props.add(key="classes", value=json.dumps(labels.tolist()))
    return model


def _input_type(classifier: Classifier, asked: str) -> str:
    check_is_fitted(classifier)
    if asked not in _INPUT_TYPES:
        raise DemarcateError(
            f"Unknown input type {asked!r}. Choose from: {', '.join(_INPUT_TYPES)}."
        )
    if asked != "auto":
        return asked
    # Half the tolerance, since the trial rows may miss the worst.
    return "float32" if rounding_drift(classifier, np.float64).worst < TOLERANCE / 2 else "float64"


def _label_array(classes: np.ndarray) -> np.ndarray:
    labels = classes.tolist()
    if all(isinstance(c, int | float) and c % 1 == 0 and abs(c) < 2**63 for c in labels):
        return np.array(labels, np.int64)
    return np.array([str(label) for label in labels], object)


class _Graph:
    """Nodes and constants, named as they are added."""

    def __init__(self) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *operands: Any, output: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. An operand is such a name, or an array."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = output or f"{operator}_{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: Any) -> str:
        name = f"constant_{len(self._constants)}"
        array = np.asarray(values)
        array = array.astype(np.float64) if array.dtype.kind == "f" else array
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def type_code(self, dtype: Any) -> int:
        """Return ONNX's number for a NumPy type."""
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def declare(self, name: str, dtype: Any, *columns: int) -> Any:
        """Describe an input or output with any number of rows."""
        shape = ["rows", *columns]
        return self._onnx.helper.make_tensor_value_info(name, self.type_code(dtype), shape)

    def model(self, inputs: list[Any], outputs: list[Any]) -> "ModelProto":
        """Return the model made of the nodes so far."""
        helper = self._onnx.helper
        return helper.make_model(
            helper.make_graph(self._nodes, "classifier", inputs, outputs, self._constants),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="demarcate",
            producer_version=version("demarcate"),
        )


def _weighted_probabilities(graph: _Graph, rows: str, member: Member, classes: int) -> str:
    inputs, scorer = rows, scorer_of(member, classes)
    for step in member.inputs.steps:
        inputs = _scaled(graph, inputs, step)
        inputs = _asinh(graph, inputs) if isinstance(step, Arcsinh) else inputs
    if isinstance(scorer, Layers):
        scores = _network_scores(graph, inputs, scorer)
    else:
        scores = _mixture_scores(graph, inputs, scorer)
    probabilities = graph.add("Softmax", graph.add("Mul", scores, float(member.gain)), axis=1)
    return graph.add("Mul", probabilities, float(member.share))


def _scaled(graph: _Graph, rows: str, scaling: Scaling) -> str:
    scaled = graph.add("Div", graph.add("Sub", rows, scaling.center), scaling.scale)
    return graph.add("Clip", scaled, -FARTHEST, FARTHEST)


def _asinh(graph: _Graph, x: str) -> str:
    """sign(x) ln(|x| + √(x² + 1)), because onnxruntime has Asinh in float32 only."""
    root = graph.add("Sqrt", graph.add("Add", graph.add("Mul", x, x), 1.0))
    size = graph.add("Log", graph.add("Add", graph.add("Abs", x), root))
    return graph.add("Mul", graph.add("Sign", x), size)


def _network_scores(graph: _Graph, values: str, network: Layers) -> str:
    for number, (weights, biases) in enumerate(network.layers):
        values = _activated(graph, values, network.activation) if number else values
        # Older onnxruntimes fuse Gemm and an activation into an operator that lacks float64.
        values = graph.add("Add", graph.add("MatMul", values, weights), biases)
    return values


def _activated(graph: _Graph, sums: str, activation: str) -> str:
    if activation == "silu":
        # onnxruntime would fuse x · Sigmoid(x) into an operator that it has in float32 only.
        decay = graph.add("Exp", graph.add("Neg", sums))
        return graph.add("Div", sums, graph.add("Add", decay, 1.0))
    return graph.add(activation.capitalize(), sums)


def _mixture_scores(graph: _Graph, inputs: str, mixture: Densities) -> str:
    # Shape (Gaussians, rows, features). Whitening before subtracting would cancel digits.
    offsets = graph.add("Sub", inputs, mixture.means[:, None])
    if mixture.full:
        whitened = graph.add("MatMul", offsets, mixture.whiteners.swapaxes(1, 2))
    else:
        whitened = graph.add("Mul", offsets, mixture.whiteners.diagonal(0, 1, 2)[:, None])
    distances = graph.add("ReduceSumSquare", whitened, axes=[2], keepdims=0)

    shape = len(mixture.terms), max(len(own) for own, _ in mixture.terms)
    gaussians, peaks = np.zeros(shape, np.int64), np.full(shape, _NO_PEAK)
    for label, (own, own_peaks) in enumerate(mixture.terms):
        gaussians[label, : len(own)], peaks[label, : len(own)] = own, own_peaks
    by_term = graph.add("Gather", graph.add("Transpose", distances), gaussians, axis=1)
    return graph.add("ReduceLogSumExp", graph.add("Sub", peaks, by_term), axes=[2], keepdims=0)
