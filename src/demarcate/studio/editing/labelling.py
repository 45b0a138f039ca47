"""The rows that the user is asked to label in the sample on the plot, and what a check shows."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from demarcate.asking import questions
from demarcate.errors import DemarcateError
from demarcate.prediction.predictor import Predictor
from demarcate.studio.editing import batches
from demarcate.studio.editing.document import Check, Purpose, Question, Round
from demarcate.studio.editing.edits.labels import offered_classes, with_sample
from demarcate.studio.editing.files import digest, read_like
from demarcate.studio.editing.run import LiveRun, Snapshot, answers
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View
from demarcate.studio.editing.wording import for_page
from demarcate.tables.label_forms import empty_form

# Small rounds teach most. A check's sample is spread best if it is drawn at once.
_ROUND = {"learn": 5, "check": 100, "review": 20}


def asked(scene: Scene, run: LiveRun, snapshot: Snapshot, purpose: Purpose) -> Scene:
    """Return the scene with a new round of questions."""
    if not len(_rows(scene)):
        raise DemarcateError("There is no row to label. Open a file first.")
    if purpose == "check":
        check = _continued(scene, _counting(scene, run, snapshot))
        scene = with_sample(scene, check=check)
        found, passed = check.questions, tuple(check.labels)
    else:
        before = present_round(scene)
        passed = before.passed if before and before.purpose == purpose else ()
        choose = _to_settle if scene.batch else _to_train
        found = choose(scene, run, snapshot, purpose, passed)
    asking = Round(purpose=purpose, batch=scene.document.batch, questions=found, passed=passed)
    return scene.but(asking=asking)


def present_round(scene: Scene) -> Round | None:
    """Return the round of questions, unless it is about other rows than those on the plot."""
    asking = scene.document.asking
    return asking if asking and asking.batch == scene.document.batch else None


def _rows(scene: Scene) -> pd.DataFrame:
    return batches.dataset(scene, scene.batch.source).X if scene.batch else scene.table.X


def _questions(
    scene: Scene, among: np.ndarray, y: Any, n: int, purpose: Purpose, **options: Any
) -> tuple[Question, ...]:
    """Ask for `n` of some rows. A guess is spelt as its class is on the page."""
    X, seed = _rows(scene).iloc[among], scene.document.classifier.seed
    found = questions(X, y[among], n, purpose=purpose, random_state=seed, **options)
    names = [*scene.classes, None]
    return tuple(
        Question(row=row, guess=names[scene.classes.position(guess)], reason=reason)
        for row, guess, reason in zip(among[found.rows], found.guesses, found.reasons, strict=True)
    )


def _to_train(
    scene: Scene, run: LiveRun, snapshot: Snapshot, purpose: Purpose, passed: tuple[int, ...]
) -> tuple[Question, ...]:
    table, y = scene.table, scene.split.y.to_numpy()
    model = snapshot.predictor if snapshot.step else scene.start
    rows = np.arange(len(table.X))
    if purpose == "review":
        # The rows that were seen still help to judge the others.
        seen = {*passed, *scene.document.labels}
        n = _ROUND[purpose] + len(seen)
        found = _questions(scene, rows, y, n, purpose, model=model, groups=table.grouped.groups)
        return tuple(x for x in found if x.row not in seen)[: _ROUND[purpose]]
    # A new label takes its whole group into training, which must not use up the rows that test.
    testing = scene.split.held_out[scene.split.parts[1][1] >= 0]
    is_free = ~np.isin(table.groups[rows], table.groups[testing])
    among = np.setdiff1d(rows[is_free], [*{*passed} - {*scene.document.labels}])
    return _questions(scene, among, y, _ROUND[purpose], purpose, model=model)


def _to_settle(
    scene: Scene, run: LiveRun, snapshot: Snapshot, purpose: Purpose, passed: tuple[int, ...]
) -> tuple[Question, ...]:
    if purpose == "review":
        raise DemarcateError("Only the labels of the training data can be reviewed.")
    if not (snapshot.step and snapshot.classifier):
        raise DemarcateError("These labels guide a model to the batch. Press Train first.")
    labels, rows = scene.sample.labels, len(_rows(scene))
    among = np.setdiff1d(np.arange(rows), [*{*passed} - {*labels}])
    model, y = batches.applied(scene, run, snapshot, None), batches.as_column(labels, rows)
    return _questions(scene, among, y, _ROUND[purpose], purpose, model=model)


def _counting(scene: Scene, run: LiveRun, snapshot: Snapshot) -> Predictor:
    """Return what gives the rows on the plot their classes: the model, or else the drawing."""
    if snapshot.step and snapshot.classifier:
        return batches.applied(scene, run, snapshot, scene.batch)
    if (sketch := scene.sketch_for(scene.batch)) and sketch.labels:
        return sketch
    raise DemarcateError("A check needs a trained model, or shapes that have a class.")


def _answers_key(scene: Scene, predictor: Predictor) -> str:
    return digest(answers(predictor, scene.classes, _rows(scene)).astype(np.int64).tobytes())


def _continued(scene: Scene, predictor: Predictor) -> Check:
    """Return the check with rows left to label. One of other answers gives way to a new one."""
    check, key = scene.sample.check, _answers_key(scene, predictor)
    if not check or check.answers != key:
        check = Check(answers=key)
    if len(check.labels) < len(check.questions):
        return check
    rows = np.arange(len(_rows(scene)))
    y = batches.as_column(check.labels, len(rows))
    more = _questions(scene, rows, y, _ROUND["check"], "check", model=predictor)
    return check.but(questions=check.questions + more)


def checked(scene: Scene, run: LiveRun, snapshot: Snapshot) -> dict[str, Any] | None:
    """Return the table of the check for the rows on the plot, or why it does not hold."""
    if not ((check := scene.sample.check) and check.labels):
        return None

    def table() -> dict[str, Any]:
        predictor, X = _counting(scene, run, snapshot), _rows(scene)
        if _answers_key(scene, predictor) != check.answers:
            raise DemarcateError(
                "This check was drawn for another model or drawing, and holds only for that. "
                "Go back to it, or press Check to begin anew."
            )
        counts = predictor.count(X, checked=batches.as_column(check.labels, len(X)))
        classes = scene.classes.extended(check.labels.values())
        counts = counts.set_axis(classes.positions(counts.index)).sort_index()
        return {
            "classes": counts.assign(label=[classes[at] for at in counts.index]).to_dict("records")
        }

    try:
        return scene.files.cached("checked", (scene, snapshot), table)
    except DemarcateError as error:
        return {"problem": for_page(error.problem)}


def form(scene: Scene, asked: tuple[Question, ...], label: str | None = None) -> pa.Table:
    """Return the form of `demarcate ask` for some rows. `label` names the file's own labels."""
    files, source = scene.files, scene.document.source
    if scene.batch:
        source = read_like(source, scene.batch.source)
    rows = batches.positions(scene)[[x.row for x in asked]]
    guesses, reasons = [x.guess for x in asked], [x.reason for x in asked]
    if not files.is_as_read(source):
        return empty_form(files.rows_as_file(source), rows, guesses, reasons)
    options = files.text_options(source)
    return empty_form(files.file(source), rows, guesses, reasons, label, **options)


def describe(view: View) -> dict[str, Any] | None:
    """Describe the open questions: each with its place on the plot, and its cells in the file."""
    if not (asking := present_round(scene := view.scene)):
        return None
    found = []
    if asked := asking.questions:
        key = scene.document.source, scene.sample.source, asked
        table = scene.files.cached("form", key, lambda: form(scene, asked))
        names, passed = [*scene.classes, None], {*asking.passed}
        for at in [at for at, x in enumerate(asked) if x.row not in passed][: _ROUND["learn"]]:
            (cells,), row = table.slice(at, 1).to_pylist(), asked[at].row
            found.append(
                asked[at].model_dump()
                | {"place": view.places[row].tolist(), "label": names[view.codes[row]]}
                | {"number": cells["row"], "cells": [*cells.items()][1:-3]}
            )
    about = {"purpose": asking.purpose, "classes": offered_classes(scene), "is_over": not asked}
    return about | {"questions": found}
