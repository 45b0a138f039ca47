"""The files that a user can download. A request picks one by name, and never gives a path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from demarcate import plots, storage
from demarcate.classifiers import Classifier
from demarcate.classifiers.loading import classifier_of
from demarcate.data.classes import Classes
from demarcate.errors import DemarcateError
from demarcate.plots.internals import has_ellipses
from demarcate.report import write_report
from demarcate.sketch import Sketch
from demarcate.studio import repeat, study
from demarcate.studio.editing import batches, drawing, labelling, sample_gates
from demarcate.studio.editing.document import Check, Question
from demarcate.studio.editing.files import read_like
from demarcate.studio.editing.run import LiveRun, Snapshot
from demarcate.studio.editing.scene import Scene
from demarcate.studio.editing.view import View
from demarcate.tables import write_predictions, write_table
from demarcate.tables.fcs.channels import write_fcs
from demarcate.tables.folders import Counts
from demarcate.tables.study.outputs import study_sketch


@dataclass(frozen=True)
class Shown:
    """What the page shows: a scene, and one snapshot of its run."""

    scene: Scene
    run: LiveRun
    snapshot: Snapshot

    @property
    def classifier(self) -> Classifier:
        """The model, adapted if the batch on the plot has it so."""
        if self.scene.batch and self.snapshot.step:
            return classifier_of(
                batches.applied(self.scene, self.run, self.snapshot, self.scene.batch)
            )
        return self.run.classifier(self.snapshot)

    @property
    def sketch(self) -> Sketch:
        """The drawing, where it lies in the batch on the plot."""
        if (sketch := self.scene.sketch_for(self.scene.batch)) is None:
            raise DemarcateError("Nothing is drawn yet. Draw a shape first.")
        return sketch

    @property
    def counted(self) -> Counts:
        """The counts and medians of the training data and of each batch."""
        return study.counted(self.scene, self.run, self.snapshot)


def make_file(name: str, shown: Shown) -> bytes:
    """Return the content of the download called `name`."""
    if name not in _WRITERS:
        raise DemarcateError(f"There is no such download. There are: {', '.join(_WRITERS)}.")
    with TemporaryDirectory() as folder:
        _WRITERS[name](shown, path := Path(folder, name))
        return path.read_bytes()


class _InClassOrder:
    """A classifier whose classes are the page's, so that a figure gives them the same colours."""

    def __init__(self, classifier: Classifier, classes: Classes) -> None:
        self._classifier, self.classes_ = classifier, classes.extended(classifier.classes_)
        self._places = self.classes_.positions(classifier.classes_)
        self._spread = np.eye(len(self.classes_))[self._places]

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._classifier, name)
        return found @ self._spread if name == "weights_" and hasattr(self, "means_") else found

    def plain(self) -> Any:
        return type(self)(self._classifier.plain(), self.classes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._classifier.predict_proba(X) @ self._spread

    def predict_index(self, X: Any) -> np.ndarray:
        return self._places[self._classifier.predict_index(X)]


def _predictions(shown: Shown, path: Path) -> None:
    """Write what `demarcate predict` would for the file on the plot, or else for the rows."""
    scene, files, source = shown.scene, shown.scene.files, shown.scene.document.source
    if scene.batch:
        source = read_like(source, scene.batch.source)
    if not files.has_file(source):
        _write_answers(shown, scene.table.with_painted[0], scene.split.y, path)
        return
    classifier = shown.classifier
    reading = batches.reading(scene, source, classifier.fitted_model())
    write_predictions(files.file(source), classifier, path, **reading)


def _held_out(shown: Shown, path: Path) -> None:
    split, shown = shown.scene.split, replace(shown, scene=shown.scene.but(batch=None))
    if not len(split.held_out):
        raise DemarcateError("No row is held out. Choose a share under Hold out.")
    _write_answers(shown, split.X.take(split.held_out), split.y.take(split.held_out), path)


def _write_answers(shown: Shown, X: pd.DataFrame, y: pd.Series, path: Path) -> None:
    model = shown.classifier.fitted_model()
    answers, labels = model.answer(X), Classes(model.classes).tolist()
    assert answers.probabilities is not None
    new = pd.DataFrame(answers.probabilities, X.index, [f"p_{label}" for label in labels])
    new.insert(0, "prediction", np.array([*labels, None], object)[answers.index])
    rows = pd.concat([X, y], axis=1).rename(columns={x: f"{x} (input)" for x in [*new, "reason"]})
    write_table([pd.concat([rows, new.assign(reason=answers.reasons)], axis=1)], path)


def _figure(shown: Shown, path: Path) -> None:
    scene, classifier, view = shown.scene, shown.classifier, View(shown.scene)
    plane = view.plane(classifier.inputs_.axes)
    features = sorted(plane.links, key=lambda name: plane.links[name][0])
    used = {classifier.inputs_.features[j] for j in classifier.inputs_.used}
    # Painted rows can move a median, but only add to the commonest category.
    held = {}
    for name, value in plane.held.items():
        if isinstance(value, float) and not np.isnan(value):
            held[name] = float(plane.scales[name].inverse(value)) if name in plane.scales else value
    is_plane = len(features) == 2 and {*features} <= used
    rows = view.inside if len(view.inside) else slice(None)
    labels = np.array([*scene.classes, None], object)[view.codes[rows]]
    figure = plots.fit_figure(
        _InClassOrder(classifier, scene.classes),
        view.X.iloc[rows],
        pd.Series(labels, name=scene.split.y.name, dtype=object),
        features if is_plane else None,
        held={name: x for name, x in held.items() if name in used and is_plane},
        ellipses=is_plane and has_ellipses(classifier, plane.own),
        sketch=drawing.simplest(shown.sketch) if scene.start else None,
    )
    plots.save_figure(figure, path)


def _shape_counts(shown: Shown, path: Path) -> None:
    write_table([batches.counts(shown.scene, partial(batches.count_shapes, shown.scene))], path)


def _class_counts(shown: Shown, path: Path) -> None:
    count = partial(batches.count_classes, shown.scene, shown.run, shown.snapshot)
    write_table([batches.counts(shown.scene, count)], path)


def _medians(shown: Shown, path: Path) -> None:
    write_table([shown.counted.table], path)


def _workspace(shown: Shown, path: Path) -> None:
    opened = sample_gates.study(shown.scene)
    drawn = replace(shown, scene=shown.scene.but(batch=None)).sketch
    sketch = replace(drawn, samples=opened.samples if opened else ())
    study_sketch(sketch, shown.counted.tubes).save(path)


def _labels(shown: Shown, path: Path) -> None:
    scene, labels = shown.scene, shown.scene.sample.labels
    asked = tuple(Question(row=row, guess=None, reason="") for row in labels)
    own = None
    if not scene.batch and scene.table.rows.label_name is not None:
        # They go on top of the file's own labels, so a renamed class is spelt as it is there.
        own, spelt = (
            str(scene.table.rows.label_name),
            {y: x for x, y in scene.document.renamed.items()},
        )
        labels = {row: spelt.get(label, label) for row, label in labels.items()}
    _write_form(scene, asked, labels, own, path)


def _check(shown: Shown, path: Path) -> None:
    check = shown.scene.sample.check or Check(answers="")
    _write_form(shown.scene, check.questions, check.labels, None, path)


def _write_form(
    scene: Scene, asked: tuple[Question, ...], labels: dict[int, str], own: str | None, path: Path
) -> None:
    """Write the form of `demarcate ask`, filled in. `own` names the file's own labels."""
    if not labels:
        raise DemarcateError("No such row has been labelled yet.")
    form = labelling.form(scene, asked, own).drop_columns("label")
    write_table([form.append_column("label", [[labels.get(x.row, "") for x in asked]])], path)


def _gates(shown: Shown, path: Path) -> None:
    plots.save_figure(plots.gating_figure(shown.sketch, View(shown.scene).X), path)


def _training_csv(shown: Shown, path: Path) -> None:
    write_table([pd.concat(shown.scene.split.training_rows(), axis=1)], path)


def _training_fcs(shown: Shown, path: Path) -> None:
    if not shown.scene.table.projection:
        raise DemarcateError("These rows do not come from an FCS file. Download training.csv.")
    X = shown.scene.split.training_rows()[0]
    write_fcs(path, list(X.columns), X.to_numpy(), X.attrs)


def _training_npy(shown: Shown, path: Path) -> None:
    X, y = shown.scene.split.training_rows()
    columns = [
        column.to_numpy()
        if column.dtype.kind == "f"
        else column.to_numpy(object, na_value="").astype(str)
        for _, column in [*X.items(), (y.name, y)]
    ]
    names = [*X.columns, y.name]
    records = np.rec.fromarrays(
        columns, [(n, c.dtype) for n, c in zip(names, columns, strict=True)]
    )
    with storage.atomic_write(path) as file:
        np.save(file, records)


_WRITERS: dict[str, Callable[[Shown, Path], None]] = {
    repeat.MODEL_FILE: lambda shown, path: shown.classifier.save(path),
    repeat.SKETCH_FILE: lambda shown, path: drawing.simplest(shown.sketch).save(path),
    "gates.xml": lambda shown, path: shown.sketch.save(path),
    "gates.wsp": _workspace,
    "gates.png": _gates,
    "medians.csv": _medians,
    "report.html": lambda shown, path: write_report(shown.counted, path),
    "labels.csv": _labels,
    "check.csv": _check,
    "shape-counts.csv": _shape_counts,
    "class-counts.csv": _class_counts,
    "predictions.csv": _predictions,
    "held-out.csv": _held_out,
    "figure.png": _figure,
    "figure.svg": _figure,
    "training.csv": _training_csv,
    repeat.FCS_FILE: _training_fcs,
    "training.npy": _training_npy,
}
