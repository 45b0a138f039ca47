"""Reading the features and labels of one or several files into memory."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.data.cells import GAPS
from demarcate.data.classes import label_key
from demarcate.data.columns import ColumnRef, default_features, find_name
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.prediction.predictor import as_predictor
from demarcate.problems import Option, Phrase, Problem
from demarcate.sketch import Sketch
from demarcate.tables.classes import NAME_THE_LABEL, find_gaps, model_classes, own_classes
from demarcate.tables.columns import Column, Columns, Kind
from demarcate.tables.dataset import Dataset, assemble, read_labels
from demarcate.tables.label_forms import answers_in, current_labels, is_form
from demarcate.tables.matching import match_features, model_label, searched_names
from demarcate.tables.roles import find_features, find_label, subjects_among
from demarcate.tables.sources import Source, open_table, source_name
from demarcate.tables.table import RawTable, ReadOptions, TextOptions, distinct

_LABEL, _NO_LABEL = Option("label"), Option("no_label", True)


def read_dataset(
    sources: Source | Sequence[Source],
    label: ColumnRef | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    label_file: Source | Sequence[Source] | None = None,
    no_label: bool = False,
    require_label: bool = True,
    by_file: bool | Collection[Any] = True,
    group: ColumnRef | None = None,
    na_label: str | None = None,
    drop_leaks: bool = True,
    keep: Sequence[str] = (),
    compensate: bool = True,
    **options: Unpack[TextOptions],
) -> Dataset:
    """Read features and labels from data files of any supported format.

    Parameters
    ----------
    sources : source or list of sources
        A path, "-" for standard input, a built-in sample's name, or (name, bytes).
    label, features, group : column, list of columns, column
        Names or 1-based positions. The label and the features are found if not given.
        As a label or a group, "file" means the file that each row came from.
    label_file : source or list of sources
        A table with the labels, in a row for each row of the data. `label` is then its column.
        Or files that `demarcate ask` wrote, in which some labels have been filled in.
    no_label : bool
        Look for no label: `y` is None.
    require_label : bool
        If false, a table in which nothing looks like a label gives `y` None, not an error.
    by_file : bool or list of labels
        Whether several files without a label column are a class each. Given some labels, they are
        if a file is named as one of those.
    na_label : {"class", "gap", None}
        What NA means among the labels, where the file does not show it.
    drop_leaks : bool
        Leave out columns that restate the label or name subjects, unless `features` lists them.
    keep : list of str
        Columns to use, if they are there, that would otherwise be left out, such as a time.
    compensate : bool
        Whether FCS files will be compensated. If not, joined files keep their measured values.
    **options
        `decimal` ("point" or "comma"), `header` and `encoding`, where the file does not show them,
        and the `sheet` of a workbook.
    """
    if no_label and (label is not None or label_file):
        option = Option("label_file" if label_file else "label")
        raise DemarcateError(Phrase("Give either {} or {}, not both.", option, _NO_LABEL))
    if na_label not in (None, "class", "gap"):
        raise DemarcateError(
            Phrase('{} must be "class" or "gap", not "{}".', Option("na_label"), na_label)
        )
    columns = _read(sources, ReadOptions(**options), group, compensate)
    grouping = columns.file_column() if _means_file(group, columns) else None
    grouping = grouping or (None if group is None else columns.get(group, "group"))
    chosen, left_out = columns.features(features), dict[str, str]()
    free = [column for column in columns.all if column not in [*chosen, grouping]]
    filed = _filed_labels(columns, label_file, label, options)
    target, free = filed.column, [column for column in free if column is not filed.replaced]
    if not isinstance(by_file, bool):
        by_file = not {*map(label_key, by_file)}.isdisjoint(map(label_key, _file_labels(columns)))
    if not target and not no_label:
        target = _label(columns, label, free, require_label, _NO_LABEL, by_file)
    if target is not None and (filed.replaced or target) in [*chosen, grouping]:
        raise DemarcateError(f"{quoted(target.name)} is the label, so it can have no other role.")
    numeric = [c for c in chosen or free if c is not target and c.kind is Kind.NUMBERS]
    feature_gaps = set().union(*(column.gap_spellings for column in numeric))

    def classify(counts: dict[str, int]) -> list[Any]:
        return own_classes(counts, find_gaps(list(counts), na_label, feature_gaps))

    labels = read_labels(target, classify, columns.notes) if target else None
    codes = None if labels is None else labels.cat.codes.to_numpy(int)
    others, subjects = [column for column in free if column is not target], None
    if codes is not None and grouping is None:
        # A column that the user wants as a feature is a cause, and names no subjects.
        wanted = chosen or [c for c in others if not drop_leaks and c.categories != ()]
        subjects = subjects_among([*others, *chosen], codes, [*keep, *(c.name for c in wanted)])
    if not chosen:
        identifiers = subjects.identifiers if subjects else []
        chosen, left_out = find_features(
            columns, others, codes if drop_leaks else None, no_label, keep, identifiers
        )
    if not columns.named:  # Such features are later matched by position.
        chosen.sort(key=columns.all.index)
    names = [column.name for column in chosen] if columns.named else default_features(len(chosen))
    data, kept = assemble(columns, dict(zip(names, chosen, strict=True)), labels)
    groups = None if grouping is None else _groups(grouping, kept)
    is_own = bool(label_file) or target in columns.all  # and not the names of the files
    if groups is None and data.y is not None and len(columns.files) > 1 and is_own:
        groups = _files_as_groups(columns, data.y, kept)
    if groups is None and subjects:
        groups = pd.Series(subjects.groups[kept], name=subjects.column)
        columns.notes.append(subjects.note)
    usable = [column.name for column in others if column.name in left_out and column.is_usable]
    return replace(
        data,
        answers=filed.answers,
        groups=groups,
        left_out_columns=left_out,
        usable_columns=usable,
        sheets=columns.sheets,
    )


def read_for_model(
    sources: Source | Sequence[Source],
    model: Any,
    label: ColumnRef | None = None,
    features: Sequence[ColumnRef] | None = None,
    *,
    label_file: Source | Sequence[Source] | None = None,
    no_label: bool = False,
    require_label: bool = True,
    **options: Unpack[TextOptions],
) -> Dataset:
    """Read the columns of a classifier or a sketch, with labels and categories spelled its way.

    `features` are the columns that hold the model's, in its order, if their names do not tell.
    The other arguments are those of `read_dataset`.
    """
    model = as_predictor(model)
    wanted = [*map(str, features or model.columns())]
    columns = _read(sources, ReadOptions(wanted, **options), None, model.compensates)
    filed = _filed_labels(columns, label_file, label, options)
    target = filed.column or (None if label is None else _label(columns, label, [], required=True))
    chosen = match_features(columns, model, features, filed.replaced or target)
    if not no_label:
        free = [column for column in columns.all if column not in chosen.values()]
        target = target or model_label(columns, model, free)
        by_file = set(map(label_key, _file_labels(columns))) <= set(map(label_key, model.classes))
        given = "file" if by_file and model.label_name == "file" else None
        target = target or _label(columns, given, free, require_label)

    def classify(counts: dict[str, int]) -> list[Any]:
        classes, known = model_classes(list(counts), model.classes), set(map(str, model.classes))
        if isinstance(model, Sketch) and model.is_one_against_the_rest:
            return classes
        unknown = [str(c) for c in classes if c is not None and str(c) not in known]
        if unknown and len(unknown) == sum(c is not None for c in classes):
            if (label or label_file) and model.classes_are_names:
                return classes

            raise DemarcateError(
                f"The labels are {listed(unknown)}, but the model's classes are "
                f"{listed(sorted(known))}.",
                NAME_THE_LABEL,
            )
        if unknown:
            columns.notes.append(f"The model was not trained on the labels {listed(unknown)}.")
        return classes

    labels = read_labels(target, classify, columns.notes) if target else None
    matched = {name: chosen.get(name) for name in model.columns(searched_names(columns, features))}
    return replace(assemble(columns, matched, labels, model.categories)[0], answers=filed.answers)


def _read(
    sources: Any, options: ReadOptions, group: ColumnRef | None = None, compensate: bool = True
) -> Columns:
    """Return the joined columns of one or several sources."""
    sources, columns = _listed_sources(sources), None
    for source in sources:
        with open_table(source, options) as table:
            columns = columns or Columns(table, compensate)
            if group is not None and not _means_file(group, columns):
                columns.get(group, "group").keep_text = True
            _add(columns, table, source, len(sources) > 1)
    if columns is None:
        raise DemarcateError("Give at least one data file.")
    return columns


def _listed_sources(sources: Any) -> Sequence[Source]:
    is_upload = isinstance(sources, tuple) and len(sources) == 2 and isinstance(sources[1], bytes)
    return [sources] if is_upload or not isinstance(sources, list | tuple) else sources


def _add(columns: Columns, table: RawTable, source: Source, is_one_of_many: bool) -> None:
    prefix = f"{source_name(source)}: " if is_one_of_many else ""
    columns.add(table, table.blocks, source_name(source), prefix)
    columns.notes += [Problem(note).after(prefix) for note in table.all_notes()]


class _FiledLabels(NamedTuple):
    """What `label_file` gives: all labels, the data's column that they replace, and the forms'."""

    column: Column | None = None
    replaced: Column | None = None
    answers: pd.DataFrame | None = None


def _filed_labels(
    columns: Columns, sources: Any, given: ColumnRef | None, options: TextOptions
) -> _FiledLabels:
    """Read files with a label for each row, and forms, whose labels go on top of any others."""
    if not sources:
        return _FiledLabels()
    counts = [columns.rows, *(rows for _, rows in columns.files)]
    reading = ReadOptions((), True, counts, encoding=options.get("encoding"))
    sources, labels, forms = _listed_sources(sources), None, list[Columns]()
    for source in sources:
        with open_table(source, reading) as table:
            if is_form(table.names):
                forms.append(own := Columns(table))
            else:
                own = labels = labels or Columns(table)
            _add(own, table, source, len(sources) > 1)
    filed = _label_of_each_row(columns, labels, given) if labels else None
    if not forms:
        return _FiledLabels(filed)
    replaced = None
    if not filed:
        replaced = current_labels(forms, columns) if given is None else columns.get(given, "label")
    before = filed or replaced
    texts = np.asarray(before.texts(), object) if before else np.full(columns.rows, "", object)
    answers = answers_in(forms, columns, list(pd.unique(texts)))
    latest = answers[~answers.index.duplicated(keep="last")]
    texts[latest.index] = latest["label"]
    column = Column(before.name if before else distinct([*columns.names, "label"])[-1])
    column.keep_text = True
    column.add(pa.array(texts, pa.string()), np.arange(columns.rows), ".", "row")
    return _FiledLabels(column, replaced, answers)


def _label_of_each_row(columns: Columns, labels: Columns, given: ColumnRef | None) -> Column:
    """Return the label column of other files, which have a row for each row of `columns`."""
    pairs = [((labels.files[0][0], labels.rows), ("the data", columns.rows))]
    if len(labels.files) == len(columns.files):
        pairs = list(zip(labels.files, columns.files, strict=True))
    for (name, rows), (other, expected) in pairs:
        if rows != expected:
            raise DemarcateError(
                f"There are {rows:,} rows in {name}, but {expected:,} in {other}.",
                Phrase(
                    "Give {} a header and a row for each row of the data, in the same order. "
                    'A file from ask must keep its columns "row", "why" and "label".',
                    Option("label_file"),
                ),
            )
    columns.notes += labels.notes
    advice = Phrase("Name it with {}.", _LABEL)
    if given is not None or len(labels.all) == 1:
        found = labels.get(1 if given is None else given, "label")
    elif (guess := find_label(labels, labels.all, advice)) is not None:
        found = guess
    else:
        raise DemarcateError(f"No column looks like a label: {listed(labels.names)}.", advice)
    found.name = found.name if found.has_name else "label"
    return found


def _means_file(given: ColumnRef | None, columns: Columns) -> bool:
    return given == "file" and find_name("file", columns.names) is None


def _file_labels(columns: Columns) -> list[str]:
    """Return each file's stem, or its folder where all share a name, as in on/run.csv."""
    paths = [PurePath(name.removesuffix(".gz")) for name, _ in columns.files]
    stems, folders = [path.stem for path in paths], [path.parent.name for path in paths]
    return folders if len(set(stems)) == 1 < len(set(folders)) else stems


