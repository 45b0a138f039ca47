"""All that a fitted model keeps in order to judge, follow and count later batches."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from demarcate.data.classes import UNLABELLED
from demarcate.data.sampling import sample_rows
from demarcate.data.training_set import TrainingSet
from demarcate.drift.counting import Overlap
from demarcate.drift.misfit import with_own_gain
from demarcate.drift.reference import Reference

_MOST_ROWS, _LEAST_ROWS_OF_A_CLASS = 20_000, 200
_MOST_ROWS_OF_A_CHECK = 4000
# With fewer rows for each parameter, a model may do clearly better on them than on new ones.
_ROWS_FOR_A_PARAMETER = 20
# Held-out answers come from the folds' models, and so tell less about the final one.
_OTHER_MODELS = 1.5


class HeldOut(NamedTuple):
    """The probabilities of rows that were not trained on, and how much their grouping costs."""

    probabilities: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    design_effect: float


@dataclass(frozen=True, eq=False)
class TrainingRecord:
    """A summary of the training rows and of the model's answers to them. It holds no row.

    Attributes
    ----------
    reference : Reference or None
        None if no column is a measurement.
    overlap : Overlap
        The model's answers: to held-out rows if the fit had any, and else to the training rows.
    check : Overlap or None
        Where the model may have learnt those rows by heart, the answers of `reference`, each
        with its own row left out. They give a second estimate of a batch's shares.
    shares : ndarray of shape (classes,)
        Each class's share of the rows.
    priors : ndarray of shape (classes,)
        The shares that the model's probabilities assume. Weights make them differ from `shares`.
    gaps : ndarray of shape (features,)
        The share of the rows that lack each column.
    limits : ndarray of shape (2, features) or None
        The plausible values of each column, before any adaptation.
    """

    reference: Reference | None
    overlap: Overlap
    check: Overlap | None
    shares: np.ndarray
    priors: np.ndarray
    gaps: np.ndarray
    limits: np.ndarray | None

    @classmethod
    def of(
        cls,
        predict: Callable[[np.ndarray], np.ndarray],
        data: TrainingSet,
        ranked: np.ndarray,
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
        rows = data.sample(_MOST_ROWS, np.random.default_rng(0), _LEAST_ROWS_OF_A_CLASS)
        X, labels, weights = (
            rows.X[rows.order],
            rows.labels[rows.order],
            rows.weights_of(rows.order),
        )
        unlabelled, classes = labels == UNLABELLED, len(data.classes)
        probabilities = (
            predict(X) if held_out is None or unlabelled.any() else np.eye(classes)[labels]
        )
        answers = np.where(unlabelled, probabilities.argmax(axis=1), labels)
        priors = _shares(
            weights[unlabelled] @ probabilities[unlabelled]
            + data.class_mass * len(rows) / len(data)
        )
        guessed = probabilities[unlabelled].sum(axis=0) / max(unlabelled.sum(), 1)
        shares = _shares(data.counts + guessed * len(data.of_class(UNLABELLED)))
        reference = Reference.fit(X, answers, shares, ranked)
        reference = reference and with_own_gain(reference, X)
        check = None
        if held_out:
            overlap = Overlap.of(*held_out[:3])
            overlap = replace(
                overlap, counts=overlap.counts / held_out.design_effect / _OTHER_MODELS
            )
        else:
            overlap = Overlap.of(probabilities, labels, weights)
            if reference and 0 < data.counts.sum() < _ROWS_FOR_A_PARAMETER * parameters:
                some = sample_rows(len(X), _MOST_ROWS_OF_A_CHECK)
                left_out = reference.left_out_probabilities(
                    reference.standard(X[some]), answers[some]
                )
                balanced = 1 / np.bincount(answers[some])[answers[some]]
                check = Overlap.of(left_out, labels[some], balanced)
        gaps = np.isnan(X).mean(axis=0).round(3)
        return cls(reference, overlap, check, shares, priors, gaps, limits)


def _shares(mass: np.ndarray) -> np.ndarray:
    """Return shares that are all above zero, so that they can be divided by."""
    mass = np.where(mass > 1e-6, mass, 0.5)
    return mass / mass.sum()
