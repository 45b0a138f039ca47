"""An `Adaptation` in words, in the data's units."""

from collections.abc import Iterator
from typing import Any

import numpy as np

# A class's own move is mentioned in a column from this many of its standard deviations.
_NOTABLE_SHIFT = 0.25


def sentences(adaptation: Any) -> list[str]:
    """Return a line for each thing that moved."""
    lines = []
    if adaptation.turned:
        first, second = adaptation.turned
        lines.append(
            f"{first} and {second} turned by {adaptation.angle:.1f}° about zero, and then:"
        )
    if adaptation.moved:
        lines += [*_column_lines(adaptation), *_class_lines(adaptation)] or [
            "The classes moved slightly"
        ]
    if not np.array_equal(adaptation.training_shares, adaptation.batch_shares):
        parts = [f"{c} from {a:.1%} to {b:.1%}" for c, (a, b) in adaptation.shares.iterrows()]
        lines.append(f"Shares: {', '.join(parts)}")
    if adaptation.moved:
        before, after = adaptation.misfit_before, adaptation.misfit_after
        lines.append(f"Misfit: {before:.2f} before, {after:.2f} after")
    lines = lines or ["Nothing has moved, so nothing was changed."]
    if flags := " and ".join(adaptation.flags):
        lines.append(f"The batch {flags}. Check the result in a plot.")
    return lines


def _column_lines(adaptation: Any) -> Iterator[str]:
    reference, columns = adaptation.reference, adaptation.columns
    means = reference.scaling.inverse(reference.mixture.means)
    for (name, (gain, offset)), own in zip(
        columns.iloc[reference.columns].iterrows(), means.T, strict=True
    ):
        if (gain, offset) == (1, 0):
            continue
        if (scale := _scale(adaptation, name)) and name not in adaptation.turned:
            ends = np.array([own.min(), own.max()])
            old, new = (map(_value, scale.inverse(x)) for x in (ends, gain * ends + offset))
            yield f"{name}: " + ", and ".join(
                f"{a} is now {b}" for a, b in zip(old, new, strict=True)
            )
        else:
            yield f"{name}: new = {gain:.4g} × old {'-' if offset < 0 else '+'} {abs(offset):.4g}"


def _class_lines(adaptation: Any) -> Iterator[str]:
    reference, state = adaptation.reference, adaptation.alignment
    shifts = adaptation.shifts.iloc[:, reference.columns]
    for label in np.unique(state.mixture.owners):
        mean, covariance = state.in_batch.moments(np.eye(len(shifts))[label])
        notable = (
            shifts.iloc[label].abs()
            > _NOTABLE_SHIFT * np.diag(covariance) ** 0.5 * reference.scaling.scale
        )
        parts = []
        for (name, move), end, shown in zip(
            shifts.iloc[label].items(), reference.scaling.inverse(mean), notable, strict=True
        ):
            if scale := _scale(adaptation, name):
                move = np.diff(scale.inverse(np.array([end - move, end])))[0]
            parts += [f"{'+' * bool(move > 0)}{_value(move)} in {name}"] * shown
        if parts:
            yield f"Class {shifts.index[label]} moved by {', '.join(parts)}"


def _scale(adaptation: Any, name: str) -> Any:
    """Return a feature's scale, or None if its positions are its values."""
    axis = adaptation.axes.get(name)
    return axis.scale if axis and axis.scale != type(axis.scale)() else None


def _value(number: float) -> str:
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if 100 <= abs(rounded) < 1e9 else f"{rounded:g}"