def _label(
    columns: Columns,
    given: ColumnRef | None,
    free: list[Column],
    required: bool,
    alternative: Option | None = None,
    by_file: bool = True,
) -> Column | None:
    """Return the label column: the one given, the one found, or the names of the files.

    If the label is unclear, the message offers an `alternative` to naming it.
    """
    if given is not None and not _means_file(given, columns):
        return columns.get(given, "label")
    several = by_file and len(columns.files) > 1
    if several:
        by_files = Option("label", "file")
        advice = Phrase("Name it with {}, or pass {} if each file is a class.", _LABEL, by_files)
    elif alternative:
        advice = Phrase("Name it with {}, or pass {}.", _LABEL, alternative)
    else:
        advice = Phrase("Name it with {}.", _LABEL)
    if found := None if given else find_label(columns, free, advice):
        return found
    if given or several:
        columns.notes.append("Each row is labelled with the name of its file.")
        return columns.file_column(_file_labels(columns))
    if required and columns.channels:
        advice = Phrase(
            "Give them with {}, or name a channel that holds them with {}.",
            Option("label_file"),
            _LABEL,
        )
        raise DemarcateError("An FCS file has no labels.", advice)
    if required and not (free and free[-1].distinct == 1 and free[-1].kind is Kind.TEXT):
        raise DemarcateError(f"No column looks like a label: {listed(columns.names)}.", advice)
    return free[-1] if required else None  # a file of one class


def _groups(column: Column, kept: np.ndarray) -> pd.Series:
    groups = pd.Series(column.texts()[kept], name=column.name).astype(object)
    if missing := groups.isin(GAPS - {"NA"}).sum():
        raise DemarcateError(f"Fill in the {missing:,} missing groups in {quoted(column.name)}.")
    return groups


def _files_as_groups(columns: Columns, y: pd.Series, kept: np.ndarray) -> pd.Series | None:
    """Return each row's file, unless holding out some file would take a whole class with it."""
    groups = _groups(columns.file_column(), kept)
    files = groups.groupby(y.to_numpy(), sort=False).nunique()
    if lone := listed(map(str, files.index[files < 2])):
        columns.notes.append(f"Files are not held out whole, as only one has the class {lone}.")
        return None
    columns.notes.append("Each file is a group, so errors are measured on whole held-out files.")
    return groups
