"""Training one network or mixture: from its start through all stages, for each restart."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np

from demarcate import starts
from demarcate.data.classes import UNLABELLED
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.holdout import Holdout
from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.models.member import Member, Model
from demarcate.prediction.history import TrainingHistory
from demarcate.settings.configurable import check_settings, declared_settings
from demarcate.sketch import Sketch
from demarcate.sketch.locks import Locks
from demarcate.sketch.plan import RefinementPlan
from demarcate.starts.base import InitialModel, Start, StartRequest
from demarcate.starts.drawn.planning import plan_refinement
from demarcate.trainers import Trainer
from demarcate.trainers.jobs import Cancellation, local_threads, started
from demarcate.trainers.loop import Progress, Run
from demarcate.trainers.problem import TrainingProblem, free_parameters
from demarcate.trainers.stages import Stage, plan_stages

_MOST_VALIDATION_ROWS = 5000
# Each purpose has its own random stream, so that changing one setting leaves the others' alone.
_SPLIT, _PROBLEM, _START, _TRAINING = range(4)


class Checkpoint(NamedTuple):
    """Where a training stopped, with its trainer's state, for a warm start to go on from there."""

    seed: int
    initial: InitialModel
    run: Run


class _Restart(NamedTuple):
    initial: InitialModel
    problem: TrainingProblem
    run: Run


def step_settings(settings: Any) -> dict[str, Any]:
    """Return the arguments of `StepFitter.fit` that give a classifier's inputs."""
    if settings.relevance and not settings.generates_start:
        raise DemarcateError(
            "relevance leaves columns out, but a given or drawn start needs them all. "
            "Turn relevance off."
        )
    names = ("arcsinh", "basis", "frequency", "relevance", "scale")
    own = {x: getattr(settings, x) for x in names if x in declared_settings(type(settings))}
    return {"for_network": settings.name == "network", **own}


