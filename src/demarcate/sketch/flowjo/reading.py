"""Reading a workspace's samples, each with its tree of populations."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np

from demarcate.data.axes import Compensation
from demarcate.errors import DemarcateError, DemarcateWarning, listed, quoted
from demarcate.limits import MAX_SKETCH_VERTICES, check_limit
from demarcate.sketch.combinations import And, Not, Or
from demarcate.sketch.flowjo.channels import ALL_SAMPLES, PLACEHOLDER, FileChannels
from demarcate.sketch.flowjo.dimensions import Parameter, Parameters
from demarcate.sketch.gating_ml import standard
from demarcate.sketch.gating_ml.document import child, children, text, values
from demarcate.sketch.gating_ml.reading import box, inside_or_outside, labelled_by_name
from demarcate.sketch.samples import Sample, checked_samples, with_matrix
from demarcate.sketch.shapes import Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box, Ellipsoid

_BOOLEANS: dict[str, Any] = {"AndNode": And, "OrNode": Or, "NotNode": Not}
_GATES = ("RectangleGate", "PolygonGate", "EllipsoidGate")
# An ellipse is given on a plot that is this wide and high.
_PLOT_SIZE = 256
#: The names of a population's ancestors, and its own.
Path = tuple[str, ...]


def read(root: Element) -> Sketch:
    """Return the gates that most samples have, with each sample that has any gates.

    A sample's tree holds the gates of its groups too, so the groups' own trees are not needed.
    A population that cannot be read is left out with a warning, and so are those that need it.
    """
    reader = _Reader(root)
    if not (samples := checked_samples(map(reader.sample, reader.trees))):
        raise DemarcateError("None of its samples has gates. Apply them to a sample in FlowJo.")
    for reason, names in reader.left_out.items():
        warnings.warn(f"Not read: {listed(names, 8)}. {reason}", DemarcateWarning, stacklevel=2)
    uses = Counter(x.gates.shapes for x in samples)
    common = max((x.gates for x in samples), key=lambda gates: uses[gates.shapes])
    # Another file has its own matrix, unless the study has one that was made for all its samples.
    matrices = {axis.compensation for x in samples for axis in x.gates.axes if axis.compensation}
    if len(matrices) > 1 or matrices & reader.acquired:
        common = with_matrix(common, None)
    nodes = root.iterfind("SampleList/Sample/SampleNode")
    unreal = {node.get("name") for node in nodes if node.get("annotation") == PLACEHOLDER}
    return replace(common, samples=tuple(x for x in samples if x.name not in unreal))


class _Reader:
    """Reads the samples that have gates.

    Attributes
    ----------
    acquired : set
        The matrices that came with the files.
    left_out : dict
        For each reason, the names of the populations that could not be read.
    """

    def __init__(self, root: Element) -> None:
        every = root.findall("SampleList/Sample")
        trees = ((x, dict(_populations(child(x, "SampleNode")))) for x in every)
        self.trees = {element: tree for element, tree in trees if tree}
        self.acquired: set[Compensation | None] = set()
        self.left_out: dict[str, dict[str, None]] = defaultdict(dict)
        self._names = _shortest_names(path for tree in self.trees.values() for path in tree)
        self._groups = defaultdict(list)
        for group in root.findall("Groups/GroupNode"):
            for member in group.findall("Group/SampleRefs/SampleRef"):
                if (name := text(group, "name")) != ALL_SAMPLES:
                    self._groups[member.get("sampleID")].append(name)

    def sample(self, element: Element) -> Sample:
        node, source = child(element, "SampleNode"), element.find("DataSet")
        name, pairs = text(node, "name"), element.findall("Keywords/Keyword")
        keywords = {x.get("name", ""): x.get("value", "") for x in pairs}
        try:
            parameters = Parameters(element, FileChannels(keywords))
            shapes = self._shapes(self.trees[element], parameters)
            gates = labelled_by_name(shapes, parameters.axes(shapes))
        except DemarcateError as error:
            raise DemarcateError(f"sample {quoted(name)}: {error}") from error
        if parameters.has_acquired_matrix:
            self.acquired.add(parameters.matrix)
        path = "" if source is None else unquote(source.get("uri", "")).removeprefix("file:")
        return Sample(name, gates, path, tuple(self._groups[node.get("sampleID")]), keywords)

    def _shapes(self, tree: dict[Path, Element], parameters: Parameters) -> list[Shape]:
        vertices = sum(len(node.findall("Gate/*/vertex")) or 1 for node in tree.values())
        check_limit(vertices, MAX_SKETCH_VERTICES, "vertices", "Use fewer or simpler gates.")
        by_path = {"/".join(path): self._names[path] for path in tree}
        shapes, reasons = list[Shape](), dict[str, str]()
        for path, node in tree.items():
            name, within = self._names[path], self._names.get(path[:-1])
            try:
                shapes += _population(node, by_path, parameters, name=name, within=within)
            except DemarcateError as error:
                reasons[name] = str(error)
        reasons |= dict.fromkeys(_needing(shapes, reasons), "It needs one that is not read.")
        if not (kept := [shape for shape in shapes if shape.name not in reasons]):
            name, reason = next(iter(reasons.items()))
            raise DemarcateError(f"population {quoted(name)}: {reason}")
        for name, reason in reasons.items():
            self.left_out[reason][name] = None
        return kept


def _populations(node: Element, above: Path = ()) -> Iterator[tuple[Path, Element]]:
    for element in node.findall("Subpopulations/*"):
        if element.tag == "Population" or element.tag in _BOOLEANS:
            path = (*above, text(element, "name"))
            yield path, element
            yield from _populations(element, path)


def _shortest_names(paths: Iterable[Path]) -> dict[Path, str]:
    """Name each population, with as many of its ancestors as tell it apart: "CD4+/IFNg+"."""
    names: dict[Path, str] = {}
    left, length = set(paths), 1
    while left:
        uses = Counter(path[-length:] for path in left)
        names |= {x: "/".join(x[-length:]) for x in left if uses[x[-length:]] == 1}
        left, length = left - names.keys(), length + 1
    return names


def _needing(shapes: list[Shape], names: Iterable[str]) -> list[str]:
    """Return the names of the shapes that build on those of some names, at any remove."""
    users = defaultdict(list)
    for shape in shapes:
        for name in shape.references:
            users[name].append(str(shape.name))
    found = [user for name in names for user in users.pop(name, ())]
    for name in found:
        found += users.pop(name, ())
    return found


def _population(
    node: Element, by_path: dict[str, str], parameters: Parameters, **common: Any
) -> list[Shape]:
    common["label"] = None
    if node.tag not in _BOOLEANS:
        gate = _gate(node)
        return inside_or_outside(_shape(gate, parameters, common), gate)
    wanted = [text(x, "name") for x in node.findall("Dependents/Dependent")]
    if unknown := [x for x in wanted if x not in by_path]:
        raise DemarcateError(f"It needs {quoted(unknown[0])}, which the sample lacks.")
    return [_BOOLEANS[node.tag](of=[by_path[x] for x in wanted], **common)]


def _gate(node: Element) -> Element:
    if (gate := node.find("Gate/*")) is None or gate.tag not in _GATES:
        kind = "no gate" if gate is None else f"a gate of the kind {quoted(gate.tag)}"
        raise DemarcateError(f"It has {kind}. In FlowJo, draw a rectangle, polygon or ellipse.")
    return gate


def _shape(gate: Element, parameters: Parameters, common: dict[str, Any]) -> Shape:
    """Return a gate, whose edges are straight on the axes' scales."""
    dimensions = children(gate, "dimension")
    sides = [parameters[text(child(x, "fcs-dimension"), "name")] for x in dimensions]
    features = tuple(side.axis.name for side in sides)
    if gate.tag == "RectangleGate":
        return _placed(box(dimensions, features, **common), sides)
    if len(sides) != 2:
        raise DemarcateError(f"<{gate.tag}> needs two <dimension>.")
    if gate.tag == "EllipsoidGate":
        return Ellipsoid(features=features, **_ellipse(gate, sides), **common)
    points = [side.positions(x) for side, x in zip(sides, _vertices(gate).T, strict=True)]
    return standard.polygon(features, np.transpose(points), **common)


