"""The trainers. The command line, the studio and the tests find any that is exported here."""

from typing import Any

from demarcate.errors import DemarcateError
from demarcate.trainers.adam import Adam
from demarcate.trainers.annealing import Annealing
from demarcate.trainers.base import Setting, Trainer
from demarcate.trainers.descent import GradientDescent
from demarcate.trainers.em import EM
from demarcate.trainers.lbfgs import LBFGS

__all__ = [
    "EM",
    "LBFGS",
    "Adam",
    "Annealing",
    "GradientDescent",
    "Setting",
    "Trainer",
    "available",
    "parse_trainer",
]


def available() -> dict[str, type[Trainer]]:
    """Return the exported trainers by name."""
    exported = (globals()[name] for name in __all__)
    return {kind.name: kind for kind in exported if Trainer in getattr(kind, "__mro__", ())[1:]}


def parse_trainer(spec: str) -> Trainer:
    """Make a trainer from text such as ``adam:steps=500,loss=mce,frozen=means+weights``."""
    name, _, pairs = spec.strip().lower().partition(":")
    kinds = available()
    if name not in kinds:
        raise DemarcateError(f"Unknown trainer {name!r}. Choose from: {', '.join(kinds)}.")
    settings = {setting.name: setting for setting in kinds[name].settings()}
    values: dict[str, Any] = {}
    for pair in filter(None, pairs.replace(" ", "").split(",")):
        key, _, text = pair.partition("=")
        key = key.replace("-", "_")
        if key == "frozen":
            values[key] = tuple(text.split("+"))
        elif key in settings:
            values[key] = _parse_value(text, settings[key].kind)
            settings[key].check(values[key], name)
        else:
            known = ", ".join([*settings, "frozen"])
            raise DemarcateError(f"{name} has no setting {key!r}. It has: {known}.")
    return kinds[name](**values)


def _parse_value(text: str, kind: type) -> Any:
    """Return the value that the text spells, or else the text, for the setting to refuse."""
    if kind is bool or text == "none":
        return {"true": True, "false": False, "none": None}.get(text, text)
    try:
        return kind(text)
    except ValueError:
        return text
