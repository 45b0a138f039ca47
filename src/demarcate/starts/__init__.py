"""The starts. The command line, the studio and the model file find any that is exported here."""

from typing import Any

from demarcate.settings.configurable import by_name, from_spec
from demarcate.starts.base import InitialModel, Start, StartRequest
from demarcate.starts.clusters import Clusters
from demarcate.starts.gaussians import Gaussians
from demarcate.starts.k_means import KMeans
from demarcate.starts.random_weights import RandomWeights
from demarcate.starts.weights import Weights

__all__ = [
    "Clusters",
    "Gaussians",
    "InitialModel",
    "KMeans",
    "RandomWeights",
    "Start",
    "StartRequest",
    "Weights",
    "available",
    "exported",
    "parse_start",
]


def exported() -> list[Any]:
    """Return every start that is exported here."""
    kinds = (globals()[name] for name in __all__)
    return [kind for kind in kinds if Start in getattr(kind, "__mro__", ())[1:]]


def available() -> dict[str, type[Start]]:
    """Return the starts that can be written as text, by name. Those that take arrays cannot."""
    return by_name(exported(), Start)


def parse_start(spec: str) -> Start:
    """Make a start from text such as ``random:scale=0.25,bias_mean=0.5``."""
    return from_spec(spec, available(), "start")
