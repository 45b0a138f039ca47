"""The classifier that chooses for itself."""

import warnings
from collections.abc import Generator
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from demarcate.classifiers.base import Classifier
from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.search.calibration import log_loss
from demarcate.classifiers.search.candidates import EFFORTS
from demarcate.classifiers.search.report import report_of, score_of
from demarcate.classifiers.search.search import Search
from demarcate.classifiers.search.trials import Trial
from demarcate.data.assessment import Assessment
from demarcate.data.holdout import HeldOutError
from demarcate.data.training_set import TrainingSet
from demarcate.display import Summary, error_text
from demarcate.drift.record import HeldOut
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.prediction.model_file import FittedState
from demarcate.prediction.search_report import CandidateScore, SearchReport
from demarcate.prediction.stored_settings import to_stored
from demarcate.settings.classifiers import AutoSettings
from demarcate.settings.configurable import documented
from demarcate.sketch import Sketch
from demarcate.starts.drawn.bound_sketch import BoundSketch
from demarcate.starts.drawn.kept_borders import kept_in_search
from demarcate.starts.drawn.locks import compile_kept
from demarcate.trainers.loop import Progress

# With fewer labels than this for each class, cross-validation is less reliable than the sketch.
_FEWEST_LABELS_BESIDE_A_SKETCH = 4
_PASSED_ON = ("class_weight", "n_jobs", "compensate", "cofactor", "other_columns")


def _lacks_labels(sketch: Sketch, data: TrainingSet) -> bool:
    """Tell whether the labels are too few to choose a model by."""
    if data.counts.sum() < _FEWEST_LABELS_BESIDE_A_SKETCH * len(data.classes):
        return True
    # Models that learn from labelled rows alone would put every row outside the gates into one.
    is_unseen = not sketch.is_flat and not data.counts[data.classes.position(sketch.otherwise)]
    return is_unseen and len(data.labelled()) < len(data)


