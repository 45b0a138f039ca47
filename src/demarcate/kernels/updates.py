"""The optimisers' updates of the flat parameter vector.

NumPy would allocate a temporary and release the GIL for each operation, which costs as much as a
small network's gradient. Its dot product also varies with the number of BLAS threads.
"""

import math

import numpy as np

from demarcate.kernels.compilation import brief_kernel


@brief_kernel
def finish_gradient(
    gradient: np.ndarray,
    per_row: float,
    parameters: np.ndarray,
    decay: np.ndarray,
    anchor: np.ndarray,
    free: np.ndarray,
) -> float:
    """Average a summed gradient, add that of ½ Σ decay (θ − anchor)², and return that penalty."""
    penalty = 0.0
    for i in range(len(gradient)):
        offset = parameters[i] - anchor[i]
        penalty += decay[i] * offset * offset
        gradient[i] = gradient[i] * per_row + decay[i] * offset if free[i] else 0.0
    return penalty / 2


@brief_kernel
def adam_update(
    parameters: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    beta1: float,
    beta2: float,
    rate: float,
    epsilon: float,
) -> None:
    """Update both running averages, then step by −rate · mean / (√square + epsilon)."""
    for i in range(len(parameters)):
        m = beta1 * mean[i] + (1 - beta1) * gradient[i]
        v = beta2 * square[i] + (1 - beta2) * gradient[i] * gradient[i]
        # A dead unit's averages decay towards subnormal numbers, which are slow.
        mean[i] = 0.0 if abs(m) < 1e-200 else m
        square[i] = 0.0 if v < 1e-200 else v
        parameters[i] -= rate * m / (math.sqrt(v) + epsilon)


@brief_kernel
def inner(left: np.ndarray, right: np.ndarray) -> float:
    """Return the dot product."""
    result = 0.0
    for i in range(len(left)):
        result += left[i] * right[i]
    return result


@brief_kernel
def step_along(start: np.ndarray, length: float, direction: np.ndarray, end: np.ndarray) -> None:
    """Set `end` to start + length · direction."""
    for i in range(len(start)):
        end[i] = start[i] + length * direction[i]


@brief_kernel
def remember_step(
    parameters: np.ndarray,
    moved: np.ndarray,
    gradient: np.ndarray,
    new_gradient: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    stored: int,
) -> int:
    """Step to `moved`. Add the step to the L-BFGS history if sᵀy > 0, and return its new count."""
    curvature, k = 0.0, stored % len(moves)
    for i in range(len(moved)):
        curvature += (moved[i] - parameters[i]) * (new_gradient[i] - gradient[i])
    if curvature > 1e-30:
        curvatures[k], stored = curvature, stored + 1
        for i in range(len(moved)):
            moves[k, i], changes[k, i] = moved[i] - parameters[i], new_gradient[i] - gradient[i]
    for i in range(len(moved)):
        parameters[i] = moved[i]
    return stored


@brief_kernel
def lbfgs_direction(
    gradient: np.ndarray,
    free: np.ndarray,
    moves: np.ndarray,
    changes: np.ndarray,
    curvatures: np.ndarray,
    stored: int,
    coefficients: np.ndarray,
    direction: np.ndarray,
) -> float:
    """Set `direction` by the two-loop recursion, and return the loss's slope along it.

    `moves`, `changes` (of the gradient) and their dot products `curvatures` are ring buffers, into
    which `stored` pairs have been written so far, at least one.
    """
    memory, size = moves.shape
    count, newest = min(stored, memory), (stored - 1) % memory
    for i in range(size):
        direction[i] = -gradient[i]
    for age in range(count):
        k = (newest - age) % memory
        coefficients[k] = coefficient = inner(moves[k], direction) / curvatures[k]
        for i in range(size):
            direction[i] -= coefficient * changes[k, i]
    scale = curvatures[newest] / inner(changes[newest], changes[newest])
    for i in range(size):
        direction[i] *= scale
    for age in range(count - 1, -1, -1):
        k = (newest - age) % memory
        coefficient = coefficients[k] - inner(changes[k], direction) / curvatures[k]
        for i in range(size):
            direction[i] += coefficient * moves[k, i]
    for i in range(size):
        direction[i] = direction[i] if free[i] else 0.0
    return inner(gradient, direction)
