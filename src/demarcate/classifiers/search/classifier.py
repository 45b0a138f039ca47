"""The classifier that chooses for itself."""

import warnings
from contextlib import closing
from dataclasses import replace

import numpy as np

from demarcate.classifiers.base import Classifier, Fit, Steps
from demarcate.classifiers.mixture import MixtureClassifier, MixtureTraining
from demarcate.classifiers.network import NetworkClassifier
from demarcate.classifiers.preparation import Examples, Prepared, measured, prepare
from demarcate.classifiers.search.calibration import log_loss
from demarcate.classifiers.search.candidates import EFFORTS
from demarcate.classifiers.search.report import report_of, score_of
from demarcate.classifiers.search.search import Search, check_size
from demarcate.classifiers.trainable import SingleFit
from demarcate.data.assessment import Assessment
from demarcate.data.holdout import HeldOutError
from demarcate.data.training_set import TrainingSet
from demarcate.drift.training_summary import HeldOut
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.search_report import CandidateScore, SearchOutcome, SearchReport
from demarcate.settings.classifiers import AutoSettings, MixtureSettings, settings_of
from demarcate.settings.configurable import documented
from demarcate.sketch import Sketch
from demarcate.sketch.locks import Locks
from demarcate.starts.drawn.planning import plan_refinement
from demarcate.trainers.loop import Progress

# With fewer labels than this for each class, cross-validation is less reliable than the sketch.
_FEWEST_LABELS_BESIDE_A_SKETCH = 4
_MOST_UNLABELLED = 3000


def _lacks_labels(sketch: Sketch, data: TrainingSet) -> bool:
    """Tell whether the labels are too few to choose a model by."""
    if data.counts.sum() < _FEWEST_LABELS_BESIDE_A_SKETCH * len(data.classes):
        return True
    # Models that learn from labelled rows alone would put every row outside the gates into one.
    is_unseen = not sketch.is_unnested and not data.counts[data.classes.position(sketch.otherwise)]
    return is_unseen and len(data.labelled()) < len(data)


class SearchFit:
    """The `Fit` of the automatic choice."""

    is_warm = False

    def __init__(self, prepared: Prepared, settings: AutoSettings, seed: int) -> None:
        blank, data, sketch = prepared
        self._data, locks = data, None
        effort = EFFORTS[settings.effort]
        if not sketch:
            data = data.with_few_unlabelled(_MOST_UNLABELLED, np.random.default_rng(seed))
        if sketch:
            plan, _ = plan_refinement(sketch, blank.inputs.features, data, settings)
            locks = Locks.of(plan, blank.inputs.features, data.classes)
            blank = replace(blank, plan=plan)
        self._blank = blank
        self._search = Search(
            data,
            blank.inputs,
            sketch,
            locks,
            effort,
            settings.single,
            seed,
            settings.n_jobs,
            unnamed=None if sketch == settings.sketch else settings.sketch,
            max_parameters=settings.max_parameters or np.inf,
            race=settings.race,
        )
        self._tried: list[CandidateScore] = []
        self._final: FittedModel | None = None

    def steps(self, every_step: bool) -> Steps:
        """Search, yielding after each candidate with the best log loss so far."""
        search = self._search
        with closing(search.run()) as steps:
            for step, _ in enumerate(steps, 1):
                best = search.best
                loss = log_loss(best.holdout, best.probabilities) / len(best.scores)
                yield Progress(step, max(search.planned, step), 0, loss, {})
        self._final = replace(self._blank, ensemble=search.ensemble, search=self._outcome())
        self._final = measured(self._final, self._data, _held_out(search))

    def model(self) -> FittedModel | None:
        """Return the best model so far, if any candidate has been trained."""
        if self._final or not self._search.ensemble:
            return self._final
        self._tried += map(score_of, self._search.tried[len(self._tried) :])
        outcome = SearchOutcome(tried=tuple(self._tried))
        return replace(self._blank, ensemble=self._search.ensemble, search=outcome)

    def _outcome(self) -> SearchOutcome:
        trials, blend = self._search.tried, self._search.blend
        assert blend
        report = report_of(trials, blend)
        if not report.beats_chance:
            advice = "Check the label and the features, add rows, or draw a sketch."
            if blend.importances is not None:
                advice = "That is usual with few labels. Label more rows: ask says which."
            note = f"No candidate did clearly better than chance on held-out rows. {advice}"
            warnings.warn(note, DemarcateWarning, stacklevel=2)
        return SearchOutcome(
            report,
            self._search.chosen,
            held_out=blend.trials[0].holdout.error(blend.held_out_probabilities, blend.importances),
            candidates={trial.candidate.name: trial.ensemble for trial in trials},
        )


