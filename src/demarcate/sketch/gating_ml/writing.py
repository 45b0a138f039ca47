"""Writing a sketch's shapes and axes as Gating-ML 2.0."""

import json
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from demarcate.data.axes import FILE, Axis, Compensation
from demarcate.errors import DemarcateError, quoted
from demarcate.sketch.combinations import Combination
from demarcate.sketch.gating_ml import standard
from demarcate.sketch.shapes import Label, Polygon, Shape
from demarcate.sketch.sketch_file import axes_to_dict
from demarcate.sketch.solids import Box, Ellipsoid

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_GATES = {"box": "RectangleGate", "polygon": "PolygonGate", "ellipsoid": "EllipsoidGate"}


def write(shapes: Sequence[Shape], otherwise: Label | None, axes: Sequence[Axis]) -> str:
    """Return the text of a Gating-ML file."""
    writer = _Writer(shapes, axes)
    _add_originals(writer.root, {"otherwise": otherwise, **axes_to_dict(axes)})
    for number, shape in enumerate(shapes, 1):
        writer.add_gate(shape, number)
    indent(writer.root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(writer.root, "unicode")}\n'


class _Writer:
    def __init__(self, shapes: Sequence[Shape], axes: Sequence[Axis]) -> None:
        declared = {f"xmlns:{prefix}": uri for prefix, uri in standard.NAMESPACES.items()}
        self.root = Element("gating:Gating-ML", declared)
        self.axes = {axis.name: standard.standard_axis(axis) for axis in axes}
        # FlowKit calls the set of all events "root".
        self.taken = {"root", "FCS", "uncompensated"}
        self.gate_ids = {shape.name: self._new_id(shape.name) for shape in shapes if shape.name}
        self.shared_ids: dict[Hashable, str] = {}

    def add_gate(self, original: Shape, number: int) -> None:
        shape = standard.standard_shape(original)
        dimensions = [self._dimension(self.axes.get(x) or Axis(x)) for x in shape.features]
        unnamed = f"{original.kind if shape.label is None else shape.label}_{number}"
        gate = _add(
            self.root,
            "gating:" + _GATES.get(shape.kind, "BooleanGate"),
            id=self.gate_ids[shape.name] if shape.name else self._new_id(unnamed),
            parent_id=self.gate_ids.get(shape.within or ""),
        )
        notes = {key: getattr(shape, key) for key in ("name", "label", "locked", "features")}
        _add_originals(gate, notes if shape is original else notes | {"shape": original.to_dict()})
        gate.extend(dimensions)
        if isinstance(shape, Box):
            for dimension, low, high in zip(dimensions, shape.low, shape.high, strict=True):
                dimension.attrib |= _attributes("gating", {"min": low, "max": high})
        elif isinstance(shape, Polygon):
            for point in shape.points:
                _add_values(_add(gate, "gating:vertex"), "gating:coordinate", point)
        elif isinstance(shape, Ellipsoid):
            _add_values(_add(gate, "gating:mean"), "gating:coordinate", shape.center)
            matrix = _add(gate, "gating:covarianceMatrix")
            for row in shape.covariance:
                _add_values(_add(matrix, "gating:row"), "gating:entry", row)
            _add_values(gate, "gating:distanceSquare", [shape.distance_square])
        elif isinstance(shape, Combination):
            operator = _add(gate, f"gating:{shape.kind}")
            for names, negated in (shape.of, None), (shape.negated, "true"):
                for name in names:
                    reference = {"ref": self.gate_ids[name], "use-as-complement": negated}
                    _add(operator, "gating:gateReference", **reference)

    def _dimension(self, axis: Axis) -> Element:
        references = {
            "compensation-ref": self._matrix(axis.compensation),
            "transformation-ref": self._scale(axis),
        }
        dimension = Element("gating:dimension", _attributes("gating", references))
        if axis.over is None:
            _add_channels(dimension, axis.columns)
        else:
            _add(dimension, "data-type:new-dimension", **{"transformation-ref": self._ratio(axis)})
        return dimension

    def _scale(self, axis: Axis) -> str | None:
        scale, (low, high) = key = axis.scale, axis.clip
        if key == (Axis.scale, Axis.clip):
            return None
        if (holder := self._define(key, "transformation", scale.kind)) is not None:
            holder.attrib |= _attributes("transforms", {"boundMin": low, "boundMax": high})
            _add(holder, "transforms:" + standard.TRANSFORMS[scale.kind], **scale.parameters)
        return self.shared_ids[key]

    def _ratio(self, axis: Axis) -> str:
        key = axis.columns, axis.ratio
        if (holder := self._define(key, "transformation", "ratio")) is not None:
            parameters = dict(zip("ABC", axis.ratio, strict=True))
            _add_channels(_add(holder, "transforms:fratio", **parameters), axis.columns)
        return self.shared_ids[key]

    def _matrix(self, matrix: Compensation | str | None) -> str:
        if not isinstance(matrix, Compensation):
            return "FCS" if matrix == FILE else "uncompensated"
        if len(matrix.outputs) < 2:
            raise DemarcateError(
                "Gating-ML has no matrix with one output. Save the sketch as JSON."
            )
        if (holder := self._define(matrix, "spectrumMatrix", "matrix")) is not None:
            _add_channels(_add(holder, "transforms:fluorochromes"), matrix.outputs)
            _add_channels(_add(holder, "transforms:detectors"), matrix.detectors)
            for row in matrix.matrix:
                spectrum = _add(holder, "transforms:spectrum")
                for value in row:
                    _add(spectrum, "transforms:coefficient", value=value)
        return self.shared_ids[matrix]

    def _define(self, key: Hashable, element: str, name: str) -> Element | None:
        """Return a new element to fill for something that gates share, or None if it has one."""
        if key in self.shared_ids:
            return None
        self.shared_ids[key] = self._new_id(name)
        return _add(self.root, f"transforms:{element}", id=self.shared_ids[key])

    def _new_id(self, name: str) -> str:
        """Return an unused XML id that is as close to a name as the rules for ids allow."""
        spelt = re.sub(r"[^A-Za-z0-9_.-]", "_", name.replace("+", "pos"))
        stem = found = spelt if re.match("[A-Za-z_]", spelt) else f"_{spelt}"
        number = 1
        while found in self.taken:
            number += 1
            found = f"{stem}_{number}"
        self.taken.add(found)
        return found


def _attributes(prefix: str, values: Mapping[str, Any]) -> dict[str, str]:
    return {f"{prefix}:{key}": str(value) for key, value in values.items() if value is not None}


def _add(parent: Element, tag: str, **attributes: Any) -> Element:
    """Add a child whose attributes are in its own namespace."""
    return SubElement(parent, tag, _attributes(tag.partition(":")[0], attributes))


def _add_values(parent: Element, tag: str, values: Iterable[float]) -> None:
    for value in values:
        SubElement(parent, tag, _attributes("data-type", {"value": value}))


def _add_channels(parent: Element, names: Iterable[str]) -> None:
    for name in names:
        if _NOT_IN_XML.search(name):
            raise DemarcateError(f"XML cannot hold the control character in {quoted(name)}.")
        _add(parent, "data-type:fcs-dimension", name=name)


def _add_originals(parent: Element, content: dict[str, Any]) -> None:
    holder = SubElement(_add(parent, "data-type:custom_info"), standard.OWN_ELEMENT)
    holder.text = json.dumps(content)
