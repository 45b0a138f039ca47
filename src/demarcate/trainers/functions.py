"""L-BFGS on a plain function, for numbers that are not those of a network or a mixture."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from demarcate.models.objective import Objective
from demarcate.trainers.lbfgs import LBFGS

#: Returns the value at some parameters, and a new array with the gradient there.
Function = Callable[[np.ndarray], tuple[float, np.ndarray]]


class _Smooth(NamedTuple):
    """All that L-BFGS asks of an `Objective`."""

    value_and_gradient: Function
    free: np.ndarray


def minimised(function: Function, start: np.ndarray, steps: int) -> np.ndarray:
    """Return the parameters after at most so many steps. The function has not risen."""
    parameters, objective = start.copy(), _Smooth(function, np.ones(len(start), bool))
    deque(LBFGS(steps=steps).run(cast(Objective, objective), parameters, {}), maxlen=0)
    return parameters
