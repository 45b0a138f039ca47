"""Further files with the same columns: their rows, and the model or the drawing adapted to them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED
from demarcate.data.columns import find_name
from demarcate.errors import DemarcateError
from demarcate.plots.points import Codes
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.following import flagged_counts
from demarcate.studio.editing.document import BatchEntry, Source
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.tables import Dataset
from demarcate.tables.study.tubes import NO_MATRIX, OTHER_MARKERS


def dataset(scene: Scene, source: Source) -> Dataset:
    """Return a batch as it is read beside the scene's training data."""
    return scene.files.batch(scene.document.source, source)


def mismatches(scene: Scene, batch: BatchEntry) -> dict[str, str]:
    """Return a flag and a warning for each way in which a batch was measured otherwise."""
    own, usual, found = dataset(scene, batch.source).X.attrs, scene.table.X.attrs, {}
    if _compensated(own) != _compensated(usual):
        found["other compensation" if _compensated(own) else NO_MATRIX] = (
            "This file and the training data do not have a spillover matrix for the same channels, "
            "so they are not compensated alike."
        )
    markers = own.get("markers", {})
    if others := [
        f"{channel} is {markers[channel]} here, and not {marker}"
        for channel, marker in usual.get("markers", {}).items()
        if find_name(marker, [markers.get(channel, marker)]) is None
    ]:
        found[OTHER_MARKERS] = f"The markers differ: {'; '.join(others)}."
    return found


def _compensated(attrs: Mapping[Any, Any]) -> set[str]:
    """Return the channels that a file's matrix covers. Instruments write the identity for none."""
    found = attrs.get("compensation") or {"detectors": [], "matrix": []}
    has_spillover = np.count_nonzero(found["matrix"]) > len(found["matrix"])
    return set(found["detectors"]) if has_spillover else set()


def drawing_flags(scene: Scene, batch: BatchEntry) -> list[str]:
    """Return the reasons to check the counts of a batch's shapes."""
    corrected = ["corrected"] if batch.corrections else []
    return [*mismatches(scene, batch), *scene.move_to(batch).flags, *corrected]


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
    flags = list(mismatches(scene, batch)) if batch else []
    return flagged_counts(applied(scene, run, snapshot, batch), X, unadapted, flags)


def count_shapes(scene: Scene, batch: BatchEntry | None, X: pd.DataFrame) -> pd.DataFrame:
    """Count a batch's rows in each shape, where that lies in the batch."""
    if not (sketch := scene.sketch_for(batch)):
        raise DemarcateError("Nothing is drawn yet. Draw a shape first.")
    if not batch:
        return flagged_counts(sketch, X)
    unadapted = scene.sketch_for(None) if batch.has_own_shapes else None
    return flagged_counts(sketch, X, unadapted, drawing_flags(scene, batch))
