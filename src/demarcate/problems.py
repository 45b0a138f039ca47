"""Errors and notes as data: what is wrong, what to do, and the settings that do it.

The library never spells a setting for one front end. It names an `Option`, and Python, the command
line and the studio each say that in their own words.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self


class Option(NamedTuple):
    """A setting or an argument by its name in Python, with a `value` if a certain one is meant.

    `of` is "trainer" for a setting of a trainer, as opposed to one of the classifier or the call.
    """

    name: str
    value: Any = None
    of: str = ""


#: What a front end calls an option.
Spelling = Callable[[Option], str]


class Phrase:
    """Text with a {} for each of its `parts`, which are options or any other values."""

    def __init__(self, text: str, *parts: object) -> None:
        self.text, self.parts = text, parts

    @property
    def options(self) -> list[Option]:
        """The options that it names."""
        return [part for part in self.parts if isinstance(part, Option)]

    def worded(self, spell: Spelling) -> str:
        """Return the text with its parts filled in."""
        parts = (spell(part) if isinstance(part, Option) else part for part in self.parts)
        return self.text.format(*parts)


def in_python(option: Option) -> str:
    """Spell an option as an argument: `label`, or `header=False`."""
    if option.value is None:
        return f"`{option.name}`"
    value = f'"{option.value}"' if isinstance(option.value, str) else option.value
    return f"`{option.name}={value}`"


class Problem(str):
    """A message for the user. As a string it is worded for Python, so notes can be printed.

    Attributes
    ----------
    what : Phrase
        What is wrong, or what was decided.
    remedies : tuple of Phrase
        A sentence for each thing to do. A front end that lacks an option may omit its sentence.

    Examples
    --------
    >>> Problem("Line 1 can be names or data.", Phrase("Say which with {}.", Option("header")))
    'Line 1 can be names or data. Say which with `header`.'
    """

    what: Phrase
    remedies: tuple[Phrase, ...]

    def __new__(cls, what: str | Phrase, *remedies: str | Phrase) -> Self:
        """Make a problem. If `what` is a problem already, it keeps its remedies."""
        if isinstance(what, Problem):
            remedies, what = (*what.remedies, *remedies), what.what
        phrases = [x if isinstance(x, Phrase) else Phrase("{}", x) for x in (what, *remedies)]
        problem = super().__new__(cls, " ".join(x.worded(in_python) for x in phrases))
        problem.what, problem.remedies = phrases[0], tuple(phrases[1:])
        return problem

    def __reduce__(self) -> tuple[type, tuple[Phrase, ...]]:
        return Problem, (self.what, *self.remedies)

    @property
    def options(self) -> list[Option]:
        """The options that its remedies name."""
        return [option for remedy in self.remedies for option in remedy.options]

    def after(self, prefix: str) -> "Problem":
        """Return the problem with some text before it, such as the name of its file."""
        return Problem(Phrase("{}" + self.what.text, prefix, *self.what.parts), *self.remedies)

    def without_prefix(self, prefix: str) -> "Problem":
        """Undo `after`, if the problem begins with that text."""
        text, parts = self.what.text, self.what.parts
        if not (text.startswith("{}") and isinstance(parts[0], str)):
            return self
        return Problem(Phrase(text, parts[0].removeprefix(prefix), *parts[1:]), *self.remedies)

    def worded(self, spell: Spelling, offers: Callable[[Option], bool] = lambda _: True) -> str:
        """Return the message in a front end's words, with only the remedies that it `offers`."""
        remedies = [remedy for remedy in self.remedies if all(map(offers, remedy.options))]
        return " ".join(phrase.worded(spell) for phrase in (self.what, *remedies))
