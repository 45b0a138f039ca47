"""Counting one file with the help of labels: those of a random check, and those for adapting."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.drift.checking import CHECK
from demarcate.drift.count_table import CountTable
from demarcate.errors import DemarcateError
from demarcate.prediction.following import flagged_counts, refuse_without_adapting
from demarcate.prediction.predictor import Predictor
from demarcate.problems import Option, Phrase
from demarcate.sketch import Sketch
from demarcate.tables.dataset import Dataset
from demarcate.tables.folders import Counts
from demarcate.tables.reading import read_for_model
from demarcate.tables.sources import Source, source_name


def count_with_labels(
    predictor: Predictor,
    source: Source,
    checked: Sequence[Source] = (),
    label_file: Sequence[Source] = (),
    *,
    adapt: bool = False,
    lock: Collection[str] = (),
    keep_priors: bool = False,
    **reading: Any,
) -> Counts:
    """Return the counts of a file, given files with labels for some of its rows.

    Those of `label_file` serve for adapting, unless `ask` chose them for a check.
    """
    data = read_for_model(source, predictor, label_file=[*checked, *label_file], **reading)
    assert data.y is not None
    is_checked = is_drawn_to_check(data)
    if checked and data.answers is None and not label_file:
        # A file with a line for each row does not say how they were chosen, so the user does.
        is_checked = data.y.notna().to_numpy()
    if checked and not is_checked.any():
        raise DemarcateError(
            "These rows were not drawn at random, so they cannot check a count.",
            "Get some from ask, with the purpose check.",
        )
    others, unadapted = data.y.astype(object).where(~is_checked, None), None
    if adapt:
        labels = [] if isinstance(predictor, Sketch) else [others]
        unadapted = predictor
        predictor = predictor.adapt(data.X, *labels, lock=lock, keep_priors=keep_priors)
        assert predictor.adaptation
        data.notes.extend(predictor.adaptation.notes)
    else:
        refuse_without_adapting(lock, keep_priors)
    is_unused = others.notna().any() and (not adapt or isinstance(predictor, Sketch))
    if not is_checked.any():
        if is_unused:
            raise DemarcateError(
                "These labels can only serve to adapt a fitted model.",
                Phrase(
                    "Add {}, or give random ones as {}.", Option("adapt", True), Option("checked")
                ),
            )
        table = flagged_counts(predictor, data.X, unadapted)
    else:
        if is_unused:
            data.notes.append("Only the labels of the random check are used.")
        check_guesses(data, predictor)
        labelled = data.y.astype(object).where(is_checked, None)
        table = predictor.count(data.X, checked=labelled).assign(flag="")
    name = source_name(source)
    table = pd.concat([table], keys=[name], names=["file", "class"]).reset_index()
    return Counts(CountTable(table), {}, {name: data.notes}, [])


def is_drawn_to_check(data: Dataset) -> np.ndarray:
    """Mask the labelled rows of X that `ask` drew for a check."""
    return np.isin(data.positions, _guesses_of_check(data).index)


def _guesses_of_check(data: Dataset) -> pd.Series:
    """Return the model's guess for each labelled row of a check, by position among all rows."""
    if data.answers is None:
        return pd.Series([], pd.Index([], int), object)
    answers = data.answers[data.answers.index.isin(data.positions)]
    return answers["guess"][answers["why"] == CHECK]


def check_guesses(data: Dataset, predictor: Predictor) -> None:
    """Refuse the rows of a check that was stratified by the answers of another predictor."""
    if (guesses := _guesses_of_check(data)).empty:
        return
    guessed = np.where(guesses == "", UNLABELLED, Classes(predictor.classes).positions(guesses))
    rows = data.X.iloc[np.searchsorted(data.positions, guesses.index)]
    if (predictor.answer(rows).index != guessed).any():
        raise DemarcateError(
            'These rows were drawn to check another model: their "guess" is not this one\'s.',
            "Count with that model, or ask again with this one.",
        )
