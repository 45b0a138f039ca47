"""Shapes compiled into layers: a unit for each edge, then one for each convex piece.

An edge's unit is on outside the edge. A piece's unit is on where none of its edges' units is.
Further layers are the gates of the sketch's `Circuit`, if shapes overlap, nest or are combined.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit

from demarcate.models.network import Network
from demarcate.sketch import Box, Ellipsoid, Shape, Sketch
from demarcate.starts.drawn.circuit import Circuit, Gates, check_size
from demarcate.starts.drawn.faces import Faces, faces_of, piece_count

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
    steepness : float
        The input of a piece's unit at the middle of the piece.
    sides : int
        The number of edges that stand for an ellipse.
    """

    blur: float
    margin: float
    overlap: float
    steepness: float
    sides: int


# The margin gives a shape the points on its outline, which whole-numbered data is full of.
SHARP = Sharpness(blur=1e-7, margin=40, overlap=40, steepness=60, sides=64)
# A box's end is often a value of the data, rounded to seven digits, and its edges do not slant.
_SHARP_BOX = SHARP._replace(blur=1e-10)
SOFT = Sharpness(blur=0.2, margin=0, overlap=2, steepness=4, sides=10)

_FEWEST_POINTS = 10
# The fraction of the rows that an edge may blur, and how much narrower it may get for that.
_BLURRED, _NARROWEST = 0.02, 0.01


class Frame(NamedTuple):
    """The network's inputs, (x − center) / scale, and the spread of each column's values."""

    features: list[str]
    center: np.ndarray
    scale: np.ndarray
    spread: np.ndarray


