"""The predictor protocol: what a fitted model and a sketch share."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from demarcate import storage
from demarcate.data.answers import Answers
from demarcate.data.assessment import Assessment
from demarcate.data.axes import Axis
from demarcate.data.thresholds import Thresholds
from demarcate.display import Summary
from demarcate.storage import PathLike

if TYPE_CHECKING:
    from demarcate.drift.adaptation import Adaptation


class Predictor(Protocol):
    """Something that gives rows their classes: a `FittedModel` or a `Sketch`.

    Commands, tables and the studio ask for this, and never for one of the two types.
    """

    # Columns.

    def columns(self, present: Sequence[str] = ()) -> list[str]:
        """Return the columns to read from a table that has those `present`."""

    @property
    def categories(self) -> Mapping[str, Sequence[str]]:
        """The categories of each text column. A column that is left out has none."""

    @property
    def compensates(self) -> bool:
        """Whether it applies the spillover matrix that a table brings with it."""

    @property
    def axes_by_name(self) -> dict[str, Axis]:
        """The axes that it works on. A column stands as the plain axis of its name."""

    # Classes.

    @property
    def classes(self) -> Any:
        """The labels, in the order to which positions and probabilities refer."""

    @property
    def classes_are_names(self) -> bool:
        """Whether the labels only stand in for classes, and the data's own may replace them."""

    @property
    def label_name(self) -> str | None:
        """The name of the column that the labels came from, if any."""

    # Answers.

    def predict_index(self, X: Any) -> np.ndarray:
        """Return each row's position in `classes`, or `UNLABELLED` if it has no class."""

    def answer(
        self, X: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
    ) -> Answers:
        """Return each row's class, or the reason why it gets none."""

    def check_thresholds(self, min_confidence: Thresholds, min_typicality: float) -> None:
        """Refuse thresholds that `answer` cannot apply."""

    def probabilities_at(self, positions: np.ndarray) -> np.ndarray:
        """Return each class's probability at some positions on `axes_by_name`, for a picture."""

    def assess(
        self,
        tables: Sequence[Any],
        y: Any,
        min_confidence: Thresholds = 0.0,
        min_typicality: float = 0.0,
    ) -> Assessment:
        """Compare its answers to the rows of some tables, one after another, with their labels."""

    # Batches.

    def count(self, X: Any, *, checked: Any = None, warn: bool = True) -> pd.DataFrame:
        """Return the rows and the share of each class or population, with its interval."""

    def rows_by_class(self, X: Any) -> np.ndarray:
        """Return only the "rows" of `count`."""

    def drifted(self, X: Any) -> bool:
        """Tell whether a batch as a whole lies elsewhere than expected."""

    def with_reference(self, X: Any, y: Any = None) -> "Predictor":
        """Return the predictor with a summary of the rows that it was made for."""

    def check_reference(self, adapting: bool = True) -> None:
        """Raise if it lacks that summary, and needs it to count or to adapt."""

    def check_locks(self, lock: Collection[str]) -> None:
        """Refuse a name that `adapt` could not lock."""

    def adapt(
        self, X: Any, *, lock: Collection[str] = (), keep_priors: bool = False
    ) -> "Predictor":
        """Return a predictor for a batch that has drifted. What is named in `lock` stays."""

    @property
    def adaptation(self) -> "Adaptation | None":
        """What moved, if `adapt` made it."""

    # Itself.

    def summary(self) -> str:
        """Describe it in a few words."""

    def details(self, everything: bool = False) -> Summary:
        """Describe it in facts and tables. Long ones are abridged, unless `everything` is set."""

    def to_dict(self) -> dict[str, Any]:
        """Describe it for JSON."""

    def save(self, path: PathLike) -> None:
        """Write its file."""


def read_predictor(path: PathLike) -> Predictor:
    """Return the model in a file, or the sketch. Only the code for that one is imported."""
    content = storage.read_bytes(path, "model")
    if _is_sketch(content, path):
        from demarcate.sketch import Sketch

        return Sketch.from_bytes(content, path)
    from demarcate.prediction.reading import model_from_bytes

    return model_from_bytes(content, path)


def _is_sketch(content: bytes, name: PathLike) -> bool:
    if b'"demarcate-model"' in content[:100]:  # A model's file is large, and need not be parsed.
        return False
    from demarcate.sketch import gating_ml

    if gating_ml.is_xml(content):
        return True
    document = storage.parse_json(content, name, "model")
    return isinstance(document, dict) and "shapes" in document


def as_predictor(model: Any) -> Any:
    """Return the `FittedModel` of a classifier. A predictor is returned as it is."""
    return model.fitted_model() if hasattr(model, "fitted_model") else model


def assess(
    clf: Any, X: Any, y: Any, min_confidence: Thresholds = 0.0, min_typicality: float = 0.0
) -> Assessment:
    """Compare the answers of a fitted classifier, or of a sketch, with the labels.

    Parameters
    ----------
    X : array or DataFrame of shape (rows, features)
    y : array of shape (rows,)
        Unlabelled rows are skipped. A label that the model does not know counts as a mistake.
    min_confidence, min_typicality
        As in `Classifier.predict_or_reject`.
    """
    return as_predictor(clf).assess([X], y, min_confidence, min_typicality)
