"""Training a sketch's numbers, and keeping the drawing unless held-out rows speak for them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from demarcate.data.assessment import Assessment, judged_labels
from demarcate.data.classes import UNLABELLED
from demarcate.data.holdout import HeldOutError, Holdout
from demarcate.data.training_set import TrainingSet
from demarcate.data.validation import cross_validation, labelled_rows
from demarcate.display import Displayed, Summary, with_interval
from demarcate.errors import DemarcateError, listed
from demarcate.sketch.geometry import Array
from demarcate.sketch.labelling import with_labels_for_fit
from demarcate.sketch.painting import showing
from demarcate.sketch.refining.coordinates import Coordinates
from demarcate.sketch.refining.soft_sketch import SoftSketch
from demarcate.sketch.shapes import Shape
from demarcate.sketch.sketch import Sketch
from demarcate.trainers.functions import minimised

# In each shape's units: the width of an edge at each stage, and the scale of the prior.
_SOFTNESS = 0.06, 0.02, 0.007
_EXPECTED_MOVE, _FREEDOM = 0.15, 4
_STEPS, _FOLDS = 30, 5
_MOST_ROWS, _LEAST_OF_A_CLASS = 10_000, 2000
# A shape's unit is its extent, but at most the width of this central part of its parent's rows.
_CENTRAL = 0.025, 0.975
_NO_LABEL = "no label"
_RETREATS = 0.7 ** np.arange(12)


@dataclass(frozen=True, eq=False)
class Refinement(Displayed):
    """The `report_` of a sketch that `refine` returned.

    Attributes
    ----------
    drawn : Assessment
        How the drawing does on the rows.
    held_out : HeldOutError or None
        How refined shapes do on rows that they were not fitted to. None if those are too few.
    has_moved : bool
        False if the result is the drawing, because refining was not clearly better.
    """

    drawn: Assessment
    held_out: HeldOutError | None
    has_moved: bool

    @property
    def error(self) -> float:
        """The held-out error of the sketch that was returned."""
        return (self.held_out.assessment if self.held_out and self.has_moved else self.drawn).error

    def to_summary(self) -> Summary:
        """Return the errors before and after."""
        facts = [("Error as drawn", with_interval(self.drawn.mistakes_text(), self.drawn.interval))]
        if self.held_out:
            after = self.held_out.assessment
            facts.append(
                ("Refined, held out", with_interval(after.mistakes_text(), after.interval))
            )
            facts.append(("Held out by", self.held_out.method()))
        if not self.has_moved:
            facts.append(("Kept as drawn", "these rows do not show that other numbers are better"))
        return Summary("Refined", facts)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures, for JSON."""
        held_out = self.held_out and self.held_out.assessment.to_dict()
        figures = {"error": self.error, "has_moved": self.has_moved}
        return figures | {"drawn": self.drawn.to_dict(), "held_out": held_out}


def refined(
    sketch: Sketch,
    X: Any,
    y: Any,
    features: Sequence[str] | None,
    lock: Collection[str],
    groups: Any,
    seed: int,
) -> Sketch:
    """Do what `Sketch.refine` does."""
    positions = sketch.positions(X, features).to_numpy()
    labelled = _with_classes(sketch, positions, y)
    data = _with_background(labelled, labelled_rows(X, positions, labelled.classes, y, groups))
    trainer, data = _Trainer(labelled, data.X, lock, seed), data.labelled()
    drawn = trainer.answers(trainer.sketch, data)
    report = Refinement(_assessed(data, drawn), None, has_moved=False)
    if holdout := cross_validation(data, _FOLDS, np.random.default_rng(seed)):
        stage, answers = _cross_validated(trainer, holdout)
        by_row = np.empty(len(data.X), int)
        by_row[holdout.rows] = answers
        assessment = _assessed(holdout.data, by_row[data.order])
        held_out = HeldOutError(assessment, holdout.count, [], holdout.data.grouping or "rows")
        # Only the rows on which the two differ can speak, as in McNemar's test.
        truth = data.labels[data.order]
        gains = 1 * (by_row[data.order] == truth) - (drawn == truth)
        is_better = bool(gains.sum() > np.sqrt(np.count_nonzero(gains)))
        report = Refinement(_assessed(holdout.data, drawn), held_out, is_better)
        if is_better:
            pairs = zip(trainer.stages(data)[stage].shapes, sketch.shapes, strict=True)
            sketch = _redrawn(sketch, tuple(replace(new, label=old.label) for new, old in pairs))
    return replace(sketch, report=report)


def _redrawn(sketch: Sketch, shapes: tuple[Shape, ...]) -> Sketch:
    """Return the sketch with new shapes. Its samples get them too, unless they have their own."""
    samples = (
        replace(x, gates=x.gates.with_shapes(shapes)) if x.gates.shapes == sketch.shapes else x
        for x in sketch.samples
    )
    return Sketch(shapes, sketch.otherwise, sketch.axes, samples=samples)


def _with_classes(sketch: Sketch, positions: Array, y: Any) -> Sketch:
    """Return the sketch with labels that y has, and with one for the rows outside its gates."""
    found, _ = judged_labels((), y, len(positions))
    if (found.positions(sketch.labels) == UNLABELLED).all():
        if sketch.classes_are_names:
            return with_labels_for_fit(sketch, sketch.features, positions, y)
        raise DemarcateError(
            f"The sketch's labels are {listed(map(str, sketch.labels))}, but the data's are "
            f"{listed(map(str, found))}. Label the shapes as the data does."
        )
    is_open = sketch.otherwise is None and not sketch.is_unnested
    return Sketch(sketch.shapes, _NO_LABEL, sketch.axes) if is_open else sketch


