"""Nested gates for one class: a chain of cuts, all of which a row must pass.

A row that is let in gains its probability of the class, less a bar. Raising the bar step by step
trades completeness for purity, and at each step the cuts are refitted one at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from demarcate.simplification.cuts import Cut, Node, is_slanted
from demarcate.simplification.imitation import Imitation
from demarcate.simplification.rounding import rounded

# The bar's log odds rise from those of the class's prevalence, or lower, to the highest.
_LOWER_BY, _HIGHEST_BAR, _BAR_STEP, _HALVINGS = 3.0, 6.0, 1.0, 4
# Gates are judged after rounding, and the bar makes up for most of what that loses.
_DIGIT_PRICE = 10
# Of gates that are equal in the other measure, those that exceed the aim are better.
_TIE_BREAK = 0.01


class Aim(NamedTuple):
    """The class to gate, by its position, and any purity or completeness that it must reach."""

    target: int
    purity: float | None = None
    completeness: float | None = None

    def merit(self, purity: float, completeness: float) -> float:
        """Score gates: by the other measure if they reach the aim, and else by minus the shortfall.

        Without an aim, the score is the harmonic mean of the two.
        """
        if self.purity is not None:
            return _merit(purity, self.purity, completeness)
        if self.completeness is not None:
            return _merit(completeness, self.completeness, purity)
        return 2 * purity * completeness / (purity + completeness or 1)


class NestedCuts(NamedTuple):
    """A chain of cuts, with the bar that it was fitted for and its merit."""

    cuts: tuple[Cut, ...]
    bar: float
    merit: float

    def tree(self) -> Node:
        """Return the tree that gives the label 1 to the rows that pass, and 0 to the others."""
        node = Node(1)
        for cut in reversed(self.cuts):
            node = Node(0, cut, (Node(0), node))
        return node


@dataclass(frozen=True, eq=False)
class GateFitter:
    """Fits gates to `data`, and judges them on real rows.

    Attributes
    ----------
    columns : ndarray of shape (features, rows)
        The real rows.
    membership : ndarray of shape (rows,)
        1 for those of the class and 0 for the others; without labels, the model's probability.
    """

    data: Imitation
    aim: Aim
    columns: np.ndarray
    membership: np.ndarray

    def best(self, cuts: int) -> NestedCuts:
        """Return the gates of the highest merit, with at most so many cuts."""
        best = max(self._path(cuts), key=lambda gates: gates.merit)
        for halving in range(1, _HALVINGS + 1):
            bars = best.bar + _BAR_STEP / 2**halving * np.array([-1, 1])
            near = [self._refitted(best.cuts, cuts, bar) for bar in bars]
            best = max([best, *near], key=lambda gates: gates.merit)
        return best

    def scores(self, passing: np.ndarray) -> tuple[float, float]:
        """Return the purity and the completeness of gates that these real rows pass."""
        found = float(self.membership @ passing)
        return found / max(passing.sum(), 1), found / (self.membership.sum() or 1)

    def _path(self, cuts: int) -> Iterator[NestedCuts]:
        prevalence = self.data.gains[self.aim.target].sum() / self.data.gains.sum()
        lowest = min(logit(prevalence + 1e-9), 0) - _LOWER_BY
        chain: tuple[Cut, ...] = ()
        for bar in np.arange(lowest, _HIGHEST_BAR, _BAR_STEP):
            yield (gates := self._refitted(chain, cuts, bar))
            chain = gates.cuts

    def _refitted(self, start: tuple[Cut, ...], cuts: int, bar: float) -> NestedCuts:
        """Refit each cut in turn, on the rows that pass the others. A vacant place may get one."""
        gains = self.data.gains[self.aim.target] - expit(bar) * self.data.gains.sum(axis=0)
        data = replace(self.data, gains=np.array([np.zeros_like(gains), gains]))
        chain: list[Cut | None] = [*start, *[None] * (cuts - len(start))]
        for place, present in enumerate(chain):
            others = [cut for at, cut in enumerate(chain) if cut and at != place]
            rows = np.flatnonzero(_passing(others, data.columns))
            chain[place] = _best_cut(data, rows, present)
        # The cut that turns most rows away comes first, as it would on a sorter.
        kept = sorted(filter(None, chain), key=lambda cut: cut.holds(self.columns).sum())
        return NestedCuts(
            tuple(kept), bar, self.aim.merit(*self.scores(_passing(kept, self.columns)))
        )


def _merit(reached: float, wanted: float, other: float) -> float:
    return other + _TIE_BREAK * reached if reached >= wanted else reached - wanted


def _best_cut(data: Imitation, rows: np.ndarray, present: Cut | None) -> Cut | None:
    """Return the best for some rows of no cut, the present one, and a new one."""
    columns, advantages = data.columns.take(rows, axis=1), data.gains[1][rows]

    def worth(cut: Cut | None) -> float:
        if cut is None:
            return advantages.sum()
        return advantages @ cut.holds(columns) - data.price * (1 + is_slanted(cut))

    options = [None, present]
    if split := data.best_split(rows, advantages):
        new = max(split.cut, split.cut.opposite(), key=worth)
        options.append(rounded(new, columns, advantages, _DIGIT_PRICE * data.price))
    return max(options, key=worth)


def _passing(cuts: list[Cut], columns: np.ndarray) -> np.ndarray:
    passing = np.ones(columns.shape[1], bool)
    for cut in cuts:
        passing &= cut.holds(columns)
    return passing
