"""Finding where the rows begin, and which line above them, if any, names the columns."""

import re
from collections.abc import Iterator

from demarcate.errors import DemarcateError, quoted
from demarcate.tables.cells import GAPS, is_number, is_word
from demarcate.tables.grid import COMMENT, WHITESPACE, Line
from demarcate.tables.roles import ID_NAME, LABEL_NAME, LIKELY_LABEL_NAME
from demarcate.tables.shape import Shape

_UNIT_OR_TYPE = re.compile(
    r"[(\[<].*[)\]>]|([pnµμumckMG]?(m|g|s|V|A|W|Hz|Pa|N|L|l|mol)[²³23]?|\w+(?=/))(/[\w^]+)?"
    r"|%|°[CF]?|K|dBm?|(?i:deg ?[cf]?|rad|sec|min|h|ppm|rpm|a\.u\.|(unit|volt|second|meter|gram)s?"
    r"|(float|u?int)\d*|integer|double|real|num(eric|ber)?|str(ing)?|text|bool(ean)?|factor"
    r"|continuous|discrete|nominal|categorical)"
)
_SENTENCE = re.compile(r"[,:=](\s|$)|\s(of|in|on|at|by|to|the|and|for|from|with)\s")


def find_header(
    lines: list[Line], shape: Shape, separator: str, given: bool | None
) -> tuple[Line | None, int]:
    """Return the header, with a name for each column, and the line number of the first row."""
    plain = [line for line in lines if line.cells and not shape.is_comment(line)]
    first = _first_row(plain, shape) or shape.rows[0]
    above = [line for line in lines if line.cells and line.number < first.number]
    header = None if given is False else _best_heading(above, shape, separator, given)
    if _is_ruler(first, shape) and (len(first.cells) > 2 or not header):
        # pandas numbers unnamed columns from 0, and finds them by those names again.
        names = given or (given is None and first.cells[0] == "0")
        return header or (first if names else None), first.number + 1
    for line in plain:
        if header and line.number <= header.number:
            continue
        numbers, words = shape.tally(line)
        whole = line.length >= shape.width and (numbers or given is False)
        if header:
            damaged = not shape.has_caption(line) and (numbers or any(map(is_word, line.cells)))
            damaged = damaged and not shape.is_heading(line) or numbers and is_number(line.cells[0])
        else:
            damaged = whole and (
                line is plain[0]
                and numbers >= words
                and line.number + 1 == first.number
                or is_number(line.cells[0])
            )
        if line is first or damaged or (shape.has_class(line) and (header or whole)):
            break
    if not header and given is not False and (given or _is_header_of_numbers(line, shape)):
        return line, line.number + 1
    return header, line.number


def _first_row(lines: list[Line], shape: Shape) -> Line | None:
    """Return the start of the longest run of rows, or of an earlier run that is data too."""
    runs: list[list[Line]] = [[]]
    headed = [False]
    for line, previous in zip(lines, [None, *lines], strict=False):
        if is_names(line, shape):
            runs.append([])
            headed.append(True)
        elif shape.fits(line):
            after_a_break = previous and previous.number + 1 < line.number
            if after_a_break and not any(
                is_number(x.cells[0]) or not shape.has_caption(x) for x in runs[-1]
            ):
                runs[-1].clear()  # Settings can have the shape of rows.
            runs[-1].append(line)
    longest = max(runs, key=len)
    for run, has_names in zip(runs, headed, strict=True):
        rows = sum(not shape.has_caption(line) for line in run)
        if run and (run is longest or rows > (0 if has_names else min(10, 1 + len(longest) / 4))):
            return run[0]
    return None


def is_names(line: Line, shape: Shape) -> bool:
    """Whether a line is a heading whose cells mostly differ, and not a row of stray words."""
    cells = list(filter(None, line.cells))
    return shape.is_heading(line) and len(set(cells)) > len(cells) / 2 and not shape.has_class(line)


