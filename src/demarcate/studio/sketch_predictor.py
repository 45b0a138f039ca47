"""Predictions by a sketch, shown until training has made a network from it."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.sketch import Sketch


@dataclass(frozen=True)
class SketchPredictor:
    """Predicts as the sketch does. Building its network is too slow to keep up with a drag."""

    sketch: Sketch
    features: tuple[str, ...]
    classes_: Classes
    categories_: ClassVar[dict[str, list[str]]] = {}  # No shape lies on a text column.

    def predict_index(self, X: Any) -> np.ndarray:
        """Return each row's position in `classes_`, or −1 if its gaps leave it without a class.

        X is a DataFrame of the table's rows, or an array of places in the plot.
        """
        codes = np.append(self.classes_.positions(self.sketch.labels), UNLABELLED)
        if hasattr(X, "columns"):
            return codes[self.sketch.predict_index(X)]
        return codes[self.sketch.without_axes().predict_index(X, self.features)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return 1 for each row's class and 0 for the others, shape (rows, classes)."""
        return np.eye(len(self.classes_))[self.predict_index(X)]

    def summary(self) -> str:
        """Describe what is shown, as `Classifier.summary` does."""
        return "The drawing itself, which training turns into a network"
