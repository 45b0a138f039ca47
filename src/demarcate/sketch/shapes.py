"""What all shapes share, and those that are drawn in a plane: polygon, ellipse and line."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cache, cached_property
from operator import length_hint
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PlainValidator,
    StrictBool,
    StrictStr,
    create_model,
)

from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_SKETCH_VERTICES, check_limit
from demarcate.sketch import geometry, pieces
from demarcate.sketch.geometry import Array
from demarcate.storage import validated

# Within this range, products of two lengths neither overflow nor underflow.
_LARGEST = 1e100


def _moderate(number: float) -> float:
    if abs(number) > _LARGEST:
        raise ValueError(f"a number may be at most {_LARGEST:g} in size")
    return number


def _few(points: object) -> object:
    check_limit(length_hint(points), MAX_SKETCH_VERTICES, "vertices", "Simplify the polygon.")
    return points


def _label(label: object) -> object:
    label = label.item() if isinstance(label, np.generic) else label
    number = isinstance(label, int) or (isinstance(label, float) and math.isfinite(label))
    if not (number or (isinstance(label, str) and label.strip())):
        raise ValueError("a label must be a finite number or some text")
    return label


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("a name must not be blank")
    return name


Name = Annotated[StrictStr, AfterValidator(_not_blank)]
Label = Annotated[str | int | float, PlainValidator(_label)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), AfterValidator(_moderate)]
Pair = tuple[Number, Number]


@dataclass(frozen=True)
class Shape(ABC):
    """A set of rows, defined by their positions on some axes.

    Methods take `points` of shape (rows, features), and know nothing of `within`.

    Parameters
    ----------
    label : str, number or None
        The class of its rows. A shape without one only serves other shapes, or is counted.
    features : tuple of str
        Columns, or axes of the sketch. The shape's numbers are positions on them.
    name : str, optional
        What other shapes, and `Sketch.members`, call it.
    within : str, optional
        The name of its parent. It holds only rows that the parent holds.
    locked : bool
        Whether training must leave the shape as it is.
    """

    kind: ClassVar[str]
    label: Label | None
    features: tuple[Name, ...]
    _: KW_ONLY
    name: Name | None = None
    within: Name | None = None
    locked: StrictBool = False

    def __post_init__(self) -> None:
        # Validation also turns lists and arrays into tuples, so that shapes compare and hash.
        vars(self).update(validated(_schema(type(self)), vars(self), self.title))
        if twice := [name for name, count in Counter(self.features).items() if count > 1]:
            raise self._fault(f"it uses the column {quoted(twice[0])} twice. Name different ones")
        self._check_geometry()

    @property
    def title(self) -> str:
        """How messages refer to the shape, such as 'polygon "a"'."""
        return title(self.kind, self.name, self.label)

    @property
    def references(self) -> tuple[str, ...]:
        """The names of the shapes that it depends on."""
        return () if self.within is None else (self.within,)

    @property
    def n_vertices(self) -> int:
        """The number of vertices that count toward a sketch's limit."""
        return len(self.outline())

    def to_dict(self) -> dict[str, Any]:
        """Return the shape's entry in a sketch file."""
        entry: dict[str, Any] = {"kind": self.kind}
        for key in entry_keys(type(self)):
            value = getattr(self, key)
            # False is a label like any other, and elsewhere it is the default.
            is_default = value is None or value == () or (value is False and key != "label")
            if not is_default:
                entry[key] = _lists(value)
        return entry

    def bounds(self) -> Array:
        """Return the lowest and the highest position on each feature, of shape (2, features)."""
        outline = self.outline()
        return np.array([outline.min(axis=0), outline.max(axis=0)])

    def contains(self, points: ArrayLike) -> NDArray[np.bool_]:
        """Return which points are inside the shape or on its outline."""
        return self._contains(np.asarray(points, dtype=float))

    def distance(self, points: ArrayLike, units: ArrayLike = (1.0, 1.0)) -> Array:
        """Return each point's distance to the shape (0 inside), dividing columns by `units`."""
        rows = np.asarray(points, dtype=float)
        outside = ~self._contains(rows)
        distances = np.zeros(len(rows))
        distances[outside] = self._distance(rows[outside], np.asarray(units, dtype=float))
        return distances

    def outline(self) -> Array:
        """Return a (points, 2) path with the shape on its left. Only a line's is not closed."""
        raise self._fault("it has no outline in a plane")

    @abstractmethod
    def _check_geometry(self) -> None: ...

    @abstractmethod
    def _contains(self, points: Array) -> NDArray[np.bool_]: ...

    def _distance(self, outside: Array, units: Array) -> Array:
        raise self._fault("distances are measured to polygons, ellipses and lines only")

    def _fault(self, problem: str) -> DemarcateError:
        return DemarcateError(f"{self.title}: {problem}.")


