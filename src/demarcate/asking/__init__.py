"""Choosing the rows that a person should label: to learn, to check a count, or to review labels."""

from numbers import Integral
from typing import Any

import numpy as np

from demarcate.asking.checking import to_check
from demarcate.asking.learning import to_learn
from demarcate.asking.questions import Questions, Request
from demarcate.asking.reviewing import to_review
from demarcate.data.frames import as_table
from demarcate.errors import DemarcateError
from demarcate.limits import MAX_ASKED_ROWS, check_limit
from demarcate.prediction.predictor import as_predictor
from demarcate.problems import Option, Phrase

__all__ = ["PURPOSES", "Questions", "ask", "questions"]

PURPOSES = {"learn": to_learn, "check": to_check, "review": to_review}


def ask(
    X: Any,
    y: Any = None,
    n: int = 20,
    *,
    model: Any = None,
    purpose: str = "learn",
    groups: Any = None,
    random_state: Any = None,
) -> np.ndarray:
    """Return the positions of at most `n` rows that are worth a person's time.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, features)
    y : array of shape (rows,), optional
        The labels so far, with None for the other rows.
    model : fitted classifier or Sketch, optional
        What is known so far. Without one, the default classifier is fitted to any labels.
    purpose : {"learn", "check", "review"}
        To learn: unlabelled rows, spread over the doubtful regions and those without any label.
        If X has drifted from the model's training rows, they are the ones that settle `adapt`.
        To check: a random sample, stratified by the model's answers, for its `count(checked=)`.
        y then holds the labels of earlier checks only.
        To review: the labelled rows whose labels are likeliest to be wrong, the worst first.
    groups : array of shape (rows,), optional
        For a review: rows that share a value are not judged by one another.
    random_state : int, optional
        One seed gives one result.

    Examples
    --------
    >>> from demarcate.datasets import sample
    >>> X, y = sample("iris")
    >>> len(set(y[ask(X, n=6, random_state=0)]))
    3
    """
    options = {"model": model, "purpose": purpose, "groups": groups, "random_state": random_state}
    return questions(X, y, n, **options).rows


def questions(
    X: Any,
    y: Any = None,
    n: int = 20,
    *,
    model: Any = None,
    purpose: str = "learn",
    groups: Any = None,
    random_state: Any = None,
) -> Questions:
    """Return the rows of `ask`, each with the model's guess and the reason why it was chosen."""
    if purpose not in PURPOSES:
        raise DemarcateError(Phrase("{} must be learn, check or review.", Option("purpose")))
    if not isinstance(n, Integral) or n < 1:
        raise DemarcateError(Phrase("{} must be a whole number, 1 or more.", Option("n")))
    check_limit(n, MAX_ASKED_ROWS, "rows to ask for", "Ask in several rounds.")
    predictor = as_predictor(model)
    if predictor is not None and not hasattr(predictor, "answer"):
        raise DemarcateError(f"model must be a fitted classifier or a Sketch, not {model!r}.")
    request = Request(as_table(X), y, groups, n, np.random.default_rng(random_state))
    return PURPOSES[purpose](request, predictor)