class Training:
    """The training of one model, on rows and with settings that have been checked.

    Making it builds the starts, and `steps` trains them. A subclass adds what is particular to a
    family of models.

    Parameters
    ----------
    settings : NetworkSettings or MixtureSettings
    inputs : Inputs
        The columns of `data`. If they have no steps yet, those are fitted here.
    previous : Member or Checkpoint, optional
        What to continue from, in place of the start.
    locks : Locks, optional
        Those that will hold for the model, if they are not those of its own plan.

    Attributes
    ----------
    plan : RefinementPlan or None
        What becomes of the shapes, if the start is a sketch.
    notes : list of str
        The start's warnings.
    """

    model_class: ClassVar[type[Model]]
    default_start: ClassVar[Start]
    drawn_start: ClassVar[Callable[..., Start]]
    default_trainer: ClassVar[Trainer]

    def __init__(
        self,
        settings: Any,
        data: TrainingSet,
        inputs: Inputs,
        seed: int,
        previous: Member | Checkpoint | None = None,
        locks: Locks | None = None,
    ) -> None:
        self.settings, self.seed, self.previous = settings, seed, previous
        data = self._weighted(data, inputs)
        self._unlabelled_weight = float(data.weights_of(data.of_class(UNLABELLED)).sum())
        self.inputs = (
            inputs if inputs.steps else StepFitter(inputs, data).fit(**step_settings(settings))
        )
        trainers = self.default_trainer if settings.trainer is None else settings.trainer
        self._stages = plan_stages(
            trainers if isinstance(trainers, list | tuple) else [trainers],
            self.model_class.default_loss,
        )
        data, validation = self._split(data)
        self.plan: RefinementPlan | None = None
        if isinstance(settings.init, Sketch):
            planned = plan_refinement(settings.init, inputs.features, data, settings)
            self.plan, start = planned.plan, type(self).drawn_start(planned)
            locks = locks or Locks.of(self.plan, inputs.features, data.classes)
        else:
            start = self._given_start()
        self._request = StartRequest(data, self.inputs, settings)
        self.notes = self._request.notes
        self.locks, rows = locks, self._pack(data, locks)
        validation_rows = None if validation is None else self._pack(validation, locks)
        self._best, *self._others = (
            self._restart(number, start, initial, rows, validation_rows)
            for number, initial in enumerate(self._initial_models(start))
        )

    def steps(self, every_step: bool = False) -> Generator[Progress, None, None]:
        """Train, yielding as the first restart's `Run` does. The others run beside it."""
        _, problem, run = self._best
        with ExitStack() as stack:
            finished: Iterator[Run] = iter(())
            if self._others:
                jobs = [(other.problem, other.run, self._stages) for other in self._others]
                finished = stack.enter_context(started(_finish, jobs, self.settings.n_jobs))
            threads = 1 if self._others else local_threads(self.settings.n_jobs)
            yield from stack.enter_context(
                closing(run.steps(problem, self._stages, threads, every_step))
            )
            for other, other_run in zip(self._others, finished, strict=True):
                if other_run.score < self._best.run.score:
                    self._best = other._replace(run=other_run)

    def member(self) -> Member:
        """Return the model as it stands."""
        initial, _, run = self._best
        return Member(
            initial.model, run.parameters.copy(), self.inputs, self._inverse_temperature()
        )

    def history(self) -> TrainingHistory:
        """Return the course of the training so far."""
        _, problem, run = self._best
        return TrainingHistory(
            run.entries,
            len(run.entries),
            run.stop_reason,
            run.initial_loss,
            run.state.get("optima"),
            pull=problem.pull,
            unlabelled_weight=self._unlabelled_weight,
        )

    def checkpoint(self) -> Checkpoint:
        """Return what a warm start needs."""
        return Checkpoint(self.seed, self._best.initial, self._best.run)

    def check_result(self) -> None:
        """Warn or raise if the finished training has left a useless model."""

    # What a family of models decides.

    def _weighted(self, data: TrainingSet, inputs: Inputs) -> TrainingSet:
        """Return the rows with the weights that the settings give them."""
        return data

    def _pack(self, data: TrainingSet, locks: Locks | None) -> PackedRows:
        """Return the rows that this kind of model can learn from, in its precision."""
        raise NotImplementedError

    def _problem(
        self, initial: InitialModel, rows: PackedRows, rng: np.random.Generator
    ) -> TrainingProblem:
        """Return the problem of fitting `initial`, with this kind of model's regularisation."""
        raise NotImplementedError

    def _adjusted(self, initial: InitialModel) -> InitialModel:
        """Return a start's model with any settings applied that hold for every start."""
        return initial

    def _set_first_parameters(self, parameters: np.ndarray, problem: TrainingProblem) -> None:
        """Set, in place, those first parameters that the rows or the settings decide."""

    def _inverse_temperature(self) -> float:
        return 1.0

    # What all families share.

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose])

    def _split(self, data: TrainingSet) -> tuple[TrainingSet, TrainingSet | None]:
        """Return the rows to train on, and any that early stopping holds out."""
        if not self.settings.early_stopping:
            return data, None
        fraction = min(self.settings.validation_fraction, _MOST_VALIDATION_ROWS / len(data))
        holdout = Holdout.fraction(data, fraction, self._rng(_SPLIT))
        if not len(validation := holdout.validation(0)):
            raise DemarcateError(
                "There are too few rows to hold some out. Turn early stopping off."
            )
        return holdout.training(0), validation.sample(2 * _MOST_VALIDATION_ROWS, self._rng(_SPLIT))

    def _given_start(self) -> Start:
        family = self.settings.name
        start = self.default_start if self.settings.init is None else self.settings.init
        if not isinstance(start, Start) or start.family != family:
            kinds = [kind.__name__ for kind in starts.exported() if kind.family == family]
            raise DemarcateError(f"init must be {', '.join(kinds)} or a Sketch, not {start!r}.")
        check_settings(start)
        return start

    def _initial_models(self, start: Start) -> list[InitialModel]:
        if isinstance(self.previous, Checkpoint):
            return [self.previous.initial]
        if self.previous:
            return [InitialModel(self.previous.model, self.previous.parameters)]
        models = islice(start.models(self._request, self._rng(_START)), self.settings.restarts)
        return [self._adjusted(initial) for initial in models]

    def _restart(
        self,
        number: int,
        start: Start,
        initial: InitialModel,
        rows: PackedRows,
        validation: PackedRows | None,
    ) -> _Restart:
        rng = self._rng(_PROBLEM)
        problem = start.constrain(self._problem(initial, rows, rng), initial, self._request, rng)
        if isinstance(self.previous, Checkpoint):
            run = self.previous.run
        else:
            run = Run(initial.parameters.astype(float), self._rng(_TRAINING, number))
        self._set_first_parameters(run.parameters, problem)
        free = problem.free & free_parameters(initial.model, self.settings.frozen)
        problem = replace(
            problem, free=free, validation=validation, patience=self.settings.patience
        )
        return _Restart(initial, problem, run)


def _finish(
    problem: TrainingProblem, run: Run, stages: Sequence[Stage], cancellation: Cancellation
) -> Run:
    cancellation.exhaust(run.steps(problem, stages))
    return run
