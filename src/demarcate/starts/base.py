"""What every start shares: what it is told about the fit, and what it returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.models.member import Model
from demarcate.settings.configurable import Configurable
from demarcate.trainers.problem import TrainingProblem

DEFAULT_HIDDEN = (32, 32)


@dataclass(frozen=True, eq=False)
class StartRequest:
    """What a start is told about the fit.

    Attributes
    ----------
    rows : TrainingSet
        The rows as the model takes them. A start will want `data`.
    model_inputs : Inputs
        Their columns and steps. A start will want `inputs`.
    settings : NetworkSettings or MixtureSettings
        The classifier's settings, already checked.
    notes : list of str
        Warnings for the user. A start can add to them.
    """

    rows: TrainingSet
    model_inputs: Inputs
    settings: Any
    notes: list[str] = field(default_factory=list)

    @cached_property
    def data(self) -> TrainingSet:
        """The rows as numbers: categories are encoded, and gaps are filled."""
        return replace(self.rows, X=self.model_inputs.encoding(self.rows.X)).filled()

    @cached_property
    def inputs(self) -> Inputs:
        """The names of the columns of `data`, and the remaining steps."""
        return self.model_inputs.after_encoding()

    def hidden(self, default: tuple[int, ...] = DEFAULT_HIDDEN) -> tuple[int, ...]:
        """Return the widths of a network's hidden layers."""
        hidden = self.settings.hidden
        return default if hidden is None else tuple(map(int, np.atleast_1d(hidden)))

    @property
    def trains(self) -> bool:
        """Whether any training step follows. If none does, the start is the final model."""
        return self.settings.trains

    @property
    def full(self) -> bool:
        """Whether a mixture's covariances have entries off the diagonal."""
        return self.settings.covariance != "diagonal"

    @property
    def shrinkage(self) -> float:
        """The number of rows that the prior on a mixture's covariances is worth."""
        given = self.settings.shrinkage
        return float(len(self.inputs.features) if given == "auto" else given)

    @property
    def has_unlabelled(self) -> bool:
        """Whether some rows have no label."""
        return len(self.rows.of_class(UNLABELLED)) > 0

    def components(self, default: int) -> np.ndarray | None:
        """Return the number of Gaussians that is asked for in each class, or None for "auto"."""
        given, classes = self.settings.components, self.rows.classes
        if isinstance(given, str):
            return None
        by_label = given if isinstance(given, Mapping) else dict.fromkeys(classes, given)
        return np.minimum(classes.per_class(by_label, "components", default), 2**31).astype(int)

    def priors(self) -> np.ndarray:
        """Return a mixture's class priors, which sum to 1."""
        given, classes = self.settings.priors, self.rows.classes
        if isinstance(given, str):
            priors = self.rows.class_mass if given == "empirical" else np.ones(len(classes))
        elif isinstance(given, Mapping):
            priors = classes.per_class(given, "priors", default=np.nan)
        else:
            priors = np.array(given, float)
        if len(priors) != len(classes) or not priors.sum() > 0:
            raise DemarcateError(
                f"priors must have a number for each of the classes {classes.tolist()}, and not "
                "all of them can be zero."
            )
        return priors / priors.sum()


@dataclass(frozen=True)
class InitialModel:
    """A model's shape and first parameters.

    Attributes
    ----------
    anchor : ndarray, optional
        What regularisation pulls toward: for a network a parameter vector, and for a mixture a
        covariance matrix. By default zero, and the pooled covariance around the means.
    """

    model: Model
    parameters: np.ndarray
    anchor: np.ndarray | None = None


class Start(Configurable):
    """A way to give a model its shape and first parameters. It holds only settings.

    `family` is the kind of model that it makes: "network" or "mixture".
    """

    family: ClassVar[str]

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield a model for each restart, without end. Parameters apply to the scaled inputs."""
        raise NotImplementedError

    def constrain(
        self,
        problem: TrainingProblem,
        initial: InitialModel,
        request: StartRequest,
        rng: np.random.Generator,
    ) -> TrainingProblem:
        """Return the problem with any regularisation toward this start. By default it has none."""
        return problem
