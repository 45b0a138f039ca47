"""How FlowJo's names and values of a file's channels differ from ours."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from demarcate.data.axes import Compensation
from demarcate.data.columns import Names, find_name
from demarcate.data.fcs_keywords import to_number
from demarcate.data.scales import Scale

#: The group that every sample is in.
ALL_SAMPLES = "All Samples"
#: The annotation of the sample that only holds the scales of a sketch without samples.
PLACEHOLDER = "Holds the scales of the gates. It has no file."


class FileChannels:
    """A file's channels, from its keywords. FlowJo does not divide their values by $PnG."""

    def __init__(self, keywords: Mapping[str, str]) -> None:
        self._keywords = {key.upper(): value.strip() for key, value in keywords.items()}
        found = (re.fullmatch(r"(\$P\d+)N", key) for key in self._keywords)
        self._prefixes = {" ".join(self._keywords[x[0]].split()): x[1] for x in found if x}
        markers = {name: self._keywords.get(f"{x}S", "") for name, x in self._prefixes.items()}
        self.names = Names(self._prefixes, markers)
        self._by_spelling = {spelt(name): name for name in self.names}

    def channel(self, name: str) -> str:
        """Return the channel that has a name, as we or FlowJo spell it, or that has a marker."""
        at = find_name(name := self._by_spelling.get(name, name), self.names)
        return name if at is None else self.names[at]

    def unit(self, channel: str) -> float:
        """Return our value for a stored 1. A logarithmic amplifier is undone by FlowJo too."""
        if is_time(channel):
            return self._number("$TIMESTEP") or 1.0
        own = self._prefixes.get(channel, "")
        return 1.0 if self._decades(own) else 1 / (self._number(f"{own}G") or 1.0)

    def top(self, channel: str) -> float:
        """Return our value at the top of a channel's range."""
        own = self._prefixes.get(channel, "")
        if decades := min(self._decades(own), 20):
            return 10**decades
        return (self._number(f"{own}R") or 2**18) * self.unit(channel)

    def converted(self, matrix: Compensation, to_stored: bool) -> Compensation:
        """Return the matrix for our values given that for the stored ones, or the reverse."""
        rows, columns = ([self.unit(x) for x in own] for own in (matrix.outputs, matrix.detectors))
        ratios = np.divide.outer(rows, columns) ** (1 if to_stored else -1)
        return replace(matrix, matrix=(ratios * matrix.matrix).tolist())

    def _number(self, keyword: str) -> float:
        """Return a keyword's number if that is positive, or 0."""
        return max(to_number(self._keywords.get(keyword, "")) or 0.0, 0.0)

    def _decades(self, prefix: str) -> float:
        """Return the decades of a channel's amplifier, which are 0 if it is linear."""
        return to_number(self._keywords.get(f"{prefix}E", "").partition(",")[0]) or 0.0


def spelt(name: str) -> str:
    """Return a channel's name as a workspace has it."""
    return name.replace("/", "_")


def is_time(channel: str) -> bool:
    """Tell whether a channel is the time of recording."""
    return channel.lower() == "time"


def stretched(scale: Scale, factor: float) -> Scale:
    """Return the scale that gives factor · x the position that x had."""
    if scale.kind == "linear":
        return replace(scale, T=scale.T * factor, A=scale.A * factor)
    return replace(scale, T=scale.T * factor)
