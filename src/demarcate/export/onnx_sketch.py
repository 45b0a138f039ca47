"""A sketch's rules in ONNX. Every value is a column, of shape (rows, 1)."""

from functools import reduce
from typing import Any

import numpy as np

from demarcate.export.onnx_builder import Graph
from demarcate.sketch import Sketch
from demarcate.sketch.rules.program import Program
from demarcate.sketch.rules.terms import Term, Value

_OPERATORS = {
    "+": "Add",
    "-": "Sub",
    "*": "Mul",
    "/": "Div",
    "<": "Less",
    "<=": "LessOrEqual",
    "==": "Equal",
    ">": "Greater",
    ">=": "GreaterOrEqual",
    "ln": "Log",
    **{name: name.capitalize() for name in ("abs", "sqrt", "exp", "not", "where")},
}
_CHAINS = {"and": "And", "or": "Or", "odd": "Xor"}


def sketch_probabilities(graph: Graph, table: str, sketch: Sketch) -> str:
    """Add the nodes that give each row 1 for its class and 0 for the others, or else NaN."""
    program, steps = Program(sketch), list[str]()

    def column(name: str) -> str:
        return graph.shared("Gather", table, [program.columns.index(name)], axis=1)

    def added(value: Value) -> Any:
        if not isinstance(value, Term):
            return float(value)
        operator, operands = value.operator, value.operands
        if operator == "column":
            return column(*operands)
        if operator == "step":
            return steps[operands[0]]
        if operator == "among":
            name, held = operands
            codes = [float(sketch.categories[name].index(x)) for x in held] or [np.nan]
            return chained("Or", [graph.shared("Equal", column(name), code) for code in codes])
        inputs = [added(operand) for operand in operands]
        if operator in _CHAINS:
            return chained(_CHAINS[operator], inputs)
        if operator == "asinh":
            return graph.arcsinh(*inputs)
        if operator == "log10":
            return graph.shared("Div", graph.shared("Log", *inputs), np.log(10))
        return graph.shared(_OPERATORS[operator], *inputs)

    def chained(operator: str, conditions: list[str]) -> str:
        return reduce(lambda first, second: graph.shared(operator, first, second), conditions)

    for step in program.steps:
        steps.append(added(step))
    # The last row is that of no label, whose position is −1.
    answers = np.vstack([np.eye(len(sketch.labels)), np.full(len(sketch.labels), np.nan)])
    result: Any = answers[[program.otherwise]]
    for condition, position in reversed(program.cases):
        result = graph.add("Where", added(condition), answers[[position]], result)
    return result
