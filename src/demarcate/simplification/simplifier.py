"""Simplifying one model on one table, to any number of cuts."""

import warnings
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.holdout import HeldOutError, Holdout, has_many_groups
from demarcate.data.importance_weights import importance_weights, unlabelled_sample
from demarcate.data.validation import cross_validation, labelled_rows
from demarcate.display import percent
from demarcate.errors import DemarcateError, DemarcateWarning, listed, quoted
from demarcate.limits import MAX_CUTS, check_limit
from demarcate.problems import Option, Phrase, Problem
from demarcate.simplification.cuts import Node
from demarcate.simplification.drawing import TreeDrawing
from demarcate.simplification.gates import Aim
from demarcate.simplification.pupils import Pupil
from demarcate.simplification.report import Simplification
from demarcate.simplification.teachers import Teacher
from demarcate.sketch import Sketch
from demarcate.sketch.sketch import rest_label

_FOLDS = 3
# From this many labelled rows on, one fold is enough to test a tree. Gates need all.
_MANY_ROWS = 2000
# Small trees depend most on luck, and get the most tries. Those of a fold get the fewest, which
# saves time and errs toward a higher held-out error.
_FEWEST_TRIES, _MOST_TRIES, _CUTS_OF_ALL_TRIES = 2, 6, 48


