"""Finding the table in a file's first lines, by comparing each with the shape that most share."""

import re
from collections import Counter
from enum import Enum
from itertools import groupby, zip_longest
from statistics import multimode

from demarcate.data.cells import GAPS, is_number, is_word
from demarcate.data.leaks import ID_NAME
from demarcate.data.numbers import is_quantity
from demarcate.errors import DemarcateError, quoted
from demarcate.problems import Option, Phrase
from demarcate.tables.roles import LABEL_NAME, LIKELY_LABEL_NAME
from demarcate.tables.text import COMMENT, WHITESPACE, TextLine, split

_RULE = re.compile(r"(?=.*[-–=].*[-–=])[-–=+|:\s]+")
#: Signs that a line is a title or a setting, and not a list of names.
_SENTENCE = re.compile(r"[:=](\s|$)|,\s\S+ \S*[^\s,]$|\S (of|in|on|by|the|and|for|from|with) \S")
REMARK = re.compile(f"{COMMENT.pattern}|{_SENTENCE.pattern}")  # a comment or such a line
_UNIT_OR_TYPE = re.compile(
    r"[(\[<].*[)\]>]|[pnµμumckMG]?(m|g|s|V|A|W|Hz|Pa|N|L|l|mol)[²³23]?(/\S+)?|%|°[CF]?|K|dBm?"
    r"|(?i:deg ?[cf]?|rad|sec|min|h|ppm|rpm|a\.u\.|(unit|volt|second|meter|gram)s?|(float|u?int)\d*"
    r"|integer|double|real|numeric|number|str(ing)?|text|char|bool(ean)?|factor|continuous"
    r"|discrete|\d+[a-z])"
)


class LineKind(Enum):
    """How a line compares with the rows. A value is the reason that notes give for skipping it."""

    EMPTY = "with no content"
    COMMENT = "with a comment or a rule"
    COMMENTED_ROW = "with a row that is commented out"
    TEXT = "of text"
    HEADING = "of names or units"  # words where the rows have numbers
    DOUBTFUL = "of settings or totals"  # or a row that is short, has a stray word or a rare class
    ROW = "of data"


