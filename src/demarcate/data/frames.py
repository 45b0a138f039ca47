"""Bringing the kinds of table that Python users have into two: a DataFrame, or an array."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.columns import feature_names
from demarcate.errors import DemarcateError


def as_table(X: Any) -> Any:
    """Return a DataFrame for any table that names its columns, and NaN for masked values.

    Those are Arrow and Polars tables, a dict of columns, and a list of dicts, one for each row.
    """
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float if X.dtype.kind in "biuf" else object), np.nan)
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return pd.DataFrame([dict(row) for row in X])
    if type(X) is dict:
        try:
            return pd.DataFrame(X)
        except ValueError as error:
            raise DemarcateError(
                "A dict must hold columns of equal length. Put a single row in a list: [{...}]."
            ) from error
    return X


def frame_with_text(X: Any) -> pd.DataFrame | None:
    """Return X as a DataFrame if it has anything but NumPy's numbers, or else None."""
    if isinstance(X, pd.DataFrame):
        plain = all(isinstance(dtype, np.dtype) and dtype.kind in "biufc" for dtype in X.dtypes)
        return None if plain else X
    if isinstance(X, list | tuple):
        with suppress(ValueError):  # Rows of unequal length are refused later.
            X = X if np.asarray(X).dtype.kind in "biuf" else np.asarray(X, dtype=object)
    has_text = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUT"
    return pd.DataFrame(X) if has_text else None


def named_columns(X: Any) -> list[tuple[str, pd.Series]]:
    """Return each column of a table with its cells as they were given, under its feature's name."""
    frame = frame_with_text(X := as_table(X))
    if frame is None:
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X), copy=False)
    return list(zip(feature_names(frame), (column for _, column in frame.items()), strict=True))


def row_index(X: Any) -> pd.Index | None:
    """Return a DataFrame's index, and None for any other table."""
    return X.index if isinstance(X, pd.DataFrame) else None
