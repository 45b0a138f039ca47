"""The user's choices as the page sends them, and the classifier that they describe."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from demarcate import starts, trainers
from demarcate.classifiers import MixtureClassifier, NetworkClassifier
from demarcate.errors import DemarcateError
from demarcate.limits import check_limit
from demarcate.settings.configurable import Configurable, Kind
from demarcate.settings.setting import Setting
from demarcate.sketch import Sketch

Shapes = list[dict[str, Any]]
MODELS = {kind.name: kind for kind in (NetworkClassifier, MixtureClassifier)}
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


def offered(kind: type[Configurable]) -> dict[str, Setting]:
    """Return the settings of a model, a start or a trainer that the page can change."""
    declared = kind.settings().items()
    return {name: s for name, s in declared if s.option is not None and name not in _NOT_OFFERED}


def _parse(texts: dict[str, str], settings: dict[str, Setting], owner: str) -> dict[str, Any]:
    values = {}
    for name, text in texts.items():
        if name not in settings:
            raise DemarcateError(f"{owner} has no setting {name!r} in the studio.")
        values[name] = settings[name].parse(text)
        settings[name].check(values[name], owner)
    return values


def _check_sizes(values: dict[str, Any]) -> None:
    check_limit(len(values["hidden"]), _MAX_LAYERS, "hidden layers", TOO_LARGE)
    for name, (limit, what) in _LIMITS.items():
        value = values.get(name, "auto")
        counts = [*value.values()] if isinstance(value, dict) else value
        if counts != "auto":
            check_limit(np.max(np.array(counts, object), initial=0), limit, what, TOO_LARGE)


class Strict(BaseModel):
    """A part of a request. Unknown keys and numbers that are not finite are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class Choice(Strict):
    """A trainer or a start: its name, and the text of each setting that the user has typed."""

    name: str
    values: dict[str, str] = {}

    def build(self, kinds: Mapping[str, type[Kind]]) -> Kind:
        """Return the one of `kinds` that has this name, with these settings."""
        if (kind := kinds.get(self.name)) is None:
            raise DemarcateError(f"Unknown name {self.name!r}. Choose from: {', '.join(kinds)}.")
        return kind(**_parse(self.values, offered(kind), self.name))


# The layer editor always shows widths, so the classifier always gets them.
_HIDDEN = {"hidden": "32,32"}
_DEFAULT_STARTS = {"network": Choice(name="random"), "mixture": Choice(name="k-means")}


class ClassifierChoice(Strict):
    """A model, its start and its training stages.

    `values` (the typed text of each setting) and `starts` cover both models, so that switching
    to the other model and back loses nothing.
    """

    model: Literal["network", "mixture"] = "network"
    values: Annotated[dict[str, str], AfterValidator(lambda given: _HIDDEN | given)] = _HIDDEN
    starts: dict[str, Choice] = _DEFAULT_STARTS
    seed: int = Field(default=0, ge=0, lt=2**31)
    stages: list[Choice] = Field(default=[Choice(name="lbfgs")], max_length=5)

    def arguments(self, sketch: Sketch | None) -> dict[str, Any]:
        """Return the classifier's arguments that are not defaults. Refuse bad or huge values."""
        own = offered(MODELS[self.model])
        known = {name: s for kind in MODELS.values() for name, s in offered(kind).items()}
        values = _parse(self.values, known | own, self.model)
        _check_sizes(values)
        chosen = {k: values[k] for k, s in own.items() if values.get(k, s.default) != s.default}
        if sketch is not None:
            # A drawn start needs every column as it is, so the page hides these settings.
            for name in ("relevance", "basis", "frequency"):
                chosen.pop(name, None)
            chosen |= {"init": sketch} | ({"other_columns": "all"} if sketch.axes else {})
        else:
            chosen.pop("pull", None)
            default = _DEFAULT_STARTS[self.model]
            if (start := self.starts.get(self.model, default)) != default:
                chosen["init"] = start.build(starts.available())
        stages = [stage.build(trainers.available()) for stage in self.stages]
        return chosen | {"trainer": stages, "random_state": self.seed}


class PageSettings(Strict):
    """The choices about the data, the sketch and the classifier.

    Attributes
    ----------
    all_columns : bool
        Whether the model learns from every column, or only from the two `axes`.
    held_out : float
        The share of each class that is held out from training.
    shapes : list of dict
        As in a sketch file.
    drawn : bool
        Whether training starts from the shapes, in place of the classifier's start.
    otherwise : str, optional
        The class outside every shape, or "" for the class of the nearest shape. By default it is
        the first class that has no shape, if there is one.
    """

    axes: tuple[str, str]
    all_columns: bool = True
    held_out: float = Field(default=0.25, ge=0, le=0.99)
    shapes: Shapes = []
    drawn: bool = False
    otherwise: str | None = None
    classifier: ClassifierChoice = ClassifierChoice()
