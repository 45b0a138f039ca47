"""The scales on which two samples are compared, which need not be those of the drawn axes."""

import numpy as np

from demarcate.data.axes import Axis
from demarcate.data.scales import Scale
from demarcate.drift.divergence import NOTABLE
from demarcate.sketch.geometry import Array


def matching_scale(axis: Axis, values: Array, labels: np.ndarray) -> Scale:
    """Return the scale that evens out the widths of an axis's populations.

    Gates are often drawn in a channel's raw units, where bright populations are far wider than dim.
    """
    if axis.scale.kind != "linear":
        return axis.scale
    is_present = ~np.isnan(values)
    return _arcsinh(values[is_present], labels[is_present]) or Scale()


def is_clock(axis: Axis, values: Array) -> bool:
    """Tell whether an axis is the time of recording, which says nothing about a population."""
    return "time" in axis.column.lower() and bool(np.mean(values[1:] < values[:-1]) < 0.01)


def _arcsinh(values: Array, labels: np.ndarray) -> Scale | None:
    """Return the arcsinh under which populations are most like Gaussians of one width, if any."""
    if not (sizes := abs(values[values != 0])).size:
        return None
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)

    def likelihood(cofactor: float) -> float:
        bent = cofactor * np.arcsinh(values / cofactor)
        spread = np.std(bent - (np.bincount(labels, bent) / counts)[labels])
        return float(-np.log(spread + 1e-300) - np.log(np.hypot(1, values / cofactor)).mean())

    top = float(sizes.max())
    best = max(np.geomspace(np.quantile(sizes, 0.1), top, 12).tolist(), key=likelihood)
    is_worthwhile = likelihood(best) - likelihood(1e3 * top) > NOTABLE
    return Scale.arcsinh(best) if is_worthwhile and 1e-80 < best < 1e80 else None
