"""exp, log and the activations on vectors, accurate to a few ulps in float32 and float64.

The C library's versions take one number a call, which would prevent vectorisation.
"""

import math

from demarcate.kernels.compilation import inlined, routine
from demarcate.kernels.lanes import (
    Pointer,
    Vector,
    binary_exponent,
    is_single,
    polynomial,
    power_of_two,
    where,
)

ACTIVATIONS = ("relu", "tanh", "sigmoid", "silu")
RELU, TANH, SIGMOID, SILU = range(4)

_LN2 = math.log(2)
# ln 2 in two parts; the first is short enough that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = -2.1219444005469058e-4

_exp_series = polynomial(
    single=[1 / math.factorial(k) for k in range(7)],
    double=[1 / math.factorial(k) for k in range(13)],
)
_artanh_series = polynomial(
    single=[2 / (2 * k + 1) for k in range(5)], double=[2 / (2 * k + 1) for k in range(10)]
)
# tanh x ≈ x P(x²) / Q(x²): a minimax fit on |x| ≤ 9, with relative error 2.2e-8.
_tanh_numerator = polynomial([1.0, 0.1338398041, 0.003498996248, 2.066126554e-5, 1.341982633e-8])
_tanh_denominator = polynomial([1.0, 0.4671730189, 0.02589020702, 3.29103866e-4, 7.804731119e-7])


@inlined
def exp(x: Vector) -> Vector:
    """eˣ. x is clipped so that later products are never subnormal, because those are slow."""
    bound = 40.0 if is_single(x) else 300.0
    x = min(max(x, -bound), bound)
    # Adding this pushes the fraction out of the mantissa, which rounds to a whole number.
    rounder = 1.5 * 2.0**23 if is_single(x) else 1.5 * 2.0**52
    shifted = x * (1 / _LN2) + rounder
    whole = shifted - rounder
    return _exp_series(x - whole * _LN2_HIGH - whole * _LN2_LOW) * power_of_two(shifted)


@inlined
def log(x: Vector) -> Vector:
    """ln x for x ≥ 1, as n ln 2 + 2 artanh((x − 2ⁿ) / (x + 2ⁿ)) with the nearest power 2ⁿ."""
    whole = binary_exponent(x * math.sqrt(2))
    power = power_of_two(whole + (1.5 * 2.0**23 if is_single(x) else 1.5 * 2.0**52))
    ratio = (x - power) / (x + power)
    return ratio * _artanh_series(ratio * ratio) + whole * _LN2


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1 / (1 + exp(-x))


@inlined
def tanh(x: Vector) -> Vector:
    if is_single(x):
        x = min(max(x, -9), 9)
        return x * _tanh_numerator(x * x) / _tanh_denominator(x * x)
    return 1 - 2 / (1 + exp(x + x))


@inlined
def activated(activation: int, x: Vector) -> Vector:
    if activation == RELU:
        return max(x, 0)
    if activation == TANH:
        return tanh(x)
    return sigmoid(x) if activation == SIGMOID else x * sigmoid(x)


@routine
def activate(activation: int, sums: Pointer, outputs: Pointer, units: int) -> None:
    """Apply the activation to each unit's pre-activation in `sums`."""
    for unit in range(units):
        outputs[unit] = activated(activation, sums[unit])


@routine
def backpropagate(
    activation: int, upstream: Pointer, sums: Pointer, outputs: Pointer, units: int
) -> None:
    """Backpropagate: overwrite `sums` with the `upstream` gradient times the activation's slope."""
    for unit in range(units):
        y = outputs[unit]
        if activation == RELU:
            sums[unit] = where(y > 0, upstream[unit], 0)
        elif activation == TANH:
            sums[unit] = upstream[unit] * (1 - y * y)
        elif activation == SIGMOID:
            sums[unit] = upstream[unit] * y * (1 - y)
        else:
            sums[unit] = upstream[unit] * (y + sigmoid(sums[unit]) * (1 - y))
