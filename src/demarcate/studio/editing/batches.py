"""Further files with the same columns: their rows, and the model or the drawing adapted to them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.errors import DemarcateError
from demarcate.plots.points import Codes
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.following import flagged_counts
from demarcate.prediction.predictor import Predictor
from demarcate.studio.editing import sample_gates
from demarcate.studio.editing.document import BatchEntry, Source
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.tables import Dataset
from demarcate.tables.study.tubes import Tube, compare

_CACHED_TUBES = 1000  # They hold no events.


def dataset(scene: Scene, source: Source) -> Dataset:
    """Return a batch as it is read beside the scene's training data."""
    return scene.files.batch(scene.document.source, source)


def reading(scene: Scene, source: Source, predictor: Predictor) -> dict[str, Any]:
    """Return the options with which the library reads a predictor's columns from a file."""
    own, files = list(scene.table.X.columns), scene.files
    names = dict(zip(own, scene.table.file_columns(files.columns(source)), strict=False))
    is_by_place = len(names) == len(own) and list(names.values()) != own
    features = [names[x] for x in predictor.columns()] if is_by_place else None
    return files.text_options(source) | {"features": features}


def positions(scene: Scene) -> Codes:
    """Return where each row of the sample on the plot is among all the rows of its file."""
    return dataset(scene, scene.batch.source).positions if scene.batch else scene.table.positions


def mismatches(scene: Scene, batch: BatchEntry | None) -> dict[str, str]:
    """Return a flag and a warning for each way in which a batch or the training data stands out."""
    document, sketch = scene.document, scene.sketch_for(None)

    def tube(source: Source) -> Tube:
        def read() -> Tube:
            X = scene.table.X if source == document.source else dataset(scene, source).X
            return Tube.of(source.name, sketch, X)

        key = document.source, source, sketch and sketch.axes
        return replace(scene.files.cached("tube", key, read, _CACHED_TUBES))

    tubes: dict[str | None, Tube] = {None: tube(document.source)}
    for each in document.batches:
        with suppress(DemarcateError):  # Its own review says why it cannot be read.
            tubes[each.id] = tube(each.source)
    compare(list(tubes.values()))
    return tubes[batch.id if batch else None].flags | (
        sample_gates.mismatch(scene, batch) if batch else {}
    )


def drawing_flags(scene: Scene, batch: BatchEntry) -> list[str]:
    """Return the reasons to check the counts of a batch's shapes."""
    corrected = ["corrected"] if batch.corrections else []
    return [*mismatches(scene, batch), *scene.move_to(batch).flags, *corrected]


def rows(scene: Scene, batch: BatchEntry) -> tuple[pd.DataFrame, Codes]:
    """Return a batch's rows, and their classes' positions: as labelled, or else as in the file."""
    data, renamed = dataset(scene, batch.source), scene.document.renamed
    codes = np.full(len(data.X), UNLABELLED)
    if data.y is not None:
        found, labels = pd.factorize(data.y)
        known = scene.classes.positions(renamed.get(str(x), x) for x in labels)
        codes = np.append(known, UNLABELLED)[found]
    codes[list(batch.labels)] = scene.classes.positions(batch.labels.values())
    return data.X, codes


def as_column(labels: dict[int, str], rows: int) -> np.ndarray:
    """Return some rows' labels as the library takes them, with None for the other rows."""
    y = np.full(rows, None)
    y[list(labels)] = list(labels.values())
    return y


def applied(
    scene: Scene, run: LiveRun, snapshot: Snapshot, batch: BatchEntry | None
) -> FittedModel:
    """Return a snapshot's model, ready to count and adapted if the batch says so."""

    def summarised() -> FittedModel:
        model = run.classifier(snapshot).fitted_model()
        if model.training_summary:
            return model
        return model.with_reference(*scene.split.training_rows())

    def adapted() -> FittedModel:
        assert batch
        X = dataset(scene, batch.source).X
        # Adapting cannot add a class.
        known = {
            row: x for row, x in batch.labels.items() if Classes(model.classes).position(x) >= 0
        }
        return model.adapt(X, as_column(known, len(X)))

    model = scene.files.cached("summarised", snapshot, summarised)
    if not (batch and batch.adapted):
        return model
    return scene.files.cached("adapted", (snapshot, batch.source, *batch.labels.items()), adapted)


def counts(
    scene: Scene, count: Callable[[BatchEntry | None, pd.DataFrame], pd.DataFrame]
) -> pd.DataFrame:
    """Return the table of `demarcate count`, for the training data and then for each batch."""
    tables = [count(None, scene.table.X).reset_index().assign(file=scene.document.source.name)]
    for batch in scene.document.batches:
        table = count(batch, dataset(scene, batch.source).X)
        tables.append(table.reset_index().assign(file=batch.name))
    joined = pd.concat(tables).set_index("file").reset_index()
    if "rows_unadapted" in joined:
        unadapted = joined.pop("rows_unadapted").fillna(joined["rows"]).astype(int)
        joined.insert(list(joined).index("flag"), "rows_unadapted", unadapted)
    return joined


def count_classes(
    scene: Scene, run: LiveRun, snapshot: Snapshot, batch: BatchEntry | None, X: pd.DataFrame
) -> pd.DataFrame:
    """Count a batch's classes with a snapshot's model, adapted if the batch says so."""
    unadapted = applied(scene, run, snapshot, None) if batch and batch.adapted else None
    flags = list(mismatches(scene, batch))
    return flagged_counts(applied(scene, run, snapshot, batch), X, unadapted, flags)


def count_shapes(scene: Scene, batch: BatchEntry | None, X: pd.DataFrame) -> pd.DataFrame:
    """Count a batch's rows in each shape, where that lies in the batch."""
    if not (sketch := scene.sketch_for(batch)):
        raise DemarcateError("Nothing is drawn yet. Draw a shape first.")
    if not batch:
        return flagged_counts(sketch, X, flags=list(mismatches(scene, None)))
    unadapted = scene.sketch_for(None) if batch.has_own_shapes else None
    return flagged_counts(sketch, X, unadapted, drawing_flags(scene, batch))
