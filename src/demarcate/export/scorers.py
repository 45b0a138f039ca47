"""A member's model as the plain arrays that prediction needs, which both formats write out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from demarcate.models.member import Member
from demarcate.models.network import Network

_ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda sums: np.maximum(sums, 0),
    "tanh": np.tanh,
    "sigmoid": expit,
    "silu": lambda sums: sums * expit(sums),
}


@dataclass(frozen=True, eq=False)
class Layers:
    """A network: each layer's weights (inputs, units) and biases. The last has a unit a class."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    activation: str

    @property
    def width(self) -> int:
        """The most values that a row has at any stage."""
        return max(max(weights.shape) for weights, _ in self.layers)

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """Return the scores (rows, classes), computed in the precision of `inputs`."""
        for number, (weights, biases) in enumerate(self.layers):
            inputs = _ACTIVATIONS[self.activation](inputs) if number else inputs
            inputs = inputs @ weights.astype(inputs.dtype) + biases.astype(inputs.dtype)
        return inputs


@dataclass(frozen=True, eq=False)
class Densities:
    """A mixture without its background. A class scores ln Σ exp(peak − distance) over its terms.

    Attributes
    ----------
    means : ndarray of shape (Gaussians, features)
    whiteners : ndarray of shape (Gaussians, features, features)
        Lower triangles W, diagonal unless `full`, for which the distance is |W (z − mean)|².
    terms : list of (gaussians, peaks)
        For each class, its Gaussians and their log-densities at the mean, with weight and prior.
    """

    means: np.ndarray
    whiteners: np.ndarray
    full: bool
    terms: list[tuple[np.ndarray, np.ndarray]]

    @property
    def width(self) -> int:
        """The most values that a row has at any stage."""
        return max(*self.means.shape, len(self.terms))

    def scores(self, inputs: np.ndarray) -> np.ndarray:
        """Return the scores (rows, classes), computed in the precision of `inputs`."""
        real: Any = inputs.dtype
        gaussians = zip(self.means.astype(real), self.whiteners.astype(real), strict=True)
        distances = np.column_stack([(((inputs - m) @ w.T) ** 2).sum(axis=1) for m, w in gaussians])
        return np.column_stack(
            [logsumexp(peaks.astype(real) - distances[:, own], axis=1) for own, peaks in self.terms]
        )


def scorer_of(member: Member, classes: int) -> Layers | Densities:
    """Return what turns the member's scaled inputs into the scores of the `classes` classes."""
    model, parameters = member.model, member.parameters
    if isinstance(model, Network):
        *hidden, (weights, biases) = model.layers(parameters)
        # A single output is the second class's score, against a first of zero.
        missing = (classes - len(biases), 0)
        output = np.pad(weights, ((0, 0), missing)), np.pad(biases, missing)
        return Layers([*hidden, output], model.activation)
    bounds = model.bounds[1 : classes + 1]
    used, gaussians = np.unique(model.gaussians[: bounds[-1]], return_inverse=True)
    peaks = model.terms(parameters)[0][: bounds[-1], 0]
    terms = list(zip(np.split(gaussians, bounds[:-1]), np.split(peaks, bounds[:-1]), strict=True))
    whiteners = model.whiteners(parameters)[used] / np.sqrt(2)
    return Densities(model.views(parameters).means[used], whiteners, model.full, terms)
