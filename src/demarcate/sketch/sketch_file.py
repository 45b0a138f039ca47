"""A sketch's file, and its entries in JSON: shapes, axes, and the matrices that axes share."""

from collections.abc import Iterable, Iterator
from dataclasses import MISSING, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, StrictInt

from demarcate.data.axes import FILE, Axis, Compensation
from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_FEATURES, check_limit
from demarcate.sketch.combinations import And, Not, Or
from demarcate.sketch.samples import Sample
from demarcate.sketch.shapes import Ellipse, Label, Line, Name, Polygon, Shape, entry_keys, title
from demarcate.sketch.solids import Box, Ellipsoid
from demarcate.storage import SKETCH, PathLike, parse_json, to_json, validated, write_text

if TYPE_CHECKING:
    from demarcate.sketch.sketch import Sketch

VERSION = 3
_KINDS: dict[str, type[Shape]] = {
    shape.kind: shape for shape in (Polygon, Ellipse, Line, Box, Ellipsoid, And, Or, Not)
}


class _File(BaseModel, extra="forbid"):
    otherwise: Label | None = None
    version: StrictInt
    compensations: dict[str, Any] = {}
    axes: list[Any] = []
    shapes: list[Any]
    samples: list[Any] = []


class _SampleEntry(BaseModel, extra="forbid"):
    name: Name
    path: str = ""
    groups: tuple[Name, ...] = ()
    keywords: dict[str, str] = {}
    gates: dict[str, Any]


def save(sketch: "Sketch", path: PathLike) -> None:
    """Write Gating-ML if the name ends in .xml, a FlowJo workspace for .wsp, and else JSON."""
    from demarcate.sketch import flowjo, gating_ml  # Every model needs this module, and few XML.

    SKETCH.check_replaceable(path)
    if (suffix := Path(path).suffix.lower()) in (".xml", ".wsp") and sketch.categories:
        raise DemarcateError("Files of gates have no columns of text. Save the sketch as JSON.")
    if suffix == ".xml":
        write_text(path, gating_ml.write(sketch))
    elif suffix == ".wsp":
        write_text(path, flowjo.write(sketch, Path(path).stem))
    else:
        write_text(path, to_json(content(sketch), indent=1))


def from_bytes(sketch_class: type["Sketch"], raw: bytes, name: PathLike) -> "Sketch":
    """Build a sketch from a file of JSON or XML, which messages call `name`."""
    from demarcate.sketch import flowjo, gating_ml

    is_xml = gating_ml.is_xml(raw)
    document = None if is_xml else parse_json(raw, name, "sketch")
    try:
        if is_xml:
            root = gating_ml.parse(raw)
            return flowjo.read(root) if root.tag == "Workspace" else gating_ml.read(root)
        return from_content(sketch_class, document)
    except DemarcateError as error:
        raise DemarcateError(error.problem.after(f"{name}: ")) from error


def content(sketch: "Sketch") -> dict[str, Any]:
    """Return the content of a sketch's file, in the oldest version that can hold it."""
    background = {} if sketch.otherwise is None else {"otherwise": sketch.otherwise}
    return {
        "version": _oldest_version(sketch),
        **background,
        **axes_to_dict(sketch.axes),
        "shapes": [shape.to_dict() for shape in sketch.shapes],
        **samples_to_dict(sketch.samples),
    }


def from_content(sketch_class: type["Sketch"], document: Any) -> "Sketch":
    """Undo `content`. A sketch that a file of its stated version cannot hold is refused."""
    sketch = sketch_class(*read(document), samples=samples_from_dict(sketch_class, document))
    if _oldest_version(sketch) == 3 > document["version"]:
        raise DemarcateError(
            'Samples, categories and biex scales need "version" to be 3. Set it so.'
        )
    if _oldest_version(sketch) > document["version"]:
        raise DemarcateError(
            "In version 1, every shape is a polygon, an ellipse or a line, with a label and "
            'without a name or axes. Correct the sketch, or set "version" to 2.'
        )
    return sketch


def _oldest_version(sketch: "Sketch") -> int:
    if sketch.samples or any(axis.scale.kind == "biex" or axis.categories for axis in sketch.axes):
        return 3
    is_newer = any(shape.name or getattr(shape, "even_odd", False) for shape in sketch.shapes)
    return 2 if is_newer or sketch.axes or not sketch.is_unnested else 1


