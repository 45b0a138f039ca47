"""Edits of the data: opening it, reading it otherwise, and choosing its columns."""

from contextlib import suppress
from typing import Any, Literal

from demarcate.errors import DemarcateError, quoted
from demarcate.studio.editing.document import Document, Reading, Source
from demarcate.studio.editing.edits.base import AS_IT_IS, edit
from demarcate.studio.editing.edits.classifier import with_choice, with_text
from demarcate.studio.editing.edits.shapes import with_sketch
from demarcate.studio.editing.files import Files
from demarcate.studio.editing.lessons import LESSONS
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.table import BLANK


def fresh(files: Files, source: Source, **kept: Any) -> Scene:
    """Return a scene without shapes, on the two columns that best separate the classes."""
    return Scene(Document(source=source, shown=files.table(source).best_axes(), **kept), files)


def _opened(scene: Scene, source: Source, **kept: Any) -> Scene:
    """Return a scene of other data, with the settings that do not depend on the data."""
    old = scene.document
    if not old.of_lesson:
        kept |= {"classifier": old.classifier, "held_out": old.held_out}
    return fresh(scene.files, source, pins=old.pins, **kept)


@edit
def open_sample(scene: Scene, sample: str) -> Scene:
    return _opened(scene, Source(kind="blank" if sample == BLANK else "sample", name=sample))


def open_given(scene: Scene) -> Scene:
    """Begin work on the data that the studio was started with."""
    return _opened(scene, scene.files.first_source)


@edit
def open_file(scene: Scene, file: str, content: bytes, reading: Reading = AS_IT_IS) -> Scene:
    key = scene.files.add(content)
    return _opened(scene, Source(kind="upload", name=file, key=key, reading=reading))


@edit
def read_again(scene: Scene, reading: dict[str, Any]) -> Scene:
    """Change some reading options. The drawing stays if the label and the classes do."""
    document, source = scene.document, scene.document.source
    if "sheet" in reading and source.reading.label:  # The other sheet may not have that column.
        other = source.but(reading=source.reading.but(**reading))
        if source.reading.label not in scene.files.columns(other):
            reading = reading | {"label": None}
    source = source.but(reading=source.reading.but(**reading))
    old, new = (scene.files.table(x).rows for x in (document.source, source))
    if (old.label_name, old.classes) == (new.label_name, new.classes):
        with suppress(DemarcateError):
            return _with_batches_read(_read_as(scene, source).checked())
    scene = _opened(scene, source, all_columns=document.all_columns, left_out=document.left_out)
    batches = [x.but(labels={}, check=None, corrections={}) for x in document.batches]
    with suppress(DemarcateError):
        return _with_batches_read(scene.but(batches=batches))
    return scene


def _read_as(scene: Scene, source: Source) -> Scene:
    """Return the scene with its file read otherwise. Labels stay only if their rows do."""
    old, new = (
        (x.reading.sheet, scene.files.table(x).positions.tobytes())
        for x in (scene.document.source, source)
    )
    scene = scene.but(source=source)
    return scene if old == new else Scene(scene.document.without_labels(), scene.files)


def _with_batches_read(scene: Scene) -> Scene:
    """Return the scene, or refuse it if some batch lacks the training data's columns."""
    for batch in scene.document.batches:
        scene.files.batch(scene.document.source, batch.source)
    return scene


@edit
def leave_out(scene: Scene, column: str) -> Scene:
    scene = scene.but(left_out=[*dict.fromkeys([*scene.document.left_out, column])])
    if column in scene.features:
        raise DemarcateError(f"Training starts from a shape on {quoted(column)}, and so needs it.")
    return scene


@edit
def use_column(scene: Scene, column: str) -> Scene:
    """Bring back a column that was left out: by the user, in reading or by the model."""
    if column in scene.document.left_out:
        return scene.but(left_out=[x for x in scene.document.left_out if x != column])
    if column not in (*scene.table.usable, *scene.table.leaks):
        raise DemarcateError("That column is not left out.")
    is_leak, source = column in scene.table.leaks, scene.document.source
    reading = source.reading.but(keep=[*(source.reading.keep or ()), column])
    scene = _read_as(scene, source.but(reading=reading))
    if is_leak or column in scene.table.leaks:
        values = with_text(scene.document.classifier.values, "drop_leaks", "false")
        scene = with_choice(scene, values=values)
    return scene


@edit
def start_afresh(scene: Scene) -> Scene:
    return fresh(scene.files, scene.files.first_source)


@edit
def start_lesson(scene: Scene, lesson: int, run: int) -> Scene:
    if not (0 <= lesson < len(LESSONS) and 0 <= run < len(LESSONS[lesson].runs)):
        raise DemarcateError("There is no such lesson.")
    source, chosen = Source(kind="sample", name=LESSONS[lesson].sample), LESSONS[lesson].runs[run]
    pins = [pin for pin in scene.document.pins if run or not pin.of_lesson]
    scene = fresh(scene.files, source, classifier=chosen.classifier, pins=pins, of_lesson=True)
    return with_sketch(scene, chosen.sketch) if chosen.sketch else scene


@edit
def remove_pin(scene: Scene, id: str) -> Scene:
    return scene.but(pins=[pin for pin in scene.document.pins if pin.id != id])


@edit
def set_option(
    scene: Scene, option: Literal["all_columns", "held_out", "otherwise"], value: Any
) -> Scene:
    return scene.but(**{option: value})
