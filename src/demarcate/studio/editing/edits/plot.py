"""Edits of what the plot shows. Undo passes over them."""

from typing import Literal

from demarcate.sketch import sketch_file
from demarcate.studio.editing import scales
from demarcate.studio.editing.edits.base import edit, find
from demarcate.studio.editing.scene import Scene

Side = Literal[0, 1]


@edit
def show_axis(scene: Scene, side: Side, axis: str) -> Scene:
    shown = list(scene.document.shown)
    shown[1 - side], shown[side] = shown[side] if shown[1 - side] == axis else shown[1 - side], axis
    return scene.but(shown=shown)


@edit
def show_scale(scene: Scene, side: Side, kind: str, width: float | None = None) -> Scene:
    """Show an axis on another scale. That is a new axis, so no shape changes its meaning."""
    axis = scales.with_scale(scene, scene.axes[scene.document.shown[side]], kind, width)
    document = scene.document
    shapes = [*document.shapes, *(x for own in document.batches for x in own.corrections.values())]
    used = {*document.shown, *(x for shape in shapes for x in shape.get("features", ()))}
    kept = [x for x in scene.own_axes if x != axis and (x.name in used or not scales.is_variant(x))]
    return show_axis(scene.but(axes=sketch_file.axes_to_dict([*kept, axis])), side, axis.name)


@edit
def show_shape(scene: Scene, id: str) -> Scene:
    """Show a shape on its own axes, among its parent's rows."""
    shapes, shown = scene.shapes_for(scene.batch), scene.document.shown
    shape = find(shapes, id, "shape")
    if not {*shape.get("features", ())} <= {*shown}:
        x, y, *_ = dict.fromkeys([*shape["features"], *shown])
        shown = x, y
    parent = next((x["id"] for x in shapes if x["name"] == shape.get("within")), None)
    return scene.but(shown=shown, within=parent)


@edit
def show_inside(scene: Scene, id: str | None) -> Scene:
    """Show only a shape's rows, or all of them, on the axes of the first shape among those."""
    name = id and find(scene.document.shapes, id, "shape")["name"]
    inner = [x for x in scene.document.shapes if x.get("within") == name and "features" in x]
    if inner and not any({*x["features"]} <= {*scene.document.shown} for x in inner):
        return show_shape(scene, inner[0]["id"])
    return scene.but(within=id)


@edit
def show_batch(scene: Scene, id: str | None) -> Scene:
    return scene.but(batch=id and find(scene.document.batches, id, "batch").id)
