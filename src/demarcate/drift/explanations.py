"""The three usual explanations of a batch: new prevalences, a segment of the rows, and drift."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.display import counted
from demarcate.drift.alignment import Alignment
from demarcate.drift.confusion import likeliest_prevalences
from demarcate.drift.discriminant import CENTRE_ROWS
from demarcate.drift.divergence import DECISIVE, FALSE_ALARMS, NOTABLE
from demarcate.drift.landmarks import agreed_fractions
from demarcate.drift.reference import Reference, Sample
from demarcate.drift.segments import Segment, likeliest_segment
from demarcate.drift.sizes import FEWEST_ROWS, FITTED_ROWS, STEPS, TRIAL_ROWS, TRIAL_STEPS
from demarcate.drift.student import StudentMixture, gaussian_tail

# This part of a batch's divergence counts as noise. The classes' own shifts can take the rest.
# Labels are better witnesses, so beside them the unlabelled rows are trusted less.
_OVERDISPERSION, _OVERDISPERSION_BESIDE_LABELS = 0.1, 0.5
# Two columns may turn if their spreads are within this factor, as for two axes of one instrument.
_LIKE_UNITS = 4.0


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
        free = np.fmax.reduce(sample.Z) > np.fmin.reduce(sample.Z)
        drift, rival = (
            _best_drift(replace(unmoved, free=free), may_turn) if free.any() else (unmoved, None)
        )
        unmoved, is_typical = (
            replace(unmoved, effective_rows=drift.effective_rows),
            np.ones(len(X), bool),
        )
        segment = likeliest_segment(X, unmoved, drift)
        if trimmed := _without_strays(replace(unmoved, free=free), drift):
            (drift, is_typical), rival = trimmed, None
            unmoved = with_new_prevalences(reference, drift.sample)
        return cls(unmoved, drift, rival, is_typical, segment)


def too_few_rows(rows: int) -> str:
    """Say why nothing was changed."""
    return f"{counted(rows, 'usable row')} cannot show what has moved, so nothing was changed."


def with_new_prevalences(reference: Reference, sample: Sample) -> Alignment:
    """Fit the prevalences alone."""
    start = Alignment.unmoved(reference, sample, _independent_rows(reference, sample))
    # The densities stay as they are, so each step only weighs the responsibilities anew.
    ratios = start.class_chances / start.prevalences[:, None]
    prevalences = likeliest_prevalences(ratios, np.ones(len(sample.Z)), start.prevalences)
    return replace(start, prevalences=prevalences)


def without_idle_moves(drift: Alignment, unmoved: Alignment) -> Alignment:
    """Put back the columns that need no move, and fit the others again."""
    # Where classes overlap, a move can pass for new prevalences. Those win the tie, by BIC.
    demanded = drift.free & unmoved.divergence.is_significant
    least = replace(unmoved, free=demanded).fitted(STEPS)
    cost_of_others = np.log1p(drift.effective_rows) * (
        (drift.free & ~demanded).sum() + bool(drift.turn)
    )
    if drift.log_posterior - least.log_posterior < cost_of_others:
        drift = least
    while drift.free.any():
        evidence = drift.evidence_by_column()
        # Evidence that is worth no more than a bare mention leaves the column to its prior.
        if not (idle := drift.free & (evidence < -DECISIVE / 3)).any():
            break
        drift = drift.with_only(drift.free & ~idle).fitted(STEPS)
    return drift


def with_class_shifts(drift: Alignment) -> Alignment:
    """Let each class move by itself as well."""
    classes, labels = len(drift.prevalences), drift.sample.labels
    shifts = np.zeros((classes, len(drift.gains)))
    centres = drift.mixture.ownership(classes) * drift.mixture.weights @ drift.mixture.means
    # Labelled rows show where their classes have gone, however far that is.
    for label in np.unique(labels[labels != UNLABELLED]):
        residuals = np.nan_to_num(drift.mapped[labels == label] - centres[label])
        shifts[label] = residuals.sum(axis=0) / (len(residuals) + CENTRE_ROWS)
    return replace(drift, shifts=shifts).fitted(STEPS)


def least_agreed(drift: Alignment) -> Alignment:
    """Shrink each column's move by how much the classes disagree about it."""
    mixture, classes = drift.mixture, len(drift.prevalences)
    weights, ownership = drift.found.responsibilities, mixture.ownership(classes)
    present = weights @ ~np.isnan(drift.mapped)
    rows = ownership @ present + 1e-9
    moves = ownership @ weights @ np.nan_to_num(drift.mapped - drift.sample.Z) / rows
    residuals = ownership @ (weights @ np.nan_to_num(drift.mapped) - present * mixture.means) / rows
    # Each class is one witness, once it has rows enough to place it.
    votes = rows / (rows + FEWEST_ROWS)
    kept = agreed_fractions((votes * moves**2).sum(axis=0), (votes * residuals**2).sum(axis=0))
    gains, offsets = 1 + kept * (drift.gains - 1), kept * drift.offsets
    return replace(drift, gains=gains, offsets=offsets, shifts=None)


def _independent_rows(reference: Reference, sample: Sample) -> float:
    """Return what a sample is worth if the reference, itself a sample, has no other flaw."""
    return 1 / (1 / min(len(sample.Z), FITTED_ROWS) + 1 / reference.rows)


def _effective_rows(alignment: Alignment) -> float:
    """Return what a sample is worth, given its overdispersion (Wedderburn, 1974)."""
    excess = alignment.divergence.total / max(alignment.mixture.means.size, 1)
    has_labels = (alignment.sample.labels != UNLABELLED).any()
    excess *= _OVERDISPERSION_BESIDE_LABELS if has_labels else _OVERDISPERSION
    return 1 / (1 / _independent_rows(alignment.reference, alignment.sample) + excess)


