"""Adapting a fitted model to a batch: the least change that the batch demands."""

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.columns import find_name
from demarcate.data.fitting.outliers import NO_LIMITS, without_wild_values
from demarcate.data.sampling import sample_rows, sampled
from demarcate.display import percent
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.alignment import Alignment
from demarcate.drift.correction import (
    class_shifts,
    correction,
    distance_moved,
    forward_map,
)
from demarcate.drift.divergence import FALSE_ALARMS
from demarcate.drift.explanations import Explanations, too_few_rows
from demarcate.drift.matching import with_new_prevalences
from demarcate.drift.moves import least_agreed, with_class_shifts, without_idle_moves
from demarcate.drift.sizes import FEWEST_ROWS, FITTED_ROWS
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.prediction.counting import answered_rows, estimate
from demarcate.prediction.summarising import has_drifted, summary_of, unadapted, weighted_priors
from demarcate.prediction.teaching import with_discriminant, with_prior_ratios

if TYPE_CHECKING:
    from demarcate.prediction.fitted_model import FittedModel


def adapted(
    model: "FittedModel", rows: np.ndarray, y: Any, lock: Collection[str], keep_priors: bool
) -> "FittedModel":
    """Return the model for a batch whose instrument or prevalences have drifted."""
    # Known priors outlast `keep_priors`, but those of an earlier batch do not.
    given_ratios = None if model.adaptation else model.prior_ratios
    base, summary = unadapted(model), summary_of(model)
    X, labels = _usable_rows(base, rows, y)
    locked, has_labels = locked_columns(base, lock), (labels != UNLABELLED).any()
    if model.learnt_from_labels and not has_labels and not has_drifted(model, rows):
        same = np.tile(answered_rows(model, rows), (2, 1))
        note = "The batch is like the one whose labels this model has learnt, so it stays as it is."
        return _described(model, rows=len(rows), answered=same, notes=(note,))
    width, classes = rows.shape[1], len(base.classes)
    found = Adaptation(
        base.inputs.features,
        base.classes.tolist(),
        len(rows),
        np.eye(width),
        np.zeros(width),
        np.zeros((classes, width)),
        np.tile(summary.prevalences, (2, 1)),
        np.zeros((2, classes), int),
        axes=base.inputs.axes,
    )
    result = replace(base, adaptation=found)
    if model.learnt_from_labels:
        result = _noted(result, "What an earlier batch's labels taught this model was dropped.")
    if len(stuck := summary.reference.stuck_columns(X)):
        names = listed(base.inputs.features[j] for j in stuck)
        result = _noted(result, f"{names}: the batch has one value there, as from a stuck sensor.")
    # Any change in a locked column is real, so it says nothing about the drift of the others.
    is_hidden = np.isin(np.arange(width), np.r_[locked, stuck])
    result, is_explained = _explained(result, X, np.where(is_hidden, np.nan, X), labels)
    if _contradict(result, X, labels):
        error = np.mean((result.likeliest(X) != labels)[labels != UNLABELLED])
        note = f"It still mistakes {percent(error)} of the labelled rows. Fit a new model to them."
        result = _described(_noted(result, note), label_error=float(error))
    if is_explained and not keep_priors:
        result = _with_new_priors(result, rows)
    else:
        result = replace(result, prior_ratios=given_ratios)
    before = replace(base, prior_ratios=given_ratios)
    answered = [answered_rows(each, rows) for each in (before, result)]
    return _described(result, answered=np.array(answered))


