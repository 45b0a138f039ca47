"""Regularisation of a mixture toward its sketch, by pseudo-observations of the drawn Gaussians."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from demarcate.data.classes import UNLABELLED
from demarcate.data.holdout import Holdout
from demarcate.data.steps import Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.models.mixture import Mixture
from demarcate.starts.drawn.bound_sketch import with_pseudo_observations
from demarcate.trainers import EM
from demarcate.trainers.loop import trained
from demarcate.trainers.problem import TrainingProblem

_ROWS_PER_GAUSSIAN = 10.0
_LEAST_POINTS = 32
_FOLDS = 3
_TRIAL_ROWS = 1500
_LEAST_LABELS = 50


@dataclass(frozen=True, eq=False)
class SketchPrior:
    """A prior that holds the Gaussians of some `classes` near their parameters in `start`."""

    mixture: Mixture
    start: np.ndarray
    classes: np.ndarray

    @property
    def usual(self) -> float:
        """The strength, in rows, when no labels speak for another."""
        return _ROWS_PER_GAUSSIAN * float(self.mixture.component_mask[:, self.classes].sum())

    def applied(self, problem: TrainingProblem, strength: float) -> TrainingProblem:
        """Return the problem with pseudo-observations that weigh `strength` in all."""
        if not strength:
            return replace(problem, pull=0.0)
        mixture, features = self.mixture, self.mixture.features
        drawn = np.isin(np.arange(mixture.classes), self.classes)
        mass = mixture.weights(self.start) * mixture.priors(self.start) * drawn
        gaussians, labels = np.nonzero(mass)
        # Mirrored and orthogonal, the points have just the mean and covariance asked for.
        half = max(_LEAST_POINTS // 2, features)
        cloud = np.linalg.qr(np.random.default_rng(0).standard_normal((half, features)))[0]
        cloud = np.sqrt(half) * np.vstack([cloud, -cloud])
        roots = np.linalg.inv(mixture.whiteners(self.start)[gaussians]).swapaxes(1, 2)
        points = mixture.views(self.start).means[gaussians, None] + cloud @ roots
        weights = strength * mass[gaussians, labels] / mass.sum() / len(cloud)
        pseudo = np.vstack(points), labels.repeat(len(cloud)), weights.repeat(len(cloud))
        return replace(problem, rows=with_pseudo_observations(problem.rows, *pseudo), pull=strength)

    def automatic(
        self,
        problem: TrainingProblem,
        data: TrainingSet,
        scaling: Scaling,
        rng: np.random.Generator,
    ) -> float:
        """Return the prior's strength: a few rows a Gaussian, unless cross-validation beats that.

        Where classes are not Gaussian clusters, the likelihood leads away from a good drawing,
        and many unlabelled rows outweigh a few labelled ones.
        """
        usual = self.usual
        if data.counts.sum() < 2 * _FOLDS:
            return usual
        strengths = [usual, usual / 30, usual * 30]
        if (unlabelled := len(data.of_class(UNLABELLED))) > usual:
            strengths.append(10.0 * unlabelled)
        sample = data.sample(_TRIAL_ROWS, rng, least=_LEAST_LABELS)
        holdout = Holdout.k_fold(sample, _FOLDS, rng)
        scaled = np.multiply(strengths, len(sample) / len(data))
        losses = []
        for fold in range(holdout.count):
            trial = replace(problem, rows=holdout.training(fold).pack(scaling))
            held = holdout.testing(fold)
            losses.append([self._brier(self.applied(trial, s), held, scaling) for s in scaled])
        # The first strength is the usual one, so this has the shape (strengths, rows).
        improvements = np.hstack(losses)[0] - np.hstack(losses)
        totals = improvements.sum(axis=1)
        standard_errors = np.sqrt(improvements.shape[1]) * improvements.std(axis=1)
        # An improvement has to be worth half a row, beyond its own standard error.
        is_clear = totals - standard_errors > 0.5
        return strengths[np.argmax(np.where(is_clear, totals, 0))]

    def _brier(self, problem: TrainingProblem, held: TrainingSet, scaling: Scaling) -> np.ndarray:
        """Run EM, and return each held-out row's Brier score, from 0 to 1."""
        fitted, classes = trained(problem, self.start, EM(steps=50, tol=1e-4)), len(held.classes)
        scores = self.mixture.scores(fitted, held.pack(scaling))[:, :classes]
        truth = np.eye(classes)[held.labels[held.order]]
        return ((softmax(scores, axis=1) - truth) ** 2).sum(axis=1) / 2
