"""Edits of the labels that the user gives to the rows on the plot."""

from typing import Any

from demarcate.data.classes import Classes
from demarcate.errors import DemarcateError
from demarcate.studio.editing.document import Purpose, Round
from demarcate.studio.editing.edits.base import edit
from demarcate.studio.editing.edits.batches import with_batch
from demarcate.studio.editing.scene import Scene


def with_sample(scene: Scene, **changes: Any) -> Scene:
    """Return the scene with fields changed in the batch on the plot, or else in the document."""
    return with_batch(scene, scene.batch, **changes) if scene.batch else scene.but(**changes)


def offered_classes(scene: Scene) -> Classes:
    """Return the classes to label with. One that a check has found stays out of the model's."""
    check, asking = scene.sample.check, scene.document.asking
    is_checking = asking and asking.purpose == "check"
    return scene.classes.extended(check.labels.values() if check and is_checking else ())


def _passed(scene: Scene, row: int, purpose: Purpose, batch: str | None) -> Round:
    """Return the round past one of its rows. Another tab may have begun another meanwhile."""
    asking = scene.document.asking
    is_same = asking and asking.purpose == purpose and asking.batch == batch == scene.document.batch
    if not (asking and is_same and row in {x.row for x in asking.questions} - {*asking.passed}):
        raise DemarcateError("That row is no longer asked for.")
    return asking.but(passed=(*asking.passed, row))


def label_row(scene: Scene, row: int, label: str, purpose: Purpose, batch: str | None) -> Scene:
    """Give a row that is asked for its class, which may be a new one."""
    scene, sample = scene.but(asking=_passed(scene, row, purpose, batch)), scene.sample
    classes = offered_classes(scene).extended([label])
    given = {row: classes[classes.position(label)]}
    if purpose == "check":
        assert sample.check
        return with_sample(scene, check=sample.check.but(labels=sample.check.labels | given))
    if not scene.batch:
        return scene.but(classes=classes, labels=sample.labels | given)
    if classes != scene.classes:
        raise DemarcateError("Adapting cannot add a class. Skip this row, and count it by a check.")
    return with_sample(scene, labels=sample.labels | given, adapted=True)


@edit
def skip_row(scene: Scene, row: int, purpose: Purpose, batch: str | None = None) -> Scene:
    if purpose == "check":
        raise DemarcateError("A check holds only if no row is skipped. You may stop at any row.")
    return scene.but(asking=_passed(scene, row, purpose, batch))


@edit
def stop_asking(scene: Scene) -> Scene:
    return scene.but(asking=None)


@edit
def drop_labels(scene: Scene) -> Scene:
    return with_sample(scene, labels={}, check=None).but(asking=None)
