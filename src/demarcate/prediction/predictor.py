"""What a fitted model can do with rows: predict, decline to predict, and name its columns."""

from typing import Any, Self

import numpy as np

from demarcate.data.axes import FILE, Axis
from demarcate.data.steps import GAP
from demarcate.data.thresholds import Thresholds, apply_thresholds, class_thresholds
from demarcate.errors import DemarcateError
from demarcate.models.mixture import Mixture
from demarcate.prediction.batch_methods import BatchMethods
from demarcate.prediction.model_file import FittedState


class Predictor(BatchMethods):
    """All of a classifier that needs no scikit-learn, which is slow to import."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, shape (rows, classes), computed in float64."""
        return self._by_block(X, self._probabilities)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's likeliest class, shape (rows,). Warn if the batch has `drifted`."""
        table = self._table(X)
        self._warn_of_drift(table)
        return self.classes_[self._in_blocks(table, self._answers)]

    def predict_index(self, X: Any) -> np.ndarray:
        """Like `predict`, but return positions in `classes_`, and never warn."""
        return self._by_block(X, self._answers)

    def typicality(self, X: Any) -> np.ndarray:
        """Return a p-value for each row under the class Gaussian that is nearest to it.

        It is the probability that a draw from that Gaussian lies at least as far from its mean.
        A mixture uses its own Gaussians, and any other model those of its `record_`.
        """
        self._check_fitted()
        classes, members = len(self.classes_), self.members_
        if all(isinstance(member.model, Mixture) for member in members):
            return self._by_block(
                X, lambda x: sum(m.share * m.typicality(x, classes) for m in members)
            )
        if (reference := self.check_record().reference) is None:
            return np.ones(len(self._table(X)))
        mixture = self._expected
        return self._by_block(X, lambda x: reference.typicality(reference.standard(x), mixture))

    def out_of_range(self, X: Any) -> np.ndarray:
        """Return a mask, shape (rows, features), of values far beyond anything in training.

        `predict` treats such a value as a gap. It is not marked in a column that the model does not
        use, or whose gaps it has learnt from.
        """
        self._check_fitted()
        return self.inputs_.by_column(self.out_of_range_on_axes(X))

    def out_of_range_on_axes(self, X: Any) -> np.ndarray:
        """Like `out_of_range`, with a column for each of `inputs_.features`."""
        marked = np.zeros(len(self.inputs_.features), bool)
        for encoding in (member.inputs.encoding for member in self.members_):
            marked[np.setdiff1d(encoding.sources, encoding.sources[encoding.codes == GAP])] = True
        if self.inputs_.limits is not None:
            marked &= np.less(*self.inputs_.limits)  # A constant column is not used either.
        return self._by_block(X, lambda rows: self.inputs_.implausible(rows) & marked)

    def rejects(
        self, X: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> np.ndarray:
        """Return a mask, shape (rows,), of the rows that get the answer "don't know".

        They always include the rows that have a value which is `out_of_range`.

        Parameters
        ----------
        min_confidence : float, or dict from label to float
            Reject a row whose likeliest class has a lower probability than this. A dict gives
            some classes their own thresholds, as in `predict_or_reject`.
        min_typicality : float
            Reject a row whose `typicality` is lower than this, such as 0.001.
        """
        if not 0 <= min_typicality <= 1:
            raise DemarcateError("The least typicality must lie between 0 and 1.")
        rejected: np.ndarray = np.any(self.out_of_range(X), axis=1)
        if (thresholds := class_thresholds(self.classes_, min_confidence)).any():
            rejected |= apply_thresholds(self.predict_proba(X), thresholds) < 0
        return rejected | (self.typicality(X) < min_typicality) if min_typicality else rejected

    def predict_or_reject(
        self, X: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> np.ndarray:
        """Return labels as objects, with None for the rows that `rejects` marks.

        They are `predict`'s labels unless `min_confidence` is a dict. A class with a threshold
        above 0 in it is the answer where its probability reaches that, even if another class is
        likelier. Of several such classes, the highest ratio of probability to threshold wins.
        Any other row gets its likeliest class, or None if that has a threshold.
        """
        rejected = self.rejects(X, 0.0, min_typicality)
        thresholds = class_thresholds(self.classes_, min_confidence)
        answers = apply_thresholds(self.predict_proba(X), thresholds)
        labels = self.classes_[answers].astype(object)
        labels[rejected | (answers < 0)] = None
        return labels

    @property
    def features_(self) -> list[str]:
        """The names of the model's columns; x1, x2 and so on if they had none."""
        return self.inputs_.table.features

    @property
    def axes_(self) -> list[Axis]:
        """The axes that the model works on, if they are not just its columns."""
        inputs = self.inputs_
        return [inputs.projection.axes[j] for j in inputs.used] if inputs.projection else []

    @property
    def compensates_(self) -> bool:
        """Whether the model applies the spillover matrix that a table brings with it."""
        return any(axis.compensation == FILE for axis in self.axes_)

    @property
    def categories_(self) -> dict[str, list[str]]:
        """The categories of each text column, in the order of their codes; none if left out."""
        table = self.inputs_.table
        return {table.features[j]: list(own) for j, own in sorted(table.categories.items())}

    @property
    def feature_importances_(self) -> np.ndarray:
        """How much the probabilities change when each column is shuffled. They sum to 1."""
        if self.effects_ is None:
            raise AttributeError(
                "Importances are measured at the end of a fit. Fit the model again."
            )
        return self.inputs_.by_column(self.effects_.importances.copy())

    @property
    def n_features_in_(self) -> int:
        """The number of the model's columns."""
        return len(self.features_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """`features_` as scikit-learn has it: only after a fit to named columns."""
        if self.inputs_.table.columns != self.features_:
            raise AttributeError("The columns of the fit had no names.")
        return np.array(self.features_, dtype=object)

    def restore(self, stored: FittedState) -> Self:
        """Take on a fitted state, from a model file or from another classifier."""
        self.inputs_, self.classes_ = stored.inputs, stored.classes
        self.label_name_, self.members_ = stored.label, stored.members
        self.locks_, self.effects_, self.record_ = stored.locks, stored.effects, stored.record
        self.adaptation_, self.class_factors_ = stored.adaptation, stored.class_factors
        return self

    def _answers(self, X: np.ndarray) -> np.ndarray:
        return self._probabilities(X).argmax(axis=1)
