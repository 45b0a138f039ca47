"""Which of a sketch's borders cut through a cluster.

Unlabelled rows show where clusters are and nothing else, so they are evidence against a border
only if it cuts through a cluster. Maximum likelihood would move any other border just as readily.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from demarcate.data.sampling import sampled
from demarcate.sketch import Ellipse, Line
from demarcate.sketch.shapes import Shape
from demarcate.starts.drawn.bound_sketch import OUTSIDE, BoundSketch
from demarcate.starts.drawn.plane_clusters import PlaneClusters, density_clusters, gaussian_clusters

_MOST_ROWS = 20_000
# A cluster's core is where the density is above this fraction of its peak: 1.9σ for a Gaussian.
_CORE = 0.17
# An ellipse stands for a 2σ contour, and not for the end of its class, so it is judged to 2.4σ.
_ELLIPSE_CORE = 0.05
# The fraction of a core that a shape must hold to be meant for that cluster. An ellipse need only
# point at it, unless another shape holds far more of it.
_CLAIM, _ELLIPSE_CLAIM = 0.25, 0.02
# A border cuts if this fraction of the core, and this many rows, are on its wrong side.
_CUT_FRACTION, _CUT_ROWS = 0.05, 3


class Cuts(NamedTuple):
    """What the clusters of the rows say about a sketch's shapes.

    Attributes
    ----------
    cutting : ndarray of bool, shape (shapes,)
        The shapes whose border cuts through a cluster.
    settled : ndarray of int
        The numbers of the rows that were looked at, and lie in none of those clusters.
    """

    cutting: np.ndarray
    settled: np.ndarray


def find_cuts(drawing: BoundSketch) -> Cuts:
    """Judge each standalone shape by the rows in the plane of its two columns.

    Gates are not judged so: most are meant to divide what is one cluster in their plane.
    """
    data, shapes = drawing.data, drawing.shapes
    # The decision belongs to the sketch and the rows, so it does not vary with random_state.
    rng = np.random.default_rng(0)
    rows = rng.permutation(sampled(data.order, _MOST_ROWS))
    X = data.X[rows].astype(np.float64)
    cutting = np.zeros(len(shapes), bool)
    is_unsettled = np.zeros(len(X), bool)
    planes = defaultdict(list)
    for position in np.flatnonzero(drawing.standalone).tolist():
        planes[frozenset(shapes[position].features)].append(position)
    for positions in planes.values():
        top = drawing.top_shape(X, positions)
        points = _standardised(X[:, drawing.columns(shapes[positions[0]])], top, rng)
        has_lines = any(isinstance(shapes[position], Line) for position in positions)
        sides = [OUTSIDE] if has_lines and (top == OUTSIDE).any() else []
        groups = [top == position for position in positions + sides]
        gaussians = gaussian_clusters(points, groups, rng)
        clusters = gaussians or density_clusters(points)
        for position in positions:
            if not shapes[position].locked and (cut := _cut(drawing, position, top, clusters)):
                cutting[position] = True
                # Where the clusters are Gaussians, EM can be trusted with all that is outside.
                is_unsettled |= True if gaussians else np.isin(clusters.labels, cut)
    return Cuts(cutting, rows[~is_unsettled])


def _cut(
    drawing: BoundSketch, position: int, top: np.ndarray, clusters: PlaneClusters
) -> list[int]:
    """Return the clusters that a shape lies on if its border cuts through them, or else none."""
    shapes, shape = drawing.shapes, drawing.shapes[position]
    core = clusters.heights > (_ELLIPSE_CORE if isinstance(shape, Ellipse) else _CORE)
    if not core.any():
        return []
    # The core rows by shape and cluster. The last row counts those outside every shape.
    held = np.zeros((len(shapes) + 1, clusters.labels.max() + 1))
    np.add.at(held, (top[core], clusters.labels[core]), 1)
    fractions = held[:-1] / np.maximum(held.sum(axis=0), 1)
    meant = _meant_clusters(shapes, top, held, fractions)
    own = meant[position]
    # A shape that has no cluster of its own takes part of another's on purpose.
    rivals = np.append(meant.any(axis=1) & (drawing.owners != drawing.owners[position]), True)
    theirs = held[rivals].sum(axis=0)
    misplaced = theirs[own].sum() + held[position, ~own & (theirs > held[position])].sum()
    cuts = misplaced >= max(_CUT_FRACTION * held[:, own].sum(), _CUT_ROWS)
    if isinstance(shape, Line):
        # With a single cluster there is no valley to move to.
        cuts &= held.any(axis=0).sum() > 1
    elif isinstance(shape, Ellipse) and drawing.otherwise is None:
        # Such an ellipse marks a cluster, and nobody drew the border around it.
        cuts = True
    touched = own | (fractions[position] > _CUT_FRACTION)
    return np.flatnonzero(touched).tolist() if cuts and own.any() else []


def _meant_clusters(
    shapes: Sequence[Shape], top: np.ndarray, held: np.ndarray, fractions: np.ndarray
) -> np.ndarray:
    """Mask the clusters that each shape was drawn for, as (shapes, clusters)."""
    meant = (fractions >= _CLAIM) & (fractions == fractions.max(axis=0))
    # A gate on a long tail may clip the core without being meant for it.
    sizes = np.bincount(top[top != OUTSIDE], minlength=len(shapes))
    meant &= (held[:-1].sum(axis=1) >= _CLAIM * sizes)[:, None]
    for position, cluster in enumerate(fractions.argmax(axis=1)):
        least = max(_ELLIPSE_CLAIM, _CLAIM * fractions[:, cluster].max())
        if isinstance(shapes[position], Ellipse) and fractions[position, cluster] >= least:
            meant[position, cluster] = True
    return meant


def _standardised(points: np.ndarray, top: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the points in units of their spread within a shape, with ties broken."""
    points = points - np.median(points, axis=0)
    deviations = points.copy()
    for position in np.unique(top):
        deviations[top == position] -= np.median(points[top == position], axis=0)
    spread = np.quantile(np.abs(deviations), 0.75, axis=0)
    # Rounded values pile up on a grid, every point of which would be a peak.
    gaps = [np.diff(np.unique(column)) for column in points.T]
    steps = np.array([np.median(gap) if len(gap) else 1.0 for gap in gaps])
    return (points + steps * rng.uniform(-0.5, 0.5, points.shape)) / np.maximum(spread, steps)
