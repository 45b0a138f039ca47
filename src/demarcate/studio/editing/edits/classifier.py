"""Edits of the model, its start and its training stages."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field

from demarcate.errors import DemarcateError, listed
from demarcate.studio.editing import drawing
from demarcate.studio.editing.edits.base import Name, edit, find, swapped
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.settings import DEFAULT_STAGES, Choice


def with_choice(scene: Scene, **changes: Any) -> Scene:
    """Return the scene with some fields of its classifier changed."""
    return scene.but(classifier=scene.document.classifier.but(**changes))


def with_text(values: dict[str, str], setting: str, text: str) -> dict[str, str]:
    """Return the typed settings with one changed. No text means the default."""
    return {name: x for name, x in (values | {setting: text}).items() if x}


@edit
def choose_model(scene: Scene, model: Literal["network", "mixture", "auto"]) -> Scene:
    stages = scene.document.classifier.all_stages
    others = {x: own for x, own in stages.items() if x != model and own != DEFAULT_STAGES[x]}
    return with_choice(scene, model=model, stages=stages[model], other_stages=others)


@edit
def choose_start(scene: Scene, start: str | None, drawn: bool = False) -> Scene:
    choice = scene.document.classifier
    if not drawn and scene.start and (locked := drawing.locked(scene.document.shapes)):
        raise DemarcateError(
            f"Only a start from the drawing keeps a shape locked. Unlock {listed(locked)} first."
        )
    if start and (old := choice.starts.get(choice.model)) and old.name != start:
        scene = with_choice(scene, starts=choice.starts | {choice.model: Choice(name=start)})
    return scene.but(drawn=drawn)


@edit
def set_value(scene: Scene, setting: str, text: str, of: str = "model") -> Scene:
    """Type a setting `of` the "model", of its "start", or of the stage with that id."""
    choice = scene.document.classifier
    if of == "model" and setting == "seed":
        return with_choice(scene, seed=text or 0)
    if of == "model":
        return with_choice(scene, values=with_text(choice.values, setting, text))
    if of == "start" and (start := choice.starts.get(choice.model)):
        start = start.but(values=with_text(start.values, setting, text))
        return with_choice(scene, starts=choice.starts | {choice.model: start})
    stage = find(choice.stages, of, "stage")
    changed = stage.but(values=with_text(stage.values, setting, text))
    return with_choice(scene, stages=swapped(choice.stages, stage, changed))


@edit
def set_layer(scene: Scene, layer: int, width: Annotated[int, Field(ge=1)]) -> Scene:
    widths = scene.document.classifier.layers
    if not 0 <= layer < len(widths):
        raise DemarcateError("That layer is no longer there.")
    return set_value(scene, "hidden", ",".join([*widths[:layer], str(width), *widths[layer + 1 :]]))


@edit
def add_layer(scene: Scene) -> Scene:
    widths = scene.document.classifier.layers
    return set_value(scene, "hidden", ",".join([*widths, *(widths[-1:] or ["8"])]))


@edit
def remove_layer(scene: Scene) -> Scene:
    return set_value(scene, "hidden", ",".join(scene.document.classifier.layers[:-1]) or "none")


@edit
def add_stage(scene: Scene, id: Name) -> Scene:
    stages = scene.document.classifier.stages
    stage = Choice(name="lbfgs", values={"loss": "mce"} if stages else {}, id=id)
    return with_choice(scene, stages=[*stages, stage])


@edit
def choose_trainer(scene: Scene, id: str, trainer: str) -> Scene:
    """Give a stage another trainer, with those of its typed settings that this one can take."""
    choice = scene.document.classifier
    stage, chosen = find(choice.stages, id, "stage"), Choice(name=trainer, id=id)
    for name, text in stage.values.items():
        with suppress(DemarcateError):
            choice.trainer(fuller := chosen.but(values=chosen.values | {name: text}))
            chosen = fuller
    return with_choice(scene, stages=swapped(choice.stages, stage, chosen))


@edit
def remove_stage(scene: Scene, id: str) -> Scene:
    return with_choice(scene, stages=[x for x in scene.document.classifier.stages if x.id != id])
