"""Finding a column that names subjects: patients, parts or runs, each with rows of one class.

A model can learn such subjects by heart, by their name or by their other columns. Its error on new
subjects shows only if each is held out whole. A cause such as a product type can keep to one class
too, so that alone is never enough: the column's name or the other columns must also show subjects.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from demarcate.data.categories import as_numbers, holds_numbers
from demarcate.data.classes import UNLABELLED
from demarcate.data.leaks import ID_NAME, is_serial_number
from demarcate.data.sampling import sample_rows
from demarcate.errors import quoted

# Not any "id": an error_id is a cause. So is a bare "animal" or "customer", which can be a kind.
_SUBJECT_NAME = re.compile(
    r"(?i)(subj(ect)?|patient|participant|speaker|donor|mouse|specimen)"
    r"[ _.]?(id|no|nr|number|code|name)?\.?"
    r"|(person|animal|user|customer)[ _.]?(id|no|nr|number)\.?"
)
_FEWEST_SUBJECTS, _FEWEST_NAMED_SUBJECTS, _FEWEST_OF_A_CLASS = 20, 8, 3
# Subjects explain this fraction of what the class leaves of the other columns' variance.
_LEAST_LIKENESS, _SIGNIFICANCE = 0.1, 0.001
_WRONG_LABELS = 0.1
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 20_000, 50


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


def find_subjects(
    columns: Iterable[tuple[str, pd.Series]], labels: np.ndarray, keep: Collection[str] = ()
) -> Subjects | None:
    """Return the subjects that any of some named columns gives, or None.

    The columns in `keep` name no subjects, but may show that the rows of one are alike.
    """
    sample = sample_rows(len(labels), _SAMPLED_ROWS)
    labels = labels[sample]
    candidates, measured = [], []
    for name, column in columns:
        is_named = bool(_SUBJECT_NAME.fullmatch(name))
        cells = column.iloc[sample]
        is_text = not holds_numbers(cells)
        is_identifier = is_named or is_text or bool(ID_NAME.fullmatch(name))
        codes = _text_codes(cells) if is_text else _whole_number_codes(as_numbers(cells, name))
        if codes is not None and _keep_to_one_class(codes, labels, is_named, is_identifier):
            candidates.append((name, column, codes, is_named, is_identifier))
        elif not is_identifier:
            measured.append((name, column))
    if not (candidates := [candidate for candidate in candidates if candidate[0] not in keep]):
        return None
    others = [measured[j] for j in sample_rows(len(measured), _SAMPLED_COLUMNS)]
    measurements = [as_numbers(column.iloc[sample], name) for name, column in others]
    found: dict[str, np.ndarray] = {}
    identifiers = []
    for name, column, codes, is_named, is_identifier in candidates:
        if is_named or _are_alike(codes, labels, measurements):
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


def _keep_to_one_class(
    codes: np.ndarray, labels: np.ndarray, is_named: bool, is_identifier: bool
) -> bool:
    """Whether many values recur, each within one class. A subject's name excuses a few labels."""
    known = (codes >= 0) & (labels != UNLABELLED)
    codes, labels = codes[known], labels[known]
    recurs = np.bincount(codes)[codes] > 1
    values, codes = np.unique(codes[recurs], return_inverse=True)
    if len(values) < (_FEWEST_NAMED_SUBJECTS if is_named else _FEWEST_SUBJECTS):
        return False
    rows = np.zeros((len(values), labels.max() + 1), int)
    np.add.at(rows, (codes, labels[recurs]), 1)
    classes = rows.argmax(axis=1)
    if np.mean(classes[codes] != labels[recurs]) > (_WRONG_LABELS if is_named else 0):
        return False
    sizes = np.bincount(classes)
    if np.count_nonzero(sizes >= _FEWEST_OF_A_CLASS) < 2:
        return False
    # Where a measurement decides the class, neighbouring values mostly have the same one.
    by_chance = 1 - ((sizes / len(classes)) ** 2).sum()
    return is_identifier or bool(np.mean(np.diff(classes) != 0) > by_chance / 2)


def _are_alike(codes: np.ndarray, labels: np.ndarray, measurements: list[np.ndarray]) -> bool:
    """Whether rows with the same code are more alike than their class makes them."""
    known = (codes >= 0) & (labels != UNLABELLED)
    tests = []
    for values in measurements:
        rows = known & np.isfinite(values)
        if test := _likeness(values[rows], codes[rows], labels[rows]):
            tests.append(test)
    shown = sum(likeness for likeness, p in tests if p * len(tests) < _SIGNIFICANCE)
    return bool(tests) and shown >= _LEAST_LIKENESS * len(tests)


def _likeness(
    values: np.ndarray, codes: np.ndarray, labels: np.ndarray
) -> tuple[float, float] | None:
    """Return the intraclass correlation of ranks within the classes and its p-value, if it tells.

    A counter or a clock does not tell, since it is alike within anything that the rows are sorted
    by. Nor does a value that is fixed for each code, as a product's list price is.
    """
    column = pd.Series(values)
    if column.is_monotonic_increasing or column.is_monotonic_decreasing or is_serial_number(values):
        return None
    ranks = column.rank()
    of_code, of_class = (ranks.groupby(by).transform("mean") for by in (codes, labels))
    count = len(pd.unique(codes))
    df_between, df_within = count - len(pd.unique(labels)), len(ranks) - count
    within = float(((ranks - of_code) ** 2).sum())
    if df_between < 1 or within == 0:
        return None
    ratio = float(((of_code - of_class) ** 2).sum()) / df_between / (within / df_within)
    return (ratio - 1) / (ratio - 1 + len(ranks) / count), fdtrc(df_between, df_within, ratio)
