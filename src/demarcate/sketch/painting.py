"""Where each shape shows, given that later shapes are painted over earlier ones."""

import numpy as np

from demarcate.data.classes import label_key
from demarcate.sketch.shapes import Line
from demarcate.sketch.sketch import Sketch
from demarcate.sketch.solids import Box


def showing(sketch: Sketch, masks: np.ndarray) -> np.ndarray:
    """Turn `Sketch.masks` into masks of where each shape shows.

    A labelled shape shows where it holds a row and no later shape of another label does. A shape
    without a label shows wherever it holds a row.
    """
    nothing, several = -1, -2
    shown, above, classes = masks.copy(order="K"), np.full(len(masks), nothing), sketch.classes
    for at, shape in reversed(list(enumerate(sketch.shapes))):
        if shape.label is not None:
            own = classes.position(shape.label)
            shown[:, at] &= (above == nothing) | (above == own)
            above[masks[:, at]] = several
            above[shown[:, at]] = own
    return shown


def coverings(sketch: Sketch) -> np.ndarray:
    """Return a matrix that says whether shape j may be painted over part of shape i."""
    shapes, features = sketch.shapes, sketch.features
    low, high = np.full((2, len(shapes), len(features)), [[[-np.inf]], [[np.inf]]])
    for at in sketch.order:
        shape, parent = shapes[at], sketch.parents[at]
        columns = [features.index(name) for name in shape.features]
        if isinstance(shape, Box):  # Its high ends do not belong to it.
            low[at, columns], high[at, columns] = (
                shape.ends[0],
                np.nextafter(shape.ends[1], -np.inf),
            )
        elif not isinstance(shape, Line):
            low[at, columns], high[at, columns] = shape.bounds()
        if parent is not None:
            low[at], high[at] = np.maximum(low[at], low[parent]), np.minimum(high[at], high[parent])
    meet = np.array(
        [((low <= top) & (high >= end)).all(1) for end, top in zip(low, high, strict=True)]
    )
    painted = np.array([shape.label is not None for shape in shapes])
    labels = np.array([label_key(shape.label or 0) for shape in shapes], dtype=object)
    return np.triu(meet & (labels[:, None] != labels) & painted & painted[:, None])
