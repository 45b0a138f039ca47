"""Refusing a sketch whose parts are wrong, and data that does not match a sketch."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from demarcate.data.axes import Axis, needed_columns
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.limits import MAX_FEATURES, MAX_SKETCH_VERTICES, check_limit
from demarcate.sketch.shapes import Shape

if TYPE_CHECKING:
    from demarcate.sketch.sketch import Sketch


def checked_shapes(shapes: Iterable[Shape]) -> list[Shape]:
    """Return the shapes as a list. None is read after the one that passes the limit on vertices."""
    if not isinstance(shapes, Iterable):
        raise DemarcateError("A sketch takes a list of shapes, even if there is only one.")
    kept = []
    vertices = 0
    for number, shape in enumerate(shapes, 1):
        if not isinstance(shape, Shape):
            raise DemarcateError(f"shape {number}: it must be a shape, such as a Polygon or a Box.")
        vertices += shape.n_vertices
        if vertices > MAX_SKETCH_VERTICES:
            raise DemarcateError(
                f"{_called(number, shape)}: it takes the sketch past the limit of "
                f"{MAX_SKETCH_VERTICES:,} vertices. Use fewer or simpler shapes."
            )
        kept.append(shape)
    if not kept:
        raise DemarcateError("The sketch has no shapes. Draw at least one.")
    return kept


def checked_axes(axes: Iterable[Axis]) -> tuple[Axis, ...]:
    """Return the axes as a tuple, if their names differ."""
    not_axes = "A sketch's axes must be a list of Axis objects."
    if not isinstance(axes, Iterable):
        raise DemarcateError(not_axes)
    given = tuple(axes)
    check_limit(len(given), MAX_FEATURES, "axes", "Remove those that no shape uses.")
    names = set()
    for axis in given:
        if not isinstance(axis, Axis):
            raise DemarcateError(not_axes)
        if axis.name in names:
            raise DemarcateError(f"Two axes are called {quoted(axis.name)}. Rename one.")
        names.add(axis.name)
    return given


def check_columns(sketch: "Sketch", present: list[str]) -> None:
    """Refuse data that lacks a column of the sketch."""
    missing = []
    unusable_axes = []
    for axis in sketch.feature_axes:
        if absent := [name for name in needed_columns(axis) if name not in present]:
            missing += absent
            unusable_axes.append(axis.name)
    if missing:
        raise DemarcateError(
            _mismatch(first_user(sketch, unusable_axes), "column", missing, present),
            "Change the sketch or the data so that they match.",
        )


def check_labels(sketch: "Sketch", present: list[object]) -> None:
    """Refuse data that lacks a label of the sketch among its classes."""
    uses = [(_called(number, shape), shape.label) for number, shape in enumerate(sketch.shapes, 1)]
    uses.append(('"otherwise"', sketch.otherwise))
    uses = [(user, label) for user, label in uses if label is not None]
    positions = Classes(present).positions(label for _, label in uses)
    unknown = [use for use, position in zip(uses, positions, strict=True) if position == UNLABELLED]
    if unknown:
        users, missing = zip(*unknown, strict=True)
        raise DemarcateError(
            _mismatch(users[0], "label", missing, present),
            "Label some rows as that class, or give the shape another class.",
        )


def first_user(sketch: "Sketch", features: Iterable[str]) -> str:
    """Return how messages refer to the first shape that uses one of some features."""
    wanted = set(features)
    return next(
        _called(number, shape)
        for number, shape in enumerate(sketch.shapes, 1)
        if wanted.intersection(shape.features)
    )


def _called(number: int, shape: Shape) -> str:
    return f"shape {number} ({shape.title})"


def _mismatch(user: str, what: str, missing: Iterable[object], present: Iterable[object]) -> str:
    return (
        f"{user}: the data has no such {what}. "
        f"Missing: {_each_once(missing)}. Present: {_each_once(present)}."
    )


def _each_once(names: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(f'"{name}"' for name in names))


def locked_parts(sketch: "Sketch", lock: Collection[str]) -> tuple[set[int], set[str]]:
    """Return the positions of the shapes that stay, and the names of the axes that do."""
    shapes = {at for at, shape in enumerate(sketch.shapes) if shape.locked}
    axes = {axis.name for axis in sketch.feature_axes if axis.categories}
    for name in lock:
        named = {at for at, x in enumerate(sketch.shapes) if name in (x.name, str(x.label))}
        on = {x.name for x in sketch.feature_axes if name in (x.name, *x.columns)}
        if not named and not on:
            known = [*sketch.named, *sketch.features]
            raise DemarcateError(
                f'There is no shape or axis "{name}" to lock. Use: {listed(known, 30)}.'
            )
        shapes |= named
        axes |= set() if named else on
    return shapes, axes
