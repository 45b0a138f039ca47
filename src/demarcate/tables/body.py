"""The typical rows of a text table, against which its other lines are judged."""

import re

from demarcate.tables.cells import COMPLEX, GAPS, is_number, is_word
from demarcate.tables.records import (
    COMMENT,
    Record,
    pick,
    trimmed,
)

_RULE = re.compile(r"(?=.*(---|===))[-=+|:,;\"\s]+")


class Body:
    """What some rows of one width show about their columns."""

    def __init__(self, rows: list[Record]) -> None:
        self.rows = rows
        self.cell_count = len(rows[0].cells)
        self.width = max(len(trimmed(row.cells)) for row in rows)
        # The first row may yet turn out to be a header of numbers.
        self.columns = [
            [row.cells[position].strip() for row in rows[1:] or rows]
            for position in range(self.width)
        ]
        self.used = sum(map(any, self.columns))
        self.numeric = [
            position
            for position, cells in enumerate(self.columns)
            if sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))
        ]

    def is_comment(self, record: Record) -> bool:
        """Whether a line is a comment or a rule, and not a row that begins with #N/A or #12."""
        marker = COMMENT.match(record.text)
        if not marker:
            return bool(_RULE.fullmatch(record.text))
        if len(record.cells) < self.width or not any(map(is_number, record.cells)):
            return True
        first = record.cells[0].strip()
        rest = first.removeprefix(marker[1])
        spaced = record.text[marker.end() :].startswith(" ")
        return first not in GAPS and (0 in self.numeric or spaced or rest in self.columns[0])

    def fits(self, record: Record) -> bool:
        """Whether a line could be a row."""
        cells = pick(record.cells, self.numeric)
        prose = any(map(is_word, cells)) or len(trimmed(record.cells)) == 1 < self.width
        return self.spans(record) and (any(map(is_number, cells)) or not prose)

    def spans(self, record: Record) -> bool:
        """Whether a line has as many cells as the rows, trailing separators aside."""
        return len(record.cells) >= self.width and len(trimmed(record.cells)) <= self.cell_count

    def has_a_class_of(self, record: Record) -> bool:
        """Whether some text of a line recurs in the same column of another row."""
        return any(
            is_word(cell) and any(row.cells[at] == cell for row in self.rows if row is not record)
            for at, cell in enumerate(record.cells[: self.width])
            if at not in self.numeric
        )

    def resembles(self, record: Record) -> bool:
        """Whether a line of words can be a row with stray words."""
        return any(map(is_number, pick(record.cells, self.numeric))) or self.has_a_class_of(record)

    def can_be_a_setting(self, record: Record) -> bool:
        """Whether a line with numbers can be a setting above the table, such as "Rate,100"."""
        cells = trimmed(record.cells)
        if not cells or any(map(is_word, pick(cells, self.numeric))):
            return True
        is_pair = len(cells) == 2 and is_word(cells[0]) and not self.has_row_names()
        return is_pair and not self.has_a_class_of(record)

    def is_complex(self, position: int) -> bool:
        """Whether most numbers in a column are complex."""
        cells = self.columns[position]
        return sum(bool(COMPLEX.match(cell)) for cell in cells) > sum(map(is_number, cells)) / 2

    def has_row_names(self) -> bool:
        """Whether the first column has another word or count in every row."""
        first = self.columns[0]
        return len(set(first)) == len(first) and all(c.isdigit() or is_word(c) for c in first)

    def is_heading(self, record: Record) -> bool:
        """Whether a line has words where the rows have numbers, over most of their width."""
        cells = record.cells
        if len(cells) == self.width - 1 and self.has_row_names():
            cells = ["", *cells]
        elif not self.spans(record):
            return False
        over_numbers = pick(cells, self.numeric)
        words = sum(map(is_word, over_numbers))
        filled = sum(bool(cell.strip()) for cell in cells) + (not cells[0].strip())
        return words > sum(map(is_number, over_numbers)) and filled > self.used / 2

    def aligned(self, names: list[str]) -> list[str]:
        """Return a name for every column. R leaves out the one over its row names."""
        missing = [""] * (self.width - len(names))
        shifted = len(missing) == 1 and names and names[0] and self.has_row_names()
        return missing + names if shifted else names + missing
