"""A model's decision regions, Gaussians and hidden units, as data for the page to draw."""

import base64
from typing import Any

import numpy as np
from contourpy import contour_generator
from scipy.ndimage import gaussian_filter

from demarcate.classifiers import NetworkClassifier
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.plots.internals import gaussian_outlines, has_ellipses
from demarcate.plots.points import Array
from demarcate.plots.slices import map_probabilities
from demarcate.prediction.predictor import Predictor
from demarcate.studio.editing.view import Plane, View, rescaled

#: Outlines are sent as whole numbers, from 0 to this across the picture's box.
_SPAN = 10_000
_MOVING_GRID, _STILL_GRID = 112, 256
# Log odds that change this much between cells would give a jagged outline, so they are smoothed.
_STEEP = 20
_UNIT_GRID = 28
_UNITS_SHOWN = 48


def regions(
    predictor: Predictor,
    plane: Plane,
    view: Array,
    classes: Classes,
    still: bool,
) -> dict[str, Any]:
    """Return each class's outlines, which stay sharp at any size, and a grid of confidence.

    `view` is [[left, right], [bottom, top]]. `still` asks for a finer, slower grid.
    """
    size = _STILL_GRID if still else _MOVING_GRID
    # Outlines close along the edge of the box, so that edge has to lie out of sight.
    box = view + np.diff(view) * [-0.02, 0.02]
    grid = map_probabilities(
        lambda places: predictor.probabilities_at(plane.positions(predictor.categories, places)),
        plane,
        [np.linspace(low, high, size) for low, high in box],
    )
    codes, areas = [*classes.positions(predictor.classes).tolist(), UNLABELLED], []
    for position in np.unique(grid.winner):
        if codes[position] < 0:
            continue
        rings = [
            ((ring - box[:, 0]) / np.diff(box).T * _SPAN).round().astype(int).ravel().tolist()
            for region in grid.outlines(position, smooth_above=_STEEP)
            for ring in region
        ]
        areas.append({"code": codes[position], "rings": rings})
    return {
        "box": box.tolist(),
        "span": _SPAN,
        "areas": areas,
        "size": size,
        "confidence": _as_bytes(grid.confidence),
    }


def gaussians(classifier: Any, plane: Plane, classes: Classes) -> list[dict[str, Any]]:
    """Return each Gaussian's 2σ outline and fraction of the rows. A shared one has code −1."""
    sides = [side for side, *_ in plane.links.values()]
    if sorted(sides) != [0, 1] or not has_ellipses(classifier, plane.own):
        return []
    codes = classes.positions(classifier.classes_).tolist()
    own = gaussian_outlines(classifier, plane.own)
    outlines = np.empty_like(own)
    for at, (side, shown, scale) in enumerate(plane.links.values()):
        outlines[..., side] = rescaled(own[..., at], scale, shown)
    return [
        {
            "code": codes[weights.argmax()] if np.count_nonzero(weights) == 1 else -1,
            "share": float(weights @ classifier.priors_),
            "outline": outline[np.isfinite(outline).all(axis=1)][::2].tolist(),
        }
        for weights, outline in zip(classifier.weights_, outlines, strict=True)
    ]


def rescaled_shapes(view: View, box: Array) -> list[list[list[float]]]:
    """Trace the shapes that would be on the plot, were they not drawn on other scales."""
    scene = view.scene
    if not (sketch := scene.sketch_for(scene.batch)):
        return []
    shown = [scene.quantity(axis) for axis in view.axes]
    x, y = (np.linspace(low, high, _STILL_GRID) for low, high in box)
    ids = [entry["id"] for entry in scene.document.shapes]
    lines: list[Any] = []
    for shape, parent in zip(sketch.shapes, sketch.parents, strict=True):
        axes = [scene.axes[name] for name in shape.features]
        is_on_shown_scales = all(axis in view.axes for axis in axes)
        is_on_shown_quantities = all(scene.quantity(axis) in shown for axis in axes)
        is_at_shown_level = scene.document.within == (None if parent is None else ids[parent])
        if is_on_shown_scales or not (is_on_shown_quantities and is_at_shown_level):
            continue
        grid = np.meshgrid(x, y)
        places = []
        for axis in axes:
            side = shown.index(scene.quantity(axis))
            places.append(rescaled(grid[side].ravel(), view.axes[side].scale, axis.scale))
        inside = shape.contains(np.transpose(places)).reshape(grid[0].shape)
        lines += contour_generator(x, y, gaussian_filter(inside.astype(float), 1)).lines(0.5)
    return [np.asarray(line).tolist() for line in lines]


def hidden_units(classifier: object, plane: Plane, view: Array) -> list[dict[str, Any]]:
    """Return, for each hidden layer, its units' outputs over the view, each scaled to ±1."""
    if not isinstance(classifier, NetworkClassifier):
        return []
    centres = view[:, :1] + np.diff(view) * (np.arange(_UNIT_GRID) + 0.5) / _UNIT_GRID
    rows = plane.rows(classifier, np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2))
    layers = []
    for outputs in classifier.hidden_activations(rows):
        shown = outputs[:, :_UNITS_SHOWN].T
        scaled = shown / np.maximum(abs(shown).max(axis=1, keepdims=True), 1e-12)
        pictures = _as_bytes((scaled + 1) / 2)
        layers.append({"width": outputs.shape[1], "size": _UNIT_GRID, "outputs": pictures})
    return layers


def _as_bytes(fractions: Array) -> str:
    return base64.b64encode(
        (255 * np.nan_to_num(fractions)).round().astype(np.uint8).tobytes()
    ).decode()
