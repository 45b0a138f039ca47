"""From the document's shapes to a sketch, and back."""

import re
import secrets
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from demarcate.data.axes import Axis
from demarcate.errors import DemarcateError
from demarcate.sketch import Sketch, sketch_file
from demarcate.studio.editing.document import ShapeEntry

# The keys of a shape's entry that say what it is. The others say where it lies.
_IDENTITY = {"id", "name", "label", "within", "locked", "of", "negated"}
_AUTOMATIC_NAME = re.compile(r"(Polygon|Ellipse|Line) \d+")


def geometry(entry: ShapeEntry) -> dict[str, Any]:
    """Return the part of a shape's entry that says where it lies."""
    return {key: value for key, value in entry.items() if key not in _IDENTITY}


def placed(entry: ShapeEntry, other: ShapeEntry | None) -> ShapeEntry:
    """Return a shape's entry with the geometry of another, if there is one."""
    if other is None:
        return entry
    return {key: value for key, value in entry.items() if key in _IDENTITY} | geometry(other)


def free_name(stem: str, taken: Collection[str], numbered: bool = True) -> str:
    """Return the stem with the lowest number that gives a new name."""
    if not numbered and stem not in taken:
        return stem
    return next(name for n in count(2 - numbered) if (name := f"{stem} {n}") not in taken)


def references(entry: ShapeEntry) -> set[str]:
    """Return the names of the shapes that a shape depends on."""
    names = entry.get("within"), *entry.get("of", ()), *entry.get("negated", ())
    return {name for name in names if name}


def locked(entries: list[ShapeEntry]) -> list[str]:
    """Return the names of the locked shapes."""
    return [entry["name"] for entry in entries if entry.get("locked")]


def read_axes(entries: dict[str, Any]) -> list[Axis]:
    """Return the axes that a document defines."""
    return sketch_file.axes_from_dict(entries.get("axes", []), entries.get("compensations", {}))


def to_sketch(entries: Iterable[ShapeEntry], axes: Mapping[str, Axis]) -> Sketch:
    """Return the sketch of some shapes, with those of the `axes` that it needs."""
    plain = ({key: value for key, value in entry.items() if key != "id"} for entry in entries)
    sketch = Sketch(sketch_file.shape_from_dict(entry, n) for n, entry in enumerate(plain, 1))
    if missing := [name for name in sketch.features if name not in axes]:
        raise DemarcateError(f'A shape is drawn on "{missing[0]}", which is no column of numbers.')
    return Sketch(sketch.shapes, None, [axes[x] for x in sketch.features if not axes[x].is_plain])


def to_entries(sketch: Sketch) -> list[ShapeEntry]:
    """Return a sketch's shapes, each with a name and a new id."""
    entries, names = [], set(sketch.named)
    for shape in sketch.shapes:
        names.add(name := shape.name or free_name(shape.kind.title(), names))
        entries.append(shape.to_dict() | {"name": name, "id": secrets.token_hex(6)})
    return entries


def simplest(sketch: Sketch) -> Sketch:
    """Drop the names that the studio gave to plain outlines, which are counted by their class."""
    if sketch.axes or not sketch.is_unnested:
        return sketch
    if not all(_AUTOMATIC_NAME.fullmatch(name) for name in sketch.named):
        return sketch
    return sketch.with_shapes(replace(shape, name=None) for shape in sketch.shapes)


def on_plot(sketch: Sketch, shown: tuple[str, str], within: str | None) -> Sketch | None:
    """Return the shapes that colour the plot. Of gates, only those that it shows do."""
    if sketch.is_unnested:
        return sketch
    shapes = [
        replace(shape, within=None)
        for shape in sketch.shapes
        if shape.within == within and shape.features and {*shape.features} <= {*shown}
    ]
    if all(shape.label is None for shape in shapes):
        return None
    # A label that no class has, so that the rest of the plot stays blank.
    return Sketch(shapes, "\0", sketch.axes)


def lineage(entries: list[ShapeEntry], id: str) -> list[ShapeEntry]:
    """Return a shape and all those that decide which rows it holds."""
    named = {entry["name"]: entry for entry in entries}
    found = [entry for entry in entries if entry["id"] == id]
    for entry in found:  # It grows meanwhile.
        found += [named[name] for name in sorted(references(entry)) if named[name] not in found]
    return found


def dependents(entries: list[ShapeEntry], id: str) -> list[ShapeEntry]:
    """Return a shape and all those that cannot do without it."""
    found = [entry for entry in entries if entry["id"] == id]
    for entry in found:  # It grows meanwhile.
        found += [x for x in entries if entry["name"] in references(x) and x not in found]
    return found
