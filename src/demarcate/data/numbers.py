"""Reading a column of numbers as people write them: 1,234.5, 38,2%, $12, <0.5 and n.d.

Files, DataFrames and the studio all come through here, so a cell means the same on every way in.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from demarcate.data.cells import is_number, matches, readings_of, to_numbers, to_texts
from demarcate.errors import DemarcateError, listed, quoted

#: A column with no more values than this, such as 5% and 10%, can hold categories or classes.
FEW_VALUES = 12
_MOST_STRAYS = 3
# Words that say only that nothing was measured or found, so that nothing is lost in one gap.
_GAP_WORD = (
    r"(?i)^\s*(n[./ ]{0,2}[adkmnrt]\.?|k\.? ?a\.?|nan|null|nil|none|missing|unk(nown)?|undefined"
    r"|no (data|value|result)|not? ?(detect|determin|measur|avail|applic|record|test)\w*"
    r"|(<|below|b) ?(lo[dq]|lloq|dl|ql|lq)|[-–—?.*]+)\s*$"
)
_CURRENCY = "[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF"
_SPACES = " \u00a0\u202f"
_SPACE = f"[{_SPACES}]?"
_QUANTITY = (
    rf"^(?P<bound>[<>]=?|[≤≥])?{_SPACE}(?P<sign>[-−+]?)(?P<currency>{_CURRENCY})?{_SPACE}"
    rf"(?P<number>[-−+]?[.,]?\d(?:[\d.,'’{_SPACES}]*\d)?(?:[eE][-+]?\d+)?)"
    rf"(?P<unit>{_SPACE}(?:{_CURRENCY}|[%‰]|°.?|[nµμmck][mglLs](?:/\w+)?)|[{_SPACES}][^\d\s]{{1,6}}[23]?)?$"
)


def is_quantity(text: str) -> bool:
    """Whether a cell is a number, with or without a unit or a bound."""
    found = re.match(_QUANTITY, text)
    return is_number(found["number"] if found else text)


def are_strays(words: int, numbers: int) -> bool:
    """Whether so many cells with words are mere slips among so many with numbers."""
    return words <= min(numbers, max(_MOST_STRAYS, numbers / 50))


def may_have_meaning(words: pa.Array) -> np.ndarray:
    """Return a mask of the words that are no known way to write a gap, as XL is and n.d. is not."""
    return ~matches(words, _GAP_WORD)


@dataclass
class NumberReader:
    """Reads the cells of one column, block after block, and keeps account of what it met.

    Attributes
    ----------
    unit : str or None
        The commonest in the first block that has any. A number in another unit is a word.
    numbers, quantities, words : int
        The cells with a value, those of them with a unit or a bound, and those with other text.
    """

    unit: str | None = None
    numbers: int = 0
    quantities: int = 0
    words: int = 0
    _bounds: int = 0
    _other_units: int = 0
    _own_words: int = 0  # The cells whose word may have a meaning
    _different_words: set[str] = field(default_factory=set)
    _examples: dict[str, str] = field(default_factory=dict)

    def read(self, cells: pa.Array, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, NaN where there is none, and a mask of the cells that are words."""
        values, words = to_numbers(cells, decimal)
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            self.numbers += int(np.count_nonzero(~np.isnan(values)))
            return values, words
        texts = to_texts(cells)
        self._note_marks(texts, ~np.isnan(values), decimal)
        if words.any():
            values = values.copy()
            self._read_quantities(texts, values, words, decimal)
            words &= np.isnan(values)
            own = texts.filter(words)
            own = own.filter(may_have_meaning(own))
            self._own_words += len(own)
            if len(self._different_words) <= 1:
                self._different_words.update(pc.utf8_trim_whitespace(own).unique()[:2].to_pylist())
        self.words += int(np.count_nonzero(words))
        self.numbers += int(np.count_nonzero(~np.isnan(values)))
        return values, words

    def _read_quantities(
        self, texts: pa.Array, values: np.ndarray, words: np.ndarray, decimal: str | None
    ) -> None:
        """Fill in, in place, the values of the words that are numbers with a unit or a bound."""
        trimmed = pc.utf8_trim_whitespace(texts.filter(words))
        is_found = matches(trimmed, _QUANTITY)  # Matching is far faster than extracting.
        if not len(rows := np.flatnonzero(words)[is_found]):
            return
        found = pc.extract_regex(trimmed.filter(is_found), _QUANTITY)
        bounds, signs, currencies, digits, units = found.flatten()
        digits = pc.binary_join_element_wise(signs, digits, "")
        units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(currencies, units, ""))
        try:
            numbers = to_numbers(digits, decimal)[0]
        except DemarcateError as error:  # It matters only if the column is used as numbers.
            self._examples.setdefault("unreadable", error.problem)
            numbers = to_numbers(digits, ".")[0]
        self._note_marks(digits, ~np.isnan(numbers), decimal)
        if self.unit is None and pc.any(pc.not_equal(units, "")).as_py():
            # Zero is the same in any unit, and is often written without one.
            bare = int(np.count_nonzero(np.nan_to_num(values)))
            self.unit = _usual_unit(units, self.numbers + bare)
        fits = np.asarray(pc.is_in(units, pa.array(["", self.unit or ""])))
        self._other_units += int(np.count_nonzero(~fits & ~np.isnan(numbers)))
        fits = fits & ~np.isnan(numbers)
        values[rows[fits]] = _within_bounds(numbers, bounds)[fits]
        self.quantities += int(np.count_nonzero(fits))
        if len(bounded := rows[fits & matches(bounds, ".")]):
            self._bounds += len(bounded)
            example = f"{quoted(texts[bounded[0]].as_py())} is read as {values[bounded[0]]:.12g}"
            self._examples.setdefault("bound", example)

    def _note_marks(self, texts: pa.Array, has_value: np.ndarray, decimal: str | None) -> None:
        """Keep a cell in which the other mark groups thousands, and one in which it cannot."""
        if decimal is None:
            return
        other = "," if decimal == "." else "."
        data = texts.buffers()[2]
        if data is None or other.encode() not in data.to_pybytes():  # Far faster than a search.
            return
        has_other = np.asarray(pc.match_substring(texts, other)) & has_value
        for text in texts.filter(has_other).unique().to_pylist():
            readings = readings_of(text)
            if len(readings) == 2:
                self._examples.setdefault("grouped", text)
            elif other in readings:
                self._examples.setdefault("fraction", text)

    @property
    def has_gap_words(self) -> bool:
        """Whether its words can all be gaps: known ones, and a few slips or one word of its own."""
        is_one_meaning = len(self._different_words) <= 1 or self._own_words <= _MOST_STRAYS
        return is_one_meaning and not self._other_units

    @property
    def loses_values(self) -> bool:
        """Whether the words are too many to be strays, and too varied to mean a gap."""
        if not self.numbers:
            return self.words > 0
        return not (self.has_gap_words or are_strays(self._own_words, self.numbers))

    def check(self, name: str) -> None:
        """Refuse the column called `name` if its numbers have two readings."""
        if problem := self._examples.get("unreadable"):
            raise DemarcateError(problem)
        if {"grouped", "fraction"} <= self._examples.keys():
            cells = listed([self._examples["grouped"], self._examples["fraction"]])
            raise DemarcateError(
                f"{quoted(name)} has {cells}, whose mark cannot group thousands in both.",
                "Write its numbers in one way, or name the right decimal mark.",
            )

    def notes(self, name: str) -> list[str]:
        """Return sentences on how the units and bounds of the column called `name` were read."""
        notes = []
        if self.unit:
            notes.append(
                f"The numbers of {quoted(name)} are read without their {quoted(self.unit)}."
            )
        if self._bounds:
            notes.append(
                f"Values of {quoted(name)} beyond a limit: {self._bounds:,}. "
                f"{self._examples['bound']}."
            )
        return notes


