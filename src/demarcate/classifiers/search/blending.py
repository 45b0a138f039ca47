"""The blend's weights (stacking), and its predictions for rows that were not used to fit them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import cholesky
from scipy.optimize import nnls

from demarcate.classifiers.search.calibration import best_inverse_temperature
from demarcate.classifiers.search.trials import Trial
from demarcate.data.importance_weights import importance_weights, unlabelled_sample
from demarcate.models.member import Member, softmax_rows
from demarcate.starts import Clusters

# The prior on the weights is worth this many rows, but at most this fraction of them. Whenever rows
# share a source, cross-validation overrates the models that follow the training rows most closely.
_PRIOR_ROWS, _PRIOR_FRACTION = 8.0, 0.1
_LEAST_WEIGHT = 0.02
_MOST_CANDIDATES, _MOST_MEMBERS = 5, 6
_MOST_CONTENDERS, _BEST_CONTENDERS, _SMALL_CONTENDERS = 6, 2, 2
_LEAST_WEIGHT_OF_A_REPEAT = 0.1
# One model replaces the blend if its Brier score is, with 95% confidence, at most this much worse:
# as a fraction, and for each row, where 0.006 amounts to some 0.3 points of error.
_NEGLIGIBLE_FRACTION, _NEGLIGIBLE_EXCESS = 0.05, 0.006
# With `single`, a smaller model wins if its Brier score is at most this much above the best.
_TOLERATED_EXCESS = 0.02


@dataclass(frozen=True, eq=False)
class Blend:
    """The weighted mean of a few trials, all on the same folds, with the lowest Brier score.

    If single trials are as good, or the blend has over `max_parameters`, it is one of those.
    """

    trials: Sequence[Trial]
    single: bool
    max_parameters: float = np.inf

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
        """Equal weights for the starts from a sketch, or else for the ReLU networks.

        Beside the networks, the clusters of unlabelled rows get as much: their mistakes differ.
        """
        candidates = [trial.candidate for trial in self.trials]
        drawn = np.array([candidate.is_drawn for candidate in candidates])
        settings = [vars(candidate.classifier) for candidate in candidates]
        relu = np.array(
            [(s.get("activation"), s.get("basis")) == ("relu", "linear") for s in settings]
        )
        # With one row a class nothing is held out, and weight decay makes a network constant.
        relu &= self.trials[0].holdout.weights.any()
        favoured = next(group for group in (drawn, relu, np.ones(len(candidates))) if group.any())
        clusters = np.array([isinstance(s["init"], Clusters) for s in settings]) & ~drawn.any()
        prior = favoured / favoured.sum() + clusters
        return prior / prior.sum()

    def _weights_without(self, part: int | None) -> np.ndarray:
        """Return the weights that the held-out rows call for, leaving out one part of them."""
        products = self._products.sum(axis=0) - (0 if part is None else self._products[part])
        errors = np.diag(products)
        sizes, weights = np.array([trial.size for trial in self.trials]), self._stacked(products)
        if self.single or sizes[weights > 0].sum() > self.max_parameters:
            good = errors <= (1 + _TOLERATED_EXCESS) * errors.min()
        else:
            good = self._as_good_as(weights, self.trials[0].holdout.parts != part)
            if not good.any():
                return weights
        return np.eye(len(errors))[np.lexsort((errors, sizes, ~good))[0]]

    def _stacked(self, products: np.ndarray, most: int = _MOST_CANDIDATES) -> np.ndarray:
        """Return the best weights of a few trials. The smallest is dropped until few are left."""
        count = len(products)
        away = np.eye(count) - self._prior[:, None]
        strength = min(_PRIOR_ROWS, _PRIOR_FRACTION * len(self.trials[0].scores))
        form = products + strength * away.T @ away + 1e-6 * np.eye(count)
        used, weights = np.arange(count), np.zeros(count)
        while True:
            # Scaled to sum to 1, this least-squares solution minimises the quadratic form.
            root = cholesky(form[np.ix_(used, used)])
            own = nnls(root, np.linalg.solve(root.T, np.ones(len(used))))[0]
            used, own = used[own > 0], own[own > 0] / own.sum()
            if len(used) <= most and own.min() >= _LEAST_WEIGHT:
                weights[used] = own
                return weights
            used = np.delete(used, own.argmin())

    def _as_good_as(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Mask the trials that some held-out rows cannot tell from a blend.

        The rows must also be enough to have shown a difference that matters.
        """
        blended, total, margin = self._excess(weights, rows)
        negligible = min(_NEGLIGIBLE_FRACTION * blended.sum(), _NEGLIGIBLE_EXCESS * len(blended))
        return (total <= margin) & (total.clip(0) + margin < negligible)

    def _excess(self, weights: np.ndarray, rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a blend's error on some rows, each trial's sum above that, and two of its SEs."""
        pairs = zip(weights, self.trials, strict=True)
        residuals = np.sum([weight * trial.residuals for weight, trial in pairs if weight], axis=0)
        blended = (residuals**2).sum(axis=1)[rows]
        excess = np.array([trial.row_errors for trial in self.trials])[:, rows] - blended
        return blended, excess.sum(axis=1), 2 * np.sqrt(len(blended)) * excess.std(axis=1)

    def contenders(self) -> list[Trial]:
        """Return the trials that may yet matter: in a blend, as the best, or as a small one."""
        weights = self._stacked(self._products.sum(axis=0), _MOST_CONTENDERS)
        _, total, margin = self._excess(weights, slice(None))
        by_size = np.argsort([trial.size for trial in self.trials], stable=True)
        small = by_size[(total <= margin)[by_size]][:_SMALL_CONTENDERS]
        best = np.argsort(total, stable=True)[:_BEST_CONTENDERS]
        return [self.trials[at] for at in (*np.flatnonzero(weights), *best, *small)]

    @cached_property
    def weights(self) -> np.ndarray:
        """Each trial's weight; most are zero."""
        return self._weights_without(None)

    @cached_property
    def chosen(self) -> list[tuple[float, Trial]]:
        """The trials that have a weight, with it."""
        return [(float(s), trial) for s, trial in zip(self.weights, self.trials, strict=True) if s]

    @cached_property
    def inverse_temperature(self) -> float:
        """A further factor on all scores, since a mean of calibrated models is underconfident."""
        return best_inverse_temperature(
            self.trials[0].holdout, lambda factor: self._mixed(self.weights, factor)
        )

    def _mixed(self, weights: np.ndarray, factor: float) -> np.ndarray:
        pairs = zip(weights, self.trials, strict=True)
        return np.sum([s * softmax_rows(factor * trial.scores) for s, trial in pairs if s], axis=0)

    def final_starts(self) -> list[tuple[Trial, Member]]:
        """Return the folds' models that the final model is trained from, with their weights.

        They come from different folds, and a blend's leading networks give more than one, because
        networks that began at different random weights make different mistakes.
        """
        weights, trials = zip(*self.chosen, strict=True)
        counts, folds = np.ones(len(trials), int), self.trials[0].holdout.count
        sizes = np.array([trial.size for trial in trials])
        is_random = np.array(
            [bool(getattr(t.candidate.classifier, "hidden", None)) for t in trials]
        )
        for _ in range(_MOST_MEMBERS - len(trials) if len(trials) > 1 else 0):
            fits = counts @ sizes + sizes <= self.max_parameters
            each = np.array(weights) / (counts + 1) * (is_random & fits & (counts < folds))
            counts[each.argmax()] += each.max() > _LEAST_WEIGHT_OF_A_REPEAT
        starts = []
        for number, at in enumerate(np.repeat(range(len(trials)), counts)):
            member = trials[at].fold_models[number % folds]
            factor = member.inverse_temperature * self.inverse_temperature
            weight = float(weights[at] / counts[at])
            starts.append(
                (trials[at], replace(member, inverse_temperature=factor, blend_weight=weight))
            )
        return starts

    @cached_property
    def held_out_probabilities(self) -> np.ndarray:
        """The held-out rows' probabilities, from weights that were fitted to the other folds."""
        parts = self.trials[0].holdout.parts
        probabilities = np.empty_like(self.trials[0].scores)
        for part in range(len(self._products)):
            weights = self._weights_without(part)
            probabilities[parts == part] = self._mixed(weights, self.inverse_temperature)[
                parts == part
            ]
        return probabilities

    @cached_property
    def importances(self) -> np.ndarray | None:
        """The held-out rows' `importance_weights`, if most rows have no label."""
        holdout = self.trials[0].holdout
        if not len(rows := unlabelled_sample(holdout.data)):
            return None
        probabilities = np.zeros((len(rows), len(holdout.data.classes)))
        # Each fold's blend takes a part, since the held-out rows were scored by those.
        for fold, part in enumerate(np.array_split(np.arange(len(rows)), holdout.count)):
            for weight, trial in zip(self._weights_without(fold), self.trials, strict=True):
                if weight and len(part):
                    scores = trial.fold_scores(fold, holdout.data.X[rows[part]])
                    probabilities[part] += weight * softmax_rows(self.inverse_temperature * scores)
        return importance_weights(self.held_out_probabilities, probabilities)
