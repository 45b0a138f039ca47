"""A sketch's rules for people, as plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from demarcate.data.projection import formula
from demarcate.display import printable
from demarcate.sketch.combinations import And, Combination, Not
from demarcate.sketch.rules.program import held_categories, needed_shapes
from demarcate.sketch.shapes import Ellipse, Line, Polygon, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box, Ellipsoid

_SLOPE_DIGITS = 6
GAPS = "A test on a missing value does not hold."


class _Condition(NamedTuple):
    """Tests that must all hold, and how long they are together, counted in inequalities."""

    tests: list[str]
    length: int


class Text:
    """One line for each labelled shape, from the top one down, and then what they refer to."""

    less, at_most, at_least, times, minus = "<", "≤", "≥", "×", "-"
    #: A shape that others build on is called by its name once it takes more tests than this.
    most_repeated_tests = 8

    def __init__(self, sketch: Sketch) -> None:
        self._sketch, self._axes = sketch, sketch.axes_by_name
        self._named: dict[str, _Condition] = {}
        self._definitions: list[str] = []
        needed, conditions = needed_shapes(sketch), {}
        referred_to = {name for shape in sketch.shapes for name in shape.references}
        for at in (at for at in sketch.order if needed[at]):
            shape = sketch.shapes[at]
            conditions[at] = self._condition(shape)
            if shape.name and shape.name in referred_to:
                conditions[at] = self._named[shape.name] = self._shared(shape.name, conditions[at])
        self._cases = [
            (self.quoted(shape.label), conditions[at].tests)
            for at, shape in reversed(list(enumerate(sketch.shapes)))
            if shape.label is not None
        ]
        for axis in sketch.feature_axes:
            if not axis.is_plain and (not axis.categories or self._is_position(axis.name)):
                computed = formula(axis, axis.column, axis.over, bool(axis.compensation))
                self._definitions.append(
                    self._spaced(
                        self.name(axis.name), self.words("stands for"), self.words(computed)
                    )
                )

    def written(self) -> str:
        """Return the rules."""
        lines = list(self._branches([*self._cases, (self._otherwise(), [])]))
        if self._definitions:
            lines += ["where", *(f"  {definition}" for definition in self._definitions)]
        return "\n".join([*lines, GAPS])

    def _branches(self, cases: list[tuple[str, list[str]]]) -> Iterator[str]:
        """Yield the lines for cases of which the last has no tests.

        Neighbouring cases that begin with all the tests of the last of them are nested under it.
        """
        keyword = "if"
        while tests := cases[0][1]:
            last = 0
            for at, (_, own) in enumerate(cases):
                if own[:1] != tests[:1]:
                    break
                if all(earlier[: len(own)] == own for _, earlier in cases[:at]):
                    last = at
            label, shared = cases[last]
            yield f"{keyword} {self._all(shared)}:" + ("" if last else f" {label}")
            if last:
                inner = [(each, own[len(shared) :]) for each, own in cases[: last + 1]]
                yield from (f"    {line}" for line in self._branches(inner))
            cases, keyword = cases[last + 1 :], "else if"
        yield cases[0][0] if keyword == "if" else f"else: {cases[0][0]}"

    # The notation.

    def words(self, text: str) -> str:
        """Return ordinary words."""
        return printable(text)

    def name(self, name: str) -> str:
        """Return the name of a column or a shape, in brackets if it could be misread."""
        return self.words(name if re.fullmatch(r"[^\W\d]\w*", name) else f"[{name}]")

    def quoted(self, text: object) -> str:
        """Return a label or a category."""
        return self.words(f'"{text}"' if isinstance(text, str) else str(text))

    def number(self, value: float) -> str:
        """Return a number with all its digits and no more."""
        return repr(float(value) + 0.0).removesuffix(".0")

    def _spaced(self, *parts: str) -> str:
        return " ".join(parts)

    # The rules.

    def _otherwise(self) -> str:
        if self._sketch.otherwise is not None:
            return self.quoted(self._sketch.otherwise)
        return self.words(
            "the class of the nearest shape" if self._sketch.is_unnested else "no class"
        )

    def _is_position(self, name: str) -> bool:
        return any(name in x.features and not isinstance(x, Box) for x in self._sketch.shapes)

    def _shared(self, name: str, condition: _Condition) -> _Condition:
        if condition.length <= self.most_repeated_tests:
            return condition
        called = self._spaced(self.words("in"), self.name(name))
        self._definitions.append(
            self._spaced(called, self.words("means"), self._all(condition.tests))
        )
        return _Condition([called], 1)

    def _all(self, tests: Iterable[str], conjunction: str = "and") -> str:
        return self._spaced("", self.words(conjunction), "").join(tests)

    def _condition(self, shape: Shape) -> _Condition:
        if isinstance(shape, Combination):
            own = self._combined(shape)
        elif isinstance(shape, Box):
            own = _Condition(tests := list(self._box_tests(shape)), len(tests))
        elif isinstance(shape, Line):
            own = _Condition([self._beside(shape)], 1)
        else:
            own = _Condition([self._inside(shape)], self.most_repeated_tests + 1)
        parent = self._named[shape.within] if shape.within else _Condition([], 0)
        return _Condition(parent.tests + own.tests, parent.length + own.length)

    def _combined(self, shape: Combination) -> _Condition:
        def negated(text: str) -> str:
            return self._spaced(self.words("not"), f"({text})")

        tests = [self._all(self._named[name].tests) for name in shape.of]
        tests += [negated(self._all(self._named[name].tests)) for name in shape.negated]
        if not isinstance(shape, And):
            either = self._all((f"({x})" if len(tests) > 1 else x for x in tests), "or")
            tests = [negated(either) if isinstance(shape, Not) else f"({either})"]
        return _Condition(tests, sum(self._named[name].length for name in shape.of + shape.negated))

    def _box_tests(self, box: Box) -> Iterator[str]:
        for feature, low, high in zip(box.features, box.low, box.high, strict=True):
            name, axis = self.name(feature), self._axes[feature]
            if axis.categories:
                held = [self.quoted(x) for x in held_categories(axis, low, high)]
                listed = held[0] if len(held) == 1 else self._tuple(held)
                verb = self.words("is" if len(held) == 1 else "is one of")
                yield self._spaced(self.name(axis.column), verb, listed)
            elif high is not None:
                start = "" if low is None else f"{self.number(low)} {self.at_most} "
                yield f"{start}{name} {self.less} {self.number(high)}"
            elif low is not None:
                yield f"{name} {self.at_least} {self.number(low)}"
            else:
                yield self._spaced(name, self.words("is not missing"))

    def _beside(self, line: Line) -> str:
        # In decimal arithmetic, in which a line through round points has a round slope.
        (x0, y0), (x1, y1) = ([Fraction(repr(x)) for x in point] for point in line.points)
        x, y = map(self.name, line.features)
        if x0 == x1:
            return f"{x} {self.at_most if y1 > y0 else self.at_least} {self.number(float(x0))}"
        exact = (y1 - y0) / (x1 - x0)
        slope = Fraction(f"{float(exact):.{_SLOPE_DIGITS}g}")
        if slope == exact:
            offset = y0 - slope * x0
        else:  # Far from the line's points, a rounded slope would move it.
            offset, x = y0, f"({x}{self._added(-x0)})" if x0 else x
        term = x if abs(slope) == 1 else f"{self.number(float(abs(slope)))} {self.times} {x}"
        right = (self.minus + term if slope < 0 else term) + self._added(offset)
        sign = self.at_least if x1 > x0 else self.at_most
        return f"{y} {sign} {right if slope else self.number(float(offset))}"

    def _added(self, number: Fraction) -> str:
        sign = "+" if number > 0 else self.minus
        return f" {sign} {self.number(float(abs(number)))}" if number else ""

    def _inside(self, shape: Shape) -> str:
        parts = [self._tuple(map(self.name, shape.features)), self.words(f"is in the {shape.kind}")]
        if isinstance(shape, Polygon):
            return self._spaced(*parts, *map(self._numbers, shape.points))
        assert isinstance(shape, Ellipse | Ellipsoid)
        parts += [self.words("with center"), self._numbers(shape.center)]
        if isinstance(shape, Ellipse):
            parts += [self.words("and radii"), self._numbers(shape.radii), self.words("turned by")]
            return self._spaced(*parts, self.number(shape.angle), self.words("degrees"))
        parts += [self.words("and covariance"), self._tuple(map(self._numbers, shape.covariance))]
        parts += [self.words("to a squared distance of"), self.number(shape.distance_square)]
        return self._spaced(*parts)

    def _numbers(self, values: Sequence[float]) -> str:
        return self._tuple(map(self.number, values))

    def _tuple(self, parts: Iterable[str]) -> str:
        return f"({', '.join(parts)})"
