"""A classifier as an ONNX graph of standard operators that computes in float64."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from demarcate.data.steps import Step
from demarcate.errors import DemarcateError
from demarcate.export.axes import onnx_axes
from demarcate.export.onnx_builder import Graph
from demarcate.export.onnx_steps import LOG_ZERO, translate
from demarcate.export.pipeline import Pipeline
from demarcate.export.rounding import TOLERANCE, rounding_error
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.predictor import as_predictor
from demarcate.sketch.locks import LOCK_MARGIN
from demarcate.storage import ONNX, PathLike, atomic_write

if TYPE_CHECKING:
    from onnx import ModelProto

_INPUT_TYPES = ("auto", "float32", "float64")


def export_onnx(
    classifier: Any, path: PathLike, input_type: str = "auto", gaps: bool = True
) -> str:
    """Write the model of `to_onnx` to `path`. Return its input's type, "float32" or "float64"."""
    input_type = _input_type(as_predictor(classifier), input_type, gaps)
    content = to_onnx(classifier, input_type, gaps).SerializeToString()
    ONNX.check_replaceable(path)
    with atomic_write(path) as file:
        file.write(content)
    return input_type


def to_onnx(classifier: Any, input_type: str = "auto", gaps: bool = True) -> "ModelProto":
    """Return a fitted classifier as an ONNX model.

    Its input "X" has shape (rows, features) and is in the data's units, with NaN for a gap and
    codes for categories. Its outputs are "label", shape (rows,), and "probabilities", shape (rows,
    classes) and of the input's type.

    Parameters
    ----------
    input_type : {"auto", "float32", "float64"}
        "auto" is float32, as most callers expect, unless rounding rows to float32 could move a
        probability by 1e-4. Then it is float64. The arithmetic is always in float64.
    gaps : bool
        False leaves out the branches for gaps, and a row that needs them gets no answer. Tied
        Gaussians are then written as their linear rule.
    """
    fitted = as_predictor(classifier)
    real, graph = np.dtype(_input_type(fitted, input_type, gaps)), Graph()
    labels, features = _label_array(fitted.classes), fitted.columns()
    total = _probabilities(graph, graph.cast("X", np.float64), Pipeline.of(fitted, gaps))
    graph.add("Gather", labels, graph.add("ArgMax", total, axis=1, keepdims=0), output="label")
    graph.cast(total, real, output="probabilities")

    model = graph.model(
        [graph.declare("X", real, ["rows", len(features)])],
        [
            graph.declare("label", labels.dtype, ["rows"]),
            graph.declare("probabilities", real, ["rows", len(labels)]),
        ],
    )
    model.metadata_props.add(key="features", value=json.dumps(features))
    model.metadata_props.add(key="classes", value=json.dumps(labels.tolist()))
    model.metadata_props.add(key="categories", value=json.dumps(fitted.categories))
    return model


def _input_type(fitted: FittedModel, asked: str, gaps: bool) -> str:
    if asked not in _INPUT_TYPES:
        raise DemarcateError(
            f"Unknown input type {asked!r}. Choose from: {', '.join(_INPUT_TYPES)}."
        )
    if asked != "auto":
        return asked
    # Half the tolerance, since the trial rows may miss the worst.
    return (
        "float32" if rounding_error(fitted, np.float64, gaps).worst < TOLERANCE / 2 else "float64"
    )


def _label_array(classes: np.ndarray) -> np.ndarray:
    labels = classes.tolist()
    if all(isinstance(c, int | float) and c % 1 == 0 and abs(c) < 2**63 for c in labels):
        return np.array(labels, np.int64)
    return np.array([str(label) for label in labels], object)


def _probabilities(graph: Graph, table: str, pipeline: Pipeline) -> str:
    """Add the nodes that do what `Classifier.predict_proba` does."""
    raw = onnx_axes(graph, table, pipeline.axes) if pipeline.axes else table
    rows, excluded, parts = raw, None, []
    if pipeline.limits is not None:
        low, high = pipeline.limits
        beyond = graph.add("Or", graph.add("Less", raw, low), graph.add("Greater", raw, high))
        rows = graph.add("Where", beyond, np.nan, raw)
    if pipeline.locks:
        # After a gap the scores are NaN, which is not less than anything and so excludes no class.
        locks = _scores(graph, raw, pipeline.locks)
        least = graph.add("Sub", graph.add("ReduceMax", locks, axes=[1]), LOCK_MARGIN)
        excluded = graph.add("Less", locks, least)
    for steps, inverse_temperature, blend_weight in pipeline.ensemble:
        scores = graph.add("Mul", _scores(graph, rows, steps), inverse_temperature)
        scores = graph.add("Where", excluded, LOG_ZERO, scores) if excluded else scores
        parts.append(graph.add("Mul", graph.add("Softmax", scores, axis=1), blend_weight))
    total = graph.add("Sum", *parts)
    if pipeline.shrinkage:
        shrunk = _shrunk(graph, total, rows, *pipeline.shrinkage)
        total = graph.add("Where", graph.any(excluded), total, shrunk) if excluded else shrunk
    if pipeline.class_factors is not None:
        total = graph.add("Mul", total, pipeline.class_factors)
        total = graph.add("Div", total, graph.add("ReduceSum", total, [1]))
    if len(refused := pipeline.refused_gaps):
        # Zero times NaN is NaN. The scores need not be, since a runtime's Relu may turn it into 0.
        values = graph.add("Gather", rows, refused, axis=1)
        total = graph.add("Add", total, graph.add("MatMul", values, np.zeros((len(refused), 1))))
    ignored = ~pipeline.axes.needed if pipeline.axes else pipeline.left_out
    largest = np.where(ignored, np.inf, np.finfo(np.float64).max)
    infinite = graph.add("Greater", graph.add("Abs", table), largest)
    return graph.add("Where", graph.any(infinite), np.nan, total)


def _scores(graph: Graph, values: str, steps: list[Step]) -> str:
    for step in steps:
        values = translate(graph, values, step)
    return values


def _shrunk(graph: Graph, total: str, rows: str, shrinkage: np.ndarray, priors: np.ndarray) -> str:
    """Do what `ColumnEffects.shrunk` does, with its product as a sum of logarithms."""
    logs = np.log(np.maximum(1 - shrinkage, np.finfo(np.float64).tiny))[:, None]
    kept = graph.add("Exp", graph.add("MatMul", graph.cast(graph.is_nan(rows), np.float64), logs))
    moved = graph.add("Mul", graph.add("Sub", 1.0, kept), priors)
    return graph.add("Add", graph.add("Mul", kept, total), moved)
