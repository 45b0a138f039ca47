"""A sketch's logic as layers of AND gates over the convex pieces of its shapes.

Nesting, and/or/not and the order of painting are all conjunctions of pieces and of other gates,
some of them negated. One unit of a network can compute such a gate.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from demarcate.limits import MAX_PARAMETERS, check_limit
from demarcate.sketch import And, Ellipsoid, Not, Or, Sketch
from demarcate.sketch.painting import coverings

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
        self._pieces, ends = sum(pieces), np.cumsum([0, *pieces]).tolist()
        self._operands: list[frozenset[Literal]] = [frozenset()] * self._pieces
        self._numbers: dict[frozenset[Literal], int] = {}
        self._levels = [0] * self._pieces
        shapes, held = sketch.shapes, dict[int, Literal]()
        places = {shape.name: at for at, shape in enumerate(shapes)}

        def parent(at: int) -> list[Literal]:
            return [] if shapes[at].within is None else [held[places[shapes[at].within]]]

        for at in sketch.order:
            shape, operands = shapes[at], [*range(ends[at], ends[at + 1])]
            if isinstance(shape, Ellipsoid):
                operands = [self._gate([~ends[at]])]
            elif isinstance(shape, And | Or | Not):
                operands = [held[places[name]] for name in shape.of]
                operands += [~held[places[name]] for name in shape.negated]
            own = self._all(operands if isinstance(shape, And) else (~x for x in operands))
            held[at] = self._all([own if isinstance(shape, And | Not) else ~own, *parent(at)])
        covered, self._outputs = coverings(sketch), list[tuple[int, int]]()
        for at in wanted:
            uncovered = [~held[later] for later in np.flatnonzero(covered[at]).tolist()]
            # A labelled shape's pieces go to the output one by one, which saves a layer.
            by_piece = pieces[at] > 1 and shapes[at].label is not None
            for part in range(ends[at], ends[at + 1]) if by_piece else [held[at]]:
                shown = self._all([part, *parent(at), *uncovered])
                self._outputs.append((at, self._gate([shown]) if shown < 0 else shown))
        self.depth = max((self._levels[gate] for _, gate in self._outputs), default=0)
        self._shapes = len(shapes)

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
                    signs[rows[max(literal, ~literal)], column] += 1 if literal >= 0 else -1
                    needs[column] += literal >= 0
            layers.append(Gates(signs, needs))
        shown = np.zeros((len(units[-1]), self._shapes))
        for at, gate in self._outputs:
            shown[units[-1].index(gate), at] = 1
        return layers, shown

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
