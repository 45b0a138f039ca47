"""Each kind of step in ONNX. A function adds the nodes that transform `rows`.

Some operators are spelt out, because onnxruntime has them in float32 only.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from demarcate.data.corrections import Affine, ClassShifts
from demarcate.data.steps import (
    GAP,
    NUMBER,
    Bins,
    Encoding,
    Imputation,
    Scaling,
    Step,
    Waves,
)
from demarcate.export.model_steps import CLIP_AT, ClassScores, Dense, Distances, Elementwise
from demarcate.export.onnx_builder import Graph, fingerprint
from demarcate.export.onnx_gaps import redo_rows_with_gaps


def translate(graph: Graph, rows: str, step: Step) -> str:
    """Return the step's output. Members that apply equal steps to the same rows share the nodes."""
    key = rows, type(step).__name__, *map(fingerprint, vars(step).values())
    if key not in graph.results:
        graph.results[key] = _TRANSLATIONS[type(step)](graph, rows, step)
    return graph.results[key]


def _affine(graph: Graph, rows: str, step: Affine) -> str:
    others = graph.add("Mul", graph.add("Gather", rows, step.sources, axis=1), step.crosstalk)
    return graph.add(
        "Add", graph.add("Add", graph.add("Mul", rows, step.gains), others), step.offsets
    )


def _class_shifts(graph: Graph, rows: str, step: ClassShifts) -> str:
    offsets = graph.add("Sub", graph.add("Gather", rows, step.sources, axis=1), step.center)
    offsets = graph.add("Where", graph.is_nan(offsets), 0.0, offsets)
    chances = graph.add("Softmax", _dense(graph, offsets, Dense(step.weights, step.biases)), axis=1)
    return graph.add("Sub", rows, graph.add("MatMul", chances, step.shifts))


def _encoding(graph: Graph, rows: str, step: Encoding) -> str:
    values = graph.add("Gather", rows, step.sources, axis=1)
    if (step.codes == NUMBER).all():
        return values
    # Nothing equals NaN, so a gap indicator is 0 for every value that is present.
    codes = np.where(step.codes > GAP, step.codes, np.nan)
    marks = graph.cast(graph.add("Equal", values, codes), graph.real)
    present = graph.add("Where", step.codes == NUMBER, values, marks)
    missing = np.where(step.passes_gaps, np.nan, step.codes == GAP)
    return graph.add("Where", graph.is_nan(values), missing, present)


def _scaling(graph: Graph, rows: str, step: Scaling) -> str:
    scaled = graph.add("Div", graph.add("Sub", rows, step.center), step.scale)
    # ONNX does not say what Clip makes of NaN, and a gap has to stay one.
    clipped = graph.add("Clip", scaled, -CLIP_AT[graph.real], CLIP_AT[graph.real])
    return graph.add("Where", graph.is_nan(rows), rows, clipped)


def _imputation(graph: Graph, rows: str, step: Imputation) -> str:
    if not step.weights.any():
        return graph.add("Where", graph.is_nan(rows), step.means, rows)

    def filled(block: str) -> str:
        gaps = graph.is_nan(block)
        offsets = graph.add("Where", gaps, 0.0, graph.add("Sub", block, step.means))
        terms = graph.add("Mul", graph.add("Gather", offsets, step.sources, axis=1), step.weights)
        estimates = graph.add("Add", graph.add("ReduceSum", terms, [2], keepdims=0), step.means)
        return graph.add("Where", gaps, estimates, block)

    return redo_rows_with_gaps(graph, rows, rows, filled, step.weights.size)


def _bins(graph: Graph, rows: str, step: Bins) -> str:
    offsets = graph.add("Sub", graph.add("Gather", rows, step.sources, axis=1), step.center)
    ramps = graph.add("Clip", graph.add("Div", offsets, step.scale), -1.0, 1.0)
    return graph.add("Concat", rows, graph.add("Mul", ramps, step.heights), axis=1)


def _waves(graph: Graph, rows: str, step: Waves) -> str:
    # cos(x) = sin(x + π/2)
    angles = graph.add("Add", graph.add("MatMul", rows, step.frequencies), step.phases + np.pi / 2)
    waves = graph.add("Mul", graph.add("Sin", angles), step.amplitude)
    return graph.add("Concat", rows, waves, axis=1)


def _elementwise(graph: Graph, rows: str, step: Elementwise) -> str:
    if step.function == "arcsinh":
        return graph.arcsinh(rows)
    if step.function == "silu":
        # onnxruntime would fuse x · Sigmoid(x) into an operator that lacks float64.
        decay = graph.add("Exp", graph.add("Neg", rows))
        return graph.add("Div", rows, graph.add("Add", decay, 1.0))
    return graph.add(step.function.capitalize(), rows)


def _dense(graph: Graph, rows: str, step: Dense) -> str:
    # Older onnxruntimes fuse Gemm and an activation into an operator that lacks float64.
    return graph.add("Add", graph.add("MatMul", rows, step.weights), step.biases)


def _complete_distances(graph: Graph, rows: str, step: Distances) -> str:
    """Take one Gaussian at a time, since OpenCV 4 cannot broadcast a batch to a third axis."""
    distances = []
    for mean, whitener in zip(step.means, step.whiteners, strict=True):
        operator, factor = (
            ("Mul", whitener.diagonal()) if step.is_diagonal else ("MatMul", whitener.T)
        )
        whitened = graph.add(operator, graph.add("Sub", rows, mean), factor)
        # Not ReduceSumSquare, which in OpenCV 4 leaves a single column as it is.
        distances.append(graph.add("ReduceSum", graph.add("Mul", whitened, whitened), [1]))
    return graph.add("Concat", *distances, axis=1)


