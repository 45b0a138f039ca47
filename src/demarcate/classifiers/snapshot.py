"""Keeping a classifier as it is between two steps of `iter_fit`."""

from copy import copy
from dataclasses import replace
from typing import Any

from demarcate.classifiers.base import Classifier


def snapshot_of(classifier: Classifier) -> Classifier:
    """Return a copy that predicts, plots and saves as the classifier does at this step."""
    other: Any = copy(classifier)
    other.members_ = [replace(x, parameters=x.parameters.copy()) for x in classifier.members_]
    if run := vars(other).get("_run"):
        parameters = other.members_[0].parameters
        other._run = replace(run, parameters=parameters, entries=run.entries.copy())
    return other
