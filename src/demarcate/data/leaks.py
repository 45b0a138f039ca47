"""Columns that would fake a perfect model: the label under other names, and row numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED

#: Names of identifiers. The values must agree with the name.
ID_NAME = re.compile(r"(?i:(.+[ _.])?id|idx|index|row(names|[ _.]?(number|id))?|#)|.*[a-z]I[Dd]")

_FILE_NAME = re.compile(
    r"(?i).+\.(csv|tsv|txt|dat|log|xlsx?|parquet|fcs|lmd|np[yz]|mat|h5|hdf5|json|xml|arff|edf|fits"
    r"|raw|bin|wav|flac|mp[34]|avi|png|jpe?g|tiff?|bmp|dcm|gz|zip)"
)
_FEWEST_ROWS_TO_JUDGE = 20
_FEWEST_ROWS_OF_A_COUNTER = 50
_LATEST_START = 5


def why_leaking(
    name: str, values: np.ndarray, labels: np.ndarray, categories: Sequence[str] | None
) -> str | None:
    """Return what the rows show against a column, or None. `values` are numbers or codes.

    A real cause can look the same, so the reason states only what was seen.
    """
    reason = _restated_label(values, labels, categories)
    return reason if reason or categories else _row_numbers(name, values, labels)


def _restated_label(
    values: np.ndarray, labels: np.ndarray, categories: Sequence[str] | None
) -> str | None:
    """Recognise the classes under other names, and the files that the classes came from."""
    if not categories and len(pd.unique(values[:1000])) > int(labels.max()) + 2:
        return None
    known = (labels != UNLABELLED) & ~np.isnan(values)
    if known.sum() < max(_FEWEST_ROWS_TO_JUDGE, 0.9 * np.count_nonzero(labels != UNLABELLED)):
        return None
    codes, distinct = pd.factorize(values[known])
    pairs = len(pd.unique(codes * (int(labels.max()) + 1) + labels[known]))
    classes = len(pd.unique(labels[known]))
    if not 1 < classes <= len(distinct) == pairs:
        return None
    if pairs == classes:
        return "restates the label"
    if categories and all(map(_FILE_NAME.fullmatch, categories)):
        return "file names, each within one class"
    if categories and _comes_in_blocks(codes):
        return "names blocks of rows, each within one class"
    return None


def _row_numbers(name: str, values: np.ndarray, labels: np.ndarray) -> str | None:
    """Recognise identifiers by their name, and counters by their order or that of the classes."""
    if len(values) < _FEWEST_ROWS_OF_A_COUNTER or not is_serial_number(values):
        return None
    if ID_NAME.fullmatch(name) or name.startswith("Unnamed: "):
        return "identifiers"
    if (np.abs(np.diff(values)) == 1).all():
        return "row numbers"
    # A table that was sorted by class, numbered and shuffled, or a part of it, as in a fold.
    is_count = 0 <= values.min() <= _LATEST_START and values.max() < 2 * len(values)
    by_number = labels[np.argsort(values)]
    by_number = by_number[by_number != UNLABELLED]
    if is_count and len(by_number) >= _FEWEST_ROWS_TO_JUDGE and _comes_in_blocks(by_number):
        return "counts through one class after another"
    return None


def _comes_in_blocks(codes: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(codes)) < len(pd.unique(codes)))


def is_serial_number(values: np.ndarray) -> bool:
    """Tell whether a column holds whole numbers that are all different."""
    head = values[:1000]
    with np.errstate(invalid="ignore"):
        return bool(
            (head % 1 == 0).all() and pd.Index(head).is_unique and pd.Index(values).is_unique
        )
