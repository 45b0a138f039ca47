"""What every purpose of `ask` is given, and what it returns."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from demarcate.data.classes import UNLABELLED, Classes
from demarcate.errors import DemarcateWarning
from demarcate.prediction.fitted_model import FittedModel


class Request(NamedTuple):
    """The arguments of `ask`."""

    X: Any
    y: Any
    groups: Any
    n: int
    rng: np.random.Generator

    def labels(self, classes: Any = ()) -> tuple[Classes, np.ndarray]:
        """Return these classes followed by the others of y, and each row's position among them."""
        return Classes(classes).encode(self.y, len(self.X))

    def rows(self, positions: np.ndarray) -> Any:
        """Return some rows of X."""
        is_frame = isinstance(self.X, pd.DataFrame)
        return self.X.iloc[positions] if is_frame else np.asarray(self.X)[positions]

    def default_model(self, sketch: Any) -> FittedModel:
        """Return the default classifier's fit to the labels, and to any sketch."""
        from demarcate.classifiers.search import AutoClassifier  # A check needs no scikit-learn.

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DemarcateWarning)  # Nobody will see this model.
            clf = AutoClassifier(sketch=sketch, random_state=self.rng)
            clf.fit(self.X, self.y, groups=self.groups)
        return clf.fitted_model()


class Questions(NamedTuple):
    """Some rows to label.

    Attributes
    ----------
    rows : ndarray of int
        Their positions, in the order in which they should be labelled.
    guesses : list
        The model's class for each, or None.
    reasons : list of str
        Why each was chosen, in a few words.
    settles_drift : bool
        Whether the rows have drifted from the model's, so that their labels are for `adapt`.
    """

    rows: np.ndarray
    guesses: list[Any]
    reasons: list[str]
    settles_drift: bool = False


def guesses_of(classes: Any, index: np.ndarray) -> list[Any]:
    """Return the class at each position, or None."""
    labels = Classes(classes).tolist()
    return [None if at == UNLABELLED else labels[at] for at in index.tolist()]
