"""The scikit-learn estimators of one model each, what all classifiers share, and their files."""

from demarcate.classifiers.base import Classifier
from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier

__all__ = ["Classifier", "MixtureClassifier", "NetworkClassifier"]
