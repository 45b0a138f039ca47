"""Ticks in a column's own units, on an axis whose positions follow a scale."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from demarcate.data.scales import Scale

# Labels are at least this share of the axis apart.
_ROOM = 0.11


def set_scale_ticks(axis: Axis, scale: Scale, limits: np.ndarray) -> None:
    """Mark 0 and powers of ten, or round numbers if too few of those lie within the limits."""
    if scale == Scale():
        return
    powers = np.arange(-30, 31)
    signed = np.concatenate([10.0 ** powers[::-1], -(10.0 ** powers[::-1])])
    major = _spaced(np.append(0, signed), scale, limits) if scale.kind != "linear" else []
    if len(major) < 2:
        ends = np.nan_to_num(scale.inverse(limits), posinf=1e300, neginf=-1e300)
        rounded = _spaced(np.array(MaxNLocator(5).tick_values(*ends)), scale, limits)
        axis.set_ticks(scale.forward(rounded), [f"{x:g}".replace("-", "−") for x in rounded])
        return
    axis.set_ticks(scale.forward(major), [_power(value) for value in major])
    decades = scale.forward(np.outer(signed, np.arange(1, 11)))
    # Around 0 the scale is linear, where ever smaller decades would merge into a blot.
    minor = decades[abs(decades[:, -1] - decades[:, 0]) > 0.06 * np.ptp(limits)].ravel()
    axis.set_ticks(np.unique(minor[(minor >= limits[0]) & (minor <= limits[1])]), minor=True)


def _spaced(values: np.ndarray, scale: Scale, limits: np.ndarray) -> list[float]:
    """Return the values within the limits, without those too close to an earlier one."""
    kept: dict[float, float] = {}
    for value, at in zip(values.tolist(), scale.forward(values).tolist(), strict=True):
        room = (abs(at - other) >= _ROOM * np.ptp(limits) for other in kept.values())
        if limits[0] <= at <= limits[1] and all(room):
            kept[value] = at
    return sorted(kept)


def _power(value: float) -> str:
    if not value:
        return "0"
    return rf"$\mathdefault{{{'-' * (value < 0)}10^{{{round(np.log10(abs(value)))}}}}}$"