def _within_bounds(numbers: np.ndarray, bounds: pa.Array) -> np.ndarray:
    """Return a value that obeys each bound, so that >3 is never the same as a plain 3."""
    # Half the limit is the usual stand-in for an amount that is too small to detect.
    is_halved = matches(bounds, "[<≤]") & (numbers > 0)
    values = np.where(is_halved, numbers / 2, numbers)
    is_strict = matches(bounds, "^[<>]$") & ~is_halved & np.isfinite(numbers)
    limits, of_cell = np.unique(numbers[is_strict], return_inverse=True)
    places = [int(Decimal(str(limit)).normalize().as_tuple().exponent) for limit in limits]
    half_digits = 0.5 * 10.0 ** np.minimum(places, 0)
    values[is_strict] += np.where(matches(bounds, ">"), 1, -1)[is_strict] * half_digits[of_cell]
    return values


def _usual_unit(units: pa.Array, bare_numbers: int) -> str:
    """Return the commonest unit. A number that lacks only a currency sign is not in another one."""
    counts = Counter({x["values"]: x["counts"] for x in units.value_counts().to_pylist()})
    bare_numbers += counts.pop("", 0)
    unit, count = counts.most_common(1)[0]
    return unit if count >= bare_numbers or re.fullmatch(_CURRENCY, unit) else ""
