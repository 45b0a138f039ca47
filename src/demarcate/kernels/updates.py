"""How a `Descent` proposes a point, and takes the loss and the gradient there.

NumPy would allocate a temporary and release the GIL for each operation, which costs as much as a
small network's gradient. Its dot product also varies with the number of BLAS threads.
"""

import math

import numpy as np

from demarcate.kernels import lbfgs
from demarcate.kernels.compilation import brief_kernel, routine
from demarcate.kernels.descent import ADAM, GRADIENT, LBFGS, POINT, SCHEDULES, Descent
from demarcate.kernels.lanes import Pointer, scalars

_HALVING, _INVERSE, _COSINE = map(SCHEDULES.index, ("halving", "inverse", "cosine"))


@routine
def propose(descent: Descent) -> bool:
    """Set the next point to evaluate. Return False if this call has no more steps to take."""
    state = descent.state[0]
    if state.is_over or state.done >= state.wanted:
        return False
    if state.method == LBFGS:
        return lbfgs.propose(descent)
    _first_order_step(descent)
    return True


@routine
def accept(descent: Descent, value: float) -> None:
    """Take the objective at the proposed point, whose gradient is among the vectors."""
    state = descent.state[0]
    state.evaluations += 1
    if state.method == LBFGS:
        if not lbfgs.accept(descent, value):
            return
        value = state.value
    elif not abs(value) < math.inf:  # Under `reassoc`, LLVM takes `isfinite` to be always true.
        state.is_over = True
    size, parameters = len(descent.parameters), scalars(descent.parameters)
    point = scalars(descent.vectors) + POINT * size
    for i in range(size):
        parameters[i] = point[i]
    descent.losses[state.done] = value
    state.done += 1
    state.step += 1
    state.taken += 1


@routine
def with_penalty(
    gradient: Pointer,
    per_row: float,
    parameters: Pointer,
    decay: np.ndarray,
    anchor: np.ndarray,
    free: np.ndarray,
) -> float:
    """Average a summed gradient, add that of ½ Σ decay (θ − anchor)², and return that penalty."""
    penalty = 0.0
    for i in range(len(decay)):
        offset = parameters[i] - anchor[i]
        penalty += decay[i] * offset * offset
        gradient[i] = gradient[i] * per_row + decay[i] * offset if free[i] else 0.0
    return penalty / 2


@routine
def _first_order_step(descent: Descent) -> None:
    state, size, parameters = descent.state[0], len(descent.parameters), scalars(descent.parameters)
    vectors, rate = scalars(descent.vectors), state.rate
    point, gradient = vectors + POINT * size, vectors + GRADIENT * size
    if state.schedule == _HALVING:
        rate *= 0.5 ** float(state.taken // state.period)
    elif state.schedule == _INVERSE:
        rate /= 1 + state.taken / state.period
    elif state.schedule == _COSINE:
        rate *= (1 + math.cos(math.pi * state.step / state.steps)) / 2
    if state.method != ADAM:
        for i in range(size):
            point[i] = parameters[i] - rate * gradient[i]
        return
    beta1, beta2, epsilon = state.beta1, state.beta2, state.epsilon
    if state.corrects_bias:
        root = math.sqrt(1 - beta2 ** (state.taken + 1.0))
        rate, epsilon = rate * root / (1 - beta1 ** (state.taken + 1.0)), epsilon * root
    mean, square = scalars(descent.history), scalars(descent.history) + size
    for i in range(size):
        m = beta1 * mean[i] + (1 - beta1) * gradient[i]
        v = beta2 * square[i] + (1 - beta2) * gradient[i] * gradient[i]
        # A dead unit's averages decay towards subnormal numbers, which are slow.
        mean[i] = 0.0 if abs(m) < 1e-200 else m
        square[i] = 0.0 if v < 1e-200 else v
        point[i] = parameters[i] - rate * m / (math.sqrt(v) + epsilon)


@brief_kernel
def advance(descent: Descent, has_value: bool, value: float) -> bool:
    """For a loop in Python: `accept` a value, if there is one yet, and `propose` the next point."""
    if has_value:
        accept(descent, value)
    return propose(descent)


@brief_kernel
def finish_gradient(
    gradient: np.ndarray,
    per_row: float,
    parameters: np.ndarray,
    decay: np.ndarray,
    anchor: np.ndarray,
    free: np.ndarray,
) -> float:
    """Call `with_penalty` from Python."""
    return with_penalty(scalars(gradient), per_row, scalars(parameters), decay, anchor, free)
