"""The network family: fully connected layers that end in class scores."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar

import numpy as np

from demarcate.data.packed_rows import PackedRows, from_strips, row_blocks
from demarcate.data.steps import Bins
from demarcate.errors import DemarcateError
from demarcate.kernels.descent import GRADIENT, IDLE, Descent
from demarcate.kernels.elementary import ACTIVATIONS
from demarcate.kernels.lanes import VECTOR_BYTES, aligned_zeros
from demarcate.kernels.network import SLOT, WIDTH, network_loss, network_sums, round_weights
from demarcate.kernels.network_sweep import fill_cache, network_sweep
from demarcate.kernels.threads import ParallelSum
from demarcate.limits import MAX_LAYERS, MAX_PARAMETERS, check_limit
from demarcate.models.objective import Objective

# The squared loss has a tanh output, and (1 + tanh s) / 2 is the sigmoid of 2s.
TANH_INVERSE_TEMPERATURE = 2.0
# A tile's outputs and sums should fit in the second-level cache.
_TILE_BYTES = 480 * 2**10
_TILE_STRIPS = 16
# Updating a cache piles up rounding errors, so it is filled afresh this often at least.
_SWEEPS_PER_FILL = 5
_SWEEPS_PER_SORT = 50


@dataclass(frozen=True)
class Network:
    """The shape of a network.

    Attributes
    ----------
    sizes : tuple of int
        The widths of the input, the hidden layers and the output. Two classes have one output,
        the second class's logit; more have one each.
    """

    sizes: tuple[int, ...]
    activation: str

    default_loss: ClassVar[str] = "cross_entropy"

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise DemarcateError(
                f"Unknown activation {self.activation!r}. Choose from: {', '.join(ACTIVATIONS)}."
            )
        check_limit(len(self.sizes) - 2, MAX_LAYERS, "hidden layers", "Use fewer.")
        check_limit(self.size, MAX_PARAMETERS, "parameters", "Use narrower or fewer layers.")

    @classmethod
    def for_classes(
        cls, features: int, hidden: tuple[int, ...], classes: int, activation: str
    ) -> "Network":
        """Return the network with as many outputs as `classes` need."""
        return cls((features, *hidden, classes if classes > 2 else 1), activation)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return sum((inputs + 1) * units for inputs, units in pairwise(self.sizes))

    @property
    def classes(self) -> int:
        """The number of class scores."""
        return max(self.sizes[-1], 2)

    @cached_property
    def layout(self) -> np.ndarray:
        """Each layer's width, first slot and first parameter, as `kernels.network` describes."""
        widths = np.array(self.sizes)
        slots = np.concatenate([[0], np.cumsum(widths[:-1] + 1)])
        slots[-1] += self.classes - widths[-1]
        ends = np.cumsum((widths[:-1] + 1) * widths[1:])
        return np.column_stack([widths, slots, [0, 0, *ends[:-1]]]).astype(np.int64)

    @property
    def slots(self) -> int:
        """The number of values that the kernels keep for one row: inputs, biases and units."""
        return int(self.layout[-1, SLOT]) + self.sizes[-1]

    def layers(self, parameters: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return views of each layer's weights (inputs, units) and biases (units,)."""
        views, start = [], 0
        for inputs, units in pairwise(self.sizes):
            matrix = parameters[start : start + (inputs + 1) * units].reshape(-1, units)
            views.append((matrix[:-1], matrix[-1]))
            start += matrix.size
        return views

    def groups(self) -> dict[str, np.ndarray]:
        """Return the positions of the parameters that each name freezes."""
        layers = self.layers(np.arange(self.size))
        return {
            "weights": np.concatenate([weights.ravel() for weights, _ in layers]),
            "biases": np.concatenate([biases for _, biases in layers]),
            **{f"layer{n}": np.append(*layer) for n, layer in enumerate(layers, 1)},
        }

    def describe(self) -> str:
        """Return the shape in a few words."""
        kind = f"{self.activation} network" if len(self.sizes) > 2 else "linear model"
        return f"{'-'.join(map(str, self.sizes))} {kind}"

    def scores(
        self, parameters: np.ndarray, rows: PackedRows, bins: Bins | None = None
    ) -> np.ndarray:
        """Return the class logits, shape (rows, classes), after adding any `bins` to the rows."""
        return self._sums(parameters, rows, self.slots - self.classes, bins)

    def hidden_sums(self, parameters: np.ndarray, rows: PackedRows) -> list[np.ndarray]:
        """Return what enters each hidden layer's activation, each of shape (rows, units)."""
        sums = self._sums(parameters, rows, 0)
        return [sums[:, slot : slot + width] for width, slot, _ in self.layout[1:-1]]

    def _sums(
        self, parameters: np.ndarray, rows: PackedRows, first_slot: int, bins: Bins | None = None
    ) -> np.ndarray:
        strips = rows.strips
        result = aligned_zeros(
            (len(strips), self.slots - first_slot, strips.shape[2]), strips.dtype
        )
        weights, work = parameters.astype(strips.dtype), self.workspace(strips, 1)
        activation = ACTIVATIONS.index(self.activation)
        ramps = (
            np.column_stack([bins.sources, bins.center, bins.scale, bins.heights])
            if bins
            else np.empty((0, 4))
        )
        network_sums(weights, self.layout, activation, strips, ramps, work, first_slot, result)
        return from_strips(result, rows.count)

    def workspace(self, strips: np.ndarray, count: int) -> np.ndarray:
        """Return a scratch buffer for the activations of `count` strips of rows."""
        # An odd stride spreads one slot of successive strips over the cache's sets.
        stride = (2 * self.slots + max(*self.sizes, 2)) | 1
        scratch = aligned_zeros((count, stride, strips.shape[2]), strips.dtype)
        scratch[:, self.layout[:-1, SLOT] + self.layout[:-1, WIDTH]] = 1
        return scratch


@dataclass(eq=False)
class NetworkObjective(Objective):
    """A loss of a network."""

    network: Network

    def __post_init__(self) -> None:
        if self.loss.name == "likelihood":
            raise DemarcateError(
                "The likelihood loss (and so EM) fits densities, which only a mixture has. "
                "Train a network on cross_entropy with LBFGS, Adam or GradientDescent."
            )
        network = self.network
        slope = TANH_INVERSE_TEMPERATURE if self.loss.name == "squared" else float(self.loss.slope)
        self._setting = (
            network.layout,
            ACTIVATIONS.index(network.activation),
            self.loss.code,
            slope,
        )
        strips = self.rows.strips
        tile = min(max(_TILE_BYTES // (2 * network.slots * VECTOR_BYTES), 2), _TILE_STRIPS)
        self._weights = aligned_zeros((network.size,), strips.dtype)
        self._sum = ParallelSum(
            network_loss,
            strips,
            (self._weights, *self._setting, IDLE),
            network.size,
            3 * network.size + 20 * network.slots,
            lambda most: network.workspace(strips, min(tile, most)),
            self.pool,
        )
        self._swept, self._sweeps = np.empty(0), 0
        self._swept_rows, self._unsorted_sweeps = self.rows, 0

    def _total(self, parameters: np.ndarray, with_gradient: bool) -> tuple[float, np.ndarray]:
        round_weights(parameters, self._weights)
        gradient = np.empty(len(parameters) if with_gradient else 0)
        return self._sum.run(gradient), gradient

    def descend(self, descent: Descent, most: int) -> list[float]:
        """Take the steps in one compiled call, unless the rows are too many for that."""
        if self._sum.burst is None:
            return super().descend(descent, most)
        descent.want(min(self._sum.burst if self.allows_bursts else 1, most))
        descent.state["per_row"] = 1 / self.rows.weight
        self._sum.run(descent.vectors[GRADIENT], descent)
        return descent.new_losses()

    def sweep_order(self) -> np.ndarray:
        """Return the free parameters unit by unit, so that a unit's sums stay in the cache."""
        layers = self.network.layers(np.arange(self.network.size))
        order = np.concatenate([np.vstack(layer).T.ravel() for layer in layers])
        return order[self.free[order]]

    @cached_property
    def _sweep_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        strips = self.rows.strips
        cache = aligned_zeros((2 * self.network.slots + 1, *strips.shape[::2]), strips.dtype)
        return cache, self.network.workspace(strips, 2)

    def _by_margin(self) -> PackedRows:
        """Return the rows with the wrong and nearly wrong ones first, by the cached scores.

        Those alone are then enough to reject most moves.
        """
        rows, classes = self._swept_rows, self.network.classes
        scores = self._sweep_buffers[0][-1 - classes : -1].reshape(classes, -1)[:, : rows.count]
        own = rows.strips[:, -2].ravel()[: rows.count] == np.arange(classes)[:, None]
        margins = (scores * own).sum(axis=0) - np.where(own, -np.inf, scores).max(axis=0)
        return rows.pack(*rows.unpack(margins.argsort()), dtype=rows.strips.dtype)

    def _try_moves(
        self,
        parameters: np.ndarray,
        indices: np.ndarray,
        values: np.ndarray,
        slack: np.ndarray,
        exact: bool,
    ) -> np.ndarray:
        round_weights(parameters, self._weights)
        stale = self._sweeps >= _SWEEPS_PER_FILL or parameters.tobytes() != self._swept.tobytes()
        # Only the error rate is nothing on most rows, and so can be bounded by a few.
        self._unsorted_sweeps += self.loss.name == "error_rate"
        if stale and self._unsorted_sweeps > _SWEEPS_PER_SORT:
            self._swept_rows, self._unsorted_sweeps = self._by_margin(), 0
        data, rises = (self._swept_rows.strips, *self._sweep_buffers), np.empty(len(indices))
        if stale:
            # In blocks that are short enough for Ctrl-C.
            for block in row_blocks(len(self.rows.strips), max(10**6 // self.network.size, 200)):
                fill_cache(self._weights, *self._setting[:2], *data, block.start, block.stop)
            self._sweeps = 0
        for part in self.rows.move_batches(len(indices), self.network.size):
            moves = indices[part], values[part], slack[part], rises[part]
            network_sweep(parameters, self._weights, *self._setting, *data, not exact, *moves)
        self._swept, self._sweeps = parameters.copy(), self._sweeps + 1
        return rises
