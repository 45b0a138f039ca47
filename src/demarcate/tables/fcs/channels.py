"""What a cytometer's file says about its columns, and how that goes to a DataFrame and back."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from demarcate.data.axes import Compensation
from demarcate.data.columns import Names, column_positions, find_name
from demarcate.errors import DemarcateError, import_extra, listed
from demarcate.storage import PathLike, atomic_write


@dataclass(frozen=True, eq=False)
class Channels:
    """The markers and kinds of a file's channels, and the spillover between its detectors."""

    markers: dict[str, str]  # of the channels that have one
    time: list[str]
    fluorescence: list[str]
    top: float | None  # the highest value that a typical fluorescence channel can have
    detectors: list[str]
    spillover: np.ndarray  # measured = true @ spillover
    is_converted: bool = False  # whether some rows were measured with another spillover
    is_mass: bool = False  # whether it comes from a mass cytometer
    keywords: Mapping[str, str] = field(default_factory=dict)

    def other_detectors(self, chosen: Iterable[str]) -> list[str]:
        """Return the further channels that it takes to compensate the `chosen` ones."""
        names = set(chosen)
        return [x for x in self.detectors if x not in names] if names & {*self.detectors} else []

    def attrs(self, names: Mapping[str, str]) -> dict[str, Any]:
        """Return the `attrs` of a DataFrame, given what it calls each channel that it has."""
        attrs: dict[str, Any] = {
            "markers": {names[x]: marker for x, marker in self.markers.items() if x in names},
            "fluorescence": [names[x] for x in self.fluorescence if x in names],
        }
        if self.top:
            attrs["range"] = self.top
        if self.is_mass:
            attrs["mass"] = True
        if self.detectors:
            detectors = [names.get(x, x) for x in self.detectors]
            attrs["compensation"] = {"detectors": detectors, "matrix": self.spillover.tolist()}
        return attrs | ({"converted": True} if self.is_converted else {})

    def conversion(self, other: "Channels") -> np.ndarray | None:
        """Return the matrix that gives these detectors the `other` spillover, if that differs."""
        order = [other.detectors.index(name) for name in self.detectors]
        target = other.spillover[np.ix_(order, order)]
        is_same = np.array_equal(self.spillover, target)
        return None if is_same else np.linalg.solve(self.spillover, target)

    def converted(self, cells: dict[str, pa.Array], conversion: np.ndarray) -> list[pa.Array]:
        """Return a block's columns, with the detectors multiplied by a `conversion`."""
        values = np.column_stack([cells[name] for name in self.detectors]) @ conversion
        return [*(cells | dict(zip(self.detectors, map(pa.array, values.T), strict=True))).values()]


@dataclass(frozen=True)
class Panel:
    """Markers and a spillover matrix that replace those of each file."""

    markers: dict[str, str]
    matrix: Compensation | None = None

    def applied(self, own: Channels | None, names: Sequence[str]) -> Channels:
        """Return the channels of a file with these `names`, which need not be a cytometer's."""
        own = own or Channels({}, [], [], None, [], np.eye(0))
        places = {find_name(channel, names): marker for channel, marker in self.markers.items()}
        given = {at: marker for at, marker in places.items() if at is not None}
        if self.markers and not given:
            raise DemarcateError(
                f"It has none of the channels of the given markers: {listed(self.markers, 4)}."
            )
        own = replace(
            own,
            markers=own.markers | {names[at]: marker for at, marker in given.items()},
            keywords={**own.keywords, **{f"$P{at + 1}S": x for at, x in given.items()}},
        )
        if not self.matrix:
            return own
        advice = "Name the detectors of the matrix as the channels."
        found = column_positions(self.matrix.detectors, Names(names, own.markers), advice)
        return replace(
            own, detectors=[names[at] for at in found], spillover=np.array(self.matrix.matrix)
        )


def as_fractions(spillover: np.ndarray) -> np.ndarray:
    """Return a spillover matrix that may be in percent."""
    return spillover / 100 if np.allclose(np.diag(spillover), 100) else spillover


def write_fcs(
    path: PathLike, names: list[str], events: np.ndarray, attrs: Mapping[str, Any]
) -> None:
    """Write events as FCS 3.1, in single precision, with what the `attrs` of `Channels` say."""
    top = math.ceil(attrs.get("range", 2**18))
    keywords = {f"p{n}r": str(top) for n in range(1, len(names) + 1)}
    if (found := attrs.get("compensation")) and {*found["detectors"]} <= {*names}:
        cells = [len(found["matrix"]), *found["detectors"], *np.ravel(found["matrix"])]
        keywords["spillover"] = ",".join(map(str, cells))
    markers, content = [attrs.get("markers", {}).get(name, "") for name in names], io.BytesIO()
    import_extra("flowio", "cytometry").create_fcs(
        content, events.ravel(), names, markers, keywords
    )
    with atomic_write(path) as file:
        file.write(content.getvalue())
