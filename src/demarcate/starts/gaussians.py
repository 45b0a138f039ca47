"""A mixture's start from given Gaussians."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from demarcate.data.classes import Classes
from demarcate.data.inputs import finite_array
from demarcate.data.steps import Scaling
from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture
from demarcate.starts.base import InitialModel, Start, StartRequest
from demarcate.starts.class_samples import ClassSamples


@dataclass(eq=False, repr=False)
class Gaussians(Start):
    """A mixture's given start, in the data's units. It sets the number of Gaussians.

    Parameters
    ----------
    means : array of shape (K, features)
    covariances : array of shape (K, features, features)
        Or the variances alone: shape (K, features), or (features,) for all Gaussians alike.
    weights : array of shape (K, classes), optional
        Each Gaussian's weight in each class, with the classes in sorted order. A Gaussian with
        weight in several classes is shared by them, and a zero stays zero in training.
    labels : sequence of length K, optional
        Instead of `weights`: each Gaussian's class. A class's Gaussians then weigh the same.
    """

    family = "mixture"

    means: Any
    covariances: Any
    weights: Any = None
    labels: Any = None

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield the given mixture, converted to scaled inputs."""
        scaling = request.inputs.scaling
        means, covariances, weights = self._arrays(scaling, request.data.classes)
        if not request.full and np.count_nonzero(covariances) > means.size:
            raise DemarcateError('The given covariances are not diagonal. Use covariance="full".')
        target, floor = ClassSamples(request.data, scaling, rng).spread_around(means, weights > 0)
        # A narrow Gaussian lowers the variance floor, so that the start is exactly what was given.
        whitened = covariances / np.sqrt(np.outer(floor, floor))
        floor = floor * min(np.linalg.eigvalsh(whitened).min() / 2, 1)
        mixture = Mixture(weights > 0, request.full, floor)
        parameters = mixture.pack(means, covariances, weights, request.priors())
        return repeat(InitialModel(mixture, parameters, target))

    def _arrays(
        self, scaling: Scaling, classes: Classes
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the means, full covariances and weights, checked and in standard units."""
        means, given = (
            finite_array(self.means, "means"),
            finite_array(self.covariances, "covariances"),
        )
        d = len(scaling.scale)
        if means.ndim != 2 or means.shape[1] != d:
            raise DemarcateError(f"means must have shape (Gaussians, {d}), not {means.shape}.")
        if given.shape in {(d,), means.shape}:
            given = np.broadcast_to(given, means.shape)[:, :, None] * np.eye(d)
        if given.shape != (len(means), d, d):
            raise DemarcateError(
                f"covariances must have shape {(len(means), d, d)}, or {means.shape} for "
                f"variances, not {given.shape}."
            )
        covariances = given / np.outer(scaling.scale, scaling.scale)
        for number, covariance in enumerate(covariances, 1):
            if not np.allclose(covariance, covariance.T) or np.linalg.eigvalsh(covariance)[0] <= 0:
                raise DemarcateError(
                    f"The covariance of Gaussian {number} must be symmetric and positive definite."
                )
        return scaling(means), covariances, self._weights(len(means), classes)

    def _weights(self, count: int, classes: Classes) -> np.ndarray:
        if (self.weights is None) == (self.labels is None):
            raise DemarcateError("Give the Gaussians either labels or weights.")
        if self.labels is None:
            weights = finite_array(self.weights, "weights")
        else:
            owners = classes.positions(self.labels)
            if (owners < 0).any():
                raise DemarcateError(f"Each Gaussian's label must be one of {classes.tolist()}.")
            weights = (owners[:, None] == np.arange(len(classes))).astype(float)
        if weights.shape != (count, len(classes)) or (weights < 0).any():
            raise DemarcateError(
                f"{count} Gaussians and {len(classes)} classes need {count} labels, or weights of "
                f"shape {(count, len(classes))} that are zero or above."
            )
        if not (weights.any(axis=0).all() and weights.any(axis=1).all()):
            raise DemarcateError("Every class needs a Gaussian, and every Gaussian a class.")
        return weights / weights.sum(axis=0)
