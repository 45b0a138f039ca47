"""A linear boundary between two classes in two columns, as an angle and a threshold."""

import math
from typing import NamedTuple

import numpy as np

from demarcate.prediction.readable import ReadableMixture, ReadableNetwork

# Rounding may move the printed boundary by this many standard deviations of the data.
_ROUNDING = 1e-5


class LinearBoundary(NamedTuple):
    """The second class is the answer where x · cos(angle) + y · sin(angle) > threshold.

    The angle is in degrees. Both are worth printing with `digits` significant digits: six, or more
    where the columns' units or offsets make them matter.
    """

    angle: float
    threshold: float
    digits: int


def linear_boundary(model: ReadableNetwork | ReadableMixture) -> LinearBoundary | None:
    """Return a model's boundary, if it is a line in two columns."""
    fitted, inputs = model.fitted, model.fitted.inputs
    if len(fitted.classes) != 2 or len(inputs.features) != 2 or inputs.categories or fitted.locks:
        return None
    if not model.member.inputs.is_linear or (odds := model.log_odds()) is None:
        return None
    # Any further inputs mark gaps, and are zero in a complete row.
    weights, bias = dict(zip(model.input_names, odds[0], strict=True)), odds[1]
    x, y = (weights.get(name, 0.0) for name in inputs.features)
    if not (length := math.hypot(x, y)):
        return None
    radians, threshold = math.atan2(y, x), -bias / length
    return LinearBoundary(math.degrees(radians), threshold, _digits(model, radians, threshold))


def _digits(model: ReadableNetwork | ReadableMixture, radians: float, threshold: float) -> int:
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
