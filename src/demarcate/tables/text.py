"""Reading a text table, a block of lines at a time."""

import io
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

import pandas as pd
from charset_normalizer import from_bytes

from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_LINE_CHARACTERS
from demarcate.tables.cells import COMPLEX, GAPS
from demarcate.tables.layout import Layout, choose_layout
from demarcate.tables.records import COMMENT, WHITESPACE, Record, split_records, trimmed
from demarcate.tables.table import Chunk, Table, complex_names

BLOCK = 2**20
_SAMPLE = 2**16
_FOOTER = 2**12
_TOTAL = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)
_MEAN = re.compile(r"\s*(mean|average|avg):?\s*", re.IGNORECASE)
_SPREAD = re.compile(r"\s*(median|min|max|sd|sem|std|std?\.? ?dev\.?):?\s*", re.IGNORECASE)

Opener = Callable[[], TextIO]


def text_opener(path: Path) -> Opener:
    """Return a function that opens a file as text, with its line ends made uniform."""
    # Letter statistics mean little in a table of numbers, and take UTF-8 signs such as ≥ for
    # other encodings. Weighing one character leaves the choice to which encoding is valid.
    # In Latin-1 every byte is, so other code pages keep their numbers and distinct labels.
    match = from_bytes(
        _telling_bytes(path),
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"],
        steps=1,
        chunk_size=1,
        threshold=100,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise DemarcateError("Its encoding cannot be read. Save it as UTF-8 CSV.")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return partial(path.open, "r", encoding=encoding)


def _telling_bytes(path: Path) -> bytes:
    """Return the first block that is not plain ASCII: only that can show the encoding."""
    block = b""
    with path.open("rb") as file:
        while block.isascii() and (following := file.read(BLOCK)):
            block = following
        while not block[-1:].isascii() and len(block) < 2 * BLOCK and (rest := file.read(4)):
            block += rest  # never stop inside a character
    return block


def read_lines(stream: TextIO, size: int) -> str:
    """Read `size` characters and the rest of the line that they end in."""
    start = stream.read(size)
    rest = stream.readline(MAX_LINE_CHARACTERS)
    if len(start) - start.rfind("\n") + len(rest) > MAX_LINE_CHARACTERS:
        raise DemarcateError(
            f"A line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
            "Save each observation as one row."
        )
    return (start + rest).replace("\ufeff", "")  # joined files each bring a byte-order mark


def top_lines(opener: Opener) -> list[str]:
    """Return the lines from which the format and the layout are chosen."""
    with opener() as stream:
        lines = io.StringIO(read_lines(stream, _SAMPLE)).readlines()
        while len(lines) < 10 and (line := read_lines(stream, 0)):
            lines.append(line)
    return lines[:1000]


def text_table(
    opener: Opener, decimal: str | None, header: bool | None, separator: str | None = None
) -> Table:
    """Open a delimited or aligned text table."""
    layout = choose_layout(top_lines(opener), decimal, header, separator)
    reader = _Reader(opener, layout)
    names = [
        part
        for position, name in enumerate(layout.header)
        for part in (complex_names(name) if position in layout.complex else [name])
    ]

    def real_chunks(numeric: Container[int]) -> Iterator[Chunk]:
        return (_split_complex(chunk, layout.complex) for chunk in reader.chunks(()))

    return Table(
        names,
        real_chunks if layout.complex else reader.chunks,
        named=any(layout.header),
        decimal=layout.decimal,
        row_word="line",
        skipped=reader.notes,
    )


def _split_complex(chunk: Chunk, positions: list[int]) -> Chunk:
    columns = []
    for position, cells in chunk.cells.items():
        if position in positions:
            parts = cells.str.extract(COMPLEX)
            columns += [parts[part].where(parts[part].notna(), cells) for part in (0, 1)]
        else:
            columns.append(cells)
    return Chunk(pd.concat(columns, axis=1, ignore_index=True), chunk.short)


class _Reader:
    def __init__(self, opener: Opener, layout: Layout) -> None:
        self.opener = opener
        self.layout = layout
        self.width = len(layout.header)
        self.notes: list[str] = []
        self.skipped = 0

    def chunks(self, numeric: Container[int]) -> Iterator[Chunk]:
        self.skipped = 0
        for record in self.layout.skipped:
            self._skip(record)
        with self.opener() as stream:
            line = self.layout.start
            for _ in range(line - 1):
                stream.readline()
            while block := read_lines(stream, BLOCK):
                tail = read_lines(stream, _FOOTER)
                is_last = len(tail) < _FOOTER
                block += tail
                chunk = None if is_last else self._regular(block, line, numeric)
                if chunk is None:
                    more: list[str] = []
                    lines = io.StringIO(block)
                    records = split_records(
                        lines, self.layout.separator, line, _taking(stream, more)
                    )
                    chunk = self._irregular(records, is_last)
                    line += len(more)
                line += block.count("\n")
                if len(chunk.cells):
                    yield chunk

    def _regular(self, block: str, line: int, numeric: Container[int]) -> Chunk | None:
        """Parse a block with pandas, or return None unless each line is one whole row."""
        if "\0" in block or (any(mark in block for mark in "#%/") and COMMENT.search(block)):
            return None
        layout = self.layout
        parsed = [position for position in range(self.width) if position in numeric]
        try:
            cells = pd.read_csv(
                io.BytesIO(block.encode()),
                sep=r"\s+" if layout.separator == WHITESPACE else layout.separator,
                header=None,
                dtype={p: object for p in range(self.width + 1) if p not in parsed},
                decimal=layout.decimal or ".",
                keep_default_na=False,
                na_values=dict.fromkeys(parsed, GAPS),
                skipinitialspace='"' in block,
                low_memory=False,
            )
        except (pd.errors.ParserError, pd.errors.EmptyDataError):
            return None
        if len(cells) != block.count("\n") or cells.shape[1] < self.width:
            return None
        last = cells[self.width - 1]
        ragged = last.isna().any() or (last == "").any()
        spills = (cells.iloc[:, self.width :] != "").any(axis=None)
        if ragged or spills or last.isin(layout.header).any() or "---" in block:
            return None
        return Chunk(cells.iloc[:, : self.width].set_axis(range(line, line + len(cells))))

    def _irregular(self, records: Iterable[Record], is_last: bool) -> Chunk:
        """Gather rows one by one, among comments, remarks and rows of other lengths."""
        rows = []
        after_a_break = False
        for record in records:
            is_row = self._is_row(record)
            if is_row:
                self._check(record, after_a_break)
                rows.append(record)
            after_a_break = not (is_row and any(record.cells))
        if is_last:
            rows = _without_empty_end(rows)
            start = _summary_start(rows)
            for record in rows[start:]:
                self._skip(record)
            rows = _without_empty_end(rows[:start])
        padding = [""] * self.width
        cells = pd.DataFrame(
            [(row.cells + padding)[: self.width] for row in rows],
            index=[row.line for row in rows],
            dtype=object,
        )
        return Chunk(cells, [row.line for row in rows if len(row.cells) < self.width])

    def _is_row(self, record: Record) -> bool:
        if len(record.cells) < 2 and not record.text.strip():
            return False
        if self.layout.body.is_comment(record):
            return False
        if self.layout.is_remark(record):
            self._skip(record)
            return False
        return True

    def _check(self, record: Record, after_a_break: bool) -> None:
        if self.layout.is_another_header(record, after_a_break):
            raise DemarcateError(
                f"Another table seems to begin at line {record.line:,}, {quoted(record.text)}. "
                "Save each table as a file of its own."
            )
        if any(map(str.strip, record.cells[self.width :])):
            raise DemarcateError(
                f"Line {record.line:,} has {len(record.cells)} cells, but the table has "
                f"{self.width} columns: {quoted(record.text)}. Correct or remove that line."
            )

    def _skip(self, record: Record) -> None:
        self.skipped += 1
        if self.skipped <= 3:
            note = f"Skipped line {record.line:,}, which is not data: {quoted(record.text)}."
        else:
            note = f"Skipped {self.skipped:,} such lines in all."
        self.notes[min(self.skipped, 4) - 1 :] = [note]


def _taking(stream: TextIO, taken: list[str]) -> Iterator[str]:
    while line := read_lines(stream, 0):
        taken.append(line)
        yield line


def _without_empty_end(rows: list[Record]) -> list[Record]:
    """Drop the rows of bare separators that spreadsheets leave under a table."""
    while rows and not trimmed(rows[-1].cells):
        rows.pop()
    return rows


def _summary_start(rows: list[Record]) -> int:
    """Return where the last rows begin to sum up the others.

    In a few rows, "average" may well be a class. Without a mean or a total, so may "SD" or "Max".
    """
    sure = [_TOTAL] * (len(rows) > 2) + [_MEAN] * (len(rows) > 20)
    start, is_sure = len(rows), False
    while start:
        cells = rows[start - 1].cells
        words = [cell for word in (*sure, _SPREAD) for cell in cells if word.fullmatch(cell)]
        if not words or any(words[0] in row.cells for row in rows[: start - 1]):
            break
        start, is_sure = start - 1, is_sure or not _SPREAD.fullmatch(words[0])
    return start if is_sure else len(rows)
