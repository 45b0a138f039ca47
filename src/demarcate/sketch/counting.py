"""How many rows each of a sketch's populations holds."""

from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.assessment import wilson_interval
from demarcate.data.axes import AxisReader
from demarcate.drift.count_table import CountTable
from demarcate.errors import DemarcateError


def population_rows(sketch: Any, X: Any) -> tuple[list[Any], np.ndarray]:
    """Return the named shapes and, if some shapes have no name, the labels, with their rows."""
    sizes = {name: int(np.count_nonzero(own)) for name, own in sketch.members(X).items()}
    if not sizes or any(shape.label is not None and not shape.name for shape in sketch.shapes):
        labelled = np.bincount(sketch.predict_index(X) + 1, minlength=len(sketch.labels) + 1)[1:]
        pairs = zip(sketch.labels, labelled.tolist(), strict=True)
        sizes |= {label: rows for label, rows in pairs if str(label) not in sizes}
    return list(sizes), np.array(list(sizes.values()), int)


def row_count(sketch: Any, X: Any) -> int:
    """Return the number of rows in any kind of table that a sketch takes."""
    return AxisReader(sketch.feature_axes, X, None).rows


def population_counts(sketch: Any, X: Any) -> pd.DataFrame:
    """Return the table of `Sketch.count`."""
    names, rows = population_rows(sketch, X)
    if not (total := row_count(sketch, X)):
        raise DemarcateError("There are no rows to count.")
    if not names:
        raise DemarcateError(
            'No shape has a name or a label to be counted under. Give some a "name".'
        )
    sizes = dict(zip(names, rows.tolist(), strict=True))
    parents = [sketch.named[name].within if name in sketch.named else None for name in names]
    low, high = np.transpose([wilson_interval(count / total, total) for count in rows])
    of_parents = np.array([sizes.get(parent, total) or np.nan for parent in parents])
    columns = {"rows": rows, "share": np.divide(rows, total), "low": low, "high": high}
    beside = {"parent": parents, "share_of_parent": rows / of_parents}
    return CountTable(columns | beside, index=pd.Index(names, name="class", dtype=object))
