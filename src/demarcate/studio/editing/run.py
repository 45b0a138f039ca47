"""One training run, advanced a few steps at a time through the classifier's `iter_fit`."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock, Thread
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from pydantic_core import to_json

from demarcate.classifiers import Classifier
from demarcate.classifiers.loading import classifier_of
from demarcate.data.assessment import Assessment
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.errors import DemarcateError, DivergedError
from demarcate.limits import MAX_STUDIO_PARAMETERS, check_limit
from demarcate.prediction.predictor import Predictor, as_predictor
from demarcate.prediction.reading import model_from_bytes
from demarcate.sketch import Sketch
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.settings import MODELS, TOO_LARGE
from demarcate.studio.editing.split import RowSplit
from demarcate.studio.editing.wording import collected_notes, for_page
from demarcate.trainers.loop import Progress

_FRAME_SECONDS = 0.02
_CURVE_POINTS = 400
_OTHER_RESTART = "Another restart did better than the one you watched. This is its model and loss."
_DIVERGED = "Training diverged: the model's numbers are no longer finite. Lower the learning rate."


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A run as it stood after some step. Later training does not change it.

    Attributes
    ----------
    recipe : str
        That of its scene. A recipe and a number of steps always give the same model.
    classifier : Classifier, optional
        None if there is none yet, or if it could not be built or trained.
    sketch : Sketch, optional
        What is shown before the first step, if its model is too slow to keep up with a drag.
    problem : str
        Why the run could not start or go on. If `is_idle`, that is only a lack of classes.
    notes : list of str
        The library's warnings.
    candidates : list of dict
        Those that the automatic choice has tried.
    is_renamed : bool
        Whether a class was renamed after training, so that training anew may end otherwise.
    """

    recipe: str
    classifier: Classifier | None = None
    sketch: Sketch | None = None
    step: int = 0
    steps: int = 0
    stage: int = 0
    finished: bool = True
    stop_reason: str | None = None
    problem: str = ""
    is_idle: bool = False
    notes: list[str] = field(default_factory=list)
    curves: list[dict[str, Any]] = field(default_factory=list)
    candidates: list[dict[str, Any]] = field(default_factory=list)
    is_renamed: bool = False

    @property
    def predictor(self) -> Predictor | None:
        """What gives the rows their classes: the classifier's model, or else the sketch."""
        return as_predictor(self.classifier or self.sketch)

    def status(self) -> dict[str, Any]:
        """Return all but the classifier and the sketch, ready for JSON."""
        names = (name for name in self.__dataclass_fields__ if name not in ("classifier", "sketch"))
        return {name: getattr(self, name) for name in names}

    @cached_property
    def content(self) -> bytes:
        """The snapshot as a line of JSON, followed by its model's file."""
        model = self.classifier.to_json() if self.classifier else ""
        return to_json(self.status()) + b"\n" + model.encode()

    @classmethod
    def read(cls, content: bytes) -> "Snapshot":
        """Return the snapshot whose `content` this is."""
        status, _, model = content.partition(b"\n")
        classifier = classifier_of(model_from_bytes(model, "The run")) if model else None
        return cls(classifier=classifier, **json.loads(status))


def answers(model: Predictor, classes: Classes, X: Any) -> np.ndarray:
    """Return the position among some `classes` of a model's answer for each row."""
    return np.append(classes.positions(model.classes), UNLABELLED)[model.predict_index(X)]


def assess(model: Predictor, classes: Classes, X: Any, codes: np.ndarray) -> Assessment:
    """Compare a model's answers for those rows that have a class with that class."""
    given, rows = np.empty(0, int), np.flatnonzero(codes >= 0)
    if len(rows):
        given = answers(model, classes, X if len(rows) == len(X) else X.take(rows))
    return Assessment.of(classes, codes[rows], given)


