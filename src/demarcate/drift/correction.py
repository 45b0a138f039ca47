"""From an `Alignment` in standard units to the steps that correct a model's rows."""

import numpy as np

from demarcate.data.corrections import Affine, ClassShifts
from demarcate.data.steps import Step
from demarcate.drift.alignment import Alignment


def backward_map(alignment: Alignment, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return M and c, for which M · x + c is a batch's row x as it would be in training."""
    at, scaling = alignment.reference.columns, alignment.reference.scaling
    unturn = alignment.rotation(-alignment.turn)
    own = unturn * alignment.gains * (scaling.scale[:, None] / scaling.scale)
    matrix, offset = np.eye(features), np.zeros(features)
    matrix[np.ix_(at, at)] = own
    offset[at] = scaling.inverse(unturn @ alignment.offsets) - own @ scaling.center
    return matrix, offset


def forward_map(alignment: Alignment, features: int) -> tuple[np.ndarray, np.ndarray]:
    """Return M and c, for which M · x + c is a training row x as it would be in the batch."""
    matrix, offset = backward_map(alignment, features)
    inverse = np.linalg.inv(matrix)
    return inverse, -inverse @ offset + 0.0


def class_shifts(alignment: Alignment, features: int) -> np.ndarray:
    """Return each class's own move in the training rows' units, shape (classes, features)."""
    shifts = np.zeros((len(alignment.prevalences), features))
    if alignment.shifts is not None:
        unturned = alignment.shifts @ alignment.rotation(-alignment.turn).T
        shifts[:, alignment.reference.columns] = unturned * alignment.reference.scaling.scale
    return shifts


def correction(alignment: Alignment, features: int) -> tuple[Step, ...]:
    """Return the steps that carry a batch's rows back to where they were in training."""
    steps: list[Step] = []
    matrix, offset = backward_map(alignment, features)
    if offset.any() or not np.array_equal(matrix, np.eye(features)):
        steps.append(Affine.of(matrix, offset))
    if (shifts := class_shifts(alignment, features)).any():
        # With one scale matrix for all components, their responsibilities are a softmax of a
        # linear function. That is nearly as good, and small enough to export.
        reference, prevalences = alignment.reference, alignment.prevalences
        mixture, scaling = reference.mixture, reference.scaling
        shifts = shifts[mixture.owners]
        means = mixture.means + shifts[:, reference.columns] / scaling.scale
        weights = np.linalg.solve(mixture.within(prevalences), means.T)
        biases = np.log(mixture.weights * prevalences[mixture.owners])
        biases -= (means.T * weights).sum(axis=0) / 2
        weights /= scaling.scale[:, None]
        steps.append(ClassShifts(reference.columns, scaling.center, weights, biases, shifts))
    return tuple(steps)


def corrected(X: np.ndarray, steps: tuple[Step, ...]) -> np.ndarray:
    """Apply some steps. A value that overflows becomes a gap."""
    with np.errstate(over="ignore", invalid="ignore"):
        for step in steps:
            X = step(X)
    return np.where(np.isinf(X), np.nan, X)


def distance_moved(alignment: Alignment) -> float:
    """Return the farthest that a component has moved in any column, in standard units."""
    mixture = alignment.mixture
    shifts = 0 if alignment.shifts is None else alignment.shifts[mixture.owners]
    moved = (mixture.means + shifts - alignment.offsets) / alignment.gains
    return float(np.abs(moved - alignment.reference.mixture.means).max(initial=0))