def _placed(given: Box, sides: list[Parameter]) -> Box:
    """Return a box in positions, given it in values. One that ends on an edge includes that."""
    low, high = (
        [
            None if x is None else float(side.positions(x))
            for side, x in zip(sides, own, strict=True)
        ]
        for own in (given.low, given.high)
    )
    for at, (side, end) in enumerate(zip(sides, high, strict=True)):
        if end == side.edges[1]:
            high[at] = math.nextafter(side.edges[1], math.inf)
    return replace(given, low=tuple(low), high=tuple(high))


def _ellipse(gate: Element, sides: list[Parameter]) -> dict[str, Any]:
    """Return the center and the covariance, from the foci and the ends of the two diameters."""
    foci, ends = _vertices(child(gate, "foci")), _vertices(child(gate, "edge"))
    low, high = np.transpose([side.edges for side in sides])
    if (len(foci), len(ends)) != (2, 4) or not np.isfinite([low, high]).all():
        raise DemarcateError("An ellipse needs two foci, four points, and a scale on each axis.")
    radius = max(math.dist(*ends[:2]), math.dist(*ends[2:])) / 2
    to_focus = (foci[1] - foci[0]) / 2
    covariance = (radius**2 - to_focus @ to_focus) * np.eye(2) + np.outer(to_focus, to_focus)
    units = (high - low) / _PLOT_SIZE
    return {
        "center": (low + units * foci.mean(axis=0)).tolist(),
        "covariance": (covariance * np.outer(units, units)).tolist(),
    }


def _vertices(element: Element) -> np.ndarray:
    points = [values(vertex, "coordinate") for vertex in children(element, "vertex")]
    if any(len(point) != 2 for point in points):
        raise DemarcateError("A <vertex> needs two <coordinate>.")
    return np.reshape(points, (-1, 2))
