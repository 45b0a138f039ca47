"""Choosing the arcsinh transform that makes each skewed or heavy-tailed column most Gaussian."""

import numpy as np

from demarcate.data.transforms import Arcsinh, Scaling

# A column is left as it is unless its log-likelihood gains this much per row.
_WORTHWHILE_GAIN = 0.05
_FEWEST_VALUES = 10
_MOST_ROWS = 20_000
# A width, in standard deviations, at which the arcsinh is linear over all plausible values.
_LINEAR = 1000.0


def fit_arcsinh(X: np.ndarray) -> tuple[Arcsinh | None, float]:
    """Return the transform, or None if no column needs one, and the largest gain of any column.

    Centred on the median, an arcsinh shortens both tails; centred on one end, it acts like a
    logarithm. The gain is the rise in a column's mean Gaussian log-likelihood, Jacobian included.
    """
    X = X[:: -(-len(X) // _MOST_ROWS)]
    # Quantiles, because a single outlier would dominate a mean or a variance.
    first, median, third = np.quantile(X.astype(np.float64), [0.25, 0.5, 0.75], axis=0)
    robust = Scaling(median, np.where(third > first, third - first, Scaling.standard(X).scale))
    best = np.array([_best_transform(column) for column in robust(X).T])
    centers, widths, gains = best.T
    if not gains.any():
        return None, 0.0
    return Arcsinh(median + centers * robust.scale, widths * robust.scale), float(gains.max())


def _best_transform(column: np.ndarray) -> tuple[float, float, float]:
    """Return the center, width and gain for a column with median 0 and a spread of about 1."""
    options = [(0.0, _LINEAR * max(float(column.std()), 1)), (0.0, 0.5), (0.0, 1.5)]
    for end in np.quantile(column, [0.01, 0.99]):
        options += [(end, share * max(abs(end), 0.1)) for share in (0.1, 0.5)]
    if len(np.unique(column)) < _FEWEST_VALUES:
        return *options[0], 0.0
    centers, widths = np.array(options).T[:, :, None]
    offsets = (column - centers) / widths
    spreads = np.arcsinh(offsets).std(axis=1) * widths[:, 0]
    likelihoods = -np.log(spreads) - np.log1p(offsets**2).mean(axis=1) / 2
    best = int(likelihoods.argmax())
    gain = float(likelihoods[best] - likelihoods[0])
    return (*options[best], gain) if gain > _WORTHWHILE_GAIN else (*options[0], 0.0)
