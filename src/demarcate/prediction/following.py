"""Adapting to a batch, counting it and flagging it: one way for files and for the studio."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from demarcate.errors import DemarcateError
from demarcate.prediction.predictor import Predictor
from demarcate.problems import Problem


class Followed(NamedTuple):
    """The predictor for one batch, and the reason if it could not be adapted to it."""

    predictor: Predictor
    refusal: Problem | None = None

    @property
    def flags(self) -> list[str]:
        """Reasons to check the result by eye."""
        if self.refusal:
            return ["not adapted"]
        adaptation = self.predictor.adaptation
        return adaptation.flags if adaptation else []


def follow(predictor: Any, X: Any, *labels: Any) -> Followed:
    """Adapt a predictor to a batch. If that is refused, return it as it is, with the reason."""
    try:
        return Followed(predictor.adapt(X, *labels))
    except DemarcateError as refusal:
        return Followed(predictor, refusal.problem)


def flagged_counts(predictor: Predictor, X: Any, flags: Sequence[str]) -> pd.DataFrame:
    """Return a batch's counts, with some flags and any for drift in the column "flag"."""
    flags = [*flags, "drifted"] if predictor.drifted(X) else flags
    return predictor.count(X, warn=False).assign(flag=", ".join(flags))