@dataclass(frozen=True)
class Polygon(Shape):
    """A polygon, convex or not. Its edges belong to it.

    Parameters
    ----------
    label, name, within, locked
        As for `Shape`.
    features : (str, str)
        The horizontal and the vertical axis.
    points : array-like of shape (vertices, 2)
        In either direction. Repeated, closing and collinear vertices are allowed.
    even_odd : bool
        Allow edges that cross or touch. A point is then inside if a ray from it crosses an odd
        number of edges.
    """

    kind = "polygon"
    features: tuple[Name, Name]
    points: Annotated[tuple[Pair, ...], BeforeValidator(_few)]
    even_odd: StrictBool = field(default=False, kw_only=True)

    @property
    def n_vertices(self) -> int:
        return len(self.points)

    @property
    def corners(self) -> Array:
        """The vertices at which the outline turns, anticlockwise, of shape (corners, 2)."""
        ring = np.array(self.points)[slice(None) if self.even_odd else self._turning]
        return ring if geometry.signed_area(geometry.to_unit_square(ring)) > 0 else ring[::-1]

    def convex_pieces(self) -> list[Array]:
        """Return convex polygons, each anticlockwise and of shape (corners, 2), that tile this one.

        Their corners are among `corners`, and the cuts do not depend on the columns' units.
        """
        if self.even_odd:
            raise self._fault("its edges may cross. Draw it as polygons whose edges do not")
        return pieces.convex_pieces(self.corners)

    def outline(self) -> Array:
        corners = self.corners
        return np.vstack([corners, corners[:1]])

    @cached_property
    def _turning(self) -> list[int]:
        return geometry.turning_points(geometry.to_unit_square(np.array(self.points)))

    def _check_geometry(self) -> None:
        if self.even_odd and len(self.points) >= 3:
            return
        if len(self.points) < 3 or len(self._turning) < 3:
            raise self._fault("it has no area. Give at least three points that are not on one line")
        ring = geometry.to_unit_square(np.array(self.points))[self._turning]
        if crossing := geometry.first_crossing(ring):
            first, second = (self._turning[edge] + 1 for edge in crossing)
            raise self._fault(
                f"it crosses or touches itself, at the edges from point {first} and from point "
                f"{second}. Move those points, or draw two polygons"
            )

    def _contains(self, points: Array) -> NDArray[np.bool_]:
        # Not `corners`, which loses small details of a polygon that also has very far vertices.
        return geometry.inside_ring(np.array(self.points), points)

    def _distance(self, outside: Array, units: Array) -> Array:
        corners = self.corners
        origin = corners[0]
        return geometry.distance_to_ring((corners - origin) / units, (outside - origin) / units)


