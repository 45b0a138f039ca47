"""How good a classifier's probabilities are, and where to cut them for a precision or recall."""

import math
import warnings
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import entropy
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from demarcate.data.assessment import Assessment, judged_labels
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.holdout import dependent_rows
from demarcate.data.thresholds import class_position
from demarcate.display import Displayed, Summary, Table, percent, with_interval
from demarcate.errors import DemarcateError, DemarcateWarning, quoted
from demarcate.prediction.predictor import as_predictor

_MOST_POINTS = 1000
_BINS = 10


@dataclass(frozen=True)
class Cut(Displayed):
    """A threshold on one class's probability, and what it gives on the rows it was chosen on.

    The intervals are 95% Wilson intervals. They allow for copies of a row and for time order.
    """

    label: Any
    target: str  #: "precision" or "recall".
    wanted: float
    reached: bool  #: If False, the threshold is the one that comes nearest to `wanted`.
    threshold: float
    precision: float
    precision_interval: tuple[float, float]
    recall: float
    recall_interval: tuple[float, float]
    false_positive_rate: float

    @property
    def min_confidence(self) -> dict[Any, float]:
        """The argument that applies the threshold in `predict_or_reject` and `assess`."""
        return {self.label: self.threshold}

    def to_summary(self) -> Summary:
        """Return the threshold, with its precision and recall."""
        goal = f"a {self.target} of {100 * self.wanted:.10g}% for {self.label}"
        outcome = f"reaches {goal}" if self.reached else f"is the nearest to {goal}, out of reach"
        facts = [
            ("Threshold", f"{self.threshold!r} {outcome}"),
            ("Precision", with_interval(percent(self.precision), self.precision_interval)),
            ("Recall", with_interval(percent(self.recall), self.recall_interval)),
        ]
        return Summary("Cut", facts)

    def to_dict(self) -> dict[str, Any]:
        """Return its fields, for JSON."""
        fields = asdict(self)
        return {"class": str(fields.pop("label")), **fields}


