"""What the network and the mixture classifier share: starting a model, and training it."""

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from demarcate import starts
from demarcate.classifiers.base import Classifier
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.holdout import Holdout
from demarcate.data.inputs import Inputs, finite_array
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.models.member import Member, Model
from demarcate.prediction.model_file import FittedState
from demarcate.settings.classifiers import TrainingSettings
from demarcate.sketch import Sketch
from demarcate.starts.base import InitialModel, Start, StartRequest
from demarcate.starts.drawn.bound_sketch import BoundSketch
from demarcate.starts.drawn.locks import compile_kept
from demarcate.trainers import Trainer
from demarcate.trainers.jobs import Cancellation, started
from demarcate.trainers.loop import Progress, Run
from demarcate.trainers.optima import OptimaRecord
from demarcate.trainers.problem import TrainingProblem, free_parameters
from demarcate.trainers.stages import Stage, plan_stages

_MOST_VALIDATION_ROWS = 5000
# Each purpose has its own random stream, so that changing one setting leaves the others' alone.
_SPLIT, _PROBLEM, _START, _TRAINING = range(4)


class TrainableClassifier(TrainingSettings, Classifier):
    """A classifier of one model, with a start and trainers of the user's choice.

    Attributes
    ----------
    history_ : dict of ndarray
        An entry for each step, under "loss", "stage" and, where they apply, "validation_loss",
        "temperature" and "acceptance". It is empty for a loaded model.
    n_iter_ : int
        The steps taken, those before a warm start included.
    stop_reason_ : str
        Why the last stage ended: "steps", "converged", "cooled", "early_stopping" or
        "interrupted"; "untrained" if there was none.
    """

    _fit_seed: int
    _started_with: dict[str, Any]
    _model_class: ClassVar[type[Model]]
    _default_start: ClassVar[Start]
    _drawn_start: ClassVar[Callable[..., Start]]
    _default_trainer: ClassVar[Trainer]

    def _pack(self, data: TrainingSet, inputs: Inputs, locks: Member | None) -> PackedRows:
        """Return the rows that this kind of model can learn from, in its precision."""
        raise NotImplementedError

    def _problem(
        self,
        initial: InitialModel,
        request: StartRequest,
        rows: PackedRows,
        rng: np.random.Generator,
    ) -> TrainingProblem:
        """Return the problem of fitting `initial`, with this kind of model's regularisation."""
        raise NotImplementedError

    def _adjusted(self, initial: InitialModel, inputs: Inputs) -> InitialModel:
        """Return a start's model with any settings applied that hold for every start."""
        return initial

    def _first_parameters(
        self, parameters: np.ndarray, problem: TrainingProblem, request: StartRequest, resumed: bool
    ) -> None:
        """Set, in place, those first parameters that the rows or the settings decide."""

    def _check_result(self, problem: TrainingProblem) -> None:
        """Warn or raise if the finished training has left a useless model."""

    def _gain(self, stage: Stage | None) -> float:
        return 1.0

    def iter_fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Generator[Progress, None, None]:
        """Do what `fit` does, yielding a `Progress` after each step.

        Between steps the classifier predicts with its current parameters. Closing the generator
        early leaves it with the best ones so far.
        """
        previous = self.members_[0] if self.warm_start and self.__sklearn_is_fitted__() else None
        if previous and (self.adaptation_ or self.class_factors_ is not None):
            raise DemarcateError(
                "warm_start cannot continue from an adapted model, or one with new priors. "
                "Continue from the model that it was made from, or turn warm_start off."
            )
        for name, before in self._started_with.items() if previous else ():
            if not np.array_equal(before, getattr(self, name)):
                raise DemarcateError(
                    f"warm_start continues with the fitted model, so {name} cannot change. "
                    "Set it back, or turn warm_start off to start afresh."
                )
        data = self._training_set(
            X, y, sample_weight, groups, self._sketch, resuming=bool(previous)
        )
        inputs = previous.inputs if previous else self.inputs_
        yield from self.iter_fit_checked(data, inputs, self.locks_, previous, warn=True)
        self._keep_better_gates(data)
        self._measure(data)

    def preview(self, X: Any, y: Any) -> Self:
        """Fit without measuring the importances, for a model that is shown for only a moment."""
        data = self._training_set(X, y, None, None, self._sketch)
        deque(self.iter_fit_checked(data, self.inputs_, self.locks_, warn=True), maxlen=0)
        self._keep_better_gates(data)
        return self

    def _keep_better_gates(self, data: TrainingSet) -> None:
        """Lock a sketch of version 2 as drawn, unless the default refinement did it good."""
        sketch, settings = self.sketch_, (self.trainer, getattr(self, "pull", None))
        if not sketch or sketch.version == 1 or settings != (None, "auto"):
            return
        drawing = BoundSketch(sketch, self.inputs_.features, data)
        rows = data.labelled().sample(_MOST_VALIDATION_ROWS, np.random.default_rng(0)).order
        X, truth = data.X[rows], data.labels[rows]

        def mistakes() -> int:
            return int((self._answers(X) != truth).sum()) if len(rows) else 0

        # Nested gates are refined only for the labels' sake, so they have to gain by it. Other
        # shapes also move to unlabelled clusters, and go back only if the labels object.
        own, refined = mistakes(), self.locks_
        allowed = own - 2 if sketch.is_flat else own + np.sqrt(own)
        sure_mistakes = (drawing.top_shape(X) >= 0) & (drawing.labels(X) != truth)
        all_locked = drawing.with_locked(np.ones(len(drawing.shapes), bool))
        if own and sure_mistakes.sum() <= allowed:
            self.locks_ = compile_kept(all_locked, data, self.inputs_) or refined
            self.locks_ = self.locks_ if mistakes() <= allowed else refined

    @property
    def _sketch(self) -> Sketch | None:
        return self.init if isinstance(self.init, Sketch) else None

    def iter_fit_checked(
        self,
        data: TrainingSet,
        inputs: Inputs,
        locks: Member | None = None,
        previous: Member | None = None,
        warn: bool = False,
    ) -> Generator[Progress, None, None]:
        """Do the rest of `iter_fit`, on rows and settings that have been checked already.

        Parameters
        ----------
        inputs : Inputs
            The columns of `data`. If they have no steps yet, those are fitted here.
        locks : Member, optional
            The network of a sketch's locked shapes.
        previous : Member, optional
            A trained model to continue from, in place of the start.
        warn : bool
            Whether to warn about too few rows or a useless result.
        """
        if previous is None:
            self.__dict__.pop("_run", None)
            self._record_start_settings()
        if not inputs.steps:
            inputs = StepFitter(inputs, data).fit(**self.step_settings)
        trainers = self._default_trainer if self.trainer is None else self.trainer
        stages = plan_stages(
            trainers if isinstance(trainers, list | tuple) else [trainers],
            self._model_class.default_loss,
        )
        trains, notes = any(stage.trainer.steps for stage in stages), list[str]()
        (initial, problem, run), *others = self._restarts(
            data, inputs, locks, previous, trains, notes
        )
        for note in notes if warn else ():
            warnings.warn(note, DemarcateWarning, stacklevel=2)
        try:
            self._adopt(initial, run, inputs)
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
                for (other_initial, _, _), other in zip(others, finished, strict=True):
                    if other.score < self._run.score:
                        self._adopt(other_initial, other, inputs)
            if warn:
                self._check_result(problem)
        except DemarcateError:
            if previous is None:
                del self.members_
            raise

    @property
    def step_settings(self) -> dict[str, Any]:
        """The arguments of `StepFitter.fit` that give this classifier's inputs."""
        if self.relevance and not self._start_is_generated:
            raise DemarcateError(
                "relevance leaves columns out, but a given or drawn start needs them all. "
                "Turn relevance off."
            )
        names = {"scale", "arcsinh", "relevance", "basis", "frequency"} & self.settings().keys()
        return {"for_network": self.name == "network"} | {
            n: getattr(self, n) for n in sorted(names)
        }

    def _start(self) -> Start:
        if isinstance(self.init, Sketch):
            return type(self)._drawn_start(getattr(self, "sketch_", None) or self.init)
        start = self._default_start if self.init is None else self.init
        if not isinstance(start, Start) or start.family != self.name:
            kinds = [kind.__name__ for kind in starts.exported() if kind.family == self.name]
            raise DemarcateError(f"init must be {', '.join(kinds)} or a Sketch, not {start!r}.")
        start.check_settings()
        return start

    def _restarts(
        self,
        data: TrainingSet,
        inputs: Inputs,
        locks: Member | None,
        previous: Member | None,
        trains: bool,
        notes: list[str],
    ) -> list[tuple[InitialModel, TrainingProblem, Run]]:
        """Prepare every restart, or the one run that continues from `previous`."""
        same_run = hasattr(self, "_run")
        seed = self._fit_seed = self._fit_seed if same_run else self._seed()

        def rng(*purpose: int) -> np.random.Generator:
            return np.random.default_rng([seed, *purpose])

        validation = None
        if self.early_stopping:
            share = min(self.validation_fraction, _MOST_VALIDATION_ROWS / len(data))
            holdout = Holdout.fraction(data, share, rng(_SPLIT))
            if not len(holdout.validation(0)):
                raise DemarcateError(
                    "There are too few rows to hold some out. Turn early_stopping off."
                )
            data = holdout.training(0)
            validation = self._pack(
                holdout.validation(0).sample(2 * _MOST_VALIDATION_ROWS, rng(_SPLIT)), inputs, locks
            )
        rows, start = self._pack(data, inputs, locks), self._start()
        encoded = replace(data, X=inputs.encoding(data.X)).filled()
        request = StartRequest(encoded, inputs.after_encoding(), self, trains, notes)
        self.locks_ = compile_kept(start.locks(request), data, inputs) or locks

        if previous is None:
            models = islice(start.models(request, rng(_START)), self.restarts)
            initials = [self._adjusted(initial, inputs) for initial in models]
        elif same_run:
            initials = [self._initial]
        else:
            initials = [InitialModel(previous.model, previous.parameters)]
        prepared = []
        for number, initial in enumerate(initials):
            problem_rng = rng(_PROBLEM)
            problem = self._problem(initial, request, rows, problem_rng)
            problem = start.constrain(problem, initial, request, problem_rng)
            if problem.pull is not None:
                self.pull_ = problem.pull
            run = (
                self._run
                if same_run
                else Run(initial.parameters.astype(float), rng(_TRAINING, number))
            )
            self._first_parameters(run.parameters, problem, request, resumed=bool(previous))
            free = problem.free & free_parameters(initial.model, self.frozen)
            problem = replace(problem, free=free, validation=validation, patience=self.patience)
            prepared.append((initial, problem, run))
        return prepared

    def _adopt(self, initial: InitialModel, run: Run, inputs: Inputs) -> None:
        self._initial: InitialModel = initial
        self._run: Run = run
        self.members_ = [Member(initial.model, run.parameters, inputs, self._gain(run.last_stage))]

    def _record_start_settings(self) -> None:
        names = (name for name, declared in self.settings().items() if declared.defines_start)
        self._started_with = {name: getattr(self, name) for name in names}

    def restore(self, stored: FittedState) -> Self:
        """Take on a fitted state, from which a warm start can continue."""
        self._record_start_settings()
        return super().restore(stored)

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
    def input_names_(self) -> list[str]:
        """The columns that the weights or means refer to: numbers, categories and marked gaps."""
        return self._member.inputs.after_encoding().features

    @property
    def parameters_(self) -> np.ndarray:
        """A copy of the flat parameter vector, which applies to the scaled inputs."""
        return self._member.parameters.copy()

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """Return a copy of the classifier in another state, such as one from `optima_`."""
        parameters = finite_array(parameters, "parameters")
        if parameters.shape != self._member.parameters.shape:
            raise DemarcateError(f"This model has {self.n_parameters_} parameters.")
        other = copy(self)
        other.__dict__.pop("_run", None)
        other.members_ = [replace(self._member, parameters=parameters)]
        other.record_ = other.adaptation_ = None  # They describe the other parameters' answers.
        return other


def _finish(
    problem: TrainingProblem, run: Run, stages: Sequence[Stage], cancellation: Cancellation
) -> Run:
    cancellation.exhaust(run.steps(problem, stages))
    return run
