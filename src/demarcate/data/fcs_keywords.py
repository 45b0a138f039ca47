"""The HEADER and TEXT segments of an FCS file: its data sets, and the keywords of each.

flowio is not used to read, since it refuses files over keywords that no value depends on, loses the
keyword after an empty value, and knows neither supplemental TEXT nor the layouts of FCS 3.2.
"""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from demarcate.errors import DemarcateError, quoted

FCS_MAGIC = re.compile(rb"FCS(\d\.\d)( {4}|\Z)")
_VERSIONS = ("2.0", "3.0", "3.1", "3.2")
_HEADER_BYTES = 58

#: The first and the last byte of a segment, counted from the start of its data set.
Segment = tuple[int, int]


@dataclass(frozen=True)
class DataSet:
    """One of a file's data sets.

    Attributes
    ----------
    start, size : int
        Where it begins in the file, and the number of bytes from there to the file's end.
    text_end : int
        The last byte of the TEXT segment.
    data : (int, int)
        The DATA segment according to the header, which has zeros if the numbers do not fit.
    keywords : dict
        Those that have a value, in capitals.
    """

    start: int
    size: int
    text_end: int
    data: Segment
    keywords: dict[str, str]

    def number(self, keyword: str) -> float | None:
        """Return a keyword's number, or None if it has none."""
        return to_number(self.keywords.get(keyword, ""))

    def count(self, keyword: str) -> int:
        """Return the whole number of a keyword that the events cannot be read without."""
        if (value := self.number(keyword)) is None or value < 0 or value % 1:
            raise self.fault(keyword)
        return int(value)

    def segment(self, name: str) -> Segment:
        """Return the segment that the keywords $BEGIN... and $END... give, or zeros."""
        return int(self.number(f"$BEGIN{name}") or 0), int(self.number(f"$END{name}") or 0)

    def fault(self, keyword: str) -> DemarcateError:
        """Return the error for a keyword that is needed, and is missing or makes no sense."""
        if keyword not in self.keywords:
            return damaged(f"it lacks the keyword {keyword}")
        return damaged(f"its keyword {keyword} is {quoted(self.keywords[keyword])}")


def data_sets(file: BinaryIO) -> Iterator[DataSet]:
    """Yield the first data set, and those that $NEXTDATA leads to, as far as they are whole."""
    size = file.seek(0, 2)
    yield (found := _data_set(file, 0, size))
    with suppress(DemarcateError):
        while (step := int(found.number("$NEXTDATA") or 0)) > found.text_end:
            yield (found := _data_set(file, found.start + step, found.size - step))


def file_keywords(path: Path) -> dict[str, str]:
    """Return the keywords of a file's first data set, or none if it is no readable FCS file."""
    with suppress(OSError, ValueError, DemarcateError):
        if path.is_file():  # A pipe can be read only once.
            with path.open("rb") as file:
                return next(data_sets(file)).keywords
    return {}


def to_number(text: str) -> float | None:
    """Return the finite number that a value spells, with a decimal point or comma, or None."""
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def damaged(reason: str) -> DemarcateError:
    """Return the error for a file that is not as the standard says."""
    return DemarcateError(
        f"It is a damaged or incomplete FCS file: {reason}. Copy or export it again."
    )


def _data_set(file: BinaryIO, start: int, size: int) -> DataSet:
    header = _read(file, start, _HEADER_BYTES, start + size).decode("latin-1")
    if header[3:6] not in _VERSIONS:
        raise DemarcateError(f"It is FCS {header[3:6]}. Export it as FCS 3.1 or CSV.")
    offsets = [int(to_number(header[at : at + 8]) or 0) for at in range(10, 42, 8)]

    def segment(first: int, last: int) -> bytes:
        return _read(file, start + first, last - first + 1, start + size) if first > 0 else b""

    if not (text := segment(*offsets[:2])) or offsets[1] >= size:
        raise damaged("its keywords are not where its header says")
    found = DataSet(start, size, offsets[1], (offsets[2], offsets[3]), _pairs(text))
    # Some instruments keep other things than keywords in the supplemental segment.
    if (further := segment(*found.segment("STEXT"))).startswith(text[:1]):
        found.keywords.update(_pairs(further) | found.keywords)
    return found


def _read(file: BinaryIO, start: int, length: int, end: int) -> bytes:
    file.seek(min(start, end))
    return file.read(max(min(length, end - start), 0))


def _pairs(text: bytes) -> dict[str, str]:
    """Return the keywords of a TEXT segment, whose first byte is the delimiter.

    Within a value, two delimiters stand for one. Instruments also write empty values, and leave a
    delimiter at the end of a path single, which would put all later pairs out of step. So a word
    that looks like a keyword of the standard always begins a pair.
    """
    mark = re.escape(text[:1])
    no_keyword = rb"(?!(?i:\$[A-Z][A-Z\d]+|SPILL(?:OVER)?)%b)" % mark
    word = rb"[^%b]++" % mark
    value = rb"%b(?:%b|%b%b)*+" % (no_keyword, word, 2 * mark, no_keyword)
    pair = rb"(?<=%b)(%b)%b(%b)" % (mark, word, mark, value)
    found = (
        (_decoded(keyword).upper(), _decoded(value.replace(text[:1] * 2, text[:1])))
        for keyword, value in re.findall(pair, text)
    )
    return {keyword: value for keyword, value in found if value}


def _decoded(text: bytes) -> str:
    """Decode UTF-8, which the standard prescribes since 3.1, or else Latin-1."""
    try:
        return text.decode().strip().strip("\0")
    except UnicodeDecodeError:
        return text.decode("latin-1").strip().strip("\0")
