"""The spirals recipe, and trials of its variants over several seeds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from demarcate.classifiers import NetworkClassifier
from demarcate.datasets import spirals
from demarcate.errors import DivergedError
from demarcate.starts.random_weights import RandomWeights
from demarcate.trainers import Adam
from demarcate.trainers.jobs import Cancellation, started

SEEDS = 8
CHECK_EVERY = 20

Key = TypeVar("Key")


def recipe(seed: int) -> NetworkClassifier:
    """Return the study's network, ready to fit."""
    return NetworkClassifier(
        hidden=(32, 64, 32),
        activation="relu",
        init=RandomWeights(scale=0.25, bias_mean=0.5),
        trainer=Adam(steps=1000, learning_rate=0.001, epsilon=1e-4, bias_correction=False),
        l2=0.01,
        scale=False,
        dtype="float64",
        random_state=seed,
    )


@dataclass(frozen=True)
class SpiralsRun:
    """One variant of the recipe, trained on one seed's spirals.

    Attributes
    ----------
    solved_at : float
        The first checked step at which every training point was right; infinite if none was.
    clf : NetworkClassifier or None
        None if training diverged.
    """

    X: np.ndarray
    y: np.ndarray
    losses: np.ndarray
    solved_at: float
    clf: NetworkClassifier | None

    def mistakes(self) -> float:
        """Return how many training points are wrong at the end."""
        return math.inf if self.clf is None else float(np.sum(self.clf.predict(self.X) != self.y))

    def largest_spike(self) -> float:
        """Return the largest rise of the loss in one step, as a fraction of the loss before it."""
        return float(np.max(self.losses[1:] / self.losses[:-1] - 1, initial=0))

    def dead_units(self) -> float:
        """Return how many hidden units output zero on every training point."""
        if self.clf is None:
            return math.nan
        return sum(int((~layer.any(axis=0)).sum()) for layer in self.clf.hidden_activations(self.X))

    def roughness(self) -> float:
        """Return the fraction of area between the boundary and the midline of the arms."""
        if self.clf is None:
            return math.inf
        # Points spread evenly over the ring in which there is an arm on either side.
        radius, angle = np.meshgrid(
            np.linspace(3**2, 11**2, 50) ** 0.5, np.arange(120) / 60 * np.pi
        )
        points = np.column_stack([(radius * f(angle)).ravel() for f in (np.cos, np.sin)])
        return float(np.mean(self.clf.predict(points) != (np.cos(radius - 2 + angle) < 0).ravel()))


def run_trial(
    seed: int, changes: Mapping[str, Any], until_solved: bool, stop: Cancellation | None = None
) -> SpiralsRun:
    """Train the recipe with `changes` to its parameters."""
    X, y = spirals(200, seed)
    clf = recipe(seed).set_params(dtype="float32", n_jobs=1, **changes)
    losses, solved_at = [], math.inf
    try:
        for progress in clf.iter_fit(X, y):
            if stop and stop.is_set():
                break
            losses.append(progress.loss)
            checking = solved_at == math.inf and progress.step % CHECK_EVERY == 0
            if checking and (clf.predict(X) == y).all():
                solved_at = progress.step
                if until_solved:
                    break
    except DivergedError:
        return SpiralsRun(X, y, np.array(losses), solved_at, None)
    return SpiralsRun(X, y, np.array(losses), solved_at, clf)


def run_trials(
    variants: Mapping[Key, Mapping[str, Any]], first_seed: int, until_solved: bool = False
) -> dict[Key, list[SpiralsRun]]:
    """Try each variant on the same `SEEDS` seeds, on all cores."""
    seeds = [(first_seed + offset) % 2**32 for offset in range(SEEDS)]
    jobs = [(seed, changes, until_solved) for changes in variants.values() for seed in seeds]
    with started(run_trial, jobs, n_jobs=-1) as trials:
        return {key: list(islice(trials, SEEDS)) for key in variants}
