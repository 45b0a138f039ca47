"""A sketch's rules as a formula for a paper. Users' text stays text."""

import re
import unicodedata

from demarcate.display import printable
from demarcate.sketch.rules.prose import GAPS, Text

_FIRST_CASE = "The first line that holds gives the class."
# So many characters fit beside a label on a page.
_LATEX_WIDTH = 55

_COMMANDS = {
    **{
        letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
    **{
        letter: unicodedata.name(letter).split()[-1].title().replace("Lamda", "Lambda")
        for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"
    },
    **{
        "ς": "varsigma",
        "≤": "le",
        "≥": "ge",
        "≈": "approx",
        "∞": "infty",
        "⊙": "odot",
        "☉": "odot",
    },
}
_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # pdfLaTeX stops at the signs below. The capitals that look like Latin ones have no commands.
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),
    **{sign: rf"\ensuremath{{\{command}}}" for sign, command in _COMMANDS.items()},
    **{sign: rf"\ensuremath{{^{x}}}" for sign, x in zip("⁰⁴⁵⁶⁷⁸⁹⁺⁻", "0456789+-", strict=True)},
    **{sign: rf"\ensuremath{{_{x}}}" for x, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "−": r"\ensuremath{-}",
    "′": r"\ensuremath{'}",
}


class Latex(Text):
    """The text as a displayed formula, which needs the package amsmath."""

    at_most, at_least, times = r"\le", r"\ge", r"\cdot"
    most_repeated_tests = 3

    def written(self) -> str:
        """Return the formula, and the sentences that go with it."""
        rows = [rf"{label} & \text{{if }} {_wrapped(self._all(x))}" for label, x in self._cases]
        rows.append(rf"{self._otherwise()} & \text{{otherwise}}")
        lines = [r"\[", r"\text{class} = \begin{cases}", " \\\\\n".join(f"  {x}" for x in rows)]
        lines += [r"\end{cases}", r"\]"]
        lines += [f"Here ${x}$.".replace(r"\ ", r"\ \allowbreak ") for x in self._definitions]
        order = [_FIRST_CASE] if len(self._cases) > 1 else []
        return "\n".join([*lines, *order, GAPS])

    def words(self, text: str) -> str:
        return rf"\text{{{_escaped(text)}}}"

    def name(self, name: str) -> str:
        text = rf"\textit{{{_escaped(name)}}}"
        return text if re.fullmatch(r"[\w ]+", name) else f"({text})"

    def quoted(self, text: object) -> str:
        return self.words(str(text))

    def number(self, value: float) -> str:
        digits, _, exponent = super().number(value).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def _spaced(self, *parts: str) -> str:
        return r"\ ".join(parts)


def _wrapped(condition: str) -> str:
    """Break a case's condition before a conjunction or a vertex, wherever it would be too wide."""
    first, *others = re.split(r"\\ (?=\\text\{(?:and|or)\}|\(-?\d)", condition)
    lines = [first]
    for part in others:
        longer = rf"{lines[-1]}\ {part}"
        fits = len(re.sub(r"\\[a-z]*|[{}]", "", longer)) <= _LATEX_WIDTH
        lines[-1:] = [longer] if fits else [lines[-1], part]
    return " \\\\\n    & \\quad ".join(lines)


def _escaped(text: str) -> str:
    # Braces keep two hyphens from becoming a dash.
    return re.sub("-(?=-)", "-{}", printable(text).translate(str.maketrans(_LATEX)))
