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
from demarcate.sketch.shapes import Shape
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
    if told := [
        f"{old.title} is {quoted(str(x.label))}" for old, x in pairs if x.label != old.label
    ]:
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
    is_known = (truth != UNLABELLED) & (truth < len(sketch.classes))
    if sketch.classes_are_names and not is_known.any():
        return _named_and_assessed(sketch, positions, y)
    answers = np.concatenate([sketch.predict_index(table) for table in tables])
    groups = dependent_rows(positions, labels, truth)
    return Assessment.of(labels, truth, answers, len(sketch.classes), groups)


def _named_and_assessed(sketch: Sketch, X: np.ndarray, y: Any) -> Assessment:
    """Judge gates that take their classes from y. No row counts toward its own gate's class."""
    data, features = TrainingSet.of(X, y).labelled(), sketch.features
    with_labels_for_fit(sketch, features, X, y)  # It says which gate is which class.
    holdout = Holdout.k_fold(data, _FOLDS, rng := np.random.default_rng(0))
    answers = np.full(len(X), UNLABELLED)
    for fold in range(holdout.count):
        training, rows = holdout.training(fold).sample(_MOST_ROWS, rng), holdout.testing(fold).order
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
    labels, rows = classes.tolist(), np.flatnonzero(codes != UNLABELLED)
    shapes, otherwise = _with_names_as_labels(sketch), sketch.otherwise
    drawn = [at for at, shape in enumerate(shapes) if shape.label is not None]
    masks = sketch.without_axes().masks(X[rows], features)
    for at in drawn if _needs_names(sketch, classes) else ():
        if len(inside := codes[rows[masks[:, at]]]):
            shapes[at] = replace(shapes[at], label=labels[np.bincount(inside).argmax()])
    is_open = otherwise is None and not Sketch(shapes).is_unnested
    if is_open or (otherwise == UNGATED and otherwise not in classes):
        outside = np.bincount(codes[rows[~masks[:, drawn].any(axis=1)]], minlength=len(classes))
        # Beside unlabelled rows, a few strays of a drawn class do not make it the background.
        is_free = ~np.isin(
            np.arange(len(classes)), classes.positions(shapes[at].label for at in drawn)
        )
        lies_outside = 2 * outside > np.bincount(codes[rows], minlength=len(classes))
        is_main = (outside > outside.sum() / 2) & (lies_outside | (len(rows) == len(X)))
        candidates = np.flatnonzero((is_free | is_main) & (outside > 0))
        if not len(candidates) and len(rows) == len(X):
            candidates = np.arange(len(classes))
        otherwise = labels[max(candidates, key=outside.__getitem__)] if len(candidates) else UNGATED
    return Sketch(shapes, otherwise, sketch.axes)
