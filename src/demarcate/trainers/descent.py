"""Plain gradient descent."""

from dataclasses import dataclass

from demarcate.kernels.descent import GRADIENT_DESCENT
from demarcate.trainers.first_order import FirstOrderTrainer


@dataclass(kw_only=True, eq=False, repr=False)
class GradientDescent(FirstOrderTrainer):
    """Step against the gradient g: θ ← θ − rate · g.

    The settings are those of `FirstOrderTrainer` and `Trainer`.

    Examples
    --------
    >>> GradientDescent(learning_rate=0.5, schedule="halving").spec()
    'gradient-descent:learning_rate=0.5,schedule=halving'
    """

    name = "gradient-descent"

    def _rule(self) -> dict[str, float]:
        return {"method": GRADIENT_DESCENT}
