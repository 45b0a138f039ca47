"""The options of `fit` that describe a model, and the classifier that they make."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from demarcate.cli.arguments import items, named_numbers, number
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from demarcate.classifiers import Classifier
    from demarcate.sketch import Sketch


class Family(StrEnum):
    """The kinds of model."""

    auto = "auto"
    network = "network"
    mixture = "mixture"


def _option(panel: str, flag: str, metavar: str | None, help: str) -> object:
    return Option(flag, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


Effort = Annotated[
    str | None, _option("Automatic choice", "--effort", "NAME", "quick, normal or thorough.")
]
Single = Annotated[
    bool, _option("Automatic choice", "--single", None, "One small model instead of a blend.")
]

Hidden = Annotated[
    str | None,
    _option("Network", "--hidden", "N,N", "Widths of the hidden layers; none for a linear model."),
]
Activation = Annotated[
    str | None, _option("Network", "--activation", "NAME", "tanh, relu, sigmoid or silu.")
]
L2 = Annotated[
    str | None, _option("Network", "--l2", "X", "Weight decay, or auto. More is smoother.")
]
InitScale = Annotated[
    str | None,
    _option("Network", "--init-scale", "X", "Spread of the first weights; or one a layer."),
]
BiasMean = Annotated[
    str | None, _option("Network", "--bias-mean", "X", "Mean of the first biases; or one a layer.")
]
Float64 = Annotated[bool, _option("Network", "--float64", None, "Train in double precision.")]

Components = Annotated[
    str | None, _option("Mixture", "--components", "N", "Gaussians a class: 3, a=2,b=5 or auto.")
]
Covariance = Annotated[str | None, _option("Mixture", "--covariance", "NAME", "full or diagonal.")]
Shared = Annotated[
    int | None, _option("Mixture", "--shared", "N", "Further Gaussians that all classes share.")
]
Priors = Annotated[
    str | None, _option("Mixture", "--priors", "P", "empirical, equal or a=0.9,b=0.1.")
]
Shrinkage = Annotated[
    str | None,
    _option("Mixture", "--shrinkage", "X", "Pull toward the pooled covariance, in rows; or auto."),
]
VarianceFloor = Annotated[
    float | None,
    _option("Mixture", "--variance-floor", "X", "The least variance, in the data's units."),
]
NoBackground = Annotated[
    bool, _option("Mixture", "--no-background", None, "Every unlabelled row is of some class.")
]

Trainers = Annotated[
    list[str] | None,
    _option(
        "Training",
        "--trainer",
        "SPEC",
        "A stage such as adam:steps=500; repeat it for more, or none. See demarcate trainers.",
    ),
]
Pull = Annotated[
    str | None, _option("Training", "--pull", "X", "The labelled rows that a sketch is worth.")
]
Restarts = Annotated[
    int | None, _option("Training", "--restarts", "N", "Keep the best of this many starts.")
]
Freeze = Annotated[
    str | None,
    _option(
        "Training", "--freeze", "NAMES", "What training leaves alone, such as layer1 or means."
    ),
]
EarlyStopping = Annotated[
    bool, _option("Training", "--early-stopping", None, "Stop when held-back rows get no better.")
]
NoScale = Annotated[bool, _option("Training", "--no-scale", None, "Do not standardise columns.")]
ClassWeight = Annotated[
    str | None,
    _option("Training", "--class-weight", "W", "balanced, so that rare classes count; or a=5,b=1."),
]
Jobs = Annotated[
    int | None, _option("Training", "--jobs", "N", "The number of threads. By default all cores.")
]
Scheduler = Annotated[
    str | None, _option("Training", "--scheduler", "ADDRESS", "Run the jobs on a Dask cluster.")
]

# Options that suit a network and a mixture alike, but that the automatic choice sets for itself.
_BY_HAND = ("trainer", "pull", "restarts", "freeze", "early_stopping", "no_scale")
# The options that only one family has.
_OWNERS = {
    **dict.fromkeys(["effort", "single"], Family.auto),
    **dict.fromkeys(
        ["hidden", "activation", "l2", "init_scale", "bias_mean", "float64"], Family.network
    ),
    **dict.fromkeys(
        [
            "components",
            "covariance",
            "shared",
            "priors",
            "shrinkage",
            "variance_floor",
            "no_background",
        ],
        Family.mixture,
    ),
}


class Recipe:
    """The model options that were given, checked as far as they can be without the data."""

    def __init__(self, family: Family | None, sketch: "Sketch | None", **options: Any) -> None:
        given = {name: v for name, v in options.items() if v is not None and v is not False}
        self.family = _family(family, given)
        self.settings = dict(_setting(name, value) for name, value in given.items())
        if "pull" in given and not sketch:
            raise DemarcateError("--pull draws the model toward a sketch. Add --sketch.")
        start = {key: self.settings.pop(key) for key in ("init_scale", "bias_mean") if key in given}
        if start and sketch:
            raise DemarcateError(
                f"{_flag(next(iter(start)))} shapes a random start, but --sketch is the start. "
                "Leave one out."
            )
        self.start = _random_start(**start) if start else sketch

    def classifier(self, labelled: bool, seed: int) -> "Classifier":
        """Return the unfitted classifier. What only a mixture can do decides an open family."""
        from demarcate.classifiers import MixtureClassifier, NetworkClassifier
        from demarcate.search.classifier import AutoClassifier

        if self.family is Family.auto and labelled:
            return AutoClassifier(**self.settings, sketch=self.start, random_state=seed)
        if self.family is Family.auto:
            if self.settings.keys() & {"effort", "single"}:
                raise DemarcateError("Without labels there is nothing to choose by. Fit a mixture.")
            return MixtureClassifier(**self.settings, init=self.start, random_state=seed)
        stages = self.settings.get("trainer", ())
        by_likelihood = any("likelihood" in (t.loss, t.default_loss) for t in stages)
        usual = Family.mixture if by_likelihood or not labelled else Family.network
        kind = MixtureClassifier if (self.family or usual) is Family.mixture else NetworkClassifier
        return kind(**self.settings, init=self.start, random_state=seed)


def _family(asked: Family | None, given: dict[str, Any]) -> Family | None:
    """Return the family that is asked for or implied; None if a network or a mixture will do."""
    family, reason = asked, f"--model is {asked}"
    for name in filter(_OWNERS.__contains__, given):
        purpose = f"{_flag(name)} is for {_with_article(_OWNERS[name])}"
        if family is None:
            family, reason = _OWNERS[name], purpose
        elif family is not _OWNERS[name]:
            raise DemarcateError(f"{purpose}, but {reason}. Leave one out.")
    by_hand = next((name for name in _BY_HAND if name in given), None)
    if by_hand and family is Family.auto:
        raise DemarcateError(
            f"{_flag(by_hand)} is for a network or a mixture, but {reason}. Leave one out."
        )
    return family or (None if by_hand else Family.auto)


def _with_article(family: Family) -> str:
    return "the automatic choice" if family is Family.auto else f"a {family}"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _setting(name: str, value: Any) -> tuple[str, Any]:
    """Turn an option into the classifier's parameter, which checks the range."""
    match name:
        case "hidden":
            widths = [] if value in ("none", "0") else items(value) or []
            return name, tuple(number(width, "--hidden") for width in widths)
        case "l2" | "shrinkage" | "pull":
            return name, value if value == "auto" else number(value, _flag(name))
        case "init_scale" | "bias_mean" | "components" | "priors" | "class_weight":
            return name, _word_or_numbers(value, _flag(name))
        case "trainer":
            return name, _stages(value)
        case "freeze":
            return "frozen", tuple(items(value) or ())
        case "float64":
            return "dtype", "float64"
        case "no_scale" | "no_background":
            return name.removeprefix("no_"), False
        case "jobs":
            if value == 0:
                raise DemarcateError("--jobs must be 1 or more, or -1 for all cores.")
            return "n_jobs", value
    return name, value


def _word_or_numbers(text: str, option: str) -> Any:
    """Read a word, a number, a list of numbers, or numbers by label."""
    if text.isalpha():
        return text
    parts = items(text) or []
    if "=" in text:
        return named_numbers(parts, option)
    numbers = [number(part, option) for part in parts]
    return numbers[0] if len(numbers) == 1 else numbers


def _stages(specs: list[str]) -> list[Any]:
    from demarcate.trainers import parse_trainer

    if "none" in specs and len(specs) > 1:
        raise DemarcateError("--trainer none means no training, so it goes with no other trainer.")
    return [parse_trainer(spec) for spec in specs if spec != "none"]


def _random_start(init_scale: Any = None, bias_mean: Any = 0.0) -> Any:
    from demarcate.classifiers import RandomWeights

    return RandomWeights(init_scale, bias_mean)
