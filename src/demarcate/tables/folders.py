"""Following and counting batches that are files, with a model or a sketch."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from demarcate.data.sampling import Reservoir
from demarcate.display import Summary, notebook_progress
from demarcate.drift.count_table import CountTable
from demarcate.errors import DemarcateError
from demarcate.prediction.following import flagged_counts, refuse_without_adapting
from demarcate.prediction.predictor import Predictor, as_predictor
from demarcate.problems import Problem
from demarcate.storage import PathLike
from demarcate.tables.predictions import read_batches
from demarcate.tables.reading import read_for_model
from demarcate.tables.sources import Source, source_name
from demarcate.trainers.jobs import Cancellation, started

#: What a folder is searched for, with or without ".gz".
_SUFFIXES = {
    ".arff",
    ".csv",
    ".dat",
    ".fcs",
    ".mat",
    ".npy",
    ".npz",
    ".parquet",
    ".tsv",
    ".txt",
    ".xlsx",
}


class Counts(NamedTuple):
    """The result of `count_files`.

    Attributes
    ----------
    table : DataFrame
        A row for each file and class: "file", "class", the columns of `count`, and "flag". After
        adapting it has "rows_unadapted" too.
    failures : dict
        The reason for each file that could not be counted.
    notes : dict
        For each file, what was decided or left out in reading it, and why it was not adapted to.
    """

    table: pd.DataFrame
    failures: dict[str, str]
    notes: dict[str, list[str]]

    def to_summary(self) -> Summary:
        """Return a table for each file, and the files that were not counted."""
        failed = [("Not counted", f"{name}: {reason}") for name, reason in self.failures.items()]
        counted = CountTable(self.table).to_summary() if len(self.table) else Summary("Counts")
        return counted._replace(facts=failed)

    def _repr_html_(self) -> str:
        return self.to_summary().html()


def read_rows(
    source: Source, predictor: Predictor, notes: list[str], most: int | None = None, **reading: Any
) -> pd.DataFrame:
    """Read the usable rows of a batch, or a random sample of them, and append to `notes`."""
    frames, sample, unusable = list[pd.DataFrame](), Reservoir(most or 0), 0
    for batch in read_batches(source, predictor, notes=notes, **reading):
        (sample.add if most else frames.append)(batch.X[batch.usable])
        unusable += int((~batch.usable).sum())
    rows = pd.concat(frames) if frames else sample.rows
    if not len(rows):
        raise DemarcateError(f"{source_name(source)}: No row has a value in these columns.")
    if unusable:
        notes.append(f"Left out rows that are empty or too short: {unusable:,}.")
    return rows


def with_reference_file(predictor: Predictor, source: Source | None, **reading: Any) -> Predictor:
    """Return the predictor with a summary of the rows in a file, if one is given."""
    if source is None:
        return predictor
    if predictor.label_name is None:
        return predictor.with_reference(read_rows(source, predictor, [], **reading))
    data = read_for_model(source, predictor, require_label=False, **reading)
    return predictor.with_reference(data.X, data.y)


def count_files(
    model: Any,
    sources: PathLike | Iterable[Source],
    *,
    adapt: bool = False,
    reference: Source | None = None,
    control: Source | None = None,
    lock: Collection[str] = (),
    keep_priors: bool = False,
    n_jobs: int | None = -1,
    on_progress: Callable[[int, int], None] = lambda done, files: None,
    **reading: Any,
) -> Counts:
    """Count the classes of a model, or the populations of a sketch, in each of many files.

    A file that cannot be counted is reported in the result, and the others are kept. The files are
    shared among threads, or among the workers of joblib's active backend.

    Parameters
    ----------
    sources : files, or folders of them
    adapt : bool
        Adapt to each file before counting it.
    reference : source, optional
        The rows that a sketch was drawn on, or that a model of format 1 was trained on. Without
        `adapt`, a sketch stays, and flags the files that adapting would count otherwise.
    control : source, optional
        Adapt once, to this sample, and count all files with that move. It suits files that were
        measured with the control, and whose differences from it are real.
    lock, keep_priors
        As for `Classifier.adapt`.
    on_progress : callable
        Called with the number of files that are done, and the number of all.
    **reading
        `features`, `decimal`, `header` and `encoding`, as for `read_for_model`.
    """
    files = list(data_files([sources] if isinstance(sources, str | os.PathLike) else sources))
    predictor = with_reference_file(as_predictor(model), reference, **reading)
    predictor.check_reference(adapt or control is not None)
    adapting = _adapting(predictor, adapt, control, lock, keep_priors, reading)
    tables, counts = [], Counts(pd.DataFrame(), {}, {})
    on_progress(0, len(files))
    jobs = [(predictor, file, adapting, reading) for file in files]
    with started(_count_file, jobs, n_jobs) as results, notebook_progress("Counting") as show:
        for done, (file, (result, notes)) in enumerate(zip(files, results, strict=True), 1):
            name = source_name(file)
            counts.notes[name] = notes
            if isinstance(result, Problem):
                counts.failures[name] = result.without_prefix(f"{name}: ")
            else:
                tables.append(result.reset_index())
                tables[-1].insert(0, "file", name)
            on_progress(done, len(files))
            show(done, len(files))
    return (
        counts._replace(table=CountTable(pd.concat(tables, ignore_index=True)))
        if tables
        else counts
    )


def data_files(sources: Iterable[Source]) -> Iterator[Source]:
    """Yield each file once, with a folder replaced by the data files in it, sorted by name."""
    seen = set()
    for source in _with_folders_opened(sources):
        if (key := source if isinstance(source, tuple) else os.path.realpath(source)) not in seen:
            seen.add(key)
            yield source


def _with_folders_opened(sources: Iterable[Source]) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, tuple) or not Path(source).is_dir():
            yield source
            continue
        paths = (path for path in Path(source).iterdir() if not path.name.startswith((".", "~$")))
        found = [p for p in paths if Path(p.name.lower().removesuffix(".gz")).suffix in _SUFFIXES]
        found = [path for path in found if not path.is_dir()]
        if not found:
            raise DemarcateError(
                f"The folder {source} has no data files. Name the files themselves."
            )
        yield from map(os.fspath, sorted(found))


def _adapting(
    predictor: Predictor,
    adapt: bool,
    control: Source | None,
    lock: Collection[str],
    keep_priors: bool,
    reading: dict[str, Any],
) -> Callable[[Any], Predictor] | None:
    """Return the function that gives the predictor for a file's rows, if that is another."""
    if control is not None:
        # The control's shares say nothing about those of the other files.
        rows = read_rows(control, predictor, [], **reading)
        return partial(_same, predictor.adapt(rows, lock=lock, keep_priors=True))
    if not adapt:
        refuse_without_adapting(lock, keep_priors)
        return None
    predictor.check_locks(lock)
    return partial(predictor.adapt, lock=lock, keep_priors=keep_priors)


def _same(predictor: Predictor, _: Any) -> Predictor:
    return predictor


def _count_file(
    predictor: Predictor,
    source: Source,
    adapting: Callable[[Any], Predictor] | None,
    reading: dict[str, Any],
    _: Cancellation,
) -> tuple[pd.DataFrame | Problem, list[str]]:
    notes: list[str] = []
    try:
        X = read_rows(source, predictor, notes, **reading)
        if adapting is None:
            return flagged_counts(predictor, X), notes
        adapted = adapting(X)
        notes += adapted.adaptation.notes if adapted.adaptation else ()
        return flagged_counts(adapted, X, predictor), notes
    except DemarcateError as error:
        return error.problem, notes
