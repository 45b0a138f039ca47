"""A network's random and given starts, and the problem of fitting it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from demarcate.classifiers.settings import finite_array
from demarcate.data.inputs import Scaling
from demarcate.data.packed_rows import PackedRows
from demarcate.errors import DemarcateError
from demarcate.models.network import Network, NetworkObjective
from demarcate.objective import Penalty
from demarcate.training.loop import Problem


def network_problem(network: Network, rows: PackedRows, l2: float) -> Problem:
    """Return the problem of fitting `network` with its weights, but not its biases, decayed."""
    penalty = Penalty.none(network.size)
    for weights, _ in network.layers(penalty.decay):
        weights[:] = l2
    objective = partial(NetworkObjective, network=network)
    return Problem(network, objective, rows, penalty, np.ones(network.size, bool))


@dataclass(eq=False, repr=False)
class RandomWeights(BaseEstimator):
    """Weights drawn from N(0, scale²) and biases from N(bias_mean, scale²), on scaled inputs.

    Parameters
    ----------
    scale : float, or one for each layer with the output, optional
        By default √(2 / inputs) for ReLU and SiLU, √(1 / inputs) for tanh and twice that for
        the sigmoid, which keeps the signal's size from layer to layer.
    bias_mean : float, or one for each layer with the output
        A single number applies to the hidden layers; the output's is then 0.
    """

    scale: float | Sequence[float] | None = None
    bias_mean: float | Sequence[float] = 0.0

    def draw(self, network: Network, rng: np.random.Generator) -> np.ndarray:
        """Return random parameters for `network`."""
        inputs = np.array(network.sizes[:-1])
        usual = np.sqrt({"tanh": 1, "sigmoid": 4}.get(network.activation, 2) / inputs)
        scales = usual if self.scale is None else _per_layer(self.scale, len(inputs), "scale")
        means = _per_layer(self.bias_mean, len(inputs), "bias_mean")
        if np.ndim(self.bias_mean) == 0:
            means[-1] = 0
        parameters = rng.standard_normal(network.size)
        for (weights, biases), scale, mean in zip(
            network.layers(parameters), scales, means, strict=True
        ):
            weights *= scale
            biases[:] = mean + scale * biases
        return parameters


def _per_layer(values: Any, layers: int, name: str) -> np.ndarray:
    numbers = finite_array(values, name)
    if numbers.shape not in {(), (layers,)}:
        raise DemarcateError(
            f"{name} must be one number, or {layers}: each layer's, and the output's."
        )
    return np.full(layers, numbers)


@dataclass(eq=False, repr=False)
class Weights(BaseEstimator):
    """A network's given start, in the data's units. It sets the sizes of the layers.

    Parameters
    ----------
    weights : list of arrays of shape (inputs, units)
        One for each layer. For two classes the last has one unit, positive for the second class.
    biases : list of arrays of shape (units,)
    """

    weights: Sequence[Any]
    biases: Sequence[Any]

    def build(self, scaling: Scaling, classes: int, activation: str) -> tuple[Network, np.ndarray]:
        """Return the network, and its parameters for inputs that went through `scaling`."""
        matrices = [finite_array(layer, "weights") for layer in self.weights]
        offsets = [finite_array(layer, "biases").ravel() for layer in self.biases]
        hidden = tuple(len(layer) for layer in offsets[:-1])
        network = Network.for_classes(len(scaling.scale), hidden, classes, activation)
        parameters = np.zeros(network.size)
        layers = network.layers(parameters)
        wanted = [(weights.shape, biases.shape) for weights, biases in layers]
        matrices = [m[:, None] if m.ndim == 1 else m for m in matrices]
        if [(m.shape, o.shape) for m, o in zip(matrices, offsets, strict=False)] != wanted or (
            len(matrices) != len(offsets)
        ):
            raise DemarcateError(
                f"The given weights have shapes {[m.shape for m in matrices]}. For this data and "
                f"these hidden biases, the layers' weights and biases must have shapes {wanted}."
            )
        offsets[0] = offsets[0] + scaling.center @ matrices[0]
        matrices[0] = matrices[0] * scaling.scale[:, None]
        for (weights, biases), matrix, offset in zip(layers, matrices, offsets, strict=True):
            weights[:], biases[:] = matrix, offset
        return network, parameters
