"""What the text of a cell means: a number, a gap or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from demarcate.errors import DemarcateError, quoted

#: Spellings of a missing value that nobody gives to a class.
SURE_GAPS = frozenset(
    {"", "?", "NaN", "nan", "NAN", "-nan", "<NA>", "<null>", "\\N"}
    | {"#N/A", "#NV", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
)
#: Spellings that may be a class: NA is North America too.
DOUBTFUL_GAPS = frozenset({"NA", "na", "N/A", "n/a", "N.A.", "n.a.", "NULL", "null"})
#: Everything that is a missing value where a number belongs.
GAPS = SURE_GAPS | DOUBTFUL_GAPS | {"None", "none", "missing", "-", "--", "–", "—", "."}
BOOLEANS = {"true": 1.0, "false": 0.0}

_SIGNS = str.maketrans("−–－．\u00a0\u202f\u2009'’", "---.     ")
_EXPONENT = r"([eEdD][+-]?\d+)?"
_WITH_POINT = re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}([, ]\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}")
_WITH_COMMA = re.compile(rf"[+-]?((\d+|[1-9]\d{{0,2}}([. ]\d{{3}})+)(,\d+)?|,\d+){_EXPONENT}")
_TO_PYTHON = {
    ".": str.maketrans("dD", "ee", ", "),
    ",": str.maketrans("dD,", "ee.", ". "),
}
_UNSIGNED = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
#: A complex number as NumPy and MATLAB print it. The groups are its two parts.
COMPLEX = re.compile(rf"^\s*\(?([+-]?{_UNSIGNED})(?=[+-])\+?(-?{_UNSIGNED})[ij]\)?\s*$")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)


def _readings(text: str) -> dict[str, float]:
    """Return the value of a cell under each decimal mark that makes it a number."""
    text = text.strip().translate(_SIGNS)
    if _INFINITY.fullmatch(text):
        return dict.fromkeys(".,", float(text))
    return {
        mark: float(text.translate(_TO_PYTHON[mark]))
        for mark, pattern in ((".", _WITH_POINT), (",", _WITH_COMMA))
        if pattern.fullmatch(text)
    }


def is_number(text: str) -> bool:
    """Whether a cell is a complex number, or a real one under either decimal mark."""
    return bool(_readings(text) or COMPLEX.match(text))


def is_word(text: str) -> bool:
    """Whether a cell is neither a number nor a gap."""
    return text.strip() not in GAPS and not is_number(text)


def find_decimal(cells: Iterable[str], point_is_usual: bool) -> str | None:
    """Return the decimal mark that some cells prove, or None if they prove none.

    The mark matters only for cells such as 1,234 and 1.234, which have two readings.
    """
    proofs: Counter[str] = Counter()
    doubtful = None
    for cell in cells:
        readings = _readings(cell)
        if len(readings) == 1:
            proofs.update(readings.keys())
        elif len(set(readings.values())) == 2:
            doubtful = doubtful or cell
    if len(proofs) == 1:
        return next(iter(proofs))
    if doubtful and (proofs["."] < proofs[","] or not (proofs or point_is_usual)):
        raise _two_readings(doubtful)
    return None


def _two_readings(cell: str) -> DemarcateError:
    small, large = sorted(_readings(cell).values(), key=abs)
    return DemarcateError(
        f"{quoted(cell)} can mean {small:g} or {large:g}. "
        "Name the decimal mark with --decimal point or --decimal comma."
    )


def to_number(text: str, decimal: str | None) -> float | None:
    """Return the value of a cell: NaN for a gap, None for a word."""
    if text.strip() in GAPS:
        return math.nan
    readings = _readings(text)
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), None)
    if decimal is None and "," in text:
        raise _two_readings(text)
    return readings[decimal or "."]


def to_numbers(cells: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's values, NaN where it has none, and a mask of the cells that are words."""
    no_words = np.zeros(len(cells), dtype=bool)
    if pd.api.types.is_numeric_dtype(cells):
        return cells.to_numpy(dtype=float, na_value=np.nan), no_words
    texts = to_texts(cells)
    joined = "".join(texts.tolist())
    # Python's float is far quicker than the patterns, but reads 1_0 and knows only the point.
    if "_" not in joined and not (decimal == "," and "." in joined):
        with suppress(ValueError):
            plain = [text.replace(",", ".") for text in texts] if decimal == "," else texts
            return np.array(plain, dtype=float), no_words
    codes, spellings = pd.factorize(texts)
    values = [to_number(text, decimal) for text in spellings]
    if are_booleans(spellings):
        values = [BOOLEANS.get(text.strip().lower(), math.nan) for text in spellings]
    words = np.array([value is None for value in values], dtype=bool)
    return np.array(values, dtype=float)[codes], words[codes]


def are_booleans(spellings: Iterable[str]) -> bool:
    """Whether these cells hold nothing but true, false and gaps."""
    return all(text.strip().lower() in BOOLEANS or text.strip() in GAPS for text in spellings)


def to_texts(cells: pd.Series) -> np.ndarray:
    """Return a column of any type as an object array of text, empty where a value is missing."""
    if cells.dtype == object and pd.api.types.infer_dtype(cells, skipna=False) == "string":
        return cells.to_numpy()
    # Objects are far quicker to walk, but would give a float32 the digits of a float64.
    values = cells.array if cells.dtype.kind == "f" else cells.to_numpy(dtype=object)
    texts = np.array(list(map(str, values)), dtype=object)
    texts[cells.isna().to_numpy()] = ""
    return texts


def tidy(text: str) -> str:
    """Return a name or a label without padding, and with its accents composed."""
    return unicodedata.normalize("NFC", text.strip().strip("\0\ufeff"))
