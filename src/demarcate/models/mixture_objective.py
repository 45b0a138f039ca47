"""A mixture's loss, with the gradient and the EM step that both follow from its moments."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.packed_rows import PackedRows, from_strips
from demarcate.kernels.lanes import aligned_zeros
from demarcate.kernels.mixture import mixture_loss
from demarcate.kernels.mixture_gaps import loss_of_scores
from demarcate.kernels.mixture_sweep import mixture_sweep
from demarcate.kernels.threads import ParallelSum
from demarcate.models.mixture import Mixture
from demarcate.models.objective import Objective
from demarcate.problems import Option, Phrase

_TILE_STRIPS = 16


class Shrinkage(NamedTuple):
    """A prior on each covariance, worth `strength` rows whose covariance is `target`."""

    target: np.ndarray
    strength: float


class _Moments(NamedTuple):
    """The rows' moments about each Gaussian's mean, weighted by −∂loss / ∂(its log-density).

    For the likelihood, those weights are EM's responsibilities.
    """

    term_mass: np.ndarray
    mass: np.ndarray
    first: np.ndarray
    second: np.ndarray


@dataclass(eq=False)
class MixtureObjective(Objective):
    """A loss of a mixture. The rows are float64 and sorted by label.

    With `tied`, the covariances that are not frozen start out equal, and every step keeps them so.
    """

    mixture: Mixture
    shrinkage: Shrinkage
    tied: bool = False

    # A Gaussian that moves farther than this has left the data.
    reach = 2.5
    remedy = Phrase(
        "Check the start and {} against the units of the data.", Option("variance_floor")
    )

    def __post_init__(self) -> None:
        mixture, target = self.mixture, self.shrinkage.target
        self._strength = float(self.shrinkage.strength) if self.loss.has_gradient else 0.0
        # For a mixture the scores are log-densities, which the squared loss should not rescale.
        self._setting = self.loss.code, float(self.loss.slope) if self.loss.name == "mce" else 1.0
        terms = len(mixture.owners)
        self._stride = (terms + 2 * mixture.classes + 2 * mixture.features) | 1
        complete, self._incomplete = self.rows, None
        if len(with_gaps := self.rows.with_gaps):
            complete = self.rows.take(np.setdiff1d(np.arange(self.rows.count), with_gaps))
            by_pattern = np.lexsort(np.isnan(self.rows.unpack(with_gaps)[0]).T)
            self._incomplete = self.rows.unpack(with_gaps[by_pattern])
        self._terms, strips = np.empty((terms, 1 + mixture.width)), complete.strips
        shape = self._stride, strips.shape[2]
        self._sum = complete.count and ParallelSum(
            mixture_loss,
            strips,
            (self._terms, mixture.bounds, *self._setting),
            self._terms.size,
            terms * (30 + 4 * mixture.width),
            lambda most: aligned_zeros((min(_TILE_STRIPS, most), *shape), np.float64),
            self.pool,
        )
        self._copies = mixture.component_mask.sum(axis=1)
        log_volume = np.linalg.slogdet(target)[1] if mixture.full else np.log(np.diag(target)).sum()
        self._least_cost = terms * (mixture.features + log_volume) / 2
        self._cache: np.ndarray | None = None
        self._tied = mixture.views(self.free).log_variances.all(axis=1) & self.tied

    def _evaluate(self, parameters: np.ndarray, with_moments: bool) -> tuple[float, np.ndarray]:
        self._terms[:], cost = self.mixture.terms(parameters, self.shrinkage.target)
        moments = np.zeros((len(self._terms) if with_moments else 0, self._terms.shape[1]))
        value = self._sum.run(moments.ravel()) if self._sum else 0.0
        if self._incomplete:
            value += self._add_incomplete(parameters, moments)
        return value + self._strength * (cost - self._least_cost), moments

    def _add_incomplete(self, parameters: np.ndarray, moments: np.ndarray) -> float:
        """Return the summed loss of the rows with gaps, and add to `moments` unless it is empty."""
        assert self._incomplete
        (X, labels, weights), mixture = self._incomplete, self.mixture
        marginals, owners, wanted = mixture.marginals(parameters), mixture.owners, None
        if self.loss.name == "likelihood":
            wanted = (labels[:, None] == owners) | (labels[:, None] == UNLABELLED)
        terms = marginals.log_densities(X, wanted)
        scores, posteriors = mixture.class_scores(terms)
        strips = PackedRows.pack(scores, labels, weights).strips
        derivatives = aligned_zeros((len(strips), mixture.classes, strips.shape[2]), np.float64)
        value = loss_of_scores(*self._setting, strips, derivatives)
        if len(moments):
            by_term = from_strips(derivatives, len(X))[:, owners] * posteriors
            first, second = marginals.moments(X, by_term)
            squares = np.diagonal(second, axis1=1, axis2=2)
            moments += np.column_stack(
                [by_term.sum(axis=0), first, squares, second[:, *mixture.below]]
            )
        return value

    def _by_gaussian(self, by_term: np.ndarray) -> _Moments:
        mixture, d = self.mixture, self.mixture.features
        table = np.zeros((len(mixture.component_mask), by_term.shape[1]))
        np.subtract.at(table, mixture.gaussians, by_term)
        second = np.zeros((len(table), d, d))
        second[:, range(d), range(d)] = table[:, 1 + d : 1 + 2 * d]
        second[:, *mixture.below] = second[:, *mixture.below[::-1]] = table[:, 1 + 2 * d :]
        return _Moments(-by_term[:, 0], table[:, 0], table[:, 1 : 1 + d], second)

    def _total(self, parameters: np.ndarray, with_gradient: bool) -> tuple[float, np.ndarray]:
        value, by_term = self._evaluate(parameters, with_gradient)
        if not with_gradient:
            return value, np.empty(0)
        mixture, gradient = self.mixture, np.empty(len(parameters))
        term_mass, mass, first, second = self._by_gaussian(by_term)
        extra = self._strength * self._copies
        triangles, precisions = mixture.factors(parameters)
        sheared = triangles @ (second + extra[:, None, None] * self.shrinkage.target)
        spreads = np.einsum("kij,kij->ki", sheared, triangles)
        pulls = precisions * np.einsum("kij,kj->ki", triangles, first)
        above_floor = mixture.views(parameters).log_variances >= np.log(mixture.floor)
        class_mass = np.bincount(mixture.owners, term_mass)
        weights = mixture.weights(parameters)[mixture.gaussians, mixture.owners]

        views = mixture.views(gradient)
        views.means[:] = -np.einsum("kij,ki->kj", triangles, pulls)
        views.log_variances[:] = ((mass + extra)[:, None] - precisions * spreads) / 2 * above_floor
        views.shears[:] = (precisions[:, :, None] * sheared)[:, *mixture.below]
        views.logits[:] = weights * class_mass[mixture.owners] - term_mass
        views.prior_logits[:] = mixture.priors(parameters) * class_mass.sum() - class_mass
        if self._tied.any():
            for part in (views.log_variances, views.shears):
                part[self._tied] = part[self._tied].mean(axis=0)
        return value, gradient

    def em_step(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the objective at `parameters`, and the parameters after one step of EM."""
        mixture = self.mixture
        value, by_term = self._evaluate(parameters, True)
        if not np.isfinite(value):
            return value, parameters
        term_mass, mass, first, second = self._by_gaussian(by_term)
        # A Gaussian that no row chose has nothing to learn from, so it stays as it is.
        idle = mass < 1e-12 * self.rows.weight / self.rows.count
        movable = self.free.copy()
        free = mixture.views(movable)
        free.means[idle] = False
        free.log_variances[idle & ~self._tied] = free.shears[idle & ~self._tied] = False
        mass = np.where(idle, 1.0, mass)

        shift = first / mass[:, None] * free.means
        across = shift[:, :, None] * (first - mass[:, None] * shift / 2)[:, None, :]
        extra = (self._strength * self._copies)[:, None, None]
        scatter = second - across - across.swapaxes(1, 2) + extra * self.shrinkage.target
        rows = mass[:, None, None] + extra
        if (pooled := self._tied & ~idle).any():
            scatter[self._tied], rows[self._tied] = scatter[pooled].sum(axis=0), rows[pooled].sum()
        covariances = floored(scatter / rows, mixture.floor, mixture.full)
        weights = np.zeros(mixture.component_mask.shape)
        weights[mixture.gaussians, mixture.owners] = term_mass
        class_mass = np.maximum(weights.sum(axis=0), 1e-300)
        means = mixture.views(parameters).means + shift
        stepped = mixture.pack(means, covariances, weights / class_mass, class_mass / mass.sum())
        return value / self.rows.weight, np.where(movable, stepped, parameters)

    def sweep_order(self) -> np.ndarray:
        """Return the free parameters, except tied ones: moving one alone would untie it."""
        free = self.free.copy()
        views = self.mixture.views(free)
        views.log_variances[self._tied] = views.shears[self._tied] = False
        return np.flatnonzero(free)

    def _try_moves(
        self,
        parameters: np.ndarray,
        indices: np.ndarray,
        values: np.ndarray,
        slack: np.ndarray,
        exact: bool,
    ) -> np.ndarray:
        mixture, strips, rises = self.mixture, self.rows.strips, np.empty(len(indices))
        if self._incomplete:  # The sweep kernel takes complete rows only.
            value = self._total(parameters, False)[0]
            for move, index in enumerate(indices):
                old, parameters[index] = parameters[index], values[move]
                rises[move] = self._total(parameters, False)[0] - value
                if rises[move] <= slack[move]:
                    value += rises[move]
                else:
                    parameters[index] = old
            return rises
        if self._cache is None:
            self._cache = aligned_zeros(
                (len(strips) + 2, self._stride, strips.shape[2]), np.float64
            )
        shape = mixture.gaussians, mixture.bounds, np.log(mixture.floor), self.shrinkage.target
        terms = len(mixture.owners)
        buffers = np.zeros((2, terms, 1 + mixture.width)), np.empty(terms, bool), self._cache
        for part in self.rows.move_batches(len(indices), 30 * terms + mixture.size):
            moves = indices[part], values[part], slack[part], rises[part]
            mixture_sweep(
                parameters, *shape, self._strength, *self._setting, strips, *buffers, *moves
            )
        return rises


def floored(covariances: np.ndarray, floor: np.ndarray, full: bool) -> np.ndarray:
    """Return the likeliest covariances (K, d, d) that are at least diag(floor) in any direction.

    Clipping, unlike adding the floor, is the exact M-step under that constraint, so that EM still
    never lowers the likelihood.
    """
    if not full:
        variances = np.maximum(np.diagonal(covariances, axis1=1, axis2=2), floor)
        return variances[:, :, None] * np.eye(len(floor))
    try:
        np.linalg.cholesky(covariances - np.diag(floor))
    except np.linalg.LinAlgError:
        units = np.sqrt(np.outer(floor, floor))
        values, axes = np.linalg.eigh(covariances / units)
        # Beyond this ratio of axes, float64 can no longer factorise the matrix.
        values = np.maximum(values, np.maximum(1, 1e-13 * values[:, -1:]))
        return (axes * values[:, None, :]) @ axes.swapaxes(1, 2) * units
    return covariances
