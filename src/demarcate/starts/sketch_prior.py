"""The pull of a mixture toward its drawing: imagined rows, spread as the drawn Gaussians are."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from demarcate.data.classes import UNLABELLED
from demarcate.data.inputs import Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.models.mixture import Mixture
from demarcate.starts.bound_sketch import with_imagined_rows
from demarcate.trainers import EM
from demarcate.training.loop import Problem, Run, plan_stages

_ROWS_PER_GAUSSIAN = 10.0
_LEAST_POINTS = 32
_FOLDS = 3
_TRIAL_ROWS = 1500
_LEAST_LABELS = 50


@dataclass(frozen=True, eq=False)
class Pull:
    """Pulls the Gaussians of some `classes` toward where they are in `start`."""

    mixture: Mixture
    start: np.ndarray
    classes: list[int]

    def applied(self, problem: Problem, strength: float) -> Problem:
        """Return the problem with imagined rows that weigh `strength` in all."""
        if not strength:
            return problem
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
        imagined = np.vstack(points), labels.repeat(len(cloud)), weights.repeat(len(cloud))
        return replace(problem, rows=with_imagined_rows(problem.rows, *imagined))

    def automatic(
        self,
        problem: Problem,
        examples: TrainingSet,
        scaling: Scaling,
        rng: np.random.Generator,
    ) -> float:
        """Return a few rows for each Gaussian, unless held-out labels clearly prefer another pull.

        Where classes are not Gaussian clusters, the likelihood leads away from a good drawing,
        and unlabelled rows lead harder than a few labels can resist.
        """
        usual = _ROWS_PER_GAUSSIAN * float(self.mixture.members[:, self.classes].sum())
        if examples.counts.sum() < 2 * _FOLDS:
            return usual
        strengths = [usual, usual / 30, usual * 30]
        if (unlabelled := len(examples.of_class(UNLABELLED))) > usual:
            strengths.append(10.0 * unlabelled)
        sample = examples.sample(_TRIAL_ROWS, rng, least=_LEAST_LABELS)
        folds = np.where(sample.labels[sample.order] == UNLABELLED, -1, sample.folds(_FOLDS, rng))
        scaled, misses = np.multiply(strengths, len(sample) / len(examples)), []
        for fold in np.unique(folds[folds >= 0]):
            trial = replace(problem, rows=sample.subset(folds != fold).pack(scaling))
            held = sample.subset(folds == fold)
            misses.append(
                [self._misses(self.applied(trial, s), held, scaling, rng) for s in scaled]
            )
        gains = np.hstack(misses)[0] - np.hstack(misses)
        # A gain has to be worth half a row, beyond its own standard error.
        clear = gains.sum(axis=1) - np.sqrt(gains.shape[1]) * gains.std(axis=1) > 0.5
        return strengths[np.argmax(gains.sum(axis=1) * clear)]

    def _misses(
        self, problem: Problem, held: TrainingSet, scaling: Scaling, rng: np.random.Generator
    ) -> np.ndarray:
        """Run EM, and return each held-out row's Brier score, from 0 to 1."""
        run, classes = Run(self.start.copy(), rng), len(held.classes)
        deque(run.steps(problem, plan_stages([EM(steps=50, tol=1e-4)], "likelihood")), 0)
        scores = self.mixture.scores(run.parameters, held.pack(scaling))[:, :classes]
        truth = np.eye(classes)[held.labels[held.order]]
        return ((softmax(scores, axis=1) - truth) ** 2).sum(axis=1) / 2
