"""How good a classifier is: on given rows, and on rows that it did not train on."""

import math
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from demarcate.classifiers.base import Classifier
from demarcate.data.classes import Classes
from demarcate.data.holdout import deal
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.training.loop import Progress

FOLDS = 5
# Past both of these, one fold alone pins the error down well enough.
_MANY_ROWS = 10_000
MANY_GROUPS = 100
# More would hardly change a small model's error, but would double a fit's time and memory.
_MOST_TRAINING_ROWS = 1_000_000
_Z_95 = NormalDist().inv_cdf(0.975)


def wilson_interval(share: float, trials: float) -> tuple[float, float]:
    """Return the 95% score interval of a share seen in some independent trials (Wilson, 1927)."""
    pull = _Z_95**2 / trials
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = ((share + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


@dataclass(frozen=True, eq=False)
class Assessment:
    """A classifier's answers against the truth. A share of no rows at all is NaN.

    Attributes
    ----------
    labels : list
        The model's classes, then the labels in the data that it does not know.
    confusion : ndarray of shape (labels, classes)
        The answered rows, by true label and predicted class.
    rejected : int
        The rows that got "don't know". They count towards `coverage` alone.
    design_effect : float
        How many rows are worth one independent row, where rows come in groups.
    """

    labels: list[Any]
    confusion: np.ndarray
    rejected: int = 0
    design_effect: float = 1.0

    @property
    def answered(self) -> int:
        """The number of rows that got an answer."""
        return int(self.confusion.sum())

    @property
    def rows(self) -> int:
        """The number of labelled rows."""
        return self.answered + self.rejected

    @property
    def mistakes(self) -> int:
        """The number of wrong answers."""
        return self.answered - int(self.confusion.trace())

    @property
    def unknown(self) -> int:
        """The number of mistakes on labels that the model does not know."""
        return int(self.confusion[self.confusion.shape[1] :].sum())

    @property
    def coverage(self) -> float:
        """The share of the rows that got an answer."""
        return self.answered / self.rows

    @property
    def error(self) -> float:
        """The share of the answers that are wrong."""
        return float(_share(self.mistakes, self.answered))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of `error`."""
        if not self.answered:
            return math.nan, math.nan
        return wilson_interval(self.error, self.answered / self.design_effect)

    @property
    def counts(self) -> np.ndarray:
        """The answered rows of each label, shape (labels,)."""
        return self.confusion.sum(axis=1)

    @property
    def majority(self) -> Any:
        """The commonest label."""
        return self.labels[self.counts.argmax()]

    @property
    def baseline(self) -> float:
        """The error of always answering `majority`."""
        return float(_share(self.answered - self.counts.max(), self.answered))

    @property
    def row_shares(self) -> np.ndarray:
        """`confusion` as shares of each label's rows."""
        return _share(self.confusion, self.counts[:, None])

    @property
    def recall(self) -> np.ndarray:
        """The share of each label's rows that were found, shape (labels,)."""
        return _share(self._per_label(self.confusion.diagonal()), self.counts)

    @property
    def precision(self) -> np.ndarray:
        """The share of each label's predictions that were right, shape (labels,)."""
        predicted = self.confusion.sum(axis=0)
        return _share(self._per_label(self.confusion.diagonal()), self._per_label(predicted))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the labels that occur."""
        return float(_share(np.nansum(self.recall), np.count_nonzero(self.counts)))

    def _per_label(self, per_class: np.ndarray) -> np.ndarray:
        return np.pad(per_class, (0, len(self.labels) - len(per_class)))


def assess(
    clf: Classifier, X: Any, y: Any, min_confidence: float = 0.0, min_typicality: float = 0.0
) -> Assessment:
    """Compare a fitted classifier's answers with the labels.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, features)
    y : array of shape (rows,)
        Unlabelled rows are passed over. A label that the model does not know is a mistake.
    min_confidence, min_typicality : float
        As in `Classifier.rejects`.
    """
    labels, truth = _encode(y, clf.classes_)
    scored = truth >= 0
    if not scored.any():
        raise DemarcateError("No row has a label, so there is nothing to judge the model by.")
    rejected = 0
    if min_confidence or min_typicality:
        declined = scored & clf.rejects(X, min_confidence, min_typicality)
        scored, rejected = scored & ~declined, int(declined.sum())
    answers = _encode(clf.predict(X), clf.classes_)[1]
    confusion = _count(truth[scored], answers[scored], (len(labels), len(clf.classes_)))
    return Assessment(labels, confusion, rejected)


@dataclass(frozen=True)
class HeldOut:
    """How a classifier did on rows that it did not train on.

    Attributes
    ----------
    fits : int
        The number of folds that were held out in turn; 1 for a single hold-out.
    stranded : list
        Classes that lay in one fold alone. No fair model can know them, so they count as mistakes.
    """

    assessment: Assessment
    fits: int
    stranded: list[Any]

    @classmethod
    def of(
        cls,
        labels: list[Any],
        truth: np.ndarray,
        answers: np.ndarray,
        groups: np.ndarray | None,
        fits: int,
        stranded: list[int],
    ) -> "HeldOut":
        """Count held-out answers. Classes are given as positions in `labels`."""
        effect = 1.0 if groups is None else _design_effect(answers != truth, groups)
        assessment = Assessment(labels, _count(truth, answers, (len(labels),) * 2), 0, effect)
        return cls(assessment, fits, [labels[position] for position in stranded])


def held_out_error(
    clf: Classifier,
    X: pd.DataFrame,
    y: pd.Series,
    groups: pd.Series | None = None,
    seed: int = 0,
    on_progress: Callable[[int, int, Progress], None] = lambda fit, fits, progress: None,
) -> HeldOut:
    """Judge the settings of `clf` by fitting copies of it to some rows and testing on the rest.

    Small data is cross-validated, with each class spread evenly over the folds. Of large data
    one fold is held out, and a random million at most of the other rows train.

    Parameters
    ----------
    X : DataFrame of shape (rows, features)
    y : Series of shape (rows,)
        Unlabelled rows are never tested, and train every copy that does not test their group.
    groups : Series of shape (rows,), optional
        The rows of a group stay in one fold, and the interval allows for their being alike.
    on_progress : callable
        Called after each step with the copy's number from 1, the number of copies and `Progress`.
    """
    labels, truth = _encode(y, [])
    units = None if groups is None else pd.factorize(groups)[0]
    rng = np.random.default_rng(seed)
    folds, labelled_units = deal(truth, units, FOLDS, rng)
    if labelled_units < 2:
        raise DemarcateError(f"It takes two labelled {'rows' if groups is None else 'groups'}.")
    large = np.count_nonzero(truth >= 0) > _MANY_ROWS and labelled_units > MANY_GROUPS
    fits = 1 if large else min(FOLDS, labelled_units)
    tested = (truth >= 0) & (folds < fits)
    answers, stranded = np.zeros_like(truth), set[int]()
    for fold in range(fits):
        test, train = tested & (folds == fold), folds != fold
        if (rows := np.count_nonzero(train)) > _MOST_TRAINING_ROWS:
            train &= rng.random(len(train), np.float32) < _MOST_TRAINING_ROWS / rows
        lacking = np.setdiff1d(truth[test], truth[train])
        # They train too, because priors, sizes and sketches may name every class.
        train |= np.isin(truth, lacking)
        copy = clone(clf)
        with warnings.catch_warnings(), closing(copy.iter_fit(X[train], y[train])) as steps:
            warnings.simplefilter("ignore", DemarcateWarning)  # They are about the fold's rows.
            for progress in steps:
                on_progress(fold + 1, fits, progress)
        probabilities = copy.predict_proba(X[test])
        labels, columns = _encode(copy.classes_, labels)
        given_away = truth[test, None] == np.where(np.isin(columns, lacking), columns, -1)
        answers[test] = columns[np.where(given_away, -1, probabilities).argmax(axis=1)]
        stranded.update(lacking.tolist())
    kept = None if units is None else units[tested]
    return HeldOut.of(labels, truth[tested], answers[tested], kept, fits, sorted(stranded))


def _design_effect(wrong: np.ndarray, groups: np.ndarray) -> float:
    """Return the variance of the error between groups, over what independent rows would give."""
    sizes, error = np.bincount(groups), wrong.mean()
    count = np.count_nonzero(sizes)
    if error in (0, 1) or count < 2:  # Nothing shows that a group is worth more than one row.
        return len(wrong) / count
    scatter = ((np.bincount(groups, wrong) - error * sizes) ** 2).sum() * count / (count - 1)
    return max(1.0, float(scatter / (len(wrong) * error * (1 - error))))


def _encode(y: Any, known: Any) -> tuple[list[Any], np.ndarray]:
    """Return `known` followed by the other labels in y, and each row's position there or −1."""
    codes, uniques = pd.factorize(pd.Series(y, dtype=getattr(y, "dtype", object)))
    labels, found = np.asarray(known, dtype=object).tolist(), uniques.tolist()
    labels += [
        new for new, at in zip(found, Classes(labels).positions(found), strict=True) if at < 0
    ]
    return labels, np.array([*Classes(labels).positions(found), -1], np.int32)[codes]


def _count(truth: np.ndarray, answers: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.bincount(truth * shape[1] + answers, minlength=math.prod(shape)).reshape(shape)


def _share(part: Any, whole: Any) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.divide(part, whole)
