"""The choice of classifier as the user typed it, and the arguments that it stands for."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from demarcate import starts, trainers
from demarcate.classifiers import Classifier, MixtureClassifier, NetworkClassifier
from demarcate.classifiers.search import AutoClassifier
from demarcate.errors import DemarcateError
from demarcate.limits import check_limit
from demarcate.models import losses
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.settings.configurable import Kind, declared_settings
from demarcate.settings.setting import Setting
from demarcate.sketch import Sketch

MODELS: dict[str, type[Classifier]] = {
    kind.name: kind for kind in (NetworkClassifier, MixtureClassifier, AutoClassifier)
}
TOO_LARGE = "Choose a smaller model, or train this one with demarcate fit."

# The page must not decide how many threads the server starts. The axes that it shows are those
# of the default settings, and it has a control of its own for the other columns.
_NOT_OFFERED = ("n_jobs", "compensate", "cofactor", "other_columns")
_MAX_LAYERS = 6
_LIMITS = {
    "hidden": (256, "units in a layer"),
    "components": (50, "Gaussians in a class"),
    "shared": (50, "shared Gaussians"),
    "restarts": (10, "restarts"),
}
_DEFAULT_LOSSES = {"network": Network.default_loss, "mixture": Mixture.default_loss}


def offered(kind: type) -> dict[str, Setting]:
    """Return the settings of a model, a start or a trainer that the page can change."""
    declared = declared_settings(kind).items()
    return {name: s for name, s in declared if s.option is not None and name not in _NOT_OFFERED}


def _model_settings() -> dict[str, Setting]:
    return {name: s for kind in MODELS.values() for name, s in offered(kind).items()}


@cache
def usable_losses(trainer: str, model: str) -> list[str]:
    """Return the losses that a trainer can lower for a model, the default one first."""
    kind = trainers.available()[trainer]
    usable = []
    for name in losses.NAMES:
        with suppress(DemarcateError):
            kind().check(losses.Loss(name))
            if name != "likelihood" or model == "mixture":
                usable.append(name)
    default = kind.default_loss or _DEFAULT_LOSSES[model]
    return sorted(usable, key=lambda name: name != default)


def _parse(texts: dict[str, str], settings: dict[str, Setting], owner: str) -> dict[str, Any]:
    values = {}
    for name, text in texts.items():
        if name not in settings:
            raise DemarcateError(f"{owner} has no setting {name!r} in the studio.")
        values[name] = settings[name].parse(text)
        settings[name].check(values[name])
    return values


def _check_sizes(values: dict[str, Any]) -> None:
    check_limit(len(values["hidden"]), _MAX_LAYERS, "hidden layers", TOO_LARGE)
    for name, (limit, what) in _LIMITS.items():
        value = values.get(name, "auto")
        counts = [*value.values()] if isinstance(value, dict) else value
        if counts != "auto":
            check_limit(np.max(np.array(counts, object), initial=0), limit, what, TOO_LARGE)


class Strict(BaseModel):
    """Immutable data, in which unknown keys and numbers that are not finite are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    def but(self, **changes: Any) -> Self:
        """Return a copy with some fields changed, and checked."""
        return type(self)(**dict(self) | changes)


class Choice(Strict):
    """A trainer or a start: its name, and the text of each setting that the user has typed.

    Actions find a stage by its `id`, which stays when the stages before it go.
    """

    name: str
    values: dict[str, str] = {}
    id: str = "first"

    def build(self, kinds: Mapping[str, type[Kind]]) -> Kind:
        """Return the one of `kinds` that has this name, with these settings."""
        if (kind := kinds.get(self.name)) is None:
            raise DemarcateError(f"Unknown name {self.name!r}. Choose from: {', '.join(kinds)}.")
        return kind(**_parse(self.values, offered(kind), self.name))


# The layer editor always shows widths, so the classifier always gets them.
HIDDEN = {"hidden": "32,32"}
DEFAULT_STARTS = {"network": Choice(name="random"), "mixture": Choice(name="k-means")}
DEFAULT_STAGES = {"network": [Choice(name="lbfgs")], "mixture": [Choice(name="em")], "auto": []}


class ClassifierChoice(Strict):
    """A model, its start and its training stages.

    `values` (the typed text of each setting) and `starts` cover all models, and `other_stages` are
    those of the models not chosen, so that switching to another model and back loses nothing.
    """

    model: Literal["network", "mixture", "auto"] = "network"
    values: dict[str, str] = {}
    starts: dict[str, Choice] = DEFAULT_STARTS
    seed: int = Field(default=0, ge=0, lt=2**31)
    stages: list[Choice] = Field(default=DEFAULT_STAGES["network"], max_length=5)
    other_stages: dict[str, list[Choice]] = {}

    @property
    def all_stages(self) -> dict[str, list[Choice]]:
        """The stages of each model."""
        return DEFAULT_STAGES | self.other_stages | {self.model: self.stages}

    def with_class_renamed(self, old: str, new: str | None) -> Self:
        """Return the choice with a class renamed, or removed, in settings such as "a=5,b=1"."""
        values = dict(self.values)
        for name, text in self.values.items():
            setting = _model_settings()[name]
            if isinstance(given := setting.parse(text), dict) and old in given:
                renamed = {new if label == old else label: x for label, x in given.items()}
                renamed.pop(None, None)
                values[name] = setting.text(renamed) if renamed else ""
        return self.but(values={name: text for name, text in values.items() if text})

    @property
    def layers(self) -> list[str]:
        """The typed width of each hidden layer."""
        return [x for x in (HIDDEN | self.values)["hidden"].split(",") if x != "none"]

    def texts(self, drawn: bool) -> dict[str, str]:
        """Return the typed settings that apply to a drawn start, or to another one."""
        texts = HIDDEN | self.values
        if drawn:
            idle = ["relevance", "basis", "frequency"]  # It needs every column as it is.
        else:
            idle = ["pull"]
            # "No Gaussians besides the drawn ones" means nothing without a drawing.
            if texts.get("components") == "0":
                idle.append("components")
        return {name: text for name, text in texts.items() if name not in idle}

    def arguments(self, sketch: Sketch | None, is_labelled: bool = True) -> dict[str, Any]:
        """Return the classifier's arguments that are not defaults. Refuse bad or huge values."""
        own = offered(MODELS[self.model])
        values = _parse(HIDDEN | self.values, _model_settings() | own, self.model)
        _check_sizes(values)
        names = [name for name in own if name in self.texts(sketch is not None)]
        chosen = {name: values[name] for name in names if values[name] != own[name].default}
        if sketch is not None:
            chosen["sketch" if self.model == "auto" else "init"] = sketch
            # The page has its own choice of columns. Without labels, undrawn ones only mislead.
            chosen["other_columns"] = "all" if is_labelled else "none"
        elif (start := self.starts.get(self.model)) != DEFAULT_STARTS.get(self.model) and start:
            chosen["init"] = start.build(starts.available())
        if self.model != "auto":
            chosen["trainer"] = [self.trainer(stage) for stage in self.stages]
        return chosen | {"random_state": self.seed}

    def trainer(self, stage: Choice) -> trainers.Trainer:
        """Return a stage's trainer, or refuse one that cannot train this model."""
        trainer = stage.build(trainers.available())
        usable = usable_losses(stage.name, self.model)
        if not usable or (trainer.loss and trainer.loss not in usable):
            raise DemarcateError("That trainer cannot train this model on that loss.")
        return trainer
