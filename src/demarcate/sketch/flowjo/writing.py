"""Writing a sketch as a workspace, in which each sample owns its gates."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from urllib.parse import quote
from xml.etree.ElementTree import Element

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.sketch.combinations import Combination, Not
from demarcate.sketch.flowjo.channels import ALL_SAMPLES, PLACEHOLDER, FileChannels
from demarcate.sketch.flowjo.display import USE_ANOTHER_FORMAT, Display
from demarcate.sketch.gating_ml import standard
from demarcate.sketch.gating_ml.elements import add, add_channels, add_values, new_root, to_text
from demarcate.sketch.samples import Sample
from demarcate.sketch.shapes import Ellipse, Polygon, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box, Ellipsoid

_ELLIPSE_VERTICES = 64
_PARTS_OF_AN_EDGE = 12
_NODE = {"annotation": "", "expanded": 1, "sortPriority": 10, "count": -1}


def write(sketch: Sketch, title: str) -> str:
    """Return the text of a workspace.

    Only a sample can hold scales, so a sketch without samples gets one that is called `title`. Its
    gates then belong to all samples, and files that are added in FlowJo get them.
    """
    root = new_root("Workspace", version="20.0", flowJoVersion="10.6.2", curGroup=ALL_SAMPLES)
    matrices, _, groups, listed = (
        add(root, tag) for tag in ("Matrices", "Cytometers", "Groups", "SampleList")
    )
    samples = sketch.samples or (Sample(f"{title}.fcs", sketch),)
    owner, ids = "" if sketch.samples else ALL_SAMPLES, count(1)
    members: dict[str, list[int]] = defaultdict(list)
    matrix_names: dict[object, str] = {}
    for number, sample in enumerate(samples, 1):
        element, display = (
            add(listed, "Sample"),
            Display(sample.gates, FileChannels(sample.keywords)),
        )
        path = (sample.path or sample.name).replace("\\", "/")
        add(element, "DataSet", uri="file:" + quote(path, "/:", errors="replace"), sampleID=number)
        matrix = next((x.compensation for x in sample.gates.axes if x.compensation), None)
        if matrix not in matrix_names:
            matrix_names[matrix] = f"Matrix {len(matrix_names) + 1}"
            display.add_matrix(matrices, matrix_names[matrix])
        display.add_matrix(element, matrix_names[matrix])
        display.add_scales(add(element, "Transformations"))
        keywords = add(element, "Keywords")
        for name, value in sample.keywords.items():
            add(keywords, "Keyword", name=name, value=value)
        node = add(
            element, "SampleNode", name=sample.name, owningGroup="", **_NODE, sampleID=number
        )
        node.set("annotation", "" if sketch.samples else PLACEHOLDER)
        _Tree(sample.gates, display, node, owner, ids).add_all()
        for group in ALL_SAMPLES, *sample.groups:
            members[group].append(number)
    for name, numbers in members.items():
        node = add(groups, "GroupNode", name=name, owningGroup=name, **_NODE)
        if name == owner:
            _Tree(sketch, display, node, owner, ids).add_all()
        references = add(add(node, "Group", name=name, live=1, synchronized=0), "SampleRefs")
        for number in numbers:
            add(references, "SampleRef", sampleID=number)
    return to_text(root)


class _Tree:
    """Adds a sketch's shapes below a sample or a group."""

    def __init__(
        self, gates: Sketch, display: Display, root: Element, owner: str, ids: Iterator[int]
    ) -> None:
        self._gates, self._display, self._owner, self._ids = gates, display, owner, ids
        self._nodes: dict[str | None, Element] = {None: root}
        self._paths: dict[Element, str] = {root: ""}
        self._gate_ids: dict[str | None, str] = {}

    def add_all(self) -> None:
        places = {shape.name: at for at, shape in enumerate(self._gates.shapes)}
        added: set[int] = set()

        def add_after_its_references(at: int) -> None:
            shape = self._gates.shapes[at]
            if at not in added:
                added.add(at)
                for name in shape.references:
                    add_after_its_references(places[name])
                called = shape.name or f"{shape.kind if shape.label is None else shape.label}"
                node = self._add(shape, called)
                self._nodes |= {shape.name: node} if shape.name else {}

        for at in range(len(self._gates.shapes)):
            add_after_its_references(at)

    def _add(self, shape: Shape, name: str) -> Element:
        parent = self._nodes[shape.within]
        if isinstance(shape, Combination):
            return self._add_boolean(parent, shape, name)
        node = self._add_node(parent, "Population", name)
        holder, gate_id = add(node, "Gate"), f"ID{next(self._ids)}"
        holder.set("gating:id", gate_id)
        if shape.within in self._gate_ids:
            holder.set("gating:parent_id", self._gate_ids[shape.within])
        self._gate_ids |= {shape.name: gate_id} if shape.name else {}
        gate = self._add_gate(holder, shape)
        gate.attrib |= {"eventsInside": "1", "userDefined": "1", "gating:id": gate_id}
        if parent.find("Graph") is None:  # What FlowJo shows when the parent is opened.
            sides = [self._display.sides[x].parameter for x in shape.features]
            graph = Element("Graph", type="Pseudocolor" if len(sides) > 1 else "Histogram")
            for dimension, parameter in zip("xy", [*sides, ""], strict=False):
                add(graph, "Axis", dimension=dimension, name=parameter, label="", auto="auto")
            parent.insert(0, graph)
        return node

    def _add_node(self, parent: Element, tag: str, name: str) -> Element:
        """Add a population, under a name that its siblings lack, and without its ancestors'."""
        above = self._paths[parent]
        start, _, last = name.rpartition("/")
        # A slash separates the parts of a path, so the fraction slash stands in.
        stem = own = last if f"/{above}".endswith(f"/{start}/") else name.replace("/", "⁄")
        if (siblings := parent.find("Subpopulations")) is None:
            siblings = add(parent, "Subpopulations")
        taken, numbers = {x.get("name") for x in siblings}, count(2)
        while own in taken:
            own = f"{stem} {next(numbers)}"
        node = add(siblings, tag, name=own, owningGroup=self._owner, **_NODE)
        self._paths[node] = f"{above}{own}/"
        return node

    def _add_boolean(self, parent: Element, shape: Combination, name: str) -> Element:
        """Add a Boolean population. FlowJo negates only whole populations, one at a time."""

        def add_node(tag: str, name: str, operands: list[Element]) -> Element:
            node = self._add_node(parent, tag, name)
            dependents = add(node, "Dependents")
            for operand in operands:
                add(dependents, "Dependent", name=self._paths[operand].removesuffix("/"))
            return node

        plain = standard.standard_shape(shape)
        assert isinstance(plain, Combination)
        operands = [self._nodes[x] for x in plain.of]
        for negated in (self._nodes[x] for x in plain.negated):
            operands.append(add_node("NotNode", f"not {negated.get('name')}", [negated]))
        tag = "NotNode" if isinstance(plain, Not) else f"{plain.kind.title()}Node"
        return add_node(tag, name, operands)

    def _add_gate(self, holder: Element, original: Shape) -> Element:
        shape = original if isinstance(original, Ellipse) else standard.standard_shape(original)
        if len(shape.features) > 2 or (original.kind, shape.kind) == ("line", "polygon"):
            raise DemarcateError(
                f"FlowJo has no gate like the {original.title}.", USE_ANOTHER_FORMAT
            )
        sides = [self._display.sides[name] for name in shape.features]
        is_box = isinstance(shape, Box)
        gate = add(holder, "gating:RectangleGate" if is_box else "gating:PolygonGate")
        for at, side in enumerate(sides):
            ends = {"min": shape.low[at], "max": shape.high[at]} if isinstance(shape, Box) else {}
            given = {key: float(side.scale.inverse(x)) for key, x in ends.items() if x is not None}
            add_channels(add(gate, "gating:dimension", **given), [side.parameter])
        if not is_box:
            gate.attrib |= {"quadId": "-1", "gateResolution": "256"}
            columns = zip(sides, self._ring(shape).T, strict=True)
            for point in np.transpose([side.scale.inverse(x) for side, x in columns]).tolist():
                add_values(add(gate, "gating:vertex"), "gating:coordinate", point)
        return gate

    def _ring(self, shape: Shape) -> np.ndarray:
        """Return the vertices of a polygon that follows a shape on FlowJo's scales.

        FlowJo's own ellipses are tied to the range of a plot, and so would move with that.
        """
        if isinstance(shape, Ellipse | Ellipsoid):
            step = 2 * np.pi / _ELLIPSE_VERTICES
            turns = np.arange(_ELLIPSE_VERTICES) * step
            circle = np.sqrt(step / np.sin(step)) * np.column_stack([np.cos(turns), np.sin(turns)])
            return shape.center + circle @ shape.semi_axes.T  # of the same area
        assert isinstance(shape, Polygon)
        points = np.array(shape.points)
        parts = 1 if self._display.keeps_edges(shape) else _PARTS_OF_AN_EDGE
        along = np.linspace(points, np.roll(points, -1, axis=0), parts, endpoint=False, axis=1)
        return along.reshape(-1, 2)
