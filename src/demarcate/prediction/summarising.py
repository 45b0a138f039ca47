"""A fitted model's summary of its training rows, and the checks of a batch against it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.packed_rows import row_blocks
from demarcate.data.sampling import sampled
from demarcate.data.training_set import TrainingSet
from demarcate.drift.correction import corrected
from demarcate.drift.divergence import NOTABLE
from demarcate.drift.matching import with_new_prevalences
from demarcate.drift.sizes import TRIAL_ROWS
from demarcate.drift.training_summary import HeldOut, TrainingSummary
from demarcate.prediction.deferred import Deferred

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel

Fitted = TypeVar("Fitted", bound="FittedModel")

# Smaller batches are answered without the cost of a check.
_FEWEST_ROWS_TO_NOTICE = 50
_CHECKED_COLUMNS = 8


def summarise(
    model: "FittedModel", data: TrainingSet, held_out: HeldOut | None = None
) -> TrainingSummary:
    """Return a summary of a model's training rows."""
    columns = np.unique(np.concatenate([x.inputs.encoding.sources for x in model.ensemble]))
    if model.plan:
        columns = np.union1d(
            columns, [*map(model.inputs.features.index, model.plan.sketch.features)]
        )
    numbers = np.setdiff1d(np.arange(data.X.shape[1]), list(model.inputs.categories))
    if len(numbers) == 2:
        # Of a pair that may turn, even the column that the model ignores is needed.
        columns = np.union1d(columns, numbers)
    if model.effects:
        columns = columns[np.argsort(-model.effects.importances[columns], kind="stable")]
    fitted = 0 if model.settings.keeps_start else model.size
    return TrainingSummary.of(
        lambda X: model.in_blocks(X, model.trained_probabilities),
        data,
        columns,
        model.inputs.categories,
        model.inputs.limits,
        fitted,
        held_out,
    )


def checksum(model: "FittedModel", X: np.ndarray, rows: np.ndarray) -> int:
    """Return a number that tells some rows of X from others, but not their order or any value."""
    total, columns = len(rows), np.array(model.inputs.used[:_CHECKED_COLUMNS], int)
    for block in row_blocks(len(rows)):
        values = X[np.ix_(rows[block], columns)]
        with np.errstate(over="ignore"):
            total += int(np.nan_to_num(values.astype(np.float32)).view(np.uint32).sum())
    return total % 2**32


def with_reference(model: Fitted, rows: np.ndarray, y: Any) -> Fitted:
    """Return the model with a new summary. Without y, its own answers stand in."""
    before, classes = model.training_summary, Classes(model.classes)
    if model.adaptation:
        model = unadapted(model)
    labels = classes.encode(y, len(rows))[1]
    labels[labels >= len(classes)] = UNLABELLED
    order = np.argsort(labels, kind="stable")
    summary = summarise(
        model, TrainingSet(model.inputs.cleaned(rows), labels, None, classes, order)
    )
    # What the model's probabilities assume was settled by its fit, and not by these rows.
    priors = before.priors if before else weighted_priors(model, summary.prevalences)
    return replace(model, deferred_summary=Deferred(replace(summary, priors=priors)))


def has_drifted(model: "FittedModel", rows: np.ndarray) -> bool:
    """Tell whether a batch as a whole lies elsewhere than the model expects."""
    summary = model.training_summary if len(rows) >= _FEWEST_ROWS_TO_NOTICE else None
    if summary is None or summary.reference.rows < _FEWEST_ROWS_TO_NOTICE:
        return False
    rows = sampled(rows, 2 * TRIAL_ROWS)
    # The model takes a wild value for a gap. Only a column that is mostly wild has drifted.
    wild = model.inputs.implausible(rows)
    rows = np.where(wild & (wild.mean(axis=0) < 0.5), np.nan, rows)
    sample = summary.reference.sample(corrected(rows, model.ensemble[0].inputs.correction))
    divergence = with_new_prevalences(summary.reference, sample).divergence
    known = model.adaptation.misfit_after if model.adaptation else 0.0
    return divergence.worst > NOTABLE + 2 * known


def typicality(model: "FittedModel", rows: np.ndarray) -> np.ndarray:
    """Return a p-value for each row under the nearest component of the training summary."""
    reference, steps = summary_of(model).reference, model.ensemble[0].inputs.correction
    return model.in_blocks(rows, lambda block: reference.typicality(corrected(block, steps)))


def is_grid(rows: np.ndarray) -> bool:
    """Tell whether the rows are a mesh, as for a plot of the regions, and so no batch at all."""
    levels = [len(pd.unique(column)) for column in rows.T]
    return max(levels) < math.prod(levels) == len(rows)


def summary_of(model: "FittedModel") -> TrainingSummary:
    """Return a model's training summary, or say how to give it one."""
    model.check_reference()
    assert model.training_summary
    return model.training_summary


def unadapted(model: Fitted) -> Fitted:
    """Return the model as it was fitted, without any correction or new priors."""
    ensemble, weight = model.ensemble, model.adaptation.label_weight if model.adaptation else 0.0
    if weight:
        ensemble = tuple(
            replace(x, blend_weight=x.blend_weight / (1 - weight)) for x in ensemble[:-1]
        )
    return replace(
        model,
        inputs=replace(model.inputs, limits=summary_of(model).limits),
        ensemble=tuple(replace(x, inputs=x.inputs.corrected(())) for x in ensemble),
        lock_network=model.lock_network and model.lock_network.corrected(()),
        adaptation=None,
        prior_ratios=None,
    )


def weighted_priors(model: "FittedModel", prevalences: np.ndarray) -> np.ndarray:
    """Return the priors that a fit would learn from rows with these prevalences."""
    if isinstance(weights := model.settings.class_weight, Mapping):
        prevalences = prevalences * Classes(model.classes).per_class(
            weights, "class_weight", default=1.0
        )
    elif weights == "balanced":
        prevalences = np.ones(len(prevalences))
    return (prevalences / prevalences.sum()).clip(1e-12)
