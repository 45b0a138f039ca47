"""Smaller and larger versions of a fitted drift, among which `adapt` chooses."""

from dataclasses import replace

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.drift.alignment import Alignment
from demarcate.drift.discriminant import CENTRE_ROWS
from demarcate.drift.divergence import DECISIVE
from demarcate.drift.landmarks import agreed_fractions
from demarcate.drift.sizes import FEWEST_ROWS, STEPS


def without_idle_moves(drift: Alignment, unmoved: Alignment) -> Alignment:
    """Put back the columns that need no move, and fit the others again."""
    # Where classes overlap, a move can pass for new prevalences. Those win the tie, by BIC.
    demanded = drift.free & unmoved.divergence.is_significant
    least = replace(unmoved, free=demanded).fitted(STEPS)
    further_moves = np.count_nonzero(drift.free & ~demanded) + np.count_nonzero(drift.turn)
    if drift.log_posterior - least.log_posterior < further_moves * np.log1p(drift.effective_rows):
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
    centres = drift.mixture.centres(classes)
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
