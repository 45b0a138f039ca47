"""The errors and warnings that demarcate addresses to its users."""

from importlib import import_module
from types import ModuleType


class DemarcateError(ValueError):
    """Bad input or settings. The message is complete: it names the cause and what to do."""


class DivergedError(DemarcateError):
    """Training ran away from a solution."""


class DemarcateWarning(UserWarning):
    """The fit went ahead, but not quite as asked."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DemarcateError(
            f"This needs the package {module}. In demarcate's folder, run: pip install '.[{extra}]'"
        ) from error
