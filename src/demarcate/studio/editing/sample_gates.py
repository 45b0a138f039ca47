"""The gates that an opened sketch, such as a FlowJo workspace, has for each of its samples."""

from demarcate.data.axes import Compensation
from demarcate.errors import listed
from demarcate.sketch import Sketch
from demarcate.sketch.samples import find_sample, with_matrix
from demarcate.studio.editing import drawing
from demarcate.studio.editing.document import BatchEntry, ShapeEntry, Source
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


def corrections(scene: Scene, batch: BatchEntry) -> dict[str, ShapeEntry]:
    """Return where a batch has those shapes that lie elsewhere than in the training data."""
    if not (opened := study(scene)):
        return {}
    usual, own = (gates_of(scene, opened, x.source) for x in (scene.document, batch))
    ids = {entry["name"]: entry["id"] for entry in scene.document.shapes}
    return {
        ids[name]: drawing.geometry(own.named[name].to_dict())
        for name in _alike(usual, own)
        if name in ids and own.named[name] != usual.named[name]
    }


def mismatch(scene: Scene, batch: BatchEntry) -> dict[str, str]:
    """Return a flag and a warning if `corrections` cannot give a batch all of its own gates."""
    if not (opened := study(scene)):
        return {}
    usual, own = (gates_of(scene, opened, x.source) for x in (scene.document, batch))
    if not (others := sorted({*usual.named, *own.named} - {*_alike(usual, own)})):
        return {}
    return {
        "other gates": f"The workspace has other parents, axes or gates for this file: "
        f"{listed(others)}. Here it gets the training data's. demarcate count uses its own."
    }


def _alike(usual: Sketch, own: Sketch) -> list[str]:
    """Return the names of the shapes that differ at most in where they lie."""

    def meanings(gates: Sketch) -> dict[str, object]:
        axes = gates.axes_by_name
        return {
            name: (shape.references, [axes[x] for x in shape.features])
            for name, shape in gates.named.items()
        }

    known = meanings(usual)
    return [name for name, meaning in meanings(own).items() if known.get(name) == meaning]
