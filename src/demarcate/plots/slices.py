"""A model's predictions over one or two of its columns. Nothing is drawn here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from contourpy import FillType, contour_generator
from scipy.ndimage import gaussian_filter

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.columns import column_positions
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateError, listed, quoted
from demarcate.models.member import two_largest
from demarcate.plots.points import Array, Categories, Codes, Points
from demarcate.plots.ranking import shown_features
from demarcate.plots.style import shorten

_CHUNK_ROWS = 20_000
_MAX_LISTED = 30

#: For some columns, by name, a number or the name of a category.
Held = Mapping[str, float | str]


@dataclass(frozen=True)
class Slice:
    """A line or plane in a model's input space, along the `shown` columns.

    Attributes
    ----------
    held : mapping
        The values of the other columns. One that has no entry, or NaN, is a gap.
    given : list of str
        The columns whose value the user chose; the others have their typical values.
    scales : mapping
        The scales on which some of the `held` values are positions.
    """

    features: list[str]
    shown: list[str]
    held: Held
    given: list[str]
    scales: Mapping[str, Scale] = field(default_factory=dict)

    def rows(self, clf: Any, places: Array) -> Any:
        """Return the rows that a classifier is asked about at `places` (rows, shown)."""
        return clf.inputs_.decoded(self.positions(clf.categories_, places))

    def positions(self, categories: Categories, places: Array) -> Array:
        """Return `places` (rows, shown) as positions on all the `features`."""
        anchor = []
        for name in self.features:
            value = self.held.get(name, np.nan)
            if isinstance(value, str):
                code = Classes(categories.get(name, ())).position(value)
                value = np.nan if code < 0 else code
            anchor.append(value)
        rows = np.tile(np.array(anchor, float), (len(places), 1))
        for name, along in zip(self.shown, places.T, strict=True):
            if categories.get(name):
                along = np.clip(along.round(), 0, len(categories[name]) - 1)
            rows[:, self.features.index(name)] = along
        return rows

    def probabilities(self, clf: Any, places: Array) -> Iterator[Array]:
        """Yield, a chunk at a time, the class probabilities at `places` of shape (rows, shown)."""
        return (clf.predict_proba(self.rows(clf, chunk)) for chunk in _chunks(places))

    def description(self) -> str:
        """Describe the values at which the other columns are held, if there are any."""
        typical = [name for name in self.held if name not in self.given]
        commonest = [name for name in typical if isinstance(self.held[name], str)]
        medians = [name for name in typical if name not in commonest]
        category = "categories" if len(commonest) > 1 else "category"
        kinds = {
            "": self.given,
            "the medians " if len(medians) > 1 else "the median ": medians,
            f"the commonest {category} ": commonest,
        }
        parts = [kind + self._values(names) for kind, names in kinds.items() if names]
        return f"Regions on the slice at {' and '.join(parts)}." if parts else ""

    def _values(self, names: list[str]) -> str:
        def text(name: str) -> str:
            if isinstance(value := self.held[name], str):
                return shorten(value)
            value = float(self.scales[name].inverse(value)) if name in self.scales else value
            return "missing" if np.isnan(value) else f"{value:.6g}"

        stated = [f"{shorten(name)}\xa0=\xa0{text(name)}" for name in names]
        if len(stated) > _MAX_LISTED:
            stated[_MAX_LISTED:] = [f"and {len(stated) - _MAX_LISTED} more"]
        return ", ".join(stated)


def slice_through(
    points: Points,
    features: str | Sequence[str] | None,
    held: Held | None,
    among: list[str] | None = None,
) -> Slice:
    """Hold each column that is not shown at its value in `held`, or else at its typical one.

    Without `features`, the slice shows the best pair `among` some columns, by default all.
    """
    given = dict(held or {})
    names = [points.features[j] for j in column_positions(given, points.features)]
    given = dict(zip(names, given.values(), strict=True))
    free = [name for name in among or points.usable if name not in given]
    shown = shown_features(points, features, free)
    values = {}
    for name in points.usable:
        if name in given and name in shown:
            raise DemarcateError(f"{name} cannot be held, because the plot shows it.")
        if name in given:
            values[name] = _checked(name, given[name], points.categories.get(name))
            if name in points.scales:
                values[name] = float(points.scales[name].forward(values[name]))
        elif name not in shown:
            if not len(points.values):
                raise DemarcateError(f"Give X, or a value at which to hold the column {name}.")
            values[name] = points.typical(name)
    return Slice(
        points.features, shown, values, [name for name in given if name in values], points.scales
    )


def _checked(name: str, value: Any, categories: Sequence[str] | None) -> float | str:
    """Return a held value as a number, or as one of its column's `categories`."""
    if categories and (code := Classes(categories).position(value)) >= 0:
        return categories[code]
    with suppress(TypeError, ValueError):
        if not categories and np.isfinite(float(value)):
            return float(value)
    allowed = f"one of: {listed(categories, 40)}" if categories else "a finite number"
    raise DemarcateError(f"{name} cannot be held at {quoted(str(value))}. Give {allowed}.")


@dataclass(frozen=True)
class RegionMap:
    """A model's predictions on a grid. Arrays have the shape (len(y), len(x))."""

    x: Array
    y: Array
    winner: Codes  # `UNLABELLED` where a sketch gives no class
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
    """Evaluate a classifier on a grid."""
    return map_probabilities(
        lambda places: clf.predict_proba(plane.rows(clf, places)), plane, ticks
    )


def map_probabilities(
    probabilities_at: Callable[[Array], Array], plane: Slice, ticks: Sequence[Array]
) -> RegionMap:
    """Evaluate a function of places on a grid. Only the two best classes are kept."""
    x, y = ticks
    places = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)[:, : len(plane.shown)]
    winners, best_two = [], []
    for probabilities in map(probabilities_at, _chunks(places)):
        winners.append(probabilities.argmax(axis=1))
        best_two.append(two_largest(probabilities))
    first, second = np.hstack(best_two).reshape(2, len(y), len(x))
    # Log odds are close to linear across a boundary, so contours land well between grid points.
    lead = np.log(np.maximum(first, 1e-12) / np.maximum(second, 1e-12))
    # Ties would put contours through grid points, where neighbouring ones could touch.
    lead = np.maximum(lead, 1e-5 * (lead.max() or 1))
    chance = 1 / max(probabilities.shape[1], 2)
    winner = np.where(first > 0, np.concatenate(winners).reshape(lead.shape), UNLABELLED)
    return RegionMap(x, y, winner, np.maximum(first - chance, 0) / (1 - chance), lead)


def _chunks(rows: Array) -> Iterator[Array]:
    return (rows[start : start + _CHUNK_ROWS] for start in range(0, len(rows), _CHUNK_ROWS))
