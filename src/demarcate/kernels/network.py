"""A network's forward and backward pass, on tiles of rows that fit the CPU cache.

Shared arguments:

strips : (strips, features + 2, lanes)
    The rows in groups of one SIMD vector each (see `lanes`): features, then label and weight.
layout : (layers + 1, 3) integers
    Units are numbered through the whole network, and a unit's number is its slot. For the input
    and each layer, this gives its width, its first slot, and where its (inputs + 1, units) matrix
    starts among the parameters. The matrix's last row is the biases. The input and each hidden
    layer are followed by a slot that holds the constant 1. The last two or more slots are the
    class scores; a single output unit is preceded by a constant score of 0.
scratch : (strips per tile, stride, lanes)
    For each strip: every slot's output, every slot's sum (pre-activation), and one layer's buffer.
    The caller fills in the constant 1s.
"""

import numpy as np

from demarcate.kernels.compilation import brief_kernel, inlined, kernel, routine
from demarcate.kernels.descent import POINT, Descent
from demarcate.kernels.elementary import activate, backpropagate
from demarcate.kernels.lanes import Pointer, filled, scalars, total, vectors
from demarcate.kernels.loss import strip_loss
from demarcate.kernels.parallel_sum import WANTS_SUMS, chunk_start, enter, finish, gather
from demarcate.kernels.products import combine, correlate
from demarcate.kernels.updates import accept, propose, with_penalty

WIDTH, SLOT, MATRIX, FIELDS = range(4)


@inlined
def score_slots(layout: Pointer, layers: int) -> tuple[int, int]:
    """Return the number of slots, and how many of them, at the end, are class scores."""
    output = layout + layers * FIELDS
    return output[SLOT] + output[WIDTH], max(output[WIDTH], 2)


@routine
def forward(
    weights: Pointer,
    layout: Pointer,
    first: int,
    layers: int,
    activation: int,
    outputs: Pointer,
    sums: Pointer,
) -> None:
    """Run the layers from `first` to the last on one strip."""
    for layer in range(first, layers + 1):
        below, here = layout + (layer - 1) * FIELDS, layout + layer * FIELDS
        units, slot = here[WIDTH], here[SLOT]
        inputs, matrix = outputs + below[SLOT], weights + here[MATRIX]
        combine(inputs, below[WIDTH] + 1, matrix, units, 1, sums + slot, units)
        if layer < layers:
            activate(activation, sums + slot, outputs + slot, units)


@inlined
def _backward(
    weights: Pointer,
    layout: Pointer,
    layers: int,
    activation: int,
    outputs: Pointer,
    sums: Pointer,
    buffer: Pointer,
) -> None:
    """Overwrite the hidden units' sums with their gradients, given those of the output layer."""
    for layer in range(layers - 1, 0, -1):
        here, above = layout + layer * FIELDS, layout + (layer + 1) * FIELDS
        units, slot, count = here[WIDTH], here[SLOT], above[WIDTH]
        combine(sums + above[SLOT], count, weights + above[MATRIX], 1, count, buffer, units)
        backpropagate(activation, buffer, sums + slot, outputs + slot, units)


@kernel
def network_sums(
    weights: np.ndarray,
    layout: np.ndarray,
    activation: int,
    strips: np.ndarray,
    ramps: np.ndarray,
    scratch: np.ndarray,
    first_slot: int,
    result: np.ndarray,
) -> None:
    """Copy the sums of the slots from `first_slot` on to `result` (strips, slots, lanes).

    Each row of `ramps` adds an input after those of `strips`: its source, center, scale and height.
    """
    table, layers, wanted = scalars(layout), len(layout) - 1, result.shape[1]
    outputs, features = vectors(scratch), strips.shape[1] - 2
    sums = outputs + score_slots(table, layers)[0]
    for strip in range(len(strips)):
        row = vectors(strips) + strip * strips.shape[1]
        for feature in range(features):
            outputs[feature] = row[feature]
        for n in range(len(ramps)):
            position = (row[int(ramps[n, 0])] - ramps[n, 1]) / ramps[n, 2]
            outputs[features + n] = min(max(position, -1), 1) * ramps[n, 3]
        forward(scalars(weights), table, 1, layers, activation, outputs, sums)
        for slot in range(wanted):
            vectors(result)[strip * wanted + slot] = sums[first_slot + slot]


