"""Reading a table for a model a batch at a time, in constant memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from demarcate.data.columns import ColumnRef
from demarcate.errors import DemarcateError, quoted
from demarcate.tables.cells import to_numbers, to_texts
from demarcate.tables.columns import Columns
from demarcate.tables.matching import Fitted, match_features
from demarcate.tables.sources import Source, open_table, reading, source_name
from demarcate.tables.table import Chunk, Table, distinct


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table, none left out.

    Attributes
    ----------
    cells : DataFrame of shape (rows, columns)
        The input as typed, indexed by line or row number.
    X : DataFrame of shape (rows, features)
        The model's features as float64, under the model's names.
    reasons : ndarray of str, of shape (rows,)
        Why a row can have no answer; empty if it can.
    positions : list of int
        The column of `cells` that each feature came from.
    """

    cells: pd.DataFrame
    X: pd.DataFrame
    reasons: np.ndarray
    positions: list[int]


def read_batches(
    source: Source,
    model: Fitted,
    features: Sequence[ColumnRef] | None = None,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    notes: list[str] | None = None,
) -> Iterator[Batch]:
    """Yield every row of a source, in order, with the features that `model` needs.

    The parameters are those of `read_for_model`. Remarks for the user are appended to `notes`.
    """
    notes = [] if notes is None else notes
    wanted = list(model.features_)
    with open_table(source, decimal, header, len(wanted)) as table, reading(source_name(source)):
        chunks = table.chunks(())
        first = next(chunks, None)
        if first is None:
            raise DemarcateError("It has no rows. Check that it is the right file.")
        columns = Columns(table)
        columns.add(first, table, columns.all)
        matched = match_features(columns, model, columns.features(features), None, notes)
        positions = [columns.all.index(column) for column in matched]
        names = list(table.names)
        if not table.named:
            for position, name in zip(positions, wanted, strict=True):
                names[position] = name
        for chunk in chain([first], chunks):
            yield _batch(chunk, table, distinct(names), dict(zip(wanted, positions, strict=True)))
        notes += table.choices + table.skipped


def _batch(chunk: Chunk, table: Table, names: list[str], positions: dict[str, int]) -> Batch:
    cells = chunk.cells
    reasons = np.full(len(cells), "", dtype=object)
    features = {}
    for feature, position in positions.items():
        values, words = to_numbers(cells[position], table.decimal)
        features[feature] = values
        name = names[position]
        reasons[np.isnan(values) & ~words] += f"{name} is missing, "
        reasons[np.isinf(values)] += f"{name} is infinite, "
        for row, text in zip(np.flatnonzero(words), to_texts(cells[position][words]), strict=True):
            reasons[row] += f"{name} is not a number: {quoted(text)}, "
    faulty = reasons != ""
    reasons[faulty] = [reason.removesuffix(", ") for reason in reasons[faulty]]
    reasons[cells.index.isin(chunk.short)] = "the row has too few cells"
    X = pd.DataFrame(features, index=cells.index)
    return Batch(cells.set_axis(names, axis=1), X, reasons, list(positions.values()))
