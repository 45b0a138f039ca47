"""Which columns are skewed or heavy-tailed, and the asinh that makes each most nearly Gaussian."""

import numpy as np

from demarcate.data.inputs import Scaling

# In nats a row. Below this a column is left as it is.
_WORTHWHILE_GAIN = 0.05
_FEWEST_VALUES = 10
# So wide, in standard deviations, that the asinh is straight across all plausible rows.
_STRAIGHT = 1000.0


def fit_warp(X: np.ndarray) -> tuple[Scaling | None, float]:
    """Return the warp (see `Inputs`), or None if no column needs one, and its largest gain.

    A bend at the median shortens both tails; a bend at one end acts like a logarithm.
    The gain is the rise in a column's Gaussian log-likelihood, with the Jacobian counted.
    """
    # By quantiles, because one wild value would leave nothing of the rest in a mean or a variance.
    first, median, third = np.quantile(X.astype(np.float64), [0.25, 0.5, 0.75], axis=0)
    robust = Scaling(median, np.where(third > first, third - first, Scaling.standard(X).scale))
    best = np.array([_best_bend(column) for column in robust(X).T])
    centers, widths, gains = best.T
    if not gains.any():
        return None, 0.0
    return Scaling(median + centers * robust.scale, widths * robust.scale), gains.max()


def _best_bend(column: np.ndarray) -> tuple[float, float, float]:
    """Return the center, width and gain for a column with median 0 and a spread of about 1."""
    bends = [(0.0, _STRAIGHT * max(float(column.std()), 1)), (0.0, 0.5), (0.0, 1.5)]
    for end in np.quantile(column, [0.01, 0.99]):
        bends += [(end, share * max(abs(end), 0.1)) for share in (0.1, 0.5)]
    if len(np.unique(column)) < _FEWEST_VALUES:
        return *bends[0], 0.0
    centers, widths = np.array(bends).T[:, :, None]
    offsets = (column - centers) / widths
    spreads = np.arcsinh(offsets).std(axis=1) * widths[:, 0]
    likelihoods = -np.log(spreads) - np.log1p(offsets**2).mean(axis=1) / 2
    best = int(likelihoods.argmax())
    gain = float(likelihoods[best] - likelihoods[0])
    return (*bends[best], gain) if gain > _WORTHWHILE_GAIN else (*bends[0], 0.0)
