"""The one state of a studio, from which every page draws itself, and the requests that it answers.

Nothing here knows how a request arrives. A transport passes each one to `Workspace.answer`, from
any thread, and tells its pages when `Workspace.version` has changed.
"""

import json
import secrets
import sys
import time
from pathlib import Path
from threading import RLock
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, ValidationError
from pydantic_core import to_json

from demarcate.errors import DemarcateError
from demarcate.limits import check_limit
from demarcate.studio import cuts, downloads, frames, pins, repeat
from demarcate.studio.catalog import catalog
from demarcate.studio.editing import drawing, edits, inventory, labelling
from demarcate.studio.editing.document import Document, Pair, Pin, Purpose
from demarcate.studio.editing.edits import EDITS, Name, checking, find
from demarcate.studio.editing.files import Files, Given
from demarcate.studio.editing.history import History, Moment
from demarcate.studio.editing.renaming import renamed_run
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View
from demarcate.studio.editing.wording import collected_notes, refusal
from demarcate.studio.saving import SavedWork

Answer = dict[str, Any] | bytes
_Cuts = Annotated[int, Field(ge=0)]

_MAX_PINS = 12
_PLOT_POINTS = 300_000
_REQUESTS = {"catalog", "act", "frame", "points", "cards", "review", "words", "repeat", "download"}
_REQUESTS |= {"rule"}
_COMMANDS = {"undo", "redo", "play", "pause", "step", "reset", "set_speed", "pin", "open_pin"}
_COMMANDS |= {"open_given", "rename_class", "adapt_model", "dismiss", "resume_other", "forget"}
_COMMANDS |= {"ask", "label_row", "draw_cuts", "refine_drawing"}
_FOLLOWING_SECONDS = 0.4
_OTHER_DATA = "made on the file as it was before it changed. Restore the file and start again."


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
        # The group of the action under way, and that of the last step of undo.
        self._group: str | None = None
        self._undo_group: str | None = None
        self._following: LiveRun | None = None
        self._is_untouched, self._greeting, self._set_aside = True, "", ""
        self._saved = SavedWork(folder, self.files)
        with collected_notes():
            self._start_anew()
            self._resume()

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
                return refusal(error)

    def shown(self, version: int | None = None) -> downloads.Shown:
        """Return what the pages show. Refuse if that is no longer `version`."""
        seen = self._seen(version)
        return downloads.Shown(seen.scene, seen.run, seen.snapshot)

    def close(self) -> None:
        """Stop training, and save how far it came."""
        with self._lock:
            self.run.abandon()
            self._save()
            self._saved.close()

    # Requests.

    @checking
    def _catalog(self) -> Answer:
        return catalog()

    @checking
    def _act(self, page: str, number: int, action: dict[str, Any], content: Any = None) -> Answer:
        """Apply a page's action, and return the new state. One sent twice is applied once.

        Consecutive actions with the same "group" are undone together.
        """
        with self._lock:
            last, outcome = self._answered.get(page, (-1, {}))
            if number > last:
                arguments = action | ({} if content is None else {"content": content})
                self._group = arguments.pop("group", None)
                try:
                    outcome = self._apply(str(arguments.pop("name", "")), arguments) or {}
                except (DemarcateError, ValidationError) as error:
                    outcome = refusal(error)
                finally:
                    self._group = None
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
        simplified: _Cuts | None = None,
    ) -> Answer:
        """Train on if that is due. Return the state and its picture, unless the page `has` those.

        A `draft` is an action on shapes that the picture previews. It may show the model
        `simplified` to a number of cuts.
        """
        if not draft:
            self._train(patient=has == self.version)
        seen = self._seen()
        if box is None or has == seen.version:
            return seen.state
        if not (np.diff(box) > 0).all():
            raise DemarcateError("The plot has no size.")
        scene, run, snapshot = seen.scene, seen.run, None
        if draft:
            try:
                scene = edits.shapes.previewed(scene, **{"name": ""} | draft).checked()
            except (DemarcateError, ValidationError) as error:
                # A shape in mid-drag may cross itself for a moment.
                return seen.state | {"invalid": refusal(error)["refusal"]}
            if scene.recipe != run.scene.recipe:
                snapshot = (run := LiveRun(scene, draft=True)).start
        still = not (draft or seen.state["playing"])
        picture = frames.frame(scene, run, snapshot or seen.snapshot, np.array(box), still)
        if still and simplified is not None:
            picture |= cuts.frame(scene, seen.snapshot, simplified, np.array(box))
        return seen.state | {"frame": picture | ({} if draft else frames.shape_counts(scene))}

    @checking
    def _points(self, key: str) -> Answer:
        if (seen := self._seen()).state["points_key"] != key:
            raise DemarcateError("The plot has changed meanwhile.")
        model = None
        if seen.reached and key != seen.state["doc"]["rows_key"]:
            model = downloads.Shown(seen.scene, seen.run, seen.reached).classifier.fitted_model()
        return View(seen.scene).points(_PLOT_POINTS, model).tobytes()

    @checking
    def _review(self, key: str) -> Answer:
        """Say what to check in a batch. That may take adapting, so the page asks for each apart."""
        scene = self.scene
        for batch in scene.document.batches:
            if frames.review_key(scene, batch) == key:
                return frames.review(scene, batch)
        raise DemarcateError("That batch has changed meanwhile.")

    @checking
    def _words(self) -> Answer:
        scene = self.scene
        words = self.files.words(scene.document.source)
        return {"words": [pair for pair in words if pair[0] != scene.table.rows.label_name]}

    @checking
    def _cards(self) -> Answer:
        with self._lock:
            return {x.id: json.loads(self.files.contents[x.card]) for x in self.scene.document.pins}

    @checking
    def _repeat(self, version: int) -> Answer:
        return repeat.instructions(self._seen(version).scene)

    @checking
    def _rule(self, version: int, language: str, simplified: _Cuts | None = None) -> Answer:
        """Write out the drawing on the plot, or else the model as `simplified` to some cuts."""
        shown = self.shown(version)
        if simplified is None:
            return {"text": drawing.simplest(shown.sketch).rules(language)}
        return {"text": cuts.simplified(shown.scene, shown.snapshot, simplified).rules(language)}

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
                "set_aside": self._set_aside,
                "points_key": self._points_key(),
                "saved_in": self._saved.place,
                "has_other_work": self._saved.has_other,
                "unsaved": self._saved.failure,
            }
            return _Seen(self.version, self.scene, self.run, self.run.reached, state)

    def _points_key(self) -> str:
        """Rows without a class take that of the model, whenever it stands still."""
        key, run, batch = str(self._description["rows_key"]), self.run.reached, self.scene.batch
        if run and run.classifier and self._description["unlabelled"] and not self._playing:
            return f"{key} {run.recipe} {run.step} {batch and batch.adapted}"
        return key

    # Actions.

    def _apply(self, name: str, arguments: dict[str, Any]) -> dict[str, Any] | None:
        if name in _COMMANDS:
            return getattr(self, f"_{name}")(**arguments)
        if name not in EDITS:
            raise DemarcateError("There is no such action.")
        with collected_notes() as notes:
            self.edit(EDITS[name](self.scene, **arguments))
        return {"notes": list(dict.fromkeys(notes))} if name == "open_sketch" else None

    def edit(self, scene: Scene, run: Snapshot | None = None, is_replaced: bool = False) -> None:
        """Make a scene the present one. Unless only the view differs, that can be undone.

        Its run is the one given, or else the last one that trained alike. If the whole document
        `is_replaced`, then whatever differs in it counts as work that was set aside.
        """
        with self._lock:
            before, old = self._present, self.scene
            if scene.document == before.document and run is None:
                return
            if scene.document.fingerprint != self.files.fingerprint:
                scene = scene.but(fingerprint=self.files.fingerprint)
            is_alike = run is None and scene.checked().recipe == old.recipe
            # A lesson's runs are there to be watched from their start.
            if not (is_alike or run or scene.document.of_lesson):
                run = self.history.run_for(scene.recipe)
            self._show(scene, run, keeps_run=is_alike)
            if not (is_alike and scene.document.work == before.document.work):
                self._record(before, is_replaced)

    def _record(self, before: Moment, is_replaced: bool = False) -> None:
        """Let undo go back to a moment, and name the work that it would bring back."""
        if self._group is None or self._group != self._undo_group:
            self.history.record(before)
        self._undo_group, self._greeting = self._group, ""
        self._set_aside = inventory.losses(self.history.past[-1], self._present, is_replaced)

    def _show(self, scene: Scene, run: Snapshot | None, keeps_run: bool = False) -> None:
        # Whatever can refuse the scene comes first.
        description = frames.describe(scene.checked()) | {"revision": self.version + 1}
        if not (keeps_run and scene.recipe == self.run.scene.recipe):
            self._begin_run(scene, run)
        self.scene, self._description = scene, description
        self._playing &= not scene.batch
        self.version += 1

    def _begin_run(self, scene: Scene, resumed: Snapshot | None) -> None:
        if hasattr(self, "run"):
            self.run.abandon()
        self.run, self._steps_due = LiveRun(scene, resumed), 0

    @property
    def _present(self) -> Moment:
        # A run on rows that have changed since stays with its moment, in case they change back.
        document, run = self.scene.document, self.run.reached or self.run.resumed
        known = vars(self).get("_moment")
        if not known or known.document is not document or known.run is not run:
            self._moment = known = Moment(document, run)
        return known

    def _fits(self, document: Document) -> bool:
        """Tell whether a document can be shown, which it may not if the given file has changed."""
        try:
            frames.describe(Scene(document, self.files).checked())
        except DemarcateError:
            return False
        return True

    def _travel(self, source: list[Moment], other: list[Moment]) -> None:
        if not source:
            return
        fitting = (at for at in reversed(range(len(source))) if self._fits(source[at].document))
        if (at := next(fitting, None)) is None:
            raise DemarcateError(f"That work was {_OTHER_DATA}")
        before, document, run = self._present, source[at].document, source[at].snapshot
        # Undoing a pin takes no training back, but undoing a reset brings it back.
        is_behind = not run or bool(self.run.reached and self.run.reached.step >= run.step)
        keeps_run = is_behind and document.work != before.document.work
        self._show(Scene(document, self.files), run, keeps_run)
        other += [before, *source[:at:-1]]
        del source[at:]
        self._undo_group, self._playing, self._greeting, self._set_aside = None, False, "", ""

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
        self.edit(edits.shapes.with_classes_to_train(self.scene.but(batch=None)))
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
        self.edit(edits.shapes.with_classes_to_train(self.scene.but(batch=None)))
        self._steps_due += 1

    @checking
    def _reset(self) -> None:
        before, was_trained = self._present, bool(self.run.reached)
        self._begin_run(self.scene, None)
        self._playing = False
        if was_trained:
            self._record(before)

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
        self.edit(self.scene.but(pins=[*document.pins, pin]))

    @checking
    def _open_pin(self, id: str) -> None:
        pin = find(self.scene.document.pins, id, "pinned run")
        scene = Scene(pin.document.but(pins=self.scene.document.pins), self.files)
        run = Snapshot.read(self.files.contents[pin.run])
        if not self._fits(scene.document) or (run.step and run.recipe != scene.recipe):
            raise DemarcateError(f"That run was {_OTHER_DATA}")
        self.edit(scene, run, is_replaced=True)
        self._playing = False

    @checking
    def _open_given(self) -> None:
        """Go back to the data that the studio was started with, and to the work on it."""
        if self.scene.document.source.kind != "given" and not self._take_up_given():
            self.edit(edits.data.open_given(self.scene))

    def _take_up_given(self) -> bool:
        """Go on with the last work on the given data as that is now. Tell whether there is any."""
        left = self.history.last_on_given(self.files.fingerprint)
        if not (left and self._fits(left.document)):
            return False
        scene = Scene(left.document.but(pins=self.scene.document.pins), self.files)
        self.edit(scene, left.snapshot, is_replaced=True)
        self._playing = False
        return True

    @checking
    def _rename_class(self, label: str, to: Name | None) -> None:
        self._pause()
        scene = edits.classes.rename_class(self.scene, label, to).checked()
        self.edit(scene, renamed_run(self.run.reached, self.scene, scene))

    @checking
    def _adapt_model(self, id: str) -> None:
        self._pause()
        batch, snapshot = find(self.scene.document.batches, id, "batch"), self.run.reached
        if not (snapshot and snapshot.predictor):
            raise DemarcateError("There is no trained model to adapt. Press Train first.")
        self.edit(edits.batches.with_batch(self.scene, batch, adapted=True))

    @checking
    def _ask(self, purpose: Purpose) -> None:
        if purpose == "check":
            self._pause()
        elif not (self.scene.batch or self.run.reached):
            # Without the user's model, the library would search for one, which takes far longer.
            self._follow()
            self.run.wait(None)
            self._train(patient=True)
        self.edit(labelling.asked(self.scene, self.run, self.run.snapshot, purpose))

    @checking
    def _label_row(self, row: int, label: Name, purpose: Purpose, batch: str | None = None) -> None:
        run, was_following = self.run, self.run is self._following
        self.edit(edits.labels.label_row(self.scene, row, label, purpose, batch))
        if self.run is not run:
            self._follow()
        if was_following:  # That model came with a label, and the next one takes its place.
            self._set_aside = ""

    def _follow(self) -> None:
        """Train to the end at full speed. A quick run is not shown before it is there."""
        self._following, self._playing, self._steps_due = self.run, False, sys.maxsize
        deadline = time.monotonic() + _FOLLOWING_SECONDS
        while self._steps_due and time.monotonic() < deadline:
            self._train(patient=True)

    @checking
    def _refine_drawing(self) -> None:
        self.edit(edits.shapes.refined(self.scene), is_replaced=True)

    @checking
    def _draw_cuts(self, simplified: _Cuts) -> None:
        sketch = cuts.simplified(self.scene, self.run.snapshot, simplified)
        self.edit(edits.shapes.with_sketch(self.scene, sketch))

    @checking
    def _dismiss(self) -> None:
        self._greeting = self._set_aside = ""

    @checking
    def _resume_other(self) -> None:
        """Leave this work as it is saved, and take up that of another studio on the same data."""
        self._save()
        if self._saved.failure:
            raise DemarcateError(self._saved.failure)
        self._resume()

    @checking
    def _forget(self) -> None:
        self._start_anew()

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
                if not self._playing or self._saved.is_due:
                    self._save()
                if self._playing and self._steps_due >= 1:  # It trains on while this is pictured.
                    run.advance(int(self._steps_due))

    # Saving.

    def _save(self) -> None:
        self._saved.save(self.history, self._present)

    def _start_anew(self) -> None:
        first = self.files.first_source
        self._show(edits.data.fresh(self.files, first, fingerprint=self.files.fingerprint), None)
        self.history, self._playing, self._undo_group = History(), False, None
        self._greeting = self._set_aside = ""

    def _resume(self) -> None:
        if work := self._saved.resume():
            self._start_anew()
            self._is_untouched, (self.history, last) = False, work
            self._greeting, self._set_aside = self._restore(last), ""
        if self._saved.set_aside:
            self._greeting = f"The saved work could not be read. It is in {self._saved.set_aside}."

    def _restore(self, last: Moment) -> str:
        """Show the last work on the data as it is now, and return words for what is back."""
        document, fingerprint = last.document, self.files.fingerprint
        remark, has_changed = "", document.fingerprint != fingerprint
        rest = document.without_labels().but(fingerprint=fingerprint)
        if not self._fits(document) and self._fits(rest):
            self.history.record(last)
            document, remark = rest, " Any labels come back once the file is as it was."
        if fits := self._fits(document):
            self._show(Scene(document, self.files), last.snapshot)
        else:
            self.history.record(last)
            kept = {"pins": document.pins, "classifier": document.classifier}
            self._show(self.scene.but(**kept), None)
        if self.files.given and document.source.kind != "given":
            self._open_given()
            remark = f" You last worked on {document.source.name}. Undo goes back to that."
        elif has_changed and self._take_up_given():
            remark = " The file is as it was then. Undo goes to what you did meanwhile."
        elif not fits:
            return (
                "Your earlier work does not fit the data as it is now, so this is a new start. "
                "It comes back once the file is as it was."
            )
        else:
            if last.recipe not in (None, self.scene.recipe):
                remark = f" The data has changed since.{remark}"
            self.edit(self.scene.but(fingerprint=fingerprint))
            self._begin_run(self.scene, self.run.reached)  # Any other stays with its moment.
        return inventory.greeting(self.scene.document, self.run.reached) + remark


def encoded(answer: Any) -> bytes:
    """Return an answer as JSON, with null for a number that is not finite."""
    return to_json(answer, inf_nan_mode="null")
