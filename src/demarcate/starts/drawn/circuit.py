"""A sketch's logic as layers of AND gates over the convex pieces of its shapes.

Nesting, and/or/not and the order of painting are all conjunctions of pieces and of other gates,
some of them negated. One unit of a network can compute such a gate.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from demarcate.limits import MAX_PARAMETERS, check_limit
from demarcate.sketch import And, Ellipsoid, Not, Or, Sketch
from demarcate.sketch.painting import coverings
from demarcate.sketch.shapes import Shape

#: The number of a piece or a gate, or that number's complement, ~n, for its negation.
Literal = int


class Gates(NamedTuple):
    """A layer of gates. Each is on where `inputs @ signs` reaches the number that it `needs`."""

    signs: np.ndarray
    needs: np.ndarray


class Circuit:
    """The gates that tell where each shape shows.

    A labelled shape shows where it holds a row and no later shape of another label does. A shape
    without a label shows wherever it holds a row.

    Parameters
    ----------
    pieces : list of int
        Each shape's number of convex pieces. They are numbered in the order of the shapes. An
        ellipsoid's one piece stands for its outside.
    wanted : iterable of int
        The positions of the shapes that are asked about.

    Attributes
    ----------
    depth : int
        The layers of gates that it takes.
    """

    def __init__(self, sketch: Sketch, pieces: Sequence[int], wanted: Iterable[int]) -> None:
        self._sketch = sketch
        self._places = {shape.name: at for at, shape in enumerate(sketch.shapes)}
        self._pieces = sum(pieces)
        # The pieces come first among the gates, at level 0 and without operands.
        self._operands: list[frozenset[Literal]] = [frozenset()] * self._pieces
        self._levels = [0] * self._pieces
        self._numbers: dict[frozenset[Literal], int] = {}
        ends = np.cumsum([0, *pieces]).tolist()
        pieces_of = [range(start, end) for start, end in pairwise(ends)]

        # For each shape, the literal that is true for the rows that it holds.
        self._holds: dict[int, Literal] = {}
        for at in sketch.order:
            inside = self._inside(sketch.shapes[at], pieces_of[at])
            self._holds[at] = self._all([inside, *self._parent(at)])

        covered = coverings(sketch)
        self._outputs: list[tuple[int, int]] = []
        for at in wanted:
            uncovered = [~self._holds[later] for later in np.flatnonzero(covered[at]).tolist()]
            # A labelled shape's pieces go to the output one by one, which saves a layer.
            by_piece = pieces[at] > 1 and sketch.shapes[at].label is not None
            parts = pieces_of[at] if by_piece else [self._holds[at]]
            for part in parts:
                shown = self._all([part, *self._parent(at), *uncovered])
                self._outputs.append((at, self._gate([shown]) if shown < 0 else shown))
        self.depth = max((self._levels[gate] for _, gate in self._outputs), default=0)

    def layers(self) -> tuple[list[Gates], np.ndarray]:
        """Return the layers, and which shape each unit of the last shows, as (units, shapes)."""
        units = [[*dict.fromkeys(gate for _, gate in self._outputs)]]
        for level in range(self.depth, 1, -1):
            below = {max(x, ~x) for gate in units[0] for x in self._inputs(gate, level)}
            units.insert(0, sorted(below))
        units = [[*range(self._pieces)], *units[: self.depth]]
        layers = []
        for level, gates in enumerate(units[1:], 1):
            rows = {gate: row for row, gate in enumerate(units[level - 1])}
            check_size(len(rows) * len(gates))
            signs, needs = np.zeros((len(rows), len(gates))), np.zeros(len(gates))
            for column, gate in enumerate(gates):
                for literal in self._inputs(gate, level):
                    if literal >= 0:
                        signs[rows[literal], column] += 1
                        needs[column] += 1
                    else:
                        signs[rows[~literal], column] -= 1
            layers.append(Gates(signs, needs))
        shown = np.zeros((len(units[-1]), len(self._sketch.shapes)))
        for at, gate in self._outputs:
            shown[units[-1].index(gate), at] = 1
        return layers, shown

    def _inside(self, shape: Shape, pieces: range) -> Literal:
        """Return the literal for the inside of a shape, whatever its parent."""
        if isinstance(shape, Ellipsoid):
            operands = [self._gate([~pieces.start])]
        elif isinstance(shape, And | Or | Not):
            operands = [self._holds[self._places[name]] for name in shape.of]
            operands += [~self._holds[self._places[name]] for name in shape.negated]
        else:
            operands = list(pieces)
        if isinstance(shape, And):
            return self._all(operands)
        # By De Morgan's law, a union is the negation of "in none of them".
        in_none = self._all(~operand for operand in operands)
        return in_none if isinstance(shape, Not) else ~in_none

    def _parent(self, at: int) -> list[Literal]:
        """Return the literal of a shape's parent, if it has one."""
        parent = self._sketch.parents[at]
        return [] if parent is None else [self._holds[parent]]

    def _inputs(self, gate: int, level: int) -> Iterable[Literal]:
        """Return what a gate reads in some layer. Above its own, it is only passed on."""
        return self._operands[gate] if self._levels[gate] == level else [gate]

    def _all(self, literals: Iterable[Literal]) -> Literal:
        """Return a conjunction. Those inside it are merged into it, so they need no layer."""
        if len(given := set(literals)) == 1:
            return given.pop()
        gates = {x for x in given if x >= self._pieces}
        return self._gate((given - gates).union(*(self._operands[x] for x in gates)))

    def _gate(self, literals: Iterable[Literal]) -> int:
        if (operands := frozenset(literals)) not in self._numbers:
            self._numbers[operands] = len(self._operands)
            self._operands.append(operands)
            self._levels.append(1 + max((self._levels[max(x, ~x)] for x in operands), default=0))
        return self._numbers[operands]


def check_size(weights: int) -> None:
    """Refuse a sketch that takes too many weights."""
    advice = "Use fewer or simpler shapes, name an `otherwise` class, or fit a mixture."
    check_limit(weights, MAX_PARAMETERS, "weights for the sketch", advice)
