"""Expectation-maximisation."""

from dataclasses import dataclass

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.models.losses import Loss
from demarcate.models.objective import Objective
from demarcate.settings.setting import setting
from demarcate.trainers.base import State, Steps, Trainer


@dataclass(kw_only=True, eq=False, repr=False)
class EM(Trainer):
    """Assign each row softly to its class's Gaussians, then refit each Gaussian to its rows.

    No step lowers the likelihood (Dempster, Laird and Rubin, 1977). An unlabelled row can be
    assigned to the Gaussians of any class.

    Parameters
    ----------
    tol : float
        Stop when a step raises the mean log-likelihood by less than this. 0 takes every step.

    The other settings are those of `Trainer`.

    Examples
    --------
    >>> EM(steps=20, tol=0).spec()
    'em:steps=20,tol=0'
    """

    name = "em"
    default_loss = "likelihood"
    can_overshoot = False

    steps: int = setting(200, "Maximum number of steps")
    tol: float = setting(1e-5, "Stop when the loss falls by less than this")

    def check(self, loss: Loss) -> None:
        """Refuse bad settings, or any loss but the likelihood."""
        super().check(loss)
        if loss.name != "likelihood":
            raise DemarcateError(
                f"EM maximises the likelihood and nothing else. For {loss.name}, add a stage of "
                f"{'LBFGS' if loss.has_gradient else 'Annealing'} after it."
            )

    def run(self, objective: Objective, parameters: np.ndarray, state: State) -> Steps:
        """Move `parameters` in place, yielding the loss after each step."""
        value, stepped = objective.em_step(parameters)
        yield value, {}
        for _ in range(self.steps):
            parameters[:] = stepped
            before = value
            value, stepped = objective.em_step(parameters)
            yield value, {}
            if self.tol and before - value < self.tol:
                return "converged"
        return "steps"
