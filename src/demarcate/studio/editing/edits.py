"""The named actions that change the document. Each takes a scene and returns another.

They address shapes, stages, batches and pins by id, and change only what they name, so that
one from a page that is out of date does what its user meant, or is refused.
"""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, StringConstraints, validate_call
from scipy.spatial import KDTree

from demarcate.errors import DemarcateError, quoted
from demarcate.sketch import Sketch, sketch_file
from demarcate.studio.editing import batches, drawing, scales
from demarcate.studio.editing.document import (
    BatchEntry,
    Document,
    Pair,
    Reading,
    ShapeEntry,
    Source,
    Stroke,
)
from demarcate.studio.editing.files import Files
from demarcate.studio.editing.lessons import LESSONS
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.settings import DEFAULT_STAGES, Choice, ClassifierChoice, Strict
from demarcate.studio.editing.table import BLANK
from demarcate.studio.editing.view import View, rescaled

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Side = Literal[0, 1]
Item = TypeVar("Item")
Edit = TypeVar("Edit", bound=Callable[..., Scene])

_AS_IT_IS = Reading()
#: The edits by name, with their arguments checked.
EDITS: dict[str, Callable[..., Scene]] = {}
checking = validate_call(config=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False))


def edit(function: Edit) -> Edit:
    """Offer a function to the page, under its name."""
    function.__annotations__["scene"] = Any  # It comes from the workspace, not from a page.
    EDITS[function.__name__] = checking(function)
    return function


def find(items: Iterable[Item], id: str | None, what: str) -> Item:
    """Return the item with an id. Another tab may have removed it."""
    for item in items:
        if dict(item)["id"] == id:  # type: ignore[call-overload]
            return item
    raise DemarcateError(f"That {what} is no longer there.")


def _swapped(items: Iterable[Item], old: Item, *new: Item) -> list[Item]:
    return [x for item in items for x in (new if item is old else [item])]


def fresh(files: Files, source: Source, **kept: Any) -> Scene:
    """Return a scene without shapes, on the two columns that best separate the classes."""
    return Scene(Document(source=source, shown=files.table(source).best_axes(), **kept), files)


def _opened(scene: Scene, source: Source) -> Scene:
    old = scene.document
    classifier = ClassifierChoice() if old.of_lesson else old.classifier
    return fresh(scene.files, source, classifier=classifier, pins=old.pins)


@edit
def open_sample(scene: Scene, sample: str) -> Scene:
    return _opened(scene, Source(kind="blank" if sample == BLANK else "sample", name=sample))


@edit
def open_given(scene: Scene) -> Scene:
    """Go back to the data that the studio was started with."""
    return _opened(scene, scene.files.first_source)


@edit
def open_file(scene: Scene, file: str, content: bytes, reading: Reading = _AS_IT_IS) -> Scene:
    key = scene.files.add(content)
    return _opened(scene, Source(kind="upload", name=file, key=key, reading=reading))


@edit
def read_again(scene: Scene, reading: dict[str, Any]) -> Scene:
    """Change some reading options. The drawing stays if the label and the columns do."""
    source = scene.document.source
    source = source.but(reading=source.reading.but(**reading))
    old, new = (scene.files.table(x).rows for x in (scene.document.source, source))
    if old.features == new.features and old.label_name == new.label_name and "label" not in reading:
        is_same = old.classes == new.classes
        if is_same or not (scene.document.shapes or scene.document.strokes):
            return scene.but(source=source, **({} if is_same else {"classes": [], "renamed": {}}))
    return _opened(scene, source)


@edit
def use_column(scene: Scene, column: str) -> Scene:
    """Bring back a column that was left out on a doubt, in reading or by the model."""
    if column not in (*scene.table.usable, *scene.table.leaks):
        raise DemarcateError("That column is not left out.")
    is_leak, source = column in scene.table.leaks, scene.document.source
    reading = source.reading.but(keep=[*(source.reading.keep or ()), column])
    scene = scene.but(source=source.but(reading=reading))
    if is_leak or column in scene.table.leaks:
        values = _typed(scene.document.classifier.values, "drop_leaks", "false")
        scene = _with_choice(scene, values=values)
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


# The plot.


@edit
def show_axis(scene: Scene, side: Side, axis: str) -> Scene:
    shown = list(scene.document.shown)
    shown[1 - side], shown[side] = shown[side] if shown[1 - side] == axis else shown[1 - side], axis
    return scene.but(shown=shown)


@edit
def show_scale(scene: Scene, side: Side, kind: str, width: float | None = None) -> Scene:
    """Show an axis on another scale. That is a new axis, so no shape changes its meaning."""
    axis = scales.with_scale(scene, scene.axes[scene.document.shown[side]], kind, width)
    used = {
        *scene.document.shown,
        *(x for s in scene.document.shapes for x in s.get("features", ())),
    }
    kept = [x for x in scene.own_axes if x != axis and (x.name in used or not scales.is_variant(x))]
    return show_axis(scene.but(axes=sketch_file.axes_to_dict([*kept, axis])), side, axis.name)


