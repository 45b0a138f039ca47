"""A mixture's class scores, and the weighted moments that give both EM and the gradient.

A term is one Gaussian in one class; a shared Gaussian has a term in each of its classes.
Shared arguments:

strips : (strips, features + 2, lanes)
    The rows in groups of one SIMD vector each (see `lanes`): features, then label and weight.
terms : (terms, 1 + 2 · features + shears)
    Each term's log-density at its mean (with weight and prior), its mean, its precisions and,
    for full covariance, its shears: the entries below the diagonal of the unit triangular
    matrix T in Σ⁻¹ = Tᵀ diag(precisions) T.
bounds : (classes + 1,) integers
    Class c owns the terms from bounds[c] up to bounds[c + 1].
"""

import math

import numpy as np

from demarcate.kernels.compilation import brief_kernel, inlined, kernel, routine
from demarcate.kernels.elementary import exp, log
from demarcate.kernels.lanes import Pointer, Vector, filled, scalars, total, vectors
from demarcate.kernels.loss import LIKELIHOOD, strip_loss
from demarcate.kernels.parallel_sum import WANTS_SUMS, chunk_start, enter, finish, gather


@routine
def _log_total(logits: Pointer, count: int) -> float:
    top, whole = -math.inf, 0.0
    for k in range(count):
        top = max(top, logits[k])
    for k in range(count):
        whole += math.exp(logits[k] - top)
    return top + math.log(whole)


@brief_kernel
def build_terms(
    parameters: np.ndarray,
    gaussians: np.ndarray,
    bounds: np.ndarray,
    log_floor: np.ndarray,
    target: np.ndarray,
    terms: np.ndarray,
) -> float:
    """Fill `terms`, of which term k uses Gaussian ``gaussians[k]``.

    The parameters are each Gaussian's means, log-variances and shears, then each term's weight
    logit, then each class's prior logit. Returns the sum over terms of ½ (tr Σ⁻¹Ψ + ln det Σ),
    where Ψ is `target`: the shrinkage penalty on the covariances.
    """
    (count, size), classes, features = terms.shape, len(bounds) - 1, len(log_floor)
    priors = scalars(parameters) + (len(parameters) - classes)
    logits, cost = priors + -count, 0.0
    prior_total = _log_total(priors, classes)
    for c in range(classes):
        offset = priors[c] - prior_total - _log_total(logits + bounds[c], bounds[c + 1] - bounds[c])
        for k in range(bounds[c], bounds[c + 1]):
            term = scalars(terms) + k * size
            gaussian = scalars(parameters) + gaussians[k] * (size - 1)
            for i in range(size - 1):
                term[1 + i] = gaussian[i]
            shears, log_volume = term + 1 + 2 * features, 0.0
            for i in range(features):
                log_variance = max(gaussian[features + i], log_floor[i])
                term[1 + features + i] = precision = math.exp(-log_variance)
                spread = target[i, i]
                for j in range(i if size > 1 + 2 * features else 0):
                    across = target[i, j] + shears[j] * target[j, j] / 2
                    for n in range(j):
                        across += shears[n] * target[j, n]
                    spread += 2 * shears[j] * across
                shears += i
                log_volume += log_variance
                cost += precision * spread + log_variance
            term[0] = logits[k] + offset - (log_volume + features * math.log(2 * math.pi)) / 2
    return cost / 2


@inlined
def term_score(term: Pointer, features: int, full: bool, row: Pointer, buffer: Pointer) -> Vector:
    """Return a term's log-density for one strip."""
    mean, precisions, shears = term + 1, term + 1 + features, term + 1 + 2 * features
    distance = filled(row, 0)
    for i in range(features):
        residual = row[i] - mean[i]
        if full:
            buffer[i] = residual
            for j in range(i):
                residual += buffer[j] * shears[j]
            shears += i
        distance += residual * precisions[i] * residual
    return term[0] - 0.5 * distance


@inlined
def log_sum_exp(values: Pointer, posteriors: Pointer, count: int) -> Vector:
    """Return ln Σ exp(values), and store the softmax of the values in `posteriors`."""
    top = values[0]
    if count == 1:
        posteriors[0] = 1
        return top
    for k in range(1, count):
        top = max(values[k], top)
    whole = filled(values, 0)
    for k in range(count):
        posteriors[k] = exp(values[k] - top)
        whole += posteriors[k]
    per_whole = 1 / whole
    for k in range(count):
        posteriors[k] = posteriors[k] * per_whole
    return top + log(whole)


@routine
def _class_score(
    terms: Pointer,
    count: int,
    size: int,
    features: int,
    row: Pointer,
    posteriors: Pointer,
    buffer: Pointer,
) -> Vector:
    for k in range(count):
        posteriors[k] = term_score(terms + k * size, features, size > 1 + 2 * features, row, buffer)
    return log_sum_exp(posteriors, posteriors, count)


