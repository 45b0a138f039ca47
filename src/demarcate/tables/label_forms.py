"""A label form: the small file in which `ask` lists some rows, and a person types their labels."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.data.categories import spelling_key
from demarcate.data.cells import TEXT_GAPS, to_texts
from demarcate.data.columns import find_name, fold
from demarcate.data.numbers import NumberReader
from demarcate.data.sampling import sampled
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.storage import PathLike
from demarcate.tables.columns import Column, Columns, Kind
from demarcate.tables.sources import Source, open_table
from demarcate.tables.table import ReadOptions, TextOptions, distinct
from demarcate.tables.writers import write_table

_ROW, _GUESS, _WHY, _LABEL = _OWN_COLUMNS = "row", "guess", "why", "label"
_CURRENT = "{} (current label)"
# A spreadsheet may round a number to six digits, or to what its cell shows.
_RELATIVE_ROUNDING, _ROUNDING_OF_THE_SPREAD = 1e-5, 0.02
_GUARDED_FORMULA = re.compile(r"^'(?=[=+\-@])")
# In shorter labels the case often matters, as in the vowels i and I, or the genotypes Aa and AA.
_SHORTEST_WORD = 3


def write_form(
    source: Source,
    rows: np.ndarray,
    guesses: Sequence[Any],
    reasons: Sequence[str],
    output: PathLike | None,
    label: str | None = None,
    **options: Unpack[TextOptions],
) -> None:
    """Write some rows of a file, by position, with empty labels. `label` names its own labels."""
    write_table([empty_form(source, rows, guesses, reasons, label, **options)], output)


def empty_form(
    source: Source,
    rows: np.ndarray,
    guesses: Sequence[Any],
    reasons: Sequence[str],
    label: str | None = None,
    **options: Unpack[TextOptions],
) -> pa.Table:
    """Return what `write_form` writes: "row", the file's cells, "guess", "why" and "label"."""
    parts, start, order = [], 0, np.argsort(rows)
    with open_table(source, ReadOptions(**options)) as table:
        names = [_CURRENT.format(x) if x == label else _name_in_form(x) for x in table.names]
        for block in table.blocks:
            own = rows[order] - start
            own = own[(own >= 0) & (own < len(block.numbers))]
            parts.append([_portable(x.take(own), table.decimal) for x in block.columns])
            start += len(block.numbers)
    cells = [pa.concat_arrays(each).take(np.argsort(order)) for each in zip(*parts, strict=True)]
    said = [["" if x is None else str(x) for x in guesses], list(reasons), [""] * len(rows)]
    header = [_ROW, *distinct(names), _GUESS, _WHY, _LABEL]
    return pa.table([pa.array(rows + 1), *cells, *map(pa.array, said)], header)


def _name_in_form(name: str) -> str:
    return f"{name} (input)" if fold(name) in _OWN_COLUMNS else name


def _portable(cells: pa.Array, decimal: str | None) -> pa.Array:
    """Return cells as typed, but numbers without commas, which so few rows may not explain."""
    texts, values = to_texts(cells).to_pylist(), NumberReader().read(cells, decimal)[0].tolist()
    pairs = zip(texts, values, strict=True)
    return pa.array(
        [repr(x) if "," in (text or "") and x == x else text for text, x in pairs], pa.string()
    )


def is_form(names: Sequence[str]) -> bool:
    """Tell a form by its columns from a file that has a label for each row."""
    found = set(map(fold, names))
    return {_ROW, _LABEL} <= found and not found.isdisjoint([_GUESS, _WHY])


def is_blank(path: Path) -> bool:
    """Tell whether a file is empty, or a form of one sheet with no label and no further column."""
    with suppress(DemarcateError), open_table(path, ReadOptions()) as table:
        if tuple(table.names[-3:]) == _OWN_COLUMNS[1:] and len(table.sheets) < 2:
            form = Columns(table)
            form.add(table, table.blocks, "")
            return not any(_texts(form, _LABEL))
    return not path.stat().st_size


def current_labels(forms: Sequence[Columns], data: Columns) -> Column | None:
    """Return the data's own column of labels, if `ask` was told of one."""
    names = {name for form in forms for name in form.names}
    return next((x for x in data.all if _CURRENT.format(x.name) in names), None)


