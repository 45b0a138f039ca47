"""The shape that most lines of a file share, against which every line is compared."""

import re
from collections import Counter

from demarcate.tables.cells import GAPS, is_number, is_word
from demarcate.tables.grid import COMMENT, Line

SAMPLE_LINES = 1000
_RULE = re.compile(r"(?=.*(---|===))[-=+|:,;\"\s]+")


class Shape:
    """The usual number of cells in some lines, and which of those cells hold numbers."""

    def __init__(self, lines: list[Line]) -> None:
        lines = [line for line in lines if any(map(is_number, line.cells))]
        lines = [line for line in lines if not COMMENT.match(line.text)] or lines
        keys = Counter(line.cells[0] for line in lines)

        def weight(line: Line) -> float:
            # A long list of settings such as "Rate,100" must not outvote a short table.
            numbers, key = sum(map(is_number, line.cells)), line.cells[0]
            return 0.1 if numbers == keys[key] == 1 and is_word(key) else min(numbers, 3)

        by_length: dict[int, list[Line]] = {}
        for line in lines:
            by_length.setdefault(line.length, []).append(line)
        self.rows = max(
            by_length.values(), key=lambda rows: (sum(map(weight, rows[1:])), rows[0]), default=[]
        )
        self.length = self.rows[0].length if self.rows else 0
        self.width = max((len(row.cells) for row in self.rows), default=0)
        self.longest = max((len(x.cells) for x in lines if x >= self.rows[0]), default=0)
        self.columns = [Counter[str]() for _ in range(self.width)]
        votes, self.digits = dict[int, float](), 0
        for row, share in zip(self.rows, map(weight, self.rows), strict=True):
            for at, cell in enumerate(row.cells):
                if cell not in GAPS:
                    self.columns[at][cell] += 1
                    votes[at] = votes.get(at, 0) + (share if is_number(cell) else -share)
                    self.digits += is_number(cell) * sum(map(str.isdigit, cell))
        self.numeric = sorted(at for at, vote in votes.items() if vote >= 0)
        self.textual = sorted(at for at, vote in votes.items() if vote < 0)
        #: A row may stop after its last number: what follows is text, such as a remark.
        self.shortest = max(self.numeric, default=0) + 1
        #: For each column of identifiers or dates, how its cells are usually written.
        self._formats = {
            at: Counter(map(_format, self.columns[at])).most_common(1)[0][0]
            for at in self.textual
            if len(self.columns[at]) > self.columns[at].total() / 2
        }

    def tally(self, line: Line) -> tuple[int, int]:
        """Count the numbers and the words that a line has in the numeric columns."""
        cells = [line.cells[at] for at in self.numeric if at < len(line.cells)]
        return sum(map(is_number, cells)), sum(map(is_word, cells))

    def fits(self, line: Line) -> bool:
        """Whether a line is long enough for a row, with numbers and no words where numbers go."""
        numbers, words = self.tally(line)
        return line.length >= self.shortest and numbers > 0 and not words

    def has_class(self, line: Line) -> bool:
        """Whether a line has text that several rows have in the same column."""
        return any(
            self.columns[at][line.cells[at]] > 1 for at in self.textual if at < len(line.cells)
        )

    def has_caption(self, line: Line) -> bool:
        """Whether the first word of a line is unlike its column, as in "Rate,100" or "Total,7"."""
        at, word = next(((at, x) for at, x in enumerate(line.cells) if is_word(x)), (0, ""))
        usual = at in self.textual and self.columns[at][word] > 1
        return bool(word) and not usual and self._formats.get(at) != _format(word)

    def is_heading(self, line: Line) -> bool:
        """Whether a line has words above the numbers, and fills most of the table's width."""
        numbers, words = self.tally(line)
        filled = sum(map(bool, line.cells)) + (line.cells[:1] == [""])
        used = sum(column.total() > len(self.rows) / 2 for column in self.columns)
        return words > numbers and filled > used / 2 and line.length >= self.width

    def is_comment(self, line: Line) -> bool:
        """Whether a line is a comment or a drawn rule, and not a row that begins with #12."""
        marker = COMMENT.match(line.text)
        if not marker:
            return bool(_RULE.fullmatch(line.text))
        if line.length < self.width or not any(map(is_number, line.cells)):
            return True
        first, spaced = line.cells[0], line.text[marker.end() :].startswith(" ")
        hides_a_class = first.removeprefix(marker[1]) in self.columns[0]
        return first not in GAPS and (0 in self.numeric or spaced or hides_a_class)


def _format(text: str) -> str:
    """Return how a text is written: "2024-05-01" gives "0-0-0", and "leaf 7" gives "a 0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text))
