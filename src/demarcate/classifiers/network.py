"""The neural network classifier."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from scipy.special import expit

from demarcate.classifiers.decay import automatic_l2
from demarcate.classifiers.settings import given_amount
from demarcate.classifiers.trainable import TrainableClassifier
from demarcate.data.inputs import Scaling
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError, DemarcateWarning, DivergedError
from demarcate.models.network import TANH_OUTPUT_GAIN, Network
from demarcate.sketch import Sketch
from demarcate.starts.bound_sketch import BoundSketch
from demarcate.starts.drawn_network import DrawnNetwork, automatic_pull, overruled
from demarcate.starts.weights import RandomWeights, Weights, network_problem
from demarcate.trainers import LBFGS
from demarcate.training.loop import Problem, Stage, Start

DEFAULT_HIDDEN = (32, 32)
# On standardised inputs no loss pulls on a weight hard enough to show against this much decay.
_CRUSHING_L2 = 1e3
_FLAT_SCORES = 1e-3


class NetworkClassifier(TrainableClassifier):
    """A small, fully connected neural network.

    Parameters
    ----------
    hidden : sequence of int, optional
        The widths of the hidden layers; (32, 32) by default, and () for a linear model.
    activation : {"tanh", "relu", "sigmoid", "silu"}
    init : RandomWeights, Weights or Sketch, optional
        The start. Given weights set the sizes; beside a sketch, `hidden` is spare capacity.
    trainer : Trainer or list of Trainer, optional
        The stages, `LBFGS()` by default. An empty list keeps the start as it is.
    l2 : float or "auto"
        Adds l2 · ½ Σ W² (weights on scaled inputs; not biases) to the mean loss. "auto" is
        heavier the fewer rows there are, the more the classes overlap and the simpler their shape.
    pull : float or "auto"
        The number of labelled rows that a sketch is worth, so that its say fades as labels grow.
    frozen : sequence of str
        Parameters that no stage moves: "weights", "biases", "layer1", "layer2" and so on.
    restarts : int
        Train from this many starts, and keep the one that ends with the lowest loss.
    early_stopping : bool
        Hold out `validation_fraction` of the rows (5,000 at most), end a stage when their loss
        has not fallen for `patience` steps, and go back to where it was lowest.
    warm_start : bool
        Let `fit` carry on from the last fit, with its sizes, scaling and trainer's state.
        The settings that made its start, such as `hidden`, must stay as they were.
    class_weight : "balanced" or dict, optional
    scale : bool
        Whether to standardise the columns. Turn it off only to reproduce a recipe.
    dtype : {"float32", "float64"}
        The precision of training. Predictions are always computed in float64.
    n_jobs : int
        The number of threads; -1 for all cores. The result does not depend on it.
    random_state : int, optional

    Examples
    --------
    >>> from demarcate.datasets import spirals
    >>> X, y = spirals()
    >>> NetworkClassifier(random_state=0).fit(X, y).score(X, y)
    1.0
    """

    _family = Network
    _start_settings = "hidden", "activation", "init", "scale"
    _default_trainer = LBFGS()

    def __init__(
        self,
        hidden: Sequence[int] | None = None,
        activation: str = "tanh",
        *,
        init: Any = None,
        trainer: Any = None,
        l2: float | str = "auto",
        pull: float | str = "auto",
        frozen: Sequence[str] = (),
        restarts: int = 1,
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        patience: int = 50,
        warm_start: bool = False,
        class_weight: Any = None,
        scale: bool = True,
        dtype: Any = "float32",
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.init = init
        self.trainer = trainer
        self.l2 = l2
        self.pull = pull
        self.frozen = frozen
        self.restarts = restarts
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.warm_start = warm_start
        self.class_weight = class_weight
        self.scale = scale
        self.dtype = dtype
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def weights_(self) -> list[np.ndarray]:
        """Each layer's weights, shape (inputs, units), for inputs in the data's units."""
        first, *rest = (weights.copy() for weights, _ in self._layers())
        return [first / self._member.scaling.scale[:, None], *rest]

    @property
    def biases_(self) -> list[np.ndarray]:
        """Each layer's biases, shape (units,), for inputs in the data's units."""
        first, *rest = (biases.copy() for _, biases in self._layers())
        return [first - self._member.scaling.center @ self.weights_[0], *rest]

    def hidden_activations(self, X: Any) -> list[np.ndarray]:
        """Return each hidden layer's outputs, shape (rows, units)."""
        network, member = self._network, self._member
        rows = PackedRows.pack(self._table(X, reset=False), transform=member.inputs)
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
        return self._network.layers(self._member.parameters)

    def _gain(self, stage: Stage | None) -> float:
        return TANH_OUTPUT_GAIN if stage and stage.loss.name == "squared" else 1.0

    def _pack(self, examples: TrainingSet, scaling: Scaling) -> PackedRows:
        if self.dtype not in ("float32", "float64", np.float32, np.float64):
            raise DemarcateError(f'dtype must be "float32" or "float64", not {self.dtype!r}.')
        if isinstance(self.init, Sketch):
            examples = overruled(BoundSketch(self.init, self.features_, examples))
        return examples.labelled().pack(scaling, self.dtype)

    def _widths(self, default: tuple[int, ...]) -> tuple[int, ...]:
        given = default if self.hidden is None else self.hidden
        widths = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(width, int | np.integer) and width >= 1 for width in widths):
            raise DemarcateError(
                f"hidden must list widths of 1 or more, such as (32, 32), not {self.hidden!r}."
            )
        return tuple(map(int, widths))

    def _starts(
        self,
        examples: TrainingSet,
        scaling: Scaling,
        stages: Sequence[Stage],
        rng: np.random.Generator,
    ) -> Iterator[Start]:
        init, classes = RandomWeights() if self.init is None else self.init, len(examples.classes)
        if isinstance(init, Weights):
            return repeat(Start(*init.build(scaling, classes, self.activation)))
        if isinstance(init, RandomWeights):
            hidden = self._widths(DEFAULT_HIDDEN)
            network = Network.for_classes(len(self.features_), hidden, classes, self.activation)
            return (Start(network, init.draw(network, rng)) for _ in repeat(None))
        if not isinstance(init, Sketch):
            raise DemarcateError(f"init must be RandomWeights, Weights or a Sketch, not {init!r}.")
        if stages and not examples.counts.any():
            raise DemarcateError(
                "A network learns from labelled rows, and there are none. Fit a mixture, which "
                "needs no labels, or keep the drawing as it is with trainer=[] (--trainer none)."
            )
        drawn = DrawnNetwork(BoundSketch(init, self.features_, examples), scaling, self.activation)
        spare = self._widths(DEFAULT_HIDDEN if stages else ())
        soft = any(stage.trainer.steps for stage in stages)
        return (drawn.start(spare, soft, rng) for _ in repeat(None))

    def _problem(
        self,
        start: Start,
        examples: TrainingSet,
        scaling: Scaling,
        rows: PackedRows,
        rng: np.random.Generator,
    ) -> Problem:
        assert isinstance(start.model, Network)
        l2 = given_amount(self, "l2")
        self.l2_ = automatic_l2(examples.labelled(), scaling, rng) if l2 is None else l2
        if not isinstance(self.init, Sketch):
            return network_problem(start.model, rows, self.l2_)
        pull = given_amount(self, "pull")
        drawing = BoundSketch(self.init, self.features_, examples)
        self.pull_ = automatic_pull(drawing) if pull is None else pull
        drawn = DrawnNetwork(drawing, scaling, start.model.activation)
        return drawn.problem(start, rows, self.l2_, self.pull_, rng)

    def _review(self, problem: Problem) -> None:
        stage, rows = self._run.last_stage, problem.rows
        # Decay holds a drawn network to its drawing, which is no collapse.
        if stage is None or not stage.trainer.steps or isinstance(self.init, Sketch):
            return
        decayed = stage.loss.has_gradient and self.l2_ >= _CRUSHING_L2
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
