"""The training data and the batches as a counted study, for its report and its workspace."""

from dataclasses import replace

import pandas as pd

from demarcate.studio.editing import batches
from demarcate.studio.editing.document import BatchEntry
from demarcate.studio.editing.files import read_like
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.tables.folders import Counts
from demarcate.tables.study.medians import medians
from demarcate.tables.study.tubes import Tube

_CORRECTED = "Some of its gates were placed by hand."


def counted(scene: Scene, run: LiveRun, snapshot: Snapshot) -> Counts:
    """Return the counts and medians of the shapes as each file has them, or else of the model."""
    files, training, drawn = scene.files, scene.document.source, scene.sketch_for(None)
    tubes: list[Tube] = []

    def count(batch: BatchEntry | None, X: pd.DataFrame) -> pd.DataFrame:
        gates = scene.sketch_for(batch)
        predictor = gates or batches.applied(scene, run, snapshot, batch)
        if gates:
            table = batches.count_shapes(scene, batch, X)
        else:
            table = batches.count_classes(scene, run, snapshot, batch, X)
        source = read_like(training, batch.source) if batch else training
        file = files.file(source) if files.has_file(source) else files.rows_as_file(source)
        if batch and batch.name != source.name:  # A folder tells apart files of one name.
            file = f"{batch.name}/{source.name}", files.contents[source.key]
        tube = Tube.of(file, predictor, X, table)
        flags = batches.mismatches(scene, batch) | tube.flags
        if batch and gates:
            move = scene.move_to(batch)
            gates = replace(gates, adaptation=move.adaptation)
            flags |= {"not adapted": move.problem} if move.problem else {}
            flags |= {"corrected": _CORRECTED} if batch.corrections else {}
        reading = batches.reading(scene, source, predictor) if files.has_file(source) else {}
        tubes.append(replace(tube, flags=flags, drawn=drawn, gates=gates, reading=reading))
        return pd.concat([table, medians(predictor, X).set_axis(table.index)], axis=1)

    table = batches.counts(scene, count)
    names = dict(zip(table["file"].unique(), (tube.name for tube in tubes), strict=True))
    table["file"] = table["file"].map(names)
    return Counts(table, {}, {tube.name: [] for tube in tubes}, tubes)
