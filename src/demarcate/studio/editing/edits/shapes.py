"""Edits of the drawing."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic_core import to_json

from demarcate.errors import DemarcateError, listed, quoted
from demarcate.sketch import Sketch, sketch_file
from demarcate.studio.editing import drawing, sample_gates, scales
from demarcate.studio.editing.document import BatchEntry, ShapeEntry
from demarcate.studio.editing.edits.base import EDITS, Name, edit, find, swapped
from demarcate.studio.editing.edits.batches import with_batch
from demarcate.studio.editing.edits.classifier import choose_model
from demarcate.studio.editing.moves import move
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.settings import Strict


class _Drawn(Strict, extra="allow"):
    id: Name
    kind: str
    features: list[str]
    label: str | None = None


@edit
def add_shapes(
    scene: Scene, shapes: list[_Drawn], within: str | None = None, batch: str | None = None
) -> Scene:
    """Add shapes that were drawn on the training data, or on a batch."""
    entries = list(scene.document.shapes)
    parent = {"within": find(entries, within, "shape")["name"]} if within else {}
    for shape in shapes:
        if any(entry["id"] == shape.id for entry in entries):
            raise DemarcateError("That shape has been added already.")
        new, names = drawing.geometry(shape.model_dump()), {entry["name"] for entry in entries}
        signs = scales.quadrant_name(scene, sketch_file.shape_from_dict(new, len(entries) + 1))
        name = drawing.free_name(signs or shape.kind.title(), names, numbered=not signs)
        entries.append(new | parent | {"id": shape.id, "name": name, "label": shape.label})
    added = _with_shapes(scene, entries).but(drawn=True)
    return _drawn_on(added, scene, find(scene.document.batches, batch, "batch")) if batch else added


def _drawn_on(scene: Scene, before: Scene, batch: BatchEntry) -> Scene:
    """Keep the shapes that are new since `before` in a batch, and move them to the training data.

    The drawing is that of the training data, so that each batch has one move from there.
    """
    old, source = before.document.shapes, scene.document.source
    new = scene.document.shapes[len(old) :]
    seen = scene.but(shapes=[*before.shapes_for(batch), *new]).sketch_for(None)
    assert seen
    back = move(scene.files, seen, source, batch.source, source).shapes
    moved = [drawing.placed(x, back[x["name"]].to_dict()) if x["name"] in back else x for x in new]
    return _corrected(scene.but(shapes=[*old, *moved]), batch, new)


def _corrected(scene: Scene, batch: BatchEntry, entries: Iterable[ShapeEntry]) -> Scene:
    places = {entry["id"]: drawing.geometry(entry) for entry in entries}
    return with_batch(scene, batch, corrections=batch.corrections | places)


def previewed(scene: Scene, name: str, **arguments: Any) -> Scene:
    """Return the scene of an action in mid-drag, which has no time to adapt the drawing anew."""
    if name not in ("add_shapes", "move_shapes"):
        raise DemarcateError("That action has no preview.")
    if batch := scene.batch:
        scene = _corrected(scene, batch, scene.shapes_for(batch))
        scene = with_batch(scene, find(scene.document.batches, batch.id, "batch"), follows=False)
    return EDITS[name](scene, **arguments)


def _with_shapes(scene: Scene, entries: list[ShapeEntry]) -> Scene:
    """A class that only stood for the rows outside the drawing has to stay once a shape has it."""
    is_needed = scene.classes != scene.table.classes and any(
        entry.get("label") == scene.otherwise for entry in entries
    )
    return scene.but(shapes=entries, classes=scene.classes if is_needed else scene.document.classes)


@edit
def move_shapes(scene: Scene, shapes: list[_Drawn], batch: str | None = None) -> Scene:
    """Give shapes another geometry: as drawn, or for one batch only."""
    document = scene.document
    moved = {x.id: x.model_dump() for x in shapes}
    for id in moved:
        if (entry := find(document.shapes, id, "shape")).get("locked"):
            raise DemarcateError(f"{quoted(entry['name'])} is locked. Unlock it to move it.")
    if batch is not None:
        return _corrected(scene, find(document.batches, batch, "batch"), moved.values())
    entries = [drawing.placed(entry, moved.get(entry["id"])) for entry in document.shapes]
    return scene.but(shapes=entries, drawn=True)


@edit
def set_shape(scene: Scene, id: str, key: Literal["label", "locked"], value: Any) -> Scene:
    shape = find(scene.document.shapes, id, "shape")
    scene = _with_shapes(scene, swapped(scene.document.shapes, shape, shape | {key: value}))
    # Only training from the drawing can keep a lock.
    return scene.but(drawn=scene.document.drawn or bool(drawing.locked(scene.document.shapes)))


def with_classes_to_train(scene: Scene) -> Scene:
    """If neither a row nor a shape has a class, make one of each shape that no other builds on.

    The model is then a mixture, which unlike a network can learn without labels.
    """
    shapes = scene.document.shapes
    if not shapes or any(x.get("label") for x in shapes) or (scene.split.codes >= 0).any():
        return scene
    needed = {name for entry in shapes for name in drawing.references(entry)}
    leaves = [entry["name"] for entry in shapes if entry["name"] not in needed]
    classes = scene.table.classes.extended(leaves)
    labels = {name: classes[classes.position(name)] for name in leaves}
    entries = [entry | {"label": labels.get(entry["name"])} for entry in shapes]
    return choose_model(scene.but(classes=classes, shapes=entries, drawn=True), "mixture")


@edit
def rename_shape(scene: Scene, id: str, to: Name) -> Scene:
    old = find(scene.document.shapes, id, "shape")["name"]
    if to != old and any(entry["name"] == to for entry in scene.document.shapes):
        raise DemarcateError(f"Another shape is called {quoted(to)}. Choose a different name.")

    def renamed(entry: ShapeEntry) -> ShapeEntry:
        changed = dict(entry)
        for key in ("name", "within"):
            if entry.get(key) == old:
                changed[key] = to
        for key in ("of", "negated"):
            if key in entry:
                changed[key] = [to if name == old else name for name in entry[key]]
        return changed

    return scene.but(shapes=list(map(renamed, scene.document.shapes)))


@edit
def remove_shape(scene: Scene, id: str) -> Scene:
    """Remove a shape with those that depend on it."""
    document = scene.document
    gone = {entry["id"] for entry in drawing.dependents(document.shapes, id)}
    return scene.but(
        shapes=[entry for entry in document.shapes if entry["id"] not in gone],
        within=None if document.within in gone else document.within,
        batches=[
            batch.but(
                corrections={key: x for key, x in batch.corrections.items() if key not in gone}
            )
            for batch in document.batches
        ],
    )


def refined(scene: Scene) -> Scene:
    """Fit the shapes to the training rows, so that the held-out error still tests them."""
    if not ((sketch := scene.sketch_for(None)) and sketch.labels):
        raise DemarcateError("No shape has a class. Give the shapes theirs first.")
    table, rows = scene.table, scene.split.training
    groups = None if table.grouped.groups is None else table.groups[rows]
    X, y = table.with_painted[0].iloc[rows], scene.split.y.iloc[rows]
    refined = sketch.refine(X, y, groups=groups, random_state=scene.document.classifier.seed)
    if not refined.report_.has_moved:
        raise DemarcateError("The drawing stays: these rows do not show that another is better.")
    pairs = zip(scene.document.shapes, refined.shapes, strict=True)
    return scene.but(shapes=[drawing.placed(x, new.to_dict()) for x, new in pairs], drawn=True)


@edit
def open_sketch(scene: Scene, file: str, content: bytes) -> Scene:
    return with_sketch(scene, Sketch.from_bytes(content, file))


def with_sketch(scene: Scene, sketch: Sketch) -> Scene:
    """Return the scene with a sketch's shapes in place of its own, and as the start of training."""
    if sketch.categories:
        raise DemarcateError(
            f"The plot cannot show a shape on the categories of {listed(sketch.categories)}."
        )
    source, table, before = scene.document.source, scene.table, scene.document.shown
    scene = scene.but(study=scene.files.add(to_json(sketch.to_dict())) if sketch.samples else "")
    if sketch.samples:
        sketch = sample_gates.gates_of(scene, sketch, source)
    needed = (name for axis in sketch.feature_axes for name in axis.columns)
    if keep := [name for name in needed if name in table.unused]:  # such as the time of an FCS file
        reading = source.reading.but(keep=[*(source.reading.keep or ()), *keep])
        scene = scene.but(source=source.but(reading=reading))
    sketch.masks(scene.table.X[:100])  # Refuses columns that are missing, or that are text.
    classes = scene.table.classes.extended(str(label).strip() for label in sketch.labels)

    def spelled(label: object) -> str | None:
        return None if label is None else classes[classes.position(label)]

    shapes = [x | {"label": spelled(x.get("label"))} for x in drawing.to_entries(sketch)]
    axes = [axis for axis in sketch.feature_axes if scene.table.axes.get(axis.name) != axis]
    scene = scene.but(
        classes=classes,
        axes=sketch_file.axes_to_dict(axes),
        shapes=shapes,
        otherwise=spelled(sketch.otherwise) or ("" if sketch.is_unnested else None),
        drawn=True,
        shown=scene.table.best_axes(),
    )
    for batch in scene.document.batches:
        scene = sample_gates.with_own_gates(scene, batch)
    first = next(shape for shape in sketch.shapes if shape.features and not shape.within)
    shown = list(dict.fromkeys([*first.features, *scene.document.shown]))[:2]
    return scene.but(shown=before if {*before} == {*shown} else shown, within=None)
