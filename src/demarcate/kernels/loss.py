"""The losses, as functions of the class scores. Networks and mixtures share them."""

import math

from demarcate.kernels.compilation import inlined, routine
from demarcate.kernels.elementary import exp, log
from demarcate.kernels.lanes import Pointer, Vector, filled, where

LOSSES = ("cross_entropy", "squared", "mce", "likelihood", "error_rate")
CROSS_ENTROPY, SQUARED, MCE, LIKELIHOOD, ERROR_RATE = range(5)


@inlined
def strip_loss(
    loss: int,
    slope: float,
    scores: Pointer,
    derivatives: Pointer,
    classes: int,
    label: Vector,
    weight: Vector,
) -> Vector:
    """Return each row's weighted loss, and store its gradient with respect to the scores.

    `label` holds class numbers, or a negative number for an unlabelled row (likelihood only).
    The error rate has no derivatives.
    """
    own = other = filled(scores, -math.inf)
    for c in range(classes):
        own = where(label == c, scores[c], own)
        other = where(label == c, other, max(scores[c], other))
    if loss == ERROR_RATE:
        return where(own > other, 0, weight)
    if loss == SQUARED:
        top = max(own, other)
        return _squared(slope, scores, derivatives, classes, label, weight, top)

    # A softmax over the wrong classes. With two classes there is only one, so it gets 1.
    if classes == 2 and loss != LIKELIHOOD:
        derivatives[0] = derivatives[1] = reciprocal = filled(scores, 1)
    else:
        exp_sum = filled(scores, 0)
        for c in range(classes):
            derivatives[c] = where(label == c, 0, exp(scores[c] - other))
            exp_sum += derivatives[c]
        other += log(exp_sum)
        reciprocal = 1 / exp_sum

    if loss == LIKELIHOOD:
        value = -where(label < 0, other, own)
        by_own, by_others = -weight, where(label < 0, -weight, 0)
    else:
        margin = (own - other) * (2 * slope if loss == MCE else 1.0)
        small = exp(min(margin, -margin))
        wrong = where(margin > 0, small, 1) / (1 + small)
        if loss == MCE:
            value, by_others = wrong, weight * (2 * slope) * small / ((1 + small) * (1 + small))
        else:
            value, by_others = max(-margin, 0) + log(1 + small), weight * wrong
        by_own = -by_others
    for c in range(classes):
        derivatives[c] = where(label == c, by_own, by_others * reciprocal * derivatives[c])
    return weight * value


@routine
def _squared(
    slope: float,
    scores: Pointer,
    derivatives: Pointer,
    classes: int,
    label: Vector,
    weight: Vector,
    top: Vector,
) -> Vector:
    """2 Σ (p − target)² with p = softmax(slope · scores).

    For two classes and slope 2 this is (tanh(score) − label)² with labels ±1.
    """
    exp_sum = value = mean_residual = filled(scores, 0)
    for c in range(classes):
        derivatives[c] = exp((scores[c] - top) * slope)
        exp_sum += derivatives[c]
    reciprocal = 1 / exp_sum
    for c in range(classes):
        derivatives[c] = p = derivatives[c] * reciprocal
        residual = where(label == c, p - 1, p)
        value += residual * residual
        mean_residual += p * residual
    for c in range(classes):
        p = derivatives[c]
        derivatives[c] = weight * (4 * slope) * p * (where(label == c, p - 1, p) - mean_residual)
    return 2 * weight * value
