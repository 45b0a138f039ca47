"""Further files with the same columns: their rows, and the model or the drawing adapted to them."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED
from demarcate.data.columns import column_positions, default_features
from demarcate.errors import DemarcateError
from demarcate.plots.points import Codes
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.following import flagged_counts
from demarcate.studio.editing import drawing
from demarcate.studio.editing.document import BatchEntry, Source
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.wording import for_page
from demarcate.tables import Dataset


def dataset(scene: Scene, source: Source) -> Dataset:
    """Read a batch: the training data's columns, and its label if the batch has that too."""
    table, files = scene.files.table(scene.document.source), scene.files
    advice = f"{source.name} needs the columns of the training data."

    def read() -> Dataset:
        present, wanted = files.columns(source), list(table.X.columns)
        if wanted == default_features(len(wanted)) and wanted[0] not in present:
            # Without names, the columns are those in the same places as the training data's.
            wanted = [x for x in table.columns if x not in [table.rows.label_name, *table.unused]]
        column_positions(wanted, present, advice)
        label = table.rows.label_name if table.rows.label_name in present else ""
        data = files.read(source.but(reading=source.reading.but(label=label)), features=wanted)
        if len(data.X.columns) != len(table.X.columns) and not data.X.attrs:
            raise DemarcateError(advice)
        return data

    return files.cached("batch", (table, source), read)


def rows(scene: Scene, batch: BatchEntry) -> tuple[pd.DataFrame, Codes]:
    """Return a batch's rows, and their classes' positions: as painted, or else as in the file."""
    data, renamed = dataset(scene, batch.source), scene.document.renamed
    codes = np.full(len(data.X), UNLABELLED)
    if data.y is not None:
        found, labels = pd.factorize(data.y)
        known = scene.classes.positions(renamed.get(str(x), x) for x in labels)
        codes = np.append(known, UNLABELLED)[found]
    codes[list(batch.labels)] = scene.classes.positions(batch.labels.values())
    return data.X, codes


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
        y = np.full(len(X), None)
        y[list(batch.labels)] = list(batch.labels.values())
        return model.adapt(X, y)

    model = scene.files.cached("summarised", snapshot, summarised)
    if not (batch and batch.adapted):
        return model
    return scene.files.cached("adapted", (snapshot, batch.source, *batch.labels.items()), adapted)


def with_drawing_adapted(scene: Scene, batch: BatchEntry) -> BatchEntry:
    """Return the batch with the shapes moved to where its rows lie."""
    if not (sketch := scene.sketch_for(None)):
        raise DemarcateError("Nothing is drawn yet. Draw a shape first.")
    key = scene.data_key, sketch
    drawn = scene.files.cached("drawn", key, lambda: sketch.with_reference(scene.table.X))
    moved = drawn.adapt(dataset(scene, batch.source).X)
    assert moved.adaptation
    triples = zip(scene.document.shapes, sketch.shapes, moved.shapes, strict=True)
    places = {x["id"]: drawing.geometry(new.to_dict()) for x, old, new in triples if new != old}
    notes = [for_page(sentence) for sentence in moved.adaptation.sentences()]
    return batch.but(moved=places, notes=notes, flags=moved.adaptation.flags)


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
        joined.insert(len(joined.columns) - 1, "rows_unadapted", unadapted)
    return joined


def count_classes(
    scene: Scene, run: LiveRun, snapshot: Snapshot, batch: BatchEntry | None, X: pd.DataFrame
) -> pd.DataFrame:
    """Count a batch's classes with a snapshot's model, adapted if the batch says so."""
    unadapted = applied(scene, run, snapshot, None) if batch and batch.adapted else None
    return flagged_counts(applied(scene, run, snapshot, batch), X, unadapted)


def count_shapes(scene: Scene, batch: BatchEntry | None, X: pd.DataFrame) -> pd.DataFrame:
    """Count a batch's rows in each shape, where that lies in the batch."""
    if not (sketch := scene.sketch_for(batch)):
        raise DemarcateError("Nothing is drawn yet. Draw a shape first.")
    if not batch:
        return flagged_counts(sketch, X)
    return flagged_counts(sketch, X, scene.sketch_for(None) if batch.moved else None, batch.flags)
