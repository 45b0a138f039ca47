"""Expressions on one row's values, which every language of rules can spell.

They mean what they do in floating point: a gap is NaN, and every comparison with it is false.

======================== =================================================================
operator                 operands
======================== =================================================================
column                   a name
among                    a text column's name, and some of its categories
step                     the position of an earlier result in a `Program`
+ - * /                  two numbers
< <= == > >=             two numbers
abs sqrt exp ln log10    one number
asinh                    one number
and or odd               conditions. "odd" holds if an odd number of them do
not                      one condition
where                    a condition, the number if it holds, and the number if not
======================== =================================================================
"""

from collections.abc import Iterable
from typing import Any

COMPARISONS = "<", "<=", "==", ">", ">="


class Term:
    """An operator with its operands. A plain float may stand for a term."""

    # Or a NumPy number on the left would take a term for an array.
    __array_ufunc__ = None

    def __init__(self, operator: str, *operands: Any) -> None:
        self.operator, self.operands = operator, operands
        self.size: int = 1 + sum(x.size for x in operands if isinstance(x, Term))

    @property
    def is_condition(self) -> bool:
        """Whether it is true or false, and not a number. A step may be either."""
        return self.operator in (*COMPARISONS, "and", "or", "odd", "not", "among")

    # What is left out here would not change even the last bit of a result.

    def __add__(self, other: "Value") -> "Term":
        if isinstance(other, Term) or other > 0:
            return Term("+", self, other)
        return Term("-", self, -other) if other else self

    def __sub__(self, other: "Value") -> "Term":
        return Term("-", self, other) if isinstance(other, Term) else self + -other

    def __mul__(self, other: "Value") -> "Term":
        return Term("*", other, self) if isinstance(other, Term) or other != 1 else self

    def __truediv__(self, other: "Value") -> "Term":
        return Term("/", self, other) if isinstance(other, Term) or other != 1 else self

    __rmul__ = __mul__

    def __lt__(self, other: "Value") -> "Term":
        return Term("<", self, other)

    def __le__(self, other: "Value") -> "Term":
        return Term("<=", self, other)

    def __gt__(self, other: "Value") -> "Term":
        return Term(">", self, other)

    def __ge__(self, other: "Value") -> "Term":
        return Term(">=", self, other)


Value = Term | float


def joined(operator: str, conditions: Iterable[Term]) -> Term:
    """Return the "and", "or" or "odd" of one or more conditions."""
    operands: list[Term] = []
    for condition in conditions:
        operands += condition.operands if condition.operator == operator else [condition]
    return operands[0] if len(operands) == 1 else Term(operator, *operands)


def where(condition: Term, then: Value, otherwise: Value) -> Term:
    """Return one of two numbers. Languages that raise errors evaluate only that one."""
    return Term("where", condition, then, otherwise)


def clipped(value: Term, low: float | None, high: float | None) -> Term:
    """Return a value that is moved to the nearer end of a range if it lies outside."""
    inner = value if high is None else where(value > high, high, value)
    return inner if low is None else where(value < low, low, inner)


def total(values: Iterable[Term]) -> Term:
    """Return the sum of one or more values."""
    first, *others = values
    return sum(others, first)
