"""Each population's median on each channel."""

from typing import Any

import numpy as np
import pandas as pd

from demarcate.data.axes import Axis, Compensation, axis_values
from demarcate.data.columns import feature_names, find_name
from demarcate.prediction.predictor import Predictor, as_predictor
from demarcate.sketch import Sketch
from demarcate.sketch.counting import populations

#: What stands before a channel's name in the name of its column.
MEDIAN = "median_"


def medians(model: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each population or class, with `median_NAME` for each column of numbers.

    Values are compensated, by the gates' matrix or else by the table's, and are on no scale.
    """
    predictor = as_predictor(model)
    matrix = applied_matrix(predictor, X)
    names = _measured(X, matrix)
    values = axis_values([Axis(name, compensation=matrix) for name in names], X).T
    masks = membership(predictor, X)
    rows = [[_median(own[at]) for own in values] for at in map(np.flatnonzero, masks.values())]
    index = pd.Index(list(masks), object, name="class")
    return pd.DataFrame(rows, index, [f"{MEDIAN}{name}" for name in names])


def _measured(X: pd.DataFrame, matrix: Compensation | None) -> list[str]:
    """Return the columns of numbers. Spectral unmixing puts its outputs in place of detectors."""
    names = [name for name, dtype in X.dtypes.items() if dtype.kind in "fiu"]
    if matrix is None or len(matrix.outputs) == len(matrix.detectors):
        return names
    every = feature_names(X)
    mixed = {every[at] for x in matrix.detectors if (at := find_name(x, every)) is not None}
    return [x for x in names if x not in {*mixed, *matrix.outputs}] + list(matrix.outputs)


def _median(values: np.ndarray) -> float:
    """Return the median of the values that are there. NumPy's own is several times slower."""
    ordered = np.sort(values)  # Gaps come last.
    count = int(np.searchsorted(ordered, np.nan))
    return float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2 if count else np.nan


def membership(predictor: Predictor, X: pd.DataFrame) -> dict[Any, np.ndarray]:
    """Return a mask of the rows for each population or class that `count` lists."""
    if isinstance(predictor, Sketch):
        return populations(predictor, X).masks
    answers = predictor.answer(X)
    index = np.where(answers.reasons == "", answers.index, -1)
    return {label: index == at for at, label in enumerate(predictor.classes)}


def applied_matrix(predictor: Predictor | None, X: pd.DataFrame) -> Compensation | None:
    """Return the matrix that a sketch states, or else the table's own, if there is one."""
    names = feature_names(X)
    for axis in predictor.axes if isinstance(predictor, Sketch) else ():
        matrix = axis.compensation
        if isinstance(matrix, Compensation) and None not in (
            find_name(x, names) for x in matrix.detectors
        ):
            return matrix
    return Compensation.from_dict(X.attrs["compensation"]) if "compensation" in X.attrs else None
