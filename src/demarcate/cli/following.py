"""What the commands share that apply a model or a sketch: opening it, and adapting it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from demarcate.cli import arguments, terminal
from demarcate.errors import DemarcateError
from demarcate.problems import Option

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel
    from demarcate.prediction.predictor import Predictor
    from demarcate.sketch import Sketch
    from demarcate.tables import Source


def open_predictor(path: Path) -> "Predictor":
    """Return the model or the sketch in a MODEL argument."""
    from demarcate.prediction.predictor import read_predictor

    return read_predictor(path)


def for_files(predictor: "Predictor", sources: Sequence["Source"]) -> "Predictor":
    """Return the gates of some files that are to be joined, which must be the same for all."""
    from demarcate.tables.following import for_file

    notes: list[str] = []
    first, *others = (for_file(predictor, source, notes) for source in sources)
    if any(other is not first and other != first for other in others):
        raise DemarcateError("These files have different gates or matrices. Give one at a time.")
    terminal.note(*dict.fromkeys(notes))
    return first


def starting_sketch(path: Path | None, sources: Sequence["Source"]) -> "Sketch | None":
    """Return the gates of a --sketch for some files that are to be joined."""
    from demarcate.sketch import Sketch
    from demarcate.sketch.samples import with_matrix

    if path is None:
        return None
    sketch = Sketch.load(path)
    # A model serves other files too, so it takes no matrix that is one sample's alone.
    general = with_matrix(sketch, None) if sketch.samples and sketch.compensates else sketch
    return cast(Sketch, for_files(general, sources))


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
    sources: Sequence["Source"],
    options: Following,
    priors: list[str] | None,
    reading: dict[str, Any],
) -> "Predictor":
    """Take a file's own gates, and apply the options for following a batch, and then --priors."""
    from demarcate.tables.following import Follower

    model_for(predictor, priors=priors)
    adapt, reference, control, lock, keep_priors = options
    follower = Follower(predictor, adapt, reference, control, lock or (), keep_priors, **reading)
    notes: list[str] = []
    drawn = for_files(follower.predictor, sources)
    predictor = follower.adapted(drawn, sources[0], notes)
    terminal.note(*notes)
    if predictor is not drawn and predictor.adaptation:
        terminal.show(predictor.adaptation.to_summary(), result=False)
    if priors and (model := model_for(predictor)):
        is_equal = priors == ["equal"]
        return model.with_priors(
            "equal" if is_equal else arguments.class_numbers(priors, "--priors")
        )
    return predictor
