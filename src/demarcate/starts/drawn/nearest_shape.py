"""Layers that give a point the class of the nearest shape, for a sketch without `otherwise`.

The borders between shapes are curved, so the layers are fitted to points that the sketch labels.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag
from sklearn.linear_model import Ridge

from demarcate.data.packed_rows import PackedRows
from demarcate.data.steps import Scaling
from demarcate.models.network import Network
from demarcate.sketch import Shape
from demarcate.starts.drawn.bound_sketch import OUTSIDE, BoundSketch
from demarcate.starts.drawn.shape_layers import Compiler, Layer, Layers
from demarcate.starts.random_weights import RandomWeights
from demarcate.trainers import LBFGS
from demarcate.trainers.loop import trained
from demarcate.trainers.problem import network_problem

_WIDTH = 32
_POOL = 40_000
_BATCH = 1500
_ROUNDS = 10
_TOLERATED_ERROR = 0.002
_LINES_PER_SHAPE = 200
_MOST_LINES_PER_PLANE = 600
_MOST_LINES = 2400
_RIDGE_PENALTY = 1e-3
_MEASURED_POINTS = 12_000


class NearestShape:
    """Fits those layers, for a network with the inputs and activation of `compiler`."""

    def __init__(self, drawing: BoundSketch, compiler: Compiler, rng: np.random.Generator) -> None:
        self.drawing, self.compiler, self.rng = drawing, compiler, rng
        sketch = drawing.sketch
        center, unit = np.zeros(len(drawing.features)), np.ones(len(drawing.features))
        center[drawing.columns(sketch)] = np.mean(list(sketch.bounds().values()), axis=1)
        unit[drawing.columns(sketch)] = list(sketch.units().values())
        # The layers are fitted in units in which the drawing runs from -1 to 1.
        self.units = Scaling(center, unit / 2)

    def rough(self, depth: int) -> Layers:
        """Return a small, smooth network that training can go on with."""
        return self._fitted_to_labels(self.drawing.sample_points(_BATCH, self.rng), depth, l2=1e-3)

    def close(self, depth: int) -> Layers:
        """Return a close fit. For more than two columns, `depth` is at least 3."""
        if len(self.drawing.sketch.features) > 2:
            return self._fitted_to_distances(depth)
        return self._fitted_to_labels(self._probe_points(_POOL), depth, l2=1e-6)

    def _probe_points(self, count: int) -> np.ndarray:
        """Return points near the rows, in and around the drawing, and now and then far away."""
        points = self.drawing.sample_points(count, self.rng)
        columns = self.drawing.columns(self.drawing.sketch)
        around = self.rng.uniform(-1.3, 1.3, (count // 2, len(self.units.scale)))
        around[::3] *= np.geomspace(1, 30, len(around[::3]))[:, None]
        points[: len(around), columns] = (self.units.center + self.units.scale * around)[:, columns]
        return self.rng.permutation(points)

    def _fitted_to_labels(self, points: np.ndarray, depth: int, l2: float) -> Layers:
        """Fit a batch of points; then, round by round, add those that are wrong or nearly so."""
        drawing = self.drawing
        columns = drawing.columns(drawing.sketch)
        inputs, labels = self.units(points)[:, columns], drawing.labels(points)
        classes = len(drawing.data.classes)
        hidden = (_WIDTH,) * depth
        network = Network.for_classes(len(columns), hidden, classes, self.compiler.activation)
        parameters = RandomWeights().draw(network, self.rng)
        pool = PackedRows.pack(inputs)
        each = np.arange(len(inputs))
        chosen = each < _BATCH
        outside = drawing.top_shape(points) == OUTSIDE
        for _ in range(_ROUNDS):
            rows = PackedRows.pack(inputs[chosen], labels[chosen], dtype=np.float32)
            parameters = trained(network_problem(network, rows, l2), parameters, LBFGS(steps=200))
            # A point's margin is its own class's score less the best of the others.
            scores = network.scores(parameters, pool)
            own = scores[each, labels]
            scores[each, labels] = -np.inf
            margins = np.where(outside, own - scores.max(axis=1), np.inf)
            if chosen.all() or np.mean(margins < 0) < _TOLERATED_ERROR:
                break
            worst_first = np.argsort(np.where(chosen, np.inf, margins))
            chosen[worst_first[: _BATCH // 2]] = True
        first, *middle, (weights, biases) = network.layers(parameters)
        if classes == 2:  # The single output is the second class's score, and the first's is 0.
            weights, biases = weights * [0, 1], biases * [0, 1]
        return [self._on_inputs(columns, *first), *middle, (weights, biases)]

    def _fitted_to_distances(self, depth: int) -> Layers:
        """Fit each shape's distance on its own two columns, and let the next layers compare them.

        Labelled points could not fill the space of many columns, but they can fill each plane.
        """
        drawing = self.drawing
        points = self._probe_points(_MEASURED_POINTS)
        planes = defaultdict(list)
        distances = np.empty((len(drawing.owners), len(points)))
        for position, shape in enumerate(drawing.sketch.shapes):
            columns = drawing.columns(shape)
            planes[frozenset(columns)].append(position)
            distances[position] = shape.distance(points[:, columns], self.units.scale[columns])
        # A distance has to be right only where it comes close to being the shortest.
        shortest = distances.min(axis=0)
        closeness = np.where(distances > 0, 1 / (distances - 0.8 * shortest + 0.1), 0)
        sample_weights = (np.where(shortest > 0, 1, 0.3) * closeness) ** 2
        lines, readouts = [], []
        for positions in planes.values():
            shapes = [drawing.sketch.shapes[position] for position in positions]
            columns = drawing.columns(shapes[0])
            inputs = self.units(points)[:, columns]
            count = min(
                _LINES_PER_SHAPE * (1 + len(shapes)),
                _MOST_LINES_PER_PLANE,
                _MOST_LINES // len(planes),
            )
            weights, biases = self._random_lines(shapes, inputs[:count])
            switched = self.compiler.switched(inputs @ weights + biases)
            regression = Ridge(_RIDGE_PENALTY, fit_intercept=False)
            fits = [
                regression.fit(switched, distances[at], sample_weights[at]).coef_
                for at in positions
            ]
            lines.append(self._on_inputs(columns, weights, biases))
            readouts.append(np.column_stack(fits))
        line_weights, line_biases = zip(*lines, strict=True)
        layer = np.hstack(line_weights), np.concatenate(line_biases)
        owners = drawing.owners[np.concatenate([*planes.values()])]
        scores = np.eye(len(drawing.data.classes))[owners]
        return self.compiler.lowest(layer, block_diag(*readouts), scores, depth)

    def _random_lines(self, shapes: Sequence[Shape], inputs: np.ndarray) -> Layer:
        """Return a layer of random lines on a plane, through `inputs` and the outlines."""
        columns, through = self.drawing.columns(shapes[0]), inputs.copy()
        outlines = [
            s.outline()[:, :: 1 if s.features == shapes[0].features else -1] for s in shapes
        ]
        on_outlines = [self.rng.choice(outlines[n % len(shapes)]) for n in range(len(inputs[::2]))]
        through[::2] = (on_outlines - self.units.center[columns]) / self.units.scale[columns]
        # Far from the drawing, distances change slowly.
        remoteness = np.maximum((through**2).sum(axis=1) / 2, 1) ** 0.75
        slopes = self.rng.uniform(2, 24, len(inputs)) / remoteness
        turns = self.rng.uniform(0, 2 * np.pi, len(inputs))
        weights = slopes * np.array([np.cos(turns), np.sin(turns)])
        return weights, -(through * weights.T).sum(axis=1)

    def _on_inputs(self, columns: list[int], weights: np.ndarray, biases: np.ndarray) -> Layer:
        """Rewrite a layer on some columns in the drawing's units for the network's own inputs."""
        frame, full = self.compiler.frame, np.zeros((len(self.units.scale), len(biases)))
        full[columns] = weights
        shift = self.units(frame.center[None])[0] @ full
        return full * (frame.scale / self.units.scale)[:, None], biases + shift
