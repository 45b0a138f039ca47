"""What the network and the mixture classifier share: the fit of one model, and its history."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from demarcate.classifiers.base import Classifier, Steps
from demarcate.classifiers.preparation import Examples, Prepared, measured, prepare
from demarcate.classifiers.training import Checkpoint, Training
from demarcate.data.inputs import finite_array
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.prediction.deferred import Deferred
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.history import TrainingHistory
from demarcate.prediction.readable import Readable
from demarcate.settings.classifiers import TrainingSettings, settings_of
from demarcate.settings.configurable import declared_settings
from demarcate.sketch import Sketch
from demarcate.sketch.plan import RefinementPlan
from demarcate.starts.drawn.planning import checked_plan
from demarcate.trainers.optima import OptimaRecord

_MOST_CHECKED_ROWS = 5000


@dataclass(eq=False)
class SingleFit:
    """The `Fit` of one network or mixture."""

    prepared: Prepared
    training: Training
    is_warm: bool = False
    _final: FittedModel | None = None

    def steps(self, every_step: bool) -> Steps:
        """Train the model, yielding as its training does."""
        for note in self.training.notes:
            warnings.warn(note, DemarcateWarning, stacklevel=2)
        yield from self.training.steps(every_step)
        self.training.check_result()
        self._final = measured(self._checked_against_drawing(self.model()), self.prepared.data)

    def model(self) -> FittedModel:
        """Return the model as it stands."""
        return self._final or replace(
            self.prepared.blank,
            ensemble=(self.training.member(),),
            plan=self.training.plan,
            history=self.training.history(),
        )

    def _checked_against_drawing(self, model: FittedModel) -> FittedModel:
        """Go back to the sketch as drawn, unless its default refinement did it good."""
        settings = self.training.settings
        if model.plan is None or settings.trainer is not None or settings.pull != "auto":
            return model
        data = self.prepared.data.labelled()
        if not len(rows := data.thinned(_MOST_CHECKED_ROWS, np.random.default_rng(0)).order):
            return model

        def mistakes_under(plan: RefinementPlan) -> int:
            answers = replace(model, plan=plan).likeliest(data.X[rows])
            return int(np.count_nonzero(answers != data.labels[rows]))

        return replace(model, plan=checked_plan(model.plan, mistakes_under))


class TrainableClassifier(TrainingSettings, Classifier):
    """A classifier of one model, with a start and trainers of the user's choice."""

    training_class: ClassVar[type[Training]]
    _checkpoint: Checkpoint | None = None

    def _begin_fit(self, examples: Examples) -> SingleFit:
        before = self._warm_model()
        settings = settings_of(self)
        sketch = self.init if isinstance(self.init, Sketch) else None
        prepared = prepare(settings, examples, sketch, before)
        if prepared.sketch:
            settings = replace(settings, init=prepared.sketch)
        if before is None:
            start: Any = prepared.blank.inputs, self._seed()
        elif self._checkpoint:
            start = before.ensemble[0].inputs, self._checkpoint.seed, self._checkpoint
        else:
            start = before.ensemble[0].inputs, self._seed(), before.ensemble[0]
        training = self.training_class(settings, prepared.data, *start)
        return SingleFit(prepared, training, is_warm=before is not None)

    def _end_fit(self, fit: Any) -> None:
        super()._end_fit(fit)
        self._checkpoint = fit.training.checkpoint()

    def _warm_model(self) -> FittedModel | None:
        """Return the model that the next fit continues from, if it is to."""
        if not (self.warm_start and self.__sklearn_is_fitted__()):
            return None
        model = self.model_
        if model.adaptation or model.prior_ratios is not None:
            raise DemarcateError(
                "warm_start cannot continue from an adapted model, or one with new priors. "
                "Continue from the model that it was made from, or turn warm_start off."
            )
        for name, declared in declared_settings(type(self)).items():
            before, now = getattr(model.settings, name), getattr(self, name)
            if declared.defines_start and not np.array_equal(before, now):
                raise DemarcateError(
                    f"warm_start continues with the fitted model, so {name} cannot change. "
                    "Set it back, or turn warm_start off to start afresh."
                )
        return model

    def preview(self, X: Any, y: Any) -> Self:
        """Fit a model that is shown for only a moment, and so is never measured."""
        model, unknown = self.fit(X, y).model_, Deferred[Any](None)
        self.model_ = replace(model, deferred_effects=unknown, deferred_summary=unknown)
        return self

    @property
    def history_(self) -> dict[str, np.ndarray]:
        """An entry for each step. It is empty for a loaded model.

        The keys are "loss", "stage" and, where they apply, "validation_loss", "temperature" and
        "acceptance".
        """
        return self.fitted_model().history.arrays()

    @property
    def initial_loss_(self) -> float:
        """The first stage's loss before its first step."""
        return self.fitted_model().history.initial_loss

    @property
    def n_iter_(self) -> int:
        """The steps taken, those before a warm start included."""
        return self.fitted_model().history.steps

    @property
    def stop_reason_(self) -> str:
        """Why the last stage ended, or "untrained" if there was none.

        It is "steps", "converged", "cooled", "early_stopping" or "interrupted".
        """
        return self.fitted_model().history.stop_reason

    @property
    def optima_(self) -> OptimaRecord | None:
        """The local optima and the best and last states of the last annealing stage, if any."""
        return self.fitted_model().history.optima

    @property
    def pull_(self) -> float:
        """The number of rows that the sketch was worth in the fit."""
        if (pull := self.fitted_model().history.pull) is None:
            raise AttributeError("Only a model that has just been fitted from a sketch has a pull.")
        return pull

    @property
    def input_names_(self) -> list[str]:
        """The columns that the weights or means refer to: numbers, categories and marked gaps."""
        return Readable(self.fitted_model()).input_names

    @property
    def parameters_(self) -> np.ndarray:
        """A copy of the flat parameter vector, which applies to the scaled inputs."""
        return self.fitted_model().ensemble[0].parameters.copy()

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """Return a copy of the classifier in another state, such as one from `optima_`."""
        model, parameters = self.fitted_model(), finite_array(parameters, "parameters")
        if parameters.shape != (model.size,):
            raise DemarcateError(f"This model has {model.size} parameters.")
        member = replace(model.ensemble[0], parameters=parameters)
        # The summary and the adaptation describe the other parameters' answers.
        changes: dict[str, Any] = {"deferred_summary": Deferred(None), "adaptation": None}
        return self.with_model(
            replace(model, ensemble=(member,), history=TrainingHistory(), **changes)
        )
