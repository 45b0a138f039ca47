"""Writing a table a chunk at a time, so that text stays text in a spreadsheet."""

import datetime
import math
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
from pydantic_core import to_json

from demarcate.errors import DemarcateError, import_extra
from demarcate.limits import check_limit
from demarcate.storage import PathLike, atomic_write
from demarcate.tables.cells import is_number, to_texts

_EXCEL_ROWS = 1_048_575
_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
# Matches in cells joined by NUL unless none of them can be a formula. Plain numbers pass.
_MAYBE_FORMULA = re.compile(r"\0(?:[=@\s]|[+-](?![\d.]+(?:[eE][+-]?\d+)?\0))")
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")
_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", "")


def output_format(path: PathLike | None) -> str:
    """Return the extension that decides how `path` is written. None or "-" is standard output."""
    suffix = Path(path or "").suffix.lower()
    if suffix not in _SUFFIXES:
        raise DemarcateError(
            f"Tables cannot be written as {suffix}. End the name in .csv, .tsv, .xlsx or .parquet."
        )
    return suffix


def write_table(frames: Iterable[pd.DataFrame], path: PathLike | None) -> None:
    """Write frames with the same columns as one table, atomically.

    Parameters
    ----------
    frames : iterable of DataFrame
        At least one. Only one is held at a time.
    path : path or None
        Ends in .csv, .tsv, .txt (tabs), .xlsx or .parquet. None or "-" is CSV on standard output.
    """
    suffix = output_format(path)
    if path is None or path == "-":
        sys.stdout.flush()
        _write_text(iter(frames), sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            _write_excel(iter(frames), file)
        elif suffix == ".parquet":
            _write_parquet(iter(frames), file)
        else:
            _write_text(iter(frames), file, "\t" if suffix in (".tsv", ".txt") else ",")


def _write_text(frames: Iterator[pd.DataFrame], file: BinaryIO, separator: str) -> None:
    first = next(frames)
    file.write((separator.join(_escaped(first.columns.to_series(), separator)) + "\n").encode())
    for frame in chain([first], frames):
        columns = [_escaped(column, separator) for _, column in frame.items()]
        file.write(("\n".join(map(separator.join, zip(*columns, strict=True))) + "\n").encode())


def _escaped(column: pd.Series, separator: str) -> list[str]:
    """Return cells ready for a line. Whole columns are tested at once, as few need any change."""
    if column.dtype == float:
        # JSON has the same shortest exact digits as repr, and is written ten times as fast.
        numbers = to_json(column.tolist()).decode()[1:-1]
        return numbers.replace("NaN", "").replace("Infinity", "inf").split(",")
    texts: list[str] = to_texts(column).tolist()
    joined = "\0".join(["", *texts, ""])
    if _is_digits_only(joined):
        return texts
    if _MAYBE_FORMULA.search(joined):
        texts = ["'" + t if _FORMULA.match(t) and not is_number(t) else t for t in texts]
    # A spreadsheet may split at any of these, whichever separator the file uses.
    special = f'{separator};\t"\n\r'
    if any(mark in joined for mark in special):
        needs_quotes = re.compile(f"[{special}]").search
        texts = ['"' + t.replace('"', '""') + '"' if needs_quotes(t) else t for t in texts]
    return texts


def _is_digits_only(joined: str) -> bool:
    """Whether cells hold only digits, points and a leading minus. This beats any pattern."""
    signs = joined.encode().translate(None, b"0123456789.\0")
    return not signs.strip(b"-") and len(signs) == joined.count("\0-")


def _write_excel(frames: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    openpyxl = import_extra("openpyxl", "excel")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def text_cell(text: str) -> Any:
        cell = openpyxl.cell.WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", text))
        cell.data_type = "s"  # openpyxl takes text that begins with = for a formula
        return cell

    def cell(value: Any) -> Any:
        if value is pd.NaT or value is pd.NA or value is None or value == "" or value != value:
            return None
        if isinstance(value, str):
            return float(value) if _PLAIN_NUMBER.fullmatch(value) else text_cell(value)
        if isinstance(value, float) and math.isfinite(value):
            return value
        fits = isinstance(value, int) and abs(value) < 10**15
        is_date = isinstance(value, datetime.date) and not getattr(value, "tzinfo", None)
        return value if fits or is_date else text_cell(str(value))

    rows = 0
    try:
        for frame in frames:
            if not rows:
                sheet.append([text_cell(name) for name in frame.columns])
            rows += len(frame)
            check_limit(rows, _EXCEL_ROWS, "rows in a sheet", "Write .csv or .parquet instead.")
            for row in zip(*(column.tolist() for _, column in frame.items()), strict=True):
                sheet.append([cell(value) for value in row])
    except BaseException:
        sheet.close()  # or openpyxl prints a traceback when the sheet is collected
        raise
    book.save(file)


def _write_parquet(frames: Iterator[pd.DataFrame], file: BinaryIO) -> None:
    arrow = import_extra("pyarrow", "parquet")
    parquet = import_extra("pyarrow.parquet", "parquet")

    def converted(frame: pd.DataFrame) -> Any:
        # Stating the type keeps a chunk of nothing but gaps from changing the schema.
        return arrow.table(
            {
                name: arrow.array(to_texts(column), arrow.string(), mask=column.isna().to_numpy())
                if column.dtype == object
                else arrow.array(column)
                for name, column in frame.items()
            }
        )

    first = converted(next(frames))
    with parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], map(converted, frames)):
            writer.write_table(table)
