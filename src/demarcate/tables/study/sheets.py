"""The small tables that come with a study: its samples, its markers and its spillover matrix."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.data.axes import Compensation
from demarcate.data.cells import GAPS, tidy, to_texts
from demarcate.data.columns import fold
from demarcate.data.numbers import NumberReader
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.sketch.samples import file_parts, path_parts, shared_parts
from demarcate.tables.fcs.channels import Panel, as_fractions
from demarcate.tables.sources import Source, open_table, source_name
from demarcate.tables.table import ReadOptions

# Not 007, which is a name.
_NUMBER = re.compile(r"(-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d\d?)?)?")


def read_panel(markers: Source | None = None, matrix: Source | None = None) -> Panel | None:
    """Return the markers and the matrix that replace those of each file, if either is given."""
    if markers is None and matrix is None:
        return None
    return Panel(_markers(markers) if markers else {}, _matrix(matrix) if matrix else None)


def read_sample_sheet(source: Source, files: Sequence[str]) -> pd.DataFrame:
    """Return a sheet's row for each of the files that it has, under that file's name.

    The column that names most of the files says which row is whose. It is left out.
    """
    sheet, called = _cells(source, header=True), source_name(source)
    matches = {name: _rows_of(files, cells.tolist()) for name, cells in sheet.items()}
    whole_names = {PurePath(file).name for file in files}
    # Beside files such as 1.fcs, any column of small numbers seems to name them, so a whole name
    # counts twice.
    ranks = {x: len(matches[x]) + len(whole_names & {*sheet[x]}) for x in sheet}
    key, *rivals = [name for name in sheet if ranks[name] == max(ranks.values())]
    if not matches[key]:
        names = listed([PurePath(file).name for file in files], 3)
        raise DemarcateError(f"{called}: No column has the files' names: {names}.")
    if others := [name for name in rivals if matches[name] != matches[key]]:
        raise DemarcateError(
            f"{called}: Each of {listed([key, *others])} could name the files. In the right "
            "column, write the names in full, with their extension."
        )
    if twice := [file for file, rows in matches[key].items() if len(rows) > 1]:
        raise DemarcateError(f"{called}: Several rows are for {twice[0]}. Keep one.")
    rows = sheet.iloc[[row for (row,) in matches[key].values()]].drop(columns=key)
    return rows.apply(_typed).set_axis(list(matches[key]))


def _typed(cells: pd.Series) -> pd.Series:
    """Return a column as numbers if nothing is lost by that, as with mouse 1.1 and mouse 1.10."""
    if not all(map(_NUMBER.fullmatch, cells)):
        return cells
    numbers = pd.to_numeric(cells)
    return numbers if numbers.nunique(dropna=False) == cells.nunique() else cells


def _rows_of(files: Sequence[str], cells: list[str]) -> dict[str, list[int]]:
    """Return the rows that name each file. Among files of one name, a cell's folders decide."""
    by_name: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for file, parts in zip(files, map(file_parts, files), strict=True):
        by_name[parts[0]][file] = parts
    offers: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, cell in enumerate(cells):
        namesakes = by_name[path_parts(cell)[0]]
        likeness = {file: shared_parts(parts, cell) for file, parts in namesakes.items()}
        best = max(likeness.values(), default=0)
        for file in (x for x in likeness if likeness[x] == best):
            offers[file][best].append(row)
    return {file: rows[max(rows)] for file, rows in offers.items()}


def _markers(source: Source) -> dict[str, str]:
    """Return each channel's marker: from columns with those names, or else from the first two."""
    cells = _cells(source, header=False)
    header = [fold(cell) for cell in cells.iloc[0]]
    if {"channel", "marker"} <= {*header}:
        cells = cells.iloc[1:, [header.index("channel"), header.index("marker")]]
    if len(cells.columns) < 2:
        raise DemarcateError(f"{source_name(source)}: It needs the columns channel and marker.")
    pairs = cells.iloc[:, :2].itertuples(index=False)
    return {channel: marker for channel, marker in pairs if marker and marker not in GAPS}


def _matrix(source: Source) -> Compensation:
    """Return a matrix with a column for each detector, whose rows may have names too."""
    with open_table(source, ReadOptions(header=True)) as table:
        columns = [
            pa.concat_arrays(x) for x in zip(*(x.columns for x in table.blocks), strict=True)
        ]
        # FlowJo writes "FITC-A :: CD4", and NumPy a hash before the header.
        names = [name.partition(" :: ")[0].removeprefix("#").strip() for name in table.names]
        size = len(columns[0]) if columns else 0
        if len(columns) - size not in (0, 1) or not size:
            raise DemarcateError(
                "A spillover matrix needs the detectors' names above as many rows of numbers."
            )
        detectors = names[-size:]
        matrix = np.column_stack(
            [NumberReader().read(x, table.decimal)[0] for x in columns[-size:]]
        )
        rows = [tidy(x).partition(" :: ")[0] for x in to_texts(columns[0]).to_pylist()]
        if sorted(rows) == sorted(detectors):
            matrix = matrix[[rows.index(name) for name in detectors]]
        if not np.isfinite(matrix).all():
            raise DemarcateError("A spillover matrix needs a number in every cell. Fill them in.")
        matrix = as_fractions(matrix)
        if not np.allclose(np.diag(matrix), 1):
            odd = detectors[int(np.isclose(np.diag(matrix), 1).argmin())]
            raise DemarcateError(
                f"A spillover matrix has 1 or 100 on its diagonal, but not here for {quoted(odd)}. "
                "Give the matrix itself, and not its inverse."
            )
        return Compensation(tuple(detectors), matrix.tolist())


def _cells(source: Source, header: bool) -> pd.DataFrame:
    with open_table(source, ReadOptions(header=header)) as table:
        blocks = ([to_texts(x).to_pylist() for x in block.columns] for block in table.blocks)
        rows = [
            [tidy(x or "").strip() for x in row] for own in blocks for row in zip(*own, strict=True)
        ]
        if not rows:
            raise DemarcateError("It has no rows. Check that it is the right file.")
        cells = pd.DataFrame(rows, columns=table.names, dtype=object)
        return (
            cells.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
            if table.decimal == ","
            else cells
        )
