"""`demarcate trainers` and `demarcate starts`."""

import inspect
from collections.abc import Mapping

from demarcate.cli import terminal
from demarcate.display import Table
from demarcate.settings.configurable import Configurable, declared_settings


def trainers() -> None:
    """List the trainers and their settings, for fit's --trainer."""
    from demarcate.trainers import available

    _print_settings("--trainer", available())


def starts() -> None:
    """List the starts and their settings, for fit's --init."""
    from demarcate.starts import available

    _print_settings("--init", available())


def _print_settings(option: str, kinds: Mapping[str, type[Configurable]]) -> None:
    terminal.say(f"Use as: {option} NAME:SETTING=VALUE,SETTING=VALUE", result=True)
    terminal.say("Join the items of a list with +, as in frozen=means+weights.", result=True)
    for name, kind in kinds.items():
        rows = [
            [s.name, s.text(s.default), f"{s.summary}: {', '.join(s.choices)}".removesuffix(": ")]
            for s in declared_settings(kind).values()
        ]
        summary = " ".join((inspect.getdoc(kind) or "").split("\n\n")[0].split())
        terminal.table(Table(f"{name}: {summary}", ["setting", "default", "meaning"], rows, 3))
