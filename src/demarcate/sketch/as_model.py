"""A sketch in the place of a fitted model, for reading tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from demarcate.data.axes import FILE, Axis, Compensation, is_stored
from demarcate.data.columns import find_name
from demarcate.sketch.shapes import Label
from demarcate.sketch.sketch import Sketch


@dataclass(frozen=True)
class SketchModel:
    """Tells `read_for_model` and `read_batches` which columns and classes a sketch has.

    The frames that they return are for the sketch's own `predict` and `members`.
    """

    sketch: Sketch
    names: Sequence[str] = ()
    label_name_ = None

    @property
    def classes_(self) -> list[Label]:
        """The sketch's labels."""
        return self.sketch.labels

    @property
    def takes_names(self) -> bool:
        """Whether its labels are only the names of its shapes, which classes may replace."""
        return all(shape.label in (None, shape.name) for shape in self.sketch.shapes)

    @property
    def features_(self) -> list[str]:
        """The columns to read, each once, and called as in the table once that is known."""
        wanted = (name for axis in self.sketch.feature_axes for name in self._columns(axis))
        found = ((name, find_name(name, self.names)) for name in dict.fromkeys(wanted))
        return list(dict.fromkeys(name if at is None else self.names[at] for name, at in found))

    @property
    def compensates_(self) -> bool:
        """Whether it applies the spillover matrix that a table brings with it."""
        return any(axis.compensation == FILE for axis in self.sketch.feature_axes)

    def for_table(self, names: Sequence[str]) -> Self:
        """Return the model for a table with these columns. A sketch may call one by two names."""
        return type(self)(self.sketch, names)

    def _columns(self, axis: Axis) -> Sequence[str]:
        if is_stored(axis, self.names):
            return [axis.name]
        if not isinstance(matrix := axis.compensation, Compensation):
            return axis.columns
        return [*matrix.detectors, *(name for name in axis.columns if name not in matrix.outputs)]
