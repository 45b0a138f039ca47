"""L-BFGS on a plain function, for numbers that are not those of a network or a mixture."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from demarcate.data.packed_rows import PackedRows
from demarcate.models.losses import Loss
from demarcate.models.objective import Objective, Penalty
from demarcate.trainers.lbfgs import LBFGS

#: Returns the value at some parameters, and a new array with the gradient there.
Function = Callable[[np.ndarray], tuple[float, np.ndarray]]


class _Smooth(Objective):
    """A function that holds its own rows and penalty, and so counts as a single row."""

    def __init__(self, function: Function, size: int) -> None:
        one_row = PackedRows.pack(np.zeros((1, 1)), labels=np.zeros(1, int))
        super().__init__(one_row, Loss("likelihood"), Penalty.none(size), np.ones(size, bool))
        self._function = function

    def _total(self, parameters: np.ndarray, with_gradient: bool) -> tuple[float, np.ndarray]:
        return self._function(parameters)

    def _try_moves(self, *moves: Any, **options: Any) -> np.ndarray:
        raise TypeError("A plain function is minimised by its gradient, and has no sweep.")


def minimised(function: Function, start: np.ndarray, steps: int) -> np.ndarray:
    """Return the parameters after at most so many steps. The function has not risen."""
    parameters = start.copy()
    deque(LBFGS(steps=steps).run(_Smooth(function, len(start)), parameters, {}), maxlen=0)
    return parameters
