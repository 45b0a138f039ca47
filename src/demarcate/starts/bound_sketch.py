"""A sketch together with the columns and classes of one fit."""

from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.columns import column_positions
from demarcate.data.packed_rows import PackedRows
from demarcate.data.steps import Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.sketch import Shape, Sketch

OUTSIDE = -1
# With fewer rows than this for each class, a class may have none by chance.
_FEW_ROWS = 10
# It is no longer chance if this many rows lie in its region and none has its label.
_TELLING_ROWS = 4


@dataclass(frozen=True, eq=False)
class BoundSketch:
    """A sketch whose column names and labels are resolved against a training set."""

    sketch: Sketch
    features: list[str]
    data: TrainingSet

    def check(self) -> None:
        """Refuse a sketch that names a column the data lacks, or seems to misspell a label."""
        sketch, data = self.sketch, self.data
        sketch.check(self.features)
        if data.labels.min() == UNLABELLED:
            return
        seen = np.bincount(data.labels, minlength=len(data.classes)) > 0
        allowed = seen.copy()
        if len(data.X) < _FEW_ROWS * len(sketch.labels):
            allowed |= np.bincount(self.labels(data.X), minlength=len(seen)) < _TELLING_ROWS
        # With every class of the data drawn, a new name for the rest means "none of these".
        if self.otherwise not in (None, *self.owners) and {*np.flatnonzero(seen)} <= {*self.owners}:
            allowed[self.otherwise] = True
        if not allowed.all():
            sketch.check(self.features, compress(data.classes.tolist(), seen))

    @cached_property
    def owners(self) -> np.ndarray:
        """Each shape's class number."""
        labels = (shape.label for shape in self.sketch.shapes)
        return self.data.classes.positions(labels)

    @cached_property
    def otherwise(self) -> int | None:
        """The class number of `otherwise`, if there is one."""
        label = self.sketch.otherwise
        return None if label is None else self.data.classes.position(label)

    @cached_property
    def locked(self) -> np.ndarray:
        """Which shapes are locked."""
        return np.array([shape.locked for shape in self.sketch.shapes])

    @cached_property
    def fully_locked(self) -> np.ndarray:
        """Which classes are drawn with locked shapes alone, and are not `otherwise` too."""
        numbers = np.arange(len(self.data.classes))
        loose = np.isin(numbers, self.owners[~self.locked]) | (numbers == self.otherwise)
        return np.isin(numbers, self.owners) & ~loose

    @cached_property
    def confined(self) -> np.ndarray:
        """Which classes cannot grow beyond their shapes. That takes an `otherwise` for the rest."""
        return self.fully_locked & (self.otherwise is not None)

    @cached_property
    def spread(self) -> Scaling:
        """The mean and standard deviation of the rows."""
        return Scaling.standard(self.data.table())

    def columns(self, shape: Shape | Sketch) -> list[int]:
        """Return the positions of the columns that a shape, or the whole sketch, uses."""
        return column_positions(shape.features, self.features)

    def labels(self, X: np.ndarray) -> np.ndarray:
        """Return the class number that the sketch gives each row."""
        numbers = self.data.classes.positions(self.sketch.labels)
        return numbers[self.sketch.predict_index(X, self.features)]

    def top_shape(self, X: np.ndarray) -> np.ndarray:
        """Return the position of the topmost shape at each row, or `OUTSIDE`."""
        shown = np.full(len(X), OUTSIDE)
        for position, shape in enumerate(self.sketch.shapes):
            shown[shape.contains(X[:, self.columns(shape)])] = position
        return shown

    def some_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return rows drawn with replacement, labelled or not."""
        return self.data.X[rng.choice(self.data.order, count)].astype(np.float64)

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return points for the sketch to label: half near rows, and half all over the drawing."""
        points, columns = self.some_rows(count, rng), self.columns(self.sketch)
        blur = self.spread.scale[columns] * len(self.data) ** -0.25
        points[:, columns] += blur * rng.standard_normal((count, len(columns)))
        # Shapes often run far past the data to say "and everything beyond".
        low, high = np.percentile(points[:, columns], [1, 99], axis=0)
        first, last = np.transpose(list(self.sketch.bounds().values()))
        low, high = np.clip(first, 2 * low - high, low), np.clip(last, high, 2 * high - low)
        points[::2, columns] = rng.uniform(low, high, (len(points[::2]), len(columns)))
        return points


def with_pseudo_observations(
    rows: PackedRows, X: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> PackedRows:
    """Return `rows` together with further ones, which are already scaled, sorted by label."""
    parts = zip(rows.unpack(np.arange(rows.count)), (X, labels, weights), strict=True)
    X, labels, weights = (np.concatenate(part) for part in parts)
    order = np.argsort(labels, kind="stable")
    return PackedRows.pack(X, labels, weights, dtype=rows.strips.dtype, order=order)
