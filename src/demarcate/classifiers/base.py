"""What every classifier can do: fit, score, describe and save itself."""

import warnings
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from demarcate import storage
from demarcate.classifiers.other_columns import useful_columns
from demarcate.data.classes import Classes
from demarcate.data.fitting.screening import screened, wild_value_notes, with_limits
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.display import Summary, joined, notebook_progress
from demarcate.drift.record import HeldOut
from demarcate.errors import DemarcateError, DemarcateWarning, listed
from demarcate.models.mixture import Mixture
from demarcate.prediction.importance import ColumnEffects
from demarcate.prediction.model_file import to_document
from demarcate.prediction.predictor import Predictor
from demarcate.settings.classifiers import CommonSettings
from demarcate.sketch import Sketch
from demarcate.sketch.labelling import with_labels_for_fit
from demarcate.starts.drawn.bound_sketch import BoundSketch
from demarcate.starts.drawn.locks import compile_locks
from demarcate.trainers.loop import Progress


class Classifier(CommonSettings, Predictor, ClassifierMixin, BaseEstimator):
    """The base of demarcate's classifiers.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    inputs_ : Inputs
        The columns that the model takes.
    sketch_ : Sketch or None
        The sketch of the fit, with any labels that the fit gave it. It is not saved.
    label_name_ : str or None
        The name of `y`, if it was a named Series.
    members_ : list of Member
        The trained models.
    locks_ : Member or None
        The network that holds a sketch's locked shapes, if it has any.
    effects_ : ColumnEffects or None
        How the answers depend on each column. It is measured when a fit ends.
    record_ : TrainingRecord or None
        A summary of the training rows, for `adapt`, `count` and `typicality`. It holds no row.
    adaptation_ : Adaptation or None
        What moved, if `adapt` made this classifier.
    class_factors_ : ndarray of shape (classes,) or None
        The new priors over the trained ones, after `with_priors` or `adapt`.
    """

    sketch_: Sketch | None

    @property
    def _settings(self) -> CommonSettings:
        return self

    def _check_fitted(self) -> None:
        check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "members_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the classifier. After Ctrl-C it holds the best model so far.

        A fit that fails leaves the classifier with the model that it had before, if any.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Numbers and categories. NaN or None marks a gap.
        y : array of shape (rows,), or None
            Whole numbers or text. None marks an unlabelled row.
        sample_weight : array of shape (rows,), optional
            Only the ratios between the weights matter.
        groups : array of shape (rows,), optional
            Rows that share a value, such as a speaker or a sample, are held out together.
        """
        before = vars(self).copy()
        try:
            with (
                closing(self.iter_fit(X, y, sample_weight, groups)) as steps,
                notebook_progress(f"Fitting {type(self).__name__}") as show,
            ):
                for progress in steps:
                    show(progress.step, progress.steps)
        except BaseException as error:
            if isinstance(error, Exception) or not self.__sklearn_is_fitted__():
                self.__dict__ = before
            raise
        return self

    def iter_fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Generator[Progress, None, None]:
        """Do what `fit` does, yielding a `Progress` after each step.

        Between steps the classifier predicts with what it has so far. Closing the generator
        early leaves it with the best model so far.
        """
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled rows. A label matches however it is spelt."""
        answers = self.predict_index(X)
        truth = Classes(self.classes_).encode(y, len(answers))[1]
        check_consistent_length(answers, sample_weight)
        weights = (truth >= 0) * (1 if sample_weight is None else np.asarray(sample_weight))
        if not weights.any():
            raise DemarcateError("No row has a label, so there is nothing to score.")
        return float(np.average(answers == truth, weights=weights))

    def summary(self) -> str:
        """Describe the fitted model in words."""
        size, inputs = f"{self.n_parameters_:,} parameters", self.inputs_
        axes = inputs.projection.describe(inputs.used) if inputs.projection else ""
        return f"{self._describe()}, {size}" + f", on {axes}" * bool(axes)

    def _describe(self) -> str:
        return self.members_[0].model.describe()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        summary = self._summary()
        return {"text/plain": summary.text(), "text/html": summary.html()}

    def _repr_html_(self) -> str:
        bundle = self._repr_mimebundle_()
        return bundle.get("text/html") or Summary(bundle["text/plain"]).html()

    def _summary(self) -> Summary:
        facts = [("Model", self.summary()), ("Classes", joined(self.classes_))]
        columns = joined(self.features_)
        if self.effects_ and len(self.features_) > 1:
            shares = self.feature_importances_
            columns = joined(f"{self.features_[j]} ({shares[j]:.0%})" for j in np.argsort(-shares))
        facts.append(("Columns", columns))
        if self.adaptation_:
            facts += [
                ("Adapted" * (not n), x) for n, x in enumerate(self.adaptation_.sentences()[:8])
            ]
        return Summary(type(self).__name__, facts)

    def plain(self) -> "Classifier":
        """Return the model in a form whose weights or Gaussians can be read, if it has one."""
        return self

    def to_json(self) -> str:
        """Return the text of the model file."""
        check_is_fitted(self)
        return storage.to_json(to_document(self, **self._stored_extras()))

    def save(self, path: storage.PathLike) -> None:
        """Write the model file, atomically. `demarcate.load` reads it back."""
        storage.write_text(path, self.to_json())

    def _stored_extras(self) -> dict[str, Any]:
        """Return the entries of the model file that only this kind of classifier has."""
        return {}

    def _measure(self, data: TrainingSet, held_out: HeldOut | None = None) -> None:
        """End a fit by measuring the columns' effects, and summarising the rows."""
        self.effects_ = None
        fills_gaps = not all(isinstance(member.model, Mixture) for member in self.members_)
        self.effects_ = ColumnEffects.measure(self._probabilities, data, fills_gaps)
        self._keep_record(data, held_out)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        if isinstance(self.random_state, int | np.integer) and self.random_state >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _idle_columns(self, data: TrainingSet, sketch: Sketch | None) -> list[int]:
        """Return the features that a fit from a sketch leaves out."""
        inputs, choice = self.inputs_, self.other_columns
        if not sketch or choice == "all" or (choice == "auto" and sketch.version == 1):
            return []
        others = [j for j in inputs.used if inputs.features[j] not in sketch.features]
        if choice == "none" or self._is_given or len(others) == len(inputs.used):
            return others
        useful = useful_columns(inputs, replace(data, X=inputs.cleaned(data.X)), others)
        return [j for j in others if j not in useful]

    def _training_set(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any,
        sketch: Sketch | None,
        resuming: bool = False,
    ) -> TrainingSet:
        """Check the settings and the arguments of `fit`, and record the columns and classes."""
        self.check_settings()
        if y is None and sketch is None:
            raise DemarcateError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give labels, or a sketch that names the classes."
            )
        if resuming:
            table = self.inputs_.select(X, type(self).__name__)
        else:
            self.__dict__.pop("members_", None)
            axes = sketch.feature_axes if sketch else []
            self.inputs_, table = Inputs.with_axes(X, axes, self.compensate, self.cofactor)
        self.sketch_ = sketch = sketch and with_labels_for_fit(
            sketch, self.inputs_.features, table, y
        )
        drawn = sketch.labels if sketch else []
        data = TrainingSet.of(table, y, sample_weight, self.class_weight, groups, drawn)
        present = [c for c, n in zip(data.classes.tolist(), data.counts, strict=True) if n or drawn]
        if len(present) < 2:
            problem = f"only one class, {present[0]!r}" if present else "no labels"
            raise DemarcateError(
                f"The data has {problem}. A boundary needs rows of two or more classes."
            )
        bounds = None if self._is_given else sketch.bounds() if sketch else {}
        if not resuming:
            name = getattr(y, "name", None)
            self.classes_ = data.classes.array()
            self.label_name_ = name if isinstance(name, str) else None
            self.inputs_, notes = screened(self.inputs_, data, self.drop_leaks, bounds)
            self.inputs_ = self.inputs_.without(self._idle_columns(data, sketch))
        elif data.classes.tolist() == Classes(self.classes_).tolist():
            self.inputs_, notes = with_limits(self.inputs_, data, bounds), []
        else:
            raise DemarcateError(
                f"warm_start needs the same classes as before, {self.classes_.tolist()}, "
                f"but these rows have {data.classes.tolist()}."
            )
        for note in notes + wild_value_notes(self.inputs_, data.table()):
            warnings.warn(note, DemarcateWarning, stacklevel=2)
        if left_out := [j for j, own in self.inputs_.categories.items() if not own]:
            table = table.copy()
            table[:, left_out] = np.nan
        data, self.locks_, self.effects_ = replace(data, X=self.inputs_.cleaned(table)), None, None
        self.record_ = self.adaptation_ = self.class_factors_ = None
        if sketch:
            names = self.inputs_.features
            if text := [names[j] for j in self.inputs_.categories if names[j] in sketch.features]:
                raise DemarcateError(
                    f"A shape needs columns of numbers, and {listed(text)} is not."
                )
            drawing = BoundSketch(sketch, names, data.filled())
            drawing.check()
            self.locks_ = compile_locks(drawing, self.inputs_)
        return data
