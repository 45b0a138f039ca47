"""Reading an Excel workbook. A sheet is a grid of cells, in which the table is found as in text."""

import re
import warnings
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from demarcate.data.cells import is_number
from demarcate.data.columns import find_name
from demarcate.errors import DemarcateError, import_extra, listed, quoted
from demarcate.limits import MAX_SHEET_CELLS, check_limit
from demarcate.problems import Option, Phrase, Problem
from demarcate.tables.body import grid_table
from demarcate.tables.table import RawTable, ReadOptions, check_width
from demarcate.tables.text import Grid


def excel_table(path: Path, options: ReadOptions) -> RawTable:
    """Open the sheet that the user has chosen, or else the first visible one with data."""
    openpyxl = import_extra("openpyxl", "excel")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        reader = openpyxl.reader.excel.ExcelReader(file, read_only=True, data_only=True)
        reader.read()
        tops = {x.title: _rows(x, 200) for x in reader.wb.worksheets if x.sheet_state == "visible"}
        sizes = {title: sum(map(is_number, map(str, chain(*top)))) for title, top in tops.items()}
        if options.sheet is None:  # A cover sheet holds a few numbers at most.
            title = next(title for title, size in sizes.items() if size >= max(sizes.values()) / 5)
        else:
            title = _chosen(str(options.sheet), [sheet.title for sheet in reader.wb.worksheets])
        rows = _rows(reader.wb[title])
        # In read-only mode, openpyxl does not report the merged cells.
        part = next(link.target for x, link in reader.parser.find_sheets() if x.name == title)
        merged = re.findall(rb'mergeCell ref="(\w+:\w+)"', reader.archive.read(part))
    for cells in merged:
        left, top, _, bottom = openpyxl.utils.range_boundaries(cells.decode())
        for row in rows[top:bottom] if top <= len(rows) and left <= len(rows[top - 1]) else ():
            if any(cell is not None for cell in row):
                row += [None] * (left - len(row))
                row[left - 1] = rows[top - 1][left - 1]
    grid = _grid(rows)
    table = grid_table(grid.sample(), [(grid, True)], ",", options, unit="row")
    table.sheets = [title, *(other for other, top in tops.items() if any(top) and other != title)]
    others = [other for other, size in sizes.items() if size and other != title]
    if others and options.sheet is None:
        remedy = Phrase("Choose another with {}.", Option("sheet"))
        table.notes.append(
            Problem(f"Read the sheet {quoted(title)}, not {listed(others)}.", remedy)
        )
    return table


def _chosen(sheet: str, titles: list[str]) -> str:
    if (position := find_name(sheet, titles)) is not None:
        return titles[position]
    if sheet.isdecimal() and 1 <= int(sheet) <= len(titles):
        return titles[int(sheet) - 1]
    remedy = Phrase("Give {} one of: {}.", Option("sheet"), listed(titles, 40))
    raise DemarcateError(f"There is no sheet {quoted(sheet)}.", remedy)


def _rows(sheet: Any, most: int | None = None) -> list[list[Any]]:
    sheet.reset_dimensions()  # The size that a file states is often wrong.
    rows, width = [], 10  # An empty row takes memory too.
    for cells in sheet.iter_rows(max_row=most, values_only=True):
        rows.append(row := list(cells))
        while row and row[-1] is None:
            row.pop()
        check_width(width := max(width, len(row)))
        check_limit(len(rows) * width, MAX_SHEET_CELLS, "cells in a sheet", "Save it as CSV.")
    return rows


def _grid(rows: list[list[Any]]) -> Grid:
    if not any(rows):
        raise DemarcateError("Its sheets are empty. Check that it is the right file.")
    commas = any(isinstance(x, str) and "," in x and is_number(x) for x in chain(*rows))

    def spelled(cell: Any) -> str:
        text = "" if cell is None else str(cell)
        # Beside text with decimal commas, a stored 1.234 must not be read as 1234.
        if commas and isinstance(cell, float) and text[-4:-3] == ".":
            return text + "0"
        return text

    width, at = max(map(len, rows)), np.arange(len(rows))
    cells = [[*map(spelled, row), *[""] * (width - len(row))] for row in rows]
    texts, ones = pa.array([",".join(row).rstrip(",") for row in cells]), np.ones_like(at)
    return Grid(at + 1, texts, at < 0, pa.array(cells).flatten(), at * width, ones, ones * width)
