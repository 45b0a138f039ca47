"""What gradient descent and Adam share: batches, rate schedules and the tolerance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat

import numpy as np

from demarcate.kernels.descent import GRADIENT, SCHEDULES, Descent
from demarcate.models.objective import Objective
from demarcate.settings.setting import POSITIVE, setting
from demarcate.trainers.base import GradientTrainer, State, Steps

_PATIENCE = 20


@dataclass(kw_only=True, eq=False, repr=False)
class FirstOrderTrainer(GradientTrainer):
    """A trainer that takes one step for each gradient.

    Parameters
    ----------
    learning_rate : float
    schedule : {"constant", "halving", "inverse", "cosine"}
        After t steps the rate is multiplied by 1, by 2^−⌊t / period⌋, by 1 / (1 + t / period),
        or by a half cosine that falls to 0 at the last step.
    batch_size : int, optional
        Rows in each step, drawn without replacement. By default every step uses all rows.
    tol : float
        If above 0, stop when 20 epochs have not lowered the loss by this much.
    """

    learning_rate: float = setting(0.1, "Size of a step", low=POSITIVE)
    schedule: str = setting("constant", "Learning rate schedule", choices=SCHEDULES)
    period: int = setting(1000, "Steps until the rate has halved", low=1)
    batch_size: int | None = setting(None, "Rows in each step; all if empty", int, low=1)
    tol: float = setting(0.0, "Stop when the loss falls by less than this")

    def run(self, objective: Objective, parameters: np.ndarray, state: State) -> Steps:
        """Move `parameters` in place, yielding the loss on the batch of the next step."""
        state.setdefault("taken", 0)
        per_epoch = math.ceil(objective.rows.count / (self.batch_size or objective.rows.count))
        batches = self._batches(objective, per_epoch, state) if per_epoch > 1 else repeat(objective)
        value, gradient = next(batches).value_and_gradient(parameters)
        yield value, {}
        averages = state.setdefault("averages", np.zeros((2, 1, len(parameters))))
        fields = {"rate": self.learning_rate, "schedule": SCHEDULES.index(self.schedule)}
        fields |= {"period": self.period, "steps": self.steps, "taken": state["taken"]}
        descent = Descent.of(
            objective, parameters, averages, np.empty((2, 0)), **fields, **self._rule()
        )
        descent.vectors[GRADIENT] = gradient
        step, lowest, lowest_at, epoch_total = 0, math.inf, 0, 0.0
        while step < self.steps:
            most = 1 if self.tol or per_epoch > 1 else self.steps - step
            losses = next(batches).descend(descent, most)
            step, state["taken"] = step + len(losses), state["taken"] + len(losses)
            yield losses, {}
            epoch_total += losses[-1]
            if self.tol and step % per_epoch == 0:
                if epoch_total / per_epoch < lowest - self.tol:
                    lowest, lowest_at = epoch_total / per_epoch, step
                elif step - lowest_at >= _PATIENCE * per_epoch:
                    return "converged"
                epoch_total = 0.0
        return "steps"

    def _rule(self) -> dict[str, float]:
        """Return the fields of a `Descent` that say how a gradient becomes a step."""
        raise NotImplementedError

    @staticmethod
    def _batches(objective: Objective, per_epoch: int, state: State) -> Iterator[Objective]:
        # The batch depends only on the step number, so a warm start continues the same sequence.
        seed = state.setdefault("batch_seed", int(state["rng"].integers(2**63)))
        first_epoch, position = divmod(state["taken"], per_epoch)
        for number in count(first_epoch):
            order = np.random.default_rng([seed, number]).permutation(objective.rows.count)
            for batch in range(position, per_epoch):
                yield objective.on_rows(order[batch::per_epoch])
            position = 0
