"""Following and counting batches that are files, with a model or a sketch."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from demarcate.data.reservoir import Reservoir
from demarcate.display import notebook_progress
from demarcate.drift.count_table import CountTable
from demarcate.errors import DemarcateError
from demarcate.prediction.predictor import Predictor
from demarcate.sketch import Sketch
from demarcate.sketch.as_model import SketchModel
from demarcate.sketch.following import Drawn
from demarcate.storage import PathLike
from demarcate.tables import Source, read_batches, read_for_model
from demarcate.tables.sources import source_name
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
        A row for each file and class: "file", "class", the columns of `count`, and "flag".
    failures : dict
        The reason for each file that could not be counted.
    notes : dict
        For each file, what was decided or left out in reading it, and why it was not adapted to.
    """

    table: pd.DataFrame
    failures: dict[str, str]
    notes: dict[str, list[str]]

    def _repr_html_(self) -> str:
        failed = [("Not counted", f"{name}: {reason}") for name, reason in self.failures.items()]
        return CountTable(self.table)._summary()._replace(facts=failed[:20]).html()


@dataclass(eq=False)
class Follower:
    """A model or a sketch, with all that it needs to read a batch's file and adapt to it.

    Attributes
    ----------
    reference : source, optional
        The rows that a sketch was drawn on, or that a model of format 1 was trained on.
    reading : dict
        Options for `read_batches`.
    """

    model: Predictor | Sketch
    reference: Source | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.reference is not None and isinstance(self.model, Predictor):
            data = read_for_model(self.reference, self.model, require_label=False, **self.reading)
            self.model = self.model.with_reference(data.X, data.y)

    def rows(self, source: Source, notes: list[str], most: int | None = None) -> pd.DataFrame:
        """Read the usable rows of a file, or a random sample of them, and append to `notes`."""
        model = SketchModel(self.model) if isinstance(self.model, Sketch) else self.model
        frames, sample, unusable = list[pd.DataFrame](), Reservoir(most or 0), 0
        for batch in read_batches(source, model, notes=notes, **self.reading):
            (sample.add if most else frames.append)(batch.X[batch.usable])
            unusable += int((~batch.usable).sum())
        rows = pd.concat(frames) if frames else sample.rows
        if not len(rows):
            raise DemarcateError(f"{source_name(source)}: No row has a value in these columns.")
        notes += [f"Left out rows that are empty or too short: {unusable:,}."] * bool(unusable)
        return rows

    @cached_property
    def adapt(self) -> Callable[..., Any]:
        """The function from a batch's rows to the adapted model or sketch."""
        if isinstance(self.model, Predictor):
            return self.model.adapt
        if self.reference is None:
            raise DemarcateError(
                "A sketch does not know the rows that it was drawn on. "
                "Name their file with --reference."
            )
        return Drawn(self.model, self.rows(self.reference, [])).moved_to

    def count(self, X: pd.DataFrame, adapt: bool, notes: list[str]) -> pd.DataFrame:
        """Count one batch. If adapting to it is refused, count it as it is, and flag that."""
        model: Any = self.model
        try:
            model = self.adapt(X) if adapt else model
            flags = model.adaptation_.flags if adapt else []
        except DemarcateError as refusal:
            flags = ["not adapted"]
            notes.append(str(refusal))
        if isinstance(model, Sketch):
            return model.count(X).assign(flag=", ".join(flags))
        if model.drifted(X):
            flags.append("drifted")
        return model.count(X, warn=False).assign(flag=", ".join(flags))


def count_files(
    model: Predictor | Sketch,
    sources: PathLike | Iterable[Source],
    *,
    adapt: bool = False,
    reference: Source | None = None,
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
        The rows that a sketch was drawn on, or that a model of format 1 was trained on.
    on_progress : callable
        Called with the number of files that are done, and the number of all.
    **reading
        `features`, `decimal`, `header` and `encoding`, as for `read_for_model`.
    """
    files = list(data_files([sources] if isinstance(sources, str | os.PathLike) else sources))
    follower = Follower(model, reference, reading)
    if isinstance(follower.model, Predictor):
        follower.model.check_record()
    if adapt:
        follower.adapt  # noqa: B018 (It is made once, and not by every job.)
    tables, counts = [], Counts(pd.DataFrame(), {}, {})
    on_progress(0, len(files))
    jobs = [(follower, file, adapt) for file in files]
    with started(_count_file, jobs, n_jobs) as results, notebook_progress("Counting") as show:
        for done, (file, (result, notes)) in enumerate(zip(files, results, strict=True), 1):
            name = source_name(file)
            counts.notes[name] = notes
            if isinstance(result, str):
                counts.failures[name] = result.removeprefix(f"{name}: ")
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


def _count_file(
    follower: Follower, source: Source, adapt: bool, _: Cancellation
) -> tuple[pd.DataFrame | str, list[str]]:
    notes: list[str] = []
    try:
        return follower.count(follower.rows(source, notes), adapt, notes), notes
    except DemarcateError as error:
        return str(error), notes
