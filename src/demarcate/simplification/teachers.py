"""The model that cuts imitate, and the one that stands in for it under cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from demarcate.data.classes import Classes
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member
from demarcate.models.network import Network
from demarcate.starts import RandomWeights
from demarcate.trainers import LBFGS
from demarcate.trainers.loop import trained
from demarcate.trainers.problem import network_problem

_HIDDEN, _DECAY, _STEPS = (32, 32), 1.5, 100
_MOST_ROWS, _LEAST_OF_A_CLASS = 6000, 500


@dataclass(frozen=True, eq=False)
class Teacher:
    """What simplifying needs of a fitted model.

    Attributes
    ----------
    probabilities : callable
        From rows as `inputs` selects them to each class's probability, without `costs`.
    costs : ndarray of shape (classes,)
        How much a row of each class counts. Class weights make them differ.
    ranking : ndarray of int
        The features that the model uses, the most important first.
    held_out_error : float or None
        The model's own, if its fit measured one.
    """

    inputs: Inputs
    classes: Classes
    probabilities: Callable[[np.ndarray], np.ndarray]
    costs: np.ndarray
    ranking: np.ndarray
    held_out_error: float | None = None

    def answers(self, rows: np.ndarray) -> np.ndarray:
        """Return the position of each row's class."""
        return (self.probabilities(rows) * self.costs).argmax(axis=1)

    def stand_in(self, data: TrainingSet, rng: np.random.Generator) -> "Teacher":
        """Return a teacher that has seen no labels but these: a network trained from scratch.

        The model itself has usually seen every row, and would pass the labels of held-out rows on
        to the cuts.
        """
        data = data.sample(_MOST_ROWS, rng, _LEAST_OF_A_CLASS).compacted()
        data = replace(data, X=self.inputs.cleaned(data.X))
        inputs = StepFitter(self.inputs, data).fit(for_network=True, arcsinh=True, relevance=True)
        network = Network.for_classes(inputs.width, _HIDDEN, len(data.classes), "relu")
        problem = network_problem(network, data.pack(inputs, np.float32), _DECAY / len(data))
        start = RandomWeights().draw(network, rng)
        member = Member(network, trained(problem, start, LBFGS(steps=_STEPS, tol=1e-3)), inputs)

        def probabilities(rows: np.ndarray) -> np.ndarray:
            return member.probabilities(self.inputs.cleaned(rows), len(self.classes))

        return replace(self, probabilities=probabilities)