@kernel
def mixture_scores(
    terms: np.ndarray, bounds: np.ndarray, strips: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (strips, classes, lanes) with ln p(x, class).

    `scratch` holds features + terms vectors.
    """
    size, classes, features = terms.shape[1], len(bounds) - 1, strips.shape[1] - 2
    buffer = vectors(scratch)
    for strip in range(len(strips)):
        row = vectors(strips) + strip * (features + 2)
        for c in range(classes):
            own, count = scalars(terms) + bounds[c] * size, bounds[c + 1] - bounds[c]
            score = _class_score(own, count, size, features, row, buffer + features, buffer)
            vectors(out)[strip * classes + c] = score


@kernel
def mixture_loss(
    shared: np.ndarray,
    first_chunk: int,
    sums: np.ndarray,
    result: np.ndarray,
    scratch: np.ndarray,
    strips: np.ndarray,
    terms: np.ndarray,
    bounds: np.ndarray,
    loss: int,
    slope: float,
) -> float:
    """Sum the loss and the moments over chunks of rows, as `kernels.parallel_sum` describes.

    The moments are shaped like `terms`. With g the loss's derivative for a term's log-density and
    r = x − mean, a term's row gets Σ g, Σ g rᵢ, Σ g rᵢ² and, for full covariance, Σ g rᵢ rⱼ.
    `scratch` is (strips per tile, terms + 2 · classes + 2 · features or more, lanes), where a tile
    is the strips processed together. Rows are sorted by label, so that the likelihood can skip the
    classes absent from a tile.
    """
    size, features, stride = terms.shape[1], strips.shape[1] - 2, scratch.shape[1]
    counters, table, tile = scalars(shared), scalars(terms), vectors(scratch)
    chunk = enter(counters, first_chunk, len(sums), len(result) > 0)
    while chunk >= 0:
        moments, value = scalars(sums) + chunk % len(sums) * sums.shape[1], 0.0
        for index in range(terms.size):
            moments[index] = 0
        end = chunk_start(counters, chunk + 1, len(strips))
        for start in range(chunk_start(counters, chunk, len(strips)), end, len(scratch)):
            count, rows = min(len(scratch), end - start), vectors(strips) + start * (features + 2)
            first, classes = 0, len(bounds) - 1
            if loss == LIKELIHOOD and strips[start, features, 0] >= 0:
                first = int(strips[start, features, 0])
                classes = int(strips[start + count - 1, features, -1]) + 1 - first
            owners, losses = scalars(bounds) + first, filled(rows, 0)
            for strip in range(count):
                row, buffer = rows + strip * (features + 2), tile + strip * stride
                posteriors = buffer + 2 * features
                scores = posteriors + len(terms)
                derivatives = scores + classes
                for c in range(classes):
                    own, many = table + owners[c] * size, owners[c + 1] - owners[c]
                    scores[c] = _class_score(
                        own, many, size, features, row, posteriors + owners[c], buffer
                    )
                label, weight = row[features] - first, row[features + 1]
                if classes == 1:
                    losses -= weight * scores[0]
                    derivatives[0] = -weight
                else:
                    losses += strip_loss(loss, slope, scores, derivatives, classes, label, weight)
                for c in range(classes):
                    for k in range(owners[c], owners[c + 1]):
                        posteriors[k] = posteriors[k] * derivatives[c]
            value += total(losses)
            for k in range(owners[0], owners[classes] if counters[WANTS_SUMS] else 0):
                term, grads, target = table + k * size, tile + 2 * features + k, moments + k * size
                _add_moments(term, size, features, rows, grads, tile, count, stride, target)
        moments[sums.shape[1] - 1] = value
        chunk = finish(counters, first_chunk)
    return gather(counters, first_chunk, sums, result)


@routine
def _add_moments(
    term: Pointer,
    size: int,
    features: int,
    rows: Pointer,
    grads: Pointer,
    buffer: Pointer,
    strips: int,
    stride: int,
    target: Pointer,
) -> None:
    full, crosses = size > 1 + 2 * features, target + 1 + 2 * features
    for i in range(features):
        mass = first = second = filled(rows, 0)
        for strip in range(strips):
            residual = rows[strip * (features + 2) + i] - term[1 + i]
            weighted = grads[strip * stride] * residual
            mass += grads[strip * stride]
            first += weighted
            second += weighted * residual
            if full:
                buffer[strip * stride + i] = residual
                buffer[strip * stride + features] = weighted
        if i == 0:
            target[0] += total(mass)
        target[1 + i] += total(first)
        target[1 + features + i] += total(second)
        for j in range(i if full else 0):
            cross = filled(rows, 0)
            for strip in range(strips):
                cross += buffer[strip * stride + features] * buffer[strip * stride + j]
            crosses[j] += total(cross)
        crosses += i
