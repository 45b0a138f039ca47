"""A refinement plan: what a fit does with each shape of its sketch, and why."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np

from demarcate.data.steps import Scaling
from demarcate.display import Table
from demarcate.sketch.sketch import Sketch


class Treatment(StrEnum):
    """What becomes of a shape.

    Inside a locked or a kept shape, its class has probability 1. A kept shape follows a batch that
    has drifted, and a locked one does not. A refined shape only starts the model.
    """

    LOCKED = "locked"
    KEPT = "kept"
    REFINED = "refined"


class Reason(StrEnum):
    """Why a shape gets its treatment. The values stand in model files."""

    LOCKED = "locked"
    UNTRAINED = "untrained"
    UNSEEN = "unseen"
    UNCONTESTED = "uncontested"
    NO_IMPROVEMENT = "no gain"
    SERVES_HELD = "serves held"
    ASKED = "asked"
    CROSS_VALIDATED = "cross-validated"
    CUTS_CLUSTER = "cuts cluster"
    CONTRADICTED = "contradicted"
    OUTLINE = "outline"
    SERVES_REFINED = "serves refined"


_MEANINGS = {
    Reason.LOCKED: (Treatment.LOCKED, "it is locked in the sketch"),
    Reason.UNTRAINED: (Treatment.KEPT, "nothing is trained"),
    Reason.UNSEEN: (Treatment.KEPT, "no labelled row has its class"),
    Reason.UNCONTESTED: (Treatment.KEPT, "the rows give no reason to move it"),
    Reason.NO_IMPROVEMENT: (Treatment.KEPT, "refining did not lower the error"),
    Reason.SERVES_HELD: (Treatment.KEPT, "no shape that builds on it is refined"),
    Reason.ASKED: (Treatment.REFINED, "the settings ask for it"),
    Reason.CROSS_VALIDATED: (Treatment.REFINED, "cross-validation chooses the model"),
    Reason.CUTS_CLUSTER: (Treatment.REFINED, "its border cuts through a cluster"),
    Reason.CONTRADICTED: (Treatment.REFINED, "labelled rows contradict it"),
    Reason.OUTLINE: (Treatment.REFINED, "it outlines a class that has labelled rows"),
    Reason.SERVES_REFINED: (Treatment.REFINED, "a shape that builds on it is refined"),
}


@dataclass(frozen=True, eq=False)
class RefinementPlan:
    """A sketch, with a reason for what a fit does with each of its shapes.

    Attributes
    ----------
    sketch : Sketch
        With any labels that the fit gave it.
    spread : Scaling
        The mean and standard deviation of the rows on each of the sketch's features. They set how
        steep the edges of exported shapes are.
    """

    sketch: Sketch
    reasons: tuple[Reason, ...]
    spread: Scaling

    @cached_property
    def treatments(self) -> tuple[Treatment, ...]:
        """Each shape's treatment."""
        return tuple(_MEANINGS[reason][0] for reason in self.reasons)

    @property
    def held(self) -> np.ndarray:
        """A mask of the shapes that stay as drawn: the locked and the kept ones."""
        return np.array([treatment != Treatment.REFINED for treatment in self.treatments])

    def as_drawn(self) -> Self:
        """Return the plan that keeps every shape, because refining has brought no improvement."""
        pairs = zip(self.reasons, self.held, strict=True)
        reasons = tuple(reason if is_held else Reason.NO_IMPROVEMENT for reason, is_held in pairs)
        return replace(self, reasons=reasons)

    def in_words(self) -> str:
        """Say how many shapes get each treatment, as in "1 locked, 2 refined"."""
        counts = Counter(self.treatments)
        return ", ".join(f"{counts[x]:,} {x}" for x in Treatment if counts[x])

    def to_list(self) -> list[dict[str, str]]:
        """Return each shape with its treatment and the reason in words."""
        entries = []
        for shape, reason in zip(self.sketch.shapes, self.reasons, strict=True):
            treatment, words = _MEANINGS[reason]
            entries.append({"shape": shape.title, "treatment": treatment.value, "reason": words})
        return entries

    def table(self) -> Table:
        """Return `to_list` as a table."""
        rows = [list(entry.values()) for entry in self.to_list()]
        title = "Shapes: inside a locked or kept one, the drawn class overrules the model"
        return Table(title, ["shape", "is", "because"], rows, text_columns=3)
