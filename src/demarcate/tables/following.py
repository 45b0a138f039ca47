"""Reading a batch that is a file, and giving it the model or the gates that it is to get."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from demarcate.data.sampling import Reservoir
from demarcate.errors import DemarcateError
from demarcate.prediction.following import refuse_without_adapting
from demarcate.prediction.predictor import Predictor
from demarcate.sketch import Sketch
from demarcate.sketch.samples import find_sample
from demarcate.tables.predictions import read_batches
from demarcate.tables.reading import read_for_model
from demarcate.tables.sources import Source, source_name

# More rows than this would change the shares by less than the model's own uncertainty.
_MOST_ROWS = 200_000
#: Why a file's gates are not adapted.
OWN_GATES = "Its gates are not those of the reference, so they stay as they were drawn."


def read_rows(
    source: Source, predictor: Predictor, notes: list[str], most: int | None = None, **reading: Any
) -> pd.DataFrame:
    """Read the usable rows of a batch, or a random sample of them, and append to `notes`."""
    frames, sample, unusable = list[pd.DataFrame](), Reservoir(most or 0), 0
    for batch in read_batches(source, predictor, notes=notes, **reading):
        (sample.add if most else frames.append)(batch.X[batch.usable])
        unusable += int((~batch.usable).sum())
    rows = pd.concat(frames) if frames else sample.rows
    if not len(rows):
        raise DemarcateError(f"{source_name(source)}: No row has a value in these columns.")
    if unusable:
        notes.append(f"Left out rows that are empty or too short: {unusable:,}.")
    return rows


def for_file(predictor: Predictor, source: Source, notes: list[str]) -> Predictor:
    """Return a file's own gates if a sketch has some, and append to `notes`."""
    if not isinstance(predictor, Sketch):
        return predictor
    name = source_name(source)
    if predictor.samples and not find_sample(predictor.samples, name):
        notes.append(
            "No sample with gates has its name and time of recording, so it gets the common gates."
        )
    return predictor.for_sample(name)


def with_reference_file(predictor: Predictor, source: Source | None, **reading: Any) -> Predictor:
    """Return the predictor with a summary of the rows in a file, if one is given."""
    if source is None:
        return predictor
    if isinstance(predictor, Sketch):
        drawn = predictor.for_sample(source_name(source))
        summarised = drawn.with_reference(read_rows(source, drawn, [], **reading))
        return replace(predictor, reference=summarised.reference)
    if predictor.label_name is None:
        return predictor.with_reference(read_rows(source, predictor, [], **reading))
    data = read_for_model(source, predictor, require_label=False, **reading)
    return predictor.with_reference(data.X, data.y)


def has_own_gates(predictor: Predictor) -> bool:
    """Tell whether `for_file` gave gates that cannot be adapted, although there is a reference."""
    return isinstance(predictor, Sketch) and predictor.reference is None


class Follower:
    """Gives each file its predictor: as it is, adapted to the file, or adapted to a control.

    The arguments are those of `count_files`.
    """

    def __init__(
        self,
        predictor: Predictor,
        adapt: bool = False,
        reference: Source | None = None,
        control: Source | None = None,
        lock: Collection[str] = (),
        keep_priors: bool = False,
        **reading: Any,
    ) -> None:
        self.predictor = with_reference_file(predictor, reference, **reading)
        self.adapts = adapt or control is not None
        self._lock, self._keep_priors, self._reading = lock, keep_priors, reading
        self._controlled: Predictor | None = None
        if not self.adapts:
            refuse_without_adapting(lock, keep_priors)
            return
        self.predictor.check_reference()
        self.predictor.check_locks(lock)
        if control is not None:
            drawn = for_file(self.predictor, control, [])
            if has_own_gates(drawn):
                raise DemarcateError(f"{source_name(control)}: {OWN_GATES} Choose another control.")
            rows = read_rows(control, drawn, [], _MOST_ROWS, **reading)
            # The control's shares say nothing about those of the other files.
            self._controlled = drawn.adapt(rows, lock=lock, keep_priors=True)

    def adapted(
        self, drawn: Predictor, source: Source, notes: list[str], X: pd.DataFrame | None = None
    ) -> Predictor:
        """Return what becomes of the predictor that `for_file` gave. X saves reading the file."""
        if not self.adapts:
            return drawn
        if has_own_gates(drawn):
            notes.append(OWN_GATES)
            return drawn
        if isinstance(self._controlled, Sketch) and isinstance(drawn, Sketch):
            return replace(self._controlled, axes=drawn.axes)  # They have the file's own matrix.
        if self._controlled:
            return self._controlled
        rows = read_rows(source, drawn, [], _MOST_ROWS, **self._reading) if X is None else X
        return drawn.adapt(rows, lock=self._lock, keep_priors=self._keep_priors)
