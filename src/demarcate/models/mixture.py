"""The mixture family: Gaussians, each owned by one class or shared by several."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
import scipy

from demarcate.data.packed_rows import PackedRows, from_strips
from demarcate.kernels.lanes import aligned_zeros
from demarcate.kernels.mixture import build_terms, mixture_scores
from demarcate.limits import MAX_PARAMETERS, check_limit
from demarcate.models.mixture_gaps import Marginals

# Stands in for a weight of zero, whose logit would not be a finite parameter.
_TINY_WEIGHT = 1e-300


class MixtureViews(NamedTuple):
    """Views of the flat parameter vector. Any values make a valid mixture.

    A covariance is Σ = T⁻¹ diag(exp log_variances) T⁻ᵀ, with ones on the diagonal of T and the
    shears below it. So a log-variance is that of a column given the columns before it.
    """

    means: np.ndarray
    log_variances: np.ndarray
    shears: np.ndarray
    logits: np.ndarray
    prior_logits: np.ndarray


@dataclass(frozen=True, eq=False)
class Mixture:
    """The shape of a mixture.

    Attributes
    ----------
    component_mask : ndarray of bool, shape (Gaussians, classes)
        Which Gaussians each class uses. The other weights are not parameters, so they stay zero.
    floor : ndarray of shape (features,)
        The least variance in each column.
    """

    component_mask: np.ndarray
    full: bool
    floor: np.ndarray

    default_loss: ClassVar[str] = "likelihood"

    def __post_init__(self) -> None:
        check_size(len(self.component_mask), self.features, self.full)

    @property
    def features(self) -> int:
        """The number of columns."""
        return len(self.floor)

    @property
    def classes(self) -> int:
        """The number of class scores."""
        return self.component_mask.shape[1]

    @cached_property
    def width(self) -> int:
        """The number of parameters of one Gaussian."""
        return _gaussian_width(self.features, self.full)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.component_mask) * self.width + len(self.owners) + self.classes

    @cached_property
    def owners(self) -> np.ndarray:
        """Each term's class. A term is one Gaussian in one class; terms are sorted by class."""
        return np.nonzero(self.component_mask.T)[0]

    @cached_property
    def gaussians(self) -> np.ndarray:
        """Each term's Gaussian."""
        return np.ascontiguousarray(np.nonzero(self.component_mask.T)[1], np.int64)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each class's terms start, and where the last ends."""
        return np.searchsorted(self.owners, np.arange(self.classes + 1)).astype(np.int64)

    @cached_property
    def below(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each shear."""
        rows, columns = np.tril_indices(self.features if self.full else 0, -1)
        return rows, columns

    def views(self, parameters: np.ndarray) -> MixtureViews:
        """Return named views of a parameter vector, or of anything shaped like one."""
        d, end = self.features, len(self.component_mask) * self.width
        table, logits = parameters[:end].reshape(-1, self.width), parameters[end : -self.classes]
        return MixtureViews(
            table[:, :d],
            table[:, d : 2 * d],
            table[:, 2 * d :],
            logits,
            parameters[-self.classes :],
        )

    def groups(self) -> dict[str, np.ndarray]:
        """Return the positions of the parameters that each name freezes."""
        views = self.views(np.arange(self.size))
        return {
            "means": views.means.ravel(),
            "variances": np.append(views.log_variances, views.shears),
            "weights": views.logits,
            "priors": views.prior_logits,
        }

    def describe(self, tied: bool = False) -> str:
        """Return the shape in a few words."""
        covariance = "tied" if tied else "full" if self.full else "diagonal"
        return f"mixture of {len(self.component_mask)} {covariance} Gaussians"

    def is_tied(self, parameters: np.ndarray, classes: int) -> bool:
        """Tell whether the Gaussians of the first `classes` classes share one covariance."""
        views, used = self.views(parameters), self.gaussians[: self.bounds[classes]]
        covariances = np.hstack([views.log_variances[used], views.shears[used]])
        return bool((covariances == covariances[0]).all())

    def linear_terms(self, parameters: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the weights (features, terms) and biases (terms,) of a mixture that `is_tied`.

        They give each term's log-density at a complete row, but for the part xᵀΣ⁻¹x / 2, which is
        the same for all terms and so changes no probability.
        """
        used = self.gaussians[: self.bounds[classes]]
        whitener = self.whiteners(parameters)[used[0]]
        whitened = self.views(parameters).means[used] @ whitener.T
        peaks = self.terms(parameters)[0][: len(used), 0]
        return (whitened @ whitener).T, peaks - (whitened**2).sum(axis=1) / 2

    def tie(self, parameters: np.ndarray, chosen: np.ndarray) -> None:
        """Give the `chosen` Gaussians their weighted mean covariance, in place."""
        mass = (self.weights(parameters) @ self.priors(parameters))[chosen]
        mean = np.average(self.covariances(parameters)[chosen], axis=0, weights=mass)
        views = self.views(parameters)
        views.log_variances[chosen], views.shears[chosen] = self._factorised(mean[None])

    def pack(
        self, means: np.ndarray, covariances: np.ndarray, weights: np.ndarray, priors: np.ndarray
    ) -> np.ndarray:
        """Return the parameters for means (K, d), covariances (K, d, d), weights (K, classes)."""
        parameters = np.empty(self.size)
        views = self.views(parameters)
        views.means[:] = means
        views.log_variances[:], views.shears[:] = self._factorised(covariances)
        views.logits[:] = np.log(np.maximum(weights[self.gaussians, self.owners], _TINY_WEIGHT))
        views.prior_logits[:] = np.log(np.maximum(priors, _TINY_WEIGHT))
        return parameters

    def _factorised(self, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-variances and the shears of some covariances."""
        if not self.full:
            return np.log(np.diagonal(covariances, axis1=1, axis2=2)), np.empty(0)
        factors = np.linalg.cholesky(covariances)
        deviations = np.diagonal(factors, axis1=1, axis2=2)
        shears = np.linalg.inv(factors / deviations[:, None])[:, *self.below]
        return 2 * np.log(deviations), shears

    def factors(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return T (K, d, d) and the precisions p (K, d) of Σ⁻¹ = Tᵀ diag(p) T."""
        views = self.views(parameters)
        triangles = np.tile(np.eye(self.features), (len(self.component_mask), 1, 1))
        triangles[:, *self.below] = views.shears
        return triangles, np.exp(-np.maximum(views.log_variances, np.log(self.floor)))

    def whiteners(self, parameters: np.ndarray) -> np.ndarray:
        """Return the matrices W (K, d, d) for which |W (x − mean)| is the Mahalanobis distance."""
        triangles, precisions = self.factors(parameters)
        return triangles * np.sqrt(precisions)[:, :, None]

    def covariances(self, parameters: np.ndarray) -> np.ndarray:
        """Return the covariances, shape (K, d, d)."""
        triangles, precisions = self.factors(parameters)
        roots = np.linalg.inv(triangles) / np.sqrt(precisions)[:, None]
        return roots @ roots.swapaxes(1, 2)

    def weights(self, parameters: np.ndarray) -> np.ndarray:
        """Return the weights, shape (K, classes); each column sums to 1."""
        logits = np.full(self.component_mask.shape, -np.inf)
        logits[self.gaussians, self.owners] = self.views(parameters).logits
        weights = np.exp(logits - logits.max(axis=0))
        return weights / weights.sum(axis=0)

    def priors(self, parameters: np.ndarray) -> np.ndarray:
        """Return the class priors."""
        return scipy.special.softmax(self.views(parameters).prior_logits)

    def terms(
        self, parameters: np.ndarray, target: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        """Return each Gaussian's constants as the kernels read them, and the shrinkage penalty."""
        terms = np.empty((len(self.owners), 1 + self.width))
        target = np.eye(self.features) if target is None else target
        cost = build_terms(
            parameters, self.gaussians, self.bounds, np.log(self.floor), target, terms
        )
        return terms, cost

    def scores(self, parameters: np.ndarray, rows: PackedRows) -> np.ndarray:
        """Return ln p(x, class), shape (rows, classes)."""
        strips, lanes = rows.strips, rows.strips.shape[2]
        result = aligned_zeros((len(strips), self.classes, lanes), np.float64)
        work = aligned_zeros((self.features + len(self.owners), lanes), np.float64)
        mixture_scores(self.terms(parameters)[0], self.bounds, strips, work, result)
        scores = from_strips(result, rows.count)
        if len(rows.with_gaps):
            terms = self.marginals(parameters).log_densities(rows.unpack(rows.with_gaps)[0])
            scores[rows.with_gaps] = self.class_scores(terms)[0]
        return scores

    def class_scores(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log of each class's summed densities, and each term's fraction of its sum."""
        # Term by term in memory, since NumPy is slow along a few columns.
        densities, scores = np.array(terms.T, order="C"), np.empty((self.classes, len(terms)))
        for own, score in zip(np.split(densities, self.bounds[1:-1]), scores, strict=True):
            own -= own.max(axis=0, out=score)
            # The bound avoids subnormal numbers, which are slow.
            np.exp(np.maximum(own, -300, out=own), out=own)
            own /= (sums := own.sum(axis=0))
            score += np.log(sums)
        return scores.T, densities.T

    def marginals(self, parameters: np.ndarray) -> Marginals:
        """Return the terms in the form that rows with gaps need."""
        whiteners = self.whiteners(parameters)[self.gaussians]
        means = np.ascontiguousarray(self.views(parameters).means[self.gaussians])
        return Marginals(
            self.terms(parameters)[0][:, 0], means, whiteners.swapaxes(1, 2) @ whiteners
        )


def _gaussian_width(features: int, full: bool) -> int:
    return 2 * features + (features * (features - 1) // 2 if full else 0)


def check_size(gaussians: int, features: int, full: bool) -> None:
    """Refuse a mixture with too many parameters."""
    size = gaussians * _gaussian_width(features, full)
    check_limit(size, MAX_PARAMETERS, "parameters", "Use fewer Gaussians or diagonal covariance.")
