"""A classifier's members laid out in the tables that the code in `c_code` reads."""

import numpy as np

from demarcate.classifiers import Classifier
from demarcate.data.steps import Arcsinh, Scaling
from demarcate.export.scorers import Densities, Layers, scorer_of

_NO_ACTIVATION = -1


class CTables:
    """The tables, and what code they need. A feature that no member uses takes no entries.

    Attributes
    ----------
    activations : list of str
        The activations in use; `shape` refers to them by position.
    width : int
        The length of each of the two work arrays.
    """

    def __init__(self, classifier: Classifier) -> None:
        members = classifier.members_
        scorers = [scorer_of(member, len(classifier.classes_)) for member in members]
        self.has_networks = any(isinstance(scorer, Layers) for scorer in scorers)
        self.has_mixtures = any(isinstance(scorer, Densities) for scorer in scorers)
        self.has_arcsinh = not all(member.inputs.is_linear for member in members)
        self.width = max(scorer.width for scorer in scorers)
        self.activations: list[str] = []
        self.shape: list[int] = []
        self.values: list[float] = []
        self.scalings: list[float] = []
        self._scaling_starts: dict[bytes, int] = {}
        for member, scorer in zip(members, scorers, strict=True):
            self.values += [member.gain, member.share]
            if self.has_arcsinh:
                self.shape.append(len(member.inputs.steps))
            for step in member.inputs.steps:
                self.shape += [self._start_of(step), int(isinstance(step, Arcsinh))][
                    : 1 + self.has_arcsinh
                ]
            if self.has_networks and self.has_mixtures:
                self.shape.append(int(isinstance(scorer, Layers)))
            if isinstance(scorer, Layers):
                self._add_network(scorer)
            else:
                self._add_mixture(scorer)

    def _start_of(self, scaling: Scaling) -> int:
        """Return where a scaling starts. The members of a blend mostly share theirs."""
        pairs = np.column_stack([scaling.center, scaling.scale]).ravel()
        start = self._scaling_starts.setdefault(pairs.tobytes(), len(self.scalings))
        if start == len(self.scalings):
            self.scalings.extend(pairs)
        return start

    def _add_network(self, network: Layers) -> None:
        if len(network.layers) > 1 and network.activation not in self.activations:
            self.activations.append(network.activation)
        self.shape.append(len(network.layers))
        for number, (weights, biases) in enumerate(network.layers, 1):
            hidden = number < len(network.layers)
            activation = self.activations.index(network.activation) if hidden else _NO_ACTIVATION
            self.shape += [len(biases), activation]
            self.values.extend(np.column_stack([biases, weights.T]).ravel())

    def _add_mixture(self, mixture: Densities) -> None:
        gaussians, features = mixture.means.shape
        self.shape += [gaussians, int(mixture.full)]
        entries = (np.tri if mixture.full else np.eye)(features).astype(bool)
        self.values.extend(np.hstack([mixture.means, mixture.whiteners[:, entries]]).ravel())
        for own, peaks in mixture.terms:
            self.shape += [len(own), *own.tolist()]
            self.values.extend(peaks)
