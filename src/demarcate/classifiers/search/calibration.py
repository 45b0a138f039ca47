"""Scoring held-out probabilities, and calibrating them by temperature scaling."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from demarcate.data.holdout import Holdout

# A prior on ln(inverse temperature), so that a few rows without a mistake do not lead to certainty.
_PRIOR_ROWS = 2.0


def log_loss(holdout: Holdout, probabilities: np.ndarray) -> float:
    """Return the summed log loss, with the probabilities smoothed by one pseudo-observation."""
    count, classes = probabilities.shape
    own = probabilities[np.arange(count), holdout.truth]
    return -float((holdout.weights * np.log((own * count + 1 / classes) / (count + 1))).sum())


def best_inverse_temperature(
    holdout: Holdout, probabilities_at: Callable[[float], np.ndarray]
) -> float:
    """Return the factor on the scores that makes the held-out rows likeliest."""

    def cost(log_factor: float) -> float:
        return log_loss(holdout, probabilities_at(np.exp(log_factor))) + _PRIOR_ROWS * log_factor**2

    return float(np.exp(minimize_scalar(cost, bounds=(-4, 2), options={"xatol": 0.05}).x))


def brier_of_guessing(holdout: Holdout) -> np.ndarray:
    """Return each held-out row's weighted squared error if the answer is the class frequencies."""
    mass = np.bincount(holdout.truth, holdout.weights)
    frequencies = mass / max(mass.sum(), 1e-300)
    return holdout.weights * (frequencies @ frequencies + 1 - 2 * frequencies[holdout.truth])
