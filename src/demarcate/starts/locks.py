"""Locked shapes as a network that tells which classes a row may have. It serves every model."""

from dataclasses import replace
from itertools import compress

import numpy as np

from demarcate.data.columns import column_positions
from demarcate.data.inputs import Inputs
from demarcate.data.steps import Encoding, Scaling
from demarcate.data.training_set import TrainingSet
from demarcate.errors import DemarcateError
from demarcate.models.member import Member
from demarcate.sketch import Ellipse, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.starts.bound_sketch import BoundSketch
from demarcate.starts.drawn_network import joined
from demarcate.starts.shape_layers import SHARP, Compiler, Frame, coverings, least_depth


def compile_locks(drawing: BoundSketch, inputs: Inputs) -> Member | None:
    """Return the network of the locked shapes, or None if there are none.

    Inside a locked shape its class scores 1 more than any other. A class that cannot grow beyond
    its shapes scores 1 less outside them. `Member.excluded` reads these scores.
    """
    if not drawing.locked.any():
        return None
    shapes = drawing.sketch.shapes
    # A shape that is painted over a locked one takes that part away from it.
    needed = drawing.locked | coverings(shapes)[drawing.locked].any(axis=0)
    kept = [_enclosing(shape) for shape in compress(shapes, needed)]
    scores = np.eye(len(drawing.confined))[drawing.owners] * (1 + drawing.confined)
    scores *= drawing.locked[:, None]
    columns = drawing.columns(Sketch(kept))
    scaling = Scaling(drawing.spread.center[columns], drawing.spread.scale[columns])
    names = [drawing.features[column] for column in columns]
    compiler = Compiler(Frame(names, scaling.center, scaling.scale, scaling.scale), "tanh", SHARP)
    *hidden, (weights, biases) = compiler.layers(kept, scores[needed], least_depth(kept))
    network, parameters = joined([[*hidden, (weights, biases - drawing.confined)]], "tanh")
    encoding = Encoding.of(column_positions(names, inputs.features))
    return Member(network, parameters, replace(inputs, steps=(encoding, scaling)))


def _enclosing(shape: Shape) -> Shape:
    """Enlarge a locked ellipse, so that the polygon which stands for it covers all of it."""
    if not (shape.locked and isinstance(shape, Ellipse)):
        return shape
    # That polygon has the ellipse's area, so its edges cut just under this far into it.
    growth = 1 + (2 * np.pi / SHARP.sides) ** 2 / 23
    return replace(shape, radii=(growth * shape.radii[0], growth * shape.radii[1]))


def compile_kept(kept: Sketch | None, data: TrainingSet, inputs: Inputs) -> Member | None:
    """Return the locks of a sketch in which a fit has locked further shapes, if it has.

    The user did not ask for those, so a sketch that is too large to compile goes without them.
    """
    if kept is None:
        return None
    try:
        return compile_locks(BoundSketch(kept, inputs.features, data.filled()), inputs)
    except DemarcateError:
        return None
