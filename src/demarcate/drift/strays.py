"""The explanation that rows far from every class are a new population (a trimmed likelihood)."""

from dataclasses import replace

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.drift.alignment import Alignment
from demarcate.drift.divergence import DECISIVE, FALSE_ALARMS, NOTABLE
from demarcate.drift.reference import column_means
from demarcate.drift.sizes import TRIAL_STEPS
from demarcate.drift.student import StudentMixture, gaussian_tail


def without_strays(start: Alignment, drift: Alignment) -> tuple[Alignment, np.ndarray] | None:
    """Fit only the rows near some class, and return a mask of them.

    Return None unless that explains those rows, and is far likelier than a `drift` of all rows.
    """
    if start.divergence.worst < NOTABLE:
        return None
    whole, fit = start.sample, start
    for _ in range(2):  # The second round allows for the drift that the first has found.
        nearest = replace(fit, sample=whole).found.distances.min(axis=0)
        tails = gaussian_tail(nearest / start.reference.inflation, whole.Z)
        is_typical = (tails > FALSE_ALARMS) | (whole.labels != UNLABELLED)
        if is_typical.mean() < 0.5 or is_typical.all():
            return None
        fit = replace(fit, sample=whole.subset(is_typical)).fitted(TRIAL_STEPS)
    if fit.divergence.worst > NOTABLE:
        return None

    new = _component_of(whole.Z[~is_typical], start)
    log_priors = np.log1p(-is_typical.mean()) + whole.level_logs.max(axis=0, keepdims=True)
    known = np.log(is_typical.mean()) + replace(fit, sample=whole).log_densities
    both = np.logaddexp(known, new.expect(whole.Z, log_priors).log_densities)
    # The new component's parameters are paid for as in AIC.
    improvement = np.mean(both - drift.log_densities) - new.scales.size / len(both)
    evidence = drift.effective_rows * improvement + drift.cost - fit.cost
    return (fit, is_typical) if evidence > DECISIVE else None


def _component_of(Z: np.ndarray, start: Alignment) -> StudentMixture:
    """Describe some rows by one component, with the reference's spread as one further row."""
    mean = column_means(Z)
    offsets = np.nan_to_num(Z - mean)
    scale = (offsets.T @ offsets + start.mixture.within(start.prevalences)) / (len(Z) + 1)
    owners, weights = np.zeros(1, int), np.ones(1)
    return StudentMixture(owners, weights, mean[None], scale[None], start.mixture.freedom)
