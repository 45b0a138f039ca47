"""Labels for gates that lack them. A model has to give every row a class, and a sketch need not."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.data.assessment import Assessment, judged_labels
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.holdout import Holdout, dependent_rows
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError, DemarcateWarning, quoted
from demarcate.sketch.gating_ml.reading import UNGATED
from demarcate.sketch.shapes import Label, Shape
from demarcate.sketch.sketch import Sketch

_FOLDS, _MOST_ROWS = 10, 100_000


def with_labels_for_fit(sketch: Sketch, features: list[str], X: np.ndarray, y: Any) -> Sketch:
    """Return the sketch with labels for its final shapes, and for the rows outside them.

    If it has no labels, each shape that no other builds on is labelled with its name. If y has
    none of its labels, each shape takes the commonest class of its rows, and a warning says so.
    The rows outside get the commonest class there that is not drawn. X is on the sketch's axes.
    """
    classes, codes = Classes().encode(y, len(X))
    result = _labelled(sketch, features, X, classes, codes)
    pairs = zip(_with_names_as_labels(sketch), result.shapes, strict=True)
    told = [
        f"{old.title} is {quoted(str(new.label))}" for old, new in pairs if new.label != old.label
    ]
    if told:
        message = "The gates have other names than the classes. By most of their rows, "
        warnings.warn(f"{message}{', '.join(told)}.", DemarcateWarning, stacklevel=2)
    return result


def held_out_labels(
    sketch: Sketch, features: list[str], training: TrainingSet, X: np.ndarray
) -> np.ndarray:
    """Return the class numbers that a sketch gives X once the `training` rows alone have named it.

    A row in a gate that they leave without one of their classes gets −1.
    """
    rows, classes = training.order, training.classes
    seen, codes = Classes().encode(
        np.array([*classes.tolist(), None], object)[training.labels[rows]], len(rows)
    )
    named = _labelled(sketch, features, training.X[rows], seen, codes).without_axes()
    return np.append(classes.positions(named.labels), -1)[named.predict_index(X, features)]


def assess_sketch(sketch: Sketch, tables: Sequence[Any], y: Any) -> Assessment:
    """Compare a sketch's answers to the rows of some tables with their labels.

    If its labels are only its shapes' names, and y has none of them, y's classes replace them.
    """
    if not sketch.labels:
        raise DemarcateError(
            'No shape has a label to compare with the data\'s. Give some a "label".'
        )
    positions = np.vstack([sketch.positions(table) for table in tables])
    labels, truth = judged_labels(sketch.classes, y, len(positions))
    # Before classes are joined, or a table that is sorted by class would seem to drift.
    groups = dependent_rows(positions, labels, truth)
    if sketch.is_one_against_the_rest:
        labels, truth = sketch.classes, np.minimum(truth, 1)
    is_known = (truth != UNLABELLED) & (truth < len(sketch.classes))
    if sketch.classes_are_names and not is_known.any():
        return _named_and_assessed(sketch, positions, y)
    answers = np.concatenate([sketch.predict_index(table) for table in tables])
    return Assessment.of(labels, truth, answers, len(sketch.classes), groups)


def _named_and_assessed(sketch: Sketch, X: np.ndarray, y: Any) -> Assessment:
    """Judge gates that take their classes from y. No row counts toward its own gate's class."""
    data, features = TrainingSet.of(X, y).labelled(), sketch.features
    with_labels_for_fit(sketch, features, X, y)  # It says which gate is which class.
    rng = np.random.default_rng(0)
    holdout = Holdout.k_fold(data, _FOLDS, rng)
    answers = np.full(len(X), UNLABELLED)
    for fold in range(holdout.count):
        training = holdout.training(fold).sample(_MOST_ROWS, rng)
        rows = holdout.testing(fold).order
        answers[rows] = held_out_labels(sketch, features, training, X[rows])
    return Assessment.of(data.classes, data.labels, answers, groups=holdout.data.groups)


def _needs_names(sketch: Sketch, classes: Classes) -> bool:
    """Tell whether a sketch's labels are only the names of its shapes, and none is a class."""
    labelled = (shape for shape in _with_names_as_labels(sketch) if shape.label is not None)
    return all(shape.label == shape.name and shape.label not in classes for shape in labelled)


def _with_names_as_labels(sketch: Sketch) -> list[Shape]:
    """Return the shapes, with each final one labelled by its name if none has a label."""
    if any(shape.label is not None for shape in sketch.shapes):
        return list(sketch.shapes)
    parents = {name for shape in sketch.shapes for name in shape.references}
    numbered = enumerate(sketch.shapes, 1)
    return [
        x if x.name in parents else replace(x, label=x.name or f"shape {n}") for n, x in numbered
    ]


def _labelled(
    sketch: Sketch, features: list[str], X: np.ndarray, classes: Classes, codes: np.ndarray
) -> Sketch:
    rows = np.flatnonzero(codes != UNLABELLED)
    known = codes[rows]
    masks = sketch.without_axes().masks(X[rows], features)
    shapes = _with_names_as_labels(sketch)
    drawn = [at for at, shape in enumerate(shapes) if shape.label is not None]
    if _needs_names(sketch, classes):
        for at in drawn:
            if len(inside := known[masks[:, at]]):
                commonest = classes.tolist()[np.bincount(inside).argmax()]
                shapes[at] = replace(shapes[at], label=commonest)
    otherwise = sketch.otherwise
    is_open = otherwise is None and not Sketch(shapes).is_unnested
    if is_open or (otherwise == UNGATED and otherwise not in classes):
        is_outside = np.count_nonzero(masks[:, drawn], axis=1) == 0
        drawn_labels = [shapes[at].label for at in drawn]
        otherwise = _background(classes, known, is_outside, drawn_labels, len(rows) == len(X))
    return Sketch(shapes, otherwise, sketch.axes)


def _background(
    classes: Classes,
    codes: np.ndarray,
    is_outside: np.ndarray,
    drawn_labels: list[Label | None],
    all_labelled: bool,
) -> Label:
    """Return the class of the rows outside the gates, given the labelled rows' `codes`."""
    totals = np.bincount(codes, minlength=len(classes))
    outside = np.bincount(codes[is_outside], minlength=len(classes))
    is_drawn = np.isin(np.arange(len(classes)), classes.positions(drawn_labels))
    # Beside unlabelled rows, a few strays of a drawn class do not make it the background.
    lies_outside = outside > totals / 2
    is_main = (outside > outside.sum() / 2) & (lies_outside | all_labelled)
    candidates = np.flatnonzero((~is_drawn | is_main) & (outside > 0))
    if not len(candidates) and all_labelled:
        candidates = np.arange(len(classes))
    if not len(candidates):
        return UNGATED
    return classes.tolist()[candidates[outside[candidates].argmax()]]
