"""A small network that tells which class's shape is nearest, for a sketch without `otherwise`.

These borders are curved, in as many dimensions as there are drawn columns, so they are fitted to
points that the sketch labels instead of being compiled.
"""

from collections import deque

import numpy as np

from demarcate.classifiers.drawing import OUTSIDE, Drawing
from demarcate.classifiers.network_problem import network_problem
from demarcate.classifiers.network_starts import RandomWeights
from demarcate.classifiers.scaling import Scaling
from demarcate.classifiers.training import Run, plan_stages
from demarcate.models.drawn_network import Layers
from demarcate.models.network import Network
from demarcate.rows import Rows
from demarcate.trainers import LBFGS

_WIDTH = 32
_POOL = 40_000
_BATCH = 1500
_ROUNDS = 10
_TOLERATED_ERROR = 0.002


def nearest_shape_layers(
    drawing: Drawing,
    scaling: Scaling,
    activation: str,
    depth: int,
    soft: bool,
    rng: np.random.Generator,
) -> Layers:
    """Return the layers, for inputs that went through `scaling`. A `soft` fit is a rough one."""
    sketch, classes = drawing.sketch, len(drawing.examples.classes)
    columns, (low, high) = drawing.columns(sketch), np.transpose(list(sketch.bounds().values()))
    units = Scaling((low + high) / 2, np.array(list(sketch.units().values())) / 2)
    points = drawing.probes(_BATCH if soft else _POOL, rng)
    if not soft:
        # New rows may fall anywhere: in the drawing, around it, and now and then far away.
        around = rng.uniform(-1.3, 1.3, (_POOL // 2, len(columns)))
        around[::3] *= np.geomspace(1, 30, len(around[::3]))[:, None]
        points[: len(around), columns] = units.center + units.scale * around
        points = rng.permutation(points)

    network = Network.for_classes(len(columns), (_WIDTH,) * depth, classes, activation)
    matters = drawing.shown(points) == OUTSIDE
    inputs, labels = units(points[:, columns]), drawing.labels(points)
    parameters = _imitate(network, inputs, labels, matters, 1e-3 if soft else 1e-6, rng)

    (weights, biases), *middle, output = network.layers(parameters)
    first = np.zeros((len(drawing.features), _WIDTH))
    first[columns] = weights * (scaling.scale[columns] / units.scale)[:, None]
    biases = biases + units(scaling.center[None, columns])[0] @ weights
    if classes == 2:
        output = output[0] * [0, 1], output[1] * [0, 1]
    return [(first, biases), *middle, output]


def _imitate(
    network: Network,
    inputs: np.ndarray,
    labels: np.ndarray,
    matters: np.ndarray,
    l2: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Fit a batch of points; then, round by round, add those that are wrong or nearly so."""
    run, pool = Run(RandomWeights().draw(network, rng), rng), Rows.pack(inputs)
    stages, each = plan_stages([LBFGS(steps=200)], network.default_loss), np.arange(len(inputs))
    chosen = each < _BATCH
    for _ in range(_ROUNDS):
        rows = Rows.pack(inputs[chosen], labels[chosen], dtype=np.float32)
        deque(run.steps(network_problem(network, rows, l2), stages), 0)
        scores = network.scores(run.parameters, pool)
        own, scores[each, labels] = scores[each, labels], -np.inf
        lead = np.where(matters, own - scores.max(axis=1), np.inf)
        if chosen.all() or np.mean(lead < 0) < _TOLERATED_ERROR:
            break
        chosen[np.argsort(np.where(chosen, np.inf, lead))[: _BATCH // 2]] = True
    return run.parameters
