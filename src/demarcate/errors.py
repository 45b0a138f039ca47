"""The errors and warnings that demarcate addresses to its users."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from demarcate.problems import Phrase, Problem

DRIFT_NOTE = Problem(
    "As a whole, these rows do not look like those that the model was made for, so its answers may "
    "be wrong.",
    "If the instrument has drifted, use adapt.",
)


class DemarcateError(ValueError):
    """Bad input or settings. Its `problem` names the cause and what to do."""

    def __init__(self, what: str | Phrase, *remedies: str | Phrase) -> None:
        self.problem = Problem(what, *remedies)
        super().__init__(self.problem)


class DivergedError(DemarcateError):
    """Training ran away from a solution."""


class DemarcateWarning(UserWarning):
    """The fit went ahead, but not quite as asked."""


class DriftWarning(UserWarning):
    """A batch as a whole does not look like the rows that a model was made for."""


def problem_of(raised: object) -> Problem:
    """Return the problem that an error or a warning carries, or else its text as one."""
    carried = [each for each in getattr(raised, "args", ()) if isinstance(each, Problem)]
    return carried[0] if carried else Problem(str(raised))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DemarcateError(
            f"This needs the package {module}. In demarcate's folder, run: pip install '.[{extra}]'"
        ) from error


def quoted(text: str) -> str:
    """Return a user's text for a message: in quotes, short, and without control characters."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text.strip()[:61])
    return f'"{shown}"' if len(shown) <= 60 else f'"{shown[:57]}..."'


def listed(texts: Iterable[str], most: int = 12) -> str:
    """Return the first few of some names, quoted, for a message."""
    names = list(texts)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest
