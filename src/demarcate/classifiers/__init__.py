"""The scikit-learn estimators of one model each, and what all classifiers share."""

from demarcate.classifiers.base import Classifier
from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.network import NetworkClassifier

__all__ = ["Classifier", "MixtureClassifier", "NetworkClassifier"]
