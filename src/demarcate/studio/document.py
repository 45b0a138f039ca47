"""A table with the user's choices: one entry of the undo history."""

from dataclasses import dataclass, replace
from typing import Any, Self

from demarcate.errors import DemarcateError
from demarcate.plots.slices import Slice
from demarcate.sketch import Sketch
from demarcate.studio.settings import ClassifierChoice, PageSettings
from demarcate.studio.split import RowSplit, split_rows
from demarcate.studio.table import StudioTable


@dataclass(frozen=True)
class Document:
    """Everything that determines a training run. It is validated when it is created."""

    table: StudioTable
    settings: PageSettings

    def __post_init__(self) -> None:
        if len({*self.settings.axes} & {*self.table.numeric}) < 2:
            raise DemarcateError("Choose two different columns of numbers for the axes.")
        if sketch := self.sketch:
            sketch.without_axes().check(self.table.numeric, self.table.classes)
        self.settings.classifier.arguments(None)

    @classmethod
    def for_table(cls, table: StudioTable, classifier: ClassifierChoice) -> Self:
        """Return a document without shapes, on the two columns that best separate the classes."""
        return cls(table, PageSettings(axes=table.best_axes(), classifier=classifier))

    def changed(self, **settings: Any) -> Self:
        """Return the document with some settings changed."""
        return replace(self, settings=self.settings.model_copy(update=settings))

    def with_sketch(self, sketch: Sketch) -> Self:
        """Return the document with the shapes of `sketch`, and with training starting from them."""
        axes = {axis for axis in sketch.feature_axes if not axis.is_plain}
        if sketch.without_axes().version > 1 or axes != {*self.table.axes(sketch.features)}:
            raise DemarcateError(
                "The studio cannot show this sketch: it shows only labelled polygons, ellipses "
                "and lines, without names or nesting, on its own axes. "
                "See it with: demarcate plot SKETCH DATA"
            )
        sketch.check(self.table.numeric)
        table = self.table.with_classes(sketch.labels)

        def spelled(label: object) -> str:
            return table.classes[table.classes.position(label)]

        return replace(self, table=table).changed(
            axes=sketch.shapes[0].features,
            shapes=[shape.to_dict() | {"label": spelled(shape.label)} for shape in sketch.shapes],
            otherwise="" if sketch.otherwise is None else spelled(sketch.otherwise),
            drawn=True,
        )

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that the model learns from, in the table's order."""
        wanted = self.table.features if self.settings.all_columns else self.settings.axes
        return tuple(name for name in self.table.features if name in wanted)

    @property
    def split(self) -> RowSplit:
        """The rows to train on and to hold out."""
        return split_rows(self.table, self.features, self.settings.held_out)

    @property
    def plane(self) -> Slice:
        """The plotted plane in the model's input space, with typical values elsewhere."""
        features, axes = list(self.features), list(self.settings.axes)
        others = {*features} - {*axes}
        return Slice(
            features, axes, {k: x for k, x in self.table.typical.items() if k in others}, []
        )

    @property
    def otherwise(self) -> str | None:
        """The class outside every shape; None for the class of the nearest shape."""
        if self.settings.otherwise is not None:
            return self.settings.otherwise or None
        drawn = [shape.get("label") for shape in self.settings.shapes]
        return next((label for label in self.table.classes if label not in drawn), None)

    @property
    def sketch(self) -> Sketch | None:
        """The sketch of the drawn shapes, if there are any."""
        content = {"version": 1, "shapes": self.settings.shapes, "otherwise": self.otherwise}
        if not self.settings.shapes:
            return None
        sketch = Sketch.from_dict(content)
        return Sketch(sketch.shapes, sketch.otherwise, self.table.axes(sketch.features))

    @property
    def start(self) -> Sketch | None:
        """The sketch, if training starts from it."""
        return self.sketch if self.settings.drawn else None

    def same_run(self, other: "Document") -> bool:
        """Whether both describe the same training, as they do when only the axes differ."""
        mine, theirs = (
            (d.table, d.features, d.settings.held_out, d.settings.classifier, d.start)
            for d in (self, other)
        )
        return mine == theirs
