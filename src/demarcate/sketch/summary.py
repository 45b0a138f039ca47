"""A sketch in tables."""

from typing import TYPE_CHECKING

from demarcate.data.projection import formula
from demarcate.display import Summary, Table, facts_under, joined

if TYPE_CHECKING:
    from demarcate.sketch.sketch import Sketch

_MOST_LETTERS = 3000


def sketch_summary(sketch: "Sketch") -> Summary:
    """Return the shapes, with their parents and labels, and how the axes are computed."""
    rows = []
    for number, shape in enumerate(sketch.shapes, 1):
        kind = f"locked {shape.kind}" if shape.locked else shape.kind
        operands = shape.features or [name for name in shape.references if name != shape.within]
        label = "" if shape.label is None else shape.label
        rows.append([shape.name or number, shape.within or "", kind, joined(operands), label])
    header = ["name", "within", "kind", "on", "label"]
    tables = [Table("Shapes", header, rows, text_columns=5).without_empty_columns()]
    if sketch.axes:
        rows = [[x.name, formula(x, x.column, x.over, bool(x.compensation))] for x in sketch.axes]
        tables.append(Table("Axes", ["name", "position"], rows, text_columns=2))
    if sketch.samples:
        rows = [
            [x.name, joined(x.groups), "common" if x.gates.shapes == sketch.shapes else "its own"]
            for x in sketch.samples
        ]
        tables.append(Table("Samples", ["name", "groups", "gates"], rows, text_columns=3))
    facts: list[tuple[str, object]] = (
        [] if sketch.otherwise is None else [("Otherwise", sketch.otherwise)]
    )
    if sketch.report:
        facts += sketch.report.to_summary().facts
    return Summary("Sketch", facts, tables)


def sketch_details(sketch: "Sketch", everything: bool) -> Summary:
    """Return the summary with the rules, if the sketch gives any labels."""
    summary = sketch_summary(sketch)
    if all(shape.label is None for shape in sketch.shapes):
        return summary
    if len(rules := sketch.rules()) > _MOST_LETTERS and not everything:
        return summary._replace(is_abridged=True)
    return summary._replace(facts=[*summary.facts, *facts_under("Rules", rules.split("\n"))])
