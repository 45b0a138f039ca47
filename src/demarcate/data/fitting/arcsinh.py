"""Choosing the arcsinh transform that makes each skewed or heavy-tailed column most Gaussian."""

import numpy as np

from demarcate.data.sampling import sampled
from demarcate.data.steps import FARTHEST, Arcsinh, Scaling

# A column is left as it is unless its log-likelihood rises by this much per row.
_WORTHWHILE_LOG_LIKELIHOOD_RATIO = 0.05
_FEWEST_VALUES = 10
_MOST_ROWS = 6000
# A width, in standard deviations, at which the arcsinh is linear over all plausible values.
_LINEAR = 1000.0


def fit_arcsinh(X: np.ndarray) -> tuple[Arcsinh, np.ndarray]:
    """Return the transform and each column's log-likelihood ratio, which is 0 if it stays linear.

    Centred on the median, an arcsinh shortens both tails; centred on one end, it acts like a
    logarithm. The ratio is the rise in a column's mean Gaussian log-likelihood, with the Jacobian.
    """
    X = sampled(X, _MOST_ROWS).astype(np.float64)
    best = []
    for column, deviation in zip(X.T, Scaling.standard(X).scale, strict=True):
        values = np.zeros(1) if np.isnan(column).all() else column[~np.isnan(column)]
        # Quantiles, because a single outlier would dominate a mean or a variance.
        first, median, third = np.quantile(values, [0.25, 0.5, 0.75])
        spread = third - first or deviation
        center, width, log_likelihood_ratio = _best_transform(
            np.clip((values - median) / spread, -FARTHEST, FARTHEST)
        )
        best.append((median + center * spread, width * spread, log_likelihood_ratio))
    centers, widths, log_likelihood_ratios = np.array(best).T
    return Arcsinh(centers, widths), log_likelihood_ratios


def _best_transform(column: np.ndarray) -> tuple[float, float, float]:
    """Return the center, width and log-likelihood ratio, given median 0 and a spread near 1."""
    options = [(0.0, _LINEAR * max(float(column.std()), 1)), (0.0, 0.5), (0.0, 1.5)]
    for end in np.quantile(column, [0.01, 0.99]):
        options += [(end, fraction * max(abs(end), 0.1)) for fraction in (0.1, 0.5)]
    if len(np.unique(column)) < _FEWEST_VALUES:
        return *options[0], 0.0
    centers, widths = np.array(options).T[:, :, None]
    offsets = (column - centers) / widths
    spreads = np.arcsinh(offsets).std(axis=1) * widths[:, 0]
    likelihoods = -np.log(spreads) - np.log1p(offsets**2).mean(axis=1) / 2
    best = int(likelihoods.argmax())
    log_likelihood_ratio = float(likelihoods[best] - likelihoods[0])
    if log_likelihood_ratio > _WORTHWHILE_LOG_LIKELIHOOD_RATIO:
        return *options[best], log_likelihood_ratio
    return *options[0], 0.0
