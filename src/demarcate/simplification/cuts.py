"""Cuts, and trees of them. A cut does not hold a row that has a gap in one of its columns.

Values come as `columns` of shape (features, rows), with codes for categories.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Inequality(NamedTuple):
    """column ≥ offset + slope · other, or else the opposite. Without `other` it is a threshold."""

    column: int
    offset: float
    is_above: bool
    other: int | None = None
    slope: float = 0.0

    @property
    def columns(self) -> list[int]:
        """The one or two that it reads."""
        return [self.column] if self.other is None else [self.column, self.other]

    def heights(self, columns: np.ndarray) -> np.ndarray:
        """Return the values that are compared with `offset`."""
        if self.other is None:
            return columns[self.column]
        return columns[self.column] - self.slope * columns[self.other]

    def holds(self, columns: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that pass. As in a sketch, a line belongs to either side."""
        heights = self.heights(columns)
        if self.is_above:
            return heights >= self.offset
        return heights < self.offset if self.other is None else heights <= self.offset

    def opposite(self) -> "Inequality":
        """Return the cut that holds the other side."""
        return self._replace(is_above=not self.is_above)


class Membership(NamedTuple):
    """A text column has one of the categories `inside`, and so none of those `outside`."""

    column: int
    inside: tuple[int, ...]
    outside: tuple[int, ...]

    @property
    def columns(self) -> list[int]:
        """The one that it reads."""
        return [self.column]

    def holds(self, columns: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that pass."""
        return np.isin(columns[self.column], self.inside)

    def opposite(self) -> "Membership":
        """Return the cut that holds the other categories."""
        return Membership(self.column, self.outside, self.inside)

    def narrowed(self, columns: np.ndarray) -> "Membership":
        """Return the cut that holds the same of these rows, and no category that they lack."""
        inside = tuple(np.intersect1d(self.inside, columns[self.column]).astype(int).tolist())
        outside = tuple(sorted({*self.inside, *self.outside} - {*inside}))
        return Membership(self.column, inside, outside) if inside else self


Cut = Inequality | Membership


def is_slanted(cut: Cut | None) -> bool:
    """Tell whether a cut needs a second column."""
    return cut is not None and len(cut.columns) > 1


@dataclass(eq=False)
class Node:
    """A leaf, which gives its `label`, or a cut with the `children` that it fails and holds."""

    label: int = 0
    cut: Cut | None = None
    children: tuple["Node", ...] = ()

    def nodes(self) -> Iterator["Node"]:
        """Yield this node and all below it, each before its children."""
        yield self
        for child in self.children:
            yield from child.nodes()

    @property
    def size(self) -> int:
        """The number of cuts."""
        return sum(node.cut is not None for node in self.nodes())

    def answers(self, columns: np.ndarray) -> np.ndarray:
        """Return each row's label."""
        if self.cut is None:
            return np.full(columns.shape[1], self.label)
        fails, holds = (child.answers(columns) for child in self.children)
        return np.where(self.cut.holds(columns), holds, fails)
