"""The map that carries a batch onto the reference, fitted by EM with a prior on every move."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.drift.divergence import DECISIVE, Divergence
from demarcate.drift.reference import Reference, ScaledRows
from demarcate.drift.sizes import PRIOR_ROWS, TOLERANCE, TRIAL_STEPS
from demarcate.drift.student import Expectation, StudentMixture

# The priors, in standard units. Those of ln(gain) and the offset are Student's t, so that a large
# move is only unlikely.
_GAIN_SCALE, _OFFSET_SCALE, _PRIOR_FREEDOM = 0.25, 0.7, 4.0
_TURN_SCALE = np.radians(45)
# A class's own shift is Gaussian: this fraction of its spread and, given labels, as many units.
_SHIFT_SCALE = 0.15


@dataclass(frozen=True, eq=False)
class Alignment:
    """A batch's row z follows the reference as gains · z + offsets − its class's shift.

    The likelihood is tempered: all unlabelled rows together count as `effective_rows`, since
    batches differ as wholes (Miller and Dunson, 2019). Each labelled row counts in full.

    Attributes
    ----------
    gains, offsets : ndarray of shape (columns,)
    free : ndarray of bool, shape (columns,)
        The columns that may move.
    shifts : ndarray of shape (classes, columns), or None if no class may move by itself
    turn : float
        The angle by which the reference's first two columns are turned before the comparison.
    """

    reference: Reference
    sample: ScaledRows
    effective_rows: float
    gains: np.ndarray
    offsets: np.ndarray
    free: np.ndarray
    prevalences: np.ndarray
    mixture: StudentMixture
    shifts: np.ndarray | None = None
    turn: float = 0.0

    @classmethod
    def unmoved(cls, reference: Reference, sample: ScaledRows, effective_rows: float) -> Self:
        """Return the training conditions, in which no column is free."""
        width = len(reference.columns)
        identity = np.ones(width), np.zeros(width), np.zeros(width, bool)
        return cls(
            reference, sample, effective_rows, *identity, reference.prevalences, reference.mixture
        )

    def turned(self, angle: float) -> Self:
        """Return the alignment to the reference turned by this angle."""
        mixture = self.reference.mixture.mapped(self.rotation(angle))
        return replace(self, mixture=mixture, turn=angle)

    def with_only(self, free: np.ndarray) -> Self:
        """Return the alignment in which any other column is back in its place, and stays there."""
        gains, offsets = np.where(free, self.gains, 1.0), np.where(free, self.offsets, 0.0)
        return replace(self, gains=gains, offsets=offsets, free=free)

    def rotation(self, angle: float) -> np.ndarray:
        """Return the matrix that turns standard values as a turn in the data's units does."""
        matrix = np.eye(len(self.gains))
        if angle:
            ratio = self.reference.scaling.scale[1] / self.reference.scaling.scale[0]
            cos, sin = np.cos(angle), np.sin(angle)
            matrix[:2, :2] = [[cos, -sin * ratio], [sin / ratio, cos]]
        return matrix

    @cached_property
    def mapped(self) -> np.ndarray:
        """The sample's measurements after the gains and offsets."""
        return self.sample.Z * self.gains + self.offsets

    @cached_property
    def found(self) -> Expectation:
        """The assignment of the rows to the components."""
        log_priors = self.sample.log_priors(self.prevalences)
        return self.mixture.expect(self.mapped, log_priors, self.shifts)

    @property
    def class_chances(self) -> np.ndarray:
        """Each row's probability of each class, shape (classes, rows)."""
        return self.mixture.ownership(len(self.prevalences)) @ self.found.responsibilities

    @property
    def log_densities(self) -> np.ndarray:
        """Each row's log-density, up to a constant."""
        return self.found.log_densities + ~np.isnan(self.sample.Z) @ np.log(self.gains)

    @cached_property
    def log_likelihood(self) -> float:
        """The tempered log-likelihood of the sample, up to a constant."""
        return float(self._row_weights @ self.log_densities)

    @property
    def log_posterior(self) -> float:
        """The log-likelihood, less the `cost`."""
        return self.log_likelihood - self.cost

    @cached_property
    def cost(self) -> float:
        """Minus the logarithm of the moves' prior. New prevalences cost nothing."""
        squares = (self._moves / self._prior_scales) ** 2
        cost = (_PRIOR_FREEDOM + 1) / 2 * np.log1p(squares / _PRIOR_FREEDOM).sum()
        cost += (self.turn / _TURN_SCALE) ** 2 / 2
        if self.shifts is not None:
            cost += np.einsum("ci,cij,cj", self.shifts, self._shift_precisions(), self.shifts) / 2
        return float(cost)

    @cached_property
    def divergence(self) -> Divergence:
        """How unlike the training rows the sample still is after the map."""
        Z = self.mapped
        if self.turn:
            Z = np.hstack([Z[:, :2] @ self.rotation(-self.turn)[:2, :2].T, Z[:, 2:]])
        return self.reference.divergence(Z, self.found)

    def fitted(self, steps: int) -> Self:
        """Run EM until it settles, for at most so many steps."""
        current = self
        for _ in range(steps):
            previous, current = current, current._improved()
            if abs(current.log_posterior - previous.log_posterior) < TOLERANCE:
                break
        return current

    def evidence_by_column(self) -> np.ndarray:
        """Return ln of each column's Bayes factor for a move, by the Savage-Dickey ratio."""
        count, covariance = int(self.free.sum()), np.linalg.inv(self._information)
        pairs = np.arange(2 * count).reshape(2, count).T
        blocks, moves = covariance[pairs[:, :, None], pairs[:, None]], self._moves[pairs]
        squares = np.einsum("ja,jab,jb->j", moves, np.linalg.inv(blocks), moves)
        narrowing = np.linalg.det(blocks) / (_GAIN_SCALE * _OFFSET_SCALE) ** 2
        evidence = np.full(len(self.free), -np.inf)
        evidence[self.free] = (squares + np.log(narrowing)) / 2
        return evidence

    def prevalence_variances(self) -> np.ndarray:
        """Return what not knowing the map adds to each prevalence's variance, below and above."""
        classes, covariance = len(self.prevalences), np.linalg.inv(self._information)
        slopes = np.diag(self.prevalences) - np.outer(self.prevalences, self.prevalences)
        known = np.linalg.inv(self._information[-classes:, -classes:])
        variances = (
            (slopes @ (covariance[-classes:, -classes:] - known) @ slopes).diagonal().clip(0)
        )
        # Where classes overlap, the posterior is a long ridge, which its curvature understates.
        # So the least certain prevalence is followed outward for as long as the batch allows.
        slope = slopes[variances.argmax()]
        step = covariance[:, -classes:] @ slope
        step /= np.sqrt(step[-classes:] @ slope) + 1e-300
        variances = np.array([variances, variances])
        for direction in step, -step:
            rival = self._stepped(direction)
            for _ in range(TRIAL_STEPS):
                rival = rival._stepped(direction).fitted(3)
                if self.log_posterior - rival.log_posterior > DECISIVE:
                    break
                change = rival.prevalences - self.prevalences
                variances = np.maximum(variances, (np.array([-change, change]).clip(0) / 2) ** 2)
        return variances

    def _stepped(self, step: np.ndarray) -> Self:
        """Add a step to `_moves` and to the prevalences' logits."""
        classes, gains, offsets = len(self.prevalences), self.gains.copy(), self.offsets.copy()
        growth, moves = step[:-classes].reshape(2, -1)
        gains[self.free] *= np.exp(growth)
        offsets[self.free] += moves
        prevalences = scipy.special.softmax(np.log(self.prevalences) + step[-classes:])
        return replace(self, gains=gains, offsets=offsets, prevalences=prevalences)

    @cached_property
    def _information(self) -> np.ndarray:
        """The posterior's precision for `_moves` and the prevalences' logits.

        It is the outer product of the rows' scores (Berndt, Hall, Hall and Hausman, 1974), and so
        allows for not knowing their classes.
        """
        mixture, found, classes = self.mixture, self.found, len(self.prevalences)
        shifts = 0 if self.shifts is None else self.shifts[mixture.owners]
        pulls = np.zeros(self.mapped.shape)
        for k, mean in enumerate(mixture.means + shifts):
            residuals = np.nan_to_num(self.mapped - mean)
            pulls -= found.weights[k, :, None] * (residuals @ mixture.precisions[k])
        of_gains = 1 + pulls * (self.mapped - self.offsets)
        of_offsets = np.where(np.isnan(self.mapped), 0.0, pulls)
        of_logits = self.class_chances.T - self.prevalences
        scores = np.hstack([np.nan_to_num(of_gains), of_offsets, of_logits])
        scores = scores[:, np.r_[self.free, self.free, np.ones(classes, bool)]]
        prior = np.r_[self._prior_scales**-2, np.full(classes, 1 / classes)]
        return (scores.T * self._row_weights) @ scores + np.diag(prior)

    @cached_property
    def _row_weights(self) -> np.ndarray:
        labels = self.sample.labels
        return np.where(labels == UNLABELLED, min(self.effective_rows / len(labels), 1.0), 1.0)

    @property
    def _moves(self) -> np.ndarray:
        """The logarithms of the free columns' gains, and then their offsets."""
        return np.r_[np.log(self.gains[self.free]), self.offsets[self.free]]

    @property
    def _prior_scales(self) -> np.ndarray:
        return np.repeat([_GAIN_SCALE, _OFFSET_SCALE], self.free.sum())

    def _shift_precisions(self) -> np.ndarray:
        """Return the prior's precision for each class's shift."""
        classes, width = len(self.prevalences), len(self.gains)
        spreads = np.array([self.mixture.within(own) for own in np.eye(classes)])
        if (self.sample.labels != UNLABELLED).any():
            spreads += np.eye(width)
        return np.linalg.inv(_SHIFT_SCALE**2 * spreads)

    def _improved(self) -> Self:
        """Take one step of EM. Its second half is a Newton step on all moves together."""
        mass = self.class_chances.mean(axis=1)
        mass += PRIOR_ROWS / self.effective_rows * self.reference.prevalences
        changes: dict[str, Any] = {"prevalences": mass / mass.sum()}
        if self.free.any() or self.shifts is not None:
            changes |= self._newton_step()
        return replace(self, **changes)

    def _newton_step(self) -> dict[str, np.ndarray]:
        mixture, precisions, free = self.mixture, self.mixture.precisions, np.flatnonzero(self.free)
        weights = self.found.weights * self._row_weights
        mass = weights.sum(axis=1)
        sums, squares = mixture.moments(self.mapped, weights, self.shifts)
        # A residual r grows by v · Δln(gain) + Δoffset − Δshift, where v = r + centres.
        centres = mixture.means - self.offsets
        if self.shifts is not None:
            centres = centres + self.shifts[mixture.owners]
        sums_v = sums + mass[:, None] * centres
        products_rv = squares + sums[:, :, None] * centres[:, None]
        squares_v = products_rv + centres[:, :, None] * sums_v[:, None]

        pulls = np.einsum("kij,kj->ki", precisions, sums)
        jacobian = self._row_weights.sum()
        slope_of_gains = jacobian - (precisions * products_rv).sum(axis=(0, 1))
        gradient = np.r_[slope_of_gains[free], -pulls.sum(axis=0)[free]]
        # How each component's pull responds to the gains, and to the offsets.
        by_gain = (precisions * sums_v[:, None])[:, :, free]
        by_offset = (precisions * mass[:, None, None])[:, :, free]
        of_gains = (precisions * squares_v).sum(axis=0)[np.ix_(free, free)]
        mixed, of_offsets = by_gain.sum(axis=0)[free], by_offset.sum(axis=0)[free]
        hessian = np.block(
            [[of_gains + jacobian * np.eye(len(free)), mixed.T], [mixed, of_offsets]]
        )
        prior = (_PRIOR_FREEDOM + 1) / (_PRIOR_FREEDOM * self._prior_scales**2 + self._moves**2)
        gradient -= prior * self._moves
        hessian += np.diag(prior)

        changes = {}
        if self.shifts is None:
            step = np.linalg.solve(hessian, gradient)
        else:
            # The shifts are eliminated class by class, through the Schur complement.
            ownership, priors = mixture.ownership(len(self.shifts)), self._shift_precisions()
            own_gradients = ownership @ pulls - np.einsum("cij,cj->ci", priors, self.shifts)
            own_hessians = np.tensordot(ownership * mass, precisions, 1) + priors
            coupling = -np.tensordot(ownership, np.dstack([by_gain, by_offset]), 1)
            solved = np.linalg.solve(own_hessians, np.dstack([coupling, own_gradients]))
            reduction = np.tensordot(coupling, solved, ((0, 1), (0, 1)))
            step = np.linalg.solve(hessian - reduction[:, :-1], gradient - reduction[:, -1])
            changes["shifts"] = self.shifts + solved[:, :, -1] - solved[:, :, :-1] @ step
        growth, moves = step.reshape(2, -1)
        damping = max(1.0, -2 * growth.min(initial=0))  # No gain may pass through zero.
        changes["gains"], changes["offsets"] = self.gains.copy(), self.offsets.copy()
        changes["gains"][free] *= 1 + growth / damping
        changes["offsets"][free] += moves / damping
        return changes