def _best_drift(unmoved: Alignment, may_turn: bool) -> tuple[Alignment, Alignment | None]:
    """Return the likeliest drift, and any `rival`."""
    thinned = unmoved.sample.thinned(TRIAL_ROWS)
    trial = replace(unmoved, sample=thinned, effective_rows=len(thinned.Z) / 2)
    # Rows that lie about where they should are not matched afresh, which could exchange classes.
    is_far = unmoved.divergence.worst > 2 * NOTABLE
    trials = _ranked(
        [trial, _with_matched_moments(trial, unmoved.divergence.is_significant)]
        if is_far
        else [trial]
    )
    best = _on_all_rows(trials[0], unmoved.sample)
    if may_turn and _may_turn(unmoved) and unmoved.divergence.is_significant[:2].any():
        angles = np.radians(np.arange(-165, 180, 30) if is_far else [-15, 15])
        turns = _ranked([_with_matched_means(trial.turned(angle)) for angle in angles])
        turned = _with_best_turn(_on_all_rows(turns[0], unmoved.sample))
        straight = replace(best, effective_rows=turned.effective_rows)
        # Only a turn that explains the batch is believed. Any other would just mend some misfit.
        is_likelier = turned.log_posterior - straight.log_posterior > DECISIVE
        if is_likelier and turned.divergence.worst < max(NOTABLE, straight.divergence.worst / 4):
            best, trials = turned, turns
    first, *others = trials
    answers = first.class_chances.argmax(axis=0)
    for other in others:
        is_close = first.log_posterior - other.log_posterior < DECISIVE
        if is_close and np.mean(other.class_chances.argmax(axis=0) != answers) > 0.5:
            return best, other
    return best, None


def _ranked(starts: list[Alignment]) -> list[Alignment]:
    return sorted((x.fitted(TRIAL_STEPS) for x in starts), key=lambda x: -x.log_posterior)


def _on_all_rows(trial: Alignment, sample: Sample) -> Alignment:
    """Fit a trial to the whole sample, with the weight that its divergence leaves that."""
    for steps in TRIAL_STEPS, STEPS:
        trial = replace(trial, sample=sample)
        trial = replace(trial, effective_rows=_effective_rows(trial)).fitted(steps)
    return trial


def _without_strays(start: Alignment, drift: Alignment) -> tuple[Alignment, np.ndarray] | None:
    """Fit only the rows near some class, if the others are likelier a new population than drift."""
    if start.divergence.worst < NOTABLE:
        return None
    whole, fit = start.sample, start
    for _ in range(2):
        found = replace(fit, sample=whole).found
        tails = gaussian_tail(found.distances.min(axis=0) / start.reference.inflation, whole.Z)
        is_typical = (tails > FALSE_ALARMS) | (whole.labels != UNLABELLED)
        if is_typical.mean() < 0.5 or is_typical.all():
            return None
        fit = replace(fit, sample=whole.subset(is_typical)).fitted(TRIAL_STEPS)
    if fit.divergence.worst > NOTABLE:
        return None
    strays, mixture = whole.Z[~is_typical], start.reference.mixture
    filled = np.where(np.isnan(strays), np.ma.masked_invalid(strays).mean(axis=0).filled(0), strays)
    offsets = filled - filled.mean(axis=0)
    scale = (offsets.T @ offsets + mixture.within(start.prevalences)) / (len(strays) + 1)
    new = StudentMixture(
        np.zeros(1, int), np.ones(1), filled.mean(axis=0)[None], scale[None], mixture.freedom
    )
    log_priors = np.log1p(-is_typical.mean()) + whole.level_logs.max(axis=0, keepdims=True)
    known = np.log(is_typical.mean()) + replace(fit, sample=whole).log_densities
    both = np.logaddexp(known, new.expect(whole.Z, log_priors).log_densities)
    evidence = drift.effective_rows * np.mean(both - drift.log_densities)
    evidence += drift.cost - fit.cost - scale.size * drift.effective_rows / len(both)
    return (fit, is_typical) if evidence > DECISIVE else None


def _may_turn(start: Alignment) -> bool:
    scales = start.reference.scaling.scale[:2]
    return start.free[:2].sum() == 2 and scales.max() < _LIKE_UNITS * scales.min()


def _with_matched_moments(start: Alignment, columns: np.ndarray) -> Alignment:
    """Return the start that gives some columns the training rows' means and spreads."""
    spreads = np.ma.masked_invalid(start.sample.Z).std(axis=0).filled(0)
    gains = 1 / np.where(start.free & columns & (spreads > 0), spreads, 1)
    return _with_matched_means(replace(start, gains=gains), columns)


def _with_matched_means(start: Alignment, columns: np.ndarray | bool = True) -> Alignment:
    means = np.ma.masked_invalid(start.sample.Z).mean(axis=0).filled(0)
    offsets = np.where(start.free & columns, -start.gains * means, 0.0)
    return replace(start, offsets=offsets, prevalences=start.reference.prevalences)


def _with_best_turn(near: Alignment) -> Alignment:
    """Refine a turn between its neighbours on the grid of starts."""

    def cost(angle: float) -> float:
        return -near.turned(angle).fitted(3).log_posterior

    for reach in np.radians([20, 5]):
        bounds = near.turn - reach, near.turn + reach
        best = scipy.optimize.minimize_scalar(cost, bounds=bounds, options={"xatol": reach / 20})
        near = near.turned(float(best.x)).fitted(STEPS)
    return near
