"""The one state of a studio, from which every page draws itself, and the requests that it answers.

Nothing here knows how a request arrives. A transport passes each one to `Workspace.answer`, from
any thread, and tells its pages when `Workspace.version` has changed.
"""

import json
import secrets
import sqlite3
import time
from pathlib import Path
from threading import RLock
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, ValidationError
from pydantic_core import to_json

from demarcate.errors import DemarcateError
from demarcate.limits import check_limit
from demarcate.studio import downloads, frames, pins, repeat
from demarcate.studio.catalog import catalog
from demarcate.studio.editing import edits
from demarcate.studio.editing.archive import Archive
from demarcate.studio.editing.document import Document, Pair, Pin
from demarcate.studio.editing.edits import EDITS, checking, find
from demarcate.studio.editing.files import Files, Given
from demarcate.studio.editing.history import History, Moment
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View
from demarcate.studio.editing.wording import collected_notes, for_page, reading_choices, title

Answer = dict[str, Any] | bytes

_MAX_PINS = 12
_PLOT_POINTS = 300_000
_SAVE_SECONDS = 2
_REQUESTS = ("catalog", "act", "frame", "points", "cards", "repeat", "download")
_COMMANDS = {"undo", "redo", "play", "pause", "step", "reset", "set_speed", "pin", "open_pin"}
_COMMANDS |= {"adapt_model", "dismiss", "forget"}
_PREVIEWS = ("add_shapes", "move_shapes")
# Consecutive actions of one kind are undone together.
_KINDS = dict.fromkeys(
    ["show_axis", "show_scale", "show_shape", "show_inside", "show_batch"], "view"
)
_KINDS |= {"start_lesson": "lesson", "add_batch": "add", "adapt_drawing": "adapt"}


class _Seen(NamedTuple):
    """The state at one version. Its parts are immutable, so it can be read without the lock."""

    version: int
    scene: Scene
    run: LiveRun
    reached: Snapshot | None
    state: dict[str, Any]

    @property
    def snapshot(self) -> Snapshot:
        return self.reached or self.run.start


