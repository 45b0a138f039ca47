"""The three usual explanations of a batch: new prevalences, a segment of the rows, and drift."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from demarcate.display import counted
from demarcate.drift.alignment import Alignment
from demarcate.drift.matching import likeliest_drift, with_new_prevalences
from demarcate.drift.reference import Reference, varying
from demarcate.drift.segments import Segment, likeliest_segment
from demarcate.drift.strays import without_strays


@dataclass(frozen=True, eq=False)
class Explanations:
    """A batch, as each explanation sees it.

    Attributes
    ----------
    unmoved : Alignment
        Only the prevalences have changed (label shift).
    drift : Alignment
        The columns have gains and offsets too.
    rival : Alignment or None
        Another drift that fits about as well, and gives many rows other classes.
    is_typical : ndarray of bool, shape (rows,)
        False for rows that are left out, because they form a population that training lacked.
    segment : Segment or None
        The rows were chosen by a column (covariate shift), unless that is ruled out.
    """

    unmoved: Alignment
    drift: Alignment
    rival: Alignment | None
    is_typical: np.ndarray
    segment: Segment | None

    @classmethod
    def of(
        cls,
        reference: Reference,
        X: np.ndarray,
        labels: np.ndarray | None = None,
        may_turn: bool = True,
    ) -> Self:
        """Fit the explanations to a sample of a model's rows."""
        sample = reference.sample(X, labels)
        unmoved = with_new_prevalences(reference, sample)
        # A column with one value would seem to need an endless gain.
        start = replace(unmoved, free=varying(sample.Z))
        drift, rival = likeliest_drift(start, may_turn)
        unmoved = replace(unmoved, effective_rows=drift.effective_rows)
        segment = likeliest_segment(X, unmoved, drift)
        if trimmed := without_strays(replace(start, effective_rows=drift.effective_rows), drift):
            drift, is_typical = trimmed
            return cls(
                with_new_prevalences(reference, drift.sample), drift, None, is_typical, segment
            )
        return cls(unmoved, drift, rival, np.ones(len(X), bool), segment)


def too_few_rows(rows: int) -> str:
    """Say why nothing was changed."""
    return f"{counted(rows, 'usable row')} cannot show what has moved, so nothing was changed."
