"""A network's start from a sketch, and the problem of refining it.

The network is up to four networks side by side, whose scores add up: guards, which hold the locked
shapes; the shapes; a small net for the nearest shape, if there is no `otherwise`; and spare units.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from demarcate.classifiers.drawing import OUTSIDE, Drawing, with_imagined_rows
from demarcate.classifiers.examples import Examples
from demarcate.classifiers.network_problem import network_problem
from demarcate.classifiers.network_starts import RandomWeights
from demarcate.classifiers.scaling import Scaling
from demarcate.classifiers.trainable import Start
from demarcate.classifiers.training import Problem, Run, plan_stages
from demarcate.models import drawn_network
from demarcate.models.drawn_network import (
    SHARP,
    Compiler,
    Finish,
    Frame,
    Layers,
    coverings,
    least_depth,
    side_by_side,
)
from demarcate.models.network import Network
from demarcate.objective import Penalty
from demarcate.rows import Rows
from demarcate.trainers import LBFGS

# The score that a shape gives its class, and one that no training will outweigh.
_SCORE = 8.0
_LOCKED_SCORE = 1e4
_PULL_PROBES = 1000
_STIFFNESS = 0.3
_NEAREST_WIDTH = 32
_NEAREST_PROBES = 40_000
_NEAREST_BATCH = 1500
_NEAREST_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class DrawnNetwork:
    """Makes networks from a drawing."""

    drawing: Drawing
    scaling: Scaling
    activation: str

    def start(self, spare: tuple[int, ...], soft: bool, rng: np.random.Generator) -> Start:
        """Return the drawing as a network: with steep edges, or `soft` ones that can learn."""
        drawing, shapes = self.drawing, self.drawing.sketch.shapes
        classes = np.eye(len(drawing.examples.classes))
        depth = max(least_depth(shapes), len(spare))
        # Made first, since it also refuses an unknown activation.
        extra = Network(
            (len(drawing.features), *(spare + spare[-1:] * depth)[:depth], len(classes)),
            self.activation,
        )

        scores = _SCORE * classes[drawing.owners]
        parts = []
        if drawing.otherwise is None and len(drawing.sketch.labels) > 1:
            parts.append(self._nearest(depth, soft, rng))
            scores *= 0.5 if soft else _LOCKED_SCORE / _SCORE / 10
        finish = drawn_network.SOFT if soft else SHARP
        parts.insert(0, self._compiler(finish).layers(shapes, scores, depth))
        if len(parts) == 1:
            parts[0][-1][1][
                drawing.otherwise if drawing.otherwise is not None else drawing.owners[0]
            ] += _SCORE / 2
        parts = self._guards(depth) + parts
        anchors = list(parts)
        if spare:
            parts.append(extra.layers(RandomWeights().draw(extra, rng)))
            anchors.append(extra.layers(np.zeros(extra.size)))
            parts[-1][-1] = anchors[-1][-1]
        return Start(*_joined(parts, self.activation), anchor=_joined(anchors, self.activation)[1])

    def problem(
        self, start: Start, rows: Rows, l2: float, pull: float, rng: np.random.Generator
    ) -> Problem:
        """Return the problem of refining `start`, with the drawing worth `pull` rows."""
        network = start.model
        assert isinstance(network, Network)
        if pull and rows.count:
            probes = self.drawing.probes(_PULL_PROBES, rng)
            weights = np.full(len(probes), pull / len(probes))
            rows = with_imagined_rows(
                rows, self.scaling(probes), self.drawing.labels(probes), weights
            )
        problem = network_problem(network, rows, l2)
        anchor = start.parameters if start.anchor is None else start.anchor
        decay = np.where(anchor != 0, _STIFFNESS / max(rows.weight, 1), problem.penalty.decay)
        free, layers = problem.free, network.layers(problem.free)
        for guards in self._guards(len(layers) - 1):
            for (weights, biases), (onward, _), (_, own) in zip(
                layers, layers[1:], guards, strict=False
            ):
                weights[:, : len(own)] = biases[: len(own)] = onward[: len(own)] = False
        return replace(problem, penalty=Penalty(decay * free, anchor.copy()))

    def _compiler(self, finish: Finish) -> Compiler:
        drawing, scaling = self.drawing, self.scaling
        frame = Frame(drawing.features, scaling.center, scaling.scale, drawing.spread.scale)
        return Compiler(frame, self.activation, finish)

    def _guards(self, depth: int) -> list[Layers]:
        """Return steep units that decide wherever a locked shape has the say, if any is locked."""
        drawing, shapes = self.drawing, self.drawing.sketch.shapes
        if not drawing.locked.any():
            return []
        needed = drawing.locked | coverings(shapes)[drawing.locked].any(axis=0)
        scores = np.eye(len(drawing.confined))[drawing.owners] * (1 + drawing.confined)
        scores *= _LOCKED_SCORE * drawing.locked[:, None]
        kept = [shape for shape, keep in zip(shapes, needed, strict=True) if keep]
        *hidden, (weights, biases) = self._compiler(SHARP).layers(kept, scores[needed], depth)
        return [[*hidden, (weights, biases - _LOCKED_SCORE * drawing.confined)]]

    def _nearest(self, depth: int, soft: bool, rng: np.random.Generator) -> Layers:
        """Return a small network that has learnt which class's shape is nearest.

        These borders are curved, in up to as many dimensions as there are drawn columns, so they
        are fitted. Each round adds the points that the last one got wrong or nearly wrong.
        """
        drawing, columns = self.drawing, self.drawing.columns(self.drawing.sketch)
        low, high = np.transpose(list(drawing.sketch.bounds().values()))
        units = Scaling((low + high) / 2, np.array(list(drawing.sketch.units().values())) / 2)
        count = _NEAREST_BATCH if soft else _NEAREST_PROBES
        points = drawing.probes(count, rng)
        if not soft:
            around = rng.uniform(-1.3, 1.3, (count // 2, len(columns)))
            around[::3] *= np.geomspace(1, 30, len(around[::3]))[:, None]
            points[: len(around), columns] = units.center + units.scale * around
            points = rng.permutation(points)
        inputs, labels = units(points[:, columns]), drawing.labels(points)
        classes = len(drawing.examples.classes)
        network = Network.for_classes(
            len(columns), (_NEAREST_WIDTH,) * depth, classes, self.activation
        )
        run, everything = Run(RandomWeights().draw(network, rng), rng), Rows.pack(inputs)
        open_ground = np.full(count, True) if soft else drawing.shown(points) == OUTSIDE
        chosen = np.arange(count) < _NEAREST_BATCH
        for _ in range(1 if soft else _NEAREST_ROUNDS):
            rows = Rows.pack(inputs[chosen], labels[chosen], dtype=np.float32)
            problem = network_problem(network, rows, 1e-3 if soft else 1e-6)
            deque(run.steps(problem, plan_stages([LBFGS(steps=150)], network.default_loss)), 0)
            scores = network.scores(run.parameters, everything)
            own = scores[np.arange(count), labels]
            scores[np.arange(count), labels] = -np.inf
            lead = np.where(open_ground & ~chosen, own - scores.max(axis=1), np.inf)
            if np.sum(lead < 0) < 0.001 * open_ground.sum():
                break
            chosen[np.argsort(lead)[: _NEAREST_BATCH // 2]] = True

        (weights, biases), *middle, (last, offsets) = network.layers(run.parameters)
        first = np.zeros((len(drawing.features), _NEAREST_WIDTH))
        first[columns] = weights * (self.scaling.scale[columns] / units.scale)[:, None]
        biases = biases + units(self.scaling.center[None, columns])[0] @ weights
        if classes == 2:
            last, offsets = last * [0, 1], offsets * [0, 1]
        return [(first, biases), *middle, (last, offsets)]


def _joined(parts: list[Layers], activation: str) -> tuple[Network, np.ndarray]:
    """Return the network of some parts side by side, and its parameters."""
    *hidden, (weights, biases) = side_by_side(parts)
    widths = tuple(len(units) for _, units in hidden)
    network = Network.for_classes(len(hidden[0][0]), widths, len(biases), activation)
    output = (np.diff(weights), np.diff(biases)) if len(biases) == 2 else (weights, biases)
    return network, np.concatenate([np.append(*layer) for layer in (*hidden, output)])


def overruled(drawing: Drawing) -> Examples:
    """Return the labelled examples, with the drawing's label wherever a lock decides.

    Such rows cannot be put right, and trying would bend the rest of the boundary.
    """
    examples = drawing.examples.labelled()
    if not drawing.locked.any():
        return examples
    fixed = np.append(drawing.locked, False)[drawing.shown(examples.X)]
    fixed |= drawing.confined[examples.labels]
    return replace(examples, labels=np.where(fixed, drawing.labels(examples.X), examples.labels))
