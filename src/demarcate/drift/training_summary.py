"""All that a fitted model keeps in order to judge, follow and count later batches."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.sampling import sample_rows
from demarcate.data.training_set import TrainingSet
from demarcate.drift.confusion import ConfusionMatrix
from demarcate.drift.reference import LEAST_ROWS_OF_A_CLASS, Reference
from demarcate.drift.sizes import FEWEST_ROWS, FITTED_ROWS, TALLIED_ROWS
from demarcate.drift.student import LEAST_FREEDOM


class HeldOut(NamedTuple):
    """The probabilities of rows that were not trained on, and how much their grouping costs."""

    probabilities: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    design_effect: float


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """A summary of the training rows and of the model's answers to them. It holds no row.

    Attributes
    ----------
    reference : Reference
    confusion : ConfusionMatrix
        The model's answers: to held-out rows if the fit had any, and else to the training rows.
    check : ConfusionMatrix or None
        Where the model may have learnt those rows by heart, the answers of `reference`, each
        with its own row left out. They give a second estimate of a batch's prevalences.
    prevalences : ndarray of shape (classes,)
        Each class's share of the rows.
    priors : ndarray of shape (classes,)
        Those that the model's probabilities assume. Weights make them differ.
    gaps : ndarray of shape (features,)
        The share of the rows that lack each column.
    limits : ndarray of shape (2, features) or None
        The plausible values of each column, before any adaptation.
    """

    reference: Reference
    confusion: ConfusionMatrix
    check: ConfusionMatrix | None
    prevalences: np.ndarray
    priors: np.ndarray
    gaps: np.ndarray
    limits: np.ndarray | None

    @classmethod
    def of(
        cls,
        predict: Callable[[np.ndarray], np.ndarray],
        data: TrainingSet,
        ranked: np.ndarray,
        text_columns: Collection[int],
        limits: np.ndarray | None,
        parameters: int,
        held_out: HeldOut | None = None,
    ) -> Self:
        """Summarise a training set. An unlabelled row counts toward the class that it is given.

        Parameters
        ----------
        ranked : ndarray of int
            The columns to describe, the most important first.
        parameters : int
            How many were fitted to these rows.
        """
        rows = data.sample(TALLIED_ROWS, np.random.default_rng(0), 2 * LEAST_ROWS_OF_A_CLASS)
        X, labels, weights = (
            rows.X[rows.order],
            rows.labels[rows.order],
            rows.weights_of(rows.order),
        )
        unlabelled, classes = labels == UNLABELLED, len(data.classes)
        probabilities = (
            predict(X) if held_out is None or unlabelled.any() else np.eye(classes)[labels]
        )
        priors = _normalised(
            weights[unlabelled] @ probabilities[unlabelled]
            + data.class_mass * len(rows) / len(data)
        )
        guessed = probabilities[unlabelled].sum(axis=0) / max(unlabelled.sum(), 1)
        prevalences = _normalised(data.counts + guessed * len(data.of_class(UNLABELLED)))
        # Drawn and not the likeliest, which would cut the classes' tails off.
        lots = np.random.default_rng(0).random((len(X), 1))
        drawn = (probabilities.cumsum(axis=1)[:, :-1] < lots).sum(axis=1)
        answers = np.where(unlabelled, drawn, labels)
        reference = Reference.fit(X, answers, prevalences, ranked, text_columns)
        if held_out:
            confusion = ConfusionMatrix.of(*held_out[:3])
            confusion = replace(confusion, counts=confusion.counts / held_out.design_effect)
        else:
            is_gaussian = (
                len(reference.mixture.owners) == classes
                and reference.mixture.freedom > LEAST_FREEDOM
            )
            confusion = ConfusionMatrix.of(probabilities, labels, weights, is_gaussian)
        check = None
        # With few rows for each parameter, a model may do clearly better on them than on new ones.
        if not held_out and 0 < data.counts.sum() < FEWEST_ROWS * parameters:
            some = sample_rows(len(X), FITTED_ROWS)
            left_out = reference.left_out_probabilities(X[some], answers[some])
            balanced = 1 / np.bincount(answers[some])[answers[some]]
            check = ConfusionMatrix.of(left_out, labels[some], balanced)
        gaps = np.isnan(X).mean(axis=0).round(3)
        return cls(reference, confusion, check, prevalences, priors, gaps, limits)


def _normalised(mass: np.ndarray) -> np.ndarray:
    """Return prevalences that are all above zero, so that they can be divided by."""
    mass = np.where(mass > 1e-6, mass, 0.5)
    return mass / mass.sum()
