"""The classes that a plan's locked and kept shapes allow each row. They hold for every model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from demarcate.data.classes import Classes
from demarcate.data.steps import Scaling, Step
from demarcate.sketch.combinations import Combination, Or
from demarcate.sketch.painting import coverings, showing
from demarcate.sketch.plan import RefinementPlan
from demarcate.sketch.shapes import Shape
from demarcate.sketch.sketch import Sketch

#: Locks rule out a class that scores this much less than the best.
LOCK_MARGIN = 0.5


def ruled_out(scores: np.ndarray) -> np.ndarray:
    """Mask the classes that the scores of some locks rule out. A row of NaN can have any class."""
    return scores < scores.max(axis=1, keepdims=True) - LOCK_MARGIN


@dataclass(frozen=True, eq=False)
class Locks:
    """The shapes that stay as drawn, as a score for each class.

    Where such a shape shows, its class scores 1 more than any other. A class that cannot grow
    beyond its shapes, or beyond their parents, scores 1 less outside them.

    Attributes
    ----------
    sketch : Sketch
        The shapes that the scores depend on. A locked one is tested on a row as it is, and any
        other on the row after `correction`.
    weights : ndarray of shape (shapes, classes)
        What each shape adds to the scores where it shows.
    offsets : ndarray of shape (classes,)
    columns : list of int
        The position of each of the sketch's features in a row followed by the corrected row.
    correction : tuple of Step
        They carry the rows of a drifted batch back to those that the sketch was drawn on.
    spread : Scaling
        That of the plan, for the sketch's features.
    """

    sketch: Sketch
    weights: np.ndarray
    offsets: np.ndarray
    columns: list[int]
    correction: tuple[Step, ...]
    spread: Scaling

    @classmethod
    def of(
        cls,
        plan: RefinementPlan,
        features: Sequence[str],
        classes: Classes,
        correction: tuple[Step, ...] = (),
    ) -> Self | None:
        """Return a plan's locks for rows with these `features`, or None if it holds no class."""
        shapes, weights, offsets = _scored_shapes(plan, classes)
        if not weights.any():
            return None
        # Features are named by their position, so that a shape can be put on either copy of a row.
        places = {name: features.index(name) for name in plan.sketch.features}
        moving = len(features) if correction else 0
        placed = Sketch(_on_columns(x, places, 0 if x.locked else moving) for x in shapes)
        needed = _needed(placed, np.any(weights, axis=1))
        sketch = Sketch(compress(placed.shapes, needed))
        columns = [int(name) for name in sketch.features]
        drawn = [plan.sketch.features.index(features[at % len(features)]) for at in columns]
        spread = Scaling(plan.spread.center[drawn], plan.spread.scale[drawn])
        return cls(sketch, weights[needed], offsets, columns, correction, spread)

    def excluded(self, X: np.ndarray) -> np.ndarray:
        """Mask the classes that each row cannot have, shape (rows, classes).

        A row with a gap in one of the shapes' columns can have any class.
        """
        if self.correction:
            corrected = X
            for step in self.correction:
                corrected = step(corrected)
            X = np.hstack([X, np.where(np.isinf(corrected), np.nan, corrected)])
        positions = X[:, self.columns]
        shown = showing(self.sketch, self.sketch.masks(positions, self.sketch.features))
        scores = np.asfortranarray(shown @ self.weights + self.offsets)
        scores[np.isnan(positions).any(axis=1)] = np.nan
        return ruled_out(scores)


def _scored_shapes(
    plan: RefinementPlan, classes: Classes
) -> tuple[list[Shape], np.ndarray, np.ndarray]:
    """Return the plan's shapes and some unions of them, with their weights, and the offsets."""
    sketch, held = plan.sketch, plan.held
    one_hot = np.eye(len(classes))
    shapes = list(sketch.shapes)
    offsets = np.zeros(len(classes))
    weights = [np.zeros(len(classes)) for _ in shapes]
    owners = np.array([-1 if x.label is None else classes.position(x.label) for x in shapes])
    otherwise = None if sketch.otherwise is None else classes.position(sketch.otherwise)
    enclosing = _nearest_held(plan)
    for owner in np.unique(owners[owners >= 0]).tolist():
        own = np.flatnonzero(owners == owner)
        is_drawn_only = owner != otherwise
        # It takes an `otherwise` to give the rows outside a class.
        is_confined = is_drawn_only and held[own].all() and otherwise is not None
        for at in own[held[own]]:
            weights[at] = one_hot[owner] * (2 if is_confined else 1)
        fence = [enclosing[at] for at in own]
        is_fenced = is_drawn_only and not held[own].all() and None not in fence
        if is_fenced:
            shapes.append(Or(None, tuple(dict.fromkeys(map(str, fence)))))
            weights.append(one_hot[owner])
        if is_confined or is_fenced:
            offsets[owner] = -1
    return shapes, np.array(weights), offsets


def _nearest_held(plan: RefinementPlan) -> list[str | None]:
    """For each shape, return the name of the innermost held shape around it, itself included."""
    sketch, held = plan.sketch, plan.held
    names: list[str | None] = [None] * len(sketch.shapes)
    for at in sketch.order:
        if held[at]:
            names[at] = sketch.shapes[at].name
        elif (parent := sketch.parents[at]) is not None:
            names[at] = names[parent]
    return names


def _on_columns(shape: Shape, places: dict[str, int], offset: int) -> Shape:
    if isinstance(shape, Combination):
        return shape
    return replace(shape, features=tuple(str(places[name] + offset) for name in shape.features))


def _needed(sketch: Sketch, scored: np.ndarray) -> np.ndarray:
    """Mask the `scored` shapes, those painted over them, and all that these depend on."""
    return sketch.with_dependencies(scored | coverings(sketch)[scored].any(axis=0))
