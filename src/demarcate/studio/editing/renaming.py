"""Giving a trained model's classes other names, so that renaming a class keeps the run."""

from dataclasses import replace
from typing import Any

from demarcate.classifiers.loading import classifier_of
from demarcate.data.classes import Classes
from demarcate.sketch import Sketch
from demarcate.studio.editing.run import Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.tables.classes import own_classes


def renamed_run(snapshot: Snapshot | None, old: Scene, new: Scene) -> Snapshot | None:
    """Return a run for a scene in which its classes have other names, unless they are fewer."""
    if not (snapshot and snapshot.classifier) or len(old.classes) != len(new.classes):
        return None
    model = snapshot.classifier.fitted_model()
    known = Classes(model.classes)
    names = [new.classes[at] for at in old.classes.positions(known)]
    labels = Classes(own_classes(dict.fromkeys(names, 1), gaps=set()))

    def label(given: Any) -> Any:
        return labels[at] if given is not None and (at := known.position(given)) >= 0 else given

    def renamed(value: Any) -> Any:
        if isinstance(value, Sketch):
            shapes = (replace(shape, label=label(shape.label)) for shape in value.shapes)
            return Sketch(shapes, label(value.otherwise), value.axes)
        if isinstance(value, dict):
            return {str(label(key)): x for key, x in value.items()}
        return value

    def in_settings(own: Any) -> Any:
        return own and replace(own, **{name: renamed(x) for name, x in vars(own).items()})

    model = replace(
        model,
        classes=labels.array(),
        settings=in_settings(model.settings),
        search=replace(model.search, chosen=in_settings(model.search.chosen)),
        plan=model.plan and replace(model.plan, sketch=renamed(model.plan.sketch)),
    )
    return replace(snapshot, recipe=new.recipe, classifier=classifier_of(model), is_renamed=True)