class LineShape:
    """The usual number of cells in some lines, and which of those cells hold numbers."""

    def __init__(self, lines: list[TextLine]) -> None:
        below_names = {(line.number + 1, line.length) for line in lines if _could_be_names(line)}
        lines = [line for line in lines if any(map(is_number, line.cells))]
        lines = [line for line in lines if not COMMENT.match(line.text)] or lines
        numbers = "".join(cell for line in lines for cell in line.cells if is_quantity(cell))
        self.digits = sum(map(numbers.count, "0123456789"))
        weights = _weights(lines)

        def is_headed(rows: list[TextLine]) -> bool:
            return len(rows) >= 5 and any((row.number, row.length) in below_names for row in rows)

        def score(rows: list[TextLine]) -> tuple[float, int]:
            total = sum(weights[row.number] for row in rows[1:])  # One line alone is no run.
            return total * (10 if is_headed(rows) else 1), rows[0].number

        alike = [[x for x in lines if x.length == length] for length in {x.length for x in lines}]
        self.rows = rows = max(alike, key=score, default=[])
        self.is_headed = is_headed(rows)
        self.length = rows[0].length if rows else 0  # counts empty cells at the end; width does not
        self.width = max((len(row.cells) for row in rows), default=0)
        self.longest = max((len(x.cells) for x in lines if x.number >= rows[0].number), default=0)
        self.columns, votes = [Counter[str]() for _ in range(self.width)], [0.0] * self.width
        for row in rows:
            for at, cell in enumerate(row.cells):
                if cell not in GAPS:
                    self.columns[at][cell] += 1
                    votes[at] += min(weights[row.number], 1) * (1 if is_number(cell) else -1)
        self.numeric = [at for at, vote in enumerate(votes) if vote >= 0 and self.columns[at]]
        self.shortest = max(self.numeric, default=0) + 1  # A row may stop after its last number.
        common = [group[0].length for group in alike if len(group) > max(1, len(rows) / 10)]
        self._lengths = {self.length, *(length for length in common if length >= self.shortest)}
        self._used = sum(column.total() > len(rows) / 2 for column in self.columns)
        self.texts = {at: x for at, x in enumerate(self.columns) if at not in self.numeric}
        # Identifiers and dates never repeat, but the way in which they are written does.
        unique = {at: x for at, x in self.texts.items() if len(x) > 0.8 * x.total()}
        self._formats = Counter((at, _format(cell)) for at in unique for cell in unique[at])
        words = [(at, x) for at in self.numeric for x in self.columns[at].elements() if is_word(x)]
        self._stand_ins = Counter((at, _without_digits(cell)) for at, cell in words)

    def _with_numbers(self, cells: list[str]) -> list[str]:
        """Return a full line's cells with 0 for the words that stand for numbers: n.d., <5, 3 €."""

        def stands_for_number(at: int, cell: str) -> bool:
            is_bound = cell.startswith(("<", ">", "≤", "≥")) and is_quantity(cell)
            return (is_bound and at in self.numeric) or self._stand_ins[
                at, _without_digits(cell)
            ] > 1

        if len(cells) != self.width:
            return cells
        return ["0" if stands_for_number(at, cell) else cell for at, cell in enumerate(cells)]

    def kind(self, line: TextLine) -> LineKind:
        """Compare a line with the rows."""
        if not (cells := self._with_numbers(line.cells)):
            return LineKind.EMPTY
        numeric = [cells[at] for at in self.numeric if at < len(cells)]
        numbers, words = sum(map(is_number, numeric)), sum(map(is_word, numeric))
        is_full = line.length in self._lengths or len(cells) == self.width
        marker = COMMENT.match(line.text)
        could_be_row = numbers and len(cells) >= self.shortest
        if _RULE.fullmatch("".join(cells)) or (marker and not could_be_row):
            return LineKind.COMMENT
        # A row may begin with #N/A, or with an identifier or a class such as #12.
        rest = line.text[marker.end() :] if marker and cells[0] not in GAPS else ""
        if rest and (0 in self.numeric or rest[0] == " " or cells[0][1:] in self.columns[0]):
            return LineKind.COMMENTED_ROW if numbers >= words else LineKind.COMMENT
        own = line.length == self.length  # Such a line has itself been counted in the columns.
        has_class = any(x[cells[at]] > own for at, x in self.texts.items() if at < len(cells))
        if has_class and (is_full or numbers > words):
            return LineKind.ROW
        filled = sum(map(bool, cells))
        is_wide = line.length >= self.width and filled + (not cells[0]) > self._used / 2
        if words > numbers and is_wide:
            return LineKind.HEADING
        texts = [(at, _format(x)) for at, x in enumerate(cells[: self.width]) if is_word(x)]
        if not words and (not texts or self._formats[texts[0]] > 1):
            has_remark = len(cells) > self.width and is_word(cells[-1])
            return LineKind.ROW if numbers and (is_full or has_remark) else LineKind.DOUBTFUL
        is_prose = is_word(cells[0]) and (len(cells) < self.width or 2 * len(texts) > len(cells))
        is_rowlike = filled > 1 if is_full else numbers and not (words and is_prose)
        has_caption = ": " in cells[0] + " "  # as in "Source: our lab, 2020"
        return LineKind.DOUBTFUL if is_rowlike and not has_caption else LineKind.TEXT


def _weights(lines: list[TextLine]) -> dict[int, float]:
    """Weigh lines by their numbers. Many settings, such as "Rate,100", must not outvote a table."""
    keys, weights = Counter(line.cells[0] for line in lines), {}
    for line in lines:
        numbers, key = sum(map(is_number, line.cells)), line.cells[0]
        weights[line.number] = (
            0.1 if numbers == keys[key] == 1 and is_word(key) else min(numbers, 3)
        )
    return weights


def _could_be_names(line: TextLine) -> bool:
    is_words = len(line.cells) > 1 and all(map(is_word, line.cells))
    return is_words and not REMARK.search(line.text) and not re.search(r"\d,\d", line.text)


def _without_digits(text: str) -> str:
    return re.sub(r"[-−]?\d[\d.,]*", "0", text)


