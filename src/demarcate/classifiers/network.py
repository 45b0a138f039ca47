"""The neural network classifier."""

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from demarcate.classifiers.decay import automatic_l2
from demarcate.classifiers.trainable import TrainableClassifier
from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateWarning, DivergedError
from demarcate.models.member import Member
from demarcate.models.network import TANH_OUTPUT_GAIN, Network
from demarcate.settings.classifiers import NetworkSettings
from demarcate.settings.configurable import documented
from demarcate.sketch import Sketch
from demarcate.starts.base import InitialModel, StartRequest
from demarcate.starts.drawn.network import DrawnNetwork
from demarcate.starts.random_weights import RandomWeights
from demarcate.trainers import LBFGS
from demarcate.trainers.problem import TrainingProblem, network_problem
from demarcate.trainers.stages import Stage

# On standardised inputs, no data can outweigh this much weight decay.
_EXCESSIVE_L2 = 1e3
_FLAT_SCORES = 1e-3


@documented
class NetworkClassifier(NetworkSettings, TrainableClassifier):
    """A small, fully connected neural network.

    Examples
    --------
    >>> from demarcate.datasets import spirals
    >>> X, y = spirals()
    >>> NetworkClassifier(random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _model_class = Network
    _default_start = RandomWeights()
    _drawn_start = DrawnNetwork
    _default_trainer = LBFGS()

    @property
    def weights_(self) -> list[np.ndarray]:
        """Each layer's weights, shape (inputs, units), for inputs in the data's units."""
        first, *rest = (weights.copy() for weights, _ in self._layers())
        inputs = self._member.inputs
        return [inputs.drift[0] @ (first / inputs.scaling.scale[:, None]), *rest]

    @property
    def biases_(self) -> list[np.ndarray]:
        """Each layer's biases, shape (units,), for inputs in the data's units."""
        first, *rest = (biases.copy() for _, biases in self._layers())
        scaling, offset = self._member.inputs.scaling, self._member.inputs.drift[1]
        weights = self._layers()[0][0] / scaling.scale[:, None]
        return [first - (scaling.center - offset) @ weights, *rest]

    def hidden_activations(self, X: Any) -> list[np.ndarray]:
        """Return each hidden layer's outputs, shape (rows, units)."""
        network, member = self._network, self._member
        rows = PackedRows.pack(
            self.inputs_.cleaned(self.inputs_.select(X)), transform=member.inputs
        )
        activate = {
            "relu": partial(np.maximum, 0),
            "tanh": np.tanh,
            "sigmoid": expit,
            "silu": lambda sums: sums * expit(sums),
        }[network.activation]
        return [activate(sums) for sums in network.hidden_sums(member.parameters, rows)]

    @property
    def _network(self) -> Network:
        assert isinstance(self._member.model, Network)
        return self._member.model

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the layers, with the factor on the scores and any new priors in the last."""
        *hidden, (weights, biases) = self._network.layers(self._member.parameters)
        weights, biases = self._member.gain * weights, self._member.gain * biases
        if self.class_factors_ is not None:
            logs = np.log(self.class_factors_)
            biases = biases + (np.diff(logs) if len(biases) == 1 else logs)
        return [*hidden, (weights, biases)]

    def _gain(self, stage: Stage | None) -> float:
        return TANH_OUTPUT_GAIN if stage and stage.loss.name == "squared" else 1.0

    def _pack(self, data: TrainingSet, inputs: Inputs, locks: Member | None) -> PackedRows:
        data = data.labelled()
        if locks and len(data):
            # Rows that contradict a lock cannot be put right, and trying would bend the boundary.
            allowed = ~locks.excluded(data.X[data.order])[
                np.arange(len(data)), data.labels[data.order]
            ]
            data = data.subset(allowed) if allowed.any() else data
        return data.pack(inputs, self.dtype)

    def _problem(
        self,
        initial: InitialModel,
        request: StartRequest,
        rows: PackedRows,
        rng: np.random.Generator,
    ) -> TrainingProblem:
        assert isinstance(initial.model, Network)
        if self.l2 == "auto":
            self.l2_ = automatic_l2(request.data.labelled(), request.inputs, rng)
        else:
            self.l2_ = float(self.l2)
        return network_problem(initial.model, rows, self.l2_)

    def _check_result(self, problem: TrainingProblem) -> None:
        stage, rows = self._run.last_stage, problem.rows
        # With a sketch, strong decay gives the sketch and not a constant.
        if stage is None or not stage.trainer.steps or isinstance(self.init, Sketch):
            return
        decayed = stage.loss.has_gradient and self.l2_ >= _EXCESSIVE_L2
        if decayed and self.scale and problem.penalty.decay[problem.free].any():
            raise DivergedError(
                f"Training diverged from the data: l2={self.l2_:g} outweighs the rows, so the "
                'network collapses to a constant. Lower l2 to well below 1, or use "auto".'
            )
        if self.l2 == "auto" and not stage.trainer.can_overshoot:
            return  # If this ends in a constant, the rows support nothing more.
        # A few rows nearly always settle it.
        if self._is_flat(rows.take(np.arange(min(rows.count, 8)))) and self._is_flat(rows):
            warnings.warn(
                "Training collapsed: the network gives every row the same probabilities. Lower "
                f"l2 (now {self.l2_:.2g}) or any learning rate, or check that the columns tell "
                "the classes apart.",
                DemarcateWarning,
                stacklevel=2,
            )

    def _is_flat(self, rows: PackedRows) -> bool:
        scores = self._network.scores(self._member.parameters, rows)
        return bool(np.ptp(scores, axis=0).max() < _FLAT_SCORES)
