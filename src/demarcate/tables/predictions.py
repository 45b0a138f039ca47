"""Reading a table for a model in batches, and writing the model's answers beside its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.data.answers import Answers
from demarcate.data.cells import to_categorical, to_texts
from demarcate.data.classes import Classes
from demarcate.data.columns import ColumnRef
from demarcate.data.numbers import NumberReader
from demarcate.data.sampling import Reservoir
from demarcate.data.thresholds import Thresholds
from demarcate.errors import DRIFT_NOTE, DemarcateError, quoted
from demarcate.prediction.predictor import as_predictor
from demarcate.problems import Option, Phrase
from demarcate.storage import PathLike, check_output
from demarcate.tables.classes import model_categories
from demarcate.tables.columns import Columns, Kind
from demarcate.tables.matching import (
    match_features,
    searched_names,
)
from demarcate.tables.pipeline import pipelined
from demarcate.tables.sources import Source, open_table, source_name
from demarcate.tables.table import ReadOptions, TextOptions, distinct
from demarcate.tables.writers import output_format, write_table

_ROWS_FOR_DRIFT = 1000
_EVENTS_TO_MATCH = 100


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table, with none left out."""

    table: pa.Table  #: The input as typed.
    X: pd.DataFrame  #: The model's features as in `Dataset`, indexed by line or row number.
    reasons: np.ndarray  #: Why each row's features cannot be used; empty if they can.
    positions: list[int]  #: The column of the input that each feature in use came from.
    used: list[str]  #: The names of those features.

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The input as typed, with the index of `X`."""
        return self.table.to_pandas(types_mapper=pd.ArrowDtype).set_axis(self.X.index)

    @cached_property
    def usable(self) -> np.ndarray:
        """A mask of the rows that have no reason against them."""
        return self.reasons == ""

    def beside(self, new: dict[str, pa.Array], is_typed: bool) -> pa.Table:
        """Return the input and `new` columns. For a typed format, features become numbers."""
        cells = self.table.columns
        for at, name in zip(self.positions, self.used, strict=True):
            if is_typed and pa.types.is_string(cells[at].type) and self.X[name].dtype == float:
                cells[at] = pa.array(self.X[name])
        names = distinct(f"{x} (input)" if x in new else x for x in self.table.column_names)
        return pa.table([*cells, *new.values()], [*names, *new])


@dataclass
class PredictionReport:
    """What `write_predictions` did: the rows written, those without an answer, and notes."""

    rows: int = 0
    unanswered: int = 0
    notes: list[str] = field(default_factory=list)

    def count(self, reasons: np.ndarray, tally: "Tally") -> None:
        """Count further rows, given why each has no answer."""
        if (unanswered := reasons != "").any():
            at = int(unanswered.argmax())
            first = f". The first is row {self.rows + at + 1:,} of the output: {reasons[at]}"
            tally.add("Rows without an answer", unanswered, first)
        self.rows += len(reasons)
        self.unanswered += int(unanswered.sum())


class Tally:
    """Counts what happens in many batches, and keeps the first example of each kind."""

    def __init__(self) -> None:
        self.counts, self.examples = Counter[str](), dict[str, str]()

    def add(self, what: str, mask: np.ndarray, example: str = "") -> None:
        self.counts[what] += int(mask.sum())
        self.examples.setdefault(what, example)

    def notes(self) -> list[str]:
        return [f"{what}: {n:,}{self.examples[what]}." for what, n in self.counts.items() if n]


def read_batches(
    source: Source,
    model: Any,
    features: Sequence[ColumnRef] | None = None,
    *,
    notes: list[str] | None = None,
    others: bool = False,
    **options: Unpack[TextOptions],
) -> Iterator[Batch]:
    """Yield every row of a source, as `read_for_model` would read it, and append to `notes`.

    With `others`, X has all further columns of numbers too, in the order of the file.
    """
    model = as_predictor(model)
    notes, tally, categories = [] if notes is None else notes, Tally(), model.categories
    wanted = [*map(str, features or model.columns())]
    with open_table(source, ReadOptions(wanted, keep_empty_rows=True, **options)) as table:
        columns, first = Columns(table), list(islice(table.blocks, 1))
        # A cytometer's channels are matched by name, so a few events show all that matters.
        shown = [x.head(_EVENTS_TO_MATCH) for x in first] if table.channels else first
        columns.add(table, shown, source_name(source))
        matched = match_features(columns, model, features, None)
        positions = {columns.all.index(column): name for name, column in matched.items()}
        renamed = {} if table.named else positions
        names = distinct(renamed.get(at, name) for at, name in enumerate(table.names))
        chosen = {x: matched.get(x) for x in model.columns(searched_names(columns, features))}
        every, attrs = columns.with_detectors(chosen)
        needed = list(every)
        if others:
            own = {column: name for name, column in chosen.items() if column}
            free = (x for x in columns.all if x.kind is Kind.NUMBERS and x.name not in chosen)
            own = {x: x.name for x in free} | own
            every, attrs = columns.with_detectors(
                {own[x]: x for x in columns.all if x in own} | chosen
            )
        sources = {columns.all.index(column): name for name, column in every.items() if column}
        readers = {name: NumberReader() for name in sources.values()}
        for block in chain(first, table.blocks):
            X: dict[str, Any] = dict.fromkeys(every, np.nan)
            for at, name in sources.items():
                cells = block.columns[at]
                if name in categories:
                    texts = to_categorical(to_texts(cells).dictionary_encode())
                    X[name], odd = model_categories(texts, categories[name])
                else:
                    values, words = readers[name].read(cells, table.decimal)
                    readers[name].check(name)
                    X[name] = np.where(odd := words | np.isinf(values), np.nan, values)
                if (odd := odd & ~block.short).any():
                    kind = "categories of the model" if name in categories else "finite numbers"
                    such = f", such as {quoted(str(cells[odd.argmax()]))}"
                    tally.add(f"Cells of {quoted(name)} that are not {kind} are gaps", odd, such)
            frame, reasons = pd.DataFrame(X, block.numbers), np.full(len(block.numbers), "", object)
            reasons[frame[needed].isna().to_numpy().all(axis=1)] = "every feature is missing"
            reasons[block.short] = "the row has too few cells"
            frame.attrs = attrs
            yield Batch(
                pa.table(block.columns, names), frame, reasons, [*positions], [*positions.values()]
            )
        notes += [*columns.notes, *table.all_notes(), *tally.notes()]
        notes += [note for name, reader in readers.items() for note in reader.notes(name)]


def write_predictions(
    source: Source,
    model: Any,
    output: PathLike | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    members: bool = False,
    min_confidence: Thresholds = 0.0,
    min_typicality: float = 0.0,
    **options: Unpack[TextOptions],
) -> PredictionReport:
    """Write every row of a source with its answer to `output`, in constant memory.

    `model` is a classifier or a sketch. The answers are those of `predict_or_reject`, and a row
    below its levels keeps its probabilities. For a sketch, `members` adds in_NAME for each named
    shape. The other arguments are those of `read_for_model` and `write_table`.
    """
    predictor, is_typed = as_predictor(model), output_format(output) in (".xlsx", ".parquet")
    if output is not None and output != "-":
        check_output(output, [] if isinstance(source, tuple) else [source])
    if members and not getattr(predictor, "named", None):
        raise DemarcateError(
            Phrase("{} needs a sketch whose shapes have names.", Option("members"))
        )
    report, tally, sample = PredictionReport(), Tally(), Reservoir(_ROWS_FOR_DRIFT)
    labels = Classes(predictor.classes).tolist()
    keeps_type = is_typed and len(set(map(type, labels))) == 1
    classes = pa.array(labels) if keeps_type else pa.array(map(str, labels), pa.string())
    # Bad thresholds are refused first, so that they are not blamed on the data.
    predictor.check_thresholds(min_confidence, min_typicality)

    def answered(batch: Batch) -> pa.Table:
        sample.add(batch.X[batch.usable])
        answers = predictor.answer(batch.X, min_confidence, min_typicality)
        reasons = np.where(batch.usable, answers.reasons, batch.reasons)
        _tally_gaps(tally, batch, answers)
        report.count(reasons, tally)
        new = {"prediction": classes.take(pa.array(answers.index, mask=reasons != ""))}
        if answers.probabilities is not None:
            answers.probabilities[~batch.usable] = np.nan
            for label, column in zip(labels, answers.probabilities.T, strict=True):
                new[f"p_{label}"] = pa.array(column, from_pandas=True)
        for name, held in predictor.members(batch.X).items() if members else ():
            new[f"in_{name}"] = pa.array((held.to_numpy() & batch.usable).astype(np.int8))
        return batch.beside(new | {"reason": pa.array(reasons, pa.string())}, is_typed)

    batches = read_batches(source, predictor, features, notes=report.notes, **options)
    write_table(pipelined(answered, batches), output)
    report.notes += tally.notes()
    if len(sample.rows) and predictor.drifted(sample.rows):
        report.notes.append(DRIFT_NOTE)
    return report


def _tally_gaps(tally: Tally, batch: Batch, answers: Answers) -> None:
    """Count the answered rows that have gaps, and the far values that count as gaps."""
    for far in answers.far_values:
        if not far.is_refused:
            what = f"Values of {quoted(far.column)} far beyond the training data are gaps"
            tally.add(what, far.rows, f", such as {far.example:.15g}")
    has_gap = batch.X[batch.used].isna().to_numpy().any(axis=1)
    tally.add("Rows answered in spite of gaps", has_gap & batch.usable & (answers.reasons == ""))
