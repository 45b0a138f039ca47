"""The one loop that drives every trainer. It owns the history, the stop reason and the checks."""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from demarcate.errors import DivergedError
from demarcate.kernels.threads import ThreadPool
from demarcate.models.objective import Objective
from demarcate.problems import Option, Phrase
from demarcate.trainers import Trainer
from demarcate.trainers.base import State
from demarcate.trainers.problem import TrainingProblem
from demarcate.trainers.stages import Stage, plan_stages


class Progress(NamedTuple):
    """Where a fit stands: `step` of at most `steps`, in the stage numbered `stage` from 0."""

    step: int
    steps: int
    stage: int
    loss: float
    details: dict[str, float]


@dataclass(eq=False)
class Run:
    """Training from one start, through all stages. Running it again continues where it stopped.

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

    def steps(
        self,
        problem: TrainingProblem,
        stages: Sequence[Stage],
        threads: int = 1,
        every_step: bool = False,
    ) -> Generator[Progress, None, None]:
        """Train, yielding after `every_step`, or else at least every few milliseconds."""
        most = len(self.entries) + sum(stage.trainer.steps for stage in stages)
        with ThreadPool(threads) as pool:
            # Every objective is made first, so that a bad last stage is refused at once.
            objectives = [problem.for_stage(stage, pool, every_step) for stage in stages]
            for stage, (objective, validation) in zip(stages, objectives, strict=True):
                for loss, details in self._stage(stage, objective, validation, problem.patience):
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
                "Training diverged at once: the first loss is not finite.", objective.remedy
            )
        if not self.entries:
            self.initial_loss = first
        # As bytes, because copying an array would hand the GIL to another job at every step.
        best, waited = start.tobytes(), 0
        lowest = self.score = first if validation is None else validation.value(parameters)
        # Overflow is reported as divergence. A separate context silences NumPy's warnings
        # about it here, but not in the caller.
        quietly, keeps_last = copy_context().run, False
        quietly(np.seterr, all="ignore")
        try:
            while validation is None or waited < patience:
                try:
                    found, details = quietly(next, steps)
                except StopIteration as stop:
                    self.stop_reason = stop.value
                    break
                *earlier, loss = found if isinstance(found, list) else [found]
                self.entries += [(stage.number, each, details) for each in earlier]
                if not math.isfinite(loss):
                    raise _diverged(stage, objective, "the loss is no longer finite")
                self.entries.append((stage.number, loss, details))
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
            if stage.trainer.can_overshoot and (
                sign := _divergence(first, loss, start, parameters)
            ):
                raise _diverged(stage, objective, sign)
            keeps_last = validation is None
        except DivergedError:
            # The trainer's state would spoil a warm start with better settings.
            self.stop_reason, self.state = "diverged", {"rng": self.rng}
            raise
        finally:
            if not keeps_last:
                parameters[:], self.score = np.frombuffer(best), lowest


def trained(problem: TrainingProblem, start: np.ndarray, trainer: Trainer) -> np.ndarray:
    """Return the parameters after one stage, for the short fits that go into making a start."""
    run = Run(start.copy(), np.random.default_rng(0))
    deque(run.steps(problem, plan_stages([trainer], problem.model.default_loss)), maxlen=0)
    return run.parameters


def _divergence(first: float, last: float, start: np.ndarray, end: np.ndarray) -> str | None:
    """Return the evidence that a run diverged although its loss stayed finite, if there is any."""
    if last > first + 10 * max(abs(first), 1):
        return f"the loss rose from {first:.3g} to {last:.3g}"
    # A bounded loss stays small even when the parameters explode.
    if last > 0.5 * first and not np.abs(end).max() < 1e4 * (1 + np.abs(start).max()):
        return f"the parameters grew to {np.abs(end).max():.3g}"
    return None


def _diverged(stage: Stage, objective: Objective, sign: str) -> DivergedError:
    trainer, advice = stage.trainer, objective.remedy
    if rate := getattr(trainer, "learning_rate", None):
        option = Option("learning_rate", of="trainer")
        advice = Phrase("Lower {} (now {:g}), or use L-BFGS.", option, rate)
        if objective.penalty.decay.any():
            advice = Phrase("Lower {} (now {:g}) or {}, or use L-BFGS.", option, rate, Option("l2"))
    return DivergedError(f"Training diverged under {type(trainer).__name__}: {sign}.", advice)
