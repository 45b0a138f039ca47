"""Locks that are compiled into a network: those of an export, and of a model file of version 2."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from demarcate.data.steps import Step
from demarcate.models.member import Member
from demarcate.sketch.locks import ruled_out


@dataclass(frozen=True, eq=False)
class LockNetwork:
    """A steep network whose scores are those of `Locks`.

    It cannot tell its shapes apart, so they follow a drift together, and only if a person has
    locked none of them.
    """

    member: Member
    follows_drift: bool

    def excluded(self, X: np.ndarray) -> np.ndarray:
        """Mask the classes that each row cannot have. A gap leaves it all of them."""
        return ruled_out(self.member.scores(X))

    def corrected(self, correction: tuple[Step, ...]) -> Self:
        """Return the network for a batch whose drift these steps undo."""
        if not self.follows_drift:
            return self
        inputs = self.member.inputs.corrected(correction)
        return replace(self, member=replace(self.member, inputs=inputs))
