"""The record that annealing keeps of the states it passes through."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

_FLAT = 1e-14


@dataclass
class OptimaRecord:
    """The local optima of a run: states with a lower loss than the one before and the one after.

    A state is a parameter vector; `with_parameters` of the classifier turns it into a model.

    Attributes
    ----------
    costs : list of float
        The loss at every local optimum, in the order visited.
    optima : list of (float, ndarray)
        The loss and state of the `capacity` best optima, best first.
    best, last : ndarray
        The best state seen, optimum or not, and the state at which the run ended.
    best_cost, last_cost : float
    """

    capacity: int
    best: np.ndarray
    best_cost: float
    last: np.ndarray
    last_cost: float
    costs: list[float] = field(default_factory=list)
    optima: list[tuple[float, np.ndarray]] = field(default_factory=list)
    _falling: bool = False

    @classmethod
    def starting_at(cls, state: np.ndarray, cost: float, capacity: int) -> Self:
        """Return the record of a run that has not moved yet."""
        return cls(capacity, state.copy(), cost, state.copy(), cost)

    def follow_moves(
        self, indices: np.ndarray, values: np.ndarray, rises: np.ndarray, cost: float
    ) -> None:
        """Record a sweep's accepted one-parameter moves. `cost` is the loss after the last."""
        # A plain loop: on the few dozen moves of a sweep it is several times faster than NumPy.
        before, falling = cost - float(rises.sum()), self._falling
        for turn, rise in enumerate(rises.tolist()):
            if falling and rise > _FLAT:
                # Rounded, so that the sums cannot make an error rate of 0 slightly negative.
                self.costs.append(round(before, 14))
                if before < self._worst_kept():
                    state = self.last.copy()
                    state[indices[:turn]] = values[:turn]
                    self._keep(self.costs[-1], state)
            before += rise
            # A move that does not change the loss does not change `falling`.
            falling = rise < -_FLAT or (falling and rise <= _FLAT)
        self.last[indices] = values
        self._arrive(cost, falling)

    def follow_jump(self, state: np.ndarray, cost: float) -> None:
        """Record an accepted move of all parameters at once."""
        if self._falling and cost > self.last_cost:
            self.costs.append(self.last_cost)
            self._keep(self.last_cost, self.last.copy())
        self.last[:] = state
        self._arrive(cost, self._falling if cost == self.last_cost else cost < self.last_cost)

    def _arrive(self, cost: float, falling: bool) -> None:
        self.last_cost, self._falling = cost, falling
        if cost < self.best_cost:
            self.best, self.best_cost = self.last.copy(), cost

    def _worst_kept(self) -> float:
        return self.optima[-1][0] if len(self.optima) == self.capacity else math.inf

    def _keep(self, cost: float, state: np.ndarray) -> None:
        self.optima.append((cost, state))
        self.optima.sort(key=lambda optimum: optimum[0])
        del self.optima[self.capacity :]
        if cost < self.best_cost:
            self.best, self.best_cost = state, cost
