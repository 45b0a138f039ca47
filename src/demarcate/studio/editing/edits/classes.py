"""Edits of the classes, and painting."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree

from demarcate.errors import DemarcateError
from demarcate.studio.editing.document import BatchEntry, Document, Pair, Stroke
from demarcate.studio.editing.edits.base import Name, edit, find
from demarcate.studio.editing.edits.batches import with_batch
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View, rescaled


@edit
def add_class(scene: Scene, label: Name) -> Scene:
    return scene.but(classes=scene.table.classes.extended([label]))


def rename_class(scene: Scene, label: str, to: str | None) -> Scene:
    """Rename a class, join it to the one of that name, or with None remove it.

    Its rows in the file then have no label, its shapes no class, and its painted rows go.
    """
    document, classes = scene.document, scene.classes
    if label not in classes:
        raise DemarcateError("That class is no longer there.")
    if to is not None and (other := classes.position(to)) >= 0 and classes[other] != label:
        to = classes[other]

    def new(old: str | None) -> str | None:
        return to if old == label else old

    def relabelled(sample: Document | BatchEntry) -> dict[str, Any]:
        labels = {row: new(x) for row, x in sample.labels.items() if new(x)}
        if not (check := sample.check):
            return {"labels": labels}
        # Without the rows of one class, the others would be no random sample.
        if to is None and label in check.labels.values():
            return {"labels": labels, "check": None}
        checked = {row: new(x) for row, x in check.labels.items()}
        questions = [x.but(guess=new(x.guess)) for x in check.questions]
        return {"labels": labels, "check": check.but(labels=checked, questions=questions)}

    read = scene.files.table(document.source).classes
    otherwise = scene.otherwise if label not in scene.table.classes else document.otherwise
    return scene.but(
        classes=[x for x in dict.fromkeys(map(new, classes)) if x is not None],
        renamed={x: new(document.renamed.get(x, x)) for x in read},
        strokes=[x.but(label=new(x.label)) for x in document.strokes if new(x.label)],
        shapes=[x | {"label": new(x.get("label"))} for x in document.shapes],
        otherwise=new(otherwise),
        classifier=document.classifier.with_class_renamed(label, to),
        batches=[batch.but(**relabelled(batch)) for batch in document.batches],
        asking=None,
        **relabelled(document),
    )


@edit
def paint(
    scene: Scene,
    label: str,
    features: tuple[str, str],
    places: Annotated[list[Pair], Field(min_length=1)],
    batch: str | None = None,
) -> Scene:
    """Add rows at some places on two axes. In a batch, label the nearest rows instead."""
    view = View(scene.but(shown=features, batch=batch).checked())
    if label not in scene.classes:
        raise DemarcateError("Add a class to paint with first.")
    if batch is not None:
        old, size = find(scene.document.batches, batch, "batch"), np.ptp(view.extent[0], axis=1)
        if not len(rows := view.inside[~np.isnan(view.places[view.inside]).any(axis=1)]):
            raise DemarcateError("There is no row here to label.")
        nearest = rows[KDTree(view.places[rows] / size).query(np.array(places) / size)[1]]
        return with_batch(scene, old, labels=old.labels | dict.fromkeys(nearest.tolist(), label))
    own = {scene.quantity(axis): axis for axis in scene.table.axes.values()}
    axes = [own.get(scene.quantity(axis)) for axis in view.axes]
    if not (axes[0] and axes[1]) or axes[0] == axes[1]:
        raise DemarcateError("Rows can be painted only on two of the data's own columns.")
    columns = zip(np.transpose(places), view.axes, axes, strict=True)
    values = np.transpose([rescaled(x, old.scale, new.scale) for x, old, new in columns])  # type: ignore[union-attr]
    stroke = Stroke(label=label, features=(axes[0].name, axes[1].name), places=values.tolist())
    return scene.but(classes=scene.classes, strokes=[*scene.document.strokes, stroke])