def _with_background(sketch: Sketch, data: TrainingSet) -> TrainingSet:
    """Count the classes that a sketch lacks as its `otherwise`: their rows belong in no shape."""
    if sketch.otherwise is None:
        return data
    background = sketch.classes.position(sketch.otherwise)
    labels = np.where(data.labels < len(sketch.labels), data.labels, background)
    order = np.argsort(labels, kind="stable")
    return replace(data, labels=labels, classes=sketch.classes, order=order)


class _Trainer:
    """Fits the numbers of a sketch to any subset of some `positions` on its features."""

    def __init__(self, sketch: Sketch, positions: Array, lock: Collection[str], seed: int) -> None:
        self.sketch, self._seed = sketch.without_axes(), seed
        self._units = _units(self.sketch, positions)
        self._coordinates = Coordinates(sketch, self._units, lock)

    def stages(self, data: TrainingSet) -> list[Sketch]:
        """Return the sketch after each stage of training, whose edges get ever sharper."""
        data = data.sample(_MOST_ROWS, np.random.default_rng(self._seed), _LEAST_OF_A_CLASS)
        positions, weights = data.X[data.order], data.weights_of(data.order)
        targets, sketch = self._targets(data), self.sketch
        moves, found = np.zeros(self._coordinates.size), []
        for softness in _SOFTNESS:
            soft = SoftSketch(sketch, self._units, positions, targets, weights)
            trained = minimised(partial(self._objective, soft, softness), moves, _STEPS)
            moves, sketch = self._last_valid(moves, trained)
            found.append(sketch)
        return found

    def answers(self, sketch: Sketch, data: TrainingSet) -> np.ndarray:
        """Return the labels that one of its sketches gives to some rows."""
        return sketch.without_axes().predict_index(data.X[data.order], self.sketch.features)

    def _targets(self, data: TrainingSet) -> np.ndarray:
        """Return the rows' labels, overruled by locked shapes so that no other covers those."""
        sketch = self.sketch
        shown = showing(sketch, sketch.masks(data.X[data.order], sketch.features))
        has_label = np.array([shape.label is not None for shape in sketch.shapes])
        is_locked = shown[:, self._coordinates.locked & has_label].any(axis=1)
        return np.where(is_locked, self.answers(sketch, data), data.labels[data.order])

    def _objective(self, soft: SoftSketch, softness: float, moves: Array) -> tuple[float, Array]:
        loss, gradients = soft.loss(self._coordinates.numbers(moves), softness)
        # Student's t holds a fair drawing in place, and lets go of one that is far off.
        scale, power = _FREEDOM * _EXPECTED_MOVE**2, _FREEDOM + 1
        loss += power / 2 * np.log1p(moves**2 / scale).sum()
        return loss, self._coordinates.pull_back(gradients) + power * moves / (scale + moves**2)

    def _last_valid(self, start: Array, end: Array) -> tuple[Array, Sketch]:
        """Go as far as possible from one vector to the other without a shape crossing itself."""
        for fraction in _RETREATS:
            moves = start + fraction * (end - start)
            try:
                return moves, self._coordinates.sketch(moves)
            except DemarcateError:
                continue
        return start, self._coordinates.sketch(start)


def _cross_validated(trainer: _Trainer, holdout: Holdout) -> tuple[int, np.ndarray]:
    """Return the best stage, and held-out answers by the stage that the other folds prefer."""
    answers, mistakes = [], np.zeros((holdout.count, len(_SOFTNESS)))
    for fold in range(holdout.count):
        tested = holdout.testing(fold)
        # Not `holdout.training`: the drawing knows a class that has rows in only one fold.
        sketches = trainer.stages(holdout.data.subset(holdout.folds != fold))
        answers.append(np.array([trainer.answers(sketch, tested) for sketch in sketches]))
        mistakes[fold] = (answers[-1] != tested.labels[tested.order]).sum(axis=1)
    total = mistakes.sum(axis=0)
    chosen = [own[(total - wrong).argmin()] for own, wrong in zip(answers, mistakes, strict=True)]
    return int(total.argmin()), np.concatenate(chosen)


def _assessed(data: TrainingSet, answers: np.ndarray) -> Assessment:
    """Score answers to the rows in their `order`. Giving no label counts as a mistake."""
    classes = data.classes.extended([_NO_LABEL]) if (answers < 0).any() else data.classes
    groups = None if data.groups is None else data.groups[data.order]
    return Assessment.of(classes, data.labels[data.order], answers % len(classes), groups=groups)


def _units(sketch: Sketch, positions: Array) -> list[Array]:
    """Return, for each shape, a length along each of its features."""
    features, fallback = sketch.features, sketch.units()
    masks, units = sketch.masks(positions, features), []
    for shape, parent in zip(sketch.shapes, sketch.parents, strict=True):
        rows = positions if parent is None else positions[masks[:, parent]]
        extents = np.ptp(shape.bounds(), axis=0) * (shape.kind != "line")
        own = []
        for name, extent in zip(shape.features, extents, strict=True):
            values = rows[np.isfinite(rows[:, features.index(name)]), features.index(name)]
            width = np.ptp(np.quantile(values, _CENTRAL)) if len(values) else 0
            own.append(min(filter(None, (extent, width)), default=fallback[name]))
        units.append(np.array(own))
    return units
