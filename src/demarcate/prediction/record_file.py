"""The parts of a model file that hold its `TrainingRecord` and its `Adaptation`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from demarcate.data.steps import Scaling
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.alignment import Alignment
from demarcate.drift.counting import Overlap
from demarcate.drift.record import TrainingRecord
from demarcate.drift.reference import MOST_COLUMNS, WIDEST_RANGE, Reference
from demarcate.drift.student import StudentMixture
from demarcate.errors import DemarcateError
from demarcate.prediction.file_entries import Entry, Matrix, Share, plain_arrays, shaped

Position = Annotated[int, Field(ge=0, lt=2**31)]
# No fit comes near these limits, and within them the arithmetic cannot overflow.
Count = Annotated[int, Field(gt=0, lt=2**63)]
Number = Annotated[float, Field(ge=-1e30, le=1e30)]
Amount = Annotated[float, Field(ge=0, le=1e30)]
Factor = Annotated[float, Field(ge=1e-30, le=1e30)]
Scale = Annotated[float, Field(ge=1e-20 / WIDEST_RANGE, le=1e20 * WIDEST_RANGE)]


class _ReferenceEntry(Entry):
    columns: list[Position] = Field(min_length=1, max_length=MOST_COLUMNS)
    center: list[float]
    scale: list[Scale]
    owners: list[Position] = Field(min_length=1)
    weights: list[Factor]
    means: list[list[Number]]
    scales: list[list[Number]]
    rows: Count
    inflation: Factor
    jitter: list[Amount]
    prior_rows: Factor
    own_gain: Amount

    def build(self, features: int, shares: np.ndarray) -> Reference:
        width, count = len(self.columns), len(self.owners)
        if max(self.columns) >= features or max(self.owners) >= len(shares):
            raise DemarcateError("its reference names a column or a class that it lacks")
        rows, columns = np.tril_indices(width)
        scales = np.empty((count, width, width))
        scales[:, rows, columns] = scales[:, columns, rows] = shaped(self.scales, count, len(rows))
        if not (np.linalg.eigvalsh(scales) > 1e-30).all():
            raise DemarcateError("its reference has a scale matrix that is not positive definite")
        weights, means = shaped(self.weights, count), shaped(self.means, count, width)
        mixture = StudentMixture(np.array(self.owners), weights, means, scales)
        scaling = Scaling(shaped(self.center, width), shaped(self.scale, width))
        fit = self.rows, self.inflation, shaped(self.jitter, width), self.prior_rows, self.own_gain
        return Reference(np.array(self.columns), scaling, mixture, shares, *fit)


class _OverlapEntry(Entry):
    edges: list[float]
    counts: list[list[Amount]]
    expected: list[list[Share]]

    def build(self, classes: int) -> Overlap:
        shape = classes, classes * (len(self.edges) + 1)
        if not (expected := shaped(self.expected, *shape)).any(axis=1).all():
            raise DemarcateError("its overlap table has an empty class")
        return Overlap(np.sort(self.edges), shaped(self.counts, *shape), expected)


class RecordEntry(Entry):
    """A `TrainingRecord`."""

    reference: _ReferenceEntry | None
    overlap: _OverlapEntry
    check: _OverlapEntry | None
    shares: list[Factor]
    priors: list[Factor]
    gaps: list[Share]
    limits: Matrix | None

    def build(self, features: int, classes: int) -> TrainingRecord:
        """Return the record, or say which part does not fit the rest."""
        shares, priors = shaped(self.shares, classes), shaped(self.priors, classes)
        reference = self.reference.build(features, shares) if self.reference else None
        limits = None if self.limits is None else shaped(self.limits, 2, features)
        check = self.check.build(classes) if self.check and reference else None
        overlap, gaps = self.overlap.build(classes), shaped(self.gaps, features)
        return TrainingRecord(reference, overlap, check, shares, priors, gaps, limits)


class _AlignmentEntry(Entry):
    map: list[list[Number]]
    shares: list[Factor]
    shifts: list[list[Number]]

    def build(self, reference: Reference | None) -> Alignment:
        if reference is None:
            raise DemarcateError("its adaptation lacks a reference")
        start = Alignment.identity(reference.mixture, reference.shares)
        arrays: Any = {name: shaped(own, *getattr(start, name).shape) for name, own in self}
        if not np.linalg.svd(arrays["map"][:, :-1], compute_uv=False).min() > 1e-30:
            raise DemarcateError("its adaptation cannot be undone")
        return replace(start, **arrays)


class AdaptationEntry(Entry):
    """An `Adaptation`. The members' own steps apply it, so this only describes it."""

    alignment: _AlignmentEntry | None
    shares: list[Factor]
    rows: Count
    misfit_before: Amount
    misfit_after: Amount

    def build(
        self, record: TrainingRecord | None, features: Sequence[str], classes: Sequence[Any]
    ) -> Adaptation:
        """Return the adaptation, or say which part does not fit the rest."""
        if record is None:
            raise DemarcateError("its adaptation lacks a record of the training rows")
        state = self.alignment.build(record.reference) if self.alignment else None
        shares = shaped(self.shares, len(classes))
        fit = self.rows, self.misfit_before, self.misfit_after
        return Adaptation(record.reference, features, classes, state, record.shares, shares, *fit)


def plain_record(record: TrainingRecord) -> dict[str, Any]:
    """Return the content of a `RecordEntry`."""
    plain = None
    if reference := record.reference:
        rows, columns = np.tril_indices(len(reference.columns))
        plain = {
            "columns": reference.columns.tolist(),
            **plain_arrays(reference.scaling),
            **plain_arrays(reference.mixture),
            "scales": reference.mixture.scales[:, rows, columns].tolist(),
            "rows": reference.rows,
            "inflation": reference.inflation,
            "jitter": reference.jitter.tolist(),
            "prior_rows": reference.prior_rows,
            "own_gain": reference.own_gain,
        }
    return {
        "reference": plain,
        "overlap": plain_arrays(record.overlap),
        "check": record.check and plain_arrays(record.check),
        "shares": record.shares.tolist(),
        "priors": record.priors.tolist(),
        "gaps": record.gaps.tolist(),
        "limits": None if record.limits is None else record.limits.tolist(),
    }


def plain_adaptation(adaptation: Adaptation) -> dict[str, Any]:
    """Return the content of an `AdaptationEntry`."""
    state, names = adaptation.alignment, _AlignmentEntry.model_fields
    return {
        "alignment": state and {name: getattr(state, name).tolist() for name in names},
        "shares": adaptation.batch_shares.tolist(),
        "rows": adaptation.rows,
        "misfit_before": adaptation.misfit_before,
        "misfit_after": adaptation.misfit_after,
    }
