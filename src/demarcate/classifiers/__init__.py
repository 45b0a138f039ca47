"""The scikit-learn estimators, with their scaling, labels, training loop and files."""

from demarcate.classifiers.base import Classifier
from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier
from demarcate.starts.gaussians import Gaussians
from demarcate.starts.weights import RandomWeights, Weights
from demarcate.training.loop import Progress

__all__ = [
    "Classifier",
    "Gaussians",
    "MixtureClassifier",
    "NetworkClassifier",
    "Progress",
    "RandomWeights",
    "Weights",
]
