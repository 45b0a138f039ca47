"""A mixture on rows with gaps: the exact Gaussian of the columns that each row has.

With precision matrix P, residual r (zero in the missing columns m) and t = (P r)ₘ, the missing
values have the conditional mean −Pₘₘ⁻¹ t and covariance Pₘₘ⁻¹. The squared distance of the present
columns is rᵀ P r − tᵀ Pₘₘ⁻¹ t, and their covariance has the determinant det Σ · det Pₘₘ.
The expected moments of the completed row give both the EM step and the gradient.
"""

import math

import numpy as np

from demarcate.kernels.compilation import kernel, routine
from demarcate.kernels.lanes import filled, total, vectors
from demarcate.kernels.loss import strip_loss


@routine
def _complete(
    row: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    missing: np.ndarray,
    count: int,
    residual: np.ndarray,
    inverse: np.ndarray,
) -> tuple[float, float]:
    """Fill in the completed residual and Pₘₘ⁻¹. Return the squared distance and ln det Pₘₘ."""
    features = len(row)
    for i in range(features):
        residual[i] = 0.0 if math.isnan(row[i]) else row[i] - mean[i]
    for a in range(count):
        for b in range(count):
            inverse[a, b] = precision[missing[a], missing[b]]
        product = 0.0
        for i in range(features):
            product += precision[missing[a], i] * residual[i]
        inverse[a, count] = product
    # Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting.
    log_determinant = 0.0
    for a in range(count):
        pivot = inverse[a, a]
        log_determinant += math.log(pivot)
        inverse[a, a] = 1.0
        for b in range(count + 1):
            inverse[a, b] /= pivot
        for other in range(count):
            factor = inverse[other, a]
            if other != a and factor != 0:
                inverse[other, a] = 0.0
                for b in range(count + 1):
                    inverse[other, b] -= factor * inverse[a, b]
    for a in range(count):
        residual[missing[a]] = -inverse[a, count]
    distance = 0.0
    for i in range(features):
        product = 0.0
        for j in range(features):
            product += precision[i, j] * residual[j]
        distance += product * residual[i]
    return distance, log_determinant


@kernel
def marginal_gaussians(
    X: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    weights: np.ndarray,
    results: np.ndarray,
    moments: np.ndarray,
    missing: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Evaluate each row under each Gaussian for which `weights` (rows, Gaussians) is not zero.

    `results` (2, rows, Gaussians) gets the squared distances, and what marginalising adds to the
    log-density at the mean. Unless it is empty, `moments` (Gaussians, features + 1, features) gets
    the weighted sums of the expected r rᵀ and, in its last row, of the expected r.
    `missing` holds features integers, and `scratch` has the shape (features + 1, features + 1).
    """
    features = X.shape[1]
    residual = scratch[features]
    for n in range(len(X)):
        count = 0
        for i in range(features):
            if math.isnan(X[n, i]):
                missing[count] = i
                count += 1
        for k in range(len(means)):
            weight = weights[n, k]
            if weight == 0:
                continue
            distance, log_determinant = _complete(
                X[n], means[k], precisions[k], missing, count, residual, scratch
            )
            results[0, n, k] = distance
            results[1, n, k] = (count * math.log(2 * math.pi) - log_determinant) / 2
            if len(moments):
                for i in range(features):
                    weighted = weight * residual[i]
                    moments[k, features, i] += weighted
                    for j in range(features):
                        moments[k, i, j] += weighted * residual[j]
                for a in range(count):
                    for b in range(count):
                        moments[k, missing[a], missing[b]] += weight * scratch[a, b]


@kernel
def loss_of_scores(loss: int, slope: float, strips: np.ndarray, derivatives: np.ndarray) -> float:
    """Return the summed loss of packed class scores, and fill in its derivatives by them."""
    classes = strips.shape[1] - 2
    losses = filled(vectors(strips), 0)
    for strip in range(len(strips)):
        scores = vectors(strips) + strip * (classes + 2)
        target = vectors(derivatives) + strip * classes
        losses += strip_loss(
            loss, slope, scores, target, classes, scores[classes], scores[classes + 1]
        )
    return total(losses)
