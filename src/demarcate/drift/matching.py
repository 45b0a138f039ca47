"""Matching a batch to the reference: the starts of EM, and how much the batch is worth."""

from dataclasses import replace

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.drift.alignment import Alignment
from demarcate.drift.confusion import likeliest_prevalences
from demarcate.drift.divergence import DECISIVE, NOTABLE
from demarcate.drift.reference import Reference, ScaledRows, column_means
from demarcate.drift.sizes import FITTED_ROWS, STEPS, TRIAL_ROWS, TRIAL_STEPS

# This part of a batch's divergence counts as noise. The classes' own shifts can take the rest.
# Labels are better witnesses, so beside them the unlabelled rows are trusted less.
_OVERDISPERSION, _OVERDISPERSION_BESIDE_LABELS = 0.1, 0.5
# Two columns may turn if their spreads are within this factor, as for two axes of one instrument.
_LIKE_UNITS = 4.0


def with_new_prevalences(reference: Reference, sample: ScaledRows) -> Alignment:
    """Fit the prevalences alone."""
    start = Alignment.unmoved(reference, sample, _independent_rows(reference, sample))
    # The densities stay as they are, so each step only weighs the responsibilities anew.
    ratios = start.class_chances / start.prevalences[:, None]
    prevalences = likeliest_prevalences(ratios, np.ones(len(sample.Z)), start.prevalences)
    return replace(start, prevalences=prevalences)


def likeliest_drift(unmoved: Alignment, may_turn: bool) -> tuple[Alignment, Alignment | None]:
    """Fit the free columns from several starts. Return the best, and any rival that ties."""
    if not unmoved.free.any():
        return unmoved, None
    thinned, has_changed = unmoved.sample.thinned(TRIAL_ROWS), unmoved.divergence.is_significant
    trial = replace(unmoved, sample=thinned, effective_rows=len(thinned.Z) / 2)
    # Rows that lie about where they should are not matched afresh, which could exchange classes.
    is_far = unmoved.divergence.worst > 2 * NOTABLE
    trials = _ranked([trial, _with_matched_moments(trial, has_changed)] if is_far else [trial])
    if is_far and trials[0].prevalences.max() > 0.5 and trials[0].divergence.worst < NOTABLE:
        # A batch that is mostly one cluster could be any class, wherever that was.
        classes = np.unique(trial.mixture.owners)
        trials = _ranked([*trials, *(_as_one_class(trial, label) for label in classes)])
    best = _on_all_rows(trials[0], unmoved.sample)
    if may_turn and _may_turn(best) and has_changed[:2].any():
        angles = np.radians(np.arange(-165, 180, 30) if is_far else [-15, 15])
        turns = _ranked([_with_matched_means(trial.turned(angle)) for angle in angles])
        turned = _with_best_turn(_on_all_rows(turns[0], unmoved.sample))
        if _is_needed(turned, best):
            return turned, _rival(turns)
    return best, _rival(trials)


def _independent_rows(reference: Reference, sample: ScaledRows) -> float:
    """Return what a sample is worth if the reference, itself a sample, has no other flaw."""
    return 1 / (1 / min(len(sample.Z), FITTED_ROWS) + 1 / reference.rows)


def _effective_rows(alignment: Alignment) -> float:
    """Return what a sample is worth, given its overdispersion (Wedderburn, 1974)."""
    excess = alignment.divergence.total / max(alignment.mixture.means.size, 1)
    has_labels = (alignment.sample.labels != UNLABELLED).any()
    excess *= _OVERDISPERSION_BESIDE_LABELS if has_labels else _OVERDISPERSION
    return 1 / (1 / _independent_rows(alignment.reference, alignment.sample) + excess)


def _is_needed(turned: Alignment, straight: Alignment) -> bool:
    """Tell whether a turn explains the batch, and does not merely mend some of its divergence."""
    straight = replace(straight, effective_rows=turned.effective_rows)
    is_likelier = turned.log_posterior - straight.log_posterior > DECISIVE
    return is_likelier and turned.divergence.worst < max(NOTABLE, straight.divergence.worst / 4)


def _rival(ranked: list[Alignment]) -> Alignment | None:
    """Return a fit that is about as likely as the first, and gives most rows other classes."""
    first, *others = ranked
    answers = first.class_chances.argmax(axis=0)
    for other in others:
        is_close = first.log_posterior - other.log_posterior < DECISIVE
        if is_close and np.mean(other.class_chances.argmax(axis=0) != answers) > 0.5:
            return other
    return None


def _ranked(starts: list[Alignment]) -> list[Alignment]:
    return sorted((x.fitted(TRIAL_STEPS) for x in starts), key=lambda x: -x.log_posterior)


def _on_all_rows(trial: Alignment, sample: ScaledRows) -> Alignment:
    """Fit a trial to the whole sample, with the weight that its divergence leaves that."""
    for steps in TRIAL_STEPS, STEPS:
        trial = replace(trial, sample=sample)
        trial = replace(trial, effective_rows=_effective_rows(trial)).fitted(steps)
    return trial


def _may_turn(straight: Alignment) -> bool:
    """Tell whether the first two columns have like units, and hold much of what is unexplained."""
    scales, left = straight.reference.scaling.scale[:2], straight.divergence.by_column
    has_like_units = straight.free[:2].sum() == 2 and scales.max() < _LIKE_UNITS * scales.min()
    return bool(has_like_units and left[2:].sum() < 4 * max(left[:2].sum(), NOTABLE))


def _with_matched_moments(start: Alignment, columns: np.ndarray) -> Alignment:
    """Return the start that gives some columns the training rows' means and spreads."""
    spreads = np.ma.masked_invalid(start.sample.Z).std(axis=0).filled(0)
    gains = 1 / np.where(start.free & columns & (spreads > 0), spreads, 1)
    return _with_matched_means(replace(start, gains=gains), columns)


def _with_matched_means(start: Alignment, columns: np.ndarray | bool = True) -> Alignment:
    means = column_means(start.sample.Z)
    offsets = np.where(start.free & columns, -start.gains * means, 0.0)
    return replace(start, offsets=offsets, prevalences=start.reference.prevalences)


def _as_one_class(start: Alignment, label: int) -> Alignment:
    """Return the start that moves the whole batch onto one class."""
    matched, is_own = _with_matched_means(start), np.arange(len(start.prevalences)) == label
    centre = start.mixture.centres(len(is_own))[label]
    prevalences = is_own + start.prevalences / len(start.sample.Z)
    return replace(matched, offsets=matched.offsets + centre * start.free, prevalences=prevalences)


def _with_best_turn(near: Alignment) -> Alignment:
    """Refine a turn between its neighbours on the grid of starts."""

    def cost(angle: float) -> float:
        return -near.turned(angle).fitted(3).log_posterior

    for reach in np.radians([20, 5]):
        bounds = near.turn - reach, near.turn + reach
        best = scipy.optimize.minimize_scalar(cost, bounds=bounds, options={"xatol": reach / 20})
        near = near.turned(float(best.x)).fitted(STEPS)
    return near
