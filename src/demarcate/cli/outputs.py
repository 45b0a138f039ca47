"""Choosing and checking the files that a command will write."""

import os
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path

from demarcate.cli import terminal
from demarcate.errors import DemarcateError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something."""
    from demarcate.storage import check_output

    sources = ["/dev/stdin" if source == "-" else source for source in inputs if source]
    taken = set()
    for output in filter(None, outputs):
        if output == Path("-"):
            raise DemarcateError("This output cannot go to standard output. Name a file.")
        check_output(output, sources)
        target = Path(os.path.realpath(output))
        if target in taken:
            raise DemarcateError(f"{output} is named for two outputs. Give each its own file.")
        taken.add(target)
        if not os.access(output if output.exists() else target.parent, os.W_OK):
            raise DemarcateError(f"{output} cannot be written here. Choose another output.")


def free_name(path: Path) -> Path:
    """Return the first of name.ext, name-2.ext and so on that does not exist."""
    names = chain([path], (path.with_stem(f"{path.stem}-{n}") for n in count(2)))
    return next(name for name in names if not os.path.lexists(name))


def default_output(default: Path) -> Path:
    """Return where to write when the user named no file. Only a named file is ever replaced."""
    path = free_name(default)
    if path != default:
        terminal.note(
            f"{default} exists, so this goes to {path}. To replace it, pass -o {default}."
        )
    return path
