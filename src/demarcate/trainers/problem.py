"""What is to be minimised, apart from the loss, which each stage chooses."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from demarcate.data.packed_rows import PackedRows
from demarcate.errors import DemarcateError
from demarcate.kernels.threads import ThreadPool
from demarcate.models.member import Model
from demarcate.models.mixture import Mixture
from demarcate.models.mixture_objective import MixtureObjective, Shrinkage
from demarcate.models.network import Network, NetworkObjective
from demarcate.models.objective import Objective, Penalty
from demarcate.trainers.stages import Stage


@dataclass(frozen=True)
class TrainingProblem:
    """A model and the rows to fit it to: an objective that lacks only its loss.

    Attributes
    ----------
    objective : callable
        The model's `Objective` class, with the model bound to it.
    free : ndarray of bool
        False for the parameters that no stage may move.
    pull : float, optional
        The total weight of the pseudo-observations that a sketch has added to `rows`.
    validation : PackedRows, optional
        If given, a stage stops once the loss on these has not fallen for `patience` steps.
    """

    model: Model
    objective: Callable[..., Objective]
    rows: PackedRows
    penalty: Penalty
    free: np.ndarray
    pull: float | None = None
    validation: PackedRows | None = None
    patience: int = 0

    def for_stage(
        self, stage: Stage, pool: ThreadPool, every_step: bool = True
    ) -> tuple[Objective, Objective | None]:
        """Return a stage's objectives on the training rows and on the validation rows."""

        def usable(rows: PackedRows) -> PackedRows:
            return rows if stage.loss.name == "likelihood" else rows.labelled()

        rows = usable(self.rows)
        if not rows.count:
            raise DemarcateError(
                f"The {stage.loss.name} loss needs labelled rows, and there are none. "
                "Without labels, only a mixture can learn, by EM or the likelihood loss."
            )
        free = self.free & free_parameters(self.model, stage.trainer.frozen)
        objective = self.objective(
            rows,
            stage.loss,
            self.penalty,
            free,
            pool=pool,
            allows_bursts=not every_step and self.validation is None,
        )
        if self.validation is None or not (held_out := usable(self.validation)).count:
            return objective, None
        return objective, replace(objective, rows=held_out, penalty=Penalty.none(len(free)))


def network_problem(network: Network, rows: PackedRows, l2: float) -> TrainingProblem:
    """Return the problem of fitting `network` with its weights, but not its biases, decayed."""
    penalty = Penalty.none(network.size)
    for weights, _ in network.layers(penalty.decay):
        weights[:] = l2
    objective = partial(NetworkObjective, network=network)
    return TrainingProblem(network, objective, rows, penalty, np.ones(network.size, bool))


def mixture_problem(
    mixture: Mixture,
    rows: PackedRows,
    shrinkage: Shrinkage,
    frozen: Any = "priors",
    tied: bool = False,
) -> TrainingProblem:
    """Return the problem of fitting `mixture`."""
    objective = partial(MixtureObjective, mixture=mixture, shrinkage=shrinkage, tied=tied)
    free = free_parameters(mixture, frozen)
    return TrainingProblem(mixture, objective, rows, Penalty.none(mixture.size), free)


def free_parameters(model: Model, frozen: Any) -> np.ndarray:
    """Return the mask of the parameters that `frozen`, names of groups or a mask, leaves free."""
    frozen = list(frozen) if isinstance(frozen, Set) else frozen
    free, entries = np.ones(model.size, bool), np.atleast_1d(() if frozen is None else frozen)
    if entries.dtype == bool and entries.shape == free.shape:
        return ~entries
    groups = model.groups() if len(entries) else {}
    for name in entries.tolist():
        if name not in groups:
            raise DemarcateError(f"Cannot freeze {name!r}. This model has: {', '.join(groups)}.")
        free[groups[name]] = False
    return free
