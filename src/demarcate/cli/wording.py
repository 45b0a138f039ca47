"""The library's problems, in the words of the command line."""

from demarcate.problems import Option, Problem
from demarcate.settings.classifiers import MixtureSettings, NetworkSettings
from demarcate.settings.configurable import declared_settings


def for_terminal(message: str) -> str:
    """Return an error or a note with each option in it spelt as it is typed."""
    return Problem(message).worded(_flag)


def _flag(option: Option) -> str:
    if option.of:
        return f"the {option.of}'s {option.name}"
    declared = (declared_settings(NetworkSettings) | declared_settings(MixtureSettings)).get(
        option.name
    )
    name = (declared and declared.option) or option.name.replace("_", "-")
    if option.value is None or option.value is True:
        return f"--{name}"
    if option.value is False:
        return f"--no-{name}"
    return f"--{name} {option.value or 'none'}"
