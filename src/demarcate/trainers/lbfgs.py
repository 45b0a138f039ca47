"""Limited-memory BFGS."""

from dataclasses import dataclass

import numpy as np

from demarcate.kernels import descent as kernels
from demarcate.kernels.descent import LAST_GRADIENT, Descent
from demarcate.models.objective import Objective
from demarcate.settings.setting import setting
from demarcate.trainers.base import GradientTrainer, State, Steps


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
        shape = 2, self.memory, len(parameters)
        if "history" not in state or state["history"][0].shape != shape:
            state.update(history=(np.zeros(shape), np.zeros(shape[:2])), stored=0)
        value, gradient = objective.value_and_gradient(parameters)
        yield value, {}
        fields = {
            "method": kernels.LBFGS,
            "tol": self.tol,
            "value": value,
            "stored": state["stored"],
        }
        descent = Descent.of(objective, parameters, *state["history"], **fields)
        descent.vectors[LAST_GRADIENT] = gradient
        while (left := self.steps - descent.get("step")) and not descent.get("is_over"):
            losses, state["stored"] = objective.descend(descent, left), descent.get("stored")
            if losses:
                yield losses, {}
        return "converged" if descent.get("is_over") else "steps"
