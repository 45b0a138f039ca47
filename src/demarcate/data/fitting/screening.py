"""What a fit decides about the columns before any model: which to leave out, and their limits."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from demarcate.data.fitting.outliers import NO_LIMITS, plausible_ranges
from demarcate.data.inputs import Inputs
from demarcate.data.leaks import why_leaking
from demarcate.data.subjects import Subjects
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.problems import Option, Phrase, Problem

_MOST_GAP_CODES = 8


def screened(
    inputs: Inputs,
    data: TrainingSet,
    drop_leaks: bool,
    drawn: Mapping[str, tuple[float, float]] | None,
    subjects: Subjects | None = None,
) -> tuple[Inputs, list[str]]:
    """Return the inputs with their limits and without unusable columns, and notes for the user.

    Parameters
    ----------
    drop_leaks : bool
        Whether to leave out columns that restate the label, number the rows or name `subjects`.
    drawn : dict or None
        The range that a sketch covers in some columns, all of which is plausible. None if the
        model owes nothing to the rows, so that they do not limit it.
    """
    X, labels = data.table(), data.table_labels()
    names = inputs.features
    notes = []
    if unusable := [names[j] for j, own in inputs.categories.items() if not own]:
        notes.append(
            "Left out, because their values hardly repeat, as in identifiers or free text: "
            f"{listed(unusable)}."
        )
    usable = inputs.used
    if all(np.isnan(X[:, j]).all() for j in usable):
        raise DemarcateError("No column holds numbers or categories, so nothing can be learnt.")
    suspects = [j for j in usable if drop_leaks and names[j] not in (drawn or ())]
    leaks = {}
    for j in suspects:
        if subjects and names[j] in subjects.identifiers:
            leaks[j] = "names groups"
        elif reason := why_leaking(names[j], X[:, j], labels, inputs.categories.get(j)):
            leaks[j] = reason
    if 0 < len(leaks) < len(usable):
        inputs = inputs.without(leaks)
        told = ", ".join(f"{quoted(names[j])} ({reason})" for j, reason in leaks.items())
        remedy = Phrase("If one is a real cause, {} keeps them.", Option("drop_leaks", False))
        notes.append(Problem(f"Left out, because they could fake a perfect model: {told}.", remedy))
    return with_limits(inputs, data, drawn), notes


def with_limits(
    inputs: Inputs, data: TrainingSet, drawn: Mapping[str, tuple[float, float]] | None
) -> Inputs:
    """Return the inputs with limits that cover these rows and any earlier limits."""
    X, labels, names = data.table(), data.table_labels(), inputs.features
    limits = np.tile(NO_LIMITS, (len(names), 1))
    limited = [j for j in range(len(names)) if j not in inputs.categories and drawn is not None]
    ranges = plausible_ranges([X[:, j] for j in limited], labels)
    for j, (low, high) in zip(limited, ranges, strict=True):
        first, last = (drawn or {}).get(names[j], (low, high))
        limits[j] = min(low, first), max(high, last)
    if inputs.limits is not None:
        limits = np.column_stack(
            [np.minimum(limits[:, 0], inputs.limits[0]), np.maximum(limits[:, 1], inputs.limits[1])]
        )
    inputs = replace(inputs, limits=limits.T)
    return replace(inputs, gap_codes=_gap_codes(inputs, X))


def _gap_codes(inputs: Inputs, X: np.ndarray) -> dict[int, list[float]]:
    """Return any earlier codes, and the commonest of the implausible values that recur."""
    codes = {j: list(own) for j, own in inputs.gap_codes.items()}
    unfamiliar = inputs.unfamiliar(X)
    for j in np.flatnonzero(unfamiliar.any(axis=0)).tolist():
        counts = Counter(X[unfamiliar[:, j], j].tolist()).most_common(_MOST_GAP_CODES)
        if recurring := [value for value, rows in counts if rows > 1]:
            codes[j] = codes.get(j, []) + recurring
    return codes


def wild_value_notes(inputs: Inputs, X: np.ndarray) -> list[str]:
    """Return a note on the values beyond the limits in the columns that are used, if any are."""
    implausible = inputs.implausible(X)
    counts, names = implausible.sum(axis=0), inputs.features
    parts = [
        f"{counts[j]:,} in {quoted(names[j])}, such as {X[implausible[:, j], j][0]:g}"
        for j in inputs.used
        if counts[j]
    ]
    if not parts:
        return []
    return [f"Values far beyond the rest are treated as gaps: {'; '.join(parts[:12])}."]
