"""A classifier or a sketch as an ONNX graph of standard operators."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from demarcate.data.classes import Classes
from demarcate.data.steps import Step
from demarcate.errors import DemarcateError
from demarcate.export.axes import onnx_axes
from demarcate.export.onnx_builder import Graph, PlainGraph
from demarcate.export.onnx_sketch import sketch_probabilities
from demarcate.export.onnx_steps import translate
from demarcate.export.pipeline import Pipeline
from demarcate.export.rounding import TOLERANCE, float_accuracy, rounding_error
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.predictor import as_predictor
from demarcate.problems import Option, Phrase
from demarcate.sketch import Sketch
from demarcate.sketch.locks import LOCK_MARGIN
from demarcate.storage import ONNX, PathLike, atomic_write

if TYPE_CHECKING:
    from onnx import ModelProto

_INPUT_TYPES = ("auto", "float32", "float64")
# A score whose exponential is zero. Unlike −∞, it is safe in every runtime.
_LOG_ZERO = -1e300


def export_onnx(
    classifier: Any,
    path: PathLike,
    input_type: str = "auto",
    gaps: bool = True,
    plain: bool = False,
) -> str:
    """Write the model of `to_onnx` to `path`. Return its input's type, "float32" or "float64"."""
    input_type = _input_type(as_predictor(classifier), input_type, gaps, plain)
    content = to_onnx(classifier, input_type, gaps, plain).SerializeToString()
    ONNX.check_replaceable(path)
    with atomic_write(path) as file:
        file.write(content)
    return input_type


def to_onnx(
    classifier: Any, input_type: str = "auto", gaps: bool = True, plain: bool = False
) -> "ModelProto":
    """Return a fitted classifier or a sketch as an ONNX model.

    Its input "X" has shape (rows, features) and is in the data's units, with NaN for a gap and
    codes for categories. Its outputs are "label", shape (rows,), and "probabilities", shape (rows,
    classes) and of the input's type.

    Parameters
    ----------
    input_type : {"auto", "float32", "float64"}
        "auto" is float32, as most callers expect, unless rounding rows to float32 could move a
        probability by 1e-4, as at a sketch's edges. Then it is float64.
    gaps : bool
        False leaves out the branches for gaps, and a row that needs them gets no answer. Tied
        Gaussians are then written as their linear rule.
    plain : bool
        Write the form for runtimes such as OpenCV's: without `gaps` or "label", and in float32
        throughout. Otherwise the arithmetic is in float64. A model is first tried as by `to_c`.
    """
    predictor = as_predictor(classifier)
    real = np.dtype(_input_type(predictor, input_type, gaps, plain))
    graph = PlainGraph() if plain else Graph()
    labels, features = _label_array(Classes(predictor.classes)), predictor.columns()
    table = "X" if plain else graph.cast("X", graph.real)
    if isinstance(predictor, Sketch):
        total, ignored = (
            sketch_probabilities(graph, table, predictor),
            np.zeros(len(features), bool),
        )
    else:
        if plain:
            float_accuracy(predictor, gaps=False)
        pipeline = Pipeline.of(predictor, gaps and not plain)
        total = _probabilities(graph, table, pipeline)
        ignored = ~pipeline.axes.needed if pipeline.axes else pipeline.left_out
    largest = np.where(ignored, np.inf, np.finfo(np.float64).max)
    infinite = graph.add("Greater", graph.add("Abs", table), largest)
    total = graph.add("Where", graph.any(infinite), np.nan, total)
    outputs = [graph.declare("probabilities", real, ["rows", len(labels)])]
    if not plain:
        graph.add("Gather", labels, graph.add("ArgMax", total, axis=1, keepdims=0), output="label")
        outputs.insert(0, graph.declare("label", labels.dtype, ["rows"]))
    graph.cast(total, real, output="probabilities")

    model = graph.model([graph.declare("X", real, ["rows", len(features)])], outputs)
    model.metadata_props.add(key="features", value=json.dumps(features))
    model.metadata_props.add(key="classes", value=json.dumps(labels.tolist()))
    model.metadata_props.add(key="categories", value=json.dumps(predictor.categories))
    return model


def _input_type(predictor: FittedModel | Sketch, asked: str, gaps: bool, plain: bool) -> str:
    if asked not in _INPUT_TYPES:
        raise DemarcateError(
            f"Unknown input type {asked!r}. Choose from: {', '.join(_INPUT_TYPES)}."
        )
    if plain and asked == "float64":
        raise DemarcateError(
            Phrase("{} is float32 throughout.", Option("plain", True)), "Choose one."
        )
    if plain or asked != "auto":
        return "float32" if plain else asked
    if isinstance(predictor, Sketch):
        return "float64"
    # Half the tolerance, since the trial rows may miss the worst.
    is_exact = rounding_error(predictor, np.float64, gaps).worst < TOLERANCE / 2
    return "float32" if is_exact else "float64"


def _label_array(classes: Classes) -> np.ndarray:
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
        scores = graph.add("Where", excluded, _LOG_ZERO, scores) if excluded else scores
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
    return total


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
