"""Limited-memory BFGS."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from demarcate.kernels.updates import inner, lbfgs_direction, remember_step, step_along
from demarcate.models.objective import Objective
from demarcate.settings.setting import setting
from demarcate.trainers.base import GradientTrainer, State, Steps

_TOLERANCE_STEPS = 10
_MOST_TRIALS = 25
_ARMIJO = 1e-4
_CURVATURE = 0.9


@dataclass(kw_only=True, eq=False, repr=False)
class LBFGS(GradientTrainer):
    """Step along −H g, where H estimates the inverse Hessian from the last few steps.

    A line search sets the length, so there is no learning rate, and the loss never rises
    (Liu and Nocedal, 1989). Every step uses all rows.

    Parameters
    ----------
    memory : int
        The number of past steps used to estimate H.
    tol : float
        Stop when ten steps lower the loss by less than this fraction of it.

    The other settings are those of `Trainer`.

    Examples
    --------
    >>> LBFGS(loss="mce", frozen=["means"]).spec()
    'lbfgs:loss=mce,frozen=means'
    """

    name = "lbfgs"
    can_overshoot = False

    memory: int = setting(12, "Past steps to remember", low=1, below=200)
    tol: float = setting(1e-5, "Stop when the loss falls by less than this fraction")

    def run(self, objective: Objective, parameters: np.ndarray, state: State) -> Steps:
        """Move `parameters` in place, yielding the loss after each step."""
        shape = self.memory, len(parameters)
        if "rings" not in state or state["rings"][0].shape != shape:
            state.update(rings=(np.zeros(shape), np.zeros(shape), np.zeros(self.memory)), stored=0)
        rings, coefficients, direction = (
            state["rings"],
            np.empty(self.memory),
            np.empty(len(parameters)),
        )
        value, gradient = objective.value_and_gradient(parameters)
        yield value, {}
        recent = deque([value], _TOLERANCE_STEPS + 1)
        for _ in range(self.steps):
            found = None
            if state["stored"]:
                slope = lbfgs_direction(
                    gradient, objective.free, *rings, state["stored"], coefficients, direction
                )
                found = _line_search(objective, parameters, value, direction, slope)
            if found is None:
                state["stored"] = 0
                length = math.sqrt(inner(gradient, gradient))
                if length > 0:
                    found = _line_search(objective, parameters, value, -gradient / length, -length)
            if found is None:
                return "converged"
            point, value, new_gradient = found
            step = parameters, point, gradient, new_gradient
            state["stored"], gradient = (
                remember_step(*step, *rings, state["stored"]),
                new_gradient,
            )
            yield value, {}
            recent.append(value)
            if len(recent) == recent.maxlen and recent[0] - value < self.tol * abs(value):
                return "converged"
        return "steps"


def _line_search(
    objective: Objective, start: np.ndarray, value: float, direction: np.ndarray, slope: float
) -> tuple[np.ndarray, float, np.ndarray] | None:
    """Return a point that meets the weak Wolfe conditions, with the value and gradient there.

    If there is none, return one that meets the Armijo condition alone, or else None.
    """
    short, long, length, found = 0.0, math.inf, 1.0, None
    for _ in range(_MOST_TRIALS if slope < 0 else 0):
        point = np.empty(len(start))
        step_along(start, length, direction, point)
        trial, gradient = objective.value_and_gradient(point)
        trial_slope = inner(gradient, direction)
        fall = value - trial
        if fall > 0 and fall >= -_ARMIJO * length * slope and math.isfinite(trial_slope):
            found = point, trial, gradient
            if trial_slope >= _CURVATURE * slope or long < math.inf:
                break
            short, length = length, 3 * length
        elif short:
            break
        else:
            # The minimum of the parabola through both values and the first slope, within bounds.
            bend = -fall - length * slope
            fraction = -length * slope / (2 * bend) if bend > 0 else 0.1
            long, length = length, length * min(max(fraction, 0.1), 0.5)
    return found
