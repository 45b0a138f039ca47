"""The declaration of one setting: which values it takes, and how they are written as text."""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from demarcate.errors import DemarcateError
from demarcate.problems import Option, Phrase

#: The lower bound of a setting that must be above zero.
POSITIVE = math.ulp(0)


@dataclass(frozen=True)
class Setting:
    """One parameter of a classifier, a start or a trainer.

    Attributes
    ----------
    help : str
        The docstring has all of it. The command line and the studio show the first sentence.
    kind : type
        int, float, bool or str. With `object`, the code that uses the value checks it.
    choices : tuple of str
        The words that are allowed. A numeric setting can have some too, such as "auto".
    low, below : float
        A number must be at least `low`, and less than `below`.
    forms : tuple of {"one", "list", "dict"}
        Whether the value can be a single one, a list, or a dict with a value for each label.
    optional : bool
        Whether None is allowed.
    option : str or None
        The name on the command line, if it differs. None if the setting is only for Python.
    defines_start : bool
        Whether it goes into the model's start, so that a warm start cannot change it.
    """

    name: str
    default: Any
    help: str
    kind: type
    choices: tuple[str, ...] = ()
    low: float = 0
    below: float = math.inf
    forms: tuple[str, ...] = ("one",)
    optional: bool = False
    option: str | None = ""
    defines_start: bool = False

    @property
    def summary(self) -> str:
        """The first sentence of the help."""
        return self.help.split(". ")[0].removesuffix(".")

    @property
    def flag(self) -> str:
        """The command-line option. For a switch that is on by default, it turns it off."""
        name = f"no_{self.name}" if self.default is True else self.option or self.name
        return "--" + name.replace("_", "-")

    @property
    def wanted(self) -> str:
        """The allowed values, in words."""
        ways = {"bool": ["true or false"], "str": [] if self.choices else ["a list of names"]}
        number = "whole number" if self.kind is int else "number"
        bounds = ""
        if self.low == POSITIVE:
            bounds = " above 0"
        elif self.low > -math.inf:
            bounds = f" of at least {self.low:g}"
        if self.below < math.inf:
            bounds += f" and below {self.below:g}"
        forms = {
            "one": f"a {number}",
            "list": f"a list of {number}s",
            "dict": f"a dict of {number}s",
        }
        numbers = [" or ".join(forms[form] for form in self.forms) + bounds]
        words = [f'"{word}"' for word in self.choices] + ways.get(self.kind.__name__, numbers)
        return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))

    def check(self, value: Any, owner: str = "") -> None:
        """Refuse a value of the wrong type or out of range. An `owner` begins the message."""
        if not self._allows(value):
            subject = f"{owner}: {self.name}" if owner else Option(self.name)
            raise DemarcateError(Phrase("{} must be {}, not {!r}.", subject, self.wanted, value))

    def _allows(self, value: Any) -> bool:
        if value is None and self.optional:
            return True
        if self.kind is object or (self.kind is str and not self.choices):
            return True
        if isinstance(value, str | type):  # np.float32 stands for "float32".
            return getattr(value, "__name__", value) in self.choices
        if self.kind is bool:
            return str(value) in ("True", "False")  # NumPy's booleans too
        if isinstance(value, Mapping):
            return "dict" in self.forms and all(map(self._allows_number, value.values()))
        if isinstance(value, Iterable) and getattr(value, "ndim", None) != 0:
            return "list" in self.forms and all(map(self._allows_number, value))
        return "one" in self.forms and self._allows_number(value)

    def _allows_number(self, value: Any) -> bool:
        if self.kind is str or not isinstance(value, Integral if self.kind is int else Real):
            return False
        fits_a_float = not isinstance(value, int) or value.bit_length() < 1000
        return fits_a_float and math.isfinite(value) and self.low <= float(value) < self.below

    def parse(self, text: str, separator: str = ",") -> Any:
        """Return the value that `text` spells. Text that spells none is left for `check`."""
        text = text.strip()
        if text in self.choices:
            return text
        if self.forms[0] == "list" and text in ("none", "0"):
            return ()
        if text == "none" or self.kind is bool:
            return {"true": True, "false": False, "none": None}.get(text, text)
        items = split_list(re.sub(r"(?<=\d[eE])\+(?=\d)", "", text), separator)  # 1e+3 is one item.
        if "dict" in self.forms and "=" in text:
            return {name: self._number(x) for name, x in split_pairs(items, self.name).items()}
        if self.forms[0] == "list" or ("list" in self.forms and len(items) > 1):
            return tuple(map(self._number, items))
        return self._number(text)

    def _number(self, text: str) -> Any:
        try:
            return self.kind(text)
        except ValueError:
            return text

    def text(self, value: Any, separator: str = ",") -> str:
        """Return the text that `parse` turns back into `value`."""
        if isinstance(value, Iterable) and not isinstance(value, str):
            named = isinstance(value, Mapping) and [f"{key}={x}" for key, x in value.items()]
            return separator.join(_in_quotes(str(x), separator) for x in named or value) or "none"
        return str(value).lower()


def setting(default: Any, help: str, kind: type | None = None, **details: Any) -> Any:
    """Declare a field of a `Configurable` dataclass. The arguments are those of `Setting`.

    `kind` is by default the type of `default`, or str if that is None.
    """
    kind = kind or (str if default is None else type(default))
    about = {"help": help, "kind": kind, "optional": default is None, **details}
    return field(default=default, metadata={"setting": about})


def split_list(text: str, separator: str = ",") -> list[str]:
    """Split text into items. An item that has the separator in it goes in double quotes."""
    lines = csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True)
    return [item.strip() for line in lines for item in line if item.strip()]


def split_pairs(items: Iterable[str], owner: str) -> dict[str, str]:
    """Split items such as a=1 into names and values. `owner` begins the message of an error."""
    values = {}
    for item in items:
        name, _, text = item.rpartition("=")
        if not name or name.strip() in values:
            raise DemarcateError(f'{owner} needs NAME=VALUE, each name once, but has "{item}".')
        values[name.strip()] = text
    return values


def _in_quotes(text: str, separator: str) -> str:
    return '"' + text.replace('"', '""') + '"' if {separator, '"'} & set(text) else text
