"""A mixture on rows with gaps: the exact Gaussian of the columns that each row has.

With precision matrix P, residual r (zero in the missing columns m) and t = (P r)ₘ, the missing
values have the conditional mean −Pₘₘ⁻¹ t and covariance Pₘₘ⁻¹. The squared distance of the present
columns is rᵀ P r − tᵀ Pₘₘ⁻¹ t, and their covariance has the determinant det Σ · det Pₘₘ.
The expected moments of the completed row give both the EM step and the gradient.
"""

import math

import numpy as np

from demarcate.kernels.compilation import inlined, kernel, routine
from demarcate.kernels.lanes import Pointer, filled, scalars, total, vectors
from demarcate.kernels.loss import strip_loss


@routine
def _invert(matrix: Pointer, size: int) -> float:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination. Return ln det."""
    log_determinant = 0.0
    for a in range(size):
        pivot, row = matrix[a * size + a], matrix + a * size
        log_determinant += math.log(pivot)
        row[a] = 1.0
        for b in range(size):
            row[b] /= pivot
        for number in range(size):
            other = matrix + number * size
            factor = other[a]
            if number != a:
                other[a] = 0.0
                for b in range(size):
                    other[b] -= factor * row[b]
    return log_determinant


@inlined
def _dot(first: Pointer, second: Pointer, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += first[i] * second[i]
    return result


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

    `moments` (Gaussians, features + 1, features) gets the weighted sums of the expected r rᵀ and,
    in its last row, of the expected r. If it is empty, `results` (2, rows, Gaussians) instead gets
    the squared distances, and what marginalising adds to the log-density at the mean.
    `missing` holds features integers, and `scratch` features · (features + 2) floats.
    Consecutive rows with the same gaps share the work on Pₘₘ.
    """
    d = X.shape[1]
    residual, products, inverse = scalars(scratch), scalars(scratch) + d, scalars(scratch) + 2 * d
    for k in range(len(means)):
        precision, count, offset = scalars(precisions) + k * d * d, -1, 0.0
        for n in range(len(X)):
            weight = weights[n, k]
            if weight == 0:
                continue
            found, same = 0, True
            for i in range(d):
                residual[i] = X[n, i] - means[k, i]
                if math.isnan(residual[i]):
                    same = same and missing[found] == i
                    missing[found], residual[i] = i, 0.0
                    found += 1
            if not same or found != count:
                count = found
                for a in range(count):
                    for b in range(count):
                        inverse[a * count + b] = precision[missing[a] * d + missing[b]]
                offset = (count * math.log(2 * math.pi) - _invert(inverse, count)) / 2
            for a in range(count):
                products[a] = _dot(precision + missing[a] * d, residual, d)
            for a in range(count):
                residual[missing[a]] = -_dot(inverse + a * count, products, count)
            if len(moments):
                for i in range(d):
                    weighted = weight * residual[i]
                    moments[k, d, i] += weighted
                    for j in range(d):
                        moments[k, i, j] += weighted * residual[j]
                for a in range(count):
                    for b in range(count):
                        moments[k, missing[a], missing[b]] += weight * inverse[a * count + b]
            else:
                distance = 0.0
                for i in range(d):
                    distance += residual[i] * _dot(precision + i * d, residual, d)
                results[0, n, k], results[1, n, k] = distance, offset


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
