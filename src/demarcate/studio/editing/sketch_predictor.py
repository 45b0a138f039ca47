"""Predictions by a sketch, shown until training has made a model from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from demarcate.data.axes import Axis
from demarcate.data.classes import Classes
from demarcate.sketch import Sketch

#: Stands last among a `SketchPredictor`'s classes, for the places that get none.
_NO_CLASS = ""


@dataclass(frozen=True)
class SketchPredictor:
    """Predicts as the sketch does. Building its model is too slow to keep up with a drag."""

    sketch: Sketch
    categories_: ClassVar[dict[str, list[str]]] = {}  # No shape lies on a text column.

    @cached_property
    def classes_(self) -> Classes:
        """The sketch's labels, and one that is no class's."""
        return Classes([*self.sketch.labels, _NO_CLASS])

    @property
    def axes(self) -> dict[str, Axis]:
        """The axes that it is drawn on, by name."""
        return {axis.name: axis for axis in self.sketch.feature_axes}

    def on_plot(self, shown: tuple[str, str], within: str | None) -> Self | None:
        """Return the shapes that colour the plot. Of gates, only those that it shows do."""
        if self.sketch.is_flat:
            return self
        shapes = [
            replace(shape, within=None)
            for shape in self.sketch.shapes
            if shape.within == within and shape.features and {*shape.features} <= {*shown}
        ]
        if all(shape.label is None for shape in shapes):
            return None
        # A label that no class has, so that the rest of the plot stays blank.
        return type(self)(Sketch(shapes, "\0", self.sketch.axes))

    def predict_index(self, X: Any) -> np.ndarray:
        """Return each row's position in `classes_`, or −1 if it gets no class.

        X is a DataFrame of the table's rows, or an array of positions on the `axes`.
        """
        if hasattr(X, "columns"):
            return self.sketch.predict_index(X)
        return self.sketch.without_axes().predict_index(X, self.sketch.features)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return 1 for each row's class and 0 for the others, shape (rows, classes)."""
        return np.eye(len(self.classes_)).take(self.predict_index(X), axis=0)

    def summary(self) -> str:
        """Describe what is shown, as `Classifier.summary` does."""
        return "The drawing itself, which training turns into a model"
