"""Counting a batch from a random sample of checked labels, which assumes nothing about drift.

The model's answers serve only to stratify the sample, so a poor model widens the intervals but
does not shift them (prediction-powered inference; Fisch and others, 2024).
"""

from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.answers import Answers
from demarcate.data.assessment import Z_95
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.drift.count_table import CountTable
from demarcate.errors import DemarcateError
from demarcate.models.member import two_largest

#: The reason that is given for a row of such a sample, and by which it is known again.
CHECK = "random check"

# This fraction of a sample is shared equally among the answers, so that rare ones are checked too.
_EQUAL_FRACTION = 0.2
_LABELS_OF_A_STRATUM = 10
_BISECTIONS = 50
_FALSE_REFUSALS = 1e-4


def rows_to_check(
    answers: Answers, is_checked: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """Return `n` further rows in random order. All rows of one answer have the same chance."""
    groups = _by_answer(answers)
    sizes = np.array([len(rows) for rows in groups])
    shares = (1 - _EQUAL_FRACTION) * sizes / sizes.sum() + _EQUAL_FRACTION / len(sizes)
    before = np.array([is_checked[rows].sum() for rows in groups])
    taken = before.copy()
    for _ in range(min(n, int(np.sum(~is_checked)))):
        # The method of Huntington and Hill, which gives each a first row before any a second.
        claims = shares / np.sqrt(taken * (taken + 1) + 1e-12)
        taken[np.where(taken < sizes, claims, -1).argmax()] += 1
    chosen = [np.empty(0, int)]
    for rows, count in zip(groups, taken - before, strict=True):
        # A systematic sample with a random start, which is spread over all levels of confidence.
        free = rows[~is_checked[rows]]
        chosen.append(
            free[((rng.random() + np.arange(count)) * len(free) / max(count, 1)).astype(int)]
        )
    return rng.permutation(np.concatenate(chosen))


def checked_counts(
    classes: Any, answers: Answers, checked: Any, is_learnt: np.ndarray | None = None
) -> pd.DataFrame:
    """Return the table of `count`, given the labels of the rows of `rows_to_check`.

    `is_learnt` masks labelled rows that the model was fitted to. They stand only for themselves.
    """
    labels, truth = Classes(classes).encode(checked, len(answers.index))
    if (truth == UNLABELLED).all():
        raise DemarcateError("No row has a checked label. Label the rows that ask chose to check.")
    is_learnt = np.zeros(len(truth), bool) if is_learnt is None else is_learnt
    groups = _by_answer(answers)
    learnt = [rows[is_learnt[rows]] for rows in groups]
    others = [rows[~is_learnt[rows]] for rows in groups]
    if (truth == UNLABELLED).any():
        _check_random(others, truth != UNLABELLED)
    strata = [part for rows in others for part in _by_confidence(rows, truth)] + learnt
    strata = [rows for rows in strata if len(rows)]
    sizes = np.array([len(rows) for rows in strata])
    tallies = np.array(
        [np.bincount(truth[rows] + 1, minlength=len(labels) + 1)[1:] for rows in strata]
    )
    is_answer = np.array([answers.index[rows[0]] == np.arange(len(labels)) for rows in strata])
    # The mistakes are estimated like one more class.
    hits = np.column_stack([tallies, (tallies * ~is_answer).sum(axis=1)])
    presumed = np.column_stack([is_answer, ~is_answer.any(axis=1)])
    share, low, high = stratified_interval(hits, tallies.sum(axis=1), sizes, presumed)
    rows = np.bincount(answers.index + 1, minlength=len(labels) + 1)[1:]
    columns = {"rows": rows, "share": share[:-1], "low": low[:-1], "high": high[:-1]}
    columns |= {"checked": tallies.sum(axis=0), "error": share[-1]}
    columns |= {"error_low": low[-1], "error_high": high[-1]}
    return CountTable(columns, index=pd.Index(labels.tolist(), name="class"))


def stratified_interval(
    hits: np.ndarray, labelled: np.ndarray, sizes: np.ndarray, presumed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return some shares of all rows, and the ends of their 95% score intervals.

    Parameters
    ----------
    hits : ndarray of shape (strata, shares)
        How many of each stratum's labelled rows count toward each share.
    labelled, sizes : ndarray of shape (strata,)
    presumed : ndarray of shape (strata, shares)
        The fractions of a stratum that has no label. The intervals allow it to have any.
    """
    weights, is_seen = sizes / sizes.sum(), labelled > 0
    fractions = hits[is_seen] / labelled[is_seen, None]
    # The finite population correction: a stratum that is labelled throughout is known exactly.
    variances = (1 / labelled[is_seen] - 1 / sizes[is_seen])[:, None]
    seen, unseen = weights[is_seen], weights[~is_seen]
    low = _lowest_share(fractions, seen[:, None], variances)
    high = 1 - _lowest_share(1 - fractions, seen[:, None], variances)
    share = seen @ fractions + unseen @ presumed[~is_seen]
    # Rounded, or the bisection's last trace would be shown as a share.
    return share, np.minimum(low.round(9), share), np.maximum(high.round(9), share)


def _lowest_share(fractions: np.ndarray, weights: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the least weighted sum of the strata's fractions that the score test accepts.

    With one stratum this is Wilson's interval, with a continuity correction. With more, the
    likeliest fractions for a given sum follow from one Lagrange multiplier, which is bisected
    (Martín Andrés, Álvarez Hernández and Herranz Tejedor, 2011).
    """
    found, continuity = (weights * fractions).sum(axis=0), (weights**2 * variances).sum() / 2
    below, above = np.full(len(found), -10.0), np.full(len(found), 30.0)
    for _ in range(_BISECTIONS):
        middle = (below + above) / 2
        pull = np.exp(middle) * weights * variances
        root = np.sqrt((1 - pull) ** 2 + 4 * pull * (1 - fractions))
        likeliest = 2 * fractions / (1 + pull + root)
        deviation = np.sqrt((weights**2 * variances * likeliest * (1 - likeliest)).sum(axis=0))
        lowest = (weights * likeliest).sum(axis=0)
        is_accepted = found - lowest - continuity <= Z_95 * deviation
        below, above = np.where(is_accepted, middle, below), np.where(is_accepted, above, middle)
    return lowest


def _by_answer(answers: Answers) -> list[np.ndarray]:
    """Return the rows of each answer, and those without one, from the least sure to the surest."""
    index, margins = answers.index, np.zeros(len(answers.index))
    if answers.probabilities is not None:
        first, second = two_largest(np.nan_to_num(answers.probabilities))
        margins = -second / (first + 1e-300)  # A difference would round to 1 for most rows.
    # Ties are broken at random, since a table's order may have a period.
    order = np.lexsort((np.random.default_rng(0).random(len(index)), margins, index))
    return np.split(order, np.flatnonzero(np.diff(index[order])) + 1)


def _check_random(groups: list[np.ndarray], is_checked: np.ndarray) -> None:
    """Refuse rows whose ranks of confidence are far from uniform (Kolmogorov's test)."""
    ranks = [(np.flatnonzero(is_checked[rows]) + 0.5) / len(rows) for rows in groups]
    found = np.sort(np.concatenate(ranks))
    if not len(found):
        raise DemarcateError(
            "The model was fitted to these labels, so they cannot check it. "
            "Label the rows that ask chooses to check."
        )
    distance = np.abs(found - (np.arange(len(found)) + 0.5) / len(found)).max()
    if 2 * np.exp(-2 * len(found) * distance**2) < _FALSE_REFUSALS:
        raise DemarcateError(
            "The checked rows are not a random sample: the model is far surer or less sure of "
            "them than of the others. Give only the labels of rows that ask chose to check."
        )


def _by_confidence(rows: np.ndarray, truth: np.ndarray) -> list[np.ndarray]:
    """Cut one answer's rows into as many equal strata as its labels can fill."""
    most = np.count_nonzero(truth[rows] != UNLABELLED) // _LABELS_OF_A_STRATUM
    for count in range(most, 1, -1):
        parts = np.array_split(rows, count)
        if all((truth[part] != UNLABELLED).any() for part in parts):
            return parts
    return [rows]
