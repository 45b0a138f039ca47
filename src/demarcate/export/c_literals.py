"""Numbers and text as C constants."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from demarcate.errors import DemarcateError
from demarcate.limits import MAX_C_STRING_BYTES, check_limit

# A question mark could start a trigraph, and an asterisk could end a comment around the line.
_UNESCAPED = set(range(0x20, 0x7F)) - set(b'"\\?*')


class Precision(NamedTuple):
    """A floating-point type of C, with the suffix of its constants and its largest value."""

    name: str
    dtype: Any
    suffix: str
    largest: str

    def literals(self, values: ArrayLike) -> list[str]:
        """Return the shortest constants that read back as the values, rounded to this type."""
        with np.errstate(over="ignore"):
            numbers = np.array(values, self.dtype).ravel()
        if not np.isfinite(numbers).all():
            raise DemarcateError("The model has numbers too large for float. Export it as double.")
        # Unlike str(), this does not depend on NumPy's print options.
        return [np.format_float_scientific(n, trim="0") + self.suffix for n in numbers]


PRECISIONS = {
    "double": Precision("double", np.float64, "", "DBL_MAX"),
    "float": Precision("float", np.float32, "f", "FLT_MAX"),
}


def utf8(text: object) -> bytes:
    """Return the bytes of a label, a column name or a category."""
    content = str(text).encode(errors="backslashreplace")
    advice = "C99 promises no longer strings. Shorten it and fit again."
    what = "bytes in a label, column name or category"
    check_limit(len(content), MAX_C_STRING_BYTES, what, advice)
    return content


def string(text: object) -> str:
    """Return a string constant. Escapes are octal, since a hex one would take in later digits."""
    return '"' + "".join(chr(b) if b in _UNESCAPED else f"\\{b:03o}" for b in utf8(text)) + '"'


def braced(entries: Iterable[object]) -> str:
    """Return the initialiser of one row of a table."""
    return "{" + ", ".join(map(str, entries)) + "}"


def lines(entries: Iterable[object], per_line: int = 1) -> str:
    """Return the indented lines of an array's initialiser."""
    texts = [str(entry) for entry in entries]
    starts = range(0, len(texts), per_line)
    return "\n".join(f"    {', '.join(texts[start : start + per_line])}," for start in starts)
