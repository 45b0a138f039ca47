"""A pinned run's card: its picture, and words for what was trained."""

from typing import Any

import numpy as np

from demarcate import trainers
from demarcate.display import counted
from demarcate.studio import frames
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.settings import MODELS, Choice, offered, usable_losses
from demarcate.studio.editing.view import View
from demarcate.studio.editing.wording import title

_POINTS = 1500
_PICTURE = np.array([[4], [3]])
_IN_THE_SUMMARY = ("hidden", "activation", "covariance")


def card(scene: Scene, run: LiveRun, snapshot: Snapshot, heading: str | None) -> dict[str, Any]:
    """Return the card of a snapshot that has a model."""
    view = View(scene)
    box = view.extent[0]
    if (spans := np.diff(box)).max() < 1.3 * spans.min():  # Circles stay round, as on the page.
        box = box + ((spans / _PICTURE).max() * _PICTURE - spans) * [-0.5, 0.5]
    frame, choice = frames.frame(scene, run, snapshot, box), scene.document.classifier
    stages = choice.stages[: snapshot.stage + 1] if snapshot.step else []
    names = ", then ".join(map(_trainer, stages)) or "untrained"
    if choice.model == "auto" and snapshot.step:
        names = f"{len(snapshot.candidates)} candidates"
    return {key: frame.get(key) for key in ("scores", "regions", "gaussians", "colors")} | {
        "heading": heading or f"{title(choice.model)}, {names}",
        "details": f"{_training(scene, snapshot, stages)} {_data(scene)} {frame['summary']}.",
        "curves": snapshot.curves,
        "view": box.tolist(),
        "points": view.points(_POINTS).ravel().tolist(),
    }


def _trainer(stage: Choice) -> str:
    return title(trainers.available()[stage.name].__name__)


def _typed(values: dict[str, str]) -> list[str]:
    return [f"{title(name)[0].lower()}{title(name)[1:]} {text}" for name, text in values.items()]


def _training(scene: Scene, snapshot: Snapshot, stages: list[Choice]) -> str:
    settings = "; ".join(_settings(scene))
    progress = _progress(snapshot, stages, scene.document.classifier.model)
    return f"{progress}. {settings[0].upper()}{settings[1:]}."


def _progress(snapshot: Snapshot, stages: list[Choice], model: str) -> str:
    """Say how far the run has come, and with which trainers."""
    if not snapshot.step:
        return "Untrained"
    parts = []
    for stage in stages:
        values = {name: text for name, text in stage.values.items() if name != "steps"}
        loss = values.pop("loss", usable_losses(stage.name, model)[0])
        details = ", ".join([title(loss), *_typed(values)])
        parts.append(f"{_trainer(stage)} ({details})")
    done = f"{counted(snapshot.step, 'step')} of {', then '.join(parts)}" if parts else "A search"
    return done if snapshot.finished else f"{done}, unfinished"


def _settings(scene: Scene) -> list[str]:
    """List the start, the seed, and the settings that the model's summary does not give."""
    choice = scene.document.classifier
    parts = []
    if scene.start:
        parts.append("Start: a drawing")
    elif start := choice.starts.get(choice.model):
        parts.append(", ".join([f"Start: {title(start.name).lower()}", *_typed(start.values)]))
    listed = offered(MODELS[choice.model]).keys() - _IN_THE_SUMMARY
    texts = choice.texts(drawn=bool(scene.start))
    values = {name: text for name, text in texts.items() if name in listed}
    if scene.start and "components" in values:
        values["extra_Gaussians"] = values.pop("components")
    return [*parts, f"seed {choice.seed}", *_typed(values)]


def _data(scene: Scene) -> str:
    document, table = scene.document, scene.table
    parts = [f"On {document.source.name}"]
    if painted := len(scene.split.X) - len(table.X):
        parts.append(f"with {counted(painted, 'painted row')}")
    if len(scene.features) < len(table.features):
        parts.append(f"{len(scene.features)} of {len(table.features)} columns")
    parts.append(f"{document.held_out:.0%} held out")
    return ", ".join(parts) + "."
