"""What the plot shows: the rows of one batch and one shape, on two axes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pydantic_core import to_json

from demarcate.data.axes import Axis, axis_values
from demarcate.data.classes import UNLABELLED
from demarcate.data.fitting.outliers import plausible_range
from demarcate.data.sampling import sampled
from demarcate.data.scales import Scale
from demarcate.plots.data import undrawn_note
from demarcate.plots.points import Array, Categories, Codes, Points, padded_range
from demarcate.plots.slices import Slice
from demarcate.prediction.predictor import Predictor
from demarcate.studio.editing import batches, drawing
from demarcate.studio.editing.document import BatchEntry
from demarcate.studio.editing.files import digest
from demarcate.studio.editing.run import answers
from demarcate.studio.editing.scene import Scene

_EMPTY_RANGE = (-1.1, 1.1)
_HELD_OUT, _PAINTED, _ANSWERED = 1, 2, 4
_ROWS_FOR_A_MEDIAN = 20_000


def rescaled(positions: Array, old: Scale, new: Scale) -> Array:
    """Return positions on another scale. They are NaN where it has none."""
    if old == new:
        return positions
    moved = new.forward(old.inverse(positions))
    return np.where(np.isfinite(moved), moved, np.nan)


@dataclass(frozen=True)
class Plane(Slice):
    """The plot's plane among a model's axes, which may have other scales or lack the plot's.

    `links` gives, for some of the model's axes, the plot's axis (0 or 1) that measures the same,
    with its scale and the model's.
    """

    links: Mapping[str, tuple[int, Scale, Scale]] = field(default_factory=dict)

    @property
    def own(self) -> Slice:
        """The plane in the model's own terms."""
        return Slice(self.features, list(self.links), self.held, [], self.scales)

    def positions(self, categories: Categories, places: Array) -> Array:
        """Return some places on the plot as positions on the model's axes."""
        along = [rescaled(places[:, at], *scales) for at, *scales in self.links.values()]
        return self.own.positions(categories, np.reshape(along, (len(along), len(places))).T)


