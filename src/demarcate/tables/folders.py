"""Counting many files, or folders of them, with a model or a sketch."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from demarcate.display import Summary, notebook_progress
from demarcate.drift.count_table import CountTable
from demarcate.errors import DemarcateError
from demarcate.prediction.following import flagged_counts
from demarcate.prediction.predictor import Predictor, as_predictor
from demarcate.problems import Problem
from demarcate.sketch import Sketch
from demarcate.sketch.samples import find_sample, with_matrix
from demarcate.storage import PathLike
from demarcate.tables.following import Follower, for_file, read_rows
from demarcate.tables.sources import Source, source_name
from demarcate.tables.study import tubes
from demarcate.tables.study.medians import medians as population_medians
from demarcate.tables.study.outputs import wide_table
from demarcate.tables.study.sheets import read_panel, read_sample_sheet
from demarcate.tables.study.tubes import Tube
from demarcate.trainers.jobs import Cancellation, started

#: What a folder is searched for, with or without ".gz".
_FCS_SUFFIXES = {".fcs", ".lmd"}
_OTHER_SUFFIXES = {
    ".arff",
    ".csv",
    ".dat",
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
        A row for each file and class: "file", a workspace's "groups" and the sheet's columns,
        "class", the columns of `count`, after adapting "rows_unadapted", "flag", and any medians.
    failures : dict
        The reason for each file that could not be counted.
    notes : dict
        For each file, what was decided or left out in reading it, and why it was not adapted to.
    tubes : list of Tube
        Each file that was counted, with the reasons for its flags, and its gates.
    """

    table: pd.DataFrame
    failures: dict[str, str]
    notes: dict[str, list[str]]
    tubes: list[Tube]

    def wide(self) -> pd.DataFrame:
        """Return the table with a row for each file, and columns such as "T cells | share"."""
        return wide_table(self.table, self.tubes) if self.tubes else self.table

    def to_summary(self) -> Summary:
        """Return a table for each file, and the files that were not counted."""
        failed = [("Not counted", f"{name}: {reason}") for name, reason in self.failures.items()]
        counted = CountTable(self.table).to_summary() if len(self.table) else Summary("Counts")
        return counted._replace(facts=[*counted.facts, *failed])

    def _repr_html_(self) -> str:
        return self.to_summary().html()


def count_files(
    model: Any,
    sources: PathLike | Iterable[Source],
    *,
    adapt: bool = False,
    reference: Source | None = None,
    control: Source | None = None,
    lock: Collection[str] = (),
    keep_priors: bool = False,
    medians: bool = False,
    samples: Source | None = None,
    markers: Source | None = None,
    matrix: Source | None = None,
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
    medians : bool
        Add "median_NAME" for each channel or column of numbers, after compensation.
    samples : source, optional
        A table with a row for each file. Its other columns are added to that file's rows.
    markers, matrix : source, optional
        Tables of each channel's marker, and of the spillover, in place of the files' own.
    on_progress : callable
        Called with the number of files that are done, and the number of all.
    **reading
        `features`, `decimal`, `header`, `encoding` and `sheet`, as for `read_for_model`.
    """
    files = list(data_files([sources] if isinstance(sources, str | os.PathLike) else sources))
    sheet = read_sample_sheet(samples, [*map(source_name, files)]) if samples else None
    predictor, reading = as_predictor(model), reading | {"panel": read_panel(markers, matrix)}
    if matrix and isinstance(predictor, Sketch):
        predictor = with_matrix(predictor, None)
    follower = Follower(predictor, adapt, reference, control, lock, keep_priors, **reading)
    follower.predictor.check_reference(follower.adapts)
    tables, counts = [], Counts(pd.DataFrame(), {}, {}, [])
    on_progress(0, len(files))
    jobs = [(follower, file, medians, reading) for file in files]
    with started(_count_file, jobs, n_jobs) as results, notebook_progress("Counting") as show:
        for done, (file, (result, notes)) in enumerate(zip(files, results, strict=True), 1):
            name = source_name(file)
            counts.notes[name] = notes
            if isinstance(result, Problem):
                counts.failures[name] = result.without_prefix(f"{name}: ")
            else:
                tables.append(result[0])
                counts.tubes.append(result[1])
            if sheet is not None and name not in sheet.index:
                notes.append("The sample sheet has no row for it.")
            on_progress(done, len(files))
            show(done, len(files))
    if not tables:
        return counts
    tubes.compare(counts.tubes)
    about = _about(predictor, counts.tubes, sheet)
    return counts._replace(table=_joined(tables, counts.tubes, about))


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
        every = [path for path in paths if not path.is_dir()]
        # Tables beside a cytometer's files are about those: a sample sheet, a matrix, results.
        found = [x for x in every if _suffix(x) in _FCS_SUFFIXES]
        found = found or [x for x in every if _suffix(x) in _OTHER_SUFFIXES]
        if not found:
            raise DemarcateError(
                f"The folder {source} has no data files. Name the files themselves."
            )
        yield from map(os.fspath, sorted(found, key=_in_natural_order))


def _suffix(path: PathLike) -> str:
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def _in_natural_order(path: Path) -> str:
    """Return a key that puts tube 2 before tube 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name)


