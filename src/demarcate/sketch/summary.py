"""A sketch in tables."""

from typing import TYPE_CHECKING

from demarcate.data.projection import formula
from demarcate.display import Summary, Table, joined

if TYPE_CHECKING:
    from demarcate.sketch.sketch import Sketch


def sketch_summary(sketch: "Sketch") -> Summary:
    """Return the shapes, with their parents and labels, and how the axes are computed."""
    rows = []
    for number, shape in enumerate(sketch.shapes, 1):
        kind = f"locked {shape.kind}" if shape.locked else shape.kind
        operands = shape.features or [name for name in shape.references if name != shape.within]
        label = "" if shape.label is None else shape.label
        rows.append([shape.name or number, shape.within or "", kind, joined(operands), label])
    tables = [Table("Shapes", ["name", "within", "kind", "on", "label"], rows, text_columns=5)]
    if sketch.axes:
        rows = [[x.name, formula(x, x.column, x.over, bool(x.compensation))] for x in sketch.axes]
        tables.append(Table("Axes", ["name", "position"], rows, text_columns=2))
    if sketch.samples:
        rows = [
            [x.name, joined(x.groups), "common" if x.gates.shapes == sketch.shapes else "its own"]
            for x in sketch.samples
        ]
        tables.append(Table("Samples", ["name", "groups", "gates"], rows, text_columns=3))
    facts = [] if sketch.otherwise is None else [("Otherwise", sketch.otherwise)]
    return Summary("Sketch", facts, tables)
