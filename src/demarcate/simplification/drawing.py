"""A tree of cuts as a sketch.

Each cut becomes a shape. The branch that it holds lies within that shape, and is painted over the
branch that it fails, so no shape is needed for the outside of another.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import count
from typing import Any

import numpy as np

from demarcate.data.inputs import Inputs
from demarcate.simplification.cuts import Cut, Inequality, Membership, Node
from demarcate.sketch import Axis, Box, Label, Line, Shape, Sketch


class TreeDrawing:
    """Draws a tree whose cuts refer to some `features` of a model, which have these `columns`."""

    def __init__(
        self, inputs: Inputs, features: np.ndarray, columns: np.ndarray, labels: Sequence[Label]
    ) -> None:
        self._inputs, self._features = inputs, features.tolist()
        self._columns, self._labels = columns, labels
        self._axes = {name: axis for name, axis in inputs.axes.items() if not axis.is_plain}
        self._names = (f"cut {number}" for number in count(1))

    def sketch(self, root: Node) -> Sketch:
        """Return the sketch that gives the tree's answers."""
        shapes = list(self._shapes(root, None))
        used = {name for shape in shapes for name in shape.features}
        axes = [axis for name, axis in self._axes.items() if name in used]
        return Sketch(shapes, self._labels[_default(root)], axes)

    def _shapes(self, node: Node, within: str | None) -> Iterator[Shape]:
        if node.cut is None:
            return
        fails, holds = node.children
        yield from self._shapes(fails, within)
        shape = self._shape(node.cut)
        # Where failing either of two thresholds gives the same answer, they are one box.
        while fails.cut is None and holds.cut and _is_leaf(holds.children[0], fails.label):
            if not (joined := _intersection(shape, self._shape(holds.cut))):
                break
            shape, holds = joined, holds.children[1]
        label = None if _is_leaf(fails, _default(holds)) else self._labels[_default(holds)]
        name = next(self._names) if holds.cut else None
        yield replace(shape, label=label, name=name, within=within)
        yield from self._shapes(holds, name)

    def _shape(self, cut: Cut) -> Shape:
        name = self._name(cut.column)
        if isinstance(cut, Membership):
            return Box(None, (self._category_axis(cut),), high=(len(cut.inside) - 0.5,))
        if cut.other is None:
            ends: Any = {"low" if cut.is_above else "high": (cut.offset,)}
            return Box(None, (name,), **ends)
        points: Any = _points(cut, self._columns[cut.other])
        return Line(None, (self._name(cut.other), name), points[:: 1 if cut.is_above else -1])

    def _name(self, column: int) -> str:
        return self._inputs.features[self._features[column]]

    def _category_axis(self, cut: Membership) -> str:
        """Return the name of an axis on which the categories that a cut holds come first."""
        column, known = self._name(cut.column), self._inputs.categories[self._features[cut.column]]
        order = tuple(known[code] for code in (*cut.inside, *cut.outside))
        for number in count(1):
            name = column if number == 1 else f"{column} ({number})"
            axis = Axis(name, column, categories=order)
            is_free = number == 1 or name not in self._inputs.features
            if is_free and self._axes.setdefault(name, axis) == axis:
                break
        return name


def _default(node: Node) -> int:
    """Return the label of a row that fails every cut."""
    return _default(node.children[0]) if node.cut else node.label


def _is_leaf(node: Node, label: int) -> bool:
    return node.cut is None and node.label == label


def _intersection(first: Shape, second: Shape) -> Box | None:
    """Return two boxes as one, if that has at most two features and holds anything."""
    features = tuple(dict.fromkeys(first.features + second.features))
    if not (isinstance(first, Box) and isinstance(second, Box)) or len(features) > 2:
        return None
    low, high = dict[str, float](), dict[str, float]()
    for box in (first, second):
        for name, start, end in zip(box.features, *box.ends.tolist(), strict=True):
            low[name], high[name] = max(start, low.get(name, start)), min(end, high.get(name, end))
    if any(low[name] > high[name] for name in features):
        return None
    ends = (tuple(None if np.isinf(x) else x for x in side.values()) for side in (low, high))
    return Box(None, features, *ends)


def _points(cut: Inequality, along: np.ndarray) -> list[tuple[float, float]]:
    """Return two round points of a line, from left to right, that span most values `along` it."""
    low, high = (Decimal(float(x)) for x in np.nanquantile(along, [0.05, 0.95]))
    step = Decimal(1).scaleb((high - low or abs(low)).adjusted())
    start = (low / step).to_integral_value() * step
    end = max((high / step).to_integral_value() * step, start + step)
    slope, offset = Decimal(repr(cut.slope)), Decimal(repr(cut.offset))
    return [(float(x) + 0.0, float(slope * x + offset)) for x in (start, end)]
