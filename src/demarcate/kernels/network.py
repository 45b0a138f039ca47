"""A network's forward and backward pass, fused over tiles of rows that stay in cache.

Shared arguments:

strips : (strips, features + 2, lanes)
    The rows: their features, then label and weight.
layout : (layers + 1, 3) integers
    For the input and each layer: its width, the slot of its first unit, and where its
    (inputs + 1, units) matrix starts among the parameters. The matrix's last row is the biases.
    Hidden layers and the input are followed by a slot that holds the constant 1. The last two or
    more slots are the class scores; a single output is scored against a constant 0 before it.
work : (strips of a tile, stride, lanes)
    For each strip, every slot's output, then every slot's sum, then spare room for one layer.
"""

import numpy as np

from demarcate.kernels.compilation import inlined, kernel, routine
from demarcate.kernels.elementary import activate, pass_back
from demarcate.kernels.lanes import Pointer, filled, scalars, total, vectors
from demarcate.kernels.loss import strip_loss
from demarcate.kernels.products import combine, correlate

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
        combine(inputs, below[WIDTH], matrix, units, 1, True, sums + slot, units)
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
    spare: Pointer,
) -> None:
    """Replace each hidden unit's sum by the loss's derivative by it. The output's are in place."""
    for layer in range(layers - 1, 0, -1):
        here, above = layout + layer * FIELDS, layout + (layer + 1) * FIELDS
        units, slot, count = here[WIDTH], here[SLOT], above[WIDTH]
        combine(sums + above[SLOT], count, weights + above[MATRIX], 1, count, False, spare, units)
        pass_back(activation, spare, sums + slot, outputs + slot, units)


@kernel
def network_sums(
    weights: np.ndarray,
    layout: np.ndarray,
    activation: int,
    strips: np.ndarray,
    work: np.ndarray,
    first_slot: int,
    result: np.ndarray,
) -> None:
    """Copy the sums of the slots from `first_slot` on to `result` (strips, slots, lanes)."""
    table, layers, wanted = scalars(layout), len(layout) - 1, result.shape[1]
    outputs = vectors(work)
    sums = outputs + score_slots(table, layers)[0]
    for strip in range(len(strips)):
        row = vectors(strips) + strip * strips.shape[1]
        for feature in range(table[WIDTH]):
            outputs[feature] = row[feature]
        forward(scalars(weights), table, np.int64(1), layers, activation, outputs, sums)
        for slot in range(wanted):
            vectors(result)[strip * wanted + slot] = sums[first_slot + slot]


@kernel
def network_loss(
    parameters: np.ndarray,
    layout: np.ndarray,
    activation: int,
    loss: int,
    slope: float,
    strips: np.ndarray,
    weights: np.ndarray,
    work: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Return the summed loss, and add its gradient to `gradient` unless that is empty.

    `weights` is room for the parameters in the precision of the strips.
    """
    round_weights(scalars(parameters), scalars(weights), len(parameters))
    table, layers, features = scalars(layout), len(layout) - 1, strips.shape[1] - 2
    slots, classes = score_slots(table, layers)
    stride, value = work.shape[1], 0.0
    for start in range(0, len(strips), len(work)):
        count = min(len(work), len(strips) - start)
        losses = filled(vectors(work), 0)
        for strip in range(count):
            row = vectors(strips) + (start + strip) * (features + 2)
            outputs = vectors(work) + strip * stride
            sums, spare = outputs + slots, outputs + 2 * slots
            for feature in range(features):
                outputs[feature] = row[feature]
            scores = sums + (slots - classes)
            scores[0] = 0
            forward(scalars(weights), table, np.int64(1), layers, activation, outputs, sums)
            label, weight = row[features], row[features + 1]
            losses += strip_loss(loss, slope, scores, spare, classes, label, weight)
            if len(gradient):
                for c in range(classes):
                    scores[c] = spare[c]
                _backward(scalars(weights), table, layers, activation, outputs, sums, spare)
        value += total(losses)
        for layer in range(1, layers + 1 if len(gradient) else 0):
            below, here = table + (layer - 1) * FIELDS, table + layer * FIELDS
            inputs, errors = vectors(work) + below[SLOT], vectors(work) + slots + here[SLOT]
            for strip in range(count):
                inputs[strip * stride + below[WIDTH]] = 1
            target = scalars(gradient) + here[MATRIX]
            correlate(inputs, below[WIDTH] + 1, errors, here[WIDTH], count, stride, target)
    return value


@routine
def round_weights(parameters: Pointer, weights: Pointer, count: int) -> None:
    """Copy to the working precision. Decay would make weights subnormal, and slow: flush them."""
    for index in range(count):
        weights[index] = 0.0 if abs(parameters[index]) < 1e-18 else parameters[index]