def _format(text: str) -> str:
    """Return how a text is written: "2024-05-01" gives "0-0-0", and "leaf 7" gives "a 0"."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text))


def word_rows(lines: list[TextLine]) -> list[TextLine]:
    """Return the header and rows of a table that has next to no numbers, if the lines are one."""
    lines = [line for line in lines if line.cells and not COMMENT.match(line.text)]
    usual = multimode(line.length for line in lines)
    rows = [x for x in lines if x.length == max(usual) and (len(x.cells) > 1 or x.length == 1)]
    has_numbers = 10 * sum(any(map(is_number, row.cells)) for row in rows) >= len(rows)
    others = sum(any(map(is_number, line.cells)) for line in lines if line.length != max(usual))
    return [] if has_numbers or others > 3 or len(rows) <= max(1, len(lines) / 2) else rows


def find_separator(sample: str, decimal: str | None) -> str:
    """Return the separator that leaves the most digits in cells that are numbers."""
    if declared := re.match(r'(?i)"?sep=([\t;,|])', sample):
        return declared[1]
    lines = {mark: split(sample, mark).sample() for mark in "\t;,|" if mark in sample}
    shapes = {mark: LineShape(own) for mark, own in lines.items()}
    spaced = LineShape(split(sample, WHITESPACE).sample())
    for separator, own in lines.items():
        rows = word_rows(own)
        # Spaces cut a number out of "room 12" too, which proves nothing under a list of names.
        is_headed = rows and rows[0].length > 2 and not re.search(r"\b\d", rows[0].text)
        rivals = [*shapes.values()] if is_headed else [*shapes.values(), spaced]
        if all(len(rows) > 2 * len(rival.rows) for rival in rivals) and rows[0].length > 1:
            return separator
    splitting = [mark for mark, shape in shapes.items() if shape.length > 1]
    if not (mark := max(splitting, key=lambda mark: shapes[mark].digits, default=None)):
        return WHITESPACE
    marked, rows = shapes[mark], shapes[mark].rows
    doubled = [x for x in rows if sum("," in p and is_number(p) for p in x.text.split(", ")) > 1]
    if mark == "," and decimal != "." and len(doubled) > len(rows) / 2:
        raise DemarcateError(
            f"Commas seem to be both separator and decimal mark in {quoted(doubled[0].text)}.",
            "Save it with semicolons.",
            Phrase("Or pass {} if every comma separates two cells.", Option("decimal", "point")),
        )
    if spaced.digits < marked.digits or (spaced.length < 2 and decimal != ","):
        return mark
    # Spaces also cut a number out of "room 12", so they win only where the mark is explained:
    # as padding, as a decimal comma, or as a part of the title.
    if mark == "\t":
        unsplit = any(re.search(r"\d +[-+]?\d+[.,]\d+( |$)", x) for row in rows for x in row.cells)
        is_padded = re.search(r"[ \t]\t\S|\t \S", sample) and len(rows) < 0.9 * len(spaced.rows)
        return WHITESPACE if unsplit or is_padded else mark
    unquoted = re.sub(r'"[^"]*"', "", " ".join(row.text for row in spaced.rows))
    pieces = [piece for piece in unquoted.split() if mark in piece]
    is_decimal = sum(map(is_number, pieces)) >= 0.8 * len(pieces)
    is_decimal = is_decimal and (spaced.is_headed or not marked.is_headed)
    return WHITESPACE if is_decimal or len(rows) < len(spaced.rows) / 2 else mark


def find_start(
    lines: list[TextLine], shape: LineShape, separator: str, has_header: bool | None
) -> tuple[TextLine | None, int]:
    """Return the header, with a name for each column, and the number of the first row's line."""
    kinds = [shape.kind(line) for line in lines]
    # Headings divide the rows into runs, of which the longest is the table.
    marks = [at for at, kind in enumerate(kinds) if kind in (LineKind.ROW, LineKind.HEADING)]
    runs = [list(run) for kind, run in groupby(marks, kinds.__getitem__) if kind is LineKind.ROW]
    longest = max(runs, key=len, default=[lines.index(shape.rows[0])])
    names = _best_names(lines[: longest[0]], shape, separator)
    # An earlier run is data too if it has the same names, or is too long for a block of settings.
    for run in runs or [longest]:
        at, header = run[0], _best_names(lines[: run[0]], shape, separator)
        has_same_names = (header and header.cells) == (names and names.cells)
        if has_same_names or len(run) > min(10, 1 + len(longest) / 4):
            break
    header = None if has_header is False else header
    for above in reversed(range(at)):  # Doubtful lines directly above the first row are rows too.
        is_setting = above and 0 in shape.numeric and any(map(is_word, lines[above].cells[:1]))
        is_whole = header or lines[above].length == shape.length
        if kinds[above] is LineKind.DOUBTFUL and is_whole and not is_setting:
            at = above
        elif kinds[above] not in (LineKind.COMMENT, LineKind.COMMENTED_ROW):
            break
    first, last, shape = lines[at], lines[max(at - 1, 0)], LineShape(lines[at:][:200])
    could_be_row = header and len(first.cells) < 3  # A row 0,1 is too likely by chance.
    if _counts_columns(first.cells) and _lone_integers(first, shape) and not could_be_row:
        # A ruler. But 0, 1, 2 are the names that pandas gives to unnamed columns.
        is_names = has_header or (has_header is None and first.cells[0] == "0")
        return header or (first if is_names else None), first.number + 1
    if header or has_header is False:
        return header, first.number
    if has_header or _is_header(first, shape):
        return first, first.number + 1
    if _could_be_names(last) and len(last.cells) < shape.width and separator != WHITESPACE:
        counts = f"{len(last.cells)} names, but the rows have {shape.width} cells"
        advice = Phrase("Or pass {} if that line is a title.", Option("header", False))
        raise DemarcateError(f"Line {last.number} has {counts}.", "Correct the file.", advice)
    return None, first.number


