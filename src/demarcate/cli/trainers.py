"""`demarcate trainers`."""

import inspect

from demarcate.cli import terminal


def trainers() -> None:
    """List the trainers and their settings, for fit's --trainer."""
    from demarcate.trainers import available

    terminal.say("Use as: --trainer NAME:SETTING=VALUE,SETTING=VALUE", result=True)
    terminal.say("Each also takes frozen=GROUP+GROUP, such as frozen=means+weights.", result=True)
    for name, kind in available().items():
        rows = [
            [s.name, str(s.default).lower(), f"{s.help}: {', '.join(s.choices)}".removesuffix(": ")]
            for s in kind.settings()
        ]
        summary = " ".join((inspect.getdoc(kind) or "").split("\n\n")[0].split())
        terminal.table(f"{name}: {summary}", ["setting", "default", "meaning"], rows, 3)
