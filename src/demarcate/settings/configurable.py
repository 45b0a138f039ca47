"""The declared settings of a class, and the trainers and starts that are made of nothing else."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from demarcate.errors import DemarcateError
from demarcate.settings.setting import Setting, split_list, split_pairs


class Configurable:
    """The base of trainers and starts: dataclasses whose fields are declared with `setting`.

    `name` is what the command line and the studio call the class. `get_params` and `set_params`
    let `clone` and a grid search reach the fields without scikit-learn's `BaseEstimator`, which
    reading a model file must not import.
    """

    name: ClassVar[str]

    def get_params(self: Any, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, sorted by name."""
        return {name: getattr(self, name) for name in sorted(x.name for x in fields(self))}

    def set_params(self, **values: Any) -> Self:
        """Change some of the constructor's arguments."""
        known = self.get_params()
        for name, value in values.items():
            if name not in known:
                raise DemarcateError(
                    f"{type(self).__name__} has no setting {name!r}. It has: {', '.join(known)}."
                )
            setattr(self, name, value)
        return self

    def __repr__(self: Any) -> str:
        defaults = {x.name: repr(x.default) for x in fields(self) if x.default is not MISSING}
        texts = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{name}={text}" for name, text in texts.items() if text != defaults.get(name))
        return f"{type(self).__name__}({', '.join(changed)})"

    def spec(self) -> str:
        """Return the text from which `from_spec` makes this object again."""
        pairs = [
            f"{name}={text}"
            for name, declared in declared_settings(type(self)).items()
            if (text := declared.text(getattr(self, name), "+")) != declared.text(declared.default)
        ]
        return f"{self.name}:{','.join(pairs)}" if pairs else self.name


Kind = TypeVar("Kind", bound=Configurable)
Documented = TypeVar("Documented", bound=type)


def documented(cls: Documented) -> Documented:
    """Add the help of every setting to a class's docstring, as its Parameters section."""
    entries = ["Parameters\n----------"]
    for name in inspect.signature(cls).parameters:
        declared = declared_settings(cls)[name]
        allowed = "" if declared.kind is object else f"{declared.wanted}, "
        entries.append(f"{name} : {allowed}default={declared.default!r}")
        entries.append(textwrap.indent(textwrap.fill(declared.help, 90), "    "))
    summary, *sections = re.split(r"\n\n(?=\w+\n---)", inspect.getdoc(cls) or "")
    cls.__doc__ = "\n\n".join([summary, "\n".join(entries), *sections])
    return cls


def declared_settings(cls: Any) -> dict[str, Setting]:
    """Return the settings of a dataclass, by name."""
    return _declared(cls)


@cache
def _declared(cls: Any) -> dict[str, Setting]:
    declared = (f for f in fields(cls) if "setting" in f.metadata)
    return {f.name: Setting(f.name, f.default, **f.metadata["setting"]) for f in declared}


def check_settings(owner: object) -> None:
    """Refuse a setting of the wrong type or out of range."""
    kind: Any = type(owner)
    for name, declared in declared_settings(kind).items():
        declared.check(getattr(owner, name), kind.__name__)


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
    settings, values = declared_settings(kinds[name]), {}
    for key, text in split_pairs(split_list(pairs), name).items():
        if (declared := settings.get(key.replace("-", "_"))) is None:
            raise DemarcateError(f"{name} has no setting {key!r}. It has: {', '.join(settings)}.")
        values[declared.name] = declared.parse(text, "+")
        declared.check(values[declared.name], name)
    return kinds[name](**values)
