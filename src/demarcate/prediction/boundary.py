"""The linear boundaries between classes in two columns, each as an angle and a threshold."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from demarcate.prediction.linear_rule import linear_rule
from demarcate.prediction.readable import Readable

# Rounding may move the printed boundary by this many standard deviations of the data.
_ROUNDING = 1e-5


class LinearBoundary(NamedTuple):
    """The second class is the likelier where x · cos(angle) + y · sin(angle) > threshold.

    The angle is in degrees. Both are worth printing with `digits` significant digits: six, or more
    where the columns' units or offsets make them matter.
    """

    angle: float
    threshold: float
    digits: int


def linear_boundaries(model: Readable) -> dict[tuple[int, int], LinearBoundary]:
    """Return the line between each pair of classes, if a model is linear in two columns."""
    inputs = model.fitted.inputs
    if len(inputs.features) != 2 or inputs.categories or not model.member.inputs.is_linear:
        return {}
    if (rule := linear_rule(model)) is None:
        return {}
    # Any further terms mark gaps, and are zero in a complete row.
    weights = np.equal.outer(inputs.features, rule.terms) @ rule.weights
    lines = {}
    for first, second in combinations(range(len(rule.biases)), 2):
        x, y = weights[:, second] - weights[:, first]
        if length := math.hypot(x, y):
            radians, threshold = (
                math.atan2(y, x),
                (rule.biases[first] - rule.biases[second]) / length,
            )
            digits = _digits(model, radians, threshold)
            lines[first, second] = LinearBoundary(math.degrees(radians), threshold, digits)
    return lines


def _digits(model: Readable, radians: float, threshold: float) -> int:
    scaling, (matrix, offset) = model.member.inputs.scaling, model.member.inputs.drift
    inverse = np.linalg.inv(matrix)
    center, scale = (scaling.center - offset) @ inverse, scaling.scale @ abs(inverse)
    spreads = dict(zip(model.input_names, zip(center, scale, strict=True), strict=True))
    (x, dx), (y, dy) = (spreads.get(name, (0, 0)) for name in model.fitted.inputs.features)
    cos, sin = math.cos(radians), math.sin(radians)
    sensitivity = abs(sin) * (abs(x) + dx) + abs(cos) * (abs(y) + dy)
    error = sensitivity * abs(radians) + abs(threshold)
    allowed = _ROUNDING * math.hypot(cos * dx, sin * dy)
    return next((n for n in range(6, 17) if 0.5 * 10.0 ** (1 - n) * error <= allowed), 17)
