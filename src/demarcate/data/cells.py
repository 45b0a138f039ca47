"""What the text of a cell means: a number, a missing value (a gap) or a word."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from demarcate.errors import DemarcateError, quoted
from demarcate.problems import Option, Phrase

#: Spellings of a missing value that are never the name of a class.
SURE_GAPS = frozenset(
    {"", "?", "NaN", "nan", "NAN", "-nan", "<NA>", "<null>", "\\N", "--undefined--"}
    | {"#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
)
#: Spellings that may also be a class: NA is North America too.
DOUBTFUL_GAPS = frozenset({"NA", "na", "N/A", "n/a", "N.A.", "n.a.", "NULL", "null"})
#: Everything that is a missing value in a column of text. "none" and "-" are categories.
TEXT_GAPS = SURE_GAPS | DOUBTFUL_GAPS
#: Everything that is a missing value in a column of numbers.
GAPS = TEXT_GAPS | {"None", "none", "missing", "undefined", "--", *"-–—."}
BOOLEANS = {"true": 1.0, "false": 0.0}

_REAL = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
#: A complex number as NumPy and MATLAB print it. The groups are its two parts.
COMPLEX = re.compile(rf"^\s*\(?([+-]?{_REAL})\+?([+-]{_REAL})[ij]\)?\s*$")
_SIGNS = str.maketrans("−–－．\u00a0\u202f\u2009'’dD", "---.     ee")
_NUMBER = {
    ".": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}([, ]\d{3})+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?((\d+|[1-9]\d{0,2}([. ]\d{3})+)(,\d+)?|,\d+)([eE][+-]?\d+)?"),
}
_TO_PYTHON = {".": str.maketrans("", "", ", "), ",": str.maketrans(",", ".", ". ")}


@lru_cache(maxsize=2**14)
def readings_of(text: str) -> dict[str, float]:
    """Return the value of a cell under each decimal mark that makes it a number."""
    text = text.strip().translate(_SIGNS)
    if re.fullmatch(r"(?i)[+-]?inf(inity)?", text):
        return dict.fromkeys(".,", float(text))
    marks = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
    return {mark: float(text.translate(_TO_PYTHON[mark])) for mark in marks}


@lru_cache(maxsize=2**14)
def is_number(text: str) -> bool:
    """Whether a cell is a complex number, or a real one under either decimal mark."""
    return bool(readings_of(text) or COMPLEX.match(text))


def is_word(text: str) -> bool:
    """Whether a cell is neither a number nor a gap."""
    return text.strip() not in GAPS and not is_number(text)


def find_decimal(cells: Iterable[str], point_is_usual: bool) -> str | None:
    """Return the decimal mark that some cells prove (1,5 does, 1,234 does not), or None."""
    readings = {cell: readings_of(cell) for cell in cells}
    proofs = Counter(mark for marks in readings.values() if len(marks) == 1 for mark in marks)
    if len(proofs) == 1:
        return next(iter(proofs))
    doubtful = [cell for cell, values in readings.items() if len(set(values.values())) == 2]
    if doubtful and (proofs["."] < proofs[","] or not (proofs or point_is_usual)):
        raise two_readings(doubtful[0])
    return None


def two_readings(cell: str) -> DemarcateError:
    """Return the error for a cell whose value depends on the decimal mark."""
    small, large = sorted(readings_of(cell).values(), key=abs)
    advice = Phrase(
        "Name the decimal mark with {} or {}.",
        Option("decimal", "point"),
        Option("decimal", "comma"),
    )
    return DemarcateError(f"{quoted(cell)} can mean {small:g} or {large:g}.", advice)


def _to_number(text: str, decimal: str | None) -> float:
    readings = readings_of(text)
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), BOOLEANS.get(text.lower(), np.nan))
    if decimal is None and "," in text:
        raise two_readings(text)
    return readings[decimal or "."]


def to_numbers(cells: pa.Array, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's values, NaN where it has none, and a mask of the cells that are words."""
    words = np.zeros(len(cells), dtype=bool)
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return np.asarray(cells.cast(pa.float64(), safe=False)), words
    cells = plain = to_texts(cells)
    if decimal == ",":  # A point may then group thousands, so Arrow must not accept it.
        _, offsets, data = pa.concat_arrays([cells]).buffers()
        data = pa.py_buffer(data.to_pybytes().translate(bytes.maketrans(b".,", b"_.")))
        plain = pa.StringArray.from_buffers(len(cells), offsets, data)
    with suppress(pa.ArrowInvalid):
        return plain_numbers(plain), words
    plain = pc.replace_substring(pc.utf8_trim_whitespace(plain), "−", "-")
    is_plain = matches(plain, f"^[+-]?{_REAL}$")
    values = np.array(pc.if_else(is_plain, plain, None).cast(pa.float64()))
    # Python reads the other cells, each spelling once, and only those that can be a number.
    rest = pc.utf8_trim_whitespace(cells.filter(~is_plain)).dictionary_encode()
    possible = matches(rest.dictionary, r"(?i)^[^a-cf-z:/]*$|^.?inf(inity)?$|^true$|^false$")
    found = np.full(len(possible), np.nan)
    found[possible] = [_to_number(x, decimal) for x in rest.dictionary.filter(possible).to_pylist()]
    values[~is_plain] = found[codes := np.asarray(rest.indices)]
    words[~is_plain] = (np.isnan(found) & ~is_among(rest.dictionary, GAPS))[codes]
    return values, words


def plain_numbers(texts: pa.Array) -> np.ndarray:
    """Return the values of texts that Arrow can all read as numbers, or raise `ArrowInvalid`."""
    texts[:100].cast(pa.float64())  # Arrow is slow to fail on a whole column of text.
    return np.asarray(texts.cast(pa.float64()))


def to_texts(cells: pa.Array) -> pa.Array:
    """Return a column of any type as text, which is empty where a value is missing."""
    if pa.types.is_boolean(cells.type):
        cells = pc.if_else(cells, "True", "False")
    elif pa.types.is_timestamp(cells.type):
        cells = pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+$", "")
    with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return cells.cast(pa.string()).fill_null("")
    return pa.array(["" if x is None else str(x) for x in cells.to_pylist()], pa.string())


def to_categorical(cells: pa.DictionaryArray) -> pd.Categorical:
    """Return encoded text as a Categorical of its tidied spellings, those of gaps included."""
    codes, spellings = pd.factorize(np.array([*map(tidy, cells.dictionary.to_pylist())], object))
    return pd.Categorical.from_codes(codes.astype(np.int32)[np.asarray(cells.indices)], spellings)


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    """Return a mask of the texts in which a regular expression (RE2) finds a match."""
    return np.array(pc.match_substring_regex(texts, pattern))


def first_bytes(texts: pa.Array) -> np.ndarray:
    """Return the first byte of each text in UTF-8, and 0 for an empty one."""
    _, offsets, data = texts.buffers()
    if not (len(texts) and data):
        return np.zeros(len(texts), np.uint8)
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return np.frombuffer(data, np.uint8).take(starts[:-1], mode="clip") * (starts[1:] > starts[:-1])


def is_among(texts: pa.Array, values: Iterable[str]) -> np.ndarray:
    """Return a mask of the texts that equal one of some values."""
    return np.array(pc.is_in(texts, pa.array(list(values), pa.string())))


def tidy(text: str) -> str:
    """Return a name or a label without padding, and with its accents composed."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff"))
