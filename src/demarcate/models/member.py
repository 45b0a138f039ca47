"""A trained model with its inputs: all that is needed to score rows in the data's units."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import PackedRows
from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network

Model = Network | Mixture


@dataclass(eq=False)
class Member:
    """One model of a classifier. A network or a mixture has one member; a blend has several.

    Its probabilities are softmax(gain · scores), so `gain` is an inverse temperature. A
    classifier's probabilities are the mean of its members', weighted by their `share`.
    """

    model: Model
    parameters: np.ndarray
    inputs: Inputs
    gain: float = 1.0
    share: float = 1.0

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return the model's scores, (rows, scores). A mixture's background follows the classes."""
        return self.model.scores(self.parameters, PackedRows.pack(X, transform=self.inputs))

    def probabilities(self, X: np.ndarray, classes: int) -> np.ndarray:
        """Return the probabilities, (rows, classes)."""
        with np.errstate(all="ignore"):
            probabilities = softmax_rows(self.gain * self.scores(X)[:, :classes])
        if np.isnan(probabilities[:, 0]).any():
            raise DemarcateError(
                "The model's scores overflow on these rows. Check their units, or fit it again."
            )
        return probabilities

    def typicality(self, X: np.ndarray, classes: int) -> np.ndarray:
        """Return the chance that the nearest class Gaussian gives a row this far or farther."""
        mixture, inputs = self.model, self.inputs(X)
        assert isinstance(mixture, Mixture)
        means, whiteners = mixture.views(self.parameters).means, mixture.whiteners(self.parameters)
        nearest = np.full(len(X), np.inf)
        for k in np.flatnonzero(mixture.members[:, :classes].any(axis=1)):
            nearest = np.minimum(nearest, (((inputs - means[k]) @ whiteners[k].T) ** 2).sum(axis=1))
        return chdtrc(mixture.features, nearest)


def softmax_rows(scores: np.ndarray) -> np.ndarray:
    """Turn scores (rows, classes) into probabilities, in place."""
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores
