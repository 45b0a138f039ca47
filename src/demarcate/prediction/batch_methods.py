"""What a fitted classifier does with a whole batch: notice its drift, adapt to it and count it."""

import math
import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.data.fitting.outliers import NO_LIMITS
from demarcate.data.priors import class_priors
from demarcate.data.training_set import TrainingSet
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.count_table import CountTable
from demarcate.drift.counting import Shares
from demarcate.drift.matching import MOST_ROWS
from demarcate.drift.misfit import FEWEST_ROWS_TO_NOTICE, ROWS_TO_NOTICE, drift
from demarcate.drift.record import HeldOut, TrainingRecord
from demarcate.drift.student import StudentMixture, spread_rows
from demarcate.errors import DRIFT_NOTE, DemarcateError, DriftWarning, listed
from demarcate.models.mixture import Mixture
from demarcate.prediction.base import PredictorBase
from demarcate.sketch import Sketch

# How often sampling alone may make the shares of a batch seem new.
_FALSE_ALARMS = 0.002
_MOST_COLUMNS_KEPT_IF_IDLE = 3
# After a map, a class's mistakes are known as well as this many rows would tell, plus its own in
# the batch.
_KNOWN_ROWS = 30
# The doubt for each nat by which a batch is off. A drift may run straight across the boundaries,
# whereas what is left after a map is spread over all shapes and directions.
_DOUBT_FOR_DRIFT, _DOUBT_FOR_MISFIT = 2.0, 0.1


class BatchMethods(PredictorBase):
    """The methods of a classifier that take a batch of rows as a whole."""

    def adapt(self, X: Any, y: Any = None, *, reference: Any = None) -> Self:
        """Return a new classifier for a batch whose instrument or class shares have drifted.

        It follows a gain and an offset in each column, a rotation of two columns, small moves of
        single classes, and new shares. Its `adaptation_` says which of them it found. Adapting an
        adapted classifier starts again from the training rows, so errors do not add up. The
        batch's shares replace any priors, whereas `class_weight` keeps its meaning.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
        y : array of shape (rows,), optional
            Labels for a few of the rows, and None for the others.
        reference : X or (X, y), optional
            Training rows, for a model whose file does not describe them. See `with_reference`.

        Raises
        ------
        DemarcateError
            If the batch is too small, matches the classes in two ways, or fits no map.
        """
        if reference is not None:
            rows = reference if isinstance(reference, tuple) else (reference,)
            return self.with_reference(*rows).adapt(X, y)
        record, table = self.check_record(), self._table(X)
        found, labels = Classes(self.classes_).encode(y, len(table))
        if unknown := found[len(self.classes_) :]:
            raise DemarcateError(
                f"The model has no class {listed(map(str, unknown))}, and adapting cannot add one. "
                "Fit again with those rows."
            )
        adaptation = Adaptation.fit(
            record.reference,
            table,
            labels,
            self.inputs_.features,
            self.classes_.tolist(),
            record.shares,
        )
        adaptation = replace(adaptation, axes=self.inputs_.axes)
        moved = self._moved(adaptation)
        counted = moved._shares(table)[1]
        alarm = scipy.special.ndtri(1 - _FALSE_ALARMS / 2 / len(record.shares))
        # The training rows' shares are a sample too.
        trained = max(record.overlap.counts.sum(), record.reference.rows if record.reference else 1)
        errors = np.sqrt(counted.error**2 + record.shares * (1 - record.shares) / trained)
        differ = (np.abs(counted.share - record.shares) > alarm * errors).any()
        if differ or (self.class_factors_ is not None and not self.adaptation_):
            # A class that was not found may still be there, and must remain a possible answer.
            shares = np.maximum(counted.share, counted.high / 4 + 0.1 / len(table))
            moved.adaptation_ = replace(adaptation, batch_shares=shares / shares.sum())
            moved.class_factors_ = self._weighted(shares) / self._training_priors
        return moved

    def count(self, X: Any, *, warn: bool = True) -> pd.DataFrame:
        """Return, by class, the rows of a batch as `predict` labels them, and their true share.

        Where classes overlap, counting labels overstates the rare ones. The column "share" is
        corrected for that, and "low" and "high" are the ends of its 95% interval, which allows for
        the number of rows in the batch and in training. A batch that has `drifted` needs `adapt`
        first: it gets wide intervals, and a warning unless `warn` is off.
        """
        table = self._table(X)
        if warn:
            self._warn_of_drift(table)
        rows, (share, low, high, _) = self._shares(table)
        columns = {"rows": rows, "share": share, "low": low, "high": high}
        return CountTable(columns, index=pd.Index(self.classes_, name="class"))

    def drifted(self, X: Any) -> bool:
        """Tell whether a batch as a whole lies elsewhere than the model expects.

        Other class shares alone are not drift. Under 50 rows, the answer is always False.
        """
        return self._drift(self._table(X)) > 0

    def with_priors(self, priors: Any) -> Self:
        """Return a classifier for rows whose classes have other shares, by Bayes' rule.

        Parameters
        ----------
        priors : dict from label to float, sequence in the order of `classes_`, or "equal"
            Classes that a dict leaves out divide the rest in their present proportions.
        """
        own, other = self._training_priors, copy(self)
        present = own * (1 if self.class_factors_ is None else self.class_factors_)
        other.class_factors_ = class_priors(Classes(self.classes_), priors, present) / own
        return other

    def with_reference(self, X: Any, y: Any = None) -> Self:
        """Return the classifier with a new summary of its training rows, or of rows like them.

        `adapt`, `count`, `typicality` and `with_priors` need that summary. Every fit makes one,
        but a model file of version 1 lacks it. Without y, the model's own answers stand in.
        """
        other, table = copy(self), self._table(X)
        if self.adaptation_:
            other = self._moved(None)
        classes = Classes(self.classes_)
        labels = classes.encode(y, len(table))[1]
        labels[labels >= len(classes)] = UNLABELLED
        order = np.argsort(labels, kind="stable")
        other._keep_record(TrainingSet(other.inputs_.cleaned(table), labels, None, classes, order))
        # What the model's probabilities assume was settled by its fit, and not by these rows.
        record = other.check_record()
        priors = self.record_.priors if self.record_ else self._weighted(record.shares)
        other.record_ = replace(record, priors=priors)
        return other

    def check_record(self) -> TrainingRecord:
        """Return `record_`, or say how to give the model one."""
        self._check_fitted()
        if self.record_ is None:
            raise DemarcateError(
                "This model has no summary of its training rows, because it is from an older "
                "release or its fit was cut short. Give those rows to --reference (in Python, to "
                "with_reference), or fit it again."
            )
        return self.record_

    @property
    def _training_priors(self) -> np.ndarray:
        """The shares that the members' probabilities assume."""
        self._check_fitted()
        if len(self.members_) == 1 and isinstance(mixture := self.members_[0].model, Mixture):
            priors = mixture.priors(self.members_[0].parameters)[: len(self.classes_)] + 1e-300
            return priors / priors.sum()
        return self.check_record().priors

    @property
    def _expected(self) -> StudentMixture:
        """The mixture that this model's rows should follow."""
        assert self.record_ and self.record_.reference
        state = self.adaptation_ and self.adaptation_.alignment
        return state.in_batch if state else self.record_.reference.mixture

    def _keep_record(self, data: TrainingSet, held_out: HeldOut | None = None) -> None:
        numbers = np.setdiff1d(np.arange(data.X.shape[1]), list(self.inputs_.categories))
        if len(numbers) > _MOST_COLUMNS_KEPT_IF_IDLE:
            # Of a pair that may turn, even the column that the model ignores is needed.
            used = np.concatenate([member.inputs.encoding.sources for member in self.members_])
            numbers = np.intersect1d(numbers, used)
        if self.effects_:
            numbers = numbers[np.argsort(-self.effects_.importances[numbers], kind="stable")]
        fitted = 0 if self._settings._is_given else self.n_parameters_
        self.record_ = TrainingRecord.of(
            lambda X: self._in_blocks(X, self._unweighted_probabilities),
            data,
            numbers,
            self.inputs_.limits,
            fitted,
            held_out,
        )

    def _moved(self, adaptation: Adaptation | None) -> Self:
        """Return a copy whose members first undo that drift."""
        other, limits = copy(self), self.check_record().limits
        steps = adaptation.steps() if adaptation else ()
        if limits is not None and adaptation and steps:
            limits = _moved_limits(limits, *adaptation.forward())
        other.inputs_, other.adaptation_ = replace(self.inputs_, limits=limits), adaptation
        other.members_ = [replace(m, inputs=m.inputs.corrected(steps)) for m in self.members_]
        # Shapes that a person has locked stay. Borders that only the fit has kept move along.
        start = self._settings._given_start
        if self.locks_ and not (isinstance(start, Sketch) and any(s.locked for s in start.shapes)):
            other.locks_ = replace(self.locks_, inputs=self.locks_.inputs.corrected(steps))
        other.class_factors_ = None
        return other

    def _shares(self, table: np.ndarray) -> tuple[np.ndarray, Shares]:
        """Return the number of rows that each class is given, and the corrected shares."""
        record, classes = self.check_record(), len(self.classes_)
        # A row without any value says nothing, and would count toward the commonest class.
        if (empty := np.isnan(table).all(axis=1)).all():
            raise DemarcateError("No row has a value, so there is nothing to count.")
        table = table[~empty] if empty.any() else table

        def placed(rows: np.ndarray) -> np.ndarray:
            probabilities = self._unweighted_probabilities(rows)
            found = [
                self._reweighted(probabilities).argmax(axis=1),
                record.overlap.cells(probabilities),
            ]
            if record.check and (reference := record.reference):
                second = reference.probabilities(reference.standard(rows), self._expected)
                found.append(record.check.cells(second))
            return np.column_stack(found)

        answers, *cells = self._in_blocks(table, placed).T
        rows = np.bincount(answers, minlength=classes)
        doubt = np.full(classes, _DOUBT_FOR_DRIFT * self._drift(table) + self._new_gaps(table) ** 2)
        if (adaptation := self.adaptation_) and adaptation.moved:
            # The map is only as sure as the rows that it was fitted to, and as it fits them.
            doubt += 1 / (min(adaptation.rows, MOST_ROWS) * rows / len(table) + _KNOWN_ROWS)
            doubt += adaptation.misfit_after * _DOUBT_FOR_MISFIT
        first, *second = (
            overlap.shares(
                np.bincount(own, minlength=overlap.counts.shape[1]), record.shares, doubt
            )
            for overlap, own in zip(
                filter(None, [record.overlap, record.check]), cells, strict=True
            )
        )
        return rows, first.checked_by(*second) if second else first

    def _drift(self, table: np.ndarray) -> float:
        reference = self.record_ and self.record_.reference
        if not reference or min(len(table), reference.rows) < FEWEST_ROWS_TO_NOTICE:
            return 0.0
        known = self.adaptation_.misfit_after if self.adaptation_ else 0.0
        rows = table[spread_rows(len(table), ROWS_TO_NOTICE)]
        # The model takes a wild value for a gap. Only a column that is mostly wild has drifted.
        wild = self.inputs_.implausible(rows)
        rows = np.where(wild & (wild.mean(axis=0) < 0.5), np.nan, rows)
        return drift(reference, self._expected, rows, known)

    def _new_gaps(self, table: np.ndarray) -> float:
        """Return by how much more a batch lacks values than training did, weighted by importance.

        Such rows are mistaken for other classes in ways that the record has not seen.
        """
        rows = self.inputs_.cleaned(table[spread_rows(len(table), MOST_ROWS)])
        more = np.maximum(np.isnan(rows).mean(axis=0) - self.check_record().gaps, 0)
        return float(more @ self.effects_.importances if self.effects_ else more.mean())

    def _weighted(self, shares: np.ndarray) -> np.ndarray:
        """Return the priors that a fit would learn from rows with these shares."""
        if isinstance(weights := self._settings.class_weight, Mapping):
            shares = shares * Classes(self.classes_).per_class(weights, "class_weight", default=1.0)
        elif weights == "balanced":
            shares = np.ones(len(shares))
        return (shares / shares.sum()).clip(1e-12)

    def _warn_of_drift(self, table: np.ndarray) -> None:
        if self._drift(table) and not _is_grid(table):
            warnings.warn(DRIFT_NOTE, DriftWarning, stacklevel=3)


def _moved_limits(limits: np.ndarray, matrix: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Return the smallest box that holds the image of a box."""
    with np.errstate(over="ignore", invalid="ignore"):
        ends = np.sort(limits[:, None] * matrix, axis=0).sum(axis=2) + offset
    return np.clip(ends, *NO_LIMITS)


def _is_grid(table: np.ndarray) -> bool:
    """Tell whether the rows are a mesh, as for a plot of the regions, and so no batch at all."""
    return math.prod(len(pd.unique(column)) for column in table.T) == len(table)
