"""The documents that undo and redo go through, each with its run, and how they are saved."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from demarcate.errors import DemarcateError
from demarcate.studio.editing.document import Document
from demarcate.studio.editing.files import digest
from demarcate.studio.editing.run import Snapshot
from demarcate.studio.editing.settings import Strict

_UNDO_STEPS, _SAVED_STEPS = 200, 30
_KEPT_VERSIONS = 3  # of the given data, each of which keeps its last moment however old that is
_INDEX = "index-"


@dataclass(frozen=True, eq=False)
class Moment:
    """A document, and how far its run had come. A saved run stays content until it is needed."""

    document: Document
    run: Snapshot | bytes | None = None

    @property
    def snapshot(self) -> Snapshot | None:
        """The run's last snapshot, if it had taken a step and its model can still be read."""
        with suppress(DemarcateError):
            return Snapshot.read(self.run) if isinstance(self.run, bytes) else self.run
        return None

    @cached_property
    def recipe(self) -> str | None:
        """That of the run, if there is one."""
        if isinstance(self.run, bytes):
            return json.loads(self.run.partition(b"\n")[0])["recipe"]
        return self.run.recipe if self.run else None

    @cached_property
    def contents(self) -> list[tuple[str, bytes]]:
        """The key and the content of the document, and then those of the run if there is one."""
        run = self.run.content if isinstance(self.run, Snapshot) else self.run
        parts = [self.document.model_dump_json().encode(), *([run] if run else [])]
        return [(digest(part), part) for part in parts]


class _Index(Strict):
    version: Literal[1, 2] = 2
    moments: list[list[str]]
    present: int


@dataclass
class History:
    """The moments before and after the present one, the nearest last."""

    past: list[Moment] = field(default_factory=list)
    future: list[Moment] = field(default_factory=list)

    def record(self, moment: Moment) -> None:
        """Let undo go back to a moment that an edit is ending."""
        self.past, self.future = _trimmed([*self.past, moment], _UNDO_STEPS), []

    def last_on_given(self, fingerprint: str) -> Moment | None:
        """Return where the work on the given data was left, when that had a certain fingerprint."""
        return _last_on_given(self.past).get(fingerprint)

    def run_for(self, recipe: str) -> Snapshot | None:
        """Return how far the last run with a recipe had come."""
        return next((x.snapshot for x in reversed(self.past) if x.recipe == recipe), None)

    def saved(self, present: Moment, files: dict[str, bytes]) -> dict[str, bytes]:
        """Return the contents that `read` needs: the nearest moments, and their `files`."""
        past = _trimmed(self.past, _SAVED_STEPS)
        moments = [*past, present, *self.future[-_SAVED_STEPS:]]
        keys = []
        contents = {}
        for moment in moments:
            keys.append([key for key, _ in moment.contents])
            contents.update({key: files[key] for key in moment.document.file_keys()})
            contents.update(moment.contents)
        index = _Index(moments=keys, present=len(past)).model_dump_json().encode()
        return contents | {_INDEX + digest(index): index}

    @classmethod
    def read(cls, contents: dict[str, bytes], fingerprint: str) -> tuple[Self, Moment]:
        """Return a saved history and its present moment. Raise ValueError or LookupError.

        Work of version 1 is taken to have the `fingerprint` that the given data has now.
        """
        (content,) = (content for key, content in contents.items() if key.startswith(_INDEX))
        index = _Index.model_validate_json(content)
        moments = []
        for key, *run in index.moments:
            document = json.loads(contents[key])
            if index.version == 1:
                document = _from_version_1(document) | {"fingerprint": fingerprint}
            moments.append(Moment(Document(**document), *(contents[x] for x in run)))
        if {key for moment in moments for key in moment.document.file_keys()} - contents.keys():
            raise LookupError("A file is missing.")
        return cls(moments[: index.present], moments[index.present + 1 :]), moments[index.present]


def _last_on_given(moments: list[Moment]) -> dict[str, Moment]:
    return {x.document.fingerprint: x for x in moments if x.document.source.kind == "given"}


def _trimmed(moments: list[Moment], most: int) -> list[Moment]:
    """Return the last moments, after any earlier ones that `last_on_given` may be asked for."""
    left = list(_last_on_given(moments).values())
    return [x for x in moments[:-most] if x in left][-_KEPT_VERSIONS:] + moments[-most:]


def _from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not say who had moved a batch's shapes. As corrections, they all stay put."""
    for batch in document["batches"]:
        batch.update(corrections=batch.pop("moved"), follows=bool(batch.pop("notes")))
        del batch["flags"]
    for pin in document["pins"]:
        _from_version_1(pin["document"])
    return document
