"""What the commands share that apply a model or a sketch: opening it, and adapting it."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from demarcate.cli import arguments, terminal
from demarcate.problems import Option

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel
    from demarcate.prediction.predictor import Predictor
    from demarcate.tables import Source

# More rows than this would change the shares by less than the model's own uncertainty.
_MOST_ROWS = 200_000


def open_predictor(path: Path) -> "Predictor":
    """Return the model or the sketch in a MODEL argument."""
    from demarcate.prediction.predictor import read_predictor

    return read_predictor(path)


def model_for(predictor: "Predictor", **options: object) -> "FittedModel | None":
    """Return the predictor if it is a model. For a sketch, refuse any option that is set."""
    from demarcate.sketch.sketch import Sketch, refuse_for_sketch

    if not isinstance(predictor, Sketch):
        return cast("FittedModel", predictor)
    for name, value in options.items():
        if value:
            refuse_for_sketch(Option(name))
    return None


def rereadable(source: str) -> "Source":
    """Return a source that can be read twice. A pipe is read into memory for that."""
    if source == "-":
        return "standard input", sys.stdin.buffer.read()
    return (source, Path(source).read_bytes()) if Path(source).is_fifo() else source


class Following(NamedTuple):
    """The options that say how to follow a batch."""

    adapt: bool
    reference: str | None
    control: str | None
    lock: list[str] | None
    keep_priors: bool

    def as_words(self) -> list[str]:
        """Return them as they are typed."""
        valued = [("--reference", self.reference), ("--control", self.control)]
        valued += [("--lock", name) for name in self.lock or ()]
        words = [word for flag, value in valued if value for word in (flag, value)]
        flags = {"--adapt": self.adapt, "--keep-priors": self.keep_priors}
        return words + [flag for flag, is_set in flags.items() if is_set]


def for_batch(
    predictor: "Predictor",
    source: "Source",
    options: Following,
    priors: list[str] | None,
    reading: dict[str, Any],
) -> "Predictor":
    """Apply the options for following a batch, and then --priors."""
    if not (any(options) or priors):
        return predictor
    from demarcate.prediction.following import refuse_without_adapting
    from demarcate.tables.folders import read_rows, with_reference_file

    model_for(predictor, priors=priors)
    predictor = with_reference_file(predictor, options.reference, **reading)
    lock = options.lock or ()
    if options.adapt or options.control:
        predictor.check_reference()
        rows = read_rows(options.control or source, predictor, [], _MOST_ROWS, **reading)
        keep_priors = options.keep_priors or bool(options.control)
        predictor = predictor.adapt(rows, lock=lock, keep_priors=keep_priors)
        assert predictor.adaptation
        terminal.show(predictor.adaptation.to_summary(), result=False)
    else:
        refuse_without_adapting(lock, options.keep_priors)
    if priors and (model := model_for(predictor)):
        is_equal = priors == ["equal"]
        return model.with_priors(
            "equal" if is_equal else arguments.class_numbers(priors, "--priors")
        )
    return predictor
