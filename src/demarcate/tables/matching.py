"""Finding a fitted model's columns in a table."""

from collections.abc import Sequence
from contextlib import suppress

from demarcate.data.columns import ColumnRef, column_positions, default_features, find_name
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.prediction.predictor import Predictor
from demarcate.problems import Option, Phrase
from demarcate.tables.classes import model_classes
from demarcate.tables.columns import Column, Columns, Kind
from demarcate.tables.roles import counter_kind, find_label


def used_features(model: Predictor, present: Sequence[str] = ()) -> list[str]:
    """Return the columns that a file must have."""
    unused = {name for name, own in model.categories.items() if not own}
    return [name for name in model.columns(present) if name not in unused]


def searched_names(columns: Columns, features: Sequence[ColumnRef] | None) -> Sequence[str]:
    """Return the names among which a model finds its columns. If they are given, it needs none."""
    return columns.names if columns.named and not features else ()


def match_features(
    columns: Columns, model: Predictor, features: Sequence[ColumnRef] | None, label: Column | None
) -> dict[str, Column]:
    """Return the column of each feature that a model uses: among `features`, if they are given."""
    present = searched_names(columns, features)
    every, needed = model.columns(present), used_features(model, present)
    is_unnamed = every == default_features(len(every))
    has_names = not is_unnamed or any(find_name(x, columns.names) is not None for x in every)
    if found := columns.features(features):
        if len(found) not in (len(needed), len(every)):
            raise DemarcateError(
                Phrase("Give {} one column for each of {}.", Option("features"), listed(needed))
            )
    elif columns.named and has_names:
        advice = Phrase("Rename them, or list the model's columns with {}.", Option("features"))
        found = [columns.all[at] for at in column_positions(needed, columns.names, advice)]
    else:
        found = _by_position(columns, model, needed, label or columns.declared_label)
        if columns.named or not is_unnamed:
            names = listed(column.name for column in found)
            columns.notes.append(f"Matched by position: {names} are read as {listed(needed)}.")
    pairs = zip(every if len(found) == len(every) else needed, found, strict=True)
    return {name: column for name, column in pairs if name in needed}


def _by_position(
    columns: Columns, model: Predictor, needed: list[str], label: Column | None
) -> list[Column]:
    """Return the narrowest choice of columns that gives each needed feature one of its kind."""
    count, categories = len(needed), model.categories
    known = {value for own in categories.values() for value in own}
    free = [column for column in columns.all if column is not label]
    likely = [c for c in free if c.kind is Kind.NUMBERS or known & (c.spellings or set())]
    wider = [c for c in free if c in likely or c.kind is Kind.BOOLEANS]
    choices = [likely, wider, [c for c in free if c in wider or c.kind is Kind.EMPTY], free]
    alike = [c for c in free if _has_only_classes(c, model)]
    counters = [c for c in likely if counter_kind(c, columns)]
    problem = (
        f"The model has {count} features, {listed(needed)}, and names do not tell which "
        f"of the data's {len(free)} columns they are."
    )
    remedy = Phrase("Give them with {}.", Option("features"))
    for usable in ([c for c in x if c not in out] for x in choices for out in (counters, [])):
        spare, labelled = None, label or any(c not in usable for c in alike)
        if not labelled and len(usable) == count + 1:
            with suppress(DemarcateError):
                spare = model_label(columns, model, usable) or find_label(columns, usable)
        elif not labelled and len(usable) == count and alike in ([usable[0]], [usable[-1]]):
            # In a few rows, a column of numbers may hold only the classes by chance.
            spare = alike[0] if columns.rows >= 10 or alike[0] not in likely else None
            if spare:
                problem = (
                    f"{quoted(spare.name)} looks like the label, which leaves too few columns for "
                    f"the model's {count} features."
                )
                remedy = Phrase("If it is one, give them all with {}.", Option("features"))
        features = [column for column in usable if column is not spare]
        pairs = zip(needed, features, strict=False)
        if len(features) == count and all(
            x in categories or c.kind is Kind.NUMBERS or c.reader.numbers >= c.reader.words
            for x, c in pairs
        ):
            return features
    raise DemarcateError(problem, remedy)


def model_label(columns: Columns, model: Predictor, free: list[Column]) -> Column | None:
    """Return the `free` column that is named as the model's label, or holds only its classes."""
    position = find_name(model.label_name or "", columns.names)
    alike = [column for column in free if _has_only_classes(column, model)]
    for namesake in free:
        is_plausible = namesake.has_name or namesake in alike or namesake.kind is Kind.EMPTY
        if position is not None and namesake is columns.all[position] and is_plausible:
            return namesake
    edges = [column for column in alike if column in (free[0], free[-1])]
    return edges[0] if len(edges) == 1 and not columns.named else None


def _has_only_classes(column: Column, model: Predictor) -> bool:
    found = set(model_classes(list(column.spellings or ()), model.classes)) - {None}
    return bool(found) and set(map(str, found)) <= set(map(str, model.classes))
