"""Estimating the error of a classifier's settings, on rows that are held out from its fit."""

import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from demarcate.classifiers.base import Classifier
from demarcate.data.frames import named_columns
from demarcate.data.holdout import HeldOutError, Holdout, has_many_groups
from demarcate.data.importance_weights import importance_weights, unlabelled_sample
from demarcate.data.inputs import Inputs
from demarcate.data.subjects import find_subjects
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateWarning
from demarcate.trainers.loop import Progress

_FOLDS = 5
# With more labelled rows than this, one fold gives a precise enough estimate.
_MANY_ROWS = 10_000
# More would hardly change a small model's error, but would double a fit's time and memory.
_MOST_TRAINING_ROWS = 1_000_000


def held_out_error(
    clf: Classifier,
    X: pd.DataFrame,
    y: pd.Series,
    groups: pd.Series | None = None,
    seed: int = 0,
    on_progress: Callable[[int, int, Progress], None] = lambda fit, fits, progress: None,
) -> HeldOutError:
    """Estimate the error of `clf`'s settings, by fitting clones to some rows and testing on others.

    Small data gets stratified 5-fold cross-validation. Of large data one fold is held out, and
    the clone trains on at most about a million of the other rows.

    Parameters
    ----------
    X : DataFrame of shape (rows, features)
    y : Series of shape (rows,)
        Unlabelled rows are never tested. They train every clone that does not test their group.
    groups : Series of shape (rows,), optional
        The rows of a group stay in one fold, and the interval allows for their being alike.
        Subjects, copies of a row, and stretches of rows in time order are found without being told.
    on_progress : callable
        Called after each step with the clone's number from 1, the number of clones and `Progress`.
    """
    holdout, probabilities, importances = held_out_probabilities(
        clf, X, y, groups, seed, on_progress
    )
    return holdout.error(probabilities, importances)


def held_out_probabilities(
    clf: Classifier,
    X: pd.DataFrame,
    y: pd.Series,
    groups: pd.Series | None,
    seed: int,
    on_progress: Callable[[int, int, Progress], None] = lambda fit, fits, progress: None,
    every_row: bool = False,
) -> tuple[Holdout, np.ndarray, np.ndarray | None]:
    """Return the folds, the tested rows' probabilities, and any `importance_weights` of theirs."""
    data, rng = TrainingSet.of(Inputs.of(X)[1], y, groups=groups), np.random.default_rng(seed)
    if (
        groups is None
        and clf.drop_leaks
        and (found := find_subjects(named_columns(X), data.labels))
    ):
        data, groups = replace(data, groups=found.groups), pd.Series(found.groups)
    holdout = Holdout.k_fold(data, _FOLDS, rng)
    if data.counts.sum() > _MANY_ROWS and has_many_groups(holdout.data) and not every_row:
        holdout = holdout.first_fold()
    answers = []
    others = np.array_split(unlabelled_sample(data), holdout.count)
    for fold in range(holdout.count):
        train = np.sort(holdout.training(fold).thinned(_MOST_TRAINING_ROWS, rng).order)
        copy, own_groups = clone(clf), None if groups is None else groups.iloc[train]
        steps = copy.iter_fit(X.iloc[train], y.iloc[train], None, own_groups)
        with warnings.catch_warnings(), closing(steps):
            warnings.simplefilter("ignore", DemarcateWarning)  # They are about the fold's rows.
            for progress in steps:
                on_progress(fold + 1, holdout.count, progress)
            tested = holdout.testing(fold).order
            own = copy.predict_proba(X.iloc[np.append(tested, others[fold])])
        answers.append((own, copy.classes_, len(tested)))
    # A sketch may have added classes that y lacks, and not the same in each fold. Such an answer
    # is a mistake like any other.
    classes = data.classes.extended(label for _, labels, _ in answers for label in labels)
    probabilities, unlabelled = [], []
    for own, labels, size in answers:
        spread = own @ np.eye(len(classes))[classes.positions(labels)]
        probabilities.append(spread[:size])
        unlabelled.append(spread[size:])
    held_out, unseen = np.vstack(probabilities), np.vstack(unlabelled)
    importances = importance_weights(held_out, unseen) if len(unseen) else None
    return replace(holdout, data=replace(holdout.data, classes=classes)), held_out, importances
