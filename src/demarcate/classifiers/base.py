"""What every classifier can do. Its fit makes a `FittedModel`, which does the rest."""

from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from demarcate.classifiers.preparation import Examples
from demarcate.data.axes import Axis
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.inputs import Inputs
from demarcate.data.thresholds import Thresholds
from demarcate.display import Summary, notebook_progress
from demarcate.drift.adaptation import Adaptation
from demarcate.errors import DemarcateError
from demarcate.prediction.fitted_model import FittedModel
from demarcate.settings.classifiers import CommonSettings
from demarcate.settings.configurable import check_settings
from demarcate.sketch import Sketch
from demarcate.storage import PathLike
from demarcate.trainers.loop import Progress

Steps = Generator[Progress, None, None]


class Fit(Protocol):
    """A fit under way."""

    #: Whether it continues from the classifier's model, and so keeps its steps if it fails.
    is_warm: bool

    def steps(self, every_step: bool) -> Steps:
        """Train, yielding after `every_step`, or else as often as suits the speed."""

    def model(self) -> FittedModel | None:
        """Return the model as it stands, if there is one yet."""


class Classifier(CommonSettings, ClassifierMixin, BaseEstimator):
    """The base of demarcate's classifiers.

    Attributes
    ----------
    model_ : FittedModel
        Everything that the fit produced. The other attributes are read from it.
    """

    model_: FittedModel

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def fitted_model(self) -> FittedModel:
        """Return `model_`, set to use this classifier's `n_jobs`. Raise if there is none yet."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        settings = self.model_.settings
        if settings.n_jobs == self.n_jobs:
            return self.model_
        return replace(self.model_, settings=replace(settings, n_jobs=self.n_jobs))

    def with_model(self, model: FittedModel) -> Self:
        """Return a classifier with these settings that holds another model."""
        other = type(self)(**self.get_params(deep=False))
        other.model_ = model
        return other

    # Fitting.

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
        with (
            self._fitting(Examples(X, y, sample_weight, groups), False) as (_, steps),
            notebook_progress(f"Fitting {type(self).__name__}") as show,
        ):
            for progress in steps:
                show(progress.step, progress.steps)
        return self

    def iter_fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Steps:
        """Do what `fit` does, yielding a `Progress` after each step.

        Between steps the classifier predicts with what it has so far. Closing the generator
        early leaves it with the best model so far.
        """
        with self._fitting(Examples(X, y, sample_weight, groups), True) as (fit, steps):
            for progress in steps:
                self.model_ = fit.model() or self.model_
                yield progress

    def _begin_fit(self, examples: Examples) -> Fit:
        """Check the rows, and return the fit that this kind of classifier makes to them."""
        raise NotImplementedError

    @contextmanager
    def _fitting(self, examples: Examples, every_step: bool) -> Iterator[tuple[Fit, Steps]]:
        """Yield a fit and its steps. However the block ends, hold the model that is due then."""
        check_settings(self)
        before, fit = getattr(self, "model_", None), self._begin_fit(examples)
        try:
            with closing(fit.steps(every_step)) as steps:
                yield fit, steps
        except BaseException as error:
            is_interrupted = not isinstance(error, Exception)
            if (is_interrupted or fit.is_warm) and fit.model():
                self._end_fit(fit)
            elif before:
                self.model_ = before
            elif self.__sklearn_is_fitted__():
                del self.model_
            raise
        self._end_fit(fit)

    def _end_fit(self, fit: Any) -> None:
        """Take the result of a fit that has ended, or was stopped."""
        self.model_ = fit.model()

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        if isinstance(self.random_state, int | np.integer) and self.random_state >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    # Answers.

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, shape (rows, classes), computed in float64."""
        return self.fitted_model().predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class, shape (rows,). Warn if the batch has `drifted`."""
        return self.fitted_model().predict(X)

    def predict_index(self, X: Any) -> np.ndarray:
        """Like `predict`, but return positions in `classes_`, and never warn."""
        return self.fitted_model().predict_index(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled rows. A label matches however it is spelt."""
        model = self.fitted_model()
        answers = model.likeliest(model.select_and_report(X))
        _, truth = Classes(self.classes_).encode(y, len(answers))
        check_consistent_length(answers, sample_weight)
        weights = np.where(truth == UNLABELLED, 0, 1 if sample_weight is None else sample_weight)
        if not weights.any():
            raise DemarcateError("No row has a label, so there is nothing to score.")
        return float(np.average(answers == truth, weights=weights))

    def typicality(self, X: Any) -> np.ndarray:
        """Return a p-value for each row under the class Gaussian that is nearest to it.

        It is the probability that a draw from that Gaussian lies at least as far from its mean.
        A mixture uses its own Gaussians, and any other model a summary of its training rows.
        """
        model = self.fitted_model()
        return model.typicality(model.select(X))

    def out_of_range(self, X: Any) -> np.ndarray:
        """Return a mask, shape (rows, features), of values far beyond anything in training.

        `predict` treats such a value as a gap. It is not marked in a column that the model does not
        use, nor if it recurred in the training rows, as a code such as −999 does.
        """
        model = self.fitted_model()
        return model.inputs.by_column(model.out_of_range(model.select(X)))

    def rejects(
        self, X: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> np.ndarray:
        """Return a mask, shape (rows,), of the rows that get the answer "don't know".

        They always include the rows that have a value which is `out_of_range`.

        Parameters
        ----------
        min_confidence : float, or dict from label to float
            Reject a row whose likeliest class has a lower probability than this. A dict gives
            some classes their own thresholds, as in `predict_or_reject`.
        min_typicality : float
            Reject a row whose `typicality` is lower than this, such as 0.001.
        """
        model = self.fitted_model()
        return model.answer_index(model.select(X), min_confidence, min_typicality) == UNLABELLED

    def predict_or_reject(
        self, X: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> np.ndarray:
        """Return labels as objects, with None for the rows that `rejects` marks.

        They are `predict`'s labels unless `min_confidence` is a dict. A class with a threshold
        above 0 in it is the answer where its probability reaches that, even if another class is
        likelier. Of several such classes, the highest ratio of probability to threshold wins.
        Any other row gets its likeliest class, or None if that has a threshold.
        """
        model = self.fitted_model()
        index = model.answer_index(model.select_and_report(X), min_confidence, min_typicality)
        labels = model.classes[index].astype(object)
        labels[index == UNLABELLED] = None
        return labels

    # Batches.

    def adapt(
        self,
        X: Any,
        y: Any = None,
        *,
        reference: Any = None,
        lock: Collection[str] = (),
        keep_priors: bool = False,
    ) -> Self:
        """Return a new classifier for a batch whose instrument or class shares have drifted.

        It makes the least change that the batch demands, which may be none: a gain and an offset
        in some columns, a turn of two columns, moves of single classes, and new priors. Its
        `adaptation_` says what it did, and why not more. Adapting an adapted classifier starts
        again from the training rows, so errors do not add up.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
        y : array of shape (rows,), optional
            Labels for some of the rows, and None for the others. A few of each class are enough,
            however the classes have moved.
        reference : X or (X, y), optional
            Training rows, for a model whose file does not describe them. See `with_reference`.
        lock : str or list of str
            Columns that are known not to drift, so that any change in them is real.
        keep_priors : bool
            Keep the priors, for rows whose answers must not depend on the batch's shares.
            Otherwise those replace any priors, whereas `class_weight` keeps its meaning.
        """
        model = self.fitted_model()
        if reference is not None:
            model = model.with_reference(
                *(reference if isinstance(reference, tuple) else [reference])
            )
        return self.with_model(model.adapt(X, y, lock=lock, keep_priors=keep_priors))

    def count(self, X: Any, *, checked: Any = None, warn: bool = True) -> pd.DataFrame:
        """Return, by class, the rows of a batch as `predict` labels them, and their true share.

        Where classes overlap, counting labels overstates the rare ones. The column "share" is
        corrected for that, and "low" and "high" are the ends of its 95% interval, which allows for
        the number of rows in the batch and in training. It spans the explanations that fit the
        batch (new shares, rows chosen by a column, drift), and allows for rows that lack their
        values. A batch that has `drifted` gets a warning, unless `warn` is off.

        `checked` labels the rows that `ask` chose for this model with purpose="check", or any
        random rows, and is None elsewhere. The intervals then hold whatever has drifted, and
        "error", "error_low" and "error_high" give the share of rows that do not get their class.
        """
        return self.fitted_model().count(X, checked=checked, warn=warn)

    def drifted(self, X: Any) -> bool:
        """Tell whether a batch as a whole lies elsewhere than the model expects.

        Other class shares alone are not drift. Under 50 rows, the answer is always False.
        """
        return self.fitted_model().drifted(X)

    def with_priors(self, priors: Any) -> Self:
        """Return a classifier for rows whose classes have other shares, by Bayes' rule.

        Parameters
        ----------
        priors : dict from label to float, sequence in the order of `classes_`, or "equal"
            Classes that a dict leaves out divide the rest in their present proportions.
        """
        return self.with_model(self.fitted_model().with_priors(priors))

    def with_reference(self, X: Any, y: Any = None) -> Self:
        """Return the classifier with a new summary of its training rows, or of rows like them.

        `adapt`, `count`, `typicality` and `with_priors` need that summary. Every fit makes one,
        but a model file of version 1 lacks it. Without y, the model's own answers stand in.
        """
        return self.with_model(self.fitted_model().with_reference(X, y))

    # Cuts.

    def simplify(
        self,
        X: Any,
        y: Any = None,
        cuts: int | None = None,
        *,
        target: Any = None,
        purity: float | None = None,
        completeness: float | None = None,
        groups: Any = None,
        random_state: int = 0,
    ) -> Sketch:
        """Return a sketch of a few cuts, each in one or two columns, that imitates the model.

        Its `rules` are for people and programs, and its `report_` has the held-out error.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
            Rows like those that the cuts are for. The training rows will do.
        y : array of shape (rows,), optional
            Their labels, by which the cuts are judged.
        cuts : int, optional
            The most cuts. By default the fewest that lose little.
        target : label, optional
            Gate only this class, by nested cuts that a row must all pass.
        purity, completeness : float, optional
            What the target's gates must reach on these rows. The other is made as high as it can
            be. Without either, the two are balanced.
        groups : array of shape (rows,), optional
            As for `fit`.
        """
        aim: dict[str, Any] = {"target": target, "purity": purity, "completeness": completeness}
        model = self.fitted_model()
        return model.simplify(X, y, cuts, **aim, groups=groups, random_state=random_state)

    # What was fitted.

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the probabilities."""
        return self.fitted_model().classes

    @property
    def inputs_(self) -> Inputs:
        """The columns that the model takes, with their categories and limits."""
        return self.fitted_model().inputs

    @property
    def features_(self) -> list[str]:
        """The names of the model's columns; x1, x2 and so on if they had none."""
        return self.fitted_model().columns()

    @property
    def n_features_in_(self) -> int:
        """The number of the model's columns."""
        return len(self.features_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """`features_` as scikit-learn has it: only after a fit to named columns."""
        if self.inputs_.table.columns != self.features_:
            raise AttributeError("The columns of the fit had no names.")
        return np.array(self.features_, dtype=object)

    @property
    def axes_(self) -> list[Axis]:
        """The axes that the model works on, if they are not just its columns."""
        return self.fitted_model().axes

    @property
    def categories_(self) -> dict[str, list[str]]:
        """The categories of each text column, in the order of their codes; none if left out."""
        return self.fitted_model().categories

    @property
    def feature_importances_(self) -> np.ndarray:
        """How much the probabilities change when each column is shuffled. They sum to 1."""
        if (importances := self.fitted_model().importances) is None:
            raise AttributeError("Importances are measured when a fit ends. Fit the model again.")
        return importances

    @property
    def n_parameters_(self) -> int:
        """The number of parameters, in all models of a blend. Tied Gaussians are a linear rule."""
        return self.fitted_model().n_parameters

    @property
    def sketch_(self) -> Sketch | None:
        """The sketch of the fit, with any labels that the fit gave it."""
        plan = self.fitted_model().plan
        return plan.sketch if plan else None

    @property
    def adaptation_(self) -> Adaptation | None:
        """What moved, if `adapt` made this classifier."""
        return self.fitted_model().adaptation

    def summary(self) -> str:
        """Describe the fitted model in words."""
        return self.fitted_model().summary()

    def plain(self) -> "Classifier":
        """Return the model in a form whose weights or Gaussians can be read, if it has one."""
        return self

    def to_json(self) -> str:
        """Return the text of the model file."""
        return self.fitted_model().to_json()

    def save(self, path: PathLike) -> None:
        """Write the model file, atomically. `demarcate.load` reads it back."""
        self.fitted_model().save(path)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return super()._repr_mimebundle_(**options)
        summary = self.model_.to_summary()
        return {"text/plain": summary.text(), "text/html": summary.html()}

    def _repr_html_(self) -> str:
        bundle = self._repr_mimebundle_()
        return bundle.get("text/html") or Summary(bundle["text/plain"]).html()
