"""A classifier's fitted state, and the way from rows to probabilities."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from demarcate.data.inputs import Inputs
from demarcate.data.packed_rows import row_blocks
from demarcate.drift.adaptation import Adaptation
from demarcate.drift.record import TrainingRecord
from demarcate.kernels.threads import ThreadPool
from demarcate.models.member import Member
from demarcate.prediction.importance import ColumnEffects
from demarcate.settings.classifiers import CommonSettings


class PredictorBase:
    """The part of `Predictor` that its other parts build on. `Classifier` lists the attributes."""

    classes_: np.ndarray
    inputs_: Inputs
    label_name_: str | None
    members_: list[Member]
    locks_: Member | None
    effects_: ColumnEffects | None
    record_: TrainingRecord | None
    adaptation_: Adaptation | None
    class_factors_: np.ndarray | None

    @property
    def _settings(self) -> CommonSettings:
        """The settings of the fit."""
        raise NotImplementedError

    def _check_fitted(self) -> None:
        """Raise if there is no model yet."""

    @property
    def n_parameters_(self) -> int:
        """The number of parameters in all members."""
        self._check_fitted()
        return sum(member.model.size for member in self.members_)

    def _table(self, X: Any) -> np.ndarray:
        """Return a user's rows as the floats that the members take."""
        self._check_fitted()
        return self.inputs_.select(X, type(self).__name__)

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self._reweighted(self._unweighted_probabilities(X))

    def _reweighted(self, probabilities: np.ndarray) -> np.ndarray:
        if self.class_factors_ is None:
            return probabilities
        weighted = probabilities * self.class_factors_
        return weighted / weighted.sum(axis=1, keepdims=True)

    def _unweighted_probabilities(self, X: np.ndarray) -> np.ndarray:
        # A locked shape holds even where it reaches far beyond the data.
        excluded = self.locks_.excluded(X) if self.locks_ else None
        X, classes = self.inputs_.cleaned(X), len(self.classes_)
        first, *rest = (m.share * m.probabilities(X, classes, excluded) for m in self.members_)
        probabilities = sum(rest, first)
        if self.effects_ is None:
            return probabilities
        shrunk = self.effects_.shrunk(probabilities, X)
        return (
            shrunk
            if excluded is None
            else np.where(excluded.any(axis=1, keepdims=True), probabilities, shrunk)
        )

    def _by_block(self, X: Any, compute: Callable[[np.ndarray], Any]) -> np.ndarray:
        return self._in_blocks(self._table(X), compute)

    def _in_blocks(self, table: np.ndarray, compute: Callable[[np.ndarray], Any]) -> np.ndarray:
        width = max(member.inputs.width for member in self.members_)
        # A block has about a million inputs, and takes only a moment so that Ctrl-C gets through.
        # With shorter ones, threads would mostly wait for the GIL.
        rows = min(2**20 // width, 2**30 // self.n_parameters_, 32_768)
        blocks = row_blocks(len(table), max(rows, 1024))
        if len(blocks) <= 1:
            return compute(table)
        first = compute(table[:1])
        # Column-major like the kernels' results, which then need no transposing.
        result = np.empty((len(table), *first.shape[1:]), first.dtype, order="F")

        def fill(block: slice) -> None:
            result[block] = compute(table[block])

        with ThreadPool(self._threads()) as pool:
            deque(pool.map(fill, blocks), maxlen=0)
        return result

    def _threads(self) -> int:
        from demarcate.trainers.jobs import local_threads  # A few rows are spared joblib's import.

        return local_threads(self._settings.n_jobs)
