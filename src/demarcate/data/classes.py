"""Class labels: when two spellings are one class, and the position of each among the classes."""

import re
from collections.abc import Hashable, Iterable, Mapping
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_CLASSES, check_limit

#: The position of a row without a label, or of a label that is not among the classes.
UNLABELLED = -1

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_BLOCK_ROWS = 65_536


def label_key(label: object) -> Hashable:
    """Return a key that is equal for labels of one class: "1", "+1", 1, 1.0 and True share one."""
    text = str(int(label) if isinstance(label, bool | np.bool_) else label).strip()
    return Decimal(text) if _NUMBER.fullmatch(text) else text


class Classes(tuple[Any, ...]):
    """Class labels in a fixed order. A label is found however it is spelt (see `label_key`)."""

    def positions(self, labels: Iterable[object]) -> np.ndarray:
        """Return the position of each of a few labels, or `UNLABELLED` for an unknown one."""
        by_text = {str(label): position for position, label in enumerate(self)}
        by_key = {label_key(label): position for position, label in enumerate(self)}
        found = [by_text.get(str(x), by_key.get(label_key(x), UNLABELLED)) for x in labels]
        return np.array(found, np.intp)

    def position(self, label: object) -> int:
        """Return the position of one label, or `UNLABELLED` if it is unknown."""
        return int(self.positions([label])[0])

    def extended(self, labels: Iterable[object]) -> Self:
        """Return these classes followed by the new ones among `labels`, as first spelt there."""
        known, new = set(map(label_key, self)), dict[Hashable, object]()
        for label in labels:
            if label_key(label) not in known:
                new.setdefault(label_key(label), label)
        return type(self)([*self, *new.values()])

    def encode(self, y: Any, rows: int) -> tuple[Self, np.ndarray]:
        """Turn the labels of `rows` rows into positions.

        Returns
        -------
        classes : Classes
            These classes, followed by the other labels of y in sorted order.
        positions : ndarray of int16, shape (rows,)
            `UNLABELLED` where y has None or NaN, and everywhere if y itself is None.
        """
        codes = np.full(rows, UNLABELLED, np.int16)
        if y is None:
            return self, codes
        column, numbers = label_column(y), dict[Any, int]()
        if len(column) != rows:
            raise DemarcateError(
                f"X has {rows} rows but y has {len(column)} labels. They must match."
            )
        # In blocks, because pandas needs several times the memory of the labels it is given.
        for start in range(0, rows, _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            in_block, found = pd.factorize(column[block])
            known = [numbers.setdefault(label, len(numbers)) for label in found]
            check_limit(len(numbers), MAX_CLASSES, "classes", "Check that y is the label column.")
            codes[block] = np.array([*known, UNLABELLED])[in_block]
        new = self.extended(numbers)[len(self) :]
        classes = self.extended(sorted(new, key=lambda label: (isinstance(label, str), label)))
        return classes, np.append(classes.positions(numbers), UNLABELLED).astype(np.int16)[codes]

    def per_class(self, values: Mapping[Any, float], name: str, default: float) -> np.ndarray:
        """Turn the setting `name`, which maps labels to numbers, into an array in class order."""
        result = np.full(len(self), float(default))
        for label, position in zip(values, self.positions(values), strict=True):
            if position == UNLABELLED:
                raise DemarcateError(
                    f"{name} names the class {label!r}, but the classes are {self.tolist()}."
                )
            result[position] = values[label]
        return result

    def tolist(self) -> list[Any]:
        """Return the labels as Python's own numbers and text, not NumPy's."""
        return [x.item() if isinstance(x, np.number | np.bool_ | np.str_) else x for x in self]

    def array(self) -> np.ndarray:
        """Return the labels as an array, like a classifier's `classes_`."""
        labels = np.array(self)
        if labels.dtype.kind == "f" and all(isinstance(x, int | np.integer) for x in self):
            # NumPy falls back on floats, which round, for whole numbers of 2**63 and more.
            return np.array(self.tolist(), np.uint64 if min(self, default=0) >= 0 else object)
        return labels


def label_column(y: Any) -> np.ndarray:
    """Return labels from any container as an array of shape (rows,), keeping their types."""
    if isinstance(y, np.ma.MaskedArray):
        y = np.array(y.tolist(), object) if np.ma.is_masked(y) else y.data
    elif hasattr(y, "to_arrow") or isinstance(y, pa.Array | pa.ChunkedArray | pa.Table):
        y = _arrow_labels(y.to_arrow() if hasattr(y, "to_arrow") else y)
    dtypes = y.dtypes if isinstance(y, pd.DataFrame) else [getattr(y, "dtype", None)]
    if any(isinstance(dtype, pd.api.extensions.ExtensionDtype) for dtype in dtypes):
        y = y.astype(object)  # NumPy would turn whole numbers with gaps into floats.
    column = np.asarray(y)
    if isinstance(y, list | tuple) and column.dtype.kind in "Uf":
        # NumPy would spell a NaN among text as "nan", and round very large whole numbers.
        column = np.asarray(y, dtype=object)
    if column.ndim != 1 and column.shape[1:] != (1,):
        raise DemarcateError(f"y should be a 1d array of labels, but has shape {column.shape}.")
    return column.ravel()


def _arrow_labels(y: Any) -> Any:
    """Return Arrow's labels. Its own conversion makes floats of integers that have nulls."""
    if isinstance(y, pa.Table):
        return y.to_pandas(integer_object_nulls=True)
    return np.array(y.to_pylist(), object) if y.null_count else y.to_pandas()