class Curves(Displayed):
    """ROC, precision-recall and calibration curves of each class against all other rows.

    A row that the classifier `rejects` at any confidence is never found. It lowers its class's
    recall and both areas, and does not count as a true negative. The log loss and the
    calibration use the probabilities of every labelled row.

    Parameters
    ----------
    clf : fitted classifier
    X : array or DataFrame of shape (rows, features)
        Rows that `clf` was not trained on.
    y : array of shape (rows,)
        Unlabelled rows are skipped. A label that the model does not know is a negative for
        every class.
    min_typicality : float
        As in `Classifier.rejects`.

    Attributes
    ----------
    classes : list
        The model's classes.
    counts : ndarray of shape (classes,)
        The rows of each class.
    rows : int
        The number of labelled rows.
    roc_auc, average_precision : ndarray of shape (classes,)
        The areas under the two curves. NaN unless there are rows of the class and other rows.
    log_loss : float
        The mean of −ln(probability of the true label). One row adds at most 36 to the sum, as
        in scikit-learn, and a row whose label the model does not know adds that much.
    baseline_log_loss : float
        The log loss of giving every row the labels' prevalences as its probabilities.
    """

    def __init__(self, clf: Any, X: Any, y: Any, min_typicality: float = 0.0) -> None:
        model = as_predictor(clf)
        self._values = model.select(X)
        self._probabilities = model.probabilities_at(self._values)
        self._labels, self._truth = judged_labels(model.classes, y, len(self._values))
        self._labelled = self._truth != UNLABELLED
        self._answered = self._labelled & ~model.rejects(self._values, min_typicality)
        self.classes = Classes(model.classes).tolist()
        counts = np.bincount(self._truth[self._labelled], minlength=len(self.classes))
        self.counts, self.rows = counts[: len(self.classes)], int(counts.sum())
        self.log_loss, self.baseline_log_loss = self._log_loss(), float(entropy(counts))
        self.roc_auc, self.average_precision = np.full((2, len(self.classes)), np.nan)
        self._thinned = []
        for position in range(len(self.classes)):
            curve = self._curve(position)
            self._thinned.append(_thinned(curve))
            if curve["false_positive_rate"].notna().any():
                x, recall = (np.append(0, curve[c]) for c in ("false_positive_rate", "recall"))
                self.roc_auc[position] = metrics.auc(x, recall)
                self.average_precision[position] = np.diff(recall) @ curve["precision"]
            elif self.counts[position] and curve.empty:  # None of its rows has an answer.
                self.roc_auc[position] = self.average_precision[position] = 0.0

    def points(self) -> pd.DataFrame:
        """Return the points of the ROC and precision-recall curves, at most 1,000 for each class.

        The columns are class, threshold, precision, recall and false_positive_rate. The point
        that takes in rows of probability 0 has no threshold, as no `min_confidence` gives it.
        """
        parts = []
        for label, curve in zip(self.classes, self._thinned, strict=True):
            part = curve.drop(columns=["score", "next_score"])
            thresholds = map(_round_number_between, curve["next_score"], curve["score"])
            part.insert(0, "threshold", np.fromiter(thresholds, float))
            part.insert(0, "class", pd.Series(label, part.index, object))
            parts.append(part)
        return pd.concat(parts, ignore_index=True)

    def calibration(self) -> pd.DataFrame:
        """Return each class's calibration curve, over ten bins of probability of equal width.

        The columns are class, rows, probability (their mean), share (of them that are of the
        class), and low and high, the share's 95% interval, which allows for dependent rows.
        """
        records = []
        for position, label in enumerate(self.classes):
            scores, is_own = self._probabilities[:, position].clip(0, 1), self._truth == position
            bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], scores)
            for number in np.unique(bins[self._labelled]):
                among = self._labelled & (bins == number)
                figures = among.sum(), scores[among].mean(), is_own[among].mean()
                records.append((label, *figures, *self._interval(is_own, among)))
        names = ["class", "rows", "probability", "share", "low", "high"]
        table = pd.DataFrame(records, columns=names, dtype=object)
        return table.astype(dict.fromkeys(names[2:], float) | {"rows": int})

    def cut(
        self, label: Any, *, precision: float | None = None, recall: float | None = None
    ) -> Cut:
        """Find the threshold at which a class reaches a precision, or else a recall.

        Of the thresholds that reach it, this takes the one that is best by the other measure. If
        none does, it warns and takes the nearest.
        """
        wanted = recall if precision is None else precision
        if wanted is None or None not in (precision, recall):
            raise DemarcateError("Give either a precision or a recall to reach.")
        target, other = ("recall", "precision") if precision is None else ("precision", "recall")
        if not 0 < wanted <= 1:
            raise DemarcateError(f"The wanted {target} must be above 0 and at most 1, as in 0.95.")
        position = class_position(Classes(self.classes), label)
        curve, name = self._curve(position), quoted(str(label))
        curve = curve[curve["score"] > 0]
        if not self.counts[position]:
            raise DemarcateError(f"No row is labelled {name}, so it has no {target}. Add some.")
        if not curve["recall"].any():
            raise DemarcateError(f"No threshold finds any row of {name}. Fit another model.")
        if target == "precision" and curve["false_positive_rate"].isna().all():
            raise DemarcateError(f"A precision for {name} needs rows of other classes too.")
        best = float(curve[target].max())
        curve = curve[curve[target] >= min(wanted, best)]
        curve = curve[curve[other] == curve[other].max()]
        point = curve.loc[curve[target].idxmax()].to_dict()
        if best < wanted:
            warnings.warn(
                f"No threshold gives {name} a {target} of {100 * wanted:.10g}%. "
                f"The best is {math.floor(round(1e4 * best, 9)) / 100:g}%.",
                DemarcateWarning,
                stacklevel=2,
            )
        is_own = self._truth == position
        is_found = self._answered & (self._probabilities[:, position] >= point["score"])
        return Cut(
            self.classes[position],
            target,
            float(wanted),
            bool(best >= wanted),
            _round_number_between(point["next_score"], point["score"]),
            point["precision"],
            self._interval(is_own, among=is_found),
            point["recall"],
            self._interval(is_found, among=is_own),
            point["false_positive_rate"],
        )

    def to_summary(self) -> Summary:
        """Return the log loss, and the areas under the curves."""
        areas = zip(self.classes, self.roc_auc, self.average_precision, strict=True)
        rows = [[label, *map(_area_text, both)] for label, *both in areas]
        table = Table(
            "Each class against the rest", ["class", "ROC AUC", "average precision"], rows
        )
        log_loss = f"{self.log_loss:.3f} ({self.baseline_log_loss:.3f} from the class shares alone)"
        return Summary("Curves", [("Log loss", log_loss)], [table])

    def to_dict(self) -> dict[str, Any]:
        """Return the figures of `to_summary` and the calibration, for JSON."""
        names, bins = [*map(str, self.classes)], self.calibration().groupby("class", sort=False)
        return {
            "roc_auc": dict(zip(names, self.roc_auc.tolist(), strict=True)),
            "average_precision": dict(zip(names, self.average_precision.tolist(), strict=True)),
            "log_loss": self.log_loss,
            "baseline_log_loss": self.baseline_log_loss,
            "calibration": {str(x): own.drop(columns="class").to_dict("list") for x, own in bins},
        }

    def _curve(self, position: int) -> pd.DataFrame:
        """Return a point for each distinct probability of a class, from the highest down."""
        is_own = self._truth[self._answered] == position
        rate = found = scores = np.empty(0)
        if is_own.any():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UndefinedMetricWarning)  # The rate is then NaN.
                own = self._probabilities[self._answered, position]
                # One sort serves both curves, since the rates give back the counts.
                whole = metrics.roc_curve(is_own, own, drop_intermediate=False)
            rate, found, scores = (column[1:] for column in whole)
        right, wrong = np.rint(found * is_own.sum()), np.rint(np.nan_to_num(rate) * (~is_own).sum())
        return pd.DataFrame(
            {
                "score": scores,
                "next_score": np.append(scores, 0)[1:],
                "precision": right / (right + wrong),
                "recall": right / self.counts[position],
                "false_positive_rate": rate,
            }
        )

    def _log_loss(self) -> float:
        known = np.flatnonzero(self._labelled & (self._truth < len(self.classes)))
        own = np.zeros(self.rows)
        own[: len(known)] = self._probabilities[known, self._truth[known]].clip(0, 1)
        return float(metrics.log_loss(np.ones(self.rows, bool), own, labels=[False, True]))

    @cached_property
    def _groups(self) -> np.ndarray | None:
        return dependent_rows(self._values, self._labels, self._truth)

    def _interval(self, holds: np.ndarray, among: np.ndarray) -> tuple[float, float]:
        """Return the interval of the fraction of the rows `among` for which `holds` is true."""
        # It is the error of answering False to each of those rows.
        truth, answers = np.where(among, holds, UNLABELLED), np.zeros(len(holds), np.intp)
        return Assessment.of(Classes([False, True]), truth, answers, groups=self._groups).interval


def _area_text(area: float) -> str:
    """Format an area with enough digits not to round to 1."""
    if math.isnan(area):
        return "-"
    return f"{area:.{max(3, -math.floor(math.log10(1 - area))) if area < 1 - 1e-12 else 3}f}"


def _thinned(curve: pd.DataFrame) -> pd.DataFrame:
    """Return points at even distances along both curves, with the first and the last."""
    if len(curve) <= _MOST_POINTS:
        return curve
    steps = curve[["precision", "recall", "false_positive_rate"]].diff().abs().sum(axis=1)
    distance = steps.to_numpy().cumsum()
    kept = np.searchsorted(distance, np.linspace(0, distance[-1], _MOST_POINTS))
    return curve.iloc[np.unique(kept)]


def _round_number_between(low: float, high: float) -> float:
    """Return a number of few digits, above `low` and at most `high`, or NaN if there is none.

    It keeps clear of both, so that the last bits of a probability do not change an answer.
    """
    high = min(high, 1.0)
    middle, margin = (low + high) / 2, (high - low) / 10
    for digits in range(1, 18):
        if low + margin < (number := float(f"{middle:.{digits}g}")) < high - margin:
            return number
    return high if high > low else math.nan
