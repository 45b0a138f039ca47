"""Finding a fitted model's columns in a table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from demarcate.data.columns import default_features, find_name, match_columns
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.tables.classes import model_classes
from demarcate.tables.columns import Column, Columns
from demarcate.tables.roles import find_label, is_row_number


class Fitted(Protocol):
    """What a table needs to know of a model."""

    @property
    def features_(self) -> Sequence[str]: ...
    @property
    def label_name_(self) -> str | None: ...
    @property
    def classes_(self) -> Any: ...


def match_features(
    columns: Columns, model: Fitted, given: list[Column], label: Column | None, notes: list[str]
) -> list[Column]:
    """Return the column of each of a model's features, adding to `notes` if order decided."""
    wanted = list(model.features_)
    if given:
        if len(given) != len(wanted):
            raise DemarcateError(f"Give --features one column for each of {listed(wanted)}.")
        return given
    advice = "Rename them, or list the model's columns with --features."
    if positions := match_columns(wanted, columns.names if columns.named else None, advice):
        return [columns.all[position] for position in positions]
    features = _by_position(columns, model, label)
    if columns.named or wanted != default_features(len(wanted)):
        names = listed(column.name for column in features)
        notes.append(f"Matched by position: {names} are read as {listed(wanted)}.")
    return features


def _by_position(columns: Columns, model: Fitted, label: Column | None) -> list[Column]:
    count = len(model.features_)
    if label is None and columns.declared_label is not None:
        label = columns.all[columns.declared_label]
    numeric = [c for c in columns.all if c.kind == "numbers" and c is not label]
    measured = [column for column in numeric if not is_row_number(column, columns)]
    labelled = label is not None or any(
        _has_only_classes(column, model) for column in columns.all if column not in numeric
    )
    for usable in (measured, numeric):
        spare = None
        if not labelled and len(usable) == count + 1:
            spare = model_label(columns, model, usable)
            with suppress(DemarcateError):
                spare = spare or find_label(columns, usable, "")
        elif not labelled and len(usable) == count:
            _check_none_is_the_label(usable, columns, model)
        features = [column for column in usable if column is not spare]
        if len(features) == count:
            return features
    raise DemarcateError(
        f"The model has {count} features, {listed(model.features_)}, and names do not tell which "
        f"of the data's {len(numeric)} columns of numbers they are. Give them with --features."
    )


def _check_none_is_the_label(usable: list[Column], columns: Columns, model: Fitted) -> None:
    """Refuse a table whose count is right only because its label stands in for a feature."""
    alike = [column for column in usable if _has_only_classes(column, model)]
    if len(alike) == 1 and alike[0] in (usable[0], usable[-1]) and columns.rows >= 10:
        raise DemarcateError(
            f"{quoted(alike[0].name)} looks like the label, which leaves too few columns for the "
            f"model's {len(usable)} features. If it is a feature, give them all with --features."
        )


def model_label(columns: Columns, model: Fitted, free: list[Column]) -> Column | None:
    """Return the `free` column that has the model's label's name, or else only its classes."""
    position = find_name(model.label_name_ or "", columns.names)
    namesake = None if position is None else columns.all[position]
    if namesake in free and namesake.titled:
        return namesake
    alike = [column for column in free if _has_only_classes(column, model)]
    if namesake in free and (namesake in alike or namesake.kind == "empty"):
        return namesake
    edges = [column for column in alike if column in (free[0], free[-1])]
    return edges[0] if len(edges) == 1 and not columns.named else None


def _has_only_classes(column: Column, model: Fitted) -> bool:
    found = set(model_classes(list(column.spellings or ()), model.classes_)) - {None}
    return bool(found) and set(map(str, found)) <= set(map(str, model.classes_))
