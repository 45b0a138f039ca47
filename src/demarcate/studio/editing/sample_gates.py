"""The gates that an opened sketch, such as a FlowJo workspace, has for each of its samples."""

from dataclasses import replace

from demarcate.data.axes import Axis, Compensation
from demarcate.errors import listed
from demarcate.sketch import Shape, Sketch, sketch_file
from demarcate.sketch.samples import find_sample, with_matrix
from demarcate.studio.editing import drawing
from demarcate.studio.editing.document import BatchEntry, Source
from demarcate.studio.editing.scene import Scene


def study(scene: Scene) -> Sketch | None:
    """Return the sketch that was opened, if it has samples."""
    if not (key := scene.document.study):
        return None
    files = scene.files
    return files.cached("study", key, lambda: Sketch.from_bytes(files.contents[key], "The study"))


def gates_of(scene: Scene, opened: Sketch, source: Source) -> Sketch:
    """Return a file's own gates, or else the common ones.

    A matrix that is merely the file's own becomes "each file's own", so that batches keep theirs.
    """
    channels = scene.files.channels(source)
    found = find_sample(opened.samples, source.name, channels.keywords if channels else {})
    gates = found.gates if found else opened.without_samples()
    if not (channels and channels.detectors):
        return gates
    return with_matrix(gates, Compensation(tuple(channels.detectors), channels.spillover.tolist()))


def with_own_gates(scene: Scene, batch: BatchEntry) -> Scene:
    """Make a batch's corrections those of its gates that differ from the training data's."""
    corrections, axes = {}, dict(scene.axes)
    if opened := study(scene):
        usual, own = (gates_of(scene, opened, x.source) for x in (scene.document, batch))
        ids = {entry["name"]: entry["id"] for entry in scene.document.shapes}
        for name in _alike(usual, own) & ids.keys():
            shape, on = own.named[name], own.axes_by_name
            features = [_name_among(axes, on[x]) for x in shape.features]
            if shape != usual.named[name] or features != list(shape.features):
                corrections[ids[name]] = drawing.geometry(shape.to_dict()) | {"features": features}
    added = [axis for name, axis in axes.items() if name not in scene.axes]
    changed = batch.but(corrections=corrections)
    return scene.but(
        axes=sketch_file.axes_to_dict([*added, *scene.own_axes]),  # The page offers the last.
        batches=[changed if x.id == batch.id else x for x in scene.document.batches],
    )


def _name_among(axes: dict[str, Axis], axis: Axis) -> str:
    """Return what an axis is called among others. If they lack it, add it under a free name."""
    known = (x for x in [axis.name, *axes] if axes.get(x) == replace(axis, name=x))
    if (name := next(known, None)) is None:
        name = drawing.free_name(axis.name, axes, numbered=False)
        axes[name] = replace(axis, name=name)
    return name


def mismatch(scene: Scene, batch: BatchEntry) -> dict[str, str]:
    """Return a flag and a warning if a batch's own gates are not all those of the training data."""
    if not (opened := study(scene)):
        return {}
    usual, own = (gates_of(scene, opened, x.source) for x in (scene.document, batch))
    if not (names := sorted({*usual.named, *own.named} - _alike(usual, own))):
        return {}
    return {
        "other gates": "In the workspace, this file has, lacks or nests these gates otherwise: "
        f"{listed(names)}. Here it gets the training data's. demarcate count uses its own."
    }


def _alike(usual: Sketch, own: Sketch) -> set[str]:
    """Return the names of the shapes that differ at most in where they lie."""

    def role(shape: Shape) -> object:
        return shape.within if shape.features else shape  # A combination lies nowhere.

    shared = usual.named.keys() & own.named.keys()
    return {name for name in shared if role(usual.named[name]) == role(own.named[name])}
