"""One training run, advanced a few steps at a time through the classifier's `iter_fit`."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from demarcate.classifiers import Classifier
from demarcate.data.assessment import Assessment
from demarcate.data.classes import UNLABELLED
from demarcate.errors import DemarcateError, DemarcateWarning
from demarcate.limits import MAX_STUDIO_PARAMETERS, check_limit
from demarcate.studio.document import Document
from demarcate.studio.settings import MODELS, TOO_LARGE
from demarcate.studio.sketch_predictor import SketchPredictor
from demarcate.studio.split import RowSplit, subsample
from demarcate.training.loop import Progress

_FRAME_SECONDS = 0.02
_CURVE_POINTS = 400


class LiveRun:
    """A classifier in training, with its errors and curves so far.

    Parameters
    ----------
    draft : bool
        Use only a sample of the rows, to preview the start quickly while a shape is dragged.

    Attributes
    ----------
    shown : Classifier or SketchPredictor, optional
        The model as it is now; None if it could not be built or trained.
    problem : str
        Why the run could not start or go on.
    notes : list of str
        The library's warnings.
    """

    def __init__(self, document: Document, draft: bool = False) -> None:
        self.split, self._classes = document.split, document.table.classes
        self.shown: Classifier | SketchPredictor | None = None
        self.problem, self.finished = "", True
        self.notes: list[str] = []
        self.progress = Progress(0, 0, 0, np.nan, {})
        self._points: list[dict[str, Any]] = []
        self._scores: dict[RowSplit, dict[str, Any]] = {}
        choice = document.settings.classifier
        with self._reporting():
            if not len(self.split.X):
                raise DemarcateError("Paint points of two or more classes, then press Train.")
            family, arguments = MODELS[choice.model], choice.arguments(document.start)
            X, y = (subsample(self.split) if draft else self.split).training_rows()
            self._learner = family(**arguments)
            # These settings matter only in training, and each would make the start slow to show.
            quick: dict[str, Any] = arguments | {"trainer": [], "pull": 0, "restarts": 1}
            self._untrained = partial(family(**quick).fit, X, y)
            if choice.model == "network" and (sketch := document.start):
                sketch.check(document.features)
                if len(self._classes) < 2:
                    raise DemarcateError("A boundary needs two classes. Add another.")
                self.shown = SketchPredictor(sketch, document.features, self._classes)
            else:
                self._show(family(**quick).preview(X, y) if draft else self._untrained())
            self._steps = self._learner.iter_fit(X, y)
            self.progress = self.progress._replace(steps=sum(t.steps for t in arguments["trainer"]))
            self.finished = not self.progress.steps
            self._record()

    def classifier(self) -> Classifier:
        """Return the model as it is now."""
        if self.shown is None:
            raise DemarcateError(f"There is no model yet. {self.problem}")
        return self._untrained() if isinstance(self.shown, SketchPredictor) else self.shown

    def advance(self, steps: int) -> None:
        """Take up to `steps` steps; fewer if that would delay the next frame."""
        if self.finished or not steps:
            return
        deadline = time.perf_counter() + _FRAME_SECONDS
        self._scores.clear()
        with self._reporting():
            if isinstance(self.shown, SketchPredictor) and self._learner.restarts > 1:
                self._show(self._untrained())  # Checks the size before all restarts are built.
            for _ in range(steps):
                progress = next(self._steps, None)
                self._show(self._learner)
                if progress is None:
                    self.finished = True
                    break
                self.progress = progress
                if time.perf_counter() > deadline:
                    break
            self._record()

    def scores(self, exact: bool) -> dict[str, Any]:
        """Return the errors and the confusion matrix: on every row if `exact`, else on a sample."""
        split = self.split if exact else subsample(self.split)
        if split not in self._scores:
            training, held_out = (self._assess(split, r) for r in (split.training, split.held_out))
            self._scores[split] = {
                "training": training.error if training.answered else None,
                "held_out": held_out.error if held_out.answered else None,
                "confusion": (held_out if held_out.answered else training).confusion.tolist(),
                "sampled": split is not self.split,
            }
        return self._scores[split]

    def curves(self) -> list[dict[str, Any]]:
        """Return the loss and errors at each frame, or at every nth if there are very many."""
        return self._points[:: -(1 + len(self._points) // _CURVE_POINTS)][::-1]

    def status(self) -> dict[str, Any]:
        """Return the run's progress, problem and notes, ready for JSON."""
        return {
            "step": self.progress.step,
            "steps": self.progress.steps,
            "stage": self.progress.stage,
            "finished": self.finished,
            "stop_reason": getattr(self.shown, "stop_reason_", None),
            "problem": self.problem,
            "notes": self.notes,
        }

    def _show(self, classifier: Classifier) -> None:
        restarts = self._learner.restarts  # They are all in memory at once.
        what = "parameters" if restarts == 1 else f"parameters in {restarts} restarts"
        check_limit(restarts * classifier.n_parameters_, MAX_STUDIO_PARAMETERS, what, TOO_LARGE)
        self.shown = classifier

    def _assess(self, split: RowSplit, rows: np.ndarray) -> Assessment:
        assert self.shown is not None
        answers = np.empty(0, int)
        if len(rows := rows[split.codes[rows] >= 0]):
            winners = self.shown.predict_index(split.X.take(rows))
            answers = np.append(self._classes.positions(self.shown.classes_), UNLABELLED)[winners]
        return Assessment.of(self._classes, split.codes[rows], answers)

    def _record(self) -> None:
        step, _, stage, loss, details = self.progress
        scores = self.scores(exact=False)
        reported = {k: v for k, v in {"loss": loss, **details}.items() if np.isfinite(v)}
        errors = {part: scores[part] for part in ("training", "held_out")}
        self._points.append({"step": step, "stage": stage} | reported | errors)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """Turn the library's warnings into notes, and its error into the run's `problem`."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DemarcateWarning)
            try:
                yield
            except DemarcateError as error:
                self.shown, self.problem, self.finished = None, str(error), True
        messages = [str(w.message) for w in caught if w.category is DemarcateWarning]
        self.notes = list(dict.fromkeys(self.notes + messages))
