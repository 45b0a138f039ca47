"""A sketch together with the columns and classes of one fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from demarcate.data.columns import column_positions
from demarcate.data.packed_rows import PackedRows
from demarcate.data.steps import Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.sketch import Shape, Sketch

OUTSIDE = -1
#: With this many labelled rows against a shape, they can say where its border should be.
MANY_CONTRADICTIONS = 10
# Fewer rows of another class than this may lie in a region by chance.
_TELLING_ROWS = 3


@dataclass(frozen=True, eq=False)
class BoundSketch:
    """A sketch whose column names and labels are resolved against a training set.

    The rows are on the sketch's axes already. Shapes are counted among the labelled `shapes`.
    """

    sketch: Sketch
    features: list[str]
    data: TrainingSet

    def __post_init__(self) -> None:
        if self.sketch.axes:
            vars(self)["sketch"] = self.sketch.without_axes()

    @cached_property
    def places(self) -> list[int]:
        """Where the shapes that have a label are among all of the sketch's."""
        return [at for at, shape in enumerate(self.sketch.shapes) if shape.label is not None]

    @cached_property
    def shapes(self) -> list[Shape]:
        """The shapes that have a label."""
        return [self.sketch.shapes[at] for at in self.places]

    def check(self) -> None:
        """Refuse a sketch that names a column the data lacks, or seems to misspell a label."""
        self.sketch.check(self.features)
        classes, seen = self.data.classes, self.data.counts > 0
        if seen.all():
            return
        data = self.data.labelled()
        regions = np.append(self.owners, -1 if self.otherwise is None else self.otherwise)
        region, truth = regions[self.top_shape(data.X[data.order])], data.labels[data.order]
        misspelt = []
        for label in np.flatnonzero(~seen):
            counts = np.bincount(truth[region == label], minlength=len(classes))
            main = int(counts.argmax())
            if main in regions:
                # A class with a region of its own may spill into a rare neighbour's.
                alike = get_close_matches(str(classes[label]).lower(), [str(classes[main]).lower()])
                least = MANY_CONTRADICTIONS if alike else np.inf
            else:
                least = _TELLING_ROWS
            if counts[main] >= max(least, counts.sum() / 2):
                misspelt.append(label)
        known = [name for label, name in enumerate(classes.tolist()) if label not in misspelt]
        self.sketch.check(self.features, known)

    @cached_property
    def owners(self) -> np.ndarray:
        """Each shape's class number."""
        labels = (shape.label for shape in self.shapes)
        return self.data.classes.positions(labels)

    @cached_property
    def otherwise(self) -> int | None:
        """The class number of `otherwise`, if there is one."""
        label = self.sketch.otherwise
        return None if label is None else self.data.classes.position(label)

    @cached_property
    def locked(self) -> np.ndarray:
        """Which shapes are locked."""
        return np.array([shape.locked for shape in self.shapes])

    @cached_property
    def standalone(self) -> np.ndarray:
        """Which shapes outline a class by themselves. The others are gates."""
        return np.array(self.sketch.standalone)[self.places]

    def drawn_only_by(self, chosen: np.ndarray) -> np.ndarray:
        """Mask the classes that have the `chosen` shapes alone, and are not `otherwise` too."""
        numbers = np.arange(len(self.data.classes))
        others = np.isin(numbers, self.owners[~chosen]) | (numbers == self.otherwise)
        return np.isin(numbers, self.owners) & ~others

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

    def top_shape(self, X: np.ndarray, among: Sequence[int] | None = None) -> np.ndarray:
        """Return the position of the topmost shape at each row, or `OUTSIDE`.

        If the positions of some standalone shapes are given in `among`, the others are ignored.
        """
        positions = np.arange(len(self.shapes)) if among is None else np.array(among)
        if among is None:
            masks = self.sketch.masks(X, self.features)[:, self.places]
        else:
            masks = Sketch(self.shapes[at] for at in among).masks(X, self.features)
        return np.where(masks.any(axis=1), positions[::-1][masks[:, ::-1].argmax(axis=1)], OUTSIDE)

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
