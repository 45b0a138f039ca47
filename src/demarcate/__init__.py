"""Find the boundary between classes with small neural networks and Gaussian mixtures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demarcate.catalog import load
    from demarcate.classifiers import (
        Gaussians,
        MixtureClassifier,
        NetworkClassifier,
        RandomWeights,
        Weights,
    )
    from demarcate.errors import DemarcateError
    from demarcate.search.classifier import AutoClassifier
    from demarcate.sketch import Sketch

__all__ = [
    "AutoClassifier",
    "DemarcateError",
    "Gaussians",
    "MixtureClassifier",
    "NetworkClassifier",
    "RandomWeights",
    "Sketch",
    "Weights",
    "load",
]

_HOMES = {
    "DemarcateError": "errors",
    "Sketch": "sketch",
    "AutoClassifier": "search",
    "load": "catalog",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `demarcate --help` loads neither scikit-learn nor Numba.
    if name not in __all__:
        raise AttributeError(f"module 'demarcate' has no attribute {name!r}")
    return getattr(import_module(f"demarcate.{_HOMES.get(name, 'classifiers')}"), name)


def __dir__() -> list[str]:
    return __all__
