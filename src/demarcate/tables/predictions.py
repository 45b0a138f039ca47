"""Writing a model's answers beside the rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from demarcate.data.columns import ColumnRef
from demarcate.storage import PathLike, check_output
from demarcate.tables.batches import Batch, read_batches
from demarcate.tables.matching import Fitted
from demarcate.tables.sources import Source
from demarcate.tables.table import distinct
from demarcate.tables.writers import output_format, write_table


class Predictor(Fitted, Protocol):
    """A fitted classifier."""

    def predict_proba(self, X: Any) -> np.ndarray: ...
    def rejects(self, X: Any, min_confidence: float, min_typicality: float) -> np.ndarray: ...


@dataclass
class PredictionReport:
    """What `write_predictions` did: the rows written, those without an answer, and remarks."""

    rows: int = 0
    unanswered: int = 0
    notes: list[str] = field(default_factory=list)


def write_predictions(
    source: Source,
    model: Predictor,
    output: PathLike | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    min_confidence: float = 0.0,
    min_typicality: float = 0.0,
) -> PredictionReport:
    """Write every row of a source with the model's answer, in constant memory.

    The new columns are "prediction", "p_<class>" for each class, and "reason", which says why
    a row has no answer. An input column of such a name becomes "<name> (input)".

    Parameters
    ----------
    source, model, features, decimal, header
        As in `read_for_model`. The model also needs `predict_proba`.
    output : path or None
        As in `write_table`. It may not be the source.
    min_confidence, min_typicality : float
        A row that the model `rejects` at these levels gets probabilities but no prediction.

    Returns
    -------
    PredictionReport
    """
    typed = output_format(output) in (".xlsx", ".parquet")
    if output is not None and output != "-":
        check_output(output, [] if isinstance(source, tuple) else [source])
    report = PredictionReport()

    def frames() -> Iterator[pd.DataFrame]:
        first = ""
        for batch in read_batches(
            source, model, features, decimal=decimal, header=header, notes=report.notes
        ):
            answers = _answers(batch, model, min_confidence, min_typicality)
            faulty = np.flatnonzero(answers["reason"] != "")
            if len(faulty) and not first:
                first = f"The first is row {report.rows + faulty[0] + 1:,} of the output"
                first += f": {answers['reason'].iloc[faulty[0]]}."
            report.rows += len(batch.cells)
            report.unanswered += len(faulty)
            cells = _with_numbers(batch) if typed else batch.cells
            yield _side_by_side(cells, answers)
        if first:
            report.notes.append(f"Rows without an answer: {report.unanswered:,}. {first}")

    write_table(frames(), output)
    return report


def _answers(
    batch: Batch, model: Predictor, min_confidence: float, min_typicality: float
) -> pd.DataFrame:
    complete, reasons = batch.reasons == "", batch.reasons.copy()
    probabilities = np.full((len(complete), len(model.classes_)), np.nan)
    if complete.any():
        probabilities[complete] = model.predict_proba(batch.X[complete])
        if min_typicality:
            far = model.rejects(batch.X[complete], 0.0, min_typicality)
            reasons[np.flatnonzero(complete)[far]] = "don't know: far from every class"
    unsure = (reasons == "") & (probabilities.max(axis=1) < min_confidence)
    reasons[unsure] = "don't know: low confidence"
    winners = np.where(reasons == "", probabilities.argmax(axis=1), -1)
    classes = pd.array(np.asarray(model.classes_).tolist())
    answers = {
        "prediction": classes.take(winners, allow_fill=True),
        **{f"p_{label}": p for label, p in zip(model.classes_, probabilities.T, strict=True)},
        "reason": pd.Series(reasons, index=batch.cells.index, dtype=object),
    }
    return pd.DataFrame(answers, index=batch.cells.index)


def _with_numbers(batch: Batch) -> pd.DataFrame:
    """Return the cells with features that were text as numbers. "reason" quotes any word."""
    cells = batch.cells.copy()
    for position, (_, values) in zip(batch.positions, batch.X.items(), strict=True):
        if cells.dtypes.iloc[position] == "object":
            cells.isetitem(position, values)
    return cells


def _side_by_side(cells: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    names = distinct(f"{name} (input)" if name in answers else name for name in cells.columns)
    return pd.concat([cells.set_axis(names, axis=1), answers], axis=1)
