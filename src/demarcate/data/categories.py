"""Telling numbers from categories in a user's table, and turning both into floats."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED, Classes

_MOST_CATEGORIES = 200
# A value is a category of its own if at least two rows have it, and this fraction of the rows.
_RAREST_FRACTION = 1 / 2000
# Text is a column of numbers with a few stray words if this fraction of its cells are numbers.
_NUMERIC_FRACTION = 0.9
_FEWEST_ROWS_TO_JUDGE = 20
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{1,6}$|[/\\].*[/\\]")


def find_categories(column: pd.Series) -> tuple[str, ...] | None:
    """Return a column's categories in sorted order, or None if it holds numbers.

    Rare values are not categories. A column that consists mostly of rare values, as identifiers,
    dates and free text do, has no categories at all.
    """
    if not isinstance(column.dtype, pd.CategoricalDtype):
        if pd.api.types.is_numeric_dtype(column) or column.isna().all():
            return None
        if column.dtype.kind in "mM":
            return ()
    try:
        counts = column.value_counts()
    except (TypeError, NotImplementedError):  # Lists or dicts
        return ()
    counts = counts[(counts > 0) & (counts.index.astype(str).str.strip() != "")]
    if "categor" not in str(column.dtype) and "dictionary" not in str(column.dtype):
        is_number = pd.to_numeric(pd.Series(counts.index, dtype=object), errors="coerce").notna()
        of_values = is_number.mean()
        of_cells = counts[is_number.to_numpy()].sum() / max(counts.sum(), 1)
        if is_number.all() or max(of_values, of_cells) >= _NUMERIC_FRACTION:
            return None
    common = counts[counts >= max(2, _RAREST_FRACTION * counts.sum())].iloc[:_MOST_CATEGORIES]
    if 2 * common.sum() < counts.sum():
        return ()
    return tuple(sorted(Classes().extended(str(value).strip() for value in common.index)))


def as_floats(column: pd.Series, categories: Sequence[str] | None) -> np.ndarray:
    """Return a column's numbers, or each value's position among `categories`. A gap is NaN.

    So is a word among numbers, and a value that is not one of the categories.
    """
    if categories is None:
        if not pd.api.types.is_numeric_dtype(column):
            column = pd.to_numeric(column.astype(object), errors="coerce")
        return column.to_numpy(np.float64, na_value=np.nan)
    if not categories:
        return np.full(len(column), np.nan)
    codes, values = pd.factorize(column)
    positions = np.append(Classes(categories).positions(values), UNLABELLED)
    return np.where(positions == UNLABELLED, np.nan, positions)[codes]


def restates_label(
    values: np.ndarray, labels: np.ndarray, categories: Sequence[str] | None
) -> bool:
    """Tell whether a column is the label under other names, so that it would fake a perfect model.

    That holds for values that match the classes one to one. It also holds for the names of the
    files that the classes came from: categories that each occur in a single class, and that look
    like file names or come one after another. `values` are as `as_floats` returns them.
    """
    if not categories and len(pd.unique(values[:1000])) > int(labels.max()) + 2:
        return False
    known = (labels != UNLABELLED) & ~np.isnan(values)
    if known.sum() < max(_FEWEST_ROWS_TO_JUDGE, 0.9 * np.count_nonzero(labels != UNLABELLED)):
        return False
    codes, distinct = pd.factorize(values[known])
    pairs = len(pd.unique(codes * (int(labels.max()) + 1) + labels[known]))
    classes = len(pd.unique(labels[known]))
    if not 1 < classes <= len(distinct) == pairs:
        return False
    if pairs == classes or not categories:
        return pairs == classes
    in_blocks = np.count_nonzero(np.diff(codes)) < len(distinct)
    return bool(in_blocks) or all(map(_FILE_NAME.search, categories))
