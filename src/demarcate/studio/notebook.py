"""The studio in a notebook's cell, with the kernel's own channel as its transport."""

from copy import deepcopy
from dataclasses import replace
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from demarcate.classifiers import Classifier
from demarcate.classifiers.loading import classifier_of
from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.inputs import Inputs
from demarcate.errors import DemarcateError, import_extra
from demarcate.sketch import Sketch
from demarcate.studio.editing import batches, drawing, edits
from demarcate.studio.editing.files import Given
from demarcate.studio.workspace import Answer, Workspace, encoded
from demarcate.tables import Dataset

if TYPE_CHECKING:
    from anywidget import AnyWidget
else:
    AnyWidget = import_extra("anywidget", "notebook").AnyWidget

_STATIC = files(__package__) / "static"
# Jupyter's socket holds back less than a full packet until its "busy" message has been acknowledged
# (Nagle's algorithm), which takes 40 ms. So frames are padded to the size of one on loopback.
_FULL_PACKET = 2**16


class Studio(AnyWidget):
    """The studio as a Jupyter widget. It opens no port and saves nothing.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, features)
        As for `fit`, with at least two columns of numbers. The studio keeps a copy.
    y : array of shape (rows,), optional
        The labels. None marks an unlabelled row.
    sketch : Sketch, optional
        The drawing to show first.
    """

    _esm = (_STATIC / "notebook.js").read_text(encoding="utf-8")

    def __init__(self, X: Any, y: Any = None, sketch: Sketch | None = None) -> None:
        dataset = _dataset(X, y)
        self._labels = Classes(dataset.classes)
        self._workspace = Workspace(Given(dataset))
        self._uploads: dict[str, list[bytes]] = {}
        # A page that nobody has touched trains by itself, which would change `classifier` unasked.
        self._workspace.answer("act", {"page": "", "number": 0, "action": {"name": "pause"}})
        self._draw(sketch)
        super().__init__()
        self.on_msg(self._receive)

    @property
    def sketch(self) -> Sketch | None:
        """The drawing on the page, or None. Setting it redraws the page, which can undo that."""
        shown = self._workspace.shown()
        if not shown.scene.document.shapes:
            return None
        sketch = drawing.simplest(shown.sketch)
        own: dict[Any, Any] = dict(zip(sketch.labels, self._as_in_y(sketch.labels), strict=True))
        shapes = (replace(shape, label=own.get(shape.label)) for shape in sketch.shapes)
        return Sketch(shapes, own.get(sketch.otherwise), sketch.axes)

    @sketch.setter
    def sketch(self, sketch: Sketch | None) -> None:
        self._draw(sketch)
        self.send({"version": self._workspace.version})

    @property
    def classifier(self) -> Classifier:
        """A copy of the model on the page, at its current step and without the held-out rows."""
        model = deepcopy(self._workspace.shown().classifier.fitted_model())
        classes = Classes(self._as_in_y(Classes(model.classes).tolist())).array()
        return classifier_of(replace(model, classes=classes))

    @property
    def labels(self) -> np.ndarray:
        """The label of each row of the data, with those given on the page. None marks no label."""
        scene = self._workspace.scene
        codes = batches.rows(scene, scene.batch)[1] if scene.batch else scene.table.rows.codes
        return np.array([*self._as_in_y(scene.classes), None], object)[codes]

    def close(self) -> None:
        """Remove the studio from the notebook, and stop its training."""
        if getattr(self, "comm", None):
            self._workspace.close()
        super().close()

    def _draw(self, sketch: Sketch | None) -> None:
        scene = self._workspace.scene
        if sketch is None:
            while scene.document.shapes:
                scene = edits.shapes.remove_shape(scene, scene.document.shapes[0]["id"])
        elif isinstance(sketch, Sketch):
            scene = edits.shapes.with_sketch(scene, sketch)
        else:
            raise DemarcateError("sketch must be a Sketch or None. Read a file with Sketch.load.")
        self._workspace.edit(scene)

    def _as_in_y(self, labels: Any) -> list[Any]:
        """Return the page's labels, which are text, as the numbers or booleans that y had."""
        positions = self._labels.positions(labels)
        if self._workspace.scene.document.source.kind != "given" or UNLABELLED in positions:
            return list(labels)
        return [self._labels[position] for position in positions]

    def _receive(self, _: Any, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """Answer a request of static/notebook.js. Messages are no part of a widget's state."""
        id = message["id"]
        if "name" not in message:
            self._uploads.setdefault(id, []).append(bytes(buffers[0]))
            return
        parts = self._uploads.pop(id, None)
        answer: Answer = {"refusal": "The kernel failed. Jupyter's log console shows why."}
        try:
            answer = self._answer(message["name"], message["body"], parts and b"".join(parts))
        finally:
            is_json = not isinstance(answer, bytes)
            header = {"id": id, "is_json": is_json, "version": self._workspace.version}
            least = _FULL_PACKET if message["name"] == "frame" else 0
            self.send(header, [encoded(answer).ljust(least) if is_json else answer])

    def _answer(self, request: str, body: dict[str, Any], content: Any) -> Answer:
        if request == "files":
            return {file.name: file.read_text(encoding="utf-8") for file in _STATIC.iterdir()}
        return self._workspace.answer(request, body, content)


def _dataset(X: Any, y: Any) -> Dataset:
    """Return the arguments of `fit` in the form in which a file is read."""
    inputs, values = Inputs.of(X)
    columns: dict[str, Any] = {}
    for j, (name, column) in enumerate(zip(inputs.features, values.T, strict=True)):
        if j in inputs.categories:
            codes = np.nan_to_num(column, nan=-1).astype(int)
            columns[name] = pd.Categorical.from_codes(codes, list(inputs.categories[j]))
        else:
            columns[name] = column.astype(float)
    frame = pd.DataFrame(columns)
    frame.attrs = deepcopy(getattr(X, "attrs", {}))
    classes, codes = Classes().encode(y, len(frame))
    labels, given = classes.tolist(), getattr(y, "name", None)
    series = pd.Series(np.array([*labels, None], object)[codes], dtype=object)
    series.name = given if isinstance(given, str) else "label"
    counts = dict(zip(labels, np.bincount(codes[codes >= 0]).tolist(), strict=True))
    return Dataset(frame, None if y is None else series, None, len(frame), counts, {}, [])
