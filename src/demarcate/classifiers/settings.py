"""Checks that turn a classifier's settings into numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from demarcate.data.classes import Classes
from demarcate.errors import DemarcateError
from demarcate.trainers import Setting


def given_amount(classifier: Any, name: str) -> float | None:
    """Return the setting `name`, which is a number, zero or above; or None if it is "auto"."""
    value = getattr(classifier, name)
    if isinstance(value, str) and value == "auto":
        return None
    Setting(name, float, "auto").check(value, type(classifier).__name__)
    return float(value)


def finite_array(values: Any, name: str) -> np.ndarray:
    """Return the setting `name` as an array of finite floats."""
    try:
        numbers = np.array(values, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise DemarcateError(f"{name} must be numbers, in rows of equal length.") from error
    if not np.isfinite(numbers).all():
        raise DemarcateError(f"{name} must be finite numbers.")
    return numbers


def per_class(
    values: Mapping[Any, Any], classes: np.ndarray, name: str, default: float
) -> np.ndarray:
    """Turn the setting `name`, which maps labels to numbers, into an array in class order."""
    result = np.full(len(classes), float(default))
    for label, position in zip(values, Classes(classes).positions(values), strict=True):
        if position < 0:
            raise DemarcateError(
                f"{name} names the class {label!r}, but the classes are {classes.tolist()}."
            )
        result[position] = finite_array(values[label], name)
    return result
