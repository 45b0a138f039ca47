"""Deciding which of a sketch's shapes a fit refines, and which it keeps as drawn."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.steps import Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.settings.classifiers import (
    AutoSettings,
    CommonSettings,
    MixtureSettings,
    NetworkSettings,
    TrainingSettings,
)
from demarcate.sketch import Sketch
from demarcate.sketch.plan import Reason, RefinementPlan
from demarcate.starts.drawn.bound_sketch import MANY_CONTRADICTIONS, OUTSIDE, BoundSketch
from demarcate.starts.drawn.cuts import find_cuts

# Gaussians seldom follow a gate closely enough to mend fewer mistakes than this fraction.
_TOO_FINE_FOR_GAUSSIANS = 0.1
# A refined outline goes back to the drawing only if that makes this many mistakes fewer.
_TELLING_MISTAKES = 2


class Planned(NamedTuple):
    """A plan, and the rows with the sketch's label for those unlabelled ones that it settles."""

    plan: RefinementPlan
    data: TrainingSet


def plan_refinement(
    sketch: Sketch, features: list[str], data: TrainingSet, settings: CommonSettings
) -> Planned:
    """Decide for each shape of a sketch whether it is locked, kept or refined.

    A shape gets the first reason that applies to it. The rows of `data` have the `features`.
    """
    drawing = BoundSketch(sketch, features, data.filled())
    decided = _Decisions(len(drawing.shapes))
    # A network learns from labelled rows alone.
    sees_clusters = len(data.of_class(UNLABELLED)) > 0 and not isinstance(settings, NetworkSettings)

    decided.add(Reason.LOCKED, drawing.locked)
    if isinstance(settings, TrainingSettings):
        if not settings.trains:
            decided.add(Reason.UNTRAINED, ~drawing.standalone)
        if not settings.trains or settings.pull != "auto":
            decided.add(Reason.ASKED)
    if not sees_clusters and decided.is_open:
        decided.add(Reason.UNSEEN, _unseen(drawing))
    if isinstance(settings, MixtureSettings) and settings.trainer is not None:
        decided.add(Reason.ASKED)
    if isinstance(settings, AutoSettings):
        # Cross-validation cannot speak for a gate whose class has next to no labelled rows. An
        # outline is only a hint, and keeping it would make unlabelled rows a reason to do worse.
        fewest = np.where(drawing.standalone, 1, MANY_CONTRADICTIONS)
        has_labels = data.counts[drawing.owners] >= fewest
        decided.add(Reason.CROSS_VALIDATED, has_labels | (not sees_clusters))
    if not sees_clusters:
        decided.add(Reason.OUTLINE, drawing.standalone)

    settled = None
    if decided.is_open:
        contradicted = _contradicted(drawing, settings) & ~drawing.locked
        if sees_clusters:
            cutting, settled = find_cuts(drawing)
            decided.add(Reason.CUTS_CLUSTER, cutting)
            if contradicted.any():  # What such a shape has missed may lie anywhere.
                settled = settled[:0]
        decided.add(Reason.CONTRADICTED, contradicted)
        decided.add(Reason.UNCONTESTED)

    plan = _whole_plan(sketch, drawing, decided.reasons)
    if settled is not None:
        data = replace(_labelled_by(drawing, plan.held[drawing.places], settled), X=data.X)
    return Planned(plan, data)


def checked_plan(
    plan: RefinementPlan, mistakes_under: Callable[[RefinementPlan], int]
) -> RefinementPlan:
    """Return the plan after training, or the one that keeps every shape if that does as well.

    Gates are refined only for the labels' sake, so they have to do clearly better. Standalone
    shapes also move to clusters, and go back only if the labels object.
    """
    if plan.held.all():
        return plan
    refined = mistakes_under(plan)
    if refined == 0:
        return plan
    refines_gates = (~plan.held & ~np.array(plan.sketch.standalone)).any()
    allowed = refined + np.sqrt(refined) if refines_gates else refined - _TELLING_MISTAKES
    drawn = plan.as_drawn()
    return drawn if mistakes_under(drawn) <= allowed else plan


