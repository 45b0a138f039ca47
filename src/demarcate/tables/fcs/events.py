"""The DATA segment of an FCS file: the stored numbers, and the values that they stand for."""

import math
from dataclasses import dataclass
from typing import BinaryIO, Self

import numpy as np

from demarcate.data.fcs_keywords import DataSet, damaged, to_number
from demarcate.errors import DemarcateError, quoted
from demarcate.limits import MAX_CELLS, check_limit

_FLOAT_BYTES = {"F": 4, "D": 8}
_MOST_DECADES = 20


@dataclass(frozen=True)
class Storage:
    """How one channel is stored.

    Attributes
    ----------
    size : int
        In bytes.
    range : float or None
        $PnR. Bits of an integer beyond it are not part of the value.
    decades, unit : float
        A stored x is the value unit · 10^(decades · x / range), or without decades unit · x.
    """

    is_float: bool
    size: int
    range: float | None
    decades: float
    unit: float

    @classmethod
    def of(cls, data: DataSet, number: int, is_time: bool, notes: list[str]) -> Self:
        """Return the storage of a channel, counted from 1, and append to `notes`."""
        own = f"$P{number}"
        keyword = f"{own}DATATYPE" if f"{own}DATATYPE" in data.keywords else "$DATATYPE"
        kind = _one_of(data, keyword, "I", *_FLOAT_BYTES)
        bits = 8 * _FLOAT_BYTES[kind] if kind in _FLOAT_BYTES else data.count(f"{own}B")
        if bits not in range(8, 65, 8):
            raise _unusual(data, f"{own}B")
        top = max(data.number(f"{own}R") or 0, 0) or None
        decades, unit = _amplification(data, f"{own}E", is_needed=kind == "I")
        if not decades:  # A gain is for linear channels only.
            # BD's instruments repeat the time step as the gain of the time.
            keyword = "$TIMESTEP" if is_time else f"{own}G"
            if (factor := data.number(keyword)) is None or factor < 0:
                factor = 1.0
                if keyword in data.keywords:
                    notes.append(f"Its {keyword} is not used, as it is not a positive number.")
            unit = (factor or 1.0) ** (1 if is_time else -1)
        elif kind != "I":  # Floats are linear, whatever $PnE says.
            decades, unit = 0.0, 1.0
        elif not top:
            raise data.fault(f"{own}R")
        return cls(kind != "I", bits // 8, top, decades, unit)

    @property
    def top(self) -> float | None:
        """The top of the range, as a value."""
        return self.range and self.unit * (10**self.decades if self.decades else self.range)

    def values(self, stored: np.ndarray) -> np.ndarray:
        """Return the values of some bytes of shape (events, size), the least significant first."""
        if self.is_float:
            with np.errstate(invalid="ignore"):
                return self.unit * stored.copy().view(f"<f{self.size}")[:, 0].astype(float)
        whole = np.pad(stored, [(0, 0), (0, 8 - self.size)]).view("<u8")[:, 0]
        if self.range and self.range < 2 ** (8 * self.size):
            whole &= 2 ** (math.ceil(self.range) - 1).bit_length() - 1
        if self.decades and self.range:
            return self.unit * 10 ** (self.decades * whole / self.range)
        return self.unit * whole


def read_events(file: BinaryIO, data: DataSet, channels: list[Storage]) -> np.ndarray:
    """Return the values of shape (events, channels)."""
    if "$MODE" in data.keywords:  # FCS 3.2 has lists of events only, and no such keyword.
        _one_of(data, "$MODE", "L")
    rising = [",".join("12345678"[:size]) for size in range(1, 9)]
    order = _one_of(data, "$BYTEORD", *rising, *(x[::-1] for x in rising))
    step = 1 if order in rising else -1
    width = sum(channel.size for channel in channels)
    first, events = _extent(data, width)
    check_limit(events * len(channels), MAX_CELLS, "cells", "Use a part of the events.")
    file.seek(data.start + first)
    stored = np.frombuffer(file.read(events * width), np.uint8).reshape(events, width)
    values, at = np.empty((events, len(channels)), order="F"), 0
    for column, channel in zip(values.T, channels, strict=True):
        column[:] = channel.values(stored[:, at : at + channel.size][:, ::step])
        at += channel.size
    return values


def _extent(data: DataSet, width: int) -> tuple[int, int]:
    """Return the first byte and the number of the events, each of which is `width` bytes long.

    The header and the keywords both give the segment. Either may be blank or wrong, and many
    instruments miss its end by a byte, so the number of events decides.
    """
    total = data.number("$TOT")
    if total == 0:
        return 0, 0
    found = set()
    for first, last in data.data, data.segment("DATA"):
        events = round((last - first + 1) / width)
        if first > 0 and events > 0 and total in (None, events):
            found.add((first, events))
    if len(found) != 1:
        raise damaged("its header, $BEGINDATA, $ENDDATA and $TOT disagree about its events")
    ((first, events),) = found
    if first + events * width > data.size:
        raise damaged("it ends before its events do")
    return first, events


def _amplification(data: DataSet, keyword: str, is_needed: bool) -> tuple[float, float]:
    """Return the decades of a logarithmic amplifier and its lowest value. 0 there means 1."""
    match [*map(to_number, data.keywords.get(keyword, "0").split(","))]:
        case [float(decades), float(lowest)] if 0 < decades <= _MOST_DECADES and lowest >= 0:
            return decades, lowest or 1.0
        case [decades, *_] if decades != 0 and is_needed:
            raise data.fault(keyword)
    return 0.0, 1.0


def _one_of(data: DataSet, keyword: str, *known: str) -> str:
    if keyword not in data.keywords:
        raise data.fault(keyword)
    if (value := data.keywords[keyword].upper().replace(" ", "")) not in known:
        raise _unusual(data, keyword)
    return value


def _unusual(data: DataSet, keyword: str) -> DemarcateError:
    return DemarcateError(
        f"Its events are stored in an unusual form: {keyword} is {quoted(data.keywords[keyword])}. "
        "Export it as FCS 3.1 with floating-point values, or as CSV."
    )
