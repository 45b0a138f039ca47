"""A network's start from given weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat, zip_longest
from typing import Any

import numpy as np

from demarcate.data.inputs import finite_array
from demarcate.errors import DemarcateError
from demarcate.models.network import Network
from demarcate.starts.base import InitialModel, Start, StartRequest


@dataclass(eq=False, repr=False)
class Weights(Start):
    """A network's given start, in the data's units. It sets the sizes of the layers.

    Parameters
    ----------
    weights : list of arrays of shape (inputs, units)
        One for each layer. For two classes the last has one unit, positive for the second class.
    biases : list of arrays of shape (units,)
    """

    family = "network"

    weights: Sequence[Any]
    biases: Sequence[Any]

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield the given network, converted to scaled inputs."""
        scaling = request.inputs.scaling
        classes = len(request.data.classes)
        activation = request.settings.activation
        matrices = [finite_array(layer, "weights") for layer in self.weights]
        offsets = [finite_array(layer, "biases").ravel() for layer in self.biases]
        hidden = tuple(len(layer) for layer in offsets[:-1])
        network = Network.for_classes(len(scaling.scale), hidden, classes, activation)
        parameters = np.zeros(network.size)
        layers = network.layers(parameters)
        wanted = [(weights.shape, biases.shape) for weights, biases in layers]
        matrices = [matrix[:, None] if matrix.ndim == 1 else matrix for matrix in matrices]
        weight_shapes = [matrix.shape for matrix in matrices]
        bias_shapes = [offset.shape for offset in offsets]
        if list(zip_longest(weight_shapes, bias_shapes)) != wanted:
            raise DemarcateError(
                f"The given weights have shapes {weight_shapes}. For this data and "
                f"these hidden biases, the layers' weights and biases must have shapes {wanted}."
            )
        offsets[0] = offsets[0] + scaling.center @ matrices[0]
        matrices[0] = matrices[0] * scaling.scale[:, None]
        for (weights, biases), matrix, offset in zip(layers, matrices, offsets, strict=True):
            weights[:], biases[:] = matrix, offset
        return repeat(InitialModel(network, parameters))