class _Piece(NamedTuple):
    """A convex piece's edge units, and their total at its middle and on its outline."""

    weights: np.ndarray
    biases: np.ndarray
    levels: tuple[float, float]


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
    """Turns shapes into layers for one kind of network.

    Given `rows` in the data's units, edges are made narrow enough to blur only a few of them.
    """

    frame: Frame
    activation: str
    sharpness: Sharpness
    rows: np.ndarray | None = None

    def __post_init__(self) -> None:
        Network((1, 1), self.activation)  # Refuses an unknown activation.

    def layers(self, sketch: Sketch, scores: np.ndarray, depth: int) -> Layers:
        """Return `depth` hidden layers, and an output that is ``scores[s]`` where shape s shows.

        The output is zero outside all shapes. `depth` is at least `least_depth`.
        """
        rows = np.empty((0, len(self.frame.features))) if self.rows is None else self.rows
        masks, pieces = sketch.masks(rows, self.frame.features), []
        for shape, parent in zip(sketch.shapes, sketch.parents, strict=True):
            pieces += self._pieces(shape, rows if parent is None else rows[masks[:, parent]])
        weights, biases, levels = zip(*pieces, strict=True)
        sizes = [len(edges) for edges in biases]
        check_size(sum(sizes) * len(sizes))
        edges = np.hstack(weights), np.concatenate(biases)
        logic, shown = _circuit(sketch, scores).layers()
        return self._cells([edges], sizes, levels, logic, shown @ scores, depth)

    def lowest(self, first: Layer, values: np.ndarray, scores: np.ndarray, depth: int) -> Layers:
        """Return layers whose output is ``scores[v]`` where value v is the lowest.

        The values are ``self.switched(sums) @ values``, for the sums of the layer `first`.
        """
        count = values.shape[1]
        check_size(len(values) * count**2)
        own, rival = np.nonzero(~np.eye(count, dtype=bool))
        higher = (values[:, own] - values[:, rival]) / self.sharpness.blur, np.zeros(len(own))
        levels = [(0, 0.5)] * count
        return self._cells([first, higher], [count - 1] * count, levels, [], scores, depth)

    def _cells(
        self,
        below: Layers,
        sizes: Sequence[int],
        levels: Sequence[tuple[float, float]],
        logic: list[Gates],
        scores: np.ndarray,
        depth: int,
    ) -> Layers:
        """Add a unit for each run of `sizes` units below, on where none is, and then the gates."""
        # A soft unit leaks a little outside its piece, and the leaks of many must stay small.
        steepness = self.sharpness.steepness + np.log(max(len(sizes) / 4, 1))
        # A rectifier is lifted so that it, too, gives half as much on the outline as in the middle.
        lift = 0 if self._levels_off else steepness - 2
        top, (middle, outline) = (
            float(self.switched(np.array(steepness + lift))),
            np.transpose(levels),
        )
        slopes = steepness / (outline - middle)
        passing = [Gates(np.eye(len(scores)), np.ones(len(scores)))] * depth
        hidden = [
            *below,
            (-np.repeat(np.diag(slopes), sizes, axis=0), slopes * outline + lift),
            *(
                (2 * steepness / top * w, lift + steepness * (1 - 2 * n))
                for w, n in logic + passing
            ),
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

    def _pieces(self, shape: Shape, rows: np.ndarray) -> list[_Piece]:
        features, center, scale, spread = self.frame
        columns = [features.index(name) for name in shape.features]
        center, unit, pieces = center[columns], spread[columns], []
        if isinstance(shape, Ellipsoid) and self.sharpness == SHARP:
            found = [self._ellipsoid(shape, center, unit)]
        else:
            points, sides = (rows[:, columns] - center) / unit, self.sharpness.sides
            is_exact = isinstance(shape, Box) and self.sharpness == SHARP
            own = replace(self, sharpness=_SHARP_BOX) if is_exact else self
            found = [own._convex(faces, points) for faces in faces_of(shape, center, unit, sides)]
        for piece in found:
            weights = np.zeros((len(features), len(piece.biases)))
            weights[columns] = piece.weights * (scale / spread)[columns, None]
            middle, outline = piece.levels
            # An ellipsoid's unit is on outside it. It is so steep that a rectifier grows without
            # bound, which does no harm in a gate that only asks for it to be off.
            middle = 2 * outline - middle if isinstance(shape, Ellipsoid) else middle
            pieces.append(_Piece(weights, piece.biases, (middle, outline)))
        return pieces

    def _convex(self, faces: Faces, points: np.ndarray) -> _Piece:
        normals, midpoints, sizes, cuts, closed, middle = faces
        depths = ((midpoints - middle) * normals).sum(axis=1)
        width = self.sharpness.blur * np.clip(np.average(depths, weights=sizes), 1e-6, 1)
        if len(points) >= _FEWEST_POINTS:
            distances = abs(points @ normals.T - (midpoints * normals).sum(axis=1))
            width = np.clip(np.quantile(distances, _BLURRED, axis=0), width * _NARROWEST, width)
        slopes = normals.T / width
        offsets = -(midpoints * slopes.T).sum(axis=1)
        margins = np.where(closed, 1, -1) * self.sharpness.margin
        offsets -= np.where(cuts, self.sharpness.overlap, margins)
        # Soft edges reach into each other, so the level of the outline has to be measured.
        places = midpoints + (np.minimum(margins, 0) * width)[:, None] * normals
        totals = self.switched(np.vstack([middle, places]) @ slopes + offsets).sum(axis=1)
        outline = np.average(totals[1:], weights=sizes * np.where(cuts, 1e-3, 1))
        return _Piece(slopes, offsets, (totals[0], max(outline, totals[0] + 0.4)))

    def _ellipsoid(self, shape: Ellipsoid, center: np.ndarray, unit: np.ndarray) -> _Piece:
        """Return units whose total is the squared distance from the center, up to scale and shift.

        Flat faces would have to be too many. Along each semi-axis, two mirrored sigmoids add up to
        a parabola where they bend, and so do rectifiers that set in at even steps.
        """
        inverse = np.linalg.pinv(shape.semi_axes / unit[:, None])
        slope, knots = (0.03, np.zeros(1)) if self._levels_off else (1e3, np.arange(0.5, 16) / 16)
        directions = np.repeat(np.vstack([inverse, -inverse]), len(knots), axis=0)
        weights, middle = slope * directions.T, (shape.center - center) / unit
        offsets = -2 - slope * np.tile(knots, 2 * len(inverse))
        surface = shape.semi_axes[:, 0] / unit
        low, high = self.switched(np.outer([0, 1], surface) @ weights + offsets).sum(axis=1)
        return _Piece(weights, offsets - middle @ weights, (high - 1e-4 * (high - low), high))


def least_depth(sketch: Sketch, scores: np.ndarray) -> int:
    """Return the number of hidden layers that `Compiler.layers` needs."""
    return 2 + _circuit(sketch, scores).depth


def _circuit(sketch: Sketch, scores: np.ndarray) -> Circuit:
    wanted = np.flatnonzero(scores.any(axis=1)).tolist()
    return Circuit(sketch, [piece_count(shape) for shape in sketch.shapes], wanted)


def side_by_side(parts: Sequence[Layers]) -> Layers:
    """Join networks of one depth into one that adds up their scores."""
    first, *middle, last = (list(zip(*layer, strict=True)) for layer in zip(*parts, strict=True))
    return [
        (np.hstack(first[0]), np.concatenate(first[1])),
        *((block_diag(*weights), np.concatenate(biases)) for weights, biases in middle),
        (np.vstack(last[0]), np.sum(last[1], axis=0)),
    ]