@edit
def show_shape(scene: Scene, id: str) -> Scene:
    """Show a shape on its own axes, among its parent's rows."""
    shapes, shown = scene.document.shapes, scene.document.shown
    shape = find(shapes, id, "shape")
    if not {*shape.get("features", ())} <= {*shown}:
        x, y, *_ = dict.fromkeys([*shape["features"], *shown])
        shown = x, y
    parent = next((x["id"] for x in shapes if x["name"] == shape.get("within")), None)
    return scene.but(shown=shown, within=parent)


@edit
def show_inside(scene: Scene, id: str | None) -> Scene:
    """Show only a shape's rows, or all of them, on the axes of the first shape among those."""
    name = id and find(scene.document.shapes, id, "shape")["name"]
    inner = [x for x in scene.document.shapes if x.get("within") == name and "features" in x]
    if inner and not any({*x["features"]} <= {*scene.document.shown} for x in inner):
        return show_shape(scene, inner[0]["id"])
    return scene.but(within=id)


@edit
def show_batch(scene: Scene, id: str | None) -> Scene:
    return scene.but(batch=id and find(scene.document.batches, id, "batch").id)


# Shapes.


class _Drawn(Strict, extra="allow"):
    id: Name
    kind: str
    features: list[str]
    label: str | None = None


@edit
def add_shapes(scene: Scene, shapes: list[_Drawn], within: str | None = None) -> Scene:
    entries = list(scene.document.shapes)
    parent = {"within": find(entries, within, "shape")["name"]} if within else {}
    for shape in shapes:
        if any(entry["id"] == shape.id for entry in entries):
            raise DemarcateError("That shape has been added already.")
        new, names = drawing.geometry(shape.model_dump()), {entry["name"] for entry in entries}
        signs = scales.quadrant_name(scene, sketch_file.shape_from_dict(new, len(entries) + 1))
        name = drawing.free_name(signs or shape.kind.title(), names, numbered=not signs)
        entries.append(new | parent | {"id": shape.id, "name": name, "label": shape.label})
    return _with_shapes(scene, entries).but(drawn=True)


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
    moved = {find(document.shapes, x.id, "shape")["id"]: x.model_dump() for x in shapes}
    if batch is None:
        entries = [drawing.placed(entry, moved.get(entry["id"])) for entry in document.shapes]
        return scene.but(shapes=entries, drawn=True)
    old = find(document.batches, batch, "batch")
    places = old.moved | {id: drawing.geometry(entry) for id, entry in moved.items()}
    return with_batch(scene, old, moved=places, flags=[*dict.fromkeys([*old.flags, "corrected"])])


@edit
def set_shape(scene: Scene, id: str, key: Literal["label", "locked"], value: Any) -> Scene:
    shape = find(scene.document.shapes, id, "shape")
    return _with_shapes(scene, _swapped(scene.document.shapes, shape, shape | {key: value}))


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
            batch.but(moved={key: x for key, x in batch.moved.items() if key not in gone})
            for batch in document.batches
        ],
    )


@edit
def open_sketch(scene: Scene, file: str, content: bytes) -> Scene:
    return with_sketch(scene, Sketch.from_bytes(content, file))


def with_sketch(scene: Scene, sketch: Sketch) -> Scene:
    """Return the scene with a sketch's shapes in place of its own, and as the start of training."""
    source, table = scene.document.source, scene.table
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
        batches=[batch.but(moved={}, notes=[], flags=[]) for batch in scene.document.batches],
    )
    first = next(shape for shape in sketch.shapes if shape.features and not shape.within)
    shown = list(dict.fromkeys([*first.features, *scene.document.shown]))
    return scene.but(shown=shown[:2], within=None)


# Classes and painted rows.


@edit
def add_class(scene: Scene, label: Name) -> Scene:
    return scene.but(classes=scene.table.classes.extended([label]))


