"""Locked and kept shapes, compiled into a steep network whose scores are those of their `Locks`."""

from dataclasses import replace

import numpy as np

from demarcate.data.corrections import Affine, ClassShifts
from demarcate.data.inputs import Inputs
from demarcate.data.steps import Encoding, Step
from demarcate.models.member import Member
from demarcate.prediction.lock_network import LockNetwork
from demarcate.sketch import Ellipse, Ellipsoid, Shape
from demarcate.sketch.locks import Locks
from demarcate.starts.drawn.network import joined
from demarcate.starts.drawn.shape_layers import SHARP, Compiler, Frame, least_depth


def compiled(locks: Locks | LockNetwork, inputs: Inputs) -> Member:
    """Return the network of some locks, for a model with these inputs."""
    if isinstance(locks, LockNetwork):
        return locks.member
    sketch = locks.sketch.with_shapes(map(_without_facets, locks.sketch.shapes))
    center, scale = locks.spread.center, locks.spread.scale
    compiler = Compiler(Frame(sketch.features, center, scale, scale), "tanh", SHARP)
    *hidden, (weights, biases) = compiler.layers(
        sketch, locks.weights, least_depth(sketch, locks.weights)
    )
    network, parameters = joined([[*hidden, (weights, biases + locks.offsets)]], "tanh")
    steps = *_beside_corrected(locks.correction, len(inputs.features)), Encoding.of(locks.columns)
    return Member(network, parameters, replace(inputs, steps=(*steps, locks.spread)))


def _without_facets(shape: Shape) -> Shape:
    """Turn an ellipse into an ellipsoid, which is compiled as a curve and not as a polygon."""
    if not isinstance(shape, Ellipse):
        return shape
    covariance = (shape.semi_axes @ shape.semi_axes.T).tolist()
    return Ellipsoid(
        shape.label, shape.features, shape.center, covariance, name=shape.name, within=shape.within
    )


def _beside_corrected(correction: tuple[Step, ...], width: int) -> list[Step]:
    """Return the steps that make of a row the row itself, followed by the corrected row."""
    if not correction:
        return []
    steps: list[Step] = [Encoding.of([*range(width)] * 2)]
    for step in correction:
        if isinstance(step, Affine):
            steps.append(
                Affine(
                    np.append(np.ones(width), step.gains),
                    np.append(np.arange(width), step.sources + width),
                    np.pad(step.crosstalk, (width, 0)),
                    np.pad(step.offsets, (width, 0)),
                )
            )
        else:
            assert isinstance(step, ClassShifts)
            shifts = np.pad(step.shifts, ((0, 0), (width, 0)))
            steps.append(replace(step, sources=step.sources + width, shifts=shifts))
    return steps
