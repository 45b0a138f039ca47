"""What a document stands for: its table, its axes, its sketch, and the fit that it describes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pydantic_core import to_json

from demarcate.data.axes import Axis, axis_weights
from demarcate.data.classes import Classes
from demarcate.data.columns import Names, find_name
from demarcate.errors import DemarcateError
from demarcate.sketch import Sketch
from demarcate.sketch.gating_ml.reading import UNGATED
from demarcate.studio.editing import drawing
from demarcate.studio.editing.document import BatchEntry, Document, ShapeEntry
from demarcate.studio.editing.files import Files, digest
from demarcate.studio.editing.moves import Move, move
from demarcate.studio.editing.split import RowSplit, split_rows
from demarcate.studio.editing.table import StudioTable


@dataclass(frozen=True, eq=False)
class Scene:
    """A document with the files that it refers to. Each part is computed when first asked for."""

    document: Document
    files: Files

    def checked(self) -> Self:
        """Return the scene, or refuse it if its parts do not fit together."""
        d = self.document
        has_changed = d.source.kind == "given" and d.fingerprint != self.files.fingerprint
        if has_changed and (d.labels or d.check or d.asking):
            raise DemarcateError("The rows that were labelled have changed.")
        if len({*self.document.shown} & {*self.axes}) < 2:
            raise DemarcateError("Choose two different columns of numbers for the axes.")
        sketch = self.sketch_for(self.batch)
        for name in [*self.document.shown, *(sketch.features if sketch else ())]:
            self.quantity(self.axes[name])  # Refuses an axis whose columns are missing.
        if sketch:
            sketch.without_axes().check(self.axes, self.classes)
        if not self.features:
            raise DemarcateError("That would leave the model no column to learn from.")
        self.document.classifier.arguments(None)
        return self

    def but(self, **changes: Any) -> Self:
        """Return the scene of the document with some fields changed."""
        return type(self)(self.document.but(**changes), self.files)

    @cached_property
    def table(self) -> StudioTable:
        """The rows, with the user's classes, labels and painted rows."""
        d, read = self.document, self.files.table(self.document.source)
        key = read, tuple(d.classes), tuple(d.renamed.items()), tuple(d.labels.items()), d.strokes
        return self.files.cached(
            "edited", key, lambda: read.edited(d.classes, d.renamed, d.labels, d.strokes)
        )

    @cached_property
    def classes(self) -> Classes:
        """The table's classes, and one for the rows outside a drawing that needs it."""
        return self.table.classes.extended([self.otherwise] if self.otherwise else [])

    @cached_property
    def axes(self) -> dict[str, Axis]:
        """The table's axes and the document's own, by name."""
        return self.table.axes | {axis.name: axis for axis in self.own_axes}

    @cached_property
    def own_axes(self) -> list[Axis]:
        """The axes that the document defines."""
        return drawing.read_axes(self.document.axes) if self.document.axes else []

    def quantity(self, axis: Axis) -> tuple[Any, ...]:
        """Return what an axis measures: a key that is equal for axes that differ only in scale."""
        X = self.files.table(self.document.source).X
        known = self.files.cached("quantities", self.document.source, dict[Axis, Any])
        if axis not in known:
            (sums,) = axis_weights([axis], list(X.columns), X.attrs)
            known[axis] = axis.ratio, *(tuple(sorted(weights.items())) for weights in sums)
        return known[axis]

    def column(self, axis: Axis) -> str | None:
        """Return the column that an axis is named after, by its name or its marker."""
        names = Names(self.table.X.columns, self.table.X.attrs.get("markers"))
        found = find_name(axis.column, names)
        return None if found is None else names[found]

    @cached_property
    def batch(self) -> BatchEntry | None:
        """The batch that the plot shows, if it does not show the training data."""
        return next((x for x in self.document.batches if x.id == self.document.batch), None)

    @property
    def sample(self) -> Document | BatchEntry:
        """What holds the source, the labels and the check of the rows on the plot."""
        return self.batch or self.document

    def move_to(self, batch: BatchEntry) -> Move:
        """Return how the shapes that the user has not corrected move to a batch."""
        if not (batch.follows and (sketch := self.sketch_for(None))):
            return Move()
        source, shapes = self.document.source, self.document.shapes
        corrected = {entry["name"] for entry in shapes if entry["id"] in batch.corrections}
        return move(self.files, sketch, source, source, batch.source).without(corrected)

    def shapes_for(self, batch: BatchEntry | None) -> list[ShapeEntry]:
        """Return the shapes as they were drawn, or for a batch as moved and then corrected."""
        if not batch:
            return self.document.shapes
        moved = {name: shape.to_dict() for name, shape in self.move_to(batch).shapes.items()}
        return [
            drawing.placed(entry, batch.corrections.get(entry["id"]) or moved.get(entry["name"]))
            for entry in self.document.shapes
        ]

    def sketch_for(self, batch: BatchEntry | None) -> Sketch | None:
        """Return the sketch of a batch, or that which was drawn, with a name for every shape."""
        if not (drawn := self._drawn):
            return None
        if batch and batch.has_own_shapes:
            drawn = drawing.to_sketch(self.shapes_for(batch), self.axes)
        return Sketch(drawn.shapes, self.otherwise, drawn.axes)

    @cached_property
    def _drawn(self) -> Sketch | None:
        shapes = self.document.shapes
        return drawing.to_sketch(shapes, self.axes) if shapes else None

    @cached_property
    def otherwise(self) -> str | None:
        """The class outside every shape. None leaves it to the nearest shape, if none is a gate."""
        if self.document.otherwise is not None:
            return self.document.otherwise or None
        if not (self._drawn and (drawn := self._drawn.labels)):
            return None
        free = [label for label in self.table.classes if label not in drawn]
        has_labels = (self.table.with_painted[1] >= 0).any()
        # On rows without labels, gates and a lone class leave rows over, which need a class too.
        is_open = not has_labels and (not self._drawn.is_unnested or len(drawn + free) == 1)
        return UNGATED if is_open or UNGATED in free else next(iter(free), None)

    @cached_property
    def sketch(self) -> Sketch | None:
        """The sketch of the drawn shapes, if there are any."""
        sketch = self.sketch_for(None)
        return sketch and drawing.simplest(sketch)

    @property
    def start(self) -> Sketch | None:
        """The sketch, if training starts from it. That takes a shape with a class."""
        is_labelled = self._drawn and self._drawn.labels
        return self.sketch if self.document.drawn and is_labelled else None

    def arguments(self) -> dict[str, Any]:
        """Return the arguments of the classifier that the scene trains."""
        return self.document.classifier.arguments(self.start, bool((self.split.codes >= 0).any()))

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns that the model learns from, in the table's order."""
        d = self.document
        offered = self.table.features if d.all_columns else self._columns_of(d.shown)
        wanted = {*offered} - {*d.left_out}
        wanted |= self._columns_of(self.start.features if self.start else ())
        return tuple(name for name in self.table.features if name in wanted)

    def _columns_of(self, names: Iterable[str]) -> set[str]:
        columns: set[str] = set()
        for axis in (self.axes[name] for name in names):
            used = {self.table.X.columns[at] for x in self.quantity(axis)[1:] for at, _ in x}
            is_one = axis.over is None and axis.compensation == "file" and self.column(axis)
            columns |= {is_one} if is_one else used
        return columns

    @cached_property
    def split(self) -> RowSplit:
        """The rows to train on and to hold out."""
        key = self.table, self.features, self.document.held_out
        return self.files.cached("split", key, lambda: split_rows(*key))

    @cached_property
    def data_key(self) -> str:
        """A key that is equal for scenes with the same rows and classes."""
        d = self.document
        rows = self.files.fingerprint if d.source.kind == "given" else ""
        labels = sorted(d.labels.items())  # Without any, the key is that of older saved runs.
        return digest(to_json([d.source, rows, self.table.classes, d.renamed, d.strokes, *labels]))

    @cached_property
    def recipe(self) -> str:
        """A key that is equal for scenes that train alike, as when only the view differs."""
        d, start = self.document, self.start and self.start.to_dict()
        fit = self.data_key, self.classes, self.features
        choice = d.classifier.model_dump(exclude={"other_stages"})
        return digest(to_json([*fit, d.held_out, choice, start]))
