"""Turning a model's decision regions into a sketch of polygons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from demarcate.data.classes import Classes
from demarcate.data.sampling import sampled
from demarcate.errors import DemarcateError, listed
from demarcate.limits import MAX_SKETCH_VERTICES
from demarcate.plots.points import Array, Codes, Points, read_points
from demarcate.plots.slices import RegionMap, Slice, map_regions, slice_through
from demarcate.sketch import Polygon, Sketch, geometry

_GRID = 500
_AGREEMENT = 0.998
_CLASS_AGREEMENT = 0.99
_MIN_AGREEMENT = 0.98
_TEST_POINTS = 10_000
# How far a polygon may deviate from the boundary, as a fraction of the plot's width and height.
_TOLERANCES = 0.5 ** np.arange(6, 20, 0.5)


@dataclass(frozen=True)
class _Region:
    """The outer edge of a connected region, and the tolerance below which each vertex is needed."""

    position: int
    ring: Array
    importance: Array
    touches_border: bool

    def simplified(self, tolerance: float) -> Array:
        """Return the vertices needed at `tolerance`, and any that stop the ring crossing itself."""
        kept = self.importance > tolerance
        while kept.sum() > 3:
            crossing = geometry.first_crossing(geometry.to_unit_square(self.ring[kept]))
            edge_of = np.cumsum(kept) - 1
            spare = np.flatnonzero(~kept & np.isin(edge_of, crossing or ()))
            if not spare.size:
                break
            kept[spare[self.importance[spare].argmax()]] = True
        return self.ring[kept]


def regions_to_sketch(clf: Any, X: Any = None, *, limits: ArrayLike | None = None) -> Sketch:
    """Trace the regions of a fitted model of two numeric columns as polygons.

    Vertices are added until the sketch agrees with the model on 99.8% of the traced area and of
    the rows of X, and on 99% of each class's rows. At a sketch's limit of 2,000 vertices, less
    than 98% agreement is an error. A hole or an island is a later polygon on top of the one
    around it. Outside the traced area, and on rows with gaps, the sketch need not agree with the
    model.

    Parameters
    ----------
    clf : a fitted classifier of this package
    X : DataFrame or array-like of shape (rows, 2), optional
        The traced area is the range of these rows, with a margin. Dense parts get a finer grid.
    limits : array-like of shape (2, 2), optional
        (low, high) for each column, in place of that range.
    """
    points = read_points(X, None, clf)
    pair = _traced_pair(points)
    box = points.limits(pair, limits, with_outliers=True)
    plane = slice_through(points, pair, None)
    rows = points.columns(pair)
    rows = rows[((rows > box[:, 0]) & (rows < box[:, 1])).all(axis=1)]
    ticks = [_ticks(values, *ends) for values, ends in zip(rows.T, box, strict=True)]
    regions = _trace(map_regions(clf, plane, ticks), box)

    # With two classes, one can be the background. With more, the thin gaps between polygons
    # must go to the nearest polygon, so there is no background class.
    background = None
    if len({region.position for region in regions}) == 2:
        background = regions[0].position
        regions = [
            region
            for region in regions
            if not (region.position == background and region.touches_border)
        ]
    labels = Classes(clf.classes_).tolist()
    otherwise = None if background is None else labels[background]

    tests = list(_test_points(clf, plane, rows, box))
    sketch, overall = None, 0.0
    for tolerance in _TOLERANCES:
        rings = [(labels[region.position], region.simplified(tolerance)) for region in regions]
        rings = [(label, ring) for label, ring in rings if len(ring) > 2]
        if sum(len(ring) for _, ring in rings) > MAX_SKETCH_VERTICES:
            break
        if rings:
            shapes = [Polygon(label, pair, ring.tolist()) for label, ring in rings]
            sketch = Sketch(shapes, otherwise)
            codes = Classes(labels).positions(sketch.labels)
            agreements = [
                np.mean(codes[sketch.predict_index(places, pair)] == expected)
                for places, expected in tests
            ]
            overall = min(agreements[:2])
            if overall >= _AGREEMENT and min(agreements) >= _CLASS_AGREEMENT:
                break
    if sketch is None or overall < _MIN_AGREEMENT:
        raise DemarcateError(
            f"The regions are too intricate for a sketch of {MAX_SKETCH_VERTICES:,} vertices. "
            "Trace a smaller range, or fit a smoother model."
        )
    axes = [axis for axis in clf.axes_ if not axis.is_plain]
    return Sketch(sketch.shapes, sketch.otherwise, axes)


def _traced_pair(points: Points) -> tuple[str, str]:
    """Return the model's two columns of numbers, or say why it cannot be traced."""
    names = points.usable
    if len(names) != 2:
        raise DemarcateError(
            "Only a model of two columns can be traced as a sketch, and this one has "
            f"{len(names)}. Fit it on two."
        )
    if text := [name for name in names if name in points.categories]:
        raise DemarcateError(
            f"A sketch needs columns of numbers, and {listed(text)} holds categories. "
            "Fit the model on two columns of numbers."
        )
    return names[0], names[1]


