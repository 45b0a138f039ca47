"""How many rows each of a sketch's populations holds."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from demarcate.data.assessment import wilson_interval
from demarcate.data.axes import AxisReader
from demarcate.drift.count_table import CountTable
from demarcate.errors import DemarcateError
from demarcate.sketch.placing import masks_and_off_axis


class Populations(NamedTuple):
    """The named shapes and, if some shapes have no name, the labels."""

    masks: dict[Any, np.ndarray]  # of each one's rows
    off_axis: dict[str, int]  # how many of its parent's rows a shape could not place

    @property
    def rows(self) -> np.ndarray:
        """The number of each one's rows."""
        return np.array([np.count_nonzero(mask) for mask in self.masks.values()], int)


def populations(sketch: Any, X: Any) -> Populations:
    """Return which rows each population holds."""
    every, off_axis = masks_and_off_axis(sketch, X, None)
    places = {shape.name: at for at, shape in enumerate(sketch.shapes) if shape.name}
    masks = {name: every[at] for name, at in places.items()}
    if not masks or any(shape.label is not None and not shape.name for shape in sketch.shapes):
        index = sketch.predict_index(X)
        masks |= {x: index == at for at, x in enumerate(sketch.labels) if str(x) not in places}
    return Populations(masks, {name: int(off_axis[at]) for name, at in places.items()})


def population_rows(sketch: Any, X: Any) -> tuple[list[Any], np.ndarray]:
    """Return the names of the `populations`, and the number of rows in each."""
    found = populations(sketch, X)
    return list(found.masks), found.rows


def row_count(sketch: Any, X: Any) -> int:
    """Return the number of rows in any kind of table that a sketch takes."""
    return AxisReader(sketch.feature_axes, X, None).rows


def population_counts(sketch: Any, X: Any) -> pd.DataFrame:
    """Return the table of `Sketch.count`."""
    found = populations(sketch, X)
    names, rows = list(found.masks), found.rows
    if not (total := row_count(sketch, X)):
        raise DemarcateError("There are no rows to count.")
    if not names:
        raise DemarcateError(
            'No shape has a name or a label to be counted under. Give some a "name".'
        )
    sizes = dict(zip(names, rows.tolist(), strict=True))
    parents = [sketch.named[name].within if name in sketch.named else None for name in names]
    columns = {"rows": rows, **_shares(rows, [total] * len(rows)), "parent": parents}
    of_parents = _shares(rows, [sizes.get(parent, total) for parent in parents])
    columns |= {f"{name}_of_parent": values for name, values in of_parents.items()}
    columns["rows_off_axis"] = [found.off_axis.get(name, 0) for name in names]
    return CountTable(columns, index=pd.Index(names, name="class", dtype=object))


def _shares(rows: np.ndarray, totals: list[int]) -> dict[str, Any]:
    """Return each fraction with its 95% interval. That of no rows is NaN."""
    found = [
        (count / total, *wilson_interval(count / total, total)) if total else (np.nan,) * 3
        for count, total in zip(rows.tolist(), totals, strict=True)
    ]
    return dict(zip(("share", "low", "high"), np.transpose(found), strict=True))
