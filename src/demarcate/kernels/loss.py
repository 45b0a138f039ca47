"""Every loss, as a function of a strip's class scores. Both model families share them."""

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
    """Return each row's weighted loss, and store its derivatives by the scores.

    `label` holds class numbers, or a negative number for an unlabelled row (likelihood only).
    The error rate has no derivatives.
    """
    own = rival = filled(scores, -math.inf)
    for c in range(classes):
        own = where(label == c, scores[c], own)
        rival = where(label == c, rival, max(scores[c], rival))
    if loss == ERROR_RATE:
        return where(own > rival, 0, weight)
    if loss == SQUARED:
        top = max(own, rival)
        return _squared(slope, scores, derivatives, classes, label, weight, top)

    # First each rival's share among the rivals. Of two classes, the other one has it all.
    if classes == 2 and loss != LIKELIHOOD:
        derivatives[0] = derivatives[1] = per_share = filled(scores, 1)
    else:
        shares = filled(scores, 0)
        for c in range(classes):
            derivatives[c] = where(label == c, 0, exp(scores[c] - rival))
            shares += derivatives[c]
        rival += log(shares)
        per_share = 1 / shares

    if loss == LIKELIHOOD:
        value = -where(label < 0, rival, own)
        by_own, by_rivals = -weight, where(label < 0, -weight, 0)
    else:
        margin = (own - rival) * (2 * slope if loss == MCE else 1.0)
        small = exp(min(margin, -margin))
        wrong = where(margin > 0, small, 1) / (1 + small)
        if loss == MCE:
            value, by_rivals = wrong, weight * (2 * slope) * small / ((1 + small) * (1 + small))
        else:
            value, by_rivals = max(-margin, 0) + log(1 + small), weight * wrong
        by_own = -by_rivals
    for c in range(classes):
        derivatives[c] = where(label == c, by_own, by_rivals * per_share * derivatives[c])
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
    shares = value = drift = filled(scores, 0)
    for c in range(classes):
        derivatives[c] = exp((scores[c] - top) * slope)
        shares += derivatives[c]
    per_share = 1 / shares
    for c in range(classes):
        derivatives[c] = p = derivatives[c] * per_share
        miss = where(label == c, p - 1, p)
        value += miss * miss
        drift += p * miss
    for c in range(classes):
        p = derivatives[c]
        derivatives[c] = weight * (4 * slope) * p * (where(label == c, p - 1, p) - drift)
    return 2 * weight * value
