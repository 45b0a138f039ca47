"""What a model or a sketch says about each of some rows, including "don't know"."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class FarValues(NamedTuple):
    """The values of one column that lie far beyond those of the training rows.

    Attributes
    ----------
    rows : ndarray of bool, shape (rows,)
    example : float
        The first of them.
    is_refused : bool
        Whether their rows get no answer. Otherwise such a value counts as a gap.
    """

    column: str
    rows: np.ndarray
    example: float
    is_refused: bool


@dataclass(frozen=True, eq=False)
class Answers:
    """An answer, or a reason for giving none, for each row.

    Attributes
    ----------
    index : ndarray of int, shape (rows,)
        Positions in the classes, and `UNLABELLED` where there is a reason.
    reasons : ndarray of str, shape (rows,)
        Empty for a row that is answered.
    probabilities : ndarray of shape (rows, classes), optional
        A sketch has none. They are NaN for a row with a value that is refused.
    """

    index: np.ndarray
    reasons: np.ndarray
    probabilities: np.ndarray | None = None
    far_values: Sequence[FarValues] = ()
