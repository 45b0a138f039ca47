"""Everything that a fit produces, as one immutable value, and the way from rows to answers."""

import warnings
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from demarcate import storage
from demarcate.data.answers import Answers, FarValues
from demarcate.data.assessment import Assessment, judged_labels
from demarcate.data.axes import FILE, Axis
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.columns import names_of
from demarcate.data.holdout import dependent_rows
from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import row_blocks
from demarcate.data.priors import class_priors
from demarcate.data.thresholds import Thresholds, apply_thresholds, class_thresholds
from demarcate.display import Summary
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.checking import checked_counts
from demarcate.drift.training_summary import TrainingSummary
from demarcate.errors import DRIFT_NOTE, DemarcateError, DemarcateWarning, DriftWarning
from demarcate.kernels.threads import ThreadPool
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.prediction import adapting, counting, description, model_file, summarising
from demarcate.prediction.deferred import Deferred
from demarcate.prediction.history import TrainingHistory
from demarcate.prediction.importance import ColumnEffects
from demarcate.prediction.lock_network import LockNetwork
from demarcate.prediction.search_report import SearchOutcome
from demarcate.problems import Option, Phrase
from demarcate.settings.classifiers import CommonSettings
from demarcate.sketch.locks import Locks
from demarcate.sketch.plan import RefinementPlan

if TYPE_CHECKING:
    from demarcate.simplification import Simplifier
    from demarcate.sketch import Sketch

# What the automatic choice hands on to the classifier that it has chosen.
_PASSED_ON = ("class_weight", "n_jobs", "compensate", "cofactor", "other_columns")
_UNKNOWN: Deferred[Any] = Deferred(None)


