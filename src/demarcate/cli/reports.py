"""The parts of a report that several commands print."""

from typing import TYPE_CHECKING

from demarcate.cli.terminal import fact

if TYPE_CHECKING:
    from demarcate.tables import Dataset


def print_columns(data: "Dataset", *, result: bool = False) -> None:
    """Say which rows and columns are in use."""
    from demarcate.data.columns import with_markers

    used = f"{len(data.X):,} of " if data.left_out_rows else ""
    fact("Rows", f"{used}{data.rows:,}", result=result)
    fact("Features", ", ".join(with_markers(data.features)), result=result)
    classes = {0: "empty", 1: "1 class"}.get(len(data.classes), f"{len(data.classes)} classes")
    fact("Label", "none" if data.y is None else f"{data.label} ({classes})", result=result)
