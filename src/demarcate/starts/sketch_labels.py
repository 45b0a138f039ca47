"""Labels for gates that lack them. A model has to give every row a class, and a sketch need not."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.errors import DemarcateWarning, quoted
from demarcate.sketch import Sketch
from demarcate.sketch.gating_ml.reading import UNGATED


def with_labels_for_fit(sketch: Sketch, features: list[str], X: np.ndarray, y: Any) -> Sketch:
    """Return a sketch of version 2 with labels for its final shapes, and for the rows outside them.

    If it has no labels, each shape that no other builds on is labelled with its name. If y has
    none of its labels, each shape takes the class of most of its rows. The rows outside get the
    commonest class there that is not drawn. X is on the sketch's axes.
    """
    if sketch.version == 1:
        return sketch
    classes, codes = Classes().encode(y, len(X))
    labels, rows = classes.tolist(), np.flatnonzero(codes != UNLABELLED)
    shapes, otherwise = list(sketch.shapes), sketch.otherwise
    if all(shape.label is None for shape in shapes):
        parents = {name for shape in shapes for name in shape.references}
        named = (shape.name or f"shape {n}" for n, shape in enumerate(shapes, 1))
        pairs = zip(shapes, named, strict=True)
        shapes = [x if x.name in parents else replace(x, label=name) for x, name in pairs]
    drawn = [at for at, shape in enumerate(shapes) if shape.label is not None]
    masks = sketch.without_axes().masks(X[rows], features)
    if all(shapes[at].label == shapes[at].name and shapes[at].label not in classes for at in drawn):
        found = {at: np.bincount(codes[rows[masks[:, at]]], minlength=1) for at in drawn}
        taken = {at: labels[n.argmax()] for at, n in found.items() if n.max() > n.sum() / 2}
        if taken:
            told = ", ".join(f"{shapes[at].title} is {quoted(str(x))}" for at, x in taken.items())
            message = f"The gates have other names than the classes. By most of their rows, {told}."
            warnings.warn(message, DemarcateWarning, stacklevel=2)
        shapes = [replace(x, label=taken.get(at, x.label)) for at, x in enumerate(shapes)]
    is_open = otherwise is None and not Sketch(shapes).is_flat
    if is_open or (otherwise == UNGATED and otherwise not in classes):
        outside = np.bincount(codes[rows[~masks[:, drawn].any(axis=1)]], minlength=len(classes))
        # A class that has a shape is the last resort, for where there is no row without a label.
        is_free = ~np.isin(
            np.arange(len(classes)), classes.positions(shapes[at].label for at in drawn)
        )
        is_main = outside > outside.sum() / 2
        candidates = np.flatnonzero((is_free | is_main & (len(rows) == len(X))) & (outside > 0))
        if not len(candidates) and len(rows) == len(X):
            candidates = np.arange(len(classes))
        otherwise = labels[max(candidates, key=outside.__getitem__)] if len(candidates) else UNGATED
    return Sketch(shapes, otherwise, sketch.axes)
