"""Reading Gating-ML 2.0 gates as shapes, and giving labels to gates that have none."""

import json
import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

from pydantic import BaseModel, StrictBool
from pydantic_core import from_json

from demarcate.data.axes import Axis
from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_SKETCH_VERTICES, check_limit
from demarcate.sketch import sketch_file
from demarcate.sketch.combinations import And, Not, Or
from demarcate.sketch.gating_ml import cytobank, standard
from demarcate.sketch.gating_ml.dimensions import Dimensions
from demarcate.sketch.gating_ml.document import (
    child,
    children,
    flag,
    number,
    text,
    values,
)
from demarcate.sketch.samples import Sample
from demarcate.sketch.shapes import Label, Name, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box, Ellipsoid
from demarcate.storage import validated

#: The label of events in none of the final gates of another program's file.
UNGATED = "ungated"
_GATES = ("RectangleGate", "PolygonGate", "EllipsoidGate", "BooleanGate", "QuadrantGate")
_OTHERS = ("transformation", "spectrumMatrix", "custom_info")
_OPERATORS: dict[str, Any] = {"and": And, "or": Or, "not": Not}


class _GateNotes(BaseModel):
    name: Name | None = None
    label: Label | None = None
    locked: StrictBool = False
    features: list[Name] = []
    shape: Any = None


def read(root: Element) -> Sketch:
    """Return the sketch in a Gating-ML document."""
    if unknown := [element.tag for element in root if element.tag not in _GATES + _OTHERS]:
        raise DemarcateError(f"The element {quoted(unknown[0])} is not Gating-ML 2.0. Remove it.")
    if (own := _originals(root)) is not None:
        document = own | {"version": sketch_file.VERSION, "shapes": []}
        _, otherwise, axes = sketch_file.read(document)
        reader = _Reader(root, Dimensions(root, axes))
        samples = sketch_file.samples_from_dict(Sketch, document)
        return Sketch(list(reader.shapes()), otherwise, reader.dimensions.axes, samples=samples)

    def gates(document: Element) -> Sketch:
        reader = _Reader(document, Dimensions(document, ()))
        return labelled_by_name(list(reader.shapes()), reader.dimensions.axes)

    if not cytobank.is_export(root):
        return gates(root)
    export = cytobank.Export(root)
    tailored = (Sample(file, gates(export.document(file))) for file in export.files)
    common = gates(export.document())
    return Sketch(common.shapes, UNGATED, common.axes, samples=tailored)


def labelled_by_name(shapes: list[Shape], axes: Iterable[Axis]) -> Sketch:
    """Return another program's gates, with its name as the label of each that none builds on."""
    used = {name for shape in shapes for name in shape.references}
    return Sketch(
        (x if x.name in used else replace(x, label=x.name) for x in shapes), UNGATED, axes
    )


def inside_or_outside(shape: Shape, gate: Element) -> list[Shape]:
    """Return the shape, and a `Not` in its place if FlowJo selects the events outside it."""
    if flag(gate, "eventsInside", default=True):
        return [shape]
    inside = f"{shape.name} (inside)"
    outside = Not(shape.label, of=(inside,), name=shape.name, within=shape.within)
    return [replace(shape, name=inside, label=None), outside]


def box(dimensions: list[Element], features: tuple[str, ...], **common: Any) -> Box:
    """Return the shape of a rectangle gate, given its dimensions."""
    low = tuple(_end(x.get("min"), -math.inf) for x in dimensions)
    high = tuple(_end(x.get("max"), math.inf) for x in dimensions)
    return Box(features=features, low=low, high=high, **common)