class Workspace:
    """A document and its run, which only named actions change, one at a time.

    Parameters
    ----------
    given : Given, optional
        The data to show first. By default the spirals sample.
    folder : Path, optional
        Where to save the work as it changes, and to resume it from.

    Attributes
    ----------
    version : int
        It rises with every change to the document, the run or the playback.
    """

    scene: Scene
    run: LiveRun

    def __init__(self, given: Given | None = None, folder: Path | None = None) -> None:
        self.files, self.history, self.version = Files(given), History(), 0
        self._lock, self._answered = RLock(), dict[str, tuple[int, dict[str, Any]]]()
        self._playing, self._speed, self._steps_due, self._paced_at = False, 0.0, 0.0, 0.0
        self._kind: str | None = None
        self._is_untouched, self._greeting, self._unsaved, self._saved_at = True, "", "", 0.0
        self._archive: Archive | None = None
        with collected_notes():
            self._show(edits.fresh(self.files, self.files.first_source), None)
            if folder:
                self._resume(folder)

    def answer(self, request: str, body: dict[str, Any], content: bytes | None = None) -> Answer:
        """Answer one of the page's requests, which may bring a file's content.

        The answer is bytes or data for `encoded`. One that is refused has a "refusal".
        """
        if request not in _REQUESTS:
            return {"refusal": "There is no such request."}
        with collected_notes():
            try:
                extra = {} if content is None else {"content": content}
                return getattr(self, f"_{request}")(**body | extra)
            except (DemarcateError, ValidationError) as error:
                return _refusal(error)

    def shown(self, version: int | None = None) -> downloads.Shown:
        """Return what the pages show. Refuse if that is no longer `version`."""
        seen = self._seen(version)
        return downloads.Shown(seen.scene, seen.run, seen.snapshot)

    def close(self) -> None:
        """Stop training, and save how far it came."""
        with self._lock:
            self.run.abandon()
            self._save()
            if self._archive:
                self._archive.close()
            self._archive = None

    # Requests.

    @checking
    def _catalog(self) -> Answer:
        return catalog()

    @checking
    def _act(self, page: str, number: int, action: dict[str, Any], content: Any = None) -> Answer:
        """Apply a page's action, and return the new state. One sent twice is applied once."""
        with self._lock:
            last, outcome = self._answered.get(page, (-1, {}))
            if number > last:
                arguments = action | ({} if content is None else {"content": content})
                try:
                    outcome = self._apply(str(arguments.pop("name", "")), arguments) or {}
                except (DemarcateError, ValidationError) as error:
                    outcome = _refusal(error)
                self._answered[page] = number, outcome
                self._is_untouched, self.version = False, self.version + 1
                self._save()
                moments = [self._present, *self.history.past, *self.history.future]
                self.files.keep_only(key for x in moments for key in x.document.file_keys())
            return outcome | self._seen().state

    @checking
    def _frame(
        self,
        box: tuple[Pair, Pair] | None = None,
        draft: dict[str, Any] | None = None,
        has: int | None = None,
    ) -> Answer:
        """Train on if that is due. Return the state and its picture, unless the page `has` those.

        A `draft` is an action on shapes that the picture previews.
        """
        if not draft:
            self._train(patient=has == self.version)
        seen = self._seen()
        if box is None or has == seen.version:
            return seen.state
        if not (np.diff(box) > 0).all():
            raise DemarcateError("The plot has no size.")
        scene, run, snapshot = seen.scene, seen.run, None
        if draft and draft.get("name") in _PREVIEWS:
            try:
                arguments = dict(draft)
                scene = EDITS[arguments.pop("name")](scene, **arguments).checked()
            except (DemarcateError, ValidationError) as error:
                # A shape in mid-drag may cross itself for a moment.
                return seen.state | {"invalid": _refusal(error)["refusal"]}
            if scene.recipe != run.scene.recipe:
                snapshot = (run := LiveRun(scene, draft=True)).start
        still = not (draft or seen.state["playing"])
        picture = frames.frame(scene, run, snapshot or seen.snapshot, np.array(box), still)
        return seen.state | {"frame": picture | ({} if draft else {"counts": View(scene).counts})}

    @checking
    def _points(self, key: str) -> Answer:
        if (view := View(self.scene)).key != key:
            raise DemarcateError("The plot has changed meanwhile.")
        return view.points(_PLOT_POINTS).tobytes()

    @checking
    def _cards(self) -> Answer:
        with self._lock:
            return {x.id: json.loads(self.files.contents[x.card]) for x in self.scene.document.pins}

    @checking
    def _repeat(self, version: int) -> Answer:
        return repeat.instructions(self._seen(version).scene)

    @checking
    def _download(self, name: str, version: int) -> Answer:
        return downloads.make_file(name, self.shown(version))

    def _seen(self, version: int | None = None) -> _Seen:
        """Return the present state. Refuse if that is not the `version` which a page shows."""
        with self._lock:
            if version not in (None, self.version):
                raise DemarcateError(
                    "The work has just been changed in another tab. Check the page and try again."
                )
            state = {
                "version": self.version,
                "doc": self._description,
                "playing": self._playing,
                "stepping": self._steps_due >= 1 and not self._playing,
                "speed": self._speed,
                "untouched": self._is_untouched,
                "can_undo": bool(self.history.past),
                "can_redo": bool(self.history.future),
                "greeting": self._greeting,
                "saved_in": str(self._archive.path.parent) if self._archive else "",
                "unsaved": self._unsaved,
            }
            return _Seen(self.version, self.scene, self.run, self.run.reached, state)

    # Actions.

    def _apply(self, name: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        if name in _COMMANDS:
            return getattr(self, f"_{name}")(**arguments)
        if name not in EDITS:
            raise DemarcateError("There is no such action.")
        with collected_notes() as notes:
            self.edit(EDITS[name](self.scene, **arguments), _KINDS.get(name))
        return {"notes": list(dict.fromkeys(notes))} if name == "open_sketch" else None

    def edit(self, scene: Scene, kind: str | None = None, run: Snapshot | None = None) -> None:
        """Make a scene the present one, in a way that can be undone.

        Its run goes on if it trains alike, unless a `run` to resume is given.
        """
        with self._lock:
            before = self._present
            if scene.document == before.document and run is None:
                return
            self._show(scene, run, keeps_run=run is None)
            if kind is None or kind != self._kind:
                self.history.record(before)
            self._kind, self._greeting = kind, ""

    def _show(self, scene: Scene, run: Snapshot | None, keeps_run: bool = False) -> None:
        # Whatever can refuse the scene comes first.
        description = frames.describe(scene.checked()) | {"revision": self.version + 1}
        if not (keeps_run and scene.recipe == self.run.scene.recipe):
            if hasattr(self, "run"):
                self.run.abandon()
            self.run, self._steps_due = LiveRun(scene, run), 0
        self.scene, self._description = scene, description
        self._playing &= not scene.batch
        self.version += 1

    @property
    def _present(self) -> Moment:
        known = vars(self).get("_moment")
        if (
            not known
            or known.document is not self.scene.document
            or known.run is not self.run.reached
        ):
            self._moment = known = Moment(self.scene.document, self.run.reached)
        return known

    def _travel(self, source: list[Moment], other: list[Moment]) -> None:
        if not source:
            return
        before, document, run = self._present, source[-1].document, source[-1].snapshot
        # Undoing a change of view takes no training back, but undoing a reset brings it back.
        is_behind = not run or bool(self.run.reached and self.run.reached.step >= run.step)
        self._show(Scene(document, self.files), run, is_behind and document != before.document)
        source.pop()
        other.append(before)
        self._kind, self._playing = None, False

    @checking
    def _undo(self) -> None:
        self._travel(self.history.past, self.history.future)

    @checking
    def _redo(self) -> None:
        self._travel(self.history.future, self.history.past)

    @checking
    def _play(self) -> None:
        if self.run.reached and self.run.reached.finished:
            self._reset()
        self.edit(self.scene.but(batch=None), "view")
        self._playing, self._paced_at = True, time.monotonic()

    @checking
    def _pause(self) -> None:
        if self._playing or self._steps_due >= 1:
            self.run.wait(0.1)  # A step that takes longer is shown when training goes on.
            self.run.collect()
        self._playing, self._steps_due = False, 0

    @checking
    def _step(self) -> None:
        if self._playing:
            self._pause()
        self.edit(self.scene.but(batch=None), "view")
        self._steps_due += 1

    @checking
    def _reset(self) -> None:
        if self.run.reached:
            self.history.record(self._present)
        self._show(self.scene, None)
        self._kind, self._playing = None, False

    @checking
    def _set_speed(self, speed: Annotated[float, Field(ge=0, le=1e7)]) -> None:
        self._speed = speed

    @checking
    def _pin(self, lesson_title: str | None = None) -> None:
        document, snapshot = self.scene.document, self.run.snapshot
        own = sum(not pin.of_lesson for pin in document.pins) + (not lesson_title)
        check_limit(own, _MAX_PINS, "pinned runs", "Remove one under Compare.")
        check_limit(len(document.pins), 2 * _MAX_PINS, "pinned runs", "Remove one under Compare.")
        if snapshot.predictor is None:
            raise DemarcateError(f"There is no model to pin. {snapshot.problem or 'Press Train.'}")
        scene = self.scene.but(batch=None, pins=[])
        pin = Pin(
            id=secrets.token_hex(6),
            of_lesson=bool(lesson_title),
            document=scene.document,
            card=self.files.add(encoded(pins.card(scene, self.run, snapshot, lesson_title))),
            run=self.files.add(snapshot.content),
        )
        self.edit(self.scene.but(pins=[*document.pins, pin]), "lesson" if lesson_title else None)

    @checking
    def _open_pin(self, id: str) -> None:
        pin = find(self.scene.document.pins, id, "pinned run")
        scene = Scene(pin.document.but(pins=self.scene.document.pins), self.files)
        self.edit(scene, None, Snapshot.read(self.files.contents[pin.run]))
        self._playing = False

    @checking
    def _adapt_model(self, id: str) -> None:
        self._pause()
        batch, snapshot = find(self.scene.document.batches, id, "batch"), self.run.reached
        if not (snapshot and snapshot.predictor):
            raise DemarcateError("There is no trained model to adapt. Press Train first.")
        self.edit(edits.with_batch(self.scene, batch, adapted=True), "adapt")

    @checking
    def _dismiss(self) -> None:
        self._greeting = ""

    @checking
    def _forget(self) -> None:
        self._show(edits.fresh(self.files, self.files.first_source), None)
        self.history, self._playing, self._kind, self._greeting = History(), False, None, ""

    # Training.

    def _train(self, patient: bool) -> None:
        """Take the steps that are due. A `patient` page has nothing else to draw meanwhile."""
        run = self.run
        if not (self._playing or self._steps_due >= 1):
            return
        step = run.snapshot.step
        # The model changes most in the first steps, so by default those are shown slowly.
        pace = self._speed or 6 + 0.6 * step
        if patient and self._playing:
            time.sleep(
                min(max(self._paced_at + (1 - self._steps_due) / pace - time.monotonic(), 0), 0.05)
            )
        with self._lock:
            if run is not self.run:
                return
            if self._playing:
                # After a stall, such as a hidden tab, the run goes on from where it was.
                elapsed, self._paced_at = time.monotonic() - self._paced_at, time.monotonic()
                self._steps_due = min(self._steps_due, 1) + pace * min(elapsed, 0.2)
            if self._steps_due >= 1:
                run.advance(int(self._steps_due))
        run.wait(0.1 if patient else 0.04)
        with self._lock:
            if run is not self.run or not (self._playing or self._steps_due >= 1):
                return
            before = run.snapshot
            if run.collect() or before.finished:
                self._steps_due = max(self._steps_due - (run.snapshot.step - before.step), 0)
                if run.snapshot.finished:
                    self._playing, self._steps_due = False, 0
                self.version += 1
                if not self._playing or time.monotonic() > self._saved_at + _SAVE_SECONDS:
                    self._save()
                if self._playing and self._steps_due >= 1:  # It trains on while this is pictured.
                    run.advance(int(self._steps_due))

    # Saving.

    def _save(self) -> None:
        if not self._archive:
            return
        # A glance at the first sample is no work to come back to.
        is_work = (
            self.history.past or self.history.future or (self.files.given and self.run.reached)
        )
        try:
            if is_work:
                self._archive.write(self.history.saved(self._present, self.files.contents))
            else:
                self._archive.erase()
            self._unsaved = ""
        except (OSError, sqlite3.Error) as error:
            self._unsaved = f"Your work cannot be saved ({error}). Use Take away before you stop."
        self._saved_at = time.monotonic()

    def _resume(self, folder: Path) -> None:
        given = self.files.given
        name = given.identity if given else "samples"
        try:
            self._archive = archive = Archive(folder, name)
            try:
                if contents := archive.read():
                    history, present = History.read(contents)
                    self._restore(history, present.document, present.snapshot, contents)
            except (ValueError, LookupError, TypeError, sqlite3.DatabaseError):
                archive.start_again()
            if archive.set_aside:
                self._greeting = f"The saved work could not be read. It is in {archive.set_aside}."
        except (OSError, sqlite3.Error) as error:
            self._archive = None
            self._unsaved = f"Your work cannot be saved ({error}). Use Take away before you stop."

    def _restore(
        self, history: History, document: Document, run: Snapshot | None, contents: dict[str, bytes]
    ) -> None:
        first, self.history, self.files.contents = self.scene, history, contents
        self._is_untouched, greeting = False, "Your earlier work is back."
        try:
            self._show(Scene(document, self.files), run)
        except DemarcateError:
            history.record(Moment(document, run))
            greeting = (
                "Your earlier work does not fit the data as it is now, so this is a new start."
            )
        else:
            if run and run.step and not self.run.reached:
                greeting += " The data has changed since, so the model needs training again."
            if self.files.given and document.source.kind != "given":
                self.edit(first.but(pins=document.pins))
                greeting = f"You last worked on {document.source.name}. Undo goes back to that."
        self._greeting = greeting


def encoded(answer: Any) -> bytes:
    """Return an answer as JSON, with null for a number that is not finite."""
    return to_json(answer, inf_nan_mode="null")


def _refusal(error: DemarcateError | ValidationError) -> dict[str, Any]:
    if isinstance(error, DemarcateError):
        return {"refusal": for_page(error.problem), "choices": reading_choices(error.problem)}
    first = error.errors()[0]
    name = [part for part in ("request", *first["loc"]) if isinstance(part, str)][-1]
    return {"refusal": f"{title(name)}: {first['msg'][:1].lower()}{first['msg'][1:]}."}
