"""Making a classifier of a fitted model. It can be any of the three, so this comes above all."""

from demarcate.classifiers import Classifier, MixtureClassifier, NetworkClassifier
from demarcate.classifiers.search import AutoClassifier
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.reading import read_model
from demarcate.storage import PathLike

CLASSIFIERS = {kind.name: kind for kind in (AutoClassifier, NetworkClassifier, MixtureClassifier)}


def load(path: PathLike) -> Classifier:
    """Read a classifier that `save` or `demarcate fit` wrote. The file is data, never code."""
    return classifier_of(read_model(path))


def classifier_of(model: FittedModel) -> Classifier:
    """Return the estimator that holds a model, with the settings of its fit."""
    return CLASSIFIERS[model.settings.name](**vars(model.settings)).with_model(model)
