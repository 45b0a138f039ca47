"""Finding a fitted model's columns in a table."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from demarcate.data.columns import ColumnRef, default_features, find_name, match_columns
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.tables.classes import model_classes
from demarcate.tables.columns import Column, Columns, Kind
from demarcate.tables.roles import counter_kind, find_label


class Fitted(Protocol):
    """What a table needs to know of a model."""

    @property
    def features_(self) -> Sequence[str]: ...
    @property
    def label_name_(self) -> str | None: ...
    @property
    def classes_(self) -> Any: ...


def match_features(
    columns: Columns, model: Fitted, features: Sequence[ColumnRef] | None, label: Column | None
) -> list[Column]:
    """Return the column of each of a model's features: the given `features`, if there are any."""
    wanted, given = list(model.features_), columns.features(features)
    if given and len(given) != len(wanted):
        raise DemarcateError(f"Give --features one column for each of {listed(wanted)}.")
    if given:
        return given
    advice = "Rename them, or list the model's columns with --features."
    if positions := match_columns(wanted, columns.names if columns.named else None, advice):
        return [columns.all[position] for position in positions]
    found = _by_position(columns, model, label or columns.declared_label)
    if columns.named or wanted != default_features(len(wanted)):
        names = listed(column.name for column in found)
        columns.notes.append(f"Matched by position: {names} are read as {listed(wanted)}.")
    return found


def _by_position(columns: Columns, model: Fitted, label: Column | None) -> list[Column]:
    """Return the numeric columns, with or without counters, if they are as many as the model's."""
    count = len(model.features_)
    numeric = [c for c in columns.all if c.kind is Kind.NUMBERS and c is not label]
    labelled = label or any(_has_only_classes(c, model) for c in columns.all if c not in numeric)
    problem = (
        f"The model has {count} features, {listed(model.features_)}, and names do not tell which "
        f"of the data's {len(numeric)} columns of numbers they are. Give them with --features."
    )
    for usable in ([c for c in numeric if not counter_kind(c, columns)], numeric):
        spare, alike = None, [c for c in usable if not labelled and _has_only_classes(c, model)]
        if not labelled and len(usable) == count + 1:
            with suppress(DemarcateError):
                spare = model_label(columns, model, usable) or find_label(columns, usable, "")
        elif len(usable) == count and alike in ([usable[0]], [usable[-1]]) and columns.rows >= 10:
            spare = alike[0]
            problem = (
                f"{quoted(spare.name)} looks like the label, which leaves too few columns for the "
                f"model's {count} features. If it is a feature, give them all with --features."
            )
        if len(features := [column for column in usable if column is not spare]) == count:
            return features
    raise DemarcateError(problem)


def model_label(columns: Columns, model: Fitted, free: list[Column]) -> Column | None:
    """Return the `free` column that is named as the model's label, or holds only its classes."""
    position = find_name(model.label_name_ or "", columns.names)
    alike = [column for column in free if _has_only_classes(column, model)]
    for namesake in free:
        is_plausible = namesake.has_name or namesake in alike or namesake.kind is Kind.EMPTY
        if position is not None and namesake is columns.all[position] and is_plausible:
            return namesake
    edges = [column for column in alike if column in (free[0], free[-1])]
    return edges[0] if len(edges) == 1 and not columns.named else None


def _has_only_classes(column: Column, model: Fitted) -> bool:
    found = set(model_classes(list(column.spellings or ()), model.classes_)) - {None}
    return bool(found) and set(map(str, found)) <= set(map(str, model.classes_))
