"""The neural network classifier."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from demarcate.classifiers.decay import automatic_l2
from demarcate.classifiers.trainable import TrainableClassifier
from demarcate.classifiers.training import Training
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateWarning, DivergedError
from demarcate.models.network import TANH_INVERSE_TEMPERATURE, Network
from demarcate.prediction.history import TrainingHistory
from demarcate.prediction.readable import ReadableNetwork
from demarcate.problems import Option, Phrase, Problem
from demarcate.settings.classifiers import NetworkSettings
from demarcate.settings.configurable import documented
from demarcate.sketch.locks import Locks
from demarcate.starts.base import InitialModel
from demarcate.starts.drawn.network import DrawnNetwork
from demarcate.starts.random_weights import RandomWeights
from demarcate.trainers import LBFGS
from demarcate.trainers.problem import TrainingProblem, network_problem

# On standardised inputs, no data can outweigh this much weight decay.
_EXCESSIVE_L2 = 1e3
_CONSTANT_SCORES = 1e-3


class NetworkTraining(Training):
    """The training of a network: on the labelled rows, with weight decay."""

    model_class = Network
    default_start = RandomWeights()
    drawn_start = DrawnNetwork
    default_trainer = LBFGS()

    def history(self) -> TrainingHistory:
        """Return the course of the training so far, with its weight decay."""
        return replace(super().history(), l2=self._l2)

    def check_result(self) -> None:
        """Warn or raise if the network has collapsed to a constant."""
        (_, problem, run), settings = self._best, self.settings
        stage = run.last_stage
        # With a sketch, strong decay gives the sketch and not a constant.
        if stage is None or not stage.trainer.steps or self.plan:
            return
        is_excessive = stage.loss.has_gradient and self._l2 >= _EXCESSIVE_L2
        if is_excessive and settings.scale and problem.penalty.decay[problem.free].any():
            raise DivergedError(
                f"Training diverged from the data: a weight decay of {self._l2:g} outweighs the "
                "rows, so the network collapses to a constant.",
                Phrase('Lower {} to well below 1, or use "auto".', Option("l2")),
            )
        if settings.l2 == "auto" and not stage.trainer.can_overshoot:
            return  # If this ends in a constant, the rows support nothing more.
        # A few rows nearly always settle it.
        first_rows = problem.rows.take(np.arange(min(problem.rows.count, 8)))
        if self._is_constant(first_rows) and self._is_constant(problem.rows):
            collapse = Problem(
                "Training collapsed: the network gives every row the same probabilities.",
                Phrase(
                    "Lower {} (now {:.2g}) or any learning rate, or check that the columns tell "
                    "the classes apart.",
                    Option("l2"),
                    self._l2,
                ),
            )
            warnings.warn(collapse, DemarcateWarning, stacklevel=2)

    def _is_constant(self, rows: PackedRows) -> bool:
        initial, _, run = self._best
        scores = initial.model.scores(run.parameters, rows)
        return bool(np.ptp(scores, axis=0).max() < _CONSTANT_SCORES)

    def _inverse_temperature(self) -> float:
        stage = self._best.run.last_stage
        if stage is None or not stage.trainer.steps:
            return 1.0
        return TANH_INVERSE_TEMPERATURE if stage.loss.name == "squared" else 1.0

    def _pack(self, data: TrainingSet, locks: Locks | None) -> PackedRows:
        data = data.labelled()
        if locks and len(data):
            # Rows that contradict a lock cannot be put right, and trying would bend the boundary.
            excluded = locks.excluded(data.X[data.order])
            allowed = ~excluded[np.arange(len(data)), data.labels[data.order]]
            if allowed.any():
                data = data.subset(allowed)
        return data.pack(partial(self.inputs, dtype=self.settings.dtype), self.settings.dtype)

    def _problem(
        self, initial: InitialModel, rows: PackedRows, rng: np.random.Generator
    ) -> TrainingProblem:
        assert isinstance(initial.model, Network)
        if self.settings.l2 == "auto":
            self._l2 = automatic_l2(self._request.data.labelled(), self._request.inputs, rng)
        else:
            self._l2 = float(self.settings.l2)
        return network_problem(initial.model, rows, self._l2)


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

    training_class = NetworkTraining

    @property
    def weights_(self) -> list[np.ndarray]:
        """Each layer's weights, shape (inputs, units), for inputs in the data's units."""
        return ReadableNetwork(self.fitted_model()).weights

    @property
    def biases_(self) -> list[np.ndarray]:
        """Each layer's biases, shape (units,), for inputs in the data's units."""
        return ReadableNetwork(self.fitted_model()).biases

    @property
    def l2_(self) -> float:
        """The weight decay of the fit."""
        if (l2 := self.fitted_model().history.l2) is None:
            raise AttributeError("Only a network that has just been fitted knows its weight decay.")
        return l2

    def hidden_activations(self, X: Any) -> list[np.ndarray]:
        """Return each hidden layer's outputs, shape (rows, units)."""
        model = self.fitted_model()
        return ReadableNetwork(model).hidden_activations(model.select(X))