def answers_in(forms: Sequence[Columns], data: Columns, known: Sequence[str]) -> pd.DataFrame:
    """Return the "label", "guess" and "why" of each row that has been filled in, by position.

    A later answer replaces an earlier one. `known` are the labels that the data has already.
    """
    answers = pd.concat([_answers(form, data) for form in forms])
    if answers.empty:
        names = listed(form.files[0][0] for form in forms)
        raise DemarcateError(f'No label has been typed in {names}. Fill in the column "label".')
    guesses = [guess for form in forms for guess in _texts(form, _GUESS)]
    answers[_LABEL] = _respelt(answers[_LABEL].tolist(), [*known, *guesses])
    by_row = answers.groupby(level=0)
    if changed := (by_row[_LABEL].nunique() > 1).loc[lambda differs: differs].index.tolist():
        numbers = listed(str(position + 1) for position in changed)
        data.notes.append(f"Rows that were given two labels get the later one: {numbers}.")
    return answers


def _answers(form: Columns, data: Columns) -> pd.DataFrame:
    name = form.files[0][0]
    answers = pd.DataFrame({column: _texts(form, column) for column in (_LABEL, _GUESS, _WHY)})
    filled = np.flatnonzero(answers[_LABEL] != "")
    numbers = form.all[find_name(_ROW, form.names) or 0].values()[filled]
    if (is_bad := ~((numbers >= 1) & (numbers % 1 == 0))).any():
        label = quoted(answers[_LABEL][filled[is_bad.argmax()]])
        raise DemarcateError(f'In {name}, a row labelled {label} lacks its number. Restore "row".')
    positions, start, objections = numbers.astype(int) - 1, 0, []
    for file, size in data.files:
        if numbers.max(initial=0) > size:
            objections.append(f"it has a row {numbers.max():,.0f}, but {file} has {size:,} rows")
        elif objection := _difference(form, filled, data, positions, start):
            objections.append(f"{objection} in {file}")
        else:
            return answers.iloc[filled].set_axis(positions + start)
        start += size
    raise DemarcateError(
        f"{name} belongs to other data: {objections[0]}.",
        "Give the file that ask was given, with its rows in their order. If only that column "
        "has been changed, delete it from the labels' file.",
    )


def _difference(
    form: Columns, filled: np.ndarray, data: Columns, positions: np.ndarray, start: int
) -> str | None:
    """Say where a form's copy of some rows differs from the data.

    Only numbers and categories are compared, since a spreadsheet rewrites dates and codes.
    """
    copies = {x: find_name(_name_in_form(x.name), form.names) for x in data.all if x.is_usable}
    shared = {column: at for column, at in copies.items() if at is not None}
    # Either side may have gained columns. But other data may well share a counter or a constant.
    described = [x for x in form.all if x.is_usable and fold(x.name) not in _OWN_COLUMNS]
    if 2 * len(shared) <= min(len(copies), len(described)):
        return "it lacks most of the columns"
    for column, at in shared.items():
        if column.kind in (Kind.NUMBERS, Kind.QUANTITIES):
            own, copy = column.values()[positions + start], form.all[at].values()[filled]
            spread = pd.Series(sampled(column.values(), 10_000)).quantile([0.1, 0.9]).diff().iloc[1]
            rounding = _ROUNDING_OF_THE_SPREAD * np.nan_to_num(spread, posinf=0) / 2
            same = np.isclose(own, copy, _RELATIVE_ROUNDING, rounding, equal_nan=True)
        else:
            pairs = column.texts()[positions + start], form.all[at].texts()[filled]
            same = np.array([_key(a) == _key(b) for a, b in zip(*pairs, strict=True)], bool)
        if not same.all():
            return f"row {positions[same.argmin()] + 1:,} has another {quoted(column.name)}"
    return None


def _key(text: str) -> object:
    return None if text in TEXT_GAPS else spelling_key(fold(_GUARDED_FORMULA.sub("", text)))


def _texts(form: Columns, name: str) -> list[str]:
    if (at := find_name(name, form.names)) is None:
        return [""] * form.rows
    return [_GUARDED_FORMULA.sub("", text) for text in form.all[at].texts()]


def _respelt(typed: list[str], known: Sequence[str]) -> list[str]:
    """Spell labels that differ only in case or spacing as is known, or else as is commonest."""
    usual: dict[str, str] = {}
    for text in [*known, *(text for text, _ in Counter(typed).most_common())]:
        usual.setdefault(fold(text), text)
    exact = {*known}
    return [x if x in exact or len(x) < _SHORTEST_WORD else usual[fold(x)] for x in typed]
