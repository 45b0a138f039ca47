"""Everything that the user chooses, as the page sends it, and the classifier that it describes."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from demarcate.classifiers import MixtureClassifier, NetworkClassifier
from demarcate.sketch import Sketch
from demarcate.starts.random_weights import RandomWeights
from demarcate.trainers import Trainer, parse_trainer

Shapes = list[dict[str, Any]]
FAMILIES = {"network": NetworkClassifier, "mixture": MixtureClassifier}


class Strict(BaseModel):
    """A part of a request. Unknown keys and numbers that are not finite are refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


class TrainerChoice(Strict):
    """A trainer's name, and the settings that the user has typed."""

    trainer: str
    values: dict[str, str] = {}

    def build(self) -> Trainer:
        """Return the trainer, read as the command line would read it."""
        pairs = ",".join(f"{name}={text}" for name, text in self.values.items())
        return parse_trainer(f"{self.trainer}:{pairs}")


class Recipe(Strict):
    """A model, its start and its training. None leaves a choice to the library."""

    model: Literal["network", "mixture"] = "network"
    drawn: bool = False
    pull: float | None = Field(default=None, ge=0)
    hidden: list[Annotated[int, Field(ge=1, le=256)]] = Field(default=[32, 32], max_length=6)
    activation: str = "tanh"
    l2: float | None = Field(default=None, ge=0)
    init_scale: float | None = Field(default=None, ge=0)
    bias_mean: float | None = None
    components: int | None = Field(default=None, ge=0, le=50)
    covariance: str = "full"
    shared: int | None = Field(default=None, ge=0, le=50)
    priors: Literal["empirical", "equal"] = "empirical"
    scale: bool = True
    early_stopping: bool = False
    seed: int = Field(default=0, ge=0, lt=2**31)
    stages: list[TrainerChoice] = Field(default=[TrainerChoice(trainer="lbfgs")], max_length=5)

    def arguments(self, sketch: Sketch | None) -> dict[str, Any]:
        """Return the classifier's arguments, but for those that are at their defaults."""
        chosen = self.model_dump(include={"scale", "early_stopping"})
        if self.model == "network":
            chosen |= {"hidden": tuple(self.hidden), "activation": self.activation, "l2": self.l2}
            if self.init_scale is not None or self.bias_mean:
                chosen["init"] = RandomWeights(self.init_scale, self.bias_mean or 0.0)
        else:
            chosen |= self.model_dump(include={"components", "covariance", "shared", "priors"})
        if sketch is not None:
            chosen |= {"init": sketch, "pull": self.pull}
        chosen |= {"trainer": [stage.build() for stage in self.stages], "random_state": self.seed}
        defaults = FAMILIES[self.model]().get_params()
        return {k: v for k, v in chosen.items() if v is not None and v != defaults[k]}


class Settings(Strict):
    """The choices about the data, the drawing and the recipe.

    Attributes
    ----------
    all_columns : bool
        Whether the model learns from every column, or only from the two `axes`.
    held_out : float
        The share of each class that training never sees.
    shapes : list of dict
        As in a sketch file.
    otherwise : str, optional
        The class outside every shape, or "" for the nearest shape's. By default it is the
        first class that has no shape, if there is one.
    """

    axes: tuple[str, str]
    all_columns: bool = True
    held_out: float = Field(default=0.25, ge=0, le=0.99)
    shapes: Shapes = []
    otherwise: str | None = None
    recipe: Recipe = Recipe()
