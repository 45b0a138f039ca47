"""From a model file back to a classifier."""

from typing import Any, cast

import numpy as np

from demarcate import storage, trainers
from demarcate.classifiers.base import Classifier
from demarcate.classifiers.mixture import MixtureClassifier
from demarcate.classifiers.model_file import FORMAT, VERSION, ModelFile
from demarcate.classifiers.network import NetworkClassifier
from demarcate.errors import DemarcateError
from demarcate.search import AutoClassifier
from demarcate.sketch import Sketch
from demarcate.starts.gaussians import Gaussians
from demarcate.starts.weights import RandomWeights, Weights

# A file can name these classes and no others.
_CLASSIFIERS = {
    kind.__name__: kind for kind in (AutoClassifier, MixtureClassifier, NetworkClassifier)
}
_SETTINGS: dict[str, Any] = {
    cast(type, kind).__name__: kind
    for kind in (Gaussians, RandomWeights, Weights, *trainers.available().values())
}


def load(path: storage.PathLike) -> Classifier:
    """Read a classifier that `save` or `demarcate fit` wrote. The file is data, never code."""
    document = storage.read_json(path, "model")
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DemarcateError(f"{path} is not a model file. Make one with `demarcate fit`.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise DemarcateError(
            f"{path} has format version {version}, and this demarcate reads up to {VERSION}. "
            "Upgrade demarcate."
        )
    damaged = f"The model file {path} is damaged"
    file = storage.validated(ModelFile, document, damaged)
    try:
        return _build(file)
    except (ValueError, TypeError) as error:
        problem = str(error).splitlines()[0].rstrip(".")
        raise DemarcateError(f"{damaged}: {problem}. Fit the model again.") from error


def _build(file: ModelFile) -> Classifier:
    if file.classifier not in _CLASSIFIERS:
        raise DemarcateError(f"it names an unknown classifier, {file.classifier!r}")
    classifier: Any = _CLASSIFIERS[file.classifier](**_settings(file.settings))
    classifier.classes_, classifier.label_name_ = np.array(file.classes), file.label
    classifier.features_, classifier.n_features_in_ = file.features, len(file.features)
    if file.named:
        classifier.feature_names_in_ = np.array(file.features, dtype=object)
    classifier._restore(file.build_members(), file.report)
    return classifier


def _settings(plain: Any) -> dict[str, Any]:
    return {name: _setting(value) for name, value in dict(plain).items()}


def _setting(plain: Any) -> Any:
    if isinstance(plain, list):
        return [_setting(each) for each in plain]
    if not isinstance(plain, dict):
        return plain
    ((kind, content),) = plain.items()
    if kind == "Sketch":
        return Sketch.from_dict(content)
    if kind == "tuple":
        return tuple(_setting(content))
    if kind == "dict":
        return dict(_setting(content))
    if kind not in _SETTINGS:
        raise DemarcateError(f"its settings name an unknown kind, {kind!r}")
    return _SETTINGS[kind](**_settings(content))
