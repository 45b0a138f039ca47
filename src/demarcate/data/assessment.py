"""Predictions against true labels: the confusion matrix, and the scores that follow from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.display import Displayed, Summary, Table, counted, percent, with_interval
from demarcate.errors import DemarcateError

Z_95 = 1.959963984540054


def judged_labels(classes: Iterable[Any], y: Any, rows: int) -> tuple[Classes, np.ndarray]:
    """Return `Classes.encode` of the labels that answers are judged by. There must be some."""
    labels, truth = Classes(classes).encode(y, rows)
    if (truth == UNLABELLED).all():
        raise DemarcateError("No row has a label, so there is nothing to judge the answers by.")
    return labels, truth


def wilson_interval(fraction: float, trials: float) -> tuple[float, float]:
    """Return the 95% score interval of a fraction seen in independent trials (Wilson, 1927)."""
    weight = Z_95**2 / trials
    half_width = math.sqrt(weight * fraction * (1 - fraction) + weight**2 / 4)
    low, high = ((fraction + weight / 2 + sign * half_width) / (1 + weight) for sign in (-1, 1))
    return (low if fraction > 0 else 0.0), (high if fraction < 1 else 1.0)


@dataclass(frozen=True, eq=False)
class Assessment(Displayed):
    """A classifier's answers against the truth. A fraction of no rows at all is NaN.

    Attributes
    ----------
    labels : list
        The model's classes, then the labels in the data that it does not know.
    confusion : ndarray of shape (labels, classes)
        The answered rows, by true label and predicted class.
    unanswered : ndarray of shape (labels,)
        The rows that got "don't know". They lower `coverage` and `recall`, but not `error`.
    design_effect : float
        The factor by which grouping inflates the variance of the error (Kish, 1965).
    """

    labels: list[Any]
    confusion: np.ndarray
    unanswered: np.ndarray
    design_effect: float = 1.0

    @classmethod
    def of(
        cls,
        labels: Classes,
        truth: np.ndarray,
        answers: np.ndarray,
        classes: int | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        """Count the answers to the labelled rows.

        Parameters
        ----------
        truth, answers : ndarray of shape (rows,)
            Positions in `labels`. `UNLABELLED` marks a row without a label, or without an answer.
        classes : int, optional
            How many of `labels` the model knows; by default all.
        groups : ndarray of shape (rows,), optional
            Numbers that are equal for rows which are not independent.
        """
        scored = (truth != UNLABELLED) & (answers != UNLABELLED)
        unanswered = np.bincount(truth[(truth != UNLABELLED) & ~scored], minlength=len(labels))
        truth, answers = truth[scored].astype(np.intp), answers[scored]
        shape = len(labels), classes or len(labels)
        confusion = np.bincount(truth * shape[1] + answers, minlength=math.prod(shape))
        effect = 1.0 if groups is None else _design_effect(answers != truth, groups[scored])
        return cls(labels.tolist(), confusion.reshape(shape), unanswered, effect)

    @property
    def answered(self) -> int:
        """The number of rows that got an answer."""
        return int(self.confusion.sum())

    @property
    def rejected(self) -> int:
        """The number of rows that got "don't know"."""
        return int(self.unanswered.sum())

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
        """The fraction of the rows that got an answer."""
        return self.answered / self.rows

    @property
    def error(self) -> float:
        """The fraction of the answers that are wrong."""
        return float(_fraction(self.mistakes, self.answered))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% Wilson interval of `error`."""
        if not self.answered:
            return math.nan, math.nan
        return wilson_interval(self.error, self.answered / self.design_effect)

    @property
    def counts(self) -> np.ndarray:
        """The rows of each label, answered or not, shape (labels,)."""
        return self.confusion.sum(axis=1) + self.unanswered

    @property
    def majority(self) -> Any:
        """The commonest label among the answered rows."""
        return self.labels[self.confusion.sum(axis=1).argmax()]

    @property
    def baseline(self) -> float:
        """The error of always answering `majority`."""
        return float(_fraction(self.answered - self.confusion.sum(axis=1).max(), self.answered))

    @property
    def row_shares(self) -> np.ndarray:
        """`confusion` as fractions of each label's rows."""
        return _fraction(self.confusion, self.counts[:, None])

    @property
    def recall(self) -> np.ndarray:
        """The fraction of each label's rows that were found, shape (labels,)."""
        return _fraction(self._per_label(self.confusion.diagonal()), self.counts)

    @property
    def precision(self) -> np.ndarray:
        """The fraction of each label's predictions that were right, shape (labels,)."""
        predicted = self.confusion.sum(axis=0)
        return _fraction(self._per_label(self.confusion.diagonal()), self._per_label(predicted))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the labels that occur."""
        return float(_fraction(np.nansum(self.recall), np.count_nonzero(self.counts)))

    def mistakes_text(self) -> str:
        """Return the error with the counts behind it."""
        return f"{percent(self.error)} ({self.mistakes:,} of {counted(self.answered, 'row')})"

    def error_facts(self, heading: str = "Error") -> list[tuple[str, object]]:
        """Return the error with its interval, the baseline to beat, and the mean recall."""
        return [
            (heading, with_interval(self.mistakes_text(), self.interval)),
            ("Baseline error", f'{percent(self.baseline)} (always answering "{self.majority}")'),
            ("Balanced accuracy", percent(self.balanced_accuracy)),
        ]

    def to_summary(self) -> Summary:
        """Return the error, the confusion matrix, and each class's precision and recall."""
        title, facts = f"Answers to {counted(self.rows, 'labelled row')}", []
        if self.rejected:
            rest = f'"don\'t know" for {self.rejected:,} of {counted(self.rows, "row")}'
            facts = [("Coverage", f"{percent(self.coverage)} ({rest})")]
        if not self.answered:
            return Summary(title, facts)
        tables = [self._confusion_table(), self._class_table()]
        return Summary(title, [*facts, *self.error_facts()], tables)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures of `to_summary`, for JSON."""
        return {
            "error": self.error,
            "interval": self.interval,
            "baseline_error": self.baseline,
            "balanced_accuracy": self.balanced_accuracy,
            "mistakes": self.mistakes,
            "rows": self.rows,
            "coverage": self.coverage,
            "rejected": self.rejected,
            "unknown_label_rows": self.unknown,
            "classes": self._by_class(),
            "confusion": self.confusion.tolist(),
        }

    def _by_class(self) -> dict[str, dict[str, Any]]:
        columns = self.counts.tolist(), self.precision.tolist(), self.recall.tolist()
        return {
            str(label): {"rows": rows, "precision": precision, "recall": recall}
            for label, rows, precision, recall in zip(self.labels, *columns, strict=True)
        }

    def _confusion_table(self) -> Table:
        rows = []
        for label, counts, fractions in zip(
            self.labels, self.confusion, self.row_shares, strict=True
        ):
            percentages = (f"({percent(fraction)})" for fraction in fractions)
            rows.append(
                [label, *(f"{n:,} {x:>8}" for n, x in zip(counts, percentages, strict=True))]
            )
        header = ["true \\ predicted", *self.labels[: self.confusion.shape[1]]]
        return Table("Confusion matrix", header, rows)

    def _class_table(self) -> Table:
        rows = [
            [label, f"{scores['rows']:,}", percent(scores["precision"]), percent(scores["recall"])]
            for label, scores in self._by_class().items()
        ]
        return Table("By class", ["class", "rows", "precision", "recall"], rows)

    def _per_label(self, per_class: np.ndarray) -> np.ndarray:
        return np.pad(per_class, (0, len(self.labels) - len(per_class)))


def _design_effect(wrong: np.ndarray, groups: np.ndarray) -> float:
    """Return the variance of the error, as a multiple of that for independent rows."""
    sizes = np.bincount(groups)
    count, error = int(np.count_nonzero(sizes)), wrong.sum() / max(len(wrong), 1)
    largest = max(float(sizes @ sizes) / max(len(wrong), 1), 1.0)
    if error in (0, 1) or count < 2:  # Nothing shows that a group is worth more than one row.
        return largest
    scatter = ((np.bincount(groups, wrong) - error * sizes) ** 2).sum() * count / (count - 1)
    effect = max(1.0, scatter / (len(wrong) * error * (1 - error)))
    # Student's t, because that variance is itself estimated from the groups.
    return float(min(effect * (scipy.special.stdtrit(count - 1, 0.975) / Z_95) ** 2, largest))


def _fraction(part: Any, whole: Any) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.divide(part, whole)
