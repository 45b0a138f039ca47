"""Ticks in a column's own units, on an axis whose positions follow a scale."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from demarcate.data.scales import Scale

# Labels are at least this fraction of the axis apart.
_ROOM = 0.11


def scale_ticks(scale: Scale, limits: np.ndarray) -> tuple[list[float], np.ndarray | None]:
    """Return the values to label, and the positions of the minor ticks.

    The values are 0 and powers of ten. If too few of those lie within the limits, they are round
    numbers, and the minor ticks are None.
    """
    powers = np.arange(-30, 31)
    signed = np.concatenate([10.0 ** powers[::-1], -(10.0 ** powers[::-1])])
    major = _spaced(np.append(0, signed), scale, limits) if scale.kind != "linear" else []
    if len(major) < 2:
        ends = np.nan_to_num(scale.inverse(limits), posinf=1e300, neginf=-1e300)
        return _spaced(np.array(MaxNLocator(5).tick_values(*ends)), scale, limits), None
    decades = scale.forward(np.outer(signed, np.arange(1, 11)))
    # Around 0 the scale is linear, where ever smaller decades would merge into a blot.
    minor = decades[abs(decades[:, -1] - decades[:, 0]) > 0.06 * np.ptp(limits)].ravel()
    return major, np.unique(minor[(minor >= limits[0]) & (minor <= limits[1])])


def set_scale_ticks(axis: Axis, scale: Scale, limits: np.ndarray) -> None:
    """Give an axis its `scale_ticks`, unless the scale changes nothing."""
    if scale == Scale():
        return
    major, minor = scale_ticks(scale, limits)
    labels = [f"{x:g}".replace("-", "−") if minor is None else _power(x) for x in major]
    axis.set_ticks(scale.forward(major), labels)
    if minor is not None:
        axis.set_ticks(minor, minor=True)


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
    sign = "-" if value < 0 else ""
    exponent = round(np.log10(abs(value)))
    return rf"$\mathdefault{{{sign}10^{{{exponent}}}}}$"