def _count_file(
    follower: Follower, source: Source, medians: bool, reading: dict[str, Any], _: Cancellation
) -> tuple[tuple[pd.DataFrame, Tube] | Problem, list[str]]:
    notes: list[str] = []
    try:
        drawn = for_file(follower.predictor, source, notes)
        others = medians or _suffix(source_name(source)) in _FCS_SUFFIXES
        X = read_rows(source, drawn, notes, others=others, **reading)
        adapted = follower.adapted(drawn, source, notes, X)
        if adapted is not drawn and adapted.adaptation:
            notes += adapted.adaptation.notes
        counts = flagged_counts(adapted, X, drawn if follower.adapts else None)
        if medians:
            found = population_medians(adapted, X).set_axis(counts.index)
            counts = pd.concat([counts, found], axis=1)
    except DemarcateError as error:
        return error.problem, notes
    tube = Tube.of(source, adapted, X, counts)
    if isinstance(drawn, Sketch) and isinstance(adapted, Sketch):
        before, after = (replace(gates, reference=None) for gates in (drawn, adapted))
        tube = replace(tube, drawn=before, gates=after, reading=reading)
    return (counts, tube), notes


def _about(predictor: Predictor, counted: list[Tube], sheet: pd.DataFrame | None) -> pd.DataFrame:
    """Return what a workspace and a sample sheet say of each file."""
    about = pd.DataFrame(index=[tube.name for tube in counted])
    if isinstance(predictor, Sketch) and any(sample.groups for sample in predictor.samples):
        found = (find_sample(predictor.samples, name) for name in about.index)
        about["groups"] = [", ".join(sample.groups if sample else ()) for sample in found]
    return about if sheet is None else about.join(_apart_from(about, sheet))


def _apart_from(table: pd.DataFrame, sheet: pd.DataFrame) -> pd.DataFrame:
    """Return a sheet with other names for the columns that the table has too."""
    return sheet.rename(columns={name: f"{name} (sheet)" for name in table})


def _joined(tables: list[pd.DataFrame], counted: list[Tube], about: pd.DataFrame) -> pd.DataFrame:
    """Return the files' tables as one, with the flags of each tube as a whole on all its rows."""
    for table, tube in zip(tables, counted, strict=True):
        checks = [flag for flag in tube.flags if flag in tubes.CHECKS]
        table["flag"] = [", ".join(filter(None, [*checks, own])) for own in table["flag"]]
    names = [tube.name for tube in counted]
    table = pd.concat(tables, keys=names, names=["file", "class"]).reset_index()
    about = _apart_from(table, about)
    beside = about.iloc[np.repeat(range(len(about)), [*map(len, tables)])].reset_index(drop=True)
    return CountTable(pd.concat([table[["file"]], beside, table.drop(columns="file")], axis=1))