class Simplifier:
    """Makes sketches of a few cuts from a model. `FittedModel.simplifier` returns one.

    What does not depend on the number of cuts is computed once, so keep it to try several.
    """

    def __init__(
        self,
        teacher: Teacher,
        X: Any,
        rows: np.ndarray,
        y: Any = None,
        groups: Any = None,
        seed: int = 0,
    ) -> None:
        self._teacher, self._seed = teacher, seed
        self._data = labelled_rows(X, np.asarray(rows, float), teacher.classes, y, groups)
        self._holdout = cross_validation(self._data, _FOLDS, np.random.default_rng(seed))
        self._pupils: dict[int | None, Pupil] = {}

    def sketch(
        self,
        cuts: int | None = None,
        target: Any = None,
        purity: float | None = None,
        completeness: float | None = None,
    ) -> Sketch:
        """Return a sketch with its `report_`. The arguments are those of `Classifier.simplify`."""
        aim, classes = self._aim(target, purity, completeness), self._teacher.classes
        if cuts is None:
            cuts = self._pupil(None).fewest_cuts(aim)
        elif not isinstance(cuts, Integral) or cuts < 1:
            raise DemarcateError(Phrase("{} must be a whole number above 0.", Option("cuts")))
        check_limit(cuts, MAX_CUTS, "cuts", "Nobody could read so many. Use the model itself.")
        tries = max(min(_CUTS_OF_ALL_TRIES // cuts, _MOST_TRIES), _FEWEST_TRIES)
        root = self._pupil(None).tree(cuts, aim, tries)
        if root.cut is None:
            raise DemarcateError(
                "No cut was found that does better on these rows than one answer for all.",
                "Give rows of every class, allow more cuts, or check the model.",
            )
        labels = classes.tolist() if aim is None else _rest_and_target(classes, aim.target)
        data = self._pupil(None).imitation
        sketch = TreeDrawing(self._teacher.inputs, data.features, data.columns, labels).sketch(root)
        report = self._report(root, cuts, aim)
        if aim and (shortfall := self._shortfall(root, aim, report)):
            warnings.warn(shortfall, DemarcateWarning, stacklevel=3)
        return replace(sketch, report=report)

    def _aim(self, target: Any, purity: float | None, completeness: float | None) -> Aim | None:
        named = {"purity": purity, "completeness": completeness}
        given = [Option(name) for name, value in named.items() if value is not None]
        if len(given) > 1:
            raise DemarcateError(Phrase("Give either {} or {}, not both.", *given))
        if given and target is None:
            raise DemarcateError(
                Phrase("{} is of one class. Name it as {}.", *given, Option("target"))
            )
        if given and not (isinstance(value := purity or completeness, Real) and 0 < value <= 1):
            raise DemarcateError(Phrase("{} must be above 0 and at most 1, such as 0.9.", *given))
        if target is None:
            return None
        classes = self._teacher.classes
        if (position := classes.position(target)) == UNLABELLED:
            raise DemarcateError(
                f"The model has no class {quoted(str(target))}.",
                f"It has: {listed(map(str, classes))}.",
            )
        return Aim(position, purity, completeness)

    def _pupil(self, fold: int | None) -> Pupil:
        """Return the pupil that learns without one fold, or else from all rows."""
        if fold not in self._pupils:
            teacher, data = self._teacher, self._data
            if self._holdout and fold is not None:
                data = self._holdout.training(fold)
                teacher = teacher.stand_in(data, np.random.default_rng(self._seed))
            self._pupils[fold] = Pupil(teacher, data, self._seed)
        return self._pupils[fold]

    def _report(self, root: Node, cuts: int, aim: Aim | None) -> Simplification:
        def as_labels(classes: np.ndarray) -> np.ndarray:
            return classes if aim is None else classes == aim.target

        teacher, whole, holdout = self._teacher, self._pupil(None), self._holdout
        answers, of_model = whole.answers(root, whole.rows), as_labels(teacher.answers(whole.rows))
        target = None if aim is None else teacher.classes.tolist()[aim.target]
        report = Simplification(root.size, float(np.mean(answers == of_model)), target)
        if holdout is None:
            return report
        if not aim and len(holdout.rows) >= _MANY_ROWS and has_many_groups(holdout.data):
            holdout = holdout.first_fold()
        unseen = []
        for fold in range(holdout.count):
            pupil, rows = self._pupil(fold), whole.rows[holdout.testing(fold).order]
            unseen.append(pupil.answers(pupil.tree(cuts, aim, _FEWEST_TRIES), rows))
        # A poor model makes worse cuts than its stand-ins do, and that shows on any rows.
        tested, importances = (np.concatenate(unseen), answers[holdout.rows]), None
        if len(others := unlabelled_sample(holdout.data)):
            parts = (teacher.probabilities(whole.rows[rows]) for rows in (holdout.rows, others))
            importances = importance_weights(*parts)
        errors = [_error(holdout, each, aim, importances) for each in tested]
        report = replace(report, estimates=tuple(errors), is_for_unlabelled=importances is not None)
        if aim is None and teacher.held_out_error is not None:
            return replace(report, model_error=teacher.held_out_error, model_error_is_held_out=True)
        wrong = of_model[holdout.rows] != as_labels(holdout.truth)
        return replace(report, model_error=float(wrong.mean()))

    def _shortfall(self, root: Node, aim: Aim, report: Simplification) -> Problem | None:
        whole = self._pupil(None)
        purity, completeness = whole.gate_fitter(aim).scores(whole.answers(root, whole.rows))
        if aim.merit(purity, completeness) < 0:
            return Problem(
                f"The aim is out of reach. On these rows the gates have a purity of "
                f"{percent(purity)} and a completeness of {percent(completeness)}.",
                Phrase("Lower the aim, or raise {}.", Option("cuts")),
            )
        for name, (reached, (_, highest)) in report.of_target().items():
            if highest < (getattr(aim, name) or 0):
                return Problem(
                    f"The gates meet the aim on these rows, but on held-out ones their {name} is "
                    f"only {percent(reached)}.",
                    "Give more labelled rows of that class, or aim higher than you need.",
                )
        return None


def _rest_and_target(classes: Classes, target: int) -> list[Any]:
    """Return the labels of the rows that fail the gates, and of those that pass."""
    labels = classes.tolist()
    return [labels[1 - target] if len(labels) == 2 else rest_label(labels[target]), labels[target]]


def _error(
    holdout: Holdout, answers: np.ndarray, aim: Aim | None, importances: np.ndarray | None
) -> HeldOutError:
    """Score the labels that the tested rows were given. Gates are scored as two classes."""
    classes = holdout.data.classes

    def scored(answers: np.ndarray) -> HeldOutError:
        one_hot = np.eye(len(classes))[answers]
        if importances is None:
            return holdout.error(one_hot)
        return holdout.error_of_all_rows(one_hot, importances)

    if aim is None:
        return scored(answers)
    # A row that is turned away is right unless it is of the target.
    turned_away = np.where(holdout.truth == aim.target, aim.target - 1, holdout.truth)
    error = scored(np.where(answers, aim.target, turned_away))
    sides = np.eye(2, dtype=int)[(np.arange(len(classes)) == aim.target).astype(int)]
    assessment = replace(
        error.assessment,
        labels=_rest_and_target(classes, aim.target),
        confusion=sides.T @ error.assessment.confusion @ sides,
        unanswered=np.zeros(2, int),
    )
    return replace(error, assessment=assessment)