@edit
def rename_class(scene: Scene, label: str, to: Name | None) -> Scene:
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

    read = scene.files.table(document.source).classes
    otherwise = scene.otherwise if label not in scene.table.classes else document.otherwise
    return scene.but(
        classes=[x for x in dict.fromkeys(map(new, classes)) if x is not None],
        renamed={x: new(document.renamed.get(x, x)) for x in read},
        strokes=[x.but(label=new(x.label)) for x in document.strokes if new(x.label)],
        shapes=[x | {"label": new(x.get("label"))} for x in document.shapes],
        otherwise=new(otherwise),
        batches=[
            batch.but(labels={row: new(x) for row, x in batch.labels.items() if new(x)})
            for batch in document.batches
        ],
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


# The classifier.


def _with_choice(scene: Scene, **changes: Any) -> Scene:
    return scene.but(classifier=scene.document.classifier.but(**changes))


def _typed(values: dict[str, str], setting: str, text: str) -> dict[str, str]:
    """Return the typed settings with one changed. No text means the default."""
    return {name: x for name, x in (values | {setting: text}).items() if x}


@edit
def choose_model(scene: Scene, model: Literal["network", "mixture", "auto"]) -> Scene:
    if model == scene.document.classifier.model:
        return scene
    return _with_choice(scene, model=model, stages=DEFAULT_STAGES[model])


@edit
def choose_start(scene: Scene, start: str | None, drawn: bool = False) -> Scene:
    choice = scene.document.classifier
    if start and (old := choice.starts.get(choice.model)) and old.name != start:
        scene = _with_choice(scene, starts=choice.starts | {choice.model: Choice(name=start)})
    return scene.but(drawn=drawn)


@edit
def set_value(scene: Scene, setting: str, text: str, of: str = "model") -> Scene:
    """Type a setting `of` the "model", of its "start", or of the stage with that id."""
    choice = scene.document.classifier
    if of == "model" and setting == "seed":
        return _with_choice(scene, seed=text or 0)
    if of == "model":
        return _with_choice(scene, values=_typed(choice.values, setting, text))
    if of == "start" and (start := choice.starts.get(choice.model)):
        start = start.but(values=_typed(start.values, setting, text))
        return _with_choice(scene, starts=choice.starts | {choice.model: start})
    stage = find(choice.stages, of, "stage")
    changed = stage.but(values=_typed(stage.values, setting, text))
    return _with_choice(scene, stages=_swapped(choice.stages, stage, changed))


@edit
def set_layer(scene: Scene, layer: int, width: Annotated[int, Field(ge=1)]) -> Scene:
    widths = scene.document.classifier.layers
    if not 0 <= layer < len(widths):
        raise DemarcateError("That layer is no longer there.")
    return set_value(scene, "hidden", ",".join([*widths[:layer], str(width), *widths[layer + 1 :]]))


@edit
def add_layer(scene: Scene) -> Scene:
    widths = scene.document.classifier.layers
    return set_value(scene, "hidden", ",".join([*widths, *(widths[-1:] or ["8"])]))


@edit
def remove_layer(scene: Scene) -> Scene:
    return set_value(scene, "hidden", ",".join(scene.document.classifier.layers[:-1]) or "none")


@edit
def add_stage(scene: Scene, id: Name) -> Scene:
    stages = scene.document.classifier.stages
    stage = Choice(name="lbfgs", values={"loss": "mce"} if stages else {}, id=id)
    return _with_choice(scene, stages=[*stages, stage])


@edit
def choose_trainer(scene: Scene, id: str, trainer: str) -> Scene:
    stages = scene.document.classifier.stages
    chosen = Choice(name=trainer, id=id)
    return _with_choice(scene, stages=_swapped(stages, find(stages, id, "stage"), chosen))


@edit
def remove_stage(scene: Scene, id: str) -> Scene:
    return _with_choice(scene, stages=[x for x in scene.document.classifier.stages if x.id != id])


# Batches.


def with_batch(scene: Scene, batch: BatchEntry, **changes: Any) -> Scene:
    """Return the scene with some fields of one batch changed."""
    return scene.but(batches=_swapped(scene.document.batches, batch, batch.but(**changes)))


@edit
def add_batch(
    scene: Scene, id: Name, file: str, content: bytes, reading: Reading = _AS_IT_IS
) -> Scene:
    known = scene.document.batches
    taken = {scene.document.source.name, *(batch.name for batch in known)}
    name, key = drawing.free_name(file, taken, numbered=False), scene.files.add(content)
    batch = BatchEntry(
        id=id, name=name, source=Source(kind="upload", name=file, key=key, reading=reading)
    )
    added = scene.but(batches=[*known, batch], batch=id)
    View(added).extent  # noqa: B018  Refuses a file that cannot be shown.
    return added


@edit
def remove_batch(scene: Scene, id: str) -> Scene:
    document = scene.document
    shown = None if document.batch == id else document.batch
    return scene.but(batches=[x for x in document.batches if x.id != id], batch=shown)


@edit
def adapt_drawing(scene: Scene, id: str) -> Scene:
    batch = find(scene.document.batches, id, "batch")
    return with_batch(scene, batch, **dict(batches.with_drawing_adapted(scene, batch)))


@edit
def restore_batch(scene: Scene, id: str) -> Scene:
    """Apply the model and the drawing to a batch as they are."""
    batch = find(scene.document.batches, id, "batch")
    return with_batch(scene, batch, adapted=False, labels={}, moved={}, notes=[], flags=[])
