"""All that the page draws, ready for JSON: a document's description, and a picture of its run."""

from typing import Any

import numpy as np

from demarcate.classifiers import Classifier
from demarcate.data.scales import Scale
from demarcate.plots import class_colors
from demarcate.plots.points import Array
from demarcate.plots.ticks import scale_ticks
from demarcate.studio import pictures
from demarcate.studio.editing import batches, scales
from demarcate.studio.editing.run import LiveRun, Model, Snapshot, assess
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.sketch_predictor import SketchPredictor
from demarcate.studio.editing.view import View
from demarcate.studio.editing.wording import for_page


def describe(scene: Scene) -> dict[str, Any]:
    """Describe a document, with what its table and its drawing mean for the page's controls."""
    document, table, view = scene.document, scene.table, View(scene)
    ids = {entry["name"]: entry["id"] for entry in document.shapes}
    home, undrawn = view.extent
    choice, sketch = document.classifier, scene.sketch
    return document.model_dump(include={"source", "all_columns", "held_out", "drawn"}) | {
        "table": {
            "rows": len(scene.split.X),
            "painted": len(scene.split.X) - len(table.X),
            "features": len(table.features),
            "grouping": table.grouped.grouping,
            "label": table.rows.label_name,
            "columns": table.columns,
            "notes": table.notes,
            "is_fcs": "fluorescence" in table.X.attrs,
        },
        "given": scene.files.given and scene.files.first_source.name,
        "classes": scene.classes,
        "colors": class_colors(len(scene.classes)),
        "axes": scales.offered(scene),
        "shown": [
            {"name": x.name, "caption": scales.caption(scene, x), "scale": x.scale.kind}
            | {"width": scales.width(x.scale), "is_plain": x.scale == Scale()}
            for x in view.axes
        ],
        "home": home.tolist(),
        "undrawn": undrawn,
        "points": view.key,
        "shapes": [
            entry | {"parent": ids.get(entry.get("within"))}
            for entry in scene.shapes_for(scene.batch)
        ],
        "within": document.within,
        "otherwise": scene.otherwise,
        "is_flat": not sketch or sketch.is_flat,
        "starts_drawn": bool(scene.start),
        "few_columns": len(scene.but(all_columns=False).features),
        "classifier": choice.model_dump()
        | {"values": choice.texts(bool(scene.start)), "layers": choice.layers},
        "batches": [
            {"id": x.id, "name": x.name, "adapted": x.adapted, "moved": bool(x.moved or x.notes)}
            | {"labelled": len(x.labels), "notes": x.notes, "flags": x.flags}
            for x in document.batches
        ],
        "batch": document.batch,
        "pins": [{"id": pin.id, "of_lesson": pin.of_lesson} for pin in document.pins],
    }


def frame(
    scene: Scene, run: LiveRun, snapshot: Snapshot, box: Array, still: bool = True
) -> dict[str, Any]:
    """Picture a snapshot over `box`, which is [[left, right], [bottom, top]].

    A `still` frame takes longer: it is finer, and its errors take in every row.
    """
    view, model = View(scene), snapshot.model
    found: dict[str, Any] = {"run": snapshot.status(), "ticks": _ticks(view, box)}
    found |= {"classes": scene.classes, "colors": class_colors(len(scene.classes))}
    if still:
        found["rescaled"] = pictures.rescaled_shapes(view, box)
    if model is not None:
        summary = model.summary()
        found["summary"] = summary[0].upper() + summary[1:]
        found["scores"] = run.scores(snapshot, exact=still)
        found["importances"] = _importances(scene, model)
        found["has_model"] = (
            isinstance(model, Classifier) or scene.document.classifier.model != "auto"
        )
    if scene.batch:
        model, found["batch"] = _in_batch(view, run, snapshot, still)
    elif model is None and scene.start and not snapshot.step:
        model = SketchPredictor(scene.start)
    return found | _pictures(view, model, box, still)


def _ticks(view: View, box: Array) -> list[dict[str, Any] | None]:
    found: list[dict[str, Any] | None] = [None, None]
    for side, (axis, limits) in enumerate(zip(view.axes, box, strict=True)):
        if axis.scale != Scale():
            values, minor = scale_ticks(axis.scale, limits)
            major = np.column_stack([axis.scale.forward(values), values])
            found[side] = {
                "major": major.tolist(),
                "minor": [] if minor is None else minor.tolist(),
            }
    return found


def _pictures(view: View, model: Model | None, box: Array, still: bool) -> dict[str, Any]:
    scene = view.scene
    if isinstance(model, SketchPredictor):
        names = {entry["id"]: entry["name"] for entry in scene.document.shapes}
        model = model.on_plot(scene.document.shown, names.get(scene.document.within))
    if model is None:
        return {}
    plane = view.plane(model.axes if isinstance(model, SketchPredictor) else model.inputs_.axes)
    return {
        "slice": plane.description(),
        "regions": pictures.regions(model, plane, box, scene.classes, still),
        "gaussians": pictures.gaussians(model, plane, scene.classes),
        "layers": pictures.hidden_units(model, plane, box),
    }


def _importances(scene: Scene, model: Model) -> list[tuple[str, float]]:
    if not isinstance(model, Classifier) or not model.effects_ or len(model.inputs_.used) < 3:
        return []
    axes, shares = list(model.inputs_.axes.values()), model.effects_.importances
    found = [(scales.caption(scene, axes[j], True), shares[j].item()) for j in model.inputs_.used]
    return sorted(found, key=lambda pair: -pair[1])


def _in_batch(
    view: View, run: LiveRun, snapshot: Snapshot, still: bool
) -> tuple[Model | None, dict[str, Any]]:
    """Return what classifies the batch: a trained model, or else the drawing; and how it does."""
    scene, batch, model = view.scene, view.scene.batch, None
    assert batch
    report: dict[str, Any] = {"rows": len(view.X)}
    if snapshot.step and snapshot.model:
        applied = batches.applied(scene, run, snapshot, batch)
        model = applied.classifier

        def counted() -> dict[str, Any]:
            counts = batches.count_classes(applied, view.X).reset_index()
            counts["class"] = scene.classes.positions(counts["class"])
            moves = applied.classifier.adaptation_
            return {
                "classes": counts.to_dict("records"),
                "moves": [for_page(x) for x in moves.sentences()] if moves else [],
            }

        key = snapshot, batch.source, batch.adapted, *batch.labels.items()
        report |= scene.files.cached("counted", key, counted) | {"problem": applied.problem}
    shown: Model | None = model
    if not model and (sketch := scene.sketch_for(batch)) and sketch.labels:
        shown = SketchPredictor(sketch)
    if shown and still:
        scored = assess(shown, scene.classes, *batches.rows(scene, batch.but(labels={})))
        report["error"] = scored.error if scored.answered else None
    return shown, report
