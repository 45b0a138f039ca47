"""Choosing the arcsinh transform that makes each skewed or heavy-tailed column most Gaussian."""

import numpy as np

from demarcate.data.sampling import sampled
from demarcate.data.steps import FARTHEST, Arcsinh, Scaling

# A column is left as it is unless its log-likelihood gains this much per row.
_WORTHWHILE_GAIN = 0.05
_FEWEST_VALUES = 10
_MOST_ROWS = 6000
# A width, in standard deviations, at which the arcsinh is linear over all plausible values.
_LINEAR = 1000.0


def fit_arcsinh(X: np.ndarray) -> tuple[Arcsinh, np.ndarray]:
    """Return the transform and each column's gain, which is 0 for a column that it leaves linear.

    Centred on the median, an arcsinh shortens both tails; centred on one end, it acts like a
    logarithm. The gain is the rise in a column's mean Gaussian log-likelihood, Jacobian included.
    """
    X, best = sampled(X, _MOST_ROWS).astype(np.float64), []
    for column, deviation in zip(X.T, Scaling.standard(X).scale, strict=True):
        values = np.zeros(1) if np.isnan(column).all() else column[~np.isnan(column)]
        # Quantiles, because a single outlier would dominate a mean or a variance.
        first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
        spread = third - first or deviation
        center, width, gain = _best_transform(
            np.clip((values - median) / spread, -FARTHEST, FARTHEST)
        )
        best.append((median + center * spread, width * spread, gain))
    centers, widths, gains = np.array(best).T
    return Arcsinh(centers, widths), gains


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
