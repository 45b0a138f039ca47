"""A linear discriminant for a batch's labelled rows, however far its classes have moved."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from demarcate.data.classes import UNLABELLED
from demarcate.drift.alignment import Alignment
from demarcate.drift.reference import column_means
from demarcate.drift.sizes import FEWEST_ROWS, PRIOR_ROWS

# Where a class lay in training counts as this many labelled rows.
CENTRE_ROWS = 0.5
# The covariance gets this fraction of its diagonal added, since correlations drift too.
_RIDGE = 0.5


class Discriminant(NamedTuple):
    """The classes' scores z · weights + biases, for a batch's rows z.

    A row has the measurements in standard units, followed by any further columns.

    Attributes
    ----------
    left_out : ndarray of shape (labelled rows,)
        The probability of each row's own label, if its class's mean is taken without that row.
    """

    weights: np.ndarray
    biases: np.ndarray
    left_out: np.ndarray

    @classmethod
    def fit(cls, alignment: Alignment, further: np.ndarray) -> Self:
        """Fit it to the labelled rows, with the mapped reference as its prior.

        `further` has the sample's other columns, with a mean of 0 and a variance of 1.
        """
        mixture, labels = alignment.mixture, alignment.sample.labels
        classes, is_labelled = len(alignment.prevalences), labels != UNLABELLED
        # A gap gets the column's mean, as it will when rows are answered.
        measured = np.where(
            np.isnan(alignment.mapped), column_means(alignment.mapped), alignment.mapped
        )
        everything = np.hstack([measured, further])
        Z, labels = everything[is_labelled], labels[is_labelled]
        one_hot, centres = np.eye(classes)[labels], mixture.centres(classes)

        # A class that the reference lacks is known by its labelled rows alone.
        prior_rows = np.where(np.isin(np.arange(classes), mixture.owners), CENTRE_ROWS, 1e-3)
        prior_means = np.pad(centres, [(0, 0), (0, further.shape[1])])
        chances = _unlabelled_weights(alignment)
        rows = one_hot.sum(axis=0) + prior_rows + chances.sum(axis=1)
        sums = one_hot.T @ Z + prior_rows[:, None] * prior_means + chances @ everything
        means = sums / rows[:, None]

        trained = alignment.reference.prevalences
        offsets, residuals = mixture.means - centres[mixture.owners], Z - means[labels]
        between = (offsets.T * mixture.weights * trained[mixture.owners]) @ offsets
        before = scipy.linalg.block_diag(
            mixture.within(trained) + between, np.eye(further.shape[1])
        )
        covariance = (before + residuals.T @ residuals / len(Z)) / 2
        precision = np.linalg.inv(covariance + _RIDGE * np.diag(covariance.diagonal()))

        # Scores are softened as Student's t would soften them at the distance of a left-out row.
        stretch = (rows / np.maximum(rows - 1, CENTRE_ROWS))[labels]
        own = np.einsum("ri,ij,rj->r", residuals, precision, residuals) * stretch**2
        typical = float(np.median(own))
        sharpness = min((mixture.freedom + Z.shape[1]) / (mixture.freedom + typical), 1.0)
        weights = sharpness * precision @ means.T
        # The labelled rows may be of classes that the reference would never have found.
        priors = alignment.prevalences + one_hot.mean(axis=0)
        biases = np.log(priors) - (means.T * weights).sum(axis=0) / 2
        scores = Z @ weights + biases
        scores[one_hot > 0] -= sharpness * own * (1 - stretch**-2) / 2
        left_out = scipy.special.softmax(scores, axis=1)[one_hot > 0]
        width = len(alignment.gains)
        biases += alignment.offsets @ weights[:width]
        weights[:width] *= alignment.gains[:, None]
        return cls(weights, biases, left_out)

    def blend_weight(self, rival: np.ndarray) -> float:
        """Return its weight beside a model that gives the rows' labels the `rival` probabilities.

        It is the posterior mean of the weight, from a flat prior (stacking; Yao and others, 2018).
        The fraction of the labels that are wrong is unknown too, and likelier small than large.
        """
        grid = np.linspace(0, 1, 41)[1::2]
        blended = grid[:, None] * self.left_out + (1 - grid[:, None]) * rival
        wrong, classes = grid[:, None, None] ** 4, len(self.biases)
        logs = np.log((1 - wrong) * blended + wrong / classes).sum(axis=2)
        return float(scipy.special.softmax(logs).sum(axis=0) @ grid)


def _unlabelled_weights(alignment: Alignment) -> np.ndarray:
    """Return each row's weight in each class's mean, by the reference's opinion of it.

    A class's rows count as a few labelled ones: fewer, the worse the batch fits and the less that
    opinion agrees with the labels.
    """
    sample = alignment.sample
    blind = replace(alignment, sample=sample._replace(labels=np.full(len(sample.Z), UNLABELLED)))
    agrees = (blind.class_chances.argmax(axis=0) == sample.labels)[sample.labels != UNLABELLED]
    worth = 2 * PRIOR_ROWS * agrees.mean() ** 2 / max(alignment.divergence.total, 1)
    chances = alignment.class_chances
    return chances * worth / (chances.sum(axis=1, keepdims=True) + FEWEST_ROWS)
