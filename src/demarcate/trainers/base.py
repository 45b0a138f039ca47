"""What every trainer shares: its settings, and the progress that it yields."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.models import losses
from demarcate.models.objective import Objective
from demarcate.settings.configurable import Configurable, check_settings
from demarcate.settings.setting import POSITIVE, setting

# A trainer yields the loss, with any details worth plotting: first at the start, then after each
# step, or a list of them after a burst of steps. It returns the reason why it stopped.
Steps = Generator[tuple[Any, dict[str, float]], None, str]
# What a trainer needs in order to continue from where it stopped.
State = dict[str, Any]


@dataclass(kw_only=True, eq=False, repr=False)
class Trainer(Configurable):
    """A way to minimise an objective. It holds only settings, so one can serve many fits."""

    default_loss: ClassVar[str | None] = None
    # Whether a step can raise the loss, so that the run has to be checked for divergence.
    can_overshoot: ClassVar[bool] = True

    steps: int = setting(1000, "The most steps to take")
    loss: str | None = setting(
        None,
        "What to minimise. By default the trainer's own loss, or else the model's",
        choices=losses.NAMES,
    )
    slope: float = setting(1.0, "Steepness of the mce loss", low=POSITIVE)
    final_slope: float | None = setting(None, "Steepness of mce at the end", float, low=POSITIVE)
    frozen: Sequence[str] = setting((), "Groups of parameters to leave alone", str, forms=("list",))

    def check(self, loss: losses.Loss) -> None:
        """Refuse bad settings, or a loss that this trainer cannot lower."""
        check_settings(self)

    def run(self, objective: Objective, parameters: np.ndarray, state: State) -> Steps:
        """Move `parameters` in place. `state` holds "rng" and what earlier runs left."""
        raise NotImplementedError


@dataclass(kw_only=True, eq=False, repr=False)
class GradientTrainer(Trainer):
    """A trainer that follows the gradient."""

    def check(self, loss: losses.Loss) -> None:
        """Refuse bad settings, or a loss without a gradient."""
        super().check(loss)
        if not loss.has_gradient:
            raise DemarcateError(
                f"{type(self).__name__} follows the gradient, and {loss.name} has none: it is "
                "flat between jumps. Use Annealing, or the smooth loss mce."
            )
