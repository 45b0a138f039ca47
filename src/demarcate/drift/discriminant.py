"""A linear discriminant for a batch's labelled rows, however far its classes have moved."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.drift.alignment import Alignment
from demarcate.drift.sizes import FEWEST_ROWS, PRIOR_ROWS

# Where a class lay in training counts as this many labelled rows.
CENTRE_ROWS = 0.5
# The covariance gets this fraction of its diagonal added, since correlations drift too.
_RIDGE = 0.5


class Discriminant(NamedTuple):
    """The classes' scores z · weights + biases, for a batch's measurements z in standard units.

    Attributes
    ----------
    left_out : ndarray of shape (labelled rows,)
        The probability of each row's own label, if its class's mean is taken without that row.
    """

    weights: np.ndarray
    biases: np.ndarray
    left_out: np.ndarray

    @classmethod
    def fit(cls, alignment: Alignment) -> Self:
        """Fit it to the labelled rows, with the mapped reference as its prior."""
        mixture, labels = alignment.mixture, alignment.sample.labels
        classes = len(alignment.prevalences)
        Z, labels = alignment.mapped[labels != UNLABELLED], labels[labels != UNLABELLED]
        centres = mixture.ownership(classes) * mixture.weights @ mixture.means
        Z = np.where(np.isnan(Z), centres[labels], Z)
        one_hot = np.eye(classes)[labels]
        # A class that the reference lacks is known by its labelled rows alone.
        prior_rows = np.where(np.isin(np.arange(classes), mixture.owners), CENTRE_ROWS, 1e-3)
        chances = alignment.class_chances
        # A class's unlabelled rows count as a few labelled ones: fewer, the worse the batch fits.
        worth = 2 * PRIOR_ROWS / max(alignment.divergence.total, 1)
        chances = chances * worth / (chances.sum(axis=1, keepdims=True) + FEWEST_ROWS)
        filled = np.where(
            np.isnan(alignment.mapped), alignment.class_chances.T @ centres, alignment.mapped
        )
        rows = one_hot.sum(axis=0) + prior_rows + chances.sum(axis=1)
        means = (one_hot.T @ Z + prior_rows[:, None] * centres + chances @ filled) / rows[:, None]

        mass = mixture.weights * alignment.reference.prevalences[mixture.owners]
        offsets, residuals = mixture.means - centres[mixture.owners], Z - means[labels]
        before = mixture.within(alignment.reference.prevalences) + (offsets.T * mass) @ offsets
        covariance = (before + residuals.T @ residuals / len(Z)) / 2
        precision = np.linalg.inv(covariance + _RIDGE * np.diag(covariance.diagonal()))

        # Scores are softened as Student's t would soften them at the distance of a left-out row.
        stretch = (rows / np.maximum(rows - 1, CENTRE_ROWS))[labels]
        own = np.einsum("ri,ij,rj->r", residuals, precision, residuals) * stretch**2
        sharpness = min(
            (mixture.freedom + Z.shape[1]) / (mixture.freedom + float(np.median(own))), 1.0
        )
        weights = sharpness * precision @ means.T
        log_priors = np.log(alignment.prevalences)
        biases = log_priors - (means.T * weights).sum(axis=0) / 2
        scores = Z @ weights + biases
        scores[one_hot > 0] -= sharpness * own * (1 - stretch**-2) / 2
        left_out = scipy.special.softmax(scores, axis=1)[one_hot > 0]
        return cls(
            alignment.gains[:, None] * weights, biases + alignment.offsets @ weights, left_out
        )

    def blend_weight(self, rival: np.ndarray) -> float:
        """Return its weight beside a model that gives the rows' labels the `rival` probabilities.

        It is the posterior mean of the weight, from a flat prior (stacking; Yao and others, 2018).
        """
        grid = np.linspace(0, 1, 41)[1::2, None]
        logs = np.log(grid * self.left_out + (1 - grid) * rival + 1e-12).sum(axis=1)
        return float(scipy.special.softmax(logs) @ grid[:, 0])
