"""The parts of a model file that hold its `TrainingSummary` and its `Adaptation`."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from demarcate.data.steps import Scaling
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.confusion import ConfusionMatrix
from demarcate.drift.divergence import Scores
from demarcate.drift.histograms import Histogram
from demarcate.drift.reference import WIDEST_RANGE, Reference
from demarcate.drift.student import StudentMixture
from demarcate.drift.training_summary import TrainingSummary
from demarcate.errors import DemarcateError
from demarcate.prediction.file_entries import Entry, Matrix, Share, plain_arrays, shaped

Position = Annotated[int, Field(ge=0, lt=2**31)]
# No fit comes near these limits, and within them the arithmetic cannot overflow.
Count = Annotated[int, Field(ge=0, lt=2**63)]
Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Amount = Annotated[float, Field(ge=0, le=1e30)]
Factor = Annotated[float, Field(ge=1e-30, le=1e30)]
Scale = Annotated[float, Field(ge=1e-20 / WIDEST_RANGE, le=1e20 * WIDEST_RANGE)]


class _HistogramEntry(Entry):
    column: Position
    edges: list[float]
    counts: list[list[Count]]

    def build(self, classes: int) -> Histogram:
        counts = shaped(self.counts, classes, len(self.edges) + 1)
        return Histogram(self.column, np.sort(self.edges), counts)


class _ReferenceEntry(Entry):
    columns: list[Position]
    center: list[float]
    scale: list[Scale]
    owners: list[Position] = Field(min_length=1)
    weights: list[Factor]
    means: list[list[Number]]
    scales: list[list[Number]]
    freedom: Annotated[float, Field(ge=1, le=1000)]
    scores: list[list[list[Number]]]
    rows: list[list[Amount]]
    inflation: Factor
    histograms: list[_HistogramEntry]

    @classmethod
    def of(cls, reference: Reference) -> Self:
        below, beside = np.tril_indices(len(reference.columns))
        mixture = reference.mixture
        histograms = [
            _HistogramEntry(
                column=x.column, edges=x.edges.tolist(), counts=x.counts.astype(int).tolist()
            )
            for x in reference.histograms
        ]
        return cls(
            columns=reference.columns.tolist(),
            **plain_arrays(reference.scaling),
            owners=mixture.owners.tolist(),
            weights=mixture.weights.tolist(),
            means=mixture.means.tolist(),
            scales=mixture.scales[:, below, beside].tolist(),
            freedom=mixture.freedom,
            scores=reference.scores.means.tolist(),
            rows=reference.scores.rows.tolist(),
            inflation=reference.inflation,
            histograms=histograms,
        )

    def build(self, features: int, prevalences: np.ndarray) -> Reference:
        width, count, classes = len(self.columns), len(self.owners), len(prevalences)
        described = [*self.columns, *(entry.column for entry in self.histograms)]
        if max(described, default=0) >= features or max(self.owners) >= classes:
            raise DemarcateError("its reference names a column or a class that it lacks")
        lower = shaped(self.scales, count, width * (width + 1) // 2)
        below, beside = np.tril_indices(width)
        scales = np.empty((count, width, width))
        scales[:, below, beside] = scales[:, beside, below] = lower
        if not (np.linalg.eigvalsh(scales) > 1e-30).all():
            raise DemarcateError("its reference has a scale matrix that is not positive definite")
        weights, means = shaped(self.weights, count), shaped(self.means, count, width)
        return Reference(
            np.array(self.columns, int),
            Scaling(shaped(self.center, width), shaped(self.scale, width)),
            StudentMixture(np.array(self.owners), weights, means, scales, self.freedom),
            prevalences,
            Scores(shaped(self.scores, 2, count, width), shaped(self.rows, count, width)),
            self.inflation,
            tuple(entry.build(classes) for entry in self.histograms),
        )


class _ConfusionEntry(Entry):
    edges: list[float]
    counts: list[list[Amount]]
    expected: list[list[Share]]

    def build(self, classes: int) -> ConfusionMatrix:
        shape = classes, classes * (len(self.edges) + 1)
        if not (expected := shaped(self.expected, *shape)).any(axis=1).all():
            raise DemarcateError("its confusion matrix has an empty class")
        return ConfusionMatrix(np.sort(self.edges), shaped(self.counts, *shape), expected)


class SummaryEntry(Entry):
    """A `TrainingSummary`."""

    reference: _ReferenceEntry
    confusion: _ConfusionEntry
    check: _ConfusionEntry | None
    prevalences: list[Factor]
    priors: list[Factor]
    gaps: list[Share]
    limits: Matrix | None

    @classmethod
    def of(cls, summary: TrainingSummary) -> Self:
        """Return the entry for a summary."""
        return cls(
            reference=_ReferenceEntry.of(summary.reference),
            confusion=_ConfusionEntry(**plain_arrays(summary.confusion)),
            check=_ConfusionEntry(**plain_arrays(summary.check)) if summary.check else None,
            prevalences=summary.prevalences.tolist(),
            priors=summary.priors.tolist(),
            gaps=summary.gaps.tolist(),
            limits=None if summary.limits is None else summary.limits.tolist(),
        )

    def build(self, features: int, classes: int) -> TrainingSummary:
        """Return the summary, or say which part does not fit the rest."""
        prevalences = shaped(self.prevalences, classes)
        return TrainingSummary(
            self.reference.build(features, prevalences),
            self.confusion.build(classes),
            self.check.build(classes) if self.check else None,
            prevalences,
            shaped(self.priors, classes),
            shaped(self.gaps, features),
            None if self.limits is None else shaped(self.limits, 2, features),
        )


class AdaptationEntry(Entry):
    """An `Adaptation`. The members' own steps apply it, so this only describes it."""

    rows: Count
    matrix: Matrix
    offset: list[float]
    class_moves: Matrix
    prevalences: list[list[Factor]]
    answered: list[list[Count]]
    misfit_before: Amount
    misfit_after: Amount
    distance: Amount
    label_weight: Annotated[float, Field(ge=0, lt=1)]
    label_error: Share
    notes: list[str]

    @classmethod
    def of(cls, adaptation: Adaptation) -> Self:
        """Return the entry for an adaptation."""
        values = {name: np.asarray(getattr(adaptation, name)).tolist() for name in cls.model_fields}
        return cls(**values)

    def build(self, features: Sequence[str], classes: Sequence[Any]) -> Adaptation:
        """Return the adaptation, or say which part does not fit the rest."""
        width, count = len(features), len(classes)
        arrays: dict[str, Any] = {
            "matrix": shaped(self.matrix, width, width),
            "offset": shaped(self.offset, width),
            "class_moves": shaped(self.class_moves, count, width),
            "prevalences": shaped(self.prevalences, 2, count),
            "answered": shaped(self.answered, 2, count).astype(int),
            "notes": tuple(self.notes),
        }
        return Adaptation(features, classes, **dict(self) | arrays)