@dataclass(frozen=True, eq=False)
class View:
    """The rows of a scene that the plot shows. Each part is computed when first asked for."""

    scene: Scene

    @cached_property
    def axes(self) -> list[Axis]:
        """The horizontal and the vertical axis."""
        return [self.scene.axes[name] for name in self.scene.document.shown]

    @cached_property
    def _all(self) -> tuple[pd.DataFrame, Codes]:
        scene = self.scene
        return batches.rows(scene, scene.batch) if scene.batch else scene.table.with_painted

    @property
    def X(self) -> pd.DataFrame:
        """All rows of the batch, or of the training data with the painted ones."""
        return self._all[0]

    @property
    def codes(self) -> Codes:
        """The positions of those rows' classes."""
        return self._all[1]

    @cached_property
    def _rows_key(self) -> tuple[Any, ...]:
        return self.scene.data_key, self.scene.batch and self.scene.batch.source

    def _membership(self, batch: BatchEntry | None) -> dict[str, tuple[Any, int]]:
        """By id, the mask and the count of the rows in each shape, as that lies in some batch."""
        ids = [entry["id"] for entry in self.scene.document.shapes]
        if not (sketch := self.scene.sketch_for(batch)):
            return {}

        def membership() -> dict[str, tuple[Any, int]]:
            masks = zip(ids, sketch.masks(self.X).T, strict=True)
            return {id: (mask, int(np.count_nonzero(mask[: self._read]))) for id, mask in masks}

        return self.scene.files.cached("membership", (self._rows_key, sketch, *ids), membership)

    @property
    def _read(self) -> int:
        """The number of rows that come from the file. Painted ones follow them."""
        return len(self.X if self.scene.batch else self.scene.table.X)

    def counts(self, batch: BatchEntry | None) -> dict[str, int]:
        """Count the file's rows under "", and by id those in each shape as it lies in a batch."""
        return {"": self._read} | {id: rows for id, (_, rows) in self._membership(batch).items()}

    @cached_property
    def _inside_key(self) -> str:
        """A key that is equal for views of the same rows."""
        scene, within = self.scene, self.scene.document.within
        lineage = drawing.lineage(scene.shapes_for(scene.batch), within) if within else []
        return digest(to_json([self._rows_key, lineage]))

    @cached_property
    def inside(self) -> Codes:
        """The numbers of the rows in the chosen shape, or of all rows."""
        if (within := self.scene.document.within) is None:
            return np.arange(len(self.X))
        return self.scene.files.cached(
            "inside",
            self._inside_key,
            lambda: np.flatnonzero(self._membership(self.scene.batch)[within][0]),
        )

    @cached_property
    def key(self) -> str:
        """A key that is equal for views with the same `points`."""
        scene = self.scene
        marks = scene.batch.labels if scene.batch else scene.document.held_out
        return digest(repr([self._inside_key, self.axes, marks]).encode())

    @property
    def places(self) -> Array:
        """Where all rows lie on the two axes."""
        key = self._rows_key, *self.axes
        return self.scene.files.cached("places", key, lambda: axis_values(self.axes, self.X))

    def points(self, most: int, model: Predictor | None = None) -> Array:
        """Return up to `most` rows, as (rows, 4): x, y, class position, and marks.

        The marks are 1 for a held-out row plus 2 for one that the user has painted or labelled.
        Those come last. A row without a class gets that of the `model`, and the mark 4. None has
        a gap.
        """
        scene, marks = self.scene, np.zeros(len(self.X))
        if scene.batch:
            marks[list(scene.batch.labels)] = _PAINTED
        else:
            marks[scene.split.held_out] = _HELD_OUT
            marks[len(scene.table.X) :] += _PAINTED
            marks[list(scene.document.labels)] += _PAINTED
        rows = self.inside[~np.isnan(self.places[self.inside]).any(axis=1)]
        is_painted = marks[rows] >= _PAINTED
        rows = np.append(sampled(rows[~is_painted], most), sampled(rows[is_painted], most))
        points = np.column_stack([self.places[rows], self.codes[rows], marks[rows]])
        if model and (lacking := self.codes[rows] == UNLABELLED).any():
            points[lacking, 2] = answers(model, scene.classes, self.X.take(rows[lacking]))
            points[lacking, 3] += _ANSWERED
        return points

    @property
    def extent(self) -> tuple[Array, str]:
        """[[left, right], [bottom, top]] around the rows that were read, and a note on others."""
        return self.scene.files.cached("extent", (self._inside_key, *self.axes), self._extent)

    def _extent(self) -> tuple[Array, str]:
        scene = self.scene
        read = self.inside if len(self.inside) else np.arange(len(self.X))
        read = read[read < self._read]
        places, codes = self.places[read], self.codes[read]
        plausible = np.transpose([plausible_range(column, codes) for column in places.T])
        points = Points(places, [*scene.document.shown], codes, scene.classes, None, {}, plausible)
        home = padded_range(points.cleaned(points.features))
        home = np.where(np.isnan(home), _EMPTY_RANGE, home)
        if scene.batch:  # So that the rows are seen to move from one batch to the next.
            both = np.hstack([home, View(scene.but(batch=None)).extent[0]])
            home = np.column_stack([both.min(axis=1), both.max(axis=1)])
        return home, undrawn_note(points, points.features, home)

    def plane(self, axes: Mapping[str, Axis]) -> Plane:
        """Return the plane through a model's `axes`, at values typical of the rows in view."""
        key = self._inside_key, *self.axes, *axes.values()
        return self.scene.files.cached("plane", key, lambda: self._plane(axes))

    def _plane(self, axes: Mapping[str, Axis]) -> Plane:
        scene, table = self.scene, self.scene.table
        shown = [scene.quantity(axis) for axis in self.axes]
        links, held = {}, dict[str, Any]()
        is_whole = not scene.batch and not scene.document.within
        rows = self.X.iloc[sampled(self.inside, _ROWS_FOR_A_MEDIAN)]
        for name, axis in axes.items():
            if name in table.rows.categories or (is_whole and table.axes.get(name) == axis):
                held |= {name: table.typical[name]} if name in table.typical else {}
            else:
                held[name] = float(pd.Series(axis_values([axis], rows)[:, 0]).median())
            if name not in table.rows.categories and (quantity := scene.quantity(axis)) in shown:
                at = shown.index(quantity)
                links[name] = at, self.axes[at].scale, axis.scale
                del held[name]
        scales = {name: axis.scale for name, axis in axes.items() if axis.scale != Scale()}
        return Plane(list(axes), [*scene.document.shown], held, [], scales, links)
