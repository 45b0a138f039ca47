"""How the training of one model went. It is not saved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from demarcate.trainers.optima import OptimaRecord

#: A step's stage, its loss, and any further quantities that the trainer reported.
Step = tuple[int, float, dict[str, float]]


@dataclass(frozen=True, eq=False)
class TrainingHistory:
    """The course of a run up to some step. By default, that of a model which was loaded.

    Attributes
    ----------
    log : list
        An entry for each step. A run that goes on appends to it, so only the first `steps` count.
    l2, pull, unlabelled_weight : float or None
        The strengths of the regularisation and of the unlabelled rows, where they apply.
    """

    log: Sequence[Step] = ()
    steps: int = 0
    stop_reason: str = "loaded"
    initial_loss: float = np.nan
    optima: OptimaRecord | None = None
    l2: float | None = None
    pull: float | None = None
    unlabelled_weight: float | None = None

    def arrays(self) -> dict[str, np.ndarray]:
        """Return an array for each quantity that was reported, with an entry for each step."""
        if self.stop_reason == "loaded":
            return {}
        log = self.log[: self.steps]
        arrays = {
            "loss": np.array([loss for _, loss, _ in log], float),
            "stage": np.array([stage for stage, _, _ in log], int),
        }
        for name in sorted({name for _, _, details in log for name in details}):
            arrays[name] = np.array([details.get(name, np.nan) for _, _, details in log])
        return arrays
