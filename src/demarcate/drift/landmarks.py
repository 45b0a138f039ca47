"""Registration by landmarks (Hahne and others, 2010): where each population's peak has gone.

Peaks do not move when populations grow, shrink or appear, which would mislead a likelihood.
"""

from typing import NamedTuple

import numpy as np
import scipy

# A density is taken at this many points for each spread, up to as many spreads from the start.
_RESOLUTION = 12
# The kernel's standard deviation, in spreads.
_BANDWIDTH = 0.5


class Peaks(NamedTuple):
    """A peak of each of some populations, in one column.

    Attributes
    ----------
    modes : ndarray of shape (populations,)
    flanks : ndarray of shape (populations, 2)
        Where the density has fallen to half, on either side. NaN if a neighbour bends it.
    rows : ndarray of shape (populations,)
        The number of rows within a spread of the mode.
    """

    modes: np.ndarray
    flanks: np.ndarray
    rows: np.ndarray


def nearest_peaks(
    values: np.ndarray, weights: np.ndarray, starts: np.ndarray, spreads: np.ndarray
) -> Peaks:
    """Climb from each start to a peak of the values' density, under its row of `weights`."""
    is_present = np.isfinite(values)
    values, middle = values[is_present], _RESOLUTION**2
    modes, flanks, rows = np.empty(len(starts)), np.empty((len(starts), 2)), np.empty(len(starts))
    for k, (start, spread) in enumerate(zip(starts, spreads, strict=True)):
        step = spread / _RESOLUTION
        bins = np.round((values - start) / step + middle).clip(-1, 2 * middle + 1).astype(int)
        tally = np.bincount(bins + 1, weights[k, is_present], 2 * middle + 3)[1:-1]
        density = scipy.ndimage.gaussian_filter1d(tally, _BANDWIDTH * _RESOLUTION, mode="constant")
        top = middle + max(_ascent(density[middle:]), -_ascent(density[middle::-1]), key=abs)
        left, right = top - _half_width(density[top::-1]), top + _half_width(density[top:])
        modes[k] = start + (top - middle) * step
        flanks[k] = start + (np.array([left, right]) - middle) * step
        rows[k] = tally[max(top - _RESOLUTION, 0) : top + _RESOLUTION + 1].sum()
    return Peaks(modes, flanks, rows)


def agreed_fractions(moves: np.ndarray, disagreements: np.ndarray) -> np.ndarray:
    """Return how much of a move is made, given its mean square and that of the dissent from it.

    An instrument's drift moves every population on a column, whereas a real change moves some.
    Nothing is left of a move that is within two standard deviations of the populations' own.
    """
    ratios = np.minimum(4 * disagreements / (moves + 1e-100), 1)
    return np.where(moves > 0, 1 - ratios**2, 0.0)


def _ascent(density: np.ndarray) -> int:
    """Return for how many steps a density rises."""
    return int(np.argmin(np.append(np.diff(density) > 0, False)))


def _half_width(density: np.ndarray) -> float:
    """Return after how many steps a density has fallen to half, or NaN if a neighbour is near."""
    falling = density[: int(np.argmin(np.append(np.diff(density) < 0, False))) + 1]
    if falling[-1] > density[0] / 4:
        return np.nan
    return float(np.interp(-density[0] / 2, -falling, np.arange(len(falling))))
