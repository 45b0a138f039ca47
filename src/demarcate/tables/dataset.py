"""Reading features and labels into memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from demarcate.errors import DemarcateError
from demarcate.labels import default_features, label_key
from demarcate.limits import MAX_CLASSES, MAX_FEATURES, check_limit
from demarcate.tables.cells import GAPS, listed, quoted
from demarcate.tables.classes import find_gaps, lookalike_note, model_classes, own_classes
from demarcate.tables.columns import Column, Columns
from demarcate.tables.matching import Fitted, match_features, model_label
from demarcate.tables.roles import find_features, find_label
from demarcate.tables.sources import Source, open_table, reading, source_name
from demarcate.tables.table import ColumnRef, find_name

#: The label's name when each file is a class. `--label file` asks for that.
BY_FILE = "file"


@dataclass(frozen=True)
class Dataset:
    """What was read, and what was left out.

    Attributes
    ----------
    X : DataFrame of shape (complete rows, features)
        The rows that have every feature, as float64.
    y : Series of shape (complete rows,) or None
        Named after the label column. An unlabelled row holds None.
    groups : Series of shape (complete rows,) or None
    rows : int
        All rows, complete or not.
    classes : dict
        The number of rows in each class, complete or not, in sorted order.
    left_out_columns : dict
        The reason for each column that was passed over.
    notes : list of str
        Sentences for the user about everything that was left out or decided.
    """

    X: pd.DataFrame
    y: pd.Series | None
    groups: pd.Series | None
    rows: int
    classes: dict[Any, int]
    left_out_columns: dict[str, str]
    notes: list[str]

    @property
    def features(self) -> list[str]:
        """The names of the features."""
        return list(self.X.columns)

    @property
    def label(self) -> str | None:
        """The name of the label column."""
        return None if self.y is None else str(self.y.name)

    @property
    def left_out_rows(self) -> int:
        """The number of rows that lack a feature."""
        return self.rows - len(self.X)

    def describe(self) -> dict[str, Any]:
        """Return the rows, features, label and class counts, ready for JSON."""
        classes = {str(label): count for label, count in self.classes.items()}
        return {
            "rows": self.rows,
            "features": self.features,
            "label": self.label,
            "classes": classes,
        }


def read_dataset(
    sources: Source | Sequence[Source],
    label: ColumnRef | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    no_label: bool = False,
    require_label: bool = True,
    group: ColumnRef | None = None,
    na_label: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Dataset:
    """Read features and labels from data files of any supported format.

    Parameters
    ----------
    sources : source or list of sources
        A path, "-" for standard input, a built-in sample's name, or (name, bytes). Several
        are joined by column name, and are a class each if they have no label column.
    label, features, group : column, list of columns, column
        Names or 1-based positions. The label and the features are found if not given.
    no_label : bool
        Look for no label: `y` is None.
    require_label : bool
        If false, a table in which nothing looks like a label gives `y` None, not an error.
    na_label : {"class", "gap", None}
        What NA means among the labels, where the file does not show it.
    decimal : {"point", "comma", None}
        The decimal mark, where the file does not show it.
    header : bool or None
        Whether the first row holds names, where the file does not show it.

    Returns
    -------
    Dataset
    """
    if no_label and label is not None:
        raise DemarcateError("Give either --label or --no-label, not both.")
    if na_label not in (None, "class", "gap"):
        raise DemarcateError(f'--na-label must be "class" or "gap", not "{na_label}".')
    files = _Files(sources, decimal, header, group)
    columns = files.columns
    chosen = columns.features(features)
    free = [column for column in columns.all if column not in [*chosen, files.group]]
    target = None if no_label else files.label(label, free, "--no-label", require_label)
    if target is not None and target in [*chosen, files.group]:
        raise DemarcateError(f"{quoted(target.name)} is the label, so it can have no other role.")
    left_out: dict[str, str] = {}
    if not chosen:
        chosen, left_out = find_features(columns, [c for c in free if c is not target])
    if not columns.named:
        # Unnamed features are later matched by position, so they keep the file's order.
        chosen.sort(key=columns.all.index)
    names = [column.name for column in chosen] if columns.named else default_features(len(chosen))
    feature_gaps = set().union(*(column.gap_spellings for column in chosen))

    def classify(counts: dict[str, int]) -> list[Any]:
        return own_classes(counts, find_gaps(list(counts), na_label, feature_gaps))

    return files.dataset(dict(zip(names, chosen, strict=True)), target, classify, left_out)


def read_for_model(
    sources: Source | Sequence[Source],
    model: Fitted,
    label: ColumnRef | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    require_label: bool = True,
    decimal: str | None = None,
    header: bool | None = None,
) -> Dataset:
    """Read the columns that a fitted model needs, with labels spelled as its classes.

    Parameters
    ----------
    model : fitted classifier
        Anything with `features_`, `label_name_` and `classes_`.
    features : list of columns, optional
        The columns that hold the model's features, in its order, if their names do not tell.
    sources, label, require_label, decimal, header
        As in `read_dataset`.

    Returns
    -------
    Dataset
        A label that the model does not know stays as typed, and a note says so.
    """
    files = _Files(sources, decimal, header, width=len(model.features_))
    columns = files.columns
    given = None if label is None else files.label(label, [], "", required=True)
    chosen = match_features(columns, model, columns.features(features), given, files.notes)
    free = [column for column in columns.all if column not in chosen]
    target = given or model_label(columns, model, free)
    if target is None and model.label_name_ == BY_FILE and files.named_as(model.classes_):
        target = files.by_file()
    target = target or files.label(None, free, "", require_label)

    def classify(counts: dict[str, int]) -> list[Any]:
        classes = model_classes(list(counts), model.classes_)
        known = {str(label) for label in model.classes_}
        unknown = [str(c) for c in classes if c is not None and str(c) not in known]
        if unknown and len(unknown) == sum(c is not None for c in classes):
            raise DemarcateError(
                f"The labels are {listed(unknown)}, but the model's classes are "
                f"{listed(sorted(known))}. Name the label column with --label."
            )
        if unknown:
            files.notes.append(f"The model was not trained on the labels {listed(unknown)}.")
        return classes

    return files.dataset(dict(zip(model.features_, chosen, strict=True)), target, classify, {})


class _Files:
    """The joined columns of some sources, and the notes made on the way to a dataset."""

    def __init__(
        self,
        sources: Source | Sequence[Source],
        decimal: str | None,
        header: bool | None,
        group: ColumnRef | None = None,
        width: int = 0,
    ) -> None:
        self.notes: list[str] = []
        self.sizes: list[tuple[str, int]] = []
        self.group: Column | None = None
        many = _as_list(sources)
        for source in many:
            name = source_name(source)
            prefix = f"{name}: " if len(many) > 1 else ""
            with open_table(source, decimal, header, width) as table, reading(name):
                if not self.sizes:
                    self.columns = Columns(table)
                    if group is not None:
                        self.group = self.columns.get(group, "--group")
                        self.group.most_spellings = np.inf
                before = self.columns.rows
                self.columns.read(table, prefix)
                if self.columns.rows == before:
                    raise DemarcateError("It has no rows. Check that it is the right file.")
            self.sizes.append((name, self.columns.rows - before))
            self.notes += [prefix + note for note in table.choices + table.skipped]

    def label(
        self, given: ColumnRef | None, free: list[Column], other_way: str, required: bool
    ) -> Column | None:
        """Return the label column: the one given, the one found, or the files' names."""
        if given == BY_FILE and find_name(BY_FILE, self.columns.names) is None:
            return self.by_file()
        if given is not None:
            return self.columns.get(given, "--label")
        several = len(self.sizes) > 1
        other_way = f"--label {BY_FILE} if each file is a class" if several else other_way
        advice = "Name it with --label" + (f", or pass {other_way}." if other_way else ".")
        found = find_label(self.columns, free, advice)
        if found or several:
            return found or self.by_file()
        if required:
            names = listed(self.columns.names)
            raise DemarcateError(f"No column looks like a label among {names}. {advice}")
        return None

    def _stems(self) -> list[str]:
        paths = [PurePath(name.removesuffix(".gz")) for name, _ in self.sizes]
        stems = [path.stem for path in paths]
        # ground/shots.npy and excited/shots.npy are told apart by their folders.
        folders = [path.parent.name for path in paths]
        return folders if len(set(stems)) == 1 < len(set(folders)) else stems

    def named_as(self, classes: Sequence[Any]) -> bool:
        """Whether every file is named after one of some classes."""
        return set(map(label_key, self._stems())) <= set(map(label_key, classes))

    def by_file(self) -> Column:
        """Return a column that holds the name of each row's file."""
        column = Column(BY_FILE, titled=True)
        column.add_runs(self._stems(), [size for _, size in self.sizes])
        self.notes.append("Each row is labelled with the name of its file.")
        return column

    def dataset(
        self,
        features: dict[str, Column],
        label: Column | None,
        classify: Callable[[dict[str, int]], list[Any]],
        left_out: dict[str, str],
    ) -> Dataset:
        """Keep the complete rows. `classify` gives the class of each of the label's spellings."""
        check_limit(len(features), MAX_FEATURES, "features", "Choose some with --features.")
        if left_out:
            reasons = [f"{quoted(name)} ({reason})" for name, reason in left_out.items()]
            self.notes.append(f"Columns left out: {', '.join(reasons)}.")
        complete = self._complete_rows(list(features.values()))
        y, classes = (None, {}) if label is None else self._labels(label, classify, complete)
        groups = self.group and self._groups(self.group, complete)
        values = np.empty((len(features), int(complete.sum())))
        for row, column in zip(values, features.values(), strict=True):
            row[:] = column.values()[complete]
            column.release()
        X = pd.DataFrame(values.T, columns=list(features), copy=False)
        return Dataset(X, y, groups, self.columns.rows, classes, left_out, self.notes)

    def _complete_rows(self, features: list[Column]) -> np.ndarray:
        rows = self.columns.rows
        complete = np.ones(rows, dtype=bool)
        lacking = []
        for column in features:
            self.notes += _stray_words(column)
            present = np.isfinite(column.values())
            complete &= present
            if not present.all():
                lacking.append(f"{quoted(column.name)} ({rows - present.sum():,})")
        if short := self.columns.short:
            self.notes.append(f"Rows with too few cells: {len(short):,}, the first at {short[0]}.")
        where = f"no finite number in {', '.join(lacking)}"
        if not complete.any():
            raise DemarcateError(f"No row is complete: {where}. Choose others with --features.")
        if lacking:
            self.notes.append(f"Left out {rows - complete.sum():,} of {rows:,} rows: {where}.")
        return complete

    def _labels(
        self, column: Column, classify: Callable[[dict[str, int]], list[Any]], complete: np.ndarray
    ) -> tuple[pd.Series, dict[Any, int]]:
        if column.spellings is None:
            raise DemarcateError(
                f"{quoted(column.name)} has more values than the limit of {MAX_CLASSES} classes. "
                "Name the label column with --label."
            )
        codes = column.codes()
        counts = dict(zip(column.spellings, np.bincount(codes).tolist(), strict=True))
        labels = classify(counts)
        totals: Counter[Any] = Counter()
        for label, count in zip(labels, counts.values(), strict=True):
            totals[label] += count
        integers = all(type(label) is int for label in labels)
        y = np.array(labels, dtype=int if integers else object)[codes[complete]]
        if unlabelled := totals.pop(None, 0):
            gaps = [text for text, label in zip(counts, labels, strict=True) if label is None]
            self.notes.append(f"Rows without a label: {unlabelled:,}, written as {listed(gaps)}.")
        self.notes += lookalike_note(list(totals))
        ordered = sorted(totals.items(), key=lambda item: (isinstance(item[0], str), item[0]))
        return pd.Series(y, name=column.name, dtype=y.dtype), dict(ordered)

    def _groups(self, column: Column, complete: np.ndarray) -> pd.Series:
        names = np.array(list(column.spellings or ()), dtype=object)
        groups = pd.Series(names[column.codes()[complete]], name=column.name, dtype=object)
        if missing := groups.isin(GAPS - {"NA"}).sum():
            raise DemarcateError(
                f"Rows without a group in {quoted(column.name)}: {missing:,}. Fill them in."
            )
        return groups


def _stray_words(column: Column) -> list[str]:
    """Report a few words in a feature; refuse many, as leaving them out would bias the rest."""
    name = quoted(column.name)
    notes = [f"{quoted(text)} in {name}, {at}, is not a number." for at, text in column.first_words]
    if column.words > max(3, column.numbers / 50) or column.words > column.numbers:
        raise DemarcateError(
            f"{notes[0]} Such cells in that column: {column.words:,}. "
            "Correct or empty them, or choose other columns with --features."
        )
    return notes


def _as_list(sources: Any) -> list[Source]:
    upload = isinstance(sources, tuple) and len(sources) == 2 and isinstance(sources[1], bytes)
    many = [sources] if upload or not isinstance(sources, list | tuple) else list(sources)
    if not many:
        raise DemarcateError("Give at least one data file.")
    return many
