"""The record that annealing keeps of the states it passes through."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np


@dataclass
class OptimaRecord:
    """The local optima of a run: states that beat the one before and the one after.

    A state is a parameter vector; `with_parameters` of the classifier turns it into a model.

    Attributes
    ----------
    costs : list of float
        The cost of every local optimum, in the order of their visits.
    optima : list of (float, ndarray)
        The cost and state of the `capacity` lowest, best first.
    best, last : ndarray
        The lowest state seen, optimum or not, and the state at which the walk ended.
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
        """Return the record of a walk that has not moved yet."""
        return cls(capacity, state.copy(), cost, state.copy(), cost)

    def follow_moves(
        self, indices: np.ndarray, values: np.ndarray, rises: np.ndarray, cost: float
    ) -> None:
        """Follow a sweep's accepted moves, each of one parameter, which ended at `cost`."""
        # Rounded, so that the sums cannot make an error rate of 0 slightly negative.
        before = (cost - rises[::-1].cumsum()[::-1]).round(14)
        # Moves that leave the cost as it is neither make nor break an optimum.
        changing = np.flatnonzero(np.abs(rises) > 1e-14)
        falling = np.concatenate([[self._falling], rises[changing] < 0])
        turns = changing[falling[:-1] & ~falling[1:]]
        self.costs += before[turns].tolist()
        for turn in turns[before[turns] < self._worst_kept()]:
            state = self.last.copy()
            state[indices[:turn]] = values[:turn]
            self._keep(float(before[turn]), state)
        self.last[indices] = values
        self._arrive(cost, bool(falling[-1]))

    def follow_jump(self, state: np.ndarray, cost: float) -> None:
        """Follow an accepted move of all parameters at once."""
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
