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
    classes = sketch.classes
    shown = masks.copy(order="K")
    # For each row, the class of the later shapes that hold it.
    above = np.full(len(masks), nothing)
    for at, shape in reversed(list(enumerate(sketch.shapes))):
        if shape.label is not None:
            own = classes.position(shape.label)
            shown[:, at] &= (above == nothing) | (above == own)
            above[masks[:, at]] = several
            above[shown[:, at]] = own
    return shown


def coverings(sketch: Sketch) -> np.ndarray:
    """Return a matrix that says whether shape j may be painted over part of shape i."""
    low, high = _bounding_boxes(sketch)
    boxes_meet = np.array(
        [((low <= high[at]) & (high >= low[at])).all(axis=1) for at in range(len(low))]
    )
    has_label = np.array([shape.label is not None for shape in sketch.shapes])
    labels = np.array([label_key(shape.label or 0) for shape in sketch.shapes], dtype=object)
    labels_differ = (labels[:, None] != labels) & has_label[:, None] & has_label
    return np.triu(boxes_meet & labels_differ)


def _bounding_boxes(sketch: Sketch) -> tuple[np.ndarray, np.ndarray]:
    """Return the low and high ends of what each shape can hold, as (shapes, features)."""
    features = sketch.features
    low = np.full((len(sketch.shapes), len(features)), -np.inf)
    high = np.full_like(low, np.inf)
    for at in sketch.order:
        shape = sketch.shapes[at]
        columns = [features.index(name) for name in shape.features]
        if isinstance(shape, Box):
            low[at, columns] = shape.ends[0]
            high[at, columns] = np.nextafter(shape.ends[1], -np.inf)  # It excludes its high ends.
        elif not isinstance(shape, Line):
            low[at, columns], high[at, columns] = shape.bounds()
        if (parent := sketch.parents[at]) is not None:
            low[at] = np.maximum(low[at], low[parent])
            high[at] = np.minimum(high[at], high[parent])
    return low, high
