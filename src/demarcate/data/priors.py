"""Class priors as a user gives them."""

from numbers import Real
from typing import Any

import numpy as np

from demarcate.data.classes import Classes
from demarcate.data.thresholds import class_position
from demarcate.errors import DemarcateError, listed, quoted


def class_priors(classes: Classes, given: Any, present: np.ndarray) -> np.ndarray:
    """Return priors that sum to 1. Classes left out divide the rest as they do in `present`."""
    if isinstance(given, str) and given == "equal":
        return np.full(len(classes), 1 / len(classes))
    if hasattr(given, "items"):
        pairs = list(given.items())
    elif np.asarray(given, dtype=object).shape == (len(classes),):
        pairs = list(zip(classes, given, strict=True))
    else:
        raise DemarcateError(f"Give the priors by class: {listed(map(str, classes))}.")
    priors = np.full(len(classes), np.nan)
    for label, value in pairs:
        if not (isinstance(value, Real) and 0 < float(value) < np.inf):
            raise DemarcateError(f"The prior of {quoted(str(label))} must be a number above 0.")
        if not np.isnan(priors[position := class_position(classes, label)]):
            raise DemarcateError(f"The class {quoted(str(label))} has two priors. Give it one.")
        priors[position] = value
    if (rest := np.isnan(priors)).any():
        if (left := 1 - np.nansum(priors.clip(0, 1))) < 1e-12:
            others = listed(str(classes[at]) for at in np.flatnonzero(rest))
            raise DemarcateError(
                f"These priors leave nothing for {others}. Give shares, such as 0.01 for 1%."
            )
        priors[rest] = left * present[rest] / present[rest].sum()
    priors /= priors.max()  # Their sum could overflow.
    return priors / priors.sum()
