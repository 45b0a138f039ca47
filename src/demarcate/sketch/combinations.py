"""Shapes made of other shapes: and, or, not."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from demarcate.limits import MAX_SKETCH_VERTICES
from demarcate.sketch.geometry import Array
from demarcate.sketch.shapes import Name, Shape

Mask = NDArray[np.bool_]
Names = Annotated[
    tuple[Name, ...],
    Field(max_length=MAX_SKETCH_VERTICES),
    BeforeValidator(lambda names: (names,) if isinstance(names, str) else names),
]


@dataclass(frozen=True)
class Combination(Shape):
    """What `And`, `Or` and `Not` share. They have no features of their own.

    Parameters
    ----------
    label, name, within, locked
        As for `Shape`.
    of : str or list of str
        The names of other shapes. Each stands for the rows that it holds within its parents.
    negated : str or list of str
        Names of further shapes, each of which stands for all the rows that it does not hold.
    """

    features: tuple[Name, ...] = field(default=(), init=False, repr=False)
    of: Names = ()
    negated: Names = ()

    @property
    def n_vertices(self) -> int:
        return len(self.of) + len(self.negated)

    @property
    def references(self) -> tuple[str, ...]:
        return (*super().references, *self.of, *self.negated)

    def bounds(self) -> Array:
        return np.empty((2, 0))

    def combine(self, membership: Mapping[str, Mask]) -> Mask:
        """Return which rows it holds, apart from `within`, given the other shapes' by name."""
        return self._reduce(
            [membership[x] for x in self.of] + [~membership[x] for x in self.negated]
        )

    @abstractmethod
    def _reduce(self, operands: list[Mask]) -> Mask: ...

    def _check_geometry(self) -> None:
        if not self.n_vertices:
            raise self._fault('it combines nothing. Give the names of other shapes as "of"')

    def _contains(self, points: Array) -> Mask:
        raise self._fault("it depends on other shapes. Ask the sketch for its members")


@dataclass(frozen=True)
class And(Combination):
    """The rows in all of some shapes: ``And(label, of, negated=())``. See `Combination`."""

    kind = "and"

    def _reduce(self, operands: list[Mask]) -> Mask:
        return np.logical_and.reduce(operands)


@dataclass(frozen=True)
class Or(Combination):
    """The rows in any of some shapes: ``Or(label, of, negated=())``. See `Combination`."""

    kind = "or"

    def _reduce(self, operands: list[Mask]) -> Mask:
        return np.logical_or.reduce(operands)


@dataclass(frozen=True)
class Not(Combination):
    """The rows in none of some shapes: ``Not(label, of)``. See `Combination`."""

    kind = "not"

    def _reduce(self, operands: list[Mask]) -> Mask:
        return ~np.logical_or.reduce(operands)