@kernel
def network_loss(
    shared: np.ndarray,
    first_chunk: int,
    sums: np.ndarray,
    result: np.ndarray,
    scratch: np.ndarray,
    strips: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    activation: int,
    loss: int,
    slope: float,
    descent: Descent,
) -> float:
    """Sum the loss and its gradient over chunks of rows, as `kernels.parallel_sum` describes.

    If `descent` wants steps, do so at each point that it proposes. `result` is then its gradient.
    """
    state, point = descent.state[0], scalars(descent.vectors) + POINT * len(weights)
    # One kernel serves both uses, so that the sum is compiled once.
    while not state.wanted or propose(descent):
        if state.wanted:
            _round_weights(point, weights)
        value = _summed_loss(
            shared,
            first_chunk,
            sums,
            result,
            scratch,
            strips,
            weights,
            layout,
            activation,
            loss,
            slope,
        )
        if not state.wanted:
            return value
        penalty = with_penalty(
            scalars(result), state.per_row, point, descent.decay, descent.anchor, descent.free
        )
        accept(descent, value * state.per_row + penalty)
    return 0.0


@routine
def _summed_loss(
    shared: np.ndarray,
    first_chunk: int,
    sums: np.ndarray,
    result: np.ndarray,
    scratch: np.ndarray,
    strips: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    activation: int,
    loss: int,
    slope: float,
) -> float:
    counters, w, table = scalars(shared), scalars(weights), scalars(layout)
    layers, features, stride = len(layout) - 1, strips.shape[1] - 2, scratch.shape[1]
    slots, classes = score_slots(table, layers)
    chunk = enter(counters, first_chunk, len(sums), len(result) > 0)
    while chunk >= 0:
        gradient, value = scalars(sums) + chunk % len(sums) * sums.shape[1], 0.0
        for index in range(len(weights) if counters[WANTS_SUMS] else 0):
            gradient[index] = 0
        end = chunk_start(counters, chunk + 1, len(strips))
        for start in range(chunk_start(counters, chunk, len(strips)), end, len(scratch)):
            count, losses = min(len(scratch), end - start), filled(vectors(scratch), 0)
            for strip in range(count):
                row = vectors(strips) + (start + strip) * (features + 2)
                outputs = vectors(scratch) + strip * stride
                totals, buffer = outputs + slots, outputs + 2 * slots
                for feature in range(features):
                    outputs[feature] = row[feature]
                scores = totals + (slots - classes)
                scores[0] = 0
                forward(w, table, 1, layers, activation, outputs, totals)
                label, weight = row[features], row[features + 1]
                losses += strip_loss(loss, slope, scores, buffer, classes, label, weight)
                if counters[WANTS_SUMS]:
                    for c in range(classes):
                        scores[c] = buffer[c]
                    _backward(w, table, layers, activation, outputs, totals, buffer)
            value += total(losses)
            if counters[WANTS_SUMS]:
                _add_gradient(table, layers, vectors(scratch), count, stride, gradient)
        gradient[sums.shape[1] - 1] = value
        chunk = finish(counters, first_chunk)
    return gather(counters, first_chunk, sums, result)


@inlined
def _add_gradient(
    layout: Pointer, layers: int, tile: Pointer, strips: int, stride: int, gradient: Pointer
) -> None:
    slots = score_slots(layout, layers)[0]
    for layer in range(1, layers + 1):
        below, here = layout + (layer - 1) * FIELDS, layout + layer * FIELDS
        inputs, errors = tile + below[SLOT], tile + slots + here[SLOT]
        target = gradient + here[MATRIX]
        correlate(inputs, below[WIDTH] + 1, errors, here[WIDTH], strips, stride, target)


@routine
def _round_weights(parameters: Pointer, weights: np.ndarray) -> None:
    for index in range(len(weights)):
        weights[index] = 0.0 if abs(parameters[index]) < 1e-18 else parameters[index]


@brief_kernel
def round_weights(parameters: np.ndarray, weights: np.ndarray) -> None:
    """Copy to the training precision. Tiny weights become 0, as subnormal numbers are slow."""
    _round_weights(scalars(parameters), weights)
