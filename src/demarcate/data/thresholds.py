"""From probabilities to answers, with one threshold for all classes or one for each."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.errors import DemarcateError, listed, quoted

#: A probability for every class, or for some of them by label.
Thresholds = float | Mapping[Any, float]


def class_position(classes: Classes, label: object) -> int:
    """Return the position of a class that a user has named, or say which classes there are."""
    if (position := classes.position(label)) == UNLABELLED:
        raise DemarcateError(
            f"The model has no class {quoted(str(label))}. "
            f"Its classes are {listed(map(str, classes))}."
        )
    return position


def class_thresholds(classes: Iterable[Any], min_confidence: Thresholds) -> np.ndarray:
    """Check `min_confidence`, and return it for each class, with 0 for one that it leaves out."""
    known = Classes(classes)
    given: Any = min_confidence
    pairs = list(given.items()) if hasattr(given, "items") else [(x, given) for x in known]
    if not all(isinstance(value, Real) and 0 <= float(value) <= 1 for _, value in pairs):
        raise DemarcateError("The least confidence must lie between 0 and 1.")
    if not hasattr(given, "items"):
        return np.full(len(known), float(given))
    thresholds = np.full(len(known), np.nan)
    for label, value in pairs:
        if not np.isnan(thresholds[position := class_position(known, label)]):
            raise DemarcateError(f"The class {quoted(str(label))} has two thresholds. Give it one.")
        thresholds[position] = value
    return np.nan_to_num(thresholds)


def apply_thresholds(probabilities: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the position of each row's class, or `UNLABELLED` for "don't know".

    A class with a threshold above 0 is the answer where its probability reaches that, even if
    another class is likelier. Of several such classes, the highest ratio of probability to
    threshold wins. Any other row gets its likeliest class, unless that has a threshold.
    """
    answers = probabilities.argmax(axis=1)
    answers[thresholds[answers] > 0] = UNLABELLED
    best = np.zeros(len(answers))
    for position in np.flatnonzero(thresholds):
        own, threshold = probabilities[:, position], thresholds[position]
        # Scaled by the lowest threshold, so that it is exact for equal ones and cannot overflow.
        ratio = own * (thresholds[thresholds > 0].min() / threshold)
        wins = (own >= threshold) & (ratio > best)
        answers[wins], best[wins] = position, ratio[wins]
    return answers
