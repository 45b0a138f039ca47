"""The options that describe a model, made from the declared settings, and their classifier."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.errors import DemarcateError
from demarcate.settings.classifiers import AutoSettings, MixtureSettings, NetworkSettings
from demarcate.settings.configurable import declared_settings
from demarcate.settings.setting import Setting

if TYPE_CHECKING:
    from demarcate.classifiers import Classifier
    from demarcate.sketch import Sketch
    from demarcate.starts import Start

_MODELS = {
    kind.name: declared_settings(kind) for kind in (AutoSettings, NetworkSettings, MixtureSettings)
}
_SETTINGS = {name: s for settings in _MODELS.values() for name, s in settings.items()}
_TITLES = {"auto": "the automatic choice", "network": "a network", "mixture": "a mixture"}

Family = StrEnum("Family", list(_MODELS))  # type: ignore[misc]


def _option(panel: str, flag: str, metavar: str | None, help: str) -> object:
    return Option(flag, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


_BOTH, _NETWORK, _ALL = "For a network or a mixture", "For a network", "For every model"
Scheduler = Annotated[
    str | None, _option(_ALL, "--scheduler", "ADDRESS", "Run the jobs on a Dask cluster.")
]
Trainers = Annotated[
    list[str] | None,
    _option(
        _BOTH,
        "--trainer",
        "SPEC",
        "A stage such as adam:steps=500; repeat it for more, or none. See demarcate trainers.",
    ),
]
Init = Annotated[
    str | None,
    _option(_BOTH, "--init", "SPEC", "A start such as random:scale=0.5. See demarcate starts."),
]
InitScale = Annotated[
    str | None, _option(_NETWORK, "--init-scale", "X", "Short for --init random:scale=X.")
]
BiasMean = Annotated[
    str | None, _option(_NETWORK, "--bias-mean", "X", "Short for --init random:bias_mean=X.")
]
Float64 = Annotated[bool, _option(_NETWORK, "--float64", None, "Short for --dtype float64.")]


def with_settings(*models: str, omit: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Give a command that takes ``**settings`` an option for each setting of some models."""

    def decorate(command: Any) -> Any:
        *parameters, _ = inspect.signature(command).parameters.values()
        for name, declared in _SETTINGS.items():
            if declared.option is not None and name not in omit and {*_owners(name)} & {*models}:
                kind = inspect.Parameter.KEYWORD_ONLY
                annotation = command.__annotations__[name] = _annotation(declared)
                parameters.append(
                    inspect.Parameter(name, kind, default=None, annotation=annotation)
                )
        command.__signature__ = inspect.Signature(parameters)
        return command

    return decorate


def _annotation(declared: Setting) -> Any:
    owners, flag, help = _owners(declared.name), declared.flag, f"{declared.summary}."
    panel = _ALL if len(owners) == len(_MODELS) else f"For {_either(owners)}"
    if declared.kind is bool:
        flag = f"{flag.replace('no-', '', 1)}/{flag}" if declared.default else flag
        return Annotated[bool | None, _option(panel, flag, None, help)]
    value = {int: "N", float: "X", str: "" if declared.choices else "NAME"}[declared.kind]
    forms = {"one": value, "list": f"{value},{value}", "dict": f"LABEL={value}"}
    metavar = "|".join(filter(None, [forms[declared.forms[0]], *declared.choices]))
    if declared.default not in (None, ()):
        help += f" Default: {declared.text(declared.default)}."
    return Annotated[str | None, _option(panel, flag, metavar, help)]


def _owners(name: str) -> list[str]:
    return [model for model, settings in _MODELS.items() if name in settings]


def _either(models: list[str]) -> str:
    return " or ".join(_TITLES[model] for model in models)


