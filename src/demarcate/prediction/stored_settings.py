"""Settings as they are written in a model file, and the way back."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.settings.classifiers import CommonSettings
from demarcate.settings.configurable import Configurable
from demarcate.sketch.sketch import Sketch


def stored_settings(owner: Any) -> dict[str, Any]:
    """Return the constructor's arguments of a classifier, a start or a trainer as JSON data."""
    # The number of threads belongs to the machine, not to the model.
    names = sorted(field.name for field in fields(owner) if field.name != "n_jobs")
    return {name: to_stored(getattr(owner, name)) for name in names}


def to_stored(value: Any) -> Any:
    """Return a setting as JSON data. What is not a scalar or a list becomes {kind: content}."""
    if isinstance(value, Sketch):
        return {"Sketch": value.without_samples().to_dict()}
    if isinstance(value, CommonSettings):
        return {value.estimator: stored_settings(value)}
    if isinstance(value, Configurable):
        return {type(value).__name__: stored_settings(value)}
    if isinstance(value, Mapping):
        return {"dict": to_stored([list(pair) for pair in value.items()])}
    if isinstance(value, list):
        return [to_stored(each) for each in value]
    if isinstance(value, tuple | range):
        return {"tuple": to_stored(list(value))}
    if isinstance(value, type):
        return np.dtype(value).name
    if hasattr(value, "__array__"):
        return to_stored(np.asarray(value).tolist())
    # A random generator's state is not kept.
    return value if isinstance(value, str | int | float) else None


def from_stored(stored: Any, kinds: Mapping[str, Any]) -> Any:
    """Undo `to_stored`. Only the classes in `kinds`, by their names, can be made."""
    if isinstance(stored, list):
        return [from_stored(each, kinds) for each in stored]
    if not isinstance(stored, dict):
        return stored
    ((kind, content),) = stored.items()
    if kind == "Sketch":
        return Sketch.from_dict(content)
    if kind in ("tuple", "dict"):
        return {"tuple": tuple, "dict": dict}[kind](from_stored(content, kinds))
    if kind not in kinds:
        raise DemarcateError(f"it names an unknown kind of object, {kind!r}")
    return kinds[kind](**{name: from_stored(each, kinds) for name, each in dict(content).items()})
