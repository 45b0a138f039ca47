"""What every fitted classifier can do: predict, decline to predict, describe and save itself."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from demarcate import storage
from demarcate.classifiers.model_file import to_document
from demarcate.data.classes import Classes, label_column
from demarcate.data.columns import default_features
from demarcate.data.packed_rows import row_blocks
from demarcate.data.training_set import TrainingSet, make_examples
from demarcate.errors import DemarcateError
from demarcate.kernels.threads import ThreadPool
from demarcate.limits import MAX_FEATURES, check_limit
from demarcate.models.member import Member
from demarcate.models.mixture import Mixture
from demarcate.sketch import Sketch
from demarcate.training.jobs import local_threads
from demarcate.training.loop import Progress

_ARRAY_OPTIONS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class Classifier(ClassifierMixin, BaseEstimator):
    """The base of demarcate's classifiers.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    features_ : list of str
        The columns' names; x1, x2 and so on if they had none.
    label_name_ : str or None
        The name of `y`, if it was a named Series.
    members_ : list of Member
        The trained models.
    """

    class_weight: Any
    n_jobs: int | None
    random_state: Any
    members_: list[Member]
    # The column labels of the fit's DataFrame. They need not be text, as `features_` must.
    _columns: Sequence[Any] = ()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "members_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the classifier. After Ctrl-C it holds the best model so far.

        A fit that fails leaves the classifier with the model that it had before, if any.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, features)
        y : array of shape (rows,), or None
            Whole numbers or text. None marks an unlabelled row.
        sample_weight : array of shape (rows,), optional
            Only the ratios between the weights matter.
        """
        return self._exhaust(self.iter_fit(X, y, sample_weight))

    def _exhaust(self, steps: Generator[Progress, None, None]) -> Self:
        before = vars(self).copy()
        try:
            with closing(steps):
                deque(steps, maxlen=0)
        except BaseException as error:
            if isinstance(error, Exception) or not self.__sklearn_is_fitted__():
                self.__dict__ = before
            raise
        return self

    def iter_fit(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> Generator[Progress, None, None]:
        """Do what `fit` does, yielding a `Progress` after each step.

        Between steps the classifier predicts with what it has so far. Closing the generator
        early leaves it with the best model so far.
        """
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, shape (rows, classes), computed in float64."""
        return self._by_block(X, self._probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class, shape (rows,)."""
        return self._by_block(
            X, lambda rows: self.classes_[self._probabilities(rows).argmax(axis=1)]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labelled rows that get their own class, however it is spelt."""
        check_is_fitted(self)
        codes, labels = pd.factorize(label_column(y))
        check_consistent_length(X, codes, sample_weight)
        truth = np.array([*Classes(self.classes_).positions(labels), -1])[codes]
        weights = (codes >= 0) * (1 if sample_weight is None else np.asarray(sample_weight))
        if not weights.any():
            raise DemarcateError("No row has a label, so there is nothing to score.")
        return float(np.average(self.predict_proba(X).argmax(axis=1) == truth, weights=weights))

    def typicality(self, X: Any) -> np.ndarray:
        """Return, for mixtures, how ordinary each row is for the class Gaussian nearest to it.

        It is the chance that this Gaussian gives a row at least as far from its mean.
        """
        check_is_fitted(self)
        if not all(isinstance(member.model, Mixture) for member in self.members_):
            raise DemarcateError(
                "Only a mixture can tell that a row is far from every class. "
                "Fit a mixture, or reject by confidence alone."
            )
        classes, members = len(self.classes_), self.members_
        return self._by_block(X, lambda x: sum(m.share * m.typicality(x, classes) for m in members))

    def rejects(
        self, X: Any, min_confidence: float = 0.0, min_typicality: float = 0.0
    ) -> np.ndarray:
        """Return a mask, shape (rows,), of the rows that get the answer "don't know".

        Parameters
        ----------
        min_confidence : float
            Reject a row whose likeliest class has a lower probability than this.
        min_typicality : float
            For mixtures, reject a row whose `typicality` is lower than this, such as 0.001.
        """
        if not (0 <= min_confidence <= 1 and 0 <= min_typicality <= 1):
            raise DemarcateError("The least confidence and typicality must lie between 0 and 1.")
        rejected = self.predict_proba(X).max(axis=1) < min_confidence
        return rejected | (self.typicality(X) < min_typicality) if min_typicality else rejected

    def predict_or_reject(
        self, X: Any, min_confidence: float = 0.0, min_typicality: float = 0.0
    ) -> np.ndarray:
        """Return `predict`'s labels as objects, with None for the rows that `rejects` marks."""
        labels = self.predict(X).astype(object)
        labels[self.rejects(X, min_confidence, min_typicality)] = None
        return labels

    @property
    def n_parameters_(self) -> int:
        """The number of parameters in all members."""
        check_is_fitted(self)
        return sum(member.model.size for member in self.members_)

    def summary(self) -> str:
        """Describe the fitted model in words."""
        size = f"{self.n_parameters_:,} parameters"
        return f"{self.members_[0].model.describe()}, {size}"

    def plain(self) -> "Classifier":
        """Return the model in a form whose weights or Gaussians can be read, if it has one."""
        return self

    def to_json(self) -> str:
        """Return the text of the model file."""
        check_is_fitted(self)
        return storage.to_json(to_document(self))

    def save(self, path: storage.PathLike) -> None:
        """Write the model file, atomically. `demarcate.load` reads it back."""
        storage.write_text(path, self.to_json())

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        first, *rest = (m.share * m.probabilities(X, len(self.classes_)) for m in self.members_)
        return sum(rest, first)

    def _by_block(self, X: Any, compute: Callable[[np.ndarray], Any]) -> np.ndarray:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        # Wide models get shorter blocks, so that each takes a moment and Ctrl-C gets through.
        blocks = row_blocks(len(table), 32_768 if self.n_parameters_ < 100_000 else 1024)
        if len(blocks) == 1:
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
        return local_threads(self.n_jobs)

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.Generator):
            return int(self.random_state.integers(2**31))
        if isinstance(self.random_state, int | np.integer) and self.random_state >= 0:
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _table(self, X: Any, reset: bool) -> np.ndarray:
        """Return X as an array of finite floats whose columns are this model's."""
        names = list(getattr(X, "columns", ()))
        try:
            if reset or (names and names != self.features_):
                table = validate_data(self, X, reset=reset, **_ARRAY_OPTIONS)
            else:  # A bare array is taken in the model's order, which needs no warning.
                table = check_array(X, estimator=self, **_ARRAY_OPTIONS)
        except ValueError as error:
            raise DemarcateError(str(error)) from error
        if reset:
            check_limit(table.shape[1], MAX_FEATURES, "features", "Choose the columns that matter.")
            unnamed = default_features(table.shape[1])
            self.features_: list[str] = list(getattr(self, "feature_names_in_", unnamed))
            self._columns = names
        elif table.shape[1] != len(self.features_):
            raise DemarcateError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{len(self.features_)} features as input: {', '.join(self.features_)}."
            )
        elif names != (known := self._columns or self.features_) and set(names) == set(known):
            table = table[:, [names.index(name) for name in known]]
        for block in row_blocks(len(table)):
            if not np.isfinite(table[block]).all():
                row, column = np.argwhere(~np.isfinite(table[block]))[0]
                raise DemarcateError(
                    f"X contains NaN or infinity, first in row {block.start + row} of column "
                    f"{self.features_[column]!r}. Drop or fill those rows."
                )
        return table

    def _examples(
        self, X: Any, y: Any, sample_weight: Any, sketch: Sketch | None, reset: bool = True
    ) -> TrainingSet:
        """Check the arguments of `fit`, and note the columns and classes."""
        if reset:
            self.__dict__.pop("members_", None)
        if y is None and sketch is None:
            raise DemarcateError(
                f"{type(self).__name__} requires y to be passed, but the target y is None. "
                "Give labels, or a sketch that names the classes."
            )
        table = self._table(X, reset)
        drawn = [] if sketch is None else list(sketch.labels)
        examples = make_examples(table, y, sample_weight, self.class_weight, drawn)
        if reset:
            self.classes_ = examples.classes
            name = getattr(y, "name", None)
            self.label_name_ = name if isinstance(name, str) else None
        elif examples.classes.tolist() != self.classes_.tolist():
            raise DemarcateError(
                f"warm_start needs the same classes as before, {self.classes_.tolist()}, "
                f"but these rows have {examples.classes.tolist()}."
            )
        return examples
