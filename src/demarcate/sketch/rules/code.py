"""A sketch's `Program` in SQL and in Python. Users' text appears only in quoted constants."""

import keyword
import math
import re
from collections.abc import Sequence
from typing import ClassVar

from demarcate.data.classes import UNLABELLED
from demarcate.errors import DemarcateError, quoted
from demarcate.sketch.rules.program import Program
from demarcate.sketch.rules.terms import COMPARISONS, Term, Value
from demarcate.sketch.shapes import Label
from demarcate.sketch.sketch import Sketch

# "and" inside "or" gets brackets too, for readers and for C compilers that warn of it.
_BINDING = {"or": 1, "and": 1, **dict.fromkeys(COMPARISONS, 2), "+": 3, "-": 3, "*": 4, "/": 4}

_PYTHON_CATEGORY = '''\
def category(cell, known):
    """Return the known category that a cell spells, in any case and spacing, or else None."""

    def folded(text):
        return text.casefold().replace("_", " ").split()

    if cell is None:
        return None
    text = str(cell).strip()
    if text in known:
        return text
    text = text.removesuffix(".0") if isinstance(cell, float) else text
    return next((each for each in known if folded(each) == folded(text)), None)'''


class CodeWriter:
    """Spells terms in a language with infix operators. A subclass gives that language's words."""

    #: The operators that are not spelt as they are named.
    spellings: ClassVar[dict[str, str]]
    #: Templates for the other operators, whose results need no further brackets.
    forms: ClassVar[dict[str, str]]

    def __init__(self, sketch: Sketch) -> None:
        self.sketch, self.program = sketch, Program(sketch)

    def spelt(self, value: Value, binding: int = 0) -> str:
        """Return a term, in brackets if it binds less tightly than `binding`."""
        if not isinstance(value, Term):
            return self.number(float(value))
        operator, operands = value.operator, value.operands
        if operator in ("column", "step", "among", "odd"):
            return getattr(self, operator)(*operands)
        if operator in self.forms:
            return self.forms[operator].format(*map(self.spelt, operands))
        own = _BINDING[operator]
        # Floating point is not associative, so a right operand keeps its brackets.
        first = self.spelt(operands[0], own + (own == _BINDING["or"]))
        others = (self.spelt(operand, own + 1) for operand in operands[1:])
        text = f" {self.spellings.get(operator, operator)} ".join([first, *others])
        return f"({text})" if own < binding else text

    def number(self, value: float) -> str:
        """Spell a constant, which may be infinite or NaN."""
        raise NotImplementedError

    def label(self, position: int) -> Label | None:
        """Return the label of a case."""
        return None if position == UNLABELLED else self.sketch.labels[position]


class Sql(CodeWriter):
    """One expression of standard SQL on a table's columns. NULL is a gap, and no label."""

    spellings: ClassVar = {"==": "=", "and": "AND", "or": "OR"}
    forms: ClassVar = {
        **{
            name: f"{name.upper()}({{}})" for name in ("abs", "sqrt", "exp", "ln", "log10", "asinh")
        },
        "not": "NOT COALESCE({}, 1 = 0)",
        "where": "CASE WHEN {} THEN {} ELSE {} END",
    }

    def written(self) -> str:
        """Return the CASE expression, inside a subquery if it needs intermediate results."""
        cases = [
            f"  WHEN {self.spelt(x)} THEN {self._constant(at)}" for x, at in self.program.cases
        ]
        lines = [f"/* {note} */" for note in self.program.notes]
        lines += ["CASE", *cases, f"  ELSE {self._constant(self.program.otherwise)}", "END"]
        if not self.program.steps:
            return "\n".join(lines)
        tables = []
        for level, steps in enumerate(self._steps_by_level()):
            results = [f"{self.spelt(self.program.steps[at])} AS {self.step(at)}" for at in steps]
            listed = ",\n    ".join(["*", *results] if level else results)
            source = f" FROM level_{level - 1}" if level else ""
            # The limit keeps a database from writing each result out again wherever it is used.
            tables.append(f"  level_{level} AS (SELECT {listed}{source} LIMIT 1)")
        selection = "\n".join(lines)
        return "(WITH\n" + ",\n".join(tables) + f"\nSELECT {selection} FROM level_{level})"

    def number(self, value: float) -> str:
        if math.isnan(value):
            return "NULL"
        # SQL has no infinity. This is beyond any shape, and its square is still a number.
        return repr(math.copysign(1e150, value) if math.isinf(value) else value)

    def column(self, name: str) -> str:
        return _in_sql_quotes(name, '"')

    def step(self, position: int) -> str:
        name, taken = f"step_{position + 1}", {name.lower() for name in self.program.columns}
        while name in taken:
            name += "_"
        return name

    def among(self, column: str, categories: Sequence[str]) -> str:
        name, exact, in_any_case = self.column(column), [], []
        known = [category.lower() for category in self.sketch.categories[column]]
        for category in categories:
            text = _in_sql_quotes(category, "'")
            # Case counts if it tells two categories apart. One without letters may be a number.
            if known.count(category.lower()) > 1 or category.lower() == category.upper():
                exact.append(text)
            else:
                in_any_case.append(text if category.islower() else f"LOWER({text})")
        lists = {name: exact, f"LOWER(TRIM({name}))": in_any_case}
        tests = [f"{cell} IN ({', '.join(own)})" for cell, own in lists.items() if own]
        return f"({' OR '.join(tests)})" if tests[1:] else "".join(tests) or "1 = 0"

    def odd(self, *conditions: Term) -> str:
        ones = " + ".join(f"CASE WHEN {self.spelt(x)} THEN 1 ELSE 0 END" for x in conditions)
        return f"({ones}) % 2 = 1"

    def _constant(self, position: int) -> str:
        label = self.label(position)
        if isinstance(label, str):
            return _in_sql_quotes(label, "'")
        return "NULL" if label is None else repr(label).upper()

    def _steps_by_level(self) -> list[list[int]]:
        """Group the steps so that each needs only those of earlier groups."""
        levels: list[int] = []

        def level_of(value: object) -> int:
            if not isinstance(value, Term):
                return 0
            if value.operator == "step":
                return levels[value.operands[0]] + 1
            return max(map(level_of, value.operands))

        for step in self.program.steps:
            levels.append(level_of(step))
        return [[at for at, x in enumerate(levels) if x == own] for own in range(max(levels) + 1)]