@dataclass(frozen=True, eq=False)
class FittedModel:
    """A fitted classifier without scikit-learn. It is a `Predictor`.

    Methods whose argument is X take a user's table. Those whose argument is `rows` take the floats
    that `select` makes of it. `Classifier` documents what they return.

    Attributes
    ----------
    settings : AutoSettings, NetworkSettings or MixtureSettings
        Those of the fit.
    inputs : Inputs
        The columns that the model takes. Each member has its own steps for them.
    classes : ndarray of shape (classes,)
    label_name : str or None
        The name of y, if it was a named Series.
    ensemble : tuple of Member
        One model, or the several of a blend.
    plan : RefinementPlan or None
        What the fit did with the shapes of its sketch.
    lock_network : LockNetwork or None
        In place of a plan, if the model comes from a file of version 2.
    deferred_effects, deferred_summary : Deferred
        `effects` and `training_summary`. They can cost more than a small fit, and many fits, such
        as those of a grid search, never need them.
    training_checksum : int or None
        By which `was_trained_on` knows the labelled training rows.
    labelled_rows : tuple of int
        Their positions in the table of the fit, if they were a few among unlabelled ones.
    adaptation : Adaptation or None
        What moved, if `adapt` made this model.
    prior_ratios : ndarray of shape (classes,) or None
        The new priors over the trained ones, after `with_priors` or `adapt`.
    search : SearchOutcome
        What the automatic choice found.
    history : TrainingHistory
        How the training of a single model went.
    """

    settings: CommonSettings
    inputs: Inputs
    classes: np.ndarray
    label_name: str | None
    ensemble: tuple[Member, ...] = ()
    plan: RefinementPlan | None = None
    lock_network: LockNetwork | None = None
    deferred_effects: Deferred[ColumnEffects | None] = _UNKNOWN
    deferred_summary: Deferred[TrainingSummary | None] = _UNKNOWN
    adaptation: Adaptation | None = None
    prior_ratios: np.ndarray | None = None
    search: SearchOutcome = field(default_factory=SearchOutcome)
    history: TrainingHistory = field(default_factory=TrainingHistory)
    training_checksum: int | None = None
    labelled_rows: tuple[int, ...] = ()

    classes_are_names = False

    @property
    def effects(self) -> ColumnEffects | None:
        """How the answers depend on each column, if the fit has ended."""
        return self.deferred_effects.get()

    @property
    def training_summary(self) -> TrainingSummary | None:
        """What `adapt`, `count` and `typicality` know of the training rows. It holds no row."""
        return self.deferred_summary.get()

    # Columns.

    def columns(self, present: Sequence[str] = ()) -> list[str]:
        """Return the names of the columns of the fit; x1, x2 and so on if they had none."""
        return self.inputs.table.features

    @property
    def categories(self) -> dict[str, list[str]]:
        """The categories of each text column, in the order of their codes; none if left out."""
        table = self.inputs.table
        return {table.features[j]: list(own) for j, own in sorted(table.categories.items())}

    @property
    def axes_by_name(self) -> dict[str, Axis]:
        """The axis of each of the inputs' features."""
        return self.inputs.axes

    @property
    def axes(self) -> list[Axis]:
        """The axes that the model works on, if they are not just its columns."""
        projection = self.inputs.projection
        return [projection.axes[j] for j in self.inputs.used] if projection else []

    @property
    def compensates(self) -> bool:
        """Whether the model applies the spillover matrix that a table brings with it."""
        return any(axis.compensation == FILE for axis in self.axes)

    @property
    def importances(self) -> np.ndarray | None:
        """The importance of each of the `columns`, if the fit has measured them."""
        return self.inputs.by_column(self.effects.importances.copy()) if self.effects else None

    def select(self, X: Any) -> np.ndarray:
        """Return a user's rows as the floats that the members take."""
        return self.inputs.select(X, self.settings.estimator)

    def select_and_report(self, X: Any) -> np.ndarray:
        """Like `select`, but warn of unknown categories and of other cells that become gaps."""
        notes: list[str] = []
        rows = self.inputs.select(X, self.settings.estimator, notes)
        for note in notes:
            warnings.warn(note, DemarcateWarning, stacklevel=4)
        return rows

    # Probabilities.

    @property
    def size(self) -> int:
        """The number of values in the members' parameter vectors."""
        return sum(member.model.size for member in self.ensemble)

    @property
    def n_parameters(self) -> int:
        """The number of parameters in all members, with tied Gaussians as the linear rule."""
        return sum(member.n_parameters(len(self.classes)) for member in self.ensemble)

    @cached_property
    def locks(self) -> Locks | LockNetwork | None:
        """What tells which classes the locked and kept shapes of a sketch allow, if it has any."""
        if self.plan is None:
            return self.lock_network
        correction = self.ensemble[0].inputs.correction
        return Locks.of(self.plan, self.inputs.features, Classes(self.classes), correction)

    def trained_probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return the probabilities under the priors of the fit."""
        # A locked shape holds even where it reaches far beyond the data.
        excluded = self.locks.excluded(rows) if self.locks else None
        rows, classes = self.inputs.cleaned(rows), len(self.classes)
        first, *others = (
            member.blend_weight * member.probabilities(rows, classes, excluded)
            for member in self.ensemble
        )
        probabilities = sum(others, first)
        if not np.isnan(rows).any() or self.effects is None:
            return probabilities
        shrunk = self.effects.shrunk(probabilities, rows)
        if excluded is None:
            return shrunk
        return np.where(excluded.any(axis=1, keepdims=True), probabilities, shrunk)

    def reweighted(self, probabilities: np.ndarray) -> np.ndarray:
        """Carry `trained_probabilities` over to any new priors, by Bayes' rule."""
        if self.prior_ratios is None:
            return probabilities
        weighted = probabilities * self.prior_ratios
        return weighted / weighted.sum(axis=1, keepdims=True)

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Return each class's probability, shape (rows, classes)."""
        return self.reweighted(self.trained_probabilities(rows))

    def likeliest(self, rows: np.ndarray) -> np.ndarray:
        """Return the position of each row's likeliest class."""
        return self.in_blocks(rows, lambda block: self.probabilities(block).argmax(axis=1))

    def probabilities_at(self, positions: np.ndarray) -> np.ndarray:
        """Return `probabilities` for any number of rows."""
        return self.in_blocks(positions, self.probabilities)

    def in_blocks(self, rows: np.ndarray, compute: Callable[[np.ndarray], Any]) -> np.ndarray:
        """Return ``compute(rows)``, in blocks that are shared among threads."""
        width = max(member.packed_width for member in self.ensemble)
        # A block has about a million inputs, and takes only a moment so that Ctrl-C gets through.
        # With shorter ones, threads would mostly wait for the GIL.
        length = min(2**20 // width, 2**30 // self.size, 32_768)
        blocks = row_blocks(len(rows), max(length, 1024))
        if len(blocks) <= 1:
            return compute(rows)
        from demarcate.trainers.jobs import local_threads  # A few rows are spared joblib's import.

        first = compute(rows[:1])
        # Column-major like the kernels' results, which then need no transposing.
        result = np.empty((len(rows), *first.shape[1:]), first.dtype, order="F")

        def fill(block: slice) -> None:
            result[block] = compute(rows[block])

        with ThreadPool(local_threads(self.settings.n_jobs)) as pool:
            deque(pool.map(fill, blocks), maxlen=0)
        return result

    # Answers.

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, shape (rows, classes)."""
        return self.probabilities_at(self.select_and_report(X))

    def predict_index(self, X: Any) -> np.ndarray:
        """Return the position of each row's likeliest class."""
        return self.likeliest(self.select(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class. Warn if the batch has `drifted`."""
        rows = self.select_and_report(X)
        self._warn_of_drift(rows)
        return self.classes[self.likeliest(rows)]

    def typicality(self, rows: np.ndarray) -> np.ndarray:
        """Return a p-value for each row under the class Gaussian that is nearest to it."""
        if not all(isinstance(member.model, Mixture) for member in self.ensemble):
            return summarising.typicality(self, rows)

        def mean_typicality(block: np.ndarray) -> Any:
            classes = len(self.classes)
            return sum(x.blend_weight * x.typicality(block, classes) for x in self.ensemble)

        return self.in_blocks(rows, mean_typicality)

    def out_of_range(self, rows: np.ndarray) -> np.ndarray:
        """Mask the values far beyond the training rows for which a row gets no answer."""
        return self.in_blocks(rows, self.inputs.unfamiliar) & self._refuses_far_values

    @cached_property
    def _refuses_far_values(self) -> np.ndarray:
        """A mask of the features that the model uses."""
        refuses = np.zeros(len(self.inputs.features), bool)
        for encoding in (member.inputs.encoding for member in self.ensemble):
            refuses[encoding.sources] = True
        if self.inputs.limits is not None:
            refuses &= np.less(*self.inputs.limits)  # A constant column is not used either.
        return refuses

    def rejects(self, rows: np.ndarray, min_typicality: float = 0.0) -> np.ndarray:
        """Mask the rows that get no answer at any confidence."""
        return self.out_of_range(rows).any(axis=1) | self._is_atypical(rows, min_typicality)

    def check_thresholds(self, min_confidence: Thresholds, min_typicality: float) -> None:
        """Refuse thresholds that `answer` cannot apply."""
        class_thresholds(self.classes, min_confidence)
        if not 0 <= min_typicality <= 1:
            raise DemarcateError("The least typicality must lie between 0 and 1.")

    def _is_atypical(self, rows: np.ndarray, min_typicality: float) -> np.ndarray:
        self.check_thresholds(0.0, min_typicality)
        if not min_typicality:
            return np.zeros(len(rows), bool)
        return self.typicality(rows) < min_typicality

    def answer_index(
        self, rows: np.ndarray, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> np.ndarray:
        """Return the `index` of `answer`, without ever holding all probabilities at once."""
        thresholds = class_thresholds(self.classes, min_confidence)
        rejected = self.rejects(rows, min_typicality)
        index = self.in_blocks(rows, lambda x: apply_thresholds(self.probabilities(x), thresholds))
        index[rejected] = UNLABELLED
        return index

    def answer(
        self, X: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> Answers:
        """Return each row's class and probabilities, or the reason why it gets no class."""
        rows, thresholds = self.select(X), class_thresholds(self.classes, min_confidence)
        probabilities = self.probabilities_at(rows)
        index = apply_thresholds(probabilities, thresholds)
        reasons = np.full(len(rows), "", object)
        reasons[index == UNLABELLED] = "don't know: low confidence"
        reasons[self._is_atypical(rows, min_typicality)] = "don't know: far from every class"
        far_values = self.far_values(rows)
        for far in reversed([far for far in far_values if far.is_refused]):
            values = rows[far.rows, self.inputs.features.index(far.column)]
            reason = f"{far.column} is far beyond the training data"
            reasons[far.rows] = [f"{reason}: {value:.15g}" for value in values]
            probabilities[far.rows] = np.nan
        index[reasons != ""] = UNLABELLED
        return Answers(index, reasons, probabilities, far_values)

    def far_values(self, rows: np.ndarray) -> list[FarValues]:
        """Return, for each feature that has any, its values far beyond the training rows."""
        refused, names = self.out_of_range(rows), self.inputs.features
        return [
            FarValues(names[j], own, rows[own.argmax(), j], is_refused)
            for is_refused, far in (
                (True, refused),
                (False, self.inputs.implausible(rows) & ~refused),
            )
            for j, own in enumerate(far.T)
            if own.any()
        ]

    def assess(
        self,
        tables: Sequence[Any],
        y: Any,
        min_confidence: Thresholds = 0.0,
        min_typicality: float = 0.0,
    ) -> Assessment:
        """Compare its answers to the rows of some tables with their labels."""
        parts = [self.select(table) for table in tables]
        rows = parts[0] if len(parts) == 1 else np.vstack(parts)
        answers = self.answer_index(rows, min_confidence, min_typicality)
        labels, truth = judged_labels(self.classes, y, len(rows))
        groups = dependent_rows(rows, labels, truth)
        return Assessment.of(labels, truth, answers, len(self.classes), groups)

    # Batches.

    def adapt(
        self, X: Any, y: Any = None, *, lock: Collection[str] = (), keep_priors: bool = False
    ) -> "FittedModel":
        """Return the model for a batch that has drifted. y may label some of its rows."""
        return adapting.adapted(self, self.select_and_report(X), y, names_of(lock), keep_priors)

    def check_locks(self, lock: Collection[str]) -> None:
        """Refuse a name that is not one of the columns."""
        adapting.locked_columns(self, names_of(lock))

    def count(self, X: Any, *, checked: Any = None, warn: bool = True) -> pd.DataFrame:
        """Return, by class, the rows of a batch as they are answered, and their true share."""
        if checked is not None:
            is_learnt = counting.learnt_among_checked(self, self.select(X), checked)
            return checked_counts(self.classes, self.answer(X), checked, is_learnt)
        rows = self.select_and_report(X)
        if warn:
            self._warn_of_drift(rows)
        return counting.counts(self, rows)

    @property
    def learnt_from_labels(self) -> bool:
        """Whether `adapt` has added a last member, which it fitted to a batch's labelled rows."""
        return bool(self.adaptation and self.adaptation.label_weight)

    def rows_by_class(self, X: Any) -> np.ndarray:
        """Return how many of a batch's rows get each class."""
        return counting.answered_rows(self, self.select(X))

    def drifted(self, X: Any) -> bool:
        """Tell whether a batch as a whole lies elsewhere than the model expects."""
        return summarising.has_drifted(self, self.select(X))

    def _warn_of_drift(self, rows: np.ndarray) -> None:
        if summarising.has_drifted(self, rows) and not summarising.is_grid(rows):
            warnings.warn(DRIFT_NOTE, DriftWarning, stacklevel=4)

    def was_trained_on(self, rows: np.ndarray) -> bool:
        """Tell whether these are the labelled rows of its fit, in any order."""
        checksum = summarising.checksum(self, self.inputs.cleaned(rows), np.arange(len(rows)))
        return checksum == self.training_checksum

    def with_reference(self, X: Any, y: Any = None) -> Self:
        """Return the model with a new summary of its training rows, or of rows like them."""
        return summarising.with_reference(self, self.select(X), y)

    def check_reference(self, adapting: bool = True) -> None:
        """Raise if there is no `training_summary`, and say how to give the model one."""
        if self.training_summary is None:
            raise DemarcateError(
                "This model has no summary of its training rows, because it is from an older "
                "release or its fit was cut short.",
                Phrase("Give those rows as {}, or fit it again.", Option("reference")),
            )

    @property
    def trained_priors(self) -> np.ndarray:
        """The priors that the members' probabilities assume."""
        member = self.ensemble[0]
        if len(self.ensemble) == 1 and isinstance(member.model, Mixture):
            priors = member.model.priors(member.parameters)[: len(self.classes)] + 1e-300
            return priors / priors.sum()
        self.check_reference()
        assert self.training_summary
        return self.training_summary.priors

    def with_priors(self, priors: Any) -> Self:
        """Return the model for rows whose classes have other priors, by Bayes' rule."""
        trained = self.trained_priors
        present = trained if self.prior_ratios is None else trained * self.prior_ratios
        new = class_priors(Classes(self.classes), priors, present)
        return replace(self, prior_ratios=new / trained)

    # Cuts.

    def simplifier(
        self, X: Any, y: Any = None, *, groups: Any = None, random_state: int = 0
    ) -> "Simplifier":
        """Return what `simplify` uses. Keep it to try several numbers of cuts on the same rows."""
        from demarcate.prediction import simplifying  # Predicting is spared SciPy's trees.

        return simplifying.simplifier(self, X, y, groups, random_state)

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
    ) -> "Sketch":
        """Return a sketch of a few cuts that answers much as the model does."""
        simplifier = self.simplifier(X, y, groups=groups, random_state=random_state)
        return simplifier.sketch(cuts, target, purity, completeness)

    # Itself.

    def plain(self) -> Self:
        """Return the model with the settings of the one classifier that a search chose, if any."""
        if self.search.chosen is None:
            return self
        passed_on = {name: getattr(self.settings, name) for name in _PASSED_ON}
        settings = replace(self.search.chosen, **passed_on)
        return replace(self, settings=settings, search=SearchOutcome())

    def summary(self) -> str:
        """Describe the model in words."""
        return description.in_words(self)

    def to_summary(self) -> Summary:
        """Describe the model in a few facts."""
        return description.overview(self)

    def details(self, everything: bool = False) -> Summary:
        """Describe its columns, and its rule, Gaussians or weights."""
        return description.details(self, everything)

    def to_dict(self) -> dict[str, Any]:
        """Return what `details` says, for JSON."""
        return description.to_dict(self)

    def to_json(self) -> str:
        """Return the text of the model file."""
        return storage.to_json(model_file.content(self))

    def save(self, path: storage.PathLike) -> None:
        """Write the model file, atomically."""
        storage.MODEL.check_replaceable(path)
        storage.write_text(path, self.to_json())
