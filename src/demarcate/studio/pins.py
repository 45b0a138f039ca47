"""A pinned run's card: its picture, and words for what was trained."""

from typing import Any

import numpy as np

from demarcate import trainers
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
    choice, parts = scene.document.classifier, []
    for stage in stages:
        values = {name: text for name, text in stage.values.items() if name != "steps"}
        loss = values.pop("loss", usable_losses(stage.name, choice.model)[0])
        parts.append(f"{_trainer(stage)} ({', '.join([title(loss), *_typed(values)])})")
    steps = f"{snapshot.step:,} step{'s' * (snapshot.step > 1)} of {', then '.join(parts)}"
    done = "Untrained" if not snapshot.step else steps if parts else "A search"
    done += ", unfinished" * (bool(snapshot.step) and not snapshot.finished)
    origin, start = "a drawing" if scene.start else "", choice.starts.get(choice.model)
    if start and not origin:
        origin = ", ".join([title(start.name).lower(), *_typed(start.values)])
    own = offered(MODELS[choice.model]).keys() - _IN_THE_SUMMARY
    values = {x: text for x, text in choice.texts(bool(scene.start)).items() if x in own}
    if scene.start and "components" in values:
        values["extra_Gaussians"] = values.pop("components")
    settings = [*[f"Start: {origin}"] * bool(origin), f"seed {choice.seed}", *_typed(values)]
    return f"{done}. {settings[0][0].upper()}{'; '.join(settings)[1:]}."


def _data(scene: Scene) -> str:
    document, table = scene.document, scene.table
    painted, columns = len(scene.split.X) - len(table.X), len(scene.features)
    parts = [
        f"On {document.source.name}",
        *[f"with {painted:,} painted row{'s' * (painted > 1)}"] * bool(painted),
        *[f"{columns} of {len(table.features)} columns"] * (columns < len(table.features)),
        f"{document.held_out:.0%} held out",
    ]
    return ", ".join(parts) + "."
