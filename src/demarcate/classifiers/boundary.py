"""A linear boundary between two classes in two columns, as an angle and a threshold."""

import math
from typing import Any

import numpy as np


def linear_boundary(clf: Any) -> tuple[float, float] | None:
    """Return the angle in degrees and the threshold of a linear boundary in two columns."""
    inputs = clf.inputs_
    if len(clf.classes_) != 2 or len(inputs.features) != 2 or inputs.categories or clf.locks_:
        return None
    if (odds := _log_odds(clf)) is None:
        return None
    # Any further inputs mark gaps, and are zero in a complete row.
    weights = dict(zip(clf.input_names_, odds[0], strict=True))
    x, y = (weights.get(name, 0.0) for name in inputs.features)
    if not (length := math.hypot(x, y)):
        return None
    return math.degrees(math.atan2(y, x)), -odds[1] / length


def _log_odds(clf: Any) -> tuple[np.ndarray, float] | None:
    """Return the weights and bias of the second class's log odds, up to a factor, if linear."""
    if len(getattr(clf, "biases_", ())) == 1:
        signs = np.array([-1, 1])[-len(clf.biases_[0]) :]
        return clf.weights_[0] @ signs, clf.biases_[0] @ signs
    if len(getattr(clf, "means_", ())) == 2 and np.count_nonzero(clf.weights_) == 2:
        (first, second), covariances = clf.means_[clf.weights_.argmax(axis=0)], clf.covariances_
        if np.array_equal(*covariances):
            weights = np.linalg.solve(covariances[0], second - first)
            return weights, np.diff(np.log(clf.priors_))[0] - weights @ (first + second) / 2
    return None
