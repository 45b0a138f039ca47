"""Dealing rows out to the folds of a cross-validation."""

import numpy as np

NEVER_HELD_OUT = -1


def deal(
    labels: np.ndarray, groups: np.ndarray | None, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """Return each row's fold, and the number of units (groups, or else rows) that have a label.

    Units are sorted by their rarest class and dealt out like cards, so every class is spread
    evenly over `count` folds, 127 at most. Units without a label are `NEVER_HELD_OUT`.
    """
    by_rarity = np.argsort(np.argsort(-np.bincount(labels[labels >= 0]), stable=True))
    rarest = np.append(by_rarity, -1).astype(np.int16)[labels]
    if groups is not None:
        by_row, rarest = rarest, np.full(groups.max() + 1, -1, np.int16)
        np.maximum.at(rarest, groups, by_row)
    order = np.flatnonzero(rarest >= 0)
    rng.shuffle(order)
    order = order[np.argsort(rarest[order], stable=True)]
    folds = np.full(len(rarest), NEVER_HELD_OUT, np.int8)
    for fold in range(count):
        folds[order[fold::count]] = fold
    return (folds if groups is None else folds[groups]), len(order)
