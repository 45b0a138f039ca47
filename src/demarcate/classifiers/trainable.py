"""What the network and the mixture classifier share: from a start, through stages, to a model."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from demarcate.classifiers.base import Classifier
from demarcate.classifiers.settings import finite_array
from demarcate.data.inputs import Scaling
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.models.member import Member, Model
from demarcate.sketch import Sketch
from demarcate.starts.bound_sketch import BoundSketch
from demarcate.trainers import Setting, Trainer
from demarcate.trainers.optima import OptimaRecord
from demarcate.training.jobs import Cancellation, started
from demarcate.training.loop import (
    Problem,
    Progress,
    Run,
    Stage,
    Start,
    free_parameters,
    plan_stages,
)

_MOST_VALIDATION_ROWS = 5000
_SETTINGS = (
    Setting("restarts", int, 1, allowed=(1, 10_000)),
    Setting("patience", int, 50, allowed=(1, np.inf)),
    Setting("validation_fraction", float, 0.2, allowed=(0.001, 0.51)),
)
# Each use of randomness has a stream of its own, so that one setting does not shift another's.
_SPLIT, _PROBLEM, _START, _TRAINING = range(4)


class TrainableClassifier(Classifier):
    """A classifier of one model, with a start and trainers of the user's choice.

    Attributes
    ----------
    history_ : dict of ndarray
        For each step its "loss" and "stage", and what else was reported: "validation_loss",
        "temperature", "acceptance". It is empty for a loaded model.
    n_iter_ : int
        The steps taken, those before a warm start included.
    stop_reason_ : str
        Why the last stage ended: "steps", "converged", "cooled", "early_stopping" or
        "interrupted"; "untrained" if there was none.
    """

    init: Any
    trainer: Any
    frozen: Any
    restarts: int
    early_stopping: bool
    validation_fraction: float
    patience: int
    warm_start: bool
    scale: bool
    _fit_seed: int
    _built_with: dict[str, Any]
    # The settings that go into the start, which a warm start therefore cannot change.
    _start_settings: ClassVar[tuple[str, ...]]
    _family: ClassVar[type[Model]]
    _default_trainer: ClassVar[Trainer]

    def _pack(self, examples: TrainingSet, scaling: Scaling) -> PackedRows:
        raise NotImplementedError

    def _starts(
        self,
        examples: TrainingSet,
        scaling: Scaling,
        stages: Sequence[Stage],
        rng: np.random.Generator,
    ) -> Iterator[Start]:
        """Yield a start for each restart, without end."""
        raise NotImplementedError

    def _problem(
        self,
        start: Start,
        examples: TrainingSet,
        scaling: Scaling,
        rows: PackedRows,
        rng: np.random.Generator,
    ) -> Problem:
        raise NotImplementedError

    def _resumed(self, examples: TrainingSet) -> None:
        """Bring up to date, before a warm start, what the rows decide and no trainer moves."""

    def _review(self, problem: Problem) -> None:
        """Speak up if the finished training has left a useless model."""

    def _gain(self, stage: Stage | None) -> float:
        return 1.0

    def iter_fit(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> Generator[Progress, None, None]:
        """Do what `fit` does, yielding a `Progress` after each step.

        Between steps the classifier predicts with its current parameters. Closing the generator
        early leaves it with the best ones so far.
        """
        resuming = self.warm_start and self.__sklearn_is_fitted__()
        if resuming:
            self._check_start_settings()
        sketch = self.init if isinstance(self.init, Sketch) else None
        examples = self._examples(X, y, sample_weight, sketch, reset=not resuming)
        if sketch:
            BoundSketch(sketch, self.features_, examples).check()
        yield from self._steps(examples, resuming)

    def _note_start_settings(self) -> None:
        self._built_with = {name: getattr(self, name) for name in self._start_settings}

    def _check_start_settings(self) -> None:
        for name, before in self._built_with.items():
            if not np.array_equal(before, getattr(self, name)):
                raise DemarcateError(
                    f"warm_start carries on with the fitted model, so {name} cannot change. "
                    "Set it back, or turn warm_start off to start afresh."
                )

    def iter_fit_examples(
        self, examples: TrainingSet, features: list[str]
    ) -> Generator[Progress, None, None]:
        """Do `iter_fit` on examples that another classifier has already checked."""
        self.features_, self.classes_ = features, examples.classes
        return self._steps(examples, resuming=False)

    def _steps(self, examples: TrainingSet, resuming: bool) -> Generator[Progress, None, None]:
        for setting in _SETTINGS:
            setting.check(getattr(self, setting.name), type(self).__name__)
        trainers = self._default_trainer if self.trainer is None else self.trainer
        stages = plan_stages(
            trainers if isinstance(trainers, list | tuple) else [trainers],
            self._family.default_loss,
        )
        attempts, scaling = self._attempts(examples, stages, resuming)
        (start, problem, run), *others = attempts
        try:
            self._adopt(start, run, scaling)
            with ExitStack() as stack:
                finished: Iterator[Run] = iter(())
                if others:
                    jobs = [(problem, run, stages) for _, problem, run in others]
                    finished = stack.enter_context(started(_finish, jobs, self.n_jobs))
                steps, stage = run.steps(problem, stages, 1 if others else self._threads()), None
                for progress in stack.enter_context(closing(steps)):
                    if stage is not run.last_stage:
                        stage = run.last_stage
                        self.members_[0].gain = self._gain(stage)
                    yield progress
                for (other_start, _, _), other in zip(others, finished, strict=True):
                    if other.score < self._run.score:
                        self._adopt(other_start, other, scaling)
            self._review(problem)
        except DemarcateError:
            if not resuming:
                del self.members_
            raise

    def _attempts(
        self, examples: TrainingSet, stages: Sequence[Stage], resuming: bool
    ) -> tuple[list[tuple[Start, Problem, Run]], Scaling]:
        """Prepare every restart, or the one run that a warm start carries on."""
        carries_on = resuming and hasattr(self, "_run")
        seed = self._fit_seed = self._fit_seed if carries_on else self._seed()

        def rng(*purpose: int) -> np.random.Generator:
            return np.random.default_rng([seed, *purpose])

        if resuming:
            scaling = self.members_[0].scaling
        else:
            self._note_start_settings()
            d = len(self.features_)
            scaling = Scaling.standard(examples.table()) if self.scale else Scaling.identity(d)
        validation = None
        if self.early_stopping:
            examples, held_out = self._split(examples, rng(_SPLIT))
            validation = self._pack(held_out, scaling)
        rows = self._pack(examples, scaling)

        if resuming:
            self._resumed(examples)
            member = self.members_[0]
            starts = iter([self._start if carries_on else Start(member.model, member.parameters)])
        else:
            starts = self._starts(examples, scaling, stages, rng(_START))
        attempts = []
        for number in range(1 if resuming else self.restarts):
            start = next(starts)
            problem = self._problem(start, examples, scaling, rows, rng(_PROBLEM))
            free = problem.free & free_parameters(start.model, self.frozen)
            free = free if start.locked is None else free & ~start.locked
            problem = replace(problem, free=free, validation=validation, patience=self.patience)
            run = self._run if carries_on else Run(start.parameters.copy(), rng(_TRAINING, number))
            attempts.append((start, problem, run))
        return attempts, scaling

    def _split(
        self, examples: TrainingSet, rng: np.random.Generator
    ) -> tuple[TrainingSet, TrainingSet]:
        """Hold out rows for early stopping, evenly over the classes, but never a class's last."""
        share = min(self.validation_fraction, _MOST_VALIDATION_ROWS / len(examples))
        # Drawn in the rows' own order, so that renaming the labels cannot change the split.
        lots = rng.random(len(examples.X), np.float32)[examples.order]
        held = np.zeros(len(examples), bool)
        sizes = [len(examples) - examples.counts.sum(), *examples.counts]
        for size, end in zip(sizes, np.cumsum(sizes), strict=True):
            count = min(round(share * size), size - 1)
            if count > 0:
                held[end - size + np.argpartition(lots[end - size : end], count)[:count]] = True
        if not held.any():
            raise DemarcateError(
                "There are too few rows to hold some out. Turn early_stopping off."
            )
        return examples.subset(~held), examples.subset(held)

    def _adopt(self, start: Start, run: Run, scaling: Scaling) -> None:
        self._start: Start = start
        self._run: Run = run
        self.members_ = [
            Member(start.model, run.parameters, scaling, gain=self._gain(run.last_stage))
        ]

    def _restore(self, members: list[Member], report: Any) -> None:
        if len(members) > 1 or members[0].warp or not isinstance(members[0].model, self._family):
            raise DemarcateError(f"its members do not make a {type(self).__name__}")
        self.members_ = members
        self._note_start_settings()

    @property
    def _member(self) -> Member:
        check_is_fitted(self)
        return self.members_[0]

    @property
    def _last_run(self) -> Run:
        """The run that made the model. A loaded model has an empty one."""
        parameters = self._member.parameters
        return getattr(self, "_run", None) or Run(
            parameters, np.random.default_rng(0), [], "loaded"
        )

    @property
    def history_(self) -> dict[str, np.ndarray]:
        check_is_fitted(self)
        return self._run.history() if hasattr(self, "_run") else {}

    @property
    def initial_loss_(self) -> float:
        """The first stage's loss before its first step."""
        return self._last_run.initial_loss

    @property
    def n_iter_(self) -> int:
        return len(self._last_run.entries)

    @property
    def stop_reason_(self) -> str:
        return self._last_run.stop_reason

    @property
    def optima_(self) -> OptimaRecord | None:
        """The local optima and the best and last states of the last annealing stage, if any."""
        return self._last_run.state.get("optima")

    @property
    def parameters_(self) -> np.ndarray:
        """A copy of the flat parameter vector, in the model's own standard units."""
        return self._member.parameters.copy()

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """Return a copy of the classifier in another state, such as one from `optima_`."""
        parameters = finite_array(parameters, "parameters")
        if parameters.shape != self._member.parameters.shape:
            raise DemarcateError(f"This model has {self.n_parameters_} parameters.")
        other = copy(self)
        other.__dict__.pop("_run", None)
        other.members_ = [replace(self._member, parameters=parameters)]
        return other


def _finish(problem: Problem, run: Run, stages: Sequence[Stage], cancellation: Cancellation) -> Run:
    cancellation.exhaust(run.steps(problem, stages))
    return run
