"""Making a classifier of a model file. It can hold any of them, so this comes above all."""

from dataclasses import replace

from demarcate.classifiers import Classifier, MixtureClassifier, NetworkClassifier
from demarcate.classifiers.search import AutoClassifier
from demarcate.prediction.reading import read_model
from demarcate.settings.classifiers import CommonSettings
from demarcate.storage import PathLike

CLASSIFIERS = {kind.name: kind for kind in (AutoClassifier, NetworkClassifier, MixtureClassifier)}


def load(path: PathLike) -> Classifier:
    """Read a classifier that `save` or `demarcate fit` wrote. The file is data, never code."""
    settings, state = read_model(path)
    chosen = state.chosen and _classifier_with(state.chosen)
    return _classifier_with(settings).restore(replace(state, chosen=chosen))


def _classifier_with(settings: CommonSettings) -> Classifier:
    return CLASSIFIERS[settings.name](**vars(settings))