class LiveRun:
    """The training of one scene. Its steps are taken on a thread, so that none keeps a request.

    Parameters
    ----------
    resumed : Snapshot, optional
        Where an earlier run stood. To go on from there, this one first repeats those steps.
    draft : bool
        Use only a sample of the rows, to preview the start quickly while a shape is dragged.
    """

    def __init__(self, scene: Scene, resumed: Snapshot | None = None, draft: bool = False) -> None:
        self.scene, self.resumed, self._draft = scene, resumed, draft
        #: The latest snapshot, unless that is only the start.
        self.reached = (
            resumed if resumed and resumed.step and resumed.recipe == scene.recipe else None
        )
        self._lock, self._is_abandoned = RLock(), False
        self._job: Future[Snapshot] | None = None
        self._steps: Iterator[Progress] | None = None
        self._training: Any = None
        self._start: Snapshot | None = None
        self._scores = WeakKeyDictionary[Snapshot, dict[bool, dict[str, Any]]]()

    @property
    def snapshot(self) -> Snapshot:
        """The run as it stands."""
        return self.reached or self.start

    @property
    def start(self) -> Snapshot:
        """The run before its first step."""
        with self._lock:
            self._start = self._start or self._started()
            return self._start

    def classifier(self, snapshot: Snapshot) -> Classifier:
        """Return the model of one of this run's snapshots."""
        if snapshot.classifier:
            return snapshot.classifier
        if snapshot.sketch is None or self.scene.document.classifier.model == "auto":
            raise DemarcateError(f"There is no model yet. {snapshot.problem or 'Press Train.'}")
        return self._untrained()

    def advance(self, steps: int) -> None:
        """Begin to take up to `steps` steps, unless some are under way. `collect` shows them."""
        snapshot = self.snapshot
        if self._job is None and not snapshot.finished:
            job = self._job = Future()

            def work() -> None:
                try:
                    job.set_result(self._stepped(snapshot, steps))
                except Exception as error:
                    job.set_exception(error)

            Thread(target=work, daemon=True).start()

    def wait(self, seconds: float | None) -> None:
        """Wait that long at most for the steps under way."""
        if job := self._job:
            wait([job], seconds)

    def collect(self) -> bool:
        """Make the steps that are done the run's `snapshot`, and tell whether there were any."""
        if not (job := self._job) or not job.done():
            return False
        self._job = None
        self.reached = job.result()
        return True

    def abandon(self) -> None:
        """Stop training. That can wait for a step under way, so it is left to a thread."""

        def close() -> None:
            self.wait(None)
            self._steps = None

        self._is_abandoned = True
        if self._job or self._steps:
            Thread(target=close, daemon=True).start()

    def scores(self, snapshot: Snapshot, exact: bool) -> dict[str, Any]:
        """Return the errors and the confusion matrix: on every row if `exact`, else on a sample."""
        split, known = self.scene.split, self._scores.setdefault(snapshot, {})
        sampled = split.is_large and not exact
        if sampled not in known:
            assert snapshot.predictor
            scores = self._scored(snapshot.predictor, split.sample if sampled else split)
            known[sampled] = scores | {"sampled": sampled}
        return known[sampled]

    def _scored(self, model: Predictor, split: RowSplit) -> dict[str, Any]:
        training, held_out = (assess(model, self.scene.classes, *part) for part in split.parts)
        # Rows that were asked for are hard ones, so by themselves they say nothing of the table.
        is_telling = training.answered and (held_out.answered or not self.scene.document.labels)
        return {
            "training": training.error if is_telling else None,
            "held_out": held_out.error if held_out.answered else None,
            "confusion": (held_out if held_out.answered else training).confusion.tolist(),
        }

    def _learner(self, **changes: Any) -> Any:
        choice = self.scene.document.classifier
        return MODELS[choice.model](**self.scene.arguments() | changes)

    def _untrained(self) -> Classifier:
        # These settings matter only in training, and each would make the start slow to show.
        quick, split = self._learner(trainer=[], pull=0, restarts=1), self.scene.split
        if self._draft:
            return self._within_limit(quick.preview(*split.sample.training_rows()))
        return self._within_limit(quick.fit(*split.training_rows()))

    def _within_limit(self, classifier: Classifier) -> Classifier:
        restarts = self._learner().restarts  # They are all in memory at once.
        what = "parameters" if restarts == 1 else f"parameters in {restarts} restarts"
        check_limit(restarts * classifier.model_.size, MAX_STUDIO_PARAMETERS, what, TOO_LARGE)
        return classifier

    def _started(self) -> Snapshot:
        scene, sketch, kind = self.scene, self.scene.start, self.scene.document.classifier.model
        start = Snapshot(scene.recipe)
        if not len(scene.split.X):
            return replace(start, problem="Paint points of two or more classes, then press Train.")
        if not sketch and not (scene.split.codes >= 0).any():
            advice = (
                "Choose the label's column, label some rows, or draw a shape around each group."
            )
            return replace(start, problem=f"No row has a class. {advice}", is_idle=True)
        if (
            not sketch
            and scene.document.labels
            and len({*np.unique(scene.split.codes)} - {UNLABELLED}) < 2
        ):
            return replace(start, problem="Label a row of a second class.", is_idle=True)
        if sketch and len(scene.classes) < 2:
            return replace(start, problem="A boundary needs two classes. Add another.")
        with collected_notes() as notes:
            try:
                steps = 1 if kind == "auto" else sum(x.steps for x in self._learner().trainer)
                # Only Gaussians on outlines give another picture than the drawing itself.
                differs = not sketch or (kind == "mixture" and sketch.is_unnested)
                if kind != "auto" and differs:
                    start = replace(start, classifier=self._untrained())
                start = replace(start, sketch=sketch, steps=steps, finished=not steps, notes=notes)
                return self._recorded(start, {})
            except DemarcateError as error:
                return replace(start, problem=for_page(error.problem), notes=notes)

    def _stepped(self, before: Snapshot, steps: int) -> Snapshot:
        """Take up to `steps` steps; fewer if that would delay the next frame."""
        with collected_notes() as notes:
            try:
                after, reported = self._after(before, steps)
                after = replace(after, notes=list(dict.fromkeys(before.notes + notes)))
                return _of_best_restart(self._recorded(after, reported))
            except (DemarcateError, np.linalg.LinAlgError) as error:
                problem = (
                    for_page(error.problem) if isinstance(error, DemarcateError) else _DIVERGED
                )
                return replace(before, classifier=None, sketch=None, finished=True, problem=problem)

    def _after(self, before: Snapshot, steps: int) -> tuple[Snapshot, dict[str, float]]:
        if self._steps is None:
            self._training = self._learner()
            if getattr(self._training, "restarts", 1) > 1:
                self._untrained()  # Checks the size before all restarts are built.
            self._steps = self._training.iter_fit(*self.scene.split.training_rows())
        progress = Progress(before.step, before.steps, before.stage, np.nan, {})
        deadline, finished = time.perf_counter() + _FRAME_SECONDS, True
        for taken in self._steps:
            if taken.step > before.step:
                progress = taken
            is_late = taken.step > before.step and time.perf_counter() > deadline
            if taken.step >= before.step + steps or is_late or self._is_abandoned:
                finished = False
                break
        model = self._training.with_model(self._training.model_)
        if hasattr(model, "restarts") and not before.step:
            self._within_limit(model)
        # Large but finite parameters can still overflow, as a mixture's variances do.
        numbers = [member.parameters for member in model.model_.ensemble]
        fitted = model.fitted_model()
        numbers.append(fitted.probabilities(fitted.select(self.scene.split.X[:100])))
        if not all(np.isfinite(part).all() for part in numbers):
            raise DivergedError(_DIVERGED)
        tried = [score.model_dump() for score in getattr(model, "tried_", ())]
        after = replace(before, classifier=model, sketch=None, finished=finished, candidates=tried)
        after = replace(after, stop_reason=getattr(model, "stop_reason_", None), is_renamed=False)
        step, most, stage, loss, details = progress
        return replace(after, step=step, steps=most, stage=stage), {"loss": loss, **details}

    def _recorded(self, snapshot: Snapshot, reported: dict[str, float]) -> Snapshot:
        """Return the snapshot with a further point on its curves, which are thinned if long."""
        if snapshot.predictor is None:
            return snapshot
        scores, curves = self.scores(snapshot, exact=False), snapshot.curves
        point: dict[str, Any] = {"step": snapshot.step, "stage": snapshot.stage}
        if curves and curves[-1]["step"] == snapshot.step:
            point, curves = curves[-1], curves[:-1]
        point = point | {name: x for name, x in reported.items() if np.isfinite(x)}
        point |= {part: scores[part] for part in ("training", "held_out")}
        if len(curves) >= _CURVE_POINTS:
            cells = {x["step"] * _CURVE_POINTS // 2 // snapshot.step: x for x in curves[::-1]}
            curves = list(cells.values())[::-1]
        recorded = replace(snapshot, curves=[*curves, point])
        self._scores[recorded] = self._scores[snapshot]
        return recorded


def _of_best_restart(snapshot: Snapshot) -> Snapshot:
    """The curves have followed the first restart. If another has won, return that one's course."""
    if not (snapshot.finished and getattr(snapshot.classifier, "restarts", 1) > 1):
        return snapshot
    assert snapshot.classifier
    log, last = snapshot.classifier.fitted_model().history.log, snapshot.curves[-1]
    if not log or log[-1][1] == last.get("loss"):
        return snapshot
    curves: list[dict[str, Any]] = []
    for step in np.unique(np.linspace(1, len(log), _CURVE_POINTS, dtype=int)).tolist():
        stage, loss, details = log[step - 1]
        reported = {name: x for name, x in {"loss": loss, **details}.items() if np.isfinite(x)}
        curves.append({"step": step, "stage": stage, "training": None, "held_out": None} | reported)
    curves[-1] |= {part: last[part] for part in ("training", "held_out")}
    notes = [*snapshot.notes, _OTHER_RESTART]
    return replace(snapshot, step=len(log), stage=curves[-1]["stage"], curves=curves, notes=notes)
