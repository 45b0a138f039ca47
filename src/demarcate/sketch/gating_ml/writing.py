"""Writing a sketch's shapes and axes as Gating-ML 2.0."""

import json
import re
from collections.abc import Hashable, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from demarcate.data.axes import FILE, Axis, Compensation
from demarcate.errors import DemarcateError
from demarcate.sketch.combinations import Combination
from demarcate.sketch.gating_ml import standard
from demarcate.sketch.gating_ml.elements import (
    add,
    add_channels,
    add_values,
    attributes,
    new_root,
    to_text,
)
from demarcate.sketch.shapes import Polygon, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.sketch_file import axes_to_dict, samples_to_dict
from demarcate.sketch.solids import Box, Ellipsoid

_GATES = {"box": "RectangleGate", "polygon": "PolygonGate", "ellipsoid": "EllipsoidGate"}


def write(sketch: Sketch) -> str:
    """Return the text of a Gating-ML file. Other programs see only the common gates."""
    writer = _Writer(sketch.shapes, sketch.axes)
    originals = axes_to_dict(sketch.axes) | samples_to_dict(sketch.samples)
    _add_originals(writer.root, {"otherwise": sketch.otherwise, **originals})
    for number, shape in enumerate(sketch.shapes, 1):
        writer.add_gate(shape, number)
    return to_text(writer.root)


class _Writer:
    def __init__(self, shapes: Sequence[Shape], axes: Sequence[Axis]) -> None:
        self.root = new_root("gating:Gating-ML")
        self.axes = {axis.name: standard.standard_axis(axis) for axis in axes}
        # FlowKit calls the set of all events "root".
        self.taken = {"root", "FCS", "uncompensated"}
        self.gate_ids = {shape.name: self._new_id(shape.name) for shape in shapes if shape.name}
        self.shared_ids: dict[Hashable, str] = {}

    def add_gate(self, original: Shape, number: int) -> None:
        shape = standard.standard_shape(original)
        dimensions = [self._dimension(self.axes.get(x) or Axis(x)) for x in shape.features]
        unnamed = f"{original.kind if shape.label is None else shape.label}_{number}"
        gate = add(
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
                dimension.attrib |= attributes("gating", {"min": low, "max": high})
        elif isinstance(shape, Polygon):
            for point in shape.points:
                add_values(add(gate, "gating:vertex"), "gating:coordinate", point)
        elif isinstance(shape, Ellipsoid):
            add_values(add(gate, "gating:mean"), "gating:coordinate", shape.center)
            matrix = add(gate, "gating:covarianceMatrix")
            for row in shape.covariance:
                add_values(add(matrix, "gating:row"), "gating:entry", row)
            add_values(gate, "gating:distanceSquare", [shape.distance_square])
        elif isinstance(shape, Combination):
            operator = add(gate, f"gating:{shape.kind}")
            for names, negated in (shape.of, None), (shape.negated, "true"):
                for name in names:
                    reference = {"ref": self.gate_ids[name], "use-as-complement": negated}
                    add(operator, "gating:gateReference", **reference)

    def _dimension(self, axis: Axis) -> Element:
        references = {
            "compensation-ref": self._matrix(axis.compensation),
            "transformation-ref": self._scale(axis),
        }
        dimension = Element("gating:dimension", attributes("gating", references))
        if axis.over is None:
            add_channels(dimension, axis.columns)
        else:
            add(dimension, "data-type:new-dimension", **{"transformation-ref": self._ratio(axis)})
        return dimension

    def _scale(self, axis: Axis) -> str | None:
        scale, (low, high) = key = axis.scale, axis.clip
        if key == (Axis.scale, Axis.clip):
            return None
        if (holder := self._define(key, "transformation", scale.kind)) is not None:
            holder.attrib |= attributes("transforms", {"boundMin": low, "boundMax": high})
            add(holder, "transforms:" + standard.TRANSFORMS[scale.kind], **scale.parameters)
        return self.shared_ids[key]

    def _ratio(self, axis: Axis) -> str:
        key = axis.columns, axis.ratio
        if (holder := self._define(key, "transformation", "ratio")) is not None:
            parameters = dict(zip("ABC", axis.ratio, strict=True))
            add_channels(add(holder, "transforms:fratio", **parameters), axis.columns)
        return self.shared_ids[key]

    def _matrix(self, matrix: Compensation | str | None) -> str:
        if not isinstance(matrix, Compensation):
            return "FCS" if matrix == FILE else "uncompensated"
        if len(matrix.outputs) < 2:
            raise DemarcateError(
                "Gating-ML has no matrix with one output. Save the sketch as JSON."
            )
        if (holder := self._define(matrix, "spectrumMatrix", "matrix")) is not None:
            add_channels(add(holder, "transforms:fluorochromes"), matrix.outputs)
            add_channels(add(holder, "transforms:detectors"), matrix.detectors)
            for row in matrix.matrix:
                spectrum = add(holder, "transforms:spectrum")
                for value in row:
                    add(spectrum, "transforms:coefficient", value=value)
        return self.shared_ids[matrix]

    def _define(self, key: Hashable, element: str, name: str) -> Element | None:
        """Return a new element to fill for something that gates share, or None if it has one."""
        if key in self.shared_ids:
            return None
        self.shared_ids[key] = self._new_id(name)
        return add(self.root, f"transforms:{element}", id=self.shared_ids[key])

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


def _add_originals(parent: Element, content: dict[str, Any]) -> None:
    holder = SubElement(add(parent, "data-type:custom_info"), standard.OWN_ELEMENT)
    holder.text = json.dumps(content)