class _Decisions:
    """The reasons that some shapes have so far."""

    def __init__(self, shapes: int) -> None:
        self.reasons: list[Any] = [None] * shapes

    @property
    def is_open(self) -> bool:
        """Whether some shape has no reason yet."""
        return None in self.reasons

    def add(self, reason: Reason, applies: np.ndarray | bool = True) -> None:
        """Give a reason to those shapes of a mask that have none yet."""
        for position in np.flatnonzero(np.broadcast_to(applies, len(self.reasons))):
            self.reasons[position] = self.reasons[position] or reason


def _unseen(drawing: BoundSketch) -> np.ndarray:
    """Mask the shapes whose class no labelled row has. Training could only shrink such a class.

    A shape that is full of other classes' rows does not count.
    """
    data = drawing.data.labelled()
    top = drawing.top_shape(data.X[data.order])
    inside = np.bincount(top[top != OUTSIDE], minlength=len(drawing.shapes))
    return (data.counts[drawing.owners] == 0) & (inside < MANY_CONTRADICTIONS)


def _contradicted(drawing: BoundSketch, settings: CommonSettings) -> np.ndarray:
    """Mask the shapes that make many mistakes on labelled rows, or mistake most of their own."""
    data = drawing.data.labelled()
    shapes = len(drawing.shapes)
    X, truth = data.X[data.order], data.labels[data.order]
    top = drawing.top_shape(X)
    is_wrong = drawing.labels(X) != truth
    is_inside = top != OUTSIDE
    inside = np.bincount(top[is_inside], minlength=shapes)
    intruders = np.bincount(top[is_inside & is_wrong], minlength=shapes)
    missed = np.bincount(truth[is_wrong], minlength=len(data.classes))[drawing.owners]
    tolerated = 0 if isinstance(settings, NetworkSettings) else _TOO_FINE_FOR_GAUSSIANS
    many = np.maximum(MANY_CONTRADICTIONS, np.where(drawing.standalone, 0, tolerated * inside))
    return (intruders + missed >= many) | (intruders > inside / 2 + 1)


def _whole_plan(sketch: Sketch, drawing: BoundSketch, reasons: list[Reason]) -> RefinementPlan:
    """Return the plan, given the reasons of the labelled shapes. The others follow from those."""
    by_place = dict(zip(drawing.places, reasons, strict=True))
    for at, shape in enumerate(sketch.shapes):
        by_place.setdefault(at, Reason.LOCKED if shape.locked else Reason.SERVES_HELD)
    columns = drawing.columns(sketch)
    spread = Scaling(drawing.spread.center[columns], drawing.spread.scale[columns])
    plan = RefinementPlan(sketch, tuple(by_place[at] for at in sorted(by_place)), spread)
    serves_refined = sketch.with_dependencies(~plan.held)
    final = (
        Reason.SERVES_REFINED if reason == Reason.SERVES_HELD and serves else reason
        for reason, serves in zip(plan.reasons, serves_refined, strict=True)
    )
    return replace(plan, reasons=tuple(final))


def _labelled_by(drawing: BoundSketch, held: np.ndarray, settled: np.ndarray) -> TrainingSet:
    """Label the rows inside the `held` shapes, and those outside all shapes that are `settled`."""
    data = drawing.data
    rows = data.of_class(UNLABELLED)
    top = drawing.top_shape(data.X[rows])
    rows = rows[np.where(top == OUTSIDE, held.all() | np.isin(rows, settled), held[top])]
    labels = data.labels.copy()
    labels[rows] = drawing.labels(data.X[rows])
    order = data.order[np.argsort(labels[data.order], kind="stable")]
    return replace(data, labels=labels, order=order)
