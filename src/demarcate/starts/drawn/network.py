"""A network's start from a sketch, and the problem of refining it.

The network is up to three networks side by side, whose scores add up: one for the shapes, one for
the nearest shape's class if there is no `otherwise`, and the extra units.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from demarcate.data.packed_rows import PackedRows
from demarcate.data.sampling import sample_rows, sampled
from demarcate.data.steps import Scaling
from demarcate.errors import DemarcateError
from demarcate.models.network import Network
from demarcate.models.objective import Penalty
from demarcate.problems import Option, Phrase
from demarcate.starts.base import InitialModel, Start, StartRequest
from demarcate.starts.drawn.bound_sketch import BoundSketch, with_pseudo_observations
from demarcate.starts.drawn.nearest_shape import NearestShape
from demarcate.starts.drawn.planning import Planned
from demarcate.starts.drawn.shape_layers import (
    SHARP,
    SOFT,
    Compiler,
    Frame,
    Layers,
    Sharpness,
    least_depth,
    side_by_side,
)
from demarcate.starts.random_weights import RandomWeights
from demarcate.trainers.problem import TrainingProblem, network_problem

# What a shape adds to its class's score: normally, and where it must beat the nearest-shape layers.
_SCORE = 6.0
_DECISIVE_SCORE = 1e3
_PSEUDO_OBSERVATIONS = 600, 3000
_AUTOMATIC_PULL = 10.0, 300.0
_MOST_CHECKED_ROWS = 2000
# How much more firmly drawn weights are held to their start than extra ones to zero.
_STIFFNESS = 4.0


@dataclass(eq=False, repr=False)
class DrawnNetwork(Start):
    """The start of a network whose `init` is a sketch: units for its edges and shapes."""

    family = "network"

    planned: Planned

    def models(self, request: StartRequest, rng: np.random.Generator) -> Iterator[InitialModel]:
        """Yield the sketch as a network: with soft edges for training, or else steep ones."""
        if request.trains and not request.data.counts.any():
            raise DemarcateError(
                "A network learns from labelled rows, and there are none.",
                "A mixture of Gaussians needs no labels.",
                Phrase("Or keep the drawing as it is with {}.", Option("trainer", [])),
            )
        builder = self._builder(request)
        extra = request.hidden() if request.trains else request.hidden(default=())
        while True:
            yield builder.start(extra, request.trains, rng)

    def constrain(
        self,
        problem: TrainingProblem,
        initial: InitialModel,
        request: StartRequest,
        rng: np.random.Generator,
    ) -> TrainingProblem:
        """Regularise the network toward the sketch, and keep the drawn units' connections."""
        builder, pull = self._builder(request), request.settings.pull
        pull = automatic_pull(builder.drawing) if pull == "auto" else float(pull)
        return builder.problem(initial, problem.rows, problem.penalty.decay.max(), pull, rng)

    def _builder(self, request: StartRequest) -> "_Builder":
        drawing = BoundSketch(self.planned.plan.sketch, request.inputs.features, request.data)
        return _Builder(drawing, request.inputs.scaling, request.settings.activation)