def _best_names(above: list[TextLine], shape: LineShape, separator: str) -> TextLine | None:
    """Choose among the lowest adjacent headings. Names differ more than units or types do."""
    # Comments come in blocks, so a lone line that begins with "% " begins with a name, as "% fat".
    has_comments = sum(line.text.lstrip().startswith("%") for line in above) > 1
    found = [
        names
        for line in above
        if line.cells and (names := _names(line, shape, separator, has_comments))
    ]
    text = max((x.number for x in above if shape.kind(x) is LineKind.TEXT), default=0)
    found = [x for x in found if not COMMENT.match(x.text)] or [x for x in found if x.number > text]
    found = [line for line in found if not _is_units(line)] or found[:1]
    adjacent = [x for n, x in enumerate(reversed(found)) if x.number + n == found[-1].number]

    def merit(line: TextLine) -> tuple[int, bool]:
        names = set(line.cells[1 : shape.width]) - GAPS | {line.cells[0]}
        return len(names), not any(map(_SENTENCE.search, line.cells))

    return max(adjacent, key=merit, default=None)


def joined_names(header: TextLine, above: list[TextLine]) -> tuple[TextLine, TextLine] | None:
    """Return the header joined with a line beside it that tells its repeated names apart, if any.

    The second result is that line. `above` are the lines above the first row.
    """
    for other in above:
        if abs(other.number - header.number) != 1 or COMMENT.match(other.text):
            continue
        upper, lower = sorted([header, other])
        names = _captioned(lower.cells, upper.cells)
        is_wider, is_units = len(names) > len(header.cells), other is lower and _is_units(other)
        if len(set(names)) > len(set(header.cells)) and not (is_wider or is_units):
            return header._replace(cells=names), other
    return None


def _captioned(names: list[str], captions: list[str]) -> list[str]:
    """Put the captions before the names. One that spans columns is written only in the first."""
    counts, latest, joined = Counter(names), "", []
    for caption, name in zip_longest(captions, names, fillvalue=""):
        latest = caption or latest
        joined.append(f"{latest if name and counts[name] > 1 else caption} {name}".strip())
    return joined


