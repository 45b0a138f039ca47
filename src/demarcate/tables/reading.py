"""Reading features and labels into memory."""

from collections.abc import Sequence
from typing import Any

from demarcate.data.columns import ColumnRef, default_features
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.tables.classes import find_gaps, model_classes, own_classes
from demarcate.tables.dataset import Dataset, assemble
from demarcate.tables.files import BY_FILE, Files
from demarcate.tables.matching import Fitted, match_features, model_label
from demarcate.tables.roles import find_features
from demarcate.tables.sources import Source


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
    files = Files(sources, decimal, header, group)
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

    return assemble(files, dict(zip(names, chosen, strict=True)), target, classify, left_out)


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
    files = Files(sources, decimal, header, width=len(model.features_))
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

    return assemble(files, dict(zip(model.features_, chosen, strict=True)), target, classify, {})
