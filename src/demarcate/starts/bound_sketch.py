"""A sketch laid over the rows of a fit: what it says of them, and points that speak for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.inputs import Scaling
from demarcate.data.packed_rows import PackedRows
from demarcate.data.training_set import TrainingSet
from demarcate.sketch import Shape, Sketch

OUTSIDE = -1
# A class may well have no row at all among this few for each class.
_FEW_ROWS = 10
# This many rows in its region, and none of that class, are no longer chance.
_TELLING_ROWS = 4


@dataclass(frozen=True, eq=False)
class BoundSketch:
    """A sketch, with the columns and the examples that it is to be fitted to."""

    sketch: Sketch
    features: list[str]
    examples: TrainingSet

    def check(self) -> None:
        """Refuse a sketch that names a column the data lacks, or seems to misspell a label."""
        sketch, examples = self.sketch, self.examples
        sketch.check(self.features)
        if examples.labels.min() == UNLABELLED:
            return
        seen = np.bincount(examples.labels, minlength=len(examples.classes)) > 0
        allowed = seen.copy()
        if len(examples.X) < _FEW_ROWS * len(sketch.labels):
            allowed |= np.bincount(self.labels(examples.X), minlength=len(seen)) < _TELLING_ROWS
        # With every class of the data drawn, a new name for the rest means "none of these".
        if self.otherwise not in (None, *self.owners) and {*np.flatnonzero(seen)} <= {*self.owners}:
            allowed[self.otherwise] = True
        if not allowed.all():
            sketch.check(self.features, examples.classes[seen].tolist())

    @cached_property
    def owners(self) -> np.ndarray:
        """Each shape's class number."""
        labels = (shape.label for shape in self.sketch.shapes)
        return Classes(self.examples.classes).positions(labels)

    @cached_property
    def otherwise(self) -> int | None:
        """The class number of `otherwise`, if there is one."""
        label = self.sketch.otherwise
        return None if label is None else Classes(self.examples.classes).position(label)

    @cached_property
    def locked(self) -> np.ndarray:
        """Which shapes are locked."""
        return np.array([shape.locked for shape in self.sketch.shapes])

    @cached_property
    def settled(self) -> np.ndarray:
        """Which classes are drawn with locked shapes alone, and are not `otherwise` too."""
        numbers = np.arange(len(self.examples.classes))
        loose = np.isin(numbers, self.owners[~self.locked]) | (numbers == self.otherwise)
        return np.isin(numbers, self.owners) & ~loose

    @cached_property
    def confined(self) -> np.ndarray:
        """Which classes may not leave their shapes. Without `otherwise`, shapes have no outside."""
        return self.settled & (self.otherwise is not None)

    @cached_property
    def spread(self) -> Scaling:
        """The mean and standard deviation of the rows."""
        return Scaling.standard(self.examples.table())

    def columns(self, shape: Shape | Sketch) -> list[int]:
        """Return the positions of the columns that a shape, or the whole sketch, uses."""
        return [self.features.index(name) for name in shape.features]

    def labels(self, X: np.ndarray) -> np.ndarray:
        """Return the class number that the sketch gives each row."""
        numbers = Classes(self.examples.classes).positions(self.sketch.labels)
        return numbers[self.sketch.predict_index(X, self.features)]

    def shown(self, X: np.ndarray) -> np.ndarray:
        """Return the position of the topmost shape at each row, or `OUTSIDE`."""
        shown = np.full(len(X), OUTSIDE)
        for position, shape in enumerate(self.sketch.shapes):
            shown[shape.contains(X[:, self.columns(shape)])] = position
        return shown

    def some_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return rows drawn with replacement, labelled or not."""
        return self.examples.X[rng.choice(self.examples.order, count)].astype(np.float64)

    def probes(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return points at which to ask the sketch: half near rows, half all over the drawing."""
        points, columns = self.some_rows(count, rng), self.columns(self.sketch)
        blur = self.spread.scale[columns] * len(self.examples) ** -0.25
        points[:, columns] += blur * rng.standard_normal((count, len(columns)))
        # Shapes often run far past the data to say "and everything beyond".
        low, high = np.percentile(points[:, columns], [1, 99], axis=0)
        first, last = np.transpose(list(self.sketch.bounds().values()))
        low, high = np.clip(first, 2 * low - high, low), np.clip(last, high, 2 * high - low)
        points[::2, columns] = rng.uniform(low, high, (len(points[::2]), len(columns)))
        return points


def with_imagined_rows(
    rows: PackedRows, X: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> PackedRows:
    """Return `rows` together with some more, already scaled, all sorted by label."""
    parts = zip(rows.unpack(np.arange(rows.count)), (X, labels, weights), strict=True)
    X, labels, weights = (np.concatenate(part) for part in parts)
    order = np.argsort(labels, kind="stable")
    return PackedRows.pack(X, labels, weights, dtype=rows.strips.dtype, order=order)
