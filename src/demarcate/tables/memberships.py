"""Writing a sketch's answers beside a table's rows."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pyarrow as pa

from demarcate.data.columns import ColumnRef
from demarcate.errors import DemarcateError
from demarcate.sketch import Sketch
from demarcate.sketch.as_model import SketchModel
from demarcate.storage import PathLike
from demarcate.tables.pipeline import pipelined
from demarcate.tables.predictions import Batch, PredictionReport, Tally, read_batches
from demarcate.tables.sources import Source
from demarcate.tables.table import TextOptions
from demarcate.tables.writers import output_format, write_table


def write_memberships(
    source: Source,
    sketch: Sketch,
    output: PathLike | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    members: bool = False,
    **options: Unpack[TextOptions],
) -> PredictionReport:
    """Like `write_predictions`, for a sketch. `members` adds in_NAME for each named shape."""
    if members and not sketch.named:
        raise DemarcateError('--members needs shapes with names. Give each a "name" in the sketch.')
    is_typed = output_format(output) in (".xlsx", ".parquet")
    keeps_type = is_typed and len(set(map(type, sketch.labels))) == 1
    classes = pa.array(sketch.labels) if keeps_type else pa.array(map(str, sketch.labels), "str")
    report, tally = PredictionReport(), Tally()

    def answered(batch: Batch) -> pa.Table:
        answers, usable = sketch.predict_index(batch.X), batch.usable
        reasons = np.where(usable & (answers < 0), "outside every labelled shape", batch.reasons)
        tally.add("Rows with gaps", batch.X.isna().to_numpy().any(axis=1) & usable)
        report.count(reasons, tally)
        new = {"prediction": classes.take(pa.array(answers, mask=reasons != ""))}
        for name, held in sketch.members(batch.X).items() if members else ():
            new[f"in_{name}"] = pa.array((held.to_numpy() & usable).astype(np.int8))
        return batch.beside(new | {"reason": pa.array(reasons, pa.string())}, is_typed)

    batches = read_batches(source, SketchModel(sketch), features, notes=report.notes, **options)
    write_table(pipelined(answered, batches), output)
    report.notes += tally.notes()
    return report
