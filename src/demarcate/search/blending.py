"""The blend's weights (stacking), and its predictions for rows that were not used to fit them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from demarcate.models.member import Member, softmax_rows
from demarcate.search.calibration import best_gain
from demarcate.search.trials import Trial

# The prior on the shares is worth this many rows. Whenever rows share a source, cross-validation
# overrates the models that follow the training rows most closely.
_PRIOR_ROWS = 8.0
_LEAST_SHARE = 0.02
_MOST_CANDIDATES = 12
# A smaller single model wins if its squared error is at most this many times the best.
_AS_GOOD = 1.02


@dataclass(frozen=True, eq=False)
class Blend:
    """The weighted mean of some trials, all on the same folds, with the lowest Brier score."""

    trials: Sequence[Trial]
    single: bool

    @cached_property
    def _products(self) -> np.ndarray:
        """For each part of the held-out rows, the sums of products of the trials' residuals."""
        parts = self.trials[0].holdout.parts
        products = []
        for part in range(parts.max() + 1):
            residuals = np.array([trial.residuals[parts == part].ravel() for trial in self.trials])
            products.append(np.einsum("ar,br->ab", residuals, residuals))
        return np.array(products)

    @cached_property
    def _prior(self) -> np.ndarray:
        """Equal shares for the starts from a sketch, or else for the ReLU networks."""
        candidates = [trial.candidate for trial in self.trials]
        drawn = np.array([candidate.is_drawn for candidate in candidates])
        relu = np.array([getattr(c.classifier, "activation", None) == "relu" for c in candidates])
        # With one row a class nothing is held out, and weight decay makes a network constant.
        relu &= self.trials[0].holdout.weights.any()
        favoured = next(group for group in (drawn, relu, np.ones(len(candidates))) if group.any())
        return favoured / favoured.sum()

    def _shares_from(self, products: np.ndarray) -> np.ndarray:
        count = len(products)
        if self.single:
            errors, sizes = (
                np.diag(products),
                [trial.members[0].model.size for trial in self.trials],
            )
            good = errors <= _AS_GOOD * errors.min()
            return np.eye(count)[np.lexsort((errors, np.array(sizes), ~good))[0]]
        away = np.eye(count) - self._prior[:, None]
        form = products + _PRIOR_ROWS * away.T @ away + 1e-6 * np.eye(count)
        # Scaled to sum to 1, this least-squares solution minimises the quadratic form.
        root = cholesky(form)
        shares = nnls(root, solve_triangular(root, np.ones(count), trans="T"))[0]
        shares[np.argsort(-shares)[_MOST_CANDIDATES:]] = 0
        shares[shares < _LEAST_SHARE * shares.sum()] = 0
        return shares / shares.sum()

    @cached_property
    def shares(self) -> np.ndarray:
        """Each trial's share; most are zero."""
        return self._shares_from(self._products.sum(axis=0))

    @cached_property
    def chosen(self) -> list[tuple[float, Trial]]:
        """The trials that have a share, with it."""
        return [(float(s), trial) for s, trial in zip(self.shares, self.trials, strict=True) if s]

    @cached_property
    def gain(self) -> float:
        """A further factor on all scores, since a mean of calibrated models is underconfident."""
        return best_gain(self.trials[0].holdout, lambda gain: self._mixed(self.shares, gain))

    def _mixed(self, shares: np.ndarray, gain: float) -> np.ndarray:
        pairs = zip(shares, self.trials, strict=True)
        return np.sum([s * softmax_rows(gain * trial.scores) for s, trial in pairs if s], axis=0)

    def members(self) -> list[Member]:
        """Return every fold's model of every chosen trial."""
        return [
            replace(member, share=share * member.share, gain=member.gain * self.gain)
            for share, trial in self.chosen
            for member in trial.averaged()
        ]

    @cached_property
    def held_out_probabilities(self) -> np.ndarray:
        """The held-out rows' probabilities, from shares that were fitted to the other folds."""
        parts, whole = self.trials[0].holdout.parts, self._products.sum(axis=0)
        probabilities = np.empty_like(self.trials[0].scores)
        for part, products in enumerate(self._products):
            shares = self._shares_from(whole - products)
            probabilities[parts == part] = self._mixed(shares, self.gain)[parts == part]
        return probabilities
