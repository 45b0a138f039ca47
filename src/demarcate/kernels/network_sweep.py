"""A network's annealing sweep: a move recomputes only what depends on its one weight.

Move m sets parameter ``indices[m]`` to ``values[m]``, and is kept if the summed loss rises by at
most ``slack[m]``; ``rises[m]`` receives the rise. With `may_give_up`, a move is rejected as soon as
the rows so far exceed that, and its rise is then only a lower bound.

cache : (2 · slots + 1, strips, lanes)
    Every slot's outputs, then every slot's sums, for all rows, so that a move streams through the
    few slots that it needs. The last entry is the change that the current move makes.
scratch : (2, stride, lanes)
    A buffer for one strip, as in `kernels.network`, and one for a move's effect on the outputs.
"""

import numpy as np

from demarcate.kernels.compilation import inlined, kernel
from demarcate.kernels.elementary import activate, activated
from demarcate.kernels.lanes import Pointer, Vector, filled, scalars, total, vectors, where
from demarcate.kernels.loss import ERROR_RATE, strip_loss
from demarcate.kernels.network import FIELDS, MATRIX, SLOT, WIDTH, forward, score_slots

_STRIPS_PER_CHECK = 16


@kernel
def fill_cache(
    weights: np.ndarray,
    layout: np.ndarray,
    activation: int,
    strips: np.ndarray,
    cache: np.ndarray,
    scratch: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Run the whole network on the strips from `start` up to `stop`."""
    table, layers, outputs = scalars(layout), len(layout) - 1, vectors(scratch)
    slots = score_slots(table, layers)[0]
    for strip in range(start, stop):
        for feature in range(table[WIDTH]):
            outputs[feature] = vectors(strips)[strip * strips.shape[1] + feature]
        forward(scalars(weights), table, 1, layers, activation, outputs, outputs + slots)
        for slot in range(2 * slots):
            vectors(cache)[slot * len(strips) + strip] = outputs[slot]


@inlined
def _two_class_errors(score: Vector, label: Pointer) -> Vector:
    """Return the weights of the wrong rows, at a third of the general code's cost."""
    return where(score * (label[0] - 0.5) > 0, 0, label[1])


@inlined
def _add_scaled(target: Pointer, source: Pointer, factor: float, strips: int) -> None:
    for strip in range(strips):
        target[strip] = target[strip] + source[strip] * factor


@inlined
def _propagate(
    weights: Pointer,
    layout: Pointer,
    layer: int,
    layers: int,
    activation: int,
    cached: Pointer,
    strips: int,
    factors: Pointer,
    scratch: Pointer,
) -> None:
    """Add the move's change times `factors` to a layer's sums, then run the layers above it."""
    slots, here = score_slots(layout, layers)[0], layout + layer * FIELDS
    sums, change = scratch + slots, cached[2 * slots * strips]
    for slot in range(here[SLOT], here[SLOT] + here[WIDTH]):
        sums[slot] = cached[(slots + slot) * strips] + change * factors[slot - here[SLOT]]
    if layer < layers:
        activate(activation, sums + here[SLOT], scratch + here[SLOT], here[WIDTH])
        forward(weights, layout, layer + 1, layers, activation, scratch, sums)


@kernel
def network_sweep(
    parameters: np.ndarray,
    weights: np.ndarray,
    layout: np.ndarray,
    activation: int,
    loss: int,
    slope: float,
    strips: np.ndarray,
    cache: np.ndarray,
    scratch: np.ndarray,
    may_give_up: bool,
    indices: np.ndarray,
    values: np.ndarray,
    slack: np.ndarray,
    rises: np.ndarray,
) -> None:
    """Try the moves. `weights` and `cache` must match the parameters, and are kept matching."""
    w, table, layers, count = scalars(weights), scalars(layout), len(layout) - 1, len(strips)
    slots, classes = score_slots(table, layers)
    outputs, tile = vectors(cache), vectors(scratch)
    sums, change = outputs + slots * count, outputs + 2 * slots * count
    step, scores = strips.shape[1], tile + (2 * slots - classes)
    labels, current = vectors(strips) + (step - 2), 0.0
    # Move −1 changes nothing: it measures the starting loss.
    for m in range(-1, len(indices)):
        index, layer = indices[m] if m >= 0 else len(parameters) - 1, layers
        while index < table[layer * FIELDS + MATRIX]:
            layer -= 1
        here, shift = table + layer * FIELDS, values[m] - parameters[index] if m >= 0 else 0.0
        position, unit = divmod(index - here[MATRIX], here[WIDTH])
        source = outputs + (table[(layer - 1) * FIELDS + SLOT] + position) * count
        own = (here[SLOT] + unit) * count
        # The sums of the layer `reached` change by `change` times `factors`.
        reached = min(layer + 1, layers)
        above = table + reached * FIELDS
        if layer < layers:
            factors = w + above[MATRIX] + unit * above[WIDTH]
        else:
            factors = scalars(scratch) + scratch.size // 2
            for k in range(here[WIDTH]):
                factors[k] = shift if k == unit else 0.0

        is_plain = reached == layers and classes == 2 and loss == ERROR_RATE
        logits, factor, losses = sums + above[SLOT] * count, factors[0], filled(tile, 0)
        bound, value, start = current + slack[m] if may_give_up and m >= 0 else np.inf, 0.0, 0
        while start < count and value <= bound:
            stop = min(start + _STRIPS_PER_CHECK, count)
            for strip in range(start, stop):
                moved = source[strip]
                if layer < layers:
                    moved = activated(activation, sums[own + strip] + moved * shift)
                    moved -= outputs[own + strip]
                change[strip] = moved
                if is_plain:
                    score = logits[strip] + moved * factor
                    losses += _two_class_errors(score, labels + strip * step)
            for strip in range(start, start if is_plain else stop):
                cached = outputs + strip
                _propagate(w, table, reached, layers, activation, cached, count, factors, tile)
                label, weight = labels[strip * step], labels[strip * step + 1]
                losses += strip_loss(loss, slope, scores, scores + classes, classes, label, weight)
            value, start = total(losses), stop
        if m < 0:
            current = value
            continue
        rises[m] = value - current
        if start < count or not rises[m] <= slack[m]:
            continue

        current, parameters[index], w[index] = value, values[m], values[m]
        if layer < layers:
            _add_scaled(sums + own, source, shift, count)
            _add_scaled(outputs + own, change, 1.0, count)
        if reached == layers:
            for k in range(above[WIDTH]):
                _add_scaled(sums + (above[SLOT] + k) * count, change, factors[k], count)
            continue
        for strip in range(count):
            _propagate(w, table, reached, layers, activation, outputs + strip, count, factors, tile)
            for slot in range(above[SLOT], slots):
                outputs[slot * count + strip] = tile[slot]
                sums[slot * count + strip] = tile[slots + slot]
