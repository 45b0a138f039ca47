"""What a fitted model does with a whole batch: notice its drift, adapt to it and count it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
import scipy

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.fitting.outliers import NO_LIMITS
from demarcate.data.sampling import sampled
from demarcate.data.training_set import TrainingSet
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.count_table import CountTable
from demarcate.drift.counting import Shares
from demarcate.drift.matching import MOST_ROWS
from demarcate.drift.misfit import FEWEST_ROWS_TO_NOTICE, ROWS_TO_NOTICE, drift
from demarcate.drift.record import HeldOut, TrainingRecord
from demarcate.drift.student import StudentMixture
from demarcate.errors import DemarcateError, listed

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel

Fitted = TypeVar("Fitted", bound="FittedModel")

# How often sampling alone may make the shares of a batch seem new.
_FALSE_ALARMS = 0.002
_MOST_COLUMNS_KEPT_IF_IDLE = 3
# After a map, a class's mistakes are known as well as this many rows would tell, plus its own in
# the batch.
_KNOWN_ROWS = 30
# The doubt for each nat by which a batch is off. A drift may run straight across the boundaries,
# whereas what is left after a map is spread over all shapes and directions.
_DOUBT_FOR_DRIFT, _DOUBT_FOR_MISFIT = 2.0, 0.1


def summarised(model: Fitted, data: TrainingSet, held_out: HeldOut | None = None) -> Fitted:
    """Return the model with a summary of these training rows."""
    numbers = np.setdiff1d(np.arange(data.X.shape[1]), list(model.inputs.categories))
    if len(numbers) > _MOST_COLUMNS_KEPT_IF_IDLE:
        # Of a pair that may turn, even the column that the model ignores is needed.
        used = np.concatenate([member.inputs.encoding.sources for member in model.ensemble])
        numbers = np.intersect1d(numbers, used)
    if model.effects:
        numbers = numbers[np.argsort(-model.effects.importances[numbers], kind="stable")]
    fitted = 0 if model.settings.keeps_start else model.size
    summary = TrainingRecord.of(
        lambda X: model.in_blocks(X, model.trained_probabilities),
        data,
        numbers,
        model.inputs.limits,
        fitted,
        held_out,
    )
    return replace(model, training_summary=summary)


def with_reference(model: Fitted, rows: np.ndarray, y: Any) -> Fitted:
    """Return the model with a new summary. Without y, its own answers stand in."""
    before, classes = model.training_summary, Classes(model.classes)
    if model.adaptation:
        model = _moved(model, None)
    labels = classes.encode(y, len(rows))[1]
    labels[labels >= len(classes)] = UNLABELLED
    order = np.argsort(labels, kind="stable")
    model = summarised(model, TrainingSet(model.inputs.cleaned(rows), labels, None, classes, order))
    # What the model's probabilities assume was settled by its fit, and not by these rows.
    summary = _summary(model)
    priors = before.priors if before else _weighted(model, summary.shares)
    return replace(model, training_summary=replace(summary, priors=priors))


def adapted(model: Fitted, rows: np.ndarray, y: Any) -> Fitted:
    """Return the model for a batch whose instrument or class shares have drifted."""
    record = _summary(model)
    found, labels = Classes(model.classes).encode(y, len(rows))
    if unknown := found[len(model.classes) :]:
        raise DemarcateError(
            f"The model has no class {listed(map(str, unknown))}, and adapting cannot add one. "
            "Fit again with those rows."
        )
    adaptation = Adaptation.fit(
        record.reference, rows, labels, model.inputs.features, model.classes.tolist(), record.shares
    )
    adaptation = replace(adaptation, axes=model.inputs.axes)
    moved = _moved(model, adaptation)
    counted = _shares(moved, rows)[1]
    alarm = scipy.special.ndtri(1 - _FALSE_ALARMS / 2 / len(record.shares))
    # The training rows' shares are a sample too.
    trained = max(record.overlap.counts.sum(), record.reference.rows if record.reference else 1)
    errors = np.sqrt(counted.error**2 + record.shares * (1 - record.shares) / trained)
    differ = (np.abs(counted.share - record.shares) > alarm * errors).any()
    if not differ and (model.prior_ratios is None or model.adaptation):
        return moved
    # A class that was not found may still be there, and must remain a possible answer.
    shares = np.maximum(counted.share, counted.high / 4 + 0.1 / len(rows))
    adaptation = replace(adaptation, batch_shares=shares / shares.sum())
    ratios = _weighted(model, shares) / model.trained_priors
    return replace(moved, adaptation=adaptation, prior_ratios=ratios)


def counts(model: "FittedModel", rows: np.ndarray) -> pd.DataFrame:
    """Return the table of `count`."""
    answered, (share, low, high, _) = _shares(model, rows)
    columns = {"rows": answered, "share": share, "low": low, "high": high}
    return CountTable(columns, index=pd.Index(model.classes, name="class"))


def has_drifted(model: "FittedModel", rows: np.ndarray) -> bool:
    """Tell whether a batch as a whole lies elsewhere than the model expects."""
    return _drift(model, rows) > 0


def typicality(model: "FittedModel", rows: np.ndarray) -> np.ndarray:
    """Return a p-value for each row under the nearest component of the training summary."""
    if (reference := _summary(model).reference) is None:
        return np.ones(len(rows))
    mixture = _expected(model)
    return model.in_blocks(rows, lambda x: reference.typicality(reference.standard(x), mixture))


def is_grid(rows: np.ndarray) -> bool:
    """Tell whether the rows are a mesh, as for a plot of the regions, and so no batch at all."""
    return math.prod(len(pd.unique(column)) for column in rows.T) == len(rows)


def _summary(model: "FittedModel") -> TrainingRecord:
    model.check_reference()
    assert model.training_summary
    return model.training_summary


def _expected(model: "FittedModel") -> StudentMixture:
    """Return the mixture that a model's rows should follow."""
    reference, state = _summary(model).reference, model.adaptation and model.adaptation.alignment
    assert reference
    return state.in_batch if state else reference.mixture


