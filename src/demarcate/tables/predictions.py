"""Reading a table for a model in batches, and writing the model's answers beside its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.data.columns import ColumnRef
from demarcate.errors import quoted
from demarcate.storage import PathLike, check_output
from demarcate.tables.cells import to_categorical, to_numbers, to_texts
from demarcate.tables.classes import model_categories
from demarcate.tables.columns import Columns
from demarcate.tables.matching import Fitted, categories_of, match_features
from demarcate.tables.sources import Source, open_table, source_name
from demarcate.tables.table import ReadOptions, distinct
from demarcate.tables.writers import output_format, write_table


class Predictor(Fitted, Protocol):
    """A fitted classifier."""

    def predict_proba(self, X: Any) -> np.ndarray: ...
    def rejects(self, X: Any, min_confidence: float, min_typicality: float) -> np.ndarray: ...


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table, with none left out."""

    table: pa.Table  #: The input as typed.
    X: pd.DataFrame  #: The model's features as in `Dataset`, indexed by line or row number.
    reasons: np.ndarray  #: Why each row's features cannot be used; empty if they can.
    positions: list[int]  #: The column of the input that each feature in use came from.

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The input as typed, with the index of `X`."""
        return self.table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(self.X.index)


@dataclass
class PredictionReport:
    """What `write_predictions` did: the rows written, those without an answer, and notes."""

    rows: int = 0
    unanswered: int = 0
    notes: list[str] = field(default_factory=list)
    with_gaps: int = 0  #: The rows that were answered in spite of gaps.


def read_batches(
    source: Source,
    model: Fitted,
    features: Sequence[ColumnRef] | None = None,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    notes: list[str] | None = None,
) -> Iterator[Batch]:
    """Yield every row of a source, in order, with the features that `model` needs.

    The parameters are those of `read_for_model`. Notes for the user are appended to `notes`.
    """
    notes = [] if notes is None else notes
    wanted = [*map(str, features or model.features_)]
    options = ReadOptions(decimal, header, encoding, wanted, keep_empty_rows=True)
    with open_table(source, options) as table:
        columns, first = Columns(table), list(islice(table.blocks, 1))
        columns.add(table, first, source_name(source))
        matched = match_features(columns, model, features, None)
        notes += columns.notes
        positions = {columns.all.index(column): name for name, column in matched.items()}
        renamed = {} if table.named else positions
        names = distinct(renamed.get(at, name) for at, name in enumerate(table.names))
        categories, odd, examples = categories_of(model), Counter[str](), dict[str, str]()
        for block in chain(first, table.blocks):
            X: dict[str, Any] = dict.fromkeys(model.features_, np.nan)
            for at, name in positions.items():
                cells = block.columns[at]
                if name in categories:
                    texts = to_categorical(to_texts(cells).dictionary_encode())
                    X[name], unusable = model_categories(texts, categories[name])
                else:
                    values, words = to_numbers(cells, table.decimal)
                    unusable = words | np.isinf(values)
                    X[name] = np.where(unusable, np.nan, values)
                if (unusable := unusable & ~block.short).any():
                    odd[name] += int(unusable.sum())
                    examples.setdefault(name, to_texts(cells.filter(unusable))[0].as_py())
            frame = pd.DataFrame(X, block.numbers)
            reasons = np.full(len(frame), "", dtype=object)
            reasons[frame.isna().to_numpy().all(axis=1)] = "every feature is missing"
            reasons[block.short] = "the row has too few cells"
            yield Batch(pa.table(block.columns, names), frame, reasons, list(positions))
        notes += table.all_notes()
        for name, count in odd.items():
            kind = "categories of the model" if name in categories else "finite numbers"
            such = f"{count:,}, such as {quoted(examples[name])}"
            notes.append(f"Cells of {quoted(name)} that are not {kind} are gaps: {such}.")


def write_predictions(
    source: Source,
    model: Predictor,
    output: PathLike | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    min_confidence: float = 0.0,
    min_typicality: float = 0.0,
) -> PredictionReport:
    """Write every row of a source with the model's answer, in constant memory.

    The new columns are "prediction", "p_<class>" for each class, and "reason", which says why
    a row has no answer. An input column of such a name becomes "<name> (input)".

    Parameters
    ----------
    source, model, features, decimal, header, encoding
        As in `read_for_model`. The model also needs `predict_proba`.
    output : path or None
        As in `write_table`. It may not be the source.
    min_confidence, min_typicality : float
        A row that the model `rejects` at these levels gets probabilities but no prediction.
    """
    used = [name for name in model.features_ if categories_of(model).get(name, True)]
    is_typed = output_format(output) in (".xlsx", ".parquet")
    if output is not None and output != "-":
        check_output(output, [] if isinstance(source, tuple) else [source])
    report, first = PredictionReport(), list[str]()
    labels = np.asarray(model.classes_).tolist()
    keeps_type = is_typed and len(set(map(type, labels))) == 1
    classes = pa.array(labels if keeps_type else map(str, labels))

    def answered(batch: Batch) -> pa.Table:
        probabilities, reasons = _answers(batch, model, min_confidence, min_typicality)
        unanswered = reasons.astype(bool)
        if not first and unanswered[at := int(unanswered.argmax())]:
            first.append(f"The first is row {report.rows + at + 1:,} of the output: {reasons[at]}.")
        report.rows += len(reasons)
        report.unanswered += int(unanswered.sum())
        report.with_gaps += int(np.sum(batch.X[used].isna().to_numpy().any(axis=1) & ~unanswered))
        new = {"prediction": classes.take(pa.array(probabilities.argmax(axis=1), mask=unanswered))}
        for label, column in zip(labels, probabilities.T, strict=True):
            new[f"p_{label}"] = pa.array(column, from_pandas=True)
        new["reason"] = pa.array(reasons, pa.string())
        cells = batch.table.columns
        for at, (_, values) in zip(batch.positions, batch.X[used].items(), strict=True):
            if is_typed and pa.types.is_string(cells[at].type) and values.dtype == float:
                cells[at] = pa.array(values)
        names = distinct(f"{x} (input)" if x in new else x for x in batch.table.column_names)
        return pa.table([*cells, *new.values()], [*names, *new])

    options: dict[str, Any] = {"decimal": decimal, "header": header, "encoding": encoding}
    batches = read_batches(source, model, features, notes=report.notes, **options)
    write_table(map(answered, batches), output)
    if report.with_gaps:
        report.notes.append(f"Rows answered in spite of gaps: {report.with_gaps:,}.")
    report.notes += [f"Rows without an answer: {report.unanswered:,}. {x}" for x in first]
    return report


def _answers(
    batch: Batch, model: Predictor, min_confidence: float, min_typicality: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's probabilities, and the reason why it gets no prediction, if any."""
    usable, reasons = ~batch.reasons.astype(bool), batch.reasons.copy()
    probabilities = np.full((len(usable), len(model.classes_)), np.nan)
    if hasattr(model, "out_of_range"):
        wild = model.out_of_range(batch.X)
        rows = np.flatnonzero(usable & wild.any(axis=1))
        for at in np.flatnonzero(wild[rows].any(axis=0))[::-1]:  # The first column is named.
            own, name = rows[wild[rows, at]], batch.X.columns[at]
            reasons[own] = [
                f"{name} is far beyond the training data: {x:.15g}" for x in batch.X[name].iloc[own]
            ]
        usable[rows] = False
    if usable.any():
        X = batch.X[usable]
        probabilities[usable] = found = model.predict_proba(X)
        # Every reason to withhold an answer from a usable row. The last that applies is given.
        refusals = {"don't know: low confidence": found.max(axis=1) < min_confidence}
        if min_typicality:
            refusals["don't know: far from every class"] = model.rejects(X, 0.0, min_typicality)
        for reason, applies in refusals.items():
            reasons[np.flatnonzero(usable)[applies]] = reason
    return probabilities, reasons
