"""What a fit decides about the columns before any model: which to leave out, and their limits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from demarcate.data.categories import restates_label
from demarcate.data.copies import is_serial_number
from demarcate.data.fitting.outliers import NO_LIMITS, plausible_range
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.problems import Option, Phrase, Problem

_FEWEST_ROWS_OF_A_COUNTER = 50


def screened(
    inputs: Inputs,
    data: TrainingSet,
    drop_leaks: bool,
    drawn: Mapping[str, tuple[float, float]] | None,
) -> tuple[Inputs, list[str]]:
    """Return the inputs with their limits and without unusable columns, and notes for the user.

    Parameters
    ----------
    drop_leaks : bool
        Whether to leave out columns that restate the label or number the rows.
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
    leaks = [j for j in suspects if restates_label(X[:, j], labels, inputs.categories.get(j))]
    counters = [j for j in suspects if j not in inputs.categories and _counts_rows(X[:, j])]
    if len(leaks) + len(counters) < len(usable):
        inputs = inputs.without(leaks + counters)
        remedy = Phrase("To use them anyway, pass {}.", Option("drop_leaks", False))
        for reason, columns in (("restate the label", leaks), ("number the rows", counters)):
            if columns:
                left_out = listed(names[j] for j in columns)
                notes.append(Problem(f"Left out, because they only {reason}: {left_out}.", remedy))
    return with_limits(inputs, data, drawn), notes


def with_limits(
    inputs: Inputs, data: TrainingSet, drawn: Mapping[str, tuple[float, float]] | None
) -> Inputs:
    """Return the inputs with limits that cover these rows and any earlier limits."""
    X, labels, names = data.table(), data.table_labels(), inputs.features
    limits = np.tile(NO_LIMITS, (len(names), 1))
    for j, name in enumerate(names):
        if j not in inputs.categories and drawn is not None:
            low, high = plausible_range(X[:, j], labels)
            first, last = drawn.get(name, (low, high))
            limits[j] = min(low, first), max(high, last)
    if inputs.limits is not None:
        limits = np.column_stack(
            [np.minimum(limits[:, 0], inputs.limits[0]), np.maximum(limits[:, 1], inputs.limits[1])]
        )
    return replace(inputs, limits=limits.T)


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


def _counts_rows(values: np.ndarray) -> bool:
    """Tell whether a column has each of some consecutive whole numbers once."""
    if len(values) < _FEWEST_ROWS_OF_A_COUNTER or not is_serial_number(values):
        return False
    return bool(np.ptp(values) == len(values) - 1)
