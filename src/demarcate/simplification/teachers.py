"""The model that cuts imitate, and the one that stands in for it under cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from demarcate.data.classes import Classes
from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.importance_weights import unlabelled_sample
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member
from demarcate.models.network import Network
from demarcate.settings.classifiers import MixtureSettings
from demarcate.starts import Clusters, RandomWeights, StartRequest
from demarcate.trainers import LBFGS
from demarcate.trainers.loop import trained
from demarcate.trainers.problem import network_problem

_HIDDEN, _DECAY, _STEPS = (32, 32), 1.5, 100
_MOST_ROWS, _LEAST_OF_A_CLASS = 6000, 500
_MOST_FULL_COLUMNS = 20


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
        """Return a teacher that has seen no labels but these.

        The model itself has usually seen every row, and would pass the labels of held-out rows on
        to the cuts.
        """
        is_mostly_unlabelled = len(unlabelled_sample(data)) > 0
        data = data if is_mostly_unlabelled else data.labelled()
        data = data.sample(_MOST_ROWS, rng, _LEAST_OF_A_CLASS).compacted()
        fitter = StepFitter(self.inputs, replace(data, X=self.inputs.cleaned(data.X)))
        member = (_named_clusters if is_mostly_unlabelled else _trained_network)(fitter, rng)

        def probabilities(rows: np.ndarray) -> np.ndarray:
            return member.probabilities(self.inputs.cleaned(rows), len(self.classes))

        return replace(self, probabilities=probabilities)


def _trained_network(fitter: StepFitter, rng: np.random.Generator) -> Member:
    data, inputs = fitter.data, fitter.fit(for_network=True, arcsinh=True, relevance=True)
    network = Network.for_classes(inputs.width, _HIDDEN, len(data.classes), "relu")
    problem = network_problem(network, data.pack(inputs, np.float32), _DECAY / len(data))
    start = RandomWeights().draw(network, rng)
    return Member(network, trained(problem, start, LBFGS(steps=_STEPS, tol=1e-3)), inputs)


def _named_clusters(fitter: StepFitter, rng: np.random.Generator) -> Member:
    """Return the clusters of all rows. On a few labels, a network would be sure of nothing."""
    inputs = fitter.fit(for_network=False, arcsinh=True)
    settings = MixtureSettings(
        covariance="full" if inputs.width <= _MOST_FULL_COLUMNS else "diagonal"
    )
    initial = next(Clusters().models(StartRequest(fitter.data, inputs, settings), rng))
    return Member(initial.model, initial.parameters, inputs)
