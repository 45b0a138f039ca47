"""Counting a batch with a fitted model. The interval spans every explanation that fits."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.sampling import sampled
from demarcate.drift.alignment import Alignment
from demarcate.drift.confusion import ConfusionMatrix
from demarcate.drift.correction import corrected, correction
from demarcate.drift.count_table import CountTable
from demarcate.drift.estimate import Estimate
from demarcate.drift.explanations import Explanations
from demarcate.drift.sizes import FEWEST_ROWS, FITTED_ROWS, TALLIED_ROWS
from demarcate.errors import DemarcateError
from demarcate.prediction.summarising import summary_of, unadapted

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel

# An unexplained move of one spread may change a row's log odds by this much.
_LOG_ODDS_FOR_A_SPREAD = 0.5


def counts(model: "FittedModel", rows: np.ndarray) -> pd.DataFrame:
    """Return the table of `count`."""
    if np.isnan(rows).all():
        raise DemarcateError("No row has a value, so there is nothing to count.")
    share, low, high = estimate(model, rows)
    columns = {"rows": answered_rows(model, rows), "share": share, "low": low, "high": high}
    return CountTable(columns, index=pd.Index(model.classes, name="class"))


def learnt_among_checked(model: "FittedModel", rows: np.ndarray, checked: Any) -> np.ndarray:
    """Mask the labelled rows of the model's own fit, if `checked` has the labels of them all."""
    given = np.flatnonzero(Classes(model.classes).encode(checked, len(rows))[1] != UNLABELLED)
    is_learnt = np.zeros(len(rows), bool)
    for learnt in (np.intersect1d(given, model.labelled_rows).astype(int), given):
        is_learnt[learnt] |= model.was_trained_on(rows[learnt])
    return is_learnt


def answered_rows(model: "FittedModel", rows: np.ndarray) -> np.ndarray:
    """Return how many rows get each class. One that `answer` would refuse gets none."""
    is_answered = ~np.isnan(rows).all(axis=1) & ~model.rejects(rows)
    return np.bincount(model.likeliest(rows)[is_answered], minlength=len(model.classes))


def estimate(model: "FittedModel", rows: np.ndarray) -> Estimate:
    """Return each class's prevalence in a batch, with its 95% interval."""
    summary = summary_of(model)
    rows = model.inputs.cleaned(rows)
    if len(stuck := summary.reference.stuck_columns(sampled(rows, FITTED_ROWS))):
        rows = np.where(np.isin(np.arange(rows.shape[1]), stuck), np.nan, rows)
    known = _known_fractions(model, rows)
    unknown = 1 - known.mean()
    rows, known = rows[known > 0], known[known > 0]
    if not len(rows):
        classes = len(summary.prevalences)
        return Estimate(summary.prevalences, np.zeros(classes), np.ones(classes))
    found = _of_answered_rows(model, rows, known)
    if model.adaptation and (error := model.adaptation.label_error):
        found = found._replace(
            low=(found.low - error).clip(0), high=(found.high + error).clip(0, 1)
        )
    if not unknown:
        return found
    table = summary.confusion
    return table.with_unanswered(found, _tally(model, table, rows, known), unknown)


def _of_answered_rows(model: "FittedModel", rows: np.ndarray, known: np.ndarray) -> Estimate:
    summary = summary_of(model)
    table, trained = summary.confusion, summary.prevalences
    if len(rows) < FEWEST_ROWS:
        return table.estimate(_tally(model, table, rows, known), trained)
    some = sampled(rows, FITTED_ROWS)
    probabilities = model.in_blocks(some, model.trained_probabilities)
    steps = model.ensemble[0].inputs.correction
    explanations = Explanations.of(summary.reference, corrected(some, steps))
    drift = explanations.drift
    drift_fits = not drift.divergence.is_significant.any()
    if not drift_fits or model.learnt_from_labels:
        table = table.without_bins()

    as_segment = None
    if segment := explanations.segment:
        weighted = probabilities * trained / summary.priors
        weighted /= weighted.sum(axis=1, keepdims=True)
        own = _tally(model, table, rows, known)
        as_segment = table.estimate_of_segment(own, weighted, trained, segment.fraction)
        if segment.is_certain:
            return as_segment

    check = summary.check if drift_fits else None
    found = _with_new_prevalences(model, table, check, rows, known)
    # A drift too slight to show can still change the counts, so it is never ruled out.
    mapped = corrected(sampled(rows, TALLIED_ROWS), (*steps, *correction(drift, rows.shape[1])))
    weights = sampled(known, TALLIED_ROWS)
    as_drift = _with_new_prevalences(unadapted(model), table, check, mapped, weights)
    if drift_fits:
        found = found.spanning(as_drift.widened(drift.prevalence_variances()))
    else:
        typical = probabilities[explanations.is_typical]
        found = _beyond_explanations(found, typical, drift).spanning(as_drift)
    if rival := explanations.rival:
        variances = rival.prevalences / rival.effective_rows
        found = found.spanning(Estimate.around(rival.prevalences, variances))
    found = found.without_strays(probabilities, explanations.is_typical)
    if segment and as_segment:
        return as_segment.spanning(found) if segment.is_likeliest else found.spanning(as_segment)
    return found


def _with_new_prevalences(
    model: "FittedModel",
    table: ConfusionMatrix,
    check: ConfusionMatrix | None,
    rows: np.ndarray,
    weights: np.ndarray,
) -> Estimate:
    """Estimate the prevalences if they alone have changed, and `check` that by the reference."""
    summary = summary_of(model)
    found = table.estimate(_tally(model, table, rows, weights), summary.prevalences)
    if check is None:
        return found
    rows = corrected(sampled(rows, TALLIED_ROWS), model.ensemble[0].inputs.correction)
    cells = check.cells(summary.reference.probabilities(rows))
    tally = np.bincount(cells, sampled(weights, TALLIED_ROWS), check.counts.shape[1])
    return found.checked_by(check.estimate(tally, summary.prevalences))


def _beyond_explanations(found: Estimate, probabilities: np.ndarray, drift: Alignment) -> Estimate:
    """Widen an estimate for a batch that no explanation fits, by the rows that are in doubt."""
    # What is left over amounts to a move of so many spreads, in an unknown direction.
    spreads = np.sqrt(2 * drift.divergence.total)
    disputed = found.with_disputed(probabilities.argmax(axis=1), drift.class_chances.argmax(axis=0))
    return disputed.spanning(
        found.with_odds_in_doubt(probabilities, _LOG_ODDS_FOR_A_SPREAD * spreads)
    )


def _tally(
    model: "FittedModel", table: ConfusionMatrix, rows: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the weight of the rows in each of a table's cells."""
    cells = model.in_blocks(rows, lambda block: table.cells(model.trained_probabilities(block)))
    return np.bincount(cells, weights, table.counts.shape[1])


def _known_fractions(model: "FittedModel", rows: np.ndarray) -> np.ndarray:
    """Return how much of each row is known, by the importance of the columns that it has.

    Only gaps beyond those of the training rows count, since the model's mistakes include the rest.
    A value that is missing may be missing because of the row's class.
    """
    gaps = np.isnan(rows)
    importances = model.effects.importances if model.effects else np.ones(rows.shape[1])
    importances = (importances + 1e-12) / (importances + 1e-12).sum()
    rates = gaps.mean(axis=0)
    excess = np.maximum(rates - summary_of(model).gaps, 0) / np.maximum(rates, 1e-300)
    return np.where(gaps.all(axis=1), 0.0, (1 - gaps @ (importances * excess)).clip(0))
