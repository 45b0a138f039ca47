"""Whether a fit from a sketch is better for the columns that no shape is drawn on."""

from dataclasses import replace

import numpy as np

from demarcate.data.fitting.step_fitting import StepFitter
from demarcate.data.holdout import Holdout, with_groups
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.models.member import Member
from demarcate.models.network import Network
from demarcate.settings.classifiers import CommonSettings
from demarcate.sketch import Sketch
from demarcate.starts.random_weights import RandomWeights
from demarcate.trainers import LBFGS
from demarcate.trainers.loop import trained
from demarcate.trainers.problem import network_problem

_FOLDS = 3
_FEWEST_ROWS, _MOST_ROWS = 30, 6000
_HIDDEN, _DECAY, _STEPS = (32,), 1.0, 100
_STANDARD_ERRORS = 2


def idle_columns(
    inputs: Inputs, data: TrainingSet, sketch: Sketch, settings: CommonSettings
) -> list[int]:
    """Return the features that a fit from a sketch leaves out."""
    if settings.other_columns == "all":
        return []
    others = [j for j in inputs.used if inputs.features[j] not in sketch.features]
    if settings.other_columns == "none" or settings.keeps_start or not others:
        return others
    useful = _useful_columns(inputs, replace(data, X=inputs.cleaned(data.X)), others)
    return [j for j in others if j not in useful]


def _useful_columns(inputs: Inputs, data: TrainingSet, others: list[int]) -> list[int]:
    """Return those of the `others` that relate to the class, if together they lower the error.

    A small network is cross-validated with and without them. Its Brier score has to fall by two
    standard errors. The choice belongs to the rows, so it does not vary with random_state.
    """
    rng, data = np.random.default_rng(0), data.labelled()
    if len(data) < _FEWEST_ROWS or np.count_nonzero(data.counts) < 2:
        return []
    holdout = Holdout.k_fold(with_groups(data).sample(_MOST_ROWS, rng), _FOLDS, rng)
    by_fold = []
    for fold in range(holdout.count):
        training, testing = holdout.training(fold), holdout.testing(fold).compacted()
        relevances = StepFitter(inputs, training).relevances
        idle = [j for j in others if not relevances[j]]
        without, with_all = (_errors(inputs.without(x), training, testing) for x in (others, idle))
        by_fold.append(without - with_all)
    improvements = np.concatenate(by_fold)
    standard_error = np.sqrt(len(improvements)) * improvements.std()
    if not improvements.sum() > max(_STANDARD_ERRORS * standard_error, 1):
        return []
    relevances = StepFitter(inputs, data).relevances
    return [j for j in others if relevances[j]]


def _errors(inputs: Inputs, training: TrainingSet, testing: TrainingSet) -> np.ndarray:
    """Train the network, and return the squared error of each tested row's probabilities."""
    inputs = StepFitter(inputs, training).fit(for_network=True, arcsinh=True)
    classes = len(training.classes)
    network = Network.for_classes(inputs.width, _HIDDEN, classes, "relu")
    problem = network_problem(network, training.pack(inputs, np.float32), _DECAY / len(training))
    start = RandomWeights().draw(network, np.random.default_rng(0))
    member = Member(network, trained(problem, start, LBFGS(steps=_STEPS)), inputs)
    residuals = member.probabilities(testing.X, classes) - np.eye(classes)[testing.labels]
    return (residuals**2).sum(axis=1)
