"""Writing a table in blocks, so that text stays text in a spreadsheet."""

import csv
import datetime
import io
import math
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from demarcate.data.cells import first_bytes, is_number, matches, plain_numbers, to_texts
from demarcate.errors import DemarcateError, import_extra
from demarcate.limits import check_limit
from demarcate.storage import PathLike, atomic_write
from demarcate.tables.pipeline import pipelined

_EXCEL_ROWS = 1_048_575
_FORMULA = r"(?s)^(\s*[=+\-@].|[\t\r])"
_MAY_BEGIN_FORMULA = np.isin(np.arange(256), list(b"=+-@ \t\n\f\r"))
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?")


def output_format(path: PathLike | None) -> str:
    """Return the extension that decides how `path` is written. None or "-" is standard output."""
    suffix = Path(path or "").suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ""):
        advice = "End the name in .csv, .tsv, .xlsx or .parquet."
        raise DemarcateError(f"Tables cannot be written as {suffix}. {advice}")
    return suffix


def write_table(frames: Iterable[pd.DataFrame | pa.Table], path: PathLike | None) -> None:
    """Write one or more DataFrames or Arrow tables with the same columns as one file, atomically.

    `path` ends in .csv, .tsv, .txt (tabs), .xlsx or .parquet. None or "-" is CSV on standard
    output. Only a few frames are held in memory at a time.
    """
    suffix, tables = output_format(path), map(_to_arrow, frames)
    if path is None or path == "-":
        sys.stdout.flush()
        _write_text(tables, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    with atomic_write(path) as file:
        if suffix == ".xlsx":
            _write_excel(tables, file)
        elif suffix == ".parquet":
            from pyarrow import parquet

            with parquet.ParquetWriter(file, (first := next(tables)).schema) as writer:
                for table in chain([first], tables):
                    writer.write_table(table)
        else:
            _write_text(tables, file, "\t" if suffix in (".tsv", ".txt") else ",")


def _to_arrow(frame: pd.DataFrame | pa.Table) -> pa.Table:
    if isinstance(frame, pa.Table):
        return frame
    # Columns of objects are text, so that mixed values or a block of gaps keep the schema.
    columns = [x.astype("string") if x.dtype == object else x for _, x in frame.items()]
    return pa.table(list(map(pa.array, columns)), list(map(str, frame.columns)))


def _write_text(tables: Iterator[pa.Table], file: BinaryIO, separator: str) -> None:
    first = next(tables)
    header = pa.table([[name] for name in first.column_names], first.column_names)
    file.write(_as_text(header, separator))
    for text in pipelined(partial(_as_text, separator=separator), chain([first], tables)):
        file.write(text)


def _as_text(table: pa.Table, separator: str) -> bytes | pa.Buffer:
    columns = [_without_formulas(column.combine_chunks()) for column in table.columns]
    texts = [x for x in columns if pa.types.is_string(x.type)]
    content = b"".join(x.buffers()[2] or b"" for x in texts)
    if not any(mark.encode() in content for mark in f'{separator};\t"\n\r'):
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style="none"
        )
        sink = pa.BufferOutputStream()
        pyarrow.csv.write_csv(pa.table(columns, table.column_names), sink, options)
        return sink.getvalue()
    # Arrow can only quote all text or none. A spreadsheet may also split at ; or a tab.
    risky = any(matches(x, r"[;\t]\s*[=+\-@]|\r").any() for x in texts)
    quoting: Any = csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n", quoting=quoting)
    writer.writerows(zip(*(to_texts(x).to_pylist() for x in columns), strict=True))
    return out.getvalue().encode()


def _without_formulas(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay as they are."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return column
    texts = to_texts(column)
    # Patterns are slow, so they get only what is left by the first byte and by Arrow's parser.
    risky = _MAY_BEGIN_FORMULA[first_bytes(texts)]
    with suppress(pa.ArrowInvalid):
        if not np.isnan(plain_numbers(texts.filter(risky))).any():
            return texts
    risky[risky] = matches(texts.filter(risky), _FORMULA)
    risky[risky] = ~matches(texts.filter(risky), r"^\s*[+-]\d*[.,]?\d+([eE][+-]?\d+)?$")
    risky[risky] = [not is_number(text) for text in texts.filter(risky).to_pylist()]
    return (
        pc.if_else(risky, pc.utf8_replace_slice(texts, 0, 0, "'"), texts) if risky.any() else texts
    )


def _write_excel(tables: Iterator[pa.Table], file: BinaryIO) -> None:
    openpyxl = import_extra("openpyxl", "excel")
    book = openpyxl.Workbook(write_only=True)
    sheet, rows = book.create_sheet(), 0

    def typed(text: str, data_type: str) -> Any:
        # Left to itself, openpyxl takes =x for a formula, and rounds numbers to 16 digits.
        cell = openpyxl.cell.WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", text))
        cell.data_type = data_type
        return cell

    def cell(value: Any) -> Any:
        if value is None or value == "" or value != value:
            return None
        is_date = isinstance(value, datetime.date) and not getattr(value, "tzinfo", None)
        if is_date or isinstance(value, bool):
            return value
        is_float = isinstance(value, float) and math.isfinite(value)
        return typed(str(value), "n" if is_float or _PLAIN_NUMBER.fullmatch(str(value)) else "s")

    try:
        for table in tables:
            if not rows:
                sheet.append([typed(name, "s") for name in table.column_names])
            rows += len(table)
            check_limit(rows, _EXCEL_ROWS, "rows in a sheet", "Write .csv or .parquet instead.")
            for row in zip(*(column.to_pylist() for column in table.columns), strict=True):
                sheet.append(list(map(cell, row)))
    except BaseException:
        sheet.close()  # Otherwise openpyxl prints a traceback when the sheet is collected.
        raise
    book.save(file)
