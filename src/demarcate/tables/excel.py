"""Reading an Excel workbook."""

import csv
import io
import warnings
from pathlib import Path
from typing import Any

from demarcate.errors import DemarcateError, import_extra, listed, quoted
from demarcate.limits import MAX_SHEET_CELLS, check_limit
from demarcate.tables.cells import is_number
from demarcate.tables.table import Table, check_width
from demarcate.tables.text import text_table

_NARROWEST = 10  # what a row counts for against the limit, however empty it is


def excel_table(path: Path, decimal: str | None, header: bool | None) -> Table:
    """Open the first sheet of data. It is laid out as text is, so it is read as text."""
    openpyxl = import_extra("openpyxl", "excel")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sizes = {sheet.title: _count_numbers(sheet) for sheet in visible}
        if not any(sizes.values()):
            raise DemarcateError("No sheet holds numbers. Check that it is the right file.")
        # A cover sheet holds a few numbers at most.
        titles = [title for title, size in sizes.items() if size >= max(sizes.values()) / 5]
        text = _as_text(_rows(book[titles[0]]))
    table = text_table(lambda: io.StringIO(text), decimal, header, separator=",")
    table.row_word = "row"
    others = [title for title, size in sizes.items() if size and title != titles[0]]
    if others:
        table.choices.append(f"Read the sheet {quoted(titles[0])}, not {listed(others)}.")
    return table


def _rows(sheet: Any, most: int | None = None) -> list[list[Any]]:
    sheet.reset_dimensions()  # the size that a file states is often wrong
    rows, width = [], _NARROWEST
    for cells in sheet.iter_rows(max_row=most, values_only=True):
        row = list(cells)
        while row and row[-1] is None:
            row.pop()
        check_width(len(row))
        rows.append(row)
        width = max(width, len(row))
        check_limit(len(rows) * width, MAX_SHEET_CELLS, "cells in a sheet", "Save it as CSV.")
    return rows


def _count_numbers(sheet: Any) -> int:
    return sum(is_number(str(cell)) for row in _rows(sheet, most=200) for cell in row)


def _as_text(rows: list[list[Any]]) -> str:
    width = max(map(len, rows))
    commas = any(
        isinstance(cell, str) and "," in cell and is_number(cell) for row in rows for cell in row
    )

    def spelled(cell: Any) -> Any:
        # Beside text with decimal commas, a true 1.234 must not pass for 1234.
        doubtful = commas and isinstance(cell, float) and str(cell)[-4:-3] == "."
        return f"{cell}0" if doubtful else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        row and [*map(spelled, row), *[None] * (width - len(row))] for row in rows
    )
    return text.getvalue()