@dataclass(frozen=True)
class Ellipse(Shape):
    """An ellipse. A mixture treats it as a Gaussian's 2σ contour.

    Parameters
    ----------
    label, features, name, within, locked
        As for `Polygon`.
    center, radii : (float, float)
    angle : float
        Degrees anticlockwise from the first column's axis to the first radius, in data units.
    """

    kind = "ellipse"
    features: tuple[Name, Name]
    center: Pair
    radii: Pair
    angle: Number = 0.0

    @property
    def n_vertices(self) -> int:
        return 4

    @property
    def semi_axes(self) -> Array:
        """The 2 × 2 matrix A whose columns are the two radii as vectors: x = center + A u."""
        return self._rotation() * self.radii

    def with_semi_axes(self, center: Any, semi_axes: Array) -> "Ellipse":
        """Return the ellipse x = center + A u, for any invertible matrix A."""
        directions, radii, turn = np.linalg.svd(semi_axes)
        # The first radius is the one that is nearest to A's first column.
        first = int(np.abs(turn[:, 0]).argmax())
        x, y = directions[:, first] * np.sign(turn[first, 0])
        angle = float(np.degrees(np.arctan2(y, x))) + 0.0
        return replace(self, center=center, radii=radii[[first, 1 - first]].tolist(), angle=angle)

    def bounds(self) -> Array:
        return self.center + np.outer([-1, 1], np.hypot(*self.semi_axes.T))

    def outline(self) -> Array:
        turn = np.arange(361) % 360 * np.pi / 180
        return self.center + np.column_stack([np.cos(turn), np.sin(turn)]) @ self.semi_axes.T

    def _rotation(self) -> Array:
        # Multiples of 90° are exact: cos 90° = 6e-17 would matter if the radii differ by 1e12.
        rest = math.remainder(self.angle, 90)
        turn = 1j ** (round((self.angle - rest) / 90) % 4) * np.exp(1j * math.radians(rest))
        return np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])

    def _check_geometry(self) -> None:
        if min(self.radii) < 1 / _LARGEST:
            raise self._fault(f"it has a radius of {min(self.radii):g}. Make both radii positive")

    def _contains(self, points: Array) -> NDArray[np.bool_]:
        return np.hypot(*((points - self.center) @ self._rotation() / self.radii).T) <= 1

    def _distance(self, outside: Array, units: Array) -> Array:
        scaled = (outside - self.center) / units
        return geometry.distance_to_ellipse(self.semi_axes / units[:, None], scaled)


@dataclass(frozen=True)
class Line(Shape):
    """The half-plane to the left of a line, looking from its first point to its second.

    Parameters
    ----------
    label, features, name, within, locked
        As for `Polygon`.
    points : array-like of shape (2, 2)
    """

    kind = "line"
    features: tuple[Name, Name]
    points: tuple[Pair, Pair]

    def outline(self) -> Array:
        return np.array(self.points)

    def _check_geometry(self) -> None:
        if self.points[0] == self.points[1]:
            raise self._fault("its two points are the same. Move one of them")

    def _contains(self, points: Array) -> NDArray[np.bool_]:
        start, end = self.outline()
        return geometry.cross(end - start, points - start) >= 0

    def _distance(self, outside: Array, units: Array) -> Array:
        start, end = self.outline()
        along = (end - start) / units
        return abs(geometry.cross(along, (outside - start) / units)) / np.hypot(*along)


def title(kind: str, name: object, label: object) -> str:
    """Return how messages refer to a shape: by its name, or else by its label."""
    called = label if name is None else name
    return kind if called is None else f"{kind} {quoted(str(called))}"


def entry_keys(shape: type[Shape]) -> list[str]:
    """Return the keys that a kind of shape can have in a sketch file, besides "kind"."""
    places = {"name": -2, "within": -1, "locked": 1}
    keys = [entry.name for entry in fields(shape) if entry.init]
    return sorted(keys, key=lambda key: places.get(key, 0))


def _lists(value: Any) -> Any:
    return [_lists(part) for part in value] if isinstance(value, tuple) else value


@cache
def _schema(shape: type) -> type[BaseModel]:
    annotations: dict[str, Any] = {f.name: (f.type, ...) for f in fields(shape) if f.init}
    return create_model(shape.__name__, **annotations)
