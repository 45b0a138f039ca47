"""A trained model with its inputs: all that is needed to score rows in the data's units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import PackedRows
from demarcate.data.steps import Bins
from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network

Model = Network | Mixture


@dataclass(frozen=True, eq=False)
class Member:
    """One model of a classifier. A network or a mixture has one member; a blend has several.

    Its probabilities are softmax(inverse_temperature · scores). A classifier's probabilities are
    the mean of its members', weighted by their `blend_weight`.
    """

    model: Model
    parameters: np.ndarray
    inputs: Inputs
    inverse_temperature: float = 1.0
    blend_weight: float = 1.0

    def is_tied(self, classes: int) -> bool:
        """Tell whether it is a mixture with one covariance, which gives it linear boundaries."""
        return isinstance(self.model, Mixture) and self.model.is_tied(self.parameters, classes)

    def n_parameters(self, classes: int) -> int:
        """Return how many numbers its rule has. A tied Gaussian has only weights and a bias."""
        if isinstance(self.model, Mixture) and self.is_tied(classes):
            return int(self.model.bounds[classes]) * (self.model.features + 1)
        return self.model.size

    def describe(self, classes: int) -> str:
        """Return its shape in a few words."""
        if not isinstance(self.model, Mixture):
            return self.model.describe()
        is_tied, mask = self.is_tied(classes), self.model.component_mask
        if is_tied and mask.shape == (classes, classes) and mask.sum() == classes:
            return "one Gaussian a class (LDA)"
        return self.model.describe(tied=is_tied)

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return the model's scores, (rows, scores). A mixture's background follows the classes."""
        inputs, bins = self._packing
        rows = PackedRows.pack(X, transform=inputs)
        if isinstance(self.model, Network):
            return self.model.scores(self.parameters, rows, bins)
        return self.model.scores(self.parameters, rows)

    @property
    def packed_width(self) -> int:
        """The number of values that `scores` holds in memory for each row."""
        return self._packing[0].width

    @cached_property
    def _packing(self) -> tuple[Inputs, Bins | None]:
        """The steps before the kernel, and any bins, which it makes far faster by itself."""
        steps = self.inputs.steps
        if isinstance(self.model, Network) and steps and isinstance(steps[-1], Bins):
            return replace(self.inputs, steps=steps[:-1]), steps[-1]
        return self.inputs, None

    def probabilities(
        self, X: np.ndarray, classes: int, excluded: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the probabilities, (rows, classes). Those that `excluded` marks are zero."""
        with np.errstate(all="ignore"):
            scores = self.inverse_temperature * self.scores(X)[:, :classes]
            if excluded is not None:
                scores[excluded] = -np.inf
            probabilities = softmax_rows(scores)
        if np.isnan(probabilities[:, 0]).any():
            raise DemarcateError(
                "The model's scores overflow on these rows. Check their units, or fit it again."
            )
        return probabilities

    def typicality(self, X: np.ndarray, classes: int) -> np.ndarray:
        """Return the chance that the nearest class Gaussian gives a row this far or farther."""
        mixture, inputs = self.model, self.inputs(X)
        assert isinstance(mixture, Mixture)
        distances = mixture.marginals(self.parameters).distances(inputs)[
            :, : mixture.bounds[classes]
        ]
        present = np.count_nonzero(~np.isnan(inputs), axis=1)
        return scipy.special.chdtrc(np.maximum(present, 1), distances.min(axis=1))


def softmax_rows(scores: np.ndarray) -> np.ndarray:
    """Turn scores (rows, classes) into probabilities, in place."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def two_largest(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's highest probability, and its second highest."""
    first = second = np.zeros(len(probabilities))
    for column in probabilities.T:  # Far faster than sorting each short row.
        first, second = np.maximum(first, column), np.maximum(second, np.minimum(first, column))
    return first, second
