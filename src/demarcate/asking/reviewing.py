"""The labels to review: those that a model which has not seen them believes least."""

import numpy as np
import pandas as pd

from demarcate.asking.questions import Questions, Request, guesses_of
from demarcate.data.classes import label_column
from demarcate.errors import DemarcateError
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.predictor import Predictor


def to_review(request: Request, predictor: Predictor | None) -> Questions:
    """Rank the labels by their margin out of fold (Northcutt, Jiang and Chuang, 2021).

    A model has learnt its own wrong labels, so only its settings and its columns are used.
    """
    from demarcate.classifiers.held_out import held_out_probabilities  # They load scikit-learn.
    from demarcate.classifiers.loading import classifier_of
    from demarcate.classifiers.search import AutoClassifier

    if len(request.labels()[0]) < 2:
        raise DemarcateError("A review needs labels of two or more classes.")
    seed = int(request.rng.integers(2**31))
    X = request.X if isinstance(request.X, pd.DataFrame) else pd.DataFrame(request.X)
    if isinstance(predictor, FittedModel):
        clf = classifier_of(predictor).set_params(random_state=seed)
        X = X[predictor.columns()] if {*predictor.columns()} < {*X.columns} else X
    else:
        clf = AutoClassifier("quick", sketch=predictor, random_state=seed)
    y = pd.Series(label_column(request.y), dtype=object)
    groups = None if request.groups is None else pd.Series(np.asarray(request.groups))
    holdout, probabilities, _ = held_out_probabilities(clf, X, y, groups, seed, every_row=True)
    is_own = holdout.truth[:, None] == np.arange(probabilities.shape[1])
    # A label that only one row has, as a typing mistake does, was in that row's own fit.
    probabilities = np.where(is_own & (is_own.sum(axis=0) == 1), 0, probabilities)
    probabilities /= probabilities.sum(axis=1, keepdims=True) + 1e-300
    own, rivals = probabilities[is_own], np.where(is_own, -1, probabilities)
    worst = np.argsort(own - rivals.max(axis=1), stable=True)[: request.n]
    guesses = guesses_of(holdout.data.classes, probabilities[worst].argmax(axis=1))
    labels = guesses_of(holdout.data.classes, holdout.truth[worst])
    reasons = [
        f"its label, {label}, is {chance:.0%} likely"
        for label, chance in zip(labels, own[worst], strict=True)
    ]
    return Questions(holdout.rows[worst].astype(np.intp), guesses, reasons)
