"""Choosing the layout of a text table from its first lines."""

from dataclasses import dataclass

from demarcate.errors import DemarcateError, quoted
from demarcate.tables.body import Body
from demarcate.tables.cells import find_decimal, is_number, is_word
from demarcate.tables.headers import find_heading, names_above, names_row
from demarcate.tables.records import (
    Record,
    find_separator,
    pick,
    split_sample,
    trimmed,
    typical_rows,
)


@dataclass(frozen=True)
class Layout:
    """How a text table is written."""

    separator: str
    decimal: str | None
    header: list[str]  # a name for each column, empty where there is none
    start: int  # the line on which the rows begin
    body: Body
    complex: list[int]  # the columns whose numbers are complex
    skipped: list[Record]  # titles and units above the rows

    def is_remark(self, record: Record) -> bool:
        """Whether a line among the rows is prose, such as a footer, or the header again."""
        cells = record.cells
        if len(cells) == len(self.header) and cells[-1]:  # nearly every row
            return cells[-1].strip() == self.header[-1] and self._same(cells)
        filled = [position for position, cell in enumerate(cells) if cell.strip()]
        if not filled or not is_word(cells[filled[0]]):
            return False
        captioned = ": " in cells[filled[0]] + " "
        if len(cells) < len(self.header) or filled[-1] >= len(self.header):
            measured = len(cells) > 1 and any(map(is_number, pick(cells, self.body.numeric[:1])))
            wordy = sum(map(is_word, cells)) > sum(map(is_number, cells))
            return captioned or (wordy and not measured)
        alone = len(filled) == 1 and filled[0] <= self.body.numeric[0]
        return self._same(cells) or (
            alone
            and (captioned or cells[filled[0]].count(" ") > 1 or filled[0] in self.body.numeric)
        )

    def is_another_header(self, record: Record, after_a_break: bool) -> bool:
        """Whether a line among the rows names the columns of a second table."""
        if len(self.body.numeric) < 2 or len(record.cells) < len(self.header):
            return False
        # This runs for every row, so the cheapest test comes first.
        if not record.cells[self.body.numeric[-1]].lstrip()[:1].isalpha():
            return False
        cells = trimmed(pick(record.cells, self.body.numeric))
        return all(map(is_word, cells)) and (after_a_break or bool(set(cells) & set(self.header)))

    def _same(self, cells: list[str]) -> bool:
        return trimmed(cells) == trimmed(self.header) and any(map(is_word, cells))


def choose_layout(
    lines: list[str],
    decimal: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
) -> Layout:
    """Choose the separator, decimal mark, names and first row of a table.

    Parameters
    ----------
    lines : list of str
        The top of the file.
    decimal : {".", ",", None}
    header : bool or None
    separator : str or None
        What is known already. None is found from the lines.
    """
    separator = separator or find_separator(lines)
    records = split_sample(lines, separator)
    rows = typical_rows(records)
    if not rows or not (body := Body(rows)).numeric:
        raise DemarcateError(
            "It holds no rows of numbers. Save a table with one row for each observation "
            "and plain numbers in its cells."
        )
    plain = [record for record in records if trimmed(record.cells) and not body.is_comment(record)]
    heading = [] if header is False else find_heading(plain, body, forced=bool(header))
    if heading:
        named_by = names_row(heading)
        names, start = trimmed(named_by.cells), _line_after(heading[-1], records)
    else:
        named_by, start = None, next((r for r in plain if body.fits(r)), rows[0]).line
        top = [record for record in records if record.line < start]
        names = [] if header is False else names_above(top, body, separator)
    above = [row for row in plain if row.line < start and row is not named_by]
    _check_no_rows_are_skipped(above, body)
    if separator == "," and decimal != ".":
        _check_commas_have_one_job(rows)
    data = [row for row in plain if row.line >= start]
    numbers = (cell for row in data for cell in pick(row.cells, body.numeric))
    return Layout(
        separator,
        decimal or find_decimal(numbers, point_is_usual=separator != ";"),
        body.aligned(names),
        start,
        body,
        [position for position in body.numeric if body.is_complex(position)],
        [row for row in above if not row.text.startswith("sep=")],
    )


def _check_no_rows_are_skipped(above: list[Record], body: Body) -> None:
    """Refuse to take rows for titles, as when only the first few go on to a label."""
    longer = [
        row
        for row in above
        if len(trimmed(row.cells)) > body.width
        and all(map(is_number, pick(row.cells, body.numeric)))
    ]
    if len(longer) > 1:
        raise DemarcateError(
            f"Line {longer[0].line} has {len(longer[0].cells)} cells, but most rows have "
            f"{body.width}: {quoted(longer[0].text)}. Give every row the same number of cells."
        )


def _check_commas_have_one_job(rows: list[Record]) -> None:
    """Refuse rows such as "1,5, 2,25, oak", which splitting would turn into four numbers."""
    pieces = [row.text.split(", ") for row in rows]
    if sum(sum("," in p and is_number(p) for p in row) > 1 for row in pieces) > len(rows) / 2:
        raise DemarcateError(
            f"Commas seem to be both separator and decimal mark in {quoted(rows[0].text)}. "
            "Save it with semicolons, or pass --decimal point if every comma parts two cells."
        )


def _line_after(record: Record, records: list[Record]) -> int:
    return next((other.line for other in records if other.line > record.line), record.line + 1)