@documented
class AutoClassifier(AutoSettings, Classifier):
    """Try networks and mixtures under cross-validation, and blend those that do best.

    Attributes
    ----------
    report_ : SearchReport or None
        Each candidate's held-out error, log loss, size and share. None if nothing was compared.
    held_out_ : HeldOutError or None
        The held-out confusion matrix of the final choice. It is not saved.
    candidates_ : dict
        For each candidate, by name, a classifier that averages its folds' models. It is not saved.

    Examples
    --------
    >>> from demarcate.datasets import sample
    >>> model = AutoClassifier(random_state=0).fit(*sample("iris"))
    >>> model.report_.chosen.error < 0.06
    True
    """

    _chosen: Any
    _trials: list[Trial]

    def iter_fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Generator[Progress, None, None]:
        """Do what `fit` does, yielding after each candidate with the best log loss so far."""
        if not isinstance(self.sketch, Sketch | None):
            raise DemarcateError(f"sketch must be a Sketch, not {self.sketch!r}.")
        data = self._training_set(X, y, sample_weight, groups, self.sketch)
        self._forget_search()
        sketch = self.sketch_
        if sketch and _lacks_labels(sketch, data):
            mixture = MixtureClassifier(init=sketch, n_jobs=self.n_jobs, random_state=self._seed())
            self._chosen = clone(mixture)
            with closing(mixture.iter_fit_checked(data, self.inputs_, self.locks_)) as steps:
                for progress in steps:
                    self.members_, self.locks_ = mixture.members_, mixture.locks_
                    yield progress
            self.members_, self.locks_ = mixture.members_, mixture.locks_
            self._measure(data)
            return
        if sketch:
            kept = kept_in_search(BoundSketch(sketch, self.inputs_.features, data.filled()))
            self.locks_ = compile_kept(kept, data, self.inputs_) or self.locks_
        data = data if sketch else data.labelled()
        effort = EFFORTS[self.effort]
        search = Search(
            data,
            self.inputs_,
            sketch,
            self.locks_,
            effort,
            self.single,
            self._seed(),
            self.n_jobs,
            None if sketch == self.sketch else self.sketch,
        )
        with closing(search.run()) as steps:
            for step, _ in enumerate(steps, 1):
                self.members_, best, self._trials = search.members, search.best, [*search.trials]
                loss = log_loss(best.holdout, best.probabilities) / len(best.scores)
                yield Progress(step, max(search.planned, step), 0, loss, {})
        self._conclude(search)
        self._measure(data, _held_out(search))

    @property
    def tried_(self) -> list[CandidateScore]:
        """The candidates of `report_`, or between the steps of `iter_fit` those tried so far."""
        check_is_fitted(self)
        return self.report_.candidates if self.report_ else list(map(score_of, self._trials))

    def _forget_search(self) -> None:
        self._trials = []
        self.report_: SearchReport | None = None
        self.held_out_: HeldOutError | None = None
        self.candidates_: dict[str, Classifier] = {}
        self._chosen = None

    def _conclude(self, search: Search) -> None:
        assert search.blend
        self._trials = []
        candidates: dict[str, Classifier] = {}
        for trial in search.trials:
            candidates[trial.candidate.name] = candidate = copy(self)
            candidate.members_ = trial.averaged()
        self.members_, self.candidates_, self._chosen = search.members, candidates, search.chosen
        self.report_ = report_of(search.trials, search.blend)
        self.held_out_ = search.blend.trials[0].holdout.error(search.blend.held_out_probabilities)
        if not self.report_.beats_chance:
            warnings.warn(
                "No candidate did clearly better than chance on held-out rows. Check the label "
                "and the features, add rows, or draw a sketch.",
                DemarcateWarning,
                stacklevel=2,
            )

    def _describe(self) -> str:
        if self.report_ is None:
            return super()._describe()
        chosen = sorted((r for r in self.report_.candidates if r.share), key=lambda r: -r.share)
        tried = f"of {len(self.report_.candidates)} candidates"
        if len(chosen) == 1:
            return f"{chosen[0].name} (the best {tried})"
        parts = "; ".join(f"{result.share:.0%} {result.name}" for result in chosen[:3])
        parts += f"; {len(chosen) - 3} more" if len(chosen) > 3 else ""
        return f"blend of {len(chosen)} {tried} ({parts})"

    def _summary(self) -> Summary:
        summary = super()._summary()
        if self.report_ is None:
            return summary
        # That error is of rows like the training rows, and so not of a batch that has moved.
        name = "Held-out error" + ", in training" * (
            self.adaptation_ is not None or self.class_factors_ is not None
        )
        chosen = self.report_.chosen
        return summary._replace(
            facts=[*summary.facts, (name, error_text(chosen.error, chosen.interval))]
        )

    def plain(self) -> Classifier:
        """Return the chosen model as a fitted `NetworkClassifier` or `MixtureClassifier`.

        A blend of several models has no such form, and is returned as it is.
        """
        if self._chosen is None:
            return self
        chosen = replace(self._chosen, **{name: getattr(self, name) for name in _PASSED_ON})
        return chosen.restore(
            FittedState(
                self.inputs_,
                self.classes_,
                self.label_name_,
                self.members_,
                self.locks_,
                self.effects_,
                self.record_,
                self.adaptation_,
                self.class_factors_,
            )
        )

    def _stored_extras(self) -> dict[str, Any]:
        report = self.report_ and self.report_.model_dump(mode="json")
        return {"report": report, "chosen": to_stored(self._chosen)}

    def restore(self, stored: FittedState) -> Self:
        """Take on a fitted state, with the report of its search."""
        self._forget_search()
        if stored.chosen is not None:
            self._chosen = replace(stored.chosen).restore(stored)
        self.report_ = stored.report
        return super().restore(stored)


def _held_out(search: Search) -> HeldOut:
    """Return the final choice's probabilities for the rows that it was tested on."""
    assert search.blend
    holdout, probabilities = search.blend.trials[0].holdout, search.blend.held_out_probabilities
    data, rows = holdout.data, holdout.rows
    groups = None if data.groups is None else data.groups[rows]
    scored = Assessment.of(data.classes, holdout.truth, probabilities.argmax(axis=1), groups=groups)
    return HeldOut(probabilities, holdout.truth, data.weights_of(rows), scored.design_effect)