class Python(CodeWriter):
    """A module that defines ``classify(row)``, and needs only the standard library."""

    spellings: ClassVar = {}
    forms: ClassVar = {
        **{name: f"math.{name}({{}})" for name in ("sqrt", "exp", "log10", "asinh")},
        "abs": "abs({})",
        "ln": "math.log({})",
        "not": "not ({})",
        "where": "({1} if {0} else {2})",
    }

    def written(self) -> str:
        """Return the module's text."""
        self._variables = _variables(self.program.columns)
        body = ['"""Return the label of a row: a mapping from names to values. None is a gap."""']
        body += [f"# {note}" for note in self.program.notes]
        for name, variable in self._variables.items():
            cell = f"row[{name!r}]"
            if name in self.sketch.categories:
                body.append(f"{variable} = category({cell}, {self.sketch.categories[name]!r})")
            else:
                body.append(f"{variable} = math.nan if {cell} is None else float({cell})")
        body += [f"{self.step(at)} = {self.spelt(x)}" for at, x in enumerate(self.program.steps)]
        for condition, position in self.program.cases:
            body += [f"if {self.spelt(condition)}:", f"    return {self.label(position)!r}"]
        body.append(f"return {self.label(self.program.otherwise)!r}")
        function = "def classify(row):\n" + "\n".join(f"    {x}" for x in body)
        helpers = [_PYTHON_CATEGORY] if self.sketch.categories else []
        return "\n\n\n".join(["import math", *helpers, function])

    def number(self, value: float) -> str:
        return re.sub("inf|nan", r"math.\g<0>", repr(value))

    def column(self, name: str) -> str:
        return self._variables[name]

    def step(self, position: int) -> str:
        return f"_{position + 1}"

    def among(self, column: str, categories: Sequence[str]) -> str:
        return f"{self.column(column)} in {list(categories)!r}"

    def odd(self, *conditions: Term) -> str:
        return f"sum([{', '.join(map(self.spelt, conditions))}]) % 2 == 1"


def _in_sql_quotes(text: str, quote: str) -> str:
    if "\0" in text:
        raise DemarcateError(f"SQL cannot hold the NUL character in {quoted(text)}. Rename it.")
    return quote + text.replace(quote, 2 * quote) + quote


def _variables(columns: list[str]) -> dict[str, str]:
    """Return a different Python name for each column, as like its own as can be."""
    taken, names = {"math", "row", "float", "category", "abs", "sum", *keyword.kwlist}, {}
    for column in columns:
        name = "_".join(re.findall("[A-Za-z0-9]+", column))
        name = name if name[:1].isalpha() else f"x{name}"
        while name in taken:
            name += "_"
        taken.add(name)
        names[column] = name
    return names
