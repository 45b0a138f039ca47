"""Objects that are made of settings: classifiers, starts and trainers."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cache
from typing import Any, ClassVar, TypeVar

from demarcate.errors import DemarcateError
from demarcate.settings.setting import Setting, split_list, split_pairs


class Configurable:
    """The base of dataclasses whose fields are declared with `setting`.

    `name` is what the command line and the studio call the class.
    """

    name: ClassVar[str]

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        """Return the declared settings by name."""
        return _declared(cls)  # type: ignore[arg-type]

    def check_settings(self) -> None:
        """Refuse a setting of the wrong type or out of range."""
        for name, declared in self.settings().items():
            declared.check(getattr(self, name), type(self).__name__)

    def spec(self) -> str:
        """Return the text from which `from_spec` makes this object again."""
        pairs = [
            f"{name}={text}"
            for name, declared in self.settings().items()
            if (text := declared.text(getattr(self, name), "+")) != declared.text(declared.default)
        ]
        return f"{self.name}:{','.join(pairs)}" if pairs else self.name


Kind = TypeVar("Kind", bound=Configurable)


def documented(cls: type[Kind]) -> type[Kind]:
    """Add the help of every setting to a class's docstring, as its Parameters section."""
    entries = ["Parameters\n----------"]
    for name in inspect.signature(cls).parameters:
        declared = cls.settings()[name]
        allowed = "" if declared.kind is object else f"{declared.wanted}, "
        entries.append(f"{name} : {allowed}default={declared.default!r}")
        entries.append(textwrap.indent(textwrap.fill(declared.help, 90), "    "))
    summary, *sections = re.split(r"\n\n(?=\w+\n---)", inspect.getdoc(cls) or "")
    cls.__doc__ = "\n\n".join([summary, "\n".join(entries), *sections])
    return cls


@cache
def _declared(cls: Any) -> dict[str, Setting]:
    declared = (f for f in fields(cls) if "setting" in f.metadata)
    return {f.name: Setting(f.name, f.default, **f.metadata["setting"]) for f in declared}


def by_name(exported: Iterable[Any], base: type[Kind]) -> dict[str, type[Kind]]:
    """Return the subclasses of `base` among a package's exports that have a `name`."""
    kinds = (kind for kind in exported if isinstance(kind, type) and issubclass(kind, base))
    return {kind.name: kind for kind in kinds if hasattr(kind, "name")}


def from_spec(spec: str, kinds: Mapping[str, type[Kind]], what: str) -> Kind:
    """Make one of `kinds` from text such as ``adam:steps=500,frozen=means+weights``.

    `what` ("trainer", "start") is the word for them in messages.
    """
    name, _, pairs = spec.strip().lower().partition(":")
    if name not in kinds:
        raise DemarcateError(f"Unknown {what} {name!r}. Choose from: {', '.join(kinds)}.")
    settings, values = kinds[name].settings(), {}
    for key, text in split_pairs(split_list(pairs), name).items():
        if (declared := settings.get(key.replace("-", "_"))) is None:
            raise DemarcateError(f"{name} has no setting {key!r}. It has: {', '.join(settings)}.")
        values[declared.name] = declared.parse(text, "+")
        declared.check(values[declared.name], name)
    return kinds[name](**values)
