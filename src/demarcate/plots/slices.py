"""A model's predictions over one or two of its columns. Nothing is drawn here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from contourpy import FillType, contour_generator
from scipy.ndimage import gaussian_filter

from demarcate.data.columns import column_positions
from demarcate.errors import DemarcateError
from demarcate.plots.points import Array, Codes, Points
from demarcate.plots.style import shorten

_CHUNK_ROWS = 20_000
_MAX_LISTED = 30


@dataclass(frozen=True)
class Slice:
    """A line or plane in a model's input space, along the `shown` columns and through `anchor`."""

    features: list[str]
    shown: list[str]
    anchor: Array  # zero in the shown columns
    given: list[str]  # the columns whose value the user chose; the others are medians

    @property
    def axes(self) -> list[int]:
        """The positions of the shown columns."""
        return column_positions(self.shown, self.features)

    def probabilities(self, clf: Any, places: Array) -> Iterator[Array]:
        """Yield, a chunk at a time, the class probabilities at `places` of shape (rows, shown)."""
        for chunk in _chunks(places):
            rows = np.tile(self.anchor, (len(chunk), 1))
            rows[:, self.axes] = chunk
            yield clf.predict_proba(rows)

    def description(self) -> str:
        """Describe the values at which the other columns are held, if there are any."""
        medians = [name for name in self.features if name not in self.shown + self.given]
        parts = [self._values(self.given)] if self.given else []
        if medians:
            parts.append(f"the median{'s' * (len(medians) > 1)} {self._values(medians)}")
        return f"Regions on the slice at {' and '.join(parts)}." if parts else ""

    def _values(self, names: list[str]) -> str:
        value = dict(zip(self.features, self.anchor, strict=True))
        stated = [f"{shorten(name, 20)}\xa0=\xa0{value[name]:.6g}" for name in names]
        if len(stated) > _MAX_LISTED:
            stated[_MAX_LISTED:] = [f"and {len(stated) - _MAX_LISTED} more"]
        return ", ".join(stated)


def slice_through(
    points: Points, features: str | Sequence[str] | None, held: Mapping[str, float] | None
) -> Slice:
    """Hold each column that is not shown at its value in `held`, or else at the rows' median."""
    given = dict(held or {})
    column_positions(given, points.features)
    free = [name for name in points.features if name not in given]
    if features is None and given and free:
        features = replace(points, values=points.columns(free), features=free).best_features(2)
    shown = points.shown_features(features)
    anchor = np.zeros(len(points.features))
    for position, name in enumerate(points.features):
        if name in given:
            if name in shown or not np.isfinite(given[name]):
                raise DemarcateError(
                    f"{name} cannot be held at {given[name]}. Hold only columns that the plot "
                    f"does not show (it shows {' and '.join(shown)}), at finite values."
                )
            anchor[position] = given[name]
        elif name not in shown:
            if not len(points.values):
                raise DemarcateError(f"Give X, or a value at which to hold the column {name}.")
            anchor[position] = np.median(points.values[:, position])
    return Slice(points.features, shown, anchor, list(given))


@dataclass(frozen=True)
class RegionMap:
    """A model's predictions on a grid. Arrays have the shape (len(y), len(x))."""

    x: Array
    y: Array
    winner: Codes
    confidence: Array  # from 0 at chance to 1 at certainty
    lead: Array  # the log odds of the winner against the runner-up, always positive

    def margin(self, position: int) -> Array:
        """Return an array that is positive in one class's region and zero on its boundary."""
        return np.where(self.winner == position, self.lead, -self.lead)

    def outlines(self, position: int, smooth_above: float = np.inf) -> list[list[Array]]:
        """Trace one class's connected regions. Each is a list of closed rings, the outer first.

        Where the log odds change by more than `smooth_above` from cell to cell, the outline would
        be jagged, so they are smoothed first.
        """
        margin = self.margin(position)
        if np.abs(np.gradient(margin)).max() > smooth_above:
            margin = gaussian_filter(margin, 0.8)
        tracer = contour_generator(self.x, self.y, margin, fill_type=FillType.OuterOffset)
        filled: Any = tracer.filled(0, np.inf)
        return [np.split(points, offsets[1:-1]) for points, offsets in zip(*filled, strict=True)]


def map_regions(clf: Any, plane: Slice, ticks: Sequence[Array]) -> RegionMap:
    """Evaluate a model on a grid. Only the two best classes are kept, however many there are."""
    x, y = ticks
    places = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)[:, : len(plane.shown)]
    winners, best_two = [], []
    for probabilities in plane.probabilities(clf, places):
        winners.append(probabilities.argmax(axis=1))
        best_two.append(np.sort(probabilities, axis=1)[:, -2:].copy())
    second, first = np.concatenate(best_two).T.reshape(2, len(y), len(x))
    # Log odds are close to linear across a boundary, so contours land well between grid points.
    lead = np.log(first / np.maximum(second, 1e-12))
    # Ties would put contours through grid points, where neighbouring ones could touch.
    lead = np.maximum(lead, 1e-5 * (lead.max() or 1))
    chance = 1 / len(clf.classes_)
    winner = np.concatenate(winners).reshape(lead.shape)
    return RegionMap(x, y, winner, (first - chance) / (1 - chance), lead)


def _chunks(rows: Array) -> Iterator[Array]:
    return (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