def _best_heading(
    above: list[Line], shape: Shape, separator: str, given: bool | None
) -> Line | None:
    """Choose among the lowest adjacent headings: names differ more than units or types do."""
    found = [names for line in above for names in _as_names(line, shape, separator)]
    found = [line for line in found if not COMMENT.match(line.text)] or found
    found = [line for line in found if not shape.has_class(line)] or found[:1]
    found = [line for line in found if not _is_units(line)] or found[:1]
    if not found and above and not given and separator != WHITESPACE:
        last = above[-1]
        if len(last.cells) > 1 and all(map(is_word, last.cells)) and not shape.is_comment(last):
            if last.length != shape.length:
                raise DemarcateError(
                    f"Line {last.number} has {len(last.cells)} names, but the rows have "
                    f"{shape.width} cells. Correct it, or pass --no-header if it is a title."
                )
    adjacent = [x for n, x in enumerate(reversed(found)) if x.number + n == found[-1].number]

    def merit(line: Line) -> tuple[int, bool]:
        names = set(line.cells[1 : shape.width]) - GAPS | {line.cells[0]}
        return len(names), not any(_SENTENCE.search(cell) for cell in line.cells)

    return max(adjacent, key=merit, default=None)


def _as_names(line: Line, shape: Shape, separator: str) -> Iterator[Line]:
    """Yield the line with one name for each column, if there is a way to read it so."""
    cells, text = line.cells, COMMENT.sub("", line.text).strip()
    marker = COMMENT.match(line.text)
    is_sign = marker and separator != WHITESPACE and re.match(r"%\w|#$", cells[0])  # %CD4, or #
    if marker and not is_sign:
        cells = [COMMENT.sub("", cells[0]).strip(), *cells[1:]]
        cells = cells[1:] if separator == WHITESPACE and not cells[0] else cells
    readings = [cells, re.split(r"\s{2,}|\t", text)]
    if marker:
        readings += [re.split(r"\s*[,;]\s*", text), text.split()]
    for names in readings:
        length = len(names) + (line.length - len(line.cells)) * (names is cells)
        row_names = len(shape.columns[0]) == len(shape.rows) and not re.search(
            r"^-?\d*[.,]\d+$", " ".join(list(shape.columns[0])[:1])
        )
        if length == shape.width - 1 and row_names and names is cells and not marker:
            names, length = ["", *names], length + 1  # R leaves out the name above its row names.
        spaced = separator == WHITESPACE or names is not cells and len(names) > 0 and names[0] != ""
        is_title = (
            spaced and " ".join(names).count(" ") < len(names) and _SENTENCE.search(" ".join(names))
        )
        # Extra names belong to optional last columns, unless they come from a title's words.
        too_many = len(names) > shape.longest and (spaced or bool(marker) or ", " in text)
        named = line._replace(cells=names, length=length)
        if shape.is_heading(named) and not (is_title or too_many or _counts_columns(names)):
            yield named
            return


def _is_units(line: Line) -> bool:
    words = list(filter(is_word, line.cells))
    return sum(bool(_UNIT_OR_TYPE.fullmatch(word)) for word in words) > len(words) / 2


def _counts_columns(cells: list[str]) -> bool:
    """Whether cells are 1, 2, 3 or 0, 1, 2 and so on, possibly in brackets."""
    bare = [cell.strip("()[]") for cell in cells if cell]
    return len(bare) > 1 and any(bare == [str(n + s) for n in range(len(bare))] for s in (0, 1))


def _odd_integers(line: Line, shape: Shape) -> int:
    """Count the integers that a line has in columns where no other row has one."""
    pairs = zip(line.cells, shape.columns, strict=False)
    return sum(
        cell.isdigit() and column.total() > 3 and sum(column[x] for x in column if x.isdigit()) < 2
        for cell, column in pairs
    )


def _is_ruler(line: Line, shape: Shape) -> bool:
    return _counts_columns(line.cells) and _odd_integers(line, shape) > 0


def _is_header_of_numbers(line: Line, shape: Shape) -> bool:
    """Whether the first row, such as 450,550,class, is really the header. Ask if it may be."""
    if shape.has_class(line) or len(shape.rows) < 3:
        return False
    numbers, words = list(filter(is_number, line.cells)), list(filter(is_word, line.cells))
    if any(p.fullmatch(word) for word in words for p in (LABEL_NAME, LIKELY_LABEL_NAME, ID_NAME)):
        return True
    rising = all(map(str.isdigit, numbers)) and sorted(set(numbers), key=float) == numbers
    odd = rising and _odd_integers(line, shape) > 2 - shape.has_caption(line)
    counts = _counts_columns(line.cells) and len(numbers) > 2 + (numbers[0] == "1")
    if odd or counts or shape.tally(line)[1]:
        raise DemarcateError(
            f"Line {line.number}, {quoted(line.text)}, can be column names or a row of data. "
            "Say which with --header or --no-header."
        )
    return False
