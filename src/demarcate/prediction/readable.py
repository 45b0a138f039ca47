"""A single model's parameters in the data's units.

Where they have no such form, a property raises `NonlinearInputsError`.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy

from demarcate.data.inputs import NonlinearInputsError, finite_array
from demarcate.data.packed_rows import PackedRows
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.models.network import Network
from demarcate.settings.classifiers import MixtureSettings, NetworkSettings
from demarcate.starts import Gaussians

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel


@dataclass(frozen=True, eq=False)
class Readable:
    """What a network and a mixture share."""

    fitted: "FittedModel"

    @property
    def member(self) -> Member:
        """The model."""
        if self.fitted.learnt_from_labels:
            raise NonlinearInputsError(
                "This adapted model is blended with one of the batch's labelled rows, so it has no "
                "parameters of its own. Read those of the model that it was adapted from."
            )
        return self.fitted.ensemble[0]

    @property
    def input_names(self) -> list[str]:
        """The columns that the weights or means refer to: numbers, categories and marked gaps."""
        return self.member.inputs.after_encoding().features


class ReadableNetwork(Readable):
    """A network's layers, with its inverse temperature and any new priors in the last."""

    @property
    def network(self) -> Network:
        """The network's shape."""
        assert isinstance(self.member.model, Network)
        return self.member.model

    @property
    def weights(self) -> list[np.ndarray]:
        """Each layer's weights, shape (inputs, units)."""
        first, *later = (weights.copy() for weights, _ in self._layers())
        inputs = self.member.inputs
        matrix, _ = inputs.drift
        return [matrix @ (first / inputs.scaling.scale[:, None]), *later]

    @property
    def biases(self) -> list[np.ndarray]:
        """Each layer's biases, shape (units,)."""
        (weights, first), *later = self._layers()
        scaling, (_, offset) = self.member.inputs.scaling, self.member.inputs.drift
        first = first - (scaling.center - offset) @ (weights / scaling.scale[:, None])
        return [first, *(biases.copy() for _, biases in later)]

    def hidden_activations(self, rows: np.ndarray) -> list[np.ndarray]:
        """Return each hidden layer's outputs, shape (rows, units)."""
        packed = PackedRows.pack(self.fitted.inputs.cleaned(rows), transform=self.member.inputs)
        activate = {
            "relu": lambda sums: np.maximum(sums, 0),
            "tanh": np.tanh,
            "sigmoid": scipy.special.expit,
            "silu": lambda sums: sums * scipy.special.expit(sums),
        }[self.network.activation]
        return [activate(sums) for sums in self.network.hidden_sums(self.member.parameters, packed)]

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        *hidden, output = self.network.layers(self.member.parameters)
        weights, biases = (self.member.inverse_temperature * part for part in output)
        if self.fitted.prior_ratios is not None:
            logs = np.log(self.fitted.prior_ratios)
            biases = biases + (np.diff(logs) if len(biases) == 1 else logs)
        return [*hidden, (weights, biases)]


class ReadableMixture(Readable):
    """A mixture's Gaussians, without those of a hidden background."""

    @property
    def mixture(self) -> Mixture:
        """The mixture's shape."""
        assert isinstance(self.member.model, Mixture)
        return self.member.model

    @property
    def means(self) -> np.ndarray:
        """The Gaussians' means, shape (K, features)."""
        scaled = self.mixture.views(self.member.parameters).means[self._shown]
        scaling, (matrix, offset) = self.member.inputs.scaling, self.member.inputs.drift
        means = (scaling.inverse(scaled) - offset) @ np.linalg.inv(matrix)
        start = getattr(self.fitted.settings, "init", None)
        if not isinstance(start, Gaussians) or self.fitted.adaptation:
            return means
        # A given mean that has not moved comes back exactly, not rounded by the scaling.
        given = finite_array(start.means, "means")
        if given.shape != means.shape:
            return means
        return np.where(scaling(given) == scaled, given, means)

    @property
    def covariances(self) -> np.ndarray:
        """The covariances, shape (K, features, features), diagonal ones too."""
        scale, (matrix, _) = self.member.inputs.scaling.scale, self.member.inputs.drift
        inverse = np.linalg.inv(matrix)
        scaled = self.mixture.covariances(self.member.parameters)[self._shown]
        return inverse.T @ (scaled * np.outer(scale, scale)) @ inverse

    @property
    def weights(self) -> np.ndarray:
        """Each Gaussian's weight in each class, shape (K, classes). Columns sum to 1."""
        return self.mixture.weights(self.member.parameters)[self._shown, : self._classes]

    @property
    def priors(self) -> np.ndarray:
        """The classes' priors, shape (classes,)."""
        logits = self.mixture.views(self.member.parameters).prior_logits[: self._classes]
        if self.fitted.prior_ratios is not None:
            logits = logits + np.log(self.fitted.prior_ratios) / self.member.inverse_temperature
        return scipy.special.softmax(logits)

    @property
    def background_fraction(self) -> float:
        """The fraction of the rows that the hidden background took; 0 if there is none."""
        return float(self.mixture.priors(self.member.parameters)[self._classes :].sum())

    def log_densities(self, rows: np.ndarray) -> np.ndarray:
        """Return ln p(x | class), shape (rows, classes)."""
        inputs, logits = self.member.inputs, self.mixture.views(self.member.parameters).prior_logits
        # A turned pair of columns is present or missing as one, and has this much volume.
        volumes = np.abs(np.linalg.qr(inputs.drift[0]).R.diagonal())
        log_scale = ~np.isnan(inputs(rows)) @ np.log(inputs.scaling.scale / volumes)
        scores = self.member.scores(rows) - scipy.special.log_softmax(logits) - log_scale[:, None]
        return scores[:, : self._classes]

    @property
    def _classes(self) -> int:
        return len(self.fitted.classes)

    @property
    def _shown(self) -> np.ndarray:
        return np.flatnonzero(self.mixture.component_mask[:, : self._classes].any(axis=1))


def readable(fitted: "FittedModel") -> ReadableNetwork | ReadableMixture | None:
    """Return the view of a network or a mixture, or None for a blend."""
    plain = fitted.plain()
    if plain.learnt_from_labels:
        return None
    if isinstance(plain.settings, NetworkSettings):
        return ReadableNetwork(plain)
    return ReadableMixture(plain) if isinstance(plain.settings, MixtureSettings) else None
