"""Finding a column that names subjects: patients, parts or runs, each with rows of one class.

A model can learn such subjects by heart, by their name or by their other columns. Its error on new
subjects shows only if each is held out whole.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from demarcate.data.categories import as_numbers, holds_numbers
from demarcate.data.classes import UNLABELLED
from demarcate.data.leaks import ID_NAME
from demarcate.data.sampling import sample_rows
from demarcate.errors import quoted

_SUBJECT_NAME = re.compile(
    r"(?i)(subj(ect)?|patient|participant|person|speaker|donor|animal|mouse|user|customer|specimen)"
    r"[ _.]?(id|no|nr|number|code|name)?\.?"
)
_FEWEST_SUBJECTS, _FEWEST_NAMED_SUBJECTS, _FEWEST_OF_A_CLASS = 20, 8, 3
# Subjects lie within one class if their rows' labels agree this well. Some labels may be wrong.
_LEAST_AGREEMENT = 0.8
_SAMPLED_ROWS = 20_000


class Subjects(NamedTuple):
    """The subject of each row.

    Attributes
    ----------
    column : str
        The column that gives them. Of several, it is the one with the fewest.
    groups : ndarray of int, shape (rows,)
        A row with a gap in that column is a subject of its own.
    identifiers : list of str
        The columns that are no features. Numbers under any other name may measure the subjects.
    """

    column: str
    groups: np.ndarray
    identifiers: list[str]

    @property
    def note(self) -> str:
        """The finding, for the user."""
        return (
            f"Rows that share a value of {quoted(self.column)} keep to one class, as a patient's "
            "do, so errors are measured on whole held-out groups."
        )


def find_subjects(columns: Iterable[tuple[str, pd.Series]], labels: np.ndarray) -> Subjects | None:
    """Return the subjects that any of some named columns gives, or None."""
    found: dict[str, np.ndarray] = {}
    identifiers = []
    sample = sample_rows(len(labels), _SAMPLED_ROWS)
    for name, column in columns:
        is_named = bool(ID_NAME.fullmatch(name) or _SUBJECT_NAME.fullmatch(name))
        cells = column.iloc[sample]
        is_text = not holds_numbers(cells)
        is_identifier = is_named or is_text
        fewest = _FEWEST_NAMED_SUBJECTS if is_named else _FEWEST_SUBJECTS
        codes = _text_codes(cells) if is_text else _whole_number_codes(as_numbers(cells, name))
        if codes is not None and _are_subjects(codes, labels[sample], fewest, is_identifier):
            groups = pd.factorize(column)[0]
            groups[groups < 0] = groups.max() + 1 + np.arange(np.count_nonzero(groups < 0))
            found[name] = groups
            if is_identifier:
                identifiers.append(name)
    if not found:
        return None
    coarsest = min(identifiers or found, key=lambda name: found[name].max())
    return Subjects(coarsest, found[coarsest], identifiers)


def _text_codes(cells: pd.Series) -> np.ndarray | None:
    try:
        return pd.factorize(cells)[0]
    except (TypeError, NotImplementedError):  # Lists or dicts
        return None


def _whole_number_codes(values: np.ndarray) -> np.ndarray | None:
    """Return codes in the order of the values, or None if some value has a fraction."""
    return None if (np.floor(values) < values).any() else pd.factorize(values, sort=True)[0]


def _are_subjects(codes: np.ndarray, labels: np.ndarray, fewest: int, is_identifier: bool) -> bool:
    known = (codes >= 0) & (labels != UNLABELLED)
    codes, labels = codes[known], labels[known]
    recurs = np.bincount(codes)[codes] > 1
    subjects, codes = np.unique(codes[recurs], return_inverse=True)
    if len(subjects) < fewest:
        return False
    counts = np.zeros((len(subjects), labels.max() + 1))
    np.add.at(counts, (codes, labels[recurs]), 1)
    classes = counts.argmax(axis=1)
    if np.count_nonzero(np.bincount(classes) >= _FEWEST_OF_A_CLASS) < 2:
        return False
    # Fleiss's kappa, with a subject's rows as its raters.
    sizes = counts.sum(axis=1)
    within = np.mean(1 - (counts * (counts - 1)).sum(axis=1) / (sizes * (sizes - 1)))
    by_chance = 1 - ((counts / sizes[:, None]).mean(axis=0) ** 2).sum()
    if 1 - within / by_chance < _LEAST_AGREEMENT:
        return False
    # Where a measurement decides the class, neighbouring values mostly have the same one.
    return is_identifier or bool(np.mean(np.diff(classes) != 0) > by_chance / 2)
