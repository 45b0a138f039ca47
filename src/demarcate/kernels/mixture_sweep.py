"""A mixture's annealing sweep: a move recomputes only the terms that it changes.

The moves are as in `kernels.network_sweep`.
"""

import numpy as np

from demarcate.kernels.compilation import kernel, routine
from demarcate.kernels.lanes import Pointer, filled, scalars, total, vectors
from demarcate.kernels.loss import strip_loss
from demarcate.kernels.mixture import build_terms, log_sum_exp, term_score


@routine
def _rescore(
    terms: Pointer,
    changed: Pointer,
    bounds: Pointer,
    shape: tuple[int, int, int],
    row: Pointer,
    old: Pointer,
    new: Pointer,
    scratch: Pointer,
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
                new[k] = term_score(terms + k * size, features, full, row, scratch)
            else:
                new[k] = old[k]
        new[count + c] = log_sum_exp(new + bounds[c], scratch, bounds[c + 1] - bounds[c])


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
    changed: np.ndarray,
    cache: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    slack: np.ndarray,
    rises: np.ndarray,
) -> None:
    """Try the moves. For each strip, `cache` holds each term's score, then each class's.

    `terms` is a buffer for two tables of terms, and `changed` for a flag on each term. The end of
    `cache` is scratch space.
    """
    features, classes, stride = strips.shape[1] - 2, len(bounds) - 1, cache.shape[1]
    tried, kept_terms = terms[0], terms[1]
    count, size = tried.shape
    shape = features, size, classes
    table, marks, owners = scalars(tried), scalars(changed), scalars(bounds)
    trial = vectors(cache) + len(strips) * stride
    scratch, current = trial + stride, 0.0
    # Move −1 changes nothing: it fills the cache and measures the starting loss.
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
            _rescore(table, marks, owners, shape, row, kept, trial, scratch)
            label, weight = row[features], row[features + 1]
            losses += strip_loss(loss, slope, trial + count, scratch, classes, label, weight)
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
            _rescore(table, marks, owners, shape, row, kept, kept, scratch)
