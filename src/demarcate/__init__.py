"""Find the boundary between classes with small neural networks and Gaussian mixtures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demarcate.asking import ask
    from demarcate.classifiers import MixtureClassifier, NetworkClassifier
    from demarcate.classifiers.curves import Curves
    from demarcate.classifiers.loading import load
    from demarcate.classifiers.search import AutoClassifier
    from demarcate.errors import DemarcateError
    from demarcate.prediction.predictor import assess
    from demarcate.sketch import Sketch
    from demarcate.starts import Clusters, Gaussians, KMeans, RandomWeights, Weights
    from demarcate.tables.folders import count_files

__all__ = [
    "AutoClassifier",
    "Clusters",
    "Curves",
    "DemarcateError",
    "Gaussians",
    "KMeans",
    "MixtureClassifier",
    "NetworkClassifier",
    "RandomWeights",
    "Sketch",
    "Weights",
    "ask",
    "assess",
    "count_files",
    "load",
]

# From the lightest to the heaviest, so that a name loads no more than it needs.
_MODULES = (
    "errors",
    "sketch",
    "starts",
    "prediction.predictor",
    "classifiers.loading",
    "classifiers.curves",
    "asking",
    "tables.folders",
)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `demarcate --help` loads neither scikit-learn nor Numba.
    if name not in __all__:
        raise AttributeError(f"module 'demarcate' has no attribute {name!r}")
    modules = (import_module(f"demarcate.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