class _Reader:
    def __init__(self, root: Element, dimensions: Dimensions) -> None:
        self.dimensions, self.vertices = dimensions, 0
        self.gates = [element for element in root if element.tag in _GATES]
        if not self.gates:
            raise DemarcateError("It holds no gates. Export them again.")
        populations = [x for gate in self.gates for x in children(gate, "Quadrant") or [gate]]
        check_limit(len(populations), MAX_SKETCH_VERTICES, "gates", "Use fewer.")
        self.names = _names(populations)

    def shapes(self) -> Iterator[Shape]:
        for gate in self.gates:
            try:
                for shape in (
                    self._quadrants(gate) if gate.tag == "QuadrantGate" else self._gate(gate)
                ):
                    self._count(shape)
                    yield shape
            except DemarcateError as error:
                raise DemarcateError(f"gate {quoted(gate.get('id', ''))}: {error}") from error

    def _count(self, shape: Shape) -> None:
        """Stop at the limit, since checking a polygon takes longer than reading it."""
        self.vertices += shape.n_vertices
        check_limit(self.vertices, MAX_SKETCH_VERTICES, "vertices", "Use simpler gates.")

    def _gate(self, gate: Element) -> Iterator[Shape]:
        notes = _notes(gate)
        dimensions = children(gate, "dimension")
        originals = dict(enumerate(notes.features))
        features = tuple(
            self.dimensions.name(x, originals.get(n)) for n, x in enumerate(dimensions)
        )
        name, within = self.names[text(gate, "id")], self._parent(gate)
        common = {"label": notes.label, "name": name, "within": within, "locked": notes.locked}
        shape = self._shape(gate, features, common)
        if notes.shape is not None:
            original = sketch_file.shape_from_dict(notes.shape, 1)
            if _rounded(standard.standard_shape(original)) == _rounded(shape):
                shape = original
            else:
                self._count(original)
        yield from inside_or_outside(shape, gate)

    def _shape(self, gate: Element, features: tuple[str, ...], common: dict[str, Any]) -> Shape:
        if gate.tag == "RectangleGate":
            return box(children(gate, "dimension"), features, **common)
        if gate.tag == "PolygonGate":
            points = [values(vertex, "coordinate") for vertex in children(gate, "vertex")]
            return standard.polygon(features, points, **common)
        if gate.tag == "EllipsoidGate":
            rows = children(child(gate, "covarianceMatrix"), "row")
            return Ellipsoid(
                features=features,
                center=tuple(values(child(gate, "mean"), "coordinate")),
                covariance=tuple(tuple(values(row, "entry")) for row in rows),
                distance_square=number(text(child(gate, "distanceSquare"), "value")),
                **common,
            )
        operator = child(gate, *_OPERATORS)
        plain: list[str] = []
        negated: list[str] = []
        for reference in children(operator, "gateReference"):
            side = negated if flag(reference, "use-as-complement") else plain
            side.append(self._referred(text(reference, "ref")))
        return _OPERATORS[operator.tag](of=plain, negated=negated, **common)

    def _quadrants(self, gate: Element) -> Iterator[Shape]:
        dividers = {}
        for element in children(gate, "divider"):
            divider = text(element, "id")
            feature = self.dimensions.name(element)
            cuts = sorted(number(value.text) for value in children(element, "value"))
            dividers[divider] = feature, cuts
        for quadrant in children(gate, "Quadrant"):
            sides = []
            for position in children(quadrant, "position"):
                if (divider := text(position, "divider_ref")) not in dividers:
                    raise DemarcateError(f"It has no divider {quoted(divider)}.")
                feature, cuts = dividers[divider]
                at = bisect_right(cuts, number(text(position, "location")))
                below = cuts[at - 1] if at else None
                above = cuts[at] if at < len(cuts) else None
                sides.append((feature, below, above))
            if not sides:
                raise DemarcateError("<Quadrant> needs a <position>.")
            features, low, high = zip(*sides, strict=True)
            name = self.names[text(quadrant, "id")]
            shape = Box(None, features, low, high, name=name, within=self._parent(gate))
            yield from inside_or_outside(shape, gate)

    def _parent(self, gate: Element) -> str | None:
        return self._referred(parent) if (parent := gate.get("parent_id")) else None

    def _referred(self, reference: str) -> str:
        if reference not in self.names:
            raise DemarcateError(f"There is no gate or quadrant with the id {quoted(reference)}.")
        return self.names[reference] or reference


def _names(populations: list[Element]) -> dict[str, str | None]:
    """Return each id's name: the one that the writing program shows, or else the id itself."""
    ids = Counter(text(population, "id") for population in populations)
    if twice := [found for found, count in ids.items() if count > 1]:
        raise DemarcateError(f"Two gates have the id {quoted(twice[0])}. Change one.")
    referred = set()
    for population in populations:
        for element in population.iter():
            referred |= {element.get("ref"), element.get("parent_id")}
    names: dict[str, str | None] = {}
    for gate_id, population in zip(ids, populations, strict=True):
        if _originals(population) is not None:
            names[gate_id] = _notes(population).name or (gate_id if gate_id in referred else None)
        else:
            names[gate_id] = _shown_name(population).strip() or gate_id
    # FlowJo exports no names, and its ids mean nothing to a reader.
    nameless = [x for x in populations if "eventsInside" in x.attrib and not _shown_name(x)]
    for place, gate in enumerate(nameless, 1):
        if re.fullmatch(r"ID\d+", gate_id := text(gate, "id")):
            channels = (text(x, "name") for x in gate.iter("fcs-dimension"))
            plain = (name.removeprefix(standard.COMPENSATED) for name in channels)
            names[gate_id] = f"gate {place} ({', '.join(plain)})"
    uses = Counter(names.values())
    for gate_id, name in names.items():
        if name and uses[name] > 1:
            names[gate_id] = f"{name} ({gate_id})"
    return names


def _shown_name(population: Element) -> str:
    """Return the name that another program gives a gate, as an attribute or in `custom_info`."""
    if name := population.get("name"):
        return name
    for info in children(population, "custom_info"):
        for element in info.iter("name"):
            return element.text or ""
    return ""


def _originals(element: Element) -> dict[str, Any] | None:
    """Return what demarcate wrote into an element's ``custom_info``, if it did."""
    for info in children(element, "custom_info"):
        for own in children(info, standard.OWN_ELEMENT):
            try:
                if isinstance(content := from_json(own.text or "", allow_inf_nan=False), dict):
                    return content
            except ValueError:
                pass
            raise DemarcateError(f"A <{standard.OWN_ELEMENT}> element is damaged. Remove it.")
    return None


def _notes(gate: Element) -> _GateNotes:
    return validated(_GateNotes, _originals(gate) or {}, f"<{standard.OWN_ELEMENT}>")


def _end(spelling: str | None, infinity: float) -> float | None:
    return None if spelling is None or number(spelling) == infinity else number(spelling)


def _rounded(shape: Shape) -> Any:
    """Return a shape's entry without the last digits, in which processors may differ."""
    return json.loads(json.dumps(shape.to_dict()), parse_float=lambda x: f"{float(x):.12g}")
