"""A network's first-layer lines and a mixture's ellipses, drawn over the decision regions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from demarcate.errors import DemarcateError, listed
from demarcate.plots import style
from demarcate.plots.points import Array
from demarcate.plots.slices import Slice

_BLEND = (
    "This model blends several models, or uses arcsinh, bins or Fourier features. "
    "Fit one {} instead."
)


def has_ellipses(clf: Any, plane: Slice) -> bool:
    """Tell whether a model has Gaussians in the data's units along the shown columns."""
    return hasattr(clf, "means_") and {*plane.shown} <= {*clf.input_names_}


def first_layer_lines(clf: Any, plane: Slice, limits: Array) -> Array:
    """Return, as (lines, 2, 2), segments on which a first-layer unit's input is zero.

    Each spans the plot; units whose line misses the plot are left out.
    """
    if not hasattr(clf, "biases_"):
        reason = "This model is a mixture: ask for its ellipses." if hasattr(clf, "means_") else ""
        raise DemarcateError(f"Lines belong to a network. {reason or _BLEND.format('network')}")
    if len(clf.weights_) < 2:
        raise DemarcateError("This network has no hidden layer, so it has no lines to draw.")
    if text := [name for name in plane.shown if name in clf.categories_]:
        raise DemarcateError(f"Lines need axes of numbers, and {listed(text)} is not.")
    # In coordinates where the plot is [−1, 1]², the columns' units no longer matter.
    middle, half = limits.mean(axis=1), np.diff(limits).ravel() / 2
    corners = (middle + half * [[0, 0], [1, 0], [0, 1]])[:, : len(plane.shown)]
    # A unit's input is linear on the slice, so three places determine it.
    inputs = clf.fitted_model().ensemble[0].inputs.corrected(())
    encoded = inputs.scaling.inverse(inputs(clf.inputs_.select(plane.rows(clf, corners))))
    offsets = clf.biases_[0] + encoded[0] @ clf.weights_[0]
    normals = [1, 1j] @ (encoded[1:] - encoded[0]) @ clf.weights_[0]
    crossing = abs(offsets) < abs(normals.real) + abs(normals.imag)
    offsets, normals = offsets[crossing, None], normals[crossing, None]
    ends = normals / abs(normals) * (-offsets / abs(normals) + [-1.5j, 1.5j])
    return middle + half * np.stack([ends.real, ends.imag], axis=-1)


def gaussian_outlines(clf: Any, plane: Slice) -> Array:
    """Return, as (Gaussians, points, 2), the 2σ contours of the marginals on the shown columns.

    With one column shown, each is a bar from −2σ to 2σ at a different height.
    """
    if not hasattr(clf, "means_"):
        reason = "This model is a network: ask for its lines." if hasattr(clf, "biases_") else ""
        raise DemarcateError(f"Ellipses belong to a mixture. {reason or _BLEND.format('mixture')}")
    if absent := [name for name in plane.shown if name not in clf.input_names_]:
        raise DemarcateError(
            f"Ellipses need axes of numbers that the model uses, and {listed(absent)} is not."
        )
    axes = [clf.input_names_.index(name) for name in plane.shown]
    means, deviations = clf.means_[:, axes], np.sqrt(clf.covariances_[:, axes, axes])
    turn = np.linspace(0, 2 * np.pi, 121)
    x = means[:, :1] + 2 * deviations[:, :1] * np.cos(turn)
    if len(axes) == 1:
        y = np.broadcast_to(np.linspace(0.3, 0.7, len(means))[:, None], x.shape)
    else:
        correlations = clf.covariances_[:, axes[0], axes[1]] / deviations.prod(axis=1)
        lag = np.arccos(np.clip(correlations, -1, 1))[:, None]
        y = means[:, 1:] + 2 * deviations[:, 1:] * np.cos(turn - lag)
    return np.stack([x, y], axis=-1)


def draw_lines(ax: Axes, clf: Any, plane: Slice, limits: Array) -> style.Entries:
    """Draw a network's first-layer lines."""
    look: dict[str, Any] = {"color": style.INK, "linewidth": 0.6, "alpha": 0.55}
    segments = list(first_layer_lines(clf, plane, limits))
    ax.add_collection(LineCollection(segments, gid="lines", zorder=4, **look), autolim=False)
    return [(Line2D([], [], **look), "first-layer unit")]


def draw_ellipses(ax: Axes, clf: Any, plane: Slice) -> style.Entries:
    """Draw a mixture's Gaussians in their class's colour, or in black if classes share them."""
    outlines = list(gaussian_outlines(clf, plane))
    palette = style.class_colors(len(clf.classes_))
    colors = [palette[w.argmax()] if np.count_nonzero(w) == 1 else style.INK for w in clf.weights_]
    ellipses = LineCollection(outlines, colors=colors, linewidths=1.5, gid="ellipses", zorder=5)
    ellipses.set_path_effects([withStroke(linewidth=3, foreground="white")])
    ax.add_collection(ellipses, autolim=False)
    return [(Line2D([], [], color=style.MUTED, linewidth=1.5), "Gaussian, 2σ")]