class ModelOptions:
    """The model options that were given, checked as far as they can be without the data.

    Parameters
    ----------
    family : str, optional
        The value of --model.
    given : dict
        The text or the switch of each setting's option, and None where it was not given.
    """

    def __init__(self, family: str | None, sketch: "Sketch | None", given: dict[str, Any]) -> None:
        self.sketch, self.settings = sketch, dict[str, Any]()
        self._families, self._reason = [family] if family else [*_MODELS], f"--model is {family}"
        for name, value in given.items():
            if value is not None:
                declared = _SETTINGS[name]
                value = declared.parse(value) if isinstance(value, str) else value
                declared.check(value)
                self._set(name, value, declared.flag, _owners(name))
        if self.settings.get("n_jobs") == 0:
            raise DemarcateError("--jobs must be 1 or more, or -1 for all cores.")
        if "pull" in self.settings and not sketch:
            raise DemarcateError("--pull regularises the model toward a sketch. Add --sketch.")

    def _set(self, name: str, value: Any, flag: str, owners: list[str]) -> None:
        left, purpose = (
            [f for f in self._families if f in owners],
            f"{flag} is for {_either(owners)}",
        )
        if not left:
            raise DemarcateError(f"{purpose}, but {self._reason}. Leave one out.")
        if left != self._families:
            self._families, self._reason = left, purpose
        self.settings[name] = value

    def set_trainers(self, specs: list[str] | None) -> None:
        """Take the values of --trainer."""
        from demarcate.trainers import parse_trainer

        if specs and "none" in specs and len(specs) > 1:
            raise DemarcateError(
                "--trainer none means no training, so it goes with no other trainer."
            )
        if specs:
            stages = [parse_trainer(spec) for spec in specs if spec != "none"]
            self._set("trainer", stages, "--trainer", _owners("trainer"))

    def set_start(self, spec: str | None, scale: str | None, bias_mean: str | None) -> None:
        """Take the values of --init, and of its short forms --init-scale and --bias-mean."""
        from demarcate.starts import parse_start

        short = {"scale": scale, "bias_mean": bias_mean}
        pairs = [f"{name}={text.replace(',', '+')}" for name, text in short.items() if text]
        if not (spec or pairs):
            return
        flag = "--init-scale" if scale else "--bias-mean" if bias_mean else "--init"
        if self.sketch or (spec and pairs):
            other = "--sketch" if self.sketch else "--init"
            raise DemarcateError(f"{flag} and {other} both set the start. Leave one out.")
        start: Start = parse_start(spec or f"random:{','.join(pairs)}")
        self._set("init", start, flag, [start.family])

    def reading(self, lists_features: bool) -> dict[str, Any]:
        """Take note of whether --features is given, and return arguments for `read_dataset`."""
        if lists_features:  # A listed column is used even if it restates the label or is not drawn.
            self.settings.setdefault("drop_leaks", False)
            self.settings.setdefault("other_columns", "all")
        axes = self.sketch.feature_axes if self.sketch else []
        needs_matrix = any(axis.compensation == "file" for axis in axes)
        return {
            "drop_leaks": self.settings.get("drop_leaks", True),
            "keep": [name for axis in axes for name in axis.columns],
            "compensate": self.settings.get("compensate", True) or needs_matrix,
            # A sketch is applied to samples, which are classes only if they are named as its own.
            "by_file": self.sketch.labels if self.sketch else True,
        }

    def classifier(self, labelled: bool, seed: int) -> "Classifier":
        """Return the unfitted classifier, of the first family that suits the options and data."""
        from demarcate.classifiers.loading import CLASSIFIERS

        stages = self.settings.get("trainer", ())
        needs_mixture = not labelled or any(
            "likelihood" in (t.loss, t.default_loss) for t in stages
        )
        family = "mixture" if needs_mixture and "mixture" in self._families else self._families[0]
        if family == "auto" and not labelled:
            if not self.settings.keys() <= _MODELS["mixture"].keys():
                raise DemarcateError("Without labels there is nothing to choose by. Fit a mixture.")
            family = "mixture"
        start: Any = {"sketch" if family == "auto" else "init": self.sketch} if self.sketch else {}
        return CLASSIFIERS[family](**self.settings, **start, random_state=seed)
