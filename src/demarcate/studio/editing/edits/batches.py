"""Edits of the batches."""

from typing import Any

from demarcate.errors import DemarcateError
from demarcate.studio.editing import drawing, sample_gates
from demarcate.studio.editing.document import BatchEntry, Reading, Source
from demarcate.studio.editing.edits.base import AS_IT_IS, Name, edit, find, swapped
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View


def with_batch(scene: Scene, batch: BatchEntry, **changes: Any) -> Scene:
    """Return the scene with some fields of one batch changed."""
    return scene.but(batches=swapped(scene.document.batches, batch, batch.but(**changes)))


@edit
def add_batch(
    scene: Scene, id: Name, file: str, content: bytes, reading: Reading = AS_IT_IS
) -> Scene:
    known = scene.document.batches
    taken = {scene.document.source.name, *(batch.name for batch in known)}
    name, key = drawing.free_name(file, taken, numbered=False), scene.files.add(content)
    batch = BatchEntry(
        id=id, name=name, source=Source(kind="upload", name=file, key=key, reading=reading)
    )
    return _shown_once(sample_gates.with_own_gates(scene.but(batches=[*known, batch]), batch), id)


@edit
def choose_batch_sheet(scene: Scene, id: str, sheet: str) -> Scene:
    batch = find(scene.document.batches, id, "batch")
    source = batch.source.but(reading=batch.source.reading.but(sheet=sheet))
    scene = with_batch(scene, batch, source=source, labels={}, check=None, corrections={})
    return _shown_once(scene.but(asking=None), id)


def _shown_once(scene: Scene, id: str) -> Scene:
    """Return the scene, or refuse it if one of its batches could not be shown."""
    View(scene.but(batch=id)).extent  # noqa: B018
    return scene


@edit
def remove_batch(scene: Scene, id: str) -> Scene:
    document = scene.document
    shown = None if document.batch == id else document.batch
    return scene.but(batches=[x for x in document.batches if x.id != id], batch=shown)


@edit
def adapt_drawing(scene: Scene, id: str) -> Scene:
    """Let the drawing follow a batch, now and whenever it changes."""
    if not scene.document.shapes:
        raise DemarcateError("Nothing is drawn yet. Draw a shape first.")
    return with_batch(scene, find(scene.document.batches, id, "batch"), follows=True)


@edit
def drop_corrections(scene: Scene, id: str) -> Scene:
    return with_batch(scene, find(scene.document.batches, id, "batch"), corrections={})


@edit
def restore_batch(scene: Scene, id: str) -> Scene:
    """Apply the model and the drawing to a batch as they are."""
    batch = find(scene.document.batches, id, "batch")
    return with_batch(scene, batch, adapted=False, follows=False, labels={}, corrections={})
