"""A sketch: shapes painted over one another, and the labels that they give."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import BaseModel

from demarcate.data.answers import Answers
from demarcate.data.assessment import Assessment
from demarcate.data.axes import (
    FILE,
    Axis,
    axis_values,
    needed_columns,
)
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.columns import find_name, names_of
from demarcate.data.frames import row_index
from demarcate.data.thresholds import Thresholds
from demarcate.display import Displayed, Summary, counted
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.problems import Option, Phrase
from demarcate.sketch import checks, placing, sketch_file
from demarcate.sketch.checks import locked_parts
from demarcate.sketch.counting import population_counts, population_rows
from demarcate.sketch.nesting import evaluation_order
from demarcate.sketch.samples import Sample, checked_samples, sample_gates
from demarcate.sketch.shapes import Ellipse, Label, Line, Polygon, Shape
from demarcate.sketch.summary import sketch_details, sketch_summary
from demarcate.storage import PathLike, read_bytes, validated

if TYPE_CHECKING:
    from demarcate.drift.adaptation import Adaptation
    from demarcate.sketch.following import Drawn


class _Background(BaseModel):
    otherwise: Label | None = None


@dataclass(frozen=True, init=False)
class Sketch(Displayed):
    """A drawing of where the classes lie: shapes on columns or on axes, which may be nested.

    Parameters
    ----------
    shapes : iterable of Polygon, Ellipse, Line, Box, Ellipsoid, And, Or and Not
        Later shapes are painted over earlier ones. Each has its own features.
    otherwise : str or number, optional
        The label of rows outside every labelled shape. Without it they get None, or, if the
        sketch `is_unnested`, the label of the nearest shape, with distances measured in `units`.
    axes : iterable of Axis
        Functions of the columns that shapes can name as features. Any other feature is a column.
    samples : iterable of Sample
        Files that have gates of their own, as in a FlowJo workspace. See `for_sample`.

    Attributes
    ----------
    adaptation_ : Adaptation or None
        What moved, if `adapt` made this sketch.
    report_ : Simplification, Refinement or None
        How well it does on held-out rows, if `simplify` or `refine` made it. It is not saved.

    Examples
    --------
    >>> from demarcate.sketch import Ellipse
    >>> sketch = Sketch([Ellipse("cell", ("x1", "x2"), (0, 0), (2, 1))], otherwise="debris")
    >>> sketch.predict([[1, 0], [0, 3]]).tolist()
    ['cell', 'debris']
    """

    shapes: tuple[Shape, ...]
    otherwise: Label | None
    axes: tuple[Axis, ...]
    samples: tuple[Sample, ...]
    adaptation: "Adaptation | None" = field(compare=False)
    reference: "Drawn | None" = field(compare=False)
    report: Displayed | None = field(compare=False)

    label_name = None

    def __init__(
        self,
        shapes: Iterable[Shape],
        otherwise: Label | None = None,
        axes: Iterable[Axis] = (),
        *,
        samples: Iterable[Sample] = (),
        adaptation: "Adaptation | None" = None,
        reference: "Drawn | None" = None,
        report: Displayed | None = None,
    ) -> None:
        kept = checks.checked_shapes(shapes)
        background = validated(_Background, {"otherwise": otherwise}, "")
        vars(self).update(
            shapes=tuple(kept),
            otherwise=background.otherwise,
            axes=checks.checked_axes(axes),
            samples=checked_samples(samples),
            adaptation=adaptation,
            reference=reference,
            report=report,
            _order=evaluation_order(kept),
        )

    @property
    def labels(self) -> list[Label]:
        """The classes in order of appearance, `otherwise` last, each as it is first spelt."""
        given = [*(shape.label for shape in self.shapes), self.otherwise]
        return list(Classes().extended(label for label in given if label is not None))

    @property
    def classes(self) -> Classes:
        """The `labels`, each of which is found however it is spelt."""
        return Classes(self.labels)

    @property
    def classes_are_names(self) -> bool:
        """Whether its labels are only the names of its shapes, which classes may replace."""
        return all(shape.label in (None, shape.name) for shape in self.shapes)

    @property
    def is_one_against_the_rest(self) -> bool:
        """Whether it has one class, and an `otherwise` that stands for any other label."""
        return len(self.labels) == 2 and self.otherwise == rest_label(self.labels[0])

    @property
    def categories(self) -> dict[str, list[str]]:
        """The categories of each text column that an axis reads."""
        found: dict[str, list[str]] = {}
        for axis in (axis for axis in self.feature_axes if axis.categories):
            found[axis.column] = list(
                dict.fromkeys([*found.get(axis.column, ()), *axis.categories])
            )
        return found

    @property
    def report_(self) -> Any:
        return self.report

    @property
    def adaptation_(self) -> "Adaptation | None":
        return self.adaptation

    @property
    def features(self) -> list[str]:
        """The columns and axes that the shapes use, in order of appearance."""
        return list(dict.fromkeys(name for shape in self.shapes for name in shape.features))

    @property
    def feature_axes(self) -> list[Axis]:
        """An axis for each of `features`. A column stands as the plain axis of its name."""
        defined = {axis.name: axis for axis in self.axes}
        return [defined.get(name) or Axis(name) for name in self.features]

    @property
    def axes_by_name(self) -> dict[str, Axis]:
        """The `feature_axes`, under their names."""
        return {axis.name: axis for axis in self.feature_axes}

    @property
    def compensates(self) -> bool:
        """Whether it applies the spillover matrix that a table brings with it."""
        return any(axis.compensation == FILE for axis in self.feature_axes)

    def columns(self, present: Sequence[str] = ()) -> list[str]:
        """Return the columns that it reads, each once, and called as among those `present`."""
        columns = []
        for axis in self.feature_axes:
            for name in needed_columns(axis, present):
                position = find_name(name, present)
                columns.append(name if position is None else present[position])
        return list(dict.fromkeys(columns))

    @property
    def named(self) -> dict[str, Shape]:
        """The shapes that have a name, under it."""
        return {shape.name: shape for shape in self.shapes if shape.name is not None}

    @cached_property
    def parents(self) -> tuple[int | None, ...]:
        """For each shape, the position in `shapes` of the one that it lies within, or None."""
        places = {shape.name: at for at, shape in enumerate(self.shapes) if shape.name}
        return tuple(places.get(shape.within or "") for shape in self.shapes)

    @property
    def order(self) -> tuple[int, ...]:
        """Positions in `shapes`, such that each shape comes after those that it depends on."""
        return vars(self)["_order"]

    @cached_property
    def standalone(self) -> tuple[bool, ...]:
        """For each shape, whether it outlines a class by itself, as opposed to being a gate.

        Such a shape is a labelled polygon, ellipse or line that neither depends on another shape
        nor has one that depends on it.
        """
        needed = {name for shape in self.shapes for name in shape.references}
        return tuple(
            isinstance(shape, Polygon | Ellipse | Line)
            and shape.label is not None
            and shape.within is None
            and shape.name not in needed
            for shape in self.shapes
        )

    @property
    def is_unnested(self) -> bool:
        """Whether all shapes are `standalone`."""
        return all(self.standalone)

    def with_dependencies(self, chosen: np.ndarray) -> np.ndarray:
        """Extend a mask of the shapes to all those that they build on."""
        needed = np.array(chosen, bool)
        places = {shape.name: at for at, shape in enumerate(self.shapes)}
        for at in reversed(self.order):
            needed[[places[name] for name in self.shapes[at].references]] |= needed[at]
        return needed

    def with_shapes(self, shapes: Iterable[Shape]) -> "Sketch":
        """Return a sketch of other shapes, with the same axes and `otherwise`."""
        return Sketch(shapes, self.otherwise, self.axes)

    def with_labels(self, labels: Mapping[str, Label], otherwise: Label | None = None) -> "Sketch":
        """Return the sketch with new labels, given by the shapes' names. Other shapes get none."""
        if unknown := [str(name) for name in labels if name not in self.named]:
            raise DemarcateError(
                f"No shape is called {quoted(unknown[0])}. The names are: {listed(self.named, 40)}."
            )

        def labelled(gates: Sketch) -> Sketch:
            shapes = (replace(shape, label=labels.get(shape.name or "")) for shape in gates.shapes)
            samples = (replace(x, gates=labelled(x.gates)) for x in gates.samples)
            return Sketch(shapes, otherwise, gates.axes, samples=samples)

        return labelled(self)

    def without_samples(self) -> "Sketch":
        """Return the common gates alone, with nothing of a study's files."""
        return replace(self, samples=())

    def for_sample(self, file: PathLike) -> "Sketch":
        """Return the gates of a file: its own if it is among `samples`, or else the common ones."""
        return sample_gates(self, file)

    def without_axes(self) -> "Sketch":
        """Return the sketch for a table that is on the axes already, such as `positions` gives."""
        return Sketch(self.shapes, self.otherwise)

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
        checks.check_columns(self, list(features))
        if classes is not None:
            checks.check_labels(self, list(classes))

    def positions(self, X: Any, features: Sequence[str] | None = None) -> pd.DataFrame:
        """Return the rows' positions on the sketch's `features`, with NaN where there is none."""
        values = axis_values(self.feature_axes, X, features)
        return pd.DataFrame(values, row_index(X), self.features)

    def members(self, X: Any, features: Sequence[str] | None = None) -> pd.DataFrame:
        """Return which rows each named shape holds: booleans, with a column for each name.

        The arguments are those of `predict`. A shape holds only rows that its parent holds.
        """
        named = [shape.name is not None for shape in self.shapes]
        masks = self.masks(X, features)[:, named]
        return pd.DataFrame(masks, row_index(X), list(self.named))

    def masks(self, X: Any, features: Sequence[str] | None = None) -> NDArray[np.bool_]:
        """Like `members`, but for all shapes, named or not: an array of shape (rows, shapes)."""
        return placing.masks(self, X, features)

    def predict(self, X: Any, features: Sequence[str] | None = None) -> NDArray[Any]:
        """Give each row the label of the last labelled shape that holds it.

        A shape does not hold a row that has a gap (NaN or None) in one of the shape's features.
        A row that no labelled shape holds gets `otherwise`. Without `otherwise` it gets None, or,
        if the sketch `is_unnested`, the label of the nearest of the shapes whose features it has.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
            Columns are matched by name or marker. Those that are not used are ignored, text too.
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
        owners = placing.owners(self, X, features)
        painted = [*(shape.label for shape in self.shapes), self.otherwise]
        codes = np.full(len(painted), UNLABELLED)
        labelled = [at for at, label in enumerate(painted) if label is not None]
        codes[labelled] = Classes(self.labels).positions([painted[at] for at in labelled])
        return codes[owners]

    def answer(
        self, X: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> Answers:
        """Like `predict_index`, with a reason for each row that gets no label."""
        self.check_thresholds(min_confidence, min_typicality)
        index = self.predict_index(X)
        reasons = np.where(index == UNLABELLED, "outside every labelled shape", "")
        return Answers(index, reasons.astype(object))

    def check_thresholds(self, min_confidence: Thresholds, min_typicality: float) -> None:
        """Refuse any threshold, since a sketch has no probabilities."""
        if min_confidence or min_typicality:
            refuse_for_sketch(Option("min_confidence" if min_confidence else "min_typicality"))

    def probabilities_at(self, positions: np.ndarray) -> np.ndarray:
        """Return 1 for the class at each position on the `features`, and 0 for the others."""
        index = self.without_axes().predict_index(positions, self.features)
        return (index[:, None] == np.arange(len(self.labels))).astype(float)

    def assess(
        self,
        tables: Sequence[Any],
        y: Any,
        min_confidence: Thresholds = 0.0,
        min_typicality: float = 0.0,
    ) -> Assessment:
        """Compare its answers to the rows of some tables with their labels."""
        from demarcate.sketch.labelling import assess_sketch  # It imports this module.

        self.check_thresholds(min_confidence, min_typicality)
        return assess_sketch(self, tables, y)

    def count(self, X: Any, *, checked: Any = None, warn: bool = True) -> pd.DataFrame:
        """Return the rows of each named shape and, if some shapes have no name, of each label.

        The columns are "rows", "share" of all rows with its 95% interval from "low" to "high",
        "parent", "share_of_parent" with "low_of_parent" and "high_of_parent", and "rows_off_axis",
        the parent's rows that have no position on the shape's axes. Shapes define their
        populations, so nothing is corrected.
        With `checked` labels, the table is that of a classifier's `count`, by label.
        """
        if checked is not None:
            from demarcate.drift.checking import checked_counts  # It loads Numba.

            return checked_counts(self.labels, self.answer(X), checked)
        return population_counts(self, X)

    def rows_by_class(self, X: Any) -> np.ndarray:
        """Return only the "rows" of `count`."""
        return population_rows(self, X)[1]

    def drifted(self, X: Any) -> bool:
        """Tell whether `adapt` would change some population much. Without a reference, False."""
        if self.reference is None or self.adaptation:
            return False
        adaptation = self.reference.moved_to(X).adaptation
        return bool(adaptation and (adaptation.counts["flag"] != "").any())

    def with_reference(self, X: Any, y: Any = None) -> "Sketch":
        """Return the sketch with a summary of the rows X that it was drawn on, for `adapt`."""
        from demarcate.sketch.following import Drawn  # It needs Numba, which sketches do not.

        return replace(self, reference=Drawn(self, X))

    def check_reference(self, adapting: bool = True) -> None:
        """Refuse to adapt without the rows that the sketch was drawn on. Counting needs none."""
        if adapting and self.reference is None:
            raise DemarcateError(
                "A sketch does not know the rows that it was drawn on.",
                Phrase("Give them with {}.", Option("reference")),
            )

    def check_locks(self, lock: Collection[str]) -> None:
        """Refuse a name that is neither a shape's nor an axis's."""
        locked_parts(self, names_of(lock))

    def adapt(
        self, X: Any, reference: Any = None, *, lock: Collection[str] = (), keep_priors: bool = True
    ) -> "Sketch":
        """Return the same shapes, moved from the rows that they were drawn on to a new sample X.

        An axis gets a gain and an offset only as far as all populations agree on them, so one that
        has appeared, grown or responded moves nothing. Names, nesting, kinds and vertices are
        kept. The result's `adaptation_` says what moved, and how each population's count changed.

        Parameters
        ----------
        lock : str or list of str
            Shapes and axes that stay, beside the shapes that are `locked`.
        keep_priors : bool
            Accepted as by a model's `adapt`. A sketch has no priors to change.
        """
        if reference is not None:
            return self.with_reference(reference).adapt(X, lock=lock)
        self.check_reference()
        assert self.reference
        return self.reference.moved_to(X, names_of(lock))

    def refine(
        self,
        X: Any,
        y: Any,
        features: Sequence[str] | None = None,
        *,
        lock: Collection[str] = (),
        groups: Any = None,
        random_state: int = 0,
    ) -> "Sketch":
        """Return the same shapes, with numbers that fit the labelled rows better.

        Names, nesting, kinds and the number of vertices are kept, and borders that shapes share
        stay shared. Unless the result is clearly better on held-out rows, nothing moves. Its
        `report_` has the errors.

        Parameters
        ----------
        X, features
            As for `predict`.
        y : array of shape (rows,)
            None marks a row without a label.
        lock : str or list of str
            Shapes and axes that stay, beside the shapes that are `locked`.
        groups : array of shape (rows,), optional
            Rows that share a value are held out together.
        """
        from demarcate.sketch.refining import refined  # It needs Numba, which sketches do not.

        return refined(self, X, y, features, names_of(lock), groups, random_state)

    def rules(self, language: str = "text") -> str:
        """Return what `predict` does, as "text", "latex", "sql" or "python".

        The SQL is one expression on a table's columns. The Python defines ``classify(row)``.
        """
        from demarcate.sketch.rules import written  # It imports this module.

        return written(self, language)

    def to_dict(self) -> dict[str, Any]:
        """Return the content of a sketch file, in the oldest version that can hold it."""
        return sketch_file.content(self)

    @classmethod
    def from_dict(cls, document: Any) -> "Sketch":
        """Build a sketch from the content of a sketch file."""
        return sketch_file.from_content(cls, document)

    def save(self, path: PathLike) -> None:
        """Write a sketch file: by its name Gating-ML (.xml), a FlowJo workspace (.wsp) or JSON."""
        sketch_file.save(self, path)

    @classmethod
    def load(cls, path: PathLike) -> "Sketch":
        """Read a sketch file, JSON, Gating-ML 2.0 or a FlowJo workspace, whatever its name.

        A file from another program has no labels. Each gate that no other gate builds on then
        gets its name as its label, and `otherwise` is "ungated". `with_labels` changes that.
        """
        return cls.from_bytes(read_bytes(path, "sketch"), path)

    @classmethod
    def from_bytes(cls, content: bytes, name: PathLike) -> "Sketch":
        """Do what `load` does, given the content of a file that messages call `name`."""
        return sketch_file.from_bytes(cls, content, name)

    def __repr__(self) -> str:
        # Not every coordinate, which would fill pages wherever a classifier is printed.
        shapes = counted(len(self.shapes), "shape")
        return f"<Sketch of {shapes} on {listed(self.features, 4)}>"

    def summary(self) -> str:
        """Describe the sketch in words."""
        return f"a drawing of {counted(len(self.shapes), 'shape')}"

    def to_summary(self) -> Summary:
        """Return the shapes, with their parents and labels, and how the axes are computed."""
        return sketch_summary(self)

    def details(self, everything: bool = False) -> Summary:
        """Return `to_summary` with the `rules`, unless those are very long."""
        return sketch_details(self, everything)


def refuse_for_sketch(option: Option) -> NoReturn:
    """Say that an option is only for a model."""
    raise DemarcateError(
        Phrase("{} needs a fitted model, and this is a sketch.", option),
        "Leave it out, or fit a model that starts from the sketch.",
    )


def rest_label(label: Label) -> str:
    """Return the `otherwise` that stands for all classes but one."""
    return f"not {label}"
