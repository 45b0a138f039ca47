"""Rows on which something that already has its classes is fitted further, and cross-validated."""

from typing import Any

import numpy as np

from demarcate.data.classes import Classes
from demarcate.data.frames import named_columns
from demarcate.data.holdout import Holdout, with_groups
from demarcate.data.sampling import sample_rows
from demarcate.data.subjects import find_subjects
from demarcate.data.training_set import TrainingSet, group_numbers

_MOST_ROWS = 200_000


def labelled_rows(X: Any, rows: np.ndarray, classes: Classes, y: Any, groups: Any) -> TrainingSet:
    """Return the `rows` that were selected from a user's table X, or a sample of very many.

    Other labels of y follow the `classes`. Without `groups`, subjects are sought among X's columns.
    """
    classes, labels = classes.encode(y, len(rows))
    groups = group_numbers(groups, len(rows))
    if groups is None and (subjects := find_subjects(named_columns(X), labels)):
        groups = subjects.groups
    # Labels may be few, and none of them should be lost to the rows without.
    parts = np.flatnonzero(labels < 0), np.flatnonzero(labels >= 0)
    kept = np.sort(np.concatenate([part[sample_rows(len(part), _MOST_ROWS)] for part in parts]))
    order = np.argsort(labels[kept], kind="stable")
    groups = None if groups is None else groups[kept]
    return TrainingSet(rows[kept], labels[kept], None, classes, order, groups)


def cross_validation(data: TrainingSet, folds: int, rng: np.random.Generator) -> Holdout | None:
    """Return `Holdout.k_fold`, or None if the labelled rows are too few to hold any out."""
    if len(data.labelled()) < 2:
        return None
    data = with_groups(data)
    if data.groups is not None and len(np.unique(data.groups[data.labelled().order])) < 2:
        return None
    return Holdout.k_fold(data, folds, rng)