def read(document: Any) -> tuple[Iterator[Shape], Label | None, list[Axis]]:
    """Return the shapes, `otherwise` and the axes of a sketch file's content."""
    if not isinstance(document, dict) or not {"version", "shapes"} <= document.keys():
        raise DemarcateError('This is not a sketch: it needs the keys "version" and "shapes".')
    if isinstance(version := document["version"], int) and not 1 <= version <= VERSION:
        advice = "Upgrade demarcate" if version > VERSION else "Correct it"
        raise DemarcateError(
            f"The sketch has version {version}, and only 1 to {VERSION} can be read. {advice}."
        )
    file = validated(_File, document, "The sketch is not valid")
    # A generator, so that the limit on vertices stops the work as soon as it is passed.
    shapes = (shape_from_dict(entry, number) for number, entry in enumerate(file.shapes, 1))
    return shapes, file.otherwise, axes_from_dict(file.axes, file.compensations)


def shape_from_dict(entry: object, number: int) -> Shape:
    """Build shape `number` (counted from 1) of a sketch file from its entry."""
    kind = entry.get("kind") if isinstance(entry, dict) else None
    if not (isinstance(entry, dict) and isinstance(kind, str) and kind in _KINDS):
        raise DemarcateError(f'shape {number}: it needs a "kind", one of: {", ".join(_KINDS)}.')
    settings: dict[str, Any] = {"label": None, **entry}
    del settings["kind"]
    called = title(kind, entry.get("name"), entry.get("label"))
    known = entry_keys(_KINDS[kind])
    unknown = [key for key in settings if key not in known]
    required = [field.name for field in fields(_KINDS[kind]) if field.default is MISSING]
    missing = [key for key in required if key not in settings]
    try:
        if unknown or missing:
            problem = f'"{unknown[0]}" is unknown' if unknown else f'"{missing[0]}" is missing'
            raise DemarcateError(f"{problem}. Its keys are: kind, {', '.join(known)}.")
        return _KINDS[kind](**settings)
    except DemarcateError as error:
        problem = str(error).removeprefix(f"{called}: ")
        raise DemarcateError(f"shape {number} ({called}): {problem}") from error


def samples_to_dict(samples: Iterable[Sample]) -> dict[str, Any]:
    """Return a file's "samples", if there are any."""
    entries = [vars(x) | {"groups": list(x.groups), "gates": content(x.gates)} for x in samples]
    stated = [{key: value for key, value in entry.items() if value} for entry in entries]
    return {"samples": stated} if stated else {}


def samples_from_dict(sketch_class: type["Sketch"], document: dict[str, Any]) -> Iterator[Sample]:
    """Undo `samples_to_dict`, for a document that `read` has accepted."""
    for number, entry in enumerate(document.get("samples", ()), 1):
        sample = validated(_SampleEntry, entry, f"sample {number}")
        try:
            gates = from_content(sketch_class, sample.gates)
        except DemarcateError as error:
            raise DemarcateError(f"sample {quoted(sample.name)}: {error}") from error
        yield Sample(sample.name, gates, sample.path, sample.groups, sample.keywords)


def axes_to_dict(axes: Iterable[Axis]) -> dict[str, Any]:
    """Return a file's "compensations" and "axes", if there are any. Each matrix stands once."""
    names: dict[Compensation, str] = {}
    entries = []
    for axis in axes:
        entry = axis.to_dict()
        if isinstance(axis.compensation, Compensation):
            entry["compensation"] = names.setdefault(axis.compensation, f"matrix {len(names) + 1}")
        entries.append(entry)
    parts: dict[str, Any] = {}
    if names:
        parts["compensations"] = {name: matrix.to_dict() for matrix, name in names.items()}
    if entries:
        parts["axes"] = entries
    return parts


def axes_from_dict(entries: list[Any], compensations: dict[str, Any]) -> list[Axis]:
    """Undo `axes_to_dict`, given the two entries."""
    check_limit(len(entries), MAX_FEATURES, "axes", "Remove those that no shape uses.")
    check_limit(len(compensations), MAX_FEATURES, "matrices", "Remove those that no axis uses.")
    if FILE in compensations:
        raise DemarcateError(f'"{FILE}" means the data\'s own matrix. Rename the compensation.')
    matrices = {name: Compensation.from_dict(entry) for name, entry in compensations.items()}
    axes = []
    for entry in entries:
        name = entry.get("compensation") if isinstance(entry, dict) else None
        if isinstance(name, str) and name != FILE:
            if name not in matrices:
                raise DemarcateError(f'An axis uses {quoted(name)}, which "compensations" lacks.')
            entry = entry | {"compensation": matrices[name]}
        axes.append(Axis.from_dict(entry))
    return axes
