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
from demarcate.sketch import Ellipse, Or, Shape
from demarcate.sketch.sketch import Sketch
from demarcate.starts.drawn.bound_sketch import BoundSketch
from demarcate.starts.drawn.circuit import coverings
from demarcate.starts.drawn.network import joined
from demarcate.starts.drawn.shape_layers import SHARP, Compiler, Frame, least_depth


def compile_locks(drawing: BoundSketch, inputs: Inputs) -> Member | None:
    """Return the network of the locked shapes, or None if there are none.

    Inside a locked shape its class scores 1 more than any other. A class that cannot grow beyond
    its shapes, or beyond their locked parents, scores 1 less outside them. `Member.excluded` reads
    these scores.
    """
    sketch, classes = drawing.sketch, np.eye(len(drawing.confined))
    scores = np.zeros((len(sketch.shapes), len(classes)))
    scores[drawing.places] = (
        classes[drawing.owners] * (1 + drawing.confined) * drawing.locked[:, None]
    )
    fences = _fences(drawing)
    scores = np.vstack([scores, classes[list(fences)]])
    if not scores.any():
        return None
    sketch = sketch.with_shapes([*map(_enclosing, sketch.shapes), *fences.values()])
    needed = _needed(sketch, np.asarray(scores.any(axis=1)))
    kept, scores = sketch.with_shapes(compress(sketch.shapes, needed)), scores[needed]
    columns = drawing.columns(kept)
    scaling = Scaling(drawing.spread.center[columns], drawing.spread.scale[columns])
    names = [drawing.features[column] for column in columns]
    compiler = Compiler(Frame(names, scaling.center, scaling.scale, scaling.scale), "tanh", SHARP)
    *hidden, (weights, biases) = compiler.layers(kept, scores, least_depth(kept, scores))
    biases = biases - drawing.confined - classes[list(fences)].sum(axis=0)
    network, parameters = joined([[*hidden, (weights, biases)]], "tanh")
    encoding = Encoding.of(column_positions(names, inputs.features))
    return Member(network, parameters, replace(inputs, steps=(encoding, scaling)))


def _fences(drawing: BoundSketch) -> dict[int, Shape]:
    """Return where a class can be, for each whose shapes are loose but all within locked ones."""
    sketch, nearest = drawing.sketch, dict[int | None, int | None]()
    for at in sketch.order:
        nearest[at] = at if sketch.shapes[at].locked else nearest.get(sketch.parents[at])
    fences: dict[int, Shape] = {}
    for label in set(drawing.owners.tolist()) - {drawing.otherwise}:
        around = [nearest[at] for at in compress(drawing.places, drawing.owners == label)]
        names = [at is not None and sketch.shapes[at].name for at in around]
        if all(names) and not drawing.fully_locked[label]:
            fences[label] = Or(None, tuple(dict.fromkeys(map(str, names))))
    return fences


def _needed(sketch: Sketch, scored: np.ndarray) -> np.ndarray:
    """Return the `scored` shapes, those painted over them, and all that these depend on."""
    needed = scored | coverings(sketch)[scored].any(axis=0)
    places = {shape.name: at for at, shape in enumerate(sketch.shapes)}
    for at in reversed(sketch.order):
        needed[[places[name] for name in sketch.shapes[at].references]] |= needed[at]
    return needed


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
