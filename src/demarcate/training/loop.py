"""The one loop that drives every trainer. It owns the history, the stop reason and the checks."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence, Set
from contextvars import copy_context
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from demarcate.data.packed_rows import PackedRows
from demarcate.errors import DemarcateError, DivergedError
from demarcate.kernels.threads import ThreadPool
from demarcate.losses import Loss
from demarcate.models.member import Model
from demarcate.objective import Objective, Penalty
from demarcate.trainers import Trainer
from demarcate.trainers.base import State

_SHARPENING_STAGES = 5


class Progress(NamedTuple):
    """Where a fit stands: `step` of at most `steps`, in the stage numbered `stage` from 0."""

    step: int
    steps: int
    stage: int
    loss: float
    details: dict[str, float]


class Stage(NamedTuple):
    """A trainer with its loss, and its position in the user's list."""

    number: int
    trainer: Trainer
    loss: Loss


def plan_stages(trainers: Sequence[Trainer], default_loss: str) -> list[Stage]:
    """Check the trainers. One whose slope sharpens becomes several stages of rising slope."""
    stages = []
    for number, trainer in enumerate(trainers):
        if not isinstance(trainer, Trainer):
            raise DemarcateError(
                f"trainer must be a trainer such as Adam(), or a list of them, not {trainer!r}."
            )
        loss = Loss(trainer.loss or trainer.default_loss or default_loss, trainer.slope)
        trainer.check(loss)
        if loss.name != "mce" or trainer.final_slope is None:
            stages.append(Stage(number, trainer, loss))
            continue
        ends = [trainer.steps * n // _SHARPENING_STAGES for n in range(_SHARPENING_STAGES + 1)]
        slopes = np.geomspace(trainer.slope, trainer.final_slope, _SHARPENING_STAGES)
        for steps, slope in zip(np.diff(ends).tolist(), slopes.tolist(), strict=True):
            stages.append(Stage(number, copy(trainer).set_params(steps=steps), Loss("mce", slope)))
    return stages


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


@dataclass(frozen=True)
class Start:
    """A model's first parameters, and what training has to remember about them.

    Attributes
    ----------
    anchor : optional
        What regularisation pulls toward; the model's classifier knows its form.
    locked : ndarray of bool, optional
        Parameters that the start itself freezes.
    """

    model: Model
    parameters: np.ndarray
    anchor: Any = None
    locked: np.ndarray | None = None


@dataclass(frozen=True)
class Problem:
    """A model and the rows to fit it to: an objective that lacks only its loss.

    Attributes
    ----------
    objective : callable
        The model's `Objective` class, with the model bound to it.
    validation : PackedRows, optional
        If given, a stage stops once the loss on these has not fallen for `patience` steps.
    """

    model: Model
    objective: Callable[..., Objective]
    rows: PackedRows
    penalty: Penalty
    free: np.ndarray
    validation: PackedRows | None = None
    patience: int = 0

    def for_stage(self, stage: Stage, pool: ThreadPool) -> tuple[Objective, Objective | None]:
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
        objective = self.objective(rows, stage.loss, self.penalty, free, pool=pool)
        if self.validation is None or not (held_out := usable(self.validation)).count:
            return objective, None
        return objective, replace(objective, rows=held_out, penalty=Penalty.none(len(free)))


@dataclass(eq=False)
class Run:
    """One start's way through the stages. Running it again carries on from where it stopped.

    Attributes
    ----------
    parameters : ndarray
        Moved in place. After an interruption or an error they are the stage's best so far.
    score : float
        The last stage's loss at `parameters`, on the validation rows if there are any.
    """

    parameters: np.ndarray
    rng: np.random.Generator
    entries: list[tuple[int, float, dict[str, float]]] = field(default_factory=list)
    stop_reason: str = "untrained"
    score: float = math.inf
    initial_loss: float = math.nan
    last_stage: Stage | None = None
    state: State = field(default_factory=dict)

    def history(self) -> dict[str, np.ndarray]:
        """Return an array for each quantity that was reported, with an entry for each step."""
        stages, losses, details = zip(*self.entries, strict=True) if self.entries else ((), (), ())
        history = {"loss": np.array(losses, float), "stage": np.array(stages, int)}
        for name in sorted({name for detail in details for name in detail}):
            history[name] = np.array([detail.get(name, np.nan) for detail in details])
        return history

    def steps(
        self, problem: Problem, stages: Sequence[Stage], threads: int = 1
    ) -> Generator[Progress, None, None]:
        """Train, yielding after each step."""
        most = len(self.entries) + sum(stage.trainer.steps for stage in stages)
        with ThreadPool(threads) as pool:
            # Every objective is made first, so that a bad last stage does not waste the others.
            objectives = [problem.for_stage(stage, pool) for stage in stages]
            for stage, (objective, validation) in zip(stages, objectives, strict=True):
                for loss, details in self._stage(stage, objective, validation, problem.patience):
                    self.entries.append((stage.number, loss, details))
                    yield Progress(len(self.entries), most, stage.number, loss, details)

    def _stage(
        self, stage: Stage, objective: Objective, validation: Objective | None, patience: int
    ) -> Iterator[tuple[float, dict[str, float]]]:
        last, parameters = self.last_stage, self.parameters
        if last is None or (type(last.trainer), last.loss) != (type(stage.trainer), stage.loss):
            kept = {"optima": self.state["optima"]} if "optima" in self.state else {}
            self.state = {"rng": self.rng, **kept}
        self.last_stage, self.stop_reason = stage, "interrupted"
        start, steps = parameters.copy(), stage.trainer.run(objective, parameters, self.state)
        first = loss = next(steps)[0]
        if not math.isfinite(first):
            raise DivergedError(
                f"Training diverged at once: the first loss is not finite. {objective.remedy}"
            )
        if not self.entries:
            self.initial_loss = first
        # As bytes, because copying an array would hand the GIL to another job at every step.
        best, waited = start.tobytes(), 0
        lowest = self.score = first if validation is None else validation.value(parameters)
        # Overflow is reported as divergence. A context of its own keeps that from the caller.
        quietly, keeps_last = copy_context().run, False
        quietly(np.seterr, all="ignore")
        try:
            while validation is None or waited < patience:
                try:
                    loss, details = quietly(next, steps)
                except StopIteration as stop:
                    self.stop_reason = stop.value
                    break
                if not math.isfinite(loss):
                    raise _diverged(stage, objective, "the loss is no longer finite")
                self.score, waited = loss, waited + 1
                if validation is not None:
                    self.score = details["validation_loss"] = validation.value(parameters)
                if self.score < lowest:
                    lowest, best, waited = self.score, parameters.tobytes(), 0
                yield loss, details
            else:
                self.stop_reason = "early_stopping"
            if getattr(stage.trainer, "batch_size", None):
                first, loss = objective.value(start), objective.value(parameters)
                self.score = loss
            if stage.trainer.can_overshoot and (sign := _runaway(first, loss, start, parameters)):
                raise _diverged(stage, objective, sign)
            keeps_last = validation is None
        except DivergedError:
            # What the trainer remembers would spoil a warm start with better settings.
            self.stop_reason, self.state = "diverged", {"rng": self.rng}
            raise
        finally:
            if not keeps_last:
                parameters[:], self.score = np.frombuffer(best), lowest


def _runaway(first: float, last: float, start: np.ndarray, end: np.ndarray) -> str | None:
    """Return what shows that a run plainly ran away although it stayed finite, if anything does."""
    if last > first + 10 * max(abs(first), 1):
        return f"the loss rose from {first:.3g} to {last:.3g}"
    # A bounded loss cannot show it, but the parameters do.
    if last > 0.5 * first and not np.abs(end).max() < 1e4 * (1 + np.abs(start).max()):
        return f"the parameters grew to {np.abs(end).max():.3g}"
    return None


def _diverged(stage: Stage, objective: Objective, sign: str) -> DivergedError:
    trainer, advice = stage.trainer, objective.remedy
    if rate := getattr(trainer, "learning_rate", None):
        penalty = " or l2" if objective.penalty.decay.any() else ""
        advice = f"Lower learning_rate (now {rate:g}){penalty}, or use LBFGS."
    return DivergedError(f"Training diverged under {type(trainer).__name__}: {sign}. {advice}")
