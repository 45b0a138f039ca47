"""`Sketch.predict` for one row, as steps of arithmetic and a list of cases.

Boxes, lines and polygons use the very operations of their `contains`, so that a row on a border
gets the same answer.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from demarcate.data.axes import FILE, Axis, axis_weights
from demarcate.data.classes import UNLABELLED
from demarcate.data.scales import HALLEY_STEPS, Biexponential, Scale
from demarcate.errors import DemarcateError
from demarcate.sketch import geometry
from demarcate.sketch.combinations import And, Combination, Not
from demarcate.sketch.rules.terms import Term, Value, clipped, joined, total, where
from demarcate.sketch.shapes import Ellipse, Line, Polygon, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box, Ellipsoid

# Up to these sizes, a position and a condition are repeated wherever they are used.
_SHORT_POSITION, _SHORT_CONDITION = 6, 150
# SQLite refuses much longer chains of operators.
_LONGEST_CHAIN = 100
_NEWTON_STEPS = 12
_COMPENSATE_FIRST = "Compensate the fluorescence values first, by their own file's matrix."
_MIRRORED = {">=": "<=", "<=": ">=", ">": "<", "==": "=="}


class Program:
    """The first of the `cases` whose condition holds gives the label, or else `otherwise` does.

    Attributes
    ----------
    columns : list of str
        Those that it reads. One that an axis compensates by the table's own matrix is taken to be
        compensated already.
    notes : list of str
        What a user of the code must know, for a comment. They have no text of the user's.
    steps : list of Term
        Intermediate results, each of which may refer to earlier ones.
    cases : list of (Term, int)
        Conditions, each with a position in the sketch's labels.
    otherwise : int
        Such a position, or `UNLABELLED`.
    """

    def __init__(self, sketch: Sketch) -> None:
        needed = needed_shapes(sketch)
        self.columns = sketch.columns()
        needs_matrix = any(axis.compensation == FILE for axis in sketch.feature_axes)
        self.notes = [_COMPENSATE_FIRST] if needs_matrix else []
        self.steps: list[Term] = []
        self._axes, self._positions = sketch.axes_by_name, dict[str, Term]()
        self._named: dict[str, Term] = {}
        conditions = {}
        for at in (at for at in sketch.order if needed[at]):
            shape = sketch.shapes[at]
            parents = [self._named[shape.within]] if shape.within else []
            conditions[at] = joined("and", [*parents, self._holds(shape)])
            if shape.name:
                conditions[at] = self._kept(conditions[at], _SHORT_CONDITION)
                self._named[shape.name] = conditions[at]
        labelled = [(at, x) for at, x in enumerate(sketch.shapes) if x.label is not None][::-1]
        cases = [(conditions[at], shape) for at, shape in labelled]
        self.otherwise = UNLABELLED
        if sketch.otherwise is not None:
            self.otherwise = sketch.classes.position(sketch.otherwise)
        elif sketch.is_unnested:
            cases += self._nearest([shape for _, shape in labelled], sketch.units())
        self.cases = [(holds, sketch.classes.position(shape.label)) for holds, shape in cases]

    def _kept(self, term: Term, longest: int = 1) -> Term:
        """Return a term that is to be used several times: as it is if short, and else as a step."""
        if term.size <= longest:
            return term
        self.steps.append(term)
        return Term("step", len(self.steps) - 1)

    # Axes.

    def _point(self, shape: Shape) -> list[Term]:
        return [self._on(name) for name in shape.features]

    def _on(self, name: str) -> Term:
        if name not in self._positions:
            self._positions[name] = self._kept(self._position(self._axes[name]), _SHORT_POSITION)
        return self._positions[name]

    def _position(self, axis: Axis) -> Term:
        if known := axis.categories:
            codes = (where(Term("among", axis.column, [x]), n, 0) for n, x in enumerate(known))
            return where(Term("among", axis.column, known), total(codes), math.nan)
        if axis.compensation == FILE:
            axis = replace(axis, compensation=None)
        value, *over = (
            total(weight * Term("column", self.columns[at]) for at, weight in weights.items())
            for weights in axis_weights([axis], self.columns, {})[0]
        )
        if over:
            a, b, c = axis.ratio
            # Even a factor of 1 stays, or SQL would divide whole numbers without the remainder.
            value = _quotient(self._kept(Term("*", a, value - b)), self._kept(over[0] - c))
        if axis.has_floor:
            value = clipped(self._kept(value), 0, None)
        value = self._scaled(value, axis.scale)
        return value if axis.clip == (None, None) else clipped(self._kept(value), *axis.clip)

    def _scaled(self, value: Term, scale: Scale) -> Term:
        if scale.kind == "linear":
            return (value + scale.A) / (scale.T + scale.A)
        if scale.kind == "log":
            value = self._kept(value)
            position = (Term("log10", value) - math.log10(scale.T)) / scale.M + 1
            return where(value > 0, position, where(value >= 0, -math.inf, math.nan))
        curve = scale.curve
        if curve.decay == 1:
            # Without the rounding errors of the curve's constants, this reads asinh(x / 150).
            cofactor, rate = (float(f"{x:.15g}") for x in (2 * curve.unit, curve.rate))
            return Term("asinh", value / cofactor) / rate + curve.zero
        value = self._kept(value)
        size = self._kept(Term("abs", value) / curve.unit)
        root = self._kept(where(size < math.inf, self._halley(size, curve), size))
        return where(value < 0, -1 * root, root) / curve.rate + curve.zero

    def _halley(self, heights: Term, curve: Biexponential) -> Term:
        """Do what `Biexponential.solve` does."""
        slope, decay = curve.slope, curve.decay
        t = self._least([Term("ln", heights + 1), heights / (1 + slope)])
        for _ in range(HALLEY_STEPS):
            rising = self._kept(Term("exp", t))
            falling = self._kept(slope * Term("exp", -decay * t))
            bent = (falling - slope) / -decay if decay else slope * t
            newton = self._kept((rising - 1 + bent - heights) / (rising + falling))
            bend = (rising - decay * falling) / (rising + falling)
            t = self._kept(t - newton / Term("-", 1, newton * bend / 2))
        return t

    # Shapes.

    def _holds(self, shape: Shape) -> Term:
        if isinstance(shape, Combination):
            operands = [self._named[name] for name in shape.of]
            operands += [Term("not", self._named[name]) for name in shape.negated]
            combined = self._chained("and" if isinstance(shape, And) else "or", operands)
            return Term("not", combined) if isinstance(shape, Not) else combined
        if isinstance(shape, Box):
            return self._chained("and", list(self._box_tests(shape)))
        point = self._point(shape)
        if isinstance(shape, Line):
            return _beside(">=", *shape.points, point)
        if isinstance(shape, Polygon):
            return self._in_polygon(shape, point)
        assert isinstance(shape, Ellipse | Ellipsoid)
        offsets = [x - center for x, center in zip(point, shape.center, strict=True)]
        if isinstance(shape, Ellipse):
            directions = (shape.semi_axes / shape.radii).T
            turned = zip(_transformed(directions, offsets), shape.radii, strict=True)
            return _squared_length([x / radius for x, radius in turned]) <= 1
        pulls = _transformed(np.linalg.inv(shape.covariance).T, offsets)
        return total(a * b for a, b in zip(offsets, pulls, strict=True)) <= shape.distance_square

    def _box_tests(self, box: Box) -> Iterator[Term]:
        for name, low, high in zip(box.features, box.low, box.high, strict=True):
            if (axis := self._axes[name]).categories:
                yield Term("among", axis.column, held_categories(axis, low, high))
                continue
            x = self._on(name)
            if low is not None:
                yield x >= low
            if high is not None:
                yield x < high
            if low is None and high is None:
                yield Term("==", x, x)

    def _in_polygon(self, polygon: Polygon, point: list[Term]) -> Term:
        ring, (x, y) = np.array(polygon.points), point
        edges = list(zip(polygon.points, polygon.points[1:] + polygon.points[:1], strict=True))
        directions = np.roll(ring, -1, axis=0) - ring
        turns = set(np.sign(geometry.cross(directions, np.roll(directions, -1, axis=0))).tolist())
        upward = [sorted(edge, key=lambda end: end[1]) for edge in edges]
        if not polygon.even_odd and turns in ({1}, {-1}):
            sides = (
                _beside(">=" if (low == start) == (turns == {1}) else "<=", low, high, point)
                for (start, _), (low, high) in zip(edges, upward, strict=True)
            )
            return self._chained("and", list(sides))
        crossings, touches = [], []
        for low, high in upward:
            left, right = sorted([low[0], high[0]])
            crossings.append(Term("and", y >= low[1], y < high[1], _beside(">", low, high, point)))
            within = y >= low[1], y <= high[1], x >= left, x <= right
            touches.append(Term("and", *within, _beside("==", low, high, point)))
        return self._chained("or", [self._chained("odd", crossings), *touches])

    def _chained(self, operator: str, conditions: list[Term]) -> Term:
        if len(conditions) <= _LONGEST_CHAIN:
            return joined(operator, conditions)
        starts = range(0, len(conditions), _LONGEST_CHAIN)
        parts = (joined(operator, conditions[at : at + _LONGEST_CHAIN]) for at in starts)
        return joined(operator, [self._kept(part) for part in parts])

    # The nearest shape.

    def _nearest(self, shapes: list[Shape], units: dict[str, float]) -> list[tuple[Term, Shape]]:
        distances = []
        for shape in shapes:
            point, own = self._point(shape), np.array([units[name] for name in shape.features])
            is_placed = joined("and", [Term("abs", x) < math.inf for x in point])
            distance = where(is_placed, self._distance(shape, point, own), math.inf)
            distances.append(self._kept(distance))
        least = self._least(distances)
        pairs = zip(distances, shapes, strict=True)
        return [(Term("and", own <= least, own < math.inf), shape) for own, shape in pairs]

    def _distance(self, shape: Shape, point: list[Term], units: np.ndarray) -> Term:
        """Do what `Shape.distance` does for a point outside."""

        def relative_to(origin: Sequence[float]) -> list[Term]:
            return [
                self._kept((x - at) / unit)
                for x, at, unit in zip(point, origin, units, strict=True)
            ]

        if isinstance(shape, Line):
            start, end = shape.outline()
            (x, y), (dx, dy) = relative_to(start), (end - start) / units
            return Term("abs", dx * y - dy * x) / np.hypot(dx, dy)
        if isinstance(shape, Ellipse):
            return self._to_ellipse(shape.semi_axes / units[:, None], relative_to(shape.center))
        assert isinstance(shape, Polygon)
        (x, y), ring = relative_to(shape.corners[0]), (shape.corners - shape.corners[0]) / units
        squares = []
        for x0, y0, dx, dy in np.hstack([ring, np.roll(ring, -1, axis=0) - ring]):
            u, v = x - x0, y - y0
            along = self._kept(clipped((u * dx + v * dy) / (dx * dx + dy * dy or 1), 0, 1))
            squares.append(_squared_length([u - along * dx, v - along * dy]))
        return Term("sqrt", self._least(squares))

    def _to_ellipse(self, semi_axes: np.ndarray, offsets: list[Term]) -> Term:
        """Do what `geometry.distance_to_ellipse` does."""
        directions, radii, _ = np.linalg.svd(semi_axes)
        tiny = geometry.TOLERANCE**2
        places = (self._kept(Term("abs", x) + tiny) for x in _transformed(directions.T, offsets))
        pairs = list(zip(np.maximum(radii, tiny), places, strict=True))
        t = clipped(-1 * self._least([-r * (p - r) for r, p in pairs]), 0, None)
        for _ in range(_NEWTON_STEPS):
            terms = [self._kept(_squared_length([r * p / (t + r * r)])) for r, p in pairs]
            whole = total(terms)
            rate = total(term / (t + r * r) for term, (r, _) in zip(terms, pairs, strict=True))
            t = clipped(self._kept(t + (Term("sqrt", whole) - 1) * whole / rate), 0, None)
        return t * Term("sqrt", _squared_length([p / (t + r * r) for r, p in pairs]))

    def _least(self, values: list[Term]) -> Term:
        if len(values) == 1:
            return self._kept(values[0])
        first, second = self._least(values[::2]), self._least(values[1::2])
        return self._kept(where(first < second, first, second))


def needed_shapes(sketch: Sketch) -> np.ndarray:
    """Return a mask of the shapes on which a row's label depends. There must be some."""
    is_labelled = np.array([shape.label is not None for shape in sketch.shapes])
    if not is_labelled.any():
        raise DemarcateError('No shape has a label for a rule to give. Give some a "label".')
    return sketch.with_dependencies(is_labelled)


