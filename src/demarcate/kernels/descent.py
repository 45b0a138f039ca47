"""The state of a gradient trainer, in a form that kernels can take through many steps.

A trainer proposes a point, is given the loss and the gradient there, and accepts them. A network's
loss kernel runs that loop itself. Any other objective runs it in Python, with the same kernels.
"""

from typing import Any, NamedTuple, Self

import numpy as np

GRADIENT_DESCENT, ADAM, LBFGS = range(3)
SCHEDULES = ("constant", "halving", "inverse", "cosine")
#: The rows of `vectors`: the proposed point and its gradient, and three for the line search.
POINT, GRADIENT, LAST_GRADIENT, DIRECTION, BEST_GRADIENT = range(5)
#: L-BFGS has converged when this many steps gain too little.
TOLERANCE_STEPS = 10

_WHOLE = "method done wanted evaluations is_over step steps taken schedule period corrects_bias"
_REAL = "per_row rate beta1 beta2 epsilon"
_WHOLE_OF_LBFGS, _REAL_OF_LBFGS = "stored trials", "tol value slope length short long best_value"
_STATE = np.dtype(
    [(name, np.int64) for name in f"{_WHOLE} {_WHOLE_OF_LBFGS}".split()]
    + [(name, np.float64) for name in f"{_REAL} {_REAL_OF_LBFGS}".split()]
    + [("recent", np.float64, TOLERANCE_STEPS)]
)
_LONGEST_BURST = 1024


class Descent(NamedTuple):
    """A run of a gradient trainer.

    Attributes
    ----------
    state : ndarray of one record
        The trainer's settings and counters. Of this call's `wanted` steps, `done` have their loss
        in `losses`. `step` counts those of the run, and `taken` those of earlier runs too.
    parameters : ndarray of shape (size,)
        The last accepted point.
    vectors : ndarray of shape (5, size)
    history : ndarray of shape (2, memory, size)
        Adam's two averages, or ring buffers of L-BFGS's moves and of their changes of gradient.
    products : ndarray of shape (2, memory)
        For L-BFGS, the dot product of each such pair, and room for a coefficient.
    decay, anchor, free : ndarray of shape (size,)
        Those of the objective.
    """

    state: np.ndarray
    parameters: np.ndarray
    vectors: np.ndarray
    history: np.ndarray
    products: np.ndarray
    decay: np.ndarray
    anchor: np.ndarray
    free: np.ndarray
    losses: np.ndarray

    @classmethod
    def of(
        cls,
        objective: Any,
        parameters: np.ndarray,
        history: np.ndarray,
        products: np.ndarray,
        **fields: float,
    ) -> Self:
        """Begin a run. `fields` are those of the state that do not start at zero."""
        state, penalty = np.zeros(1, _STATE), objective.penalty
        for name, value in fields.items():
            state[name] = value
        arrays = state, parameters, np.empty((5, len(parameters))), history, products
        return cls(*arrays, penalty.decay, penalty.anchor, objective.free, np.empty(_LONGEST_BURST))

    def want(self, steps: int) -> None:
        """Let the next call take so many steps."""
        state = self.state[0]
        state["wanted"], state["done"], state["evaluations"] = min(steps, len(self.losses)), 0, 0

    def new_losses(self) -> list[float]:
        """Return the loss after each step of the last call."""
        return self.losses[: self.get("done")].tolist()

    def get(self, name: str) -> int:
        """Return one of the counters."""
        return int(self.state[name][0])


#: For a call that wants no step.
IDLE = Descent._make(
    [
        np.zeros(1, _STATE),
        *(np.empty((0,) * axes) for axes in (1, 2, 3, 2, 1, 1)),
        np.empty(0, bool),
        np.empty(0),
    ]
)
