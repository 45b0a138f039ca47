"""The state on the server. The page only displays it, so a reload loses nothing."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import numpy as np

from demarcate.data.columns import markers_of
from demarcate.errors import DemarcateError
from demarcate.limits import check_limit
from demarcate.plots import class_colors
from demarcate.plots.data import undrawn_note
from demarcate.plots.points import Array, some
from demarcate.studio import pictures
from demarcate.studio.document import Document
from demarcate.studio.run import LiveRun
from demarcate.studio.settings import ClassifierChoice, Shapes
from demarcate.studio.table import StudioTable

_UNDO_STEPS = 200
_MAX_PINS = 12
_PLOT_POINTS, _PIN_POINTS = 300_000, 1500


@dataclass(frozen=True, eq=False)
class Pin:
    """A run as it looked when it was pinned, and the document that reproduces it."""

    document: Document
    card: dict[str, Any]


class Workspace:
    """The current document and its run, the undo history, and the pinned runs.

    Attributes
    ----------
    revision, table_revision : int
        They count changes, so that a page can tell when what it shows is out of date.
    """

    def __init__(self, table: StudioTable) -> None:
        self.document = Document.for_table(table, ClassifierChoice())
        self.pins: list[Pin] = []
        self.revision = self.table_revision = 0
        self._past: deque[Document] = deque(maxlen=_UNDO_STEPS)
        self._future: deque[Document] = deque()
        self._run: LiveRun | None = None

    @property
    def run(self) -> LiveRun:
        """The current document's run, which starts when it is first asked for."""
        self._run = self._run or LiveRun(self.document)
        return self._run

    def edit(self, document: Document) -> None:
        """Make `document` the current one, in a way that can be undone."""
        self._past.append(self.document)
        self._future.clear()
        self._show(document)

    def open(self, table: StudioTable) -> None:
        """Change the data, keeping the choice of classifier."""
        self.edit(Document.for_table(table, self.document.settings.classifier))

    def undo(self) -> None:
        """Go back one edit, if there is one."""
        self._move_in_history(self._past, self._future)

    def redo(self) -> None:
        """Make an undone edit again, if there is one."""
        self._move_in_history(self._future, self._past)

    def reset(self) -> None:
        """Go back to the run's start."""
        self._run = None

    def state(self) -> dict[str, Any]:
        """Describe the document, ready for JSON."""
        document, table = self.document, self.document.table
        home = table.home(document.settings.axes)
        return {
            "revision": self.revision,
            "untouched": not self.revision and not (self._run and self._run.progress.step),
            "can_undo": bool(self._past),
            "can_redo": bool(self._future),
            "pins": len(self.pins),
            "settings": document.settings.model_dump(),
            "otherwise": document.otherwise,
            "home": home.tolist(),
            "undrawn": undrawn_note(table.rows, document.settings.axes, home),
            "slice": document.plane.description(),
            "table": {
                "revision": self.table_revision,
                "name": table.name,
                "rows": len(document.split.X),
                "painted": bool(table.strokes),
                "features": table.features,
                "numeric": table.numeric,
                "markers": markers_of(table.features),
                "grouping": table.grouped.grouping,
                "label": table.rows.label_name,
                "columns": table.columns,
                "classes": table.classes,
                "colors": class_colors(len(table.classes)),
                "notes": table.notes,
            },
        }

    def points(self, most: int = _PLOT_POINTS) -> Array:
        """Return up to `most` rows, shape (rows, 4): x, y, class position, 1 if held out.

        Rows with a gap on an axis are not among them.
        """
        split = self.document.split
        held = np.zeros(len(split.X))
        held[split.held_out] = 1
        places = self.document.table.places(split.X, self.document.settings.axes)
        rows = np.column_stack([places, split.codes, held])
        return some(rows[~np.isnan(rows).any(axis=1)], most)

    def frame(
        self, view: Array, steps: int = 0, still: bool = True, draft: Shapes | None = None
    ) -> dict[str, Any]:
        """Train for up to `steps` steps, or preview the shapes `draft`, and return what to draw.

        A `still` frame takes longer: its picture is finer, and its errors count every row.
        """
        if draft is None:
            document, run = self.document, self.run
            run.advance(steps)
        else:
            try:
                document = self.document.changed(shapes=draft, drawn=True)
            except DemarcateError as error:
                # A shape in mid-drag may cross itself for a moment.
                return {"revision": self.revision, "invalid": str(error)}
            run = LiveRun(document, draft=True)
        frame = {"revision": self.revision, "run": run.status(), "curves": run.curves()}
        if (model := run.shown) is None:
            return frame
        plane, classes, summary = document.plane, document.table.classes, model.summary()
        return frame | {
            "summary": summary[0].upper() + summary[1:],
            "scores": run.scores(exact=still),
            "regions": pictures.regions(model, plane, view, classes, still),
            "gaussians": pictures.gaussians(model, plane, classes),
            "layers": pictures.hidden_units(model, plane, view),
        }

    def pin(self, view: Array, title: str | None) -> None:
        """Keep the run as it looks now. With a title, it replaces an earlier pin of that title."""
        kept = [pin for pin in self.pins if title is None or pin.card["title"] != title]
        check_limit(len(kept) + 1, _MAX_PINS, "pinned runs", "Remove one under Compare.")
        frame = self.frame(view)
        if "regions" not in frame:
            raise DemarcateError(f"There is no model to pin. {self.run.problem}")
        del frame["layers"]
        points = self.points(_PIN_POINTS).ravel().tolist()
        card = frame | self.state() | {"title": title, "view": view.tolist(), "points": points}
        self.pins = [*kept, Pin(self.document, card)]
        self.revision += 1

    def unpin(self, number: int) -> None:
        """Drop the pinned run at position `number`."""
        self.pins.remove(self.pinned(number))
        self.revision += 1

    def pinned(self, number: int) -> Pin:
        """Return the pinned run at position `number`."""
        if not 0 <= number < len(self.pins):
            raise DemarcateError("That run is no longer pinned.")
        return self.pins[number]

    def _move_in_history(self, source: deque[Document], other: deque[Document]) -> None:
        if source:
            other.append(self.document)
            self._show(source.pop())

    def _show(self, document: Document) -> None:
        if not document.same_run(self.document):
            self.reset()
        self.revision += 1
        self.table_revision += document.table is not self.document.table
        self.document = document
