"""All the numbers of a sketch as one flat vector, in which what the shapes share stays shared."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from itertools import pairwise, permutations, product

import numpy as np

from demarcate.sketch import geometry
from demarcate.sketch.checks import locked_parts
from demarcate.sketch.geometry import Array
from demarcate.sketch.refining.edges import RESOLUTION, numbers_of, with_numbers
from demarcate.sketch.shapes import Line, Polygon, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box

# A vertex lies on an edge if it is this near, in the shape's units.
_ON_EDGE = 1e-9
_ENDLESS = -np.inf, np.inf


class Coordinates:
    """Maps a vector of moves, which is zero for the drawing, to each shape's numbers.

    Equal ends of boxes are one number, and so are equal vertices, and a vertex on a box's side and
    that side. So is an edge that runs along such a side. A vertex that lies on another shape's edge
    stays at its place along that edge.

    Parameters
    ----------
    units : list of ndarray
        For each shape, a length for each of its features. Moves are measured in them.
    lock : collection of str
        Shapes and axes that stay, beside the locked shapes and all that those build on.

    Attributes
    ----------
    locked : ndarray of bool
        A mask of the shapes that stay.
    """

    def __init__(self, sketch: Sketch, units: list[Array], lock: Collection[str]) -> None:
        self._sketch = sketch
        shapes, axes = locked_parts(sketch, lock)
        self.locked = sketch.with_dependencies(np.isin(range(len(sketch.shapes)), list(shapes)))
        numbers = [numbers_of(shape) for shape in sketch.shapes]
        self._on_boxes = set(_on_boxes(sketch.shapes))
        known: dict[Hashable, int] = {}
        self._places = [
            np.array([known.setdefault(key, len(known)) for key in self._keys(at, own)], int)
            for at, own in enumerate(numbers)
        ]
        self._places = [x.reshape(own.shape) for x, own in zip(self._places, numbers, strict=True)]
        self._drawn, self._units = np.zeros(len(known)), np.full(len(known), np.inf)
        is_free = np.ones(len(known), bool)
        for at, (shape, places) in enumerate(zip(sketch.shapes, self._places, strict=True)):
            self._drawn[places] = numbers[at]
            self._units[places] = np.minimum(self._units[places], units[at])
            is_free[places] &= np.isin(shape.features, list(axes), invert=True) & ~self.locked[at]
        self._is_free = is_free & np.isfinite(self._drawn)
        self._junctions = np.reshape(list(self._junction_rows(units)), (-1, len(known)))
        self._junctions *= np.where(self._is_free, self._units, 0)
        self._correction = np.linalg.pinv(self._junctions, rtol=_ON_EDGE)

    @property
    def size(self) -> int:
        """The length of a vector of moves."""
        return len(self._drawn)

    def numbers(self, moves: Array) -> list[Array]:
        """Return each shape's numbers."""
        values = self._drawn + self._allowed(moves) * self._units
        return [values[places] for places in self._places]

    def pull_back(self, gradients: list[Array]) -> Array:
        """Turn a gradient for each shape's numbers into one for the moves."""
        places, slopes = (np.concatenate(x, axis=None) for x in (self._places, gradients))
        return self._allowed(np.bincount(places, slopes, self.size) * self._units)

    def sketch(self, moves: Array) -> Sketch:
        """Return the sketch with round numbers. This raises if some shape has become invalid."""
        moves = self._allowed(moves)
        decimals = -np.floor(np.log10(RESOLUTION * self._units)).astype(int)
        exact = zip((self._drawn + moves * self._units).tolist(), decimals.tolist(), strict=True)
        has_moved = abs(moves) > RESOLUTION / 10
        values = np.where(has_moved, [round(*pair) + 0.0 for pair in exact], self._drawn)
        # Rounding has taken vertices off the edges that they lie on.
        moves[has_moved] = (values[has_moved] - self._drawn[has_moved]) / self._units[has_moved]
        back = self._correction @ (self._junctions @ (moves * has_moved)) * self._units
        values = np.where(back != 0, [float(f"{x:.15g}") for x in values - back], values)
        pairs = zip(self._sketch.shapes, self._places, strict=True)
        return self._sketch.with_shapes([with_numbers(shape, values[at]) for shape, at in pairs])

    def _allowed(self, moves: Array) -> Array:
        """Project onto the moves that keep the locks and the junctions."""
        moves = moves * self._is_free
        return (moves - self._correction @ (self._junctions @ moves)) * self._is_free

    def _keys(self, at: int, numbers: Array) -> Iterator[Hashable]:
        """Yield a key for each number of a shape. Numbers with equal keys are one."""
        shape = self._sketch.shapes[at]
        for row, values in enumerate(numbers.tolist()):
            point = dict(zip(shape.features, values, strict=True))
            for name, value in point.items():
                vertex = name, frozenset(point.items())
                if isinstance(shape, Polygon | Line) and vertex not in self._on_boxes:
                    yield vertex
                elif isinstance(shape, Polygon | Line | Box):
                    yield name, value
                else:
                    yield name, at, row

    def _junction_rows(self, units: list[Array]) -> Iterator[Array]:
        """Yield linear functions of the numbers that are 0 while a vertex stays on an edge."""
        shapes = self._sketch.shapes
        outlined = [at for at, shape in enumerate(shapes) if isinstance(shape, Polygon | Line)]
        for at in outlined:
            others = [self._places_on(other, shapes[at]) for other in outlined if other != at]
            vertices = np.unique(np.vstack([np.empty((0, 2), int), *others]), axis=0)
            is_line = isinstance(shapes[at], Line)
            for start, end in pairwise([*self._places[at], *self._places[at][: int(not is_line)]]):
                edge = (self._drawn[end] - self._drawn[start]) / units[at]
                offsets = (self._drawn[vertices] - self._drawn[start]) / units[at]
                along = offsets @ edge / (edge @ edge + 1e-300)
                is_on = abs(geometry.cross(edge, offsets)) < _ON_EDGE * np.hypot(*edge)
                is_on &= is_line | ((along > 0) & (along < 1))
                for vertex, fraction in zip(vertices[is_on], along[is_on], strict=True):
                    for places, unit in zip(
                        np.transpose([vertex, start, end]), units[at], strict=True
                    ):
                        yield np.bincount(places, [-1, 1 - fraction, fraction], self.size) / unit

    def _places_on(self, at: int, shape: Shape) -> np.ndarray:
        """Return the places of a shape's vertices, if it lies in the plane of another `shape`."""
        features = self._sketch.shapes[at].features
        if {*features} != {*shape.features}:
            return np.empty((0, 2), int)
        return self._places[at][:, [features.index(name) for name in shape.features]]


def _on_boxes(shapes: Sequence[Shape]) -> Iterator[tuple[str, frozenset]]:
    """Yield each vertex that lies on a box's side, or whose edge does, with that side's feature."""
    boxes = [
        dict(zip(x.features, x.ends.T.tolist(), strict=True)) for x in shapes if isinstance(x, Box)
    ]
    for shape in (x for x in shapes if isinstance(x, Polygon | Line)):
        points = [dict(zip(shape.features, point, strict=True)) for point in shape.points]
        pieces = [*zip(points, points, strict=True), *pairwise([*points, points[0]])]
        for (start, end), (name, other) in product(pieces, permutations(shape.features)):
            low, high = sorted([start[other], end[other]])
            if isinstance(shape, Line) and low < high:
                low, high = _ENDLESS
            spans = [x.get(other, _ENDLESS) for x in boxes if start[name] in x.get(name, ())]
            if start[name] == end[name] and any(a <= high and low <= b for a, b in spans):
                yield from ((name, frozenset(point.items())) for point in (start, end))
