"""Which columns are skewed or heavy-tailed, and the asinh that makes each most nearly Gaussian."""

import numpy as np

from demarcate.classifiers.scaling import Scaling

# In nats a row. Below this a column is left as it is.
_WORTHWHILE_GAIN = 0.05
_FEWEST_VALUES = 10
# So wide, in interquartile ranges, that the asinh is straight across all plausible rows.
_STRAIGHT = 1000.0


def fit_warp(X: np.ndarray) -> tuple[Scaling | None, float]:
    """Return the warp (see `Inputs`), or None if no column needs one, and its largest gain.

    A bend at the median shortens both tails; a bend at one end acts like a logarithm.
    The gain is the rise in a column's Gaussian log-likelihood, with the Jacobian counted.
    """
    standard = Scaling.standard(X)
    best = np.array([_best_bend(column) for column in standard(X).T])
    centers, widths, gains = best.T
    if not gains.any():
        return None, 0.0
    return Scaling(standard.center + centers * standard.scale, widths * standard.scale), gains.max()


def _best_bend(column: np.ndarray) -> tuple[float, float, float]:
    low, first, median, third, high = np.quantile(column, [0.01, 0.25, 0.5, 0.75, 0.99])
    width = max(third - first, 1e-14) if third > first else 1.0
    bends = [(median, _STRAIGHT * max(width, 1)), (median, width / 2), (median, 1.5 * width)]
    for end in (low, high):
        bends += [(end, share * max(abs(median - end), width / 10)) for share in (0.1, 0.5)]
    if len(np.unique(column)) < _FEWEST_VALUES:
        return *bends[0], 0.0
    centers, widths = np.array(bends).T[:, :, None]
    offsets = (column - centers) / widths
    spreads = np.arcsinh(offsets).std(axis=1) * widths[:, 0]
    likelihoods = -np.log(spreads) - np.log1p(offsets**2).mean(axis=1) / 2
    best = int(likelihoods.argmax())
    gain = float(likelihoods[best] - likelihoods[0])
    return (*bends[best], gain) if gain > _WORTHWHILE_GAIN else (*bends[0], 0.0)
