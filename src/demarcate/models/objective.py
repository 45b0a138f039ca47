"""What a trainer sees of a model and its data: a function of one flat parameter vector."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from demarcate.data.packed_rows import PackedRows
from demarcate.errors import DemarcateError
from demarcate.kernels.descent import GRADIENT, POINT, Descent
from demarcate.kernels.threads import ThreadPool
from demarcate.kernels.updates import advance, finish_gradient
from demarcate.models.losses import Loss
from demarcate.problems import Option, Phrase


@dataclass(frozen=True)
class Penalty:
    """½ Σ decay · (θ − anchor)²: weight decay, or regularisation toward a non-zero anchor."""

    decay: np.ndarray
    anchor: np.ndarray

    @classmethod
    def none(cls, size: int) -> Self:
        """Return the penalty that is zero everywhere."""
        return cls(np.zeros(size), np.zeros(size))

    def each(self, parameters: np.ndarray) -> np.ndarray:
        """Return each parameter's part of the penalty."""
        return self.decay * (parameters - self.anchor) ** 2 / 2


@dataclass(eq=False)
class Objective(ABC):
    """The weighted mean loss over some rows, plus a penalty.

    Attributes
    ----------
    free : ndarray of bool, shape (parameters,)
        False for frozen parameters, whose gradient is reported as zero.
    allows_bursts : bool
        Whether nobody needs to see the parameters after every single step.
    """

    rows: PackedRows
    loss: Loss
    penalty: Penalty
    free: np.ndarray
    pool: ThreadPool = field(default_factory=ThreadPool, kw_only=True)
    allows_bursts: bool = field(default=False, kw_only=True)

    # How far annealing lets a parameter move from its start, in standard deviations of the data.
    reach: ClassVar[float] = 10.0
    # What to change, besides a learning rate, when training diverges.
    remedy: ClassVar[Phrase] = Phrase(
        "Lower {} or the scale of the start, and leave scaling on.", Option("l2")
    )

    @abstractmethod
    def _total(self, parameters: np.ndarray, with_gradient: bool) -> tuple[float, np.ndarray]:
        """Return the loss summed over the rows, and its gradient or an empty array."""

    @abstractmethod
    def _try_moves(
        self,
        parameters: np.ndarray,
        indices: np.ndarray,
        values: np.ndarray,
        slack: np.ndarray,
        exact: bool,
    ) -> np.ndarray:
        """Carry out `sweep` on the summed loss, without the penalty."""

    def value(self, parameters: np.ndarray) -> float:
        """Return the objective. The `error_rate` loss gets no penalty."""
        mean = self._total(parameters, False)[0] / self.rows.weight
        return mean + float(self.penalty.each(parameters).sum()) if self.loss.has_gradient else mean

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the objective and a new array with its gradient."""
        total, gradient = self._total(parameters, True)
        per_row, penalty = 1 / self.rows.weight, self.penalty
        extra = finish_gradient(
            gradient, per_row, parameters, penalty.decay, penalty.anchor, self.free
        )
        return total * per_row + extra, gradient

    def descend(self, descent: Descent, most: int) -> list[float]:
        """Take one step or a burst of at `most` so many, and return the objective after each.

        The list is empty if the descent has found no step to take.
        """
        descent.want(1)
        is_proposed = advance(descent, False, 0.0)
        while is_proposed:
            value, descent.vectors[GRADIENT] = self.value_and_gradient(descent.vectors[POINT])
            is_proposed = advance(descent, True, value)
        return descent.new_losses()

    def sweep_order(self) -> np.ndarray:
        """Return the positions of the free parameters, in the order that is fastest to sweep."""
        return np.flatnonzero(self.free)

    def sweep(
        self,
        parameters: np.ndarray,
        indices: np.ndarray,
        values: np.ndarray,
        slack: np.ndarray,
        exact: bool = True,
    ) -> np.ndarray:
        """Try one move after another, each of a different parameter, and keep some.

        Move m sets ``parameters[indices[m]] = values[m]``, and stays if the objective rises by
        at most ``slack[m]``. Returns the rise that each move caused or would have caused.
        Unless `exact`, that of a rejected move may be a lower bound, which can be found sooner.
        """
        extra: np.ndarray | float = 0.0
        if self.loss.has_gradient:
            moved = parameters.copy()
            moved[indices] = values
            extra = (self.penalty.each(moved) - self.penalty.each(parameters))[indices]
        weight = self.rows.weight
        rises = self._try_moves(parameters, indices, values, (slack - extra) * weight, exact)
        return rises / weight + extra

    def em_step(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the objective at `parameters`, and the parameters after one step of EM."""
        raise DemarcateError(
            "EM fits densities, which only a mixture has. "
            "Train a network with LBFGS, Adam, GradientDescent or Annealing."
        )

    def on_rows(self, picks: np.ndarray) -> Self:
        """Return the same objective on a mini-batch."""
        return replace(self, rows=self.rows.take(picks))