def _distances(graph: Graph, rows: str, step: Distances) -> str:
    if not step.handles_gaps:
        return _complete_distances(graph, rows, step)

    def offsets(block: str) -> str:
        # Shape (Gaussians, rows, features). Whitening before subtracting would cancel digits.
        return graph.add("Sub", block, step.means[:, None])

    def whitened(values: str) -> str:
        if step.is_diagonal:
            return graph.add("Mul", values, step.diagonals[:, None])
        return graph.add("MatMul", values, _transposed_whiteners(graph, step))

    def squared_lengths(vectors: str) -> str:
        return graph.add("Transpose", graph.add("ReduceSumSquare", vectors, axes=[2], keepdims=0))

    def marginal(block: str) -> str:
        mask = graph.is_nan(block)
        gaps = graph.cast(mask, np.float64)
        vectors = whitened(graph.add("Where", mask, 0.0, offsets(block)))
        if step.is_diagonal:
            log_volumes = graph.add("MatMul", gaps, np.log(step.diagonals).T)
        else:
            vectors, log_volumes = _project_out_gaps(graph, vectors, gaps, step)
        return graph.add("Add", squared_lengths(vectors), log_volumes)

    distances = squared_lengths(whitened(offsets(rows)))
    size = step.means.size * (1 if step.is_diagonal else step.means.shape[1] + 1)
    return redo_rows_with_gaps(graph, rows, distances, marginal, size)


def _transposed_whiteners(graph: Graph, step: Distances) -> Any:
    transposed = step.whiteners.swapaxes(1, 2)
    return graph.add("Expand", transposed[:1], transposed.shape) if step.is_tied else transposed


def _project_out_gaps(graph: Graph, whitened: str, gaps: str, step: Distances) -> tuple[str, str]:
    """Remove from whitened rows their components along Wₘ, the columns of W at their gaps.

    Returns what remains, and ½ ln det WₘᵀWₘ of shape (rows, Gaussians). ONNX has no solver, so this
    is modified Gram–Schmidt, with one pass of a loop for each gap.
    """
    most = graph.cast(
        graph.add("ReduceMax", graph.add("ReduceSum", gaps, [1], keepdims=0)), np.int64
    )
    is_gap, columns = graph.add_pair("TopK", gaps, most)
    # Shape (Gaussians, rows, most, features). A row with fewer gaps is padded with zero vectors.
    directions = graph.add("Gather", _transposed_whiteners(graph, step), columns, axis=1)
    directions = graph.add("Mul", directions, graph.add("Unsqueeze", is_gap, [2]))
    stack = graph.add("Concat", directions, graph.add("Unsqueeze", whitened, [2]), axis=2)

    def project_out_first(_: str, go_on: str, vectors: str, logs: str) -> list[str]:
        first = graph.add("Slice", vectors, [0], [1], [2])
        rest = graph.add("Slice", vectors, [1], [np.iinfo(np.int64).max], [2])
        square = graph.add("ReduceSumSquare", first, axes=[3])
        square = graph.add("Where", graph.add("Greater", square, 0.0), square, 1.0)
        products = graph.add("ReduceSum", graph.add("Mul", rest, first), [3])
        along = graph.add("Mul", graph.add("Div", products, square), first)
        logs = graph.add("Add", logs, graph.add("Log", square))
        return [graph.add("Identity", go_on), graph.add("Sub", rest, along), logs]

    counter, flag, array = (np.int64, 0), (np.bool_, 0), (np.float64, 4)
    body = graph.subgraph(project_out_first, [counter, flag, array, array], [flag, array, array])
    passes, zero = graph.add("Squeeze", most), np.zeros((1, 1, 1, 1))
    remains, logs = graph.add_pair("Loop", passes, True, stack, zero, body=body)
    log_determinants = graph.add("Transpose", graph.add("Squeeze", logs, [2, 3]))
    return graph.add("Squeeze", remains, [2]), graph.add("Mul", log_determinants, 0.5)


def _class_scores(graph: Graph, distances: str, step: ClassScores) -> str:
    scores = []
    for start, end in pairwise(step.bounds):
        own = graph.add("Gather", distances, step.gaussians[start:end], axis=1)
        terms = graph.add("Sub", step.peaks[None, start:end], own)
        # OpenCV's ReduceLogSumExp does not take out the largest term, and so underflows.
        top = graph.add("ReduceMax", terms, axes=[1])
        rest = graph.add("ReduceLogSumExp", graph.add("Sub", terms, top), axes=[1])
        scores.append(graph.add("Add", top, rest))
    return graph.add("Concat", *scores, axis=1)


_TRANSLATIONS: dict[type[Step], Callable[[Graph, str, Any], str]] = {
    Affine: _affine,
    ClassShifts: _class_shifts,
    Encoding: _encoding,
    Scaling: _scaling,
    Imputation: _imputation,
    Bins: _bins,
    Waves: _waves,
    Elementwise: _elementwise,
    Dense: _dense,
    Distances: _distances,
    ClassScores: _class_scores,
}
