"""Annealing sweeps: each move recomputes only what depends on the one parameter that it changes.

Shared arguments: move m sets parameter ``indices[m]`` to ``values[m]``, and is kept if the summed
loss rises by at most ``slack[m]``; ``rises[m]`` receives the rise. `cache` has an entry for each
strip and a last one for trials. It is filled afresh on each call, so rounding cannot pile up.
"""

import numpy as np

from demarcate.kernels.compilation import inlined, kernel, routine
from demarcate.kernels.elementary import activate, activated
from demarcate.kernels.lanes import Pointer, filled, scalars, total, vectors
from demarcate.kernels.loss import strip_loss
from demarcate.kernels.mixture import build_terms, log_sum_exp, term_score
from demarcate.kernels.network import (
    FIELDS,
    MATRIX,
    SLOT,
    WIDTH,
    forward,
    round_weights,
    score_slots,
)


@inlined
def _shift_unit(
    weights: Pointer,
    layout: Pointer,
    layers: int,
    activation: int,
    move: tuple[int, int, int, float],
    old: Pointer,
    new: Pointer,
) -> None:
    """Write to `new`, which may be `old`, all that changes when one weight shifts."""
    layer, source, unit, shift = move
    slots = score_slots(layout, layers)[0]
    old_sums, new_sums = old + slots, new + slots
    here = layout + layer * FIELDS
    slot = here[SLOT] + unit
    if layer == layers:
        for output in range(here[SLOT], slots):
            new_sums[output] = old_sums[output]
    new_sums[slot] = old_sums[slot] + old[layout[(layer - 1) * FIELDS + SLOT] + source] * shift
    if layer == layers:
        return
    before = old[slot]
    new[slot] = activated(activation, new_sums[slot])
    change = new[slot] - before
    above = here + FIELDS
    outgoing = weights + above[MATRIX] + unit * above[WIDTH]
    for k in range(above[WIDTH]):
        new_sums[above[SLOT] + k] = old_sums[above[SLOT] + k] + change * outgoing[k]
    if layer + 1 < layers:
        activate(activation, new_sums + above[SLOT], new + above[SLOT], above[WIDTH])
        forward(weights, layout, layer + 2, layers, activation, new, new_sums)


@kernel
def network_sweep(
    parameters: np.ndarray,
    layout: np.ndarray,
    activation: int,
    loss: int,
    slope: float,
    strips: np.ndarray,
    weights: np.ndarray,
    cache: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    slack: np.ndarray,
    rises: np.ndarray,
) -> None:
    """Sweep a network. A strip's cache is laid out like `work` in `kernels.network`."""
    w, table, layers = scalars(weights), scalars(layout), len(layout) - 1
    round_weights(scalars(parameters), w, len(parameters))
    features, stride = strips.shape[1] - 2, cache.shape[1]
    slots, classes = score_slots(table, layers)
    for strip in range(len(strips)):
        outputs = vectors(cache) + strip * stride
        for feature in range(features):
            outputs[feature] = vectors(strips)[strip * (features + 2) + feature]
        for layer in range(layers):
            outputs[table[layer * FIELDS + SLOT] + table[layer * FIELDS + WIDTH]] = 1
        forward(w, table, np.int64(1), layers, activation, outputs, outputs + slots)

    trial = vectors(cache) + len(strips) * stride
    scores, current = trial + (2 * slots - classes), 0.0
    # Move −1 shifts nothing: it measures the loss that the real moves are held against.
    for m in range(-1, len(indices)):
        index = indices[m] if m >= 0 else len(parameters) - 1
        layer = layers
        while index < table[layer * FIELDS + MATRIX]:
            layer -= 1
        here = table + layer * FIELDS
        source, unit = divmod(index - here[MATRIX], here[WIDTH])
        move = layer, source, unit, values[m] - parameters[index] if m >= 0 else 0.0
        losses = filled(trial, 0)
        for strip in range(len(strips)):
            _shift_unit(w, table, layers, activation, move, vectors(cache) + strip * stride, trial)
            tail = vectors(strips) + strip * (features + 2) + features
            losses += strip_loss(loss, slope, scores, scores + classes, classes, tail[0], tail[1])
        if m < 0:
            current = total(losses)
            continue
        rises[m] = total(losses) - current
        if rises[m] <= slack[m]:
            current = total(losses)
            parameters[index] = w[index] = values[m]
            for strip in range(len(strips)):
                kept = vectors(cache) + strip * stride
                _shift_unit(w, table, layers, activation, move, kept, kept)


@routine
def _rescore(
    terms: Pointer,
    changed: Pointer,
    bounds: Pointer,
    shape: tuple[int, int, int],
    row: Pointer,
    old: Pointer,
    new: Pointer,
    spare: Pointer,
) -> None:
    """Write to `new` every class's score, recomputing the terms marked as changed."""
    features, size, classes = shape
    count = bounds[classes]
    for c in range(classes):
        touched = False
        for k in range(bounds[c], bounds[c + 1]):
            touched |= changed[k]
        if not touched:
            new[count + c] = old[count + c]
            continue
        for k in range(bounds[c], bounds[c + 1]):
            if changed[k]:
                full = size > 1 + 2 * features
                new[k] = term_score(terms + k * size, features, full, row, spare)
            else:
                new[k] = old[k]
        new[count + c] = log_sum_exp(new + bounds[c], spare, bounds[c + 1] - bounds[c])


@kernel
def mixture_sweep(
    parameters: np.ndarray,
    gaussians: np.ndarray,
    bounds: np.ndarray,
    log_floor: np.ndarray,
    target: np.ndarray,
    shrinkage: float,
    loss: int,
    slope: float,
    strips: np.ndarray,
    terms: np.ndarray,
    cache: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    slack: np.ndarray,
    rises: np.ndarray,
) -> None:
    """Sweep a mixture. A strip's cache holds each term's score, then each class's.

    `terms` is room for two tables of terms, and `cache` has one more entry as spare room.
    """
    features, classes, stride = strips.shape[1] - 2, len(bounds) - 1, cache.shape[1]
    tried, kept_terms = terms[0], terms[1]
    count, size = tried.shape
    changed = np.empty(count, np.bool_)
    shape = features, size, classes
    table, marks, owners = scalars(tried), scalars(changed), scalars(bounds)
    trial = vectors(cache) + len(strips) * stride
    room, current = trial + stride, 0.0
    # Move −1 changes nothing: it fills the cache and measures the loss to beat.
    for m in range(-1, len(indices)):
        index = indices[m] if m >= 0 else 0
        before = parameters[index]
        if m >= 0:
            parameters[index] = values[m]
        value = shrinkage * build_terms(parameters, gaussians, bounds, log_floor, target, tried)
        for k in range(count):
            changed[k] = m < 0
            for i in range(size):
                changed[k] |= tried[k, i] != kept_terms[k, i]
        losses = filled(trial, 0)
        for strip in range(len(strips)):
            row, kept = vectors(strips) + strip * (features + 2), vectors(cache) + strip * stride
            _rescore(table, marks, owners, shape, row, kept, trial, room)
            label, weight = row[features], row[features + 1]
            losses += strip_loss(loss, slope, trial + count, room, classes, label, weight)
        value += total(losses)
        if m >= 0:
            rises[m] = value - current
            if not rises[m] <= slack[m]:
                parameters[index] = before
                continue
        current = value
        for i in range(count * size):
            scalars(kept_terms)[i] = table[i]
        for strip in range(len(strips)):
            row, kept = vectors(strips) + strip * (features + 2), vectors(cache) + strip * stride
            _rescore(table, marks, owners, shape, row, kept, kept, room)
