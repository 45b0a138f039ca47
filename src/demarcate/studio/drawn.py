"""A sketch standing in for the network that will be made from it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from demarcate.data.classes import Classes
from demarcate.sketch import Sketch


@dataclass(frozen=True)
class Drawn:
    """Answers as the drawing does. Building its network would be too slow to follow a drag."""

    sketch: Sketch
    features: tuple[str, ...]
    classes_: list[str]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return 1 for each row's class and 0 for the others, shape (rows, classes)."""
        codes = Classes(self.classes_).positions(self.sketch.labels)
        return np.eye(len(self.classes_))[codes[self.sketch.predict_index(X, self.features)]]

    def summary(self) -> str:
        """Describe the stand-in in words."""
        return "The drawing itself, which training turns into a network"
