"""An `Adaptation` in words, in the data's units."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from demarcate.display import percent
from demarcate.errors import listed

if TYPE_CHECKING:
    from demarcate.drift.adaptation import Adaptation


def sentences(adaptation: "Adaptation") -> list[str]:
    """Return a line for each thing that was done or left undone, and for each class it affects."""
    lines = [*_moves(adaptation)]
    if not np.array_equal(*adaptation.prevalences):
        pairs = adaptation.shares.iterrows()
        parts = [f"{name} from {percent(old)} to {percent(new)}" for name, (old, new) in pairs]
        lines.append(f"Priors: {', '.join(parts)}")
    lines += adaptation.notes
    lines = lines or ["Nothing has moved, so nothing was changed."]
    for name, (before, after, flag) in adaptation.counts.iterrows():
        if before != after:
            ending = f" ({flag})" if flag else ""
            lines.append(f"Rows of {name}: {before:,} before, {after:,} after{ending}")
    if flags := " and ".join(adaptation.flags):
        lines.append(f"The batch {flags}. Check the result in a plot.")
    return lines


def _moves(adaptation: "Adaptation") -> Iterator[str]:
    if adaptation.turned:
        first, second = adaptation.turned
        yield f"{first} and {second} turned by {adaptation.angle:.1f}° about zero, and then:"
    for name, (gain, offset) in adaptation.columns.iterrows():
        if (gain, offset) != (1, 0):
            axis = adaptation.axes.get(str(name))
            where = (
                f" (on its {axis.scale.kind} axis)" if axis and axis.scale.kind != "linear" else ""
            )
            sign = "-" if offset < 0 else "+"
            yield f"{name}{where}: new = {gain:.4g} × old {sign} {abs(offset):.4g}"
    shifts = adaptation.shifts
    if shifted := [str(name) for name in shifts.index[shifts.any(axis=1)]]:
        yield f"These classes also moved by themselves: {listed(shifted)}"
    if weight := adaptation.label_weight:
        yield f"A linear model of the labelled rows has {weight:.0%} of the say"
