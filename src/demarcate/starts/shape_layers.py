"""Shapes compiled into layers: a unit for each edge, then one for each convex piece.

An edge's unit is on outside the edge. A piece's unit is on where none of its edges' units is.
Where shapes of different classes overlap, a third layer turns off the pieces that are painted over.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from demarcate.data.classes import label_key
from demarcate.limits import MAX_PARAMETERS, check_limit
from demarcate.models.network import Network
from demarcate.sketch import Ellipse, Polygon, Shape

#: Weights (inputs, units) and biases (units,).
Layer = tuple[np.ndarray, np.ndarray]
#: The last layer gives a score for every class.
Layers = list[Layer]


class Sharpness(NamedTuple):
    """How sharply shapes are compiled.

    Attributes
    ----------
    blur : float
        The width of an edge, relative to that of its piece.
    margin, overlap : float
        How many such widths the outline, and the cuts between pieces, are moved outward.
    gain : float
        The input of a piece's unit at the middle of the piece.
    sides : int
        The number of edges that stand for an ellipse.
    """

    blur: float
    margin: float
    overlap: float
    gain: float
    sides: int


# The margin gives a shape the points on its outline, which whole-numbered data is full of.
SHARP = Sharpness(blur=1e-7, margin=40, overlap=40, gain=60, sides=64)
SOFT = Sharpness(blur=0.2, margin=0, overlap=2, gain=4, sides=10)


class Frame(NamedTuple):
    """The network's inputs, (x − center) / scale, and the spread of each column's values."""

    features: list[str]
    center: np.ndarray
    scale: np.ndarray
    spread: np.ndarray


class _Switch(NamedTuple):
    """(activation(slope · z + shift) − low) / span is 0 far below z = 0, and ½ near it."""

    slope: float
    shift: float
    low: float
    span: float


_SWITCHES = {
    "tanh": _Switch(0.5, 0, -1, 2),
    "sigmoid": _Switch(1, 0, 0, 1),
    "relu": _Switch(1, 2, 0, 4),
    "silu": _Switch(1, 2, 0, 4),
}


@dataclass(frozen=True)
class Compiler:
    """Turns shapes into layers for one kind of network."""

    frame: Frame
    activation: str
    sharpness: Sharpness

    def __post_init__(self) -> None:
        Network((1, 1), self.activation)  # Refuses an unknown activation.

    def layers(self, shapes: Sequence[Shape], scores: np.ndarray, depth: int) -> Layers:
        """Return `depth` hidden layers, and an output that is ``scores[s]`` where shape s shows.

        The output is zero outside all shapes. `depth` is at least `least_depth(shapes)`.
        """
        pieces = [(s, *piece) for s, shape in enumerate(shapes) for piece in self._pieces(shape)]
        owners, weights, biases, levels = zip(*pieces, strict=True)
        sizes = [len(edges) for edges in biases]
        _check_size(sum(sizes) * len(sizes))

        edges = np.hstack(weights), np.concatenate(biases)
        covered = coverings(shapes)[np.ix_(owners, owners)].T
        return self._cells([edges], sizes, levels, covered, scores[list(owners)], depth)

    def lowest(self, first: Layer, values: np.ndarray, scores: np.ndarray, depth: int) -> Layers:
        """Return layers whose output is ``scores[v]`` where value v is the lowest.

        The values are ``self.switched(sums) @ values``, for the sums of the layer `first`.
        """
        count = values.shape[1]
        _check_size(len(values) * count**2)
        own, rival = np.nonzero(~np.eye(count, dtype=bool))
        higher = (values[:, own] - values[:, rival]) / self.sharpness.blur, np.zeros(len(own))
        levels, covered = [(0, 0.5)] * count, np.zeros((count, count))
        return self._cells([first, higher], [count - 1] * count, levels, covered, scores, depth)

    def _cells(
        self,
        below: Layers,
        sizes: Sequence[int],
        levels: Sequence[tuple[float, float]],
        covered: np.ndarray,
        scores: np.ndarray,
        depth: int,
    ) -> Layers:
        """Add a unit for each run of `sizes` units below, which is on where none of them is."""
        # A soft unit leaks a little outside its piece, and the leaks of many must stay small.
        gain = self.sharpness.gain + np.log(max(len(sizes) / 4, 1))
        # A rectifier is lifted so that it, too, gives half as much on the outline as in the middle.
        lift = 0 if self._levels_off else gain - 2
        top, (middle, outline) = float(self.switched(np.array(gain + lift))), np.transpose(levels)
        steepness = gain / (outline - middle)
        passing = 2 * gain / top * np.eye(len(sizes)), np.full(len(sizes), lift - gain)
        hidden = [
            *below,
            (-np.repeat(np.diag(steepness), sizes, axis=0), steepness * outline + lift),
            (passing[0] - 2 * gain / top * covered, passing[1]),
            *[passing] * depth,
        ]
        return self._for_activation([*hidden[:depth], (scores / top, 0 * scores[0])])

    @property
    def _levels_off(self) -> bool:
        return self.activation in ("tanh", "sigmoid")

    def switched(self, sums: np.ndarray) -> np.ndarray:
        """Return the activation as a step from 0 to 1. Rectifiers keep rising past 1."""
        if self._levels_off:
            return expit(sums)
        return (sums + 2) / 4 * (sums > -2 if self.activation == "relu" else expit(sums + 2))

    def _for_activation(self, ideal: Layers) -> Layers:
        """Rewrite layers of `switched` units as layers of the plain activation."""
        slope, shift, low, span = _SWITCHES[self.activation]
        first, *later = ideal
        *hidden, output = first, *((w / span, b - low / span * w.sum(axis=0)) for w, b in later)
        return [*((slope * w, slope * b + shift) for w, b in hidden), output]

    def _pieces(self, shape: Shape) -> list[tuple[np.ndarray, np.ndarray, tuple[float, float]]]:
        """Return each piece's edge units, and their total at its middle and on its outline."""
        features, center, scale, spread = self.frame
        columns = [features.index(name) for name in shape.features]
        pieces = []
        for path, cuts in _convex_paths(shape, self.sharpness.sides):
            path = (path - center[columns]) / spread[columns]
            along = np.diff(path, axis=0)
            lengths = np.hypot(*along.T)
            normals = along[:, ::-1] * [1, -1] / lengths[:, None]
            midpoints = path[:-1] + along / 2
            middle = midpoints.mean(axis=0) if len(along) > 1 else midpoints[0] - normals[0]
            depths = ((midpoints - middle) * normals).sum(axis=1)
            width = self.sharpness.blur * np.clip(np.average(depths, weights=lengths), 1e-6, 1)
            slopes = normals.T / width
            offsets = -(midpoints * slopes.T).sum(axis=1)
            offsets -= np.where(cuts, self.sharpness.overlap, self.sharpness.margin)

            # Soft edges reach into each other, so the level of the outline has to be measured.
            totals = self.switched(np.vstack([middle, midpoints]) @ slopes + offsets).sum(axis=1)
            outline = np.average(totals[1:], weights=lengths * np.where(cuts, 1e-3, 1))
            weights = np.zeros((len(features), len(offsets)))
            weights[columns] = slopes * (scale / spread)[columns, None]
            pieces.append((weights, offsets, (totals[0], max(outline, totals[0] + 0.4))))
        return pieces


