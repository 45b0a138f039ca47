"""From the user's list of trainers to the stages of a run."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from demarcate.errors import DemarcateError
from demarcate.models.losses import Loss
from demarcate.trainers.base import Trainer

_SHARPENING_STAGES = 5


class Stage(NamedTuple):
    """A trainer with its loss, and its position in the user's list."""

    number: int
    trainer: Trainer
    loss: Loss


def plan_stages(trainers: Sequence[Trainer], default_loss: str) -> list[Stage]:
    """Check the trainers. One with a `final_slope` becomes several stages of rising slope."""
    stages = []
    for number, trainer in enumerate(trainers):
        if not isinstance(trainer, Trainer):
            raise DemarcateError(
                f"trainer must be a trainer such as Adam(), or a list of them, not {trainer!r}."
            )
        loss = Loss(trainer.loss or trainer.default_loss or default_loss, trainer.slope)
        trainer.check(loss)
        if loss.name != "mce" or trainer.final_slope is None:
            stages.append(Stage(number, trainer, loss))
            continue
        ends = [trainer.steps * n // _SHARPENING_STAGES for n in range(_SHARPENING_STAGES + 1)]
        slopes = np.geomspace(trainer.slope, trainer.final_slope, _SHARPENING_STAGES)
        for steps, slope in zip(np.diff(ends).tolist(), slopes.tolist(), strict=True):
            stages.append(Stage(number, copy(trainer).set_params(steps=steps), Loss("mce", slope)))
    return stages
