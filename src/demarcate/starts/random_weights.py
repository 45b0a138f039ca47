"""A network's random start."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from demarcate.data.inputs import finite_array
from demarcate.errors import DemarcateError
from demarcate.models.network import Network
from demarcate.settings.configurable import documented
from demarcate.settings.setting import setting
from demarcate.starts.base import InitialModel, Start, StartRequest


@documented
@dataclass(eq=False, repr=False)
class RandomWeights(Start):
    """Weights drawn from N(0, scale²) and biases from N(bias_mean, scale²), on scaled inputs."""

    name = "random"
    family = "network"

    scale: Any = setting(
        None,
        "The standard deviation: one number, or one for each layer and the output. By default "
        "√(2 / inputs) for ReLU and SiLU, √(1 / inputs) for tanh and twice that for the sigmoid, "
        "which keeps the size of the signal from layer to layer.",
        float,
        forms=("one", "list"),
    )
    bias_mean: Any = setting(
        0.0,
        "The mean of the biases: one number for the hidden layers, or one for each layer and the "
        "output.",
        low=-math.inf,
        forms=("one", "list"),
    )

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield networks of one shape, with new random weights each time."""
        features, classes = request.model_inputs.width, len(request.rows.classes)
        activation = request.settings.activation
        network = Network.for_classes(features, request.hidden(), classes, activation)
        while True:
            yield InitialModel(network, self.draw(network, rng))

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
