"""A sketch: shapes painted over one another, the labels that they give, and their file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel, StrictInt

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.columns import column_positions, feature_names
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_SKETCH_VERTICES
from demarcate.sketch.geometry import Array
from demarcate.sketch.shapes import Label, Shape, shape_from_dict
from demarcate.storage import PathLike, read_json, to_json, validated, write_text

VERSION = 1
_CHUNK_ROWS = 32_768


class _Background(BaseModel):
    otherwise: Label | None = None


class _File(_Background, extra="forbid"):
    version: StrictInt
    shapes: list[Any]


@dataclass(frozen=True, init=False)
class Sketch:
    """A drawing of where the classes lie, in the data's units.

    Parameters
    ----------
    shapes : iterable of Polygon, Ellipse and Line
        Later shapes are painted over earlier ones. Each has its own pair of columns.
    otherwise : str or number, optional
        The label of points outside every shape. Without it they go to the nearest shape,
        with distances measured in `units`.

    Examples
    --------
    >>> from demarcate.sketch import Ellipse
    >>> sketch = Sketch([Ellipse("cell", ("x1", "x2"), (0, 0), (2, 1))], otherwise="debris")
    >>> sketch.predict([[1, 0], [0, 3]]).tolist()
    ['cell', 'debris']
    """

    shapes: tuple[Shape, ...]
    otherwise: Label | None

    def __init__(self, shapes: Iterable[Shape], otherwise: Label | None = None) -> None:
        if not isinstance(shapes, Iterable):
            raise DemarcateError("A sketch takes a list of shapes, even if there is only one.")
        kept, vertices = [], 0
        for number, shape in enumerate(shapes, 1):
            if not isinstance(shape, Shape):
                raise DemarcateError(f"shape {number}: it must be a Polygon, an Ellipse or a Line.")
            vertices += shape.n_vertices
            if vertices > MAX_SKETCH_VERTICES:
                raise DemarcateError(
                    f"shape {number} ({shape.name}): it takes the sketch past the limit of "
                    f"{MAX_SKETCH_VERTICES:,} vertices. Use fewer or simpler shapes."
                )
            kept.append(shape)
        if not kept:
            raise DemarcateError("The sketch has no shapes. Draw at least one.")
        background = validated(_Background, {"otherwise": otherwise}, "")
        vars(self).update(shapes=tuple(kept), otherwise=background.otherwise)

    @property
    def labels(self) -> list[Label]:
        """The classes in order of appearance, `otherwise` last, each as it is first spelt."""
        return list(Classes().extended(label for _, label in self._named_labels()))

    @property
    def features(self) -> list[str]:
        """The columns that the shapes use, in order of appearance."""
        return list(dict.fromkeys(name for shape in self.shapes for name in shape.features))

    def bounds(self) -> dict[str, tuple[float, float]]:
        """Return the lowest and highest value that the shapes reach in each of `features`."""
        reached: dict[str, list[float]] = {name: [] for name in self.features}
        for shape in self.shapes:
            for name, ends in zip(shape.features, shape.bounds().T.tolist(), strict=True):
                reached[name] += ends
        return {name: (min(values), max(values)) for name, values in reached.items()}

    def units(self) -> dict[str, float]:
        """Return a unit of length for each of `features`: the extent of the shapes along it.

        A line along one axis has no extent on the other; its distance from zero, or 1, stands in.
        """
        return {name: high - low or abs(low) or 1.0 for name, (low, high) in self.bounds().items()}

    def check(self, features: Iterable[str], classes: Iterable[object] | None = None) -> None:
        """Refuse data that lacks a column of the sketch or, given its `classes`, a label."""
        present = list(features)
        if missing := [name for name in self.features if name not in present]:
            number, shape = next(
                (n, shape) for n, shape in enumerate(self.shapes, 1) if missing[0] in shape.features
            )
            raise _mismatch(f"shape {number} ({shape.name})", "column", missing, present)
        if classes is not None:
            known = list(classes)
            names, labels = zip(*self._named_labels(), strict=True)
            positions = Classes(known).positions(labels)
            if -1 in positions:
                absent = [label for label, at in zip(labels, positions, strict=True) if at < 0]
                raise _mismatch(names[positions.argmin()], "label", absent, known)

    def predict(self, X: Any, features: Sequence[str] | None = None) -> NDArray[Any]:
        """Label rows as the drawing does.

        A shape does not hold a row that has a gap (NaN or None) in one of the shape's columns.
        Unless another shape holds it, such a row gets `otherwise`. Without `otherwise` it goes to
        the nearest of the shapes whose columns it has, and gets None if there is no such shape.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            Columns are matched by name, and those that no shape uses are ignored, text too.
        features : list of str, optional
            The names of X's columns. By default a DataFrame's own, or else x1, x2, and so on.

        Returns
        -------
        ndarray of shape (rows,)
            Entries of `labels`, or None.
        """
        labels: list[Label | None] = [*self.labels]
        positions = self.predict_index(X, features)
        if (positions == UNLABELLED).any():
            labels.append(None)
        mixed = len({type(label) for label in labels}) > 1
        return np.array(labels, dtype=object if mixed else None)[positions]

    def predict_index(self, X: Any, features: Sequence[str] | None = None) -> NDArray[np.intp]:
        """Like `predict`, but return positions in `labels`, with −1 for None."""
        columns = self._columns(X, features)
        rows = len(columns[self.features[0]])
        owners = np.empty(rows, dtype=np.intp)
        for start in range(0, rows, _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            owners[chunk] = self._owners({name: values[chunk] for name, values in columns.items()})
        painted = [label for _, label in self._named_labels()]
        return np.append(Classes(self.labels).positions(painted), UNLABELLED)[owners]

    def to_dict(self) -> dict[str, Any]:
        """Return the content of a sketch file."""
        background = {} if self.otherwise is None else {"otherwise": self.otherwise}
        return {"version": VERSION, **background, "shapes": [s.to_dict() for s in self.shapes]}

    @classmethod
    def from_dict(cls, document: Any) -> "Sketch":
        """Build a sketch from the content of a sketch file."""
        if not isinstance(document, dict) or not {"version", "shapes"} <= document.keys():
            raise DemarcateError('This is not a sketch: it needs the keys "version" and "shapes".')
        if isinstance(version := document["version"], int) and version != VERSION:
            advice = "Upgrade demarcate" if version > VERSION else "Correct it"
            raise DemarcateError(
                f"The sketch has version {version}, and only {VERSION} can be read. {advice}."
            )
        file = validated(_File, document, "The sketch is not valid")
        # A generator, so that the limit on vertices stops the work as soon as it is passed.
        shapes = (shape_from_dict(entry, number) for number, entry in enumerate(file.shapes, 1))
        return cls(shapes, file.otherwise)

    def save(self, path: PathLike) -> None:
        """Write a sketch file."""
        write_text(path, to_json(self.to_dict(), indent=1))

    @classmethod
    def load(cls, path: PathLike) -> "Sketch":
        """Read a sketch file."""
        document = read_json(path, "sketch")
        try:
            return cls.from_dict(document)
        except DemarcateError as error:
            raise DemarcateError(f"{path}: {error}") from error

    def _named_labels(self) -> list[tuple[str, Label]]:
        named = [(f"shape {n} ({s.name})", s.label) for n, s in enumerate(self.shapes, 1)]
        return named if self.otherwise is None else [*named, ('"otherwise"', self.otherwise)]

    def _columns(self, X: Any, features: Sequence[str] | None) -> dict[str, Array]:
        framed = hasattr(X, "iloc")
        table = X if framed else np.asarray(X)
        if table.ndim != 2 or (features is not None and len(features) != table.shape[1]):
            raise DemarcateError(
                f"X has the shape {table.shape}. Give a table with a column for each feature."
            )
        names = feature_names(table) if features is None else list(features)
        self.check(names)
        columns = {}
        for name, position in zip(
            self.features, column_positions(self.features, names), strict=True
        ):
            values = np.asarray((X.iloc if framed else table)[:, position])
            if values.dtype == object:
                values = np.where(pd.isna(values), np.nan, values)
            try:
                columns[name] = np.asarray(values, dtype=float)
            except (TypeError, ValueError) as error:
                raise DemarcateError(f'The column "{name}" must hold only numbers.') from error
            if np.isinf(columns[name]).any():
                raise DemarcateError(
                    f'The column "{name}" contains infinity. Replace it by NaN, which marks a gap.'
                )
        return columns

    def _owners(self, columns: dict[str, Array]) -> NDArray[np.intp]:
        """Return the position of each row's shape, or the number of shapes if it has none."""
        owners = np.full(len(columns[self.features[0]]), len(self.shapes))
        present = {name: ~np.isnan(values) for name, values in columns.items()}

        def placed(shape: Shape, wanted: Any) -> tuple[NDArray[np.intp], Array]:
            """Return those of the wanted rows that have the shape's columns, and their values."""
            x, y = shape.features
            rows = np.flatnonzero(wanted & present[x] & present[y])
            return rows, np.column_stack([columns[x][rows], columns[y][rows]])

        for position, shape in enumerate(self.shapes):
            rows, points = placed(shape, True)
            owners[rows[shape.contains(points)]] = position
        if self.otherwise is None:
            units, outside = self.units(), owners == len(self.shapes)
            nearest = np.full(len(owners), np.inf)
            for position, shape in enumerate(self.shapes):
                rows, points = placed(shape, outside)
                distances = shape.distance(points, [units[name] for name in shape.features])
                owners[rows[~(distances > nearest[rows])]] = position
                nearest[rows] = np.fmin(nearest[rows], distances)
        return owners


def _mismatch(subject: str, what: str, missing: Iterable, present: Iterable) -> DemarcateError:
    lacks, has = (", ".join(dict.fromkeys(f'"{n}"' for n in names)) for names in (missing, present))
    return DemarcateError(
        f"{subject}: the data has no such {what}. Missing: {lacks}. Present: {has}. "
        "Change the sketch or the data so that they match."
    )
