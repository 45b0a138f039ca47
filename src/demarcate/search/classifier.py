"""The classifier that chooses for itself."""

import warnings
from collections.abc import Generator
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.classifiers.assessment import HeldOut
from demarcate.classifiers.base import Classifier
from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.search.candidates import EFFORTS
from demarcate.search.report import Report, held_out
from demarcate.search.search import Search
from demarcate.sketch import Sketch
from demarcate.starts.bound_sketch import BoundSketch
from demarcate.storage import validated
from demarcate.trainers import Setting
from demarcate.training.loop import Progress

_EFFORT = Setting("effort", str, "normal", tuple(EFFORTS))
# With fewer labels than this for each class, folds say less than the drawing does.
_FEWEST_LABELS_BESIDE_A_SKETCH = 4


class AutoClassifier(Classifier):
    """Try networks and mixtures under cross-validation, and blend those that do best.

    Parameters
    ----------
    effort : {"normal", "quick", "thorough"}
        Sets the number of folds, candidates and training steps.
    single : bool
        Choose one small model, trained on every row, instead of a blend.
    sketch : Sketch, optional
        Adds a network and a mixture that start from it. If it has locked shapes, only those two
        are tried; with next to no labels, only the mixture.
    class_weight : "balanced" or dict, optional
    n_jobs : int
        The number of jobs at a time; -1 for all cores. They run on joblib's active backend,
        threads by default. The result depends on neither.
    random_state : int, optional

    Attributes
    ----------
    report_ : Report or None
        Each candidate's held-out error, log loss, size and share. None if nothing was compared.
    held_out_ : HeldOut or None
        The held-out confusion matrix of the final choice. It is not saved.
    candidates_ : dict
        A fitted classifier for each candidate, by name. It is not saved.

    Examples
    --------
    >>> from demarcate.datasets import sample
    >>> model = AutoClassifier(random_state=0).fit(*sample("iris"))
    >>> model.report_.chosen.error < 0.06
    True
    """

    def __init__(
        self,
        effort: str = "normal",
        *,
        single: bool = False,
        sketch: Sketch | None = None,
        class_weight: Any = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.effort = effort
        self.single = single
        self.sketch = sketch
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the classifier, as `Classifier.fit` does.

        Parameters
        ----------
        groups : array of shape (rows,), optional
            Rows that share a value, such as a speaker or a sample, are held out together.
        """
        return self._exhaust(self.iter_fit(X, y, sample_weight, groups))

    def iter_fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Generator[Progress, None, None]:
        """Do what `fit` does, yielding after each candidate with the best log loss so far."""
        _EFFORT.check(self.effort, type(self).__name__)
        if not isinstance(self.sketch, Sketch | None):
            raise DemarcateError(f"sketch must be a Sketch, not {self.sketch!r}.")
        examples = self._examples(X, y, sample_weight, self.sketch)
        examples = replace(examples, groups=_group_numbers(groups, len(examples.X)))
        self._forget_search()
        if self.sketch:
            BoundSketch(self.sketch, self.features_, examples).check()
            if examples.counts.sum() < _FEWEST_LABELS_BESIDE_A_SKETCH * len(self.classes_):
                mixture = MixtureClassifier(
                    init=self.sketch, n_jobs=self.n_jobs, random_state=self._seed()
                )
                with closing(mixture.iter_fit_examples(examples, self.features_)) as steps:
                    for progress in steps:
                        self.members_ = mixture.members_
                        yield progress
                self.members_ = mixture.members_
                return
        search = Search(
            examples if self.sketch else examples.labelled(),
            self.features_,
            self.sketch,
            EFFORTS[self.effort],
            bool(self.single),
            self._seed(),
            self.n_jobs,
        )
        with closing(search.run()) as news:
            for step, _ in enumerate(news, 1):
                self.members_, best = search.members, search.best
                loss = best.split.log_loss(best.probabilities) / len(best.scores)
                yield Progress(step, max(search.planned, step), 0, loss, {})
        self._conclude(search)

    def _forget_search(self) -> None:
        self.report_: Report | None = None
        self.held_out_: HeldOut | None = None
        self.candidates_: dict[str, Classifier] = {}

    def _conclude(self, search: Search) -> None:
        assert search.blend
        candidates: dict[str, Classifier] = {}
        for trial in search.trials:
            candidates[trial.candidate.name] = candidate = copy(self)
            candidate.members_ = trial.averaged()
        self.members_, self.candidates_ = search.members, candidates
        self.report_ = Report.of(search.trials, search.blend)
        self.held_out_ = held_out(search.blend.trials[0].split, search.blend.fair_probabilities)
        if not self.report_.beats_chance:
            warnings.warn(
                "No candidate did clearly better than chance on held-out rows. Check the label "
                "and the features, add rows, or draw a sketch. If the classes interleave so "
                "finely that a row's neighbours are of another class, cross-validation misleads: "
                "fit one lightly decayed network, NetworkClassifier(l2=1e-6) or --l2 1e-6.",
                DemarcateWarning,
                stacklevel=2,
            )

    def summary(self) -> str:
        """Say what was chosen."""
        size = f"{self.n_parameters_:,} parameters"
        if self.report_ is None:
            return super().summary()
        chosen = sorted((r for r in self.report_.candidates if r.share), key=lambda r: -r.share)
        tried = f"of {len(self.report_.candidates)} candidates"
        if len(chosen) == 1:
            return f"{chosen[0].name} (the best {tried}), {size}"
        parts = "; ".join(f"{result.share:.0%} {result.name}" for result in chosen[:3])
        parts += f"; {len(chosen) - 3} more" if len(chosen) > 3 else ""
        return f"blend of {len(chosen)} {tried} ({parts}), {size}"

    def plain(self) -> Classifier:
        """Return the network or mixture that the choice came down to, whose parts can be read.

        A blend, or a model of warped columns, has no such form, and is returned as it is.
        """
        if len(self.members_) > 1 or self.members_[0].warp:
            return self
        is_mixture = isinstance(self.members_[0].model, Mixture)
        plain = MixtureClassifier() if is_mixture else NetworkClassifier()
        fitted = (
            "members_",
            "classes_",
            "features_",
            "label_name_",
            "n_features_in_",
            "feature_names_in_",
        )
        plain.__dict__.update({name: value for name, value in vars(self).items() if name in fitted})
        return plain

    def _restore(self, members: list[Member], report: Any) -> None:
        self._forget_search()
        self.members_ = members
        self.report_ = report and validated(Report, report, "report")


def _group_numbers(groups: Any, rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape != (rows,):
        raise DemarcateError(f"groups has shape {values.shape}, but X has {rows} rows.")
    return pd.factorize(values, use_na_sentinel=False)[0]
