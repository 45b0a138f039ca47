"""What counting found out about each file, and the reasons to look at it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from demarcate.display import joined
from demarcate.drift.count_table import CHANGED_MUCH
from demarcate.errors import listed, quoted
from demarcate.prediction.predictor import Predictor
from demarcate.sketch import Sketch
from demarcate.tables.following import read_rows
from demarcate.tables.sources import Source, source_name
from demarcate.tables.study.medians import applied_matrix
from demarcate.tables.table import distinct

#: The flags that a tube can get whether or not it is adapted to.
CHECKS = NO_MATRIX, OTHER_MARKERS, OFF_AXIS = "no matrix", "other markers", "off axis"
DRIFTED = "drifted"
_OF_FOLLOWING = {
    DRIFTED: "It does not look like the rows that the gates or the model were made on, so its "
    "counts may be wrong.",
    "moved far": "A population lies far from where it was, so check the move in a plot.",
    "fits badly": "Even after adapting it differs from the reference, as where a population "
    "has appeared or responded. Check it in a plot.",
}


@dataclass
class Tube:
    """A file that was counted. It holds none of the file's events.

    Attributes
    ----------
    rows : int
    markers : dict
        The marker of each of a cytometer's channels, which is empty where there is none.
    has_matrix : bool
        Whether there is a matrix for it, of its own or in its gates.
    flags : dict
        Each flag that it has in the table of counts, with the reason in a sentence.
    drawn, gates : Sketch or None
        Its gates before any adapting, and those that counted it. None for a model.
    """

    source: Source
    rows: int
    markers: dict[str, str]
    has_matrix: bool
    flags: dict[str, str]
    drawn: Sketch | None = None
    gates: Sketch | None = None
    reading: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        source: Source,
        predictor: Predictor | None,
        X: pd.DataFrame,
        counts: pd.DataFrame | None = None,
    ) -> Self:
        """Return a tube with the flags that need no other, given its table of `flagged_counts`."""
        known = X.attrs.get("markers", {})
        markers = {name: known.get(name, "") for name in X.attrs.get("fluorescence", ())}
        # Instruments write the identity where compensation was not set up.
        matrix = applied_matrix(predictor, X)
        has_matrix = bool(matrix and np.count_nonzero(matrix.matrix) > len(matrix.outputs))
        return cls(
            source, len(X), markers, has_matrix, {} if counts is None else _own_flags(counts)
        )

    @property
    def name(self) -> str:
        """What the table of counts calls it."""
        return source_name(self.source)

    def events(self) -> pd.DataFrame:
        """Read the events that its gates counted again, with all their channels."""
        assert self.gates
        return read_rows(self.source, self.gates, [], others=True, **self.reading)


def compare(tubes: Sequence[Tube]) -> None:
    """Flag the tubes that lack a matrix where others have one, or have unusual markers."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    for tube in tubes:
        for channel, marker in tube.markers.items():
            seen[channel][marker] += 1
    usual = {channel: markers.most_common(1)[0][0] for channel, markers in seen.items()}
    some_have_matrix = any(tube.has_matrix for tube in tubes)
    for tube in tubes:
        found = {}
        if some_have_matrix and not tube.has_matrix:
            found[NO_MATRIX] = (
                "It has no spillover matrix, although other files have one. Unless it is "
                "compensated already, its counts and medians are wrong."
            )
        if others := [
            f"{channel} has {_marker(marker)} in place of {_marker(usual[channel])}"
            for channel, marker in tube.markers.items()
            if _spelling(marker) != _spelling(usual[channel])
        ]:
            found[OTHER_MARKERS] = f"Its markers are not those of most files: {joined(others, 4)}."
        tube.flags = found | tube.flags


def short_names(tubes: Sequence[Tube]) -> list[str]:
    """Return the files' names, with their folder where several have the same."""
    paths = [PurePath(tube.name) for tube in tubes]
    uses = Counter(path.name for path in paths)
    return distinct("/".join(x.parts[-2:]) if uses[x.name] > 1 else x.name for x in paths)


def _own_flags(counts: pd.DataFrame) -> dict[str, str]:
    flags = {}
    if "rows_off_axis" in counts and len(off := counts[counts["rows_off_axis"] > 0]):
        places = joined((f"{n:,} for {quoted(str(x))}" for x, n in off["rows_off_axis"].items()), 4)
        flags[OFF_AXIS] = (
            "Some events have no position on a gate's axes, such as negative values on a log axis, "
            f"and so lie outside it: {places}."
        )
    given = counts["flag"].iloc[0].split(", ")
    flags |= {flag: reason for flag, reason in _OF_FOLLOWING.items() if flag in given}
    if len(changed := counts[counts["flag"].str.endswith(CHANGED_MUCH)]):
        flags[CHANGED_MUCH] = (
            f"Adapting changed the count of {listed(map(str, changed.index), 4)} by much, so check "
            "it in a plot."
        )
    return flags


def _marker(marker: str) -> str:
    return quoted(marker) if marker else "no marker"


def _spelling(marker: str) -> str:
    """Return a marker without its case, spaces and hyphens: HLA-DR is hla dr."""
    return "".join(filter(str.isalnum, marker.casefold()))
