"""What of the user's making a moment holds, and so what a change has set aside.

The workspace compares every step of undo with the one before. So no action has to announce its own
losses, and a new kind of work needs only a line in `_belongings`.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

from demarcate.studio.editing.document import BatchEntry, Document
from demarcate.studio.editing.files import digest
from demarcate.studio.editing.history import Moment
from demarcate.studio.editing.run import Snapshot
from demarcate.studio.editing.wording import title

_SETTING = "setting"
_OPTIONS = {"held_out": "Hold out", "all_columns": "Columns", "otherwise": "Elsewhere"}
_PLURALS = {"batch": "batches", "class": "classes"}


def greeting(document: Document, run: Snapshot | None) -> str:
    """Say what of some earlier work is back."""
    model = [f"the model at step {run.step:,}"] if run and run.classifier else []
    work = _in_words(list(_belongings(document)), *model) or document.source.name
    return f"Your earlier work is back: {work}." + ("" if model else " No model is trained.")


def losses(before: Moment, after: Moment, is_replaced: bool = False) -> str:
    """Name the work that is gone, and if the whole document `is_replaced` also what differs."""
    is_replaced |= before.document.of_lesson != after.document.of_lesson
    kept = {(kind, key): value for kind, key, value in _belongings(after.document)}
    lost = [
        (kind, key, value)
        for kind, key, value in _belongings(before.document)
        if (kind, key) not in kept or (is_replaced and kept[kind, key] != value)
    ]
    return _in_words(lost, *([] if _keeps_run(before, after) else ["the previous model"]))


def _keeps_run(before: Moment, after: Moment) -> bool:
    old, new = before.snapshot, after.snapshot
    if not (old and old.step and old.classifier):
        return True
    if new and (new.curves == old.curves or (new.recipe == old.recipe and new.step >= old.step)):
        return True
    return any(pin.run == digest(old.content) for pin in after.document.pins)


def _belongings(document: Document) -> Iterator[tuple[str, Hashable, Any]]:
    """Yield the kind, the key and the value of each piece of work."""
    yield from (("shape", entry["id"], entry) for entry in document.shapes)
    yield from (("class", at, label) for at, label in enumerate(document.classes))
    for at, stroke in enumerate(document.strokes):
        yield from (("painted row", (at, place), None) for place in enumerate(stroke.places))
    yield from _labels(None, document)
    for batch in document.batches:
        yield "batch", batch.id, None
        yield from (("correction", (batch.id, id), x) for id, x in batch.corrections.items())
        yield from _labels(batch.id, batch)
    yield from (("pinned run", pin.id, None) for pin in document.pins if not pin.of_lesson)
    yield from _settings(document)


def _labels(id: str | None, sample: Document | BatchEntry) -> Iterator[tuple[str, Hashable, Any]]:
    yield from (("label", (id, row), x) for row, x in sample.labels.items())
    if check := sample.check:
        yield from (("checked row", (id, row), x) for row, x in check.labels.items())


def _settings(document: Document) -> Iterator[tuple[str, Hashable, Any]]:
    """Yield what is not at its default. A setting's key ends in its caption."""
    choice = document.classifier
    for name, caption in _OPTIONS.items():
        if (value := getattr(document, name)) != Document.model_fields[name].default:
            yield _SETTING, (caption,), value
    yield from ((_SETTING, (name, "Leave out"), None) for name in document.left_out)
    reading = document.source.reading.model_dump(exclude={"label", "keep"}, exclude_none=True)
    yield from ((_SETTING, (name, "How the file is read"), x) for name, x in reading.items())
    typed = {"model": choice.values | ({"seed": str(choice.seed)} if choice.seed else {})}
    typed |= {f"{model} start": start.values for model, start in choice.starts.items()}
    for model, stages in choice.all_stages.items():
        for stage in stages:
            typed[f"{model} {stage.id}"] = stage.values
        yield from (("training stage", (model, at), x.name) for at, x in enumerate(stages[1:]))
    for owner, values in typed.items():
        yield from ((_SETTING, (owner, title(name)), text) for name, text in values.items())


def _in_words(belongings: list[tuple[str, Any, Any]], *first: str) -> str:
    counts = Counter(kind for kind, *_ in belongings if kind != _SETTING)
    parts = [*first]
    for kind, count in counts.items():
        parts.append(f"{count:,} {kind if count == 1 else _PLURALS.get(kind, kind + 's')}")
    if captions := dict.fromkeys(key[-1] for kind, key, _ in belongings if kind == _SETTING):
        parts.append(f"the setting{'s' if len(captions) > 1 else ''} {', '.join(captions)}")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