def _usable_rows(model: "FittedModel", rows: np.ndarray, y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return a sample of the rows that have a value, and of the labelled ones, and their labels."""
    found, labels = Classes(model.classes).encode(y, len(rows))
    if unknown := found[len(model.classes) :]:
        raise DemarcateError(
            f"The model has no class {listed(map(str, unknown))}, and adapting cannot add one. "
            "Fit again with those rows."
        )
    labelled = sampled(np.flatnonzero(labels != UNLABELLED), FITTED_ROWS)
    chosen = np.union1d(sample_rows(len(rows), FITTED_ROWS), labelled)
    # By the batch's own range: the training rows' limits would cut off a large offset.
    X = without_wild_values(rows[chosen].astype(np.float64), labels[chosen])
    has_values = ~np.isnan(X).all(axis=1)
    return X[has_values], labels[chosen][has_values]


def locked_columns(model: "FittedModel", names: Collection[str]) -> np.ndarray:
    """Return the positions of some features. A column stands for every axis that is made of it."""
    axes = model.inputs.axes
    on = {name: [x for x in axes if name in (x, *axes[x].columns)] for name in names}
    features = dict.fromkeys(x for name, own in on.items() for x in own or [name])
    if missing := [x for x in features if find_name(x, model.inputs.features) is None]:
        raise DemarcateError(
            f"The model has no column {listed(missing)} to lock. Use: {listed(axes, 30)}."
        )
    return np.array([find_name(x, model.inputs.features) for x in features], int)


def _explained(
    model: "FittedModel", X: np.ndarray, visible: np.ndarray, labels: np.ndarray
) -> tuple["FittedModel", bool]:
    """Return the model for the `visible` part of some rows, and whether its priors may follow."""
    reference, has_labels = summary_of(model).reference, (labels != UNLABELLED).any()
    if len(X) < FEWEST_ROWS and not has_labels:
        return _noted(model, too_few_rows(len(X))), False
    # The rows of a class that the reference lacks would be taken for a drift of the others.
    classes = np.where(labels == UNLABELLED, model.likeliest(X), labels)
    was_seen = summary_of(model).confusion.counts[classes].any(axis=1) | (labels != UNLABELLED)
    is_undescribed = was_seen & ~np.isin(classes, reference.mixture.owners)
    if is_undescribed.sum() >= FEWEST_ROWS or (is_undescribed & (labels != UNLABELLED)).any():
        names = listed(map(str, model.classes[np.unique(classes[is_undescribed])]))
        model = _noted(model, f"Training had too few rows of {names} to follow a drift.")
        if not has_labels:
            return model, False
        unmoved = with_new_prevalences(reference, reference.sample(visible, labels))
        return with_discriminant(model, unmoved, X, labels), True
    explanations = Explanations.of(reference, visible, labels)
    segment = explanations.segment
    if segment and segment.is_likeliest and not _contradict(model, X, labels):
        column = quoted(model.inputs.features[segment.column])
        note = f"The rows look like training rows chosen by {column}, so nothing was changed."
        return _noted(model, note), False
    return _followed(model, explanations, X, labels), explanations.rival is None


def _followed(
    model: "FittedModel", explanations: Explanations, X: np.ndarray, labels: np.ndarray
) -> "FittedModel":
    """Return the model with the moves that the rows and their labels demand."""
    if not explanations.is_typical.all():
        strays = percent(1 - explanations.is_typical.mean())
        model = _noted(model, f"{strays} of the rows lie far from every class, and were ignored.")
        X, labels = X[explanations.is_typical], labels[explanations.is_typical]
    before = explanations.unmoved.divergence
    model = _described(model, misfit_before=before.worst, misfit_after=before.worst)
    if not before.is_significant.any() and not _contradict(model, X, labels):
        return model
    if explanations.rival is not None and (labels == UNLABELLED).all():
        note = "The classes match the batch in two ways, so nothing was changed."
        return _noted(model, f"{note} A few labelled rows of each class would decide.")
    drift = explanations.drift
    if not drift.divergence.is_significant.any():
        moved = _aligned(model, without_idle_moves(drift, explanations.unmoved))
        if not _contradict(moved, X, labels):
            return moved
    # No one map explains the batch, so its classes have moved in their own ways.
    shifted = with_class_shifts(drift) if drift.free.any() else drift
    if (labels != UNLABELLED).any():
        return with_discriminant(_aligned(model, shifted), shifted, X, labels)
    drift = replace(shifted, shifts=None)
    rivals = [_aligned(model, each) for each in (least_agreed(drift), drift, shifted)]
    return min(rivals, key=lambda rival: _confusion(rival, X))


def _confusion(model: "FittedModel", X: np.ndarray) -> float:
    """Return the mean entropy of a model's answers, plus the divergence of their mean.

    It is low if the borders lie between the batch's clusters and no class has swallowed another
    (regularised information maximisation; Gomes, Krause and Perona, 2010).
    """
    probabilities = model.in_blocks(X, model.trained_probabilities)
    divergence = scipy.special.rel_entr(probabilities.mean(axis=0), summary_of(model).priors).sum()
    return float(scipy.special.entr(probabilities).sum(axis=1).mean() + divergence)


def _contradict(model: "FittedModel", X: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether the model mistakes more of the labelled rows than its training explains."""
    known = labels != UNLABELLED
    if not known.any():
        return False
    mistakes = np.count_nonzero(model.likeliest(X[known]) != labels[known])
    rate = summary_of(model).confusion.error_rates[labels[known]].mean()
    return bool(mistakes and scipy.special.bdtrc(mistakes - 1, known.sum(), rate) < FALSE_ALARMS)


def _aligned(model: "FittedModel", alignment: Alignment) -> "FittedModel":
    """Return the model whose members first undo that drift."""
    width = len(model.inputs.features)
    steps, (matrix, offset) = correction(alignment, width), forward_map(alignment, width)
    class_moves, limits = class_shifts(alignment, width) @ matrix.T, summary_of(model).limits
    if limits is not None and steps:
        limits = _moved_limits(limits, matrix, offset, class_moves)
    model = replace(
        model,
        inputs=replace(model.inputs, limits=limits),
        ensemble=tuple(replace(x, inputs=x.inputs.corrected(steps)) for x in model.ensemble),
        lock_network=model.lock_network and model.lock_network.corrected(steps),
    )
    return _described(
        model,
        matrix=matrix,
        offset=offset,
        class_moves=class_moves,
        misfit_after=alignment.divergence.worst,
        distance=distance_moved(alignment),
    )


def _with_new_priors(model: "FittedModel", rows: np.ndarray) -> "FittedModel":
    """If the prevalences have clearly changed, move the priors to the near ends of their intervals.

    A rare class may be just the tail of a large one. Its count is then uncertain, and a prior that
    trusted it would let the class swallow its neighbour.
    """
    trained, counted = summary_of(model).prevalences, estimate(model, rows)
    # A class that was not found may still be there, and must remain a possible answer.
    nearest = np.clip(trained, counted.low, np.maximum(counted.high, 1 / len(rows)))
    # The interval reaches two standard errors, and a change has to reach three.
    if (np.abs(nearest - trained) <= np.abs(counted.share - nearest) / 2).all():
        return model
    nearest /= nearest.sum()
    ratios = weighted_priors(model, nearest) / model.trained_priors
    return _described(with_prior_ratios(model, ratios), prevalences=np.array([trained, nearest]))


def _noted(model: "FittedModel", note: str) -> "FittedModel":
    assert model.adaptation
    return _described(model, notes=(*model.adaptation.notes, note))


def _described(model: "FittedModel", **changes: Any) -> "FittedModel":
    assert model.adaptation
    return replace(model, adaptation=replace(model.adaptation, **changes))


def _moved_limits(
    limits: np.ndarray, matrix: np.ndarray, offset: np.ndarray, class_moves: np.ndarray
) -> np.ndarray:
    """Return the smallest box that holds the image of a box, for every class."""
    with np.errstate(over="ignore", invalid="ignore"):
        ends = np.sort(limits[:, None] * matrix, axis=0).sum(axis=2) + offset
    ends += [class_moves.min(axis=0), class_moves.max(axis=0)]
    return np.clip(ends, *NO_LIMITS)
