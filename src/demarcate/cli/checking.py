"""The labels of a random check, as `ask` and `count` take them from files."""

from typing import TYPE_CHECKING, Any

from demarcate.errors import DemarcateError

if TYPE_CHECKING:
    from demarcate.prediction.predictor import Predictor
    from demarcate.tables import Dataset


def checked_labels(data: "Dataset", predictor: "Predictor") -> Any:
    """Return the labels of the rows that were drawn to check this predictor, and None elsewhere.

    A file with a line for each row does not say how they were chosen, and is taken to be random.
    """
    import numpy as np

    from demarcate.data.classes import UNLABELLED, Classes
    from demarcate.drift.checking import CHECK

    assert data.y is not None
    if data.answers is None:
        return data.y
    drawn = data.answers[(data.answers["why"] == CHECK) & data.answers.index.isin(data.positions)]
    rows = np.searchsorted(data.positions, drawn.index)
    guessed = Classes(predictor.classes).positions(drawn["guess"])
    answers = predictor.answer(data.X.iloc[rows]).index if len(rows) else guessed
    if (answers != np.where(drawn["guess"] == "", UNLABELLED, guessed)).any():
        raise DemarcateError(
            'These rows were drawn to check another model: its "guess" differs from this one\'s.',
            "Count with that model, or ask again with this one.",
        )
    labels = np.full(len(data.X), None)
    labels[rows] = data.y.to_numpy()[rows]
    return labels
