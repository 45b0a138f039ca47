"""What the commands share that take a new batch: opening the model, and adapting it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from demarcate.cli import arguments, sketches, terminal
from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from demarcate.drift.adaptation import Adaptation
    from demarcate.tables import Source

# More rows than this would change the shares by less than the model's own uncertainty.
_MOST_ROWS = 200_000


def open_model(path: Path) -> Any:
    """Return the sketch in a MODEL argument, or its model in the form that is quick to load."""
    if sketch := sketches.open_sketch(path):
        return sketch
    from demarcate.prediction.reading import LoadedPredictor

    return LoadedPredictor(path)


def rereadable(source: str) -> "Source":
    """Return a source that can be read twice. A pipe is read into memory for that."""
    if source == "-":
        return "standard input", sys.stdin.buffer.read()
    return (source, Path(source).read_bytes()) if Path(source).is_fifo() else source


def for_batch(
    model: Any,
    rows: Any,
    adapt: bool,
    reference: str | None,
    priors: list[str] | None,
    reading: dict[str, Any],
) -> Any:
    """Apply --reference, --adapt and --priors. `rows` is a source or a DataFrame."""
    if not (adapt or reference or priors):
        return model
    from demarcate.sketch import Sketch
    from demarcate.tables.folders import Follower

    if isinstance(model, Sketch):
        sketches.refuse_options({"--priors": priors})
        check_reference(adapt, reference)
    follower = Follower(model, reference, reading)
    model = follower.model
    if adapt:
        model = follower.adapt(
            rows if hasattr(rows, "iloc") else follower.rows(rows, [], _MOST_ROWS)
        )
        print_adaptation(model.adaptation_)
    if not priors:
        return model
    return model.with_priors(
        "equal" if priors == ["equal"] else arguments.class_numbers(priors, "--priors")
    )


def check_reference(adapt: bool, reference: str | None) -> None:
    """Refuse a reference that a sketch would not use."""
    if reference and not adapt:
        raise DemarcateError("With a sketch, --reference serves only --adapt. Add that.")


def print_adaptation(adaptation: "Adaptation", *, result: bool = False) -> None:
    """Say what moved."""
    for position, sentence in enumerate(adaptation.sentences()):
        terminal.fact("" if position else "Adapted", sentence, result=result)
