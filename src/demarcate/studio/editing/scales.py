"""The axes that the page offers: one for each quantity, on the scale that was last chosen."""

import math
import re
from dataclasses import replace

import numpy as np

from demarcate.data.axes import Axis, axis_values
from demarcate.data.sampling import sample_rows
from demarcate.data.scales import PARAMETERS, Scale
from demarcate.sketch import Box, Shape
from demarcate.studio.editing.drawing import free_name
from demarcate.studio.editing.scene import Scene

_SCALE_IN_NAME = re.compile(rf" \((?:{'|'.join(PARAMETERS)})(?: [^()]+)?\)(?: \d+)?$")
_SAMPLED_ROWS = 20_000


def is_variant(axis: Axis) -> bool:
    """Tell whether `with_scale` has named an axis."""
    return bool(_SCALE_IN_NAME.search(axis.name))


def caption(scene: Scene, axis: Axis, short: bool = False) -> str:
    """Return an axis's name without its scale, and with its column's marker or only that."""
    name = _SCALE_IN_NAME.sub("", axis.name)
    markers = scene.table.X.attrs.get("markers")
    marker = markers and axis.over is None and markers.get(scene.column(axis))
    return name if not marker or marker in name else marker if short else f"{marker} ({name})"


def width(scale: Scale) -> float | None:
    """Return the one parameter of a scale that the page shows: its cofactor, or its W."""
    return float(f"{scale.T / math.sinh(1):.6g}") if scale.kind == "arcsinh" else scale.W


def offered(scene: Scene) -> list[tuple[str, str]]:
    """Return the name and the caption of each axis to choose from."""
    shown = [scene.axes[name] for name in scene.document.shown]
    latest = {scene.quantity(x): x for x in [*scene.axes.values(), *scene.own_axes, *shown]}
    axes = dict.fromkeys([*latest.values(), *shown])
    return [(axis.name, caption(scene, axis)) for axis in axes]


def with_scale(scene: Scene, axis: Axis, kind: str, chosen: float | None) -> Axis:
    """Return an axis of the same quantity on a kind of scale, with a `chosen` width if any."""
    for other in [*reversed(scene.own_axes), *scene.axes.values()]:
        is_alike = other.scale.kind == kind and scene.quantity(other) == scene.quantity(axis)
        if is_alike and chosen in (None, width(other.scale)):
            return other
    linear, X = replace(axis, scale=Scale(), clip=(None, None)), scene.table.X
    sizes = abs(axis_values([linear], X.iloc[sample_rows(len(X), _SAMPLED_ROWS)]))
    sizes = sizes[sizes > 0] if (sizes > 0).any() else np.ones(1)
    if kind == "arcsinh":
        usual = float(f"{np.quantile(sizes, 0.2):.1g}")
        scale = Scale.arcsinh(usual if chosen is None else chosen)
    elif "W" in PARAMETERS.get(kind, ()):
        top = X.attrs.get("range") or 10.0 ** math.ceil(math.log10(sizes.max()))
        scale = Scale(kind, T=top, W=chosen)  # type: ignore[arg-type]
    else:
        scale = Scale(kind)
    if kind == "log" and "fluorescence" in X.attrs:
        # As cytometrists expect, events below the axis lie on its edge, where gates hold them.
        floor = min(math.floor(math.log10(np.quantile(sizes, 0.01))), 0)
        linear = replace(linear, clip=(floor, None))
    words = kind if width(scale) is None else f"{kind} {width(scale):g}"
    name = f"{_SCALE_IN_NAME.sub('', axis.name)} ({words})"
    return replace(linear, name=free_name(name, scene.axes, numbered=False), scale=scale)


def quadrant_name(scene: Scene, shape: Shape) -> str:
    """Return a name such as "CD4+ CD8−" for a box with one open end on each axis, or else ""."""
    if not isinstance(shape, Box) or not {*shape.features} <= {*scene.axes}:
        return ""
    ends = list(zip(shape.features, shape.low, shape.high, strict=True))
    if any((low is None) == (high is None) for _, low, high in ends):
        return ""
    return " ".join(caption(scene, scene.axes[x], True) + "+−"[low is None] for x, low, _ in ends)