@dataclass(frozen=True, eq=False)
class _Builder:
    """Makes networks from a sketch."""

    drawing: BoundSketch
    scaling: Scaling
    activation: str

    def start(self, extra: tuple[int, ...], soft: bool, rng: np.random.Generator) -> InitialModel:
        """Return the network. Its anchor is the same with the extra units' parameters at zero."""
        drawing, sketch = self.drawing, self.drawing.sketch
        classes = np.eye(len(drawing.data.classes))
        by_nearest = drawing.otherwise is None and len(sketch.labels) > 1
        compares = by_nearest and not soft and len(sketch.features) > 2
        score = _SCORE if not by_nearest else _SCORE / 2 if soft else _DECISIVE_SCORE
        compiler = self._compiler(SOFT if soft else SHARP)
        scores = np.zeros((len(sketch.shapes), len(classes)))
        scores[drawing.places] = score * classes[drawing.owners]
        depth = max(3 if compares else least_depth(sketch, scores), len(extra))
        shapes = compiler.layers(sketch, scores, depth)
        parts = [shapes]
        if by_nearest:
            nearest = NearestShape(drawing, compiler, rng)
            parts.append(nearest.rough(depth) if soft else nearest.close(depth))
        else:
            _, biases = shapes[-1]
            biases[drawing.owners[0] if drawing.otherwise is None else drawing.otherwise] += (
                score / 2
            )
        anchors = list(parts)
        if extra:
            widths = (extra + extra[-1:] * depth)[:depth]
            free = Network((len(drawing.features), *widths, len(classes)), self.activation)
            *hidden, _ = free.layers(RandomWeights().draw(free, rng))
            anchors.append(free.layers(np.zeros(free.size)))
            parts.append([*hidden, anchors[-1][-1]])
        return InitialModel(
            *joined(parts, self.activation), anchor=joined(anchors, self.activation)[1]
        )

    def problem(
        self,
        start: InitialModel,
        rows: PackedRows,
        l2: float,
        pull: float,
        rng: np.random.Generator,
    ) -> TrainingProblem:
        """Return the problem of refining `start`, with the drawing worth `pull` rows."""
        network = start.model
        assert isinstance(network, Network)
        if pull and rows.count:
            # The pseudo-observations must not make the penalty weigh more against the real ones.
            l2 *= rows.weight / (rows.weight + pull)
            rows = self._with_pseudo_observations(rows, pull, rng)
        problem = network_problem(network, rows, l2)
        anchor = start.parameters.copy() if start.anchor is None else start.anchor
        free, drawn = network.layers(problem.free), network.layers(anchor != 0)
        # Drawn units get no new connections. They are so steep that a new one would overfit.
        for (weights, _), ((inward, _), (onward, _)) in zip(
            free[1:-1], pairwise(drawn), strict=False
        ):
            weights[inward.any(axis=0)] = onward[inward.any(axis=0)]
        decay = np.where(anchor != 0, _STIFFNESS * l2, problem.penalty.decay)
        return replace(problem, penalty=Penalty(decay * problem.free, anchor), pull=pull)

    def _with_pseudo_observations(
        self, rows: PackedRows, pull: float, rng: np.random.Generator
    ) -> PackedRows:
        """Add pseudo-observations that the sketch labels, except near rows that contradict it."""
        drawing, scaling = self.drawing, self.scaling
        points = drawing.sample_points(int(np.clip(10 * pull, *_PSEUDO_OBSERVATIONS)), rng)
        labels = drawing.labels(points)
        picks = sample_rows(rows.count, _MOST_CHECKED_ROWS, rng)
        inputs, truth, _ = rows.unpack(picks)
        checked = inputs * scaling.scale + scaling.center
        nearest = pairwise_distances_argmin(drawing.spread(points), drawing.spread(checked))
        kept = (drawing.labels(checked) == truth)[nearest] | (truth[nearest] == labels)
        weights = np.full(kept.sum(), pull / len(points))
        return with_pseudo_observations(rows, scaling(points[kept]), labels[kept], weights)

    def _compiler(self, sharpness: Sharpness) -> Compiler:
        drawing, scaling = self.drawing, self.scaling
        frame = Frame(drawing.features, scaling.center, scaling.scale, drawing.spread.scale)
        # The edges of nested gates lie in narrow valleys, and their blurs would add up.
        is_fine = sharpness is SOFT and not drawing.sketch.is_unnested
        rows = drawing.data.X[sampled(drawing.data.order, _MOST_CHECKED_ROWS)]
        return Compiler(frame, self.activation, sharpness, rows if is_fine else None)


def automatic_pull(drawing: BoundSketch) -> float:
    """Return how many rows the sketch is worth, which is more if few labels contradict it."""
    data = drawing.data.labelled()
    known = sampled(data.order, _MOST_CHECKED_ROWS)
    mistakes = np.sum(drawing.labels(data.X[known]) != data.labels[known])
    error = (mistakes + 1) / (len(known) + 2)
    return float(np.clip(0.15 / error**2, *_AUTOMATIC_PULL))


def joined(parts: list[Layers], activation: str) -> tuple[Network, np.ndarray]:
    """Return the network of some parts side by side, and its parameters."""
    *hidden, (weights, biases) = side_by_side(parts)
    widths = tuple(len(units) for _, units in hidden)
    network = Network.for_classes(len(hidden[0][0]), widths, len(biases), activation)
    output = (np.diff(weights), np.diff(biases)) if len(biases) == 2 else (weights, biases)
    return network, np.concatenate([np.append(*layer) for layer in (*hidden, output)])
