"""The scikit-learn estimators, with their scaling, labels, training loop and files."""

from demarcate.classifiers.auto import AutoClassifier
from demarcate.classifiers.base import Classifier
from demarcate.classifiers.loading import load
from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.mixture_starts import Gaussians
from demarcate.classifiers.network import NetworkClassifier
from demarcate.classifiers.network_starts import RandomWeights, Weights
from demarcate.classifiers.training import Progress

__all__ = [
    "AutoClassifier",
    "Classifier",
    "Gaussians",
    "MixtureClassifier",
    "NetworkClassifier",
    "Progress",
    "RandomWeights",
    "Weights",
    "load",
]