def _is_units(line: TextLine) -> bool:
    words = list(filter(is_word, line.cells))
    units = sum(bool(_UNIT_OR_TYPE.fullmatch(word)) for word in words)
    return units > len(words) / 2 or len(set(words)) == 1 < len(words)


def _names(line: TextLine, shape: LineShape, separator: str, has_comments: bool) -> TextLine | None:
    """Return a line with one name for each column, if it can be read so and is not a sentence."""
    signs = r"%\w|#$" if has_comments else r"% ?\w|#$"  # %CD4, or # alone
    is_name = separator != WHITESPACE and re.match(signs, line.cells[0])
    is_name = is_name or re.match(r"%.*\W% ?\w", line.text)  # More names begin with the sign.
    text = line.text if is_name else COMMENT.sub("", line.text)
    text = text.replace("|", " ") if separator == WHITESPACE else text
    own = line if text == line.text else split(text.strip(" "), separator).line(0)
    has_row_names = all(n == 1 and (x.isdigit() or is_word(x)) for x, n in shape.columns[0].items())
    # R leaves out the name above its row names.
    lacks_first_name = 1 < own.length == shape.width - 1 and has_row_names and own is line
    cells = ["", *own.cells] if lacks_first_name else list(own.cells)
    is_sentence = bool(_SENTENCE.search(text))
    # More names than cells belong to optional last columns, unless they are the words of a title.
    extra = len(cells) > shape.longest
    is_spaced = separator == WHITESPACE or (", " in text and ", " not in shape.rows[0].text)
    readings = [] if is_spaced and (extra or is_sentence) else [cells]
    splits = [re.split(r"\s{2,}|\t", text.strip())]  # aligned names that contain spaces
    splits += [] if own is line or is_sentence else [text.replace(",", " ").split()]
    for names in readings + [names for names in splits if len(names) == shape.width]:
        kind = shape.kind(TextLine(line.number, "", names, max(own.length, len(names))))
        if kind is LineKind.HEADING and not _counts_columns(names):
            return line._replace(cells=names)
    return None


def _counts_columns(cells: list[str]) -> bool:
    """Whether cells are 1, 2, 3 or 0, 1, 2 and so on, possibly in brackets."""
    bare = [cell if is_number(cell) else cell.strip("()[]-") for cell in cells if cell]
    return len(bare) > 1 and any(bare == [str(n + s) for n in range(len(bare))] for s in (0, 1))


def _lone_integers(line: TextLine, shape: LineShape) -> int:
    """Count a line's integers in columns with no other integer, or with a few other values."""
    count = 0
    for cell, column in zip(line.cells, shape.columns, strict=False):
        is_only = sum(column[other] for other in column if other.isdigit()) < 2
        is_rare = column[cell] < 2 and len(column) < column.total() / 5
        count += cell.isdigit() and column.total() > 3 and (is_only or is_rare)
    return count


def _is_header(line: TextLine, shape: LineShape) -> bool:
    """Whether the first row, such as 450,550,class, is really the header. Ask if it may be."""
    numbers, words = list(filter(is_number, line.cells)), list(filter(is_word, line.cells))
    is_doubtful = shape.kind(line) is LineKind.DOUBTFUL and len(shape.rows) > 2
    known = any(x.fullmatch(y) for y in words for x in (LABEL_NAME, LIKELY_LABEL_NAME, ID_NAME))
    if not numbers or (known and is_doubtful):
        return bool(words)
    is_rising = all(map(str.isdigit, numbers)) and sorted(set(numbers), key=float) == numbers
    is_ruler = _counts_columns(line.cells) and len(numbers) > (2 if numbers[0] == "0" else 3)
    has_stray = is_doubtful and is_word(line.cells[0]) and 0 in shape.numeric
    lone = _lone_integers(line, shape)
    is_counts = lone == len(line.cells) > 2 and "0" not in numbers  # rows, features and classes
    if is_ruler or is_counts or has_stray or (is_rising and lone > 2 - is_doubtful):
        raise DemarcateError(
            f"Line {line.number}, {quoted(line.text)}, can be column names or a row of data.",
            Phrase("Say which with {} or {}.", Option("header", True), Option("header", False)),
        )
    return False