@documented
class AutoClassifier(AutoSettings, Classifier):
    """Try networks and mixtures under cross-validation, and blend those that do best.

    Examples
    --------
    >>> from demarcate.datasets import sample
    >>> model = AutoClassifier(random_state=0).fit(*sample("iris"))
    >>> model.report_.chosen.error < 0.06
    True
    """

    def _begin_fit(self, examples: Examples) -> Fit:
        if not isinstance(self.sketch, Sketch | None):
            raise DemarcateError(f"sketch must be a Sketch, not {self.sketch!r}.")
        settings, seed = settings_of(self), self._seed()
        blank, data, sketch = prepared = prepare(settings, examples, self.sketch)
        if sketch is None or not _lacks_labels(sketch, data):
            return SearchFit(prepared, settings, seed)
        chosen = MixtureSettings(init=sketch, n_jobs=self.n_jobs, random_state=seed)
        blank = replace(blank, search=SearchOutcome(chosen=chosen))
        training = MixtureTraining(chosen, data, blank.inputs, seed)
        check_size(training.member().n_parameters(len(data.classes)), self.max_parameters or np.inf)
        return SingleFit(prepared._replace(blank=blank), training)

    @property
    def report_(self) -> SearchReport | None:
        """Each candidate's held-out error, log loss, size and share. None if none was compared."""
        return self.fitted_model().search.report

    @property
    def held_out_(self) -> HeldOutError | None:
        """The held-out confusion matrix of the final choice. It is not saved."""
        return self.fitted_model().search.held_out

    @property
    def tried_(self) -> list[CandidateScore]:
        """The candidates of `report_`, or between the steps of `iter_fit` those tried so far."""
        search = self.fitted_model().search
        return list(search.report.candidates if search.report else search.tried)

    @property
    def candidates_(self) -> dict[str, Classifier]:
        """For each candidate, by name, a classifier that averages its folds' models. Not saved."""
        model = self.fitted_model()
        blank = FittedModel(model.settings, model.inputs, model.classes, model.label_name)
        return {
            name: self.with_model(replace(blank, ensemble=ensemble, plan=model.plan))
            for name, ensemble in model.search.candidates.items()
        }

    def plain(self) -> Classifier:
        """Return the chosen model as a fitted `NetworkClassifier` or `MixtureClassifier`.

        A blend of several models has no such form, and is returned as it is.
        """
        model = self.fitted_model().plain()
        if isinstance(model.settings, AutoSettings):
            return self
        is_mixture = isinstance(model.settings, MixtureSettings)
        kind = MixtureClassifier if is_mixture else NetworkClassifier
        return kind(**vars(model.settings)).with_model(model)


def _held_out(search: Search) -> HeldOut:
    """Return the final choice's probabilities for the rows that it was tested on."""
    assert search.blend
    holdout, probabilities = search.blend.trials[0].holdout, search.blend.held_out_probabilities
    data, rows = holdout.data, holdout.rows
    groups = None if data.groups is None else data.groups[rows]
    scored = Assessment.of(data.classes, holdout.truth, probabilities.argmax(axis=1), groups=groups)
    importances = search.blend.importances
    weights = data.weights_of(rows) * (1 if importances is None else importances)
    return HeldOut(probabilities, holdout.truth, weights, scored.design_effect)
