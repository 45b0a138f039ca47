"""L-BFGS and its line search, one evaluation at a time."""

import math

from demarcate.kernels.compilation import routine
from demarcate.kernels.descent import (
    BEST_GRADIENT,
    DIRECTION,
    GRADIENT,
    LAST_GRADIENT,
    POINT,
    TOLERANCE_STEPS,
    Descent,
)
from demarcate.kernels.lanes import Pointer, scalars

_MOST_TRIALS = 25
_ARMIJO, _CURVATURE = 1e-4, 0.9


@routine
def propose(descent: Descent) -> bool:
    """Set the line search's next point, or begin a search. Return False at a minimum."""
    state, size, vectors = descent.state[0], len(descent.parameters), scalars(descent.vectors)
    gradient, direction = vectors + LAST_GRADIENT * size, vectors + DIRECTION * size
    if not state.trials:
        state.slope = _set_direction(descent) if state.stored else 0.0
        if not state.slope < 0:
            length, state.stored = math.sqrt(_inner(gradient, gradient, size)), 0
            if not length > 0:
                state.is_over = True
                return False
            _set_sum(direction, gradient, -1 / length, gradient, 0.0, size)
            state.slope = -length
        state.short, state.long, state.length = 0.0, math.inf, 1.0
    _set_sum(
        vectors + POINT * size, scalars(descent.parameters), 1.0, direction, state.length, size
    )
    return True


@routine
def accept(descent: Descent, value: float) -> bool:
    """Tell whether the search has ended at the proposed point, which it may have moved back.

    That point meets the weak Wolfe conditions or, if none was found, the Armijo condition alone.
    """
    state, size, vectors = descent.state[0], len(descent.parameters), scalars(descent.vectors)
    gradient, direction = vectors + GRADIENT * size, vectors + DIRECTION * size
    best, fall = vectors + BEST_GRADIENT * size, state.value - value
    slope, length = _inner(gradient, direction, size), state.length
    state.trials += 1
    if fall > 0 and fall >= -_ARMIJO * length * state.slope and abs(slope) < math.inf:
        is_steep = slope < _CURVATURE * state.slope
        if is_steep and state.long == math.inf and state.trials < _MOST_TRIALS:
            _set_sum(best, gradient, 1.0, gradient, 0.0, size)
            state.best_value, state.short, state.length = value, length, 3 * length
            return False
    elif state.short:
        point, value = vectors + POINT * size, state.best_value
        _set_sum(point, scalars(descent.parameters), 1.0, direction, state.short, size)
        _set_sum(gradient, best, 1.0, best, 0.0, size)
    elif state.trials < _MOST_TRIALS:
        # The minimum of the parabola through both values and the first slope, within bounds.
        bend = -fall - length * state.slope
        fraction = -length * state.slope / (2 * bend) if bend > 0 else 0.1
        state.long, state.length = length, length * min(max(fraction, 0.1), 0.5)
        return False
    else:
        # The next search goes straight downhill, unless this one did.
        state.is_over, state.stored, state.trials = not state.stored, 0, 0
        return False
    _remember_step(descent)
    state.recent[state.step % TOLERANCE_STEPS], state.value, state.trials = state.value, value, 0
    earlier = state.recent[(state.step + 1) % TOLERANCE_STEPS]
    state.is_over = state.step + 1 >= TOLERANCE_STEPS and earlier - value < state.tol * abs(value)
    return True


@routine
def _remember_step(descent: Descent) -> None:
    """Add the step to the history if sᵀy > 0, and take its gradient as the last one."""
    state, (_, memory, size) = descent.state[0], descent.history.shape
    vectors, parameters = scalars(descent.vectors), scalars(descent.parameters)
    point, new, old = (
        vectors + POINT * size,
        vectors + GRADIENT * size,
        vectors + LAST_GRADIENT * size,
    )
    curvature, k = 0.0, state.stored % memory
    for i in range(size):
        curvature += (point[i] - parameters[i]) * (new[i] - old[i])
    if curvature > 1e-30:
        move = scalars(descent.history) + k * size
        _set_sum(move, point, 1.0, parameters, -1.0, size)
        _set_sum(move + memory * size, new, 1.0, old, -1.0, size)
        descent.products[0, k] = curvature
        state.stored += 1
    _set_sum(old, new, 1.0, new, 0.0, size)


@routine
def _set_direction(descent: Descent) -> float:
    """Set the direction by the two-loop recursion, and return the loss's slope along it."""
    stored, (_, memory, size) = descent.state[0].stored, descent.history.shape
    vectors, products, moves = scalars(descent.vectors), descent.products, scalars(descent.history)
    gradient, direction = vectors + LAST_GRADIENT * size, vectors + DIRECTION * size
    changes, count, newest = moves + memory * size, min(stored, memory), (stored - 1) % memory
    _set_sum(direction, gradient, -1.0, gradient, 0.0, size)
    for age in range(count):
        k = (newest - age) % memory
        products[1, k] = _inner(moves + k * size, direction, size) / products[0, k]
        _add(direction, -products[1, k], changes + k * size, size)
    scale = products[0, newest] / _inner(changes + newest * size, changes + newest * size, size)
    for i in range(size):
        direction[i] *= scale
    for age in range(count - 1, -1, -1):
        k = (newest - age) % memory
        coefficient = products[1, k] - _inner(changes + k * size, direction, size) / products[0, k]
        _add(direction, coefficient, moves + k * size, size)
    for i in range(size):
        direction[i] = direction[i] if descent.free[i] else 0.0
    return _inner(gradient, direction, size)


@routine
def _inner(left: Pointer, right: Pointer, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += left[i] * right[i]
    return result


@routine
def _add(target: Pointer, factor: float, source: Pointer, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@routine
def _set_sum(target: Pointer, x: Pointer, a: float, y: Pointer, b: float, size: int) -> None:
    """Set `target` to a x + b y."""
    for i in range(size):
        target[i] = a * x[i] + b * y[i]