def held_categories(axis: Axis, low: float | None, high: float | None) -> list[str]:
    """Return the categories between two ends of a box."""
    held = Box(None, (axis.name,), (low,), (high,)).contains(np.c_[: len(axis.categories)])
    return [category for category, is_held in zip(axis.categories, held, strict=True) if is_held]


def _beside(
    comparison: str, start: Sequence[float], end: Sequence[float], point: list[Term]
) -> Term:
    """Compare with 0 how far a point lies to the left of a line."""
    (x, y), (dx, dy) = point, map(_difference, end, start)
    if end[0] < start[0]:  # Changing both signs rounds nothing, and is easier to read.
        comparison, (dx, dy) = _MIRRORED[comparison], map(_difference, start, end)
    return Term(comparison, (y - start[1]) * dx, (x - start[0]) * dy)


def _quotient(top: Term, bottom: Term) -> Term:
    """Divide as floating point does, also by 0, where SQL and Python would not."""
    by_zero = where(top > 0, math.inf, where(top < 0, -math.inf, math.nan))
    return where(Term("==", bottom, 0), by_zero, top / bottom)


def _difference(a: float, b: float) -> Value:
    """Return a − b, or the subtraction itself if its result has a long tail of rounding errors."""
    if len(repr(a - b)) <= len(f"{a!r}-{b!r}"):
        return a - b
    return Term("-", a, b) if b > 0 else Term("+", a, -b)


def _transformed(matrix: np.ndarray, vector: list[Term]) -> list[Term]:
    return [total(w * x for w, x in zip(row, vector, strict=True) if w) for row in matrix]


def _squared_length(vector: list[Term]) -> Term:
    return total(x * x for x in vector)
