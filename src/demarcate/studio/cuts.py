"""A trained model as a few cuts. They are only looked at, until the user makes them the drawing."""

from typing import Any

from demarcate.errors import DemarcateError
from demarcate.plots.points import Array
from demarcate.simplification import Simplifier
from demarcate.sketch import Sketch
from demarcate.studio import pictures
from demarcate.studio.editing.run import Snapshot, assess
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View
from demarcate.studio.editing.wording import for_page

_CACHED_CUTS = 32  # so that the slider goes back at once


def simplified(scene: Scene, snapshot: Snapshot, cuts: int) -> Sketch:
    """Return the sketch of at most so many cuts, or for 0 the fewest that lose little."""
    if not (snapshot.step and (classifier := snapshot.classifier)):
        raise DemarcateError("There is no trained model to simplify. Press Train first.")

    def simplifier() -> Simplifier:
        return classifier.fitted_model().simplifier(scene.split.training_rows()[0])

    def sketch() -> Sketch:
        return scene.files.cached("simplifier", snapshot, simplifier, 1).sketch(cuts or None)

    return scene.files.cached("cuts", (snapshot, cuts), sketch, _CACHED_CUTS)


def frame(scene: Scene, snapshot: Snapshot, cuts: int, box: Array) -> dict[str, Any]:
    """Return what the cuts change in a frame: its regions, and how well they do."""
    try:
        sketch = simplified(scene, snapshot, cuts)
    except DemarcateError as error:
        return {"cuts": {"problem": for_page(error.problem)}}
    plane, report = View(scene).plane(sketch.axes_by_name), sketch.report_
    held_out = assess(sketch, scene.classes, *scene.split.parts[1])
    about = {"number": report.cuts, "agreement": report.agreement, "rule": sketch.rules()}
    return {
        "cuts": about | {"held_out": held_out.error if held_out.answered else None},
        "regions": pictures.regions(sketch, plane, box, scene.classes, True),
        "slice": plane.description(),
        "gaussians": [],
    }
