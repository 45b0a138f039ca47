"""What a fit decides about the columns before any model: which to leave out, and their limits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from demarcate.data.categories import restates_label
from demarcate.data.inputs import Inputs
from demarcate.data.outliers import NO_LIMITS, plausible_range
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError, listed, quoted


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
        Whether to leave out columns that restate the label.
    drawn : dict or None
        The range that a sketch covers in some columns, all of which is plausible. None if the
        model owes nothing to the rows, so that they do not limit it.
    """
    X, labels, names, notes = data.table(), data.table_labels(), inputs.features, []
    if unusable := [names[j] for j, own in inputs.categories.items() if not own]:
        notes.append(
            "Left out, because their values hardly repeat, as in identifiers or free text: "
            f"{listed(unusable)}."
        )
    usable = [j for j in range(len(names)) if inputs.categories.get(j) != ()]
    if all(np.isnan(X[:, j]).all() for j in usable):
        raise DemarcateError("No column holds numbers or categories, so nothing can be learnt.")
    leaks = [
        j
        for j in usable
        if drop_leaks
        and names[j] not in (drawn or ())
        and restates_label(X[:, j], labels, j in inputs.categories)
    ]
    if 0 < len(leaks) < len(usable):
        inputs = replace(inputs, categories={**inputs.categories, **dict.fromkeys(leaks, ())})
        notes.append(
            f"Left out, because they only restate the label: {listed(names[j] for j in leaks)}. "
            "To use them anyway, set drop_leaks=False (--no-drop-leaks)."
        )
    limits = np.tile(NO_LIMITS, (len(names), 1))
    for j, name in enumerate(names):
        if j not in inputs.categories and drawn is not None:
            low, high = plausible_range(X[:, j], labels)
            first, last = drawn.get(name, (low, high))
            limits[j] = min(low, first), max(high, last)
    inputs = replace(inputs, limits=limits.T)
    if (implausible := inputs.implausible(X)).any():
        counts = implausible.sum(axis=0)
        parts = [
            f"{counts[j]:,} in {quoted(names[j])}, such as {X[implausible[:, j], j][0]:g}"
            for j in np.flatnonzero(counts)[:12]
        ]
        notes.append(f"Values far beyond the rest are treated as gaps: {'; '.join(parts)}.")
    return inputs, notes
