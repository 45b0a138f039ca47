"""A sketch's rules as the body of a C function, and the header around it."""

import math
from collections.abc import Sequence
from typing import ClassVar

from demarcate.export.c_code import Code
from demarcate.export.c_literals import Precision
from demarcate.sketch import Sketch
from demarcate.sketch.rules import code
from demarcate.sketch.rules.terms import Term

# The flash for one operation with its constant, rounded up from gcc for x86-64.
_BYTES_OF_AN_OPERATION = 16

_FUNCTIONS = """\
static inline int ${name}_rules(const $real *x)
{
$rules
}

/* Returns the position of the row's class. Unless probabilities is NULL, it writes 1 for that class
 * and 0 for the others. Returns -1 and writes nothing if there is no class, or x holds infinity. */
static inline int ${name}_predict(const $real *x, $real *probabilities)
{
    for (int i = 0; i < ${NAME}_FEATURES; i++)
        if (fabs$f(x[i]) > $largest) return -1;
    const int best = ${name}_rules(x);
    for (int c = 0; probabilities && best >= 0 && c < ${NAME}_CLASSES; c++)
        probabilities[c] = ($real)(c == best);
    return best;
}
"""


class CRules(code.CodeWriter):
    """A sketch's program in C. A category is its position among the sketch's for that column."""

    spellings: ClassVar = {"and": "&&", "or": "||"}
    forms: ClassVar = {
        **{name: f"{name}$f({{}})" for name in ("sqrt", "exp", "log10", "asinh")},
        "abs": "fabs$f({})",
        "ln": "log$f({})",
        "not": "!({})",
        "where": "({} ? {} : {})",
    }

    def __init__(self, sketch: Sketch, real: Precision) -> None:
        super().__init__(sketch)
        self._real = real

    def functions(self) -> Code:
        """Return what goes into `HEADER` in place of a model's tables and functions."""
        program, lines = self.program, []
        for at, step in enumerate(program.steps):
            kind = "int" if step.is_condition else "$real"
            lines.append(f"const {kind} {self.step(at)} = {self.spelt(step)};")
        lines += [f"if ({self.spelt(holds)}) return {at};" for holds, at in program.cases]
        lines += ["(void)x;", f"return {program.otherwise};"]
        operations = sum(x.size + 1 for x in [*program.steps, *(x for x, _ in program.cases)])
        text = _FUNCTIONS.replace("$rules", "\n".join(f"    {line}" for line in lines))
        return Code(text, 250 + _BYTES_OF_AN_OPERATION * operations)

    def number(self, value: float) -> str:
        if math.isfinite(value):
            return self._real.literals(value)[0]
        return "($real)" + repr(value).upper().replace("INF", "INFINITY")

    def column(self, name: str) -> str:
        return f"x[{self.program.columns.index(name)}]"

    def step(self, position: int) -> str:
        return f"step_{position + 1}"

    def among(self, column: str, categories: Sequence[str]) -> str:
        codes = map(self.sketch.categories[column].index, categories)
        return "(" + (" || ".join(f"{self.column(column)} == {x}" for x in codes) or "0") + ")"

    def odd(self, *conditions: Term) -> str:
        return "(" + " + ".join(f"({self.spelt(x)})" for x in conditions) + ") % 2 == 1"