def _test_points(clf: Any, plane: Slice, rows: Array, box: Array) -> Iterator[tuple[Array, Codes]]:
    """Yield points and their predictions: random ones, all rows, then each class's rows."""
    area = np.random.default_rng(0).uniform(box[:, 0], box[:, 1], (_TEST_POINTS, 2))
    yield area, clf.predict_index(plane.rows(clf, area))
    if len(rows):
        codes = clf.predict_index(plane.rows(clf, rows))
        chosen = sampled(np.arange(len(rows)), _TEST_POINTS)
        yield rows[chosen], codes[chosen]
        # A rare class would vanish in the total, so each class is also checked alone.
        for code in np.unique(codes):
            chosen = sampled(np.flatnonzero(codes == code), _TEST_POINTS)
            yield rows[chosen], codes[chosen]


def _ticks(values: Array, low: float, high: float) -> Array:
    """Space grid lines halfway between evenly and by quantile, to resolve skewed data."""
    knots = np.unique([low, *sampled(values, _GRID), high])
    fractions = ((knots - low) / (high - low) + np.linspace(0, 1, len(knots))) / 2
    return np.interp(np.linspace(0, 1, _GRID), fractions, knots)


def _trace(grid: RegionMap, box: Array) -> list[_Region]:
    """Return every connected region, largest first."""
    regions = []
    for position in np.unique(grid.winner):
        for closed, *_ in grid.outlines(position):
            ring = closed[:-1]
            unit = (ring - box[:, 0]) / (box[:, 1] - box[:, 0])
            # The first vertex is always kept, so start at a corner, not in the middle of an edge.
            first = unit.sum(axis=1).argmin()
            ring, unit = np.roll(ring, -first, axis=0), np.roll(unit, -first, axis=0)
            touches_border = bool((ring[..., None] == box).any())
            regions.append(_Region(position, ring, _importance(unit), touches_border))
    return sorted(regions, key=lambda region: -abs(geometry.signed_area(region.ring)))


def _importance(ring: Array) -> Array:
    """Run Douglas and Peucker's simplification once, for all tolerances at the same time."""
    path = np.vstack([ring, ring[:1]])
    importance = np.zeros(len(ring))
    importance[0] = np.inf
    spans = [(0, len(ring), np.inf)]
    while spans:
        start, end, ceiling = spans.pop()
        if end - start > 1:
            distances = geometry.distance_to_ring(path[[start, end]], path[start + 1 : end])
            if distances.max() > geometry.TOLERANCE:
                split = start + 1 + int(distances.argmax())
                importance[split] = min(distances.max(), ceiling)
                spans += [(start, split, importance[split]), (split, end, importance[split])]
    return importance