def _moved(model: Fitted, adaptation: Adaptation | None) -> Fitted:
    """Return the model whose members first undo that drift."""
    limits, steps = _summary(model).limits, adaptation.steps() if adaptation else ()
    if limits is not None and adaptation and steps:
        limits = _moved_limits(limits, *adaptation.forward())
    return replace(
        model,
        inputs=replace(model.inputs, limits=limits),
        ensemble=tuple(replace(x, inputs=x.inputs.corrected(steps)) for x in model.ensemble),
        lock_network=model.lock_network and model.lock_network.corrected(steps),
        adaptation=adaptation,
        prior_ratios=None,
    )


def _shares(model: "FittedModel", table: np.ndarray) -> tuple[np.ndarray, Shares]:
    """Return the number of rows that each class is given, and the corrected shares."""
    record, classes = _summary(model), len(model.classes)
    # A row without any value says nothing, and would count toward the commonest class.
    if (empty := np.isnan(table).all(axis=1)).all():
        raise DemarcateError("No row has a value, so there is nothing to count.")
    table = table[~empty] if empty.any() else table

    def placed(rows: np.ndarray) -> np.ndarray:
        probabilities = model.trained_probabilities(rows)
        found = [
            model.reweighted(probabilities).argmax(axis=1),
            record.overlap.cells(probabilities),
        ]
        if record.check and (reference := record.reference):
            second = reference.probabilities(reference.standard(rows), _expected(model))
            found.append(record.check.cells(second))
        return np.column_stack(found)

    answers, *cells = model.in_blocks(table, placed).T
    rows = np.bincount(answers, minlength=classes)
    doubt = np.full(classes, _DOUBT_FOR_DRIFT * _drift(model, table) + _new_gaps(model, table) ** 2)
    if (adaptation := model.adaptation) and adaptation.moved:
        # The map is only as sure as the rows that it was fitted to, and as it fits them.
        doubt += 1 / (min(adaptation.rows, MOST_ROWS) * rows / len(table) + _KNOWN_ROWS)
        doubt += adaptation.misfit_after * _DOUBT_FOR_MISFIT
    first, *second = (
        overlap.shares(np.bincount(own, minlength=overlap.counts.shape[1]), record.shares, doubt)
        for overlap, own in zip(filter(None, [record.overlap, record.check]), cells, strict=True)
    )
    return rows, first.checked_by(*second) if second else first


def _drift(model: "FittedModel", table: np.ndarray) -> float:
    reference = model.training_summary and model.training_summary.reference
    if not reference or min(len(table), reference.rows) < FEWEST_ROWS_TO_NOTICE:
        return 0.0
    known = model.adaptation.misfit_after if model.adaptation else 0.0
    rows = sampled(table, ROWS_TO_NOTICE)
    # The model takes a wild value for a gap. Only a column that is mostly wild has drifted.
    wild = model.inputs.implausible(rows)
    rows = np.where(wild & (wild.mean(axis=0) < 0.5), np.nan, rows)
    return drift(reference, _expected(model), rows, known)


def _new_gaps(model: "FittedModel", table: np.ndarray) -> float:
    """Return by how much more a batch lacks values than training did, weighted by importance.

    Such rows are mistaken for other classes in ways that the record has not seen.
    """
    rows = model.inputs.cleaned(sampled(table, MOST_ROWS))
    more = np.maximum(np.isnan(rows).mean(axis=0) - _summary(model).gaps, 0)
    return float(more @ model.effects.importances if model.effects else more.mean())


def _weighted(model: "FittedModel", shares: np.ndarray) -> np.ndarray:
    """Return the priors that a fit would learn from rows with these shares."""
    if isinstance(weights := model.settings.class_weight, Mapping):
        shares = shares * Classes(model.classes).per_class(weights, "class_weight", default=1.0)
    elif weights == "balanced":
        shares = np.ones(len(shares))
    return (shares / shares.sum()).clip(1e-12)


def _moved_limits(limits: np.ndarray, matrix: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Return the smallest box that holds the image of a box."""
    with np.errstate(over="ignore", invalid="ignore"):
        ends = np.sort(limits[:, None] * matrix, axis=0).sum(axis=2) + offset
    return np.clip(ends, *NO_LIMITS)
