"""All that the page draws, ready for JSON: a document's description, and a picture of its run."""

from typing import Any

import numpy as np
from pydantic_core import to_json

from demarcate.classifiers.loading import classifier_of
from demarcate.data.classes import UNLABELLED
from demarcate.data.scales import Scale
from demarcate.errors import DemarcateError
from demarcate.plots import class_colors
from demarcate.plots.points import Array
from demarcate.plots.ticks import scale_ticks
from demarcate.prediction.fitted_model import FittedModel
from demarcate.prediction.predictor import Predictor
from demarcate.sketch import Sketch
from demarcate.studio import pictures
from demarcate.studio.editing import batches, drawing, labelling, scales
from demarcate.studio.editing.document import BatchEntry
from demarcate.studio.editing.files import digest
from demarcate.studio.editing.run import LiveRun, Snapshot, assess
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View
from demarcate.studio.editing.wording import for_page

_ONLY_DRAWN = "The drawing itself, which training turns into a model"


def describe(scene: Scene) -> dict[str, Any]:
    """Describe a document, with what its table and its drawing mean for the page's controls."""
    document, table, view = scene.document, scene.table, View(scene)
    ids = {entry["name"]: entry["id"] for entry in document.shapes}
    home, undrawn = view.extent
    choice, sketch = document.classifier, scene.sketch
    drops_leaks = choice.values.get("drop_leaks") != "false"
    unwanted = [x for x in document.left_out if x in table.features and x not in scene.features]
    left_out = [*dict.fromkeys([*unwanted, *table.usable, *(table.leaks if drops_leaks else ())])]
    return document.model_dump(include={"source", "all_columns", "held_out", "drawn"}) | {
        "table": {
            "rows": len(scene.split.X),
            "painted": len(scene.split.X) - len(table.X),
            "features": len(table.features),
            "many_columns": len(scene.but(all_columns=True).features),
            "grouping": table.grouped.grouping,
            "label": table.rows.label_name,
            "columns": table.columns,
            "notes": table.notes,
            "used": [name for name in scene.features if name not in left_out],
            "left_out": left_out,
            "sheets": table.sheets,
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
        "rows_key": view.key,
        "unlabelled": bool((view.codes == UNLABELLED).any()),
        "has_labels": bool((view.codes != UNLABELLED).any()),
        "labelled": len(scene.sample.labels),
        "checked": len(check.labels) if (check := scene.sample.check) else 0,
        "asking": labelling.describe(view),
        "shapes": [
            entry | {"parent": ids.get(entry.get("within"))}
            for entry in scene.shapes_for(scene.batch)
        ],
        "within": document.within,
        "otherwise": scene.otherwise,
        "is_unnested": not sketch or sketch.is_unnested,
        "starts_drawn": bool(scene.start),
        "few_columns": len(scene.but(all_columns=False).features),
        "classifier": choice.model_dump()
        | {"values": choice.texts(bool(scene.start)), "layers": choice.layers},
        "batches": [
            x.model_dump(include={"id", "name", "adapted", "follows"})
            | {"labelled": len(x.labels), "review_key": review_key(scene, x)}
            | {
                "corrected": [
                    entry["name"] for entry in document.shapes if entry["id"] in x.corrections
                ]
            }
            for x in document.batches
        ],
        "batch": document.batch,
        "pins": [{"id": pin.id, "of_lesson": pin.of_lesson} for pin in document.pins],
    }


def review_key(scene: Scene, batch: BatchEntry) -> str:
    """Return a key that is equal for batches with the same `review`."""
    d = scene.document
    drawn = (
        [d.shapes, scene.otherwise, d.axes, [*batch.corrections]] if batch.has_own_shapes else []
    )
    others = [x.source.key for x in d.batches], d.study
    return digest(to_json([d.source, batch.source, others, batch.follows, drawn]))


def review(scene: Scene, batch: BatchEntry) -> dict[str, Any]:
    """Describe a batch: what to check in it, and how the drawing has moved to it."""
    try:
        sheets = batches.dataset(scene, batch.source).sheets
    except DemarcateError as error:  # The training data may have gained a column.
        return {"problem": for_page(error.problem)}
    return {
        "flags": batches.drawing_flags(scene, batch),
        "warnings": batches.mismatches(scene, batch),
        "training_warnings": batches.mismatches(scene, None),
        "moves": scene.move_to(batch).sentences(),
        "sheets": sheets,
    }


def shape_counts(scene: Scene) -> dict[str, Any]:
    """Count the rows in each shape, and in a batch with shapes of its own also before adapting."""
    view, batch = View(scene), scene.batch
    before = view.counts(None) if batch and batch.has_own_shapes else None
    return {"counts": view.counts(batch), "unadapted": before}


def frame(
    scene: Scene, run: LiveRun, snapshot: Snapshot, box: Array, still: bool = True
) -> dict[str, Any]:
    """Picture a snapshot over `box`, which is [[left, right], [bottom, top]].

    A `still` frame takes longer: it is finer, and its errors take in every row.
    """
    view, shown = View(scene), snapshot.predictor
    found: dict[str, Any] = {"run": snapshot.status(), "ticks": _ticks(view, box)}
    found |= {"classes": scene.classes, "colors": class_colors(len(scene.classes))}
    if still:
        found["rescaled"] = pictures.rescaled_shapes(view, box)
        found["check"] = labelling.checked(scene, run, snapshot)
    if shown is not None:
        summary = shown.summary() if snapshot.classifier else _ONLY_DRAWN
        found["summary"] = summary[0].upper() + summary[1:]
        found["scores"] = run.scores(snapshot, exact=still)
        found["importances"] = _importances(scene, snapshot)
        found["has_model"] = bool(snapshot.classifier) or scene.document.classifier.model != "auto"
    model = snapshot.classifier.fitted_model() if snapshot.classifier else None
    sketch = None if snapshot.step else scene.start
    if scene.batch:
        sketch = scene.sketch_for(scene.batch)
        model, found["batch"] = _in_batch(view, run, snapshot, sketch, still)
    return found | _pictures(view, model, sketch, box, still)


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


def _pictures(
    view: View, model: FittedModel | None, sketch: Sketch | None, box: Array, still: bool
) -> dict[str, Any]:
    """Picture the model, or without one the sketch."""
    document, classes = view.scene.document, view.scene.classes
    shown: Predictor | None = model
    if sketch and not model:
        names = {entry["id"]: entry["name"] for entry in document.shapes}
        shown = drawing.on_plot(sketch, document.shown, names.get(document.within))
    if shown is None:
        return {}
    plane, classifier = view.plane(shown.axes_by_name), model and classifier_of(model)
    return {
        "slice": plane.description(),
        "regions": pictures.regions(shown, plane, box, classes, still),
        "gaussians": pictures.gaussians(classifier, plane, classes),
        "layers": pictures.hidden_units(classifier, plane, box),
    }


def _importances(scene: Scene, snapshot: Snapshot) -> list[tuple[str, float]]:
    model = snapshot.classifier.fitted_model() if snapshot.classifier else None
    if not model or not model.effects or len(model.inputs.used) < 3:
        return []
    axes, importances = list(model.axes_by_name.values()), model.effects.importances.tolist()
    found = [(scales.caption(scene, axes[j], True), importances[j]) for j in model.inputs.used]
    return sorted(found, key=lambda pair: -pair[1])


def _in_batch(
    view: View, run: LiveRun, snapshot: Snapshot, sketch: Sketch | None, still: bool
) -> tuple[FittedModel | None, dict[str, Any]]:
    """Return the trained model for the batch, if any, and how it or else the sketch does there."""
    scene, batch, model = view.scene, view.scene.batch, None
    assert batch
    report: dict[str, Any] = {"rows": len(view.X)}
    if snapshot.step and snapshot.classifier:
        model = applied = batches.applied(scene, run, snapshot, batch)

        def counted() -> dict[str, Any]:
            counts = batches.count_classes(scene, run, snapshot, batch, view.X).reset_index()
            counts["class"] = scene.classes.positions(counts["class"])
            moves = applied.adaptation
            return {
                "classes": counts.to_dict("records"),
                "moves": [for_page(x) for x in moves.sentences()] if moves else [],
            }

        key = snapshot, review_key(scene, batch), batch.adapted, *batch.labels.items()
        report |= scene.files.cached("counted", key, counted)
    if still and (shown := model or sketch) and len(shown.classes):
        scored = assess(shown, scene.classes, *batches.rows(scene, batch.but(labels={})))
        report["error"] = scored.error if scored.answered else None
    return model, report