def _check_size(weights: int) -> None:
    advice = "Use fewer or simpler shapes, name an `otherwise` class, or fit a mixture."
    check_limit(weights, MAX_PARAMETERS, "weights for the sketch", advice)


def _convex_paths(shape: Shape, sides: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return paths with a convex piece on their left, and which of their edges are cuts."""
    if isinstance(shape, Polygon):
        paths = [np.vstack([piece, piece[:1]]) for piece in shape.convex_pieces()]
        edges = [[(*a, *b) for a, b in pairwise(path)] for path in paths]
        backward = {(*edge[2:], *edge[:2]) for piece in edges for edge in piece}
        cuts = [np.array([edge in backward for edge in piece]) for piece in edges]
        return list(zip(paths, cuts, strict=True))
    path = shape.outline()
    if isinstance(shape, Ellipse):
        turns, step = np.linspace(0, 2 * np.pi, sides + 1, retstep=True)
        same_area = np.sqrt(step / np.sin(step))
        circle = same_area * np.column_stack([np.cos(turns), np.sin(turns)])
        path = shape.center + circle @ shape.semi_axes.T
    return [(path, np.zeros(len(path) - 1, bool))]


def coverings(shapes: Sequence[Shape]) -> np.ndarray:
    """Return a matrix that says whether shape j may be painted over part of shape i."""
    features = list({name: None for shape in shapes for name in shape.features})
    low, high = np.full((2, len(shapes), len(features)), [[[-np.inf]], [[np.inf]]])
    for s, shape in enumerate(shapes):
        if isinstance(shape, Polygon | Ellipse):
            columns = [features.index(name) for name in shape.features]
            low[s, columns], high[s, columns] = shape.bounds()
    meet = np.array(
        [((low <= top) & (high >= end)).all(1) for end, top in zip(low, high, strict=True)]
    )
    labels = np.array([label_key(shape.label) for shape in shapes], dtype=object)
    return np.triu(meet & (labels[:, None] != labels))


def least_depth(shapes: Sequence[Shape]) -> int:
    """Return the number of hidden layers that the shapes need."""
    return 3 if coverings(shapes).any() else 2


def side_by_side(parts: Sequence[Layers]) -> Layers:
    """Join networks of one depth into one that adds up their scores."""
    first, *middle, last = (list(zip(*layer, strict=True)) for layer in zip(*parts, strict=True))
    return [
        (np.hstack(first[0]), np.concatenate(first[1])),
        *((block_diag(*weights), np.concatenate(biases)) for weights, biases in middle),
        (np.vstack(last[0]), np.sum(last[1], axis=0)),
    ]
