"""Counting a batch and flagging it: one way for files and for the studio."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from demarcate.drift.count_table import CHANGED_MUCH, differ_much
from demarcate.errors import DemarcateError
from demarcate.prediction.predictor import Predictor
from demarcate.problems import Option, Phrase


def flagged_counts(
    predictor: Predictor, X: Any, unadapted: Predictor | None = None, flags: Sequence[str] = ()
) -> pd.DataFrame:
    """Return a batch's counts, with the reasons to check each of them in the column "flag".

    Given the predictor before adapting, they also have its "rows_unadapted".
    """
    flags = [*flags, *(predictor.adaptation.flags if predictor.adaptation else ())]
    if predictor.drifted(X):
        flags.append("drifted")
    counts = predictor.count(X, warn=False)
    if unadapted is None:
        return counts.assign(flag=", ".join(flags))
    before = unadapted.rows_by_class(X)
    is_changed = differ_much(before, counts["rows"].to_numpy())
    flag = np.where(is_changed, ", ".join([*flags, CHANGED_MUCH]), ", ".join(flags))
    return counts.assign(rows_unadapted=before, flag=flag)


def refuse_without_adapting(lock: Collection[str], keep_priors: bool) -> None:
    """Refuse the options of adapting, where nothing is adapted."""
    if lock or keep_priors:
        option = Option("lock" if lock else "keep_priors")
        raise DemarcateError(
            Phrase("{} only has an effect on adapting.", option),
            Phrase("Add {}, or leave it out.", Option("adapt", True)),
        )
