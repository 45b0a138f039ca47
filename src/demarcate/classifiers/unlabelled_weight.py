"""The rule behind a mixture's unlabelled_weight="auto"."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from demarcate.classifiers.training import Training
from demarcate.data.classes import UNLABELLED
from demarcate.data.holdout import Holdout, with_groups
from demarcate.data.inputs import Inputs
from demarcate.data.training_set import TrainingSet

#: The labelled rows that unlabelled ones are worth, if the Gaussians only roughly fit the classes.
TEMPERED = 100.0

_FOLDS = 5
_MOST_ROWS = 1000


def automatic_weight(
    kind: type[Training], settings: Any, data: TrainingSet, inputs: Inputs
) -> float:
    """Return the number of labelled rows that the unlabelled ones together should be worth.

    Where classes are not Gaussian, many unlabelled rows pull the Gaussians off them (Cozman,
    Cohen and Cirelo, 2003). So their weight is cross-validated (Nigam and others, 2000). It is
    nothing, or everything for a start of the user's, unless another weight lowers the Brier score
    by a standard error. The choice belongs to the rows, so it does not vary with random_state.
    """
    whole = float(data.weights_of(data.of_class(UNLABELLED)).sum())
    rng, data = np.random.default_rng(0), with_groups(data)
    known = data.labelled().order
    if len(np.unique(known if data.groups is None else data.groups[known])) < 2:
        return whole
    labelled = data.labelled().thinned(_MOST_ROWS, rng)
    few = data.with_few_unlabelled(_MOST_ROWS, rng).of_class(UNLABELLED)
    holdout = Holdout.k_fold(replace(data, order=np.append(few, labelled.order)), _FOLDS, rng)
    kept = len(labelled) / len(known)
    weights = list(dict.fromkeys([whole, min(TEMPERED, whole), 0.0]))
    errors = np.array(
        [
            _errors(kind, replace(settings, unlabelled_weight=kept * weight), holdout, inputs)
            for weight in weights
        ]
    )
    excess = errors - errors[-1 if settings.generates_start else 0]
    return weights[np.argmin(excess.sum(axis=1) + np.sqrt(excess.shape[1]) * excess.std(axis=1))]


def _errors(kind: type[Training], settings: Any, holdout: Holdout, inputs: Inputs) -> np.ndarray:
    """Return the weighted squared error of each held-out row's probabilities."""
    settings = replace(settings, restarts=1, early_stopping=False, n_jobs=1)
    classes, parts = len(holdout.data.classes), []
    for fold in range(holdout.count):
        training = kind(settings, holdout.training(fold), inputs, 0)
        deque(training.steps(), maxlen=0)
        X, locks = holdout.testing(fold).compacted().X, training.locks
        parts.append(
            training.member().probabilities(X, classes, locks.excluded(X) if locks else None)
        )
    return holdout.weights * ((np.vstack(parts) - np.eye(classes)[holdout.truth]) ** 2).sum(axis=1)
